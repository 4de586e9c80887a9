//! Steps on a range of bytes: copies, and padding.

use std::ops::Range;

use super::fault::Use;
use super::mask::Active;
use super::shadow::Note;
use super::{Fault, Halt, Machine, Step};
use crate::program::{CopyMemory, Scope, Slot};
use crate::race::Touch;

/// How many bytes of a copy count as one instruction against the step limit.
const BYTES_PER_STEP: u64 = 64;

impl Machine<'_, '_> {
    pub(super) fn copy_memory(&mut self, copy: &CopyMemory, active: &Active) -> Step {
        let mut longest = 0;
        for lane in active.lanes() {
            // A work-group's copy is made by its first work-item.
            if copy.strided.is_some() && lane % self.geometry.group_size != 0 {
                continue;
            }
            let sizes = copy
                .strided
                .iter()
                .flat_map(|strided| [strided.count, strided.target_stride, strided.source_stride]);
            let doubt = sizes
                .chain([copy.bytes])
                .map(|slot| self.registers.doubt(slot, lane))
                .find(|doubt| !doubt.is_none());
            match doubt.map(|doubt| doubt.origin().filter(|_| !self.is_interval_run())) {
                Some(Some(origin)) => return self.fail(lane, Fault::Use(Use::Length, origin)),
                Some(None) => self.open_targets(&copy.target, lane),
                None => longest = longest.max(self.copy_for_lane(copy, lane)?),
            }
        }
        let out_of_fuel = || {
            Box::new(Halt::StepLimit {
                site: self.site,
                item: self.geometry.item(active.span.start),
            })
        };
        self.fuel = self
            .fuel
            .checked_sub(longest / BYTES_PER_STEP)
            .ok_or_else(out_of_fuel)?;
        Ok(())
    }

    /// Returns how many bytes were copied.
    fn copy_for_lane(&mut self, copy: &CopyMemory, lane: usize) -> Step<u64> {
        let get = |slot| self.registers.get(slot, lane);
        let size = get(copy.bytes);
        let [count, target_stride, source_stride] = copy.strided.map_or([1, 0, 0], |strided| {
            [strided.count, strided.target_stride, strided.source_stride].map(get)
        });
        for element in (0..count).take_while(|_| size > 0) {
            let source = self.resolve(
                &copy.source,
                element.wrapping_mul(source_stride),
                size,
                false,
                lane,
            )?;
            let Some(target) = self.resolve(
                &copy.target,
                element.wrapping_mul(target_stride),
                size,
                true,
                lane,
            )?
            else {
                if count > 1 {
                    self.open_targets(&copy.target, lane);
                }
                return Ok(0);
            };
            let unsure = match source {
                Some(source) => self
                    .ghosts
                    .why(lane)
                    .or(self.unsettled(source))
                    .or(self.unsettled(target)),
                None => Some(self.why_lost(&copy.source, lane)),
            };
            if let Some(why) = unsure {
                let shadow = self.memory.allocations[target.allocation].shadow_mut();
                self.ghosts.openings += u64::from(shadow.open(target.bytes(), why));
            } else if let Some(source) = source {
                self.screen_one(source, Touch::Read, Scope::Item, lane)?;
                let from = &self.memory.allocations[source.allocation];
                let (bytes, doubts) = (
                    from.bytes[source.bytes()].to_vec(),
                    from.shadow
                        .cut(source.bytes(), source.address, self.writer(lane)),
                );
                let to = &mut self.memory.allocations[target.allocation];
                to.bytes.to_mut()[target.bytes()].copy_from_slice(&bytes);
                to.shadow.paste(target.bytes(), &doubts, to.bytes.len());
                self.screen_one(target, Touch::Write, Scope::Item, lane)?;
            }
        }
        Ok(count.saturating_mul(size))
    }

    /// Follows the stores of the same instruction, which have checked the pointer.
    pub(super) fn pad(&mut self, address: Slot, gap: &Range<usize>, active: &Active) {
        for lane in active.lanes() {
            let (pointer, doubt) = self.registers.held(address, lane);
            let Some(index) = self.memory.nearest(pointer).filter(|_| doubt.is_none()) else {
                continue;
            };
            let instance = self.instance(&self.memory.allocations[index], lane);
            let allocation = &mut self.memory.allocations[index];
            let start = pointer.wrapping_sub(allocation.address) as usize;
            let [from, to] = [gap.start, gap.end].map(|end| {
                instance * allocation.size + start.saturating_add(end).min(allocation.size)
            });
            allocation.shadow_mut().fill(from..to, Note::Padding);
        }
    }
}
