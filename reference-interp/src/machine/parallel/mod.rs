//! Runs the work-groups of a launch on several threads.
//!
//! Threads share nothing that changes. Each has its own view of memory ([`view`]), with its own
//! race filters and its own copy of the pages that it touches in written global memory. Afterwards
//! the filters must show that no thread touched what another wrote, commuting atomics aside, and
//! the copies are merged ([`merge`]). On any sign of trouble the launch is run again on one thread,
//! so that no result and no diagnosis depends on how the groups were dealt out.

mod merge;
mod view;

use std::borrow::Cow;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use merge::Merger;
pub(super) use view::PrivatePages;

use super::{Allocation, Halt, Machine, Memory, Task, Transcript};
use crate::outcome::Oddities;

/// More chunks even out the threads' loads, and fewer keep them off each other's pages.
const CHUNKS_PER_THREAD: u64 = 16;
/// A stack of this size is enough for the deepest calls that the machine allows.
const STACK_BYTES: usize = 8 << 20;

pub(crate) enum ParallelResult {
    /// The memory holds the result.
    Finished { steps: u64, oddities: Oddities },
    /// The allocations at these addresses are written, and need their race filters from the start.
    NeedsRaceFilter { addresses: Vec<u64> },
    /// The launch must be run on one thread. The memory is as it was.
    NeedsOneThread,
}

/// Deals out a launch's work-groups in chunks, each of a whole number of batches.
struct WorkQueue {
    next_group: AtomicU64,
    group_count: u64,
    groups_per_chunk: u64,
    /// Some thread has met trouble, so all should stop.
    is_abandoned: AtomicBool,
}

impl WorkQueue {
    fn new(task: &Task, threads: usize) -> Self {
        let group_count = task.launch.group_count();
        let groups_per_chunk = group_count
            .div_ceil(threads as u64 * CHUNKS_PER_THREAD)
            .next_multiple_of(task.groups_per_batch as u64);
        Self {
            next_group: AtomicU64::new(0),
            group_count,
            groups_per_chunk,
            is_abandoned: AtomicBool::new(false),
        }
    }

    fn next_chunk(&self) -> Option<Range<u64>> {
        let first = self.next_group.fetch_add(self.groups_per_chunk, Relaxed);
        if first >= self.group_count {
            return None;
        }
        Some(first..self.group_count.min(first + self.groups_per_chunk))
    }
}

struct ThreadResult<'a> {
    steps: u64,
    oddities: Oddities,
    halt: Option<Box<Halt>>,
    view: Memory<'a>,
}

/// The new contents of an allocation that some thread has written.
struct MergedAllocation {
    index: usize,
    bytes: Vec<u8>,
}

pub(crate) fn run_parallel(task: Task, memory: &mut Memory, threads: usize) -> ParallelResult {
    let queue = WorkQueue::new(&task, threads);
    let results = run_threads(task, memory, &queue, threads);

    let addresses = unfiltered_allocations(memory, &results);
    if !addresses.is_empty() {
        return ParallelResult::NeedsRaceFilter { addresses };
    }
    if queue.is_abandoned.into_inner() {
        return ParallelResult::NeedsOneThread;
    }
    let Some(merged) = merge_views(task, memory, &results) else {
        return ParallelResult::NeedsOneThread;
    };

    let steps = results.iter().map(|result| result.steps).sum();
    let mut oddities = Oddities::default();
    for result in &results {
        oddities.add(result.oddities);
    }
    drop(results);
    for MergedAllocation { index, bytes } in merged {
        memory.allocations[index].bytes = Cow::Owned(bytes);
    }
    ParallelResult::Finished { steps, oddities }
}

/// Empties the queue on this thread and `threads - 1` others.
fn run_threads<'a>(
    task: Task,
    memory: &'a Memory,
    queue: &WorkQueue,
    threads: usize,
) -> Vec<ThreadResult<'a>> {
    let work = || run_thread(task, memory, queue);
    thread::scope(|scope| {
        let mut handles = Vec::new();
        for _ in 1..threads {
            // If the system refuses a thread, the others do its share.
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            if let Ok(handle) = builder.spawn_scoped(scope, work) {
                handles.push(handle);
            }
        }

        let mut results = vec![work()];
        for handle in handles {
            results.push(handle.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    })
}

fn run_thread<'a>(task: Task, memory: &'a Memory, queue: &WorkQueue) -> ThreadResult<'a> {
    let allocations = memory.allocations.iter().map(Allocation::view).collect();
    let mut view = Memory { allocations };
    let mut transcript = Transcript::default();
    let mut machine = Machine::new(task, &mut view, &mut transcript, None);

    let mut halt = None;
    'chunks: while let Some(chunk) = queue.next_chunk() {
        for first in chunk.clone().step_by(task.groups_per_batch) {
            if queue.is_abandoned.load(Relaxed) {
                break 'chunks;
            }
            let batch = first..chunk.end.min(first + task.groups_per_batch as u64);
            halt = machine.run(batch).err();

            let allocations = &machine.memory.allocations;
            if halt.is_some() || allocations.iter().any(Allocation::needs_one_thread) {
                queue.is_abandoned.store(true, Relaxed);
            }
        }
    }

    let steps = machine.steps;
    let oddities = machine.oddities;
    ThreadResult {
        steps,
        oddities,
        halt,
        view,
    }
}

/// The addresses of the allocations that were written, but also read with the race filter off.
fn unfiltered_allocations(memory: &Memory, results: &[ThreadResult]) -> Vec<u64> {
    let mut addresses = Vec::new();
    for (index, allocation) in memory.allocations.iter().enumerate() {
        let mut was_filtered = false;
        let mut was_unfiltered = false;
        for result in results {
            let filter = &result.view.allocations[index].race_filter;
            was_filtered |= filter.is_enabled;
            was_unfiltered |= filter.was_accessed && !filter.is_enabled;
        }
        if !allocation.is_instanced() && was_filtered && was_unfiltered {
            addresses.push(allocation.address);
        }
    }

    for result in results {
        if let Some(Halt::NeedsRaceFilter { address }) = result.halt.as_deref() {
            addresses.push(*address);
        }
    }
    addresses
}

/// Merges the threads' copies of each allocation. Gives `None` if two threads' accesses conflict.
fn merge_views(
    task: Task,
    memory: &Memory,
    results: &[ThreadResult],
) -> Option<Vec<MergedAllocation>> {
    let mut merged = Vec::new();
    for (index, allocation) in memory.allocations.iter().enumerate() {
        let view = |thread: usize| &results[thread].view.allocations[index];
        let views: Vec<_> = (0..results.len()).map(view).collect();
        if !views.iter().any(|view| view.has_private_pages()) {
            continue;
        }

        let merger = Merger {
            original: &allocation.bytes,
            views,
            atomic_op: task.program.effects.atomic,
        };
        let bytes = merger.merge()?;
        merged.push(MergedAllocation { index, bytes });
    }
    Some(merged)
}
