//! The functions of a driver.
//!
//! Each has its C name, its slot in a table of `ze_ddi.h`, and the minor version of the API that
//! brought it. It calls the driver underneath. A module of the same name puts a function of the
//! same type into that slot.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::types::*;
use super::{Entries, Table};
use crate::in_program::Handle;

macro_rules! functions {
    ($(
        $table:ident[$index:literal] since $since:literal
        $name:ident($($parameter:ident: $type:ty),*);
    )*) => {
        $(
            #[allow(dead_code)]
            pub(crate) mod $name {
                use super::*;
                pub(crate) type Function = unsafe extern "C" fn($($type),*) -> Status;
                pub(super) static NEXT: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(null_mut());

                /// Puts `function` into its slot, if that is in this table.
                pub(crate) fn install(entries: &Entries, function: Function) {
                    entries.set(Table::$table, $index, $since, function as Pointer);
                }

                /// Does as `install`, unless the driver underneath has left the slot empty.
                pub(crate) fn replace(entries: &Entries, function: Function) {
                    if entries.get(Table::$table, $index, $since) != Some(null_mut()) {
                        install(entries, function);
                    }
                }
            }

            #[allow(dead_code)]
            pub(crate) unsafe fn $name($($parameter: $type),*) -> Status {
                let next = $name::NEXT.load(Ordering::Acquire);
                // SAFETY: the pointer is null, or is from the slot of a function of this type.
                let next = unsafe { std::mem::transmute::<Pointer, Option<$name::Function>>(next) };
                match next {
                    // SAFETY: the caller answers for the arguments.
                    Some(function) => unsafe { function($($parameter),*) },
                    None => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                }
            }
        )*

        /// Passes later calls on to the functions that are in this table now.
        pub(crate) fn pass_calls_to(entries: &Entries) {
            $(
                if let Some(function) = entries.get(Table::$table, $index, $since) {
                    $name::NEXT.store(function, Ordering::Release);
                }
            )*
        }

        /// Each function's name, table, slot and version, and the size of each of its parameters.
        #[cfg(test)]
        pub(crate) const FUNCTIONS: &[(&str, Table, usize, u32, &[usize])] = &[$(
            (stringify!($name), Table::$table, $index, $since, &[$(size_of::<$type>()),*])
        ),*];
    };
}

