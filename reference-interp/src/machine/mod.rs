//! Executes a [`Program`] for a batch of whole work-groups at a time, with all their work-items in
//! lock step. Each work-item of a batch is a *lane*.
//!
//! The machine has two modes. The exact run stops at undefined behaviour. The interval run, which
//! only follows an exact run that found none, never stops; it works out what else a device may
//! give, and what may then go wrong.
//!
//! [`Machine`] has an `impl` block in each file that executes steps. Start at [`scheduler`], which
//! holds the main loop and dispatches to the rest.

// The state of the machine.
mod contention;
mod geometry;
mod layout;
mod mask;
mod matrices;
mod memory;
mod registers;

// Execution.
mod access;
mod aliasing;
mod barriers;
mod branches;
mod built_ins;
mod compute;
mod float_rows;
mod forked_lanes;
mod groups;
mod integer_rules;
mod parallel;
mod propagation;
mod range_rules;
mod scheduler;

// What a run reports.
mod halt;
mod hazards;
mod image_messages;
mod messages;
mod remedies;
mod transcript;

use std::array;
use std::ops::Range;

use access::{AsyncCopies, DeferredAccesses, Images, PureCall};
use aliasing::AliasChecker;
pub(crate) use contention::Contention;
use forked_lanes::ForkedLanes;
use geometry::Geometry;
use halt::InterpResult;
pub(crate) use halt::{Halt, UndefinedBehaviour};
pub(crate) use hazards::Hazard;
pub(crate) use layout::{BatchShape, Layout};
use mask::{Active, Mask};
use memory::Allocation;
pub(crate) use memory::Memory;
pub(crate) use messages::Messages;
pub(crate) use parallel::{ParallelResult, run_parallel};
use registers::Registers;
use rustc_hash::FxHashMap;
pub(crate) use transcript::Transcript;

use crate::aligned::Aligned;
use crate::float::IntervalRow;
use crate::launch::{Argument, Launch};
use crate::options::Options;
use crate::outcome::Oddities;
use crate::program::{FunctionId, Program, UndefReason};
use crate::race::{LaneTags, OptimisticRead, Race, RaceDetector, Region};
use crate::signature::AddressSpace;
use crate::simd::Simd;
use crate::spirv::Site;
use crate::uncertainty::{FloatWords, Uncertainty};

/// This many of the slowest instructions take a few milliseconds.
const STEPS_BETWEEN_POLLS: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Exact,
    Interval,
}

/// One launch, and how it is to be run.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub program: &'a Program,
    pub launch: Launch,
    pub arguments: &'a [Argument],
    pub options: &'a Options,
    /// The launch's position among the run's calls.
    pub call_index: usize,
    pub sub_group_size: usize,
    pub groups_per_batch: usize,
    pub simd: Simd,
    /// The number of the work-item that is traced.
    pub traced_item: Option<u64>,
    /// The launch is known to have a race, and is run all the same.
    pub ignores_races: bool,
}

pub(crate) struct Machine<'m, 'a> {
    task: Task<'m>,
    memory: &'m mut Memory<'a>,
    transcript: &'m mut Transcript,
    registers: Registers,
    geometry: Geometry,
    /// The number of lanes in a full batch.
    width: usize,
    /// For each of the program's built-ins, the part that is the same in every work-group.
    local_parts: Vec<Vec<u64>>,
    /// For each lane, the position of its group in the batch.
    group_of_lane: Aligned<usize>,
    /// For each lane, where the current access lies among its allocation's bytes. It is as long as
    /// [`Mask::where_stride_is`] needs.
    offsets: Aligned<usize>,
    lane_tags: LaneTags,
    deferred_accesses: DeferredAccesses,
    /// Room for the intervals of operands that are not held as such. Only the interval run has any.
    scratch_intervals: [IntervalRow; 3],
    /// Room for intervals on their way from or to memory. Only the interval run has any.
    scratch_words: FloatWords,
    /// Present only in an exact run that watches some bytes.
    race_detector: Option<RaceDetector>,
    /// The loads that the race detector lets race with atomics.
    pub optimistic_reads: Vec<OptimisticRead>,
    /// By compare-exchange and lane, the last optimistic read that leads to it, and its address.
    awaited_exchanges: FxHashMap<(Site, usize), (usize, u64)>,
    /// Present only in the interval run.
    pub contention: Option<Contention>,
    forked: ForkedLanes,
    /// The first hazard of each kind that the interval run has met.
    pub hazards: Vec<Hazard>,
    /// In the interval run, the innermost call of a function that is marked Const or Pure.
    pure_call: Option<PureCall>,
    async_copies: AsyncCopies,
    images: Images,
    /// Present only if the program tracks the provenance of its pointers.
    alias_checker: Option<AliasChecker>,
    /// By allocation, how each byte has been accessed, if the options ask for that.
    type_uses: FxHashMap<usize, Vec<access::TypeUses>>,
    pub oddities: Oddities,
    /// The SPIR-V instruction that is being executed.
    site: Site,
    /// What is left of the step limit for this batch.
    fuel: u64,
    /// The number of instructions executed, summed over work-items.
    pub steps: u64,
    /// The value of `steps` at which to ask again whether the run is cancelled.
    next_poll: u64,
}

