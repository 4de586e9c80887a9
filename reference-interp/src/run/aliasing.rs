//! Checks the promises of `restrict` parameters.
//!
//! Where such a parameter shares its buffer with another, the kernel is run again with a copy of
//! the buffer in its place. The race filters of the original and the copy then show which bytes
//! were reached each way. The promise is broken if a byte was reached both ways and written.

use super::exact::{Pass, Progress};
use super::{Call, Plan, Run};
use crate::launch::{Address, Argument};
use crate::machine::{Layout, Memory, Mode};
use crate::outcome::{Diagnosis, DiagnosisKind};

impl<'a> Run<'a> {
    /// Checks a run of a single call, and accepts any other.
    pub(super) fn check_aliasing(&self) -> Result<(), Diagnosis> {
        let ([call], [program]) = (self.calls, &self.programs[..]) else {
            return Ok(());
        };
        // A kernel that compares its pointers could tell the copy from the original.
        if program.effects.observes_addresses {
            return Ok(());
        }

        let parameters = call.arguments.iter().zip(&program.arguments);
        for (position, (argument, block)) in parameters.enumerate() {
            if let Argument::Pointer(address) = *argument
                && block.attributes.unaliased
                && count_pointers_into(address.buffer, call.arguments) > 1
            {
                self.check_restrict_parameter(call, position, address)?;
            }
        }
        Ok(())
    }

    fn check_restrict_parameter(
        &self,
        call: &Call,
        position: usize,
        address: Address,
    ) -> Result<(), Diagnosis> {
        let copy_index = self.buffers.len();
        let mut buffers = self.buffers.to_vec();
        buffers.push(self.buffers[address.buffer]);
        let mut arguments = call.arguments.to_vec();
        arguments[position] = Argument::Pointer(Address {
            buffer: copy_index,
            ..address
        });
        let separated = Run {
            calls: &[Call {
                arguments: &arguments,
                ..*call
            }],
            programs: self.programs.clone(),
            buffers: &buffers,
            options: self.options,
        };

        let layout = Layout::new(&separated.programs, &buffers, Mode::Exact)?;
        let original = layout.buffer_addresses[address.buffer];
        let copy = layout.buffer_addresses[copy_index];
        let mut plan = Plan {
            single_threaded: true,
            ..Plan::default()
        };
        plan.filtered.insert(original);
        plan.filtered.insert(copy);
        let memory = separated.run_for_accesses(&layout, plan)?;

        let (Some(original), Some(copy)) = (memory.index_of(original), memory.index_of(copy))
        else {
            return Ok(());
        };
        let original = &memory.allocations[original];
        let copy = &memory.allocations[copy];
        match original.race_filter.first_conflict(&copy.race_filter) {
            None => Ok(()),
            Some(offset) => Err(Diagnosis::undefined(format!(
                "a broken restrict promise: {} is written, and is reached both through parameter \
                 {}, which is marked NoAlias or Restrict, and through another; pass separate \
                 buffers, or remove the mark",
                original.place(original.address + offset as u64),
                position + 1
            ))),
        }
    }

    /// Runs a single call as far as it goes, for the sake of what the race filters record. Any
    /// diagnosis but a cancellation is ignored.
    fn run_for_accesses(&self, layout: &Layout, plan: Plan) -> Result<Memory<'a>, Diagnosis> {
        let mut plans = [plan];
        loop {
            let mut pass = Pass::new(layout.initial_memory(self.buffers));
            match self.run_pass(layout, &mut pass, &mut plans) {
                Ok(Progress::Restart) => {}
                Err(diagnosis) if diagnosis.kind == DiagnosisKind::Cancelled => {
                    return Err(diagnosis);
                }
                Ok(Progress::Finished) | Err(_) => return Ok(pass.memory),
            }
        }
    }
}

fn count_pointers_into(buffer: usize, arguments: &[Argument]) -> usize {
    let points_into_buffer = |argument: &&Argument| match argument {
        Argument::Pointer(address) => address.buffer == buffer,
        _ => false,
    };
    arguments.iter().filter(points_into_buffer).count()
}
