//! The macros: the routines with which the hardware divides, and takes square roots, with correct
//! rounding.
//!
//! `math.invm` or `math.rsqtm` gives a first estimate, and about ten `madm` refine it. An operand
//! that names an `mme` register keeps further bits there. No public source gives their format, or
//! the hardware's estimates. So such values have 63 bits here and any exponent, which gives the
//! correctly rounded result that the routine is made for. This is [`InferredRule::MacroPrecision`].

use super::exact::Exact;
use super::float_format::{FloatMode, Rounding};
use super::inferred::InferredRule;
use super::mask::set_bits;
use super::thread::Thread;
use super::wide::{float_of, read_sources};
use crate::isa::{Alu, Channels, MACRO_REGISTERS, MAX_CHANNELS, MacroOp, Source, Type};

/// What the `mme` registers hold for each channel. Few kernels use them, so they start empty.
#[derive(Default)]
pub struct MacroRegisters(Vec<[Option<PreciseValue>; MAX_CHANNELS]>);

#[derive(Clone, Copy)]
struct PreciseValue {
    /// What the general register was given. The value counts only as long as it holds this.
    element: u64,
    value: Exact,
}

/// An operand or a result.
#[derive(Clone, Copy)]
enum Number {
    Finite(Exact),
    /// An infinity or a NaN.
    Special(f64),
}

impl Number {
    fn from_f64(value: f64) -> Self {
        Exact::from_f64(value).map_or(Self::Special(value), Self::Finite)
    }

    /// A double that is as good as the number, in an operation whose result is not finite.
    fn stand_in(self) -> f64 {
        match self {
            Self::Finite(value) if value.is_zero() => 0.0,
            Self::Finite(value) => 1.0_f64.copysign(value.to_odd_f64()),
            Self::Special(value) => value,
        }
    }

    fn encode(self, ty: Type, mode: FloatMode) -> u64 {
        let value = match self {
            Self::Finite(value) if ty == Type::F64 => value.to_f64(mode.rounding()),
            Self::Finite(value) => value.to_odd_f64(),
            Self::Special(value) => value,
        };
        mode.encode(value, ty)
    }
}

impl MacroRegisters {
    pub fn reset(&mut self) {
        self.0.clear();
    }

    fn read(&self, source: &Source, channel: usize, element: u64, mode: FloatMode) -> Number {
        let precise = source
            .macro_register
            .and_then(|register| self.0.get(usize::from(register))?[channel])
            .filter(|precise| precise.element == element);
        let Some(PreciseValue { mut value, .. }) = precise else {
            return Number::from_f64(float_of(source, element, mode));
        };
        if source.absolute {
            value = value.abs();
        }
        Number::Finite(if source.negate {
            value.negated()
        } else {
            value
        })
    }

    fn write(&mut self, register: u8, channel: usize, element: u64, number: Number) {
        self.0.resize(MACRO_REGISTERS, [None; MAX_CHANNELS]);
        self.0[usize::from(register)][channel] = match number {
            Number::Finite(value) => Some(PreciseValue {
                element,
                value: value.shortened(),
            }),
            Number::Special(_) => None,
        };
    }
}

impl Thread<'_> {
    pub(super) fn run_macro_step(
        &mut self,
        op: MacroOp,
        alu: &Alu,
        channels: Channels,
        enabled: u32,
    ) -> Option<InferredRule> {
        let mode = self.registers.float_mode();
        let destination = &alu.destination;
        let sources = read_sources(&self.registers, alu, channels);

        let mut results = [0; MAX_CHANNELS];
        let mut early_outs = 0;
        for channel in set_bits(enabled) {
            let plain = |index: usize| float_of(&alu.sources[index], sources[index][channel], mode);
            let precise = |index: usize| {
                let element = sources[index][channel];
                self.macro_registers
                    .read(&alu.sources[index], channel, element, mode)
            };
            let step = match op {
                MacroOp::StartDivision => start_division(plain(0), plain(1)),
                MacroOp::StartSquareRoot => start_square_root(plain(0)),
                MacroOp::MultiplyAdd => Step::Estimate(multiply_add(
                    precise(0),
                    precise(1),
                    precise(2),
                    mode.rounding(),
                )),
            };
            let number = match step {
                Step::Estimate(number) => number,
                Step::EarlyOut(result) => {
                    early_outs |= 1 << channel;
                    Number::from_f64(result)
                }
            };

            results[channel] = number.encode(destination.ty, mode);
            if let Some(register) = destination.macro_register {
                self.macro_registers
                    .write(register, channel, results[channel], number);
            }
        }

        if let Some(location) = &destination.location {
            self.registers
                .scatter(location, destination.ty, enabled, &results);
        }
        if let Some(modifier) = alu.cond_modifier {
            let shift = channels.offset;
            self.registers
                .set_flags(modifier.flag_offset, enabled << shift, early_outs << shift);
        }
        let starts_refinement = op != MacroOp::MultiplyAdd && early_outs != enabled;
        starts_refinement.then_some(InferredRule::MacroPrecision)
    }
}

/// What one instruction of a macro gives.
enum Step {
    Estimate(Number),
    /// The routine's result, which is a zero, an infinity or a NaN.
    EarlyOut(f64),
}

fn start_division(dividend: f64, divisor: f64) -> Step {
    match [dividend, divisor].map(Exact::from_f64) {
        [Some(a), Some(b)] if !a.is_zero() && !b.is_zero() => {
            Step::Estimate(Number::Finite(b.reciprocal()))
        }
        _ => Step::EarlyOut(dividend / divisor),
    }
}

fn start_square_root(value: f64) -> Step {
    if value > 0.0 && value.is_finite() {
        Step::Estimate(Number::from_f64(value.sqrt().recip()))
    } else {
        Step::EarlyOut(value.sqrt())
    }
}

fn multiply_add(a: Number, b: Number, c: Number, rounding: Rounding) -> Number {
    match (a, b, c) {
        (Number::Finite(a), Number::Finite(b), Number::Finite(c)) => {
            Number::Finite(a.plus(b.times(c), rounding))
        }
        _ => Number::Special(a.stand_in() + b.stand_in() * c.stand_in()),
    }
}
