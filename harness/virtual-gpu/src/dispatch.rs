//! The thread dispatcher: runs every work-group of a launch.
//!
//! The groups are numbered with x fastest, and cut into chunks of consecutive groups. Each host
//! core takes the next chunk until none is left. The chunks do not depend on the number of cores,
//! each starts with fresh junk in its scratch space and private memory, and their results are read
//! in order, so nothing depends on which core took which chunk.
//!
//! Within a group, the hardware threads take turns on one core. A barrier opens when no thread is
//! still running.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use crate::eu::{ExecutionError, MemorySpaces, Observations, Status, Thread};
use crate::extension::{Limits, Mishap, Notes};
use crate::isa::Program;
use crate::memory::{AddressSpace, Block, Mapping, layout};
use crate::payload::Launch;
use crate::printf;
use crate::zeinfo::MemoryPlace;

/// The most shared local memory of one work-group.
pub const MAX_SLM_BYTES: u32 = 64 << 10;
/// Shared local memory, scratch space and private memory come in multiples of this size.
const GRANULE_BYTES: u64 = 1 << 10;
/// A thread gives way after this many instructions, so that one which waits for another does not
/// stall its group.
const TIME_SLICE_STEPS: u64 = 1 << 12;
/// The launch's limits are checked after this many instructions.
const WATCHDOG_INTERVAL_STEPS: u64 = 1 << 16;

const MAX_CHUNKS: u64 = 64;
const MIN_GROUPS_PER_CHUNK: u64 = 8;

