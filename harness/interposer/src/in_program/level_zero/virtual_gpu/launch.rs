//! A launch, from the list that it is appended to until zediff has run it.

use std::io::{self, Write};
use std::sync::Arc;

use super::heap::Span;
use super::kernel::{Kernel, Settings};
use super::reach::Reach;
use super::{ZeResult, service};
use crate::in_program::capture::run::{Counted, Run};
use crate::in_program::level_zero::api::*;
use crate::in_program::lock;
use crate::protocol::virtual_gpu::{self, Attempt, Request, Violation};
use crate::protocol::{self, Api, Argument, Message};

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
    /// They are read from `at` when the launch is due. It runs only if `count` then holds more than
    /// `index`.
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
            let announcement = Message::Launch(self.origin(&counted));
            counted.run.tell_engine(&announcement);
        }
        Ok(counted)
    }

    fn origin(&self, counted: &Counted) -> protocol::Launch {
        let module = &self.kernel.module;
        protocol::Launch {
            position: counted.position,
            device: module.device,
            kernel: self.kernel.name.id,
            build: Some(module.build),
            // zediff tells this from the variables themselves.
            has_fresh_variables: false,
        }
    }

    pub(super) fn run(self) -> ZeResult {
        let Some(groups) = self.groups.read() else {
            return Ok(());
        };
        let counted = self.counted.map_or_else(|| self.count(), Ok)?;

        let mut reach = Reach::of_arguments(&self.settings)?;
        let mut request = virtual_gpu::Launch {
            origin: self.origin(&counted),
            module: self.kernel.part.code.id,
            kernel: self.kernel.index as u32,
            arguments: self.settings.arguments.clone(),
            groups,
            group_size: self.settings.group_size,
            offset: self.settings.offset,
            regions: Vec::new(),
            regions_of_arguments: reach.regions.len() as u64,
            non_resident: Vec::new(),
            is_last_attempt: false,
        };
        reach.add_resident(self.kernel.part.sections.clone())?;

        let mut attempt = send(counted.run, &request, &mut reach)?;
        if let Attempt::Missed(addresses, first_store) = attempt {
            reach.add_missed(&addresses, first_store)?;
            request.is_last_attempt = true;
            attempt = send(counted.run, &request, &mut reach)?;
        }
        let Attempt::Over(launched) = attempt else {
            return Err(ZE_RESULT_ERROR_UNKNOWN);
        };

        reach.write_back(&launched.changes);
        // As with C's printf, a program whose output is closed goes on.
        let mut stdout = io::stdout();
        let _ = stdout
            .write_all(&launched.printed)
            .and_then(|()| stdout.flush());
        if let Some(messages) = launched.failed_asserts {
            // Intel's driver ends the program too.
            let _ = io::stderr().write_all(&messages);
            std::process::abort();
        }
        check(launched.status)
    }
}

/// Sends a launch with its memory, which is only lent to the message because it can be large.
fn send(run: &Run, request: &virtual_gpu::Launch, reach: &mut Reach) -> ZeResult<Attempt> {
    let message = Message::VirtualGpu(Request::Launch(virtual_gpu::Launch {
        non_resident: reach.non_resident(),
        regions: std::mem::take(&mut reach.regions),
        ..request.clone()
    }));
    let attempt = run.ask_engine(&message);
    if let Message::VirtualGpu(Request::Launch(sent)) = message {
        reach.regions = sent.regions;
    }
    attempt.ok_or(ZE_RESULT_ERROR_DEVICE_LOST)
}
