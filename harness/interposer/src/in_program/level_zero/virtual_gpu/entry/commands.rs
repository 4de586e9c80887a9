//! The functions of the tables `CommandList` and `CommandListExp` that add commands.

use super::pointers::{given, given_array};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::engine::{Command, Work};
use crate::in_program::level_zero::virtual_gpu::event::Event;
use crate::in_program::level_zero::virtual_gpu::handles::{check_context, check_device};
use crate::in_program::level_zero::virtual_gpu::heap::Span;
use crate::in_program::level_zero::virtual_gpu::kernel::KERNELS;
use crate::in_program::level_zero::virtual_gpu::launch::{Groups, Launch};
use crate::in_program::level_zero::virtual_gpu::list::{self, LISTS};
use crate::in_program::level_zero::virtual_gpu::transfer::{CopyRegion, Transfer};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, require};

/// The groups of a launch run one after another, so they cannot wait for each other.
pub(super) const MAX_COOPERATIVE_GROUPS: u32 = 1;
const GROUP_COUNT_BYTES: usize = size_of::<ze_group_count_t>();

/// Makes a command that has these events and no work.
///
/// # Safety
/// `waits` is null, or points to `count` events.
unsafe fn barrier(signal: Handle, count: u32, waits: *const Handle) -> ZeResult<Command> {
    require(count == 0 || !waits.is_null(), ZE_RESULT_ERROR_INVALID_SIZE)?;
    // SAFETY: the caller promises this.
    let waits = unsafe { foreign::array(waits, count as usize) };
    let waits = waits.iter().map(|&event| Event::named(event));
    let signal = (!signal.is_null()).then(|| Event::named(signal));
    Ok(Command {
        waits: waits.collect::<ZeResult<_>>()?,
        work: Vec::new(),
        signal: signal.transpose()?,
    })
}

/// Appends one command. `work` is called only if the list and the events are valid.
///
/// # Safety
/// `waits` is null, or points to `count` events.
unsafe fn append(
    handle: Handle,
    signal: Handle,
    count: u32,
    waits: *const Handle,
    work: impl FnOnce() -> ZeResult<Vec<Work>>,
) -> ZeResult {
    let list = LISTS.get(handle)?;
    // SAFETY: the caller promises this.
    let mut command = unsafe { barrier(signal, count, waits) }?;
    command.work = work()?;
    list.append(handle, vec![command])
}

fn nothing() -> ZeResult<Vec<Work>> {
    Ok(Vec::new())
}

fn transfer(transfer: ZeResult<Transfer>) -> ZeResult<Vec<Work>> {
    Ok(vec![Work::Transfer(transfer?)])
}

fn launch(kernel: Handle, groups: Groups) -> ZeResult<Work> {
    let launch = Launch::new(KERNELS.get(kernel)?, groups);
    Ok(Work::Launch(Box::new(launch)))
}

/// Checks the arguments of a hint, which changes nothing here.
fn check_hint(list: Handle, start: Pointer) -> ZeResult {
    LISTS.get(list)?;
    require(!start.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)
}

