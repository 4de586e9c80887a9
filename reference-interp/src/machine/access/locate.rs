//! Finds the bytes that a pointer names, and checks that they may be accessed.

use super::{BatchLocation, Extent, Location, Runs};
use crate::integer::all_ones;
use crate::machine::halt::{AccessError, InvalidAccess, Use};
use crate::machine::{Active, Allocation, InterpResult, Machine, UndefinedBehaviour};
use crate::program::{Access, Slot, UndefReason};
use crate::race::AccessKind;
use crate::signature::AddressSpace;
use crate::uncertainty::{Tracked, Uncertainty};

/// Checks the addresses of many lanes against one allocation, without a branch for each.
#[derive(Clone, Copy)]
struct OffsetCheck {
    base: u64,
    max_offset: u64,
    /// What the access adds to each address.
    displacement: usize,
    /// All offsets so far, or'ed together. One before the allocation sets the top bit.
    offset_bits: u64,
    /// The same for the room that each offset leaves. One past the allocation sets the top bit.
    headroom_bits: u64,
}

impl OffsetCheck {
    fn new(base: u64, max_offset: u64, displacement: usize) -> Self {
        Self {
            base,
            max_offset,
            displacement,
            offset_bits: 0,
            headroom_bits: 0,
        }
    }

    #[inline(always)]
    fn offset_of(&mut self, address: u64) -> usize {
        let offset = address.wrapping_sub(self.base);
        self.offset_bits |= offset;
        self.headroom_bits |= self.max_offset.wrapping_sub(offset);
        (offset as usize).wrapping_add(self.displacement)
    }

    /// Whether all addresses so far are in bounds, and have this alignment.
    #[inline(always)]
    fn has_passed(&self, alignment: u64) -> bool {
        let is_in_bounds = (self.offset_bits | self.headroom_bits) >> 63 == 0;
        is_in_bounds && (self.offset_bits | self.base) & (alignment - 1) == 0
    }
}

impl Machine<'_, '_> {
    /// Which instance of an allocation a lane sees.
    pub(super) fn instance(&self, allocation: usize, lane: usize) -> usize {
        match self.memory.allocations[allocation].space {
            AddressSpace::Private => lane,
            AddressSpace::Local => self.group_of_lane[lane],
            _ => 0,
        }
    }

    /// Checks the accesses of all active lanes at once, and leaves their offsets in `offsets`.
    /// Gives `None` for anything but the common case, and the lanes must then go one by one.
    #[inline(never)]
    pub(super) fn locate_batch(
        &mut self,
        access: &Access,
        kind: AccessKind,
        active: &Active,
    ) -> Option<BatchLocation> {
        if self.registers.is_uncertain(access.address) {
            return None;
        }
        let first_address = self.registers.get(access.address, active.span.start);
        let index = self.memory.nearest(first_address)?;
        let allocation = &self.memory.allocations[index];
        let end_of_access = u64::from(access.offset) + u64::from(access.size);
        let max_offset = (allocation.size as u64).checked_sub(end_of_access)?;
        if !allows_batch_access(allocation, access, kind, active) || self.is_under_check(index) {
            return None;
        }

        self.registers.broadcast(access.address);
        let addresses = self.registers.values(access.address);
        let offsets = &mut self.offsets[..];
        let new_check = OffsetCheck::new(allocation.address, max_offset, access.offset as usize);
        let check = self.task.simd.run(
            #[inline(always)]
            || {
                // Inactive lanes mostly hold valid addresses too, and checking them with the rest
                // is faster than leaving them out.
                let mut with_inactive = new_check;
                for span in active.spans() {
                    let pairs = offsets[span.clone()].iter_mut().zip(&addresses[span]);
                    for (offset, &address) in pairs {
                        *offset = with_inactive.offset_of(address);
                    }
                }
                if with_inactive.has_passed(access.alignment.max(access.size.into())) {
                    return with_inactive;
                }
                let mut check = new_check;
                active.for_each(
                    #[inline(always)]
                    |lane| offsets[lane] = check.offset_of(addresses[lane]),
                );
                check
            },
        );
        if !check.has_passed(access.alignment) {
            return None;
        }

        let mut location = BatchLocation {
            allocation: index,
            size: access.size as usize,
            offset_bits: check.offset_bits as usize | (access.offset | access.size) as usize,
            runs: None,
        };
        if allocation.private_pages.is_some() {
            self.copy_pages_for_batch(index, access.size as usize, kind, active);
        }
        self.task.simd.run(
            #[inline(always)]
            || {
                self.add_instance_offsets(&mut location, active);
                location.runs = Runs::find(&self.offsets, location.size, active);
            },
        );
        Some(location)
    }

