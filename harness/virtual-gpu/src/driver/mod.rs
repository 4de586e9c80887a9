//! The Level Zero driver: one device, and the objects that callers make on it.
//!
//! It is strict, so that a caller's mistake which Intel's driver lets pass shows here. Handles are numbers that are
//! looked up, never pointers, so a stale one is an error code. A command list has run when its submission returns.

mod device;
mod entry;
mod exports;
mod memory;
mod module;
mod queue;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use zediff_level_zero::sys::{Tagged, ze_context_handle_t};
use zediff_level_zero::{Code, Loader};

use crate::compiler::Compiler;
use crate::extension::{Limits, Mishap, Notes};

type Status<T = ()> = Result<T, Code>;

/// The virtual GPU, with no loader in between.
pub fn loader() -> Loader {
    // SAFETY: the functions of this module follow the specification.
    unsafe { Loader::from_api(&entry::API) }
}

#[derive(Default)]
struct State {
    initialized: bool,
    contexts: Objects<()>,
    queues: Objects<ze_context_handle_t>,
    lists: Objects<queue::List>,
    modules: Objects<module::Module>,
    logs: Objects<String>,
    kernels: Objects<module::Kernel>,
    heap: memory::Heap,
    compiler: Option<Compiler>,
    limits: Limits,
    notes: Notes,
}

fn with_state<T>(work: impl FnOnce(&mut State) -> T) -> T {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    work(&mut STATE.lock().unwrap_or_else(PoisonError::into_inner))
}

impl State {
    /// Notes the mishap, and gives the nearest thing to it in the standard API.
    fn fail(&mut self, mishap: Mishap) -> Code {
        let code = match mishap {
            Mishap::Unsupported(_) => Code::ERROR_UNSUPPORTED_FEATURE,
            Mishap::Shortage(_) => Code::ERROR_OUT_OF_HOST_MEMORY,
            Mishap::CompilerDied(_) | Mishap::CompilerHung(_) => Code::ERROR_MODULE_BUILD_FAILURE,
            Mishap::TooManyInstructions(_) | Mishap::OutOfTime(_) => Code::ERROR_DEVICE_LOST,
        };
        self.notes.mishap = Some(mishap);
        code
    }
}

/// The live objects of one kind, by handle.
struct Objects<T>(HashMap<usize, T>);

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Objects<T> {
    /// No handle is given twice, even to objects of different kinds.
    fn add(&mut self, object: T) -> usize {
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        static NEXT: AtomicUsize = AtomicUsize::new(0x100);
        let handle = NEXT.fetch_add(1, Relaxed);
        self.0.insert(handle, object);
        handle
    }

    fn get(&mut self, handle: usize) -> Status<&mut T> {
        self.0
            .get_mut(&handle)
            .ok_or(Code::ERROR_INVALID_NULL_HANDLE)
    }

    fn remove(&mut self, handle: usize) -> Status {
        self.0
            .remove(&handle)
            .map(drop)
            .ok_or(Code::ERROR_INVALID_NULL_HANDLE)
    }
}

fn require(holds: bool, otherwise: Code) -> Status {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn present<T>(pointer: Option<T>) -> Status<T> {
    pointer.ok_or(Code::ERROR_INVALID_NULL_POINTER)
}

/// A structure that is there, and has the `stype` of its kind.
fn tagged<T: Tagged, R: std::ops::Deref<Target = T>>(structure: Option<R>) -> Status<R> {
    present(structure).and_then(|found| {
        require(found.is_well_tagged(), Code::ERROR_INVALID_ARGUMENT).map(|()| found)
    })
}

/// Answers a call that asks for the length of a list, or for as much of it as there is room for.
///
/// # Safety
/// `room` must be null, or hold `count` initialised entries.
unsafe fn answer_list<S, T>(
    count: Option<&mut u32>,
    room: *mut T,
    items: &[S],
    fill: impl Fn(&mut T, &S) -> Status,
) -> Status {
    let count = present(count)?;
    if *count == 0 || room.is_null() {
        *count = items.len() as u32;
        return Ok(());
    }
    *count = (*count).min(items.len() as u32);
    // SAFETY: the caller has room for at least this many.
    let room = unsafe { std::slice::from_raw_parts_mut(room, *count as usize) };
    room.iter_mut()
        .zip(items)
        .try_for_each(|(place, item)| fill(place, item))
}

/// For [`answer_list`], where the entries are the items.
fn copy<T: Copy>(place: &mut T, item: &T) -> Status {
    *place = *item;
    Ok(())
}

#[cfg(test)]
mod tests;
