//! Placing a job's buffers, launching its kernels, and reading the buffers back.

use std::ffi::c_void;
use std::ptr;

use opencl3::context::Context;
use opencl3::device::CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
};
use opencl3::kernel::{CL_KERNEL_EXEC_INFO_SVM_PTRS, Kernel, set_kernel_arg, set_kernel_exec_info};
use opencl3::memory::{
    Buffer, CL_MEM_READ_WRITE, CL_MEM_SVM_FINE_GRAIN_BUFFER, ClMem, svm_alloc, svm_free,
};
use opencl3::types::CL_BLOCKING;
use zediff_reference::{Address, Argument};

use super::{OpenCl, Step, declined, said};
use crate::device::backend::Announce;
use crate::device::guard::{self, GUARD_BYTES};
use crate::device::job::MIN_TRANSFER_TIME;
use crate::device::{DeviceCall, DeviceOutcome, Execution, Job, Stage};

/// A buffer between its guards.
enum Allocated<'c> {
    /// The kernel gets `inner`.
    Object {
        inner: Buffer<u8>,
        whole: Buffer<u8>,
    },
    Shared(Svm<'c>),
}

/// Shared virtual memory, whose addresses mean the same to host and device.
struct Svm<'c>(&'c Context, *mut c_void);

impl Drop for Svm<'_> {
    fn drop(&mut self) {
        // SAFETY: it is this context's and is freed once, and every command that used it has been waited for.
        let _ = unsafe { svm_free(self.0.get(), self.1) };
    }
}

impl OpenCl {
    pub(super) fn launch(
        &mut self,
        job: &Job,
        kernels: &[Kernel],
        announce: Announce,
    ) -> Step<Execution> {
        let transfer_time = job.timeout.max(MIN_TRANSFER_TIME);
        announce(Stage::Run, transfer_time);
        let mut arguments = job.calls.iter().flat_map(|call| call.arguments.iter());
        let guards_fit = self
            .device
            .mem_base_addr_align()
            .is_ok_and(|bits| bits as usize <= 8 * GUARD_BYTES);
        let wants_svm = arguments.any(crate::device::needs_address) || !guards_fit;
        if wants_svm && self.device.svm_mem_capability() == 0 {
            let lack = "an offset into a buffer, or an address inside a value, takes shared virtual memory";
            return Err(DeviceOutcome::Unsupported(format!(
                "{lack}, which the device does not offer"
            )));
        }
        // An address may also be left in memory by an earlier launch.
        let uses_svm = wants_svm || job.calls.len() > 1 && self.device.svm_mem_capability() != 0;
        let (result, mut is_spent) = (
            job.buffers
                .iter()
                .map(|buffer| self.place(buffer.bytes, uses_svm)),
            false,
        );
        let result = result.collect::<Step<Vec<_>>>().and_then(|buffers| {
            for (call, kernel) in job.calls.iter().zip(kernels) {
                announce(Stage::Run, job.timeout);
                self.enqueue(call, kernel, &buffers)?
                    .inspect_err(|_| is_spent = true)?;
            }
            announce(Stage::Run, transfer_time);
            let mut execution = Execution::default();
            for (index, (placed, buffer)) in buffers.iter().zip(&job.buffers).enumerate() {
                let bytes = self
                    .read(placed, guard::padded(buffer.bytes.len()))
                    .inspect_err(|_| is_spent = true)?;
                let (contents, strays) = guard::unwrap(index, &bytes);
                execution.buffers.push(contents.to_vec().into());
                execution.stray_writes.extend(strays);
            }
            Ok(execution)
        });
        self.is_spent = is_spent;
        result
    }

