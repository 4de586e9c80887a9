//! A launch, from the list that it is appended to until zediff has run it.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::heap::{self, Allocation, Span};
use super::kernel::{Kernel, Settings};
use super::{ZeResult, service};
use crate::in_program::capture::run::Counted;
use crate::in_program::level_zero::api::*;
use crate::in_program::lock;
use crate::protocol::virtual_gpu::{self, Launched, Request, Violation};
use crate::protocol::{self, Api, Argument, Message, Region};

#[derive(Clone)]
pub(super) struct Launch {
    kernel: Arc<Kernel>,
    /// The kernel's settings when the launch was appended.
    settings: Settings,
    groups: Groups,
    /// The launch gets its number when it is submitted.
    counted: Option<Counted>,
}

/// The number of groups in x, y and z.
#[derive(Clone)]
pub(super) enum Groups {
    Given([u32; 3]),
    /// They are read when the launch runs.
    At(Span),
    /// So they are here, but the launch runs only if `count` then holds more than `index`.
    OneOf {
        at: Span,
        index: u32,
        count: Span,
    },
}

impl Groups {
    fn read(&self) -> Option<[u32; 3]> {
        // SAFETY: each span has room for what is read from it.
        unsafe {
            let read = |at: &Span| at.pointer().cast::<[u32; 3]>().read_unaligned();
            match self {
                Groups::Given(groups) => Some(*groups),
                Groups::At(at) => Some(read(at)),
                Groups::OneOf { at, index, count } => {
                    let count = count.pointer().cast::<u32>().read_unaligned();
                    (*index < count).then(|| read(at))
                }
            }
        }
    }
}

impl Launch {
    pub(super) fn new(kernel: Arc<Kernel>, groups: Groups) -> Launch {
        let mut settings = lock(&kernel.settings).clone();
        for (index, argument) in settings.arguments.iter_mut().enumerate() {
            if *argument == Argument::Unset {
                kernel.tolerate(Violation::UnsetArgument, index);
                *argument = Argument::Size(0);
            }
        }
        Launch {
            kernel,
            settings,
            groups,
            counted: None,
        }
    }

    /// Tells zediff of the launch, which thereby gets a result even if it never runs.
    pub(super) fn note_submission(&mut self) {
        if !matches!(self.groups, Groups::OneOf { .. }) {
            self.counted = self.count().ok();
        }
    }

    fn count(&self) -> ZeResult<Counted> {
        let counted = service::run()?.count(Api::LevelZero, self.kernel.name);
        if counted.is_selected() {
            let announcement = Message::Launch(self.origin(&counted, false));
            counted.run.tell_engine(&announcement);
        }
        Ok(counted)
    }

    fn origin(&self, counted: &Counted, has_fresh_variables: bool) -> protocol::Launch {
        let module = &self.kernel.module;
        protocol::Launch {
            position: counted.position,
            device: module.device,
            kernel: self.kernel.name.id,
            build: Some(module.build),
            has_fresh_variables,
        }
    }

    pub(super) fn run(self) -> ZeResult {
        let Some(groups) = self.groups.read() else {
            return Ok(());
        };
        let counted = self.counted.map_or_else(|| self.count(), Ok)?;
        let has_fresh_variables = !self.kernel.module.is_used.swap(true, Relaxed);

        let mut reach = Reach::default();
        for argument in &self.settings.arguments {
            if let Argument::Bytes(bytes) = argument {
                // A packed struct can hold an address at any offset.
                reach.add(heap::pointed_at(bytes, 1))?;
            }
        }
        let regions_of_arguments = reach.regions.len() as u64;
        reach.add(self.kernel.part.sections.clone())?;

        let message = Message::VirtualGpu(Request::Launch(virtual_gpu::Launch {
            origin: self.origin(&counted, has_fresh_variables),
            module: self.kernel.part.code.id,
            kernel: self.kernel.index as u32,
            arguments: self.settings.arguments,
            groups,
            group_size: self.settings.group_size,
            offset: self.settings.offset,
            regions: reach.regions,
            regions_of_arguments,
        }));
        let launched: Option<Launched> = counted.run.ask_engine(&message);
        let (Some(launched), Message::VirtualGpu(Request::Launch(sent))) = (launched, message)
        else {
            return Err(ZE_RESULT_ERROR_DEVICE_LOST);
        };

        let copies = reach.allocations.iter().zip(&sent.regions);
        for ((allocation, before), after) in copies.zip(&launched.changes) {
            if let Some(after) = after {
                allocation.write_changes(&before.bytes, after);
            }
        }
        // As with C's printf, a program whose output is closed goes on.
        let mut stdout = io::stdout();
        let _ = stdout
            .write_all(&launched.printed)
            .and_then(|()| stdout.flush());
        check(launched.status)
    }
}

/// The allocations that a launch can reach, and a copy of each.
#[derive(Default)]
struct Reach {
    allocations: Vec<Arc<Allocation>>,
    regions: Vec<Region>,
    ids: BTreeSet<u64>,
}

impl Reach {
    /// Adds these allocations, and all that their contents lead to.
    fn add(&mut self, mut waiting: Vec<Arc<Allocation>>) -> ZeResult {
        while let Some(allocation) = waiting.pop() {
            if self.ids.insert(allocation.id) {
                let region = allocation.read()?;
                waiting.extend(heap::pointed_at(&region.bytes, size_of::<u64>()));
                self.allocations.push(allocation);
                self.regions.push(region);
            }
        }
        Ok(())
    }
}
