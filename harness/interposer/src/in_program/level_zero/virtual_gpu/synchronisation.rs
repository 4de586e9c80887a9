//! Events, fences, and the host's waits.

use super::super::api::*;
use super::lists::{append, append_with_events};
use super::{Object, State, create, destroy, given, state};
use crate::in_program::Handle;
use crate::schedule::{self, Command};

fn set(flag: Handle, is_set: bool) -> Result<(), Status> {
    let mut state = state();
    state.get(flag)?;
    state.schedule.set(flag.0, is_set);
    state.run()
}

fn wait(
    handle: Handle,
    nanoseconds: u64,
    is_done: fn(&State, usize) -> bool,
) -> Result<(), Status> {
    let ask = || {
        let mut state = state();
        state.get(handle)?;
        Ok::<_, Status>(is_done(&state, handle.0))
    };
    schedule::wait_until(nanoseconds, ask)?
        .then_some(())
        .ok_or(ZE_RESULT_NOT_READY)
}

fn wait_for_flag(flag: Handle, nanoseconds: u64) -> Result<(), Status> {
    wait(flag, nanoseconds, |state, flag| state.schedule.is_set(flag))
}

fn wait_for_stream(stream: Handle, nanoseconds: u64) -> Result<(), Status> {
    wait(stream, nanoseconds, |state, stream| {
        state.schedule.is_idle(stream)
    })
}

entry_points! {
    fn zeEventPoolCreate(
        context: Handle,
        _desc: *const ze_event_pool_desc_t,
        _count: u32,
        _devices: *const Handle,
        pool: *mut Handle,
    ) {
        // SAFETY: the pointer is the program's.
        unsafe { create(context, Object::EventPool, pool) }
    }

    fn zeEventPoolDestroy(pool: Handle) {
        destroy(pool)
    }

    fn zeEventCreate(pool: Handle, _desc: *const ze_event_desc_t, event: *mut Handle) {
        // SAFETY: the pointer is the program's.
        unsafe { create(pool, Object::Flag, event) }
    }

    fn zeEventDestroy(event: Handle) {
        destroy(event)
    }

    fn zeEventHostSignal(event: Handle) {
        set(event, true)
    }

    fn zeEventHostReset(event: Handle) {
        set(event, false)
    }

    fn zeEventHostSynchronize(event: Handle, nanoseconds: u64) {
        wait_for_flag(event, nanoseconds)
    }

    fn zeEventQueryStatus(event: Handle) {
        wait_for_flag(event, 0)
    }

    fn zeFenceCreate(queue: Handle, desc: *const ze_fence_desc_t, fence: *mut Handle) {
        // SAFETY: the pointers are the program's, and `create` has written the handle.
        unsafe {
            let is_set = given(desc)?.flags & ZE_FENCE_FLAG_SIGNALED != 0;
            create(queue, Object::Flag, fence)?;
            set(*fence, is_set)
        }
    }

    fn zeFenceDestroy(fence: Handle) {
        destroy(fence)
    }

    fn zeFenceReset(fence: Handle) {
        set(fence, false)
    }

    fn zeFenceHostSynchronize(fence: Handle, nanoseconds: u64) {
        wait_for_flag(fence, nanoseconds)
    }

    fn zeFenceQueryStatus(fence: Handle) {
        wait_for_flag(fence, 0)
    }

    fn zeCommandQueueSynchronize(queue: Handle, nanoseconds: u64) {
        wait_for_stream(queue, nanoseconds)
    }

    fn zeCommandListHostSynchronize(list: Handle, nanoseconds: u64) {
        wait_for_stream(list, nanoseconds)
    }

    fn zeCommandListAppendSignalEvent(list: Handle, event: Handle) {
        append(list, vec![Command::Signal(event.0)])
    }

    fn zeCommandListAppendEventReset(list: Handle, event: Handle) {
        append(list, vec![Command::Reset(event.0)])
    }

    fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, waits: *const Handle) {
        // SAFETY: the program gives `count` events.
        unsafe { append_with_events(list, None, Handle::NULL, count, waits) }
    }
}
