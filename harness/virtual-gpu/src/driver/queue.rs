//! Command lists, and the queues that execute them.

use std::io::{self, Write};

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

pub struct CommandList {
    context: ze_context_handle_t,
    commands: Vec<Command>,
    is_closed: bool,
}

#[derive(Clone)]
pub enum Command {
    Barrier,
    Copy { to: u64, from: u64, size: usize },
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
    pub fn new(context: ze_context_handle_t) -> Self {
        Self {
            context,
            commands: Vec::new(),
            is_closed: false,
        }
    }

    pub fn append(&mut self, command: Command) -> ZeResult {
        require(!self.is_closed, Code::ERROR_INVALID_ARGUMENT)?;
        if let Command::Launch(launch) = &command {
            let has_same_context = launch.kernel.context == self.context;
            require(has_same_context, Code::ERROR_INVALID_ARGUMENT)?;
        }
        self.commands.push(command);
        Ok(())
    }

    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.context);
    }
}

impl State {
    /// Runs a list's commands in order, and stops at the first that fails.
    pub fn execute(
        &mut self,
        queue: ze_command_queue_handle_t,
        list: ze_command_list_handle_t,
    ) -> ZeResult {
        let context = self.queues.get(queue.0)?.context;
        let list = self.lists.get(list.0)?;
        require(
            list.is_closed && list.context == context,
            Code::ERROR_INVALID_ARGUMENT,
        )?;

        for command in &list.commands.clone() {
            match command {
                Command::Barrier => {}
                Command::Copy { to, from, size } => self.heap.copy(context, *to, *from, *size)?,
                Command::Launch(command) => self.launch(context, command)?,
            }
        }
        Ok(())
    }

    fn launch(&mut self, context: ze_context_handle_t, command: &LaunchCommand) -> ZeResult {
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
        let allocations = self
            .heap
            .address_space(context, &pointers, kernel.indirect_access);
        let printed = dispatch::run(&launch, allocations, self.limits, &mut self.notes)
            .map_err(|mishap| self.record_failure(mishap))?;

        // As with C's printf, a program whose output is closed goes on.
        let mut stdout = io::stdout();
        let _ = stdout.write_all(&printed).and_then(|()| stdout.flush());
        Ok(())
    }
}
