//! Checks the promises of `restrict` parameters, of constant memory and of images.
//!
//! The check of pointers is slow, so it is a run of its own, and is made only where a promise can
//! be broken.

use rustc_hash::FxHashMap;

use super::{Plan, Run};
use crate::launch::Argument;
use crate::options::Options;
use crate::outcome::{AllowableRule, Diagnosis};

impl Run<'_> {
    /// In OpenCL, a launch that gets one image with two access qualifiers is undefined.
    fn check_images(&self) -> Result<(), Diagnosis> {
        for call in self.calls {
            let mut first_uses = FxHashMap::default();
            for (number, argument) in (1..).zip(call.arguments) {
                let Argument::Image(image) = argument else {
                    continue;
                };
                let access = image.ty.access;
                let (first_number, first_access) =
                    *first_uses.entry(image.buffer).or_insert((number, access));
                if first_access == access {
                    continue;
                }
                let message = format!(
                    "one image with two access qualifiers: `{}` gets the image `{}` as \
                     {first_access} in argument {first_number}, and as {access} in argument {number}",
                    call.kernel.name(),
                    self.buffers[image.buffer].name
                );
                return Err(Diagnosis {
                    remedy: Some("pass two images, or one as read_write"),
                    rule: Some(AllowableRule::Restrict),
                    ..Diagnosis::undefined(message)
                });
            }
        }
        Ok(())
    }

    pub(super) fn check_aliasing(&self, plans: &mut [Plan]) -> Result<(), Diagnosis> {
        self.check_images()?;

        let mut tracking_programs = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            if self.may_break_promise(index) {
                tracking_programs.push((index, call.kernel.program_with_provenance()));
            }
        }
        if tracking_programs.is_empty() {
            return Ok(());
        }

        let options = Options {
            trace: None,
            record_writers: false,
            ..self.options.clone()
        };
        let mut run = Run::new(self.calls, self.buffers, &options)?;
        for (index, program) in &tracking_programs {
            run.programs[*index] = program;
            plans[*index].groups_in_turn = true;
        }
        run.run_exact(plans)?;
        Ok(())
    }

    fn may_break_promise(&self, call_index: usize) -> bool {
        let arguments = self.calls[call_index].arguments;
        let program = self.programs[call_index];
        if program.effects.has_restrict_calls {
            return true;
        }

        // An earlier launch may have left the address of any buffer in memory.
        let may_find_pointers = call_index > 0 && program.effects.finds_pointers;
        let stored_addresses = &self.options.stored_addresses;
        let is_stored = |buffer| {
            let mut targets = stored_addresses.iter().map(|stored| stored.target);
            targets.any(|target| target.buffer == buffer)
        };
        for (argument, block) in arguments.iter().zip(&program.arguments) {
            // A constant pointer may also come inside a struct.
            let makes_promise = match argument {
                Argument::Value { .. } => program.effects.reads_constant_memory,
                _ => block.attributes.unaliased,
            };
            let is_shared = |buffer| {
                may_find_pointers || is_stored(buffer) || count_addresses(buffer, arguments) > 1
            };
            if makes_promise && argument.buffers().into_iter().any(is_shared) {
                return true;
            }
        }
        false
    }
}

fn count_addresses(buffer: usize, arguments: &[Argument]) -> usize {
    let buffers = arguments.iter().flat_map(Argument::buffers);
    buffers.filter(|&other| other == buffer).count()
}
