//! The messages between the supervisor and a worker.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Api, BuildArtifacts, DeviceInfo, DeviceOutcome, DeviceSpec, Job, Stage, Unavailable};

/// A worker's exit status when zediff's own code has failed, which says nothing against a driver.
pub const INTERNAL_ERROR_STATUS: i32 = 113;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Counts the devices of the system's loader for this API.
    Count(Api),
    /// Opens the device that later requests are for.
    Open(DeviceSpec),
    /// Runs a job. The replies are any number of [`Reply::Step`], and then [`Reply::Done`].
    Run(#[serde(borrow)] Job<'a>),
    /// Fetches the artifacts of the last build.
    BuildArtifacts,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Count(usize),
    Opened(Result<Box<DeviceInfo>, Unavailable>),
    /// The job goes on, and its next step may take this long.
    Step(Stage, Duration),
    Done(Completion),
    BuildArtifacts(Option<BuildArtifacts>),
}

/// The end of one job in a worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Completion {
    pub outcome: DeviceOutcome,
    /// The driver may be in a bad state, so the worker must be replaced.
    pub needs_restart: bool,
}
