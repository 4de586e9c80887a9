//! Command lists and queues.

use std::sync::Mutex;

use super::engine::{self, Command};
use super::handles::Table;
use super::{ZeResult, require, service};
use crate::in_program::level_zero::api::*;
use crate::in_program::{Handle, lock};
use crate::protocol::virtual_gpu::Violation;
use crate::schedule::Flag;

pub(super) static LISTS: Table<List> = Table::new();
pub(super) static QUEUES: Table<Queue> = Table::new();

/// A queue, or the one that an immediate list has for itself.
pub(super) struct Queue {
    is_synchronous: bool,
}

pub(super) struct List {
    pub(super) context: Handle,
    kind: Kind,
}

enum Kind {
    Immediate(Queue),
    Regular(Mutex<Recorded>),
}

#[derive(Default)]
struct Recorded {
    commands: Vec<Command>,
    is_closed: bool,
}

impl Queue {
    pub(super) fn new(desc: &ze_command_queue_desc_t) -> ZeResult<Queue> {
        let is_only_queue = desc.ordinal == 0 && desc.index == 0;
        require(is_only_queue, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        Ok(Queue {
            is_synchronous: desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        })
    }

    /// `handle` is that of the queue or of its list.
    pub(super) fn submit(
        &self,
        handle: Handle,
        commands: Vec<Command>,
        fence: Option<Flag>,
    ) -> ZeResult {
        engine::submit(handle, commands, fence)?;
        if self.is_synchronous {
            engine::synchronize(handle, u64::MAX)?;
        }
        Ok(())
    }
}

impl List {
    pub(super) fn regular(context: Handle) -> List {
        let kind = Kind::Regular(Mutex::default());
        List { context, kind }
    }

    pub(super) fn immediate(context: Handle, queue: Queue) -> List {
        let kind = Kind::Immediate(queue);
        List { context, kind }
    }

    pub(super) fn is_immediate(&self) -> bool {
        matches!(self.kind, Kind::Immediate(_))
    }

    /// Keeps the commands, or submits them if the list is immediate. `handle` is the list's own.
    pub(super) fn append(&self, handle: Handle, commands: Vec<Command>) -> ZeResult {
        match &self.kind {
            Kind::Immediate(queue) => queue.submit(handle, commands, None),
            Kind::Regular(recorded) => {
                let mut recorded = lock(recorded);
                require(!recorded.is_closed, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
                recorded.commands.extend(commands);
                Ok(())
            }
        }
    }

    pub(super) fn close(&self) {
        if let Kind::Regular(recorded) = &self.kind {
            lock(recorded).is_closed = true;
        }
    }

    pub(super) fn reset(&self) {
        if let Kind::Regular(recorded) = &self.kind {
            *lock(recorded) = Recorded::default();
        }
    }
}

/// Returns the commands of regular lists, one list after another. `function` is about to run them.
pub(super) fn commands_of(handles: &[Handle], function: &str) -> ZeResult<Vec<Command>> {
    let mut commands = Vec::new();
    for &handle in handles {
        let list = LISTS.get(handle)?;
        let Kind::Regular(recorded) = &list.kind else {
            return Err(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE);
        };
        let recorded = lock(recorded);
        if !recorded.is_closed {
            service::tolerate(Violation::OpenList, || function.to_owned());
        }
        commands.extend_from_slice(&recorded.commands);
    }
    Ok(commands)
}
