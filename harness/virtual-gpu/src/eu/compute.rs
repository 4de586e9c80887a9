//! The path of an instruction that computes: read the sources, operate, convert, and write the
//! enabled channels.
//!
//! It is compiled once for each execution size, so every step is a loop of fixed length over an
//! array.

use std::array::from_fn;
use std::cell::Cell;

use super::float::{self, Mode, Rounding};
use super::integer;
use super::mask::set_bits;
use super::registers::Registers;
use super::thread::{Observations, Thread};
use crate::isa::{
    Alu, Channels, Condition, FloatOp, IntegerOp, Operation, RegisterFile, Source, Type,
};

impl Thread<'_> {
    #[inline]
    pub(super) fn compute(
        &mut self,
        alu: &Alu,
        channels: Channels,
        observations: &mut Observations,
    ) {
        let predicate = self.predicate_mask(channels);
        let enabled = self.execution_mask(channels)
            & if alu.predicate_selects() {
                u32::MAX
            } else {
                predicate
            };
        if enabled == 0 {
            return;
        }
        let execute = match channels.exec_size {
            1 => execute::<1>,
            2 => execute::<2>,
            4 => execute::<4>,
            8 => execute::<8>,
            16 => execute::<16>,
            _ => execute::<32>,
        };
        if execute(
            &mut self.registers,
            alu,
            channels.offset,
            enabled,
            predicate,
        ) == Basis::Inferred
        {
            observations.narrow_negation.get_or_insert(self.current);
        }
    }
}

/// What a result rests on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Basis {
    Known,
    /// See [`Observations::narrow_negation`].
    Inferred,
}

/// An instruction's results, before they are written.
struct Results<const N: usize> {
    /// For the destination.
    bits: [u32; N],
    /// The exact integers, which the accumulator keeps. Only instructions that need them have them.
    exact: Option<[i64; N]>,
}

fn execute<const N: usize>(
    registers: &mut Registers,
    alu: &Alu,
    first: u32,
    enabled: u32,
    predicate: u32,
) -> Basis {
    let destination = &alu.destination;
    if alu.is_simple_integer
        && let Some(location) = &destination.location
        && let Some(bits) = integer::plainly::<N>(alu, registers)
    {
        registers.write(location, destination.ty, enabled, &bits);
        return Basis::Known;
    }
    let mode = Mode(registers.dword(RegisterFile::CONTROL.start));
    let lanes = Lanes::<N> {
        registers,
        alu,
        mode,
        first,
        enabled,
        basis: Cell::new(Basis::Known),
    };
    let (mut compared, mut for_accumulator) = (None, None);
    let results = match alu.operation {
        Operation::Move => lanes.moved(&alu.sources[0]),
        Operation::Select => lanes.selected(predicate),
        Operation::ConditionalSelect(condition) => {
            lanes.selected(lanes.compare(condition, &alu.sources[2], None))
        }
        Operation::Compare(condition) => {
            let holds =
                *compared.insert(lanes.compare(condition, &alu.sources[0], Some(&alu.sources[1])));
            Results {
                bits: from_fn(|i| {
                    if holds >> i & 1 == 1 {
                        destination.ty.mask()
                    } else {
                        0
                    }
                }),
                exact: None,
            }
        }
        Operation::Integer(op) => lanes.integer(op, &mut for_accumulator),
        Operation::Float(op) => lanes.float(op),
    };
    let basis = lanes.basis.get();

    let (ty, bits) = (destination.ty, &results.bits);
    let exact = || results.exact.unwrap_or_else(|| integer::widen(bits, ty));
    match &destination.location {
        Some(location) if destination.is_accumulator => {
            let (offsets, exact) = (registers.offsets::<N>(location, ty), exact());
            set_bits(enabled)
                .for_each(|i| registers.set_accumulator(offsets[i], ty, bits[i], exact[i]));
        }
        Some(location) => registers.write(location, ty, enabled, bits),
        None => {}
    }
    if alu.writes_accumulator {
        let (offsets, kept) = (
            Registers::implicit_accumulator::<N>(ty, first),
            for_accumulator.unwrap_or_else(exact),
        );
        set_bits(enabled)
            .for_each(|i| registers.set_accumulator(offsets[i], ty, kept[i] as u32, kept[i]));
    }
    if let Some(modifier) = alu.cond_modifier {
        let condition = modifier.condition;
        let holds = compared.unwrap_or_else(|| match condition {
            Condition::Overflow => test(condition, &exact(), &integer::widen(bits, ty)),
            _ if ty.is_float() => test(condition, &float::widen(bits, ty), &[0.0; N]),
            _ => test(condition, &integer::widen(bits, ty), &[0; N]),
        });
        registers.set_flags(modifier.flag_offset + first, enabled, holds);
    }
    basis
}

