//! What a device may read from an image, in the interval run.
//!
//! The specification does not say how accurate a linear filter or a normalized coordinate is. Such
//! a read may give any value between the least and the greatest of the neighbouring pixels, as may
//! one whose coordinates are uncertain.

use std::ops::RangeInclusive;

use super::operands::{LaneAccess, View};
use super::read::Texel;
use crate::float::{Format, Interval};
use crate::image::{Filter, Numbers};
use crate::integer::all_ones;
use crate::machine::Machine;
use crate::machine::propagation::float_interval;
use crate::program::PixelAccess;
use crate::uncertainty::{Cause, ChannelRange, Openness, Tracked, Uncertainty};

/// An access that may reach more pixels than this counts as one that may reach any.
const MAX_NEIGHBOURS: usize = 512;

/// The numbers that a value may be, or `None` if no interval describes them.
pub(super) fn possible_values(value: Tracked, numbers: Numbers) -> Option<Interval> {
    let width = match numbers {
        Numbers::Float(format) => return float_interval(format, value),
        Numbers::Int { width, .. } => width,
    };
    if value.is_certain() {
        return Some(Interval::point(numbers.decode(value.bits)));
    }
    let Cause::Channel(range) = value.uncertainty.cause else {
        return None;
    };

    // With the other sign, a range may have its ends the wrong way round.
    let [low, high] = [range.low, range.high].map(|end| end as u64 & all_ones(width));
    let (low, high) = (numbers.decode(low), numbers.decode(high));
    (range.width == width && low <= high).then(|| Interval::between(low, high))
}

/// A value that the reference has as `bits`, and that a device may have as any of `allowed`.
pub(super) fn within(bits: u64, allowed: Interval, numbers: Numbers) -> Tracked {
    let cause = match numbers {
        Numbers::Float(format) if allowed.nan || allowed.is_wide() => Cause::Float(format, allowed),
        Numbers::Int { width, .. } if allowed.low < allowed.high => Cause::Channel(ChannelRange {
            low: allowed.low as i64,
            high: allowed.high as i64,
            width,
        }),
        _ => return Tracked::certain(bits),
    };
    let uncertainty = Uncertainty {
        bits: all_ones(numbers.width()),
        cause,
    };
    Tracked::new(bits, uncertainty)
}

impl Machine<'_, '_> {
    /// Returns `None` if the read may be out of range, or may reach too many pixels.
    pub(super) fn allowed_texel(
        &self,
        read: &PixelAccess,
        access: &LaneAccess,
        lane: usize,
    ) -> Option<Texel> {
        let view = &access.view;
        let pixels = self.reachable_pixels(read, view, lane)?;
        let mut texel = self.filter(access);
        let is_linear = view.sampler.filter == Filter::Linear;
        if pixels.len() == 1 && !is_linear {
            return Some(texel);
        }

        let neighbours: Vec<Texel> = pixels.iter().map(|&it| self.fetch(view, it)).collect();
        let in_kernel = view.conversions[0].in_kernel;
        let all_bits = all_ones(in_kernel.width());
        let is_finite = |value: &Tracked| {
            possible_values(*value, in_kernel).is_none_or(|values| values.is_finite())
        };
        if is_linear && !neighbours.iter().flatten().all(is_finite) {
            let open = Uncertainty::open(all_bits, Openness::ImageAccuracy);
            return Some(texel.map(|value| Tracked::new(value.bits, open)));
        }

        for (component, value) in texel.iter_mut().enumerate() {
            let values = || neighbours.iter().map(|neighbour| neighbour[component]);
            *value = match hull(values(), in_kernel) {
                Some(hull) if is_linear => {
                    let mixtures = view.conversions[component].allowed_mixtures(hull);
                    within(value.bits, mixtures, in_kernel)
                }
                Some(hull) => within(value.bits, hull, in_kernel),
                None => {
                    let uncertainties = values().map(|value| value.uncertainty);
                    let uncertainty = Uncertainty::from_operands(all_bits, uncertainties);
                    Tracked::new(value.bits, uncertainty)
                }
            };
        }
        Some(texel)
    }

    /// Lists every pixel that an access may reach on a device, with `None` for the border colour.
    /// Returns `None` if it may be out of range, or if they are too many.
    pub(super) fn reachable_pixels(
        &self,
        access: &PixelAccess,
        view: &View,
        lane: usize,
    ) -> Option<Vec<Option<[usize; 3]>>> {
        let mut ranges = [0..=0, 0..=0, 0..=0];
        for (axis, range) in ranges.iter_mut().enumerate().take(access.coordinates.len()) {
            *range = self.reachable_indices(access, view, axis, lane)?;
        }

        let [columns, rows, slices] = ranges;
        let mut pixels = Vec::new();
        for z in slices {
            for y in rows.clone() {
                for x in columns.clone() {
                    if pixels.len() == MAX_NEIGHBOURS {
                        return None;
                    }
                    pixels.push(view.select([x, y, z]).ok()?);
                }
            }
        }
        Some(pixels)
    }

    fn reachable_indices(
        &self,
        access: &PixelAccess,
        view: &View,
        axis: usize,
        lane: usize,
    ) -> Option<RangeInclusive<i64>> {
        let coordinate = self.registers.tracked(access.coordinates[axis], lane);
        let axis = view.axes[axis];
        if !access.has_float_coordinates {
            let bounds = coordinate.bounds(32);
            return Some(axis.distinct(bounds.low as f64, bounds.high as f64));
        }

        let mut values = float_interval(Format::F32, coordinate).filter(Interval::is_finite)?;
        // A sampler may flush a denormal even where arithmetic does not.
        if values.has_denormals(Format::F32) {
            values.include_zeros();
        }
        axis.neighbours(values.low, values.high)
    }
}

/// The least interval that holds all that these values may be, if there is one.
fn hull(values: impl Iterator<Item = Tracked>, numbers: Numbers) -> Option<Interval> {
    let mut hull = Interval::EMPTY;
    for value in values {
        let possible = possible_values(value, numbers)?;
        hull.nan |= possible.nan;
        if possible.has_numbers() {
            hull.include(possible.low);
            hull.include(possible.high);
        }
    }
    Some(hull)
}
