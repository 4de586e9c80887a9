//! The OpenCL back end. A runtime that takes no SPIR-V is given the module as OpenCL C.
//!
//! `discover` opens a device, `build` turns a job's module into kernels, `buffer` allocates and
//! copies memory, `images` makes images and samplers, and `launch` runs the kernels.

mod buffer;
mod build;
mod capabilities;
mod discover;
mod images;
mod launch;

use std::cell::Cell;

pub use discover::{count_devices, open};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::ClError;

use self::build::Built;
use super::backend::{Announce, Backend};
use super::{BuildArtifacts, DeviceInfo, DeviceOutcome, Job, Stage};

pub struct OpenCl {
    info: DeviceInfo,
    device: Device,
    context: Context,
    queue: CommandQueue,
    /// The build option that enables the features of OpenCL C 2.0, if the device has them.
    version_2_option: Option<&'static str>,
    last_build: Option<Built>,
    /// Set when a launch or a read has failed, after which the context may be of no more use.
    needs_restart: Cell<bool>,
}

/// The result of one step of a job. An error is the outcome with which the job ends early.
type JobResult<T> = Result<T, DeviceOutcome>;

fn describe_error(function: &str, error: impl Into<ClError>) -> String {
    let error = error.into();
    format!("{function} returned {error} ({})", error.0)
}

/// Returns the error handler for a call whose failure may be a limit of the device or a mistake of
/// zediff's, and so does not count against the driver.
fn unsupported_call<E: Into<ClError>>(function: &str) -> impl FnOnce(E) -> DeviceOutcome {
    move |error| DeviceOutcome::Unsupported(describe_error(function, error))
}

impl Backend for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome {
        match self.build_and_launch(job, announce) {
            Ok(outcome) | Err(outcome) => outcome,
        }
    }

    fn needs_restart(&self) -> bool {
        self.needs_restart.get()
    }

    fn artifacts(&self) -> Option<BuildArtifacts> {
        self.last_build.as_ref().map(Built::artifacts)
    }
}

impl OpenCl {
    fn build_and_launch(&mut self, job: &Job, announce: Announce) -> JobResult<DeviceOutcome> {
        announce(Stage::Build, job.build_timeout);
        let kernels = self.create_kernels(job)?;
        let sub_group_size = self.sub_group_size(job, &kernels)?;
        if job.stage == Stage::Build {
            return Ok(DeviceOutcome::Built { sub_group_size });
        }

        // The next job must find the module's variables with their initial values.
        self.last_build.take_if(|built| built.has_global_variables);
        let mut execution = self.run_calls(job, &kernels, announce)?;
        execution.sub_group_size = sub_group_size;
        Ok(DeviceOutcome::Ran(Box::new(execution)))
    }
}
