//! The program's command lists.
//!
//! A list that is not immediate runs as a whole, which leaves no moment to copy memory. So the
//! wrapper cuts it into *parts*, each a list of the driver's: the commands before a launch, the
//! launch alone, and so on. The program's own handle is the first part.

use std::collections::BTreeMap;
use std::ptr::null;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::api::{self, *};
use super::capture::{self, Launch};
use super::events::{self, Effect};
use super::waiter::{Site, Stream};
use crate::in_program::capture::foreign;
use crate::in_program::{Handle, lock};

pub(super) struct List {
    pub(super) site: Site,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Immediate,
    Regular(Regular),
}

pub(super) struct Regular {
    flags: u32,
    /// A list that the program may change or clone must stay in one piece.
    pub(super) can_be_cut: bool,
    /// There is at least one, and commands are appended to the last.
    pub(super) parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) struct Part {
    pub(super) handle: Handle,
    pub(super) effects: Vec<Effect>,
    pub(super) launches: Vec<Launch>,
    /// The part holds one launch and nothing else.
    pub(super) is_alone: bool,
}

/// The events of one command, as the program gave them.
#[derive(Clone, Copy)]
pub(super) struct Events {
    pub(super) signal: Handle,
    pub(super) count: u32,
    pub(super) waits: *const Handle,
}

/// The program may use a list on only one thread at a time, so its own lock is never contended.
static LISTS: Mutex<BTreeMap<Handle, Arc<Mutex<List>>>> = Mutex::new(BTreeMap::new());
/// While a graph is recorded, an immediate list does not run what it is given.
static GRAPHS_IN_RECORDING: AtomicUsize = AtomicUsize::new(0);

pub(super) fn intercept(entries: &Entries) {
    api::zeCommandListCreate::replace(entries, create);
    api::zeCommandListCreateImmediate::replace(entries, create_immediate);
    api::zeCommandListDestroy::replace(entries, destroy);
    api::zeCommandListClose::replace(entries, close);
    api::zeCommandListReset::replace(entries, reset);
    api::zeCommandListBeginGraphCaptureExt::replace(entries, begin_graph);
    api::zeCommandListBeginCaptureIntoGraphExt::replace(entries, continue_graph);
    api::zeCommandListEndGraphCaptureExt::replace(entries, end_graph);
}

pub(super) fn find(handle: Handle) -> Option<Arc<Mutex<List>>> {
    lock(&LISTS).get(&handle).cloned()
}

pub(super) fn is_recording_graph() -> bool {
    GRAPHS_IN_RECORDING.load(Relaxed) > 0
}

/// Appends a command, through `append`, to the right one of the driver's lists.
pub(super) fn append(
    handle: Handle,
    effects: impl IntoIterator<Item = Effect>,
    append: impl FnOnce(Handle) -> Status,
) -> Status {
    let Some(list) = find(handle) else {
        return append(handle);
    };
    let mut list = lock(&list);
    let site = list.site;
    let Kind::Regular(regular) = &mut list.kind else {
        // A synchronous list waits in this very call, during which another thread may launch.
        events::submit(effects);
        capture::note_work(site.context, Stream::Immediate(handle));
        drop(list);
        return append(handle);
    };
    let part = regular.last_part();
    let status = append(part.handle);
    if status == ZE_RESULT_SUCCESS {
        part.effects.extend(effects);
    }
    status
}

impl Events {
    pub(super) const NONE: Events = Events {
        signal: Handle::NULL,
        count: 0,
        waits: null(),
    };

    pub(super) fn new(signal: Handle, count: u32, waits: *const Handle) -> Events {
        Events {
            signal,
            count,
            waits,
        }
    }

    pub(super) fn only_waits(self) -> Events {
        let signal = Handle::NULL;
        Events { signal, ..self }
    }

    pub(super) fn only_signal(self) -> Events {
        let signal = self.signal;
        Events {
            signal,
            ..Events::NONE
        }
    }

    pub(super) fn effects(&self) -> impl Iterator<Item = Effect> {
        // SAFETY: the program gives `count` events, or a null pointer.
        let waits = unsafe { foreign::array(self.waits, self.count as usize) };
        let signal = (!self.signal.is_null()).then_some(Effect::Signal(self.signal));
        waits.iter().map(|&event| Effect::Wait(event)).chain(signal)
    }

    /// Makes the later commands of a list wait for the events that this command waits for.
    pub(super) fn append_waits_to(self, list: Handle) -> Result<(), Status> {
        if self.count == 0 {
            return Ok(());
        }
        // SAFETY: the list and the events are the program's.
        check(unsafe { zeCommandListAppendWaitOnEvents(list, self.count, self.waits) })
    }
}

impl Part {
    fn new(handle: Handle) -> Part {
        Part {
            handle,
            effects: Vec::new(),
            launches: Vec::new(),
            is_alone: false,
        }
    }

    /// Ends a part that another follows. The barrier keeps the order that the list may promise.
    fn close(&self) -> Result<(), Status> {
        // SAFETY: the list is open, and only this thread uses it.
        unsafe {
            check(zeCommandListAppendBarrier(
                self.handle,
                Handle::NULL,
                0,
                null(),
            ))?;
            check(zeCommandListClose(self.handle))
        }
    }

