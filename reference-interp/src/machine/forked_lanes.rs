//! Control flow that depends on open values, in the interval run.
//!
//! Where an open value decides a branch, the lane takes every path, and is *forked* until its paths
//! have met again. A forked lane's store may or may not happen, so it is a weak update: it makes
//! open what it would change. Where two paths meet, the values that differ become open too. What
//! all paths agree on stays exact.

use rustc_hash::FxHashMap;

use super::Machine;
use super::hazards::HazardKind;
use super::integer_rules::either;
use super::mask::{Active, Mask};
use super::scheduler::Next;
use crate::program::{BlockId, Edge, Slot, SlotCopy};
use crate::spirv::Site;
use crate::uncertainty::{Cause, Openness, Tracked, Uncertainty};

/// After this many iterations of a loop in which some lane forked, the loop's phis are widened:
/// forked lanes keep only what is true of every further iteration.
const ITERATIONS_BEFORE_WIDENING: u32 = 16;

/// A lane that has missed an open exit may never fork again, so its loop is also widened after this
/// many iterations of any kind.
const MAX_FORKED_ITERATIONS: u32 = 1 << 12;

#[derive(Default)]
pub(super) struct ForkedLanes {
    /// One entry for each lane. This is empty until a lane forks.
    lanes: Vec<Fork>,
    /// The sum of all lanes' extra paths.
    extra_paths: usize,
    /// How often a lane has forked.
    fork_count: u64,
    /// How often a store has made memory more open.
    memory_changes: u64,
    /// The loops that forked lanes are in, by the site and the block of the latch.
    loops: FxHashMap<(Site, BlockId), LoopState>,
    /// One of those loops is being widened.
    is_widening: bool,
}

#[derive(Clone, Copy)]
struct Fork {
    /// How many paths the lane is on, beyond the first.
    extra_paths: usize,
    /// What the lane's last fork depended on.
    openness: Openness,
}

#[derive(Default)]
struct LoopState {
    /// The number of iterations that ended with some lane forked.
    iterations: u32,
    /// The number of iterations in which some lane forked.
    forking_iterations: u32,
    /// The counts of [`ForkedLanes`] at the end of the last iteration.
    fork_count: u64,
    memory_changes: u64,
}

/// What the last iteration of a loop has shown.
struct LoopProgress {
    is_widening: bool,
    memory_is_stable: bool,
}

/// The contents of a place after a store that may or may not happen.
pub(super) struct WeakUpdate {
    pub value: Tracked,
    /// The place is more open than it was.
    pub has_grown: bool,
}

impl ForkedLanes {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.extra_paths > 0
    }

    /// What the lane's path depends on, or `None` if the lane is not forked.
    pub fn openness(&self, lane: usize) -> Option<Openness> {
        let fork = self.lanes.get(lane)?;
        (fork.extra_paths > 0).then_some(fork.openness)
    }

    pub fn contains(&self, lane: usize) -> bool {
        self.openness(lane).is_some()
    }

    /// Those of `lanes` that are forked.
    pub fn among(&self, lanes: &Mask) -> Mask {
        lanes.filter(&|lane| self.contains(lane))
    }

    /// Splits one of the lane's paths into `paths`. `width` is the number of lanes in a batch.
    pub fn fork(&mut self, lane: usize, paths: usize, openness: Openness, width: usize) {
        let unforked = Fork {
            extra_paths: 0,
            openness,
        };
        self.lanes.resize(width, unforked);
        self.lanes[lane].extra_paths += paths - 1;
        self.lanes[lane].openness = openness;
        self.extra_paths += paths - 1;
        self.fork_count += 1;
    }

    /// Records that one of the lane's paths has ended, or has joined another.
    #[inline(never)]
    pub fn end_path(&mut self, lane: usize) {
        if self.contains(lane) {
            self.lanes[lane].extra_paths -= 1;
            self.extra_paths -= 1;
        }
        if !self.any() {
            self.loops.clear();
            self.is_widening = false;
        }
    }

    /// Records that a store has made memory more open, so that no loop is at its fixed point yet.
    pub fn record_memory_change(&mut self) {
        self.memory_changes += 1;
    }

    fn end_iteration(&mut self, site: Site, latch: BlockId) -> LoopProgress {
        let state = self.loops.entry((site, latch)).or_default();
        state.iterations = state.iterations.saturating_add(1);
        if state.fork_count != self.fork_count {
            state.forking_iterations += 1;
        }
        let progress = LoopProgress {
            is_widening: state.forking_iterations > ITERATIONS_BEFORE_WIDENING
                || state.iterations > MAX_FORKED_ITERATIONS,
            memory_is_stable: state.memory_changes == self.memory_changes,
        };
        self.is_widening |= progress.is_widening;
        state.fork_count = self.fork_count;
        state.memory_changes = self.memory_changes;
        progress
    }
}

