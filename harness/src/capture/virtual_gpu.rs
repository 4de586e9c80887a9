//! Serves the builds and launches of a program whose device is the virtual GPU.

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use zediff_interposer::protocol::virtual_gpu::{Properties, Reply, Request};
use zediff_level_zero::Code;
use zediff_virtual_gpu::GpuTarget;
use zediff_virtual_gpu::extension::{Limits, Mishap};
use zediff_virtual_gpu::remote::Gpu;

use super::builds::Builds;
use super::module::bits_of;
use crate::device::{DeviceOutcome, Unavailable, igc, virtual_id};
use crate::internal_error;

/// Takes a warning for the user.
pub type Warn = Box<dyn Fn(&str) + Send + Sync>;

pub struct VirtualGpu {
    gpu: Mutex<Gpu>,
    warn: Warn,
}

impl VirtualGpu {
    /// `prefix` is where IGC is installed, and `timeout` is for one build or launch.
    pub fn open(
        target: GpuTarget,
        prefix: Option<&Path>,
        timeout: Duration,
        cores: usize,
        warn: Warn,
    ) -> Result<Self, Unavailable> {
        let limits = Limits {
            time: timeout,
            cores: cores as u64,
            ..Limits::default()
        };
        let gpu = Gpu::open_target(target, prefix, limits)
            .map_err(|error| igc::unavailable(error, &virtual_id(target), prefix))?;
        Ok(Self {
            gpu: Mutex::new(gpu),
            warn,
        })
    }

    pub fn properties(&self) -> Properties {
        self.gpu.lock().properties()
    }

    pub(super) fn serve(&self, request: &Request, builds: &Mutex<Builds>) -> Reply {
        let mut gpu = self.gpu.lock();
        let served = internal_error::catch(|| match request {
            Request::Build(code, options, constants) => {
                let spirv = builds.lock().spirv(*code).unwrap_or_default();
                let constants: Vec<_> = constants
                    .iter()
                    .map(|it| (it.id, bits_of(&it.value)))
                    .collect();
                gpu.build(&spirv, options, &constants)
            }
            Request::Destroy(module) => gpu.destroy(*module),
            Request::Kernel(module, name) => gpu.kernel(*module, name),
            Request::Launch(launch, regions) => gpu.launch(launch, regions),
        });

        if let Some(reason) = gpu.take_mishap().and_then(describe) {
            (self.warn)(&format!(
                "the program gets an error from the virtual GPU: {reason}"
            ));
        }
        served.unwrap_or_else(|error| {
            (self.warn)(&error.to_diagnostic().to_string());
            Reply {
                status: Code::ERROR_UNKNOWN.0,
                ..Reply::default()
            }
        })
    }
}

/// A build that fails gets a result of its own, and needs no warning.
fn describe(mishap: Mishap) -> Option<String> {
    match mishap.into() {
        DeviceOutcome::Unsupported(reason) | DeviceOutcome::OutOfTime(reason) => Some(reason),
        _ => None,
    }
}
