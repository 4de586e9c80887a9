//! The supervisor's end of one worker process: sending requests, and explaining a missing reply.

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

use super::protocol::{INTERNAL_ERROR_STATUS, Reply, Request};
use crate::internal_error::InternalError;
use crate::{interrupt, ipc};

/// How long a worker may take to read a request.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a worker may take to end once it has closed its socket.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a killed worker is waited for. One that is stuck in a kernel driver may never end.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How much of what a worker printed last goes into a message.
const LOG_TAIL_BYTES: u64 = 2000;
/// How much of the log is searched for a panic's message, which a backtrace may follow.
const PANIC_LOG_BYTES: u64 = 64 << 10;
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// A running worker. It is killed when this is dropped.
pub struct Process {
    child: Child,
    /// The worker's standard input. Drivers print, so its standard output cannot carry messages.
    socket: UnixStream,
    /// The worker's standard output and standard error since the last request.
    log: File,
    /// Holds the worker's temporary files, which are removed however it ends.
    folder: TempDir,
    memory: memory::Monitor,
}

/// Why there is no reply.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    #[error("the driver {}", describe_death(.status, .log_tail))]
    Died {
        status: ExitStatus,
        log_tail: String,
    },
    #[error("the driver did not answer in time")]
    TimedOut,
    #[error(
        "zediff's worker process was stopped from outside again and again ({0}), perhaps for lack \
         of memory"
    )]
    Stopped(ExitStatus),
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the worker process could not go on: {0}")]
    Shortage(#[from] Shortage),
    #[error("zediff cannot reach its worker process, which says nothing against the driver: {0}")]
    Unreachable(#[from] io::Error),
}

fn describe_death(status: &ExitStatus, log_tail: &str) -> String {
    let how = if status.code().is_some() {
        "ended its process"
    } else {
        "died"
    };
    let description = format!("{how} ({status})\n{log_tail}");
    description.trim_end().to_owned()
}

/// Ends the work on a case whose worker has met a bug in zediff.
pub fn raise_worker_bug(details: &str) -> ! {
    InternalError(format!("a worker process failed: {details}")).raise()
}

impl Process {
    /// Starts a worker. Drivers leave files in the current folder, in `TMPDIR` and in their caches,
    /// so all three are below `scratch`.
    pub fn spawn(mut command: Command, scratch: &Path) -> Result<Self, WorkerError> {
        let folder = tempfile::tempdir_in(scratch).map_err(disk::shortage_from_io_error)?;
        let log = tempfile::tempfile_in(scratch).map_err(disk::shortage_from_io_error)?;
        command
            .current_dir(scratch)
            .env("TMPDIR", folder.path())
            .env("POCL_CACHE_DIR", folder.path());

        let (socket, worker_socket) = UnixStream::pair()?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;

        // With a group of its own, a worker can be killed together with the compiler that it runs.
        command.process_group(0);
        let child = command
            .stdin(OwnedFd::from(worker_socket))
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        tracing::debug!(pid = child.id(), "started a worker");

        let process = Self {
            memory: memory::Monitor::new(child.id()),
            child,
            socket,
            log,
            folder,
        };
        let poll_interval = process.memory.interval();
        process.socket.set_read_timeout(Some(poll_interval))?;
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends a request, and waits for the first reply.
    pub fn request(&mut self, request: &Request, timeout: Duration) -> Result<Reply, WorkerError> {
        self.log.set_len(0)?;
        self.log.rewind()?;
        ipc::send(&self.socket, request).map_err(|error| self.diagnose(error))?;
        self.receive(timeout)
    }

    /// Waits for the next reply. Gives up after `timeout`, and as soon as this thread must stop.
    pub fn receive(&mut self, timeout: Duration) -> Result<Reply, WorkerError> {
        let started = Instant::now();
        let keeps_waiting = || {
            self.memory.sample();
            started.elapsed() < timeout && !interrupt::must_stop()
        };
        let received = ipc::receive_while(&self.socket, keeps_waiting);
        let frame = received.map_err(|error| self.diagnose(error))?;
        self.memory.sample();

        match ipc::decode(&frame) {
            Ok(reply) => Ok(reply),
            Err(error) => raise_worker_bug(&format!("its reply is unreadable: {error}")),
        }
    }

    /// Returns the lack of memory or disk that may explain a failure of the driver in this process.
    /// `log` is what the driver said.
    pub fn shortage(&self, log: &str) -> Option<Shortage> {
        disk::check(disk::sizes_in(self.folder.path()))
            .err()
            .or_else(|| disk::shortage_in_log(log))
            .or_else(|| self.memory.shortage(log))
            .or_else(disk::low_file_size_limit)
    }

    /// Works out what an error on the socket means.
    fn diagnose(&mut self, error: io::Error) -> WorkerError {
        let error = match error.kind() {
            ErrorKind::TimedOut if interrupt::must_stop() => WorkerError::Interrupted,
            // A process that the driver started may hold the socket open after the worker's death.
            ErrorKind::WouldBlock | ErrorKind::TimedOut => self
                .diagnose_exit(Duration::ZERO)
                .unwrap_or(WorkerError::TimedOut),
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                self.diagnose_exit(EXIT_TIMEOUT).unwrap_or(error.into())
            }
            ErrorKind::OutOfMemory => memory::shortage("for the device's results").into(),
            _ => error.into(),
        };
        tracing::debug!(pid = self.id(), ?error, "lost a worker");
        error
    }

    /// Works out why the worker ended, or returns `None` if it is still alive after `timeout`.
    fn diagnose_exit(&mut self, timeout: Duration) -> Option<WorkerError> {
        let Ok(Some(status)) = self.child.wait_timeout(timeout) else {
            return None;
        };
        // A compiler that the worker had started would otherwise run on.
        self.kill_group();

        let log_tail = self.log_tail(LOG_TAIL_BYTES).unwrap_or_default();
        let error = if was_stopped_from_outside(status) {
            WorkerError::Stopped(status)
        } else if status.signal() == Some(libc::SIGXFSZ) {
            disk::shortage(ErrorKind::FileTooLarge).into()
        } else if status.code() == Some(INTERNAL_ERROR_STATUS) {
            let cause = self.panic_message().unwrap_or(log_tail);
            match memory::shortage_in_log(&cause) {
                Some(shortage) => shortage.into(),
                None => raise_worker_bug(&cause),
            }
        } else if let Some(shortage) = self.shortage(&log_tail) {
            shortage.into()
        } else {
            WorkerError::Died { status, log_tail }
        };
        Some(error)
    }

    /// Returns what the worker has printed since the last request.
    pub fn output(&self) -> String {
        self.log_tail(MAX_OUTPUT_BYTES).unwrap_or_default()
    }

    fn panic_message(&self) -> Option<String> {
        let log = self.log_tail(PANIC_LOG_BYTES).ok()?;
        let start = log.rfind("panicked at ")?;
        Some(log[start..].to_owned())
    }

    fn log_tail(&self, max_bytes: u64) -> io::Result<String> {
        let length = self.log.metadata()?.len();
        let start = length.saturating_sub(max_bytes);
        let mut tail = vec![0; (length - start) as usize];
        self.log.read_exact_at(&mut tail, start)?;
        Ok(String::from_utf8_lossy(&tail).trim().to_owned())
    }

    fn kill_group(&self) {
        // This fails if the worker and its children have all ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
        // Nothing more can be done about a worker that will not end.
        let _ = self.child.wait_timeout(KILL_TIMEOUT);
        scratch::remove(self.folder.path());
    }
}
