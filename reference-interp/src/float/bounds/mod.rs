//! Every result that the specification allows an operation, given every value that its operands
//! may have.
//!
//! Most functions are monotone in each operand between -1, -0, +0 and 1, so their extremes lie at
//! those points and at the ends of the operands' intervals. The operation is evaluated at each such
//! sample ([`sampling`]), and any other extremes are added ([`extremes`]). Each value is then
//! widened ([`widening`]) by the error that the specification allows ([`accuracy`]). The result may
//! hold floats that no device could give; it never lacks one that a conforming device may give.
//!
//! Operations that give a bool or an integer are in [`discrete`], and sums over a group in
//! [`any_order`]. [`fast_path`] is a short cut for common arithmetic.

mod accuracy;
mod any_order;
mod discrete;
mod dot_product;
mod extremes;
mod fast_path;
mod sampling;
mod widening;

use smallvec::SmallVec;

use accuracy::Accuracy;
pub(crate) use any_order::AnyOrder;
pub(crate) use dot_product::DotProduct;
pub(crate) use fast_path::FastPath;
use widening::Tolerance;

use super::interval::Sum;
use super::{FloatFlags, FloatOp, Format, Interval, Maths, Precision};
use crate::options::FloatRules;

/// Below this, the rounding error of a product may itself underflow.
const LEAST_CHECKABLE_PRODUCT: f64 = 1e-290;

/// The results that a device may give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FloatBounds {
    /// Only the reference's own result.
    Exact,
    Within(Interval),
    /// Nothing useful can be said.
    Open,
}

impl FloatRules {
    fn flushes(&self, format: Format) -> bool {
        match format {
            Format::F16 => self.flushes_f16,
            Format::BF16 => true,
            Format::F32 => self.flushes_f32,
            Format::F64 => self.flushes_f64,
        }
    }

    fn rounds_toward_zero(&self, format: Format) -> bool {
        format == Format::F16 || (format == Format::F32 && self.rounds_f32_toward_zero)
    }

    /// Whether an operation on an infinity or a NaN, or one that gives either, may give anything.
    fn is_finite_only(&self, format: Format) -> bool {
        self.finite_only || (format != Format::F64 && self.lacks_infinities)
    }

    /// Whether a float of this format can change while it is only held in a variable.
    pub(crate) fn changes_variables(&self, format: Format) -> bool {
        format != Format::BF16 && (self.flushes(format) || self.any_zero)
    }

    /// Adds what a float may become while it is only held in a variable.
    pub(crate) fn widen_variable(&self, format: Format, mut value: Interval) -> Interval {
        let may_flush = self.flushes(format) && value.has_denormals(format);
        if may_flush || (self.any_zero && value.contains_zero()) {
            value.include_zeros();
        }
        value
    }
}

/// One operation, with all the liberties that its instruction and its device may take.
struct Operation<'a> {
    op: FloatOp,
    /// The format of the operands.
    format: Format,
    flags: FloatFlags,
    rules: &'a FloatRules,
}

impl FloatOp {
    /// An integer operand is given as a point. The operand of `FromInt` is not looked at.
    pub fn bounds(
        self,
        format: Format,
        flags: FloatFlags,
        rules: &FloatRules,
        operands: &[Interval],
    ) -> FloatBounds {
        if matches!(self, Self::FromInt(_)) {
            return FloatBounds::Exact;
        }
        if rules.is_finite_only(format) && !operands.iter().all(Interval::is_finite) {
            return FloatBounds::Open;
        }

        let flags = FloatFlags {
            fuses: flags.fuses || rules.fuses,
            any_zero: flags.any_zero || rules.any_zero,
            reciprocal: flags.reciprocal || rules.unsafe_maths,
            algebra: flags.algebra || rules.unsafe_maths,
            ..flags
        };
        let operation = Operation {
            op: self,
            format,
            flags,
            rules,
        };
        match self.result_format(format) {
            Some(result_format) => operation.float_bounds(result_format, operands),
            None if operation.has_one_result(operands) => FloatBounds::Exact,
            None => FloatBounds::Open,
        }
    }
}