entry_points! {
    fn zeCommandListAppendBarrier(list: Handle, signal: Handle, count: u32, waits: *const Handle) {
        // SAFETY: the program gives `count` events.
        unsafe { append(list, signal, count, waits, nothing) }
    }

    fn zeCommandListAppendMemoryRangesBarrier(
        list: Handle,
        _ranges: u32,
        _sizes: Pointer,
        _starts: Pointer,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        // SAFETY: the program gives `count` events.
        unsafe { append(list, signal, count, waits, nothing) }
    }

    fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, waits: *const Handle) {
        // SAFETY: the program gives `count` events.
        unsafe { append(list, Handle::NULL, count, waits, nothing) }
    }

    fn zeCommandListAppendSignalEvent(list: Handle, event: Handle) {
        let signal = Some(Event::named(event)?);
        LISTS.get(list)?.append(list, vec![Command { signal, ..Command::default() }])
    }

    fn zeCommandListAppendEventReset(list: Handle, event: Handle) {
        let event = Event::named(event)?;
        event.check_can_be_set()?;
        let work = vec![Work::Reset(event)];
        LISTS.get(list)?.append(list, vec![Command { work, ..Command::default() }])
    }

    fn zeCommandListAppendMemoryPrefetch(list: Handle, start: Pointer, _size: usize) {
        check_hint(list, start)
    }

    fn zeCommandListAppendMemAdvise(
        list: Handle,
        device: Handle,
        start: Pointer,
        _size: usize,
        _advice: u32,
    ) {
        check_device(device)?;
        check_hint(list, start)
    }

    fn zeCommandListAppendMemoryCopy(
        list: Handle,
        to: Pointer,
        from: Pointer,
        size: usize,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        let copy = || transfer(Transfer::copy(to, from, size));
        // SAFETY: the program gives `count` events.
        unsafe { append(list, signal, count, waits, copy) }
    }

    fn zeCommandListAppendMemoryCopyFromContext(
        list: Handle,
        to: Pointer,
        context: Handle,
        from: Pointer,
        size: usize,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        check_context(context)?;
        let copy = || transfer(Transfer::copy(to, from, size));
        // SAFETY: the program gives `count` events.
        unsafe { append(list, signal, count, waits, copy) }
    }

    fn zeCommandListAppendMemoryCopyRegion(
        list: Handle,
        to: Pointer,
        to_region: Pointer,
        to_pitch: u32,
        to_slice: u32,
        from: Pointer,
        from_region: Pointer,
        from_pitch: u32,
        from_slice: u32,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        // SAFETY: the pointers are the program's, which gives `count` events.
        unsafe {
            let side = |base, region: Pointer, row_pitch, slice_pitch| {
                let region = *given(region.cast())?;
                ZeResult::Ok(CopyRegion { base, region, row_pitch, slice_pitch })
            };
            append(list, signal, count, waits, || {
                let to = side(to, to_region, to_pitch, to_slice)?;
                let from = side(from, from_region, from_pitch, from_slice)?;
                transfer(Transfer::copy_region(to, from))
            })
        }
    }

    fn zeCommandListAppendMemoryFill(
        list: Handle,
        to: Pointer,
        pattern: Pointer,
        pattern_size: usize,
        size: usize,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        // SAFETY: the program gives a pattern of this size, and `count` events.
        unsafe {
            append(list, signal, count, waits, || {
                transfer(Transfer::fill(to, given_array(pattern.cast(), pattern_size)?, size))
            })
        }
    }

    fn zeCommandListAppendWriteGlobalTimestamp(
        list: Handle,
        to: Pointer,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        let write = || {
            let to = Span::of(to, size_of::<u64>(), "zeCommandListAppendWriteGlobalTimestamp")?;
            Ok(vec![Work::WriteTimestamp(to)])
        };
        // SAFETY: the program gives `count` events.
        unsafe { append(list, signal, count, waits, write) }
    }

    fn zeCommandListAppendQueryKernelTimestamps(
        list: Handle,
        length: u32,
        events: Pointer,
        to: Pointer,
        offsets: Pointer,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        const FUNCTION: &str = "zeCommandListAppendQueryKernelTimestamps";
        const SIZE: usize = size_of::<ze_kernel_timestamp_result_t>();
        // SAFETY: the program gives `length` events, as many offsets or none, and `count` events.
        unsafe {
            append(list, signal, count, waits, || {
                require(!to.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
                let events = given_array::<Handle>(events.cast(), length as usize)?;
                let offsets = foreign::array::<usize>(offsets.cast(), length as usize);
                let mut work = Vec::new();
                for (index, &event) in events.iter().enumerate() {
                    let offset = offsets.get(index).copied().unwrap_or(index * SIZE);
                    let to = Span::of(to.wrapping_byte_add(offset), SIZE, FUNCTION)?;
                    work.push(Work::WriteTimes(Event::named(event)?, to));
                }
                Ok(work)
            })
        }
    }

    fn zeCommandListAppendLaunchKernel(
        list: Handle,
        kernel: Handle,
        groups: *const ze_group_count_t,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        // SAFETY: the pointers are the program's, which gives `count` events.
        unsafe {
            append(list, signal, count, waits, || {
                Ok(vec![launch(kernel, Groups::Given(given(groups)?.sides()))?])
            })
        }
    }

    fn zeCommandListAppendLaunchCooperativeKernel(
        list: Handle,
        kernel: Handle,
        groups: *const ze_group_count_t,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        // SAFETY: the pointers are the program's, which gives `count` events.
        unsafe {
            append(list, signal, count, waits, || {
                let groups = given(groups)?.sides();
                let total = groups.into_iter().fold(1, u32::saturating_mul);
                require(total <= MAX_COOPERATIVE_GROUPS, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
                Ok(vec![launch(kernel, Groups::Given(groups))?])
            })
        }
    }

    fn zeCommandListAppendLaunchKernelIndirect(
        list: Handle,
        kernel: Handle,
        groups: *const ze_group_count_t,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        const FUNCTION: &str = "zeCommandListAppendLaunchKernelIndirect";
        let work = || {
            let at = Span::of(groups as Pointer, GROUP_COUNT_BYTES, FUNCTION)?;
            Ok(vec![launch(kernel, Groups::At(at))?])
        };
        // SAFETY: the program gives `count` events.
        unsafe { append(list, signal, count, waits, work) }
    }

    fn zeCommandListAppendLaunchMultipleKernelsIndirect(
        list: Handle,
        most: u32,
        kernels: *const Handle,
        number: Pointer,
        groups: Pointer,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        const FUNCTION: &str = "zeCommandListAppendLaunchMultipleKernelsIndirect";
        // SAFETY: the program gives `most` kernels, and `count` events.
        unsafe {
            append(list, signal, count, waits, || {
                require(!groups.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
                let mut work = Vec::new();
                for (index, &kernel) in (0..).zip(given_array(kernels, most as usize)?) {
                    let own = groups.wrapping_byte_add(index as usize * GROUP_COUNT_BYTES);
                    let at = Span::of(own, GROUP_COUNT_BYTES, FUNCTION)?;
                    let count = Span::of(number, size_of::<u32>(), FUNCTION)?;
                    work.push(launch(kernel, Groups::OneOf { at, index, count })?);
                }
                Ok(work)
            })
        }
    }

    fn zeCommandListImmediateAppendCommandListsExp(
        list: Handle,
        length: u32,
        lists: *const Handle,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        const FUNCTION: &str = "zeCommandListImmediateAppendCommandListsExp";
        let immediate = LISTS.get(list)?;
        require(immediate.is_immediate(), ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        // SAFETY: the program gives `length` lists, and `count` events.
        unsafe {
            let lists = given_array(lists, length as usize)?;
            let mut commands = vec![barrier(Handle::NULL, count, waits)?];
            commands.extend(list::commands_of(lists, FUNCTION)?);
            commands.push(barrier(signal, 0, waits)?);
            immediate.append(list, commands)
        }
    }
}
