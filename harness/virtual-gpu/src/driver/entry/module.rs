//! The entry points for modules, build logs and kernels.

use std::ffi::{c_char, c_void};

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use crate::driver::validate::{c_array, c_string, check_stype, entries_to_fill, non_null, require};
use crate::properties::describe_kernel;

entry_points! { state;
    fn zeModuleCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_module_desc_t>,
        module: Option<&mut ze_module_handle_t>,
        log: Option<&mut ze_module_build_log_handle_t>,
    ) {
        state.check_handles(context, device)?;
        let desc = check_stype(desc)?;
        let module = non_null(module)?;

        let mut log_text = String::new();
        // SAFETY: the descriptor's pointers are as the specification says.
        let result = unsafe { state.create_module(context, desc, &mut log_text) };
        // The caller gets the log even if the build failed.
        if let Some(log) = log {
            log.0 = state.build_logs.add(log_text);
        }
        module.0 = state.modules.add(result?);
        Ok(())
    }

    fn zeModuleDestroy(module: ze_module_handle_t) {
        state.modules.remove(module.0)
    }

    fn zeModuleGetNativeBinary(
        module: ze_module_handle_t,
        size: Option<&mut usize>,
        binary: *mut u8,
    ) {
        let recording = &state.modules.get(module.0)?.recording;
        let text = recording.to_text().map_err(|_| Code::ERROR_UNKNOWN)?;
        let size = non_null(size)?;
        if !binary.is_null() {
            require(*size >= text.len(), Code::ERROR_INVALID_SIZE)?;
            // SAFETY: the caller has room for `size` bytes.
            unsafe { binary.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        }
        *size = text.len();
        Ok(())
    }

    fn zeModuleGetKernelNames(
        module: ze_module_handle_t,
        count: Option<&mut u32>,
        names: *mut *const c_char,
    ) {
        let kernel_names = &state.modules.get(module.0)?.kernel_names;
        // SAFETY: the caller has room for `count` pointers.
        let entries = unsafe { entries_to_fill(count, names, kernel_names.len()) }?;
        for (entry, name) in entries.iter_mut().zip(kernel_names) {
            *entry = name.as_ptr();
        }
        Ok(())
    }

    fn zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t) {
        state.build_logs.remove(log.0)
    }

    fn zeModuleBuildLogGetString(
        log: ze_module_build_log_handle_t,
        size: Option<&mut usize>,
        buffer: *mut c_char,
    ) {
        let text = state.build_logs.get(log.0)?;
        let size = non_null(size)?;
        if buffer.is_null() {
            // The size includes the terminating zero.
            *size = text.len() + 1;
            return Ok(());
        }

        require(*size != 0, Code::ERROR_INVALID_SIZE)?;
        let length = text.len().min(*size - 1);
        // SAFETY: the caller has room for `size` bytes, which is more than `length`.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            buffer.add(length).write(0);
        }
        Ok(())
    }

    fn zeKernelCreate(
        module: ze_module_handle_t,
        desc: Option<&ze_kernel_desc_t>,
        kernel: Option<&mut ze_kernel_handle_t>,
    ) {
        let desc = check_stype(desc)?;
        // SAFETY: the name is null or a C string.
        let name = non_null(unsafe { c_string(desc.pKernelName) })?;
        let created = state.modules.get(module.0)?.create_kernel(name)?;
        let kernel = non_null(kernel)?;
        kernel.0 = state.kernels.add(created);
        Ok(())
    }

    fn zeKernelDestroy(kernel: ze_kernel_handle_t) {
        state.kernels.remove(kernel.0)
    }

    fn zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) {
        state.kernels.get(kernel.0)?.set_group_size([x, y, z])
    }

    fn zeKernelSetArgumentValue(
        kernel: ze_kernel_handle_t,
        index: u32,
        size: usize,
        value: *const c_void,
    ) {
        // SAFETY: the value is null, or has `size` bytes.
        let value = unsafe { c_array(value.cast::<u8>(), size) };
        state.kernels.get(kernel.0)?.set_argument(index as usize, size, value, &state.heap)
    }

    fn zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: u32) {
        let known_flags = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        require(flags & !known_flags == 0, Code::ERROR_INVALID_ENUMERATION)?;
        state.kernels.get(kernel.0)?.indirect_access = flags;
        Ok(())
    }

    fn zeKernelGetProperties(
        kernel: ze_kernel_handle_t,
        properties: Option<&mut ze_kernel_properties_t>,
    ) {
        let kernel = state.kernels.get(kernel.0)?.code();
        describe_kernel(check_stype(properties)?, kernel);
        Ok(())
    }

    fn zeKernelSetGlobalOffsetExp(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) {
        state.kernels.get(kernel.0)?.global_offset = [x, y, z];
        Ok(())
    }
}
