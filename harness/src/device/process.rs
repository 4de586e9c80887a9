//! The harness's end of one worker process.

use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use wait_timeout::ChildExt;
use zediff_host::tool::was_stopped_from_outside;
use zediff_host::{Shortage, disk, memory, scratch};

use super::protocol::{OWN_FAULT, Reply, Request};
use crate::internal_error::InternalError;
use crate::{interrupt, ipc};

/// How long a worker may take to read a request, or to end once it has hung up.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a killed worker is waited for. One that is stuck in a kernel driver may never end.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
/// How much of what a worker printed goes into a message.
const LAST_WORDS_BYTES: u64 = 2000;
/// Enough for a panic's message and the backtrace that may follow it.
const PANIC_BYTES: u64 = 64 << 10;

/// A running worker. It is killed when this is dropped.
pub struct Process {
    child: Child,
    /// Its standard input. Drivers print, so its output cannot carry messages.
    socket: UnixStream,
    /// Its standard output and standard error, since the last request.
    log: File,
    /// For its temporary files, which go with it however it ends.
    folder: TempDir,
    memory: memory::Watch,
}

/// Why there is no reply.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    #[error("the driver {}", ending(.0, .1))]
    Died(ExitStatus, String),
    #[error("the driver did not answer in time")]
    TimedOut,
    #[error(
        "zediff's worker process was stopped from outside again and again ({0}), perhaps for lack of memory"
    )]
    Stopped(ExitStatus),
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the worker process could not go on: {0}")]
    Shortage(#[from] Shortage),
    #[error("zediff cannot reach its worker process, which says nothing against the driver: {0}")]
    Unreachable(#[from] io::Error),
}

fn ending(status: &ExitStatus, last_words: &str) -> String {
    let how = if status.code().is_some() {
        "ended its process"
    } else {
        "died"
    };
    format!("{how} ({status})\n{last_words}")
        .trim_end()
        .to_owned()
}

/// Ends the work on a case whose worker has met a bug in zediff.
pub fn worker_failed(how: &str) -> ! {
    InternalError(format!("a worker process failed: {how}")).raise()
}

impl Process {
    /// Drivers leave files in the current folder, in `TMPDIR` and in their caches, so all three are below `scratch`.
    pub fn start(mut command: Command, scratch: &Path) -> Result<Self, WorkerError> {
        let folder = tempfile::tempdir_in(scratch).map_err(disk::failure)?;
        let log = tempfile::tempfile_in(scratch).map_err(disk::failure)?;
        command
            .current_dir(scratch)
            .env("TMPDIR", folder.path())
            .env("POCL_CACHE_DIR", folder.path());

        let (socket, theirs) = UnixStream::pair()?;
        socket.set_write_timeout(Some(PATIENCE))?;
        // With a group of its own, it can be killed together with the compiler that it runs.
        command.process_group(0);
        let child = command
            .stdin(OwnedFd::from(theirs))
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        let process = Self {
            memory: memory::Watch::new(child.id()),
            child,
            socket,
            log,
            folder,
        };
        process
            .socket
            .set_read_timeout(Some(process.memory.interval()))?;
        Ok(process)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends a request, and waits for the first reply.
    pub fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, WorkerError> {
        self.log.set_len(0)?;
        self.log.rewind()?;
        ipc::send(&self.socket, request).map_err(|error| self.explain(error))?;
        self.listen(patience)
    }

    /// Gives up after `patience`, and as soon as this thread must stop.
    pub fn listen(&mut self, patience: Duration) -> Result<Reply, WorkerError> {
        let started = Instant::now();
        let keeps_waiting = || {
            self.memory.sample();
            started.elapsed() < patience && !interrupt::must_stop()
        };
        let frame =
            ipc::receive_while(&self.socket, keeps_waiting).map_err(|error| self.explain(error))?;
        self.memory.sample();
        Ok(ipc::decode(&frame)
            .unwrap_or_else(|error| worker_failed(&format!("its reply is unreadable: {error}"))))
    }

    /// The lack of memory or disk that may explain a failure of a driver in this process, which said `log`.
    pub fn shortage(&self, log: &str) -> Option<Shortage> {
        let of_disk = disk::check(disk::sizes_in(self.folder.path())).err();
        of_disk
            .or_else(|| disk::shortage_in_log(log))
            .or_else(|| self.memory.shortage(log))
            .or_else(disk::low_limit)
    }

    fn explain(&mut self, error: io::Error) -> WorkerError {
        let (patience, if_alive) = match error.kind() {
            ErrorKind::TimedOut if interrupt::must_stop() => return WorkerError::Interrupted,
            // A process that the driver started may hold the socket open after the worker's death.
            ErrorKind::WouldBlock | ErrorKind::TimedOut => (Duration::ZERO, WorkerError::TimedOut),
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                (PATIENCE, error.into())
            }
            ErrorKind::OutOfMemory => return memory::shortage("for the device's results").into(),
            _ => return error.into(),
        };
        let Ok(Some(status)) = self.child.wait_timeout(patience) else {
            return if_alive;
        };
        // A compiler that it had started would otherwise run on.
        self.kill_group();
        let words = self.end_of_log(LAST_WORDS_BYTES).unwrap_or_default();
        if was_stopped_from_outside(status) {
            return WorkerError::Stopped(status);
        }
        if status.signal() == Some(libc::SIGXFSZ) {
            return disk::shortage(ErrorKind::FileTooLarge).into();
        }
        if status.code() == Some(OWN_FAULT) {
            let cause = self.panic_message().unwrap_or(words);
            return memory::shortage_in_log(&cause)
                .unwrap_or_else(|| worker_failed(&cause))
                .into();
        }
        match self.shortage(&words) {
            Some(shortage) => shortage.into(),
            None => WorkerError::Died(status, words),
        }
    }

    fn panic_message(&self) -> Option<String> {
        let log = self.end_of_log(PANIC_BYTES).ok()?;
        let start = log.rfind("panicked at ")?;
        Some(log[start..].to_owned())
    }

    fn end_of_log(&self, bytes: u64) -> io::Result<String> {
        let length = self.log.metadata()?.len();
        let mut tail = vec![0; length.min(bytes) as usize];
        self.log
            .read_exact_at(&mut tail, length.saturating_sub(bytes))?;
        Ok(String::from_utf8_lossy(&tail).trim().to_owned())
    }

    /// An error is ignored, since the worker and its children may all have ended.
    fn kill_group(&self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Nothing more can be done about one that will not end.
        self.kill_group();
        let _ = self.child.wait_timeout(KILL_PATIENCE);
        scratch::remove(self.folder.path());
    }
}
