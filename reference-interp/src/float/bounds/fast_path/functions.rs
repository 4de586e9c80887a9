//! The bounds of the functions of one operand that are monotone, and of the sine and the cosine.

use std::ops::Range;

use super::{Tolerance, is_moderate, is_regular, is_zero, round};
use crate::float::approximations::{RELATIVE_ERROR, turned_sin, with_approximation};
use crate::float::double_double::with_double_double;
use crate::float::{Ends, Format, IntervalRow, Maths, with_constant_format};
use crate::simd::Simd;

#[derive(Clone, Copy)]
pub struct Function {
    pub function: Maths,
    pub format: Format,
    /// The error that the function may have, unless it is correctly rounded.
    pub ulps: Option<f64>,
}

impl Function {
    pub fn covers(function: Maths) -> bool {
        use Maths::*;
        matches!(
            function,
            Sqrt | Rsqrt
                | Cbrt
                | Floor
                | Sin
                | Cos
                | Exp
                | Exp2
                | Exp10
                | Expm1
                | Log
                | Log2
                | Log10
                | Log1p
                | Tanh
                | Sinh
                | Asinh
                | Atan
                | Asin
                | Acos
                | Erf
        )
    }

    pub fn apply(
        self,
        simd: Simd,
        out: &mut IntervalRow,
        span: Range<usize>,
        operand: &IntervalRow,
    ) {
        let is_approximate = simd.run(
            #[inline(always)]
            || self.evaluate_at_ends(out, span.clone(), operand),
        );
        if matches!(self.function, Maths::Sin | Maths::Cos) {
            simd.run(
                #[inline(always)]
                || self.add_extremes(out, span.clone(), operand),
            );
        }
        simd.run(
            #[inline(always)]
            || {
                let format = self.format;
                with_constant_format!(format, {
                    self.widen(format, is_approximate, out, span, operand);
                });
            },
        );
    }

    /// Puts the function's values at the operand's ends into `out`, whichever is the lower. Returns
    /// whether they are approximations.
    #[inline(always)]
    fn evaluate_at_ends(
        self,
        out: &mut IntervalRow,
        span: Range<usize>,
        operand: &IntervalRow,
    ) -> bool {
        let lanes = operand.lanes(span.clone());
        macro_rules! evaluate {
            ($function:expr) => {
                out.fill(
                    span.clone(),
                    #[inline(always)]
                    |lane| {
                        Ends::between(
                            $function(lanes.get(lane).low),
                            $function(lanes.get(lane).high),
                        )
                    },
                )
            };
        }
        if self.format == Format::F32 && with_approximation!(self.function, |at| evaluate!(at)) {
            return true;
        }
        match (self.function.of_library(), self.function) {
            (Some(function), _) => {
                let has_most_ends = with_double_double!(self.function, |at| evaluate!(at));
                if !has_most_ends {
                    out.fill(span.clone(), |_| Ends::UNKNOWN);
                }
                call_at_missing_ends(function, out, span, operand);
            }
            (None, Maths::Floor) => evaluate!(f64::floor),
            (None, _) => evaluate!(f64::sqrt),
        }
        false
    }

    /// Where a sine or a cosine turns within a short interval, it reaches 1 or -1.
    #[inline(always)]
    fn add_extremes(self, out: &mut IntervalRow, span: Range<usize>, operand: &IntervalRow) {
        let operand = operand.lanes(span.clone());
        let quarter_turns = if self.function == Maths::Sin { 1 } else { 2 };
        out.update(
            span,
            #[inline(always)]
            |lane, values| {
                let x = operand.get(lane);
                let slopes = turned_sin(x.low, quarter_turns) * turned_sin(x.high, quarter_turns);
                let furthest = if values.low.abs() < values.high.abs() {
                    values.low
                } else {
                    values.high
                };
                let turning = Ends::between(furthest, 1f64.copysign(furthest));
                let is_known = (x.high - x.low < 1.0) & !slopes.is_nan();
                Ends::select(x.is_wide() & (slopes <= 0.0), turning, values).only_if(is_known)
            },
        );
    }

    #[inline(always)]
    fn widen(
        self,
        format: Format,
        is_approximate: bool,
        out: &mut IntervalRow,
        span: Range<usize>,
        operand: &IntervalRow,
    ) {
        let operand = operand.lanes(span.clone());
        let Some(ulps) = self.ulps else {
            // Only functions that never fall are correctly rounded.
            return out.update(
                span,
                #[inline(always)]
                |lane, values| {
                    let result =
                        Ends::between(round(format, values.low), round(format, values.high));
                    let is_known =
                        is_regular(format, operand.get(lane)) & is_regular(format, result);
                    result.only_if(is_known)
                },
            );
        };

        let tolerance = Tolerance {
            ulps,
            reference_ulps: if is_approximate {
                2.0 * RELATIVE_ERROR / f64::EPSILON
            } else {
                1.0
            },
            is_approximate,
        };
        out.update(
            span,
            #[inline(always)]
            |lane, values| {
                let x = operand.get(lane);
                let widened = tolerance.widen(format, [values.low, values.high], x.is_wide());
                // These are the specification's edge cases, such as exp(0) and log(1).
                let at_zero = is_zero(x) & ((values.low == 0.0) | (values.low == 1.0));
                let at_one = (x.low == 1.0) & (values.low == 0.0);
                let is_prescribed = (at_zero | at_one) & !x.is_wide();
                Ends::select(is_prescribed, values, widened)
                    .only_if(is_zero(x) | is_moderate(format, x))
            },
        );
    }
}

/// Calls the function for the lanes of `out` that have a NaN at either end.
#[inline(never)]
fn call_at_missing_ends(
    function: fn(f64) -> f64,
    out: &mut IntervalRow,
    span: Range<usize>,
    operand: &IntervalRow,
) {
    for lane in span {
        let known = out.get(lane);
        if !known.low.is_nan() && !known.high.is_nan() {
            continue;
        }
        let x = operand.get(lane);
        let at_low = function(x.low);
        let at_high = if x.is_wide() {
            function(x.high)
        } else {
            at_low
        };
        out.set(lane, Ends::between(at_low, at_high));
    }
}
