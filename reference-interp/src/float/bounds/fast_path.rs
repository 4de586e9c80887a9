//! A short cut to [`FloatOp::bounds`] for nearly all the arithmetic that kernels do: sums and
//! products of `f32` values that are far from overflow and from denormals. There each end of the
//! result comes from one corner of the operands.
//!
//! This code runs once for each lane. It combines bools with `&` and `|`, which do not branch.

use super::FloatBounds;
use crate::float::{FloatFlags, FloatOp, Format, Interval};
use crate::options::FloatRules;

/// Between these magnitudes, no product and no difference of products leaves the normal floats.
const MIN_MAGNITUDE: f64 = 1.0 / (1_u64 << 32) as f64;
const MAX_MAGNITUDE: f64 = (1_u64 << 60) as f64;

/// An operation for which the short cut works.
#[derive(Clone, Copy)]
pub(crate) struct FastPath {
    op: FloatOp,
    fuses: bool,
}

impl FastPath {
    pub fn new(op: FloatOp, format: Format, flags: FloatFlags, rules: &FloatRules) -> Option<Self> {
        let is_arithmetic = matches!(
            op,
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Mad | FloatOp::Fma
        );
        let is_fast_maths = flags.any_zero
            || flags.algebra
            || rules.any_zero
            || rules.unsafe_maths
            || rules.finite_only;
        if !is_arithmetic || format != Format::F32 || is_fast_maths || rules.embedded_profile {
            return None;
        }
        let fuses = flags.fuses || rules.fuses;
        Some(Self { op, fuses })
    }

    /// Gives `None` if these operands need the general method. An operation with two operands
    /// ignores the third.
    #[inline(always)]
    pub fn bounds(self, a: Interval, b: Interval, c: Interval) -> Option<FloatBounds> {
        if !(is_in_range(a) & is_in_range(b) & is_in_range(c)) {
            return None;
        }

        let (result, operands_are_points) = match self.op {
            FloatOp::Add | FloatOp::Sub => {
                let a = a.unrounded(Format::F32);
                let b = b.unrounded(Format::F32);
                (self.sum(a, b), is_point(a) & is_point(b))
            }
            _ => {
                let c = match self.op {
                    FloatOp::Mad => c.unrounded(Format::F32),
                    _ => c,
                };
                (
                    self.product(a, b, c),
                    is_point(a) & is_point(b) & is_point(c),
                )
            }
        };

        // At a zero, signs and flushing come into it.
        let ends_at_zero = result.low == 0.0 || result.high == 0.0;
        if ends_at_zero && !(operands_are_points && is_point(result)) {
            return None;
        }
        if result.low < result.high || result.fusable {
            Some(FloatBounds::Within(result))
        } else {
            Some(FloatBounds::Exact)
        }
    }

    /// The bounds of `Add` or `Sub`.
    #[inline(always)]
    fn sum(self, a: Interval, b: Interval) -> Interval {
        let (low, high) = match self.op {
            FloatOp::Add => (a.low + b.low, a.high + b.high),
            _ => (a.low - b.high, a.high - b.low),
        };
        Interval::between(round(low), round(high))
    }

    /// The bounds of `Mul`, `Fma` or `Mad`.
    #[inline(always)]
    fn product(self, a: Interval, b: Interval, c: Interval) -> Interval {
        let low_low = a.low * b.low;
        let low_high = a.low * b.high;
        let high_low = a.high * b.low;
        let high_high = a.high * b.high;
        let least = lesser(lesser(low_low, low_high), lesser(high_low, high_high));
        let greatest = greater(greater(low_low, low_high), greater(high_low, high_high));

        let low = self.end_of_product(least, c.low, lesser);
        let high = self.end_of_product(greatest, c.high, greater);
        Interval {
            fusable: self.op == FloatOp::Mul && self.fuses && (low != high || low_low != low),
            ..Interval::between(low, high)
        }
    }

