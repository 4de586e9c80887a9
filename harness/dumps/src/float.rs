//! Floats of every format, in every rounding mode.
//!
//! Arithmetic is done in quadruple precision. An inexact result is rounded to odd, so that a second
//! rounding, to the narrower format, gives what a single rounding would.

use std::cmp::Ordering;

pub use rustc_apfloat::Round;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Status, StatusAnd};

use crate::integer;

pub const TO_NEAREST: Round = Round::NearestTiesToEven;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Half,
    Brain,
    Single,
    Double,
}

impl Format {
    pub fn width(self) -> u32 {
        match self {
            Self::Half | Self::Brain => 16,
            Self::Single => 32,
            Self::Double => 64,
        }
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    pub fn decode(self, bits: u128) -> Real {
        fn widen<F: FloatConvert<Quad>>(bits: u128) -> Real {
            Real(F::from_bits(bits).convert(&mut false).value)
        }
        match self {
            Self::Half => widen::<Half>(bits),
            Self::Brain => widen::<BFloat>(bits),
            Self::Single => widen::<Single>(bits),
            Self::Double => widen::<Double>(bits),
        }
    }

    pub fn encode(self, Real(value): Real, round: Round) -> u128 {
        fn narrow<F: Float>(value: Quad, round: Round) -> u128
        where
            Quad: FloatConvert<F>,
        {
            value.convert_r(round, &mut false).value.to_bits()
        }
        match self {
            Self::Half => narrow::<Half>(value, round),
            Self::Brain => narrow::<BFloat>(value, round),
            Self::Single => narrow::<Single>(value, round),
            Self::Double => narrow::<Double>(value, round),
        }
    }

    /// Turns a denormal into a zero of its sign.
    pub fn flush(self, bits: u128) -> u128 {
        let exponent = self.encode(Real(Quad::INFINITY), TO_NEAREST);
        if bits & exponent == 0 {
            bits & self.sign_bit()
        } else {
            bits
        }
    }
}

/// A float that has not been rounded to its format yet.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Real(Quad);

impl Real {
    pub fn from_integer(value: i128) -> Self {
        Self(Quad::from_i128(value).value)
    }

    pub fn from_f64(value: f64) -> Self {
        Format::Double.decode(value.to_bits().into())
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(Format::Double.encode(self, TO_NEAREST) as u64)
    }

    pub fn is_nan(self) -> bool {
        self.0.is_nan()
    }

    /// Rounds toward zero. Returns the nearest limit as an error if the result is out of range, and
    /// 0 for a NaN.
    pub fn to_integer(self, width: u32, is_signed: bool) -> Result<i128, i128> {
        if self.is_nan() {
            return Err(0);
        }
        let (least, greatest) = integer::limits(width, is_signed);
        let whole = self.0.to_i128(128).value;
        if (least..=greatest).contains(&whole) {
            Ok(whole)
        } else {
            Err(whole.clamp(least, greatest))
        }
    }

    pub fn sum(self, other: Self, round: Round) -> Self {
        to_odd(round, |round| self.0.add_r(other.0, round))
    }

    pub fn product(self, other: Self) -> Self {
        to_odd(TO_NEAREST, |round| self.0.mul_r(other.0, round))
    }

    pub fn quotient(self, other: Self) -> Self {
        to_odd(TO_NEAREST, |round| self.0.div_r(other.0, round))
    }

    pub fn remainder(self, other: Self) -> Self {
        Self(self.0.c_fmod(other.0).value)
    }

    pub fn negated(self) -> Self {
        Self(-self.0)
    }

    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    pub fn whole(self, round: Round) -> Self {
        Self(self.0.round_to_integral(round).value)
    }

    /// Chooses the lesser or the greater. A NaN loses, and -0 is less than +0.
    pub fn extreme(self, other: Self, wanted: Ordering) -> Self {
        let order = self.to_f64().total_cmp(&other.to_f64());
        if other.is_nan() || (!self.is_nan() && order == wanted) {
            self
        } else {
            other
        }
    }

    /// Clamps to the range from 0 to 1. A NaN becomes 0.
    pub fn saturated(self) -> Self {
        let zero = Self::from_integer(0);
        if self > zero {
            self.extreme(Self::from_integer(1), Ordering::Less)
        } else {
            zero
        }
    }

    /// Applies a function that the hardware only approximates.
    pub fn approximately(self, function: fn(f64) -> f64) -> Self {
        Self::from_f64(function(self.to_f64()))
    }
}

/// An exact result is computed with `round`, which decides the sign of a zero.
fn to_odd(round: Round, compute: impl Fn(Round) -> StatusAnd<Quad>) -> Real {
    let truncated = compute(Round::TowardZero);
    if truncated.status.contains(Status::INEXACT) {
        Real(Quad::from_bits(truncated.value.to_bits() | 1))
    } else {
        Real(compute(round).value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_product_and_a_sum_round_once(a: f64, b: f64, c: f64, cancels: bool) {
            let c = if cancels { -(a * b) } else { c };
            let [x, y, z] = [a, b, c].map(Real::from_f64);
            let result = x.product(y).sum(z, TO_NEAREST).to_f64();
            let on_host = a.mul_add(b, c);
            prop_assert!(result.to_bits() == on_host.to_bits() || on_host.is_nan());
        }

        #[test]
        fn conversions_saturate_as_rust_does(value: f64) {
            let convert = |is_signed| {
                let converted = Real::from_f64(value).to_integer(32, is_signed);
                converted.unwrap_or_else(|limit| limit)
            };
            prop_assert_eq!(convert(true), i128::from(value as i32));
            prop_assert_eq!(convert(false), i128::from(value as u32));
        }
    }
}
