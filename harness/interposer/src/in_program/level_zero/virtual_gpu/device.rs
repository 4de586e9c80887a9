//! The one driver, its one device, and contexts.

use super::super::api::*;
use super::super::driver::answer_with_list;
use super::{DEVICE, DRIVER, Object, create, destroy, fill_in, place};
use crate::in_program::Handle;
use crate::in_program::capture::run::Run;
use crate::protocol::virtual_gpu::Properties;

const GLOBAL_OFFSETS: &[u8] = b"ZE_experimental_global_offset";
const EXTENSION_VERSION_1_0: u32 = 0x1_0000;

fn properties() -> Result<&'static Properties, Status> {
    let properties = Run::started().and_then(|run| run.settings.virtual_gpu.as_ref());
    properties.ok_or(ZE_RESULT_ERROR_UNINITIALIZED)
}

entry_points! {
    fn zeInit(flags: u32) {
        if flags != 0 && flags & ZE_INIT_FLAG_GPU_ONLY == 0 {
            return Err(ZE_RESULT_ERROR_UNINITIALIZED);
        }
        Ok(())
    }

    fn zeInitDrivers(count: *mut u32, drivers: *mut Handle, _desc: Pointer) {
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[DRIVER], count, drivers) })
    }

    fn zeDriverGet(count: *mut u32, drivers: *mut Handle) {
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[DRIVER], count, drivers) })
    }

    fn zeDriverGetApiVersion(_driver: Handle, version: *mut u32) {
        // SAFETY: the pointer is the program's.
        *unsafe { place(version) }? = ZE_API_VERSION_1_4;
        Ok(())
    }

    fn zeDriverGetProperties(_driver: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { fill_in(to, &properties()?.driver) }
    }

    fn zeDriverGetExtensionProperties(
        _driver: Handle,
        count: *mut u32,
        to: *mut ze_driver_extension_properties_t,
    ) {
        let mut extension = ze_driver_extension_properties_t {
            name: [0; 256],
            version: EXTENSION_VERSION_1_0,
        };
        extension.name[..GLOBAL_OFFSETS.len()].copy_from_slice(GLOBAL_OFFSETS);
        // SAFETY: the program gives room for `count` entries.
        check(unsafe { answer_with_list(&[extension], count, to) })
    }

    fn zeDriverGetExtensionFunctionAddress(_driver: Handle, _name: Text, _to: *mut Pointer) {
        Err(ZE_RESULT_ERROR_INVALID_ARGUMENT)
    }

    fn zeDeviceGet(_driver: Handle, count: *mut u32, devices: *mut Handle) {
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[DEVICE], count, devices) })
    }

    fn zeDeviceGetSubDevices(_device: Handle, count: *mut u32, devices: *mut Handle) {
        // SAFETY: the program gives room for `count` handles.
        check(unsafe { answer_with_list(&[], count, devices) })
    }

    fn zeDeviceGetProperties(_device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { fill_in(to, &properties()?.device) }
    }

    fn zeDeviceGetComputeProperties(_device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { fill_in(to, &properties()?.compute) }
    }

    fn zeDeviceGetModuleProperties(_device: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { fill_in(to, &properties()?.module) }
    }

    fn zeDeviceGetCommandQueueGroupProperties(_device: Handle, count: *mut u32, to: *mut Header) {
        // SAFETY: the program gives room for `count` such structures.
        unsafe {
            let room = std::mem::replace(place(count)?, 1);
            if room > 0 && !to.is_null() {
                fill_in(to, &properties()?.queue_group)?;
            }
        }
        Ok(())
    }

    fn zeContextCreate(driver: Handle, _desc: Pointer, context: *mut Handle) {
        // SAFETY: the pointer is the program's.
        unsafe { create(driver, Object::Context, context) }
    }

    fn zeContextDestroy(context: Handle) {
        destroy(context)
    }
}