/// Runs a launch to its end, adds what it observed to `notes`, and returns the text that it printed.
pub fn run(
    launch: &Launch,
    allocations: AddressSpace,
    limits: Limits,
    notes: &mut Notes,
) -> Result<Vec<u8>, Mishap> {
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
    let dispatcher = Dispatcher {
        launch,
        memory,
        total_groups,
        groups_per_chunk: total_groups.div_ceil(MAX_CHUNKS).max(MIN_GROUPS_PER_CHUNK),
        next_group: AtomicU64::new(0),
        has_failed: AtomicBool::new(false),
        watchdog: Watchdog {
            limits,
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
        let observations = chunk.result?;
        earliest.unmapped_store = earliest.unmapped_store.or(observations.unmapped_store);
        earliest.narrow_negation = earliest.narrow_negation.or(observations.narrow_negation);
        earliest.flushed_conversion = earliest
            .flushed_conversion
            .or(observations.flushed_conversion);
    }
    add_notes(notes, earliest, &kernel.program);
    printf::text(&dispatcher.memory).map_err(|error| Mishap::Unsupported(error.to_string()))
}

fn add_notes(notes: &mut Notes, observations: Observations, program: &Program) {
    if let Some(store) = observations.unmapped_store {
        let text = program.texts[store.instruction].clone();
        notes.unmapped_stores.push((store.address, text));
    }
    for (instruction, rule) in [
        (
            observations.narrow_negation,
            "widens its source before negating it",
        ),
        (
            observations.flushed_conversion,
            "flushes a denormal half as arithmetic would",
        ),
    ] {
        if let Some(instruction) = instruction {
            notes.caveats.push(format!(
                "this rests on a rule of the hardware that is only inferred: that `{}` {rule}",
                program.texts[instruction]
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
        let memory = GroupMemory::allocate(self.launch)?;
        let mut runner = GroupRunner::new(self, &memory)?;

        let mut chunks = Vec::new();
        while let Some(groups) = self.take_chunk() {
            // The first chunk finds the junk that the memory was allocated with.
            if !chunks.is_empty() {
                memory.scratch.fill_with_junk();
                memory.private.fill_with_junk();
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

/// The memory that belongs to one work-group. Each core has one set, which all its groups reuse.
struct GroupMemory {
    scratch: Block,
    scratch_bytes_per_thread: u64,
    private: Block,
    private_bytes_per_thread: u64,
    shared_local: Block,
}

impl GroupMemory {
    fn allocate(launch: &Launch) -> Result<Self, Mishap> {
        let info = &launch.kernel.info;
        let per_thread = |place| info.thread_memory(place).next_multiple_of(GRANULE_BYTES);
        let scratch_bytes_per_thread = per_thread(MemoryPlace::Scratch);
        let private_bytes_per_thread = per_thread(MemoryPlace::Global);

        let threads = u64::from(launch.threads_per_group());
        let scratch_bytes = scratch_bytes_per_thread * threads;
        let private_bytes = private_bytes_per_thread * threads;
        let slm_bytes = launch.slm_layout().total_bytes;
        Ok(Self {
            scratch: allocate_block("scratch space", scratch_bytes, layout::MAX_DATA_BYTES)?,
            scratch_bytes_per_thread,
            private: allocate_block("private memory", private_bytes, layout::MAX_DATA_BYTES)?,
            private_bytes_per_thread,
            shared_local: allocate_block("local memory", slm_bytes, MAX_SLM_BYTES.into())?,
        })
    }
}

fn allocate_block(kind: &str, bytes: u64, limit: u64) -> Result<Block, Mishap> {
    if bytes <= limit
        && let Some(block) = Block::new(bytes.next_multiple_of(GRANULE_BYTES) as usize)
    {
        return Ok(block);
    }
    Err(Mishap::Unsupported(format!(
        "a work-group needs {bytes} bytes of {kind}, and has at most {limit}"
    )))
}

/// One of a group's hardware threads, and the state that it starts with in every group.
struct ThreadSlot<'a> {
    thread: Thread<'a>,
    payload: Vec<u8>,
    channels: u32,
    scratch_base: u32,
}

impl ThreadSlot<'_> {
    fn start(&mut self, [x, y, z]: [u32; 3]) {
        // r0 has the group's id in dwords 1, 6 and 7, and the base of scratch space in dword 5.
        let header = [0, x, 0, 0, 0, self.scratch_base, y, z];
        self.thread.start(header, &self.payload, self.channels);
    }
}

/// Runs work-groups one after another, on one core.
struct GroupRunner<'a> {
    launch: &'a Launch<'a>,
    slots: Vec<ThreadSlot<'a>>,
    shared_local: &'a Block,
    spaces: MemorySpaces<'a>,
    watchdog: &'a Watchdog,
    /// The instructions that have run since the watchdog was last told.
    unreported_steps: u64,
}

impl<'a> GroupRunner<'a> {
    fn new(dispatcher: &'a Dispatcher<'a>, memory: &'a GroupMemory) -> Result<Self, Mishap> {
        let launch = dispatcher.launch;
        let binding_table = launch.binding_table(&dispatcher.memory)?;
        let mut flat = dispatcher.memory.clone();
        flat.map(Mapping::resident(layout::SCRATCH, &memory.scratch));
        flat.map(Mapping::resident(layout::PRIVATE, &memory.private));

        let mut slots = Vec::new();
        for index in 0..launch.threads_per_group() {
            let work_items = launch.work_items_of_thread(index);
            // Code finds its private memory from its hardware thread's id. Here that id is always
            // 0, and each thread has its own base instead.
            let private_base = layout::PRIVATE + u64::from(index) * memory.private_bytes_per_thread;
            let scratch_base = layout::SCRATCH + u64::from(index) * memory.scratch_bytes_per_thread;
            slots.push(ThreadSlot {
                thread: Thread::new(&launch.kernel.program),
                channels: work_items.end - work_items.start,
                payload: launch.thread_payload(work_items, private_base, &flat)?,
                scratch_base: scratch_base as u32,
            });
        }

        Ok(Self {
            launch,
            slots,
            shared_local: &memory.shared_local,
            spaces: MemorySpaces {
                flat,
                shared_local: memory.shared_local.surface(),
                binding_table,
            },
            watchdog: &dispatcher.watchdog,
            unreported_steps: 0,
        })
    }

    fn run_groups(&mut self, groups: Range<u64>) -> Result<Observations, Mishap> {
        let [count_x, count_y, _] = self.launch.group_count.map(u64::from);
        let mut observations = Observations::default();
        for group in groups {
            let x = group % count_x;
            let y = group / count_x % count_y;
            let z = group / count_x / count_y;
            self.run_group([x as u32, y as u32, z as u32], &mut observations)?;
        }
        Ok(observations)
    }

    fn run_group(&mut self, id: [u32; 3], observations: &mut Observations) -> Result<(), Mishap> {
        self.shared_local.fill_with_junk();
        for slot in &mut self.slots {
            slot.start(id);
        }
        while self.is_any_running() {
            self.run_each_thread(observations)?;
            if !self.is_any_running() {
                self.open_barrier();
            }
        }
        Ok(())
    }

    /// Gives each running thread one time slice.
    fn run_each_thread(&mut self, observations: &mut Observations) -> Result<(), Mishap> {
        for ThreadSlot { thread, .. } in &mut self.slots {
            if thread.status != Status::Running {
                continue;
            }
            let steps_before = thread.steps;
            if let Err(error) = thread.run(TIME_SLICE_STEPS, &self.spaces, observations) {
                let text = &self.launch.kernel.program.texts[thread.current];
                return Err(Mishap::Unsupported(format!("{error}, at `{text}`")));
            }

            self.unreported_steps += thread.steps - steps_before;
            if self.unreported_steps >= WATCHDOG_INTERVAL_STEPS {
                let steps = std::mem::take(&mut self.unreported_steps);
                self.watchdog.add_steps(steps)?;
            }
        }
        Ok(())
    }

    fn open_barrier(&mut self) {
        for ThreadSlot { thread, .. } in &mut self.slots {
            if thread.status == Status::AtBarrier {
                thread.status = Status::Running;
            }
        }
    }

    fn is_any_running(&self) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.thread.status == Status::Running)
    }
}

/// Stops a launch that runs too many instructions or takes too long.
struct Watchdog {
    limits: Limits,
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
        } else {
            Ok(())
        }
    }
}
