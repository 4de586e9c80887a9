//! One element of a product of float matrices.
//!
//! SPV_INTEL_subgroup_matrix_multiply_accumulate leaves the order and the precision to the device.
//! The bounds allow any order, and any rounding of each product and each sum to the precision of
//! the result. They also allow denormals to be flushed anywhere. If no order can round at all, only
//! the exact sum is allowed.

use super::FloatBounds;
use super::widening::widen_by;
use crate::float::{Format, Interval, Rounding};

/// What is known of the terms so far.
pub(crate) struct DotProduct {
    /// The least and the greatest exact sum.
    low: f64,
    high: f64,
    /// The sum of the terms' magnitudes, which no partial sum exceeds.
    magnitude: f64,
    /// The largest power of two that every term is certainly a multiple of.
    quantum: f64,
    /// The number of terms that may be other than zero.
    count: u32,
}

impl DotProduct {
    pub fn new() -> Self {
        Self {
            low: 0.0,
            high: 0.0,
            magnitude: 0.0,
            quantum: f64::INFINITY,
            count: 0,
        }
    }

    /// Adds the product of two floats of up to 32 bits, which have the given format.
    pub fn add_product(&mut self, factors: [Interval; 2], format: Format) {
        let [a, b] = factors.map(|mut factor| {
            if factor.has_denormals(format) {
                factor.include_zeros();
            }
            factor
        });
        if !a.is_finite() || !b.is_finite() || a.nan || b.nan {
            self.magnitude = f64::INFINITY;
            return;
        }

        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for corner in [
            a.low * b.low,
            a.low * b.high,
            a.high * b.low,
            a.high * b.high,
        ] {
            low = low.min(corner);
            high = high.max(corner);
        }
        if low == 0.0 && high == 0.0 {
            return;
        }
        self.low += low;
        self.high += high;
        self.magnitude += high.max(-low);
        self.quantum = if low == high {
            self.quantum.min(lowest_bit(low))
        } else {
            0.0
        };
        self.count += 1;
    }

    /// Returns what a device may give in `result`, if it sums in the precision of `sum` at least.
    pub fn bounds(&self, sum: Format, result: Format) -> FloatBounds {
        let has_enough_bits = self.magnitude * sum.ulp(1.0) <= 2.0 * self.quantum;
        let is_exact = has_enough_bits && self.quantum >= sum.least_normal();

        // Each term is rounded as a product and as a sum, by up to one ULP.
        let roundings = 2.0 * f64::from(self.count);
        let largest = self.magnitude * (1.0 + sum.ulp(1.0)).powf(roundings);
        if largest >= sum.largest().min(result.largest()) {
            return FloatBounds::Open;
        }
        if is_exact && self.low != 0.0 {
            return FloatBounds::Exact;
        }

        let error = if is_exact {
            0.0
        } else {
            roundings * (sum.ulp(largest) + sum.least_normal())
        };
        let mut allowed = Interval::between(
            result.rounded(self.low, Rounding::Down),
            result.rounded(self.high, Rounding::Up),
        );
        widen_by(&mut allowed, result, error);
        if allowed.contains_zero() {
            allowed.include_zeros();
        }
        FloatBounds::Within(allowed)
    }
}

/// The value of the lowest bit that is set in a normal double.
fn lowest_bit(value: f64) -> f64 {
    let fraction_bits = Format::F64.fraction_bits();
    let zeros = value.to_bits().trailing_zeros().min(fraction_bits);
    Format::F64.ulp(value) * (1_u64 << zeros) as f64
}
