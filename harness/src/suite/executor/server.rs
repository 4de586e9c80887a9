//! The executor's own side: `zediff executor`.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process_group, setsid};
use serde::de::DeserializeOwned;
use zediff_host::scratch;

use super::protocol::{Answer, Control, Event, Request, Setup};
use crate::device::Workers;
use crate::signature::Bug;
use crate::suite::runner::Runner;
use crate::suite::{Observer, ResultRecord};
use crate::{internal_error, interrupt, ipc, logging, threads};

/// How long the threads get to stop their work, once nobody waits for it.
const TIME_TO_QUIT: Duration = Duration::from_secs(1);

/// Runs `zediff executor`. The control socket is its standard output, because a case may be on its
/// standard input.
pub fn executor_main() -> ExitCode {
    let socket = io::stdout()
        .as_fd()
        .try_clone_to_owned()
        .map(UnixStream::from);
    let Some(control) = socket.ok().filter(|socket| socket.local_addr().is_ok()) else {
        eprintln!("error: `zediff executor` is for zediff's own use");
        return ExitCode::from(2);
    };
    match serve(&control) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn serve(control: &UnixStream) -> io::Result<()> {
    internal_error::record_panics();
    // Only the command decides what a signal means. In a session of its own, this process can still
    // read a terminal.
    interrupt::ignore_signals()?;
    setsid()?;
    let Setup {
        plan,
        executable,
        scratch,
    } = ipc::receive_value(control)?;
    let scratch = scratch.map(PathBuf::from);
    let workers = Workers::new(executable.into(), scratch.clone(), plan.settings.timeout);
    let runner = Arc::new(Runner::new(plan, workers));

    // Each thread holds a sender, so the channel closes when the last of them has ended.
    let (at_work, all_ended) = mpsc::channel::<()>();
    let is_orphan = loop {
        match Control::receive(control) {
            Some(Control::Connect(connection)) => {
                let runner = Arc::clone(&runner);
                let at_work = at_work.clone();
                let work = move || {
                    Client(connection).serve(&runner);
                    drop(runner);
                    drop(at_work);
                };
                let thread = threads::builder().spawn(work);
                thread.map_err(|error| {
                    io::Error::other(format!("failed to spawn thread: {error}"))
                })?;
            }
            Some(Control::LogTo(destination)) => {
                if let Ok(Some(filter)) = logging::filter() {
                    logging::start(filter, destination);
                }
            }
            Some(Control::Interrupt) => interrupt::ask(),
            Some(Control::Quit) => break false,
            None => break true,
        }
    };

    interrupt::ask();
    drop(at_work);
    let is_stuck = all_ended.recv_timeout(TIME_TO_QUIT) == Err(mpsc::RecvTimeoutError::Timeout);
    // This ends the workers.
    drop(runner);
    if is_orphan && let Ok(folder) = scratch {
        scratch::remove(&folder);
    }
    if is_stuck {
        // A front end may be running still.
        kill_process_group(getpid(), Signal::KILL)?;
    }
    Ok(())
}

/// The connection to one thread of the command.
struct Client(UnixStream);

impl Client {
    fn serve(&self, runner: &Runner) {
        while let Ok(request) = ipc::receive_value(&self.0) {
            let answer = || match request {
                Request::Task(task) => Answer::Task(runner.run_task(&task, self)),
                Request::Batch(batch) => Answer::Batch(runner.run_batch(&batch)),
            };
            let ending = match internal_error::catch(answer) {
                Ok(answer) => Event::Done(answer),
                Err(error) => Event::Failed(error),
            };
            if ipc::send(&self.0, &ending).is_err() {
                return;
            }
        }
    }

    /// Sends an event and returns the answer, or `None` if the command has gone.
    fn ask<T: DeserializeOwned>(&self, event: &Event) -> Option<T> {
        ipc::send(&self.0, event).ok()?;
        ipc::receive_value(&self.0).ok()
    }
}

impl Observer for Client {
    fn show_activity(&self, activity: &str) {
        self.ask::<()>(&Event::ShowActivity(activity.to_owned()));
    }

    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        self.ask(&Event::MatchBaseline(records.to_vec()))
            .unwrap_or_default()
    }

    fn update(&self, records: &[ResultRecord]) {
        self.ask::<()>(&Event::Update(records.to_vec()));
    }

    fn save(&self, records: &[ResultRecord]) {
        self.ask::<()>(&Event::Save(records.to_vec()));
    }

    /// If the command has been killed, its summary names this finding's report, which must then
    /// stay.
    fn wants_report(&self, target: usize, bug: &Bug) -> bool {
        self.ask(&Event::WantsReport(target, bug.clone()))
            .unwrap_or(true)
    }
}
