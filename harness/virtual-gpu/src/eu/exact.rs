//! Exact arithmetic on finite numbers, for results that the host's doubles cannot give: those of a
//! directed rounding, and those inside a macro.
//!
//! The reference uses a library for this, so the emulator must not.

use super::float_format::Rounding;

/// The most bits that a factor may have, so that a product leaves room for a carry and a guard bit.
const FACTOR_BITS: u32 = 63;
/// The bit that holds the leading one of both terms of a sum, before they are aligned.
const LEADING_BIT: u32 = 126;

const F64_PRECISION: u32 = 53;
const F64_FRACTION_BITS: u32 = F64_PRECISION - 1;
/// The exponent of the last bit of a denormal double.
const F64_LEAST_EXPONENT: i32 = -1074;
const F64_INFINITE_EXPONENT_FIELD: i32 = 0x7FF;

/// The number `significand * 2^exponent`, with a sign that a zero has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exact {
    is_negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    /// Returns `None` for an infinity or a NaN.
    pub fn from_f64(value: f64) -> Option<Self> {
        let field = (value.to_bits() >> F64_FRACTION_BITS) as i32 & F64_INFINITE_EXPONENT_FIELD;
        let fraction = value.to_bits() & ((1 << F64_FRACTION_BITS) - 1);
        let leading_one = u64::from(field != 0) << F64_FRACTION_BITS;
        value.is_finite().then_some(Self {
            is_negative: value.is_sign_negative(),
            significand: (leading_one | fraction).into(),
            exponent: F64_LEAST_EXPONENT + (field - 1).max(0),
        })
    }

    pub fn from_integer(value: i128) -> Self {
        Self {
            is_negative: value < 0,
            significand: value.unsigned_abs(),
            exponent: 0,
        }
    }

    pub fn is_zero(self) -> bool {
        self.significand == 0
    }

    pub fn negated(self) -> Self {
        Self {
            is_negative: !self.is_negative,
            ..self
        }
    }

    pub fn abs(self) -> Self {
        Self {
            is_negative: false,
            ..self
        }
    }

    /// Both factors must come from a double, or from [`Self::shortened`].
    pub fn times(self, other: Self) -> Self {
        Self {
            is_negative: self.is_negative != other.is_negative,
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        }
    }

    /// Adds two factors or products. The sum is rounded to odd with at least 124 bits, so rounding
    /// it again to fewer is as good as one rounding. `rounding` only decides the sign of a zero.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        if self.is_zero() != other.is_zero() {
            return if self.is_zero() { other } else { self };
        }
        let (mut large, mut small) = (self.normalized(), other.normalized());
        if (large.exponent, large.significand) < (small.exponent, small.significand) {
            (large, small) = (small, large);
        }

        let distance = large.exponent.abs_diff(small.exponent);
        let aligned = small.significand.unbounded_shr(distance);
        let has_lost_bits = aligned.unbounded_shl(distance) != small.significand;
        let aligned = aligned | u128::from(has_lost_bits);
        if large.is_negative == small.is_negative {
            large.significand += aligned;
        } else {
            large.significand -= aligned;
            if large.is_zero() {
                large.is_negative = rounding == Rounding::Down;
            }
        }
        large
    }

    /// The reciprocal, to more than 62 bits. The number must come from a double, and not be zero.
    pub fn reciprocal(self) -> Self {
        let quotient = Self {
            is_negative: self.is_negative,
            significand: (1 << LEADING_BIT) / self.significand,
            exponent: -self.exponent - LEADING_BIT as i32,
        };
        quotient.shortened()
    }

    /// Rounds to the nearest number that can be a factor.
    pub fn shortened(self) -> Self {
        let excess = self.bits().saturating_sub(FACTOR_BITS);
        let rounded = self.without_low_bits(excess, Rounding::NearestEven);
        // Rounding up may have carried into one more bit.
        rounded.without_low_bits(
            rounded.bits().saturating_sub(FACTOR_BITS),
            Rounding::TowardZero,
        )
    }

    pub fn to_f64(self, rounding: Rounding) -> f64 {
        let sign = if self.is_negative { -1.0 } else { 1.0 };
        if self.is_zero() {
            return 0.0_f64.copysign(sign);
        }

        let number = self.normalized();
        let excess = LEADING_BIT + 1 - F64_PRECISION;
        let exponent = (number.exponent + excess as i32).max(F64_LEAST_EXPONENT);
        let kept = number.without_low_bits(exponent.abs_diff(number.exponent), rounding);

        // The leading one of the significand adds the last step to the exponent's field.
        let field = (exponent - F64_LEAST_EXPONENT).min(F64_INFINITE_EXPONENT_FIELD);
        let bits = ((field as u64) << F64_FRACTION_BITS) + kept.significand as u64;
        let overflows_to_infinity =
            rounding == Rounding::NearestEven || rounding.is_away_from_zero(self.is_negative);
        let greatest = if overflows_to_infinity {
            f64::INFINITY
        } else {
            f64::MAX
        };
        f64::from_bits(bits.min(greatest.to_bits())).copysign(sign)
    }

    /// Rounds to a double that gives a correct result if it is rounded again, to a narrower type.
    pub fn to_odd_f64(self) -> f64 {
        let truncated = self.to_f64(Rounding::TowardZero);
        let is_inexact = self.to_f64(Rounding::Up) != self.to_f64(Rounding::Down);
        f64::from_bits(truncated.to_bits() | u64::from(is_inexact))
    }

    fn bits(self) -> u32 {
        u128::BITS - self.significand.leading_zeros()
    }

    /// Moves the leading one to [`LEADING_BIT`]. Only a sum can have it higher, and then its last
    /// bit is kept in the one above.
    fn normalized(self) -> Self {
        let significand = match (LEADING_BIT + 1).checked_sub(self.bits()) {
            Some(shift) => self.significand << shift,
            None => (self.significand >> 1) | (self.significand & 1),
        };
        Self {
            significand,
            exponent: self.exponent + self.bits() as i32 - (LEADING_BIT as i32 + 1),
            ..self
        }
    }

    fn without_low_bits(self, count: u32, rounding: Rounding) -> Self {
        let kept = self.significand.unbounded_shr(count);
        let dropped = self.significand - kept.unbounded_shl(count);
        let increments = match rounding {
            _ if dropped == 0 => false,
            Rounding::NearestEven => match 1_u128.checked_shl(count - 1) {
                Some(half) => dropped > half || (dropped == half && kept & 1 == 1),
                None => false,
            },
            _ => rounding.is_away_from_zero(self.is_negative),
        };
        Self {
            significand: kept + u128::from(increments),
            exponent: self.exponent + count as i32,
            ..self
        }
    }
}

