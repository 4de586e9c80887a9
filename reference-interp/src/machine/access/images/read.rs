//! Reads of images, one lane at a time.

use smallvec::SmallVec;

use super::allowed::{possible_values, within};
use super::operands::{LaneAccess, View};
use crate::image::{ALPHA, COMPONENTS};
use crate::integer::all_ones;
use crate::machine::halt::PixelError;
use crate::machine::hazards::HazardKind;
use crate::machine::{Active, InterpResult, Machine};
use crate::program::{Contents, PixelAccess, Scope, UndefReason};
use crate::race::AccessKind;
use crate::uncertainty::{Cause, Origin, Tracked, Uncertainty};

/// Red, green, blue and alpha, as a kernel gets them.
pub(super) type Texel = [Tracked; COMPONENTS];

/// A pixel that a filter mixes in.
struct Corner {
    indices: [i64; 3],
    weight: f64,
}

impl View {
    /// The bits of a component that the image lacks, or of one of the border colour. Alpha is 1 in
    /// both unless the image has that channel.
    pub(super) fn default_bits(&self, component: usize) -> u64 {
        let order = self.bound.image.format.order;
        let is_opaque = component == ALPHA && order.channel_of(ALPHA).is_none();
        let in_kernel = self.conversions[component].in_kernel;
        in_kernel.encode(if is_opaque { 1.0 } else { 0.0 })
    }
}

impl LaneAccess {
    /// The indices of the pixel in which the coordinates lie. One on a boundary lies in both.
    fn nearest(&self) -> [i64; 3] {
        let mut nearest = self.indices;
        for (index, weight) in nearest.iter_mut().zip(self.weights) {
            if weight.is_some_and(|weight| weight > 0.5 || (weight == 0.5 && *index < 0)) {
                *index += 1;
            }
        }
        nearest
    }

    /// Lists one pixel for the nearest filter, and two along each axis for the linear one.
    fn corners(&self) -> SmallVec<[Corner; 8]> {
        let mut corners = SmallVec::<[Corner; 8]>::new();
        corners.push(Corner {
            indices: self.indices,
            weight: 1.0,
        });
        for (axis, weight) in self.weights.into_iter().enumerate() {
            let Some(weight) = weight else {
                continue;
            };
            for lower in 0..corners.len() {
                let mut indices = corners[lower].indices;
                indices[axis] += 1;
                corners.push(Corner {
                    indices,
                    weight: corners[lower].weight * weight,
                });
                corners[lower].weight *= 1.0 - weight;
            }
        }
        corners
    }
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn read_image(
        &mut self,
        read: &PixelAccess,
        active: &Active,
    ) -> InterpResult {
        if self.try_read_batch(read, active) {
            return Ok(());
        }
        for &slot in &read.components {
            self.registers.clear(slot);
        }
        for lane in active.lanes() {
            let texel = if self.is_interval_run() {
                self.read_with_intervals(read, lane)
            } else {
                self.read_exactly(read, lane)?
            };
            for (&slot, value) in read.components.iter().zip(texel) {
                self.registers.set(slot, lane, value);
            }
        }
        Ok(())
    }

    fn read_exactly(&mut self, read: &PixelAccess, lane: usize) -> InterpResult<Texel> {
        let access = self.lane_access(read, false, lane);
        let access = access.map_err(|behaviour| self.undefined(lane, behaviour))?;
        let bound = access.view.bound;
        let invalid = |indices, error| bound.invalid_access(indices, false, error);
        let nearest = access.nearest();
        if let Err(error) = access.view.select(nearest) {
            return Err(self.undefined(lane, invalid(nearest, error)));
        }

        for Corner { indices, .. } in access.corners() {
            // With no addressing, a filter near an edge reaches past it from a valid coordinate.
            let Ok(Some(pixel)) = access.view.select(indices) else {
                continue;
            };
            let location = bound.pixel(pixel);
            if let Some(&write) = self.images.unfenced_writes.get(&(lane, location.address)) {
                return Err(self.undefined(lane, invalid(indices, PixelError::Unfenced(write))));
            }
            let allocation = &mut self.memory.allocations[bound.allocation];
            allocation.copy_pages(location.bytes(), AccessKind::Read);
            self.record_lane_access(location, AccessKind::Read, Scope::Item, lane)?;
        }
        Ok(self.filter(&access))
    }

