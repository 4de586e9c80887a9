//! OpenCL events: the layer's own, and those of the program that decide whether it may wait.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::api::{self, *};
use super::query;
use crate::in_program::capture::wait;
use crate::in_program::{Handle, lock};
use crate::protocol::Unchecked;

/// A reference to an event.
pub(super) struct Event(Handle);

/// How far a command has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Pending,
    Complete,
    Failed(Status),
}

impl Event {
    /// The event of the command that `enqueue` adds, given a place for the event.
    pub(super) fn of(enqueue: impl FnOnce(*mut Handle) -> Status) -> Result<Event, Status> {
        let mut handle = Handle::NULL;
        match enqueue(&raw mut handle) {
            CL_SUCCESS => Ok(Event(handle)),
            status => Err(status),
        }
    }

    /// An event that completes after `waits`, or after all that is in `queue` if there are none.
    pub(super) fn marker(queue: Handle, waits: &[Handle]) -> Result<Event, Status> {
        let (count, waits) = wait_list(waits);
        // SAFETY: the handles are valid, and the list is a slice.
        Event::of(|event| unsafe { clEnqueueMarkerWithWaitList(queue, count, waits, event) })
    }

    pub(super) fn handle(&self) -> Handle {
        self.0
    }

    /// A new reference, for the program to release.
    pub(super) fn share(&self) -> Handle {
        // SAFETY: `self` holds a reference.
        unsafe { clRetainEvent(self.0) };
        self.0
    }

    pub(super) fn progress(&self) -> Progress {
        match query::value(clGetEventInfo, self.0, CL_EVENT_COMMAND_EXECUTION_STATUS) {
            Some(CL_COMPLETE) => Progress::Complete,
            Some(1..) => Progress::Pending,
            Some(status) => Progress::Failed(status),
            None => Progress::Failed(CL_INVALID_OPERATION),
        }
    }

    /// Waits for the command, whose queue must have been flushed.
    pub(super) fn wait(&self, timeout: Duration) -> Progress {
        let ended = || Some(self.progress()).filter(|&it| it != Progress::Pending);
        wait::poll(timeout, ended).unwrap_or(Progress::Pending)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: `self` holds a reference.
        unsafe { clReleaseEvent(self.0) };
    }
}

impl Progress {
    /// What this means for a launch, if the command is one that copies its memory.
    pub(super) fn of_copy(self) -> Result<(), Unchecked> {
        match self {
            Progress::Complete => Ok(()),
            Progress::Pending => Err(Unchecked::Blocked),
            Progress::Failed(status) => Err(Unchecked::CopyFailed(status.into())),
        }
    }
}

/// A list of events as OpenCL takes it, which is a null pointer if it is empty.
pub(super) fn wait_list(events: &[Handle]) -> (u32, *const Handle) {
    if events.is_empty() {
        return (0, std::ptr::null());
    }
    (events.len() as u32, events.as_ptr())
}

/// An event of the program that the layer must know of.
struct Followed {
    /// How many references the program holds.
    references: u32,
    role: Role,
}

enum Role {
    /// A user event whose status the program has not set yet.
    Unset,
    /// A marker that the program was given in place of this event of a kernel.
    Replaces(Arc<Event>),
}

static FOLLOWED: Mutex<BTreeMap<Handle, Followed>> = Mutex::new(BTreeMap::new());
/// The commands that outlasted the timeout.
static OVERDUE: Mutex<Vec<Event>> = Mutex::new(Vec::new());

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateUserEvent::replace(table, create_user_event);
    api::clSetUserEventStatus::replace(table, set_user_event);
    api::clRetainEvent::replace(table, retain);
    api::clReleaseEvent::replace(table, release);
    api::clGetEventInfo::replace(table, get_info);
    api::clGetEventProfilingInfo::replace(table, get_profiling_info);
    api::clSetEventCallback::replace(table, set_callback);
}

pub(super) fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// Whether a wait for the device might last until the program has gone on.
pub(super) fn may_block() -> bool {
    let mut overdue = std::mem::take(&mut *lock(&OVERDUE));
    overdue.retain(|event| event.progress() == Progress::Pending);
    let is_overdue = !overdue.is_empty();
    lock(&OVERDUE).append(&mut overdue);
    let is_unset = |event: &Followed| matches!(event.role, Role::Unset);
    is_overdue || is_in_callback() || lock(&FOLLOWED).values().any(is_unset)
}

