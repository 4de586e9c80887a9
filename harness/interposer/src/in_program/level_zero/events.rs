//! Tells whether the work that has been submitted can end without the program's help.
//!
//! Work may wait for an event that the program signals, or submits the signal of, only later. The
//! wrapper must not wait for such work, since it would be waiting for itself.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::api::{self, *};
use crate::in_program::{Handle, lock};

/// What a command does with an event.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Wait(Handle),
    Signal(Handle),
    Reset(Handle),
}

struct EventStates {
    /// The events that have been signalled, or that submitted work will signal.
    promised: BTreeSet<Handle>,
    /// The events that submitted work waits for, and that were not promised.
    awaited: BTreeSet<Handle>,
}

static EVENTS: Mutex<EventStates> = Mutex::new(EventStates {
    promised: BTreeSet::new(),
    awaited: BTreeSet::new(),
});

pub(super) fn intercept(entries: &Entries) {
    api::zeEventDestroy::replace(entries, destroy);
    api::zeEventHostReset::replace(entries, reset);
    api::zeEventHostSignal::replace(entries, signal);
}

/// Notes what commands that have been submitted will do.
pub(super) fn submit(effects: impl IntoIterator<Item = Effect>) {
    let mut events = lock(&EVENTS);
    for effect in effects {
        match effect {
            Effect::Wait(event) if !events.promised.contains(&event) => {
                events.awaited.insert(event);
            }
            Effect::Wait(_) => {}
            Effect::Signal(event) => {
                events.awaited.remove(&event);
                events.promised.insert(event);
            }
            Effect::Reset(event) => {
                events.promised.remove(&event);
            }
        }
    }
}

/// Whether some submitted work waits for the program.
pub(super) fn is_waiting_for_host() -> bool {
    let mut events = lock(&EVENTS);
    // SAFETY: an event leaves the set before it is destroyed.
    let is_pending = |&event: &Handle| unsafe { zeEventQueryStatus(event) } != ZE_RESULT_SUCCESS;
    events.awaited.retain(is_pending);
    !events.awaited.is_empty()
}

fn forget(event: Handle) {
    let mut events = lock(&EVENTS);
    events.promised.remove(&event);
    events.awaited.remove(&event);
}

unsafe extern "C" fn destroy(event: Handle) -> Status {
    forget(event);
    // SAFETY: the argument is the program's.
    unsafe { zeEventDestroy(event) }
}

unsafe extern "C" fn reset(event: Handle) -> Status {
    submit([Effect::Reset(event)]);
    // SAFETY: the argument is the program's.
    unsafe { zeEventHostReset(event) }
}

unsafe extern "C" fn signal(event: Handle) -> Status {
    submit([Effect::Signal(event)]);
    // SAFETY: the argument is the program's.
    unsafe { zeEventHostSignal(event) }
}
