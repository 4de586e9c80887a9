//! Allocating a job's buffers, launching its kernels, and reading the buffers back.

use std::time::Instant;

use zediff_level_zero::{Allocation, Context, Error, Kernel, MemoryKind as AllocationKind, Pixels};
use zediff_reference::{Address, Argument};

use super::images::LaunchImages;
use super::{JobError, watchdog};
use crate::device::backend::Announce;
use crate::device::guard::{self, ALIGNMENT, GUARD_BYTES};
use crate::device::{DeviceBuffer, DeviceCall, Execution, Job, Stage};
use crate::memory_kind::MemoryKind;

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self::Api(Stage::Run, error)
    }
}

/// A buffer between its guards.
struct GuardedBuffer {
    /// The allocation that the host reads and writes.
    on_host: Allocation,
    /// The allocation that kernels use, if the buffer is in device memory.
    on_device: Option<Allocation>,
}

impl GuardedBuffer {
    fn new(context: &Context, buffer: &DeviceBuffer) -> Result<Self, Error> {
        let size = guard::allocation_size(buffer.bytes.len());
        let host_kind = match buffer.memory {
            MemoryKind::Shared => AllocationKind::Shared,
            MemoryKind::Host | MemoryKind::Device => AllocationKind::Host,
        };
        let mut on_host = context.allocate(host_kind, size, ALIGNMENT)?;
        guard::fill(on_host.host_bytes(), buffer.bytes);

        let on_device = match buffer.memory {
            MemoryKind::Device => {
                Some(context.allocate(AllocationKind::Device, size, ALIGNMENT)?)
            }
            MemoryKind::Shared | MemoryKind::Host => None,
        };
        Ok(Self { on_host, on_device })
    }

    fn for_kernels(&self) -> &Allocation {
        self.on_device.as_ref().unwrap_or(&self.on_host)
    }

    /// Returns where an image that is made of this buffer has its first pixel.
    fn pixels(&self) -> Pixels<'_> {
        Pixels {
            allocation: self.for_kernels(),
            offset: GUARD_BYTES,
        }
    }

    /// Returns the address at which kernels find the buffer's first byte.
    fn address(&self) -> u64 {
        self.for_kernels().address() + GUARD_BYTES as u64
    }
}

/// Runs the job's calls. `kernels` has one kernel for each call, from this context.
pub fn run(
    context: &Context,
    job: &Job,
    kernels: &mut [Kernel],
    announce: Announce,
) -> Result<Execution, JobError> {
    announce(Stage::Run, job.transfer_timeout());
    let mut buffers = Vec::new();
    for buffer in &job.buffers {
        buffers.push(GuardedBuffer::new(context, buffer)?);
    }
    let addresses: Vec<u64> = buffers.iter().map(GuardedBuffer::address).collect();
    for stored in job.stored_addresses.iter() {
        let holder = &mut buffers[stored.at.buffer];
        guard::store_address(holder.on_host.host_bytes(), stored, &addresses);
    }
    let uploads = buffers
        .iter_mut()
        .filter_map(|buffer| Some((buffer.on_device.as_mut()?, &buffer.on_host)));
    context.copy(uploads, job.transfer_timeout())?;

    if may_access_indirectly(job) {
        for buffer in &buffers {
            buffer.for_kernels().make_resident()?;
        }
        for kernel in kernels.iter_mut() {
            kernel.allow_indirect_access()?;
        }
    }

    for (call, kernel) in job.calls.iter().zip(kernels) {
        let images = LaunchImages::new(context, call)?;
        for (&index, image) in &images.images {
            let pixels = buffers[index].pixels();
            // SAFETY: the buffer has the image's size, and nothing else uses it meanwhile.
            unsafe { image.copy_from(pixels, job.transfer_timeout()) }?;
        }

        announce(Stage::Run, job.timeout);
        set_shape(kernel, call)?;
        for (index, argument) in call.arguments.iter().enumerate() {
            set_argument(kernel, index as u32, argument, &buffers, &images)?;
        }
        let started = Instant::now();
        // SAFETY: the kernel is this context's, and the buffers are alive and not borrowed until
        // the wait is over.
        match unsafe { context.launch(kernel, call.launch.groups, job.timeout) } {
            Err(error) if watchdog::is_lost_device(&error) => {
                let steps = job.reference_steps;
                let outcome = watchdog::outcome_of_lost_device(&error, started.elapsed(), steps);
                return Err(JobError::Outcome(outcome));
            }
            result => result?,
        }

        announce(Stage::Run, job.transfer_timeout());
        for (&index, image) in &images.images {
            let pixels = buffers[index].pixels();
            // SAFETY: the buffer has the image's size, and nothing else uses it meanwhile.
            unsafe { image.copy_to(pixels, job.transfer_timeout()) }?;
        }
    }

    let downloads = buffers
        .iter_mut()
        .filter_map(|buffer| Some((&mut buffer.on_host, buffer.on_device.as_ref()?)));
    context.copy(downloads, job.transfer_timeout())?;

    let mut execution = Execution {
        addresses,
        ..Execution::default()
    };
    for mut buffer in buffers {
        guard::read_back(buffer.on_host.host_bytes(), &mut execution);
    }
    Ok(execution)
}

