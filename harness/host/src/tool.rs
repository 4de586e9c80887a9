//! Runs a compiler or another tool to its end.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use wait_timeout::ChildExt;

use crate::{Shortage, disk, memory};

/// One run of a tool. Its streams are temporary files, which unlike pipes never block.
pub struct Invocation<'a> {
    /// The tool's standard input.
    pub input: &'a [u8],
    /// Whether the tool's standard output goes into the log, with its standard error.
    pub logs_output: bool,
    /// The tool is killed after this long.
    pub timeout: Duration,
    /// The tool is also killed as soon as this function returns true.
    pub must_stop: &'a dyn Fn() -> bool,
}

/// The exit status and the output of a tool that has ended.
pub struct Finished {
    /// The exit status, or `None` if the tool had to be killed.
    pub status: Option<ExitStatus>,
    /// The tool's standard output, unless that is in the log.
    pub output: Vec<u8>,
    /// The tool's standard error.
    pub log: String,
    memory: memory::Monitor,
}

/// Why a run says nothing about the tool or its input.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The tool's files could not be written whole.
    #[error(transparent)]
    Shortage(#[from] Shortage),
    /// The tool could not be started, or waited for.
    #[error(transparent)]
    Process(#[from] io::Error),
}

impl Invocation<'_> {
    /// Redirects the command's streams and runs it.
    pub fn run(&self, command: &mut Command) -> Result<Finished, Error> {
        let (stdout, stderr) = self
            .redirect_streams(command)
            .map_err(disk::shortage_from_io_error)?;
        let mut child = command.spawn()?;
        let mut memory = memory::Monitor::new(child.id());
        let status = self.wait(&mut child, &mut memory)?;

        let output = read_from_start(stdout)?;
        let log = read_from_start(stderr)?;
        disk::check([output.len() as u64, log.len() as u64])?;
        let signal = status.and_then(|status| status.signal());
        if signal == Some(Signal::XFSZ.as_raw()) {
            return Err(disk::shortage(io::ErrorKind::FileTooLarge).into());
        }
        Ok(Finished {
            status,
            output,
            log: String::from_utf8_lossy(&log).trim().to_owned(),
            memory,
        })
    }

    /// Connects the command's streams to temporary files, and returns those for standard output and
    /// standard error.
    fn redirect_streams(&self, command: &mut Command) -> io::Result<(File, File)> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(self.input)?;
        stdin.rewind()?;
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        let stdout_target = if self.logs_output { &stderr } else { &stdout };
        command
            .stdin(stdin)
            .stdout(stdout_target.try_clone()?)
            .stderr(stderr.try_clone()?);
        Ok((stdout, stderr))
    }

    /// Waits for the child while sampling its memory. Returns `None` if it had to be killed.
    fn wait(
        &self,
        child: &mut Child,
        memory: &mut memory::Monitor,
    ) -> io::Result<Option<ExitStatus>> {
        let started = Instant::now();
        while !(self.must_stop)()
            && let Some(time_left) = self.timeout.checked_sub(started.elapsed())
        {
            if let Some(status) = child.wait_timeout(memory.interval().min(time_left))? {
                return Ok(Some(status));
            }
            memory.sample();
        }
        child.kill()?;
        child.wait()?;
        Ok(None)
    }
}

impl Finished {
    /// Whether the tool ended by itself, with status 0.
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// The lack of memory or disk that may explain a failure of the tool.
    pub fn shortage(&self) -> Option<Shortage> {
        disk::shortage_in_log(&self.log).or_else(|| self.memory.shortage(&self.log))
    }
}

/// Whether a process ended by a signal that only another process, or Linux short of memory, would
/// send it.
pub fn was_stopped_from_outside(status: ExitStatus) -> bool {
    let signals = [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP].map(Signal::as_raw);
    status
        .signal()
        .is_some_and(|signal| signals.contains(&signal))
}

fn read_from_start(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
