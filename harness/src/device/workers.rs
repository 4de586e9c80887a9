//! Opening devices, each in a worker process of its own.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use zediff_host::Shortage;

use super::process::{Process, WorkerError};
use super::protocol::{Reply, Request};
use super::supervisor::Supervisor;
use super::{Api, Choice, Device, DeviceInfo, DeviceSpec, Unavailable, environment};

/// A short timeout is meant for a user's kernels, and must not make a device look broken.
const MIN_STARTUP_TIME: Duration = Duration::from_secs(30);

/// How to start workers.
#[derive(Clone, Debug)]
pub struct Workers {
    program: PathBuf,
    /// The run's scratch folder, or why it has none.
    scratch: Result<PathBuf, Shortage>,
    /// Whether the virtual GPU may keep machine code on disk.
    pub caches: bool,
    /// For a driver to start, and for each step of the canary.
    pub(super) startup_time: Duration,
}

impl Workers {
    /// `program worker` must call [`worker_main`](super::worker_main). `timeout` is that of one build or launch.
    pub fn new(program: PathBuf, scratch: Result<PathBuf, Shortage>, timeout: Duration) -> Self {
        Self {
            program,
            scratch,
            caches: true,
            startup_time: timeout.max(MIN_STARTUP_TIME),
        }
    }

    /// Starts the device's driver, and tries it with the canary.
    pub fn open(&self, spec: &DeviceSpec) -> Result<Box<dyn Device>, Unavailable> {
        let mut spec = spec.clone();
        if let DeviceSpec::Virtual { igc: Some(prefix) }
        | DeviceSpec::Compile {
            igc: Some(prefix), ..
        } = &mut spec
        {
            *prefix = environment::absolute(prefix);
        }
        Ok(Box::new(Supervisor::open(self.clone(), spec)?))
    }

    /// Each device that could run kernels, with what it is or why it cannot.
    pub fn survey(&self) -> Vec<(DeviceSpec, Result<DeviceInfo, Unavailable>)> {
        let choices = |api| match self
            .start()
            .and_then(|mut process| process.ask(&Request::Count(api), self.startup_time))
        {
            Ok(Reply::Count(count @ 1..)) => (0..count).map(Choice::Index).collect(),
            _ => vec![Choice::First],
        };
        let specs = choices(Api::LevelZero)
            .into_iter()
            .map(DeviceSpec::LevelZero);
        let specs = specs.chain(choices(Api::OpenCl).into_iter().map(DeviceSpec::OpenCl));
        let specs = specs.chain([DeviceSpec::Virtual { igc: None }, DeviceSpec::Replay(None)]);
        specs
            .map(|spec| {
                (
                    spec.clone(),
                    self.open(&spec).map(|device| device.info().clone()),
                )
            })
            .collect()
    }

    pub(super) fn start(&self) -> Result<Process, WorkerError> {
        let mut command = Command::new(&self.program);
        command.envs(environment::with_absolute_paths());
        // These caches could hide a change of compiler. NVIDIA's stays on: its compiler comes with the driver, and a new
        // driver discards it.
        command
            .arg("worker")
            .envs([("NEO_CACHE_PERSISTENT", "0"), ("POCL_KERNEL_CACHE", "0")]);
        command.envs((!self.caches).then_some(("ZEDIFF_CACHE", "")));
        Process::start(command, &self.scratch.clone()?)
    }
}
