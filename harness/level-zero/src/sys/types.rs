//! The handles, constants and structures of `ze_api.h`.

use std::ffi::{c_char, c_void};

/// Declares opaque handles. The null handle is 0, which is the default.
macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    ze_driver_handle_t
    ze_device_handle_t
    ze_context_handle_t
    ze_command_queue_handle_t
    ze_command_list_handle_t
    ze_fence_handle_t
    ze_event_pool_handle_t
    ze_event_handle_t
    ze_module_handle_t
    ze_module_build_log_handle_t
    ze_kernel_handle_t
    ze_image_handle_t
    ze_sampler_handle_t
}

/// Declares constants, and lists them for the test against the header.
macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub const $name: u32 = $value;)*
        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    ZE_API_VERSION_1_4 = 0x1_0004;
    ZE_STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10;
    ZE_STRUCTURE_TYPE_EVENT_DESC = 0x11;
    ZE_STRUCTURE_TYPE_FENCE_DESC = 0x12;
    ZE_FENCE_FLAG_SIGNALED = 1;
    ZE_INIT_FLAG_GPU_ONLY = 1;
    ZE_INIT_DRIVER_TYPE_FLAG_GPU = 1;
    ZE_DEVICE_TYPE_GPU = 1;
    ZE_DEVICE_PROPERTY_FLAG_INTEGRATED = 1;
    ZE_DEVICE_MODULE_FLAG_FP16 = 1;
    ZE_DEVICE_MODULE_FLAG_FP64 = 2;
    ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS = 4;
    ZE_DEVICE_FP_FLAG_DENORM = 1;
    ZE_DEVICE_FP_FLAG_INF_NAN = 2;
    ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST = 4;
    ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO = 8;
    ZE_DEVICE_FP_FLAG_ROUND_TO_INF = 16;
    ZE_DEVICE_FP_FLAG_FMA = 32;
    ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT = 64;
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE = 1;
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD = 2;
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX = 4;
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE = 0x1_0000;
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD = 0x2_0000;
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX = 0x4_0000;
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1;
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY = 2;
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS = 4;
    ZE_MEMORY_ACCESS_CAP_FLAG_RW = 1;
    ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC = 2;
    ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS = 1;
    ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS = 2;
    ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE = 1;
    ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE = 2;
    ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2;
    ZE_MODULE_FORMAT_IL_SPIRV = 0;
    ZE_MODULE_FORMAT_NATIVE = 1;
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST = 1;
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 2;
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED = 4;
    ZE_IMAGE_FLAG_KERNEL_WRITE = 1;
    ZE_IMAGE_TYPE_1D = 0;
    ZE_IMAGE_TYPE_1DARRAY = 1;
    ZE_IMAGE_TYPE_2D = 2;
    ZE_IMAGE_TYPE_2DARRAY = 3;
    ZE_IMAGE_TYPE_3D = 4;
    ZE_IMAGE_FORMAT_LAYOUT_8 = 0;
    ZE_IMAGE_FORMAT_LAYOUT_16 = 1;
    ZE_IMAGE_FORMAT_LAYOUT_32 = 2;
    ZE_IMAGE_FORMAT_LAYOUT_8_8 = 3;
    ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 = 4;
    ZE_IMAGE_FORMAT_LAYOUT_16_16 = 5;
    ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 = 6;
    ZE_IMAGE_FORMAT_LAYOUT_32_32 = 7;
    ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 = 8;
    ZE_IMAGE_FORMAT_TYPE_UINT = 0;
    ZE_IMAGE_FORMAT_TYPE_SINT = 1;
    ZE_IMAGE_FORMAT_TYPE_UNORM = 2;
    ZE_IMAGE_FORMAT_TYPE_SNORM = 3;
    ZE_IMAGE_FORMAT_TYPE_FLOAT = 4;
    ZE_IMAGE_FORMAT_SWIZZLE_R = 0;
    ZE_IMAGE_FORMAT_SWIZZLE_G = 1;
    ZE_IMAGE_FORMAT_SWIZZLE_B = 2;
    ZE_IMAGE_FORMAT_SWIZZLE_A = 3;
    ZE_IMAGE_FORMAT_SWIZZLE_0 = 4;
    ZE_IMAGE_FORMAT_SWIZZLE_1 = 5;
    ZE_SAMPLER_ADDRESS_MODE_NONE = 0;
    ZE_SAMPLER_ADDRESS_MODE_REPEAT = 1;
    ZE_SAMPLER_ADDRESS_MODE_CLAMP = 2;
    ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER = 3;
    ZE_SAMPLER_ADDRESS_MODE_MIRROR = 4;
    ZE_SAMPLER_FILTER_MODE_NEAREST = 0;
    ZE_SAMPLER_FILTER_MODE_LINEAR = 1;
    ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES = 0x1;
    ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES = 0x2;
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 0x3;
    ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES = 0x4;
    ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES = 0x5;
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES = 0x6;
    ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES = 0x7;
    ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES = 0x8;
    ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES = 0x9;
    ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES = 0xa;
    ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES = 0xb;
    ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES = 0xc;
    ZE_STRUCTURE_TYPE_CONTEXT_DESC = 0xd;
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC = 0xe;
    ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC = 0xf;
    ZE_STRUCTURE_TYPE_IMAGE_DESC = 0x13;
    ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC = 0x15;
    ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC = 0x16;
    ZE_STRUCTURE_TYPE_MODULE_DESC = 0x1b;
    ZE_STRUCTURE_TYPE_KERNEL_DESC = 0x1d;
    ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES = 0x1e;
    ZE_STRUCTURE_TYPE_SAMPLER_DESC = 0x1f;
    ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES = 0x21;
    ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES = 0x1_0003;
    ZE_STRUCTURE_TYPE_EU_COUNT_EXT = 0x1_0005;
    ZE_STRUCTURE_TYPE_SRGB_EXT_DESC = 0x1_0006;
    ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES = 0x1_0008;
    ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES = 0x1_0009;
    ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT = 0x1_000f;
    ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES = 0x1_0013;
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 = 0x2_0006;
    ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC = 0x2_0021;
}

