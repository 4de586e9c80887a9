//! Runs an ALU instruction that has an operand of 64 bits, one channel at a time.
//!
//! Integers are widened to 128 bits by their own types, so a result is exact until it is stored.

use std::cell::Cell;

use super::exact::{self, Exact};
use super::float;
use super::float_format::{FloatMode, value_of};
use super::inferred::InferredRule;
use super::mask::{is_set, set_bits};
use super::registers::{ImplicitAccumulator, Registers};
use crate::isa::{
    Alu, Channels, Condition, FloatOp, IntegerOp, MAX_CHANNELS, Operation, Source, Type,
};

/// The bits of each channel's element, for each source.
pub type SourceBits = [[u64; MAX_CHANNELS]; 3];

/// Returns an inferred rule that the result rests on, if there is one.
pub fn execute(
    registers: &mut Registers,
    alu: &Alu,
    channels: Channels,
    enabled: u32,
    predicate: u32,
) -> Option<InferredRule> {
    let ty = alu.destination.ty;
    let mut sources = read_sources(registers, alu, channels);
    if alu.operation == Operation::Float(FloatOp::MultiplyAccumulate) {
        let accumulator = ImplicitAccumulator::new(ty, channels.offset, registers.hardware);
        registers.read_accumulator_bits(accumulator, &mut sources[2]);
    }
    let evaluator = Evaluator {
        alu,
        sources: &sources,
        mode: registers.float_mode(),
        rule: Cell::new(None),
    };

    let mut results = [0; MAX_CHANNELS];
    let mut flags = 0;
    for channel in set_bits(enabled) {
        let outcome = evaluator.evaluate(channel, is_set(predicate, channel));
        results[channel] = outcome.bits;
        if let Some(modifier) = alu.cond_modifier {
            flags |= u32::from(evaluator.flag(modifier.condition, outcome)) << channel;
        }
    }

    if let Some(location) = &alu.destination.location {
        registers.scatter(location, ty, enabled, &results);
    }
    if let Some(modifier) = alu.cond_modifier {
        let shift = channels.offset;
        registers.set_flags(modifier.flag_offset, enabled << shift, flags << shift);
    }
    evaluator.rule.get()
}

pub fn read_sources(registers: &Registers, alu: &Alu, channels: Channels) -> SourceBits {
    let mut sources = [[0; MAX_CHANNELS]; 3];
    for (source, bits) in alu.sources.iter().zip(&mut sources) {
        registers.gather(source, &mut bits[..channels.exec_size as usize]);
    }
    sources
}

/// One channel's result.
#[derive(Clone, Copy)]
struct Outcome {
    /// The element for the destination.
    bits: u64,
    /// Whether an integer did not fit the destination.
    overflows: bool,
}

impl Outcome {
    fn from_bits(bits: u64) -> Self {
        Self {
            bits,
            overflows: false,
        }
    }
}

struct Evaluator<'a> {
    alu: &'a Alu,
    sources: &'a SourceBits,
    mode: FloatMode,
    rule: Cell<Option<InferredRule>>,
}

