//! The table `Device`.

use super::pointers::{answer, fill_in, given};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::driver::answer_with_list;
use crate::in_program::level_zero::virtual_gpu::event::timestamp;
use crate::in_program::level_zero::virtual_gpu::handles::{DEVICE, check_device, check_driver};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, service};

/// # Safety
/// As for [`fill_in`].
unsafe fn describe(device: Handle, to: *mut Header, stype: u32) -> ZeResult {
    check_device(device)?;
    // SAFETY: the caller promises this.
    unsafe { fill_in(to, stype, &service::properties()?.structures) }
}

/// Answers a query for a list that has one entry.
///
/// # Safety
/// `count` is null or valid, and `to` is null or has that many structures of this `stype`.
unsafe fn describe_only_one(
    device: Handle,
    count: *mut u32,
    to: *mut Header,
    stype: u32,
) -> ZeResult {
    check_device(device)?;
    // SAFETY: the caller promises this.
    unsafe {
        if *given(count)? > 0 && !to.is_null() {
            describe(device, to, stype)?;
        }
        answer(count, 1)
    }
}

entry_points! {
    fn zeDeviceGet(driver: Handle, count: *mut u32, devices: *mut Handle) {
        check_driver(driver)?;
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[DEVICE], count, devices) })
    }

    fn zeDeviceGetSubDevices(device: Handle, count: *mut u32, devices: *mut Handle) {
        check_device(device)?;
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[], count, devices) })
    }

    fn zeDeviceGetRootDevice(device: Handle, root: *mut Handle) {
        check_device(device)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(root, Handle::NULL) }
    }

    fn zeDeviceGetProperties(device: Handle, to: *mut Header) {
        check_device(device)?;
        // SAFETY: the program gives this structure, under either of its two `stype`s.
        unsafe {
            let stype = match given(to)?.stype {
                newer @ ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 => newer,
                _ => ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
            };
            describe(device, to, stype)
        }
    }

    fn zeDeviceGetComputeProperties(device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES) }
    }

    fn zeDeviceGetModuleProperties(device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES) }
    }

    fn zeDeviceGetMemoryAccessProperties(device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES) }
    }

    fn zeDeviceGetImageProperties(device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES) }
    }

    fn zeDeviceGetExternalMemoryProperties(device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES) }
    }

    fn zeDevicePciGetPropertiesExt(device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES) }
    }

    fn zeDeviceGetCommandQueueGroupProperties(device: Handle, count: *mut u32, to: *mut Header) {
        let stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
        // SAFETY: the program gives room for `count` such structures.
        unsafe { describe_only_one(device, count, to, stype) }
    }

    fn zeDeviceGetMemoryProperties(device: Handle, count: *mut u32, to: *mut Header) {
        let stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
        // SAFETY: the program gives room for `count` such structures.
        unsafe { describe_only_one(device, count, to, stype) }
    }

    fn zeDeviceGetCacheProperties(device: Handle, count: *mut u32, to: *mut Header) {
        let stype = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES;
        // SAFETY: the program gives room for `count` such structures.
        unsafe { describe_only_one(device, count, to, stype) }
    }

    fn zeDeviceGetP2PProperties(device: Handle, peer: Handle, to: *mut Header) {
        check_device(peer)?;
        // SAFETY: the program gives this structure.
        unsafe { describe(device, to, ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES) }
    }

    fn zeDeviceCanAccessPeer(device: Handle, peer: Handle, can_access: *mut u8) {
        check_device(device)?;
        check_device(peer)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(can_access, true.into()) }
    }

    fn zeDeviceGetStatus(device: Handle) {
        check_device(device)?;
        service::run().map(drop)
    }

    fn zeDeviceGetGlobalTimestamps(device: Handle, on_host: *mut u64, on_device: *mut u64) {
        check_device(device)?;
        let now = timestamp();
        // SAFETY: the pointers are the program's.
        unsafe {
            answer(on_host, now)?;
            answer(on_device, now)
        }
    }
}
