//! The functions of the table `CommandList` that add no command. Every list keeps its order.

use super::pointers::{answer, answer_with, descriptor};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::handles::{DEVICE, check_context, check_device};
use crate::in_program::level_zero::virtual_gpu::list::{LISTS, List, Queue};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, engine, require};

fn check_immediate(list: Handle) -> ZeResult {
    require(
        LISTS.get(list)?.is_immediate(),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
    )
}

entry_points! {
    fn zeCommandListCreate(
        context: Handle,
        device: Handle,
        desc: *const ze_command_list_desc_t,
        list: *mut Handle,
    ) {
        check_context(context)?;
        check_device(device)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            let desc = descriptor(desc, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC)?;
            require(desc.commandQueueGroupOrdinal == 0, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
            answer_with(list, || Ok(LISTS.add(List::regular(context))))
        }
    }

    fn zeCommandListCreateImmediate(
        context: Handle,
        device: Handle,
        desc: *const ze_command_queue_desc_t,
        list: *mut Handle,
    ) {
        check_context(context)?;
        check_device(device)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            let queue = Queue::new(descriptor(desc, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC)?)?;
            answer_with(list, || Ok(LISTS.add(List::immediate(context, queue))))
        }
    }

    fn zeCommandListDestroy(list: Handle) {
        LISTS.remove(list)
    }

    fn zeCommandListClose(list: Handle) {
        LISTS.get(list)?.close();
        Ok(())
    }

    fn zeCommandListReset(list: Handle) {
        LISTS.get(list)?.reset();
        Ok(())
    }

    fn zeCommandListHostSynchronize(list: Handle, nanoseconds: u64) {
        check_immediate(list)?;
        engine::synchronize(list, nanoseconds)
    }

    fn zeCommandListGetDeviceHandle(list: Handle, to: *mut Handle) {
        LISTS.get(list)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, DEVICE) }
    }

    fn zeCommandListGetContextHandle(list: Handle, to: *mut Handle) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, LISTS.get(list)?.context) }
    }

    fn zeCommandListGetOrdinal(list: Handle, to: *mut u32) {
        LISTS.get(list)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, 0) }
    }

    fn zeCommandListImmediateGetIndex(list: Handle, to: *mut u32) {
        check_immediate(list)?;
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, 0) }
    }

    fn zeCommandListIsImmediate(list: Handle, to: *mut u8) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, LISTS.get(list)?.is_immediate().into()) }
    }
}