impl Evaluator<'_> {
    fn evaluate(&self, channel: usize, predicate: bool) -> Outcome {
        let chosen = |takes_first: bool| self.convert(usize::from(!takes_first), channel);
        match self.alu.operation {
            Operation::Move => self.convert(0, channel),
            Operation::Select => chosen(predicate),
            Operation::ConditionalSelect(condition) => {
                chosen(self.compare(condition, 2, None, channel))
            }
            Operation::Compare(condition) => {
                let holds = self.compare(condition, 0, Some(1), channel);
                Outcome::from_bits(if holds {
                    self.alu.destination.ty.mask()
                } else {
                    0
                })
            }
            Operation::Integer(op) => self.store_integer(self.integer_result(op, channel)),
            Operation::Float(op) => self.store_float(self.float_result(op, channel)),
            Operation::Macro(_) => unreachable!("the steps of a macro have a module of their own"),
        }
    }

    /// Whether a result meets the conditional modifier, which compares it with zero.
    fn flag(&self, condition: Condition, outcome: Outcome) -> bool {
        let ty = self.alu.destination.ty;
        if matches!(self.alu.operation, Operation::Compare(_)) {
            outcome.bits != 0
        } else if condition == Condition::Overflow {
            outcome.overflows
        } else if ty.is_float() {
            condition.holds(value_of(outcome.bits, ty), 0.0)
        } else {
            condition.holds(integer_of(outcome.bits, ty), 0)
        }
    }

    /// Reads an integer source, and applies its modifiers. They wrap for `:d` and `:q`.
    fn integer(&self, index: usize, channel: usize) -> i128 {
        let source = &self.alu.sources[index];
        let mut value = integer_of(self.sources[index][channel], source.ty);
        if !source.is_modified() {
            return value;
        }
        if source.absolute {
            value = value.abs();
        }
        if matches!(self.alu.operation, Operation::Integer(op) if op.is_logic()) {
            return if source.negate { !value } else { value };
        }
        if source.negate {
            value = -value;
        }

        let wrapped = integer_of(value as u64, source.ty);
        match source.ty {
            _ if wrapped == value => value,
            Type::I64 => wrapped,
            Type::U32 | Type::U64 => value,
            Type::I32 => {
                self.rule.set(Some(InferredRule::DwordNegation));
                wrapped
            }
            _ => {
                self.rule.set(Some(InferredRule::NarrowNegation));
                value
            }
        }
    }

    /// Reads a source of any type as a float, and applies its modifiers.
    fn float(&self, index: usize, channel: usize) -> f64 {
        let source = &self.alu.sources[index];
        if !source.ty.is_float() {
            return self.integer(index, channel) as f64;
        }
        float_of(source, self.sources[index][channel], self.mode)
    }

    /// Converts a source to the destination's type, as `mov` does.
    fn convert(&self, index: usize, channel: usize) -> Outcome {
        let source = &self.alu.sources[index];
        if self.alu.copies(source) {
            Outcome::from_bits(self.sources[index][channel])
        } else if source.ty.is_float() {
            self.store_float(self.float(index, channel))
        } else {
            self.store_integer(self.integer(index, channel))
        }
    }

    /// Compares two sources. Without `second`, it compares the first with zero.
    fn compare(
        &self,
        condition: Condition,
        first: usize,
        second: Option<usize>,
        channel: usize,
    ) -> bool {
        if self.alu.sources[first].ty.is_float() {
            let other = second.map_or(0.0, |index| self.float(index, channel));
            condition.holds(self.float(first, channel), other)
        } else {
            let other = second.map_or(0, |index| self.integer(index, channel));
            condition.holds(self.integer(first, channel), other)
        }
    }

    fn integer_result(&self, op: IntegerOp, channel: usize) -> i128 {
        let source = |index| self.integer(index, channel);
        let ty = self.alu.sources[0].ty;
        let a = source(0);
        match op {
            IntegerOp::Add => a + source(1),
            IntegerOp::AddThree => a + source(1) + source(2),
            IntegerOp::Multiply => a.wrapping_mul(source(1)),
            IntegerOp::MultiplyAdd => a.wrapping_add(source(1).wrapping_mul(source(2))),
            IntegerOp::Minimum => a.min(source(1)),
            IntegerOp::Maximum => a.max(source(1)),
            IntegerOp::SelectNotEqual => a,
            IntegerOp::SelectEqual => source(1),
            IntegerOp::Not => !a,
            IntegerOp::And => a & source(1),
            IntegerOp::Or => a | source(1),
            IntegerOp::Xor => a ^ source(1),
            IntegerOp::ShiftLeft => a << self.shift_count(channel),
            IntegerOp::ShiftRight => {
                // The instruction works in its widest source's type, and never in bytes.
                let mask = ty.mask() | self.alu.sources[1].ty.mask() | Type::U16.mask();
                (a & i128::from(mask)) >> self.shift_count(channel)
            }
            IntegerOp::ShiftRightArithmetic => a >> self.shift_count(channel),
            IntegerOp::RotateLeft => rotate_left(a, source(1), ty),
            IntegerOp::RotateRight => rotate_left(a, -source(1), ty),
            _ => unreachable!("decoding has refused the operations with no wide form"),
        }
    }

    /// A count has six bits if the destination has 64, as IGC's `SHL.md` says.
    fn shift_count(&self, channel: usize) -> i128 {
        let count = self.integer(1, channel) & 63;
        if self.alu.destination.ty.is_wide() || count < 32 {
            count
        } else if self.alu.sources[0].ty.is_wide() {
            self.rule.set(Some(InferredRule::ShiftCount));
            count
        } else {
            count - 32
        }
    }

    fn float_result(&self, op: FloatOp, channel: usize) -> f64 {
        let rounding = self.mode.rounding();
        let (a, b) = (self.float(0, channel), self.float(1, channel));
        match op {
            FloatOp::Add => exact::multiply_add(a, b, 1.0, rounding),
            FloatOp::Multiply => exact::multiply(a, b, rounding),
            FloatOp::MultiplyAdd => exact::multiply_add(a, b, self.float(2, channel), rounding),
            FloatOp::MultiplyAccumulate => {
                let sum = value_of(self.sources[2][channel], self.alu.destination.ty);
                exact::multiply_add(sum, a, b, rounding)
            }
            FloatOp::Minimum => float::minimum(a, b),
            FloatOp::Maximum => float::maximum(a, b),
            FloatOp::SelectIf(condition) => {
                if a.is_nan() || b.is_nan() {
                    self.rule.set(Some(InferredRule::SelectWithNaN));
                }
                if condition.holds(a, b) { a } else { b }
            }
            _ => unreachable!("decoding has refused the operations with no wide form"),
        }
    }

    fn store_integer(&self, value: i128) -> Outcome {
        let destination = &self.alu.destination;
        match destination.ty {
            Type::F64 => self.store_float(Exact::from_integer(value).to_f64(self.mode.rounding())),
            ty if ty.is_float() => self.store_float(Exact::from_integer(value).to_odd_f64()),
            ty => {
                let (least, greatest) = ty.range();
                let clamped = value.clamp(least, greatest);
                let stored = if destination.saturate { clamped } else { value };
                Outcome {
                    bits: stored as u64 & ty.mask(),
                    overflows: clamped != value,
                }
            }
        }
    }

    /// Whatever the mode, a float that becomes an integer is rounded toward zero and clamped, and a
    /// NaN gives 0.
    fn store_float(&self, value: f64) -> Outcome {
        let destination = &self.alu.destination;
        let ty = destination.ty;
        if !ty.is_float() {
            let (least, greatest) = ty.range();
            return Outcome::from_bits((value as i128).clamp(least, greatest) as u64 & ty.mask());
        }
        let mut value = [value];
        if destination.saturate {
            float::saturate(&mut value);
        }
        Outcome::from_bits(self.mode.encode(value[0], ty))
    }
}

/// The value of one element of a float source, with the source's modifiers.
pub fn float_of(source: &Source, element: u64, mode: FloatMode) -> f64 {
    let mut value = mode.decode(element, source.ty);
    if source.absolute {
        value = value.abs();
    }
    if source.negate { -value } else { value }
}

/// The value of an integer of this type in the low bits of `bits`.
fn integer_of(bits: u64, ty: Type) -> i128 {
    let unused_bits = 64 - ty.bits();
    if ty.is_signed() {
        ((bits << unused_bits) as i64 >> unused_bits).into()
    } else {
        (bits & ty.mask()).into()
    }
}

fn rotate_left(value: i128, count: i128, ty: Type) -> i128 {
    let value = value as u64 & ty.mask();
    let count = count as u32 & (ty.bits() - 1);
    let rotated = (value << count) | value.unbounded_shr(ty.bits() - count);
    (rotated & ty.mask()).into()
}
