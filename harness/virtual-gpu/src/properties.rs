//! The properties of the driver, its device and its kernels.
//!
//! The limits are those that Intel's driver gives for the GPU that is emulated.

use zediff_level_zero::sys::*;

use crate::compiler::DriverRelease;
use crate::executable::Kernel;
use crate::payload::PRINTF_BUFFER_BYTES;
use crate::platform::GpuTarget;
use crate::zeinfo::MemoryPlace;

/// This limit is below the hardware's 4 GiB, because the host must hold every allocation.
pub const MAX_ALLOCATION_BYTES: usize = (1 << 31) + (1 << 20);
pub const MAX_ARGUMENT_BYTES: u32 = 2048;
pub const QUEUE_GROUP_COUNT: usize = 1;

const DRIVER_UUID: [u8; 16] = *b"zediff virt. GPU";
const DRIVER_VERSION: u32 = 1;
const INTEL_VENDOR_ID: u32 = 0x8086;
/// A version has its major number in the high word, and its minor number in the low word.
const EXTENSION_VERSION_1_0: u32 = 0x1_0000;

pub fn zero_padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

pub fn extensions() -> [ze_driver_extension_properties_t; 2] {
    [ZE_GLOBAL_OFFSET_EXP_NAME, ZE_FLOAT_ATOMICS_EXT_NAME].map(|name| {
        ze_driver_extension_properties_t {
            name: zero_padded(name),
            version: EXTENSION_VERSION_1_0,
        }
    })
}

pub fn describe_driver(properties: &mut ze_driver_properties_t) {
    properties.uuid = DRIVER_UUID;
    properties.driverVersion = DRIVER_VERSION;
}

pub fn describe_device(properties: &mut ze_device_properties_t, target: GpuTarget) {
    let platform = target.platform();
    *properties = ze_device_properties_t {
        pNext: properties.pNext,
        r#type: ZE_DEVICE_TYPE_GPU,
        vendorId: INTEL_VENDOR_ID,
        deviceId: platform.device_id,
        flags: if platform.is_integrated {
            ZE_DEVICE_PROPERTY_FLAG_INTEGRATED
        } else {
            0
        },
        maxMemAllocSize: MAX_ALLOCATION_BYTES as u64,
        physicalEUSimdWidth: platform.architecture.register_bytes as u32 / 4,
        name: zero_padded(&format!("Virtual {}", target.product())),
        ..Default::default()
    };
}

pub fn describe_compute(properties: &mut ze_device_compute_properties_t, target: GpuTarget) {
    let architecture = target.platform().architecture;
    let sizes = architecture.sub_group_sizes;
    *properties = ze_device_compute_properties_t {
        pNext: properties.pNext,
        maxTotalGroupSize: architecture.max_group_size,
        maxGroupSizeX: architecture.max_group_size,
        maxGroupSizeY: architecture.max_group_size,
        maxGroupSizeZ: architecture.max_group_size,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: architecture.max_slm_bytes,
        numSubGroupSizes: sizes.len() as u32,
        subGroupSizes: std::array::from_fn(|index| sizes.get(index).copied().unwrap_or(0)),
        ..Default::default()
    };
}

pub fn describe_modules(
    properties: &mut ze_device_module_properties_t,
    target: GpuTarget,
    release: DriverRelease,
) {
    let (major, minor) = release.spirv_version();
    let float_flags = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
        | ZE_DEVICE_FP_FLAG_ROUND_TO_INF
        | ZE_DEVICE_FP_FLAG_FMA;
    *properties = ze_device_module_properties_t {
        pNext: properties.pNext,
        spirvVersionSupported: u32::from(major) << 16 | u32::from(minor),
        flags: ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        fp16flags: float_flags,
        fp32flags: float_flags,
        maxArgumentsSize: MAX_ARGUMENT_BYTES,
        printfBufferSize: PRINTF_BUFFER_BYTES as u32,
        ..Default::default()
    };
    if target.platform().has_f64 {
        properties.flags |= ZE_DEVICE_MODULE_FLAG_FP64;
        properties.fp32flags |= ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT;
        properties.fp64flags = properties.fp32flags;
    }
}

pub fn describe_float_atomics(
    properties: &mut ze_float_atomic_ext_properties_t,
    target: GpuTarget,
    release: DriverRelease,
) {
    *properties = ze_float_atomic_ext_properties_t {
        pNext: properties.pNext,
        ..release.float_atomics_of(target)
    };
}

pub fn describe_queue_group(properties: &mut ze_command_queue_group_properties_t) {
    properties.flags =
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    properties.maxMemoryFillPatternSize = 0;
    properties.numQueues = 1;
}

pub fn describe_kernel(properties: &mut ze_kernel_properties_t, kernel: &Kernel) {
    let info = &kernel.info;
    let environment = &info.execution_env;
    let [x, y, z] = environment.required_work_group_size;
    *properties = ze_kernel_properties_t {
        pNext: properties.pNext,
        numKernelArgs: kernel.parameters.len() as u32,
        requiredGroupSizeX: x,
        requiredGroupSizeY: y,
        requiredGroupSizeZ: z,
        requiredSubgroupSize: environment.required_sub_group_size,
        maxSubgroupSize: environment.simd_size,
        maxNumSubgroups: kernel.max_group_size() / environment.simd_size.max(1),
        localMemSize: environment.slm_size,
        privateMemSize: info.thread_memory(MemoryPlace::Global) as u32,
        spillMemSize: info.thread_memory(MemoryPlace::Scratch) as u32,
        ..Default::default()
    };
}
