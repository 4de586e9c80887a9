//! The interval run, which is repeated until it finds no more contended atomics.

use std::mem;

use super::{Plan, Run};
use crate::machine::{Contention, Layout, Machine, Memory, Mode, Transcript};
use crate::outcome::{Allowed, AllowedBuffer, DescribedHazard, Diagnosis, Misbehaviour};

/// After this many passes that each found more contention, all atomics count as contended.
const MAX_PASSES: usize = 4;

impl<'a> Run<'a> {
    pub(super) fn run_intervals(
        &self,
        plans: &[Plan],
        unchanging_buffers: &[usize],
    ) -> Result<Allowed, Diagnosis> {
        let layout = Layout::new(&self.programs, self.buffers, Mode::Interval)?;
        let mut contentions: Vec<_> = plans.iter().map(|_| Contention::default()).collect();

        let mut passes = 0;
        loop {
            for contention in &mut contentions {
                contention.has_grown = false;
                contention.assumes_worst = passes >= MAX_PASSES;
            }
            let mut memory = layout.initial_memory(self.buffers, &self.options.stored_addresses)?;
            for &buffer in unchanging_buffers {
                memory.allocations[buffer].is_unchanging = true;
            }

            let mut transcript = Transcript::default();
            let hazards = self.run_interval_pass(
                &layout,
                &mut memory,
                &mut transcript,
                plans,
                &mut contentions,
            )?;
            if !contentions.iter().any(|contention| contention.has_grown) {
                return Ok(allowed_contents(memory, hazards, &transcript));
            }
            passes += 1;
        }
    }

    /// Runs every call once, and adds to what is known of each one's contention.
    fn run_interval_pass(
        &self,
        layout: &Layout,
        memory: &mut Memory<'a>,
        transcript: &mut Transcript,
        plans: &[Plan],
        contentions: &mut [Contention],
    ) -> Result<Vec<DescribedHazard>, Diagnosis> {
        let mut described = Vec::new();
        for (call_index, (plan, contention)) in plans.iter().zip(contentions).enumerate() {
            let task = self.prepare_call(layout, memory, call_index, plan)?;
            let known = Some(mem::take(contention));
            let mut machine = Machine::new(task, memory, transcript, known);

            let result = machine.run(0..task.launch.group_count());
            let hazards = machine.hazards;
            *contention = machine.contention.unwrap_or_default();
            result.map_err(|halt| self.diagnose(call_index, memory, *halt))?;

            for hazard in hazards {
                let message = self.messages(call_index, memory).hazard(&hazard);
                described.push(DescribedHazard { hazard, message });
            }
        }
        Ok(described)
    }
}

fn allowed_contents(
    memory: Memory,
    hazards: Vec<DescribedHazard>,
    transcript: &Transcript,
) -> Allowed {
    let mut all_hazards = hazards.iter().map(|described| described.hazard);
    let affects_all = all_hazards.find(|hazard| hazard.kind.explains(Misbehaviour::WrongValue));
    let openness_of_all = affects_all.map(|hazard| hazard.openness);

    let mut buffers = Vec::new();
    for allocation in memory.allocations {
        if allocation.is_buffer() {
            buffers.push(AllowedBuffer {
                clobbered: allocation.clobbered_at(0).or(openness_of_all),
                bytes: allocation.bytes.into_owned(),
                shadow: allocation.shadow,
            });
        }
    }
    Allowed {
        buffers,
        hazards,
        open_printing: transcript.open_printing.or(openness_of_all),
    }
}
