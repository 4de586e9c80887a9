//! Queues, command lists, and the work in them.

use std::io::{self, Write};

use super::super::api::*;
use super::modules::Kernel;
use super::{Object, State, ask, create, destroy, given, state};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::in_program::capture::snapshot::Reach;
use crate::protocol::virtual_gpu::Request;
use crate::schedule::{self, Command};

pub(super) struct List {
    context: Handle,
    /// An immediate list keeps no commands.
    commands: Option<Vec<Command<Work>>>,
}

#[derive(Clone)]
pub(super) enum Work {
    Copy {
        to: usize,
        from: usize,
        size: usize,
    },
    Fill {
        to: usize,
        pattern: Vec<u8>,
        size: usize,
    },
    Launch {
        context: Handle,
        kernel: Box<Kernel>,
    },
}

impl State {
    fn list(&mut self, handle: Handle) -> Result<&mut List, Status> {
        match self.get(handle)? {
            Object::List(list) => Ok(list),
            _ => Err(ZE_RESULT_ERROR_INVALID_NULL_HANDLE),
        }
    }

    /// Does all the work that waits for nothing. Returns the first error.
    pub(super) fn run(&mut self) -> Result<(), Status> {
        let mut result = Ok(());
        while let Some(work) = self.schedule.next_work() {
            result = result.and(self.carry_out(work));
        }
        result
    }

    fn carry_out(&self, work: Work) -> Result<(), Status> {
        match work {
            // SAFETY: the program has said that both sides have this many bytes.
            Work::Copy { to, from, size } => unsafe { (to as *mut u8).copy_from(from as _, size) },
            Work::Fill { to, pattern, size } => {
                for (offset, &byte) in pattern.iter().cycle().take(size).enumerate() {
                    // SAFETY: the program has said that there are `size` bytes.
                    unsafe { (to as *mut u8).add(offset).write(byte) };
                }
            }
            Work::Launch { context, kernel } => return self.launch(context, &kernel),
        }
        Ok(())
    }

    fn launch(&self, context: Handle, kernel: &Kernel) -> Result<(), Status> {
        let memory = self.memory_of(context);
        let mut reach = Reach::default();
        reach.follow_arguments(&kernel.launch.arguments, &memory);
        let contents = reach
            .read_all(&memory)
            .map_err(|_| ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)?;
        let reply = ask(Request::Launch(
            kernel.launch.clone(),
            reach.regions(contents),
        ))?;

        for (place, change) in reach.places.iter().zip(reply.changes) {
            if let Some(bytes) = change.filter(|bytes| bytes.len() as u64 == place.size) {
                // SAFETY: the place is a live allocation of this size.
                unsafe { (place.start as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
            }
        }
        // As with C's printf, a program whose output is closed goes on.
        let _ = io::stdout()
            .write_all(&reply.bytes)
            .and_then(|()| io::stdout().flush());
        check(reply.status)
    }
}

/// Adds commands to a list, or runs them if the list is immediate.
pub(super) fn append(handle: Handle, commands: Vec<Command<Work>>) -> Result<(), Status> {
    let mut state = state();
    if let Some(kept) = &mut state.list(handle)?.commands {
        kept.extend(commands);
        return Ok(());
    }
    state.schedule.submit(handle.0, commands);
    state.run()
}

/// # Safety
/// `waits` is null, or points to `count` events.
pub(super) unsafe fn append_with_events(
    list: Handle,
    work: Option<Work>,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Result<(), Status> {
    // SAFETY: the caller promises this, and a handle is a `usize`.
    let waits = unsafe { foreign::array(waits.cast::<usize>(), count as usize) };
    append(list, schedule::with_events(work, signal.0, waits))
}

entry_points! {
    fn zeCommandQueueCreate(
        context: Handle,
        _device: Handle,
        _desc: *const ze_command_queue_desc_t,
        queue: *mut Handle,
    ) {
        // SAFETY: the pointer is the program's.
        unsafe { create(context, Object::Queue, queue) }
    }

    fn zeCommandQueueDestroy(queue: Handle) {
        destroy(queue)
    }

    fn zeCommandQueueExecuteCommandLists(
        queue: Handle,
        count: u32,
        lists: *const Handle,
        fence: Handle,
    ) {
        let mut state = state();
        state.get(queue)?;
        let mut commands = Vec::new();
        // SAFETY: the program gives `count` lists.
        for &list in unsafe { foreign::array(lists, count as usize) } {
            let kept = state.list(list)?.commands.as_ref();
            commands.extend_from_slice(kept.ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)?);
        }
        commands.extend(schedule::with_events(None, fence.0, &[]));
        state.schedule.submit(queue.0, commands);
        state.run()
    }

    fn zeCommandListCreate(
        context: Handle,
        _device: Handle,
        _desc: *const ze_command_list_desc_t,
        list: *mut Handle,
    ) {
        let commands = Some(Vec::new());
        // SAFETY: the pointer is the program's.
        unsafe { create(context, Object::List(List { context, commands }), list) }
    }

    fn zeCommandListCreateImmediate(
        context: Handle,
        _device: Handle,
        _desc: *const ze_command_queue_desc_t,
        list: *mut Handle,
    ) {
        let commands = None;
        // SAFETY: the pointer is the program's.
        unsafe { create(context, Object::List(List { context, commands }), list) }
    }

    fn zeCommandListDestroy(list: Handle) {
        destroy(list)
    }

    fn zeCommandListClose(list: Handle) {
        state().list(list).map(drop)
    }

    fn zeCommandListReset(list: Handle) {
        if let Some(commands) = &mut state().list(list)?.commands {
            commands.clear();
        }
        Ok(())
    }

    fn zeCommandListAppendBarrier(list: Handle, signal: Handle, count: u32, waits: *const Handle) {
        // SAFETY: the program gives `count` events.
        unsafe { append_with_events(list, None, signal, count, waits) }
    }

    fn zeCommandListAppendMemoryCopy(
        list: Handle,
        to: Pointer,
        from: Pointer,
        size: usize,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        if to.is_null() || from.is_null() {
            return Err(ZE_RESULT_ERROR_INVALID_NULL_POINTER);
        }
        let copy = Work::Copy { to: to as usize, from: from as usize, size };
        // SAFETY: the program gives `count` events.
        unsafe { append_with_events(list, Some(copy), signal, count, waits) }
    }

    fn zeCommandListAppendMemoryFill(
        list: Handle,
        to: Pointer,
        pattern: Pointer,
        pattern_size: usize,
        size: usize,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        if to.is_null() || pattern.is_null() {
            return Err(ZE_RESULT_ERROR_INVALID_NULL_POINTER);
        }
        // SAFETY: the program gives a pattern of this size, and `count` events.
        unsafe {
            let pattern = foreign::array(pattern.cast::<u8>(), pattern_size).to_vec();
            let fill = Work::Fill { to: to as usize, pattern, size };
            append_with_events(list, Some(fill), signal, count, waits)
        }
    }

    fn zeCommandListAppendLaunchKernel(
        list: Handle,
        kernel: Handle,
        groups: *const ze_group_count_t,
        signal: Handle,
        count: u32,
        waits: *const Handle,
    ) {
        let context = state().list(list)?.context;
        let mut kernel = Box::new(state().kernel(kernel)?.clone());
        // SAFETY: the pointers are the program's.
        unsafe {
            kernel.launch.groups = given(groups)?.sides();
            append_with_events(list, Some(Work::Launch { context, kernel }), signal, count, waits)
        }
    }
}
