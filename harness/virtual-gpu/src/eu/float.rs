//! Arithmetic on floats of up to 32 bits, in every rounding mode.
//!
//! Operands have at most 24 bits of precision, so a product is exact in an `f64`. A sum is rounded
//! to odd. That keeps enough information for a second rounding, to the destination's type, to give
//! the result of a single rounding (Boldo and Melquiond). The hardware approximates the `math`
//! functions; here they are as good as the host's.

use super::elementwise::{binary, unary};
use super::float_format::Rounding;
use crate::isa::FloatOp;

/// Applies an operation to each channel, and leaves the results in `a`. They must then be rounded
/// to the destination's type with the same `rounding`.
///
/// `a`, `b` and `c` are the values of the sources, and those that the operation does not take are
/// empty. For `mac`, `c` is the accumulator. `b` and `c` may be overwritten.
#[inline(never)]
pub fn apply(op: FloatOp, rounding: Rounding, a: &mut [f64], b: &mut [f64], c: &mut [f64]) {
    match op {
        FloatOp::Add => add(a, b, rounding),
        FloatOp::Multiply => multiply(a, b),
        FloatOp::MultiplyAdd => {
            multiply(b, c);
            add(a, b, rounding);
        }
        FloatOp::MultiplyAccumulate => {
            multiply(a, b);
            add(c, a, rounding);
            a.copy_from_slice(c);
        }
        FloatOp::Minimum => binary(a, b, minimum),
        FloatOp::Maximum => binary(a, b, maximum),
        FloatOp::SelectIf(condition) => {
            binary(a, b, move |a, b| if condition.holds(a, b) { a } else { b });
        }
        FloatOp::RoundDown => unary(a, f64::floor),
        FloatOp::RoundUp => unary(a, f64::ceil),
        FloatOp::RoundToZero => unary(a, f64::trunc),
        FloatOp::RoundToEven => unary(a, f64::round_ties_even),
        FloatOp::Fraction => unary(a, |a| sum_to_odd(a, -a.floor())),
        FloatOp::Reciprocal => unary(a, f64::recip),
        FloatOp::SquareRoot => unary(a, f64::sqrt),
        FloatOp::ReciprocalSquareRoot => unary(a, |a| a.sqrt().recip()),
        FloatOp::Exp2 => unary(a, f64::exp2),
        FloatOp::Log2 => unary(a, f64::log2),
        FloatOp::Sine => unary(a, f64::sin),
        FloatOp::Cosine => unary(a, f64::cos),
    }
}

/// Clamps each value to the range from 0 to 1. A NaN becomes 0.
pub fn saturate(values: &mut [f64]) {
    unary(values, |x| if x > 0.0 { x.min(1.0) } else { 0.0 });
}

fn multiply(a: &mut [f64], b: &[f64]) {
    binary(a, b, |a, b| a * b);
}

fn add(a: &mut [f64], b: &[f64], rounding: Rounding) {
    match rounding {
        // When rounding down, an exact cancellation gives -0. Nothing else differs.
        Rounding::Down => binary(a, b, |a, b| -sum_to_odd(-a, -b)),
        _ => binary(a, b, sum_to_odd),
    }
}

pub fn minimum(a: f64, b: f64) -> f64 {
    prefer_number(a, b, a.total_cmp(&b).is_le())
}

pub fn maximum(a: f64, b: f64) -> f64 {
    prefer_number(a, b, a.total_cmp(&b).is_ge())
}

/// Chooses the result of a minimum or a maximum. A NaN loses, whatever the total order says.
fn prefer_number(a: f64, b: f64, a_wins_by_order: bool) -> f64 {
    if !a.is_nan() && (a_wins_by_order || b.is_nan()) {
        a
    } else {
        b
    }
}

/// Returns the sum if it is exact, and otherwise whichever of its two neighbours has an odd last
/// bit.
#[inline]
pub fn sum_to_odd(a: f64, b: f64) -> f64 {
    // Knuth's two-sum gives the rounding error, which is NaN if the sum is not finite.
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);

    let is_inexact = error.abs() > 0.0;
    let was_rounded_away = is_inexact && error.is_sign_negative() != sum.is_sign_negative();
    let truncated = sum.to_bits() - u64::from(was_rounded_away);
    f64::from_bits(truncated | u64::from(is_inexact))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::eu::float_format::Format;

    fn mad(operands: [f32; 3], rounding: Rounding) -> f32 {
        let [mut a, mut b, mut c] = operands.map(|operand| [f64::from(operand)]);
        apply(FloatOp::MultiplyAdd, rounding, &mut a, &mut b, &mut c);
        f32::from_bits(Format::SINGLE.round(a[0], rounding))
    }

    #[test]
    fn each_mode_rounds_its_own_way() {
        let modes = [
            Rounding::NearestEven,
            Rounding::Up,
            Rounding::Down,
            Rounding::TowardZero,
        ];
        let bits = |operands| modes.map(|mode| mad(operands, mode).to_bits());
        assert_eq!(
            bits([1.0, 1e-30, 1e-30]),
            [0x3F80_0000, 0x3F80_0001, 0x3F80_0000, 0x3F80_0000]
        );
        assert_eq!(
            bits([-1.0, 1e-30, 1e-30]),
            [0xBF80_0000, 0xBF7F_FFFF, 0xBF80_0000, 0xBF7F_FFFF]
        );
        assert_eq!(
            bits([0.0, f32::MAX, 2.0]),
            [0x7F80_0000, 0x7F80_0000, 0x7F7F_FFFF, 0x7F7F_FFFF]
        );
        assert_eq!(bits([1.0, -1.0, 1.0]), [0, 0, 0x8000_0000, 0]);
        assert_eq!(bits([0.0, 1e-30, 1e-30]), [0, 1, 0, 0]);
    }

    proptest! {
        #![proptest_config(crate::testing::deterministic_config())]

        #[test]
        fn mad_rounds_once(a: f32, b: f32, c: f32, cancels: bool) {
            let a = if cancels { -(b * c) } else { a };
            let emulated = mad([a, b, c], Rounding::NearestEven);
            let host = b.mul_add(c, a);
            let both_nan = emulated.is_nan() && host.is_nan();
            prop_assert!(emulated.to_bits() == host.to_bits() || both_nan);
        }
    }
}
