//! The fast path for a linear filter. It multiplies and adds in the same order as the path that
//! takes one lane, so both give the same bits.

use super::batch::BORDER;
use super::operands::View;
use crate::image::{Numbers, Tap};
use crate::machine::{Active, Machine};
use crate::program::PixelAccess;

/// For each lane, one of the pixels that are mixed, along one axis or along several.
struct Taps {
    /// An offset from [`BORDER`] on stands for the border colour.
    offsets: Vec<usize>,
    weights: Vec<f64>,
}

impl Taps {
    fn at_origin(lanes: usize) -> Self {
        Self {
            offsets: vec![0; lanes],
            weights: vec![1.0; lanes],
        }
    }

    /// Goes on from these taps along a further axis.
    fn then(&self, next: &Self) -> Self {
        let offsets = self.offsets.iter().zip(&next.offsets);
        let weights = self.weights.iter().zip(&next.weights);
        Self {
            offsets: offsets.map(|(a, b)| a.saturating_add(*b)).collect(),
            weights: weights.map(|(a, b)| a * b).collect(),
        }
    }
}

impl Machine<'_, '_> {
    /// Reads for all active lanes, and returns whether that could be done.
    pub(super) fn try_filter_batch(
        &mut self,
        read: &PixelAccess,
        view: &View,
        active: &Active,
    ) -> bool {
        let Numbers::Float(format) = view.conversions[0].in_kernel else {
            return false;
        };
        let lanes = active.span.end;
        let mut corners = vec![Taps::at_origin(lanes)];
        for axis in 0..read.coordinates.len() {
            let Some(along_axis) = self.taps_along(read, view, axis, active) else {
                return false;
            };
            let mut more = Vec::new();
            for next in &along_axis {
                more.extend(corners.iter().map(|corner| corner.then(next)));
            }
            corners = more;
        }

        let mut sums = vec![vec![-0.0; lanes]; read.components.len()];
        let mut values = vec![0; lanes];
        for corner in &corners {
            self.offsets[..lanes].copy_from_slice(&corner.offsets);
            for (component, sums) in sums.iter_mut().enumerate() {
                self.fetch_batch(view, component, active, &mut values);
                active.for_each(|lane| {
                    sums[lane] += corner.weights[lane] * format.decode(values[lane])
                });
            }
        }
        // A sum is finite if all its pixels are, even those of weight 0.
        if !sums.iter().flatten().all(|sum| sum.is_finite()) {
            return false;
        }

        for (&slot, sums) in read.components.iter().zip(&sums) {
            let mut values = self.registers.take_values(slot);
            active.for_each(|lane| values[lane] = format.encode(sums[lane]));
            self.registers.put_values(slot, values);
        }
        true
    }

    /// Returns the lower and the higher taps along an axis, or the only ones if it counts layers.
    /// Returns `None` if some lane needs a closer look.
    fn taps_along(
        &mut self,
        read: &PixelAccess,
        view: &View,
        number: usize,
        active: &Active,
    ) -> Option<Vec<Taps>> {
        let slot = read.coordinates[number];
        self.registers.broadcast(slot);
        let coordinates = self.registers.values(slot);
        let axis = view.axes[number];
        let stride = view.bound.image.strides()[number];
        let offset_of = |index| match axis.tap(index) {
            Tap::Pixel(index) => Some(index * stride),
            Tap::Border => Some(BORDER),
            Tap::Outside => None,
        };

        let mut lower = Taps::at_origin(active.span.end);
        let mut higher = Taps::at_origin(active.span.end);
        for lane in active.lanes() {
            let coordinate = f32::from_bits(coordinates[lane] as u32);
            if !axis.accepts(coordinate) {
                return None;
            }
            if !axis.is_linear() {
                lower.offsets[lane] = offset_of(axis.nearest(coordinate))?;
                continue;
            }
            let (index, weight) = axis.between(coordinate);
            lower.offsets[lane] = offset_of(index)?;
            lower.weights[lane] = 1.0 - weight;
            higher.offsets[lane] = offset_of(index + 1)?;
            higher.weights[lane] = weight;
        }
        Some(if axis.is_linear() {
            vec![lower, higher]
        } else {
            vec![lower]
        })
    }
}
