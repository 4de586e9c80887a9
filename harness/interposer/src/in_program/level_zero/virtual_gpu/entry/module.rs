//! The tables `Module` and `ModuleBuildLog`.

use super::pointers::{
    answer, answer_if_asked, answer_with, answer_with_text, descriptor, given, given_array,
};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::driver::answer_with_list;
use crate::in_program::level_zero::modules as tracked;
use crate::in_program::level_zero::virtual_gpu::handles::{check_context, check_device};
use crate::in_program::level_zero::virtual_gpu::module::{self, BUILD_LOGS, MODULES, Module};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, require, service};
use crate::protocol::virtual_gpu::Request;

/// Gives the program the log of `build`, if it asks for one, even if the build has failed.
///
/// # Safety
/// `log` is null, or valid.
unsafe fn with_log(log: *mut Handle, build: impl FnOnce(&mut String) -> ZeResult) -> ZeResult {
    let mut text = String::new();
    let result = build(&mut text);
    if !log.is_null() {
        // SAFETY: the caller promises this.
        unsafe { log.write(BUILD_LOGS.add(text)) };
    }
    result
}

/// Checks a descriptor, and returns the native binary in it, if it has one.
///
/// # Safety
/// The descriptor is as the specification says.
unsafe fn native_binary_in(desc: &ze_module_desc_t) -> ZeResult<Option<&[u8]>> {
    let is_native = desc.format == ZE_MODULE_FORMAT_NATIVE;
    let is_known = is_native || desc.format == ZE_MODULE_FORMAT_IL_SPIRV;
    require(is_known, ZE_RESULT_ERROR_INVALID_ENUMERATION)?;
    // SAFETY: the caller promises this.
    unsafe {
        let program = desc._header.find(ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC);
        if let Some::<&ze_module_program_exp_desc_t>(program) = program {
            require(
                !is_native && program.count > 0,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
            )?;
            return Ok(None);
        }
        let input = given_array(desc.pInputModule, desc.inputSize)?;
        require(!input.is_empty(), ZE_RESULT_ERROR_INVALID_SIZE)?;
        Ok(is_native.then_some(input))
    }
}

entry_points! {
    fn zeModuleCreate(
        context: Handle,
        device: Handle,
        desc: *const ze_module_desc_t,
        to: *mut Handle,
        log: *mut Handle,
    ) {
        check_context(context)?;
        check_device(device)?;
        // SAFETY: the pointers are the program's, and the descriptor is as the specification says.
        unsafe {
            let desc = descriptor(desc, ZE_STRUCTURE_TYPE_MODULE_DESC)?;
            let binary = native_binary_in(desc)?;
            let create = |log: &mut String| {
                let known = tracked::announce_create(device, desc);
                let known = known.ok_or(ZE_RESULT_ERROR_DEVICE_LOST)?;
                let request = match binary {
                    Some(binary) => Request::Load(binary.to_vec()),
                    None => Request::Build(known.build),
                };
                let handle = Module::create(request, log).map(|module| MODULES.add(module));
                tracked::end_create(known, handle);
                handle
            };
            with_log(log, |log| answer_with(to, || create(log)))
        }
    }

    fn zeModuleDestroy(module: Handle) {
        tracked::forget(module);
        MODULES.remove(module)
    }

    fn zeModuleDynamicLink(count: u32, modules: *const Handle, log: *mut Handle) {
        // SAFETY: the pointers are the program's, which gives `count` modules.
        unsafe {
            let handles = given_array(modules, count as usize)?;
            with_log(log, |log| {
                check(tracked::link_with(handles, |linked| {
                    let linked = linked.ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
                    status_of(linked.and_then(|linked| module::link(handles, linked, log)))
                }))
            })
        }
    }

    fn zeModuleGetNativeBinary(module: Handle, size: *mut usize, to: *mut u8) {
        let parts = MODULES.get(module)?.parts();
        let ids = parts.iter().map(|part| part.code.id);
        let binary: Vec<u8> = service::ask(Request::Binary(ids.collect()))?;
        // SAFETY: the program gives room for `size` bytes, or a null pointer.
        unsafe {
            if !to.is_null() {
                require(*given(size)? >= binary.len(), ZE_RESULT_ERROR_INVALID_SIZE)?;
                to.copy_from(binary.as_ptr(), binary.len());
                tracked::note_binary(module, &binary);
            }
            answer(size, binary.len())
        }
    }

    fn zeModuleGetGlobalPointer(module: Handle, name: Text, size: *mut usize, start: *mut Pointer) {
        let parts = MODULES.get(module)?.parts();
        require(!name.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
        // SAFETY: the pointers are the program's, and the name is a C string.
        unsafe {
            let name = foreign::text(name);
            let mut variables = parts.iter().flat_map(|part| &part.code.variables);
            let variable = variables.find(|variable| variable.name == name);
            let variable = variable.ok_or(ZE_RESULT_ERROR_INVALID_GLOBAL_NAME)?;
            answer_if_asked(size, variable.size as usize);
            answer_if_asked(start, variable.address as Pointer);
        }
        Ok(())
    }

    fn zeModuleGetKernelNames(module: Handle, count: *mut u32, to: *mut Text) {
        let module = MODULES.get(module)?;
        let names: Vec<_> = module.kernel_names.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the program gives room for `count` pointers.
        check(unsafe { answer_with_list(&names, count, to) })
    }

    fn zeModuleGetProperties(module: Handle, to: *mut ze_module_properties_t) {
        let has_imports = MODULES.get(module)?.has_imports();
        let flags = if has_imports { ZE_MODULE_PROPERTY_FLAG_IMPORTS } else { 0 };
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, ze_module_properties_t { flags, ..*given(to)? }) }
    }

    fn zeModuleBuildLogDestroy(log: Handle) {
        BUILD_LOGS.remove(log)
    }

    fn zeModuleBuildLogGetString(log: Handle, size: *mut usize, to: *mut u8) {
        // SAFETY: the program gives room for `size` bytes, or a null pointer.
        unsafe { answer_with_text(&BUILD_LOGS.get(log)?, size, to) }
    }
}
