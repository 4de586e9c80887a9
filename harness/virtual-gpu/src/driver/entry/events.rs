//! The entry points for events and fences, and those in which the host waits.

use zediff_interposer::schedule::{Command, Flag};
use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::queue::append_with_events;
use crate::driver::queue::Fence;
use crate::driver::state::{State, lock_state};
use crate::driver::validate::{ZeResult, check_stype, non_null, require};

entry_points! { state;
    fn zeEventPoolCreate(
        context: ze_context_handle_t,
        desc: Option<&ze_event_pool_desc_t>,
        _device_count: u32,
        _devices: *mut ze_device_handle_t,
        pool: Option<&mut ze_event_pool_handle_t>,
    ) {
        state.contexts.get(context.0)?;
        let count = check_stype(desc)?.count;
        require(count != 0, Code::ERROR_INVALID_SIZE)?;
        let pool = non_null(pool)?;
        pool.0 = state.event_pools.add(count);
        Ok(())
    }

    fn zeEventPoolDestroy(pool: ze_event_pool_handle_t) {
        state.event_pools.remove(pool.0)
    }

    fn zeEventCreate(
        pool: ze_event_pool_handle_t,
        desc: Option<&ze_event_desc_t>,
        event: Option<&mut ze_event_handle_t>,
    ) {
        let count = *state.event_pools.get(pool.0)?;
        require(check_stype(desc)?.index < count, Code::ERROR_INVALID_ARGUMENT)?;
        let event = non_null(event)?;
        event.0 = state.events.add(Flag::default());
        Ok(())
    }

    fn zeEventDestroy(event: ze_event_handle_t) {
        state.events.remove(event.0)
    }

    fn zeEventHostSignal(event: ze_event_handle_t) {
        state.events.get(event.0)?.set(true);
        state.run_ready_work()
    }

    fn zeEventHostReset(event: ze_event_handle_t) {
        state.events.get(event.0)?.set(false);
        Ok(())
    }

    fn zeFenceCreate(
        queue: ze_command_queue_handle_t,
        desc: Option<&ze_fence_desc_t>,
        fence: Option<&mut ze_fence_handle_t>,
    ) {
        state.queues.get(queue.0)?;
        let is_signalled = check_stype(desc)?.flags & ZE_FENCE_FLAG_SIGNALED != 0;
        let fence = non_null(fence)?;
        fence.0 = state.fences.add(Fence { queue, flag: Flag::new(is_signalled) });
        Ok(())
    }

    fn zeFenceDestroy(fence: ze_fence_handle_t) {
        state.fences.remove(fence.0)
    }

    fn zeFenceReset(fence: ze_fence_handle_t) {
        state.fences.get(fence.0)?.flag.set(false);
        Ok(())
    }

    fn zeCommandListAppendSignalEvent(list: ze_command_list_handle_t, event: ze_event_handle_t) {
        let flag = state.flag_of(event)?;
        state.append(list, vec![Command::Signal(flag)])
    }

    fn zeCommandListAppendEventReset(list: ze_command_list_handle_t, event: ze_event_handle_t) {
        let flag = state.flag_of(event)?;
        state.append(list, vec![Command::Reset(flag)])
    }

    fn zeCommandListAppendWaitOnEvents(
        list: ze_command_list_handle_t,
        count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        // SAFETY: the caller passes `count` handles.
        unsafe { append_with_events(state, list, None, Default::default(), count, waits) }
    }
}

/// Waits with the state unlocked, since only another thread can end the wait.
fn wait(nanoseconds: u64, find: impl FnOnce(&mut State) -> ZeResult<Flag>) -> Code {
    let flag = find(&mut lock_state());
    match flag.map(|flag| flag.wait(nanoseconds)) {
        Ok(true) => Code::SUCCESS,
        Ok(false) => Code::NOT_READY,
        Err(code) => code,
    }
}

pub extern "C" fn zeCommandQueueSynchronize(
    queue: ze_command_queue_handle_t,
    nanoseconds: u64,
) -> Code {
    wait(nanoseconds, |state| {
        state.queues.get(queue.0)?;
        Ok(state.schedule.end_of(queue.0))
    })
}

pub extern "C" fn zeCommandListHostSynchronize(
    list: ze_command_list_handle_t,
    nanoseconds: u64,
) -> Code {
    wait(nanoseconds, |state| {
        state.lists.get(list.0)?;
        Ok(state.schedule.end_of(list.0))
    })
}

pub extern "C" fn zeEventHostSynchronize(event: ze_event_handle_t, nanoseconds: u64) -> Code {
    wait(nanoseconds, |state| state.events.get(event.0).cloned())
}

pub extern "C" fn zeEventQueryStatus(event: ze_event_handle_t) -> Code {
    zeEventHostSynchronize(event, 0)
}

pub extern "C" fn zeFenceHostSynchronize(fence: ze_fence_handle_t, nanoseconds: u64) -> Code {
    wait(nanoseconds, |state| {
        Ok(state.fences.get(fence.0)?.flag.clone())
    })
}

pub extern "C" fn zeFenceQueryStatus(fence: ze_fence_handle_t) -> Code {
    zeFenceHostSynchronize(fence, 0)
}
