//! Work-groups on several threads.
//!
//! Threads share nothing that changes. Each has its own race screen, and its own copy of those pages that it
//! touches of the global memory that is written. Afterwards the screens show that no thread touched what another wrote,
//! commuting atomics aside, and the copies are joined. On any sign of trouble the launch is run again on one thread, so
//! that no result and no diagnosis depends on how the groups were dealt out.

use std::borrow::Cow;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{mem, thread};

use super::memory::{read, write};
use super::{Allocation, Halt, Machine, Memory, Task, Transcript};
use crate::integer::{IntOp, all_ones};
use crate::program::Pure;
use crate::race::Touch;

const PAGE: usize = 4096;
/// More stints even out the threads' loads, and fewer keep them off each other's pages.
const STINTS_PER_THREAD: u64 = 16;
/// Enough for the deepest calls that the machine allows.
const STACK_BYTES: usize = 8 << 20;

/// An allocation as it was before the launch, and which of its pages a thread has copied.
#[derive(Clone)]
pub(crate) struct Share<'a> {
    source: &'a [u8],
    /// Empty until the allocation is screened.
    present: Vec<bool>,
    absent: usize,
}

impl Allocation<'_> {
    /// Comes before any access to these bytes.
    #[inline]
    pub(super) fn bring_in(&mut self, bytes: Range<usize>, writes: bool) {
        let Some(share) = self.share.as_mut().filter(|share| share.absent > 0) else {
            return;
        };
        if share.present.is_empty() {
            if !writes && !self.screen.is_on {
                return;
            }
            // Zeroed memory takes no room until it is written.
            (self.bytes, share.present) =
                (Cow::Owned(vec![0; self.size]), vec![false; share.absent]);
        }
        for page in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
            if !mem::replace(&mut share.present[page], true) {
                let bytes = page * PAGE..self.size.min((page + 1) * PAGE);
                self.bytes.to_mut()[bytes.clone()].copy_from_slice(&share.source[bytes]);
                share.absent -= 1;
            }
        }
    }

    fn view(&self) -> Allocation<'_> {
        if self.is_instanced() {
            return self.clone();
        }
        let share = Share {
            source: &self.bytes,
            present: Vec::new(),
            absent: self.size.div_ceil(PAGE),
        };
        Allocation {
            writable: self.writable,
            screen: self.screen.clone(),
            shadow: self.shadow.clone(),
            share: self.writable.then_some(share),
            ..Allocation::new(
                &*self.name,
                self.role,
                self.space,
                self.address,
                Cow::Borrowed(&self.bytes),
            )
        }
    }

    fn has_page(&self, page: usize) -> bool {
        self.share
            .as_ref()
            .is_some_and(|share| share.present.get(page) == Some(&true))
    }

    /// Whether what this thread has seen or left needs more care than joining takes.
    fn is_troubled(&self) -> bool {
        !self.screen.suspects.is_empty() || self.share.is_some() && !self.shadow.is_unused()
    }
}

pub(crate) enum Shared {
    /// The memory holds the result, which took this many steps.
    Done(u64),
    /// The allocations at these addresses are written, and must be screened from the start.
    Unscreened(Vec<u64>),
    /// The memory is as it was.
    NeedsOneThread,
}