/// The channels in which `a` stands to `b` as the condition says.
#[inline]
fn test<T: PartialOrd, const N: usize>(condition: Condition, a: &[T; N], b: &[T; N]) -> u32 {
    #[inline]
    fn mask<const N: usize>(holds: impl Fn(usize) -> bool) -> u32 {
        (0..N).fold(0, |mask, i| mask | u32::from(holds(i)) << i)
    }
    match condition {
        Condition::Equal => mask::<N>(|i| a[i] == b[i]),
        Condition::NotEqual | Condition::Overflow => mask::<N>(|i| a[i] != b[i]),
        Condition::Less => mask::<N>(|i| a[i] < b[i]),
        Condition::LessOrEqual => mask::<N>(|i| a[i] <= b[i]),
        Condition::Greater => mask::<N>(|i| a[i] > b[i]),
        Condition::GreaterOrEqual => mask::<N>(|i| a[i] >= b[i]),
    }
}

/// The reading half of one instruction.
struct Lanes<'a, const N: usize> {
    registers: &'a Registers,
    alu: &'a Alu,
    mode: Mode,
    first: u32,
    enabled: u32,
    basis: Cell<Basis>,
}

impl<const N: usize> Lanes<'_, N> {
    #[inline(always)]
    fn integers(&self, source: &Source) -> [i64; N] {
        let values = integer::widen(&self.registers.read(source), source.ty);
        if source.is_modified() {
            self.modified(values, source)
        } else {
            values
        }
    }

    /// Modifiers act on the widened value, except that they wrap for `:d`.
    fn modified(&self, values: [i64; N], source: &Source) -> [i64; N] {
        let values = if source.absolute {
            values.map(i64::abs)
        } else {
            values
        };
        if matches!(self.alu.operation, Operation::Integer(op) if op.is_logic()) {
            return if source.negate {
                values.map(|value| !value)
            } else {
                values
            };
        }
        let values = if source.negate {
            values.map(|value| -value)
        } else {
            values
        };
        let (least, greatest) = source.ty.range();
        if source.ty.bytes() < 4
            && set_bits(self.enabled).any(|i| !(least..=greatest).contains(&values[i]))
        {
            self.basis.set(Basis::Inferred);
        }
        if source.ty == Type::I32 {
            values.map(|value| i64::from(value as i32))
        } else {
            values
        }
    }

    #[inline]
    fn floats(&self, source: &Source) -> [f64; N] {
        if !source.ty.is_float() {
            return self.integers(source).map(|value| value as f64);
        }
        let values = float::widen(
            &self.mode.flush(self.registers.read(source), source.ty),
            source.ty,
        );
        let values = if source.absolute {
            values.map(f64::abs)
        } else {
            values
        };
        if source.negate {
            values.map(|value| -value)
        } else {
            values
        }
    }

    #[inline(always)]
    fn store_integers(&self, values: [i64; N]) -> Results<N> {
        let (alu, ty) = (self.alu, self.alu.destination.ty);
        if ty.is_float() {
            return self.store_floats(values.map(|value| value as f64), self.mode.rounding());
        }
        let (mask, (least, greatest)) = (ty.mask(), ty.range());
        let bits = match alu.destination.saturate {
            true => from_fn(|i| values[i].clamp(least, greatest) as u32 & mask),
            false => from_fn(|i| values[i] as u32 & mask),
        };
        let needs_exact = alu.destination.is_accumulator
            || alu.writes_accumulator
            || alu
                .cond_modifier
                .is_some_and(|modifier| modifier.condition == Condition::Overflow);
        Results {
            bits,
            exact: needs_exact.then_some(values),
        }
    }

    #[inline]
    fn store_floats(&self, values: [f64; N], rounding: Rounding) -> Results<N> {
        let destination = &self.alu.destination;
        let ty = destination.ty;
        let bits = if ty.is_float() {
            let saturated = |value: f64| if value > 0.0 { value.min(1.0) } else { 0.0 };
            let values = if destination.saturate {
                values.map(saturated)
            } else {
                values
            };
            self.mode.flush(float::narrow(&values, ty, rounding), ty)
        } else {
            // Always cut toward zero and clamped, and a NaN gives 0.
            let (least, greatest) = ty.range();
            values.map(|value| (value as i64).clamp(least, greatest) as u32 & ty.mask())
        };
        Results { bits, exact: None }
    }

    #[inline]
    fn moved(&self, source: &Source) -> Results<N> {
        let destination = &self.alu.destination;
        if source.ty == destination.ty && !source.is_modified() && !destination.saturate {
            // IGC copies integers as floats, so no NaN or denormal may change.
            Results {
                bits: self.registers.read(source),
                exact: None,
            }
        } else if source.ty.is_float() {
            self.store_floats(self.floats(source), self.mode.rounding())
        } else {
            self.store_integers(self.integers(source))
        }
    }

    /// The first source in the given channels, and the second in the others.
    fn selected(&self, takes_first: u32) -> Results<N> {
        let (a, b) = (
            self.moved(&self.alu.sources[0]),
            self.moved(&self.alu.sources[1]),
        );
        let chosen = |i: usize| if takes_first >> i & 1 == 1 { &a } else { &b };
        let ty = self.alu.destination.ty;
        let exact_of = |i| {
            chosen(i)
                .exact
                .map_or(integer::widen(&[chosen(i).bits[i]], ty)[0], |exact| {
                    exact[i]
                })
        };
        let has_exact = a.exact.is_some() || b.exact.is_some();
        Results {
            bits: from_fn(|i| chosen(i).bits[i]),
            exact: has_exact.then(|| from_fn(exact_of)),
        }
    }

    /// Compares `a` with `b`, or else with zero.
    #[inline]
    fn compare(&self, condition: Condition, a: &Source, b: Option<&Source>) -> u32 {
        if a.ty.is_float() || b.is_some_and(|b| b.ty.is_float()) {
            test(
                condition,
                &self.floats(a),
                &b.map_or([0.0; N], |b| self.floats(b)),
            )
        } else {
            test(
                condition,
                &self.integers(a),
                &b.map_or([0; N], |b| self.integers(b)),
            )
        }
    }

    /// Sets `for_accumulator` where `{AccWrEn}` keeps something other than the result.
    #[inline]
    fn integer(&self, op: IntegerOp, for_accumulator: &mut Option<[i64; N]>) -> Results<N> {
        let alu = self.alu;
        let accumulator = || self.accumulator().map(|offset| self.registers.wide(offset));
        let mut values = integer::apply(
            op,
            alu,
            |index| self.integers(&alu.sources[index]),
            accumulator,
        );
        match op {
            IntegerOp::AddWithCarry | IntegerOp::SubtractWithBorrow => {
                *for_accumulator = Some(values.map(|value| value >> 32 & 1));
            }
            // Without `{AccWrEn}`, the destination gets the product's low dword.
            IntegerOp::MultiplyAccumulateHigh if alu.writes_accumulator => {
                *for_accumulator = Some(values);
                values = values.map(|value| value >> 32);
            }
            _ => {}
        }
        self.store_integers(values)
    }

    #[inline]
    fn float(&self, op: FloatOp) -> Results<N> {
        let ty = self.alu.destination.ty;
        // A fraction is never rounded up to 1.
        let rounding = if op == FloatOp::Fraction {
            Rounding::TowardZero
        } else {
            self.mode.rounding()
        };
        let accumulator = || {
            float::widen(
                &self
                    .accumulator()
                    .map(|offset| self.registers.dword(offset) & ty.mask()),
                ty,
            )
        };
        self.store_floats(
            float::apply(
                op,
                rounding,
                |index| self.floats(&self.alu.sources[index]),
                accumulator,
            ),
            rounding,
        )
    }

    fn accumulator(&self) -> [usize; N] {
        Registers::implicit_accumulator(self.alu.destination.ty, self.first)
    }
}
