//! Follows the program's OpenCL buffers and images, and the memory that it knows by address.

use std::sync::{LazyLock, Mutex};

use super::api::{self, *};
use super::references::References;
use super::{events, images, query};
use crate::in_program::capture::allocations::{Allocation, Allocations};
use crate::in_program::capture::run::Run;
use crate::in_program::capture::snapshot::Place;
use crate::in_program::capture::{foreign, wait};
use crate::in_program::{Handle, lock};
use crate::protocol::MemoryKind;

/// The program's buffers and images.
pub(super) static OBJECTS: References = References::new();
pub(super) static ALLOCATIONS: LazyLock<Mutex<Allocations>> = LazyLock::new(Mutex::default);

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateBuffer::replace(table, create_buffer);
    api::clCreateBufferWithProperties::replace(table, create_buffer_with_properties);
    api::clCreateSubBuffer::replace(table, create_sub_buffer);
    api::clCreateImage::replace(table, create_image);
    api::clCreateImageWithProperties::replace(table, create_image_with_properties);
    api::clCreateImage2D::replace(table, create_image_2d);
    api::clCreateImage3D::replace(table, create_image_3d);
    api::clRetainMemObject::replace(table, retain);
    api::clReleaseMemObject::replace(table, release);
    api::clSVMAlloc::replace(table, allocate_svm);
    api::clSVMFree::replace(table, free_svm);
    api::clEnqueueSVMFree::replace(table, enqueue_free_svm);
}

/// Returns where a buffer or an image lies, if this is the handle of one that can be copied.
pub(super) fn find(object: Handle) -> Option<Place> {
    if !OBJECTS.is_live(object) {
        return None;
    }
    place_of(object)
}

fn place_of(object: Handle) -> Option<Place> {
    let number = |name| query::value::<u64>(clGetMemObjectInfo, object, name);
    let parent = query::value::<Handle>(clGetMemObjectInfo, object, CL_MEM_ASSOCIATED_MEMOBJECT)?;
    let (kind, whole) = if parent.is_null() {
        (MemoryKind::Buffer, object)
    } else {
        (MemoryKind::SubBuffer, parent)
    };
    let size = number(CL_MEM_SIZE)?;
    let mut place = Place {
        kind,
        parent: Some(whole.0 as u64),
        start: number(CL_MEM_OFFSET)?,
        span: size,
        size,
        object,
        image: None,
    };
    // Such a buffer can overlap any other that is made on the same host memory. The parent is not
    // asked: for a buffer on SVM, Intel's CPU runtime names one that answers no query.
    if number(CL_MEM_FLAGS)? & CL_MEM_USE_HOST_PTR != 0 {
        place.parent = None;
        place.start = number(CL_MEM_HOST_PTR)?;
    }

    let object_type = query::value::<u32>(clGetMemObjectInfo, object, CL_MEM_TYPE)?;
    if object_type == CL_MEM_OBJECT_BUFFER {
        return Some(place);
    }
    if !parent.is_null() {
        // An image that is made from another object shares all of that one's memory.
        place = place_of(parent)?;
    }
    let (image, size) = images::describe(object, object_type)?;
    Some(Place {
        kind: MemoryKind::Image,
        size,
        object,
        image: Some(image),
        ..place
    })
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
    OBJECTS.note(unsafe { clCreateBuffer(context, flags, size, host, status) })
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
    OBJECTS.note(unsafe {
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
    OBJECTS.note(unsafe { clCreateSubBuffer(parent, flags, kind, region, status) })
}

unsafe extern "C" fn create_image(
    context: Handle,
    flags: u64,
    format: Pointer,
    desc: Pointer,
    host: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    OBJECTS.note(unsafe { clCreateImage(context, flags, format, desc, host, status) })
}

unsafe extern "C" fn create_image_with_properties(
    context: Handle,
    properties: Pointer,
    flags: u64,
    format: Pointer,
    desc: Pointer,
    host: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    OBJECTS.note(unsafe {
        clCreateImageWithProperties(context, properties, flags, format, desc, host, status)
    })
}

unsafe extern "C" fn create_image_2d(
    context: Handle,
    flags: u64,
    format: Pointer,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    OBJECTS.note(unsafe {
        clCreateImage2D(
            context, flags, format, width, height, row_pitch, host, status,
        )
    })
}

unsafe extern "C" fn create_image_3d(
    context: Handle,
    flags: u64,
    format: Pointer,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    OBJECTS.note(unsafe {
        clCreateImage3D(
            context,
            flags,
            format,
            width,
            height,
            depth,
            row_pitch,
            slice_pitch,
            host,
            status,
        )
    })
}

unsafe extern "C" fn retain(buffer: Handle) -> Status {
    OBJECTS.retain(buffer);
    // SAFETY: the argument is the program's.
    unsafe { clRetainMemObject(buffer) }
}

unsafe extern "C" fn release(buffer: Handle) -> Status {
    OBJECTS.release(buffer);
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
