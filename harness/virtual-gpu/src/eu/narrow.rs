//! Runs an ALU instruction whose operands have up to 32 bits: reads the sources, operates,
//! converts, and writes the enabled channels.
//!
//! The steps that every instruction takes are generic over the number of channels, so that each is
//! a loop of fixed length over an array. That multiplies their code and the time to compile it, so
//! everything else takes slices and is compiled once.

use std::cell::Cell;
use std::hint::select_unpredictable;

use super::elementwise::unary;
use super::float_format::{self, FloatMode, Rounding};
use super::inferred::InferredRule;
use super::mask::{is_set, set_bits};
use super::registers::{ImplicitAccumulator, Registers};
use super::{float, integer};
use crate::isa::{Alu, Condition, FloatOp, IntegerOp, Operation, Source, Type};

/// Returns an inferred rule that the result rests on, if there is one.
#[inline(never)]
pub fn execute<const N: usize>(
    registers: &mut Registers,
    alu: &Alu,
    channel_offset: u32,
    enabled: u32,
    predicate: u32,
) -> Option<InferredRule> {
    let ty = alu.destination.ty;
    let accumulator = ImplicitAccumulator::new(ty, channel_offset, registers.hardware);
    let evaluator = Evaluator::<N> {
        registers,
        alu,
        mode: registers.float_mode(),
        accumulator,
        enabled,
        rule: Cell::new(None),
    };

    // `cmp` writes its own test to the flags, and a few operations leave something other than their
    // result in the accumulator.
    let mut comparison = None;
    let mut accumulator_values = None;
    let sources = &alu.sources;
    let results = match alu.operation {
        Operation::Move => evaluator.convert(&sources[0]),
        Operation::Select => evaluator.select(predicate),
        Operation::ConditionalSelect(condition) => {
            evaluator.select(evaluator.compare(condition, &sources[2], None))
        }
        Operation::Compare(condition) => {
            let holds = evaluator.compare(condition, &sources[0], Some(&sources[1]));
            comparison = Some(holds);
            Results::from_mask(holds, ty)
        }
        Operation::Integer(op) => evaluator.integer(op, &mut accumulator_values),
        Operation::Float(op) => evaluator.float(op),
        Operation::Macro(_) => unreachable!("decoding gives a macro the wide path"),
    };
    let rule = evaluator.rule.get();

    match &alu.destination.location {
        Some(location) if alu.destination.is_accumulator => {
            registers.write_accumulator(location, ty, enabled, &results.bits, &results.exact(ty));
        }
        Some(location) => registers.write(location, ty, enabled, &results.bits),
        None => {}
    }
    if alu.writes_accumulator {
        let values = match &accumulator_values {
            Some(values) => values,
            None => &results.exact(ty),
        };
        registers.write_implicit_accumulator(accumulator, enabled, values);
    }
    if let Some(modifier) = alu.cond_modifier {
        let holds = comparison.unwrap_or_else(|| results.test(modifier.condition, ty));
        registers.set_flags(
            modifier.flag_offset,
            enabled << channel_offset,
            holds << channel_offset,
        );
    }
    rule
}

/// An instruction's results, before they are written.
struct Results<const N: usize> {
    /// The elements for the destination.
    bits: [u32; N],
    /// The integers before they were cut to the destination's type. They are kept only if the
    /// accumulator or a test for overflow needs them.
    exact: Option<[i64; N]>,
}

impl<const N: usize> Results<N> {
    #[inline]
    fn from_bits(bits: [u32; N]) -> Self {
        Self { bits, exact: None }
    }

    /// The result of `cmp`: all ones in the channels of `mask`, and zeros in the others.
    #[inline]
    fn from_mask(mask: u32, ty: Type) -> Self {
        let mut bits = [ty.dword_mask(); N];
        blend(&mut bits, &[0; N], mask);
        Self::from_bits(bits)
    }

