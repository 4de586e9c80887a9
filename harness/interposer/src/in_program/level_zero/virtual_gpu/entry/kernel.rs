//! The tables `Kernel` and `KernelExp`.

use super::commands::MAX_COOPERATIVE_GROUPS;
use super::pointers::{
    answer, answer_with, answer_with_text, descriptor, fill_in, given, given_array,
};
use crate::in_program::capture::foreign;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::kernel::{KERNELS, Kernel};
use crate::in_program::level_zero::virtual_gpu::module::MODULES;
use crate::in_program::level_zero::virtual_gpu::require;
use crate::in_program::{Handle, lock};

entry_points! {
    fn zeKernelCreate(module: Handle, desc: *const ze_kernel_desc_t, to: *mut Handle) {
        MODULES.get(module)?;
        // SAFETY: the pointers are the program's, and the name is a C string.
        unsafe {
            let name = descriptor(desc, ZE_STRUCTURE_TYPE_KERNEL_DESC)?.pKernelName;
            require(!name.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
            answer_with(to, || Ok(KERNELS.add(Kernel::create(module, foreign::text(name))?)))
        }
    }

    fn zeKernelDestroy(kernel: Handle) {
        KERNELS.remove(kernel)
    }

    fn zeKernelSetCacheConfig(kernel: Handle, _flags: u32) {
        KERNELS.get(kernel).map(drop)
    }

    fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32) {
        KERNELS.get(kernel)?.set_group_size([x, y, z])
    }

    fn zeKernelSuggestGroupSize(
        kernel: Handle,
        global_x: u32,
        global_y: u32,
        global_z: u32,
        to_x: *mut u32,
        to_y: *mut u32,
        to_z: *mut u32,
    ) {
        let [x, y, z] = KERNELS.get(kernel)?.suggest_group_size([global_x, global_y, global_z])?;
        // SAFETY: the pointers are the program's.
        unsafe {
            answer(to_x, x)?;
            answer(to_y, y)?;
            answer(to_z, z)
        }
    }

    fn zeKernelSuggestMaxCooperativeGroupCount(kernel: Handle, to: *mut u32) {
        KERNELS.get(kernel)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, MAX_COOPERATIVE_GROUPS) }
    }

    fn zeKernelSetArgumentValue(kernel: Handle, index: u32, size: usize, value: *const u8) {
        let kernel = KERNELS.get(kernel)?;
        // SAFETY: the program gives `size` bytes, or a null pointer.
        let value = unsafe { given_array(value, size) }.ok();
        kernel.set_argument(index as usize, size, value)
    }

    fn zeKernelSetGlobalOffsetExp(kernel: Handle, x: u32, y: u32, z: u32) {
        lock(&KERNELS.get(kernel)?.settings).offset = [x, y, z];
        Ok(())
    }

    fn zeKernelSetIndirectAccess(kernel: Handle, flags: u32) {
        lock(&KERNELS.get(kernel)?.settings).indirect_access = flags;
        Ok(())
    }

    fn zeKernelGetIndirectAccess(kernel: Handle, to: *mut u32) {
        let flags = lock(&KERNELS.get(kernel)?.settings).indirect_access;
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, flags) }
    }

    fn zeKernelGetSourceAttributes(kernel: Handle, size: *mut u32, to: *mut *mut u8) {
        let text = match KERNELS.get(kernel)?.code().required_group_size {
            Some([x, y, z]) => format!("reqd_work_group_size({x},{y},{z})"),
            None => String::new(),
        };
        // SAFETY: `to` is null, or leads to a null pointer or to room for `size` bytes.
        unsafe {
            let mut room = *given(size)? as usize;
            let start = to.as_ref().copied().unwrap_or(std::ptr::null_mut());
            answer_with_text(&text, &mut room, start)?;
            answer(size, room as u32)
        }
    }

    fn zeKernelGetProperties(kernel: Handle, to: *mut Header) {
        let kernel = KERNELS.get(kernel)?;
        // SAFETY: the program gives this structure.
        unsafe { fill_in(to, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, &kernel.code().structures) }
    }

    fn zeKernelGetName(kernel: Handle, size: *mut usize, to: *mut u8) {
        // SAFETY: the program gives room for `size` bytes, or a null pointer.
        unsafe { answer_with_text(&KERNELS.get(kernel)?.code().name, size, to) }
    }
}