impl Machine<'_, '_> {
    /// What a place that held `old` holds after a forked lane may have put `new` there.
    pub(super) fn weak_update(&self, lane: usize, old: Tracked, new: Tracked) -> WeakUpdate {
        let openness = self.forked.openness(lane);
        let openness = openness.unwrap_or(Openness::UndecidedFloat);
        let uncertainty = either(old, new, openness, self.memory);
        // A pointer that is open as a whole still needs a value, and the newer one is the more
        // likely to be in use.
        let mut value = Tracked::new(new.bits, uncertainty);

        // A range could grow a little in each of 2^64 iterations, but bits run out soon.
        let has_wider_range = has_wider_range(value, old);
        if has_wider_range && self.forked.is_widening {
            value.uncertainty = value.uncertainty_without_range();
        }

        let has_more_bits = uncertainty.bits & !old.uncertainty.bits != 0;
        let is_more_open = how_open(uncertainty) > how_open(old.uncertainty);
        WeakUpdate {
            value,
            has_grown: has_more_bits || has_wider_range || is_more_open,
        }
    }

    /// Returns whether the slot has become more open.
    fn weak_update_slot(&mut self, slot: Slot, lane: usize, new: Tracked) -> bool {
        let update = self.weak_update(lane, self.registers.tracked(slot, lane), new);
        self.registers.set(slot, lane, update.value);
        update.has_grown
    }

    /// Copies the active lanes. Those in `weak` may also keep what they had.
    #[inline(never)]
    pub(super) fn merge_forked(&mut self, copy: SlotCopy, active: &Active, weak: &Mask) {
        for lane in active.lanes() {
            let new = self.registers.tracked(copy.from, lane);
            if weak.contains(lane) {
                self.weak_update_slot(copy.to, lane, new);
            } else {
                self.registers.set(copy.to, lane, new);
            }
        }
    }

    /// Goes round a loop again, without those forked lanes that have reached a fixed point.
    #[inline(never)]
    pub(super) fn take_back_edge_forked(
        &mut self,
        latch: BlockId,
        edge: &Edge,
        active: &mut Active,
    ) -> Next {
        let progress = self.forked.end_iteration(self.site, latch);
        let mut continuing = active.mask.clone();
        for lane in active.lanes() {
            let widens = progress.is_widening && self.forked.contains(lane);
            let mut has_grown = false;
            for copy in &edge.copies {
                let new = self.registers.tracked(copy.from, lane);
                if widens {
                    has_grown |= self.weak_update_slot(copy.to, lane, new);
                } else {
                    self.registers.set(copy.to, lane, new);
                }
            }

            if widens && progress.memory_is_stable && !has_grown {
                // This path has come back to a state that it was in, so it may do so for ever.
                self.note_hazard(
                    HazardKind::EndlessLoop,
                    lane,
                    self.forked.lanes[lane].openness,
                );
                continuing.remove(lane);
                self.forked.end_path(lane);
            }
        }
        let Some(continuing) = Active::new(continuing) else {
            return Next::Earliest;
        };
        *active = continuing;
        Next::Block(edge.target)
    }
}

/// Ranks an uncertainty, so that widening can tell when one has grown.
fn how_open(uncertainty: Uncertainty) -> u8 {
    match uncertainty.cause {
        _ if uncertainty.is_none() => 0,
        Cause::Open(_) => 3,
        Cause::Ranged(..) => 2,
        Cause::OpenOffset(..) => 1,
        _ => 0,
    }
}

/// Whether `old` has a range, and `new`, which includes it, has other bounds.
fn has_wider_range(new: Tracked, old: Tracked) -> bool {
    match old.uncertainty.cause {
        _ if old.is_certain() => false,
        Cause::Ranged(_, range) => new.bounds(range.width) != old.bounds(range.width),
        Cause::OpenOffset(_, range) => new.addresses() != range,
        _ => false,
    }
}
