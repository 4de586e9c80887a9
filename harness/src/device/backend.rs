//! What a worker process needs of each driver API.

use std::time::Duration;

use super::{BuildArtifacts, DeviceInfo, DeviceOutcome, Job, Stage};

/// Tells the harness what the next step is, and how long it may take.
pub type Announce<'a> = &'a dyn Fn(Stage, Duration);

/// One driver's API.
pub trait Backend {
    fn info(&self) -> &DeviceInfo;

    /// The job is within the device's capabilities.
    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome;

    /// Whether the driver's state is in doubt, so that the next job needs a fresh process.
    fn is_spent(&self) -> bool {
        false
    }

    /// Those of the last module built.
    fn artifacts(&self) -> Option<BuildArtifacts>;
}
