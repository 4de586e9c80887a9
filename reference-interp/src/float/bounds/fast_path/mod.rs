//! A short cut to [`FloatOp::bounds`], for whole rows of `f32` or `f64` at once. It covers nearly
//! all that kernels do, on values that are far from overflow and from denormals. There each end of
//! a result comes from one corner of the operands. Any other lane is left unknown.
//!
//! This code runs once for each lane. It combines bools with `&` and `|`, which do not branch.

mod arithmetic;
mod functions;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::functions::Function;
use super::Accuracy;
use crate::float::{
    Ends, FloatFlags, FloatOp, Format, Integer, Interval, IntervalLanes, IntervalRow, Maths,
    Precision, Rounding, with_constant_format,
};
use crate::options::FloatRules;
use crate::simd::Simd;

const SIGN: u64 = 1 << 63;

/// An operation for which the short cut works.
#[derive(Clone, Copy)]
pub(crate) struct FastPath {
    op: FloatOp,
    format: Format,
    fuses: bool,
    /// The error that a division or a function may have, unless it is correctly rounded.
    ulps: Option<f64>,
}

impl FastPath {
    pub fn new(op: FloatOp, format: Format, flags: FloatFlags, rules: &FloatRules) -> Option<Self> {
        let is_fast_maths = flags.any_zero
            || flags.algebra
            || flags.reciprocal
            || rules.any_zero
            || rules.unsafe_maths
            || rules.finite_only;
        if !format.is_native() || is_fast_maths || rules.embedded_profile {
            return None;
        }

        let ulps_of = |function: Maths| match function.accuracy(
            Precision::Full,
            format,
            rules,
            &[Interval::ANYTHING; 2],
        ) {
            Accuracy::Ulps(ulps) => Some(ulps),
            _ => None,
        };
        let ulps = match op {
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Mad | FloatOp::Fma => None,
            FloatOp::Negate | FloatOp::Abs | FloatOp::Compare(_) => None,
            FloatOp::Maths(Maths::Fmin | Maths::Fmax, Precision::Full) => None,
            FloatOp::Convert {
                to,
                rounding: Rounding::Nearest,
            } if to.is_native() => None,
            FloatOp::ToInt(Integer {
                rounding: Rounding::TowardZero,
                ..
            })
            | FloatOp::Exceeds(Integer {
                rounding: Rounding::TowardZero,
                ..
            }) => None,
            FloatOp::Div => ulps_of(Maths::Divide),
            FloatOp::Maths(function, Precision::Full) if Function::covers(function) => {
                ulps_of(function)
            }
            _ => return None,
        };
        Some(Self {
            op,
            format,
            fuses: flags.fuses || rules.fuses,
            ulps,
        })
    }

    /// Sets the lanes of the span to the bounds of their results. A bool or an integer that is
    /// certain gets some point. An operation with fewer than three operands ignores the rest.
    pub fn apply(
        self,
        simd: Simd,
        out: &mut IntervalRow,
        span: Range<usize>,
        rows: [&IntervalRow; 3],
    ) {
        match self.op {
            FloatOp::Maths(function, _) if Function::covers(function) => {
                let function = Function {
                    function,
                    format: self.format,
                    ulps: self.ulps,
                };
                function.apply(simd, out, span, rows[0]);
            }
            _ => simd.run(
                #[inline(always)]
                || {
                    let [a, b, c] = rows;
                    let operands = [
                        a.lanes(span.clone()),
                        b.lanes(span.clone()),
                        c.lanes(span.clone()),
                    ];
                    let format = self.format;
                    with_constant_format!(
                        format,
                        self.apply_arithmetic(format, out, span, operands)
                    );
                },
            ),
        }
    }

    #[inline(always)]
    fn apply_arithmetic(
        self,
        format: Format,
        out: &mut IntervalRow,
        span: Range<usize>,
        [first, second, third]: [IntervalLanes; 3],
    ) {
        use self::arithmetic::*;
        macro_rules! map_lanes {
            (|$a:pat_param, $b:pat_param, $c:pat_param| $result:expr) => {
                out.fill(
                    span,
                    #[inline(always)]
                    |lane| {
                        let ($a, $b, $c) = (first.get(lane), second.get(lane), third.get(lane));
                        $result
                    },
                )
            };
        }
        match self.op {
            FloatOp::Add => map_lanes!(|a, b, _| sum(format, a, b)),
            FloatOp::Sub => map_lanes!(|a, b, _| sum(format, a, negated(b))),
            FloatOp::Mul => map_lanes!(|a, b, _| product(format, a, b, self.fuses)),
            FloatOp::Fma => {
                map_lanes!(|a, b, c| multiply_add(format, a, b, c, Fusion::Always, self.fuses))
            }
            FloatOp::Mad => {
                map_lanes!(|a, b, c| multiply_add(format, a, b, c, Fusion::Optional, self.fuses))
            }
            FloatOp::Div => match self.ulps {
                Some(ulps) => map_lanes!(|a, b, _| quotient(format, a, b, Some(ulps))),
                None => map_lanes!(|a, b, _| quotient(format, a, b, None)),
            },
            FloatOp::Negate => map_lanes!(|a, _, _| negated(a).only_if(is_regular(format, a))),
            FloatOp::Abs => map_lanes!(|a, _, _| absolute(format, a)),
            FloatOp::Maths(Maths::Fmax, _) => map_lanes!(|a, b, _| maximum(format, a, b)),
            FloatOp::Maths(..) => {
                map_lanes!(|a, b, _| negated(maximum(format, negated(a), negated(b))));
            }
            FloatOp::Compare(relations) => {
                map_lanes!(|a, b, _| comparison(format, relations, a, b))
            }
            FloatOp::Convert { to, .. } if to == format => {
                map_lanes!(|a, _, _| conversion(format, format, a));
            }
            FloatOp::Convert { .. } => {
                let to = if format == Format::F32 {
                    Format::F64
                } else {
                    Format::F32
                };
                map_lanes!(|a, _, _| conversion(format, to, a));
            }
            _ => map_lanes!(|a, _, _| Ends::point(0.0).only_if(a.low.trunc() == a.high.trunc())),
        }
    }
}

