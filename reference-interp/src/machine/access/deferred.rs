//! Accesses to local memory that the race filter has not been shown yet.
//!
//! Between two barriers, a variable is often only read, or only updated by atomics. Such accesses
//! cannot race, and the next barrier makes them irrelevant. So they are only listed, and the filter
//! sees them if an access that may conflict comes first.

use super::BatchLocation;
use crate::machine::Active;
use crate::race::{AccessKind, AccessKinds};

/// Beyond this many, the list would cost more than the filter.
const MAX_DEFERRED: usize = 64;

pub(super) struct DeferredAccess {
    pub location: BatchLocation,
    pub kind: AccessKind,
    pub active: Active,
    /// The offset of each lane, up to the last active one.
    pub offsets: Vec<usize>,
}

#[derive(Default)]
pub(in crate::machine) struct DeferredAccesses {
    accesses: Vec<DeferredAccess>,
    /// By allocation, the kinds of access since all lanes last passed a barrier.
    kinds: Vec<AccessKinds>,
    spare_offsets: Vec<Vec<usize>>,
}

impl DeferredAccesses {
    /// Notes an access to local memory. Returns whether it may race with any since the barrier.
    pub(super) fn note_kind(&mut self, allocation: usize, kind: AccessKind) -> bool {
        if self.kinds.len() <= allocation {
            self.kinds.resize(allocation + 1, AccessKinds::NONE);
        }
        self.kinds[allocation].add_and_check(kind)
    }

    /// Lists an access that cannot race so far. Returns false if the list is full.
    pub(super) fn try_add(
        &mut self,
        location: &BatchLocation,
        kind: AccessKind,
        active: &Active,
        offsets: &[usize],
    ) -> bool {
        if self.accesses.len() == MAX_DEFERRED {
            return false;
        }
        let mut copy = self.spare_offsets.pop().unwrap_or_default();
        copy.extend_from_slice(&offsets[..active.span.end]);
        self.accesses.push(DeferredAccess {
            location: location.clone(),
            kind,
            active: active.clone(),
            offsets: copy,
        });
        true
    }

    /// Takes an access off the list, among those that `is_due` chooses by their allocation.
    pub(super) fn take(&mut self, is_due: impl Fn(usize) -> bool) -> Option<DeferredAccess> {
        let is_due = |access: &DeferredAccess| is_due(access.location.allocation);
        let position = self.accesses.iter().rposition(is_due)?;
        Some(self.accesses.swap_remove(position))
    }

    /// Keeps the storage of an access for a later one.
    pub(super) fn recycle(&mut self, mut access: DeferredAccess) {
        access.offsets.clear();
        self.spare_offsets.push(access.offsets);
    }

    /// Forgets everything, because all lanes have passed a barrier, or have ended.
    pub fn clear(&mut self) {
        while let Some(access) = self.accesses.pop() {
            self.recycle(access);
        }
        self.kinds.clear();
    }
}
