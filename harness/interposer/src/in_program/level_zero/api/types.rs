//! The constants and structures of `ze_api.h` that the library uses.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

pub(crate) type Status = u32;
pub(crate) type Pointer = *mut c_void;
pub(crate) type Text = *const c_char;

macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub(crate) const $name: u32 = $value;)*
        #[cfg(test)]
        pub(crate) const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    ZE_RESULT_SUCCESS = 0;
    ZE_RESULT_NOT_READY = 1;
    ZE_RESULT_ERROR_DEVICE_LOST = 0x7000_0001;
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002;
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 0x7000_0003;
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE = 0x7000_0004;
    ZE_RESULT_ERROR_MODULE_LINK_FAILURE = 0x7000_0005;
    ZE_RESULT_ERROR_UNINITIALIZED = 0x7800_0001;
    ZE_RESULT_ERROR_UNSUPPORTED_VERSION = 0x7800_0002;
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003;
    ZE_RESULT_ERROR_INVALID_ARGUMENT = 0x7800_0004;
    ZE_RESULT_ERROR_INVALID_NULL_HANDLE = 0x7800_0005;
    ZE_RESULT_ERROR_INVALID_NULL_POINTER = 0x7800_0007;
    ZE_RESULT_ERROR_INVALID_SIZE = 0x7800_0008;
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE = 0x7800_0009;
    ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT = 0x7800_000a;
    ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT = 0x7800_000b;
    ZE_RESULT_ERROR_INVALID_ENUMERATION = 0x7800_000c;
    ZE_RESULT_ERROR_INVALID_GLOBAL_NAME = 0x7800_0010;
    ZE_RESULT_ERROR_INVALID_KERNEL_NAME = 0x7800_0011;
    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION = 0x7800_0013;
    ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION = 0x7800_0014;
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 0x7800_0015;
    ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED = 0x7800_0018;
    ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE = 0x7800_0019;
    ZE_RESULT_ERROR_UNKNOWN = 0x7fff_fffe;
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
    ZE_STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10;
    ZE_STRUCTURE_TYPE_EVENT_DESC = 0x11;
    ZE_STRUCTURE_TYPE_FENCE_DESC = 0x12;
    ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC = 0x15;
    ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC = 0x16;
    ZE_STRUCTURE_TYPE_MODULE_DESC = 0x1b;
    ZE_STRUCTURE_TYPE_KERNEL_DESC = 0x1d;
    ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES = 0x1e;
    ZE_STRUCTURE_TYPE_SRGB_EXT_DESC = 0x1_0006;
    ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES = 0x1_0008;
    ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC = 0x1_000a;
    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC = 0x1_0016;
    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC = 0x2_0001;
    ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC = 0x2_0002;
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 = 0x2_0006;
    ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC = 0x2_0014;
    ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC = 0x2_0016;
    ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC = 0x2_0021;
    ZE_INIT_FLAG_GPU_ONLY = 1;
    ZE_INIT_DRIVER_TYPE_FLAG_GPU = 1;
    ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS = 1;
    ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE = 1 << 4;
    ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1;
    ZE_EVENT_SCOPE_FLAG_HOST = 1 << 2;
    ZE_FENCE_FLAG_SIGNALED = 1;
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
    ZE_MEMORY_TYPE_UNKNOWN = 0;
    ZE_MEMORY_TYPE_HOST = 1;
    ZE_MEMORY_TYPE_DEVICE = 2;
    ZE_MEMORY_TYPE_SHARED = 3;
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST = 1;
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 2;
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED = 4;
    ZE_MODULE_FORMAT_IL_SPIRV = 0;
    ZE_MODULE_FORMAT_NATIVE = 1;
    ZE_MODULE_PROPERTY_FLAG_IMPORTS = 1;
}

/// How most structures begin.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) stype: u32,
    pub(crate) next: *mut Header,
}

impl Header {
    pub(crate) fn of(stype: u32) -> Header {
        let next = null_mut();
        Header { stype, next }
    }

