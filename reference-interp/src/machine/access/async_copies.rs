//! Copies that a whole work-group makes, and that only a wait completes.
//!
//! The bytes are moved at once. Until the wait, the copy is *pending*, and the group may neither
//! touch its target nor write its source. Any work-item may do any part of the copy, so the race
//! detection takes it as an access by the whole group.

use super::copy::{BYTES_PER_STEP, Transfer};
use super::{Extent, Location};
use crate::machine::{Active, InterpResult, Machine, UndefinedBehaviour};
use crate::program::{Access, AsyncCopy, Slot};
use crate::race::AccessKind;
use crate::spirv::Site;
use crate::uncertainty::Tracked;

#[derive(Default)]
pub(in crate::machine) struct AsyncCopies {
    pending: Vec<PendingCopy>,
    /// The last event that was handed out. No event is 0.
    last_event: u64,
}

struct PendingCopy {
    /// The first lane of the group.
    lane: usize,
    event: u64,
    site: Site,
    source: Elements,
    target: Elements,
}

/// The elements on one side of a copy.
struct Elements {
    first: Location,
    count: u64,
    /// The distance from the start of one to the start of the next, in bytes.
    stride: u64,
}

impl Elements {
    fn overlap(&self, location: Location) -> bool {
        let Location { offset, size, .. } = self.first;
        if location.allocation != self.first.allocation || location.bytes().end <= offset {
            return false;
        }

        // Only the last element that starts before the location's end needs a look.
        let distance = (location.bytes().end - 1 - offset) as u64;
        let index = distance.checked_div(self.stride).unwrap_or(0);
        let start = offset + (index.min(self.count - 1) * self.stride) as usize;
        location.offset < start + size
    }
}

impl AsyncCopies {
    /// Whether any pending copy reads or writes this allocation.
    #[inline(always)]
    pub(super) fn involve(&self, allocation: usize) -> bool {
        let involves = |copy: &PendingCopy| {
            copy.source.first.allocation == allocation || copy.target.first.allocation == allocation
        };
        self.pending.iter().any(involves)
    }
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn start_async_copy(
        &mut self,
        copy: &AsyncCopy,
        active: &Active,
    ) -> InterpResult {
        self.async_copies.last_event += 1;
        self.registers.clear(copy.to);

        let mut longest = 0;
        for lane in active.lanes() {
            // A copy that is given an event shares it.
            let given = self.registers.tracked(copy.event, lane);
            let event = if given.is_certain() && given.bits != 0 {
                given.bits
            } else {
                self.async_copies.last_event
            };
            self.registers.set(copy.to, lane, Tracked::certain(event));

            if self.is_first_of_group(lane) {
                longest = longest.max(self.copy_for_group(copy, event, lane)?);
            }
        }
        self.consume_fuel(longest / BYTES_PER_STEP, self.site, active)
    }

    fn is_first_of_group(&self, lane: usize) -> bool {
        lane.is_multiple_of(self.geometry.group_size)
    }

    /// Returns how many bytes were copied.
    fn copy_for_group(&mut self, copy: &AsyncCopy, event: u64, lane: usize) -> InterpResult<u64> {
        let operands = [copy.count, copy.source_stride, copy.target_stride];
        let operands = operands.map(|slot| self.registers.tracked(slot, lane));
        let [count, source_stride, target_stride] =
            operands.map(|operand| operand.greatest_unsigned());
        let transfer = |element: u64| {
            let extent = |stride: u64| Extent {
                offset: element.saturating_mul(stride),
                size: copy.element_size,
            };
            Transfer {
                source: &copy.source,
                source_extent: extent(source_stride),
                target: &copy.target,
                target_extent: extent(target_stride),
            }
        };

        let last = transfer(count.saturating_sub(1));
        if let Some(operand) = operands.iter().find(|operand| !operand.is_certain()) {
            self.copy_uncertain_size(last, operand.uncertainty, lane)?;
            return Ok(0);
        }

        let mut first = None;
        for element in 0..count {
            let Some((source, target)) = self.locate_transfer(transfer(element), lane)? else {
                let uncertainty = self.registers.uncertainty(copy.target.address, lane);
                self.copy_uncertain_size(last, uncertainty, lane)?;
                return Ok(0);
            };
            self.record_group_access(source, AccessKind::Read, lane)?;
            self.move_bytes(source, target, lane);
            self.record_group_access(target, AccessKind::Write, lane)?;
            first.get_or_insert((source, target));
        }

        if let Some((source, target)) = first
            && !self.is_interval_run()
        {
            let elements = |first, stride| Elements {
                first,
                count,
                stride,
            };
            self.async_copies.pending.push(PendingCopy {
                lane,
                event,
                site: self.site,
                source: elements(source, source_stride),
                target: elements(target, target_stride),
            });
        }
        Ok(count.saturating_mul(copy.element_size))
    }

    /// Completes the copies of the first `count` events in the array `events`.
    #[inline(never)]
    pub(in crate::machine) fn wait_for_events(
        &mut self,
        count: Slot,
        events: &Access,
        active: &Active,
    ) -> InterpResult {
        if self.is_interval_run() {
            return Ok(());
        }

        let size = u64::from(events.size);
        for lane in active.lanes() {
            if !self.is_first_of_group(lane) {
                continue;
            }
            for index in 0..self.registers.get(count, lane) {
                let extent = Extent {
                    offset: index * size,
                    size,
                };
                if let Some(location) = self.locate_lane(events, extent, AccessKind::Read, lane)? {
                    let event = self.read(location, events).bits;
                    let pending = &mut self.async_copies.pending;
                    pending.retain(|copy| copy.lane != lane || copy.event != event);
                }
            }
        }
        Ok(())
    }

    /// Fails if an access gets in the way of a copy that its group has not waited for.
    pub(super) fn require_no_pending_copy(
        &self,
        location: Location,
        kind: AccessKind,
        lane: usize,
    ) -> InterpResult {
        for copy in &self.async_copies.pending {
            let is_own = self.group_of_lane[copy.lane] == self.group_of_lane[lane];
            let conflicts = || {
                copy.target.overlap(location) || (kind.writes() && copy.source.overlap(location))
            };
            if is_own && conflicts() {
                let behaviour = UndefinedBehaviour::AccessDuringCopy {
                    address: location.address,
                    copy: copy.site,
                };
                return Err(self.undefined(lane, behaviour));
            }
        }
        Ok(())
    }

    /// Fails if a group has ended without waiting for one of its copies.
    pub(in crate::machine) fn require_finished_copies(&mut self) -> InterpResult {
        let Some(copy) = self.async_copies.pending.first() else {
            return Ok(());
        };
        self.site = copy.site;
        Err(self.undefined(copy.lane, UndefinedBehaviour::UnfinishedCopy))
    }
}
