//! Running one job in one worker, and timing each step that the worker announces.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::raise_unexpected_reply;
use crate::device::process::{Process, WorkerError};
use crate::device::protocol::{Completion, Reply, Request};
use crate::device::{DeviceInfo, DeviceOutcome, Job, Stage};
use crate::interrupt::{self, Limit};

/// Added to the time that a step was given, so that a worker can report its own timeout.
const GRACE: Duration = Duration::from_secs(2);

/// What a worker last said that it was about to do.
struct Step {
    stage: Stage,
    allowed: Duration,
}

/// How much of a job has real hardware to itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    ForWholeJob,
    /// Other workers may build and launch while this one builds.
    ForLaunches,
}

/// Runs a job in a worker. An error says nothing against the driver.
pub fn submit(
    process: &mut Process,
    job: &Job,
    turn: Turn,
    device: &DeviceInfo,
    startup_time: Duration,
) -> Result<Completion, WorkerError> {
    if turn == Turn::ForLaunches {
        // The worker keeps what it has built, so the second request only launches.
        let build = exchange(process, &job.without_launches(), device, startup_time)?;
        let is_built = matches!(build.outcome, DeviceOutcome::Built { .. });
        if job.stage == Stage::Build || !is_built || build.needs_restart {
            return Ok(build);
        }
    }
    let _hardware = device.is_real().then(lock_hardware);
    exchange(process, job, device, startup_time)
}

fn exchange(
    process: &mut Process,
    job: &Job,
    device: &DeviceInfo,
    startup_time: Duration,
) -> Result<Completion, WorkerError> {
    if interrupt::must_stop() {
        return Err(WorkerError::Interrupted);
    }

    let margin = if device.is_real() {
        GRACE
    } else {
        startup_time
    };
    let mut step = Step {
        stage: Stage::Build,
        allowed: startup_time,
    };
    let mut reply = process.request(&Request::Run(job.clone()), step.allowed);
    while let Ok(Reply::Step(stage, allowed)) = reply {
        step = Step { stage, allowed };
        // A launch that is cut short can leave a GPU busy, so a mere deadline lets it finish.
        let limit = if device.is_real() && stage == Stage::Run {
            Limit::NONE
        } else {
            Limit::current()
        };
        reply = limit.apply(|| process.receive(allowed.saturating_add(margin)));
    }

    let mut completion = match reply {
        Ok(Reply::Done(completion)) => completion,
        Ok(_) => raise_unexpected_reply(),
        Err(error) => Completion {
            outcome: outcome_without_reply(error, step, device)?,
            needs_restart: true,
        },
    };

    // The virtual GPU runs its compiler in a fresh process every time, and watches that itself.
    if device.is_real() {
        let outcome = &completion.outcome;
        if let Some(message) = outcome.crash_or_hang().or(outcome.build_failure())
            && let Some(shortage) = process.shortage(message)
        {
            return Err(shortage.into());
        }
        completion.needs_restart |= outcome.crash_or_hang().is_some();
    }
    Ok(completion)
}

/// Turns a timeout, or the death of a real driver, into an outcome. Other errors are passed on.
fn outcome_without_reply(
    error: WorkerError,
    Step { stage, allowed }: Step,
    device: &DeviceInfo,
) -> Result<DeviceOutcome, WorkerError> {
    let doing = match stage {
        Stage::Build => "building the module",
        Stage::Run => "running the kernel",
    };
    match error {
        WorkerError::TimedOut if device.is_real() => Ok(DeviceOutcome::Hung {
            during: stage,
            message: format!("the driver was still {doing} after {allowed:?}"),
        }),
        WorkerError::TimedOut => Ok(DeviceOutcome::OutOfTime(format!(
            "the virtual GPU was still {doing} after {allowed:?}"
        ))),
        WorkerError::Died { .. } if device.is_real() => Ok(DeviceOutcome::Crashed {
            during: stage,
            message: format!("while {doing}, {error}"),
        }),
        _ => Err(error),
    }
}

/// Makes real devices take turns, since a reset after one job's hang would end every other launch.
fn lock_hardware() -> MutexGuard<'static, ()> {
    static HARDWARE: Mutex<()> = Mutex::new(());
    HARDWARE.lock().unwrap_or_else(PoisonError::into_inner)
}
