//! Every result that the specification allows an operation, given every value that its operands may have.
//!
//! Most functions are monotone in each operand between -1, -0, +0 and 1, so their extremes lie at those points and at
//! the ends of the operands' intervals. Each such sample is widened by the function's [`Accuracy`]. The result may hold
//! floats that no device could give; it never lacks one that a conforming device may give.

use std::f64::consts::PI;

use smallvec::SmallVec;

use super::accuracy::Accuracy;
use super::exact::fused;
use super::interval::Sum;
use super::{Class, FloatFlags, FloatOp, Format, Interval, Maths, Precision, Relations, Rounding};
use crate::options::FloatRules;

/// Beyond this many combinations of samples, the result is left open.
const MAX_SAMPLES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FloatBounds {
    /// Only the reference's own result.
    None,
    Within(Interval),
    /// Nothing useful can be said.
    Open,
}

type Operands = SmallVec<[Interval; 4]>;

impl FloatRules {
    fn flushes(&self, format: Format) -> bool {
        match format {
            Format::F16 => self.flushes_f16,
            Format::BF16 => true,
            Format::F32 => self.flushes_f32,
            Format::F64 => self.flushes_f64,
        }
    }
}

/// One operation, with all that its instruction and its device may do.
struct Allowance<'a> {
    op: FloatOp,
    format: Format,
    flags: FloatFlags,
    rules: &'a FloatRules,
}

impl FloatOp {
    /// An integer operand is given as a point. The operand of `FromInt` is not looked at.
    pub fn leeway(
        self,
        format: Format,
        flags: FloatFlags,
        rules: &FloatRules,
        operands: &[Interval],
    ) -> FloatBounds {
        let flags = FloatFlags {
            fuses: flags.fuses || rules.fuses,
            any_zero: flags.any_zero || rules.any_zero,
            reciprocal: flags.reciprocal || rules.unsafe_maths,
            algebra: flags.algebra || rules.unsafe_maths,
            ..flags
        };
        let allowance = Allowance {
            op: self,
            format,
            flags,
            rules,
        };
        match (self, self.result_format(format)) {
            (Self::FromInt(_), _) => FloatBounds::None,
            _ if rules.finite_only && !operands.iter().all(Interval::is_finite) => {
                FloatBounds::Open
            }
            (_, Some(to)) => allowance.float(to, operands),
            (_, None) if allowance.is_decided(operands) => FloatBounds::None,
            (_, None) => FloatBounds::Open,
        }
    }
}

