//! Steps that write a range of bytes: copies, and the padding of a stored value.

use std::ops::Range;

use super::{Extent, Location};
use crate::machine::halt::Use;
use crate::machine::{Active, InterpResult, Machine, UndefinedBehaviour};
use crate::program::{Access, CopyMemory, Scope, Slot};
use crate::race::AccessKind;
use crate::uncertainty::{ByteState, Openness, Uncertainty};

/// How many bytes of a copy count as one instruction against the step limit.
pub(super) const BYTES_PER_STEP: u64 = 64;

/// The two pointers of a copy, with the bytes that it takes from one and puts at the other.
#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub source: &'a Access,
    pub source_extent: Extent,
    pub target: &'a Access,
    pub target_extent: Extent,
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn copy_memory(
        &mut self,
        copy: &CopyMemory,
        active: &Active,
    ) -> InterpResult {
        let mut longest = 0;
        for lane in active.lanes() {
            let size = self.registers.tracked(copy.bytes, lane);
            let extent = Extent {
                offset: 0,
                size: size.greatest_unsigned(),
            };
            let transfer = Transfer {
                source: &copy.source,
                source_extent: extent,
                target: &copy.target,
                target_extent: extent,
            };

            if !size.is_certain() {
                self.copy_uncertain_size(transfer, size.uncertainty, lane)?;
            } else if size.bits != 0
                && let Some((source, target)) = self.locate_transfer(transfer, lane)?
            {
                self.record_lane_access(source, AccessKind::Read, Scope::Item, lane)?;
                self.move_bytes(source, target, lane);
                self.record_lane_access(target, AccessKind::Write, Scope::Item, lane)?;
                longest = longest.max(size.bits);
            }
        }
        self.consume_fuel(longest / BYTES_PER_STEP, self.site, active)
    }

    /// Deals with a copy whose size is undefined or open. `longest` is the most that it may copy.
    pub(super) fn copy_uncertain_size(
        &mut self,
        longest: Transfer,
        size: Uncertainty,
        lane: usize,
    ) -> InterpResult {
        if let Some(origin) = size.origin()
            && !self.is_interval_run()
        {
            let behaviour = UndefinedBehaviour::UndefinedUse(Use::CopySize, origin);
            return Err(self.undefined(lane, behaviour));
        }

        self.note_possible_stray(
            longest.source,
            longest.source_extent,
            AccessKind::Read,
            lane,
        );
        self.note_possible_stray(
            longest.target,
            longest.target_extent,
            AccessKind::Write,
            lane,
        );
        self.clobber_targets(longest.target, lane);
        Ok(())
    }

    /// Returns the source and the target. If the interval run cannot locate both, this makes open
    /// what the copy may write, and gives `None`.
    pub(super) fn locate_transfer(
        &mut self,
        transfer: Transfer,
        lane: usize,
    ) -> InterpResult<Option<(Location, Location)>> {
        let source = self.locate_lane(
            transfer.source,
            transfer.source_extent,
            AccessKind::Read,
            lane,
        )?;
        let target = self.locate_lane(
            transfer.target,
            transfer.target_extent,
            AccessKind::Write,
            lane,
        )?;

        if let (None, Some(target)) = (source, target) {
            let openness = self.pointer_openness(transfer.source, lane);
            self.open_bytes(target.allocation, target.bytes(), openness);
        }
        Ok(source.zip(target))
    }

    /// Copies some bytes with their uncertainty.
    pub(super) fn move_bytes(&mut self, source: Location, target: Location, lane: usize) {
        let openness = self
            .forked
            .openness(lane)
            .or(self.location_openness(source))
            .or(self.location_openness(target))
            .or(self.overlap_openness(source, target));
        if let Some(openness) = openness {
            self.open_bytes(target.allocation, target.bytes(), openness);
            return;
        }
        if self.alias_checker.is_some() {
            self.copy_provenance(source, target);
        }

        let writer = self.writer(lane);
        let from = &self.memory.allocations[source.allocation];
        let bytes = from.bytes[source.bytes()].to_vec();
        let shadow = from.shadow.copy(source.bytes(), source.address, writer);

        let to = &mut self.memory.allocations[target.allocation];
        to.bytes.to_mut()[target.bytes()].copy_from_slice(&bytes);
        to.shadow.paste(target.bytes(), &shadow, to.bytes.len());
    }

    /// SPIR-V does not say in which order bytes are copied, which matters if the two sides overlap.
    fn overlap_openness(&self, source: Location, target: Location) -> Option<Openness> {
        let distance = source.offset.abs_diff(target.offset);
        let overlaps =
            source.allocation == target.allocation && (1..source.size).contains(&distance);
        (overlaps && self.is_interval_run()).then_some(Openness::ImplementationDefined)
    }

    /// Marks bytes as padding. This follows the stores of the same instruction, which have checked
    /// the pointer.
    #[inline(never)]
    pub(in crate::machine) fn store_padding(
        &mut self,
        address: Slot,
        padding: &Range<usize>,
        active: &Active,
    ) {
        for lane in active.lanes() {
            let pointer = self.registers.tracked(address, lane);
            if !pointer.is_certain() {
                continue;
            }
            let Some(index) = self.memory.nearest(pointer.bits) else {
                continue;
            };

            let instance = self.instance(index, lane);
            let allocation = &mut self.memory.allocations[index];
            let size = allocation.size;
            let start = pointer.bits.wrapping_sub(allocation.address) as usize;
            let clamped = |offset| instance * size + start.saturating_add(offset).min(size);
            let bytes = clamped(padding.start)..clamped(padding.end);
            allocation.shadow_mut().fill(bytes, ByteState::Padding);
        }
    }
}
