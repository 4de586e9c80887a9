//! The C functions of the API, and the table of those that zediff itself calls.
//!
//! Each function trusts its pointers as far as the specification obliges callers, and checks the
//! rest.

#![allow(non_snake_case)]

/// Defines C functions that return a `ze_result_t`. Each body evaluates to a `ZeResult`, and runs
/// with the driver's state locked and bound to the name before the semicolon.
macro_rules! entry_points {
    ($state:ident; $(fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        pub unsafe extern "C" fn $name($($parameter: $ty),*) -> zediff_level_zero::Code {
            #[allow(unused_variables)]
            let body = |$state: &mut crate::driver::state::State| $body;
            match body(&mut crate::driver::state::lock_state()) {
                Ok(()) => zediff_level_zero::Code::SUCCESS,
                Err(code) => code,
            }
        }
    )*};
}

mod device;
pub mod events;
mod exchange;
mod memory;
mod module;
pub mod queue;

use zediff_level_zero::sys::Api;

pub static API: Api = Api {
    zeInit: Some(device::zeInit),
    zeInitDrivers: Some(device::zeInitDrivers),
    zeDriverGet: Some(device::zeDriverGet),
    zeDriverGetApiVersion: Some(device::zeDriverGetApiVersion),
    zeDriverGetProperties: Some(device::zeDriverGetProperties),
    zeDriverGetExtensionProperties: Some(device::zeDriverGetExtensionProperties),
    zeDriverGetExtensionFunctionAddress: Some(device::zeDriverGetExtensionFunctionAddress),
    zeDeviceGet: Some(device::zeDeviceGet),
    zeDeviceGetProperties: Some(device::zeDeviceGetProperties),
    zeDeviceGetComputeProperties: Some(device::zeDeviceGetComputeProperties),
    zeDeviceGetModuleProperties: Some(device::zeDeviceGetModuleProperties),
    zeDeviceGetCommandQueueGroupProperties: Some(device::zeDeviceGetCommandQueueGroupProperties),
    zeContextCreate: Some(memory::zeContextCreate),
    zeContextDestroy: Some(memory::zeContextDestroy),
    zeContextMakeMemoryResident: Some(memory::zeContextMakeMemoryResident),
    zeCommandQueueCreate: Some(queue::zeCommandQueueCreate),
    zeCommandQueueDestroy: Some(queue::zeCommandQueueDestroy),
    zeCommandQueueExecuteCommandLists: Some(queue::zeCommandQueueExecuteCommandLists),
    zeCommandQueueSynchronize: Some(events::zeCommandQueueSynchronize),
    zeCommandListCreate: Some(queue::zeCommandListCreate),
    zeCommandListDestroy: Some(queue::zeCommandListDestroy),
    zeCommandListClose: Some(queue::zeCommandListClose),
    zeCommandListReset: Some(queue::zeCommandListReset),
    zeCommandListAppendBarrier: Some(queue::zeCommandListAppendBarrier),
    zeCommandListAppendMemoryCopy: Some(queue::zeCommandListAppendMemoryCopy),
    zeCommandListAppendLaunchKernel: Some(queue::zeCommandListAppendLaunchKernel),
    zeMemAllocShared: Some(memory::zeMemAllocShared),
    zeMemAllocDevice: Some(memory::zeMemAllocDevice),
    zeMemAllocHost: Some(memory::zeMemAllocHost),
    zeMemFree: Some(memory::zeMemFree),
    zeModuleCreate: Some(module::zeModuleCreate),
    zeModuleDestroy: Some(module::zeModuleDestroy),
    zeModuleGetNativeBinary: Some(module::zeModuleGetNativeBinary),
    zeModuleGetKernelNames: Some(module::zeModuleGetKernelNames),
    zeModuleBuildLogDestroy: Some(module::zeModuleBuildLogDestroy),
    zeModuleBuildLogGetString: Some(module::zeModuleBuildLogGetString),
    zeKernelCreate: Some(module::zeKernelCreate),
    zeKernelDestroy: Some(module::zeKernelDestroy),
    zeKernelSetGroupSize: Some(module::zeKernelSetGroupSize),
    zeKernelSetArgumentValue: Some(module::zeKernelSetArgumentValue),
    zeKernelSetIndirectAccess: Some(module::zeKernelSetIndirectAccess),
    zeKernelGetProperties: Some(module::zeKernelGetProperties),
    zeKernelSetGlobalOffsetExp: Some(module::zeKernelSetGlobalOffsetExp),
};
