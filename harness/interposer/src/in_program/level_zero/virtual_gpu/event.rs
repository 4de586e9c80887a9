//! Events, their pools, and fences.

use std::sync::{Arc, Mutex};

use super::handles::Table;
use super::{ZeResult, require};
use crate::in_program::capture::system;
use crate::in_program::level_zero::api::*;
use crate::in_program::{Handle, lock};
use crate::schedule::Flag;

pub(super) static POOLS: Table<Pool> = Table::new();
pub(super) static EVENTS: Table<Event> = Table::new();
pub(super) static FENCES: Table<Fence> = Table::new();

pub(super) struct Pool {
    pub(super) context: Handle,
    pub(super) flags: u32,
    pub(super) count: u32,
    pub(super) is_counter_based: bool,
}

pub(super) struct Fence {
    pub(super) queue: Handle,
    pub(super) flag: Flag,
}

pub(super) struct Event {
    pub(super) pool: Handle,
    pub(super) signal_scope: u32,
    pub(super) wait_scope: u32,
    /// Such an event needs no reset. It stands for the last submitted command that signals it.
    is_counter_based: bool,
    flag: Mutex<Flag>,
    /// When the command that signalled it began and ended.
    times: Mutex<[u64; 2]>,
}

/// The device's clock, which counts nanoseconds and is also the host's.
pub(super) fn timestamp() -> u64 {
    system::monotonic_nanoseconds()
}

impl Event {
    pub(super) fn new(pool: Handle, desc: &ze_event_desc_t, is_counter_based: bool) -> Event {
        Event {
            pool,
            signal_scope: desc.signal,
            wait_scope: desc.wait,
            is_counter_based,
            // A counter-based event starts as signalled, because no command is yet to signal it.
            flag: Mutex::new(Flag::new(is_counter_based)),
            times: Mutex::default(),
        }
    }

    /// Finds an event that a command names.
    pub(super) fn named(handle: Handle) -> ZeResult<Arc<Event>> {
        require(!handle.is_null(), ZE_RESULT_ERROR_INVALID_NULL_HANDLE)?;
        let event = EVENTS.get(handle);
        event.map_err(|_| ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT)
    }

    /// What a wait that starts now waits for.
    pub(super) fn flag(&self) -> Flag {
        lock(&self.flag).clone()
    }

    /// What a command that is submitted now is to set.
    pub(super) fn flag_for_signal(&self) -> Flag {
        let mut flag = lock(&self.flag);
        if self.is_counter_based {
            *flag = Flag::default();
        }
        flag.clone()
    }

    /// Only a command's end can change an event that is based on a counter.
    pub(super) fn check_can_be_set(&self) -> ZeResult {
        require(!self.is_counter_based, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    }

    pub(super) fn note_times(&self, start: u64) {
        *lock(&self.times) = [start, timestamp()];
    }

    pub(super) fn times(&self) -> ze_kernel_timestamp_result_t {
        let times = *lock(&self.times);
        ze_kernel_timestamp_result_t {
            global: times,
            context: times,
        }
    }
}