    fn read_with_intervals(&mut self, read: &PixelAccess, lane: usize) -> Texel {
        if let Ok(access) = self.lane_access(read, false, lane)
            && let Some(texel) = self.allowed_texel(read, &access, lane)
        {
            return texel;
        }
        let openness = self.openness_of(read.place(), lane);
        self.note_hazard(HazardKind::StrayLoad, lane, openness);
        let open = Uncertainty::open(all_ones(read.texel.width()), openness);
        [Tracked::new(0, open); COMPONENTS]
    }

    /// The texel by the specification's formula. A pixel that is out of range counts as the border.
    pub(super) fn filter(&self, access: &LaneAccess) -> Texel {
        let view = &access.view;
        let fetch = |indices| self.fetch(view, view.select(indices).unwrap_or(None));
        if access.weights == [None; 3] {
            return fetch(access.indices);
        }

        let in_kernel = view.conversions[0].in_kernel;
        let all_bits = all_ones(in_kernel.width());
        let mut sums = [-0.0; COMPONENTS];
        let mut uncertainties = [Uncertainty::NONE; COMPONENTS];
        for Corner { indices, weight } in access.corners() {
            for (component, value) in fetch(indices).into_iter().enumerate() {
                let number = in_kernel.decode(value.bits);
                if !number.is_finite() {
                    return self.undefined_texel(view, indices);
                }
                sums[component] += weight * number;
                let operands = [uncertainties[component], value.uncertainty];
                uncertainties[component] = Uncertainty::from_operands(all_bits, operands);
            }
        }
        std::array::from_fn(|it| Tracked::new(in_kernel.encode(sums[it]), uncertainties[it]))
    }

    /// The result of a linear filter that meets an infinity or a NaN at these indices.
    fn undefined_texel(&self, view: &View, indices: [i64; 3]) -> Texel {
        let pixel = view.select(indices).unwrap_or(None);
        let origin = Origin {
            site: self.site,
            reason: UndefReason::FilteredNotFinite,
            address: pixel.map(|pixel| view.bound.pixel(pixel).address),
        };
        let uncertainty = Uncertainty {
            bits: all_ones(view.conversions[0].in_kernel.width()),
            cause: Cause::Undefined(origin),
        };
        [Tracked::new(0, uncertainty); COMPONENTS]
    }

    /// Reads and converts one pixel, or gives the border colour.
    pub(super) fn fetch(&self, view: &View, pixel: Option<[usize; 3]>) -> Texel {
        let mut texel = std::array::from_fn(|it| Tracked::certain(view.default_bits(it)));
        let Some(pixel) = pixel else {
            return texel;
        };

        let location = view.bound.pixel(pixel);
        let components = view.bound.image.format.order.components();
        for (channel, &component) in components.iter().enumerate() {
            let conversion = view.conversions[component];
            let stored = self.read_contents(view.bound.channel(location, channel), Contents::Bits);
            let bits = conversion.read(stored.bits);
            texel[component] = match possible_values(stored, conversion.stored) {
                Some(values) if self.is_interval_run() => {
                    let allowed = conversion.allowed_reads(values, &self.task.options.float_rules);
                    within(bits, allowed, conversion.in_kernel)
                }
                _ => {
                    let all_bits = all_ones(conversion.in_kernel.width());
                    let uncertainty = Uncertainty::from_operands(all_bits, [stored.uncertainty]);
                    Tracked::new(bits, uncertainty)
                }
            };
        }
        texel
    }
}
