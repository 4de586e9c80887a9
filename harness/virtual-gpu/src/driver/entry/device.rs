//! The entry points that find and describe the driver and its device.

use std::ffi::{c_char, c_void};

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::exchange::exchange;
use crate::driver::device::{DEVICE, DRIVER, check_device, check_driver};
use crate::driver::validate::{
    c_string, check_stype, entries_to_fill, find_in_chain, non_null, require, return_list,
};
use crate::extension::{self, Exchange};
use crate::properties::{
    self, describe_compute, describe_device, describe_driver, describe_float_atomics,
    describe_modules, describe_queue_group,
};

entry_points! { state;
    fn zeInit(flags: u32) {
        let wants_gpu = flags == 0 || flags & ZE_INIT_FLAG_GPU_ONLY != 0;
        require(wants_gpu, Code::ERROR_UNINITIALIZED)?;
        state.initialized = true;
        Ok(())
    }

    fn zeInitDrivers(
        count: Option<&mut u32>,
        drivers: *mut ze_driver_handle_t,
        desc: Option<&mut ze_init_driver_type_desc_t>,
    ) {
        let wants_gpu = check_stype(desc)?.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0;
        state.initialized |= wants_gpu;
        let handles: &[_] = if wants_gpu { &[DRIVER] } else { &[] };
        // SAFETY: the caller has room for `count` handles.
        unsafe { return_list(count, drivers, handles) }
    }

    fn zeDriverGet(count: Option<&mut u32>, drivers: *mut ze_driver_handle_t) {
        require(state.initialized, Code::ERROR_UNINITIALIZED)?;
        // SAFETY: the caller has room for `count` handles.
        unsafe { return_list(count, drivers, &[DRIVER]) }
    }

    fn zeDriverGetApiVersion(driver: ze_driver_handle_t, version: Option<&mut u32>) {
        check_driver(driver)?;
        *non_null(version)? = ZE_API_VERSION_1_4;
        Ok(())
    }

    fn zeDriverGetProperties(
        driver: ze_driver_handle_t,
        properties: Option<&mut ze_driver_properties_t>,
    ) {
        check_driver(driver)?;
        describe_driver(check_stype(properties)?);
        Ok(())
    }

    fn zeDriverGetExtensionProperties(
        driver: ze_driver_handle_t,
        count: Option<&mut u32>,
        extensions: *mut ze_driver_extension_properties_t,
    ) {
        check_driver(driver)?;
        // SAFETY: the caller has room for `count` entries.
        unsafe { return_list(count, extensions, &properties::extensions()) }
    }

    fn zeDriverGetExtensionFunctionAddress(
        driver: ze_driver_handle_t,
        name: *const c_char,
        function: Option<&mut *mut c_void>,
    ) {
        check_driver(driver)?;
        // SAFETY: the name is null or a C string.
        let name = non_null(unsafe { c_string(name) })?;
        require(name == extension::FUNCTION_NAME, Code::ERROR_INVALID_ARGUMENT)?;
        *non_null(function)? = exchange as Exchange as *mut c_void;
        state.is_called_by_zediff = true;
        Ok(())
    }

    fn zeDeviceGet(
        driver: ze_driver_handle_t,
        count: Option<&mut u32>,
        devices: *mut ze_device_handle_t,
    ) {
        check_driver(driver)?;
        // SAFETY: the caller has room for `count` handles.
        unsafe { return_list(count, devices, &[DEVICE]) }
    }

    fn zeDeviceGetProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_properties_t>,
    ) {
        check_device(device)?;
        describe_device(check_stype(properties)?, state.target);
        Ok(())
    }

    fn zeDeviceGetComputeProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_compute_properties_t>,
    ) {
        check_device(device)?;
        describe_compute(check_stype(properties)?, state.target);
        Ok(())
    }

    fn zeDeviceGetModuleProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_module_properties_t>,
    ) {
        check_device(device)?;
        let release = state.driver_release();
        let properties = check_stype(properties)?;
        describe_modules(properties, state.target, release);

        let stype = ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES;
        // SAFETY: the caller's chain is of whole structures, and this `stype` is that of the type.
        if let Some(atomics) = unsafe { find_in_chain(properties.pNext, stype) } {
            describe_float_atomics(atomics, state.target, release);
        }
        Ok(())
    }

    fn zeDeviceGetCommandQueueGroupProperties(
        device: ze_device_handle_t,
        count: Option<&mut u32>,
        groups: *mut ze_command_queue_group_properties_t,
    ) {
        check_device(device)?;
        // SAFETY: the caller has room for `count` entries.
        let groups = unsafe { entries_to_fill(count, groups, properties::QUEUE_GROUP_COUNT) }?;
        for group in groups {
            describe_queue_group(check_stype(Some(group))?);
        }
        Ok(())
    }
}
