//! The harness's end of one worker process.

use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

use super::protocol::{self, OWN_FAULT, Reply, Request};

/// How long a worker may take to read a request, or to end once it has hung up.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a killed worker is waited for. One that is stuck in a kernel driver may never end.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
/// How much of what a worker printed goes into a message.
const LAST_WORDS_BYTES: u64 = 2000;

/// A running worker. It is killed when this is dropped.
pub struct Process {
    child: Child,
    /// Its standard input. Drivers print, so its output cannot carry messages.
    socket: UnixStream,
    /// Its standard output and standard error, since the last request.
    log: File,
}

/// Why there is no reply.
#[derive(Debug, thiserror::Error)]
pub enum Silence {
    #[error("the driver {}", ending(.0, .1))]
    Died(ExitStatus, String),
    #[error("the driver did not answer in time")]
    TimedOut,
    #[error(
        "zediff's worker process was stopped from outside, or died, again and again ({0}), perhaps for lack of memory"
    )]
    Stopped(ExitStatus),
    /// The fault is zediff's or the machine's.
    #[error("zediff's worker process failed, which says nothing against the driver: {0}")]
    Own(String),
}

fn ending(status: &ExitStatus, last_words: &str) -> String {
    let how = if status.code().is_some() { "ended its process" } else { "died" };
    format!("{how} ({status})\n{last_words}").trim_end().to_owned()
}

impl From<io::Error> for Silence {
    fn from(error: io::Error) -> Self {
        Self::Own(error.to_string())
    }
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self, Silence> {
        let ((socket, theirs), log) = (UnixStream::pair()?, tempfile::tempfile()?);
        socket.set_write_timeout(Some(PATIENCE))?;
        // Ctrl-C is for the harness, which still needs its workers to finish a report.
        command.process_group(0);
        let child = command.stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
        Ok(Self { child, socket, log })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends a request, and waits for the first reply.
    pub fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, Silence> {
        self.log.set_len(0)?;
        self.log.rewind()?;
        protocol::send(&self.socket, request).map_err(|error| self.explain(error))?;
        self.listen(patience)
    }

    pub fn listen(&mut self, patience: Duration) -> Result<Reply, Silence> {
        self.socket.set_read_timeout(Some(patience))?;
        let frame = protocol::receive(&self.socket).map_err(|error| self.explain(error))?;
        postcard::from_bytes(&frame).map_err(|error| Silence::Own(error.to_string()))
    }

    fn explain(&mut self, error: io::Error) -> Silence {
        let (patience, if_alive) = match error.kind() {
            // A process that the driver started may hold the socket open after the worker's death.
            ErrorKind::WouldBlock | ErrorKind::TimedOut => (Duration::ZERO, Silence::TimedOut),
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => (PATIENCE, error.into()),
            _ => return error.into(),
        };
        let Ok(Some(status)) = self.child.wait_timeout(patience) else { return if_alive };
        let words = self.last_words().unwrap_or_default();
        let from_outside = [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
        if status.signal().is_some_and(|signal| from_outside.contains(&signal)) {
            Silence::Stopped(status)
        } else if status.code() == Some(OWN_FAULT) || words.contains("memory allocation of") {
            Silence::Own(words)
        } else {
            Silence::Died(status, words)
        }
    }

    fn last_words(&self) -> io::Result<String> {
        let length = self.log.metadata()?.len();
        let mut tail = vec![0; length.min(LAST_WORDS_BYTES) as usize];
        self.log.read_exact_at(&mut tail, length.saturating_sub(LAST_WORDS_BYTES))?;
        Ok(String::from_utf8_lossy(&tail).trim().to_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its compiler goes with it. Nothing more can be done about one that will not end.
        if self.is_alive() {
            // SAFETY: no memory is involved, and the group is still this child's, which has not been waited for.
            unsafe { libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL) };
        }
        let _ = self.child.wait_timeout(KILL_PATIENCE);
    }
}
