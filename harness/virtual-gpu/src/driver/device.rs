//! What the driver and its device say of themselves. The limits are those that Intel's driver gives for a Tiger Lake.

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::{Status, require};
use crate::dispatch::MAX_LOCAL_BYTES;

pub const DRIVER: ze_driver_handle_t = ze_driver_handle_t(1);
pub const DEVICE: ze_device_handle_t = ze_device_handle_t(2);

pub const MAX_GROUP_SIZE: u32 = 512;
/// Less than the hardware's 4 GiB, since the host holds all of it.
pub const MAX_ALLOCATION: usize = (1 << 31) + (1 << 20);
const NAME: &str = "Virtual Tiger Lake";
const INTEL: u32 = 0x8086;

pub fn check_driver(driver: ze_driver_handle_t) -> Status {
    require(driver == DRIVER, Code::ERROR_INVALID_NULL_HANDLE)
}

pub fn check_device(device: ze_device_handle_t) -> Status {
    require(device == DEVICE, Code::ERROR_INVALID_NULL_HANDLE)
}

fn c_text<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

pub fn extensions() -> [ze_driver_extension_properties_t; 2] {
    [ZE_GLOBAL_OFFSET_EXP_NAME, ZE_FLOAT_ATOMICS_EXT_NAME].map(|name| {
        ze_driver_extension_properties_t {
            name: c_text(name),
            version: 0x1_0000,
        }
    })
}

pub fn describe(out: &mut ze_device_properties_t) {
    *out = ze_device_properties_t {
        pNext: out.pNext,
        r#type: ZE_DEVICE_TYPE_GPU,
        vendorId: INTEL,
        flags: ZE_DEVICE_PROPERTY_FLAG_INTEGRATED,
        maxMemAllocSize: MAX_ALLOCATION as u64,
        physicalEUSimdWidth: 8,
        name: c_text(NAME),
        ..Default::default()
    };
}

pub fn describe_compute(out: &mut ze_device_compute_properties_t) {
    *out = ze_device_compute_properties_t {
        pNext: out.pNext,
        maxTotalGroupSize: MAX_GROUP_SIZE,
        maxGroupSizeX: MAX_GROUP_SIZE,
        maxGroupSizeY: MAX_GROUP_SIZE,
        maxGroupSizeZ: MAX_GROUP_SIZE,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: MAX_LOCAL_BYTES,
        numSubGroupSizes: 3,
        subGroupSizes: [8, 16, 32, 0, 0, 0, 0, 0],
        ..Default::default()
    };
}

pub fn describe_modules(out: &mut ze_device_module_properties_t) {
    let floats = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
        | ZE_DEVICE_FP_FLAG_ROUND_TO_INF
        | ZE_DEVICE_FP_FLAG_FMA;
    *out = ze_device_module_properties_t {
        pNext: out.pNext,
        spirvVersionSupported: 0x1_0002,
        flags: ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        fp16flags: floats,
        fp32flags: floats,
        maxArgumentsSize: 2048,
        ..Default::default()
    };
}

pub fn describe_queues(out: &mut ze_command_queue_group_properties_t) {
    out.flags =
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    (out.maxMemoryFillPatternSize, out.numQueues) = (0, 1);
}
