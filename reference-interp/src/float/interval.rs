//! A set of floats: all those between two ends, and perhaps NaN.

use super::Format;

/// How far a product may have been from its rounded value. With exactly half an ULP, an addend too
/// small to show in an `f64` could not break the tie, as it does in a fused operation.
pub(super) const UNROUNDED_ULPS: f64 = 0.5 + 1.0 / (1 << 20) as f64;

/// Here -0 lies below +0. Where `low` is above `high`, the set holds no number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
    /// The set holds NaN too.
    pub nan: bool,
    /// The value is a product, which an addition may take before it is rounded.
    pub fusable: bool,
    pub sum: Sum,
}

/// What a value was added up from, where the compiler may add in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sum {
    pub additions: u16,
    /// The largest binary exponent of any partial sum, biased as in an `f64`.
    pub exponent: u16,
}

/// Maps floats to integers in the same order, with -0 below +0.
#[inline(always)]
fn rank(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    // A negative float has all its bits but the sign inverted.
    let inverted = (bits >> 63) as u64 >> 1;
    bits ^ inverted as i64
}

impl Interval {
    pub const EMPTY: Self = Self::between(f64::INFINITY, f64::NEG_INFINITY);
    pub const ANYTHING: Self = Self {
        nan: true,
        ..Self::between(f64::NEG_INFINITY, f64::INFINITY)
    };

    pub const fn between(low: f64, high: f64) -> Self {
        Self {
            low,
            high,
            nan: false,
            fusable: false,
            sum: Sum {
                additions: 0,
                exponent: 0,
            },
        }
    }

    #[inline]
    pub fn point(value: f64) -> Self {
        if value.is_nan() {
            Self {
                nan: true,
                ..Self::EMPTY
            }
        } else {
            Self::between(value, value)
        }
    }

    #[inline]
    pub fn include(&mut self, value: f64) {
        if value.is_nan() {
            self.nan = true;
            return;
        }
        if rank(value) < rank(self.low) {
            self.low = value;
        }
        if rank(value) > rank(self.high) {
            self.high = value;
        }
    }

    pub fn include_zeros(&mut self) {
        self.include(-0.0);
        self.include(0.0);
    }

    #[inline]
    pub fn contains(&self, value: f64) -> bool {
        if value.is_nan() {
            self.nan
        } else {
            (rank(self.low)..=rank(self.high)).contains(&rank(value))
        }
    }

    pub fn contains_zero(&self) -> bool {
        self.contains(0.0) || self.contains(-0.0)
    }

    /// Whether the set holds anything but NaN.
    #[inline]
    pub fn has_numbers(&self) -> bool {
        self.low <= self.high
    }

    /// Whether the set holds more than one number.
    #[inline]
    pub fn is_wide(&self) -> bool {
        rank(self.low) < rank(self.high)
    }

    pub fn is_finite(&self) -> bool {
        !self.nan && self.low.is_finite() && self.high.is_finite()
    }

    /// The largest absolute value of any number in the set.
    pub fn magnitude(&self) -> f64 {
        if self.has_numbers() {
            self.low.abs().max(self.high.abs())
        } else {
            0.0
        }
    }

    /// The least absolute value of any number in the set.
    pub fn least_magnitude(&self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    #[inline]
    pub fn has_denormals(&self, format: Format) -> bool {
        let normal = format.least_normal();
        self.low < normal && self.high > -normal && (self.low != 0.0 || self.high != 0.0)
    }

    /// Widens a fusable product to all that it may have been before it was rounded.
    #[inline(always)]
    pub fn unrounded(self, format: Format) -> Self {
        if !self.fusable || !self.has_numbers() {
            return self;
        }
        let low = self.low.min(format.largest());
        let high = self.high.max(-format.largest());
        match format {
            Format::F64 => Self {
                low: low.next_down(),
                high: high.next_up(),
                ..self
            },
            _ => Self {
                low: low - format.ulp(low) * UNROUNDED_ULPS,
                high: high + format.ulp(high) * UNROUNDED_ULPS,
                ..self
            },
        }
    }
}