    /// One end of the result. `outer` chooses the value that lies further towards that end.
    #[inline(always)]
    fn end_of_product(self, product: f64, addend: f64, outer: fn(f64, f64) -> f64) -> f64 {
        match self.op {
            FloatOp::Mul => round(product),
            FloatOp::Fma => rounded_sum(product, addend),
            _ => {
                let fused = outer(rounded_sum(product, round(addend)), round(product + addend));
                let unfused = round(round(product) + addend);
                outer(fused, unfused)
            }
        }
    }
}

/// Whether an operand is exactly zero, or has two ends of moderate magnitude.
#[inline(always)]
fn is_in_range(operand: Interval) -> bool {
    let is_moderate = |end: f64| (end.abs() >= MIN_MAGNITUDE) & (end.abs() <= MAX_MAGNITUDE);
    let is_zero =
        (operand.low.to_bits() == operand.high.to_bits()) & (operand.low == 0.0) & !operand.fusable;
    !operand.nan & (is_zero | (is_moderate(operand.low) & is_moderate(operand.high)))
}

#[inline(always)]
fn is_point(interval: Interval) -> bool {
    interval.low == interval.high
}

/// Rounds to the nearest `f32`.
#[inline(always)]
fn round(value: f64) -> f64 {
    f64::from(value as f32)
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The sum rounded once, to `f32`. Where the `f64` sum is inexact, it is rounded to odd, which
/// keeps it off a tie.
#[inline(always)]
fn rounded_sum(a: f64, b: f64) -> f64 {
    // This is Knuth's TwoSum, which gives the exact error of an addition.
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);

    let is_inexact = u64::from(error != 0.0);
    let signs_differ = (sum.to_bits() ^ error.to_bits()) >> 63;
    let truncated = sum.to_bits() - (is_inexact & signs_differ);
    round(f64::from_bits(truncated | is_inexact))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Few digits make exact results and ties common.
    fn operand() -> impl Strategy<Value = Interval> {
        let float = || {
            (any::<u32>(), 0..24_u32, 120..135_u32).prop_map(|(bits, cut, exponent)| {
                let sign_and_fraction = (bits >> cut << cut) & 0x807F_FFFF;
                f32::from_bits(sign_and_fraction | (exponent << 23))
            })
        };
        let end = || prop_oneof![8 => float(), 1 => any::<f32>(), 1 => Just(0.0), 1 => Just(-0.0)];
        (end(), end(), 0..4, any::<bool>()).prop_map(|(a, b, width, fusable)| {
            let mut interval = Interval {
                fusable,
                ..Interval::point(a.into())
            };
            interval.include([a, a, a.next_up(), b][width as usize].into());
            interval
        })
    }

    #[test]
    fn the_fast_path_agrees_with_the_general_method() {
        let config = ProptestConfig {
            cases: 200_000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        };
        let ops = prop::sample::select(vec![
            FloatOp::Add,
            FloatOp::Sub,
            FloatOp::Mul,
            FloatOp::Mad,
            FloatOp::Fma,
        ]);
        let inputs = (
            ops,
            [operand(), operand(), operand()],
            any::<bool>(),
            any::<bool>(),
        );
        let taken = std::cell::Cell::new(0);
        proptest!(config, |((op, operands, fuses, flushes_f32) in inputs)| {
            let flags = FloatFlags { fuses, ..FloatFlags::default() };
            let rules = FloatRules { flushes_f32, ..FloatRules::default() };
            let count = if matches!(op, FloatOp::Mad | FloatOp::Fma) { 3 } else { 2 };
            let operands = &operands[..count];

            let fast_path = FastPath::new(op, Format::F32, flags, &rules).unwrap();
            if let Some(bounds) = fast_path.bounds(operands[0], operands[1], operands[count - 1]) {
                taken.set(taken.get() + 1);
                prop_assert_eq!(bounds, op.bounds(Format::F32, flags, &rules, operands));
            }
        });
        assert!(taken.get() > 80_000);
    }
}
