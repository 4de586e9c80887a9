//! The commonest functions as short polynomials without branches, so that they vectorise.
//!
//! They are far more accurate than an `f32`, and less so than an `f64`. Each gives NaN for an
//! operand that it does not cover. They only save time: wherever their error could show in the
//! exact run, the library's function decides.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

/// A bound on the relative error of every function here, with a wide margin.
pub(super) const RELATIVE_ERROR: f64 = 1.0 / (1_u64 << 42) as f64;

/// Adding this rounds a small number to an integer, which then stands in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
const FRACTION_BITS: u32 = 52;
const BIAS: u64 = 1023;
/// What the nearest `f64` lacks of ln 2, and of half of pi.
pub(super) const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
const FRAC_PI_2_REST: f64 = 6.123_233_995_736_766e-17;

/// The Taylor coefficients `sign^i / (first + step * i)!`.
pub(super) const fn taylor<const N: usize>(first: u64, step: u64, sign: f64) -> [f64; N] {
    let mut coefficients = [0.0; N];
    let mut numerator = 1.0;
    let mut factorial = 1;
    let mut index = 0;
    let mut n = 0;
    while index < N {
        if n == first + step * index as u64 {
            coefficients[index] = numerator / factorial as f64;
            numerator *= sign;
            index += 1;
        }
        n += 1;
        factorial *= n;
    }
    coefficients
}

#[inline(always)]
pub(super) fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    // The processor works on the even and the odd powers at the same time.
    let square = x * x;
    let mut sums = [0.0; 2];
    for power in (0..N).rev() {
        let is_highest_in_sum = power + 2 >= N;
        sums[power % 2] = if is_highest_in_sum {
            coefficients[power]
        } else {
            f64::mul_add(sums[power % 2], square, coefficients[power])
        };
    }
    let [even, odd] = sums;
    odd.mul_add(x, even)
}

#[inline(always)]
pub(super) fn only_if(is_covered: bool, value: f64) -> f64 {
    if is_covered { value } else { f64::NAN }
}

/// An operand as `k * ln 2 + rest`, which makes its exponential `2^k * exp(rest)`.
pub(super) struct ReducedExp {
    pub k: f64,
    /// This is exactly `x - k * LN_2`. The caller must still take off `k * LN_2_REST`.
    pub rest: f64,
}

impl ReducedExp {
    #[inline(always)]
    pub fn of(x: f64) -> Self {
        let k = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
        let rest = k.mul_add(-LN_2, x);
        Self { k, rest }
    }

    /// Gives `2^k`, if that is a normal number.
    #[inline(always)]
    pub fn power_of_two(&self) -> f64 {
        f64::from_bits((self.k + (ROUNDER + BIAS as f64)).to_bits() << FRACTION_BITS)
    }
}

#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    let reduced = ReducedExp::of(x);
    let rest = reduced.k.mul_add(-LN_2_REST, reduced.rest);
    let small = polynomial(const { taylor::<12>(0, 1, 1.0) }, rest);
    only_if(x.abs() < 200.0, small * reduced.power_of_two())
}

/// The coefficients `1 / (first + 2 * i)`.
pub(super) const fn odd_reciprocals<const N: usize>(first: usize) -> [f64; N] {
    let mut coefficients = [0.0; N];
    let mut index = 0;
    while index < N {
        coefficients[index] = 1.0 / (first + 2 * index) as f64;
        index += 1;
    }
    coefficients
}

/// Writes a positive normal number as `m * 2^k` with `m` near 1, and gives `m` and `k`.
#[inline(always)]
pub(super) fn split_mantissa(x: f64) -> (f64, f64) {
    let bits = x.to_bits();
    let biased_k = bits.wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> FRACTION_BITS;
    let m = f64::from_bits(bits.wrapping_sub(biased_k.wrapping_sub(BIAS) << FRACTION_BITS));
    let k = f64::from_bits(ROUNDER.to_bits() | biased_k) - (ROUNDER + BIAS as f64);
    (m, k)
}

