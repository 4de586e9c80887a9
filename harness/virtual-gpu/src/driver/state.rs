//! The driver's global state, and the tables that map handles to objects.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use zediff_interposer::schedule::{Flag, Schedule};
use zediff_level_zero::Code;
use zediff_level_zero::sys::{ze_context_handle_t, ze_device_handle_t};

use super::device::check_device;
use super::kernel::Kernel;
use super::memory::Heap;
use super::module::Module;
use super::queue::{CommandList, CommandQueue, Fence, Work};
use super::validate::ZeResult;
use crate::compiler::Compiler;
use crate::extension::{Limits, Mishap, Notes};
use crate::platform::GpuTarget;

/// The handles of objects start here, well above those of the driver and the device.
const FIRST_HANDLE: usize = 0x100;

#[derive(Default)]
pub struct State {
    pub initialized: bool,
    pub contexts: HandleTable<()>,
    pub queues: HandleTable<CommandQueue>,
    pub lists: HandleTable<CommandList>,
    /// The number of events in each pool.
    pub event_pools: HandleTable<u32>,
    pub events: HandleTable<Flag>,
    pub fences: HandleTable<Fence>,
    pub schedule: Schedule<Work>,
    pub modules: HandleTable<Module>,
    pub build_logs: HandleTable<String>,
    pub kernels: HandleTable<Kernel>,
    pub heap: Heap,
    pub target: GpuTarget,
    pub compiler: Option<Compiler>,
    /// The caller has asked for the private extension, through which it chooses any compiler.
    pub is_called_by_zediff: bool,
    pub limits: Limits,
    /// The time limit for one build, if it differs from that of a launch.
    pub build_time: Option<Duration>,
    pub notes: Notes,
}

#[inline(never)]
pub fn lock_state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    pub fn check_handles(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
    ) -> ZeResult {
        self.contexts.get(context.0)?;
        check_device(device)
    }

    /// Keeps the real reason for a failure in the notes, and returns the standard code that is
    /// nearest to it.
    pub fn record_failure(&mut self, mishap: Mishap) -> Code {
        let code = mishap.nearest_code();
        self.notes.mishap = Some(mishap);
        code
    }
}

/// The live objects of one kind.
pub struct HandleTable<T> {
    /// The handle of each object. Handles only grow, so these are sorted.
    handles: Vec<usize>,
    objects: Vec<T>,
}

impl<T> Default for HandleTable<T> {
    fn default() -> Self {
        Self {
            handles: Vec::new(),
            objects: Vec::new(),
        }
    }
}

impl<T> HandleTable<T> {
    /// Returns the new object's handle. No handle is given out twice, even to objects of different
    /// kinds.
    pub fn add(&mut self, object: T) -> usize {
        static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(FIRST_HANDLE);
        let handle = NEXT_HANDLE.fetch_add(1, Relaxed);
        self.handles.push(handle);
        self.objects.push(object);
        handle
    }

    pub fn get(&mut self, handle: usize) -> ZeResult<&mut T> {
        let index = index_of(&self.handles, handle)?;
        Ok(&mut self.objects[index])
    }

    pub fn remove(&mut self, handle: usize) -> ZeResult {
        let index = index_of(&self.handles, handle)?;
        self.handles.remove(index);
        self.objects.remove(index);
        Ok(())
    }
}

#[inline(never)]
fn index_of(handles: &[usize], handle: usize) -> ZeResult<usize> {
    handles
        .binary_search(&handle)
        .map_err(|_| Code::ERROR_INVALID_NULL_HANDLE)
}
