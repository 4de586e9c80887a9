//! Widens a true result by the errors that a device may make: rounding, inaccuracy, flushing of
//! denormals and reassociation.

use super::{Accuracy, Operation};
use crate::float::interval::Sum;
use crate::float::{FloatOp, Format, Interval, Rounding};

/// The position of the exponent in an `f64`.
const EXPONENT_SHIFT: u32 = 52;

/// How far a device's result may lie from the value that the reference has computed.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    pub accuracy: Accuracy,
    /// The error of the reference's own value, in ULPs of an `f64`.
    pub reference_ulps: f64,
    /// The value stands for a range of results, as some operand has more than one value.
    pub has_wide_operand: bool,
}

impl Tolerance {
    pub const ROUNDING_ONLY: Self = Self {
        accuracy: Accuracy::CorrectlyRounded,
        reference_ulps: 0.0,
        has_wide_operand: false,
    };

    /// The largest absolute error around `value`, apart from that of correct rounding.
    fn error_at(self, format: Format, value: f64) -> f64 {
        let reference_error = self.reference_ulps * Format::F64.ulp(value);
        match self.accuracy {
            Accuracy::Ulps(ulps) => {
                // The true result may lie just past a power of two, where ULPs are twice as large.
                let mut magnitude = value.abs();
                if self.has_wide_operand {
                    magnitude += 2.0 * ulps * format.ulp(value);
                }
                if format == Format::F64 {
                    magnitude += reference_error;
                }
                ulps * format.ulp(magnitude) + reference_error
            }
            Accuracy::Absolute(error) => error + reference_error,
            Accuracy::CorrectlyRounded | Accuracy::Unbounded => 0.0,
        }
    }
}

/// One side of an addition whose terms the compiler may add in any order.
struct Addend {
    terms: f64,
    /// The largest magnitude of any partial sum.
    magnitude: f64,
}

impl Addend {
    fn of(operand: &Interval) -> Self {
        let largest_on_the_way = f64::from_bits(u64::from(operand.sum.exponent) << EXPONENT_SHIFT);
        Self {
            terms: f64::from(operand.sum.additions) + 1.0,
            magnitude: operand.magnitude().max(largest_on_the_way),
        }
    }
}

impl Operation<'_> {
    /// The floats of `format` that may stand for `value`. If `value` is NaN, so are both ends.
    pub(super) fn widen_value(&self, format: Format, value: f64, tolerance: Tolerance) -> Interval {
        let rounding = match self.op {
            FloatOp::Convert { rounding, .. } => rounding,
            _ => Rounding::Nearest,
        };
        let rounded = format.rounded(value, rounding);
        let mut allowed = Interval::between(rounded, rounded);
        if value.is_nan() {
            return allowed;
        }

        if self.rules.rounds_toward_zero(format) && !matches!(self.op, FloatOp::Convert { .. }) {
            allowed.include(format.rounded(value, Rounding::TowardZero));
        }

        let error = tolerance.error_at(format, value);
        if error > 0.0 {
            // An f64 that overflowed may truly lie just past the largest one.
            let centre = match format {
                Format::F64 => value.clamp(f64::MIN, f64::MAX),
                _ => value,
            };
            include_range(&mut allowed, format, centre - error, centre + error);
        }

        let underflows = value != 0.0 && value.abs() < format.least_normal();
        if self.flushes(format) && (allowed.has_denormals(format) || underflows) {
            allowed.include_zeros();
        }
        allowed
    }

    /// Whether the same sum or product may overflow or underflow in one order and not in another.
    pub(super) fn may_leave_range_if_regrouped(&self, operands: &[Interval]) -> bool {
        let format = self.format;
        match (self.op, operands) {
            (FloatOp::Add | FloatOp::Sub, [a, b]) => {
                let (a, b) = (Addend::of(a), Addend::of(b));
                let terms = a.terms + b.terms;
                terms > 2.0 && 2.0 * terms * a.magnitude.max(b.magnitude) >= format.largest()
            }
            // The other factors of the product are not known here, so each must leave them half of
            // the exponent's range. Halves have too little of it to spare.
            (FloatOp::Mul, _) if format != Format::F16 => {
                let moderate = format.least_normal().sqrt()..format.largest().sqrt();
                let is_extreme = |factor: &Interval| {
                    factor.magnitude() > 0.0 && !moderate.contains(&factor.magnitude())
                };
                operands.iter().any(is_extreme)
            }
            _ => false,
        }
    }

    /// Leaves room for the same sum or product, worked out in another order.
    pub(super) fn widen_for_reassociation(&self, result: &mut Interval, operands: &[Interval]) {
        if !result.has_numbers() {
            return;
        }

        let format = self.format;
        let result_ulp = format.ulp(result.magnitude());
        let (a, b) = match (self.op, operands) {
            (FloatOp::Add | FloatOp::Sub, [a, b]) => (Addend::of(a), Addend::of(b)),
            (FloatOp::Mad | FloatOp::Fma, [a, b, c]) => {
                let product = Addend {
                    terms: 2.0,
                    magnitude: a.magnitude() * b.magnitude(),
                };
                (product, Addend::of(c))
            }
            (FloatOp::Mul | FloatOp::Div, _) => return widen_by(result, format, 2.0 * result_ulp),
            _ => return,
        };

        // Each term of one side might have been rounded into a total that held the other side.
        let error =
            a.terms * format.ulp(b.magnitude) + b.terms * format.ulp(a.magnitude) + result_ulp;
        let magnitude = a.magnitude.max(b.magnitude).min(f64::MAX);
        result.sum = Sum {
            additions: (a.terms + b.terms - 1.0) as u16,
            exponent: (magnitude.to_bits() >> EXPONENT_SHIFT) as u16,
        };
        widen_by(result, format, error);
    }
}

pub(super) fn widen_by(interval: &mut Interval, format: Format, error: f64) {
    let low = interval.low - error;
    let high = interval.high + error;
    include_range(interval, format, low, high);
}

/// Adds the floats from `low` to `high`. Infinity counts as the value after the largest finite one.
fn include_range(interval: &mut Interval, format: Format, low: f64, high: f64) {
    let overflow = format.largest() + format.ulp(f64::MAX);
    let round_inward = |end: f64, rounding| {
        if end.abs() >= overflow {
            end * f64::INFINITY
        } else {
            format.rounded(end, rounding)
        }
    };
    let low = round_inward(low, Rounding::Up);
    let high = round_inward(high, Rounding::Down);
    if low <= high {
        // A range that ends at zero holds both zeros.
        interval.include(if low == 0.0 { -0.0 } else { low });
        interval.include(if high == 0.0 { 0.0 } else { high });
    }
}
