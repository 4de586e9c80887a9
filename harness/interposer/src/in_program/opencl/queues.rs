//! Follows the program's OpenCL queues, so that their work can be waited for.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::api::{self, *};
use super::events::Event;
use super::query;
use crate::in_program::{Handle, lock};

struct Queue {
    context: Handle,
    /// How many references the program holds.
    references: u32,
}

static QUEUES: Mutex<BTreeMap<Handle, Queue>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateCommandQueue::replace(table, create);
    api::clCreateCommandQueueWithProperties::replace(table, create_with_properties);
    api::clRetainCommandQueue::replace(table, retain);
    api::clReleaseCommandQueue::replace(table, release);
}

/// A marker at the end of each queue of `context` but `own`.
pub(super) fn mark_others(context: Handle, own: Handle) -> Vec<Event> {
    let mut others = Vec::new();
    for (&handle, queue) in lock(&QUEUES).iter() {
        if queue.context == context && handle != own {
            // SAFETY: the program holds a reference, and cannot release it during the lock.
            unsafe { clRetainCommandQueue(handle) };
            others.push(handle);
        }
    }
    let mut markers = Vec::new();
    for queue in others {
        markers.extend(Event::marker(queue, &[]));
        // SAFETY: this is the reference that was taken above.
        unsafe {
            clFlush(queue);
            clReleaseCommandQueue(queue);
        }
    }
    markers
}

pub(super) fn note(context: Handle, queue: Handle) -> Handle {
    if queue.is_null() {
        return queue;
    }
    let properties = query::value::<u64>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
    // The host cannot put a marker into a queue that is on the device.
    if properties.is_some_and(|bits| bits & CL_QUEUE_ON_DEVICE == 0) {
        let references = 1;
        lock(&QUEUES).insert(
            queue,
            Queue {
                context,
                references,
            },
        );
    }
    queue
}

unsafe extern "C" fn create(
    context: Handle,
    device: Handle,
    flags: u64,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    let queue = unsafe { clCreateCommandQueue(context, device, flags, status) };
    note(context, queue)
}

unsafe extern "C" fn create_with_properties(
    context: Handle,
    device: Handle,
    properties: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    let queue = unsafe { clCreateCommandQueueWithProperties(context, device, properties, status) };
    note(context, queue)
}

unsafe extern "C" fn retain(handle: Handle) -> Status {
    if let Some(queue) = lock(&QUEUES).get_mut(&handle) {
        queue.references += 1;
    }
    // SAFETY: the argument is the program's.
    unsafe { clRetainCommandQueue(handle) }
}

unsafe extern "C" fn release(handle: Handle) -> Status {
    let mut queues = lock(&QUEUES);
    if let Some(queue) = queues.get_mut(&handle) {
        queue.references -= 1;
        if queue.references == 0 {
            queues.remove(&handle);
        }
    }
    drop(queues);
    // SAFETY: the argument is the program's.
    unsafe { clReleaseCommandQueue(handle) }
}
