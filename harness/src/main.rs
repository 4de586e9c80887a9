//! The `zediff` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    match std::env::args_os().nth(1) {
        Some(command) if command == "worker" => zediff::device::worker_main(),
        _ => ExitCode::from(2),
    }
}
