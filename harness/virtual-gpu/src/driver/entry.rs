//! The functions of the API. Each trusts its pointers as far as the specification obliges callers, and checks the rest.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use zediff_level_zero::sys::*;
use zediff_level_zero::{Code, MemoryKind};

use super::device::{self, DEVICE, DRIVER, check_device, check_driver};
use super::module::{Module, load_native};
use super::queue::{Command, List};
use super::{State, Status, answer_list, copy, present, require, tagged, with_state};
use crate::compiler::{Compiler, TARGET};
use crate::extension::{self, Exchange, Receive, Request};
use crate::image::Image;
use crate::recording::Recording;
use crate::spirv::Binary;

/// Defines each function, with `state` locked around its body, and the table of them all.
macro_rules! functions {
    ($state:ident; $(fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) $body:block)*) => {
        $(unsafe extern "C" fn $name($($parameter: $ty),*) -> Code {
            #[allow(unused_variables)]
            let status = with_state(|$state| -> Status { $body });
            status.err().unwrap_or(Code::SUCCESS)
        })*

        pub static API: Api = Api { $($name: Some($name)),* };
    };
}

functions! { state;
    fn zeInit(flags: u32) {
        require(flags == 0 || flags & ZE_INIT_FLAG_GPU_ONLY != 0, Code::ERROR_UNINITIALIZED)?;
        state.initialized = true;
        Ok(())
    }

    fn zeInitDrivers(
        count: Option<&mut u32>, drivers: *mut ze_driver_handle_t, desc: Option<&mut ze_init_driver_type_desc_t>,
    ) {
        let wanted = tagged(desc)?.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0;
        state.initialized |= wanted;
        // SAFETY: the caller has room for `count` handles.
        unsafe { answer_list(count, drivers, if wanted { &[DRIVER] } else { &[] }, copy) }
    }

    fn zeDriverGet(count: Option<&mut u32>, drivers: *mut ze_driver_handle_t) {
        require(state.initialized, Code::ERROR_UNINITIALIZED)?;
        // SAFETY: the caller has room for `count` handles.
        unsafe { answer_list(count, drivers, &[DRIVER], copy) }
    }

    fn zeDriverGetApiVersion(driver: ze_driver_handle_t, version: Option<&mut u32>) {
        check_driver(driver)?;
        copy(present(version)?, &ZE_API_VERSION_1_4)
    }

    fn zeDriverGetProperties(driver: ze_driver_handle_t, properties: Option<&mut ze_driver_properties_t>) {
        check_driver(driver)?;
        tagged(properties).map(|out| (out.uuid, out.driverVersion) = (*b"zediff virt. GPU", 1))
    }

    fn zeDriverGetExtensionProperties(
        driver: ze_driver_handle_t, count: Option<&mut u32>, extensions: *mut ze_driver_extension_properties_t,
    ) {
        check_driver(driver)?;
        // SAFETY: the caller has room for `count` entries.
        unsafe { answer_list(count, extensions, &device::extensions(), copy) }
    }

    fn zeDriverGetExtensionFunctionAddress(
        driver: ze_driver_handle_t, name: *const c_char, function: Option<&mut *mut c_void>,
    ) {
        check_driver(driver)?;
        // SAFETY: the name is a C string.
        require(present(unsafe { c_string(name) })? == extension::FUNCTION_NAME, Code::ERROR_INVALID_ARGUMENT)?;
        copy(present(function)?, &(exchange as Exchange as *mut c_void))
    }

    fn zeDeviceGet(driver: ze_driver_handle_t, count: Option<&mut u32>, devices: *mut ze_device_handle_t) {
        check_driver(driver)?;
        // SAFETY: the caller has room for `count` handles.
        unsafe { answer_list(count, devices, &[DEVICE], copy) }
    }

    fn zeDeviceGetProperties(device: ze_device_handle_t, properties: Option<&mut ze_device_properties_t>) {
        check_device(device).and(tagged(properties)).map(device::describe)
    }

    fn zeDeviceGetComputeProperties(device: ze_device_handle_t, properties: Option<&mut ze_device_compute_properties_t>) {
        check_device(device).and(tagged(properties)).map(device::describe_compute)
    }

    fn zeDeviceGetModuleProperties(device: ze_device_handle_t, properties: Option<&mut ze_device_module_properties_t>) {
        check_device(device).and(tagged(properties)).map(device::describe_modules)
    }

    fn zeDeviceGetCommandQueueGroupProperties(
        device: ze_device_handle_t, count: Option<&mut u32>, groups: *mut ze_command_queue_group_properties_t,
    ) {
        check_device(device)?;
        // SAFETY: the caller has room for `count` entries.
        unsafe { answer_list(count, groups, &[()], |out, ()| tagged(Some(out)).map(device::describe_queues)) }
    }

    fn zeContextCreate(
        driver: ze_driver_handle_t, desc: Option<&ze_context_desc_t>, context: Option<&mut ze_context_handle_t>,
    ) {
        check_driver(driver).and(tagged(desc)).and(present(context)).map(|out| out.0 = state.contexts.add(()))
    }

    fn zeContextDestroy(context: ze_context_handle_t) {
        state.contexts.remove(context.0)
    }

    fn zeContextMakeMemoryResident(
        context: ze_context_handle_t, device: ze_device_handle_t, pointer: *mut c_void, size: usize,
    ) {
        state.check(context, device)?;
        state.heap.make_resident(context, pointer.addr() as u64, size)
    }

    fn zeCommandQueueCreate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: Option<&ze_command_queue_desc_t>,
        queue: Option<&mut ze_command_queue_handle_t>,
    ) {
        let desc = state.check(context, device).and(tagged(desc))?;
        require(desc.ordinal == 0 && desc.index == 0, Code::ERROR_INVALID_ARGUMENT)?;
        present(queue).map(|out| out.0 = state.queues.add(context))
    }

    fn zeCommandQueueDestroy(queue: ze_command_queue_handle_t) {
        state.queues.remove(queue.0)
    }

    fn zeCommandQueueExecuteCommandLists(
        queue: ze_command_queue_handle_t, count: u32, lists: *mut ze_command_list_handle_t, fence: ze_fence_handle_t,
    ) {
        require(count != 0, Code::ERROR_INVALID_SIZE)?;
        require(fence.0 == 0, Code::ERROR_INVALID_SYNCHRONIZATION_OBJECT)?;
        // SAFETY: the caller passes `count` handles.
        present(unsafe { array(lists, count as usize) })?.iter().try_for_each(|&list| state.execute(queue, list))
    }

    fn zeCommandQueueSynchronize(queue: ze_command_queue_handle_t, _nanoseconds: u64) {
        state.queues.get(queue.0).map(drop)
    }

    fn zeCommandListCreate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: Option<&ze_command_list_desc_t>,
        list: Option<&mut ze_command_list_handle_t>,
    ) {
        let desc = state.check(context, device).and(tagged(desc))?;
        require(desc.commandQueueGroupOrdinal == 0, Code::ERROR_INVALID_ARGUMENT)?;
        present(list).map(|out| out.0 = state.lists.add(List { context, commands: Vec::new(), closed: false }))
    }

    fn zeCommandListDestroy(list: ze_command_list_handle_t) {
        state.lists.remove(list.0)
    }

    fn zeCommandListClose(list: ze_command_list_handle_t) {
        state.lists.get(list.0).map(|list| list.closed = true)
    }

    fn zeCommandListReset(list: ze_command_list_handle_t) {
        state.lists.get(list.0).map(|list| (list.commands, list.closed) = (Vec::new(), false))
    }

    fn zeCommandListAppendBarrier(
        list: ze_command_list_handle_t, signal: ze_event_handle_t, wait_count: u32, _waits: *mut ze_event_handle_t,
    ) {
        state.append(list, Command::Barrier, (signal, wait_count))
    }

    fn zeCommandListAppendMemoryCopy(
        list: ze_command_list_handle_t, to: *mut c_void, from: *const c_void, size: usize,
        signal: ze_event_handle_t, wait_count: u32, _waits: *mut ze_event_handle_t,
    ) {
        state.append(list, Command::Copy { to: to.addr() as u64, from: from.addr() as u64, size }, (signal, wait_count))
    }

    fn zeCommandListAppendLaunchKernel(
        list: ze_command_list_handle_t, kernel: ze_kernel_handle_t, groups: Option<&ze_group_count_t>,
        signal: ze_event_handle_t, wait_count: u32, _waits: *mut ze_event_handle_t,
    ) {
        let groups = present(groups).map(|count| [count.groupCountX, count.groupCountY, count.groupCountZ])?;
        let command = Command::launch(state.kernels.get(kernel.0)?, groups)?;
        state.append(list, command, (signal, wait_count))
    }

    fn zeMemAllocShared(
        context: ze_context_handle_t, device_desc: Option<&ze_device_mem_alloc_desc_t>,
        host_desc: Option<&ze_host_mem_alloc_desc_t>, size: usize, alignment: usize, device: ze_device_handle_t,
        pointer: Option<&mut *mut c_void>,
    ) {
        state.check(context, if device.0 == 0 { DEVICE } else { device }).and(tagged(device_desc)).and(tagged(host_desc))?;
        state.allocate(context, MemoryKind::Shared, size, alignment, present(pointer)?)
    }

    fn zeMemAllocDevice(
        context: ze_context_handle_t, desc: Option<&ze_device_mem_alloc_desc_t>, size: usize, alignment: usize,
        device: ze_device_handle_t, pointer: Option<&mut *mut c_void>,
    ) {
        state.check(context, device).and(tagged(desc))?;
        state.allocate(context, MemoryKind::Device, size, alignment, present(pointer)?)
    }

    fn zeMemAllocHost(
        context: ze_context_handle_t, desc: Option<&ze_host_mem_alloc_desc_t>, size: usize, alignment: usize,
        pointer: Option<&mut *mut c_void>,
    ) {
        state.check(context, DEVICE).and(tagged(desc))?;
        state.allocate(context, MemoryKind::Host, size, alignment, present(pointer)?)
    }

    fn zeMemFree(context: ze_context_handle_t, pointer: *mut c_void) {
        state.heap.free(context, pointer.addr() as u64)
    }

    fn zeModuleCreate(
        context: ze_context_handle_t, device: ze_device_handle_t, desc: Option<&ze_module_desc_t>,
        module: Option<&mut ze_module_handle_t>, log: Option<&mut ze_module_build_log_handle_t>,
    ) {
        let (desc, module) = (state.check(context, device).and(tagged(desc))?, present(module)?);
        let mut words = String::new();
        // SAFETY: the descriptor's pointers are as the specification says.
        let built = unsafe { build(state, desc, &mut words) };
        if let Some(log) = log {
            log.0 = state.logs.add(words);
        }
        built.map(|(image, recording)| module.0 = state.modules.add(Module::new(context, image, recording)))
    }

    fn zeModuleDestroy(module: ze_module_handle_t) {
        state.modules.remove(module.0)
    }

    fn zeModuleGetNativeBinary(module: ze_module_handle_t, size: Option<&mut usize>, binary: *mut u8) {
        let text = state.modules.get(module.0)?.recording.to_text().map_err(|_| Code::ERROR_UNKNOWN)?;
        let size = present(size)?;
        if !binary.is_null() {
            require(*size >= text.len(), Code::ERROR_INVALID_SIZE)?;
            // SAFETY: the caller has room for `size` bytes.
            unsafe { binary.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        }
        copy(size, &text.len())
    }

    fn zeModuleGetKernelNames(module: ze_module_handle_t, count: Option<&mut u32>, names: *mut *const c_char) {
        let known = &state.modules.get(module.0)?.names;
        // SAFETY: the caller has room for `count` pointers.
        unsafe { answer_list(count, names, known, |out, name| copy(out, &name.as_ptr())) }
    }

    fn zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t) {
        state.logs.remove(log.0)
    }

    fn zeModuleBuildLogGetString(log: ze_module_build_log_handle_t, size: Option<&mut usize>, text: *mut c_char) {
        let (words, size) = (state.logs.get(log.0)?.as_bytes(), present(size)?);
        if text.is_null() {
            return copy(size, &(words.len() + 1));
        }
        let length = size.checked_sub(1).ok_or(Code::ERROR_INVALID_SIZE)?.min(words.len());
        // SAFETY: the caller has room for `size` bytes, which is more than `length`.
        unsafe {
            text.copy_from_nonoverlapping(words.as_ptr().cast(), length);
            text.add(length).write(0);
        }
        Ok(())
    }

    fn zeKernelCreate(
        module: ze_module_handle_t, desc: Option<&ze_kernel_desc_t>, kernel: Option<&mut ze_kernel_handle_t>,
    ) {
        // SAFETY: the name is a C string.
        let name = present(unsafe { c_string(tagged(desc)?.pKernelName) })?;
        let created = state.modules.get(module.0)?.kernel(name)?;
        present(kernel).map(|out| out.0 = state.kernels.add(created))
    }

    fn zeKernelDestroy(kernel: ze_kernel_handle_t) {
        state.kernels.remove(kernel.0)
    }

    fn zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) {
        state.kernels.get(kernel.0)?.set_group_size([x, y, z])
    }

    fn zeKernelSetArgumentValue(kernel: ze_kernel_handle_t, index: u32, size: usize, value: *const c_void) {
        // SAFETY: the value is null, or has `size` bytes.
        let value = unsafe { array(value.cast::<u8>(), size) };
        state.kernels.get(kernel.0)?.set_argument(index as usize, size, value, &state.heap)
    }

    fn zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: u32) {
        require(flags < 2 * ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED, Code::ERROR_INVALID_ENUMERATION)?;
        state.kernels.get(kernel.0).map(|kernel| kernel.indirect_access = flags)
    }

    fn zeKernelGetProperties(kernel: ze_kernel_handle_t, properties: Option<&mut ze_kernel_properties_t>) {
        state.kernels.get(kernel.0)?.describe(tagged(properties)?);
        Ok(())
    }

    fn zeKernelSetGlobalOffsetExp(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) {
        state.kernels.get(kernel.0).map(|kernel| kernel.offset = [x, y, z])
    }
}

