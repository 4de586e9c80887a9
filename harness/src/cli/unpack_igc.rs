//! `zediff unpack-igc`. The work is apt's, so a script does it.

use std::path::Path;
use std::process::Command;

use super::console::{Console, Stream};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::text;
use crate::verdict::{Status, Verdict};

const SCRIPT: &str = include_str!("unpack_igc.sh");

pub fn run(folder: &Path) -> Result<Status, Rejection> {
    let mut bash = Command::new("bash");
    bash.args(["-c", SCRIPT, "zediff unpack-igc"]).arg(folder);
    let reason = match bash.status() {
        Ok(status) if status.success() => {
            let device = format!("virtual:bmg@{}", folder.display());
            let example = text::shell_line(["zediff", "case.toml", "--device", &device]);
            Console::new(Stream::Output).print(&format!("Use it so: {example}\n"));
            return Ok(Status::Clean);
        }
        Ok(status) => format!("the download ended with {status}"),
        Err(error) => format!("bash could not be run: {error}"),
    };
    let message = format!("IGC was not unpacked into {}: {reason}", folder.display());
    Err(Diagnostic::new(message)
        .remedy(
            "this needs Debian's apt and a mirror; elsewhere, unpack Intel's packages of IGC and \
             ocloc into one folder",
        )
        .with_verdict(Verdict::Unsupported))
}
