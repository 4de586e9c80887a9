//! The OpenCL functions of the next layer or the loader, and the constants that they take.
//!
//! Each function has its C name and its slot in `cl_icd_dispatch`. A module of the same name has
//! `replace`, which puts a function of the same type into that slot of a table.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::in_program::Handle;

pub(super) type Status = i32;
pub(super) type Pointer = *mut c_void;
pub(super) type Text = *const c_char;
pub(super) type EventCallback = unsafe extern "C" fn(Handle, Status, Pointer);

/// The table that calls are passed on to. It has at least [`SLOTS`] functions, and is never freed.
static NEXT: AtomicPtr<Pointer> = AtomicPtr::new(std::ptr::null_mut());

/// How many slots the table of OpenCL 3.0 has, which came before layers did.
pub(super) const SLOTS: usize = 149;

pub(super) fn pass_calls_to(table: &'static mut [Pointer; SLOTS]) {
    NEXT.store(table.as_mut_ptr(), Ordering::Release);
}

macro_rules! functions {
    ($($slot:literal $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        $(
            #[allow(dead_code)]
            pub(super) mod $name {
                use super::*;
                pub(crate) type Function = unsafe extern "C" fn($($type),*) -> $result;
                pub(crate) fn replace(table: &mut [Pointer], function: Function) {
                    table[$slot] = function as Pointer;
                }
            }

            pub(super) unsafe fn $name($($parameter: $type),*) -> $result {
                // SAFETY: the layer is called only once it has the table, in which this slot has
                // this type. The caller answers for the arguments.
                unsafe {
                    let slot = NEXT.load(Ordering::Acquire).add($slot);
                    slot.cast::<$name::Function>().read()($($parameter),*)
                }
            }
        )*

        #[cfg(test)]
        pub(super) const FUNCTIONS: &[(&str, usize)] = &[$((stringify!($name), $slot)),*];
    };
}

functions! {
    2 clGetDeviceIDs(
        platform: Handle, kind: u64, room: u32, devices: *mut Handle, count: *mut u32
    ) -> Status;
    3 clGetDeviceInfo(of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize) -> Status;
    8 clGetContextInfo(of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize) -> Status;
    9 clCreateCommandQueue(
        context: Handle, device: Handle, flags: u64, status: *mut Status
    ) -> Handle;
    10 clRetainCommandQueue(queue: Handle) -> Status;
    11 clReleaseCommandQueue(queue: Handle) -> Status;
    12 clGetCommandQueueInfo(
        of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    14 clCreateBuffer(
        context: Handle, flags: u64, size: usize, host: Pointer, status: *mut Status
    ) -> Handle;
    15 clCreateImage2D(
        context: Handle, flags: u64, format: Pointer, width: usize, height: usize,
        row_pitch: usize, host: Pointer, status: *mut Status
    ) -> Handle;
    16 clCreateImage3D(
        context: Handle, flags: u64, format: Pointer, width: usize, height: usize, depth: usize,
        row_pitch: usize, slice_pitch: usize, host: Pointer, status: *mut Status
    ) -> Handle;
    17 clRetainMemObject(buffer: Handle) -> Status;
    18 clReleaseMemObject(buffer: Handle) -> Status;
    20 clGetMemObjectInfo(
        of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    21 clGetImageInfo(of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize) -> Status;
    22 clCreateSampler(
        context: Handle, is_normalized: u32, addressing: u32, filter: u32, status: *mut Status
    ) -> Handle;
    23 clRetainSampler(sampler: Handle) -> Status;
    24 clReleaseSampler(sampler: Handle) -> Status;
    25 clGetSamplerInfo(
        of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    26 clCreateProgramWithSource(
        context: Handle, count: u32, parts: *const Text, lengths: *const usize, status: *mut Status
    ) -> Handle;
    27 clCreateProgramWithBinary(
        context: Handle, count: u32, devices: *const Handle, lengths: *const usize,
        binaries: *const *const u8, statuses: *mut Status, status: *mut Status
    ) -> Handle;
    30 clBuildProgram(
        program: Handle, count: u32, devices: *const Handle, options: Text, callback: Pointer,
        data: Pointer
    ) -> Status;
    32 clGetProgramInfo(
        of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    34 clCreateKernel(program: Handle, name: Text, status: *mut Status) -> Handle;
    35 clCreateKernelsInProgram(
        program: Handle, room: u32, kernels: *mut Handle, count: *mut u32
    ) -> Status;
    38 clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const u8) -> Status;
    39 clGetKernelInfo(of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize) -> Status;
    40 clGetKernelWorkGroupInfo(
        kernel: Handle, device: Handle, name: u32, room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    42 clGetEventInfo(of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize) -> Status;
    43 clRetainEvent(event: Handle) -> Status;
    44 clReleaseEvent(event: Handle) -> Status;
    45 clGetEventProfilingInfo(
        of: Handle, name: u32, room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    46 clFlush(queue: Handle) -> Status;
    48 clEnqueueReadBuffer(
        queue: Handle, buffer: Handle, is_blocking: u32, offset: usize, size: usize, to: Pointer,
        count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    50 clEnqueueCopyBuffer(
        queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize,
        count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    51 clEnqueueReadImage(
        queue: Handle, image: Handle, is_blocking: u32, origin: *const usize, region: *const usize,
        row_pitch: usize, slice_pitch: usize, to: Pointer, count: u32, waits: *const Handle,
        event: *mut Handle
    ) -> Status;
    54 clEnqueueCopyImageToBuffer(
        queue: Handle, from: Handle, to: Handle, origin: *const usize, region: *const usize,
        offset: usize, count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    59 clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: u32, offset: *const usize, global: *const usize,
        group: *const usize, count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    60 clEnqueueTask(
        queue: Handle, kernel: Handle, count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    65 clGetExtensionFunctionAddress(name: Text) -> Pointer;
    81 clSetEventCallback(
        event: Handle, when: Status, callback: Option<EventCallback>, data: Pointer
    ) -> Status;
    82 clCreateSubBuffer(
        parent: Handle, flags: u64, kind: u32, region: Pointer, status: *mut Status
    ) -> Handle;
    84 clCreateUserEvent(context: Handle, status: *mut Status) -> Handle;
    85 clSetUserEventStatus(event: Handle, status: Status) -> Status;
    96 clCreateImage(
        context: Handle, flags: u64, format: Pointer, desc: Pointer, host: Pointer,
        status: *mut Status
    ) -> Handle;
    97 clCreateProgramWithBuiltInKernels(
        context: Handle, count: u32, devices: *const Handle, names: Text, status: *mut Status
    ) -> Handle;
    98 clCompileProgram(
        program: Handle, count: u32, devices: *const Handle, options: Text, header_count: u32,
        headers: *const Handle, header_names: *const Text, callback: Pointer, data: Pointer
    ) -> Status;
    99 clLinkProgram(
        context: Handle, count: u32, devices: *const Handle, options: Text, input_count: u32,
        inputs: *const Handle, callback: Pointer, data: Pointer, status: *mut Status
    ) -> Handle;
    105 clEnqueueMarkerWithWaitList(
        queue: Handle, count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    107 clGetExtensionFunctionAddressForPlatform(platform: Handle, name: Text) -> Pointer;
    123 clCreateCommandQueueWithProperties(
        context: Handle, device: Handle, properties: Pointer, status: *mut Status
    ) -> Handle;
    126 clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: u32) -> Pointer;
    127 clSVMFree(context: Handle, address: Pointer) -> ();
    128 clEnqueueSVMFree(
        queue: Handle, address_count: u32, addresses: *const Pointer, callback: Pointer,
        data: Pointer, count: u32, waits: *const Handle, event: *mut Handle
    ) -> Status;
    129 clEnqueueSVMMemcpy(
        queue: Handle, is_blocking: u32, to: Pointer, from: Pointer, size: usize, count: u32,
        waits: *const Handle, event: *mut Handle
    ) -> Status;
    133 clCreateSamplerWithProperties(
        context: Handle, properties: Pointer, status: *mut Status
    ) -> Handle;
    134 clSetKernelArgSVMPointer(kernel: Handle, index: u32, address: Pointer) -> Status;
    137 clCloneKernel(kernel: Handle, status: *mut Status) -> Handle;
    138 clCreateProgramWithIL(
        context: Handle, bytes: *const u8, length: usize, status: *mut Status
    ) -> Handle;
    142 clGetKernelSubGroupInfo(
        kernel: Handle, device: Handle, name: u32, input_size: usize, input: *const usize,
        room: usize, to: Pointer, size: *mut usize
    ) -> Status;
    145 clSetProgramSpecializationConstant(
        program: Handle, id: u32, size: usize, value: *const u8
    ) -> Status;
    146 clCreateBufferWithProperties(
        context: Handle, properties: Pointer, flags: u64, size: usize, host: Pointer,
        status: *mut Status
    ) -> Handle;
    147 clCreateImageWithProperties(
        context: Handle, properties: Pointer, flags: u64, format: Pointer, desc: Pointer,
        host: Pointer, status: *mut Status
    ) -> Handle;
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub(super) const $name: $type = $value;)*

        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, i64)] = &[$((stringify!($name), $name as i64)),*];
    };
}

constants! {
    CL_SUCCESS: Status = 0;
    CL_COMPLETE: Status = 0;
    CL_BUILD_PROGRAM_FAILURE: Status = -11;
    CL_COMPILE_PROGRAM_FAILURE: Status = -15;
    CL_LINK_PROGRAM_FAILURE: Status = -17;
    CL_INVALID_VALUE: Status = -30;
    CL_INVALID_OPERATION: Status = -59;
    CL_DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
    CL_DEVICE_MAX_WORK_GROUP_SIZE: u32 = 0x1004;
    CL_DEVICE_MAX_WORK_ITEM_SIZES: u32 = 0x1005;
    CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE: u32 = 0x100b;
    CL_DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
    CL_DEVICE_MAX_PARAMETER_SIZE: u32 = 0x1017;
    CL_DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
    CL_DEVICE_NAME: u32 = 0x102b;
    CL_DRIVER_VERSION: u32 = 0x102d;
    CL_DEVICE_EXTENSIONS: u32 = 0x1030;
    CL_DEVICE_PLATFORM: u32 = 0x1031;
    CL_DEVICE_DOUBLE_FP_CONFIG: u32 = 0x1032;
    CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: u32 = 0x103b;
    CL_DEVICE_PARENT_DEVICE: u32 = 0x1042;
    CL_DEVICE_MAX_NUM_SUB_GROUPS: u32 = 0x105c;
    CL_DEVICE_EXTENSIONS_WITH_VERSION: u32 = 0x1060;
    CL_DEVICE_OPENCL_C_FEATURES: u32 = 0x106f;
    CL_CONTEXT_DEVICES: u32 = 0x1081;
    CL_QUEUE_CONTEXT: u32 = 0x1090;
    CL_QUEUE_DEVICE: u32 = 0x1091;
    CL_QUEUE_PROPERTIES: u32 = 0x1093;
    CL_QUEUE_ON_DEVICE: u64 = 1 << 2;
    CL_MEM_READ_WRITE: u64 = 1;
    CL_MEM_USE_HOST_PTR: u64 = 1 << 3;
    CL_MEM_HOST_WRITE_ONLY: u64 = 1 << 7;
    CL_MEM_HOST_NO_ACCESS: u64 = 1 << 9;
    CL_MEM_OBJECT_BUFFER: u32 = 0x10f0;
    CL_MEM_OBJECT_IMAGE2D: u32 = 0x10f1;
    CL_MEM_OBJECT_IMAGE3D: u32 = 0x10f2;
    CL_MEM_OBJECT_IMAGE2D_ARRAY: u32 = 0x10f3;
    CL_MEM_OBJECT_IMAGE1D_ARRAY: u32 = 0x10f5;
    CL_MEM_TYPE: u32 = 0x1100;
    CL_MEM_FLAGS: u32 = 0x1101;
    CL_MEM_SIZE: u32 = 0x1102;
    CL_MEM_HOST_PTR: u32 = 0x1103;
    CL_MEM_ASSOCIATED_MEMOBJECT: u32 = 0x1107;
    CL_MEM_OFFSET: u32 = 0x1108;
    CL_IMAGE_FORMAT: u32 = 0x1110;
    CL_IMAGE_ELEMENT_SIZE: u32 = 0x1111;
    CL_IMAGE_WIDTH: u32 = 0x1114;
    CL_IMAGE_HEIGHT: u32 = 0x1115;
    CL_IMAGE_DEPTH: u32 = 0x1116;
    CL_IMAGE_ARRAY_SIZE: u32 = 0x1117;
    CL_IMAGE_NUM_MIP_LEVELS: u32 = 0x1119;
    CL_IMAGE_NUM_SAMPLES: u32 = 0x111a;
    CL_SAMPLER_NORMALIZED_COORDS: u32 = 0x1152;
    CL_SAMPLER_ADDRESSING_MODE: u32 = 0x1153;
    CL_SAMPLER_FILTER_MODE: u32 = 0x1154;
    CL_PROGRAM_DEVICES: u32 = 0x1163;
    CL_PROGRAM_BINARY_SIZES: u32 = 0x1165;
    CL_PROGRAM_BINARIES: u32 = 0x1166;
    CL_KERNEL_FUNCTION_NAME: u32 = 0x1190;
    CL_KERNEL_NUM_ARGS: u32 = 0x1191;
    CL_KERNEL_WORK_GROUP_SIZE: u32 = 0x11b0;
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE: u32 = 0x11b1;
    CL_EVENT_COMMAND_TYPE: u32 = 0x11d1;
    CL_EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11d3;
    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: u32 = 0x2033;
    CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
    CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4232;
    CL_LAYER_API_VERSION: u32 = 0x4240;
    CL_LAYER_NAME: u32 = 0x4241;
    CL_LAYER_API_VERSION_100: u32 = 100;
}
