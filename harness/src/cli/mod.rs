//! The command line.

mod args;
mod cases;
mod console;
mod devices;
mod fuzz;
mod merge;
mod outputs;

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Command, CommandLine};
use self::console::{Console, Stream};
use crate::report::terminal;
use crate::suite::Target;
use crate::verdict::Status;
use crate::{case, device, draft, frontend};

/// Does what this process's arguments ask, and gives its exit status.
pub fn run() -> ExitCode {
    let CommandLine { command, cases, devices, options } = CommandLine::parse();
    let print = |text: &str| {
        Console::new(Stream::Output).print(text);
        Status::Clean
    };
    let status = match command {
        None => cases::run(&cases, Target::for_devices(devices), &options, None),
        Some(Command::Check { cases, trace }) => cases::run(&cases, vec![Target::Reference], &options, trace),
        Some(Command::New { file, entry, link, compile_options }) => {
            draft::draft(&file, entry, &link, compile_options, options.timeout).map(|it| print(&it))
        }
        Some(Command::Fuzz(fuzz)) => fuzz::run(&fuzz, Target::for_devices(devices), &options),
        Some(Command::Merge { summaries }) => merge::run(&summaries, &options),
        Some(Command::Devices) => devices::list(&options),
        Some(Command::Schema) => Ok(print(&case::schema())),
        Some(Command::Completions { shell }) => Ok(print(&args::completions(shell))),
        Some(Command::Worker) => return device::worker_main(),
        Some(Command::StillCrashes { symptom, tally, translator, option, file }) => {
            let _ = File::options().append(true).create(true).open(tally).and_then(|mut tally| tally.write_all(b"."));
            return u8::from(!frontend::still_crashes(&file, &symptom, (translator, option), options.timeout)).into();
        }
    };
    let status = status.unwrap_or_else(|rejection| {
        let console = Console::new(Stream::Error);
        rejection.faults.iter().for_each(|fault| console.print(&terminal::error(fault)));
        rejection.verdict.status()
    });
    status.exit_code().into()
}
