//! The command line. `args` has its grammar, and each command that needs more than a few lines has
//! a module of its own. The rest is what those share: `setup`, `console` and the output files.

mod args;
mod bury;
mod cases;
mod console;
mod devices;
mod format;
mod fuzz;
mod merge;
mod outputs;
mod overwrite;
mod run;
mod setup;
mod unpack_igc;

use std::os::fd::AsFd;
use std::process::ExitCode;
use std::{env, io};

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use zediff_virtual_gpu::disassembler;

use self::args::{Command, CommandLine};
use self::console::{Console, Stream};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::report::terminal;
use crate::suite::{self, Target};
use crate::verdict::{Status, Verdict};
use crate::{case, device, frontend, internal_error, interrupt, logging, new_case};

/// Does what this process's arguments ask, and returns its exit status.
pub fn run() -> ExitCode {
    // If this fails, a file that grows too large ends the process in silence, and nothing worse.
    let _ = interrupt::survive_file_size_limit();
    let core_limit = disable_core_files();

    // Every run starts these helper processes, so they skip the cost of building the grammar.
    if let Some(status) = disassembler::serve_or_offer() {
        return status;
    }
    match Vec::from_iter(env::args_os().skip(1)).as_slice() {
        [role] if role == "worker" => return device::worker_main(),
        [role] if role == "executor" => return suite::executor_main(),
        _ => {}
    }

    let mut status = match CommandLine::try_parse() {
        Ok(line) => run_command(line, core_limit),
        Err(usage) if usage.use_stderr() => {
            Console::new(Stream::Error).print(&usage.render().ansi().to_string());
            Status::UserError
        }
        Err(help) => print(&help.render().ansi().to_string()),
    };
    if let Some(error) = console::output_error() {
        let diagnostic = Diagnostic::new(format!("cannot write to standard output: {error}"))
            .remedy("make room, or send it elsewhere");
        status = status.max(print_errors(diagnostic.into()));
    }
    status.exit_code().into()
}

/// Drivers and front ends crash all the time here, and their core files would fill the user's
/// folders. They inherit this limit. Returns the user's own, which is for the user's program.
fn disable_core_files() -> Rlimit {
    let users = getrlimit(Resource::Core);
    let none = Rlimit {
        current: Some(0),
        ..users
    };
    let _ = setrlimit(Resource::Core, none);
    users
}

fn run_command(line: CommandLine, core_limit: Rlimit) -> Status {
    match internal_error::catch(|| dispatch(line, core_limit)) {
        Ok(Ok(status)) => status,
        Ok(Err(rejection)) => print_errors(rejection),
        Err(error) => print_errors(error.to_diagnostic().with_verdict(Verdict::Unsupported)),
    }
}

fn dispatch(line: CommandLine, core_limit: Rlimit) -> Result<Status, Rejection> {
    if let Some(filter) = logging::filter()?
        && let Ok(stderr) = io::stderr().as_fd().try_clone_to_owned()
    {
        logging::start(filter, stderr);
    }

    let options = &line.options;
    let targets = Target::for_devices(line.devices);
    let Some(command) = line.command else {
        return cases::run(&line.cases, targets, options, None);
    };
    match command {
        Command::Check { cases, trace } => {
            cases::run(&cases, vec![Target::Reference], options, trace)
        }
        Command::Run(run) => run::run(&run, targets, options, core_limit),
        Command::New(wanted) => Ok(print(&new_case::draft(&wanted, options.timeout)?)),
        Command::Fuzz(fuzz) => fuzz::run(&fuzz, targets, options),
        Command::Merge { summaries } => merge::run(&summaries, options),
        Command::Devices { igc } => devices::list(igc.as_deref(), options),
        Command::UnpackIgc { folder } => unpack_igc::run(&folder),
        Command::Schema => Ok(print(case::SCHEMA)),
        Command::Completions { shell } => Ok(print(&args::completions(shell))),
        Command::Bury {
            case,
            seed,
            without,
        } => Ok(print(&bury::buried_case(
            &case,
            seed,
            &without,
            options.timeout,
        )?)),
        Command::StillCrashes {
            symptom,
            tally,
            translator,
            option,
            file,
        } => {
            let still_crashes = frontend::test_candidate(
                &file,
                &symptom,
                &tally,
                translator,
                option,
                options.timeout,
            );
            // llvm-reduce keeps a candidate whose test exits with 0.
            Ok(if still_crashes {
                Status::Clean
            } else {
                Status::Finding
            })
        }
    }
}

fn print(text: &str) -> Status {
    Console::new(Stream::Output).print(text);
    Status::Clean
}

fn print_errors(rejection: Rejection) -> Status {
    let console = Console::new(Stream::Error);
    for diagnostic in &rejection.diagnostics {
        console.print(&terminal::error(diagnostic));
    }
    rejection.verdict.status()
}