impl Operation<'_> {
    fn has_reduced_precision(&self) -> bool {
        matches!(self.op, FloatOp::Maths(_, Precision::Reduced))
    }

    /// Whether denormals of this format may become zero.
    fn flushes(&self, format: Format) -> bool {
        let is_kept = format == Format::F16 && self.flags.keeps_half_denormals;
        self.has_reduced_precision() || (self.rules.flushes(format) && !is_kept)
    }

    fn may_flush(&self, operand: &Interval) -> bool {
        self.flushes(self.format) && operand.has_denormals(self.format)
    }

    fn float_bounds(&self, result_format: Format, operands: &[Interval]) -> FloatBounds {
        let operands = self.with_unrounded_products(operands);
        let Some(mut result) = self.result_interval(result_format, &operands) else {
            return FloatBounds::Open;
        };

        if self.flags.algebra {
            if self.may_leave_range_if_regrouped(&operands) {
                return FloatBounds::Open;
            }
            self.widen_for_reassociation(&mut result, &operands);
        }
        self.widen_for_flushed_comparison(&mut result, &operands);
        if result.contains_zero() && self.zero_may_have_either_sign(&operands) {
            result.include_zeros();
        }
        // A compiler may make a plain product of a multiply-add that adds zero.
        let is_product = match self.op {
            FloatOp::Fma | FloatOp::Mad => operands[2].low == 0.0 && operands[2].high == 0.0,
            FloatOp::Mul => true,
            _ => false,
        };
        if is_product {
            result.fusable =
                self.flags.fuses && (result.is_wide() || !is_exact_product(&operands, result.low));
        } else if self.op == FloatOp::Negate {
            result.fusable = operands[0].fusable;
            result.sum = operands[0].sum;
        }

        if self.rules.is_finite_only(result_format) && !result.is_finite() {
            FloatBounds::Open
        } else if result.is_wide() || result.nan || result.fusable || result.sum != Sum::default() {
            FloatBounds::Within(result)
        } else {
            FloatBounds::Exact
        }
    }

    /// Widens each operand that this operation may take from a multiplication before rounding.
    fn with_unrounded_products(&self, operands: &[Interval]) -> SmallVec<[Interval; 4]> {
        let fusing_positions = match self.op {
            FloatOp::Add | FloatOp::Sub => 0..2,
            FloatOp::Mad => 2..3,
            // These start with a subtraction, which a compiler sees once it has inlined them.
            FloatOp::Maths(
                Maths::Distance
                | Maths::Fdim
                | Maths::Mix
                | Maths::SmoothStep
                | Maths::Fract
                | Maths::ModfFraction,
                _,
            ) => 0..operands.len(),
            FloatOp::Convert { to, .. } if to.bits() > self.format.bits() => 0..1,
            _ => 0..0,
        };
        let mut operands = SmallVec::<[Interval; 4]>::from_slice(operands);
        for operand in &mut operands[fusing_positions] {
            *operand = operand.unrounded(self.format);
        }
        operands
    }

    /// A minimum or a maximum may compare two denormals as equal zeros, and then give either of them
    /// as it was.
    fn widen_for_flushed_comparison(&self, result: &mut Interval, operands: &[Interval]) {
        let selects = matches!(
            self.op,
            FloatOp::Maths(Maths::Fmin | Maths::Fmax | Maths::MinMag | Maths::MaxMag, _)
        );
        let may_be_zero = |operand: &Interval| operand.contains_zero() || self.may_flush(operand);
        if !selects || !operands.iter().all(may_be_zero) {
            return;
        }
        let normal = self.format.least_normal();
        for operand in operands.iter().filter(|operand| self.may_flush(operand)) {
            result.include(operand.low.max(-normal));
            result.include(operand.high.min(normal));
        }
    }

    fn zero_may_have_either_sign(&self, operands: &[Interval]) -> bool {
        let reaches_zero = |operand: &Interval| operand.low <= 0.0 && operand.high >= 0.0;
        match self.op {
            _ if self.flags.any_zero => true,
            FloatOp::Maths(Maths::Fmin | Maths::Fmax | Maths::MinMag | Maths::MaxMag, _) => {
                operands.iter().all(reaches_zero)
            }
            // Conformant runtimes differ in the sign of tanpi's zeros.
            FloatOp::Maths(Maths::TanPi, _) => true,
            _ => false,
        }
    }

    /// Gives `None` if the function cannot be bounded on these operands.
    fn result_interval(&self, result_format: Format, operands: &[Interval]) -> Option<Interval> {
        let (function, accuracy) = match self.op {
            FloatOp::Maths(function, precision) => {
                let accuracy = function.accuracy(precision, result_format, self.rules, operands);
                (Some(function), accuracy)
            }
            FloatOp::Div => (Some(Maths::Divide), self.division_accuracy(operands)),
            FloatOp::Mad if self.rules.embedded_profile => (None, Accuracy::Unbounded),
            // An `f64` does not always show on which side of a float the true result lies.
            FloatOp::Add | FloatOp::Sub | FloatOp::Fma | FloatOp::Mad
                if self.format == Format::F32 && self.rules.rounds_f32_toward_zero =>
            {
                (None, Accuracy::Ulps(1.0))
            }
            _ => (None, Accuracy::CorrectlyRounded),
        };
        if accuracy == Accuracy::Unbounded {
            return Some(Interval::ANYTHING);
        }

        let has_wide_operand = operands.iter().any(Interval::is_wide);
        let tolerance = Tolerance {
            accuracy,
            reference_ulps: function.map_or(0.0, |f| f.reference_ulps(operands.len())),
            has_wide_operand,
        };
        let mut result = Interval::EMPTY;
        let mut include = |sample: &[f64], value: f64| {
            let is_prescribed = !has_wide_operand
                && function.is_some_and(|function| self.is_prescribed(function, sample, value));
            let mut tolerance = tolerance;
            if is_prescribed {
                tolerance.accuracy = Accuracy::CorrectlyRounded;
            }
            let allowed = self.widen_value(result_format, value, tolerance);
            result.include(allowed.low);
            result.include(allowed.high);
        };

        if has_wide_operand && let Some(function) = function {
            for value in extremes::between_samples(function, operands)? {
                include(&[], value);
            }
            // The extremes of a dot product are known in full, so it needs no samples.
            if function == Maths::Dot {
                return Some(result);
            }
        }
        let is_complete = self.for_each_sample(operands, &mut |sample| {
            self.evaluate(sample, &mut |value| include(sample, value));
        });
        is_complete.then_some(result)
    }

    /// Whether a device must give exactly this value, as one of the specification's edge cases.
    fn is_prescribed(&self, function: Maths, sample: &[f64], value: f64) -> bool {
        if self.rules.unsafe_maths || self.has_reduced_precision() {
            return false;
        }
        // Conformant runtimes miss by an ULP the 1 that C prescribes for tanh at infinity.
        if function == Maths::Tanh && value.abs() == 1.0 {
            return false;
        }
        function.is_edge_case(sample, value)
    }

    fn division_accuracy(&self, operands: &[Interval]) -> Accuracy {
        let accuracy = Maths::Divide.accuracy(Precision::Full, self.format, self.rules, operands);
        if !self.flags.reciprocal {
            return accuracy;
        }

        let divisor = operands[1];
        let least_normal = self.format.least_normal();
        let has_normal_reciprocal = divisor.low.abs().min(divisor.high.abs()) >= least_normal
            && divisor.magnitude() * least_normal <= 1.0;
        // The reciprocal's error counts double where the quotient lies higher in its binade, and
        // the product is rounded too.
        match accuracy {
            _ if !has_normal_reciprocal => Accuracy::Unbounded,
            Accuracy::Ulps(ulps) => Accuracy::Ulps(2.0 * ulps + 0.5),
            Accuracy::CorrectlyRounded => Accuracy::Ulps(1.5),
            other => other,
        }
    }
}

/// Whether rounding has lost nothing of the product of two single values.
fn is_exact_product(operands: &[Interval], product: f64) -> bool {
    let a = operands[0].low;
    let b = operands[1].low;
    if a == 0.0 || b == 0.0 {
        return true;
    }
    a.mul_add(b, -product) == 0.0 && product.abs() > LEAST_CHECKABLE_PRODUCT
}