impl Allowance<'_> {
    fn flushes(&self, format: Format) -> bool {
        let is_reduced = matches!(self.op, FloatOp::Maths(_, Precision::Reduced));
        is_reduced || self.rules.flushes(format) && !self.flags.keeps_denormals
    }

    /// Whether a bool or an integer has only one possible value.
    fn is_decided(&self, operands: &[Interval]) -> bool {
        match self.op {
            FloatOp::Compare(relations) => return self.comparison_is_decided(relations, operands),
            // The values for 0 and NaN are the implementation's choice, as are a quotient's bits above the seventh.
            FloatOp::Maths(Maths::Ilogb, _)
                if !operands[0].is_finite()
                    || operands[0].contains(0.0)
                    || operands[0].contains(-0.0) =>
            {
                return false;
            }
            // At a pole, gamma has no sign. Runtimes give that of C's library there.
            FloatOp::Maths(Maths::LgammaSign, _)
                if operands[0].nan
                    || operands[0].low <= 0.0 && operands[0].low == operands[0].low.floor() =>
            {
                return false;
            }
            FloatOp::Maths(Maths::RemquoQuotient, _)
                if operands[0].magnitude() >= 127.0 * operands[1].magnitude() =>
            {
                return false;
            }
            _ => {}
        }
        let (mut first, mut agree) = (None, true);
        let bits = |value: f64| {
            self.format.encode(value)
                | if value.is_sign_negative() {
                    self.format.sign_bit()
                } else {
                    0
                }
        };
        let complete = self.sample(operands, &mut |sample| {
            let result = self.op.scalar(
                self.format,
                &sample
                    .iter()
                    .copied()
                    .map(bits)
                    .collect::<SmallVec<[u64; 4]>>(),
            );
            agree &= *first.get_or_insert(result) == result;
        });
        complete && agree
    }

    fn comparison_is_decided(&self, relations: Relations, operands: &[Interval]) -> bool {
        let [a, b] = [operands[0], operands[1]].map(|mut operand| {
            if self.flushes(self.format) && operand.has_denormals(self.format) {
                operand.include_zeros();
            }
            operand
        });
        let both = a.has_numbers() && b.has_numbers();
        let outcomes = [
            (both && a.low < b.high, relations.less),
            (both && a.low <= b.high && b.low <= a.high, relations.equal),
            (both && a.high > b.low, relations.greater),
            (a.nan || b.nan, relations.unordered),
        ];
        [true, false]
            .into_iter()
            .any(|wanted| !outcomes.contains(&(true, wanted)))
    }

    fn float(&self, to: Format, given: &[Interval]) -> FloatBounds {
        let mut operands = Operands::from_slice(given);
        let addends = match self.op {
            FloatOp::Add | FloatOp::Sub => 0..2,
            FloatOp::Mad => 2..3,
            FloatOp::Convert { to, .. } if to.bits() > self.format.bits() => 0..1,
            _ => 0..0,
        };
        operands[addends]
            .iter_mut()
            .for_each(|addend| *addend = addend.unrounded(self.format));

        let Some(mut result) = self.bounds(to, &operands) else {
            return FloatBounds::Open;
        };
        if self.flags.algebra {
            self.reassociate(&mut result, &operands);
        }
        let holds_zero = result.contains(0.0) || result.contains(-0.0);
        let picks_a_zero = matches!(
            self.op,
            FloatOp::Maths(Maths::Fmin | Maths::Fmax | Maths::MinMag | Maths::MaxMag, _)
        ) && operands
            .iter()
            .all(|operand| operand.low <= 0.0 && operand.high >= 0.0);
        // Conformant runtimes differ in the sign of tanpi's zeros.
        if holds_zero
            && (self.flags.any_zero
                || picks_a_zero
                || matches!(self.op, FloatOp::Maths(Maths::TanPi, _)))
        {
            result.include_zeros();
        }
        match self.op {
            FloatOp::Mul => {
                result.fusable = self.flags.fuses
                    && (result.is_wide() || !self.is_exact_product(&operands, result.low))
            }
            FloatOp::Negate => {
                (result.fusable, result.sum) = (operands[0].fusable, operands[0].sum)
            }
            _ => {}
        }
        if self.rules.finite_only && !result.is_finite() {
            FloatBounds::Open
        } else if result.is_wide() || result.nan || result.fusable || result.sum != Sum::default() {
            FloatBounds::Within(result)
        } else {
            FloatBounds::None
        }
    }

    fn is_exact_product(&self, operands: &[Interval], product: f64) -> bool {
        let (a, b) = (operands[0].low, operands[1].low);
        // In the lowest binades the remainder itself may underflow.
        a == 0.0 || b == 0.0 || a.mul_add(b, -product) == 0.0 && product.abs() > 1e-290
    }

    /// `None` if the function cannot be bounded on these operands.
    fn bounds(&self, to: Format, operands: &[Interval]) -> Option<Interval> {
        let (function, accuracy) = match self.op {
            FloatOp::Maths(function, precision) => (
                Some(function),
                function.accuracy(precision, to, self.rules, operands),
            ),
            FloatOp::Div => (Some(Maths::Divide), self.division_accuracy(operands)),
            _ => (None, Accuracy::CorrectlyRounded),
        };
        if accuracy == Accuracy::Unbounded {
            return Some(Interval::ANYTHING);
        }
        let is_wide = operands.iter().any(Interval::is_wide);
        let mut result = Interval::EMPTY;
        let mut admit = |sample: &[f64], value: f64| {
            // Conformant runtimes miss by an ULP the 1 that C prescribes for tanh at infinity.
            let is_loose = self.rules.unsafe_maths
                || matches!(self.op, FloatOp::Maths(_, Precision::Reduced))
                || function == Some(Maths::Tanh) && value.abs() == 1.0;
            let is_edge = !is_loose
                && !is_wide
                && function.is_some_and(|function| function.is_edge_case(sample, value));
            let own_error = function.map_or(0.0, |function| function.own_error(operands.len()));
            let allowed = self.around(
                to,
                value,
                if is_edge {
                    Accuracy::CorrectlyRounded
                } else {
                    accuracy
                },
                own_error,
                is_wide,
            );
            result.include(allowed.low);
            result.include(allowed.high);
        };
        if let Some(function) = function.filter(|_| is_wide) {
            if function == Maths::Dot {
                dot(operands).into_iter().for_each(|end| admit(&[], end));
                return Some(result);
            }
            turning_values(function, operands)?
                .into_iter()
                .for_each(|value| admit(&[], value));
        }
        let complete = self.sample(operands, &mut |sample| {
            self.evaluate(sample, &mut |value| admit(sample, value))
        });
        complete.then_some(result)
    }

    fn division_accuracy(&self, operands: &[Interval]) -> Accuracy {
        let accuracy = Maths::Divide.accuracy(Precision::Full, self.format, self.rules, operands);
        if !self.flags.reciprocal {
            return accuracy;
        }
        let divisor = operands[1].low.abs().min(operands[1].high.abs());
        let has_normal_reciprocal = divisor >= self.format.least_normal()
            && operands[1].magnitude() * self.format.least_normal() <= 1.0;
        // The reciprocal's error counts double where the quotient lies higher in its binade, and the product rounds.
        match accuracy {
            _ if !has_normal_reciprocal => Accuracy::Unbounded,
            Accuracy::Ulps(ulps) => Accuracy::Ulps(2.0 * ulps + 0.5),
            Accuracy::CorrectlyRounded => Accuracy::Ulps(1.5),
            other => other,
        }
    }

    /// Calls `visit` with each combination of the operands' samples. Returns false if they are too many.
    fn sample(&self, operands: &[Interval], visit: &mut dyn FnMut(&[f64])) -> bool {
        let is_monotone = !matches!(
            self.op,
            FloatOp::Maths(Maths::LgammaSign | Maths::RemquoQuotient, _)
        );
        let of = |(position, operand): (usize, &Interval)| {
            let mut samples = SmallVec::<[f64; 8]>::new();
            samples.extend(operand.has_numbers().then_some(operand.low));
            if operand.is_wide() {
                samples.push(operand.high);
                samples.extend(
                    [-1.0, -0.0, 0.0, 1.0]
                        .into_iter()
                        .filter(|&point| operand.contains(point)),
                );
            }
            let zero_has_any_sign = self.flags.any_zero && samples.contains(&0.0);
            if self.op.takes_float(position)
                && (zero_has_any_sign
                    || self.flushes(self.format) && operand.has_denormals(self.format))
            {
                samples.extend([-0.0, 0.0]);
            }
            if operand.nan {
                samples.push(f64::NAN.copysign(1.0));
                samples.extend(
                    matches!(self.op, FloatOp::CopySign | FloatOp::Is(Class::Negative))
                        .then_some(f64::NAN.copysign(-1.0)),
                );
            }
            samples
        };
        let samples: SmallVec<[_; 3]> = operands.iter().enumerate().map(of).collect();
        let count = samples.iter().fold(1, |count: usize, samples| {
            count.saturating_mul(samples.len())
        });
        if count > MAX_SAMPLES || !is_monotone && operands.iter().any(Interval::is_wide) {
            return false;
        }
        let mut sample = SmallVec::<[f64; 4]>::from_elem(0.0, operands.len());
        for mut combination in 0..count {
            for (value, samples) in sample.iter_mut().zip(&samples) {
                (*value, combination) = (
                    samples[combination % samples.len()],
                    combination / samples.len(),
                );
            }
            visit(&sample);
        }
        true
    }

    /// Gives each result that the device may aim at, before rounding where an `f64` can hold that.
    fn evaluate(&self, sample: &[f64], result: &mut dyn FnMut(f64)) {
        let format = self.format;
        let [a, b, c] = [0, 1, 2].map(|position| sample.get(position).copied().unwrap_or(0.0));
        // In an f64 the product of two halves is exact, and the sum close enough to tell which way to round.
        let fma = || {
            if format == Format::F16 {
                a.mul_add(b, c)
            } else {
                fused(format, a, b, c)
            }
        };
        match self.op {
            FloatOp::Add => result(a + b),
            FloatOp::Sub => result(a - b),
            FloatOp::Mul => result(a * b),
            FloatOp::Div => result(a / b),
            FloatOp::Fma => [fused(format, a, b, c), fma()].into_iter().for_each(result),
            FloatOp::Mad => {
                let product = self.around(format, a * b, Accuracy::CorrectlyRounded, 0.0, false);
                [
                    fused(format, a, b, c),
                    fma(),
                    a.mul_add(b, c),
                    product.low + c,
                    product.high + c,
                ]
                .into_iter()
                .for_each(result);
            }
            FloatOp::Negate => result(-a),
            FloatOp::Abs => result(a.abs()),
            FloatOp::CopySign => result(a.copysign(b)),
            FloatOp::Maths(Maths::NextAfter, _) => {
                result(
                    format.decode(
                        self.op
                            .scalar(format, &[format.encode(a), format.encode(b)]),
                    ),
                );
                // Where denormals are flushed, the neighbour of zero is the least normal number.
                if self.flushes(format) && a.abs() < format.least_normal() && a != b {
                    result(format.least_normal().copysign(b - a));
                }
            }
            FloatOp::Maths(function, _) => result(function.evaluate(format, sample)),
            _ => result(a),
        }
    }

    /// The floats of `format` that may stand for `value`. Both ends are NaN if it is.
    fn around(
        &self,
        format: Format,
        value: f64,
        accuracy: Accuracy,
        own_error: f64,
        is_wide: bool,
    ) -> Interval {
        let rounding = if let FloatOp::Convert { rounding, .. } = self.op {
            rounding
        } else {
            Rounding::Nearest
        };
        let nearest = format.rounded(value, rounding);
        let mut allowed = Interval::between(nearest, nearest);
        if value.is_nan() {
            return allowed;
        }
        if format == Format::F16 && !matches!(self.op, FloatOp::Convert { .. }) {
            allowed.include(format.rounded(value, Rounding::TowardZero));
        }
        let error = match accuracy {
            Accuracy::Ulps(ulps) => {
                // Within a range the true result may lie just past a power of two, where ULPs are twice as large.
                let slack = if is_wide {
                    2.0 * ulps * format.ulp(value)
                } else {
                    0.0
                };
                let own = own_error * Format::F64.ulp(value);
                ulps * format
                    .ulp(value.abs() + slack + if format == Format::F64 { own } else { 0.0 })
                    + own
            }
            Accuracy::Absolute(error) => error + own_error * Format::F64.ulp(value),
            Accuracy::CorrectlyRounded | Accuracy::Unbounded => 0.0,
        };
        if error > 0.0 {
            // An f64 that overflowed may truly lie just past the largest one.
            let centre = if format == Format::F64 {
                value.clamp(f64::MIN, f64::MAX)
            } else {
                value
            };
            widen(&mut allowed, format, centre - error, centre + error);
        }
        if self.flushes(format)
            && (allowed.has_denormals(format)
                || value != 0.0 && value.abs() < format.least_normal())
        {
            allowed.include_zeros();
        }
        allowed
    }

    /// Leaves room for the same sum or product, worked out in another order.
    fn reassociate(&self, result: &mut Interval, operands: &[Interval]) {
        let format = self.format;
        let exponent = |value: f64| (value.to_bits() >> 52) as u16;
        let term = |operand: &Interval| {
            (
                f64::from(operand.sum.additions) + 1.0,
                operand
                    .magnitude()
                    .max(f64::from_bits(u64::from(operand.sum.exponent) << 52)),
            )
        };
        let ((a_terms, a), (b_terms, b)) = match (self.op, operands) {
            _ if !result.has_numbers() => return,
            (FloatOp::Add | FloatOp::Sub, [a, b]) => (term(a), term(b)),
            (FloatOp::Mad | FloatOp::Fma, [a, b, c]) => {
                ((2.0, a.magnitude() * b.magnitude()), term(c))
            }
            (FloatOp::Mul | FloatOp::Div, _) => {
                let error = 2.0 * format.ulp(result.magnitude());
                return widen(result, format, result.low - error, result.high + error);
            }
            _ => return,
        };
        // Each term of one side might have been rounded into a total that held the other side.
        let error =
            a_terms * format.ulp(b) + b_terms * format.ulp(a) + format.ulp(result.magnitude());
        result.sum = Sum {
            additions: (a_terms + b_terms - 1.0) as u16,
            exponent: exponent(a.max(b).min(f64::MAX)),
        };
        widen(result, format, result.low - error, result.high + error);
    }
}

