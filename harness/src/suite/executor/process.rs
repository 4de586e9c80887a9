//! The command's end of one executor process.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;
use zediff_host::tool::was_stopped_from_outside;
use zediff_host::{Shortage, memory};

use super::protocol::{Answer, Control, Event, Request, Setup};
use crate::internal_error::InternalError;
use crate::suite::Observer;
use crate::{interrupt, ipc, logging};

/// How often a waiting thread looks for a signal.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How long the process gets to end by itself.
const TIME_TO_END: Duration = Duration::from_millis(1500);
/// A process that has run out of memory can take long to go.
const TIME_TO_DIE: Duration = Duration::from_secs(30);

/// A running executor, which any number of threads use at once. It ends when this is dropped.
pub struct Process {
    child: Mutex<Child>,
    control: UnixStream,
    /// The process's standard error, which holds something only after it has died.
    stderr: UnixStream,
    /// The connections that no thread is using.
    idle: Mutex<Vec<UnixStream>>,
    memory: Mutex<memory::Monitor>,
    kills_for_memory_at_start: Option<u64>,
    /// Passes an interruption on to the process only once.
    interrupted: Once,
    /// Why the process has ended, as soon as any thread has found that out.
    ending: OnceLock<Failure>,
}

/// Why a task has no results.
#[derive(Clone, thiserror::Error, Debug)]
pub enum Failure {
    #[error("the run was interrupted")]
    Interrupted,
    #[error(transparent)]
    Shortage(Shortage),
    #[error(
        "the process that runs the cases was stopped from outside ({0}), perhaps for lack of memory"
    )]
    Stopped(ExitStatus),
    /// The process printed nothing, so the signal may have come from outside.
    #[error("the process that runs the cases died ({0})")]
    Died(ExitStatus),
    #[error("zediff cannot start or reach the process that runs the cases: {0}")]
    Unreachable(String),
    #[error("{}", .0.to_diagnostic())]
    Internal(InternalError),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

