//! The command line.

mod args;
mod cases;
mod console;
mod devices;
mod fuzz;
mod outputs;

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Command, CommandLine};
use self::console::{Console, Stream};
use crate::fault::Rejection;
use crate::report::terminal;
use crate::suite::Target;
use crate::verdict::Status;
use crate::{device, draft, frontend};

/// Does what this process's arguments ask, and gives its exit status.
pub fn run() -> ExitCode {
    let CommandLine { command, cases, devices, options } = CommandLine::parse();
    let not_built = |what| Err(Rejection::not_built(format!("`{what}`"), None));
    let reserved = options.reserved(matches!(command, Some(Command::Fuzz(_))));
    let status = match (command, reserved) {
        (_, Some(option)) => not_built(option),
        (None, _) => cases::run(&cases, Target::for_devices(devices), &options, None),
        (Some(Command::Check { cases, trace }), _) => cases::run(&cases, vec![Target::Reference], &options, trace),
        (Some(Command::Devices), _) => devices::list(&options),
        (Some(Command::Worker), _) => return device::worker_main(),
        (Some(Command::StillCrashes { symptom, tally, translator, option, file }), _) => {
            let _ = File::options().append(true).create(true).open(tally).and_then(|mut tally| tally.write_all(b"."));
            return u8::from(!frontend::still_crashes(&file, &symptom, (translator, option), options.timeout)).into();
        }
        (Some(Command::New { file, entry, link }), _) => draft::draft(&file, entry, &link, options.timeout)
            .map(|text| Console::new(Stream::Output).print(&text))
            .map(|()| Status::Clean),
        (Some(Command::Fuzz(fuzz)), _) => fuzz::run(&fuzz, Target::for_devices(devices), &options),
        (Some(Command::Merge(_)), _) => not_built("zediff merge"),
    };
    let status = status.unwrap_or_else(|rejection| {
        let console = Console::new(Stream::Error);
        rejection.faults.iter().for_each(|fault| console.print(&terminal::error(fault)));
        rejection.verdict.status()
    });
    status.exit_code().into()
}
