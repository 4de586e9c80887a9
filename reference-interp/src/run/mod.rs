//! The entry points: [`run`] gives the exact result of some launches, and [`allowed`] works out
//! what else a device may give.
//!
//! This file checks the calls and sets each one up for the machine. The rest is in:
//!
//! - [`exact`]: the exact run, which is repeated until its result is certain;
//! - [`outputs`]: the check that no undefined value has reached a buffer;
//! - [`aliasing`]: the check of `restrict`, of constant memory and of images that are passed twice;
//! - [`intervals`]: the interval run;
//! - [`diagnose`]: the diagnosis for a run that stopped early.

mod aliasing;
mod diagnose;
mod exact;
mod intervals;
mod outputs;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::launch::{Argument, Buffer, Launch};
use crate::machine::{BatchShape, Layout, Memory, Task};
use crate::module::Kernel;
use crate::options::Options;
use crate::outcome::{AllowableRule, Allowed, Diagnosis, Outcome};
use crate::program::Program;
use crate::race::{ByteSet, OptimisticRead};
use crate::simd::Simd;

/// The private and local memory of a batch, in bytes, beyond which more lanes no longer pay.
const BATCH_BYTES: u64 = 1 << 20;
const MAX_SUB_GROUP_SIZE: u32 = 64;

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The kernel. The calls of one run take their kernels from one module, specialized alike.
    pub kernel: &'a Kernel,
    /// The work-items to run.
    pub launch: Launch,
    /// One argument for each of the kernel's parameters.
    pub arguments: &'a [Argument],
}

/// Runs the calls in order on the same buffers, with every float operation correctly rounded.
pub fn run(calls: &[Call], buffers: &[Buffer], options: &Options) -> Result<Outcome, Diagnosis> {
    let traced_program = match calls.last() {
        Some(call) if options.trace.is_some() && call.kernel.program().is_ok() => {
            Some(call.kernel.traced_program())
        }
        _ => None,
    };

    let mut run = Run::new(calls, buffers, options)?;
    if let Some(traced_program) = &traced_program {
        run.programs[calls.len() - 1] = traced_program;
    }

    let mut plans = vec![Plan::default(); calls.len()];
    let mut outcome = run.run_exact(&mut plans)?;
    match run.check_aliasing(&mut plans) {
        Err(broken)
            if options.allows_broken_restrict && broken.rule == Some(AllowableRule::Restrict) =>
        {
            outcome.is_undefined = true;
            outcome.warnings.push(broken.message);
        }
        result => result?,
    }
    Ok(outcome)
}

/// Works out what else a conforming device may give. Use it only on calls for which [`run`] has
/// given an [`Outcome`].
pub fn allowed(
    calls: &[Call],
    buffers: &[Buffer],
    options: &Options,
) -> Result<Allowed, Diagnosis> {
    let options = Options {
        trace: None,
        record_writers: false,
        ..options.clone()
    };
    let run = Run::new(calls, buffers, &options)?;

    // The exact run finds the bytes whose accesses only atomics put in order, and leaves them in
    // the plans. It also shows which buffers a Const or Pure function may safely read.
    let mut plans = vec![Plan::default(); calls.len()];
    let mut unchanging_buffers = Vec::new();
    let needs_exact_run = |program: &&Program| {
        let effects = program.effects;
        effects.synchronises || effects.has_compare_exchange || effects.has_pure_functions
    };
    if options.allows_races || run.programs.iter().any(needs_exact_run) {
        let outcome = run.run_exact(&mut plans)?;
        unchanging_buffers
            .extend((0..buffers.len()).filter(|&index| outcome.buffer(index).is_none()));
    }
    run.run_intervals(&plans, &unchanging_buffers)
}

/// How to run one call, as far as earlier passes have shown. Allocations are named by address.
#[derive(Clone, Default)]
struct Plan {
    /// The allocations whose race filter is enabled from the start.
    filtered: FxHashSet<u64>,
    /// The bytes that the race detector follows.
    watched: FxHashMap<u64, ByteSet>,
    /// Work-groups run one after another, on one thread.
    groups_in_turn: bool,
    single_threaded: bool,
    /// The loads that may race with atomics.
    optimistic_reads: Vec<OptimisticRead>,
    /// The message for the first race, if the options allow it. No more are then looked for.
    allowed_race: Option<String>,
}

/// Some calls that have been checked, with all that they need.
struct Run<'a> {
    calls: &'a [Call<'a>],
    /// The program of each call.
    programs: Vec<&'a Program>,
    buffers: &'a [Buffer<'a>],
    options: &'a Options,
}

