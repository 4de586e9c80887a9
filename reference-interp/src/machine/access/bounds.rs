//! Checks on addresses that the kernel computes, but need not access.

use crate::machine::hazards::HazardKind;
use crate::machine::{Active, Machine};
use crate::program::{Slot, SlotCopy, UndefReason};
use crate::uncertainty::{Openness, Uncertainty};

impl Machine<'_, '_> {
    /// Copies the result of an InBounds access chain, and makes it undefined in the lanes where it
    /// has left its allocation. Optimisers hoist such chains, so only a use of the result counts.
    #[inline(never)]
    pub(in crate::machine) fn require_in_bounds(
        &mut self,
        result: SlotCopy,
        base: Slot,
        active: &Active,
    ) {
        self.registers.overwrite(result.to, result.from, active);
        if self.all_reach_one_allocation(result.to, active) {
            return;
        }

        let undefined = Uncertainty::undefined(u64::MAX, self.site, UndefReason::LeftAllocation);
        for lane in active.lanes() {
            // C computes the offset of a member from a null pointer.
            let pointer = self.registers.tracked(result.to, lane);
            if !pointer.is_certain() || self.registers.get(base, lane) == 0 {
                continue;
            }

            let nearest = self.memory.nearest(pointer.bits);
            if !nearest.is_some_and(|index| self.memory.allocations[index].reaches(pointer.bits)) {
                self.registers.set_uncertainty(result.to, lane, undefined);
            }
        }
    }

    fn all_reach_one_allocation(&self, pointer: Slot, active: &Active) -> bool {
        let first = self.registers.get(pointer, active.span.start);
        let Some(index) = self.memory.nearest(first) else {
            return false;
        };
        let allocation = &self.memory.allocations[index];
        if self.registers.uniform(pointer).is_some() {
            return allocation.reaches(first);
        }

        let start = allocation.address;
        let end = start + allocation.size as u64;
        let addresses = self.registers.values(pointer);
        self.task.simd.run(
            #[inline(always)]
            || {
                // An address before the start or past the end sets the top bit.
                let distance =
                    |address: u64| address.wrapping_sub(start) | end.wrapping_sub(address);
                let mut distances = 0;
                for span in active.spans() {
                    for &address in &addresses[span] {
                        distances |= distance(address);
                    }
                }
                // The address outside may be that of an inactive lane between the active ones.
                if distances >> 63 != 0 {
                    distances = 0;
                    active.for_each(|lane| distances |= distance(addresses[lane]));
                }
                distances >> 63 == 0
            },
        )
    }

    /// Notes whether the fourth component of a 3-vector, which ends `size` bytes after `address`,
    /// lies outside the allocation. The reference does not access it, but a device may.
    #[inline(never)]
    pub(in crate::machine) fn check_vector_end(
        &mut self,
        address: Slot,
        size: u64,
        active: &Active,
    ) {
        let mut allocation = None;
        for lane in active.lanes() {
            let pointer = self.registers.get(address, lane);
            if !allocation
                .is_some_and(|index: usize| self.memory.allocations[index].reaches(pointer))
            {
                allocation = self.memory.nearest(pointer);
            }

            if let Some(index) = allocation
                && !self.memory.allocations[index].reaches(pointer.wrapping_add(size))
            {
                self.oddities.has_short_vector = true;
                if self.is_interval_run() {
                    self.note_hazard(
                        HazardKind::ShortVector,
                        lane,
                        Openness::ImplementationDefined,
                    );
                }
            }
        }
    }
}
