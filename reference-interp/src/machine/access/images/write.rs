//! Writes to images, one lane at a time.

use super::allowed::{possible_values, within};
use super::operands::View;
use crate::image::{Conversion, ImageAccess, Numbers};
use crate::integer::all_ones;
use crate::machine::access::Location;
use crate::machine::halt::PixelError;
use crate::machine::hazards::HazardKind;
use crate::machine::{Active, InterpResult, Machine};
use crate::program::{Contents, PixelAccess, Scope};
use crate::race::AccessKind;
use crate::uncertainty::{Openness, Tracked, Uncertainty};

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn write_image(
        &mut self,
        write: &PixelAccess,
        active: &Active,
    ) -> InterpResult {
        if self.try_write_batch(write, active)? {
            return Ok(());
        }
        for lane in active.lanes() {
            if self.is_interval_run() {
                self.write_with_intervals(write, lane);
            } else {
                self.write_exactly(write, lane)?;
            }
        }
        Ok(())
    }

    fn write_exactly(&mut self, write: &PixelAccess, lane: usize) -> InterpResult {
        let access = self.lane_access(write, true, lane);
        let access = access.map_err(|behaviour| self.undefined(lane, behaviour))?;
        let bound = access.view.bound;
        let Ok(Some(pixel)) = access.view.select(access.indices) else {
            let behaviour = bound.invalid_access(access.indices, true, PixelError::OutOfRange);
            return Err(self.undefined(lane, behaviour));
        };

        let location = bound.pixel(pixel);
        let allocation = &mut self.memory.allocations[bound.allocation];
        allocation.copy_pages(location.bytes(), AccessKind::Write);
        self.store_pixel(write, &access.view, location, lane);
        if bound.image.ty.access == ImageAccess::ReadWrite {
            let unfenced = &mut self.images.unfenced_writes;
            unfenced.insert((lane, location.address), self.site);
        }
        self.record_lane_access(location, AccessKind::Write, Scope::Item, lane)
    }

    fn write_with_intervals(&mut self, write: &PixelAccess, lane: usize) {
        let Ok(access) = self.lane_access(write, true, lane) else {
            return self.write_to_unknown_pixel(write, lane);
        };
        let view = &access.view;
        let Some(pixels) = self.reachable_pixels(write, view, lane) else {
            return self.write_to_unknown_pixel(write, lane);
        };

        if let [Some(pixel)] = pixels[..] {
            return self.store_pixel(write, view, view.bound.pixel(pixel), lane);
        }
        let openness = self.openness_of(write.place(), lane);
        for pixel in pixels.into_iter().flatten() {
            let bytes = view.bound.pixel(pixel).bytes();
            self.open_bytes(view.bound.allocation, bytes, openness);
        }
    }

    /// Makes open every image that a write may reach, and notes that it may be out of range.
    fn write_to_unknown_pixel(&mut self, write: &PixelAccess, lane: usize) {
        let openness = self.openness_of(write.place(), lane);
        let is_open = |slot| !self.registers.uncertainty(slot, lane).is_none();
        let hazard = if self.forked.contains(lane) && write.place().any(is_open) {
            HazardKind::GuardedStrayStore
        } else {
            HazardKind::StrayStore
        };
        self.note_hazard(hazard, lane, openness);

        let targets = match self.image_in(write.image, lane) {
            Ok(bound) => vec![Some(bound)],
            Err(_) => self.images.arguments.clone(),
        };
        for target in targets.into_iter().flatten() {
            let allocation = &mut self.memory.allocations[target.allocation];
            if allocation.writable && allocation.clobber(0, openness) {
                self.forked.record_memory_change();
            }
        }
    }

    fn store_pixel(&mut self, write: &PixelAccess, view: &View, pixel: Location, lane: usize) {
        let components = view.bound.image.format.order.components();
        for (channel, &component) in components.iter().enumerate() {
            let conversion = view.conversions[component];
            let value = self.registers.tracked(write.components[component], lane);
            let stored = self.convert_for_image(value, conversion);
            let contents = match conversion.stored {
                Numbers::Float(format) => Contents::Float(format),
                Numbers::Int { .. } => Contents::Bits,
            };
            self.write_contents(view.bound.channel(pixel, channel), contents, lane, stored);
        }
    }

    fn convert_for_image(&self, mut value: Tracked, conversion: Conversion) -> Tracked {
        let bits = conversion.write(value.bits);
        let all_bits = all_ones(conversion.stored.width());
        if self.is_interval_run() {
            if let Numbers::Float(format) = conversion.in_kernel {
                value = self.as_variable(format, value);
            }
            if let Some(values) = possible_values(value, conversion.in_kernel) {
                let open = Uncertainty::open(all_bits, Openness::ImplementationDefined);
                return match conversion.allowed_writes(values, &self.task.options.float_rules) {
                    Some(allowed) => within(bits, allowed, conversion.stored),
                    None => Tracked::new(bits, open),
                };
            }
        }
        let uncertainty = Uncertainty::from_operands(all_bits, [value.uncertainty]);
        Tracked::new(bits, uncertainty)
    }
}
