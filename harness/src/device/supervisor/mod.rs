//! A device as the harness sees it: a worker that is replaced when it dies, and the rules on what
//! counts against its driver.
//!
//! A job passes through four layers, from the outside in:
//!
//! 1. [`Device::run`] refuses what the device lacks, and excuses a failed build with options that
//!    the driver does not know.
//! 2. `run_and_confirm` repeats a crash or a hang in a fresh worker.
//! 3. `run_once` starts again if the worker is killed from outside.
//! 4. `run_in_worker` makes sure that there is a worker (`start`), and hands it the job (`submit`).

mod start;
mod submit;

use std::time::Instant;

use zediff_host::memory;

use self::start::{StartError, start_worker};
use self::submit::{Turn, submit};
use super::canary::{Canary, Health};
use super::process::{Process, WorkerError, raise_worker_bug};
use super::protocol::{Reply, Request};
use super::{
    Attempt, BuildArtifacts, Device, DeviceCall, DeviceInfo, DeviceOutcome, DeviceSpec, Job, Stage,
    Unavailable, Workers, limits,
};
use crate::interrupt;

/// How often work is tried while its worker keeps being killed, which says nothing about the case.
const MAX_TRIES: usize = 12;
pub const INERT_DRIVER: &str = "the driver accepts launches and executes nothing";
const NO_EMULATED_IMAGES: &str = "the emulator has no images, because a GPU samples and converts \
    them in hardware; use a real device, or `zediff check`";

pub struct Supervisor {
    workers: Workers,
    spec: DeviceSpec,
    info: DeviceInfo,
    health: Health,
    state: State,
    /// What the driver printed during the last job of an experiment.
    output: String,
}

enum State {
    Ready(Process),
    /// The next job starts a worker.
    NoWorker,
    /// A fresh worker failed for this reason, so no more are started.
    Dead(String),
}

impl Supervisor {
    pub fn open(workers: Workers, spec: DeviceSpec) -> Result<Self, Unavailable> {
        let started = start_worker(&workers, &spec).map_err(|error| match error {
            StartError::Interrupted => Unavailable::temporary(WorkerError::Interrupted),
            StartError::Unavailable(unavailable) => unavailable,
        })?;

        let mut info = started.info;
        if started.health == Health::Inert {
            info.description = format!("{}; {INERT_DRIVER}, so it only builds", info.description);
            info.capabilities.executes_nothing = true;
        }
        Ok(Self {
            workers,
            spec,
            info,
            health: started.health,
            state: State::Ready(started.process),
            output: String::new(),
        })
    }

    /// Runs a job, and runs it again after a crash or a hang. Such a failure counts only if it
    /// happens again, or if the device does not survive it.
    fn run_and_confirm(&mut self, job: &Job) -> Attempt {
        let turn = if self.workers.build_in_parallel && self.info.is_real() {
            Turn::ForLaunches
        } else {
            Turn::ForWholeJob
        };
        let mut first = self.run_once(job, turn);
        if self.workers.experiment.is_some() || job.is_trial {
            return first.into();
        }
        // The hardware may have been reset during that build, because of another worker's launch.
        if turn == Turn::ForLaunches
            && first.crash_or_hang().is_none()
            && first.build_failure().is_some()
        {
            first = self.run_once(job, Turn::ForWholeJob);
        }
        let (DeviceOutcome::Crashed { message, .. } | DeviceOutcome::Hung { message, .. }) =
            &mut first
        else {
            return first.into();
        };

        tracing::debug!(device = %self.info.id, failure = ?message, "retrying a crash or a hang");
        let second = self.run_once(job, Turn::ForWholeJob);
        match second {
            DeviceOutcome::NotRun(reason) => {
                *message = format!("{message}\nafter that, {reason}");
                first.into()
            }
            DeviceOutcome::Crashed { .. }
            | DeviceOutcome::Hung { .. }
            | DeviceOutcome::Interrupted => second.into(),
            _ => Attempt {
                outcome: second,
                unrepeated_failure: Some(message.clone()),
            },
        }
    }

    /// Runs a job once, not counting the tries in which the worker was killed from outside.
    fn run_once(&mut self, job: &Job, turn: Turn) -> DeviceOutcome {
        let started = Instant::now();
        let outcome = match retry_if_killed(|| self.run_in_worker(job, turn)) {
            Ok(outcome) => outcome,
            Err(WorkerError::Interrupted) => DeviceOutcome::Interrupted,
            // The death of a real driver is an outcome, and any other worker holds no code but
            // zediff's.
            Err(WorkerError::Died { status, log_tail }) => {
                raise_worker_bug(&format!("it keeps dying ({status})\n{log_tail}"))
            }
            Err(error) => DeviceOutcome::Unsupported(error.to_string()),
        };
        tracing::debug!(
            device = %self.info.id,
            stage = ?job.stage,
            outcome = %outcome.label(),
            elapsed = ?started.elapsed(),
            "finished a job"
        );
        outcome
    }

