//! A short cut to [`FloatOp::leeway`] for nearly all the arithmetic that kernels do: sums and products of `f32` values that
//! are far from overflow and from denormals. There each end of the result comes from one corner of the operands.

use super::{FloatBounds, FloatFlags, FloatOp, Format, Interval};
use crate::options::FloatRules;

/// Between these, no product and no difference of products leaves the normal floats.
const LEAST: f64 = 1.0 / (1_u64 << 32) as f64;
const MOST: f64 = (1_u64 << 60) as f64;

#[derive(Clone, Copy)]
pub(crate) struct Ordinary {
    op: FloatOp,
    fuses: bool,
}

impl Ordinary {
    pub fn of(op: FloatOp, format: Format, flags: FloatFlags, rules: &FloatRules) -> Option<Self> {
        let is_arithmetic = matches!(
            op,
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Mad | FloatOp::Fma
        );
        let is_loose = flags.any_zero
            || flags.algebra
            || rules.any_zero
            || rules.unsafe_maths
            || rules.finite_only;
        (is_arithmetic && format == Format::F32 && !is_loose).then_some(Self {
            op,
            fuses: flags.fuses || rules.fuses,
        })
    }

    /// `None` if the operands are not ordinary. An operation with two ignores the third.
    #[inline(always)]
    pub fn leeway(self, a: Interval, b: Interval, c: Interval) -> Option<FloatBounds> {
        if !(is_ordinary(a) & is_ordinary(b) & is_ordinary(c)) {
            return None;
        }
        let round = |value: f64| f64::from(value as f32);
        let (result, has_one_sample) = match self.op {
            FloatOp::Add | FloatOp::Sub => {
                let (a, b) = (a.unrounded(Format::F32), b.unrounded(Format::F32));
                let (low, high) = if self.op == FloatOp::Add {
                    (a.low + b.low, a.high + b.high)
                } else {
                    (a.low - b.high, a.high - b.low)
                };
                (
                    Interval::between(round(low), round(high)),
                    (a.low == a.high) & (b.low == b.high),
                )
            }
            _ => {
                let corners = [
                    a.low * b.low,
                    a.low * b.high,
                    a.high * b.low,
                    a.high * b.high,
                ];
                let low = lesser(
                    lesser(corners[0], corners[1]),
                    lesser(corners[2], corners[3]),
                );
                let high = greater(
                    greater(corners[0], corners[1]),
                    greater(corners[2], corners[3]),
                );
                let c = if self.op == FloatOp::Mad {
                    c.unrounded(Format::F32)
                } else {
                    c
                };
                let end = |product: f64, addend: f64, outer: fn(f64, f64) -> f64| match self.op {
                    FloatOp::Mul => round(product),
                    FloatOp::Fma => rounded_sum(product, addend),
                    _ => outer(
                        outer(rounded_sum(product, round(addend)), round(product + addend)),
                        round(round(product) + addend),
                    ),
                };
                let mut result =
                    Interval::between(end(low, c.low, lesser), end(high, c.high, greater));
                result.fusable = self.op == FloatOp::Mul
                    && self.fuses
                    && (result.low != result.high || corners[0] != result.low);
                (
                    result,
                    (a.low == a.high) & (b.low == b.high) & (c.low == c.high),
                )
            }
        };
        // At a zero, signs and flushing come into it.
        if (result.low == 0.0 || result.high == 0.0)
            && !(has_one_sample && result.low == result.high)
        {
            return None;
        }
        Some(if result.low < result.high || result.fusable {
            FloatBounds::Within(result)
        } else {
            FloatBounds::None
        })
    }
}

#[inline(always)]
fn is_ordinary(operand: Interval) -> bool {
    let is_moderate = |end: f64| (end.abs() >= LEAST) & (end.abs() <= MOST);
    let is_zero =
        (operand.low.to_bits() == operand.high.to_bits()) & (operand.low == 0.0) & !operand.fusable;
    !operand.nan & (is_zero | is_moderate(operand.low) & is_moderate(operand.high))
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The sum rounded once, to `f32`. Where the `f64` sum is inexact, making its last bit odd keeps it off a tie.
#[inline(always)]
fn rounded_sum(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let (bits, is_inexact) = (sum.to_bits(), u64::from(error != 0.0));
    let truncated = bits - (is_inexact & (bits ^ error.to_bits()) >> 63);
    f64::from(f64::from_bits(truncated | is_inexact) as f32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Few digits make exact results and ties common.
    fn operand() -> impl Strategy<Value = Interval> {
        let float = || {
            (any::<u32>(), 0..24_u32, 120..135_u32).prop_map(|(bits, cut, exponent)| {
                f32::from_bits(bits >> cut << cut & 0x807F_FFFF | exponent << 23)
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
    fn the_short_cut_gives_what_the_long_way_does() {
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
        let taken = std::cell::Cell::new(0);
        proptest!(config, |(op in ops, operands in [operand(), operand(), operand()], fuses: bool, flushes_f32: bool)| {
            let (flags, rules) = (FloatFlags { fuses, ..FloatFlags::default() }, FloatRules { flushes_f32, ..FloatRules::default() });
            let operands = &operands[..if matches!(op, FloatOp::Mad | FloatOp::Fma) { 3 } else { 2 }];
            let ordinary = Ordinary::of(op, Format::F32, flags, &rules).unwrap();
            if let Some(leeway) = ordinary.leeway(operands[0], operands[1], operands[operands.len() - 1]) {
                taken.set(taken.get() + 1);
                prop_assert_eq!(leeway, op.leeway(Format::F32, flags, &rules, operands));
            }
        });
        assert!(taken.get() > 80_000);
    }
}
