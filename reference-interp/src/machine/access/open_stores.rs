//! Accesses whose place or order is open, in the interval run.

use std::ops::Range;

use super::{Extent, Location};
use crate::integer::all_ones;
use crate::machine::Machine;
use crate::program::Access;
use crate::uncertainty::{Cause, Openness, Tracked, Uncertainty};

/// A store through a pointer whose uncertain bits are all below this makes only the bytes in its
/// reach open, and not the whole allocation.
const MAX_REACH: u64 = 1 << 10;

impl Machine<'_, '_> {
    /// What the place of a lane's access depends on, where it could not be located.
    pub(super) fn pointer_openness(&self, access: &Access, lane: usize) -> Openness {
        let uncertainty = self.registers.uncertainty(access.address, lane);
        match self.forked.openness(lane) {
            Some(openness) if uncertainty.is_none() => openness,
            _ => uncertainty.openness(),
        }
    }

    /// The result of a load that could not be located.
    pub(super) fn load_from_unknown_place(&self, access: &Access, lane: usize) -> Tracked {
        let openness = self.pointer_openness(access, lane);
        Tracked::new(0, Uncertainty::open(all_ones(8 * access.size), openness))
    }

    /// Makes open all that a store that could not be located may have changed.
    pub(super) fn store_to_unknown_place(&mut self, access: &Access, extent: Extent, lane: usize) {
        let Tracked {
            bits: pointer,
            uncertainty,
        } = self.registers.tracked(access.address, lane);
        let (Cause::OpenOffset(openness), 1..MAX_REACH, Some(index)) = (
            uncertainty.cause,
            uncertainty.bits,
            self.memory.nearest(pointer),
        ) else {
            self.clobber_targets(access, lane);
            return;
        };

        let allocation = &self.memory.allocations[index];
        let instance_start = self.instance(index, lane) * allocation.size;
        let clamped_offset = |pointer: u64| {
            let address = pointer.saturating_add(extent.offset);
            let offset = address.saturating_sub(allocation.address);
            instance_start + offset.min(allocation.size as u64) as usize
        };
        let least_pointer = pointer & !uncertainty.bits;
        let greatest_pointer = (pointer | uncertainty.bits) & !(access.alignment - 1);
        let start = clamped_offset(least_pointer);
        let end = clamped_offset(greatest_pointer.saturating_add(extent.size));
        self.open_bytes(index, start..end.max(start), openness);
    }

    pub(super) fn open_bytes(
        &mut self,
        allocation: usize,
        bytes: Range<usize>,
        openness: Openness,
    ) {
        let shadow = self.memory.allocations[allocation].shadow_mut();
        if shadow.open(bytes, openness) {
            self.forked.record_memory_change();
        }
    }

    /// Marks as clobbered every allocation that a store through this pointer may reach.
    pub(super) fn clobber_targets(&mut self, access: &Access, lane: usize) {
        let pointer = self.registers.tracked(access.address, lane);
        let targets = if pointer.uncertainty.keeps_allocation() {
            let nearest = self.memory.nearest(pointer.bits);
            nearest.map_or(0..0, |index| index..index + 1)
        } else {
            0..self.memory.allocations.len()
        };

        let openness = self.pointer_openness(access, lane);
        for index in targets {
            let instance = self.instance(index, lane);
            let allocation = &mut self.memory.allocations[index];
            if !allocation.writable || !allocation.is_reachable_from(access.space) {
                continue;
            }
            if allocation.clobber(instance, openness) {
                self.forked.record_memory_change();
            }
        }
    }

    /// Why these bytes may hold something else than the reference has put there, if they may.
    pub(super) fn location_openness(&self, location: Location) -> Option<Openness> {
        let allocation = &self.memory.allocations[location.allocation];
        if let Some(openness) = allocation.clobbered_at(location.offset) {
            return Some(openness);
        }

        // Accesses that only atomics put in order may come in another order on the device.
        let is_ordered_by_atomics =
            self.is_interval_run() && location.bytes().any(|offset| allocation.watches(offset));
        is_ordered_by_atomics.then_some(Openness::AtomicOrder)
    }
}
