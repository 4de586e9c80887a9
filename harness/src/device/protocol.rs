//! What the harness and a worker say to each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Api, BuildArtifacts, DeviceInfo, DeviceOutcome, DeviceSpec, Job, Stage, Unavailable};

/// A worker's exit status when zediff's own code has failed, which says nothing against a driver.
pub const OWN_FAULT: i32 = 113;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// How many devices has the system's loader for this API?
    Count(Api),
    Open(DeviceSpec),
    Run(#[serde(borrow)] Job<'a>),
    BuildArtifacts,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Count(usize),
    Opened(Result<DeviceInfo, Unavailable>),
    /// A job goes on, and its next step may take this long.
    Step(Stage, Duration),
    /// After a job that leaves the driver in doubt, the worker is `spent`.
    Done {
        outcome: DeviceOutcome,
        spent: bool,
    },
    BuildArtifacts(Option<BuildArtifacts>),
}