/// A driver knows only of the buffers that are pointer arguments. An address may also come inside a
/// value or a buffer, or be left in memory by an earlier launch.
fn may_access_indirectly(job: &Job) -> bool {
    let holds_address = |argument: &Argument| match argument {
        Argument::Value { addresses, .. } => !addresses.is_empty(),
        _ => false,
    };
    job.calls.len() > 1 || !job.stored_addresses.is_empty() || job.arguments().any(holds_address)
}

/// Sets the group size and the global offset, if Level Zero can express the launch.
fn set_shape(kernel: &mut Kernel, call: &DeviceCall) -> Result<(), JobError> {
    let launch = &call.launch;
    // The API has no parameter for this. Intel's driver counts up to the last dimension with more
    // than one work-item.
    let mut dimensions = 1;
    for axis in 0..3 {
        let items = u64::from(launch.groups[axis]) * u64::from(launch.group_size[axis]);
        if launch.offset[axis].saturating_add(items) > u32::MAX.into() {
            return Err(JobError::unsupported(
                "Level Zero takes 32-bit offsets and sizes, and the launch's global ids go beyond \
                 them",
            ));
        }
        if items > 1 {
            dimensions = axis as u32 + 1;
        }
    }
    if call.needs.work_dim && dimensions != launch.dimensions {
        return Err(JobError::unsupported(format!(
            "the kernel reads WorkDim, which for this launch Level Zero makes {dimensions} and not \
             {}",
            launch.dimensions
        )));
    }

    kernel.set_group_size(launch.group_size)?;
    if launch.offset != [0; 3] {
        kernel.set_global_offset(launch.offset.map(|offset| offset as u32))?;
    }
    Ok(())
}

fn set_argument(
    kernel: &mut Kernel,
    index: u32,
    argument: &Argument,
    buffers: &[GuardedBuffer],
    images: &LaunchImages,
) -> Result<(), JobError> {
    let cannot_pass = || {
        JobError::unsupported(format!(
            "argument {index} has a form that this back end cannot pass"
        ))
    };
    match argument {
        Argument::Pointer(address) => {
            let pointer = device_address(address, buffers).ok_or_else(cannot_pass)?;
            kernel.set_argument(index, &pointer.to_le_bytes())?;
        }
        Argument::Image(image) => kernel.set_image(index, &images.images[&image.buffer])?,
        Argument::Sampler(_) => kernel.set_sampler(index, &images.samplers[&(index as usize)])?,
        Argument::Null => kernel.set_empty_argument(index, size_of::<u64>())?,
        Argument::Local { bytes } => kernel.set_empty_argument(index, *bytes as usize)?,
        Argument::Value { bytes, addresses } => {
            let mut bytes = bytes.clone();
            for (offset, address) in addresses {
                let pointer = device_address(address, buffers).ok_or_else(cannot_pass)?;
                let slot = bytes.get_mut(*offset..).and_then(<[u8]>::first_chunk_mut);
                *slot.ok_or_else(cannot_pass)? = pointer.to_le_bytes();
            }
            kernel.set_argument(index, &bytes)?;
        }
        _ => return Err(cannot_pass()),
    }
    Ok(())
}

fn device_address(address: &Address, buffers: &[GuardedBuffer]) -> Option<u64> {
    let start = buffers.get(address.buffer)?.address();
    Some(start.wrapping_add(address.offset))
}
