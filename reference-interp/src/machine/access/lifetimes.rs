//! The lifetimes of private variables.

use crate::machine::{Active, Machine, Mask};
use crate::program::Slot;
use crate::signature::AddressSpace;

impl Machine<'_, '_> {
    /// Executes OpLifetimeStart or OpLifetimeStop. Compilers apply them to whole variables, so they
    /// are ignored on a part of one.
    pub(in crate::machine) fn mark_lifetime(
        &mut self,
        address: Slot,
        starts: bool,
        active: &Active,
    ) {
        if self.forked.any() {
            return;
        }
        let Some(address) = self.registers.uniform(address) else {
            return;
        };
        if starts {
            self.start_lifetime(address, active);
        } else {
            self.end_lifetime(address, &active.mask);
        }
    }

    pub(in crate::machine) fn start_lifetime(&mut self, address: u64, active: &Active) {
        let Some(index) = self.private_variable(address) else {
            return;
        };
        let variable = &mut self.memory.allocations[index];
        if let Some(dead_lanes) = &mut variable.dead_lanes {
            dead_lanes.subtract(&active.mask);
        }
        if active.is_contiguous() {
            variable.make_uninitialised(active.span.clone());
        } else {
            for lane in active.lanes() {
                variable.make_uninitialised(lane..lane + 1);
            }
        }
    }

    pub(in crate::machine) fn end_lifetime(&mut self, address: u64, lanes: &Mask) {
        let Some(index) = self.private_variable(address) else {
            return;
        };
        let dead_lanes = &mut self.memory.allocations[index].dead_lanes;
        let dead_lanes = dead_lanes.get_or_insert_with(|| Mask::empty(self.width));
        dead_lanes.add(lanes);
    }

    /// The allocation of the private variable that starts at this address.
    fn private_variable(&self, address: u64) -> Option<usize> {
        let index = self.memory.index_of(address)?;
        (self.memory.allocations[index].space == AddressSpace::Private).then_some(index)
    }
}