    /// Whether something that goes on at present needs a look at each access to an allocation.
    #[inline(always)]
    fn is_under_check(&self, allocation: usize) -> bool {
        let checker = self.alias_checker.as_ref();
        self.async_copies.involve(allocation)
            || checker.is_some_and(|checker| checker.watches(allocation))
            || self.breaks_purity(&self.memory.allocations[allocation])
    }

    /// Gives this thread its own copy of the pages from the least offset to the greatest.
    #[inline(never)]
    pub(super) fn copy_pages_for_batch(
        &mut self,
        allocation: usize,
        size: usize,
        kind: AccessKind,
        active: &Active,
    ) {
        let offsets = &self.offsets[..];
        let bytes = self.task.simd.run(
            #[inline(always)]
            || {
                let mut least = usize::MAX;
                let mut greatest = 0;
                active.for_each(|lane| {
                    least = least.min(offsets[lane]);
                    greatest = greatest.max(offsets[lane]);
                });
                least..greatest + size
            },
        );
        self.memory.allocations[allocation].copy_pages(bytes, kind);
    }

    /// Moves each lane's offset into the instance of the allocation that the lane sees.
    #[inline(always)]
    fn add_instance_offsets(&mut self, location: &mut BatchLocation, active: &Active) {
        let allocation = &self.memory.allocations[location.allocation];
        let instance_size = allocation.size;
        match allocation.space {
            AddressSpace::Private => {
                for span in active.spans() {
                    for (offset, lane) in self.offsets[span.clone()].iter_mut().zip(span) {
                        *offset = offset.wrapping_add(lane * instance_size);
                    }
                }
            }
            AddressSpace::Local if self.task.groups_per_batch > 1 => {
                for span in active.spans() {
                    let groups = &self.group_of_lane[span.clone()];
                    for (offset, group) in self.offsets[span].iter_mut().zip(groups) {
                        *offset = offset.wrapping_add(group * instance_size);
                    }
                }
                location.offset_bits |= instance_size;
            }
            _ => {}
        }
    }

    /// One lane's part of an access that [`locate_batch`](Self::locate_batch) has accepted.
    pub(super) fn location_in_batch(
        &self,
        batch: &BatchLocation,
        access: &Access,
        lane: usize,
    ) -> Location {
        Location {
            allocation: batch.allocation,
            offset: self.offsets[lane],
            size: access.size as usize,
            address: self.registers.get(access.address, lane) + u64::from(access.offset),
        }
    }

    /// Where one lane's scalar lies, if the access is valid. Nothing is noted or recorded.
    pub(in crate::machine) fn peek_location(
        &self,
        access: &Access,
        lane: usize,
    ) -> Option<Location> {
        let pointer = self.registers.get(access.address, lane);
        self.check_access(access, pointer, Extent::of(access), AccessKind::Read, lane)
            .ok()
    }

