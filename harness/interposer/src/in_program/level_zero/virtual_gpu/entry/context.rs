//! The table `Context`.

use std::sync::atomic::Ordering::Relaxed;

use super::pointers::{answer_with, descriptor};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::handles::{
    CONTEXTS, check_context, check_device, check_driver,
};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, heap, require, service};

/// # Safety
/// The pointers are null, or valid.
unsafe fn create(driver: Handle, desc: *const Header, context: *mut Handle) -> ZeResult {
    check_driver(driver)?;
    // SAFETY: the caller promises this.
    unsafe {
        descriptor(desc, ZE_STRUCTURE_TYPE_CONTEXT_DESC)?;
        answer_with(context, || Ok(CONTEXTS.add(())))
    }
}

fn set_resident(context: Handle, device: Handle, start: Pointer, is_resident: bool) -> ZeResult {
    check_context(context)?;
    check_device(device)?;
    require(!start.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
    let allocation = heap::find(start as u64).ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
    allocation.is_made_resident.store(is_resident, Relaxed);
    Ok(())
}

entry_points! {
    fn zeContextCreate(driver: Handle, desc: *const Header, context: *mut Handle) {
        // SAFETY: the pointers are the program's.
        unsafe { create(driver, desc, context) }
    }

    fn zeContextCreateEx(
        driver: Handle,
        desc: *const Header,
        count: u32,
        devices: *const Handle,
        context: *mut Handle,
    ) {
        // SAFETY: the pointers are the program's, which gives `count` devices.
        unsafe {
            for &device in foreign::array(devices, count as usize) {
                check_device(device)?;
            }
            create(driver, desc, context)
        }
    }

    fn zeContextDestroy(context: Handle) {
        CONTEXTS.remove(context)
    }

    fn zeContextGetStatus(context: Handle) {
        check_context(context)?;
        service::run().map(drop)
    }

    fn zeContextSystemBarrier(context: Handle, device: Handle) {
        check_context(context)?;
        check_device(device)
    }

    fn zeContextMakeMemoryResident(context: Handle, device: Handle, start: Pointer, _size: usize) {
        set_resident(context, device, start, true)
    }

    fn zeContextEvictMemory(context: Handle, device: Handle, start: Pointer, _size: usize) {
        set_resident(context, device, start, false)
    }
}
