//! What can go wrong on a device that chooses other values than the exact run did.
//!
//! The exact run has found no undefined behaviour, but it made one choice for each open value. The
//! interval run notes where another choice may have some, or may keep a loop from ending. A device
//! that then crashes, hangs or writes outside a buffer is not at fault. A hazard is noted unless it
//! can be ruled out, so some cannot happen.

use super::Machine;
use crate::outcome::Misbehaviour;
use crate::program::Trap;
use crate::spirv::Site;
use crate::uncertainty::Openness;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hazard {
    pub kind: HazardKind,
    pub site: Site,
    pub item: u64,
    /// The open value that decides whether it happens.
    pub openness: Openness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HazardKind {
    /// A load may leave its allocation.
    StrayLoad,
    /// A store may leave its allocation.
    StrayStore,
    /// A store may leave its allocation, but it lies behind an open branch. That is most often the
    /// test which keeps its index in bounds.
    GuardedStrayStore,
    /// Some work-items may miss a barrier or a group operation that others certainly execute.
    Divergence,
    /// A whole group reaches a barrier or a group operation through open branches, which are most
    /// often the same for all of it.
    GuardedDivergence,
    EndlessLoop,
    Trap(Trap),
    /// An OpUnreachable or a failed assert may be reached.
    Unreachable,
    /// The fourth component of a 3-vector, which a device may access, lies outside the allocation.
    ShortVector,
}

impl HazardKind {
    pub fn explains(self, misbehaviour: Misbehaviour) -> bool {
        use HazardKind::*;
        match misbehaviour {
            Misbehaviour::WrongValue => matches!(self, StrayStore | Divergence),
            Misbehaviour::StrayWrite => {
                matches!(
                    self,
                    StrayStore | Divergence | GuardedStrayStore | ShortVector
                )
            }
            Misbehaviour::Corruption => matches!(self, StrayStore | Divergence | GuardedStrayStore),
            Misbehaviour::Hang => !matches!(self, StrayLoad | ShortVector),
            Misbehaviour::Crash => true,
        }
    }
}

impl Machine<'_, '_> {
    /// Notes a hazard of the current instruction, if it is the first of its kind.
    #[inline(never)]
    pub(super) fn note_hazard(&mut self, kind: HazardKind, lane: usize, openness: Openness) {
        if self.hazards.iter().all(|hazard| hazard.kind != kind) {
            self.hazards.push(Hazard {
                kind,
                site: self.site,
                item: self.geometry.item(lane),
                openness,
            });
        }
    }

    /// Notes a hazard of an instruction that the exact run did not execute in this lane.
    pub(super) fn note_hazard_of_path(&mut self, kind: HazardKind, lane: usize) {
        if let Some(openness) = self.forked.openness(lane) {
            self.note_hazard(kind, lane, openness);
        }
    }
}
