//! Introduces the program's OpenCL devices to zediff.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::api::*;
use super::query;
use crate::in_program::capture::run::{self, Run};
use crate::in_program::capture::system;
use crate::in_program::{Handle, lock};
use crate::protocol::{self, Api, DeviceId, Message};

#[derive(Clone, Copy)]
pub(super) struct Device {
    pub(super) id: DeviceId,
    pub(super) platform: Handle,
    /// Whether `clGetKernelSubGroupInfo` can be called. An older driver has no such slot.
    pub(super) has_sub_groups: bool,
}

/// Only root devices are here. They are never freed, so a handle keeps its meaning.
static DEVICES: Mutex<BTreeMap<Handle, Device>> = Mutex::new(BTreeMap::new());
static LOADER: Mutex<Option<OsString>> = Mutex::new(None);

/// Remembers which loader the program uses, given one of that loader's functions.
pub(super) fn note_loader(function: Pointer) {
    *lock(&LOADER) = system::library_at(function).map(OsString::from);
}

/// The device that `handle` is, or is a part of.
pub(super) fn find(run: &Run, mut handle: Handle) -> Option<Device> {
    loop {
        if let Some(device) = lock(&DEVICES).get(&handle) {
            return Some(*device);
        }
        match query::value::<Handle>(clGetDeviceInfo, handle, CL_DEVICE_PARENT_DEVICE) {
            Some(parent) if !parent.is_null() && parent != handle => handle = parent,
            _ => break,
        }
    }
    let device = introduce(run, handle)?;
    lock(&DEVICES).insert(handle, device);
    Some(device)
}

fn introduce(run: &Run, handle: Handle) -> Option<Device> {
    let platform = query::value(clGetDeviceInfo, handle, CL_DEVICE_PLATFORM)?;
    let name_of = |device| query::text(clGetDeviceInfo, device, CL_DEVICE_NAME);
    let name = name_of(handle);
    let earlier = all_of(platform).into_iter().take_while(|&it| it != handle);
    let ordinal = earlier.filter(|&it| name_of(it) == name).count() as u32;
    let loader = lock(&LOADER).clone();
    let id = run.ask(&Message::Device(protocol::Device {
        api: Api::OpenCl,
        name,
        driver_version: Some(query::text(clGetDeviceInfo, handle, CL_DRIVER_VERSION)),
        ordinal,
        loader,
        directory: run::directory(),
        environment: run::environment(),
    }))?;
    let extensions = query::text(clGetDeviceInfo, handle, CL_DEVICE_EXTENSIONS);
    let sub_groups = query::value::<u32>(clGetDeviceInfo, handle, CL_DEVICE_MAX_NUM_SUB_GROUPS);
    Some(Device {
        id,
        platform,
        has_sub_groups: extensions.contains("subgroups") && sub_groups.is_some_and(|it| it > 0),
    })
}

fn all_of(platform: Handle) -> Vec<Handle> {
    let mut count = 0;
    // SAFETY: the platform is valid, and the driver writes only `count`.
    unsafe { clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, null_mut(), &mut count) };
    let mut devices = vec![Handle::NULL; count as usize];
    let to = devices.as_mut_ptr();
    // SAFETY: the platform is valid, and `devices` has room for `count` handles.
    unsafe { clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, to, null_mut()) };
    devices
}
