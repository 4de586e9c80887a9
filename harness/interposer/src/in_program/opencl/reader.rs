//! Copies buffers, images and allocations to the host, through the queue of a launch.

use std::ptr::null_mut;
use std::time::Duration;

use super::api::*;
use super::events::{self, Event, Progress};
use super::{memory, query};
use crate::in_program::capture::allocations::Allocation;
use crate::in_program::capture::snapshot::{self, Memory, Place};
use crate::in_program::{Handle, lock};
use crate::protocol::{Image, MemoryKind, Unchecked};

const ORIGIN: [usize; 3] = [0; 3];

pub(super) struct Reader {
    pub(super) queue: Handle,
    pub(super) context: Handle,
    pub(super) platform: Handle,
    pub(super) timeout: Duration,
}

/// Copies that the driver may still be writing to.
#[derive(Default)]
pub(super) struct Copies {
    contents: Vec<Vec<u8>>,
    events: Vec<Event>,
}

impl Copies {
    pub(super) fn events(&self) -> impl Iterator<Item = Handle> {
        self.events.iter().map(Event::handle)
    }

    pub(super) fn take(mut self, timeout: Duration) -> Result<Vec<Vec<u8>>, Unchecked> {
        for event in &self.events {
            event.wait(timeout).of_copy()?;
        }
        self.events.clear();
        Ok(std::mem::take(&mut self.contents))
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        if self
            .events
            .iter()
            .any(|it| it.progress() == Progress::Pending)
        {
            // The driver will still write there.
            std::mem::forget(std::mem::take(&mut self.contents));
        }
    }
}

impl Reader {
    /// Enqueues a copy of each place, to start after `waits`.
    pub(super) fn start(&self, places: &[Place], waits: &[Handle]) -> Result<Copies, Unchecked> {
        let mut copies = Copies::default();
        for place in places {
            let mut room = snapshot::room_for(place)?;
            let to = room.as_mut_ptr().cast();
            // SAFETY: `room` has the size of the place, and `copies` keeps it while it is written.
            let event = unsafe {
                if place.kind.has_address() {
                    self.copy_allocation(place, to, waits)
                } else {
                    self.copy_object(place, to, waits)
                }
            };
            copies
                .events
                .push(event.map_err(|status| Unchecked::CopyFailed(status.into()))?);
            copies.contents.push(room);
        }
        Ok(copies)
    }

    pub(super) fn flush(&self) {
        // SAFETY: the queue is the one that the program's call names.
        unsafe { clFlush(self.queue) };
    }

    /// # Safety
    /// `to` has room for the place until the event completes.
    unsafe fn copy_allocation(
        &self,
        place: &Place,
        to: Pointer,
        waits: &[Handle],
    ) -> Result<Event, Status> {
        let (count, waits) = events::wait_list(waits);
        let (from, size) = (place.start as Pointer, place.size as usize);
        // SAFETY: the allocation is live and the caller answers for `to`. Intel's function has the
        // parameters of the one for SVM.
        unsafe {
            if place.kind == MemoryKind::Svm {
                return Event::of(|event| {
                    clEnqueueSVMMemcpy(self.queue, 0, to, from, size, count, waits, event)
                });
            }
            let name = c"clEnqueueMemcpyINTEL".as_ptr();
            let copy = clGetExtensionFunctionAddressForPlatform(self.platform, name);
            let copy = std::mem::transmute::<Pointer, Option<clEnqueueSVMMemcpy::Function>>(copy);
            let copy = copy.ok_or(CL_INVALID_OPERATION)?;
            Event::of(|event| copy(self.queue, 0, to, from, size, count, waits, event))
        }
    }

    /// # Safety
    /// `to` has room for the place until the event completes.
    unsafe fn copy_object(
        &self,
        place: &Place,
        to: Pointer,
        waits: &[Handle],
    ) -> Result<Event, Status> {
        let size = place.size as usize;
        let flags = query::value::<u64>(clGetMemObjectInfo, place.object, CL_MEM_FLAGS);
        if flags.unwrap_or(0) & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0 {
            // SAFETY: the object is the place's, and the caller answers for `to`.
            return unsafe {
                match place.image {
                    Some(image) => self.read_image(place.object, image, to, waits),
                    None => self.read_buffer(place.object, size, to, waits),
                }
            };
        }
        // The host may not read this object, but the device may copy it to a buffer that it can.
        let mut status = CL_SUCCESS;
        // SAFETY: the new buffer has the size of the place, and the driver keeps it while in use.
        unsafe {
            let readable = clCreateBuffer(
                self.context,
                CL_MEM_READ_WRITE,
                size,
                null_mut(),
                &mut status,
            );
            if readable.is_null() {
                return Err(status);
            }
            let copied = self.copy_on_device(place, readable, waits);
            let event =
                copied.and_then(|copied| self.read_buffer(readable, size, to, &[copied.handle()]));
            clReleaseMemObject(readable);
            event
        }
    }

    /// # Safety
    /// The buffer has `size` bytes, and so has `to` until the event completes.
    unsafe fn read_buffer(
        &self,
        buffer: Handle,
        size: usize,
        to: Pointer,
        waits: &[Handle],
    ) -> Result<Event, Status> {
        let (count, waits) = events::wait_list(waits);
        // SAFETY: the caller promises this.
        Event::of(|event| unsafe {
            clEnqueueReadBuffer(self.queue, buffer, 0, 0, size, to, count, waits, event)
        })
    }

    /// # Safety
    /// `image` describes the object, and `to` has room for its pixels until the event completes.
    unsafe fn read_image(
        &self,
        object: Handle,
        image: Image,
        to: Pointer,
        waits: &[Handle],
    ) -> Result<Event, Status> {
        let (count, waits) = events::wait_list(waits);
        let size = image.size.map(|side| side as usize);
        let (origin, region) = (ORIGIN.as_ptr(), size.as_ptr());
        // SAFETY: the caller promises this, and pitches of 0 leave no gaps between the rows.
        Event::of(|event| unsafe {
            clEnqueueReadImage(
                self.queue, object, 0, origin, region, 0, 0, to, count, waits, event,
            )
        })
    }

    /// # Safety
    /// The buffer `to` has the size of the place.
    unsafe fn copy_on_device(
        &self,
        place: &Place,
        to: Handle,
        waits: &[Handle],
    ) -> Result<Event, Status> {
        let (count, waits) = events::wait_list(waits);
        let (queue, from) = (self.queue, place.object);
        let Some(image) = place.image else {
            let size = place.size as usize;
            // SAFETY: both buffers have `size` bytes.
            return Event::of(|event| unsafe {
                clEnqueueCopyBuffer(queue, from, to, 0, 0, size, count, waits, event)
            });
        };
        let size = image.size.map(|side| side as usize);
        let (origin, region) = (ORIGIN.as_ptr(), size.as_ptr());
        // SAFETY: the region is all of the image, for which the buffer has room.
        Event::of(|event| unsafe {
            clEnqueueCopyImageToBuffer(queue, from, to, origin, region, 0, count, waits, event)
        })
    }
}

impl Memory for Reader {
    fn pointed_at(&self, bytes: &[u8], stride: usize) -> Vec<Allocation> {
        lock(&memory::ALLOCATIONS).pointed_at(self.context, bytes, stride)
    }

    fn read(&self, places: &[Place]) -> Result<Vec<Vec<u8>>, Unchecked> {
        let copies = self.start(places, &[])?;
        self.flush();
        copies.take(self.timeout)
    }
}
