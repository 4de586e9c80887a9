//! Follows the program's OpenCL buffers, and the memory that it knows by address.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use super::api::{self, *};
use super::{events, query};
use crate::in_program::capture::allocations::{Allocation, Allocations};
use crate::in_program::capture::run::Run;
use crate::in_program::capture::snapshot::{Place, Reach};
use crate::in_program::capture::{foreign, wait};
use crate::in_program::{Handle, lock};
use crate::protocol::{Argument, MemoryKind};

/// How many references the program holds to each buffer.
///
/// A destructor callback would be simpler, but with one PoCL 7.1 aborts now and then.
static BUFFERS: Mutex<BTreeMap<Handle, u32>> = Mutex::new(BTreeMap::new());
pub(super) static ALLOCATIONS: LazyLock<Mutex<Allocations>> = LazyLock::new(Mutex::default);

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateBuffer::replace(table, create_buffer);
    api::clCreateBufferWithProperties::replace(table, create_buffer_with_properties);
    api::clCreateSubBuffer::replace(table, create_sub_buffer);
    api::clRetainMemObject::replace(table, retain);
    api::clReleaseMemObject::replace(table, release);
    api::clSVMAlloc::replace(table, allocate_svm);
    api::clSVMFree::replace(table, free_svm);
    api::clEnqueueSVMFree::replace(table, enqueue_free_svm);
}

/// Replaces each argument that is the handle of a buffer by the buffer's index in the result.
pub(super) fn find_buffers(arguments: &mut [Argument]) -> Reach {
    let mut reach = Reach::default();
    for argument in arguments {
        let Some(buffer) = buffer_in(argument) else {
            continue;
        };
        let known = reach.places.iter().position(|place| place.buffer == buffer);
        let index = known.unwrap_or(reach.places.len());
        if known.is_none() {
            let Some(place) = place_of(buffer) else {
                continue;
            };
            reach.places.push(place);
        }
        *argument = Argument::Buffer(index as u32);
    }
    reach
}

fn buffer_in(argument: &Argument) -> Option<Handle> {
    let Argument::Bytes(bytes) = argument else {
        return None;
    };
    let handle = Handle(usize::from_ne_bytes(bytes.as_slice().try_into().ok()?));
    lock(&BUFFERS).contains_key(&handle).then_some(handle)
}

fn place_of(buffer: Handle) -> Option<Place> {
    let number = |name| query::value::<u64>(clGetMemObjectInfo, buffer, name);
    let parent = query::value::<Handle>(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT)?;
    let (kind, whole) = if parent.is_null() {
        (MemoryKind::Buffer, buffer)
    } else {
        (MemoryKind::SubBuffer, parent)
    };
    let mut place = Place {
        kind,
        parent: Some(whole.0 as u64),
        start: number(CL_MEM_OFFSET)?,
        size: number(CL_MEM_SIZE)?,
        buffer,
    };
    // Such a buffer can overlap any other that is made on the same host memory. The parent is not
    // asked: for a buffer on SVM, Intel's CPU runtime names one that answers no query.
    if number(CL_MEM_FLAGS)? & CL_MEM_USE_HOST_PTR != 0 {
        place.parent = None;
        place.start = number(CL_MEM_HOST_PTR)?;
    }
    Some(place)
}

pub(super) fn note_buffer(buffer: Handle) -> Handle {
    if !buffer.is_null() {
        lock(&BUFFERS).insert(buffer, 1);
    }
    buffer
}

pub(super) fn note_allocation(context: Handle, kind: MemoryKind, address: Pointer, size: usize) {
    if !address.is_null() {
        lock(&ALLOCATIONS).insert(Allocation {
            start: address as u64,
            size: size as u64,
            kind,
            context,
        });
    }
}

/// Forgets memory that is about to be freed, once no other thread is reading it.
pub(super) fn forget_allocation(address: Pointer) {
    // A callback must not wait, because the copy may need the thread that it runs on.
    let run = Run::current().filter(|_| !events::is_in_callback());
    let _alone = run.and_then(|run| wait::exclude_others(run.timeout()));
    lock(&ALLOCATIONS).remove(address as u64);
}

unsafe extern "C" fn create_buffer(
    context: Handle,
    flags: u64,
    size: usize,
    host: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    note_buffer(unsafe { clCreateBuffer(context, flags, size, host, status) })
}

unsafe extern "C" fn create_buffer_with_properties(
    context: Handle,
    properties: Pointer,
    flags: u64,
    size: usize,
    host: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    note_buffer(unsafe {
        clCreateBufferWithProperties(context, properties, flags, size, host, status)
    })
}

unsafe extern "C" fn create_sub_buffer(
    parent: Handle,
    flags: u64,
    kind: u32,
    region: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    note_buffer(unsafe { clCreateSubBuffer(parent, flags, kind, region, status) })
}

unsafe extern "C" fn retain(buffer: Handle) -> Status {
    if let Some(references) = lock(&BUFFERS).get_mut(&buffer) {
        *references += 1;
    }
    // SAFETY: the argument is the program's.
    unsafe { clRetainMemObject(buffer) }
}

unsafe extern "C" fn release(buffer: Handle) -> Status {
    let mut buffers = lock(&BUFFERS);
    if let Some(references) = buffers.get_mut(&buffer) {
        *references -= 1;
        if *references == 0 {
            buffers.remove(&buffer);
        }
    }
    drop(buffers);
    // SAFETY: the argument is the program's.
    unsafe { clReleaseMemObject(buffer) }
}

unsafe extern "C" fn allocate_svm(
    context: Handle,
    flags: u64,
    size: usize,
    alignment: u32,
) -> Pointer {
    // SAFETY: the arguments are the program's.
    let address = unsafe { clSVMAlloc(context, flags, size, alignment) };
    note_allocation(context, MemoryKind::Svm, address, size);
    address
}

unsafe extern "C" fn free_svm(context: Handle, address: Pointer) {
    forget_allocation(address);
    // SAFETY: the arguments are the program's.
    unsafe { clSVMFree(context, address) }
}

unsafe extern "C" fn enqueue_free_svm(
    queue: Handle,
    address_count: u32,
    addresses: *const Pointer,
    callback: Pointer,
    data: Pointer,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a null pointer is read as empty.
    unsafe {
        for &address in foreign::array(addresses, address_count as usize) {
            forget_allocation(address);
        }
        clEnqueueSVMFree(
            queue,
            address_count,
            addresses,
            callback,
            data,
            count,
            waits,
            event,
        )
    }
}
