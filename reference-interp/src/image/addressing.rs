//! From a coordinate to the pixels that it selects, one axis at a time.
//!
//! An *index* counts pixels from the start of the axis, and may lie outside the image. The
//! addressing mode then makes a [`Tap`] of it.

use std::ops::RangeInclusive;

use super::{Addressing, Filter, Image, Sampler};

/// The specification leaves open how precisely an inexact sampler finds its position. This part of
/// a pixel is four steps of the eight fractional bits that samplers in hardware have.
const POSITION_ERROR: f64 = 1.0 / 64.0;
/// A position is also a rounded float, so its error grows with it.
const RELATIVE_POSITION_ERROR: f64 = 8.0 * f32::EPSILON as f64;
/// The specification converts a position to `int`, which has no defined result from here on.
const INT_LIMIT: f64 = 2_147_483_648.0;

/// One axis of an image, as a sampler sees it.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    size: i64,
    sampler: Sampler,
    /// The axis counts the layers of an array.
    is_layer: bool,
}

/// What an index selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tap {
    Pixel(usize),
    Border,
    /// The index is out of range, and nothing says what then happens.
    Outside,
}

impl Axis {
    /// An image has only one pixel along an axis that it lacks, so coordinate 0 selects that.
    pub fn new(image: &Image, axis: usize, sampler: Option<Sampler>) -> Self {
        let is_layer = axis >= image.ty.kind.dimensions();
        let sampler = match sampler {
            None => Sampler::ABSENT,
            Some(_) if is_layer => Sampler::new(Addressing::ClampToEdge, Filter::Nearest, false),
            Some(sampler) => sampler,
        };
        Self {
            size: image.size[axis].into(),
            sampler,
            is_layer,
        }
    }

    pub fn is_linear(self) -> bool {
        self.sampler.filter == Filter::Linear
    }

    #[inline(always)]
    pub fn tap(self, index: i64) -> Tap {
        let size = self.size;
        if (0..size).contains(&index) {
            return Tap::Pixel(index as usize);
        }
        let pixel = match self.sampler.addressing {
            Addressing::None => return Tap::Outside,
            Addressing::Clamp => return Tap::Border,
            Addressing::ClampToEdge => index.clamp(0, size - 1),
            Addressing::Repeat => index.rem_euclid(size),
            Addressing::MirroredRepeat => {
                let in_two_tiles = index.rem_euclid(2 * size);
                in_two_tiles.min(2 * size - 1 - in_two_tiles)
            }
        };
        Tap::Pixel(pixel as usize)
    }

    /// The index of the pixel that is nearest to a finite coordinate.
    #[inline(always)]
    pub fn nearest(self, coordinate: f32) -> i64 {
        if self.is_layer {
            return coordinate.round_ties_even() as i64;
        }
        self.position(coordinate).floor() as i64
    }

    /// The lower of the two indices that a linear filter mixes, and the weight of the higher.
    pub fn between(self, coordinate: f32) -> (i64, f64) {
        let from_centre = (f64::from(self.position(coordinate)) - 0.5).clamp(-INT_LIMIT, INT_LIMIT);
        let lower = from_centre.floor();
        (lower as i64, from_centre - lower)
    }

    /// The distance in pixels from the start of the axis. It is computed in floats, as the
    /// specification writes it.
    #[inline(always)]
    fn position(self, coordinate: f32) -> f32 {
        if !self.sampler.is_normalized {
            return coordinate;
        }
        let in_one_tile = match self.sampler.addressing {
            Addressing::Repeat => coordinate - coordinate.floor(),
            Addressing::MirroredRepeat => {
                (coordinate - 2.0 * (0.5 * coordinate).round_ties_even()).abs()
            }
            _ => coordinate,
        };
        in_one_tile * self.size as f32
    }

    /// Whether a coordinate, and the position that it stands for, are finite.
    #[inline(always)]
    pub fn accepts(self, coordinate: f32) -> bool {
        self.position(coordinate).is_finite()
    }

    /// The indices from which a device may take its value, for any coordinate from `low` to `high`.
    /// Returns `None` if it may take any.
    ///
    /// An inexact sampler may take any pixel whose centre is at most one pixel from the position.
    /// Without addressing, a neighbour outside the image counts only if the filter may need it.
    pub fn neighbours(self, low: f64, high: f64) -> Option<RangeInclusive<i64>> {
        let scale = if self.sampler.is_normalized {
            self.size as f64
        } else {
            1.0
        };
        let (low, high) = (low * scale, high * scale);
        let magnitude = low.abs().max(high.abs());
        if magnitude >= INT_LIMIT {
            return None;
        }
        if self.is_layer {
            return Some(self.distinct(low.round_ties_even(), high.round_ties_even()));
        }
        if self.sampler.is_exact() {
            return Some(self.distinct(low.floor(), high.floor()));
        }

        let error = POSITION_ERROR + RELATIVE_POSITION_ERROR * magnitude;
        let (low, high) = (low - error, high + error);
        let mut first = (low - 0.5).floor();
        let mut last = (high - 0.5).floor() + 1.0;
        if self.sampler.addressing == Addressing::None && !self.is_linear() {
            first = first.max(low.floor().min(0.0));
            last = last.min(high.floor().max(self.size as f64 - 1.0));
        }
        Some(self.distinct(first, last))
    }

    /// Shortens a range of indices to one that selects the same taps.
    pub fn distinct(self, first: f64, last: f64) -> RangeInclusive<i64> {
        let (first, last) = (first as i64, last as i64);
        if self.sampler.addressing.repeats() {
            return first..=last.min(first + 2 * self.size);
        }
        first.clamp(-1, self.size)..=last.clamp(-1, self.size)
    }
}