    fn place(&self, contents: &[u8], uses_svm: bool) -> Step<Allocated<'_>> {
        let mut bytes = vec![0; guard::padded(contents.len())];
        guard::wrap(contents, &mut bytes);
        // SAFETY: each allocation has the size of `bytes`, and each copy is over when its call returns.
        unsafe {
            if uses_svm {
                let is_fine =
                    self.device.svm_mem_capability() & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
                let flags = CL_MEM_READ_WRITE
                    | if is_fine {
                        CL_MEM_SVM_FINE_GRAIN_BUFFER
                    } else {
                        0
                    };
                let svm = Svm(
                    &self.context,
                    svm_alloc(self.context.get(), flags, bytes.len(), 128)
                        .map_err(declined("clSVMAlloc"))?,
                );
                self.queue
                    .enqueue_svm_mem_cpy(
                        CL_BLOCKING,
                        svm.1,
                        bytes.as_ptr().cast(),
                        bytes.len(),
                        &[],
                    )
                    .map_err(declined("clEnqueueSVMMemcpy"))?;
                return Ok(Allocated::Shared(svm));
            }
            let mut whole = Buffer::create(
                &self.context,
                CL_MEM_READ_WRITE,
                bytes.len(),
                ptr::null_mut(),
            )
            .map_err(declined("clCreateBuffer"))?;
            self.queue
                .enqueue_write_buffer(&mut whole, CL_BLOCKING, 0, &bytes, &[])
                .map_err(declined("clEnqueueWriteBuffer"))?;
            let inner = whole
                .create_sub_buffer(CL_MEM_READ_WRITE, GUARD_BYTES, contents.len())
                .map_err(declined("clCreateSubBuffer"))?;
            Ok(Allocated::Object { inner, whole })
        }
    }

    fn read(&self, placed: &Allocated, len: usize) -> Step<Vec<u8>> {
        let mut bytes = vec![0_u8; len];
        // SAFETY: the allocation has `len` bytes, and the copy is over when the call returns.
        let read = unsafe {
            match placed {
                Allocated::Object { whole, .. } => {
                    self.queue
                        .enqueue_read_buffer(whole, CL_BLOCKING, 0, &mut bytes, &[])
                }
                Allocated::Shared(svm) => self.queue.enqueue_svm_mem_cpy(
                    CL_BLOCKING,
                    bytes.as_mut_ptr().cast(),
                    svm.1,
                    len,
                    &[],
                ),
            }
        };
        read.map(|_| bytes)
            .map_err(declined("reading a buffer back"))
    }

    /// The outer result is of starting the launch, and the inner one of waiting for it.
    fn enqueue(&self, call: &DeviceCall, kernel: &Kernel, buffers: &[Allocated]) -> Step<Step<()>> {
        (0..)
            .zip(call.arguments.iter())
            .try_for_each(|(index, argument)| set_argument(kernel, index, argument, buffers))?;
        let shared: Vec<_> = buffers
            .iter()
            .filter_map(|placed| {
                if let Allocated::Shared(svm) = placed {
                    Some(svm.1)
                } else {
                    None
                }
            })
            .collect();
        let launch = &call.launch;
        let (local, offset) = (
            launch.group_size.map(|side| side as usize),
            launch.offset.map(|offset| offset as usize),
        );
        let global = [0, 1, 2].map(|axis| local[axis] * launch.groups[axis] as usize);
        // SAFETY: the lists are as long as they are said to be, and the buffers outlive the wait.
        let event = unsafe {
            if !shared.is_empty() {
                set_kernel_exec_info(
                    kernel.get(),
                    CL_KERNEL_EXEC_INFO_SVM_PTRS,
                    size_of_val(&shared[..]),
                    shared.as_ptr().cast(),
                )
                .map_err(declined("clSetKernelExecInfo"))?;
            }
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                launch.dimensions,
                offset.as_ptr(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )
        };
        let event = event.map_err(declined("clEnqueueNDRangeKernel"))?;
        Ok(self
            .queue
            .finish()
            .and_then(|()| event.wait())
            .map_err(|error| match error.0 {
                CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE => {
                    declined("clFinish")(error)
                }
                _ => DeviceOutcome::Crashed {
                    during: Stage::Run,
                    message: said("waiting for the kernel", error),
                },
            }))
    }
}

fn set_argument(
    kernel: &Kernel,
    index: u32,
    argument: &Argument,
    buffers: &[Allocated],
) -> Step<()> {
    let address = |&Address { buffer, offset }: &Address| match &buffers[buffer] {
        Allocated::Shared(svm) => svm.1.wrapping_byte_add(GUARD_BYTES + offset as usize),
        Allocated::Object { .. } => ptr::null_mut(),
    };
    // SAFETY: the arguments have been held against the kernel's signature, and each value has the size given with it.
    let set = unsafe {
        match argument {
            Argument::Pointer(place) => match &buffers[place.buffer] {
                Allocated::Object { inner, .. } => kernel.set_arg(index, &inner.get()),
                Allocated::Shared(_) => kernel.set_arg_svm_pointer(index, address(place)),
            },
            Argument::Null => kernel.set_arg(index, &ptr::null::<c_void>()),
            Argument::Local { bytes } => kernel.set_arg_local_buffer(index, *bytes as usize),
            Argument::Value { bytes, addresses } => {
                let mut bytes = bytes.clone();
                addresses.iter().for_each(|(at, place)| {
                    bytes[*at..][..8].copy_from_slice(&address(place).addr().to_le_bytes())
                });
                set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                    .map_err(Into::into)
            }
            _ => {
                return Err(DeviceOutcome::Unsupported(format!(
                    "argument {index} has a form that this back end cannot pass"
                )));
            }
        }
    };
    set.map_err(declined("clSetKernelArg"))
}