    /// The exact integers if they were kept, and otherwise the values of the elements.
    #[inline(never)]
    fn exact(&self, ty: Type) -> [i64; N] {
        match self.exact {
            Some(exact) => exact,
            None => integer::widen(&self.bits, ty),
        }
    }

    /// Returns the channels that meet a conditional modifier, which compares a result with zero.
    #[inline(never)]
    fn test(&self, condition: Condition, ty: Type) -> u32 {
        if ty.is_float() {
            return compare(condition, &float_format::widen(&self.bits, ty), &[0.0; N]);
        }
        let stored = integer::widen(&self.bits, ty);
        match condition {
            Condition::Overflow => compare(Condition::NotEqual, &self.exact(ty), &stored),
            _ => compare(condition, &stored, &[0; N]),
        }
    }
}

/// Returns the channels in which `a` and `b` meet the condition. Bits from `N` up are meaningless.
#[inline(never)]
fn compare<T: PartialOrd, const N: usize>(condition: Condition, a: &[T; N], b: &[T; N]) -> u32 {
    let (a, b) = match condition {
        Condition::Greater | Condition::GreaterOrEqual => (b, a),
        _ => (a, b),
    };
    macro_rules! channels_where {
        ($operator:tt) => {{
            let mut mask = 0;
            for i in 0..N {
                mask |= u32::from(a[i] $operator b[i]) << i;
            }
            mask
        }};
    }
    match condition {
        Condition::Less | Condition::Greater => channels_where!(<),
        Condition::LessOrEqual | Condition::GreaterOrEqual => channels_where!(<=),
        Condition::Equal => channels_where!(==),
        Condition::NotEqual => channels_where!(!=),
        Condition::Overflow | Condition::EarlyOut => 0,
    }
}

/// Keeps `a` in the channels of `keep`, and copies `b` into the others.
#[inline]
fn blend<T: Copy>(a: &mut [T], b: &[T], keep: u32) {
    for i in 0..a.len() {
        a[i] = select_unpredictable(is_set(keep, i), a[i], b[i]);
    }
}

/// Applies an integer source's modifiers. They act on the widened values, except that they wrap for
/// `:d`.
#[inline(never)]
fn apply_integer_modifiers(
    values: &mut [i64],
    source: &Source,
    operation: Operation,
    enabled: u32,
) -> Option<InferredRule> {
    if source.absolute {
        unary(values, i64::abs);
    }
    if matches!(operation, Operation::Integer(op) if op.is_logic()) {
        if source.negate {
            unary(values, |value| !value);
        }
        return None;
    }
    if source.negate {
        unary(values, |value| -value);
    }

    if source.ty == Type::I32 {
        unary(values, |value| i64::from(value as i32));
    } else if source.ty.bytes() < 4 {
        let (least, greatest) = source.ty.range();
        if set_bits(enabled).any(|i| !(least..=greatest).contains(&values[i].into())) {
            return Some(InferredRule::NarrowNegation);
        }
    }
    None
}

fn apply_float_modifiers(values: &mut [f64], source: &Source) {
    if source.absolute {
        unary(values, f64::abs);
    }
    if source.negate {
        unary(values, |value| -value);
    }
}

/// Reads the sources of one instruction, and computes its results.
struct Evaluator<'a, const N: usize> {
    registers: &'a Registers,
    alu: &'a Alu,
    mode: FloatMode,
    accumulator: ImplicitAccumulator,
    enabled: u32,
    rule: Cell<Option<InferredRule>>,
}

