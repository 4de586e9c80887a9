//! Opening devices, each in a worker process of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use zediff_host::Shortage;
use zediff_virtual_gpu::GpuTarget;

use super::process::{Process, WorkerError};
use super::protocol::{Reply, Request};
use super::supervisor::Supervisor;
use super::{Api, Choice, Device, DeviceInfo, DeviceSpec, Unavailable, environment};

/// A short timeout is meant for a user's kernels, and must not make a device look broken.
const MIN_STARTUP_TIME: Duration = Duration::from_secs(30);

/// Environment variables, by their names.
pub type Variables = BTreeMap<String, String>;

/// How to start workers.
#[derive(Clone, Debug)]
pub struct Workers {
    program: PathBuf,
    /// The run's scratch folder, or why it has none.
    scratch: Result<PathBuf, Shortage>,
    /// Whether the virtual GPU may keep machine code on disk.
    pub caches: bool,
    /// Whether a real device may have several workers, which build at the same time.
    pub build_in_parallel: bool,
    /// The time allowed for a driver to start, and for each step of the canary.
    pub(super) startup_time: Duration,
    pub(super) experiment: Option<Experiment>,
}

/// A device that is open already, and variables with which to try its driver once more.
#[derive(Clone, Debug)]
pub(super) struct Experiment {
    pub device: DeviceInfo,
    variables: Variables,
}

impl Workers {
    /// The command `program worker` must call [`worker_main`](super::worker_main). `timeout` is the
    /// time allowed for one build or launch.
    pub fn new(program: PathBuf, scratch: Result<PathBuf, Shortage>, timeout: Duration) -> Self {
        Self {
            program,
            scratch,
            caches: true,
            build_in_parallel: false,
            startup_time: timeout.max(MIN_STARTUP_TIME),
            experiment: None,
        }
    }

    /// Starts the device's driver, and tests it with the canary.
    pub fn open(&self, spec: &DeviceSpec) -> Result<Box<dyn Device>, Unavailable> {
        // A worker does not run in the user's folder.
        let mut spec = spec.clone();
        if let DeviceSpec::Virtual { igc, .. } | DeviceSpec::Compile { igc, .. } = &mut spec
            && let Some(prefix) = igc
        {
            *prefix = environment::absolute(prefix);
        }
        Ok(Box::new(Supervisor::open(self.clone(), spec)?))
    }

    /// Starts another worker for a device that has passed its canary, with further variables.
    ///
    /// The first module that the driver builds is then the caller's own. No build is cached, and no
    /// crash or hang is tried again, so what the device does is never enough for an accusation.
    pub fn reopen(
        &self,
        spec: &DeviceSpec,
        device: &DeviceInfo,
        variables: &Variables,
    ) -> Result<Box<dyn Device>, Unavailable> {
        let experiment = Experiment {
            device: device.clone(),
            variables: variables.clone(),
        };
        let workers = Self {
            caches: false,
            experiment: Some(experiment),
            ..self.clone()
        };
        workers.open(spec)
    }

    /// Lists each device that could run kernels. The virtual GPUs get the compiler below `igc`, or
    /// the system's.
    pub fn survey(&self, igc: Option<&Path>) -> Vec<DeviceSpec> {
        let mut specs = Vec::new();
        for choice in self.choices(Api::LevelZero) {
            specs.push(DeviceSpec::LevelZero(choice));
        }
        for choice in self.choices(Api::OpenCl) {
            specs.push(DeviceSpec::OpenCl(choice));
        }
        for &target in GpuTarget::ALL {
            let igc = igc.map(Path::to_owned);
            specs.push(DeviceSpec::Virtual { target, igc });
        }
        specs.push(DeviceSpec::Replay(None));
        specs
    }

    /// Returns a choice for each device of an API. With no devices there is still one choice, so
    /// that opening it tells the user what is missing.
    fn choices(&self, api: Api) -> Vec<Choice> {
        let reply = self
            .spawn(None)
            .and_then(|mut process| process.request(&Request::Count(api), self.startup_time));
        match reply {
            Ok(Reply::Count(count @ 1..)) => (0..count).map(Choice::Index).collect(),
            _ => vec![Choice::First],
        }
    }

    /// Starts a worker that has no device open yet, and will be asked for this one.
    pub(super) fn spawn(&self, spec: Option<&DeviceSpec>) -> Result<Process, WorkerError> {
        let mut command = Command::new(&self.program);
        command.arg("worker");
        if let Some(DeviceSpec::OfProgram(device)) = spec {
            device.set_environment(&mut command);
        } else {
            command.envs(environment::with_absolute_paths());
        }
        // These caches could hide a change of compiler. NVIDIA's stays on: its compiler comes with
        // the driver, and a new driver discards the cache.
        command.env("NEO_CACHE_PERSISTENT", "0");
        command.env("POCL_KERNEL_CACHE", "0");
        if !self.caches {
            command.env("ZEDIFF_CACHE", "");
        }
        if let Some(experiment) = &self.experiment {
            command.envs(&experiment.variables);
        }
        Process::spawn(command, &self.scratch.clone()?)
    }
}
