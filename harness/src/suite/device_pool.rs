//! Open devices, kept from case to case.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::{Mutex, MutexGuard};

use crate::device::{
    Attempt, BuildArtifacts, Device, DeviceInfo, DeviceSpec, Job, Unavailable, Variables, Workers,
};

/// Opens an emulator once for each thread that is at work. Real hardware is opened only once, and
/// the threads take turns on it, unless its workers are to build in parallel.
pub struct DevicePool {
    workers: Workers,
    /// Every attempt to open a device, except for temporary failures.
    opened: Mutex<Vec<Opened>>,
}

struct Opened {
    spec: DeviceSpec,
    result: Result<DeviceHandle, Unavailable>,
    /// The thread that took the device last. Its worker still has that thread's last build.
    user: ThreadId,
}

/// The use of an open device. One that is not shared is free again when its handle is dropped.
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
        let user = thread::current().id();
        let mut opened = self.opened.lock();
        let free = opened
            .iter_mut()
            .filter(|it| it.spec == *spec && !self.is_busy(it));
        if let Some(free) = free.min_by_key(|it| it.user != user) {
            free.user = user;
            return free.result.clone();
        }

        let result = if opened.iter().any(|it| it.spec == *spec) {
            // The other threads need not wait for a further worker of a device that is open.
            MutexGuard::unlocked(&mut opened, || {
                self.workers.open(spec).map(DeviceHandle::new)
            })
        } else {
            self.open_first(spec, &opened)
        };
        if !result.as_ref().is_err_and(|error| error.is_temporary) {
            opened.push(Opened {
                spec: spec.clone(),
                result: result.clone(),
                user,
            });
        }
        result
    }

    fn open_first(
        &self,
        spec: &DeviceSpec,
        opened: &[Opened],
    ) -> Result<DeviceHandle, Unavailable> {
        let device = self.workers.open(spec)?;
        // One card may answer to several names, and must still have only one worker.
        let same_card = opened
            .iter()
            .flat_map(|other| &other.result)
            .find(|other| self.is_shared(other) && other.info == *device.info());
        Ok(same_card
            .cloned()
            .unwrap_or_else(|| DeviceHandle::new(device)))
    }

    /// Whether all threads take turns on this one worker.
    fn is_shared(&self, handle: &DeviceHandle) -> bool {
        handle.info.is_real() && !self.workers.build_in_parallel
    }

    /// Whether some thread has the device to itself.
    fn is_busy(&self, opened: &Opened) -> bool {
        let is_held = |handle: &DeviceHandle| Arc::strong_count(&handle.device) > 1;
        let handle = opened.result.as_ref();
        handle.is_ok_and(|handle| !self.is_shared(handle) && is_held(handle))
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
