//! The driver's extensions, and introducing its devices to zediff.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::api::{self, *};
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::{self, Run};
use crate::in_program::capture::system::{self, Library};
use crate::in_program::{Handle, lock};
use crate::protocol::{self, Api, DeviceId, Message};

/// With this extension, a loader finds the real driver's functions through each handle.
const DISPATCH_BY_HANDLE: &str = "ZE_extension_driver_ddi_handles";
/// An extension function with one of these in its name would add to a list behind the wrapper.
const UNSEEN_COMMANDS: [&str; 2] = ["CommandList", "Graph"];

static DEVICES: Mutex<BTreeMap<Handle, DeviceId>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(entries: &Entries) {
    api::zeDeviceGet::replace(entries, get_devices);
    api::zeDriverGetExtensionProperties::replace(entries, get_extensions);
    api::zeDriverGetExtensionFunctionAddress::replace(entries, get_extension_function);
}

/// The driver whose devices the program has listed.
static DRIVER: Mutex<Handle> = Mutex::new(Handle::NULL);

unsafe extern "C" fn get_devices(driver: Handle, count: *mut u32, devices: *mut Handle) -> Status {
    *lock(&DRIVER) = driver;
    if let Some(run) = Run::started() {
        run.counters.note_level_zero();
    }
    // SAFETY: the arguments are the program's.
    unsafe { zeDeviceGet(driver, count, devices) }
}

unsafe extern "C" fn get_extensions(
    driver: Handle,
    count: *mut u32,
    to: *mut ze_driver_extension_properties_t,
) -> Status {
    let blank = ze_driver_extension_properties_t {
        name: [0; 256],
        version: 0,
    };
    // SAFETY: the driver is the program's, and `list` gives it room.
    let mut all = list(blank, |count, to| unsafe {
        zeDriverGetExtensionProperties(driver, count, to)
    });
    all.retain(|extension| foreign::text_in(&extension.name) != DISPATCH_BY_HANDLE);
    // SAFETY: the program gives room for `count` entries.
    unsafe { answer_with_list(&all, count, to) }
}

unsafe extern "C" fn get_extension_function(
    driver: Handle,
    name: Text,
    function: *mut Pointer,
) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe {
        let wanted = foreign::text(name);
        if UNSEEN_COMMANDS.iter().any(|part| wanted.contains(part)) {
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        }
        zeDriverGetExtensionFunctionAddress(driver, name, function)
    }
}

/// Asks for the length of a list, and then for its entries.
fn list<T: Clone>(blank: T, query: impl Fn(*mut u32, *mut T) -> Status) -> Vec<T> {
    let mut count = 0;
    query(&mut count, null_mut());
    let mut entries = vec![blank; count as usize];
    if count > 0 {
        query(&mut count, entries.as_mut_ptr());
    }
    entries.truncate(count as usize);
    entries
}

/// Gives the length of a list, or as many of its entries as there is room for.
///
/// # Safety
/// `count` is null or valid, and `to` is null or has room for that many entries.
pub(super) unsafe fn answer_with_list<T: Copy>(all: &[T], count: *mut u32, to: *mut T) -> Status {
    // SAFETY: the caller promises this.
    let Some(count) = (unsafe { count.as_mut() }) else {
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    };
    if *count == 0 || to.is_null() {
        *count = all.len() as u32;
    } else {
        *count = (*count).min(all.len() as u32);
        // SAFETY: both have at least `count` entries.
        unsafe { to.copy_from(all.as_ptr(), *count as usize) };
    }
    ZE_RESULT_SUCCESS
}

/// The device that `handle` is, or is a part of.
pub(super) fn find_device(run: &Run, handle: Handle) -> Option<DeviceId> {
    if let Some(id) = lock(&DEVICES).get(&handle) {
        return Some(*id);
    }
    let driver = *lock(&DRIVER);
    let mut roots = Vec::new();
    if !driver.is_null() {
        // SAFETY: the driver is one that the program has used, and `list` gives it room.
        roots = list(Handle::NULL, |count, to| unsafe {
            zeDeviceGet(driver, count, to)
        });
    }
    let is_or_holds = |&root: &Handle| root == handle || parts_of(root).contains(&handle);
    let name = name_of(handle)?;
    let earlier = &roots[..roots.iter().position(is_or_holds).unwrap_or(0)];
    let namesakes = earlier
        .iter()
        .filter(|&&it| name_of(it).as_ref() == Some(&name));

    let loader = Library::loaded(c"libze_loader.so.1").and_then(|it| it.symbol(c"zeInit"));
    let id = run.ask(&Message::Device(protocol::Device {
        api: Api::LevelZero,
        ordinal: namesakes.count() as u32,
        name,
        driver_version: None,
        loader: loader.and_then(|it| system::library_at(it)).map(Into::into),
        directory: run::directory(),
        environment: run::environment(),
    }))?;
    lock(&DEVICES).insert(handle, id);
    Some(id)
}

fn parts_of(device: Handle) -> Vec<Handle> {
    // SAFETY: the device is the driver's, and `list` gives it room.
    list(Handle::NULL, |count, to| unsafe {
        zeDeviceGetSubDevices(device, count, to)
    })
}

fn name_of(device: Handle) -> Option<String> {
    // SAFETY: the device is one that the program uses, and the structure is of the right type.
    unsafe {
        let mut properties: ze_device_properties_t = blank(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
        check(zeDeviceGetProperties(device, (&raw mut properties).cast())).ok()?;
        Some(foreign::text_in(&properties.name))
    }
}