pub(crate) fn run_shared(task: Task, memory: &mut Memory, threads: usize) -> Shared {
    let (groups, batch) = (task.launch.group_count(), task.groups_per_batch as u64);
    let stint = groups
        .div_ceil(threads as u64 * STINTS_PER_THREAD)
        .next_multiple_of(batch);
    let (next, is_over, start) = (AtomicU64::new(0), AtomicBool::new(false), &*memory);
    let work = || {
        let (mut view, mut transcript) = (
            Memory {
                allocations: start.allocations.iter().map(Allocation::view).collect(),
            },
            Transcript::default(),
        );
        let (mut machine, mut halt) = (Machine::new(task, &mut view, &mut transcript, None), None);
        let stints = std::iter::repeat_with(|| next.fetch_add(stint, Relaxed))
            .take_while(|&first| first < groups);
        let batches =
            stints.flat_map(|first| (first..groups.min(first + stint)).step_by(batch as usize));
        for first in batches.take_while(|_| !is_over.load(Relaxed)) {
            halt = machine.run(first..groups.min(first + batch)).err();
            if halt.is_some()
                || machine
                    .memory
                    .allocations
                    .iter()
                    .any(Allocation::is_troubled)
            {
                is_over.store(true, Relaxed);
            }
        }
        (machine.steps, halt, view)
    };
    let parts: Vec<_> = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let others: Vec<_> = (1..threads)
            .flat_map(|_| {
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, work)
            })
            .collect();
        let others = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        [work()].into_iter().chain(others).collect()
    });

    let views = |index: usize| parts.iter().map(move |(.., view)| &view.allocations[index]);
    let globals =
        || (0..start.allocations.len()).filter(|&index| !start.allocations[index].is_instanced());
    let is_half_screened = |&index: &usize| {
        views(index).any(|view| view.screen.is_on)
            && views(index).any(|view| view.screen.was_read && !view.screen.is_on)
    };
    let halts = parts
        .iter()
        .filter_map(|(_, halt, _)| match halt.as_deref() {
            Some(&Halt::Unscreened(address)) => Some(address),
            _ => None,
        });
    let unscreened: Vec<_> = globals()
        .filter(is_half_screened)
        .map(|index| start.allocations[index].address)
        .chain(halts)
        .collect();
    if !unscreened.is_empty() {
        return Shared::Unscreened(unscreened);
    } else if is_over.into_inner() {
        return Shared::NeedsOneThread;
    }

    let is_written = |&index: &usize| {
        views(index).any(|view| {
            view.share
                .as_ref()
                .is_some_and(|share| !share.present.is_empty())
        })
    };
    let joined = globals().filter(is_written).map(|index| {
        let joiner = Joiner {
            source: &start.allocations[index].bytes,
            views: views(index).collect(),
            atomic: task.program.effects.atomic,
        };
        Some((index, joiner.join()?))
    });
    let Some(joined) = joined.collect::<Option<Vec<_>>>() else {
        return Shared::NeedsOneThread;
    };
    let steps = parts.iter().map(|(steps, ..)| steps).sum();
    drop(parts);
    joined
        .into_iter()
        .for_each(|(index, bytes)| memory.allocations[index].bytes = Cow::Owned(bytes));
    Shared::Done(steps)
}

/// Every thread's view of one allocation.
struct Joiner<'a> {
    source: &'a [u8],
    views: Vec<&'a Allocation<'a>>,
    atomic: Option<Pure>,
}

impl Joiner<'_> {
    /// `None` if two threads' accesses conflict.
    fn join(&self) -> Option<Vec<u8>> {
        let mut joined = vec![0; self.source.len()];
        let pages = joined
            .len()
            .div_ceil(PAGE)
            .div_ceil(self.views.len())
            .max(64);
        let is_sound = thread::scope(|scope| {
            let mut parts = joined
                .chunks_mut(pages * PAGE)
                .enumerate()
                .map(|(part, bytes)| {
                    move || {
                        bytes
                            .chunks_mut(PAGE)
                            .enumerate()
                            .all(|(page, bytes)| self.join_page(part * pages + page, bytes))
                    }
                });
            let own = parts.next();
            let others: Vec<_> = parts
                .map(|work| thread::Builder::new().spawn_scoped(scope, work))
                .collect();
            own.is_none_or(|mut work| work())
                && others.into_iter().all(|other| {
                    other.is_ok_and(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
                })
        });
        is_sound.then_some(joined)
    }

    fn join_page(&self, page: usize, joined: &mut [u8]) -> bool {
        let bytes = page * PAGE..page * PAGE + joined.len();
        let views: Vec<_> = self
            .views
            .iter()
            .filter(|view| view.has_page(page))
            .collect();
        joined
            .copy_from_slice(&views.first().map_or(self.source, |view| &view.bytes)[bytes.clone()]);
        if views.len() < 2 {
            return true;
        }
        let granule = views
            .iter()
            .map(|view| view.screen.granule())
            .fold(8, usize::min);
        let (atomic, writes) = (
            1 << Touch::AtomicWrite as u32,
            1 << Touch::Write as u32 | 1 << Touch::AtomicWrite as u32,
        );
        bytes.clone().step_by(granule).all(|offset| {
            let touching = views.iter().filter(|view| view.screen.touches(offset) != 0);
            let (count, all) = touching.clone().fold((0, 0), |(count, all), view| {
                (count + 1, all | view.screen.touches(offset))
            });
            let mut values = touching.map(|view| read(&view.bytes, offset, granule));
            let value = match self.atomic {
                _ if all & writes == 0 => return true,
                _ if count == 1 => values.next(),
                Some(Pure::Int(op, bits)) if all == atomic && bits as usize == 8 * granule => {
                    let start = read(self.source, offset, granule);
                    values.reduce(|a, b| match op {
                        IntOp::Add => a.wrapping_add(b).wrapping_sub(start) & all_ones(bits),
                        IntOp::Xor => a ^ b ^ start,
                        // The rest give the same however often they take in the start.
                        _ => op.scalar(bits, [a, b, 0]),
                    })
                }
                _ => None,
            };
            value
                .map(|value| write(joined, offset - bytes.start, granule, value))
                .is_some()
        })
    }
}
