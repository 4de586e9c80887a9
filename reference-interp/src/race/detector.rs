//! The second stage of race detection, with a short history of accesses for each suspect byte.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::happens_before::{HappensBefore, Time};
use super::{AccessKind, Region};
use crate::program::Scope;
use crate::spirv::Site;

/// How many unordered accesses of one kind a byte remembers: the first ones and the last ones.
/// Forgetting those between can hide a race only where atomics order exactly the remembered
/// accesses and not the rest.
const MAX_HISTORY_PER_KIND: usize = 8;

/// One access to one byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ByteAccess {
    pub item: u64,
    pub site: Site,
    pub kind: AccessKind,
    pub agent: Agent,
    /// For a plain write, the byte that was written.
    pub value: u8,
}

/// Who makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Agent {
    /// The work-item alone. For an atomic, the scope holds those towards which it is atomic.
    Item(Scope),
    /// Any work-item of its group, in an asynchronous copy.
    Group,
    /// The work-item alone, in an [optimistic read](super::optimistic), which counts as atomic.
    OptimisticRead,
}

impl Agent {
    fn atomic_scope(self) -> Scope {
        match self {
            Self::Item(scope) => scope,
            Self::Group => Scope::Item,
            Self::OptimisticRead => Scope::Device,
        }
    }
}

/// Two conflicting accesses with nothing to order them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Race {
    pub address: u64,
    pub earlier: ByteAccess,
    pub later: ByteAccess,
    /// A barrier that the later work-item passed between the two, and that leaves out this memory.
    pub barrier: Option<Site>,
}

struct HistoryEntry {
    access: ByteAccess,
    time: Time,
    /// The [`UnfencedBarriers::count`] of the region, at the time.
    unfenced_barriers: u64,
}

/// The work-group barriers so far whose flags did not name one region.
#[derive(Clone, Copy, Default)]
struct UnfencedBarriers {
    count: u64,
    last: Site,
}

type History = SmallVec<[HistoryEntry; 2]>;

pub(crate) struct RaceDetector {
    pub happens_before: HappensBefore,
    /// The history of each watched byte, by region and address.
    histories: [FxHashMap<u64, History>; Region::COUNT],
    unfenced_barriers: [UnfencedBarriers; Region::COUNT],
    /// The first race between two writes of one value, which is only worth a warning.
    pub same_value_race: Option<Race>,
}

impl RaceDetector {
    pub fn new(group_size: usize, sub_group_size: usize) -> Self {
        Self {
            happens_before: HappensBefore::new(group_size, sub_group_size),
            histories: Default::default(),
            unfenced_barriers: Default::default(),
            same_value_race: None,
        }
    }

    pub fn start_group(&mut self, group: u64) {
        self.happens_before.start_group(group);
        self.histories[Region::Local as usize].clear();
    }

    pub fn pass_barrier_without_fence(&mut self, region: Region, site: Site) {
        let barriers = &mut self.unfenced_barriers[region as usize];
        barriers.count += 1;
        barriers.last = site;
    }

    /// Records an access, or fails with its race with an earlier one.
    pub fn record(
        &mut self,
        address: u64,
        region: Region,
        lane: usize,
        access: ByteAccess,
    ) -> Result<(), Race> {
        let order = &self.happens_before;
        let is_ordered = |entry: &HistoryEntry| {
            let item = entry.access.item;
            let items = match entry.access.agent {
                Agent::Item(_) | Agent::OptimisticRead => item..item + 1,
                Agent::Group => order.group_of(item),
            };
            let precedes = |lane| order.precedes(&items, entry.time, lane, region);
            match access.agent {
                Agent::Item(_) | Agent::OptimisticRead => precedes(lane),
                Agent::Group => order.lanes().all(precedes),
            }
        };
        let history = self.histories[region as usize].entry(address).or_default();
        let unfenced = self.unfenced_barriers[region as usize];

        for entry in history.iter() {
            let earlier = entry.access;
            if !conflict(&earlier, &access, order) || is_ordered(entry) {
                continue;
            }
            let race = Race {
                address,
                earlier,
                later: access,
                barrier: (entry.unfenced_barriers < unfenced.count).then_some(unfenced.last),
            };
            let both_write = earlier.kind == AccessKind::Write && access.kind == AccessKind::Write;
            if !both_write || earlier.value != access.value {
                return Err(race);
            }
            self.same_value_race.get_or_insert(race);
        }

        // The new access stands in for those of its kind that happen before it.
        history.retain(|entry| entry.access.kind != access.kind || !is_ordered(entry));
        make_room(history, access.kind);
        let time = order.now();
        history.push(HistoryEntry {
            access,
            time,
            unfenced_barriers: unfenced.count,
        });
        Ok(())
    }
}

/// Whether one of two accesses writes, and they are not atomic towards each other.
fn conflict(a: &ByteAccess, b: &ByteAccess, order: &HappensBefore) -> bool {
    if !a.kind.writes() && !b.kind.writes() {
        return false;
    }
    let scope = a.agent.atomic_scope().min(b.agent.atomic_scope());
    let are_mutually_atomic = a.kind.is_atomic()
        && b.kind.is_atomic()
        && order.first_item_in_scope(a.item, scope) == order.first_item_in_scope(b.item, scope);
    !are_mutually_atomic
}

/// Forgets the middle access of this kind, if the history holds as many as it may.
fn make_room(history: &mut History, kind: AccessKind) {
    let of_kind = || (0..history.len()).filter(|&i| history[i].access.kind == kind);
    if of_kind().count() >= MAX_HISTORY_PER_KIND
        && let Some(middle) = of_kind().nth(MAX_HISTORY_PER_KIND / 2)
    {
        history.remove(middle);
    }
}
