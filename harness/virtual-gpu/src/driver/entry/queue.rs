//! The entry points for command queues and command lists.

use std::ffi::c_void;

use zediff_interposer::schedule;
use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use crate::driver::queue::{CommandList, CommandQueue, LaunchCommand, ListState, Work};
use crate::driver::state::State;
use crate::driver::validate::{ZeResult, c_array, check_stype, non_null, require};

fn check_queue(desc: Option<&ze_command_queue_desc_t>) -> ZeResult {
    let desc = check_stype(desc)?;
    require(
        desc.ordinal == 0 && desc.index == 0,
        Code::ERROR_INVALID_ARGUMENT,
    )
}

/// Appends a command between its waits and its signal.
///
/// # Safety
/// `waits` must be null, or hold `count` handles.
pub unsafe fn append_with_events(
    state: &mut State,
    list: ze_command_list_handle_t,
    work: Option<Work>,
    signal: ze_event_handle_t,
    count: u32,
    waits: *mut ze_event_handle_t,
) -> ZeResult {
    // SAFETY: the caller promises this.
    let waits = unsafe { c_array(waits, count as usize) };
    require(waits.is_some() || count == 0, Code::ERROR_INVALID_SIZE)?;
    let waits = waits.unwrap_or_default().iter();
    let waits = waits.map(|&event| state.flag_of(event));
    let waits = waits.collect::<ZeResult<_>>()?;
    let signal = (signal.0 != 0).then(|| state.flag_of(signal)).transpose()?;
    state.append(list, schedule::with_events(work, signal, waits))
}

entry_points! { state;
    fn zeCommandQueueCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_command_queue_desc_t>,
        queue: Option<&mut ze_command_queue_handle_t>,
    ) {
        state.check_handles(context, device)?;
        check_queue(desc)?;
        let queue = non_null(queue)?;
        queue.0 = state.queues.add(CommandQueue { context });
        Ok(())
    }

    fn zeCommandQueueDestroy(queue: ze_command_queue_handle_t) {
        state.queues.remove(queue.0)
    }

    fn zeCommandQueueExecuteCommandLists(
        queue: ze_command_queue_handle_t,
        count: u32,
        lists: *mut ze_command_list_handle_t,
        fence: ze_fence_handle_t,
    ) {
        require(count != 0, Code::ERROR_INVALID_SIZE)?;
        // SAFETY: the caller passes `count` handles.
        let lists = non_null(unsafe { c_array(lists, count as usize) })?;
        state.execute(queue, lists, fence)
    }

    fn zeCommandListCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_command_list_desc_t>,
        list: Option<&mut ze_command_list_handle_t>,
    ) {
        state.check_handles(context, device)?;
        let desc = check_stype(desc)?;
        require(desc.commandQueueGroupOrdinal == 0, Code::ERROR_INVALID_ARGUMENT)?;
        let list = non_null(list)?;
        list.0 = state.lists.add(CommandList::new(context, ListState::Open));
        Ok(())
    }

    fn zeCommandListCreateImmediate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_command_queue_desc_t>,
        list: Option<&mut ze_command_list_handle_t>,
    ) {
        state.check_handles(context, device)?;
        check_queue(desc)?;
        let list = non_null(list)?;
        list.0 = state.lists.add(CommandList::new(context, ListState::Immediate));
        Ok(())
    }

    fn zeCommandListDestroy(list: ze_command_list_handle_t) {
        state.lists.remove(list.0)
    }

    fn zeCommandListClose(list: ze_command_list_handle_t) {
        state.lists.get(list.0)?.close();
        Ok(())
    }

    fn zeCommandListReset(list: ze_command_list_handle_t) {
        state.lists.get(list.0)?.reset();
        Ok(())
    }

    fn zeCommandListAppendBarrier(
        list: ze_command_list_handle_t,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        // SAFETY: the caller passes `wait_count` handles.
        unsafe { append_with_events(state, list, None, signal, wait_count, waits) }
    }

    fn zeCommandListAppendMemoryCopy(
        list: ze_command_list_handle_t,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        let context = state.lists.get(list.0)?.context;
        let to = to.expose_provenance() as u64;
        let from = from.expose_provenance() as u64;
        let copy = Work::Copy { context, to, from, size };
        // SAFETY: the caller passes `wait_count` handles.
        unsafe { append_with_events(state, list, Some(copy), signal, wait_count, waits) }
    }

    fn zeCommandListAppendLaunchKernel(
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        groups: Option<&ze_group_count_t>,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        let groups = non_null(groups)?;
        let group_count = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
        let kernel = state.kernels.get(kernel.0)?;
        let launch = Work::Launch(LaunchCommand::new(kernel, group_count)?);
        let has_same_context = kernel.context == state.lists.get(list.0)?.context;
        require(has_same_context, Code::ERROR_INVALID_ARGUMENT)?;
        // SAFETY: the caller passes `wait_count` handles.
        unsafe { append_with_events(state, list, Some(launch), signal, wait_count, waits) }
    }
}
