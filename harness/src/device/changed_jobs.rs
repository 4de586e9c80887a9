//! A device that changes each job on its way to the driver, in ways that the oracle need not know.

use std::time::Duration;

use super::{Attempt, BuildArtifacts, Device, DeviceInfo, Job};

pub struct WithChangedJobs<'a> {
    pub device: &'a mut dyn Device,
    /// A module that means the same as each job's own, and takes its place.
    pub spirv: Option<&'a [u8]>,
    /// For a build that is expected to hang, the time after which it counts as hung.
    pub build_timeout: Option<Duration>,
}

impl Device for WithChangedJobs<'_> {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn run(&mut self, job: &Job) -> Attempt {
        let build_timeout = self.build_timeout.unwrap_or(job.build_timeout);
        self.device.run(&Job {
            spirv: self.spirv.unwrap_or(job.spirv),
            build_timeout: build_timeout.min(job.build_timeout),
            is_trial: build_timeout < job.build_timeout,
            ..job.clone()
        })
    }

    fn artifacts(&mut self) -> Option<BuildArtifacts> {
        self.device.artifacts()
    }
}
