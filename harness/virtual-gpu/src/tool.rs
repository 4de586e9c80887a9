//! Runs one of Intel's programs to its end.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use zediff_host::disk;
use zediff_host::tool::{Error, Finished, Invocation, was_stopped_from_outside};

const MAX_ATTEMPTS: usize = 8;

/// Creates a temporary folder that holds a program's input file.
pub fn folder_with(name: &str, contents: &[u8]) -> Result<TempDir, Error> {
    folder_with_all([(name, contents)])
}

/// Does as [`folder_with`] for any number of files.
pub fn folder_with_all<'a>(
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> Result<TempDir, Error> {
    let folder = tempfile::tempdir().map_err(disk::shortage_from_io_error)?;
    for (name, contents) in files {
        std::fs::write(folder.path().join(name), contents).map_err(disk::shortage_from_io_error)?;
    }
    Ok(folder)
}

/// Runs the command in `folder`, and runs it again if another process kills it. Its standard output
/// goes into the log.
pub fn run(command: &mut Command, folder: &Path, timeout: Duration) -> Result<Finished, Error> {
    // Nothing stops the program early: to interrupt a build, the harness kills the whole worker.
    let invocation = Invocation {
        input: &[],
        logs_output: true,
        timeout,
        must_stop: &|| false,
    };
    for _ in 0..MAX_ATTEMPTS {
        let finished = invocation.run(command.current_dir(folder))?;
        if !finished.status.is_some_and(was_stopped_from_outside) {
            disk::check(disk::sizes_in(folder))?;
            return Ok(finished);
        }
    }
    let reason = "it was stopped from outside again and again, perhaps for lack of memory";
    Err(io::Error::other(reason).into())
}
