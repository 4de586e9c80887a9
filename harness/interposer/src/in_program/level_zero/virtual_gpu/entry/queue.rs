//! The table `CommandQueue`.

use super::pointers::{answer, answer_with, descriptor, given_array};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::event::FENCES;
use crate::in_program::level_zero::virtual_gpu::handles::{check_context, check_device};
use crate::in_program::level_zero::virtual_gpu::list::{self, QUEUES, Queue};
use crate::in_program::level_zero::virtual_gpu::{engine, require};

entry_points! {
    fn zeCommandQueueCreate(
        context: Handle,
        device: Handle,
        desc: *const ze_command_queue_desc_t,
        queue: *mut Handle,
    ) {
        check_context(context)?;
        check_device(device)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            let desc = descriptor(desc, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC)?;
            answer_with(queue, || Ok(QUEUES.add(Queue::new(desc)?)))
        }
    }

    fn zeCommandQueueDestroy(queue: Handle) {
        QUEUES.remove(queue)
    }

    fn zeCommandQueueExecuteCommandLists(
        handle: Handle,
        count: u32,
        lists: *const Handle,
        fence: Handle,
    ) {
        let queue = QUEUES.get(handle)?;
        // SAFETY: the program gives `count` lists.
        let lists = unsafe { given_array(lists, count as usize) }?;
        require(count > 0, ZE_RESULT_ERROR_INVALID_SIZE)?;
        let commands = list::commands_of(lists, "zeCommandQueueExecuteCommandLists")?;
        let mut flag = None;
        if !fence.is_null() {
            let fence = FENCES.get(fence).ok().filter(|it| it.queue == handle);
            let fence = fence.ok_or(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT)?;
            // In Intel's driver a fence stands for its last submission, even without a reset.
            fence.flag.set(false);
            flag = Some(fence.flag.clone());
        }
        queue.submit(handle, commands, flag)
    }

    fn zeCommandQueueSynchronize(queue: Handle, nanoseconds: u64) {
        QUEUES.get(queue)?;
        engine::synchronize(queue, nanoseconds)
    }

    fn zeCommandQueueGetOrdinal(queue: Handle, ordinal: *mut u32) {
        QUEUES.get(queue)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(ordinal, 0) }
    }

    fn zeCommandQueueGetIndex(queue: Handle, index: *mut u32) {
        QUEUES.get(queue)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(index, 0) }
    }
}