    fn destroy(&self) {
        // SAFETY: the list is the wrapper's own, and the program has finished with its work.
        unsafe { zeCommandListDestroy(self.handle) };
    }
}

impl Regular {
    pub(super) fn last_part(&mut self) -> &mut Part {
        let last = self.parts.len() - 1;
        &mut self.parts[last]
    }

    /// Appends a launch as a part of its own. If that fails, the list is as it was.
    pub(super) fn append_alone(
        &mut self,
        site: Site,
        launch: Launch,
        events: Events,
        append: &dyn Fn(Handle, Events) -> Status,
    ) -> Result<(), Status> {
        let mut alone = self.new_part(site)?;
        let rest = self.new_part(site).inspect_err(|_| alone.destroy())?;
        let before = self.last_part();
        let appended = check(append(alone.handle, events.only_signal()))
            .and_then(|()| alone.close())
            .and_then(|()| events.append_waits_to(before.handle))
            .and_then(|()| before.close());
        if appended.is_err() {
            alone.destroy();
            rest.destroy();
            return appended;
        }

        before.effects.extend(events.only_waits().effects());
        alone.effects.extend(events.only_signal().effects());
        alone.launches.push(launch);
        alone.is_alone = true;
        self.parts.extend([alone, rest]);
        Ok(())
    }

    fn new_part(&self, site: Site) -> Result<Part, Status> {
        let desc = ze_command_list_desc_t {
            _header: Header::of(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC),
            commandQueueGroupOrdinal: site.ordinal,
            flags: self.flags,
        };
        let mut handle = Handle::NULL;
        // SAFETY: the program has made a list with the same arguments.
        check(unsafe { zeCommandListCreate(site.context, site.device, &desc, &mut handle) })?;
        Ok(Part::new(handle))
    }

    fn clear(&mut self) {
        self.parts.drain(1..).for_each(|part| part.destroy());
        self.parts[0] = Part::new(self.parts[0].handle);
    }
}

fn add(handle: Handle, site: Site, kind: Kind) {
    lock(&LISTS).insert(handle, Arc::new(Mutex::new(List { site, kind })));
}

unsafe extern "C" fn create(
    context: Handle,
    device: Handle,
    desc: *const ze_command_list_desc_t,
    handle: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a driver that succeeds has checked them.
    unsafe {
        let status = zeCommandListCreate(context, device, desc, handle);
        if status == ZE_RESULT_SUCCESS {
            let desc = &*desc;
            let mutable = desc
                ._header
                .find::<Header>(ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
            let regular = Regular {
                flags: desc.flags,
                can_be_cut: mutable.is_none()
                    && desc.flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE == 0,
                parts: vec![Part::new(*handle)],
            };
            let ordinal = desc.commandQueueGroupOrdinal;
            add(
                *handle,
                Site {
                    context,
                    device,
                    ordinal,
                },
                Kind::Regular(regular),
            );
        }
        status
    }
}

unsafe extern "C" fn create_immediate(
    context: Handle,
    device: Handle,
    desc: *const ze_command_queue_desc_t,
    handle: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a driver that succeeds has checked them.
    unsafe {
        let status = zeCommandListCreateImmediate(context, device, desc, handle);
        if status == ZE_RESULT_SUCCESS {
            let ordinal = (*desc).ordinal;
            add(
                *handle,
                Site {
                    context,
                    device,
                    ordinal,
                },
                Kind::Immediate,
            );
        }
        status
    }
}

fn clear(handle: Handle) {
    if let Some(list) = find(handle)
        && let Kind::Regular(regular) = &mut lock(&list).kind
    {
        regular.clear();
    }
}

unsafe extern "C" fn destroy(handle: Handle) -> Status {
    capture::forget(Stream::Immediate(handle));
    clear(handle);
    lock(&LISTS).remove(&handle);
    // SAFETY: the argument is the program's.
    unsafe { zeCommandListDestroy(handle) }
}

unsafe extern "C" fn close(handle: Handle) -> Status {
    // SAFETY: the list is the program's, or the last part of it.
    append(handle, [], |list| unsafe { zeCommandListClose(list) })
}

unsafe extern "C" fn reset(handle: Handle) -> Status {
    clear(handle);
    // SAFETY: the argument is the program's.
    unsafe { zeCommandListReset(handle) }
}

fn note_recording(status: Status) -> Status {
    GRAPHS_IN_RECORDING.fetch_add((status == ZE_RESULT_SUCCESS).into(), Relaxed);
    status
}

unsafe extern "C" fn begin_graph(list: Handle, next: Pointer) -> Status {
    // SAFETY: the arguments are the program's.
    note_recording(unsafe { zeCommandListBeginGraphCaptureExt(list, next) })
}

unsafe extern "C" fn continue_graph(list: Handle, graph: Handle, next: Pointer) -> Status {
    // SAFETY: the arguments are the program's.
    note_recording(unsafe { zeCommandListBeginCaptureIntoGraphExt(list, graph, next) })
}

unsafe extern "C" fn end_graph(list: Handle, next: Pointer, graph: *mut Handle) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { zeCommandListEndGraphCaptureExt(list, next, graph) };
    GRAPHS_IN_RECORDING.fetch_sub((status == ZE_RESULT_SUCCESS).into(), Relaxed);
    status
}