impl<'m, 'a> Machine<'m, 'a> {
    /// Makes a machine for the interval run if `contention` is given, and otherwise for the exact.
    pub fn new(
        task: Task<'m>,
        memory: &'m mut Memory<'a>,
        transcript: &'m mut Transcript,
        contention: Option<Contention>,
    ) -> Self {
        let group_size = task.launch.items_per_group() as usize;
        let width = group_size * task.groups_per_batch;
        let geometry = Geometry {
            launch: task.launch,
            group_size,
            sub_group_size: task.sub_group_size,
            groups: 0..0,
        };

        let mut local_parts = Vec::new();
        for &(_, built_in) in &task.program.built_ins {
            local_parts.push(geometry.local_parts(built_in));
        }
        let mut group_of_lane = Aligned::zeroed(width);
        for (group, lanes) in group_of_lane[..width].chunks_mut(group_size).enumerate() {
            lanes.fill(group);
        }

        let watches_bytes = memory.allocations.iter().any(Allocation::is_watched);
        let needs_detector = watches_bytes && contention.is_none();
        let alias_checker = AliasChecker::new(task.program, memory);
        let images = Images::new(task.arguments, memory);
        let scratch_width = if contention.is_some() { width } else { 0 };
        Self {
            task,
            memory,
            transcript,
            registers: initial_registers(&task, width),
            geometry,
            width,
            local_parts,
            group_of_lane,
            offsets: Aligned::zeroed(Mask::padded_width(width)),
            lane_tags: LaneTags::default(),
            deferred_accesses: DeferredAccesses::default(),
            scratch_intervals: array::from_fn(|_| IntervalRow::new(scratch_width)),
            scratch_words: FloatWords::new(scratch_width),
            race_detector: needs_detector
                .then(|| RaceDetector::new(group_size, task.sub_group_size)),
            optimistic_reads: Vec::new(),
            awaited_exchanges: FxHashMap::default(),
            contention,
            forked: ForkedLanes::default(),
            hazards: Vec::new(),
            pure_call: None,
            async_copies: AsyncCopies::default(),
            images,
            alias_checker,
            type_uses: FxHashMap::default(),
            oddities: Oddities::default(),
            site: Site::default(),
            fuel: 0,
            steps: 0,
            next_poll: 0,
        }
    }

    /// Runs these work-groups, batch by batch.
    pub fn run(&mut self, groups: Range<u64>) -> InterpResult {
        let groups_per_batch = self.task.groups_per_batch;
        for first in groups.clone().step_by(groups_per_batch) {
            self.start_batch(first..groups.end.min(first + groups_per_batch as u64));
            let lanes = Mask::first(self.geometry.lane_count(), self.width);
            if let Some(active) = Active::new(lanes) {
                self.run_function(FunctionId(0), active, 0)?;
            }
            self.require_finished_copies()?;
        }
        Ok(())
    }

    /// The first race that the run has found between two writes of one value.
    pub fn same_value_race(&self) -> Option<Race> {
        self.race_detector.as_ref()?.same_value_race
    }

    fn is_interval_run(&self) -> bool {
        self.contention.is_some()
    }

    fn start_batch(&mut self, groups: Range<u64>) {
        self.fuel = self.task.options.step_limit;
        self.forked = ForkedLanes::default();
        self.awaited_exchanges.clear();
        self.images.start_batch();
        self.deferred_accesses.clear();
        let regions = Region::in_use(&self.task.program.effects);
        let (tags, group_size) = (&mut self.lane_tags, self.geometry.group_size);
        self.task.simd.run(
            #[inline(always)]
            || tags.start_batch(groups.clone(), group_size, regions),
        );
        if let Some(detector) = &mut self.race_detector {
            detector.start_group(groups.start);
        }

        let group_count = (groups.end - groups.start) as usize;
        for allocation in &mut self.memory.allocations {
            if allocation.space == AddressSpace::Local {
                allocation.make_uninitialised(0..group_count);
                allocation.race_filter.clear();
            }
        }

        self.geometry.groups = groups;
        self.task.simd.run(
            #[inline(always)]
            || self.set_built_ins(),
        );
    }

    #[cold]
    fn poll_cancellation(&mut self) -> InterpResult {
        self.next_poll = self.steps + STEPS_BETWEEN_POLLS;
        match &self.task.options.cancellation {
            Some(cancellation) if cancellation.is_cancelled() => Err(Box::new(Halt::Cancelled)),
            _ => Ok(()),
        }
    }

    /// Counts instructions against the step limit. If they pass it, the halt names `site`.
    #[inline(always)]
    fn consume_fuel(&mut self, cost: u64, site: Site, active: &Active) -> InterpResult {
        let Some(fuel) = self.fuel.checked_sub(cost) else {
            let item = self.geometry.item(active.span.start);
            return Err(Box::new(Halt::StepLimit { site, item }));
        };
        self.fuel = fuel;
        Ok(())
    }

    /// The halt for undefined behaviour of this lane at the current instruction.
    #[cold]
    fn undefined(&self, lane: usize, behaviour: UndefinedBehaviour) -> Box<Halt> {
        Box::new(Halt::Undefined {
            site: self.site,
            item: self.geometry.item(lane),
            behaviour,
        })
    }
}

/// Registers that hold the program's constants and undefined values.
fn initial_registers(task: &Task, width: usize) -> Registers {
    let program = task.program;
    let mut registers = Registers::new(program.slots, width, task.simd);
    for &(slot, value) in &program.constants {
        registers.set_uniform(slot, value);
    }
    for undefined in &program.undefined {
        let uncertainty =
            Uncertainty::undefined(undefined.bits, undefined.site, UndefReason::Undef);
        registers.set_uniform_uncertainty(undefined.slot, uncertainty);
    }
    registers
}
