//! Executes a [`Program`] for a batch of whole work-groups at a time, all their work-items in lock step.
//!
//! The exact run stops at undefined behaviour. The interval run, which only follows an exact run that found none,
//! checks nothing; it works out what else a device may give.

mod access;
mod addresses;
mod atomics;
mod compute;
mod contention;
mod control;
mod copy;
mod doubt;
mod fault;
mod geometry;
mod ghosts;
mod groups;
mod layout;
mod mask;
mod memory;
mod print;
mod registers;
mod shadow;
mod simd;
mod threads;

use std::ops::Range;

pub(crate) use addresses::AddressMap;
pub(crate) use contention::Contention;
pub(crate) use doubt::Cause;
use doubt::{Places, Uncertainty};
pub(crate) use fault::{Fault, Halt, Step, Wording};
use geometry::Geometry;
use ghosts::ForkedLanes;
pub(crate) use layout::Layout;
use mask::{Active, Mask};
pub(crate) use memory::{Allocation, Memory, Role, read};
pub(crate) use print::Transcript;
use registers::Registers;
pub(crate) use shadow::{Note, Shadow};
pub(crate) use simd::Simd;
pub(crate) use threads::{Shared, run_shared};

use crate::launch::Launch;
use crate::options::Options;
use crate::program::{FunctionId, Program, UndefReason};
use crate::race::{Order, Tags, Watch};
use crate::signature::AddressSpace;
use crate::spirv::Site;

/// A few milliseconds of the slowest instructions.
const STEPS_BETWEEN_POLLS: u64 = 1 << 16;

/// One launch, and how it is to be run.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub program: &'a Program,
    pub launch: Launch,
    pub options: &'a Options,
    /// Its position among the run's calls.
    pub call: usize,
    pub sub_group_size: usize,
    pub groups_per_batch: usize,
    pub simd: Simd,
    /// The number of the work-item that is traced.
    pub traced: Option<u64>,
}

pub(crate) struct Machine<'m, 'a> {
    task: Task<'m>,
    memory: &'m mut Memory<'a>,
    transcript: &'m mut Transcript,
    registers: Registers,
    geometry: Geometry,
    /// The lanes of a full batch.
    width: usize,
    /// For each of the program's built-ins.
    local_parts: Vec<Vec<u64>>,
    /// For each lane, the position of its group in the batch.
    group_of: Vec<usize>,
    /// For each lane, where the current access lies among its allocation's bytes.
    offsets: Vec<usize>,
    tags: Tags,
    pub watch: Option<Watch>,
    /// Only in the interval run.
    pub contention: Option<Contention>,
    ghosts: ForkedLanes,
    /// Of the step being executed.
    site: Site,
    /// What is left of the step limit for this batch.
    fuel: u64,
    /// Instructions executed, summed over work-items.
    pub steps: u64,
    /// The count of `steps` at which to ask again whether the run is cancelled.
    next_poll: u64,
}

impl<'m, 'a> Machine<'m, 'a> {
    /// With `contention`, this is the interval run.
    pub fn new(
        task: Task<'m>,
        memory: &'m mut Memory<'a>,
        transcript: &'m mut Transcript,
        contention: Option<Contention>,
    ) -> Self {
        let Task {
            program,
            launch,
            sub_group_size,
            ..
        } = task;
        let group_size = launch.items_per_group() as usize;
        let geometry = Geometry {
            launch,
            group_size,
            sub_group_size,
            groups: 0..0,
        };
        let width = group_size * task.groups_per_batch;
        let mut registers = Registers::new(program.slots, width);
        program
            .constants
            .iter()
            .for_each(|&(slot, value)| registers.set_uniform(slot, value));
        for undefined in &program.undefined {
            registers.set_uniform_doubt(
                undefined.slot,
                Uncertainty::undefined(undefined.bits, undefined.site, UndefReason::Undef),
            );
        }
        let is_watched = contention.is_none()
            && memory
                .allocations
                .iter()
                .any(|allocation| !allocation.screen.watched.is_empty());
        Self {
            task,
            memory,
            transcript,
            registers,
            width,
            local_parts: program
                .built_ins
                .iter()
                .map(|&(_, built_in)| geometry.local_parts(built_in))
                .collect(),
            geometry,
            group_of: (0..task.groups_per_batch)
                .flat_map(|group| std::iter::repeat_n(group, group_size))
                .collect(),
            offsets: vec![0; width],
            tags: Tags::default(),
            watch: is_watched.then(|| Watch::new(Order::new(group_size, sub_group_size))),
            contention,
            ghosts: ForkedLanes::default(),
            site: Site::default(),
            fuel: 0,
            steps: 0,
            next_poll: 0,
        }
    }

    pub fn run(&mut self, groups: Range<u64>) -> Step {
        for first in groups.clone().step_by(self.task.groups_per_batch) {
            self.start_batch(first..groups.end.min(first + self.task.groups_per_batch as u64));
            if let Some(active) = Active::new(Mask::first(self.geometry.lanes(), self.width)) {
                self.call(FunctionId(0), active, 0)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn poll_cancellation(&mut self) -> Step {
        self.next_poll = self.steps + STEPS_BETWEEN_POLLS;
        match &self.task.options.cancellation {
            Some(cancellation) if cancellation.is_cancelled() => Err(Box::new(Halt::Cancelled)),
            _ => Ok(()),
        }
    }

    fn is_interval_run(&self) -> bool {
        self.contention.is_some()
    }

    fn start_batch(&mut self, groups: Range<u64>) {
        let count = (groups.end - groups.start) as usize;
        self.fuel = self.task.options.step_limit;
        self.tags
            .start_batch(groups.clone(), self.geometry.group_size);
        self.watch
            .iter_mut()
            .for_each(|watch| watch.start_group(groups.start));
        self.ghosts = ForkedLanes::default();
        self.geometry.groups = groups;
        for allocation in self
            .memory
            .allocations
            .iter_mut()
            .filter(|allocation| allocation.space == AddressSpace::Local)
        {
            allocation.forget(0..count);
            allocation.screen.clear();
        }
        self.set_built_ins();
    }

    fn set_built_ins(&mut self) {
        let geometry = &self.geometry;
        for (&(slot, built_in), local_parts) in
            self.task.program.built_ins.iter().zip(&self.local_parts)
        {
            let mut group_parts = geometry
                .groups
                .clone()
                .map(|group| geometry.group_part(built_in, group));
            let first = geometry.group_part(built_in, geometry.groups.start);
            if local_parts.is_empty() && group_parts.clone().all(|part| part == first) {
                self.registers.set_uniform(slot, first);
                continue;
            }
            let mut values = self.registers.take(slot);
            for (lanes, part) in values.chunks_mut(geometry.group_size).zip(&mut group_parts) {
                match local_parts.is_empty() {
                    true => lanes.fill(part),
                    false => lanes
                        .iter_mut()
                        .zip(local_parts)
                        .for_each(|(lane, local)| *lane = part.wrapping_add(*local)),
                }
            }
            self.registers.put(slot, values);
        }
    }

    fn fail<T>(&self, lane: usize, fault: Fault) -> Step<T> {
        Err(Box::new(Halt::Undefined {
            site: self.site,
            item: self.geometry.item(lane),
            fault,
        }))
    }
}
