//! The entry points for command queues and command lists.

use std::ffi::c_void;

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use crate::driver::queue::{Command, CommandList, CommandQueue, LaunchCommand};
use crate::driver::validate::{c_array, check_no_events, check_stype, non_null, require};

entry_points! { state;
    fn zeCommandQueueCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_command_queue_desc_t>,
        queue: Option<&mut ze_command_queue_handle_t>,
    ) {
        state.check_handles(context, device)?;
        let desc = check_stype(desc)?;
        require(desc.ordinal == 0 && desc.index == 0, Code::ERROR_INVALID_ARGUMENT)?;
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
        require(fence.0 == 0, Code::ERROR_INVALID_SYNCHRONIZATION_OBJECT)?;
        // SAFETY: the caller passes `count` handles.
        let lists = non_null(unsafe { c_array(lists, count as usize) })?;
        for &list in lists {
            state.execute(queue, list)?;
        }
        Ok(())
    }

    fn zeCommandQueueSynchronize(queue: ze_command_queue_handle_t, _nanoseconds: u64) {
        // All the work was done when it was submitted, so only the handle is checked.
        state.queues.get(queue.0)?;
        Ok(())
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
        list.0 = state.lists.add(CommandList::new(context));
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
        _waits: *mut ze_event_handle_t,
    ) {
        check_no_events(signal, wait_count)?;
        state.lists.get(list.0)?.append(Command::Barrier)
    }

    fn zeCommandListAppendMemoryCopy(
        list: ze_command_list_handle_t,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        signal: ze_event_handle_t,
        wait_count: u32,
        _waits: *mut ze_event_handle_t,
    ) {
        check_no_events(signal, wait_count)?;
        let to = to.addr() as u64;
        let from = from.addr() as u64;
        state.lists.get(list.0)?.append(Command::Copy { to, from, size })
    }

    fn zeCommandListAppendLaunchKernel(
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        groups: Option<&ze_group_count_t>,
        signal: ze_event_handle_t,
        wait_count: u32,
        _waits: *mut ze_event_handle_t,
    ) {
        let groups = non_null(groups)?;
        let group_count = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
        let launch = LaunchCommand::new(state.kernels.get(kernel.0)?, group_count)?;
        check_no_events(signal, wait_count)?;
        state.lists.get(list.0)?.append(Command::Launch(launch))
    }
}
