//! Works out the uncertainty of a pure step's result from that of its operands.
//!
//! The rules for integers are in [`integer_rules`], and those for floats in [`FloatOp::bounds`].

use smallvec::SmallVec;

use super::mask::Active;
use super::{Machine, integer_rules};
use crate::float::{FloatBounds, FloatFlags, FloatOp, Format, Integer, Interval};
use crate::integer::{IntOp, all_ones, signed};
use crate::program::{Pure, Slot};
use crate::uncertainty::{Bounds, Cause, Openness, Tracked, Uncertainty};

impl Machine<'_, '_> {
    /// Sets the uncertainty of `to`, whose values have been computed.
    #[inline(never)]
    pub(super) fn propagate_uncertainty(
        &mut self,
        op: Pure,
        to: Slot,
        from: &[Slot],
        active: &Active,
    ) {
        let is_uniform = |&slot: &Slot| self.registers.is_wholly_uniform(slot);
        // In the exact run, the uncertainty of a float does not depend on the operands' values.
        let ignores_values = matches!(op, Pure::Float(..)) && !self.is_interval_run();
        let is_alike =
            |&slot: &Slot| ignores_values && self.registers.has_uniform_uncertainty(slot);
        if from.iter().all(is_uniform) || from.iter().all(is_alike) {
            let uncertainty = self.lane_uncertainty(op, from, 0);
            self.registers.set_uniform_uncertainty(to, uncertainty);
        } else if !self.try_propagate_intervals(op, to, from, active) {
            for lane in active.lanes() {
                let uncertainty = self.lane_uncertainty(op, from, lane);
                self.registers.set_uncertainty(to, lane, uncertainty);
            }
        }
    }

    #[inline(never)]
    pub(super) fn lane_uncertainty(&self, op: Pure, from: &[Slot], lane: usize) -> Uncertainty {
        let mut operands = SmallVec::<[Tracked; 3]>::new();
        for &slot in from {
            operands.push(self.registers.tracked(slot, lane));
        }
        self.result_uncertainty(op, &operands)
    }

    /// Applies a binary operation to two values, with their uncertainty.
    pub(super) fn combine(&self, op: Pure, a: Tracked, b: Tracked) -> Tracked {
        Tracked {
            bits: op.scalar(&[a.bits, b.bits]),
            uncertainty: self.result_uncertainty(op, &[a, b]),
        }
    }

    #[inline(never)]
    fn result_uncertainty(&self, op: Pure, operands: &[Tracked]) -> Uncertainty {
        match op {
            // Only the interval run takes an address's bits as open.
            Pure::Int(IntOp::ToInteger, _) if !self.is_interval_run() => operands[0].uncertainty,
            Pure::Int(IntOp::Reinterpret, width) if self.is_interval_run() => {
                let float = self.as_variable(Format::of_width(width), operands[0]);
                Uncertainty::from_operands(float.uncertainty.bits, [float.uncertainty])
            }
            Pure::Int(op, _)
                if op != IntOp::ToInteger && operands.iter().all(Tracked::is_certain) =>
            {
                Uncertainty::NONE
            }
            Pure::Int(op, width) => {
                let absent = Tracked::certain(0);
                let operand = |position: usize| operands.get(position).copied().unwrap_or(absent);
                let operands = [operand(0), operand(1), operand(2)];
                integer_rules::result_uncertainty(op, width, operands, self.memory)
            }
            Pure::Float(op, format, flags) if self.is_interval_run() => {
                self.float_uncertainty(op, format, flags, operands)
            }
            Pure::Float(..) => Uncertainty::from_operands(
                all_ones(op.result_bits()),
                operands.iter().map(|operand| operand.uncertainty),
            ),
        }
    }

    /// The uncertainty of a float operation's result in the interval run.
    fn float_uncertainty(
        &self,
        op: FloatOp,
        format: Format,
        flags: FloatFlags,
        operands: &[Tracked],
    ) -> Uncertainty {
        let all_bits = all_ones(op.result_bits(format));
        let mut intervals = SmallVec::<[Interval; 4]>::new();
        for (position, &operand) in operands.iter().enumerate() {
            match operand_interval(op, format, position, operand) {
                Some(interval) => intervals.push(interval),
                None => return without_intervals(all_bits, format, operands),
            }
        }

        let bounds = op.bounds(format, flags, &self.task.options.float_rules, &intervals);
        match allowing_for_signalling_nans(bounds, op, format, operands) {
            FloatBounds::Exact => Uncertainty::NONE,
            FloatBounds::Within(interval) => Uncertainty {
                bits: all_bits,
                cause: Cause::Float(op.result_format(format).unwrap_or(format), interval),
            },
            FloatBounds::Open => {
                let open = Uncertainty::open(all_bits, Openness::UndecidedFloat);
                match op {
                    FloatOp::ToInt(integer) => {
                        with_range_of_conversion(open, integer, format, intervals[0])
                    }
                    _ => open,
                }
            }
        }
    }