/// Adds the floats from `low` to `high`. Infinity counts as the value after the largest finite one.
fn widen(interval: &mut Interval, format: Format, low: f64, high: f64) {
    let beyond = format.largest() + format.ulp(f64::MAX);
    let inward = |end: f64, rounding| {
        if end.abs() >= beyond {
            end * f64::INFINITY
        } else {
            format.rounded(end, rounding)
        }
    };
    let (low, high) = (inward(low, Rounding::Up), inward(high, Rounding::Down));
    if low <= high {
        interval.include(if low == 0.0 { -0.0 } else { low });
        interval.include(if high == 0.0 { 0.0 } else { high });
    }
}

fn dot(operands: &[Interval]) -> SmallVec<[f64; 3]> {
    let (left, right) = operands.split_at(operands.len() / 2);
    let mut ends = SmallVec::from_slice(&[0.0, 0.0]);
    for (a, b) in left.iter().zip(right) {
        let products = [
            a.low * b.low,
            a.low * b.high,
            a.high * b.low,
            a.high * b.high,
        ];
        ends[0] += products.into_iter().fold(f64::INFINITY, f64::min);
        ends[1] += products.into_iter().fold(f64::NEG_INFINITY, f64::max);
    }
    ends.extend(
        operands
            .iter()
            .any(|operand| operand.nan)
            .then_some(f64::NAN),
    );
    ends
}

