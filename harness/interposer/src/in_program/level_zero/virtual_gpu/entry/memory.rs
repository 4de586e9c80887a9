//! The table `Mem`.

use super::pointers::{answer, answer_if_asked, answer_with, descriptor, given};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::handles::{DEVICE, check_context, check_device};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, engine, heap, require, service};
use crate::protocol::MemoryKind;

/// A program may ask for more than the device's limit, under either name of the extension.
const RELAXED_LIMITS: [u32; 2] = [
    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC,
];

/// # Safety
/// Each descriptor's chain is as the specification says.
unsafe fn check_size(size: usize, descriptors: &[&Header]) -> ZeResult {
    let is_relaxed = descriptors.iter().any(|desc| {
        // SAFETY: the caller promises this, and every structure of a chain has a header.
        let has = |&stype: &u32| unsafe { desc.find::<Header>(stype) }.is_some();
        RELAXED_LIMITS.iter().any(has)
    });
    let is_within_limit = size as u64 <= service::properties()?.limits.allocation_bytes;
    require(
        is_within_limit || is_relaxed,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
    )
}

fn allocate(kind: MemoryKind, device: Handle, size: usize, alignment: usize) -> ZeResult<Pointer> {
    let start = heap::allocate(kind, !device.is_null(), size as u64, alignment as u64)?;
    Ok(start as Pointer)
}

entry_points! {
    fn zeMemAllocShared(
        context: Handle,
        device_desc: *const Header,
        host_desc: *const Header,
        size: usize,
        alignment: usize,
        device: Handle,
        to: *mut Pointer,
    ) {
        check_context(context)?;
        if !device.is_null() {
            check_device(device)?;
        }
        // SAFETY: the pointers are the program's.
        unsafe {
            let device_desc = descriptor(device_desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC)?;
            let host_desc = descriptor(host_desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC)?;
            check_size(size, &[device_desc, host_desc])?;
            answer_with(to, || allocate(MemoryKind::Shared, device, size, alignment))
        }
    }

    fn zeMemAllocDevice(
        context: Handle,
        desc: *const Header,
        size: usize,
        alignment: usize,
        device: Handle,
        to: *mut Pointer,
    ) {
        check_context(context)?;
        check_device(device)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            check_size(size, &[descriptor(desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC)?])?;
            answer_with(to, || allocate(MemoryKind::Device, device, size, alignment))
        }
    }

    fn zeMemAllocHost(
        context: Handle,
        desc: *const Header,
        size: usize,
        alignment: usize,
        to: *mut Pointer,
    ) {
        check_context(context)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            check_size(size, &[descriptor(desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC)?])?;
            answer_with(to, || allocate(MemoryKind::Host, Handle::NULL, size, alignment))
        }
    }

    fn zeMemFree(context: Handle, start: Pointer) {
        check_context(context)?;
        require(!start.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
        heap::free(start as u64)
    }

    fn zeMemFreeExt(context: Handle, desc: *const Header, start: Pointer) {
        check_context(context)?;
        // SAFETY: the pointer is the program's.
        unsafe { descriptor(desc, ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC) }?;
        let allocation = heap::find(start as u64).filter(|it| it.start == start as u64);
        let allocation = allocation.ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        // Both policies keep the memory for the work that has been submitted.
        engine::free_after_submitted_work(allocation)
    }

    fn zeMemGetAllocProperties(
        context: Handle,
        address: Pointer,
        to: *mut ze_memory_allocation_properties_t,
        device: *mut Handle,
    ) {
        check_context(context)?;
        let allocation = heap::find(address as u64);
        let kind = match allocation.as_ref().map(|it| it.kind) {
            Some(MemoryKind::Host) => ZE_MEMORY_TYPE_HOST,
            Some(MemoryKind::Device) => ZE_MEMORY_TYPE_DEVICE,
            Some(MemoryKind::Shared) => ZE_MEMORY_TYPE_SHARED,
            _ => ZE_MEMORY_TYPE_UNKNOWN,
        };
        let has_device = allocation.as_ref().is_some_and(|it| it.has_device);
        // SAFETY: the pointers are the program's.
        unsafe {
            answer_if_asked(device, if has_device { DEVICE } else { Handle::NULL });
            answer(to, ze_memory_allocation_properties_t {
                r#type: kind,
                id: allocation.map_or(0, |it| it.id),
                pageSize: heap::PAGE_BYTES,
                ..*given(to)?
            })
        }
    }

    fn zeMemGetAddressRange(
        context: Handle,
        address: Pointer,
        start: *mut Pointer,
        size: *mut usize,
    ) {
        check_context(context)?;
        let allocation = heap::find(address as u64).ok_or(ZE_RESULT_ERROR_UNKNOWN)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            answer_if_asked(start, allocation.start as Pointer);
            answer_if_asked(size, allocation.size as usize);
        }
        Ok(())
    }
}
