//! The command line.

mod args;
mod cases;
mod console;
mod devices;
mod fuzz;
mod merge;
mod outputs;
mod overwrite;
mod setup;

use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, setrlimit};

use self::args::{Command, CommandLine};
use self::console::{Console, Stream};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::report::terminal;
use crate::suite::{self, Target};
use crate::verdict::{Status, Verdict};
use crate::{case, device, frontend, internal_error, interrupt, new_case};

/// Does what this process's arguments ask, and gives its exit status.
pub fn run() -> ExitCode {
    // Without it, a file that grows too large ends the process in silence. Nothing else depends on it.
    let _ = interrupt::survive_file_size_limit();
    // Drivers and front ends crash all the time here, and inherit this. Their core files would fill the user's folders.
    let _ = setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    );
    let status = match CommandLine::try_parse() {
        Ok(CommandLine {
            command: Some(Command::Worker),
            ..
        }) => return device::worker_main(),
        Ok(CommandLine {
            command: Some(Command::Executor),
            ..
        }) => return suite::executor_main(),
        Ok(line) => internal_error::catch(|| dispatch(line))
            .unwrap_or_else(|error| Err(error.to_diagnostic().with_verdict(Verdict::Unsupported)))
            .unwrap_or_else(complain),
        Err(usage) if usage.use_stderr() => {
            Console::new(Stream::Error).print(&usage.render().ansi().to_string());
            Status::UserError
        }
        Err(help) => print(&help.render().ansi().to_string()),
    };
    let of_output = console::output_error().map_or(Status::Clean, |error| {
        let diagnostic = Diagnostic::new(format!("cannot write to standard output: {error}"));
        complain(diagnostic.remedy("make room, or send it elsewhere").into())
    });
    status.max(of_output).exit_code().into()
}

fn dispatch(
    CommandLine {
        command,
        cases,
        devices,
        options,
    }: CommandLine,
) -> Result<Status, Rejection> {
    match command {
        None => cases::run(&cases, Target::for_devices(devices), &options, None),
        Some(Command::Check { cases, trace }) => {
            cases::run(&cases, vec![Target::Reference], &options, trace)
        }
        Some(Command::New {
            file,
            entry,
            link,
            compile_options,
        }) => new_case::draft(&file, entry, &link, compile_options, options.timeout)
            .map(|case| print(&case)),
        Some(Command::Fuzz(fuzz)) => fuzz::run(&fuzz, Target::for_devices(devices), &options),
        Some(Command::Merge { summaries }) => merge::run(&summaries, &options),
        Some(Command::Devices) => devices::list(&options),
        Some(Command::Schema) => Ok(print(&case::schema())),
        Some(Command::Completions { shell }) => Ok(print(&args::completions(shell))),
        Some(Command::StillCrashes {
            symptom,
            tally,
            translator,
            option,
            file,
        }) => {
            // llvm-reduce keeps a candidate whose test exits with 0.
            let crashes = frontend::test_candidate(
                &file,
                &symptom,
                &tally,
                (translator, option),
                options.timeout,
            );
            Ok(if crashes {
                Status::Clean
            } else {
                Status::Finding
            })
        }
        Some(Command::Worker | Command::Executor) => {
            unreachable!("these have an exit status of their own")
        }
    }
}

fn print(text: &str) -> Status {
    Console::new(Stream::Output).print(text);
    Status::Clean
}

fn complain(rejection: Rejection) -> Status {
    let console = Console::new(Stream::Error);
    for diagnostic in &rejection.diagnostics {
        console.print(&terminal::error(diagnostic));
    }
    rejection.verdict.status()
}
