//! The program's allocations, and reading them.

use std::sync::{LazyLock, Mutex};

use super::api::{self, *};
use super::waiter::{self, Site};
use crate::in_program::capture::allocations::{Allocation, Allocations};
use crate::in_program::capture::run::Run;
use crate::in_program::capture::snapshot::{self, Memory, Place};
use crate::in_program::capture::{foreign, wait};
use crate::in_program::{Handle, lock};
use crate::protocol::{MemoryKind, Unchecked};

static ALLOCATIONS: LazyLock<Mutex<Allocations>> = LazyLock::new(Mutex::default);

pub(super) fn intercept(entries: &Entries) {
    api::zeContextDestroy::replace(entries, destroy_context);
    api::zeMemAllocDevice::replace(entries, allocate_on_device);
    api::zeMemAllocHost::replace(entries, allocate_on_host);
    api::zeMemAllocShared::replace(entries, allocate_shared);
    api::zeMemFree::replace(entries, free);
    api::zeMemFreeExt::replace(entries, free_with_policy);
}

/// # Safety
/// If the driver has succeeded, it has written the address to `start`.
unsafe fn note(
    status: Status,
    context: Handle,
    kind: MemoryKind,
    size: usize,
    start: *mut Pointer,
) -> Status {
    if status == ZE_RESULT_SUCCESS && size > 0 {
        lock(&ALLOCATIONS).insert(Allocation {
            // SAFETY: the caller promises this.
            start: unsafe { *start } as u64,
            size: size as u64,
            kind,
            context,
        });
    }
    status
}

unsafe extern "C" fn allocate_on_device(
    context: Handle,
    desc: *const Header,
    size: usize,
    alignment: usize,
    device: Handle,
    start: *mut Pointer,
) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe {
        let status = zeMemAllocDevice(context, desc, size, alignment, device, start);
        note(status, context, MemoryKind::Device, size, start)
    }
}

unsafe extern "C" fn allocate_on_host(
    context: Handle,
    desc: *const Header,
    size: usize,
    alignment: usize,
    start: *mut Pointer,
) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe {
        let status = zeMemAllocHost(context, desc, size, alignment, start);
        note(status, context, MemoryKind::Host, size, start)
    }
}

unsafe extern "C" fn allocate_shared(
    context: Handle,
    device_desc: *const Header,
    host_desc: *const Header,
    size: usize,
    alignment: usize,
    device: Handle,
    start: *mut Pointer,
) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe {
        let status = zeMemAllocShared(
            context,
            device_desc,
            host_desc,
            size,
            alignment,
            device,
            start,
        );
        note(status, context, MemoryKind::Shared, size, start)
    }
}

/// Forgets an allocation, once no launch is being copied that might read it.
fn forget(start: Pointer) {
    let _alone = Run::current().and_then(|run| wait::exclude_others(run.timeout()));
    lock(&ALLOCATIONS).remove(start as u64);
}

unsafe extern "C" fn free(context: Handle, start: Pointer) -> Status {
    forget(start);
    // SAFETY: the arguments are the program's.
    unsafe { zeMemFree(context, start) }
}

unsafe extern "C" fn free_with_policy(
    context: Handle,
    desc: *const Header,
    start: Pointer,
) -> Status {
    forget(start);
    // SAFETY: the arguments are the program's.
    unsafe { zeMemFreeExt(context, desc, start) }
}

unsafe extern "C" fn destroy_context(context: Handle) -> Status {
    lock(&ALLOCATIONS).remove_all_of(context);
    waiter::release_all_of(context);
    // SAFETY: the argument is the program's.
    unsafe { zeContextDestroy(context) }
}

impl Memory for Site {
    fn pointed_at(&self, bytes: &[u8], stride: usize) -> Vec<Allocation> {
        lock(&ALLOCATIONS).pointed_at(self.context, bytes, stride)
    }

    fn read(&self, places: &[Place]) -> Result<Vec<Vec<u8>>, Unchecked> {
        let mut contents = Vec::new();
        for place in places {
            let mut bytes = snapshot::room_for(place)?;
            // SAFETY: the place is live, since nothing is freed while a launch is copied, and the
            // host can reach all but images and device memory.
            let copied = unsafe {
                if let Some(image) = place.image {
                    self.copy_image(&mut bytes, place.object, image.size)
                } else if place.kind == MemoryKind::Device {
                    self.copy(&mut bytes, place.start)
                } else {
                    bytes.copy_from_slice(foreign::array(place.start as _, place.size as usize));
                    Ok(())
                }
            };
            copied.map_err(|status| Unchecked::CopyFailed(status.into()))?;
            contents.push(bytes);
        }
        Ok(contents)
    }
}
