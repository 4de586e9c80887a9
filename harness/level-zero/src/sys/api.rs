//! The functions, and the place of each in the tables through which a loader reaches a driver
//! (`ze_ddi.h`).

use std::ffi::{c_char, c_void};

use super::declare::declare_functions;
use super::types::*;
use crate::{Code, Error, Result};

/// One of a driver's tables of functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Global,
    Driver,
    Device,
    Context,
    CommandQueue,
    CommandList,
    Mem,
    Module,
    ModuleBuildLog,
    Kernel,
    KernelExp,
}

/// A function that a driver has, and the table and the index at which a loader expects it.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub table: Table,
    pub index: usize,
    pub function: *const c_void,
}

/// Declares [`Api`], which can also list its functions for a loader.
macro_rules! api {
    ($($table:ident[$index:literal] $name:ident $parameters:tt;)*) => {
        declare_functions! {
            /// The functions of a loader or of a driver. `None` stands for one that it lacks.
            Api: $($table[$index] $name $parameters;)*
        }

        impl Api {
            /// The functions that are present.
            pub fn slots(&self) -> impl Iterator<Item = Slot> {
                let slots = [$(
                    self.$name.map(|function| Slot {
                        table: Table::$table,
                        index: $index,
                        function: function as *const c_void,
                    })
                ),*];
                slots.into_iter().flatten()
            }
        }
    };
}

api! {
    Global[0] zeInit(flags: u32);
    Global[1] zeInitDrivers(
        count: Option<&mut u32>,
        drivers: *mut ze_driver_handle_t,
        desc: Option<&mut ze_init_driver_type_desc_t>,
    );

    Driver[0] zeDriverGet(count: Option<&mut u32>, drivers: *mut ze_driver_handle_t);
    Driver[1] zeDriverGetApiVersion(driver: ze_driver_handle_t, version: Option<&mut u32>);
    Driver[2] zeDriverGetProperties(
        driver: ze_driver_handle_t,
        properties: Option<&mut ze_driver_properties_t>,
    );
    Driver[4] zeDriverGetExtensionProperties(
        driver: ze_driver_handle_t,
        count: Option<&mut u32>,
        extensions: *mut ze_driver_extension_properties_t,
    );
    Driver[5] zeDriverGetExtensionFunctionAddress(
        driver: ze_driver_handle_t,
        name: *const c_char,
        function: Option<&mut *mut c_void>,
    );

    Device[0] zeDeviceGet(
        driver: ze_driver_handle_t,
        count: Option<&mut u32>,
        devices: *mut ze_device_handle_t,
    );
    Device[2] zeDeviceGetProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_properties_t>,
    );
    Device[3] zeDeviceGetComputeProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_compute_properties_t>,
    );
    Device[4] zeDeviceGetModuleProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_module_properties_t>,
    );
    Device[5] zeDeviceGetCommandQueueGroupProperties(
        device: ze_device_handle_t,
        count: Option<&mut u32>,
        groups: *mut ze_command_queue_group_properties_t,
    );

    Context[0] zeContextCreate(
        driver: ze_driver_handle_t,
        desc: Option<&ze_context_desc_t>,
        context: Option<&mut ze_context_handle_t>,
    );
    Context[1] zeContextDestroy(context: ze_context_handle_t);
    Context[4] zeContextMakeMemoryResident(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        pointer: *mut c_void,
        size: usize,
    );

    CommandQueue[0] zeCommandQueueCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_command_queue_desc_t>,
        queue: Option<&mut ze_command_queue_handle_t>,
    );
    CommandQueue[1] zeCommandQueueDestroy(queue: ze_command_queue_handle_t);
    CommandQueue[2] zeCommandQueueExecuteCommandLists(
        queue: ze_command_queue_handle_t,
        count: u32,
        lists: *mut ze_command_list_handle_t,
        fence: ze_fence_handle_t,
    );
    CommandQueue[3] zeCommandQueueSynchronize(queue: ze_command_queue_handle_t, nanoseconds: u64);

    CommandList[0] zeCommandListCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_command_list_desc_t>,
        list: Option<&mut ze_command_list_handle_t>,
    );
    CommandList[2] zeCommandListDestroy(list: ze_command_list_handle_t);
    CommandList[3] zeCommandListClose(list: ze_command_list_handle_t);
    CommandList[4] zeCommandListReset(list: ze_command_list_handle_t);
    CommandList[6] zeCommandListAppendBarrier(
        list: ze_command_list_handle_t,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    );
    CommandList[8] zeCommandListAppendMemoryCopy(
        list: ze_command_list_handle_t,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    );
    CommandList[22] zeCommandListAppendLaunchKernel(
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        groups: Option<&ze_group_count_t>,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    );

    Mem[0] zeMemAllocShared(
        context: ze_context_handle_t,
        device_desc: Option<&ze_device_mem_alloc_desc_t>,
        host_desc: Option<&ze_host_mem_alloc_desc_t>,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        pointer: Option<&mut *mut c_void>,
    );
    Mem[1] zeMemAllocDevice(
        context: ze_context_handle_t,
        desc: Option<&ze_device_mem_alloc_desc_t>,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        pointer: Option<&mut *mut c_void>,
    );
    Mem[2] zeMemAllocHost(
        context: ze_context_handle_t,
        desc: Option<&ze_host_mem_alloc_desc_t>,
        size: usize,
        alignment: usize,
        pointer: Option<&mut *mut c_void>,
    );
    Mem[3] zeMemFree(context: ze_context_handle_t, pointer: *mut c_void);

    Module[0] zeModuleCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_module_desc_t>,
        module: Option<&mut ze_module_handle_t>,
        log: Option<&mut ze_module_build_log_handle_t>,
    );
    Module[1] zeModuleDestroy(module: ze_module_handle_t);
    Module[3] zeModuleGetNativeBinary(
        module: ze_module_handle_t,
        size: Option<&mut usize>,
        binary: *mut u8,
    );
    Module[5] zeModuleGetKernelNames(
        module: ze_module_handle_t,
        count: Option<&mut u32>,
        names: *mut *const c_char,
    );

    ModuleBuildLog[0] zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t);
    ModuleBuildLog[1] zeModuleBuildLogGetString(
        log: ze_module_build_log_handle_t,
        size: Option<&mut usize>,
        text: *mut c_char,
    );

    Kernel[0] zeKernelCreate(
        module: ze_module_handle_t,
        desc: Option<&ze_kernel_desc_t>,
        kernel: Option<&mut ze_kernel_handle_t>,
    );
    Kernel[1] zeKernelDestroy(kernel: ze_kernel_handle_t);
    Kernel[3] zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32);
    Kernel[6] zeKernelSetArgumentValue(
        kernel: ze_kernel_handle_t,
        index: u32,
        size: usize,
        value: *const c_void,
    );
    Kernel[7] zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: u32);
    Kernel[10] zeKernelGetProperties(
        kernel: ze_kernel_handle_t,
        properties: Option<&mut ze_kernel_properties_t>,
    );

    KernelExp[0] zeKernelSetGlobalOffsetExp(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32);
}
