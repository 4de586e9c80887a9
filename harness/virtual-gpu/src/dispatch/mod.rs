//! The thread dispatcher: runs every work-group of a launch.
//!
//! The groups are numbered with x fastest, and cut into chunks of consecutive groups. Each host
//! core takes the next chunk until none is left. The chunks do not depend on the number of cores,
//! each starts with fresh junk in its scratch space and private memory, and their results are read
//! in order, so nothing depends on which core took which chunk.

mod group;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use self::group::{GroupMemory, GroupRunner};
use crate::eu::{ExecutionError, InferredRule, Observations};
use crate::extension::{Limits, Mishap, Notes};
use crate::isa::Program;
use crate::memory::{AddressSpace, Mapping};
use crate::payload::Launch;
use crate::printf;
use crate::trace::Step;

const MAX_CHUNKS: u64 = 64;
/// A chunk is worth a core if it has this many groups, or this many hardware threads.
const ENOUGH_GROUPS: u64 = 8;
const ENOUGH_THREADS: u64 = 64;

/// The text that a launch has left for the driver.
pub struct Output {
    pub printed: Vec<u8>,
    /// The messages of the asserts, if any has failed.
    pub failed_asserts: Option<Vec<u8>>,
}

/// Runs a launch to its end, and adds what it observed to `notes`. Once `must_stop` holds, the
/// launch is out of time.
pub fn run(
    launch: &Launch,
    allocations: AddressSpace,
    limits: Limits,
    must_stop: fn() -> bool,
    notes: &mut Notes,
) -> Result<Output, Mishap> {
    dispatch(launch, allocations, limits, must_stop, notes, None)
}

/// A work-item whose arithmetic is recorded.
pub struct Traced {
    pub group: [u32; 3],
    /// The index within the group, with x fastest.
    pub index: u32,
    pub steps: Mutex<Vec<Step>>,
}

impl Traced {
    /// Later steps are not recorded, which bounds the memory that a long run takes.
    const MAX_STEPS: usize = 100_000;

    fn record(&self, step: Option<Step>) {
        if let Ok(mut steps) = self.steps.lock()
            && steps.len() < Self::MAX_STEPS
        {
            steps.extend(step);
        }
    }
}

/// Does as [`run`], and records the steps of one work-item.
pub fn run_traced(
    launch: &Launch,
    allocations: AddressSpace,
    limits: Limits,
    traced: &Traced,
) -> Result<Output, Mishap> {
    dispatch(
        launch,
        allocations,
        limits,
        || false,
        &mut Notes::default(),
        Some(traced),
    )
}

fn dispatch(
    launch: &Launch,
    allocations: AddressSpace,
    limits: Limits,
    must_stop: fn() -> bool,
    notes: &mut Notes,
    traced: Option<&Traced>,
) -> Result<Output, Mishap> {
    let kernel = launch.kernel;
    if let Some(feature) = &kernel.unmodelled {
        return Err(ExecutionError::Unmodelled(feature.clone()).into());
    }

    let implicit_buffers = launch.implicit_buffers();
    let mut memory = allocations;
    for (address, block) in &implicit_buffers {
        memory.map(Mapping::resident(*address, block));
    }
    for section in &launch.executable.sections {
        memory.map(section.mapping());
    }

    let [x, y, z] = launch.group_count.map(u64::from);
    let total_groups = x.saturating_mul(y).saturating_mul(z);
    let threads_per_group = launch.threads_per_group().max(1).into();
    let least_groups = ENOUGH_THREADS
        .div_ceil(threads_per_group)
        .min(ENOUGH_GROUPS);
    let dispatcher = Dispatcher {
        launch,
        memory,
        traced,
        total_groups,
        groups_per_chunk: total_groups.div_ceil(MAX_CHUNKS).max(least_groups),
        next_group: AtomicU64::new(0),
        has_failed: AtomicBool::new(false),
        watchdog: Watchdog {
            limits,
            must_stop,
            started: Instant::now(),
            steps: AtomicU64::new(0),
        },
    };
    // Atomics reveal the order of the groups, which must be the same in every run.
    let cores = if kernel.program.may_have_global_atomics() {
        1
    } else {
        limits.cores.min(total_groups / dispatcher.groups_per_chunk)
    };
    let chunks = dispatcher.run_on_cores(cores)?;

    let mut earliest = Observations::default();
    for chunk in chunks {
        earliest.extend(&chunk.result?);
    }
    add_notes(notes, earliest, &kernel.program);
    let printed = printf::text(&dispatcher.memory);
    Ok(Output {
        printed: printed.map_err(|error| Mishap::Unsupported(error.to_string()))?,
        failed_asserts: printf::failed_asserts(&dispatcher.memory),
    })
}

