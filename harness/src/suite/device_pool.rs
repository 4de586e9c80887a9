//! Open devices, kept from case to case.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::{
    Attempt, BuildArtifacts, Device, DeviceInfo, DeviceSpec, Job, Unavailable, Variables, Workers,
};

/// Opens an emulator once for each thread that is at work. Real hardware is opened only once, and
/// the threads take turns on it.
pub struct DevicePool {
    workers: Workers,
    /// The result of every attempt to open a device, except for temporary failures.
    opened: Mutex<Vec<(DeviceSpec, Result<DeviceHandle, Unavailable>)>>,
}

/// The use of an open device. An emulator is free again when its handle is dropped.
#[derive(Clone)]
pub struct DeviceHandle {
    info: DeviceInfo,
    device: Arc<Mutex<Box<dyn Device>>>,
}

/// The device that a case ran on, with the spec that opens more of its kind.
pub struct ChosenDevice {
    pub spec: DeviceSpec,
    pub handle: DeviceHandle,
}

impl DevicePool {
    pub fn new(workers: Workers) -> Self {
        Self {
            workers,
            opened: Mutex::default(),
        }
    }

    /// Returns a device that this thread may use, and opens one if there is none.
    pub fn take(&self, spec: &DeviceSpec) -> Result<DeviceHandle, Unavailable> {
        let mut opened = self.opened.lock();
        for (opened_spec, result) in opened.iter() {
            let is_busy = result.as_ref().is_ok_and(DeviceHandle::is_busy);
            if opened_spec == spec && !is_busy {
                return result.clone();
            }
        }

        let result = self.workers.open(spec).map(|device| {
            // One card may answer to several names, and must still have only one worker.
            let same_card = opened
                .iter()
                .flat_map(|(_, result)| result)
                .find(|other| other.info.is_real() && other.info == *device.info());
            match same_card {
                Some(handle) => handle.clone(),
                None => DeviceHandle::new(device),
            }
        });
        if !result.as_ref().is_err_and(|error| error.is_temporary) {
            opened.push((spec.clone(), result.clone()));
        }
        result
    }

    /// Opens a device once more, in a worker that has further variables and is not kept.
    pub fn reopen(
        &self,
        spec: &DeviceSpec,
        device: &DeviceInfo,
        variables: &Variables,
    ) -> Option<Box<dyn Device>> {
        self.workers.reopen(spec, device, variables).ok()
    }
}

impl DeviceHandle {
    fn new(device: Box<dyn Device>) -> Self {
        Self {
            info: device.info().clone(),
            device: Arc::new(Mutex::new(device)),
        }
    }

    /// Whether this is an emulator that some thread holds, besides the pool itself.
    fn is_busy(&self) -> bool {
        !self.info.is_real() && Arc::strong_count(&self.device) > 1
    }
}

impl Device for DeviceHandle {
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
