//! The entry points for contexts and their memory.

use std::ffi::c_void;

use zediff_level_zero::MemoryKind;
use zediff_level_zero::sys::*;

use crate::driver::device::{DEVICE, check_driver};
use crate::driver::validate::{check_stype, non_null};

entry_points! { state;
    fn zeContextCreate(
        driver: ze_driver_handle_t,
        desc: Option<&ze_context_desc_t>,
        context: Option<&mut ze_context_handle_t>,
    ) {
        check_driver(driver)?;
        check_stype(desc)?;
        let context = non_null(context)?;
        context.0 = state.contexts.add(());
        Ok(())
    }

    fn zeContextDestroy(context: ze_context_handle_t) {
        state.contexts.remove(context.0)
    }

    fn zeContextMakeMemoryResident(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        pointer: *mut c_void,
        size: usize,
    ) {
        state.check_handles(context, device)?;
        state.heap.make_resident(context, pointer.addr() as u64, size)
    }

    fn zeMemAllocShared(
        context: ze_context_handle_t,
        device_desc: Option<&ze_device_mem_alloc_desc_t>,
        host_desc: Option<&ze_host_mem_alloc_desc_t>,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        pointer: Option<&mut *mut c_void>,
    ) {
        // A shared allocation need not name a device.
        let device = if device.0 == 0 { DEVICE } else { device };
        state.check_handles(context, device)?;
        check_stype(device_desc)?;
        check_stype(host_desc)?;
        let pointer = non_null(pointer)?;
        *pointer = state.heap.allocate(context, MemoryKind::Shared, size, alignment)?;
        Ok(())
    }

    fn zeMemAllocDevice(
        context: ze_context_handle_t,
        desc: Option<&ze_device_mem_alloc_desc_t>,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        pointer: Option<&mut *mut c_void>,
    ) {
        state.check_handles(context, device)?;
        check_stype(desc)?;
        let pointer = non_null(pointer)?;
        *pointer = state.heap.allocate(context, MemoryKind::Device, size, alignment)?;
        Ok(())
    }

    fn zeMemAllocHost(
        context: ze_context_handle_t,
        desc: Option<&ze_host_mem_alloc_desc_t>,
        size: usize,
        alignment: usize,
        pointer: Option<&mut *mut c_void>,
    ) {
        state.check_handles(context, DEVICE)?;
        check_stype(desc)?;
        let pointer = non_null(pointer)?;
        *pointer = state.heap.allocate(context, MemoryKind::Host, size, alignment)?;
        Ok(())
    }

    fn zeMemFree(context: ze_context_handle_t, pointer: *mut c_void) {
        state.heap.free(context, pointer.addr() as u64)
    }
}