impl<const N: usize> Evaluator<'_, N> {
    #[inline(never)]
    fn read_integers(&self, source: &Source) -> [i64; N] {
        let mut values = integer::widen(&self.registers.read(source), source.ty);
        if source.is_modified() {
            let rule =
                apply_integer_modifiers(&mut values, source, self.alu.operation, self.enabled);
            self.rule.set(rule.or(self.rule.get()));
        }
        values
    }

    /// Reads a source of any type as floats.
    #[inline(never)]
    fn read_floats(&self, source: &Source) -> [f64; N] {
        if !source.ty.is_float() {
            return Self::to_floats(&self.read_integers(source));
        }
        let mut bits = self.registers.read(source);
        self.mode.flush_denormals(&mut bits, source.ty);
        let mut values = float_format::widen(&bits, source.ty);
        if source.is_modified() {
            apply_float_modifiers(&mut values, source);
        }
        values
    }

    #[inline]
    fn to_floats(integers: &[i64; N]) -> [f64; N] {
        let mut values = [0.0; N];
        float_format::from_integers(integers, &mut values);
        values
    }

    /// Converts integers to the destination's type.
    #[inline(never)]
    fn narrow_integers(&self, values: &[i64; N]) -> Results<N> {
        let alu = self.alu;
        let ty = alu.destination.ty;
        if ty.is_float() {
            return self.narrow_floats(&mut Self::to_floats(values), self.mode.rounding());
        }

        let mut bits = [0; N];
        if alu.destination.saturate {
            integer::saturate(values, ty, &mut bits);
        } else {
            let mask = ty.dword_mask();
            for i in 0..N {
                bits[i] = values[i] as u32 & mask;
            }
        }

        let tests_overflow = alu
            .cond_modifier
            .is_some_and(|modifier| modifier.condition == Condition::Overflow);
        if alu.destination.is_accumulator || alu.writes_accumulator || tests_overflow {
            let exact = Some(*values);
            Results { bits, exact }
        } else {
            Results::from_bits(bits)
        }
    }

    /// Converts floats to the destination's type.
    #[inline(never)]
    fn narrow_floats(&self, values: &mut [f64; N], rounding: Rounding) -> Results<N> {
        let destination = &self.alu.destination;
        if !destination.ty.is_float() {
            let mut bits = [0; N];
            float_format::to_integers(values, destination.ty, &mut bits);
            return Results::from_bits(bits);
        }
        if destination.saturate {
            float::saturate(values);
        }
        let mut bits = float_format::narrow(values, destination.ty, rounding);
        self.mode.flush_denormals(&mut bits, destination.ty);
        Results::from_bits(bits)
    }

    /// Notes a conversion between floats and halves of a value that is a denormal as a half.
    #[cold]
    fn note_denormal_halves(&self, source: &Source) {
        const LEAST_NORMAL_HALF: f64 = 1.0 / 16384.0;

        let values: [f64; N] = float_format::widen(&self.registers.read(source), source.ty);
        let is_denormal = |i: usize| values[i] != 0.0 && values[i].abs() < LEAST_NORMAL_HALF;
        if self.alu.destination.ty.is_float() && set_bits(self.enabled).any(is_denormal) {
            self.rule.set(Some(InferredRule::FlushedConversion));
        }
    }

    /// Converts a source to the destination's type, as `mov` does.
    #[inline(never)]
    fn convert(&self, source: &Source) -> Results<N> {
        let destination = &self.alu.destination;
        if self.alu.copies(source) {
            Results::from_bits(self.registers.read(source))
        } else if source.ty.is_float() {
            if self.mode.flushes(Type::F16)
                && (source.ty == Type::F16) != (destination.ty == Type::F16)
            {
                self.note_denormal_halves(source);
            }
            self.narrow_floats(&mut self.read_floats(source), self.mode.rounding())
        } else {
            self.narrow_integers(&self.read_integers(source))
        }
    }

    /// Takes the first source in the channels of `takes_first`, and the second in the others.
    #[inline(never)]
    fn select(&self, takes_first: u32) -> Results<N> {
        let ty = self.alu.destination.ty;
        let mut first = self.convert(&self.alu.sources[0]);
        let second = self.convert(&self.alu.sources[1]);
        if first.exact.is_some() || second.exact.is_some() {
            let mut exact = first.exact(ty);
            blend(&mut exact, &second.exact(ty), takes_first);
            first.exact = Some(exact);
        }
        blend(&mut first.bits, &second.bits, takes_first);
        first
    }

    /// Returns the channels in which `a` and `b` meet the condition. Without `b`, it compares `a`
    /// with zero.
    #[inline(never)]
    fn compare(&self, condition: Condition, a: &Source, b: Option<&Source>) -> u32 {
        if a.ty.is_float() || b.is_some_and(|b| b.ty.is_float()) {
            let b = match b {
                Some(b) => self.read_floats(b),
                None => [0.0; N],
            };
            compare(condition, &self.read_floats(a), &b)
        } else {
            let b = match b {
                Some(b) => self.read_integers(b),
                None => [0; N],
            };
            compare(condition, &self.read_integers(a), &b)
        }
    }

    /// Sets `accumulator_values` if `{AccWrEn}` keeps something other than the result.
    #[inline]
    fn integer(&self, op: IntegerOp, accumulator_values: &mut Option<[i64; N]>) -> Results<N> {
        let sources = &self.alu.sources;
        let mut values = self.read_integers(&sources[0]);
        let b: &[i64] = match sources.get(1) {
            Some(source) => &self.read_integers(source),
            None => &[],
        };
        let c: &[i64] = match (op, sources.get(2)) {
            (IntegerOp::MultiplyAccumulate | IntegerOp::MultiplyAccumulateHigh, _) => {
                &self.accumulator_integers()
            }
            (_, Some(source)) => &self.read_integers(source),
            (_, None) => &[],
        };
        integer::apply(op, self.alu, &mut values, b, c);

        match op {
            IntegerOp::AddWithCarry | IntegerOp::SubtractWithBorrow => {
                keep_carries(accumulator_values.insert(values));
            }
            // Without `{AccWrEn}`, the destination gets the product's low dword.
            IntegerOp::MultiplyAccumulateHigh if self.alu.writes_accumulator => {
                *accumulator_values = Some(values);
                keep_high_dwords(&mut values);
            }
            _ => {}
        }
        self.narrow_integers(&values)
    }

    #[inline]
    fn float(&self, op: FloatOp) -> Results<N> {
        let rounding = match op {
            // A fraction is never rounded up to 1.
            FloatOp::Fraction => Rounding::TowardZero,
            _ => self.mode.rounding(),
        };
        let sources = &self.alu.sources;
        let mut values = self.read_floats(&sources[0]);
        let b: &mut [f64] = match sources.get(1) {
            Some(source) => &mut self.read_floats(source),
            None => &mut [],
        };
        let c: &mut [f64] = match (op, sources.get(2)) {
            (FloatOp::MultiplyAccumulate, _) => &mut self.accumulator_floats(),
            (_, Some(source)) => &mut self.read_floats(source),
            (_, None) => &mut [],
        };
        if matches!(op, FloatOp::SelectIf(_))
            && set_bits(self.enabled).any(|i| values[i].is_nan() || b[i].is_nan())
        {
            self.rule.set(Some(InferredRule::SelectWithNaN));
        }
        float::apply(op, rounding, &mut values, b, c);
        self.narrow_floats(&mut values, rounding)
    }

    fn accumulator_integers(&self) -> [i64; N] {
        let mut values = [0; N];
        self.registers
            .read_accumulator_integers(self.accumulator, &mut values);
        values
    }

    fn accumulator_floats(&self) -> [f64; N] {
        let mut bits = [0; N];
        self.registers
            .read_accumulator_bits(self.accumulator, &mut bits);
        float_format::widen(&bits, self.alu.destination.ty)
    }
}

fn keep_carries(sums: &mut [i64]) {
    unary(sums, |sum| (sum >> 32) & 1);
}

fn keep_high_dwords(products: &mut [i64]) {
    unary(products, |product| product >> 32);
}
