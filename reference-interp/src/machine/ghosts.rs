//! Open control flow, in the interval run.
//!
//! Where an open value decides a branch, the lane goes every way, and is a *ghost* until its ways have met again.
//! A ghost's store may or may not happen, so it opens what it would change; where two of its ways meet, the values
//! that differ become open. What all ways agree on stays exact.

use rustc_hash::FxHashMap;

use super::Machine;
use super::doubt::{Cause, Held, Uncertainty};
use super::mask::{Active, Mask};
use crate::outcome::Openness;
use crate::program::{BlockId, Edge, Slot, SlotCopy};
use crate::spirv::Site;

/// After this many undecided trips round a loop, ghosts keep only what is true of every further trip.
const PATIENCE: u32 = 16;

#[derive(Default)]
pub(super) struct ForkedLanes {
    /// For each lane, how many ways it is on beyond the first, and why. Empty until a lane forks.
    extra: Vec<(usize, Openness)>,
    count: usize,
    forks: u64,
    /// How often a ghost's store has opened something.
    pub openings: u64,
    loops: FxHashMap<(Site, BlockId), Trips>,
}

#[derive(Default)]
struct Trips {
    undecided: u32,
    /// The counts at the end of the last trip.
    forks: u64,
    openings: u64,
}

impl ForkedLanes {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.count > 0
    }

    /// Why the lane is a ghost, if it is.
    pub fn why(&self, lane: usize) -> Option<Openness> {
        self.extra
            .get(lane)
            .filter(|(extra, _)| *extra > 0)
            .map(|(_, why)| *why)
    }

    pub fn among(&self, lanes: &Mask) -> Mask {
        lanes.filter(|lane| self.why(lane).is_some())
    }

    pub fn fork(&mut self, lane: usize, ways: usize, why: Openness, width: usize) {
        self.extra.resize(width, (0, why));
        self.extra[lane] = (self.extra[lane].0 + ways - 1, why);
        self.count += ways - 1;
        self.forks += 1;
    }

    /// One of the lane's ways has ended, or joined another.
    pub fn retire(&mut self, lane: usize) {
        if self.why(lane).is_some() {
            self.extra[lane].0 -= 1;
            self.count -= 1;
        }
        if !self.any() {
            self.loops.clear();
        }
    }
}

impl Machine<'_, '_> {
    /// What a place holds after a ghost may have put `new` there, and whether that is more open than `old`.
    pub(super) fn weaken(&self, lane: usize, old: Held, new: Held) -> (Held, bool) {
        let why = self.ghosts.why(lane).unwrap_or(Openness::UndecidedFloat);
        let doubt = Uncertainty::either(old, new, why, self.memory);
        let rank = |doubt: Uncertainty| match doubt.cause {
            _ if doubt.is_none() => 0,
            Cause::Open(_) => 2,
            Cause::Within(_) => 1,
            _ => 0,
        };
        // A pointer that is open as a whole still needs a value, and the newer one is the more likely to be in use.
        (
            (new.0, doubt),
            rank(doubt) > rank(old.1) || doubt.bits & !old.1.bits != 0,
        )
    }

    fn weaken_slot(&mut self, to: Slot, lane: usize, new: Held) -> bool {
        let (held, is_news) = self.weaken(lane, self.registers.held(to, lane), new);
        self.registers.set(to, lane, held);
        is_news
    }

    /// Copies the active lanes. Those that are `unsure` may also keep what they had.
    pub(super) fn merge_with_ghosts(&mut self, copy: SlotCopy, active: &Active, unsure: &Mask) {
        for lane in active.lanes() {
            let new = self.registers.held(copy.from, lane);
            match unsure.contains(lane) {
                true => drop(self.weaken_slot(copy.to, lane, new)),
                false => self.registers.set(copy.to, lane, new),
            }
        }
    }

    /// Goes round a loop again, but for ghosts whose further trips could change nothing.
    pub(super) fn repeat_with_ghosts(
        &mut self,
        latch: BlockId,
        edge: &Edge,
        active: Active,
    ) -> Option<Active> {
        let ForkedLanes {
            loops,
            forks,
            openings,
            ..
        } = &mut self.ghosts;
        let trips = loops.entry((self.site, latch)).or_default();
        trips.undecided += u32::from(trips.forks != *forks);
        let (is_widening, memory_is_stable) =
            (trips.undecided > PATIENCE, trips.openings == *openings);
        (trips.forks, trips.openings) = (*forks, *openings);

        let mut staying = active.mask.clone();
        for lane in active.lanes() {
            let widens = is_widening && self.ghosts.why(lane).is_some();
            let mut is_stable = widens && memory_is_stable;
            for copy in &edge.copies {
                let new = self.registers.held(copy.from, lane);
                match widens {
                    true => is_stable &= !self.weaken_slot(copy.to, lane, new),
                    false => self.registers.set(copy.to, lane, new),
                }
            }
            if is_stable {
                staying.remove(lane);
                self.ghosts.retire(lane);
            }
        }
        Active::new(staying)
    }
}
