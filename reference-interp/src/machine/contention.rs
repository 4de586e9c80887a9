//! Which atomics the device may execute in another order.
//!
//! The first work-item to reach a place cannot know that others will, so the interval run repeats until it has
//! learnt of no more contention.

use rustc_hash::FxHashMap;

use crate::program::Pure;

/// Where and when an atomic is executed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Visit {
    pub address: u64,
    pub group: u64,
    /// Barriers separate the epochs of one group.
    pub epoch: u64,
    pub item: u64,
    pub is_local: bool,
}

/// What a set of atomics does to its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    None,
    /// An integer operation that commutes with itself.
    Commuting(Pure),
    Sets(u64),
    DependsOnOrder,
}

impl Change {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            _ if self == other => self,
            _ => Self::DependsOnOrder,
        }
    }
}

/// The atomics of a set of visitors.
#[derive(Clone, Copy, PartialEq)]
struct Record {
    first: u64,
    is_shared: bool,
    change: Change,
}

#[derive(Default)]
pub(crate) struct Contention {
    /// By address; the visitors are groups.
    across_groups: FxHashMap<u64, Record>,
    /// By address, group and epoch; the visitors are work-items.
    within_groups: FxHashMap<(u64, u64, u64), Record>,
    /// Something was learnt that this run had not taken into account.
    pub has_grown: bool,
    /// Every atomic counts as contended, since runs kept finding more.
    pub assumes_worst: bool,
}

impl Contention {
    /// Returns what the atomics that contend with this one do, as far as is known.
    pub(super) fn visit(&mut self, visit: Visit, change: Change) -> Change {
        if self.assumes_worst {
            return Change::DependsOnOrder;
        }
        let mut update = |record: &mut Record, visitor: u64| {
            let updated = Record {
                is_shared: record.is_shared || record.first != visitor,
                change: record.change.and(change),
                ..*record
            };
            self.has_grown |= updated.is_shared && updated != *record;
            *record = updated;
            if record.is_shared {
                record.change
            } else {
                Change::None
            }
        };
        let new = |first| Record {
            first,
            is_shared: false,
            change,
        };
        let far = match visit.is_local {
            true => Change::None,
            false => update(
                self.across_groups
                    .entry(visit.address)
                    .or_insert(new(visit.group)),
                visit.group,
            ),
        };
        // What groups contend for says it all, and keeping no more saves an entry for each group.
        if far != Change::None {
            return far;
        }
        update(
            self.within_groups
                .entry((visit.address, visit.group, visit.epoch))
                .or_insert(new(visit.item)),
            visit.item,
        )
    }
}