fn add_notes(notes: &mut Notes, observations: Observations, program: &Program) {
    if let Some(store) = observations.unmapped_store {
        let text = program.texts[store.instruction].clone();
        notes.unmapped_stores.push((store.address, text));
    }
    for rule in InferredRule::ALL {
        if let Some(instruction) = observations.first_use(rule) {
            notes.caveats.push(format!(
                "this rests on a rule of the hardware that is only inferred: that `{}` {}",
                program.texts[instruction],
                rule.predicate()
            ));
        }
    }
}

impl From<ExecutionError> for Mishap {
    fn from(error: ExecutionError) -> Self {
        Self::Unsupported(error.to_string())
    }
}

/// The state that all the cores of a launch share.
struct Dispatcher<'a> {
    launch: &'a Launch<'a>,
    memory: AddressSpace<'a>,
    traced: Option<&'a Traced>,
    total_groups: u64,
    groups_per_chunk: u64,
    /// The first group that no core has taken.
    next_group: AtomicU64,
    has_failed: AtomicBool,
    watchdog: Watchdog,
}

/// The outcome of one chunk of work-groups.
struct ChunkResult {
    first_group: u64,
    result: Result<Observations, Mishap>,
}

/// There are few chunks, and inserting them takes far less code to compile than a sort.
fn merge_in_order(sorted: &mut Vec<ChunkResult>, chunks: Vec<ChunkResult>) {
    for chunk in chunks {
        let index = sorted.partition_point(|other| other.first_group < chunk.first_group);
        sorted.insert(index, chunk);
    }
}

impl Dispatcher<'_> {
    /// Runs all the chunks, on this host thread and on up to `cores - 1` others. The results are in
    /// the order of their groups.
    fn run_on_cores(&self, cores: u64) -> Result<Vec<ChunkResult>, Mishap> {
        thread::scope(|scope| {
            let mut workers = Vec::new();
            for _ in 1..cores {
                // If a worker cannot be started, the others take its share.
                if let Ok(worker) = thread::Builder::new().spawn_scoped(scope, || self.run_chunks())
                {
                    workers.push(worker);
                }
            }
            let own_chunks = self.run_chunks();

            let mut chunks = Vec::new();
            for worker in workers {
                match worker.join() {
                    Ok(worker_chunks) => merge_in_order(&mut chunks, worker_chunks?),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
            merge_in_order(&mut chunks, own_chunks?);
            Ok(chunks)
        })
    }

    /// Runs chunks on the calling core until none is left.
    fn run_chunks(&self) -> Result<Vec<ChunkResult>, Mishap> {
        let memory = GroupMemory::allocate(self.launch, &self.memory)?;
        let mut runner = GroupRunner::new(self, &memory)?;

        let mut chunks = Vec::new();
        while let Some(groups) = self.take_chunk() {
            // The first chunk finds the junk that the memory was allocated with.
            if !chunks.is_empty() {
                memory.forget_thread_memory();
            }
            let first_group = groups.start;
            let result = runner.run_groups(groups);
            self.has_failed.fetch_or(result.is_err(), Relaxed);
            chunks.push(ChunkResult {
                first_group,
                result,
            });
        }
        Ok(chunks)
    }

    /// Claims the next chunk, unless none is left or one has failed.
    fn take_chunk(&self) -> Option<Range<u64>> {
        if self.has_failed.load(Relaxed) {
            return None;
        }
        let first = self.next_group.fetch_add(self.groups_per_chunk, Relaxed);
        if first >= self.total_groups {
            return None;
        }
        Some(first..self.total_groups.min(first + self.groups_per_chunk))
    }
}

/// Stops a launch that runs too many instructions or takes too long.
struct Watchdog {
    limits: Limits,
    must_stop: fn() -> bool,
    started: Instant,
    steps: AtomicU64,
}

impl Watchdog {
    /// Counts `steps` more instructions, and checks both limits.
    fn add_steps(&self, steps: u64) -> Result<(), Mishap> {
        let total_steps = self.steps.fetch_add(steps, Relaxed) + steps;
        if total_steps > self.limits.instructions {
            Err(Mishap::TooManyInstructions(self.limits.instructions))
        } else if self.started.elapsed() > self.limits.time {
            Err(Mishap::OutOfTime(self.limits.time))
        } else if (self.must_stop)() {
            Err(Mishap::OutOfTime(self.started.elapsed()))
        } else {
            Ok(())
        }
    }
}
