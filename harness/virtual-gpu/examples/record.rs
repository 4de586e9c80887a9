//! Prints the recording of a zebin: `record ZEBIN ORIGIN [NOTE]`.

use std::error::Error;
use std::process::ExitCode;

use zediff_virtual_gpu::{Recording, disassembler};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(status) = disassembler::serve_or_offer() {
        return Ok(status);
    }

    let mut args = std::env::args().skip(1);
    let usage = "usage: record ZEBIN ORIGIN [NOTE]";
    let zebin = args.next().ok_or(usage)?;
    let origin = args.next().ok_or(usage)?;

    let mut recording = Recording::from_zebin(&std::fs::read(zebin)?, origin)?;
    recording.note = args.next();
    recording.verify()?;
    print!("{}", recording.to_text()?);
    Ok(ExitCode::SUCCESS)
}
