//! Command lists, and running them.

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::module::Kernel;
use super::{State, Status, require};
use crate::dispatch;
use crate::image::Parameter;
use crate::payload::{Argument, Launch};

pub struct List {
    pub context: ze_context_handle_t,
    pub commands: Vec<Command>,
    pub closed: bool,
}

#[derive(Clone)]
pub enum Command {
    Barrier,
    Copy {
        to: u64,
        from: u64,
        size: usize,
    },
    /// The kernel as it was when it was appended.
    Launch {
        kernel: Kernel,
        arguments: Vec<Argument>,
        groups: [u32; 3],
        group_size: [u32; 3],
    },
}

impl Command {
    /// Every argument and the size of a group must have been set.
    pub fn launch(kernel: &Kernel, groups: [u32; 3]) -> Status<Self> {
        let arguments = kernel
            .arguments
            .iter()
            .cloned()
            .collect::<Option<_>>()
            .ok_or(Code::ERROR_INVALID_ARGUMENT)?;
        let group_size = kernel
            .group_size
            .ok_or(Code::ERROR_INVALID_GROUP_SIZE_DIMENSION)?;
        Ok(Self::Launch {
            kernel: kernel.clone(),
            arguments,
            groups,
            group_size,
        })
    }
}

impl State {
    /// The device has no events, so a command may name none.
    pub(super) fn append(
        &mut self,
        list: ze_command_list_handle_t,
        command: Command,
        (signal, wait_count): (ze_event_handle_t, u32),
    ) -> Status {
        require(
            signal.0 == 0 && wait_count == 0,
            Code::ERROR_INVALID_SYNCHRONIZATION_OBJECT,
        )?;
        let list = self.lists.get(list.0)?;
        let is_foreign =
            matches!(&command, Command::Launch { kernel, .. } if kernel.context != list.context);
        require(!list.closed && !is_foreign, Code::ERROR_INVALID_ARGUMENT)?;
        list.commands.push(command);
        Ok(())
    }

    pub(super) fn execute(
        &mut self,
        queue: ze_command_queue_handle_t,
        list: ze_command_list_handle_t,
    ) -> Status {
        let (context, list) = (*self.queues.get(queue.0)?, self.lists.get(list.0)?);
        require(
            list.closed && list.context == context,
            Code::ERROR_INVALID_ARGUMENT,
        )?;
        list.commands
            .clone()
            .iter()
            .try_for_each(|command| match command {
                Command::Barrier => Ok(()),
                &Command::Copy { to, from, size } => self.heap.copy(context, to, from, size),
                &Command::Launch {
                    ref kernel,
                    ref arguments,
                    groups,
                    group_size,
                } => {
                    let Kernel {
                        image,
                        offset,
                        indirect_access,
                        ..
                    } = kernel;
                    let launch = Launch {
                        image,
                        kernel: kernel.code(),
                        arguments,
                        groups,
                        group_size,
                        offset: *offset,
                    };
                    let typed = arguments.iter().zip(&kernel.code().parameters);
                    let pointers = typed.filter(|(_, parameter)| **parameter == Parameter::Pointer);
                    let pointers: Vec<_> = pointers
                        .filter_map(|(argument, _)| argument.address())
                        .collect();
                    let memory = self
                        .heap
                        .address_space(context, &pointers, *indirect_access);
                    dispatch::run(&launch, memory, self.limits, &mut self.notes)
                        .map_err(|mishap| self.fail(mishap))
                }
            })
    }
}