functions! {
    Global[0] since 0 zeInit(flags: u32);
    Global[1] since 10 zeInitDrivers(
        count: *mut u32, drivers: *mut Handle, desc: *const ze_init_driver_type_desc_t
    );
    Driver[0] since 0 zeDriverGet(count: *mut u32, drivers: *mut Handle);
    Driver[1] since 0 zeDriverGetApiVersion(driver: Handle, version: *mut u32);
    Driver[2] since 0 zeDriverGetProperties(driver: Handle, properties: *mut Header);
    Driver[3] since 0 zeDriverGetIpcProperties(driver: Handle, properties: *mut Header);
    Driver[4] since 0 zeDriverGetExtensionProperties(
        driver: Handle, count: *mut u32, to: *mut ze_driver_extension_properties_t
    );
    Driver[5] since 1 zeDriverGetExtensionFunctionAddress(
        driver: Handle, name: Text, function: *mut Pointer
    );
    Driver[6] since 6 zeDriverGetLastErrorDescription(driver: Handle, text: *mut Text);
    Device[0] since 0 zeDeviceGet(driver: Handle, count: *mut u32, devices: *mut Handle);
    Device[1] since 0 zeDeviceGetSubDevices(device: Handle, count: *mut u32, devices: *mut Handle);
    Device[2] since 0 zeDeviceGetProperties(device: Handle, properties: *mut Header);
    Device[3] since 0 zeDeviceGetComputeProperties(device: Handle, properties: *mut Header);
    Device[4] since 0 zeDeviceGetModuleProperties(device: Handle, properties: *mut Header);
    Device[5] since 0 zeDeviceGetCommandQueueGroupProperties(
        device: Handle, count: *mut u32, groups: *mut Header
    );
    Device[6] since 0 zeDeviceGetMemoryProperties(device: Handle, count: *mut u32, to: *mut Header);
    Device[7] since 0 zeDeviceGetMemoryAccessProperties(device: Handle, properties: *mut Header);
    Device[8] since 0 zeDeviceGetCacheProperties(device: Handle, count: *mut u32, to: *mut Header);
    Device[9] since 0 zeDeviceGetImageProperties(device: Handle, properties: *mut Header);
    Device[10] since 0 zeDeviceGetExternalMemoryProperties(device: Handle, properties: *mut Header);
    Device[11] since 0 zeDeviceGetP2PProperties(device: Handle, peer: Handle, to: *mut Header);
    Device[12] since 0 zeDeviceCanAccessPeer(device: Handle, peer: Handle, can_access: *mut u8);
    Device[13] since 0 zeDeviceGetStatus(device: Handle);
    Device[14] since 1 zeDeviceGetGlobalTimestamps(
        device: Handle, on_host: *mut u64, on_device: *mut u64
    );
    Device[17] since 3 zeDevicePciGetPropertiesExt(device: Handle, properties: *mut Header);
    Device[18] since 7 zeDeviceGetRootDevice(device: Handle, root: *mut Handle);
    Context[0] since 0 zeContextCreate(driver: Handle, desc: *const Header, context: *mut Handle);
    Context[1] since 0 zeContextDestroy(context: Handle);
    Context[2] since 0 zeContextGetStatus(context: Handle);
    Context[3] since 0 zeContextSystemBarrier(context: Handle, device: Handle);
    Context[4] since 0 zeContextMakeMemoryResident(
        context: Handle, device: Handle, start: Pointer, size: usize
    );
    Context[5] since 0 zeContextEvictMemory(
        context: Handle, device: Handle, start: Pointer, size: usize
    );
    Context[8] since 1 zeContextCreateEx(
        driver: Handle, desc: *const Header, count: u32, devices: *const Handle,
        context: *mut Handle
    );
    CommandQueue[0] since 0 zeCommandQueueCreate(
        context: Handle, device: Handle, desc: *const ze_command_queue_desc_t, queue: *mut Handle
    );
    CommandQueue[1] since 0 zeCommandQueueDestroy(queue: Handle);
    CommandQueue[2] since 0 zeCommandQueueExecuteCommandLists(
        queue: Handle, count: u32, lists: *const Handle, fence: Handle
    );
    CommandQueue[3] since 0 zeCommandQueueSynchronize(queue: Handle, nanoseconds: u64);
    CommandQueue[4] since 9 zeCommandQueueGetOrdinal(queue: Handle, ordinal: *mut u32);
    CommandQueue[5] since 9 zeCommandQueueGetIndex(queue: Handle, index: *mut u32);
    CommandList[0] since 0 zeCommandListCreate(
        context: Handle, device: Handle, desc: *const ze_command_list_desc_t, list: *mut Handle
    );
    CommandList[1] since 0 zeCommandListCreateImmediate(
        context: Handle, device: Handle, desc: *const ze_command_queue_desc_t, list: *mut Handle
    );
    CommandList[2] since 0 zeCommandListDestroy(list: Handle);
    CommandList[3] since 0 zeCommandListClose(list: Handle);
    CommandList[4] since 0 zeCommandListReset(list: Handle);
    CommandList[5] since 0 zeCommandListAppendWriteGlobalTimestamp(
        list: Handle, to: Pointer, signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[6] since 0 zeCommandListAppendBarrier(
        list: Handle, signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[7] since 0 zeCommandListAppendMemoryRangesBarrier(
        list: Handle, ranges: u32, sizes: Pointer, starts: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[8] since 0 zeCommandListAppendMemoryCopy(
        list: Handle, to: Pointer, from: Pointer, size: usize, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[9] since 0 zeCommandListAppendMemoryFill(
        list: Handle, to: Pointer, pattern: Pointer, pattern_size: usize, size: usize,
        signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[10] since 0 zeCommandListAppendMemoryCopyRegion(
        list: Handle, to: Pointer, to_region: Pointer, to_pitch: u32, to_slice: u32, from: Pointer,
        from_region: Pointer, from_pitch: u32, from_slice: u32, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[11] since 0 zeCommandListAppendMemoryCopyFromContext(
        list: Handle, to: Pointer, context: Handle, from: Pointer, size: usize, signal: Handle,
        count: u32, waits: *const Handle
    );
    CommandList[12] since 0 zeCommandListAppendImageCopy(
        list: Handle, to: Handle, from: Handle, signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[13] since 0 zeCommandListAppendImageCopyRegion(
        list: Handle, to: Handle, from: Handle, to_region: Pointer, from_region: Pointer,
        signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[14] since 0 zeCommandListAppendImageCopyToMemory(
        list: Handle, to: Pointer, from: Handle, region: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[15] since 0 zeCommandListAppendImageCopyFromMemory(
        list: Handle, to: Handle, from: Pointer, region: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[16] since 0 zeCommandListAppendMemoryPrefetch(
        list: Handle, start: Pointer, size: usize
    );
    CommandList[17] since 0 zeCommandListAppendMemAdvise(
        list: Handle, device: Handle, start: Pointer, size: usize, advice: u32
    );
    CommandList[18] since 0 zeCommandListAppendSignalEvent(list: Handle, event: Handle);
    CommandList[19] since 0 zeCommandListAppendWaitOnEvents(
        list: Handle, count: u32, waits: *const Handle
    );
    CommandList[20] since 0 zeCommandListAppendEventReset(list: Handle, event: Handle);
    CommandList[21] since 0 zeCommandListAppendQueryKernelTimestamps(
        list: Handle, length: u32, events: Pointer, to: Pointer, offsets: Pointer, signal: Handle,
        count: u32, waits: *const Handle
    );
    CommandList[22] since 0 zeCommandListAppendLaunchKernel(
        list: Handle, kernel: Handle, groups: *const ze_group_count_t, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[23] since 0 zeCommandListAppendLaunchCooperativeKernel(
        list: Handle, kernel: Handle, groups: *const ze_group_count_t, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[24] since 0 zeCommandListAppendLaunchKernelIndirect(
        list: Handle, kernel: Handle, groups: *const ze_group_count_t, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[25] since 0 zeCommandListAppendLaunchMultipleKernelsIndirect(
        list: Handle, most: u32, kernels: *const Handle, number: Pointer, groups: Pointer,
        signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[26] since 3 zeCommandListAppendImageCopyToMemoryExt(
        list: Handle, to: Pointer, from: Handle, region: Pointer, pitch: u32, slice: u32,
        signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[27] since 3 zeCommandListAppendImageCopyFromMemoryExt(
        list: Handle, to: Handle, from: Pointer, region: Pointer, pitch: u32, slice: u32,
        signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[28] since 6 zeCommandListHostSynchronize(list: Handle, nanoseconds: u64);
    CommandList[29] since 9 zeCommandListGetDeviceHandle(list: Handle, device: *mut Handle);
    CommandList[30] since 9 zeCommandListGetContextHandle(list: Handle, context: *mut Handle);
    CommandList[31] since 9 zeCommandListGetOrdinal(list: Handle, ordinal: *mut u32);
    CommandList[32] since 9 zeCommandListImmediateGetIndex(list: Handle, index: *mut u32);
    CommandList[33] since 9 zeCommandListIsImmediate(list: Handle, is_immediate: *mut u8);
    CommandList[34] since 12 zeCommandListAppendSignalExternalSemaphoreExt(
        list: Handle, length: u32, semaphores: Pointer, values: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[35] since 12 zeCommandListAppendWaitExternalSemaphoreExt(
        list: Handle, length: u32, semaphores: Pointer, values: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[36] since 14 zeCommandListAppendLaunchKernelWithParameters(
        list: Handle, kernel: Handle, groups: *const ze_group_count_t, next: Pointer,
        signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[37] since 14 zeCommandListAppendLaunchKernelWithArguments(
        list: Handle, kernel: Handle, groups: ze_group_count_t, size: ze_group_count_t,
        arguments: *const Pointer, next: Pointer, signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[38] since 16 zeCommandListAppendMemoryCopyWithParameters(
        list: Handle, to: Pointer, from: Pointer, size: usize, next: Pointer, signal: Handle,
        count: u32, waits: *const Handle
    );
    CommandList[39] since 16 zeCommandListAppendMemoryFillWithParameters(
        list: Handle, to: Pointer, pattern: Pointer, pattern_size: usize, size: usize,
        next: Pointer, signal: Handle, count: u32, waits: *const Handle
    );
    CommandList[40] since 16 zeCommandListImmediateAppendCommandListsWithParameters(
        list: Handle, length: u32, lists: *const Handle, next: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandList[45] since 17 zeCommandListBeginGraphCaptureExt(list: Handle, next: Pointer);
    CommandList[46] since 17 zeCommandListBeginCaptureIntoGraphExt(
        list: Handle, graph: Handle, next: Pointer
    );
    CommandList[48] since 17 zeCommandListEndGraphCaptureExt(
        list: Handle, next: Pointer, graph: *mut Handle
    );
    CommandList[51] since 17 zeCommandListAppendHostFunction(
        list: Handle, function: Pointer, data: Pointer, next: Pointer, signal: Handle, count: u32,
        waits: *const Handle
    );
    CommandListExp[1] since 9 zeCommandListImmediateAppendCommandListsExp(
        list: Handle, length: u32, lists: *const Handle, signal: Handle, count: u32,
        waits: *const Handle
    );
    EventPool[0] since 0 zeEventPoolCreate(
        context: Handle, desc: *const ze_event_pool_desc_t, count: u32, devices: *const Handle,
        pool: *mut Handle
    );
    EventPool[1] since 0 zeEventPoolDestroy(pool: Handle);
    EventPool[6] since 9 zeEventPoolGetContextHandle(pool: Handle, context: *mut Handle);
    EventPool[7] since 9 zeEventPoolGetFlags(pool: Handle, flags: *mut u32);
    Event[0] since 0 zeEventCreate(pool: Handle, desc: *const ze_event_desc_t, event: *mut Handle);
    Event[1] since 0 zeEventDestroy(event: Handle);
    Event[2] since 0 zeEventHostSignal(event: Handle);
    Event[3] since 0 zeEventHostSynchronize(event: Handle, nanoseconds: u64);
    Event[4] since 0 zeEventQueryStatus(event: Handle);
    Event[5] since 0 zeEventHostReset(event: Handle);
    Event[6] since 0 zeEventQueryKernelTimestamp(
        event: Handle, to: *mut ze_kernel_timestamp_result_t
    );
    Event[8] since 9 zeEventGetEventPool(event: Handle, pool: *mut Handle);
    Event[9] since 9 zeEventGetSignalScope(event: Handle, scope: *mut u32);
    Event[10] since 9 zeEventGetWaitScope(event: Handle, scope: *mut u32);
    EventExp[0] since 2 zeEventQueryTimestampsExp(
        event: Handle, device: Handle, count: *mut u32, to: *mut ze_kernel_timestamp_result_t
    );
    Fence[0] since 0 zeFenceCreate(queue: Handle, desc: *const ze_fence_desc_t, fence: *mut Handle);
    Fence[1] since 0 zeFenceDestroy(fence: Handle);
    Fence[2] since 0 zeFenceHostSynchronize(fence: Handle, nanoseconds: u64);
    Fence[3] since 0 zeFenceQueryStatus(fence: Handle);
    Fence[4] since 0 zeFenceReset(fence: Handle);
    Mem[0] since 0 zeMemAllocShared(
        context: Handle, device_desc: *const Header, host_desc: *const Header, size: usize,
        alignment: usize, device: Handle, start: *mut Pointer
    );
    Mem[1] since 0 zeMemAllocDevice(
        context: Handle, desc: *const Header, size: usize, alignment: usize, device: Handle,
        start: *mut Pointer
    );
    Mem[2] since 0 zeMemAllocHost(
        context: Handle, desc: *const Header, size: usize, alignment: usize, start: *mut Pointer
    );
    Mem[3] since 0 zeMemFree(context: Handle, start: Pointer);
    Mem[4] since 0 zeMemGetAllocProperties(
        context: Handle, address: Pointer, to: *mut ze_memory_allocation_properties_t,
        device: *mut Handle
    );
    Mem[5] since 0 zeMemGetAddressRange(
        context: Handle, address: Pointer, start: *mut Pointer, size: *mut usize
    );
    Mem[9] since 3 zeMemFreeExt(context: Handle, desc: *const Header, start: Pointer);
    Module[0] since 0 zeModuleCreate(
        context: Handle, device: Handle, desc: *const ze_module_desc_t, module: *mut Handle,
        log: *mut Handle
    );
    Module[1] since 0 zeModuleDestroy(module: Handle);
    Module[2] since 0 zeModuleDynamicLink(count: u32, modules: *const Handle, log: *mut Handle);
    Module[3] since 0 zeModuleGetNativeBinary(module: Handle, size: *mut usize, binary: *mut u8);
    Module[4] since 0 zeModuleGetGlobalPointer(
        module: Handle, name: Text, size: *mut usize, start: *mut Pointer
    );
    Module[5] since 0 zeModuleGetKernelNames(module: Handle, count: *mut u32, names: *mut Text);
    Module[6] since 0 zeModuleGetProperties(module: Handle, to: *mut ze_module_properties_t);
    Image[1] since 0 zeImageCreate(
        context: Handle, device: Handle, desc: *const ze_image_desc_t, image: *mut Handle
    );
    Image[2] since 0 zeImageDestroy(image: Handle);
    Sampler[0] since 0 zeSamplerCreate(
        context: Handle, device: Handle, desc: *const ze_sampler_desc_t, sampler: *mut Handle
    );
    Sampler[1] since 0 zeSamplerDestroy(sampler: Handle);
    ModuleBuildLog[0] since 0 zeModuleBuildLogDestroy(log: Handle);
    ModuleBuildLog[1] since 0 zeModuleBuildLogGetString(
        log: Handle, size: *mut usize, text: *mut u8
    );
    Kernel[0] since 0 zeKernelCreate(
        module: Handle, desc: *const ze_kernel_desc_t, kernel: *mut Handle
    );
    Kernel[1] since 0 zeKernelDestroy(kernel: Handle);
    Kernel[2] since 0 zeKernelSetCacheConfig(kernel: Handle, flags: u32);
    Kernel[3] since 0 zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32);
    Kernel[4] since 0 zeKernelSuggestGroupSize(
        kernel: Handle, global_x: u32, global_y: u32, global_z: u32, x: *mut u32, y: *mut u32,
        z: *mut u32
    );
    Kernel[5] since 0 zeKernelSuggestMaxCooperativeGroupCount(kernel: Handle, count: *mut u32);
    Kernel[6] since 0 zeKernelSetArgumentValue(
        kernel: Handle, index: u32, size: usize, value: *const u8
    );
    Kernel[7] since 0 zeKernelSetIndirectAccess(kernel: Handle, flags: u32);
    Kernel[8] since 0 zeKernelGetIndirectAccess(kernel: Handle, flags: *mut u32);
    Kernel[9] since 0 zeKernelGetSourceAttributes(kernel: Handle, size: *mut u32, to: *mut *mut u8);
    Kernel[10] since 0 zeKernelGetProperties(kernel: Handle, properties: *mut Header);
    Kernel[11] since 0 zeKernelGetName(kernel: Handle, size: *mut usize, name: *mut u8);
    KernelExp[0] since 1 zeKernelSetGlobalOffsetExp(kernel: Handle, x: u32, y: u32, z: u32);
}