    /// Finds the structure of this type among those that are chained to this one.
    ///
    /// # Safety
    /// The chain is as the specification says, and `T` is the structure of this type.
    pub(crate) unsafe fn find<T>(&self, stype: u32) -> Option<&T> {
        let mut next = self.next;
        // SAFETY: the caller promises this.
        unsafe {
            while next.as_ref()?.stype != stype {
                next = (*next).next;
            }
            next.cast::<T>().as_ref()
        }
    }
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub(crate) struct $name { $(pub(crate) $field: $type),* }
        )*

        /// Each structure's name and size, and the name and offset of each of its fields.
        #[cfg(test)]
        pub(crate) const LAYOUTS: &[(&str, usize, &[(&str, usize)])] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field))),*],
        )),*];
    };
}

// A field that starts with `_` stands for several that the library does not use.
structures! {
    ze_driver_extension_properties_t { name: [u8; 256], version: u32 }
    ze_device_properties_t { _header: Header, _numbers: [u64; 12], name: [u8; 256] }
    ze_command_queue_desc_t {
        _header: Header, ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32
    }
    ze_command_list_desc_t { _header: Header, commandQueueGroupOrdinal: u32, flags: u32 }
    ze_event_pool_desc_t { _header: Header, flags: u32, count: u32 }
    ze_event_desc_t { _header: Header, index: u32, signal: u32, wait: u32 }
    ze_fence_desc_t { _header: Header, flags: u32 }
    ze_image_desc_t {
        _header: Header, flags: u32, r#type: u32, format: [u32; 6], width: u64, height: u32,
        depth: u32, arraylevels: u32, miplevels: u32
    }
    ze_srgb_ext_desc_t { _header: Header, sRGB: u8 }
    ze_image_region_t {
        originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32
    }
    ze_sampler_desc_t { _header: Header, addressMode: u32, filterMode: u32, isNormalized: u8 }
    ze_module_constants_t {
        numConstants: u32, pConstantIds: *const u32, pConstantValues: *const *const u8
    }
    ze_module_desc_t {
        _header: Header, format: u32, inputSize: usize, pInputModule: *const u8, pBuildFlags: Text,
        pConstants: *const ze_module_constants_t
    }
    ze_module_program_exp_desc_t {
        _header: Header, count: u32, inputSizes: *const usize, pInputModules: *const *const u8,
        pBuildFlags: *const Text, pConstants: *const *const ze_module_constants_t
    }
    ze_kernel_desc_t { _header: Header, flags: u32, pKernelName: Text }
    ze_kernel_properties_t {
        _header: Header, numKernelArgs: u32, requiredGroupSizeX: u32, requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32, requiredNumSubGroups: u32, requiredSubgroupSize: u32,
        maxSubgroupSize: u32, _rest: [u32; 12]
    }
    ze_init_driver_type_desc_t { _header: Header, flags: u32 }
    ze_memory_allocation_properties_t { _header: Header, r#type: u32, id: u64, pageSize: u64 }
    ze_module_properties_t { _header: Header, flags: u32 }
    ze_kernel_timestamp_result_t { global: [u64; 2], context: [u64; 2] }
    ze_copy_region_t {
        originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32
    }
    ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
}

impl ze_group_count_t {
    pub(crate) fn sides(self) -> [u32; 3] {
        [self.groupCountX, self.groupCountY, self.groupCountZ]
    }
}

impl ze_kernel_properties_t {
    /// The size of group that Intel's driver gives a kernel until the program sets one.
    pub(crate) fn first_group_size(&self) -> [u32; 3] {
        let required = [
            self.requiredGroupSizeX,
            self.requiredGroupSizeY,
            self.requiredGroupSizeZ,
        ];
        required.map(|side| side.max(1))
    }
}

/// Makes a structure for a driver to fill in.
///
/// # Safety
/// `T` is one of the structures above that start with a header.
pub(crate) unsafe fn blank<T>(stype: u32) -> T {
    // SAFETY: such a structure holds only numbers and pointers, and `stype` comes first.
    unsafe {
        let mut structure: T = std::mem::zeroed();
        (&raw mut structure).cast::<u32>().write(stype);
        structure
    }
}

/// Turns a driver's answer into a result.
pub(crate) fn check(status: Status) -> Result<(), Status> {
    match status {
        ZE_RESULT_SUCCESS => Ok(()),
        error => Err(error),
    }
}

/// Turns a result into a driver's answer.
pub(crate) fn status_of(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(ZE_RESULT_SUCCESS)
}