    /// Widens a float by what a device may do to it with no arithmetic, as it may turn a select or
    /// a branch into a minimum. This matters only where the float's bits come to light.
    pub(super) fn as_variable(&self, format: Format, value: Tracked) -> Tracked {
        let Some(interval) = float_interval(format, value) else {
            return value;
        };
        let widened = self
            .task
            .options
            .float_rules
            .widen_variable(format, interval);
        if widened == interval {
            return value;
        }

        let uncertainty = Uncertainty {
            bits: all_ones(format.bits()),
            cause: Cause::Float(format, widened),
        };
        Tracked::new(value.bits, uncertainty)
    }
}

/// Gives the open result of a conversion to an integer the bounds that its operand has.
fn with_range_of_conversion(
    open: Uncertainty,
    integer: Integer,
    format: Format,
    mut operand: Interval,
) -> Uncertainty {
    if !operand.is_finite() {
        return open;
    }

    // The conversion is monotone. A denormal may be flushed first.
    if operand.has_denormals(format) {
        operand.include_zeros();
    }
    let convert = |end: f64| {
        let bits = FloatOp::ToInt(integer).scalar(format, &[format.encode(end)]);
        if integer.signed {
            i128::from(signed(bits, integer.bits))
        } else {
            i128::from(bits)
        }
    };
    let bounds = Bounds::new(convert(operand.low), convert(operand.high));
    Tracked::new(0, open).uncertainty_within(bounds, integer.bits)
}

/// The uncertainty of a float operation on an operand that has no interval. Such operands are put
/// first, as they give the better reason.
fn without_intervals(bits: u64, format: Format, operands: &[Tracked]) -> Uncertainty {
    let all = operands.iter().map(|operand| operand.uncertainty);
    let is_interval = |cause| matches!(cause, Cause::Float(other, _) if other == format);
    let culprits = all.clone().filter(|operand| !is_interval(operand.cause));
    Uncertainty::from_operands(bits, culprits.chain(all))
}

/// The values that an operand may have, or `None` if no interval describes them.
fn operand_interval(
    op: FloatOp,
    format: Format,
    position: usize,
    operand: Tracked,
) -> Option<Interval> {
    if !op.takes_float(position) {
        let value = f64::from(operand.bits as i32);
        return operand.is_certain().then(|| Interval::point(value));
    }
    float_interval(format, operand)
}

/// C lets a function such as `fmax` or `pow` ignore a NaN. IEEE 754 has it give a NaN if that one
/// is signalling, and a device may follow either.
fn allowing_for_signalling_nans(
    bounds: FloatBounds,
    op: FloatOp,
    format: Format,
    operands: &[Tracked],
) -> FloatBounds {
    let is_signalling = |(position, operand): (usize, &Tracked)| {
        op.takes_float(position) && operand.is_certain() && format.is_signalling_nan(operand.bits)
    };
    let is_function = matches!(op, FloatOp::Maths(..)) && op.result_format(format).is_some();
    if !is_function || !operands.iter().enumerate().any(is_signalling) {
        return bounds;
    }
    let numbers = match bounds {
        FloatBounds::Open => return bounds,
        FloatBounds::Within(interval) => interval,
        FloatBounds::Exact => {
            let bits = Vec::from_iter(operands.iter().map(|operand| operand.bits));
            Interval::point(format.decode(op.scalar(format, &bits)))
        }
    };
    FloatBounds::Within(Interval {
        nan: true,
        ..numbers
    })
}

/// The values that a float may have, or `None` if no interval describes them.
pub(super) fn float_interval(format: Format, operand: Tracked) -> Option<Interval> {
    match operand.uncertainty.cause {
        _ if operand.is_certain() => Some(Interval::point(format.decode(operand.bits))),
        Cause::Float(other, interval) if other == format => Some(interval),
        _ => None,
    }
}