/// Computes `a + b * c` on doubles, with one rounding.
#[inline]
pub fn multiply_add(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    if rounding != Rounding::NearestEven
        && let [Some(a), Some(b), Some(c)] = [a, b, c].map(Exact::from_f64)
    {
        return a.plus(b.times(c), rounding).to_f64(rounding);
    }
    b.mul_add(c, a)
}

/// Computes `a * b` on doubles.
#[inline]
pub fn multiply(a: f64, b: f64, rounding: Rounding) -> f64 {
    if rounding != Rounding::NearestEven
        && let [Some(a), Some(b)] = [a, b].map(Exact::from_f64)
    {
        return a.times(b).to_f64(rounding);
    }
    a * b
}

#[cfg(test)]
mod tests {
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    use proptest::prelude::*;

    use super::*;

    fn finite() -> impl Strategy<Value = f64> {
        prop_oneof![POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO, -4.0..4.0]
    }

    fn exact(value: f64) -> Exact {
        Exact::from_f64(value).unwrap()
    }

    #[test]
    fn each_mode_rounds_its_own_way() {
        use Rounding::*;
        let modes = [NearestEven, Up, Down, TowardZero];
        let results = |a, b, c| modes.map(|mode| multiply_add(a, b, c, mode).to_bits());
        let bits = |values: [f64; 4]| values.map(f64::to_bits);
        let (infinity, least) = (f64::INFINITY, f64::from_bits(1));

        assert_eq!(
            results(1.0, 1e-300, 1e-300),
            bits([1.0, 1.0_f64.next_up(), 1.0, 1.0])
        );
        assert_eq!(
            results(0.0, f64::MAX, 2.0),
            bits([infinity, infinity, f64::MAX, f64::MAX])
        );
        assert_eq!(results(1.0, -1.0, 1.0), bits([0.0, 0.0, -0.0, 0.0]));
        assert_eq!(
            results(0.0, -1e-300, 1e-300),
            bits([-0.0, -0.0, -least, -0.0])
        );
    }

    proptest! {
        #![proptest_config(crate::testing::deterministic_config())]

        #[test]
        fn a_fused_operation_agrees_with_the_host(
            a in finite(), b in finite(), c in finite(), cancels: bool,
        ) {
            let a = if cancels && (b * c).is_finite() { -(b * c) } else { a };
            let sum = exact(a).plus(exact(b).times(exact(c)), Rounding::NearestEven);
            let nearest = sum.to_f64(Rounding::NearestEven);
            prop_assert_eq!(nearest.to_bits(), b.mul_add(c, a).to_bits());

            let (down, up) = (sum.to_f64(Rounding::Down), sum.to_f64(Rounding::Up));
            prop_assert!(down == up || down.next_up() == up);
            prop_assert!(nearest == down || nearest == up);
        }

        #[test]
        fn an_integer_is_rounded_once(value: u64, shift in 0..64_u32) {
            let value = value >> shift;
            let number = Exact::from_integer(value.into());
            prop_assert_eq!(number.to_f64(Rounding::NearestEven), value as f64);
            prop_assert_eq!(number.to_odd_f64() as f32, value as f32);
        }
    }
}