impl<'a> Run<'a> {
    fn new(
        calls: &'a [Call],
        buffers: &'a [Buffer],
        options: &'a Options,
    ) -> Result<Self, Diagnosis> {
        for call in calls {
            check_launch(call, options)?;
            if !call.kernel.shares_variables_with(calls[0].kernel) {
                return Err(Diagnosis::invalid_call(
                    "the calls of one run must share a module and its specialization".into(),
                ));
            }
        }

        let mut programs = Vec::with_capacity(calls.len());
        for call in calls {
            programs.push(call.kernel.program().map_err(Diagnosis::unsupported)?);
        }
        Ok(Self {
            calls,
            programs,
            buffers,
            options,
        })
    }

    /// Puts a call's variables and arguments into memory, and returns the machine's task.
    fn prepare_call(
        &self,
        layout: &Layout,
        memory: &mut Memory<'a>,
        call_index: usize,
        plan: &Plan,
    ) -> Result<Task<'a>, Diagnosis> {
        let call = self.calls[call_index];
        let program = self.programs[call_index];
        let traced_item = self.traced_item(call_index)?;
        let batch = BatchShape {
            groups: self.groups_per_batch(call_index, plan),
            group_size: call.launch.items_per_group() as usize,
        };

        let parameters = call.kernel.parameters();
        layout.prepare_launch(memory, program, parameters, call.arguments, batch)?;
        // What an argument promises not to write may still be written through a stored address.
        for stored in &self.options.stored_addresses {
            if let Some(index) = memory.index_of(layout.buffer_addresses[stored.target.buffer]) {
                memory.allocations[index].writable = true;
            }
        }
        for allocation in &mut memory.allocations {
            let filter = &mut allocation.race_filter;
            let watched = plan.watched.get(&allocation.address);
            filter.is_enabled |= plan.filtered.contains(&allocation.address);
            filter.watched = watched.cloned().unwrap_or_default();
            allocation.writers = Vec::new();
        }

        Ok(Task {
            program,
            launch: call.launch,
            arguments: call.arguments,
            options: self.options,
            call_index,
            sub_group_size: sub_group_size(&call, self.options) as usize,
            groups_per_batch: batch.groups,
            simd: Simd::choose(self.options.tuning.vectors),
            traced_item,
            ignores_races: plan.allowed_race.is_some(),
        })
    }

    /// The number of the work-item to trace. Only the last call is traced.
    fn traced_item(&self, call_index: usize) -> Result<Option<u64>, Diagnosis> {
        let Some(global_id) = self.options.trace else {
            return Ok(None);
        };
        if call_index + 1 != self.calls.len() {
            return Ok(None);
        }
        match self.calls[call_index].launch.item_number(global_id) {
            Some(item) => Ok(Some(item)),
            None => Err(Diagnosis::invalid_call(
                "the launch has no work-item with the global id that is to be traced".into(),
            )),
        }
    }

    /// How many work-groups of a call run in lock step.
    fn groups_per_batch(&self, call_index: usize, plan: &Plan) -> usize {
        let call = &self.calls[call_index];
        let program = self.programs[call_index];
        if plan.groups_in_turn || program.effects.order_is_observable {
            return 1;
        }

        let group_size = call.launch.items_per_group();
        let bytes_per_group = Layout::bytes_per_group(program, call.arguments, group_size);
        let by_lanes = self.options.tuning.lanes / group_size;
        let by_memory = BATCH_BYTES / bytes_per_group.max(1);
        by_lanes.min(by_memory).clamp(1, call.launch.group_count()) as usize
    }
}

fn sub_group_size(call: &Call, options: &Options) -> u32 {
    let required = call.kernel.needs().sub_group_size;
    required.unwrap_or(options.sub_group_size)
}

fn check_launch(call: &Call, options: &Options) -> Result<(), Diagnosis> {
    let launch = &call.launch;
    if launch.items() == 0 || !(1..=3).contains(&launch.dimensions) {
        return Err(Diagnosis::invalid_call(
            "a launch has 1 to 3 dimensions, and at least one work-item".into(),
        ));
    }

    if let Some(required @ [x, y, z]) = call.kernel.needs().group_size
        && required != launch.group_size
    {
        return Err(Diagnosis::invalid_call(format!(
            "the kernel requires work-groups of {x} x {y} x {z}"
        )));
    }

    if launch.items() > Launch::MAX_ITEMS || launch.items_per_group() > Launch::MAX_GROUP_SIZE {
        return Err(Diagnosis::unsupported(format!(
            "the reference runs at most {} work-items, and {} in a group",
            Launch::MAX_ITEMS,
            Launch::MAX_GROUP_SIZE
        )));
    }

    let sub_group_size = sub_group_size(call, options);
    if !(1..=MAX_SUB_GROUP_SIZE).contains(&sub_group_size) {
        return Err(Diagnosis::unsupported(format!(
            "the reference runs sub-groups of 1 to 64 work-items, not of {sub_group_size}"
        )));
    }
    Ok(())
}