    /// Runs a job in the current worker, or in a fresh one if that has gone.
    fn run_in_worker(&mut self, job: &Job, turn: Turn) -> Result<DeviceOutcome, WorkerError> {
        if interrupt::must_stop() {
            return Err(WorkerError::Interrupted);
        }

        if let State::Ready(process) = &mut self.state
            && !process.is_alive()
        {
            tracing::debug!(device = %self.info.id, pid = process.id(), "lost an idle worker");
            self.state = State::NoWorker;
        }
        if let State::NoWorker = self.state {
            self.state = match start_worker(&self.workers, &self.spec) {
                Ok(started) if started.info.id == self.info.id && started.health == self.health => {
                    State::Ready(started.process)
                }
                Ok(_) => State::Dead("it is no longer the device that it was".to_owned()),
                Err(StartError::Interrupted) => return Err(WorkerError::Interrupted),
                Err(StartError::Unavailable(unavailable)) if unavailable.is_temporary => {
                    return Ok(DeviceOutcome::Unsupported(unavailable.reason));
                }
                Err(StartError::Unavailable(unavailable)) => State::Dead(unavailable.reason),
            };
        }

        let process = match &mut self.state {
            State::Ready(process) => process,
            State::Dead(reason) => {
                let message = format!("the device has stopped working: {reason}");
                return Ok(DeviceOutcome::NotRun(message));
            }
            State::NoWorker => unreachable!("a worker was just started"),
        };
        let result = submit(process, job, turn, &self.info, self.workers.startup_time);
        if self.workers.experiment.is_some() {
            self.output = process.output();
        }
        let is_reusable = matches!(&result, Ok(completion) if !completion.needs_restart);
        if !is_reusable {
            tracing::debug!(device = %self.info.id, pid = process.id(), "discarding a worker");
            self.state = State::NoWorker;
        }
        result.map(|completion| completion.outcome)
    }

    /// Returns the outcome to report in place of a failed build, if the driver is refusing the
    /// options. It then refuses the canary too.
    fn excuse_build_failure(
        &mut self,
        job: &Job,
        outcome: &DeviceOutcome,
    ) -> Option<DeviceOutcome> {
        use DeviceOutcome::{BuildFailed, Interrupted, Unsupported};

        let BuildFailed(message) = outcome else {
            return None;
        };
        let options = job.build_options;
        // The options for a source have been tried already, on the probe for its macros.
        if options.is_empty() || job.source.is_some() || job.is_trial {
            return None;
        }
        let canary = Canary::new();
        let canary_job = Job {
            build_options: options,
            stage: Stage::Build,
            ..canary.job(self.workers.startup_time)
        };
        match self.run_once(&canary_job, Turn::ForWholeJob) {
            BuildFailed(_) => Some(Unsupported(format!(
                "the driver builds nothing with the options `{options}`: {message}"
            ))),
            undecided @ (Interrupted | Unsupported(_)) => Some(undecided),
            _ => None,
        }
    }

    /// Says why a job that is to be launched can only be built.
    fn obstacle_to_launch(&self, job: &Job) -> Option<&'static str> {
        let is_emulator = self.info.makes_recordings() || self.info.replays();
        if job.stage != Stage::Run {
            None
        } else if self.health == Health::Inert {
            Some(INERT_DRIVER)
        } else if is_emulator && job.calls.iter().any(DeviceCall::uses_images) {
            Some(NO_EMULATED_IMAGES)
        } else {
            None
        }
    }
}

impl Device for Supervisor {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job) -> Attempt {
        let obstacle = self.obstacle_to_launch(job);
        let build_only;
        let job = if obstacle.is_some() || self.info.only_compiles() {
            build_only = job.without_launches();
            &build_only
        } else {
            job
        };
        if let Err(reason) = limits::check(job, &self.info.capabilities) {
            tracing::debug!(device = %self.info.id, ?reason, "skipped a job");
            return DeviceOutcome::Unsupported(reason).into();
        }

        let mut attempt = self.run_and_confirm(job);
        if let Some(excused) = self.excuse_build_failure(job, &attempt.outcome) {
            attempt.outcome = excused;
        } else if let (Some(obstacle), DeviceOutcome::Built { .. }) = (obstacle, &attempt.outcome) {
            let message = format!("the kernel was built and did not run: {obstacle}");
            attempt.outcome = DeviceOutcome::Unsupported(message);
        }

        if let DeviceOutcome::Crashed { message, .. } | DeviceOutcome::BuildFailed(message) =
            &mut attempt.outcome
        {
            memory::add_note_on_limit(message);
        }
        attempt
    }

    fn artifacts(&mut self) -> Option<BuildArtifacts> {
        let State::Ready(process) = &mut self.state else {
            return None;
        };
        let reply = process.request(&Request::BuildArtifacts, self.workers.startup_time);
        let Ok(Reply::BuildArtifacts(artifacts)) = reply else {
            self.state = State::NoWorker;
            return None;
        };
        artifacts
    }

    fn output(&self) -> String {
        self.output.clone()
    }
}

/// Does `work` until its worker survives, up to [`MAX_TRIES`] times.
fn retry_if_killed<T>(mut work: impl FnMut() -> Result<T, WorkerError>) -> Result<T, WorkerError> {
    for tries in 1..MAX_TRIES {
        match work() {
            Err(WorkerError::Stopped(status) | WorkerError::Died { status, .. }) => {
                tracing::debug!(%status, tries, "retrying after the death of a worker");
            }
            result => return result,
        }
    }
    work()
}

fn raise_unexpected_reply() -> ! {
    raise_worker_bug("it sent an unexpected reply")
}