/// The logarithm of a mantissa `m` is `2 * atanh((m - 1) / (m + 1))`.
#[inline(always)]
pub(super) fn log(x: f64) -> f64 {
    let (m, k) = split_mantissa(x);
    let ratio = (m - 1.0) / (m + 1.0);
    let small = 2.0 * ratio * polynomial(const { odd_reciprocals::<9>(1) }, ratio * ratio);
    only_if(
        (f64::MIN_POSITIVE..=f64::MAX).contains(&x),
        k.mul_add(LN_2, small),
    )
}

/// The sine of `x` plus a number of quarter turns.
#[inline(always)]
pub(super) fn turned_sin(x: f64, quarter_turns: u64) -> f64 {
    let shifted = x.mul_add(FRAC_2_PI, ROUNDER);
    let k = shifted - ROUNDER;
    let rest = k.mul_add(-FRAC_PI_2_REST, k.mul_add(-FRAC_PI_2, x));
    let square = rest * rest;
    let sin = rest * polynomial(const { taylor::<8>(1, 2, -1.0) }, square);
    let cos = polynomial(const { taylor::<8>(0, 2, -1.0) }, square);

    let quadrant = shifted.to_bits().wrapping_add(quarter_turns);
    let in_first_half = if quadrant & 1 == 0 { sin } else { cos };
    let sign = (quadrant & 2) << 62;
    only_if(
        x.abs() < 1e9,
        f64::from_bits(in_first_half.to_bits() ^ sign),
    )
}

/// If `$function` has an approximation, runs `$body` with `$approximation` bound to it, and gives
/// true. Each function gets a copy of `$body`.
macro_rules! with_approximation {
    ($function:expr, |$approximation:ident| $body:expr) => {{
        use std::f64::consts::{LN_2, LOG2_E};

        use crate::float::approximations::{exp, log, turned_sin};
        let function = $function;
        match function {
            Maths::Exp | Maths::Exp2 => {
                let scale = if function == Maths::Exp { 1.0 } else { LN_2 };
                with_approximation!(@ $approximation, |x| exp(x * scale), $body)
            }
            Maths::Log | Maths::Log2 => {
                let scale = if function == Maths::Log { 1.0 } else { LOG2_E };
                with_approximation!(@ $approximation, |x| log(x) * scale, $body)
            }
            Maths::Sin | Maths::Cos => {
                let quarter_turns = u64::from(function == Maths::Cos);
                with_approximation!(@ $approximation, |x| turned_sin(x, quarter_turns), $body)
            }
            Maths::Rsqrt => with_approximation!(@ $approximation, |x| 1.0 / x.sqrt(), $body),
            _ => false,
        }
    }};
    (@ $approximation:ident, |$x:ident| $value:expr, $body:expr) => {{
        let $approximation = std::convert::identity(
            #[inline(always)]
            |$x: f64| $value,
        );
        $body;
        true
    }};
}
pub(super) use with_approximation;

#[cfg(test)]
mod tests {
    use super::RELATIVE_ERROR;
    use crate::float::{Format, Maths};

    #[test]
    fn the_approximations_keep_their_bound() {
        use Maths::*;
        for function in [Exp, Exp2, Log, Log2, Sin, Cos, Rsqrt] {
            let mut covered = 0;
            for bits in (0..=u32::MAX).step_by(4099) {
                let x = f64::from(f32::from_bits(bits));
                let mut value = f64::NAN;
                assert!(with_approximation!(function, |at| value = at(x)));
                if value.is_finite() {
                    let exact = function.evaluate(Format::F32, &[x]);
                    let error = (value - exact).abs();
                    assert!(
                        error <= exact.abs() * RELATIVE_ERROR / 4.0,
                        "{function:?}({x})"
                    );
                    covered += 1;
                }
            }
            assert!(covered > 500_000, "{function:?}");
        }
    }
}
