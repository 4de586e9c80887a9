//! Starting a worker: opening its device, and testing that with the canary.

use super::submit::{Turn, submit};
use super::{raise_unexpected_reply, retry_if_killed};
use crate::device::canary::{Canary, Health};
use crate::device::process::{Process, WorkerError};
use crate::device::protocol::{Reply, Request};
use crate::device::{DeviceInfo, DeviceOutcome, DeviceSpec, Unavailable, Workers};

/// A worker whose device is open, and has run the canary if it can.
pub struct StartedWorker {
    pub process: Process,
    pub info: DeviceInfo,
    pub health: Health,
}

#[derive(Debug)]
pub enum StartError {
    Interrupted,
    Unavailable(Unavailable),
}

pub fn start_worker(workers: &Workers, spec: &DeviceSpec) -> Result<StartedWorker, StartError> {
    let unavailable = match retry_if_killed(|| try_start(workers, spec)) {
        Ok(Ok(started)) => {
            let pid = started.process.id();
            tracing::debug!(device = %started.info.id, pid, "opened a device");
            return Ok(started);
        }
        Ok(Err(unavailable)) => unavailable,
        Err(WorkerError::Interrupted) => return Err(StartError::Interrupted),
        Err(error @ (WorkerError::Died { .. } | WorkerError::TimedOut)) => {
            broken_driver(format!("while starting, {error}"))
        }
        Err(error) => Unavailable::temporary(error),
    };
    tracing::debug!(device = %spec, reason = ?unavailable.reason, "cannot open a device");
    Err(StartError::Unavailable(unavailable))
}

/// The outer error is the worker's, and may be worth a retry. The inner one is the device's.
fn try_start(
    workers: &Workers,
    spec: &DeviceSpec,
) -> Result<Result<StartedWorker, Unavailable>, WorkerError> {
    let timeout = workers.startup_time;
    let mut process = workers.spawn(Some(spec))?;
    let mut info = match process.request(&Request::Open(spec.clone()), timeout)? {
        Reply::Opened(Ok(info)) => *info,
        Reply::Opened(Err(unavailable)) => return Ok(Err(unavailable)),
        _ => raise_unexpected_reply(),
    };

    let health = if let Some(experiment) = &workers.experiment {
        info.capabilities
            .clone_from(&experiment.device.capabilities);
        Ok(if info.capabilities.executes_nothing {
            Health::Inert
        } else {
            Health::Working
        })
    } else if info.compiles_and_runs() {
        let canary = Canary::new();
        let completion = submit(
            &mut process,
            &canary.job(timeout),
            Turn::ForWholeJob,
            &info,
            timeout,
        )?;
        if let DeviceOutcome::Ran(execution) = &completion.outcome {
            let printed = execution.printed.as_ref();
            info.capabilities.prints_by_itself = printed.is_some_and(|text| !text.is_empty());
        }
        check_canary(&info, completion.outcome)
    } else {
        Ok(Health::Working)
    };
    Ok(health.map(|health| StartedWorker {
        process,
        info,
        health,
    }))
}

fn check_canary(info: &DeviceInfo, outcome: DeviceOutcome) -> Result<Health, Unavailable> {
    // Any device supports the canary, so this can only be a lack of memory or the like.
    let was_prevented = matches!(outcome, DeviceOutcome::Unsupported(_));
    let health = Canary::health(outcome);
    tracing::debug!(device = %info.id, ?health, "ran the canary");

    health.map_err(|failure| {
        let reason = format!("{} fails on a trivial kernel: {failure}", info.description);
        if was_prevented {
            Unavailable::temporary(reason)
        } else {
            broken_driver(reason)
        }
    })
}

fn broken_driver(reason: String) -> Unavailable {
    let remedy =
        "check that the driver or compiler is fully installed, and works for other programs";
    Unavailable::new(reason, remedy)
}
