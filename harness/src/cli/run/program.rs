//! The user's program as a child process.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};

use crate::capture::Capture;
use crate::cli::outputs::Outputs;
use crate::diagnostic::Diagnostic;
use crate::interrupt;

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A signal from a terminal reaches the program too, which gets this long to act on it.
const TIME_TO_END: Duration = Duration::from_secs(1);
/// A shell adds this to the number of the signal that ended a program.
const SIGNALLED: i32 = 128;

pub struct Program(Child);

impl Program {
    pub fn start(
        words: &[OsString],
        capture: &Capture,
        outputs: &Outputs,
        core_limit: Rlimit,
    ) -> Result<Self, Diagnostic> {
        let name = Path::new(&words[0]);
        let mut command = Command::new(name);
        command.args(&words[1..]);
        capture.variables().set_for(&mut command);
        if outputs.takes_standard_output() {
            command.stdout(io::stderr());
        }
        // SAFETY: the closure makes one system call, and takes no lock and no memory.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Core, core_limit)?)) };

        command.spawn().map(Self).map_err(|error| {
            let shown = name.display();
            let remedy = match error.kind() {
                ErrorKind::NotFound if name.is_file() && name.components().count() == 1 => {
                    format!("write ./{shown} for a program in this folder")
                }
                ErrorKind::NotFound if shown.to_string().contains(['=', ' ']) => {
                    "put `env` before a variable, and `sh -c` before a command in quotes".into()
                }
                _ => {
                    "give the command that runs without zediff, as in `zediff run -- ./app`".into()
                }
            };
            Diagnostic::new(format!("cannot run {shown}: {error}")).remedy(remedy)
        })
    }

    /// Waits for the program, and ends it if zediff is asked to stop. Returns its status as a shell
    /// would.
    pub fn wait(mut self) -> Option<i32> {
        let mut asked_at = None;
        let mut is_terminated = false;
        loop {
            if let Some(status) = self.0.try_wait().ok()? {
                return status.code().or(status.signal().map(|it| SIGNALLED + it));
            }
            // A signal can fail only if the program has ended meanwhile.
            if interrupt::is_overdue() {
                let _ = self.0.kill();
            } else if interrupt::is_asked()
                && asked_at.get_or_insert_with(Instant::now).elapsed() >= TIME_TO_END
                && !is_terminated
            {
                is_terminated = true;
                let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}
