//! Placing a job's buffers, launching its kernels, and reading the buffers back.

use zediff_level_zero::{Allocation, Context, Error, Kernel, MemoryKind as AllocationKind};
use zediff_reference::{Address, Argument};

use super::Stop;
use crate::device::backend::Announce;
use crate::device::guard::{self, GUARD_BYTES};
use crate::device::job::MIN_TRANSFER_TIME;
use crate::device::{DeviceBuffer, DeviceCall, Execution, Job, Stage};
use crate::memory_kind::MemoryKind;

const ALIGNMENT: usize = 128;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Call(Stage::Run, error)
    }
}

/// A buffer between its guards.
struct Allocated {
    /// What the host reads and writes.
    visible: Allocation,
    /// For device memory, the allocation that the other is a copy of.
    on_device: Option<Allocation>,
}

impl Allocated {
    fn new(context: &Context, buffer: &DeviceBuffer) -> Result<Self, Error> {
        let allocate = |kind| context.allocate(kind, guard::padded(buffer.bytes.len()), ALIGNMENT);
        let mut visible = allocate(if buffer.memory == MemoryKind::Shared {
            AllocationKind::Shared
        } else {
            AllocationKind::Host
        })?;
        guard::wrap(buffer.bytes, visible.host_bytes());
        Ok(Self {
            visible,
            on_device: (buffer.memory == MemoryKind::Device)
                .then(|| allocate(AllocationKind::Device))
                .transpose()?,
        })
    }

    fn for_kernels(&self) -> &Allocation {
        self.on_device.as_ref().unwrap_or(&self.visible)
    }
}

/// `kernels` has one for each of the job's calls, from this context.
pub fn run(
    context: &Context,
    job: &Job,
    kernels: &mut [Kernel],
    sub_group_size: Option<u32>,
    announce: Announce,
) -> Result<Execution, Stop> {
    let transfer_time = job.timeout.max(MIN_TRANSFER_TIME);
    announce(Stage::Run, transfer_time);
    let mut buffers = job
        .buffers
        .iter()
        .map(|buffer| Allocated::new(context, buffer))
        .collect::<Result<Vec<_>, _>>()?;
    context.copy(
        buffers
            .iter_mut()
            .filter_map(|placed| Some((placed.on_device.as_mut()?, &placed.visible))),
        transfer_time,
    )?;

    // A driver knows only of pointer arguments. An address may also come inside a value, or from an earlier launch.
    let hides_address = |argument: &Argument| matches!(argument, Argument::Value { addresses, .. } if !addresses.is_empty());
    if job.calls.len() > 1
        || job
            .calls
            .iter()
            .any(|call| call.arguments.iter().any(hides_address))
    {
        buffers
            .iter()
            .try_for_each(|placed| placed.for_kernels().make_resident())?;
        kernels
            .iter_mut()
            .try_for_each(Kernel::allow_indirect_access)?;
    }
    for (call, kernel) in job.calls.iter().zip(kernels) {
        announce(Stage::Run, job.timeout);
        set_shape(kernel, call)?;
        (0..)
            .zip(call.arguments.iter())
            .try_for_each(|(index, argument)| set_argument(kernel, index, argument, &buffers))?;
        // SAFETY: the kernel is this context's, and the buffers are alive and not borrowed until the wait is over.
        unsafe { context.launch(kernel, call.launch.groups, job.timeout)? };
    }

    announce(Stage::Run, transfer_time);
    context.copy(
        buffers
            .iter_mut()
            .filter_map(|placed| Some((&mut placed.visible, placed.on_device.as_ref()?))),
        transfer_time,
    )?;
    let mut execution = Execution {
        buffers: Vec::new(),
        stray_writes: Vec::new(),
        sub_group_size,
        caveats: Vec::new(),
    };
    for (index, mut placed) in buffers.into_iter().enumerate() {
        let (contents, strays) = guard::unwrap(index, placed.visible.host_bytes());
        execution.buffers.push(contents.to_vec().into());
        execution.stray_writes.extend(strays);
    }
    Ok(execution)
}

fn set_shape(kernel: &mut Kernel, call: &DeviceCall) -> Result<(), Stop> {
    let launch = &call.launch;
    let sizes =
        [0, 1, 2].map(|axis| u64::from(launch.groups[axis]) * u64::from(launch.group_size[axis]));
    if (0..3).any(|axis| launch.offset[axis].saturating_add(sizes[axis]) > u32::MAX.into()) {
        return Err(Stop::unsupported(
            "Level Zero takes 32-bit offsets and sizes, and the launch's global ids go beyond them",
        ));
    }
    // The API has no such parameter. Intel's driver counts up to the last dimension with more than one work-item.
    let dimensions = sizes.iter().rposition(|&size| size > 1).unwrap_or(0) as u32 + 1;
    if call.needs.work_dim && dimensions != launch.dimensions {
        return Err(Stop::unsupported(format!(
            "the kernel reads WorkDim, which for this launch Level Zero makes {dimensions} and not {}",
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
    buffers: &[Allocated],
) -> Result<(), Stop> {
    let misfit = || {
        Stop::unsupported(format!(
            "argument {index} has a form that this back end cannot pass"
        ))
    };
    let bytes_of = |address: &Address| {
        let start = buffers
            .get(address.buffer)
            .ok_or_else(misfit)?
            .for_kernels()
            .address()
            + GUARD_BYTES as u64;
        Ok::<_, Stop>(start.wrapping_add(address.offset).to_le_bytes())
    };
    Ok(match argument {
        Argument::Pointer(address) => kernel.set_argument(index, &bytes_of(address)?),
        Argument::Null => kernel.set_empty_argument(index, size_of::<u64>()),
        Argument::Local { bytes } => kernel.set_empty_argument(index, *bytes as usize),
        Argument::Value { bytes, addresses } => {
            let mut bytes = bytes.clone();
            for (offset, address) in addresses {
                *bytes
                    .get_mut(*offset..)
                    .and_then(<[u8]>::first_chunk_mut)
                    .ok_or_else(misfit)? = bytes_of(address)?;
            }
            kernel.set_argument(index, &bytes)
        }
        _ => return Err(misfit()),
    }?)
}
