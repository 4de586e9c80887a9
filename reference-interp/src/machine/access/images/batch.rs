//! The fast path of the exact run, for lanes that share an image and a sampler.

use super::operands::View;
use crate::image::{Filter, ImageAccess, Sampler, Tap};
use crate::integer::{read_le, write_le};
use crate::machine::access::{BatchLocation, with_constant_size};
use crate::machine::{Active, InterpResult, Machine};
use crate::program::PixelAccess;
use crate::race::AccessKind;

/// This bit of a lane's offset stands for the border colour.
pub(super) const BORDER: usize = 1 << (usize::BITS - 1);

impl Machine<'_, '_> {
    /// Reads for all active lanes, and returns whether that could be done.
    pub(super) fn try_read_batch(&mut self, read: &PixelAccess, active: &Active) -> bool {
        let Some(view) = self.batch_view(read) else {
            return false;
        };
        // An image that nothing can write has no races.
        let allocation = &self.memory.allocations[view.bound.allocation];
        if allocation.writable {
            return false;
        }
        if view.sampler.filter == Filter::Linear {
            return self.try_filter_batch(read, &view, active);
        }
        if !self.locate_pixels(read, &view, active) {
            return false;
        }

        let order = view.bound.image.format.order;
        for (component, &slot) in read.components.iter().enumerate() {
            if order.channel_of(component).is_none() {
                self.registers
                    .set_uniform(slot, view.default_bits(component));
                continue;
            }
            let mut values = self.registers.take_values(slot);
            self.fetch_batch(&view, component, active, &mut values);
            self.registers.put_values(slot, values);
        }
        true
    }

    /// Reads and converts one component of the pixel that `offsets` has for each active lane.
    pub(super) fn fetch_batch(
        &self,
        view: &View,
        component: usize,
        active: &Active,
        values: &mut [u64],
    ) {
        let format = view.bound.image.format;
        let default = view.default_bits(component);
        let Some(channel) = format.order.channel_of(component) else {
            values[active.span.clone()].fill(default);
            return;
        };

        let size = format.channel.size();
        let bytes = &self.memory.allocations[view.bound.allocation].bytes[channel * size..];
        let offsets = &self.offsets[..];
        with_constant_size!(size, {
            active.for_each(|lane| {
                values[lane] = match offsets[lane] {
                    BORDER.. => default,
                    offset => read_le(bytes, offset, size),
                };
            });
        });

        // The border colour of a stored channel is zero, before the conversion and after it.
        let conversion = view.conversions[component];
        if let Some(table) = conversion.table_of_reads() {
            active.for_each(|lane| values[lane] = table[usize::from(values[lane] as u8)]);
        } else if !conversion.keeps_bits() {
            active.for_each(|lane| values[lane] = conversion.read(values[lane]));
        }
    }

    /// Writes for all active lanes, and returns whether that could be done.
    pub(super) fn try_write_batch(
        &mut self,
        write: &PixelAccess,
        active: &Active,
    ) -> InterpResult<bool> {
        let Some(view) = self.batch_view(write) else {
            return Ok(false);
        };
        let format = view.bound.image.format;
        let components = format.order.components();
        let is_uncertain = |&it: &usize| self.registers.is_uncertain(write.components[it]);
        if view.bound.image.ty.access != ImageAccess::WriteOnly
            || components.iter().any(is_uncertain)
            || !self.locate_pixels(write, &view, active)
        {
            return Ok(false);
        }

        let index = view.bound.allocation;
        let pixel_size = format.pixel_size();
        if self.memory.allocations[index].private_pages.is_some() {
            self.copy_pages_for_batch(index, pixel_size, AccessKind::Write, active);
        }
        let location = BatchLocation {
            allocation: index,
            size: pixel_size,
            offset_bits: pixel_size,
            runs: None,
        };
        self.record_batch_access(&location, AccessKind::Write, active)?;

        let size = format.channel.size();
        let bytes = &mut self.memory.allocations[index].bytes.to_mut()[..];
        let offsets = &self.offsets[..];
        for (channel, &component) in components.iter().enumerate() {
            let slot = write.components[component];
            self.registers.broadcast(slot);
            let values = self.registers.values(slot);
            let conversion = view.conversions[component];
            let channel_bytes = &mut bytes[channel * size..];
            with_constant_size!(size, {
                active.for_each(|lane| {
                    let stored = conversion.write(values[lane]);
                    write_le(channel_bytes, offsets[lane], size, stored);
                });
            });
        }
        Ok(true)
    }

    /// The view that all lanes share, unless something needs a look at each lane.
    fn batch_view(&self, access: &PixelAccess) -> Option<View> {
        if self.is_interval_run() || access.place().any(|it| self.registers.is_uncertain(it)) {
            return None;
        }
        let bound = self.uniform_image(access.image)?;
        let sampler = match access.sampler {
            Some(slot) => Some(Sampler::from_handle(self.registers.uniform(slot)?)?),
            None => None,
        };
        let view = View::new(bound, sampler, access).ok()?;

        let allocation = &self.memory.allocations[bound.allocation];
        let is_plain = allocation.shadow.is_unused() && !allocation.is_watched();
        is_plain.then_some(view)
    }

    /// Leaves the offset of each active lane's pixel in `offsets`. Returns whether all are valid.
    fn locate_pixels(&mut self, access: &PixelAccess, view: &View, active: &Active) -> bool {
        let strides = view.bound.image.strides();
        self.offsets[active.span.clone()].fill(0);
        let mut is_valid = true;
        for (number, &slot) in access.coordinates.iter().enumerate() {
            self.registers.broadcast(slot);
            let coordinates = self.registers.values(slot);
            let offsets = &mut self.offsets[..];
            let axis = view.axes[number];
            let stride = strides[number];
            self.task.simd.run(
                #[inline(always)]
                || {
                    active.for_each(
                        #[inline(always)]
                        |lane| {
                            let bits = coordinates[lane] as u32;
                            let mut index = i64::from(bits as i32);
                            if access.has_float_coordinates {
                                is_valid &= axis.accepts(f32::from_bits(bits));
                                index = axis.nearest(f32::from_bits(bits));
                            }
                            match axis.tap(index) {
                                Tap::Pixel(index) => offsets[lane] += index * stride,
                                Tap::Border => offsets[lane] |= BORDER,
                                Tap::Outside => is_valid = false,
                            }
                        },
                    );
                },
            );
        }
        is_valid
    }
}
