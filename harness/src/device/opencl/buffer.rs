//! A job's buffers on an OpenCL device, as buffer objects or in shared virtual memory.

use std::ffi::c_void;
use std::ptr;

use opencl3::context::Context;
use opencl3::device::CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
use opencl3::memory::{
    Buffer, CL_MEM_READ_WRITE, CL_MEM_SVM_FINE_GRAIN_BUFFER, svm_alloc, svm_free,
};
use opencl3::types::CL_BLOCKING;

use super::{JobResult, OpenCl, unsupported_call};
use crate::device::guard::{self, ALIGNMENT, GUARD_BYTES};
use crate::device::{DeviceOutcome, Job, needs_address};

/// A buffer between its guards.
pub struct GuardedBuffer<'c> {
    pub storage: Storage<'c>,
    /// The size in bytes, with the guards.
    size: usize,
}

pub enum Storage<'c> {
    Object {
        /// The sub-buffer between the guards, which is what a kernel is given.
        inner: Buffer<u8>,
        whole: Buffer<u8>,
    },
    Svm(SvmAllocation<'c>),
}

/// Shared virtual memory, whose addresses mean the same to host and device.
pub struct SvmAllocation<'c> {
    context: &'c Context,
    pointer: *mut c_void,
}

impl Drop for SvmAllocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the allocation is this context's and is freed once, and every command that used
        // it has been waited for.
        let _ = unsafe { svm_free(self.context.get(), self.pointer) };
    }
}

impl GuardedBuffer<'_> {
    /// Returns the address of the first guard, unless this is a buffer object, which has none.
    pub fn svm_pointer(&self) -> Option<*mut c_void> {
        match &self.storage {
            Storage::Svm(allocation) => Some(allocation.pointer),
            Storage::Object { .. } => None,
        }
    }
}

/// Returns the address of each buffer's first byte, or nothing if they are buffer objects.
pub fn addresses_of(buffers: &[GuardedBuffer]) -> Vec<u64> {
    let pointers = buffers.iter().filter_map(GuardedBuffer::svm_pointer);
    pointers
        .map(|pointer| (pointer.addr() + GUARD_BYTES) as u64)
        .collect()
}

impl OpenCl {
    /// Allocates the job's buffers, and copies their contents to the device.
    pub(super) fn upload(&self, job: &Job) -> JobResult<Vec<GuardedBuffer<'_>>> {
        let allocations = job.buffers.iter().map(|buffer| {
            let mut bytes = vec![0; guard::allocation_size(buffer.bytes.len())];
            guard::fill(&mut bytes, buffer.bytes);
            bytes
        });
        if !self.should_use_svm(job)? {
            return allocations
                .map(|bytes| self.upload_to_object(&bytes))
                .collect();
        }