impl Process {
    pub fn start(setup: &Setup) -> io::Result<Self> {
        let (control, their_control) = UnixStream::pair()?;
        let (stderr, their_stderr) = UnixStream::pair()?;
        // Nobody reads this socket while the process lives, so a full one must not stop it.
        their_stderr.set_nonblocking(true)?;
        stderr.set_nonblocking(true)?;
        let mut command = Command::new(&setup.executable);
        command
            .arg("executor")
            .stdout(OwnedFd::from(their_control))
            .stderr(OwnedFd::from(their_stderr));
        if let Ok(scratch) = &setup.scratch {
            command.env("TMPDIR", scratch);
        }
        let child = command.spawn()?;
        drop(command);
        // If it has died already, the first task finds out why.
        let _ = ipc::send(&control, setup);
        if logging::is_on() {
            let destination = io::stderr().as_fd().try_clone_to_owned()?;
            let _ = Control::LogTo(destination).send(&control);
        }
        tracing::debug!(pid = child.id(), "started the executor");
        Ok(Self {
            memory: Mutex::new(memory::Monitor::new(child.id())),
            child: Mutex::new(child),
            control,
            stderr,
            idle: Mutex::default(),
            kills_for_memory_at_start: memory::oom_kill_count(),
            interrupted: Once::new(),
            ending: OnceLock::new(),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    pub fn ask(&self, request: &Request, observer: &dyn Observer) -> Result<Answer, Failure> {
        let connection = self.connect().map_err(|error| self.explain(error))?;
        let result = self
            .exchange(&connection, request, observer)
            .map_err(|error| self.explain(error))?;
        self.idle.lock().push(connection);
        result.map_err(Failure::Internal)
    }

    fn connect(&self) -> io::Result<UnixStream> {
        if let Some(connection) = self.idle.lock().pop() {
            return Ok(connection);
        }
        let (connection, theirs) = UnixStream::pair()?;
        connection.set_read_timeout(Some(POLL_INTERVAL))?;
        Control::Connect(theirs).send(&self.control)?;
        Ok(connection)
    }

    /// Sends the request, and answers the events that come back until it has ended.
    fn exchange(
        &self,
        connection: &UnixStream,
        request: &Request,
        observer: &dyn Observer,
    ) -> io::Result<Result<Answer, InternalError>> {
        ipc::send(connection, request)?;
        loop {
            self.pass_on_signal();
            let frame = ipc::receive_while(connection, || {
                self.memory.lock().sample();
                self.pass_on_signal();
                !interrupt::is_overdue()
            })?;
            match ipc::decode(&frame)? {
                Event::ShowActivity(activity) => observer.show_activity(&activity),
                Event::Update(records) => observer.update(&records),
                Event::Save(records) => observer.save(&records),
                Event::MatchBaseline(records) => {
                    ipc::send(connection, &observer.match_baseline(&records))?;
                    continue;
                }
                Event::WantsReport(target, bug) => {
                    ipc::send(connection, &observer.wants_report(target, &bug))?;
                    continue;
                }
                Event::Done(answer) => return Ok(Ok(answer)),
                Event::Failed(error) => return Ok(Err(error)),
            }
            ipc::send(connection, &())?;
        }
    }

    fn pass_on_signal(&self) {
        if interrupt::is_asked() {
            // A process that cannot be told has died, which the connections show.
            self.interrupted
                .call_once(|| drop(Control::Interrupt.send(&self.control)));
        }
    }

    /// Works out what an error on a connection says about the process.
    fn explain(&self, error: io::Error) -> Failure {
        match error.kind() {
            ErrorKind::TimedOut => {
                self.ending.get_or_init(|| {
                    self.end(Duration::ZERO);
                    Failure::Interrupted
                });
                Failure::Interrupted
            }
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                self.ending.get_or_init(|| self.cause_of_death()).clone()
            }
            ErrorKind::OutOfMemory => {
                Failure::Shortage(memory::shortage("for the results of this case"))
            }
            ErrorKind::InvalidData => {
                Failure::Internal(InternalError(format!("a message is unreadable: {error}")))
            }
            _ => error.into(),
        }
    }

    fn cause_of_death(&self) -> Failure {
        let time_allowed = if interrupt::is_asked() {
            Duration::ZERO
        } else {
            TIME_TO_DIE
        };
        let status = self.end(time_allowed);
        let mut log = Vec::new();
        // Reading ends with an error once the log is empty.
        let _ = (&self.stderr).read_to_end(&mut log);
        let log = String::from_utf8_lossy(&log);
        match status {
            _ if interrupt::is_asked() => Failure::Interrupted,
            None => Failure::Unreachable("it hung up and did not end".to_owned()),
            Some(status) if status.success() => {
                Failure::Unreachable("it has too many open files".to_owned())
            }
            Some(status) if was_stopped_from_outside(status) => {
                if memory::oom_kill_count() > self.kills_for_memory_at_start {
                    Failure::Shortage(memory::shortage(
                        "Linux killed the process that ran this case",
                    ))
                } else {
                    Failure::Stopped(status)
                }
            }
            Some(status) => match self.memory.lock().shortage(&log) {
                Some(shortage) => Failure::Shortage(shortage),
                None if log.is_empty() => Failure::Died(status),
                None => Failure::Internal(InternalError(format!(
                    "{}: {}",
                    Failure::Died(status),
                    log.trim()
                ))),
            },
        }
    }

    /// Waits for the process, and then kills it and any front end that it has started. Returns its
    /// exit status if it ended by itself.
    fn end(&self, time_allowed: Duration) -> Option<ExitStatus> {
        let mut child = self.child.lock();
        if self.has_ended() {
            return None;
        }
        let status = child.wait_timeout(time_allowed).ok().flatten();
        // Errors are ignored, since the process and its group may have ended already.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.kill();
        let _ = child.wait_timeout(TIME_TO_END);
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.idle.lock().clear();
        let _ = Control::Quit.send(&self.control);
        self.end(TIME_TO_END);
    }
}
