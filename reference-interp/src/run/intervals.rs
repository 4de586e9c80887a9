//! The interval run, which is repeated until it finds no more contended atomics.

use std::mem;

use super::{Plan, Run};
use crate::machine::{Contention, Layout, Machine, Memory, Mode, Transcript};
use crate::outcome::{Allowed, AllowedBuffer, Diagnosis};

/// After this many passes that each found more contention, all atomics count as contended.
const MAX_PASSES: usize = 4;

impl<'a> Run<'a> {
    pub(super) fn run_intervals(&self, plans: &[Plan]) -> Result<Allowed, Diagnosis> {
        let layout = Layout::new(&self.programs, self.buffers, Mode::Interval)?;
        let mut contentions: Vec<_> = plans.iter().map(|_| Contention::default()).collect();
        let mut passes = 0;
        loop {
            for contention in &mut contentions {
                contention.has_grown = false;
                contention.assumes_worst = passes >= MAX_PASSES;
            }
            let memory = self.run_interval_pass(&layout, plans, &mut contentions)?;
            if !contentions.iter().any(|contention| contention.has_grown) {
                return Ok(allowed_contents(memory));
            }
            passes += 1;
        }
    }

    /// Runs every call once, and adds to what is known of each one's contention.
    fn run_interval_pass(
        &self,
        layout: &Layout,
        plans: &[Plan],
        contentions: &mut [Contention],
    ) -> Result<Memory<'a>, Diagnosis> {
        let mut memory = layout.initial_memory(self.buffers);
        for (call_index, (plan, contention)) in plans.iter().zip(contentions).enumerate() {
            let task = self.prepare_call(layout, &mut memory, call_index, plan)?;
            let mut transcript = Transcript::default();
            let known = Some(mem::take(contention));

            let mut machine = Machine::new(task, &mut memory, &mut transcript, known);
            let result = machine.run(0..task.launch.group_count());
            *contention = machine.contention.unwrap_or_default();
            result.map_err(|halt| self.diagnose(call_index, &memory, *halt))?;
        }
        Ok(memory)
    }
}

fn allowed_contents(memory: Memory) -> Allowed {
    let mut buffers = Vec::new();
    for allocation in memory.allocations {
        if allocation.is_buffer() {
            buffers.push(AllowedBuffer {
                clobbered: allocation.clobbered_at(0),
                bytes: allocation.bytes.into_owned(),
                shadow: allocation.shadow,
            });
        }
    }
    Allowed { buffers }
}
