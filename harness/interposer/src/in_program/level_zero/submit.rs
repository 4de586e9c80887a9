//! Runs lists that are not immediate, a part at a time where a launch is to be copied.

use super::api::{self, *};
use super::capture::{self, NumberedLaunch};
use super::events;
use super::lists::{self, Events, Kind, Part};
use super::waiter::{Site, Stream};
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::Run;
use crate::in_program::{Handle, lock};
use crate::protocol::Unchecked;

pub(super) fn intercept(entries: &Entries) {
    api::zeCommandQueueDestroy::replace(entries, destroy_queue);
    api::zeCommandQueueExecuteCommandLists::replace(entries, execute);
    api::zeCommandListImmediateAppendCommandListsExp::replace(entries, append_lists);
    api::zeCommandListImmediateAppendCommandListsWithParameters::replace(
        entries,
        append_with_parameters,
    );
}

/// Which of the calls into which the program's one call is divided.
#[derive(Clone, Copy)]
struct Call {
    is_first: bool,
    is_last: bool,
}

impl Call {
    /// Notes and returns this call's events. Only the first call waits, and only the last signals.
    fn submit_events(self, events: Events) -> Events {
        let waits = if self.is_first { events } else { Events::NONE };
        let signal = if self.is_last {
            events.signal
        } else {
            Handle::NULL
        };
        let own = Events { signal, ..waits };
        events::submit(own.effects());
        own
    }
}

unsafe extern "C" fn destroy_queue(queue: Handle) -> Status {
    capture::forget(Stream::Queue(queue));
    // SAFETY: the argument is the program's.
    unsafe { zeCommandQueueDestroy(queue) }
}

unsafe extern "C" fn execute(
    queue: Handle,
    count: u32,
    lists: *const Handle,
    fence: Handle,
) -> Status {
    let pass_on = |count, lists, call: Call| {
        let fence = if call.is_last { fence } else { Handle::NULL };
        // SAFETY: the arguments are the program's, but for the parts of its lists.
        unsafe { zeCommandQueueExecuteCommandLists(queue, count, lists, fence) }
    };
    // SAFETY: the program gives `count` lists.
    unsafe { submit(Stream::Queue(queue), count, lists, &pass_on) }
}

unsafe extern "C" fn append_lists(
    list: Handle,
    length: u32,
    lists: *const Handle,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on = |length, lists, call: Call| {
        let own = call.submit_events(Events::new(signal, count, waits));
        // SAFETY: the arguments are the program's, but for the parts of its lists.
        unsafe {
            zeCommandListImmediateAppendCommandListsExp(
                list, length, lists, own.signal, own.count, own.waits,
            )
        }
    };
    // SAFETY: the program gives `length` lists.
    unsafe { submit(Stream::Immediate(list), length, lists, &pass_on) }
}

unsafe extern "C" fn append_with_parameters(
    list: Handle,
    length: u32,
    lists: *const Handle,
    next: Pointer,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on = |length, lists, call: Call| {
        let own = call.submit_events(Events::new(signal, count, waits));
        // SAFETY: the arguments are the program's, but for the parts of its lists.
        unsafe {
            zeCommandListImmediateAppendCommandListsWithParameters(
                list, length, lists, next, own.signal, own.count, own.waits,
            )
        }
    };
    // SAFETY: the program gives `length` lists.
    unsafe { submit(Stream::Immediate(list), length, lists, &pass_on) }
}

type PassOn<'a> = &'a dyn Fn(u32, *const Handle, Call) -> Status;

/// # Safety
/// `start` is null, or points to `count` lists.
unsafe fn submit(stream: Stream, count: u32, start: *const Handle, pass_on: PassOn) -> Status {
    // SAFETY: the caller promises this.
    let handles = unsafe { foreign::array(start, count as usize) };
    let Some(parts) = parts_of(handles).filter(|parts| !parts.is_empty()) else {
        // The driver will refuse these lists, and must see them as they are.
        let (is_first, is_last) = (true, true);
        return pass_on(count, start, Call { is_first, is_last });
    };
    let mut batch = Batch {
        stream,
        pass_on,
        is_first: true,
        parts: Vec::new(),
        numbered: Vec::new(),
    };
    status_of(batch.run(&parts))
}

/// Returns `None` if some handle is not that of a regular list.
fn parts_of(handles: &[Handle]) -> Option<Vec<(Site, Part)>> {
    let mut parts = Vec::new();
    for &handle in handles {
        let list = lists::find(handle)?;
        let list = lock(&list);
        let Kind::Regular(regular) = &list.kind else {
            return None;
        };
        parts.extend(regular.parts.iter().map(|part| (list.site, part.clone())));
    }
    Some(parts)
}

/// The parts that can go to the driver in one call, since no launch among them is copied.
struct Batch<'a> {
    stream: Stream,
    pass_on: PassOn<'a>,
    is_first: bool,
    parts: Vec<&'a (Site, Part)>,
    numbered: Vec<NumberedLaunch<'a>>,
}

impl<'a> Batch<'a> {
    fn run(&mut self, parts: &'a [(Site, Part)]) -> Result<(), Status> {
        for entry @ (site, part) in parts {
            let mut numbered = Vec::new();
            if let Some(run) = Run::current() {
                numbered.extend(
                    part.launches
                        .iter()
                        .map(|it| NumberedLaunch::count(run, *site, it)),
                );
            }
            if let [launch] = &numbered[..]
                && part.is_alone
                && launch.is_selected()
                && !lists::is_recording_graph()
            {
                let refuse =
                    |&status: &Status| launch.end_without_copy(status, Unchecked::Inseparable);
                self.flush(false).inspect_err(refuse)?;
                self.parts.push(entry);
                check(launch.capture(self.stream, || status_of(self.flush(false))))?;
            } else {
                self.parts.push(entry);
                self.numbered.extend(numbered);
            }
        }
        // A launch that is alone has a part before it and one after it, so no batch is empty.
        self.flush(true)
    }

    fn flush(&mut self, is_last: bool) -> Result<(), Status> {
        let mut handles = Vec::new();
        for (site, part) in self.parts.drain(..) {
            handles.push(part.handle);
            events::submit(part.effects.iter().copied());
            capture::note_work(site.context, self.stream);
        }
        let is_first = std::mem::take(&mut self.is_first);
        let status = (self.pass_on)(
            handles.len() as u32,
            handles.as_ptr(),
            Call { is_first, is_last },
        );
        for launch in self.numbered.drain(..).rev() {
            launch.end_without_copy(status, Unchecked::Inseparable);
        }
        check(status)
    }
}