/// The extremes that a function reaches between the samples of wide operands; `None` if they are not known.
fn turning_values(function: Maths, operands: &[Interval]) -> Option<SmallVec<[f64; 2]>> {
    use Maths::*;
    let Interval { low, high, .. } = operands[0];
    let none = Some(SmallVec::new());
    let is_one_piece =
        |piece: Maths| piece.evaluate(Format::F64, &[low]) == piece.evaluate(Format::F64, &[high]);
    let (sin, cos, half_turn) = if matches!(function, SinPi | CosPi | TanPi) {
        (SinPi, CosPi, 1.0)
    } else {
        (Sin, Cos, PI)
    };
    // Within less than half a turn, a sine or cosine has a zero only where its sign changes.
    let is_short = high - low < 0.99 * half_turn;
    let ends = |function: Maths| [low, high].map(|end| function.evaluate(Format::F64, &[end]));
    let crosses = |function| ends(function)[0] * ends(function)[1] <= 0.0;
    match function {
        Sin | Cos | SinPi | CosPi if !is_short => Some(SmallVec::from_slice(&[-1.0, 1.0])),
        Sin | Cos | SinPi | CosPi => {
            let peak = 1f64.copysign(function.evaluate(Format::F64, &[low / 2.0 + high / 2.0]));
            Some(
                crosses(if function == sin { cos } else { sin })
                    .then_some(peak)
                    .into_iter()
                    .collect(),
            )
        }
        Tan | TanPi if !is_short || crosses(cos) => {
            Some(SmallVec::from_slice(&[f64::NEG_INFINITY, f64::INFINITY]))
        }
        Pow if low < 0.0 && operands[1].is_wide() => None,
        Tgamma => none.filter(|_| low >= 1.5 || low > 0.0 && high <= 1.4),
        Fract => none.filter(|_| is_one_piece(Floor)),
        ModfFraction => none.filter(|_| is_one_piece(Trunc)),
        FrexpSignificand => none.filter(|_| is_one_piece(Logb) && low.signum() == high.signum()),
        Fmod | Remainder | FlooredMod => {
            // The result grows with the dividend until it falls back by the divisor.
            let rest = |end| function.evaluate(Format::F64, &[end, operands[1].low]);
            none.filter(|_| {
                !operands[1].is_wide()
                    && high - low < operands[1].magnitude() / 2.0
                    && rest(low) < rest(high)
            })
        }
        MaxMag | MinMag | NextAfter => None,
        Distance => {
            let (left, right) = operands.split_at(operands.len() / 2);
            let gaps = left
                .iter()
                .zip(right)
                .map(|(a, b)| (a.low - b.high).max(b.low - a.high).max(0.0));
            Some(SmallVec::from_slice(&[
                Length.evaluate(Format::F64, &gaps.collect::<Vec<_>>())
            ]))
        }
        _ => none,
    }
}