pub const ZE_GLOBAL_OFFSET_EXP_NAME: &str = "ZE_experimental_global_offset";
pub const ZE_FLOAT_ATOMICS_EXT_NAME: &str = "ZE_extension_float_atomics";
pub const ZE_SRGB_EXT_NAME: &str = "ZE_extension_srgb";

/// A structure that starts with `stype` and `pNext`. Its `Default` has the right `stype`, and zeros
/// elsewhere.
pub trait Tagged: Copy + Default {
    /// Whether `stype` is the one that belongs to this structure.
    fn is_well_tagged(&self) -> bool;
}

/// How Rust lays out a structure, for the test against the header.
#[cfg(test)]
pub(super) struct StructLayout {
    pub name: &'static str,
    pub size: usize,
    pub fields: Vec<FieldLayout>,
}

#[cfg(test)]
pub(super) struct FieldLayout {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
}

/// Declares C structures. A name followed by `: TAG` also gets the fields `stype` and `pNext`.
macro_rules! structures {
    ($($name:ident $(: $tag:ident)? { $($field:ident: $ty:ty),* $(,)? })*) => {
        $(structures!(@define $name $($tag)? { $($field: $ty),* });)*

        #[cfg(test)]
        pub(super) fn layouts() -> Vec<StructLayout> {
            vec![$(StructLayout {
                name: stringify!($name),
                size: size_of::<$name>(),
                fields: vec![$(FieldLayout {
                    name: stringify!($field),
                    offset: std::mem::offset_of!($name, $field),
                    size: size_of::<$ty>(),
                }),*],
            }),*]
        }
    };
    (@define $name:ident { $($field:ident: $ty:ty),* }) => {
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name { $(pub $field: $ty),* }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is made of integers and raw pointers.
                unsafe { std::mem::zeroed() }
            }
        }
    };
    (@define $name:ident $tag:ident { $($field:ident: $ty:ty),* }) => {
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name { pub stype: u32, pub pNext: *mut c_void, $(pub $field: $ty),* }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is made of integers and raw pointers.
                Self { stype: $tag, ..unsafe { std::mem::zeroed() } }
            }
        }

        impl Tagged for $name {
            fn is_well_tagged(&self) -> bool {
                self.stype == $tag
            }
        }
    };
}