    /// Checks one lane's access.
    ///
    /// In the interval run, an access that is invalid or has an uncertain pointer gives `None`.
    /// If it is a write, all that it may have reached has then been made open.
    #[inline(never)]
    pub(super) fn locate_lane(
        &mut self,
        access: &Access,
        extent: Extent,
        kind: AccessKind,
        lane: usize,
    ) -> InterpResult<Option<Location>> {
        let pointer = self.registers.tracked(access.address, lane);
        let checked = self.check_access(access, pointer.bits, extent, kind, lane);
        if let Ok(location) = checked
            && pointer.is_certain()
        {
            self.memory.allocations[location.allocation].copy_pages(location.bytes(), kind);
            if self.alias_checker.is_some() {
                self.check_aliasing(access, location, kind, lane)?;
            }
            return Ok(Some(location));
        }

        if self.is_interval_run() {
            self.note_possible_stray(access, extent, kind, lane);
            if kind.writes() {
                self.store_to_unknown_place(access, extent, lane);
            }
            return Ok(None);
        }

        // An access outside the allocation says more than the access chain that led there.
        let origin = pointer.uncertainty.origin();
        let origin =
            origin.filter(|origin| checked.is_ok() || origin.reason != UndefReason::LeftAllocation);
        let behaviour = match (origin, checked) {
            (Some(origin), _) => UndefinedBehaviour::UndefinedUse(Use::Address, origin),
            (None, Err(error)) => UndefinedBehaviour::InvalidAccess(InvalidAccess {
                address: self.address_of(pointer.bits, extent),
                size: extent.size,
                writes: kind.writes(),
                error,
            }),
            (None, Ok(_)) => return Ok(None),
        };
        Err(self.undefined(lane, behaviour))
    }

    /// The address of the first byte of an access, which wraps at the width of a pointer.
    fn address_of(&self, pointer: u64, extent: Extent) -> u64 {
        pointer.wrapping_add(extent.offset) & all_ones(self.task.program.pointer_bits)
    }

    pub(super) fn check_access(
        &self,
        access: &Access,
        pointer: u64,
        extent: Extent,
        kind: AccessKind,
        lane: usize,
    ) -> Result<Location, AccessError> {
        let Some(index) = self.memory.nearest(pointer) else {
            return Err(AccessError::OutOfBounds);
        };
        let allocation = &self.memory.allocations[index];
        let address = self.address_of(pointer, extent);
        let offset = address.wrapping_sub(allocation.address);

        let end = offset.checked_add(extent.size);
        if end.is_none_or(|end| end > allocation.size as u64) {
            return Err(AccessError::OutOfBounds);
        }
        if let Some(space) = access.space
            && !allocation.is_reachable_from(access.space)
        {
            return Err(AccessError::WrongSpace(space));
        }
        if pointer & (access.alignment - 1) != 0 {
            return Err(AccessError::Misaligned(access.alignment));
        }
        if kind.writes() && !allocation.writable {
            return Err(AccessError::ReadOnly);
        }
        if let Some(dead_lanes) = &allocation.dead_lanes
            && !self.is_interval_run()
            && dead_lanes.contains(lane)
        {
            return Err(AccessError::OutsideLifetime);
        }

        Ok(Location {
            allocation: index,
            offset: self.instance(index, lane) * allocation.size + offset as usize,
            size: extent.size as usize,
            address,
        })
    }

    /// Tests in each lane whether a generic pointer points into `space`.
    #[inline(never)]
    pub(in crate::machine) fn test_space(
        &mut self,
        to: Slot,
        address: Slot,
        space: AddressSpace,
        active: &Active,
    ) {
        self.registers.clear(to);
        for lane in active.lanes() {
            let pointer = self.registers.tracked(address, lane);
            let is_in_space = match self.memory.nearest(pointer.bits) {
                Some(index) => self.memory.allocations[index].is_reachable_from(Some(space)),
                None => false,
            };
            let uncertainty = if pointer.uncertainty.keeps_allocation() {
                Uncertainty::NONE
            } else {
                Uncertainty::from_operands(1, [pointer.uncertainty])
            };
            let result = Tracked::new(is_in_space.into(), uncertainty);
            self.registers.set(to, lane, result);
        }
    }
}

/// Whether the allocation allows the access, and holds nothing that needs a look at each lane.
#[inline(always)]
fn allows_batch_access(
    allocation: &Allocation,
    access: &Access,
    kind: AccessKind,
    active: &Active,
) -> bool {
    let dead_lanes = allocation.dead_lanes.as_ref();
    allocation.is_reachable_from(access.space)
        && (allocation.writable || !kind.writes())
        && !dead_lanes.is_some_and(|dead_lanes| dead_lanes.intersects(&active.mask))
        && !allocation.is_watched()
        && allocation.clobbered.is_empty()
}
