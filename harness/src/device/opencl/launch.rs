//! Setting the arguments of a job's kernels, and launching them.

use std::ffi::c_void;
use std::ptr;

use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
};
use opencl3::event::Event;
use opencl3::kernel::{CL_KERNEL_EXEC_INFO_SVM_PTRS, Kernel, set_kernel_arg, set_kernel_exec_info};
use opencl3::memory::ClMem;
use zediff_reference::{Address, Argument};

use super::buffer::{GuardedBuffer, Storage, addresses_of};
use super::images::LaunchImages;
use super::{JobResult, OpenCl, describe_error, unsupported_call};
use crate::device::backend::Announce;
use crate::device::guard::{self, GUARD_BYTES};
use crate::device::{DeviceCall, DeviceOutcome, Execution, Job, Stage};

impl OpenCl {
    /// Runs the job's calls. `kernels` has one kernel for each call.
    pub(super) fn run_calls(
        &self,
        job: &Job,
        kernels: &[Kernel],
        announce: Announce,
    ) -> JobResult<Execution> {
        let request_restart = |_: &DeviceOutcome| self.needs_restart.set(true);

        announce(Stage::Run, job.transfer_timeout());
        let mut buffers = self.upload(job)?;

        for (call, kernel) in job.calls.iter().zip(kernels) {
            let images = self.create_images(call, &buffers)?;
            announce(Stage::Run, job.timeout);
            let event = self.enqueue(call, kernel, &buffers, &images)?;
            self.wait_for(event).inspect_err(request_restart)?;
            announce(Stage::Run, job.transfer_timeout());
            self.store_images(&images, &mut buffers)
                .inspect_err(request_restart)?;
        }

        let mut execution = Execution {
            addresses: addresses_of(&buffers),
            ..Execution::default()
        };
        for buffer in &buffers {
            let bytes = self.download(buffer).inspect_err(request_restart)?;
            guard::read_back(&bytes, &mut execution);
        }
        Ok(execution)
    }

    /// Starts a launch, which the caller must wait for while it still holds the buffers and images.
    fn enqueue(
        &self,
        call: &DeviceCall,
        kernel: &Kernel,
        buffers: &[GuardedBuffer],
        images: &LaunchImages,
    ) -> JobResult<Event> {
        for (index, argument) in call.arguments.iter().enumerate() {
            set_argument(kernel, index as u32, argument, buffers, images)?;
        }
        allow_indirect_access(kernel, buffers)?;

        let launch = &call.launch;
        let offset = launch.offset.map(|offset| offset as usize);
        let local_size = launch.group_size.map(|side| side as usize);
        let global_size = [0, 1, 2].map(|axis| local_size[axis] * launch.groups[axis] as usize);
        // SAFETY: each list has at least `dimensions` elements, and the buffers outlive the wait.
        let event = unsafe {
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                launch.dimensions,
                offset.as_ptr(),
                global_size.as_ptr(),
                local_size.as_ptr(),
                &[],
            )
        };
        event.map_err(unsupported_call("clEnqueueNDRangeKernel"))
    }

    fn wait_for(&self, event: Event) -> JobResult<()> {
        let result = self.queue.finish().and_then(|()| event.wait());
        result.map_err(|error| match error.0 {
            CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE => {
                DeviceOutcome::Unsupported(describe_error("clFinish", error))
            }
            _ => DeviceOutcome::Crashed {
                during: Stage::Run,
                message: describe_error("waiting for the kernel", error),
            },
        })
    }
}

/// Lets a kernel reach every buffer in shared virtual memory, and not only its pointer arguments.
fn allow_indirect_access(kernel: &Kernel, buffers: &[GuardedBuffer]) -> JobResult<()> {
    let pointers: Vec<_> = buffers
        .iter()
        .filter_map(GuardedBuffer::svm_pointer)
        .collect();
    if pointers.is_empty() {
        return Ok(());
    }
    // SAFETY: the list has the size that is given with it, and the buffers outlive the launch.
    let result = unsafe {
        set_kernel_exec_info(
            kernel.get(),
            CL_KERNEL_EXEC_INFO_SVM_PTRS,
            size_of_val(&pointers[..]),
            pointers.as_ptr().cast(),
        )
    };
    result.map_err(unsupported_call("clSetKernelExecInfo"))
}

fn set_argument(
    kernel: &Kernel,
    index: u32,
    argument: &Argument,
    buffers: &[GuardedBuffer],
    images: &LaunchImages,
) -> JobResult<()> {
    // SAFETY: the arguments have been checked against the kernel's signature, and each value has
    // the size that is given with it.
    let result = unsafe {
        match argument {
            Argument::Pointer(address) => match &buffers[address.buffer].storage {
                Storage::Object { inner, .. } => kernel.set_arg(index, &inner.get()),
                Storage::Svm(_) => kernel.set_arg_svm_pointer(index, svm_address(address, buffers)),
            },
            Argument::Image(image) => kernel.set_arg(index, &images.image(image)),
            Argument::Sampler(_) => kernel.set_arg(index, &images.sampler(index as usize)),
            Argument::Null => kernel.set_arg(index, &ptr::null::<c_void>()),
            Argument::Local { bytes } => kernel.set_arg_local_buffer(index, *bytes as usize),
            Argument::Value { bytes, addresses } => {
                let mut bytes = bytes.clone();
                for (offset, address) in addresses {
                    let pointer = svm_address(address, buffers).addr().to_le_bytes();
                    bytes[*offset..][..size_of::<u64>()].copy_from_slice(&pointer);
                }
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
    result.map_err(unsupported_call("clSetKernelArg"))
}

/// Returns an address in shared virtual memory. A job that needs one has no buffer objects.
fn svm_address(address: &Address, buffers: &[GuardedBuffer]) -> *mut c_void {
    match buffers[address.buffer].svm_pointer() {
        Some(start) => start.wrapping_byte_add(GUARD_BYTES + address.offset as usize),
        None => ptr::null_mut(),
    }
}
