//! The OpenCL back end. A runtime that takes no SPIR-V is given the module as OpenCL C.

mod build;
mod discover;
mod launch;

pub use discover::{count, open};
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
    extensions: Vec<String>,
    /// The option for the features of OpenCL C 2.0, if it has them.
    version_2: Option<&'static str>,
    built: Option<Built>,
    /// After a launch fails, a context may be of no more use.
    is_spent: bool,
}

/// A job ends early with one of these.
type Step<T> = Result<T, DeviceOutcome>;

fn said(function: &str, error: impl Into<ClError>) -> String {
    let error = error.into();
    format!("{function} returned {error} ({})", error.0)
}

/// For a call whose failure may be a limit, or our mistake.
fn declined<E: Into<ClError>>(function: &str) -> impl FnOnce(E) -> DeviceOutcome {
    move |error| DeviceOutcome::Unsupported(said(function, error))
}

impl Backend for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome {
        let mut steps = || {
            announce(Stage::Build, job.build_timeout);
            let kernels = self.kernels(job)?;
            let sub_group_size = self.sub_group_size(job, &kernels)?;
            if job.stage == Stage::Build {
                return Ok(DeviceOutcome::Built { sub_group_size });
            }
            // The next job must find the module's variables as they start.
            self.built.take_if(|built| built.keeps_state);
            let execution = self.launch(job, &kernels, announce)?;
            Ok(DeviceOutcome::Ran(super::Execution {
                sub_group_size,
                ..execution
            }))
        };
        steps().unwrap_or_else(|early| early)
    }

    fn is_spent(&self) -> bool {
        self.is_spent
    }

    fn artifacts(&self) -> Option<BuildArtifacts> {
        self.built.as_ref().map(Built::artifacts)
    }
}
