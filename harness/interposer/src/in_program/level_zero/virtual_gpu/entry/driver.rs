//! The tables `Global` and `Driver`.

use super::pointers::{answer, descriptor, fill_in};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::driver::answer_with_list;
use crate::in_program::level_zero::virtual_gpu::handles::{DRIVER, check_driver};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, require, service};

/// Later versions have commands that this driver lacks.
const API_VERSION_1_13: u32 = 0x1_000d;
const EXTENSION_VERSION_1_0: u32 = 0x1_0000;
const EXTENSIONS: [&str; 13] = [
    "ZE_experimental_event_pool_counter_based",
    "ZE_experimental_event_query_timestamps",
    "ZE_experimental_global_offset",
    "ZE_experimental_immediate_command_list_append",
    "ZE_experimental_module_program",
    "ZE_experimental_relaxed_allocation_limits",
    "ZE_extension_device_ip_version",
    "ZE_extension_eu_count",
    "ZE_extension_float_atomics",
    "ZE_extension_kernel_max_group_size_properties",
    "ZE_extension_memory_free_policies",
    "ZE_extension_pci_properties",
    "ZE_extension_relaxed_allocation_limits",
];

fn extension(name: &str) -> ze_driver_extension_properties_t {
    let mut extension = ze_driver_extension_properties_t {
        name: [0; 256],
        version: EXTENSION_VERSION_1_0,
    };
    extension.name[..name.len()].copy_from_slice(name.as_bytes());
    extension
}

/// # Safety
/// As for [`fill_in`].
unsafe fn describe(driver: Handle, to: *mut Header, stype: u32) -> ZeResult {
    check_driver(driver)?;
    // SAFETY: the caller promises this.
    unsafe { fill_in(to, stype, &service::properties()?.structures) }
}

entry_points! {
    fn zeInit(flags: u32) {
        let wants_gpu = flags == 0 || flags & ZE_INIT_FLAG_GPU_ONLY != 0;
        require(wants_gpu, ZE_RESULT_ERROR_UNINITIALIZED)
    }

    fn zeInitDrivers(
        count: *mut u32,
        drivers: *mut Handle,
        desc: *const ze_init_driver_type_desc_t,
    ) {
        // SAFETY: the program gives this structure, and room for `count` handles.
        unsafe {
            let kinds = descriptor(desc, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC)?.flags;
            let wants_gpu = kinds & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0;
            check(answer_with_list(wants_gpu.then_some(DRIVER).as_slice(), count, drivers))
        }
    }

    fn zeDriverGet(count: *mut u32, drivers: *mut Handle) {
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[DRIVER], count, drivers) })
    }

    fn zeDriverGetApiVersion(driver: Handle, version: *mut u32) {
        check_driver(driver)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(version, API_VERSION_1_13) }
    }

    fn zeDriverGetProperties(driver: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(driver, to, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES) }
    }

    fn zeDriverGetIpcProperties(driver: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { describe(driver, to, ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES) }
    }

    fn zeDriverGetExtensionProperties(
        driver: Handle,
        count: *mut u32,
        to: *mut ze_driver_extension_properties_t,
    ) {
        check_driver(driver)?;
        // SAFETY: the program gives room for `count` entries.
        check(unsafe { answer_with_list(&EXTENSIONS.map(extension), count, to) })
    }

    fn zeDriverGetExtensionFunctionAddress(driver: Handle, _name: Text, _to: *mut Pointer) {
        check_driver(driver)?;
        Err(ZE_RESULT_ERROR_INVALID_ARGUMENT)
    }

    fn zeDriverGetLastErrorDescription(driver: Handle, text: *mut Text) {
        check_driver(driver)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(text, c"".as_ptr()) }
    }
}
