//! The constants and structures of `ze_api.h` that the wrapper uses.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

pub(super) type Status = u32;
pub(super) type Pointer = *mut c_void;
pub(super) type Text = *const c_char;

macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub(super) const $name: u32 = $value;)*
        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    ZE_RESULT_SUCCESS = 0;
    ZE_RESULT_NOT_READY = 1;
    ZE_RESULT_ERROR_DEVICE_LOST = 0x7000_0001;
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002;
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE = 0x7000_0004;
    ZE_RESULT_ERROR_MODULE_LINK_FAILURE = 0x7000_0005;
    ZE_RESULT_ERROR_UNINITIALIZED = 0x7800_0001;
    ZE_RESULT_ERROR_UNSUPPORTED_VERSION = 0x7800_0002;
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003;
    ZE_RESULT_ERROR_INVALID_ARGUMENT = 0x7800_0004;
    ZE_RESULT_ERROR_INVALID_NULL_HANDLE = 0x7800_0005;
    ZE_RESULT_ERROR_INVALID_NULL_POINTER = 0x7800_0007;
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE = 0x7800_0009;
    ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT = 0x7800_000a;
    ZE_RESULT_ERROR_INVALID_NATIVE_BINARY = 0x7800_000f;
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 0x7800_0015;
    ZE_API_VERSION_1_4 = 0x1_0004;
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 0x3;
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC = 0xe;
    ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC = 0xf;
    ZE_STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10;
    ZE_STRUCTURE_TYPE_EVENT_DESC = 0x11;
    ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES = 0x1e;
    ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC = 0x2_0002;
    ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC = 0x2_0016;
    ZE_INIT_FLAG_GPU_ONLY = 1;
    ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS = 1;
    ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE = 1 << 4;
    ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1;
    ZE_EVENT_SCOPE_FLAG_HOST = 1 << 2;
    ZE_FENCE_FLAG_SIGNALED = 1;
    ZE_MODULE_FORMAT_IL_SPIRV = 0;
}

/// How most structures begin.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) stype: u32,
    pub(super) next: *mut Header,
}

impl Header {
    pub(super) fn of(stype: u32) -> Header {
        let next = null_mut();
        Header { stype, next }
    }

    /// Finds the structure of this type among those that are chained to this one.
    ///
    /// # Safety
    /// The chain is as the specification says, and `T` is the structure of this type.
    pub(super) unsafe fn find<T>(&self, stype: u32) -> Option<&T> {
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
            pub(super) struct $name { $(pub(super) $field: $type),* }
        )*

        /// Each structure's name and size, and the name and offset of each of its fields.
        #[cfg(test)]
        pub(super) const LAYOUTS: &[(&str, usize, &[(&str, usize)])] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field))),*],
        )),*];
    };
}

// A field that starts with `_` stands for several that the wrapper does not use.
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
    ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
}

impl ze_group_count_t {
    pub(super) fn sides(self) -> [u32; 3] {
        [self.groupCountX, self.groupCountY, self.groupCountZ]
    }
}

impl ze_kernel_properties_t {
    /// The size of group that Intel's driver gives a kernel until the program sets one.
    pub(super) fn first_group_size(&self) -> [u32; 3] {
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
pub(super) unsafe fn blank<T>(stype: u32) -> T {
    // SAFETY: such a structure holds only numbers and pointers, and `stype` comes first.
    unsafe {
        let mut structure: T = std::mem::zeroed();
        (&raw mut structure).cast::<u32>().write(stype);
        structure
    }
}

/// Turns a driver's answer into a result.
pub(super) fn check(status: Status) -> Result<(), Status> {
    match status {
        ZE_RESULT_SUCCESS => Ok(()),
        error => Err(error),
    }
}

/// Turns a result into a driver's answer.
pub(super) fn status_of(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(ZE_RESULT_SUCCESS)
}
