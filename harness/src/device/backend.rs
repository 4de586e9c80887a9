//! What a worker process needs of each driver API.

use std::time::Duration;

use super::{BuildArtifacts, DeviceInfo, DeviceOutcome, Job, Stage};

/// Tells the supervisor what the next step is and how long it may take, so that the supervisor can
/// tell where a driver hung or died.
pub type Announce<'a> = &'a dyn Fn(Stage, Duration);

/// One open device, behind its driver's API.
pub trait Backend {
    fn info(&self) -> &DeviceInfo;

    /// Builds the job's module and, at [`Stage::Run`], launches its calls. The supervisor has
    /// already checked the job against the device's capabilities.
    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome;

    /// Whether the driver may be in a bad state, so that the next job needs a fresh process.
    fn needs_restart(&self) -> bool {
        false
    }

    /// Returns the artifacts of the last module that was built.
    fn artifacts(&self) -> Option<BuildArtifacts>;
}

/// Everything that a build depends on. Shrinking runs one module many times, so a back end keeps
/// its last build, and reuses it while this stays the same.
#[derive(Default, PartialEq, Eq)]
pub struct BuildInput {
    /// The module, or the source.
    pub code: Vec<u8>,
    pub options: String,
    pub spec_constants: Vec<(u32, u64)>,
}

impl BuildInput {
    pub fn of(job: &Job) -> Self {
        Self {
            code: job.source.map_or(job.spirv, str::as_bytes).to_vec(),
            options: job.build_options.to_owned(),
            spec_constants: job.spec_constants.clone(),
        }
    }
}