        // Every buffer must have its address before any is filled.
        let mut buffers = Vec::new();
        for buffer in &job.buffers {
            buffers.push(self.allocate_svm(guard::allocation_size(buffer.bytes.len()))?);
        }
        let addresses = addresses_of(&buffers);
        for (index, (mut bytes, buffer)) in allocations.zip(&buffers).enumerate() {
            for stored in job.stored_addresses.iter() {
                if stored.at.buffer == index {
                    guard::store_address(&mut bytes, stored, &addresses);
                }
            }
            self.copy_to_svm(buffer, &bytes)?;
        }
        Ok(buffers)
    }

    fn should_use_svm(&self, job: &Job) -> JobResult<bool> {
        // A sub-buffer can start after the guard only if that is aligned well enough.
        let guard_is_aligned = self
            .device
            .mem_base_addr_align()
            .is_ok_and(|bits| bits as usize <= 8 * GUARD_BYTES);
        let needs_svm = job.arguments().any(needs_address)
            || !job.stored_addresses.is_empty()
            || !guard_is_aligned;
        // An address may also be left in memory by an earlier launch, or for the comparison.
        let prefers_svm = job.calls.len() > 1 || job.may_store_addresses;
        if !needs_svm && !prefers_svm {
            return Ok(false);
        }

        let has_svm = self.device.svm_mem_capability() != 0;
        if needs_svm && !has_svm {
            let message = "an offset into a buffer, or an address inside a value or a buffer, takes \
                           shared virtual memory, which the device does not offer";
            return Err(DeviceOutcome::Unsupported(message.to_owned()));
        }
        Ok(has_svm)
    }

    fn allocate_svm(&self, size: usize) -> JobResult<GuardedBuffer<'_>> {
        let mut flags = CL_MEM_READ_WRITE;
        if self.device.svm_mem_capability() & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0 {
            flags |= CL_MEM_SVM_FINE_GRAIN_BUFFER;
        }
        let context = &self.context;

        // SAFETY: the context is alive, and its device has the kind of memory that `flags` ask for.
        let pointer = unsafe { svm_alloc(context.get(), flags, size, ALIGNMENT as u32) };
        let pointer = pointer.map_err(unsupported_call("clSVMAlloc"))?;
        let storage = Storage::Svm(SvmAllocation { context, pointer });
        Ok(GuardedBuffer { storage, size })
    }

    fn copy_to_svm(&self, buffer: &GuardedBuffer, bytes: &[u8]) -> JobResult<()> {
        let pointer = buffer
            .svm_pointer()
            .expect("the buffer is in shared memory");
        let size = buffer.size.min(bytes.len());
        // SAFETY: both sides have `size` bytes, and the copy is over when the call returns.
        let copied = unsafe {
            self.queue
                .enqueue_svm_mem_cpy(CL_BLOCKING, pointer, bytes.as_ptr().cast(), size, &[])
        };
        copied.map_err(unsupported_call("clEnqueueSVMMemcpy"))?;
        Ok(())
    }

    fn upload_to_object(&self, bytes: &[u8]) -> JobResult<GuardedBuffer<'_>> {
        let size = bytes.len();
        let inner_size = size - guard::allocation_size(0);
        let flags = CL_MEM_READ_WRITE;
        // SAFETY: the object has the size of `bytes` and the sub-buffer lies within it, and the
        // copy is over when its call returns.
        unsafe {
            let mut whole = Buffer::create(&self.context, flags, size, ptr::null_mut())
                .map_err(unsupported_call("clCreateBuffer"))?;
            self.queue
                .enqueue_write_buffer(&mut whole, CL_BLOCKING, 0, bytes, &[])
                .map_err(unsupported_call("clEnqueueWriteBuffer"))?;
            let inner = whole
                .create_sub_buffer(flags, GUARD_BYTES, inner_size)
                .map_err(unsupported_call("clCreateSubBuffer"))?;
            let storage = Storage::Object { inner, whole };
            Ok(GuardedBuffer { storage, size })
        }
    }

    /// Replaces a buffer's contents. `bytes` are those of the whole buffer, with its guards.
    pub(super) fn overwrite(&self, buffer: &mut GuardedBuffer, bytes: &[u8]) -> JobResult<()> {
        let Storage::Object { whole, .. } = &mut buffer.storage else {
            return self.copy_to_svm(buffer, bytes);
        };
        // SAFETY: the driver checks the size, and the copy is over when the call returns.
        let written = unsafe {
            self.queue
                .enqueue_write_buffer(whole, CL_BLOCKING, 0, bytes, &[])
        };
        written.map_err(unsupported_call("clEnqueueWriteBuffer"))?;
        Ok(())
    }

    /// Copies a buffer back from the device, with its guards.
    pub(super) fn download(&self, buffer: &GuardedBuffer) -> JobResult<Vec<u8>> {
        let mut bytes = vec![0_u8; buffer.size];
        // SAFETY: both sides have `buffer.size` bytes, and the copy is over when the call returns.
        let copied = unsafe {
            match &buffer.storage {
                Storage::Object { whole, .. } => {
                    self.queue
                        .enqueue_read_buffer(whole, CL_BLOCKING, 0, &mut bytes, &[])
                }
                Storage::Svm(allocation) => self.queue.enqueue_svm_mem_cpy(
                    CL_BLOCKING,
                    bytes.as_mut_ptr().cast(),
                    allocation.pointer,
                    buffer.size,
                    &[],
                ),
            }
        };
        copied.map_err(unsupported_call("reading a buffer back"))?;
        Ok(bytes)
    }
}