structures! {
    ze_init_driver_type_desc_t: ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC { flags: u32 }
    ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES {
        uuid: [u8; 16],
        driverVersion: u32,
    }
    ze_driver_extension_properties_t { name: [u8; 256], version: u32 }
    ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES {
        r#type: u32,
        vendorId: u32,
        deviceId: u32,
        flags: u32,
        subdeviceId: u32,
        coreClockRate: u32,
        maxMemAllocSize: u64,
        maxHardwareContexts: u32,
        maxCommandQueuePriority: u32,
        numThreadsPerEU: u32,
        physicalEUSimdWidth: u32,
        numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32,
        numSlices: u32,
        timerResolution: u64,
        timestampValidBits: u32,
        kernelTimestampValidBits: u32,
        uuid: [u8; 16],
        name: [u8; 256],
    }
    ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        maxTotalGroupSize: u32,
        maxGroupSizeX: u32,
        maxGroupSizeY: u32,
        maxGroupSizeZ: u32,
        maxGroupCountX: u32,
        maxGroupCountY: u32,
        maxGroupCountZ: u32,
        maxSharedLocalMemory: u32,
        numSubGroupSizes: u32,
        subGroupSizes: [u32; 8],
    }
    ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES {
        spirvVersionSupported: u32,
        flags: u32,
        fp16flags: u32,
        fp32flags: u32,
        fp64flags: u32,
        maxArgumentsSize: u32,
        printfBufferSize: u32,
        nativeKernelSupported: [u8; 16],
    }
    ze_float_atomic_ext_properties_t: ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES {
        fp16Flags: u32,
        fp32Flags: u32,
        fp64Flags: u32,
    }
    ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        flags: u32,
        maxMemoryFillPatternSize: usize,
        numQueues: u32,
    }
    ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES {
        flags: u32,
        maxClockRate: u32,
        maxBusWidth: u32,
        totalSize: u64,
        name: [u8; 256],
    }
    ze_device_memory_access_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES {
        hostAllocCapabilities: u32,
        deviceAllocCapabilities: u32,
        sharedSingleDeviceAllocCapabilities: u32,
        sharedCrossDeviceAllocCapabilities: u32,
        sharedSystemAllocCapabilities: u32,
    }
    ze_device_cache_properties_t: ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES {
        flags: u32,
        cacheSize: usize,
    }
    ze_device_image_properties_t: ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES {
        maxImageDims1D: u32,
        maxImageDims2D: u32,
        maxImageDims3D: u32,
        maxImageBufferSize: u64,
        maxImageArraySlices: u32,
        maxSamplers: u32,
        maxReadImageArgs: u32,
        maxWriteImageArgs: u32,
    }
    ze_device_external_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES {
        memoryAllocationImportTypes: u32,
        memoryAllocationExportTypes: u32,
        imageImportTypes: u32,
        imageExportTypes: u32,
    }
    ze_pci_ext_properties_t: ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES {
        address: [u32; 4],
        maxSpeed: [i64; 2],
    }
    ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC { flags: u32 }
    ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        ordinal: u32,
        index: u32,
        flags: u32,
        mode: u32,
        priority: u32,
    }
    ze_command_list_desc_t: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC {
        commandQueueGroupOrdinal: u32,
        flags: u32,
    }
    ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC { flags: u32, count: u32 }
    ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC { index: u32, signal: u32, wait: u32 }
    ze_fence_desc_t: ZE_STRUCTURE_TYPE_FENCE_DESC { flags: u32 }
    ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC { flags: u32, ordinal: u32 }
    ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC { flags: u32 }
    ze_module_constants_t {
        numConstants: u32,
        pConstantIds: *const u32,
        pConstantValues: *const *const c_void,
    }
    ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC {
        format: u32,
        inputSize: usize,
        pInputModule: *const u8,
        pBuildFlags: *const c_char,
        pConstants: *const ze_module_constants_t,
    }
    ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC { flags: u32, pKernelName: *const c_char }
    ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES {
        numKernelArgs: u32,
        requiredGroupSizeX: u32,
        requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32,
        requiredNumSubGroups: u32,
        requiredSubgroupSize: u32,
        maxSubgroupSize: u32,
        maxNumSubgroups: u32,
        localMemSize: u32,
        privateMemSize: u32,
        spillMemSize: u32,
        uuid: [u8; 32],
    }
    ze_image_format_t { layout: u32, r#type: u32, x: u32, y: u32, z: u32, w: u32 }
    ze_image_desc_t: ZE_STRUCTURE_TYPE_IMAGE_DESC {
        flags: u32,
        r#type: u32,
        format: ze_image_format_t,
        width: u64,
        height: u32,
        depth: u32,
        arraylevels: u32,
        miplevels: u32,
    }
    ze_srgb_ext_desc_t: ZE_STRUCTURE_TYPE_SRGB_EXT_DESC { sRGB: u8 }
    ze_image_region_t {
        originX: u32,
        originY: u32,
        originZ: u32,
        width: u32,
        height: u32,
        depth: u32,
    }
    ze_sampler_desc_t: ZE_STRUCTURE_TYPE_SAMPLER_DESC {
        addressMode: u32,
        filterMode: u32,
        isNormalized: u8,
    }
    ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
}
