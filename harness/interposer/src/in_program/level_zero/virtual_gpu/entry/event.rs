//! The tables `EventPool`, `Event` and `EventExp`.

use super::pointers::{answer, answer_with, descriptor};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::driver::answer_with_list;
use crate::in_program::level_zero::virtual_gpu::event::{EVENTS, Event, POOLS, Pool, timestamp};
use crate::in_program::level_zero::virtual_gpu::handles::{check_context, check_device};
use crate::in_program::level_zero::virtual_gpu::{ZeResult, engine, require};

fn times_of(event: Handle) -> ZeResult<ze_kernel_timestamp_result_t> {
    let event = EVENTS.get(event)?;
    engine::wait(&event.flag(), 0)?;
    Ok(event.times())
}

entry_points! {
    fn zeEventPoolCreate(
        context: Handle,
        desc: *const ze_event_pool_desc_t,
        _count: u32,
        _devices: *const Handle,
        to: *mut Handle,
    ) {
        check_context(context)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            let desc = descriptor(desc, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC)?;
            require(desc.count > 0, ZE_RESULT_ERROR_INVALID_SIZE)?;
            let stype = ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC;
            let pool = Pool {
                context,
                flags: desc.flags,
                count: desc.count,
                is_counter_based: desc._header.find::<Header>(stype).is_some(),
            };
            answer_with(to, || Ok(POOLS.add(pool)))
        }
    }

    fn zeEventPoolDestroy(pool: Handle) {
        POOLS.remove(pool)
    }

    fn zeEventPoolGetContextHandle(pool: Handle, to: *mut Handle) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, POOLS.get(pool)?.context) }
    }

    fn zeEventPoolGetFlags(pool: Handle, to: *mut u32) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, POOLS.get(pool)?.flags) }
    }

    fn zeEventCreate(handle: Handle, desc: *const ze_event_desc_t, to: *mut Handle) {
        let pool = POOLS.get(handle)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            let desc = descriptor(desc, ZE_STRUCTURE_TYPE_EVENT_DESC)?;
            require(desc.index < pool.count, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
            answer_with(to, || Ok(EVENTS.add(Event::new(handle, desc, pool.is_counter_based))))
        }
    }

    fn zeEventDestroy(event: Handle) {
        EVENTS.remove(event)
    }

    fn zeEventHostSignal(event: Handle) {
        let event = EVENTS.get(event)?;
        event.check_can_be_set()?;
        event.note_times(timestamp());
        event.flag().set(true);
        engine::run_ready_work()
    }

    fn zeEventHostReset(event: Handle) {
        let event = EVENTS.get(event)?;
        event.check_can_be_set()?;
        event.flag().set(false);
        Ok(())
    }

    fn zeEventHostSynchronize(event: Handle, nanoseconds: u64) {
        engine::wait(&EVENTS.get(event)?.flag(), nanoseconds)
    }

    fn zeEventQueryStatus(event: Handle) {
        engine::wait(&EVENTS.get(event)?.flag(), 0)
    }

    fn zeEventQueryKernelTimestamp(event: Handle, to: *mut ze_kernel_timestamp_result_t) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, times_of(event)?) }
    }

    fn zeEventQueryTimestampsExp(
        event: Handle,
        device: Handle,
        count: *mut u32,
        to: *mut ze_kernel_timestamp_result_t,
    ) {
        check_device(device)?;
        // SAFETY: the program gives room for `count` entries.
        check(unsafe { answer_with_list(&[times_of(event)?], count, to) })
    }

    fn zeEventGetEventPool(event: Handle, to: *mut Handle) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, EVENTS.get(event)?.pool) }
    }

    fn zeEventGetSignalScope(event: Handle, to: *mut u32) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, EVENTS.get(event)?.signal_scope) }
    }

    fn zeEventGetWaitScope(event: Handle, to: *mut u32) {
        // SAFETY: the pointer is the program's.
        unsafe { answer(to, EVENTS.get(event)?.wait_scope) }
    }
}
