//! Command lists, and the queues that execute them.

use std::io::{self, Write};

use zediff_interposer::schedule::{Command, Flag};
use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::kernel::Kernel;
use super::state::State;
use super::validate::{ZeResult, require};
use crate::dispatch;
use crate::executable::Parameter;
use crate::payload::{Argument, Launch};

pub struct CommandQueue {
    pub context: ze_context_handle_t,
}

pub struct Fence {
    pub queue: ze_command_queue_handle_t,
    pub flag: Flag,
}

pub struct CommandList {
    pub context: ze_context_handle_t,
    commands: Vec<Command<Work>>,
    state: ListState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListState {
    Open,
    Closed,
    /// The list keeps no commands, and is a queue itself.
    Immediate,
}

#[derive(Clone)]
pub enum Work {
    Copy {
        context: ze_context_handle_t,
        to: u64,
        from: u64,
        size: usize,
    },
    Launch(LaunchCommand),
}

/// A launch of a kernel, with the settings that the kernel had when the command was appended.
#[derive(Clone)]
pub struct LaunchCommand {
    kernel: Kernel,
    arguments: Vec<Argument>,
    group_count: [u32; 3],
    group_size: [u32; 3],
}

impl LaunchCommand {
    /// Every argument of the kernel, and its group size, must have been set.
    pub fn new(kernel: &Kernel, group_count: [u32; 3]) -> ZeResult<Self> {
        let mut arguments = Vec::new();
        for argument in &kernel.arguments {
            arguments.push(argument.clone().ok_or(Code::ERROR_INVALID_ARGUMENT)?);
        }
        let group_size = kernel
            .group_size
            .ok_or(Code::ERROR_INVALID_GROUP_SIZE_DIMENSION)?;
        Ok(Self {
            kernel: kernel.clone(),
            arguments,
            group_count,
            group_size,
        })
    }

    /// The addresses that are passed to pointer parameters.
    fn pointer_arguments(&self) -> Vec<u64> {
        let mut addresses = Vec::new();
        for (argument, parameter) in self.arguments.iter().zip(&self.kernel.code().parameters) {
            if *parameter == Parameter::Pointer
                && let Some(address) = argument.address()
            {
                addresses.push(address);
            }
        }
        addresses
    }
}

impl CommandList {
    pub fn new(context: ze_context_handle_t, state: ListState) -> Self {
        Self {
            context,
            commands: Vec::new(),
            state,
        }
    }

    pub fn close(&mut self) {
        if self.state == ListState::Open {
            self.state = ListState::Closed;
        }
    }

    pub fn reset(&mut self) {
        self.commands.clear();
        if self.state == ListState::Closed {
            self.state = ListState::Open;
        }
    }
}

impl State {
    /// Finds an event that a command names.
    pub fn flag_of(&mut self, event: ze_event_handle_t) -> ZeResult<Flag> {
        let found = self.events.get(event.0).cloned();
        found.map_err(|_| Code::ERROR_INVALID_SYNCHRONIZATION_OBJECT)
    }

    /// Adds commands to a list, or submits them if the list is immediate.
    pub fn append(
        &mut self,
        handle: ze_command_list_handle_t,
        commands: Vec<Command<Work>>,
    ) -> ZeResult {
        let list = self.lists.get(handle.0)?;
        match list.state {
            ListState::Closed => return Err(Code::ERROR_INVALID_ARGUMENT),
            ListState::Open => list.commands.extend(commands),
            ListState::Immediate => self.schedule.submit(handle.0, commands),
        }
        self.run_ready_work()
    }

    /// Submits the lists, and after them the signal of the fence, unless that is null.
    pub fn execute(
        &mut self,
        queue: ze_command_queue_handle_t,
        lists: &[ze_command_list_handle_t],
        fence: ze_fence_handle_t,
    ) -> ZeResult {
        let context = self.queues.get(queue.0)?.context;
        let mut commands = Vec::new();
        for list in lists {
            let list = self.lists.get(list.0)?;
            require(
                list.state == ListState::Closed && list.context == context,
                Code::ERROR_INVALID_ARGUMENT,
            )?;
            commands.extend_from_slice(&list.commands);
        }
        if fence.0 != 0 {
            let own = self.fences.get(fence.0).ok().filter(|it| it.queue == queue);
            let fence = own.ok_or(Code::ERROR_INVALID_SYNCHRONIZATION_OBJECT)?;
            commands.push(Command::Signal(fence.flag.clone()));
        }
        self.schedule.submit(queue.0, commands);
        self.run_ready_work()
    }

    /// Does all the work that waits for nothing. After an error the rest is dropped, but its events
    /// are still signalled, so that nobody waits for ever.
    pub fn run_ready_work(&mut self) -> ZeResult {
        let mut result = Ok(());
        while let Some(work) = self.schedule.next_work() {
            result = result.and_then(|()| self.carry_out(work));
        }
        result
    }

    fn carry_out(&mut self, work: Work) -> ZeResult {
        match work {
            Work::Copy {
                context,
                to,
                from,
                size,
            } => self.heap.copy(context, to, from, size),
            Work::Launch(command) => {
                let printed = self.launch(&command)?;
                // As with C's printf, a program whose output is closed goes on.
                let mut stdout = io::stdout();
                let _ = stdout.write_all(&printed).and_then(|()| stdout.flush());
                Ok(())
            }
        }
    }

    /// Runs a kernel, and returns what it printed.
    fn launch(&mut self, command: &LaunchCommand) -> ZeResult<Vec<u8>> {
        let kernel = &command.kernel;
        let launch = Launch {
            executable: &kernel.executable,
            kernel: kernel.code(),
            arguments: &command.arguments,
            group_count: command.group_count,
            group_size: command.group_size,
            global_offset: kernel.global_offset,
        };
        let pointers = command.pointer_arguments();
        let allocations =
            self.heap
                .address_space(kernel.context, &pointers, kernel.indirect_access);
        dispatch::run(&launch, allocations, self.limits, || false, &mut self.notes)
            .map(|output| output.printed)
            .map_err(|mishap| self.record_failure(mishap))
    }
}
