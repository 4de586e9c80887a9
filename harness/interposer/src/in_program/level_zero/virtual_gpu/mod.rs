//! The driver that a program gets under `--device virtual`.
//!
//! It holds the API's objects and the program's memory. Builds and launches go to zediff, which has
//! the compiler and the emulator, so neither of them can harm the program. Handles are numbers that
//! are looked up, never pointers. A function that is not here has an empty slot, for which a loader
//! gives the program an error.

/// Defines C functions, and `install` for them all. Each body evaluates to a `Result<(), Status>`.
macro_rules! entry_points {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {
        pub(super) fn install(entries: &Entries) {$({
            unsafe extern "C" fn function($($parameter: $type),*) -> Status {
                let body = || $body;
                status_of(body())
            }
            crate::in_program::level_zero::api::$name::install(entries, function);
        })*}
    };
}

mod device;
mod lists;
mod memory;
mod modules;
mod synchronisation;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use super::api::*;
use crate::in_program::capture::allocations::Allocations;
use crate::in_program::capture::run::Run;
use crate::in_program::{Handle, lock};
use crate::mapping::anonymous::Mapping;
use crate::protocol::Message;
use crate::protocol::virtual_gpu::{Reply, Request};
use crate::schedule::Schedule;

const DRIVER: Handle = Handle(1);
const DEVICE: Handle = Handle(2);
const FIRST_OBJECT: usize = 0x100;

#[derive(Default)]
struct State {
    objects: BTreeMap<Handle, Object>,
    objects_made: usize,
    allocations: Allocations,
    mappings: BTreeMap<u64, Mapping>,
    schedule: Schedule<lists::Work>,
}

enum Object {
    Context,
    Queue,
    List(lists::List),
    EventPool,
    /// An event or a fence.
    Flag,
    Module(Arc<modules::Module>),
    BuildLog(Vec<u8>),
    Kernel(modules::Kernel),
}

pub(super) fn install(entries: &Entries) {
    device::install(entries);
    lists::install(entries);
    memory::install(entries);
    modules::install(entries);
    synchronisation::install(entries);
}

fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    lock(&STATE)
}

impl State {
    fn get(&mut self, handle: Handle) -> Result<&mut Object, Status> {
        let object = self.objects.get_mut(&handle);
        object.ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
    }
}

/// Makes an object that belongs to `parent`, and writes its handle to `to`.
///
/// # Safety
/// `to` is null, or valid.
unsafe fn create(parent: Handle, object: Object, to: *mut Handle) -> Result<(), Status> {
    let mut state = state();
    if parent != DRIVER {
        state.get(parent)?;
    }
    let handle = Handle(FIRST_OBJECT + state.objects_made);
    // SAFETY: the caller promises this.
    *unsafe { place(to) }? = handle;
    state.objects_made += 1;
    state.objects.insert(handle, object);
    Ok(())
}

fn destroy(handle: Handle) -> Result<(), Status> {
    let mut state = state();
    state.get(handle)?;
    state.objects.remove(&handle);
    state.schedule.set(handle.0, false);
    Ok(())
}

/// # Safety
/// `pointer` is null, or valid for as long as the result is used.
unsafe fn place<'a, T>(pointer: *mut T) -> Result<&'a mut T, Status> {
    // SAFETY: the caller promises this.
    unsafe { pointer.as_mut() }.ok_or(ZE_RESULT_ERROR_INVALID_NULL_POINTER)
}

/// # Safety
/// `pointer` is null, or valid for as long as the result is used.
unsafe fn given<'a, T>(pointer: *const T) -> Result<&'a T, Status> {
    // SAFETY: the caller promises this.
    unsafe { pointer.as_ref() }.ok_or(ZE_RESULT_ERROR_INVALID_NULL_POINTER)
}

/// Fills in a structure after its header.
///
/// # Safety
/// `to` is null, or is the structure that `fields` are the bytes of.
unsafe fn fill_in(to: *mut Header, fields: &[u8]) -> Result<(), Status> {
    // SAFETY: the caller promises this.
    unsafe {
        given(to)?;
        to.add(1)
            .cast::<u8>()
            .copy_from(fields.as_ptr(), fields.len());
    }
    Ok(())
}

/// Without zediff there is no device.
fn ask(request: Request) -> Result<Reply, Status> {
    let reply = Run::current().and_then(|run| run.ask(&Message::VirtualGpu(request)));
    reply.ok_or(ZE_RESULT_ERROR_DEVICE_LOST)
}
