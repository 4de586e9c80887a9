//! The exact run, which is repeated as often as it takes to be sure of the result.
//!
//! The first pass over the calls is built for speed. It changes a call's [`Plan`] and starts again
//! in these cases:
//!
//! - a buffer that it took for read-only is written;
//! - the race filter has found suspect bytes, which the race detector must now follow;
//! - it meets undefined behaviour, or a limit, while several work-groups share a batch;
//! - it meets a race that is only an optimistic read, or that the options allow.
//!
//! A diagnosis is therefore always the first that work-groups meet when they run in turn, whatever
//! the width of a batch or the number of threads.

use std::mem;

use super::{Plan, Run};
use crate::machine::{
    Halt, Layout, Machine, Memory, Mode, ParallelResult, Task, Transcript, UndefinedBehaviour,
    run_parallel,
};
use crate::outcome::{Diagnosis, Outcome};
use crate::race::{OptimisticRead, Race};

const SHORT_VECTOR_WARNING: &str = "a 3-vector has the size of four components, and the fourth \
    lies outside its buffer; make the buffer one element longer";

/// The state of one attempt to run every call.
struct Pass<'a> {
    memory: Memory<'a>,
    transcript: Transcript,
    outcome: Outcome,
}

impl<'a> Pass<'a> {
    fn new(memory: Memory<'a>) -> Self {
        Self {
            memory,
            transcript: Transcript::default(),
            outcome: Outcome::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Finished,
    /// A plan has changed, and the run must start again on fresh memory.
    Restart,
}

impl<'a> Run<'a> {
    pub(super) fn run_exact(&self, plans: &mut [Plan]) -> Result<Outcome, Diagnosis> {
        let layout = Layout::new(&self.programs, self.buffers, Mode::Exact)?;
        loop {
            let memory = layout.initial_memory(self.buffers, &self.options.stored_addresses)?;
            let mut pass = Pass::new(memory);
            let outputs = match self.run_pass(&layout, &mut pass, plans) {
                Ok(Progress::Restart) => continue,
                Ok(Progress::Finished) => self.take_outputs(pass.memory),
                Err(diagnosis) => Err(diagnosis),
            };

            let trace = self.format_trace(&pass.transcript);
            if pass.outcome.oddities.has_short_vector {
                pass.outcome.warnings.push(SHORT_VECTOR_WARNING.into());
            }
            return match outputs {
                Ok(buffers) => Ok(Outcome {
                    buffers,
                    trace,
                    extents: layout.extents(self.buffers),
                    printout: pass.transcript.printout,
                    observations: pass.transcript.observations,
                    ..pass.outcome
                }),
                Err(diagnosis) => Err(Diagnosis { trace, ..diagnosis }),
            };
        }
    }

    /// Runs every call once, or stops at the first whose plan has changed.
    fn run_pass(
        &self,
        layout: &Layout,
        pass: &mut Pass<'a>,
        plans: &mut [Plan],
    ) -> Result<Progress, Diagnosis> {
        for (call_index, plan) in plans.iter_mut().enumerate() {
            let task = self.prepare_call(layout, &mut pass.memory, call_index, plan)?;
            pass.outcome.launch = Some(task.launch);
            if self.run_call(task, pass, plan)? == Progress::Restart {
                return Ok(Progress::Restart);
            }
        }
        Ok(Progress::Finished)
    }

    /// Runs one call on several threads where that is possible, and otherwise on this one.
    fn run_call(
        &self,
        task: Task,
        pass: &mut Pass<'a>,
        plan: &mut Plan,
    ) -> Result<Progress, Diagnosis> {
        let threads = self.thread_count(&task, plan);
        if threads > 1 {
            match run_parallel(task, &mut pass.memory, threads) {
                ParallelResult::Finished { steps, oddities } => {
                    pass.outcome.steps += steps;
                    pass.outcome.oddities.add(oddities);
                    return Ok(Progress::Finished);
                }
                ParallelResult::NeedsRaceFilter { addresses } => {
                    plan.filtered.extend(addresses);
                    return Ok(Progress::Restart);
                }
                ParallelResult::NeedsOneThread => plan.single_threaded = true,
            }
        }
        self.run_call_on_one_thread(task, pass, plan)
    }

    fn thread_count(&self, task: &Task, plan: &Plan) -> usize {
        let needs_records = self.options.record_writers
            || self.options.finds_type_punning
            || task.traced_item.is_some()
            || !plan.watched.is_empty();
        let needs_order =
            task.program.effects.order_is_observable || plan.groups_in_turn || plan.single_threaded;
        if needs_records || needs_order {
            return 1;
        }

        let groups = task.launch.group_count();
        let batches = groups.div_ceil(task.groups_per_batch as u64);
        self.options.threads.min(batches as usize)
    }

    fn run_call_on_one_thread(
        &self,
        task: Task,
        pass: &mut Pass<'a>,
        plan: &mut Plan,
    ) -> Result<Progress, Diagnosis> {
        let mut machine = Machine::new(task, &mut pass.memory, &mut pass.transcript, None);
        machine.optimistic_reads.clone_from(&plan.optimistic_reads);
        let halt = machine.run(0..task.launch.group_count()).err();
        let same_value_race = machine.same_value_race();
        pass.outcome.steps += machine.steps;
        pass.outcome.oddities.add(machine.oddities);

        let has_new_suspects = plan.update_from_race_filters(&mut pass.memory);
        plan.groups_in_turn |= has_new_suspects;

        let diagnose = |halt| self.diagnose(task.call_index, &pass.memory, halt);
        match halt.map(|halt| *halt) {
            Some(Halt::NeedsRaceFilter { address }) => {
                plan.filtered.insert(address);
                Ok(Progress::Restart)
            }
            Some(halt @ Halt::Cancelled) => Err(diagnose(halt)),
            // A race may have come before whatever stopped the machine.
            _ if has_new_suspects => Ok(Progress::Restart),
            Some(_) if task.groups_per_batch > 1 => {
                plan.groups_in_turn = true;
                Ok(Progress::Restart)
            }
            Some(Halt::Undefined {
                behaviour: UndefinedBehaviour::DataRace(race),
                ..
            }) if self.tolerate_race(&task, &pass.memory, race, plan) => Ok(Progress::Restart),
            Some(halt) => Err(diagnose(halt)),
            None => {
                let messages = self.messages(task.call_index, &pass.memory);
                let outcome = &mut pass.outcome;
                if let Some(race) = same_value_race {
                    outcome.warnings.push(messages.same_value_race(&race));
                }
                if let Some(read) = plan.optimistic_reads.first() {
                    outcome.warnings.push(messages.optimistic_read(&read.race));
                }
                if let Some(race) = &plan.allowed_race {
                    outcome.is_undefined = true;
                    outcome.warnings.push(race.clone());
                }
                Ok(Progress::Finished)
            }
        }
    }

    /// Changes the plan so that the next pass gets past this race, and returns whether it could.
    fn tolerate_race(&self, task: &Task, memory: &Memory, race: Race, plan: &mut Plan) -> bool {
        if let Some(read) = OptimisticRead::in_race(task.program, race)
            && plan
                .optimistic_reads
                .iter()
                .all(|known| known.site != read.site)
        {
            plan.optimistic_reads.push(read);
            return true;
        }
        if !self.options.allows_races {
            return false;
        }
        let messages = self.messages(task.call_index, memory);
        plan.allowed_race = Some(messages.data_race(&race));
        plan.optimistic_reads.clear();
        plan.watched.clear();
        true
    }
}

impl Plan {
    /// Keeps what the race filters have found. Returns whether they suspect any byte that was not
    /// yet watched.
    fn update_from_race_filters(&mut self, memory: &mut Memory) -> bool {
        let mut has_new_suspects = false;
        for allocation in &mut memory.allocations {
            let filter = &mut allocation.race_filter;
            if !filter.is_enabled {
                continue;
            }

            self.filtered.insert(allocation.address);
            if !filter.suspects.is_empty() {
                let suspects = mem::take(&mut filter.suspects);
                self.watched.insert(allocation.address, suspects);
                has_new_suspects = true;
            }
        }
        has_new_suspects
    }
}
