//! Running one of Intel's programs to its end.

use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

/// SIGHUP, SIGINT, SIGKILL and SIGTERM.
const FROM_OUTSIDE: [i32; 4] = [1, 2, 9, 15];
const TRIES: usize = 8;

pub struct Ended {
    /// `None` if it was stopped when the time was up.
    pub status: Option<ExitStatus>,
    /// Standard output and standard error together.
    pub output: String,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs the command in `folder`, and again if somebody else stops it.
pub fn run(command: &mut Command, folder: &Path, timeout: Duration) -> io::Result<Ended> {
    for _ in 0..TRIES {
        let ended = run_once(command, folder, timeout)?;
        if !ended.status.and_then(|status| status.signal()).is_some_and(|signal| FROM_OUTSIDE.contains(&signal)) {
            return Ok(ended);
        }
    }
    Err(io::Error::other("it was stopped from outside again and again, perhaps for lack of memory"))
}

/// Its output goes to a file, which unlike a pipe never fills up.
fn run_once(command: &mut Command, folder: &Path, timeout: Duration) -> io::Result<Ended> {
    let mut log = tempfile::tempfile()?;
    let mut child =
        command.current_dir(folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let status = child.wait_timeout(timeout)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    Ok(Ended { status, output: String::from_utf8_lossy(&output).trim().to_owned() })
}
