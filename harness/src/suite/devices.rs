//! Open devices, kept from case to case.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::device::{
    Attempt, BuildArtifacts, Device, DeviceInfo, DeviceSpec, Job, Unavailable, Workers,
};

/// What each case of a run gets one result for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// The reference alone.
    Reference,
    Device(DeviceSpec),
    /// The first of [`DeviceSpec::DEFAULTS`] that can run the case.
    FirstAble,
}

impl Target {
    /// The device that it names, without any path.
    pub fn device_id(&self) -> Option<String> {
        let Self::Device(mut spec) = self.clone() else {
            return None;
        };
        if let DeviceSpec::Virtual { igc: path }
        | DeviceSpec::Compile { igc: path, .. }
        | DeviceSpec::Replay(path) = &mut spec
        {
            *path = None;
        }
        Some(spec.to_string())
    }

    pub fn for_devices(specs: Vec<DeviceSpec>) -> Vec<Self> {
        let mut targets = Vec::new();
        for target in specs.into_iter().map(Self::Device) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        if targets.is_empty() {
            vec![Self::FirstAble]
        } else {
            targets
        }
    }
}

/// Emulators are opened as many times as there are threads at work. Real hardware is opened once, and takes turns.
pub struct Devices {
    workers: Workers,
    /// Every attempt to open one, but for failures that may pass.
    opened: Mutex<Vec<(DeviceSpec, Result<Handle, Unavailable>)>>,
}

/// The use of a device. An emulator is free again when its handle is dropped.
#[derive(Clone)]
pub struct Handle {
    info: DeviceInfo,
    device: Arc<Mutex<Box<dyn Device>>>,
}

impl Devices {
    pub fn new(workers: Workers) -> Self {
        Self {
            workers,
            opened: Mutex::default(),
        }
    }

    pub fn take(&self, spec: &DeviceSpec) -> Result<Handle, Unavailable> {
        let mut opened = self.opened.lock();
        let is_free = |handle: &Handle| handle.is_real() || Arc::strong_count(&handle.device) == 1;
        let mut earlier = opened
            .iter()
            .filter(|(known, _)| known == spec)
            .map(|(_, found)| found);
        if let Some(found) = earlier.find(|found| found.as_ref().ok().is_none_or(is_free)) {
            return found.clone();
        }
        let found = self.workers.open(spec).map(Handle::new).map(|new| {
            // One card may answer to several names.
            let mut others = opened.iter().flat_map(|(_, found)| found);
            others
                .find(|other| other.is_real() && other.info == new.info)
                .cloned()
                .unwrap_or(new)
        });
        if !found.as_ref().is_err_and(|why| why.is_temporary) {
            opened.push((spec.clone(), found.clone()));
        }
        found
    }
}

impl Handle {
    fn new(device: Box<dyn Device>) -> Self {
        Self {
            info: device.info().clone(),
            device: Arc::new(Mutex::new(device)),
        }
    }

    fn is_real(&self) -> bool {
        self.info.is_real()
    }
}

impl Device for Handle {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job) -> Attempt {
        self.device.lock().run(job)
    }

    fn artifacts(&mut self) -> Option<BuildArtifacts> {
        self.device.lock().artifacts()
    }
}
