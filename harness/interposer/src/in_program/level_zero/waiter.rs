//! The wrapper's own objects, with which it waits for the program's work and copies its memory.
//!
//! They are used only while [`wait::exclude_others`](crate::in_program::capture::wait) is held.

use std::collections::BTreeMap;
use std::ptr::null;
use std::sync::Mutex;
use std::time::Duration;

use super::api::*;
use crate::in_program::{Handle, lock};

/// Where a list's commands run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Site {
    pub(super) context: Handle,
    pub(super) device: Handle,
    /// The group of queues.
    pub(super) ordinal: u32,
}

/// A handle is null until it is needed.
#[derive(Clone, Copy, Default)]
struct Objects {
    /// An immediate list whose commands have ended when they have been appended.
    copier: Handle,
    pool: Handle,
    event: Handle,
}

type Destructor = unsafe fn(Handle) -> Status;

static OBJECTS: Mutex<BTreeMap<Site, Objects>> = Mutex::new(BTreeMap::new());

/// A queue or an immediate list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stream {
    Queue(Handle),
    Immediate(Handle),
}

fn nanoseconds(timeout: Duration) -> u64 {
    timeout.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Stream {
    /// Waits for the work so far, without adding any. Older drivers cannot do that for a list.
    pub(super) fn synchronize(self, timeout: Duration) -> Status {
        // SAFETY: the handle is one that the program has not destroyed.
        unsafe {
            match self {
                Stream::Queue(queue) => zeCommandQueueSynchronize(queue, nanoseconds(timeout)),
                Stream::Immediate(list) => zeCommandListHostSynchronize(list, nanoseconds(timeout)),
            }
        }
    }
}

impl Site {
    /// Waits for the work so far on a stream that the calling thread is using.
    pub(super) fn wait_for(self, stream: Stream, timeout: Duration) -> Result<(), Status> {
        let Stream::Immediate(list) = stream else {
            return check(stream.synchronize(timeout));
        };
        let event = self.event()?;
        // SAFETY: the list is the program's, and the event is of the same context and not in use.
        let waited = unsafe {
            check(zeCommandListAppendBarrier(list, event, 0, null()))
                .and_then(|()| check(zeEventHostSynchronize(event, nanoseconds(timeout))))
                .and_then(|()| check(zeEventHostReset(event)))
        };
        if waited.is_err() {
            // The device may signal the event yet, so it can be neither reused nor destroyed.
            self.change(|objects| (objects.pool, objects.event) = (Handle::NULL, Handle::NULL));
        }
        waited
    }

    /// # Safety
    /// `from` is the address of as many bytes as `to` has.
    pub(super) unsafe fn copy(self, to: &mut [u8], from: u64) -> Result<(), Status> {
        let copier = self.copier()?;
        let (start, size) = (to.as_mut_ptr().cast(), to.len());
        // SAFETY: both sides have `size` bytes, and the copy has ended when the call returns.
        check(unsafe {
            zeCommandListAppendMemoryCopy(
                copier,
                start,
                from as Pointer,
                size,
                Handle::NULL,
                0,
                null(),
            )
        })
    }

    /// # Safety
    /// `from` is an image of this size, and `to` has room for its pixels.
    pub(super) unsafe fn copy_image(
        self,
        to: &mut [u8],
        from: Handle,
        size: [u64; 3],
    ) -> Result<(), Status> {
        let copier = self.copier()?;
        let [width, height, depth] = size.map(|side| side as u32);
        let mut region = ze_image_region_t {
            originX: 0,
            originY: 0,
            originZ: 0,
            width,
            height,
            depth,
        };
        // SAFETY: the region is all of the image, and the copy has ended when the call returns.
        check(unsafe {
            zeCommandListAppendImageCopyToMemory(
                copier,
                to.as_mut_ptr().cast(),
                from,
                (&raw mut region).cast(),
                Handle::NULL,
                0,
                null(),
            )
        })
    }

    fn change<T>(self, change: impl FnOnce(&mut Objects) -> T) -> T {
        change(lock(&OBJECTS).entry(self).or_default())
    }

    fn copier(self) -> Result<Handle, Status> {
        let desc = ze_command_queue_desc_t {
            _header: Header::of(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC),
            ordinal: self.ordinal,
            index: 0,
            flags: 0,
            mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            priority: 0,
        };
        self.change(|Objects { copier, .. }| {
            if copier.is_null() {
                // SAFETY: the context and the device are those of a list of the program's.
                check(unsafe {
                    zeCommandListCreateImmediate(self.context, self.device, &desc, copier)
                })?;
            }
            Ok(*copier)
        })
    }

    fn event(self) -> Result<Handle, Status> {
        let pool_desc = ze_event_pool_desc_t {
            _header: Header::of(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC),
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count: 1,
        };
        let desc = ze_event_desc_t {
            _header: Header::of(ZE_STRUCTURE_TYPE_EVENT_DESC),
            index: 0,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            wait: 0,
        };
        self.change(|Objects { pool, event, .. }| {
            if event.is_null() {
                // SAFETY: the context and the device are those of a list of the program's.
                unsafe {
                    check(zeEventPoolCreate(
                        self.context,
                        &pool_desc,
                        1,
                        &self.device,
                        pool,
                    ))?;
                    check(zeEventCreate(*pool, &desc, event))?;
                }
            }
            Ok(*event)
        })
    }
}

/// Destroys the objects of a context that is about to be destroyed itself.
pub(super) fn release_all_of(context: Handle) {
    lock(&OBJECTS).retain(|site, objects| {
        if site.context != context {
            return true;
        }
        let destructors: [(Handle, Destructor); 3] = [
            (objects.copier, zeCommandListDestroy),
            (objects.event, zeEventDestroy),
            (objects.pool, zeEventPoolDestroy),
        ];
        for (handle, destroy) in destructors {
            if !handle.is_null() {
                // SAFETY: the object is the wrapper's own, and no work uses it.
                unsafe { destroy(handle) };
            }
        }
        false
    });
}
