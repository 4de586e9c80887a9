//! Steps that write a range of bytes: copies, and the padding of a stored value.

use std::ops::Range;

use super::{Extent, Location};
use crate::machine::halt::Use;
use crate::machine::{Active, InterpResult, Machine, UndefinedBehaviour};
use crate::program::{CopyMemory, Scope, Slot};
use crate::race::AccessKind;
use crate::uncertainty::{ByteState, Uncertainty};

/// How many bytes of a copy count as one instruction against the step limit.
const BYTES_PER_STEP: u64 = 64;

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn copy_memory(
        &mut self,
        copy: &CopyMemory,
        active: &Active,
    ) -> InterpResult {
        let mut longest = 0;
        for lane in active.lanes() {
            // A work-group's copy is made by its first work-item.
            if copy.strided.is_some() && lane % self.geometry.group_size != 0 {
                continue;
            }

            let uncertainty = self.size_uncertainty(copy, lane);
            if uncertainty.is_none() {
                longest = longest.max(self.copy_for_lane(copy, lane)?);
            } else if let Some(origin) = uncertainty.origin()
                && !self.is_interval_run()
            {
                let behaviour = UndefinedBehaviour::UndefinedUse(Use::CopySize, origin);
                return Err(self.undefined(lane, behaviour));
            } else {
                self.clobber_targets(&copy.target, lane);
            }
        }
        self.consume_fuel(longest / BYTES_PER_STEP, self.site, active)
    }

    /// The uncertainty of the first of a copy's count, strides and size that has any.
    fn size_uncertainty(&self, copy: &CopyMemory, lane: usize) -> Uncertainty {
        if let Some(strided) = copy.strided {
            for slot in [strided.count, strided.target_stride, strided.source_stride] {
                let uncertainty = self.registers.uncertainty(slot, lane);
                if !uncertainty.is_none() {
                    return uncertainty;
                }
            }
        }
        self.registers.uncertainty(copy.bytes, lane)
    }

    /// Returns how many bytes were copied.
    fn copy_for_lane(&mut self, copy: &CopyMemory, lane: usize) -> InterpResult<u64> {
        let get = |slot| self.registers.get(slot, lane);
        let size = get(copy.bytes);
        if size == 0 {
            return Ok(0);
        }
        let count = copy.strided.map_or(1, |strided| get(strided.count));
        let source_stride = copy.strided.map_or(0, |strided| get(strided.source_stride));
        let target_stride = copy.strided.map_or(0, |strided| get(strided.target_stride));

        for element in 0..count {
            let extent = |stride| Extent {
                offset: element.wrapping_mul(stride),
                size,
            };
            let source =
                self.locate_lane(&copy.source, extent(source_stride), AccessKind::Read, lane)?;
            let target =
                self.locate_lane(&copy.target, extent(target_stride), AccessKind::Write, lane)?;
            let Some(target) = target else {
                // Only what this element may have reached has been made open.
                if count > 1 {
                    self.clobber_targets(&copy.target, lane);
                }
                return Ok(0);
            };

            match source {
                Some(source) => self.copy_element(source, target, lane)?,
                None => {
                    let openness = self.pointer_openness(&copy.source, lane);
                    self.open_bytes(target.allocation, target.bytes(), openness);
                }
            }
        }
        Ok(count.saturating_mul(size))
    }

    fn copy_element(&mut self, source: Location, target: Location, lane: usize) -> InterpResult {
        let openness = self
            .forked
            .openness(lane)
            .or(self.location_openness(source))
            .or(self.location_openness(target));
        if let Some(openness) = openness {
            self.open_bytes(target.allocation, target.bytes(), openness);
            return Ok(());
        }

        self.record_lane_access(source, AccessKind::Read, Scope::Item, lane)?;
        let writer = self.writer(lane);
        let from = &self.memory.allocations[source.allocation];
        let bytes = from.bytes[source.bytes()].to_vec();
        let shadow = from.shadow.copy(source.bytes(), source.address, writer);

        let to = &mut self.memory.allocations[target.allocation];
        to.bytes.to_mut()[target.bytes()].copy_from_slice(&bytes);
        to.shadow.paste(target.bytes(), &shadow, to.bytes.len());
        self.record_lane_access(target, AccessKind::Write, Scope::Item, lane)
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