/// The least and the greatest magnitude of a *moderate* value. A multiply-add whose product and
/// addend are moderate cannot underflow to zero.
#[inline(always)]
fn moderate_magnitudes(format: Format) -> (f64, f64) {
    let power_of_two = |exponent: i64| f64::from_bits(((1023 + exponent) as u64) << 52);
    match format {
        Format::F32 => (power_of_two(-96), power_of_two(120)),
        _ => (power_of_two(-900), power_of_two(1000)),
    }
}

#[inline(always)]
fn is_moderate(format: Format, ends: Ends) -> bool {
    let (least, greatest) = moderate_magnitudes(format);
    let is_moderate = |end: f64| (end.abs() >= least) & (end.abs() <= greatest);
    is_moderate(ends.low) & is_moderate(ends.high)
}

/// Whether the value is a zero of either sign.
#[inline(always)]
fn is_zero(ends: Ends) -> bool {
    (ends.low == 0.0) & (ends.high == 0.0)
}

/// Whether flushing and overflow cannot matter to a value. With zero at just one end, they could.
#[inline(always)]
fn is_regular(format: Format, ends: Ends) -> bool {
    is_moderate(format, ends) | is_zero(ends)
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Rounds to the nearest value of the format.
#[inline(always)]
fn round(format: Format, value: f64) -> f64 {
    match format {
        Format::F32 => f64::from(value as f32),
        _ => value,
    }
}

/// Does as [`Format::ulp`] for a moderate value.
#[inline(always)]
fn ulp(format: Format, value: f64) -> f64 {
    let power_of_two = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    power_of_two / (1_u64 << format.fraction_bits()) as f64
}

/// How far a device's result may lie from a value that the reference has computed.
#[derive(Clone, Copy)]
struct Tolerance {
    ulps: f64,
    /// The error of the reference's own value, in ULPs of an `f64`.
    reference_ulps: f64,
    /// The reference's value may lie on the wrong side of a power of two.
    is_approximate: bool,
}

impl Tolerance {
    /// Widens the results at two moderate corners, as the general method widens each sample.
    #[inline(always)]
    fn widen(self, format: Format, [a, b]: [f64; 2], has_wide_operand: bool) -> Ends {
        let error_a = self.error_at(format, a, has_wide_operand);
        let error_b = self.error_at(format, b, has_wide_operand);
        let low = lesser(a - error_a, b - error_b);
        let high = greater(a + error_a, b + error_b);
        let widened = Ends::between(-round_down(format, -low), round_down(format, high));
        let is_in_doubt = !has_wide_operand & self.may_reach_power_of_two(a);
        widened.only_if(is_moderate(format, Ends::between(a, b)) & !is_in_doubt)
    }

    /// Whether an approximation leaves open which of two sizes of ULP applies.
    #[inline(always)]
    fn may_reach_power_of_two(self, value: f64) -> bool {
        let unit = ulp(Format::F64, value);
        let furthest = value.abs() + self.reference_ulps * unit;
        self.is_approximate & (ulp(Format::F64, furthest) != unit)
    }

    #[inline(always)]
    fn error_at(self, format: Format, value: f64, has_wide_operand: bool) -> f64 {
        let reference_error = self.reference_ulps * ulp(Format::F64, value);
        let spread = if has_wide_operand {
            2.0 * self.ulps
        } else {
            0.0
        };
        let mut magnitude = value.abs() + spread * ulp(format, value);
        if self.is_approximate | (format == Format::F64) {
            magnitude += reference_error;
        }
        self.ulps * ulp(format, magnitude) + reference_error
    }
}

/// Rounds a moderate value towards negative infinity.
#[inline(always)]
fn round_down(format: Format, value: f64) -> f64 {
    let lost_bits = (1 << (Format::F64.fraction_bits() - format.fraction_bits())) - 1;
    let carry = if value < 0.0 { lost_bits } else { 0 };
    f64::from_bits(value.to_bits().wrapping_add(carry) & !lost_bits)
}
