//! A device on which several kernels share one build, because starting a compiler takes longer than
//! compiling a small kernel.

use std::time::Duration;

use super::{Attempt, Device, DeviceCall, DeviceInfo, DeviceOutcome, Job, limits};

/// Runs each job's kernel from a module that holds a copy of it. Nothing that fails here is
/// confirmed, so only a success counts.
pub struct InSharedModule<'a> {
    pub device: &'a mut dyn Device,
    pub spirv: &'a [u8],
    /// The name of the copy.
    pub entry: &'a str,
    pub build_timeout: Duration,
}

impl<'a> InSharedModule<'a> {
    fn redirect<'j>(&self, job: &Job<'j>) -> Job<'j>
    where
        'a: 'j,
    {
        let mut job = job.clone();
        job.spirv = self.spirv;
        job.build_timeout = self.build_timeout;
        job.is_trial = true;
        for call in &mut job.calls {
            call.entry = self.entry;
        }
        job
    }

    /// Builds the module. `members` has the name of each copy, and a job that builds its original.
    pub fn build(&mut self, members: &[(&str, Job)]) -> DeviceOutcome {
        let mut calls = Vec::new();
        for (entry, job) in members {
            let renamed = |call| DeviceCall { entry, ..call };
            calls.extend(job.calls.iter().cloned().map(renamed));
        }
        let job = Job {
            calls,
            ..self.redirect(&members[0].1)
        };
        self.device.run(&job).outcome
    }
}

impl Device for InSharedModule<'_> {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn run(&mut self, job: &Job) -> Attempt {
        let job = self.redirect(job);
        self.device.run(&job)
    }
}

/// Whether a job's kernels may be in a module with others. One that the device would refuse, or
/// would only build, must not hold up the rest.
pub fn can_share_module(job: &Job, device: &DeviceInfo) -> bool {
    let opencl = device.capabilities.opencl.as_ref();
    let has_sub_groups = opencl.is_none_or(|features| features.sub_groups);
    let is_ordinary =
        |call: &DeviceCall| !call.uses_images() && (has_sub_groups || !call.needs.sub_groups);
    !device.replays()
        && job.calls.iter().all(is_ordinary)
        && limits::check(job, &device.capabilities).is_ok()
}
