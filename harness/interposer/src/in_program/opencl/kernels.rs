//! Follows each OpenCL kernel and its arguments.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::api::{self, *};
use super::programs::{self, Executable};
use super::query;
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::Run;
use crate::in_program::{Handle, lock};
use crate::protocol::{self, Argument};

/// What does not change once a kernel is made.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) name: protocol::Kernel,
    pub(super) executables: Arc<[Arc<Executable>]>,
}

#[derive(Clone)]
struct Kernel {
    identity: Identity,
    arguments: Vec<Argument>,
}

/// An entry stays until its handle is used again.
static KERNELS: Mutex<BTreeMap<Handle, Kernel>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateKernel::replace(table, create);
    api::clCreateKernelsInProgram::replace(table, create_all);
    api::clCloneKernel::replace(table, clone);
    api::clSetKernelArg::replace(table, set_argument);
    api::clSetKernelArgSVMPointer::replace(table, set_svm_argument);
}

pub(super) fn identity(kernel: Handle) -> Option<Identity> {
    Some(lock(&KERNELS).get(&kernel)?.identity.clone())
}

/// The arguments as they are set now. A buffer is still the bytes of its handle.
pub(super) fn arguments(kernel: Handle) -> Vec<Argument> {
    let kernels = lock(&KERNELS);
    kernels
        .get(&kernel)
        .map(|it| it.arguments.clone())
        .unwrap_or_default()
}

fn note(program: Handle, kernel: Handle) {
    let name = query::text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    let Some(name) = Run::current().and_then(|run| run.kernel(name)) else {
        return;
    };
    let count = query::value::<u32>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS).unwrap_or(0);
    let executables = programs::executables(program).into();
    let entry = Kernel {
        identity: Identity { name, executables },
        arguments: vec![Argument::Unset; count as usize],
    };
    lock(&KERNELS).insert(kernel, entry);
}

fn note_argument(kernel: Handle, index: u32, argument: impl FnOnce() -> Argument) {
    if let Some(kernel) = lock(&KERNELS).get_mut(&kernel)
        && kernel.identity.name.is_selected
        && let Some(slot) = kernel.arguments.get_mut(index as usize)
    {
        *slot = argument();
    }
}

pub(super) fn note_address(kernel: Handle, index: u32, address: Pointer) {
    let bytes = (address as u64).to_le_bytes();
    note_argument(kernel, index, || Argument::Bytes(bytes.to_vec()));
}

unsafe extern "C" fn create(program: Handle, name: Text, status: *mut Status) -> Handle {
    // SAFETY: the arguments are the program's.
    let kernel = unsafe { clCreateKernel(program, name, status) };
    if !kernel.is_null() {
        note(program, kernel);
    }
    kernel
}

unsafe extern "C" fn create_all(
    program: Handle,
    room: u32,
    kernels: *mut Handle,
    count: *mut u32,
) -> Status {
    let mut own_count = 0;
    let count = if count.is_null() && !kernels.is_null() {
        &raw mut own_count
    } else {
        count
    };
    // SAFETY: the arguments are the program's. On success the driver has written `count` kernels.
    unsafe {
        let status = clCreateKernelsInProgram(program, room, kernels, count);
        if status == CL_SUCCESS && !kernels.is_null() {
            for &kernel in foreign::array(kernels, room.min(*count) as usize) {
                note(program, kernel);
            }
        }
        status
    }
}

unsafe extern "C" fn clone(original: Handle, status: *mut Status) -> Handle {
    // SAFETY: the arguments are the program's.
    let copy = unsafe { clCloneKernel(original, status) };
    let mut kernels = lock(&KERNELS);
    if !copy.is_null()
        && let Some(kernel) = kernels.get(&original).cloned()
    {
        kernels.insert(copy, kernel);
    }
    copy
}

unsafe extern "C" fn set_argument(
    kernel: Handle,
    index: u32,
    size: usize,
    value: *const u8,
) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { clSetKernelArg(kernel, index, size, value) };
    if status != CL_SUCCESS {
        return status;
    }
    if value.is_null() {
        note_argument(kernel, index, || Argument::Size(size as u64));
    } else {
        // SAFETY: the driver has just read these bytes.
        let bytes = unsafe { foreign::array(value, size) };
        note_argument(kernel, index, || Argument::Bytes(bytes.to_vec()));
    }
    status
}

unsafe extern "C" fn set_svm_argument(kernel: Handle, index: u32, address: Pointer) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { clSetKernelArgSVMPointer(kernel, index, address) };
    if status == CL_SUCCESS {
        note_address(kernel, index, address);
    }
    status
}