/// Keeps later launches from waiting for `event` again.
pub(super) fn note_overdue(event: Event) {
    lock(&OVERDUE).push(event);
}

/// A reference to `marker` for the program, which will take it for the event of a kernel.
pub(super) fn substitute(marker: &Event, kernel: Arc<Event>) -> Handle {
    follow(marker.handle(), Role::Replaces(kernel));
    marker.share()
}

fn follow(event: Handle, role: Role) {
    let references = 1;
    lock(&FOLLOWED).insert(event, Followed { references, role });
}

/// The event that the program takes `event` for.
fn meant_by(event: Handle) -> Handle {
    match lock(&FOLLOWED).get(&event).map(|it| &it.role) {
        Some(Role::Replaces(kernel)) => kernel.handle(),
        _ => event,
    }
}

unsafe extern "C" fn create_user_event(context: Handle, status: *mut Status) -> Handle {
    // SAFETY: the arguments are the program's.
    let event = unsafe { clCreateUserEvent(context, status) };
    if !event.is_null() {
        follow(event, Role::Unset);
    }
    event
}

unsafe extern "C" fn set_user_event(event: Handle, value: Status) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { clSetUserEventStatus(event, value) };
    if status == CL_SUCCESS {
        lock(&FOLLOWED).remove(&event);
    }
    status
}

unsafe extern "C" fn retain(event: Handle) -> Status {
    if let Some(followed) = lock(&FOLLOWED).get_mut(&event) {
        followed.references += 1;
    }
    // SAFETY: the argument is the program's.
    unsafe { clRetainEvent(event) }
}

unsafe extern "C" fn release(event: Handle) -> Status {
    let mut all = lock(&FOLLOWED);
    let mut forgotten = None;
    if let Some(followed) = all.get_mut(&event) {
        followed.references -= 1;
        if followed.references == 0 {
            forgotten = all.remove(&event);
        }
    }
    // Dropping the entry calls the driver, so the lock goes first.
    drop(all);
    drop(forgotten);
    // SAFETY: the argument is the program's.
    unsafe { clReleaseEvent(event) }
}

unsafe extern "C" fn get_info(
    of: Handle,
    name: u32,
    room: usize,
    to: Pointer,
    size: *mut usize,
) -> Status {
    let of = if name == CL_EVENT_COMMAND_TYPE {
        meant_by(of)
    } else {
        of
    };
    // SAFETY: the arguments are the program's, or an event that lives as long as the program's.
    unsafe { clGetEventInfo(of, name, room, to, size) }
}

unsafe extern "C" fn get_profiling_info(
    of: Handle,
    name: u32,
    room: usize,
    to: Pointer,
    size: *mut usize,
) -> Status {
    // SAFETY: the arguments are the program's, or an event that lives as long as the program's.
    unsafe { clGetEventProfilingInfo(meant_by(of), name, room, to, size) }
}

struct Callback {
    function: EventCallback,
    data: Pointer,
}

unsafe extern "C" fn set_callback(
    event: Handle,
    when: Status,
    function: Option<EventCallback>,
    data: Pointer,
) -> Status {
    let Some(function) = function else {
        // SAFETY: the arguments are the program's.
        return unsafe { clSetEventCallback(event, when, None, data) };
    };
    let callback = Box::into_raw(Box::new(Callback { function, data }));
    // SAFETY: the driver either calls back exactly once, which frees the box, or refuses.
    unsafe {
        let status = clSetEventCallback(event, when, Some(call_back), callback.cast());
        if status != CL_SUCCESS {
            drop(Box::from_raw(callback));
        }
        status
    }
}

unsafe extern "C" fn call_back(event: Handle, status: Status, callback: Pointer) {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    // SAFETY: `set_callback` made the box, and what it holds is the program's.
    unsafe {
        let callback = Box::from_raw(callback.cast::<Callback>());
        (callback.function)(event, status, callback.data);
    }
    IS_IN_CALLBACK.set(was_in_callback);
}