impl State {
    fn check(&mut self, context: ze_context_handle_t, device: ze_device_handle_t) -> Status {
        self.contexts.get(context.0).and(check_device(device))
    }

    fn allocate(
        &mut self,
        context: ze_context_handle_t,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
        pointer: &mut *mut c_void,
    ) -> Status {
        let address = self.heap.allocate(context, kind, size, alignment)?;
        copy(pointer, &ptr::with_exposed_provenance_mut(address as usize))
    }
}

/// # Safety
/// The pointer must be null or a C string.
unsafe fn c_string<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: passed on to the caller.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

/// # Safety
/// The pointer must be null, or lead to `count` entries.
unsafe fn array<'a, T>(pointer: *const T, count: usize) -> Option<&'a [T]> {
    // SAFETY: passed on to the caller.
    (!pointer.is_null()).then(|| unsafe { slice::from_raw_parts(pointer, count) })
}

/// # Safety
/// The descriptor's pointers must be as the specification says.
unsafe fn build(
    state: &mut State,
    desc: &ze_module_desc_t,
    log: &mut String,
) -> Status<(Image, Recording)> {
    // SAFETY: passed on to the caller.
    let (input, options, constants) = unsafe {
        (
            array(desc.pInputModule, desc.inputSize),
            c_string(desc.pBuildFlags),
            desc.pConstants.as_ref(),
        )
    };
    let input = present(input)?;
    require(!input.is_empty(), Code::ERROR_INVALID_SIZE)?;
    if desc.format == ZE_MODULE_FORMAT_NATIVE {
        return load_native(input).map_err(|error| {
            *log = error.to_string();
            Code::ERROR_INVALID_NATIVE_BINARY
        });
    }
    require(
        desc.format == ZE_MODULE_FORMAT_IL_SPIRV,
        Code::ERROR_INVALID_ENUMERATION,
    )?;

    let mut module = Binary::parse(input).ok_or(Code::ERROR_INVALID_ARGUMENT)?;
    if let Some(constants) = constants.filter(|constants| constants.numConstants != 0) {
        let count = constants.numConstants as usize;
        // SAFETY: both arrays have `count` entries.
        let (ids, values) = present(unsafe {
            array(constants.pConstantIds, count).zip(array(constants.pConstantValues, count))
        })?;
        // `ocloc` takes no specialization constants, so they become the module's defaults.
        module.specialize(|spec_id, size| {
            let (_, value) = ids.iter().zip(values).find(|(id, _)| **id == spec_id)?;
            // SAFETY: each value has the size of its constant's type.
            let bytes = unsafe { array(value.cast::<u8>(), size) }?;
            Some(
                bytes
                    .iter()
                    .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            )
        });
    }
    state.compile(
        &module.to_bytes(),
        &options.unwrap_or_default().to_string_lossy(),
        log,
    )
}

/// The driver's end of [`extension`]. A request that it cannot read gets no reply.
unsafe extern "C" fn exchange(
    request: *const u8,
    size: usize,
    receive: Receive,
    receiver: *mut c_void,
) {
    // SAFETY: the caller passes a slice.
    let Some(Ok(request)) = unsafe { array(request, size) }.map(postcard::from_bytes) else {
        return;
    };
    let reply = with_state(|state| match request {
        Request::ChooseCompiler(prefix) => {
            let found = Compiler::find(prefix.as_deref(), TARGET);
            postcard::to_stdvec(
                &found.map(|compiler| state.compiler.insert(compiler).versions.clone()),
            )
        }
        Request::SetLimits(limits) => {
            state.limits = limits;
            postcard::to_stdvec(&())
        }
        Request::TakeNotes => postcard::to_stdvec(&std::mem::take(&mut state.notes)),
    });
    if let Ok(reply) = reply {
        // SAFETY: the callback and its receiver come from one caller, and the reply outlives the call.
        unsafe { receive(receiver, reply.as_ptr(), reply.len()) };
    }
}
