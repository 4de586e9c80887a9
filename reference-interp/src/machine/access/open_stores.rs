//! Accesses whose place or order is open, in the interval run.

use std::ops::Range;

use super::{Extent, Location};
use crate::integer::all_ones;
use crate::machine::Machine;
use crate::machine::hazards::HazardKind;
use crate::program::Access;
use crate::race::AccessKind;
use crate::uncertainty::{AddressRange, Cause, Openness, Tracked, Uncertainty};

/// A store through a pointer whose addresses lie closer together than this makes only the bytes in
/// its reach open, and not the whole allocation.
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

    /// Notes the hazard of an access that could not be located, unless it stays in its allocation.
    pub(super) fn note_possible_stray(
        &mut self,
        access: &Access,
        extent: Extent,
        kind: AccessKind,
        lane: usize,
    ) {
        let pointer = self.registers.tracked(access.address, lane);
        let AddressRange { low, high } = pointer.addresses();
        let is_valid = |address: u64| {
            let aligned = address & !(access.alignment - 1);
            self.check_access(access, aligned, extent, kind, lane)
                .is_ok()
        };
        let is_aligned = pointer.bits & (access.alignment - 1) == 0;
        if pointer.uncertainty.keeps_allocation()
            && self.memory.in_same_allocation(low, high)
            && is_aligned
            && is_valid(low)
            && is_valid(high)
        {
            return;
        }

        let hazard = if !kind.writes() {
            HazardKind::StrayLoad
        } else if self.forked.contains(lane) && !pointer.is_certain() {
            self.clobber_neighbours(access, lane);
            HazardKind::GuardedStrayStore
        } else {
            HazardKind::StrayStore
        };
        self.note_hazard(hazard, lane, self.pointer_openness(access, lane));
    }

    /// Marks as clobbered all private or all local memory, if the pointer leads into that. Unlike
    /// buffers, such memory has no guard bytes that would show a store just outside it.
    fn clobber_neighbours(&mut self, access: &Access, lane: usize) {
        let pointer = self.registers.get(access.address, lane);
        let Some(index) = self.memory.nearest(pointer) else {
            return;
        };

        let allocation = &self.memory.allocations[index];
        if allocation.is_instanced() {
            let whole_space = Access {
                space: Some(allocation.space),
                ..*access
            };
            self.clobber(0..self.memory.allocations.len(), &whole_space, lane);
        }
    }

    /// Makes open all that a store that could not be located may have changed.
    pub(super) fn store_to_unknown_place(&mut self, access: &Access, extent: Extent, lane: usize) {
        let pointer = self.registers.tracked(access.address, lane);
        let AddressRange { low, high } = pointer.addresses();
        let (Cause::OpenOffset(openness, _), 1.., ..MAX_REACH, Some(index)) = (
            pointer.uncertainty.cause,
            pointer.uncertainty.bits,
            high - low,
            self.memory.nearest(pointer.bits),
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
        let start = clamped_offset(low);
        let end = clamped_offset((high & !(access.alignment - 1)).saturating_add(extent.size));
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
        self.clobber(targets, access, lane);
    }

    /// Marks as clobbered those of the allocations `targets` that the access is able to write.
    fn clobber(&mut self, targets: Range<usize>, access: &Access, lane: usize) {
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

        if self.breaks_purity(allocation) {
            return Some(Openness::PureFunction);
        }

        // Accesses that only atomics put in order may come in another order on the device.
        let is_ordered_by_atomics =
            self.is_interval_run() && location.bytes().any(|offset| allocation.watches(offset));
        is_ordered_by_atomics.then_some(Openness::AtomicOrder)
    }
}
