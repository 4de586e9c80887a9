//! `exp` and `log` to more bits than an `f64` has, without branches, so that they vectorise.
//!
//! Each gives the correctly rounded result, or NaN if it does not cover the operand or cannot tell
//! which way the result rounds. The library's function then decides.

use std::f64::consts::LN_2;

use super::approximations::{
    LN_2_REST, ReducedExp, odd_reciprocals, only_if, polynomial, split_mantissa, taylor,
};

/// A bound on the relative error of both functions before they round, with a margin.
const RELATIVE_ERROR: f64 = 1.0 / (1_u64 << 61) as f64;

/// A number that is the sum of two floats, of which the second is far the smaller.
#[derive(Clone, Copy)]
struct DoubleDouble {
    high: f64,
    low: f64,
}

const ONE: DoubleDouble = DoubleDouble::exactly(1.0);
const HALF: DoubleDouble = DoubleDouble::exactly(0.5);
/// The nearest `f64` to a third lacks a third of 2^-54.
const THIRD: DoubleDouble = DoubleDouble {
    high: 1.0 / 3.0,
    low: f64::EPSILON / 12.0,
};
const SIXTH: DoubleDouble = THIRD.scaled(0.5);
const PRECISE_LN_2: DoubleDouble = DoubleDouble {
    high: LN_2,
    low: LN_2_REST,
};

impl DoubleDouble {
    #[inline(always)]
    const fn exactly(high: f64) -> Self {
        Self { high, low: 0.0 }
    }

    /// The factor must be a power of two.
    #[inline(always)]
    const fn scaled(self, factor: f64) -> Self {
        Self {
            high: self.high * factor,
            low: self.low * factor,
        }
    }

    #[inline(always)]
    fn times_float(self, factor: f64) -> Self {
        let high = self.high * factor;
        let low = self.low.mul_add(factor, self.high.mul_add(factor, -high));
        Self { high, low }
    }

    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        let Self { high, low } = self.times_float(factor.high);
        let low = self.high.mul_add(factor.low, low);
        Self { high, low }
    }

    /// This number must be zero, or at least as large in magnitude as the other.
    #[inline(always)]
    fn plus(self, smaller: Self) -> Self {
        let high = self.high + smaller.high;
        let lost = smaller.high - (high - self.high);
        let low = lost + (self.low + smaller.low);
        Self { high, low }
    }

    /// The `f64` to which every value within the error rounds, or NaN.
    #[inline(always)]
    fn rounded(self) -> f64 {
        let error = self.high * RELATIVE_ERROR;
        let inner = self.high + (self.low - error);
        let outer = self.high + (self.low + error);
        only_if(inner == outer, inner)
    }
}

#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    let reduced = ReducedExp::of(x);
    let rest = reduced.rest;
    let tail = polynomial(const { taylor::<12>(4, 1, 1.0) }, rest);
    let mut sum = DoubleDouble::exactly(tail);
    for coefficient in [SIXTH, HALF, ONE, ONE] {
        sum = coefficient.plus(sum.times_float(rest));
    }
    sum.low = sum.high.mul_add(reduced.k * -LN_2_REST, sum.low);
    only_if(x.abs() < 700.0, sum.rounded() * reduced.power_of_two())
}

/// Uses the series of [`approximations::log`](super::approximations::log), with more terms.
#[inline(always)]
pub(super) fn log(x: f64) -> f64 {
    let (m, k) = split_mantissa(x);
    let numerator = m - 1.0;
    let denominator = DoubleDouble::exactly(2.0).plus(DoubleDouble::exactly(numerator));
    let reciprocal = 1.0 / denominator.high;
    let high = numerator * reciprocal;
    let remainder = high.mul_add(-denominator.low, high.mul_add(-denominator.high, numerator));
    let low = remainder * reciprocal;

    let ratio = DoubleDouble { high, low };
    let square = ratio.times(ratio);
    let tail = polynomial(const { odd_reciprocals::<11>(5) }, square.high);
    let series = ONE.plus(THIRD.plus(square.times_float(tail)).times(square));
    let sum = PRECISE_LN_2
        .times_float(k)
        .plus(ratio.times(series).scaled(2.0));
    only_if((f64::MIN_POSITIVE..=f64::MAX).contains(&x), sum.rounded())
}

/// If `$function` is one of those here, runs `$body` with `$rounded` bound to it, and gives true.
macro_rules! with_double_double {
    ($function:expr, |$rounded:ident| $body:expr) => {
        match $function {
            Maths::Exp => with_double_double!(@ $rounded = exp, $body),
            Maths::Log => with_double_double!(@ $rounded = log, $body),
            _ => false,
        }
    };
    (@ $rounded:ident = $name:ident, $body:expr) => {{
        use crate::float::double_double::$name as $rounded;
        $body;
        true
    }};
}
pub(super) use with_double_double;

#[cfg(test)]
mod tests {
    /// Checks the operands that `operand` makes from numbers between 0 and 1.
    fn check(quick: fn(f64) -> f64, library: fn(f64) -> f64, operand: impl Fn(f64) -> f64) {
        const COUNT: u64 = 500_000;
        let mut settled = 0;
        for index in 0..COUNT {
            let x = operand(index.wrapping_mul(0x9E37_79B9_7F4A_7C15) as f64 / u64::MAX as f64);
            let value = quick(x);
            if !value.is_nan() {
                assert_eq!(value.to_bits(), library(x).to_bits(), "{x:e}");
                settled += 1;
            }
        }
        assert!(settled > COUNT * 9 / 10, "{settled}");
    }

    #[test]
    fn exp_gives_what_the_library_gives() {
        for reach in [1e-17, 1e-6, 1.0, 20.0, 710.0] {
            check(super::exp, pxfm::f_exp, |it| reach * (2.0 * it - 1.0));
        }
    }

    #[test]
    fn log_gives_what_the_library_gives() {
        for reach in [1e-14, 1e-6, 1.0, 20.0, 1040.0] {
            check(super::log, pxfm::f_log, |it| {
                (reach * (2.0 * it - 1.0)).exp2()
            });
        }
    }
}
