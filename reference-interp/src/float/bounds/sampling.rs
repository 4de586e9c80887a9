//! Chooses the points of the operands' intervals at which to evaluate an operation, and evaluates
//! it there.

use smallvec::SmallVec;

use super::{Operation, Tolerance};
use crate::float::exact::fused_multiply_add;
use crate::float::{Class, FloatOp, Format, Interval, Maths};

/// Beyond this many combinations of points, the result is left open.
const MAX_SAMPLES: usize = 4096;
/// Most functions are monotone between these.
const CRITICAL_POINTS: [f64; 4] = [-1.0, -0.0, 0.0, 1.0];

type Points = SmallVec<[f64; 8]>;

impl Operation<'_> {
    /// Calls `visit` with each *sample*: a combination of one point from each operand. Returns
    /// false, having done nothing, if samples are too many or cannot bound the function.
    pub(super) fn for_each_sample(
        &self,
        operands: &[Interval],
        visit: &mut dyn FnMut(&[f64]),
    ) -> bool {
        let is_monotone = !matches!(
            self.op,
            FloatOp::Maths(Maths::LgammaSign | Maths::RemquoQuotient, _)
        );
        if !is_monotone && operands.iter().any(Interval::is_wide) {
            return false;
        }

        let mut points_by_operand = SmallVec::<[Points; 3]>::new();
        let mut sample_count: usize = 1;
        for (position, operand) in operands.iter().enumerate() {
            let points = self.points(position, operand);
            sample_count = sample_count.saturating_mul(points.len());
            points_by_operand.push(points);
        }
        if sample_count > MAX_SAMPLES {
            return false;
        }

        let mut sample = SmallVec::<[f64; 4]>::from_elem(0.0, operands.len());
        for number in 0..sample_count {
            // The sample's number has one digit for each operand, which chooses a point.
            let mut digits = number;
            for (value, points) in sample.iter_mut().zip(&points_by_operand) {
                *value = points[digits % points.len()];
                digits /= points.len();
            }
            visit(&sample);
        }
        true
    }

    fn points(&self, position: usize, operand: &Interval) -> Points {
        let mut points = Points::new();
        if operand.has_numbers() {
            points.push(operand.low);
        }
        if operand.is_wide() {
            points.push(operand.high);
            for point in CRITICAL_POINTS {
                if operand.contains(point) {
                    points.push(point);
                }
            }
        }

        let zero_has_any_sign = self.flags.any_zero && points.contains(&0.0);
        if self.op.takes_float(position) && (zero_has_any_sign || self.may_flush(operand)) {
            points.push(-0.0);
            points.push(0.0);
        }

        if operand.nan {
            points.push(f64::NAN.copysign(1.0));
            if matches!(self.op, FloatOp::CopySign | FloatOp::Is(Class::Negative)) {
                points.push(f64::NAN.copysign(-1.0));
            }
        }
        points
    }

    /// Calls `emit` with each result that the device may aim at for a sample. Results are not yet
    /// rounded, as far as an `f64` can hold them.
    pub(super) fn evaluate(&self, sample: &[f64], emit: &mut dyn FnMut(f64)) {
        let format = self.format;
        let operand = |position: usize| sample.get(position).copied().unwrap_or(0.0);
        let (a, b, c) = (operand(0), operand(1), operand(2));
        match self.op {
            FloatOp::Add => emit(a + b),
            FloatOp::Sub => emit(a - b),
            FloatOp::Mul => emit(a * b),
            FloatOp::Div => emit(a / b),
            FloatOp::Fma => {
                emit(fused_multiply_add(format, a, b, c));
                // In an f64 the product of two halves is exact, and the sum is close enough to tell
                // which way to round.
                if format == Format::F16 {
                    emit(a.mul_add(b, c));
                }
            }
            FloatOp::Mad => {
                emit(fused_multiply_add(format, a, b, c));
                emit(a.mul_add(b, c));
                let product = self.widen_value(format, a * b, Tolerance::ROUNDING_ONLY);
                emit(product.low + c);
                emit(product.high + c);
            }
            FloatOp::Negate => emit(-a),
            FloatOp::Abs => emit(a.abs()),
            FloatOp::CopySign => emit(a.copysign(b)),
            FloatOp::Maths(Maths::NextAfter, _) => {
                let encoded = [format.encode(a), format.encode(b)];
                emit(format.decode(self.op.scalar(format, &encoded)));
                // Where denormals are flushed, the neighbour of zero is the least normal number.
                if self.flushes(format) && a.abs() < format.least_normal() && a != b {
                    emit(format.least_normal().copysign(b - a));
                }
            }
            FloatOp::Maths(function, _) => emit(function.evaluate(format, sample)),
            _ => emit(a),
        }
    }
}
