//! The instructions that compute on registers.
//!
//! Each source is widened by its own type and then modified, so a result is exact until it is
//! converted to the destination's type.

use std::cmp::Ordering;

use super::Rules;
use super::operand::{Modifier, Operand, Type, Variable};
use super::program::{Instruction, predefined};
use super::run::Run;
use super::thread::Thread;
use crate::float::{Format, Real, Round, TO_NEAREST};
use crate::integer::{all_ones, boolean_function, funnel_shift_left, limits, signed, truncate};
use crate::stop::Result;

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Real(Real),
}

impl Number {
    fn real(self) -> Real {
        match self {
            Self::Integer(value) => Real::from_integer(value),
            Self::Real(value) => value,
        }
    }
}

/// The bits of `%cr0` that say how floats are computed.
#[derive(Clone, Copy)]
struct FloatMode(u32);

impl FloatMode {
    fn round(self) -> Round {
        match self.0 >> 4 & 3 {
            0 => TO_NEAREST,
            1 => Round::TowardPositive,
            2 => Round::TowardNegative,
            _ => Round::TowardZero,
        }
    }

    fn flush(self, format: Format, bits: u128) -> u128 {
        let keeps_denormals = match format {
            Format::Double => 1 << 6,
            Format::Single | Format::Brain => 1 << 7,
            Format::Half => 1 << 10,
        };
        if self.0 & keeps_denormals == 0 {
            format.flush(bits)
        } else {
            bits
        }
    }
}

/// One channel of one instruction.
struct Operation<'a> {
    instruction: &'a Instruction,
    destination: Type,
    sources: &'a [&'a Operand],
    /// The bits of each source.
    bits: Vec<u128>,
    predicate_holds: bool,
    mode: FloatMode,
    rules: Rules,
}

impl Thread {
    pub(super) fn compute(&mut self, instruction: &Instruction, run: &mut Run) -> Result<()> {
        let opcode = instruction.opcode.as_str();
        if opcode == "faddr" {
            let address = run.symbols.address_of(instruction.word(0), run.memory)?;
            let offset = self.registers.locate(instruction.operand(1)?, 0)?;
            return self
                .registers
                .write(offset, size_of::<u64>(), address.into());
        }

        let operands = (0..instruction.words.len()).map(|index| instruction.operand(index));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let has_carry = ["addc", "subb"].contains(&opcode);
        let Some((destinations, sources @ [_, ..])) =
            operands.split_at_checked(1 + usize::from(has_carry))
        else {
            return instruction.unmodelled();
        };
        // The predicate of a `sel` chooses a source, and disables no channel.
        let channels = match opcode {
            "sel" => self.unmasked_channels(instruction),
            _ => self.enabled_channels(instruction)?,
        };

        // Every channel reads its sources before any writes its result.
        let mut results = Vec::new();
        for channel in channels {
            let operation = self.operation(instruction, destinations[0], sources, channel, run)?;
            for (source, &bits) in sources.iter().zip(&operation.bits) {
                self.note_read(instruction, channel, (bits, source.ty().width()));
            }
            let [mut low, high] = operation.results()?;
            if let Some(substitute) = run.rules.substitute
                && self.traced_number(instruction, channel) == Some(substitute.instruction)
            {
                low = substitute.bits;
            }
            results.push((channel, [low, high]));
        }
        for (channel, [low, high]) in results {
            self.store(instruction, destinations[0], channel, low, run)?;
            if has_carry {
                self.store(instruction, destinations[1], channel, high, run)?;
            } else if opcode == "madw" {
                self.store_high_half(instruction, destinations[0], channel, high, run)?;
            }
        }
        Ok(())
    }

    fn operation<'a>(
        &self,
        instruction: &'a Instruction,
        destination: &Operand,
        sources: &'a [&'a Operand],
        channel: usize,
        run: &Run,
    ) -> Result<Operation<'a>> {
        let mut bits = Vec::new();
        for source in sources {
            let whole = self.registers.source(source, channel)?;
            bits.push(match (source, destination, instruction.opcode.as_str()) {
                (Operand::Predicate(_), Operand::Predicate(_), _) => {
                    whole >> (instruction.channels.first + channel) & 1
                }
                (Operand::Direct { region, .. }, _, "setp") if region.vertical != Some(0) => whole,
                (_, _, "setp") => whole >> channel,
                _ => whole,
            });
        }
        let control = Variable {
            start: predefined("%cr0"),
            ty: Type::DWORD,
        };
        Ok(Operation {
            instruction,
            destination: destination.ty(),
            sources,
            bits,
            predicate_holds: self.predicate_bits(instruction)? >> channel & 1 == 1,
            mode: FloatMode(self.registers.dword(control)?),
            rules: run.rules,
        })
    }

    fn store(
        &mut self,
        instruction: &Instruction,
        destination: &Operand,
        channel: usize,
        bits: u128,
        run: &Run,
    ) -> Result<()> {
        let ty = destination.ty();
        let (offset, stored, written) = match destination {
            Operand::Null => return Ok(()),
            Operand::Predicate(variable) => {
                let position = instruction.channels.first + channel;
                let others = u128::from(self.registers.dword(*variable)?) & !(1 << position);
                (
                    variable.start,
                    others | (bits & 1) << position,
                    (bits & 1, 1),
                )
            }
            _ => {
                let offset = self.registers.locate(destination, channel)?;
                (offset, bits, (truncate(bits, ty.width()), ty.width()))
            }
        };
        if let Some(variable) = run.program.variable_at(offset) {
            self.note_write(instruction, channel, Some(variable), written);
        }
        self.registers.write(offset, ty.size(), stored)
    }

    /// The high halves of a `madw` start in the register after the last of the low halves.
    fn store_high_half(
        &mut self,
        instruction: &Instruction,
        destination: &Operand,
        channel: usize,
        bits: u128,
        run: &Run,
    ) -> Result<()> {
        let mut high_halves = destination.clone();
        let Operand::Direct { variable, .. } = &mut high_halves else {
            return instruction.unmodelled();
        };
        let low_bytes = instruction.channels.count * variable.ty.size();
        variable.start += low_bytes.next_multiple_of(run.program.register_bytes);
        self.store(instruction, &high_halves, channel, bits, run)
    }
}

impl Operation<'_> {
    fn opcode(&self) -> &str {
        &self.instruction.opcode
    }

    /// Returns the bits of the result, and those of the carry or the high half if it has one.
    fn results(&self) -> Result<[u128; 2]> {
        let numbers: Vec<Number> = (0..self.bits.len()).map(|it| self.number(it)).collect();
        let result = match (self.opcode(), &numbers[..]) {
            ("mov" | "movs" | "setp", &[value]) => Some(value),
            ("sel", &[a, b]) => Some(if self.predicate_holds { a } else { b }),
            ("cmp", &[a, b]) => self.compare(a.real(), b.real()),
            _ if numbers.iter().any(|it| matches!(it, Number::Real(_))) => {
                let reals = Vec::from_iter(numbers.iter().map(|it| it.real()));
                self.on_reals(&reals).map(Number::Real)
            }
            _ => self.on_integers(&numbers).map(Number::Integer),
        };
        match result {
            Some(result @ Number::Integer(exact)) => {
                let high = exact as u128 >> 32;
                let high = if self.opcode() == "madw" {
                    high
                } else {
                    high & 1
                };
                Ok([self.convert(result), high])
            }
            Some(result) => Ok([self.convert(result), 0]),
            None => self.instruction.unmodelled(),
        }
    }

    fn number(&self, index: usize) -> Number {
        let (source, bits) = (self.sources[index], self.bits[index]);
        let Modifier { negates, takes_abs } = source.modifier();
        let (width, is_signed) = match source.ty() {
            Type::Integer { width, is_signed } => (width, is_signed),
            Type::Float(format) => {
                let bits = if self.only_moves() {
                    bits
                } else {
                    self.mode.flush(format, bits)
                };
                let value = format.decode(bits);
                let value = if takes_abs { value.abs() } else { value };
                return Number::Real(if negates { value.negated() } else { value });
            }
        };

        let extend = |bits| {
            if is_signed {
                signed(bits, width)
            } else {
                truncate(bits, width) as i128
            }
        };
        let value = extend(bits);
        Number::Integer(match self.opcode() {
            // These allow no modifier, and the encoder drops one without a word.
            "rol" | "ror" => value,
            "and" | "or" | "xor" | "not" if negates => !value,
            _ => {
                let value = if takes_abs { value.abs() } else { value };
                let value = if negates { -value } else { value };
                let wraps = self.rules.wraps_modifiers || (is_signed && width >= 32);
                if wraps { extend(value as u128) } else { value }
            }
        })
    }

    /// Whether the result is one of the sources, in the same type.
    fn only_moves(&self) -> bool {
        ["mov", "sel"].contains(&self.opcode())
            && self.sources.iter().all(|it| it.ty() == self.destination)
    }

    fn compare(&self, a: Real, b: Real) -> Option<Number> {
        let holds = match self.instruction.suffix(0) {
            "eq" => a == b,
            "ne" => a != b,
            "lt" => a < b,
            "le" => a <= b,
            "gt" => a > b,
            "ge" => a >= b,
            _ => return None,
        };
        Some(Number::Integer(-i128::from(holds)))
    }

    fn on_reals(&self, sources: &[Real]) -> Option<Real> {
        let round = self.mode.round();
        let one = Real::from_integer(1);
        Some(match (self.opcode(), sources) {
            ("add", &[a, b]) => a.sum(b, round),
            ("mul", &[a, b]) => a.product(b),
            ("mad", &[a, b, c]) => a.product(b).sum(c, round),
            ("div" | "divm", &[a, b]) => a.quotient(b),
            ("min", &[a, b]) => a.extreme(b, Ordering::Less),
            ("max", &[a, b]) => a.extreme(b, Ordering::Greater),
            ("rndd", [a]) => a.whole(Round::TowardNegative),
            ("rndu", [a]) => a.whole(Round::TowardPositive),
            ("rndz", [a]) => a.whole(Round::TowardZero),
            ("rnde", [a]) => a.whole(TO_NEAREST),
            ("frc", [a]) => a.sum(a.whole(Round::TowardNegative).negated(), round),
            ("inv", &[a]) => one.quotient(a),
            ("sqrt" | "sqrtm", [a]) => a.approximately(f64::sqrt),
            ("rsqrt", [a]) => one.quotient(a.approximately(f64::sqrt)),
            ("exp", [a]) => a.approximately(f64::exp2),
            ("log", [a]) => a.approximately(f64::log2),
            ("sin", [a]) => a.approximately(f64::sin),
            ("cos", [a]) => a.approximately(f64::cos),
            ("pow", [a, b]) => Real::from_f64(a.to_f64().abs().powf(b.to_f64())),
            _ => return None,
        })
    }

    fn on_integers(&self, numbers: &[Number]) -> Option<i128> {
        let mut sources = Vec::new();
        for number in numbers {
            if let Number::Integer(value) = number {
                sources.push(*value);
            }
        }
        let width = self.sources[0].ty().width();
        let is_wide = width == 64 || self.destination.width() == 64;
        let shift_count = |count: i128| (count & if is_wide { 63 } else { 31 }) as u32;
        let dword = |value: i128| i128::from(value as u32);
        let rotated = |value: i128, count: i128| {
            let bits = truncate(value as u128, width);
            funnel_shift_left(bits, bits, count.rem_euclid(width.into()) as u128, width) as i128
        };
        let bit_position = |zeros: u32| if zeros == u32::BITS { -1 } else { zeros.into() };

        Some(match (self.opcode(), &sources[..]) {
            ("add" | "addr_add", &[a, b]) => a + b,
            ("add3", &[a, b, c]) => a + b + c,
            ("addc", &[a, b]) => dword(a) + dword(b),
            ("subb", &[a, b]) => dword(a) - dword(b),
            ("avg", &[a, b]) => (a + b + 1) >> 1,
            ("mul", &[a, b]) => a.wrapping_mul(b),
            ("mulh", &[a, b]) => a.wrapping_mul(b) >> 32,
            ("mad" | "madw", &[a, b, c]) => a.wrapping_mul(b).wrapping_add(c),
            ("div", &[a, b]) => a.checked_div(b).unwrap_or(-1),
            ("mod", &[a, b]) => a.checked_rem(b).unwrap_or(-1),
            ("min", &[a, b]) => a.min(b),
            ("max", &[a, b]) => a.max(b),
            ("not", &[a]) => !a,
            ("and", &[a, b]) => a & b,
            ("or", &[a, b]) => a | b,
            ("xor", &[a, b]) => a ^ b,
            ("bfn", &[a, b, c]) => {
                let table = u8::from_str_radix(self.instruction.suffix(0).get(1..)?, 16).ok()?;
                boolean_function(table, [a, b, c].map(|it| it as u128)) as i128
            }
            ("shl", &[a, count]) => a << shift_count(count),
            ("asr", &[a, count]) => a >> shift_count(count),
            ("shr", &[a, count]) => {
                // It works in the type of its widest source, and never in bytes.
                let widest = width.max(self.sources[1].ty().width()).max(16);
                (a & all_ones(widest) as i128) >> shift_count(count)
            }
            ("rol", &[a, count]) => rotated(a, count),
            ("ror", &[a, count]) => rotated(a, -count),
            ("cbit", &[a]) => truncate(a as u128, width).count_ones().into(),
            ("lzd", &[a]) => (a as u32).leading_zeros().into(),
            ("fbl", &[a]) => bit_position((a as u32).trailing_zeros()),
            ("fbh", &[a]) => bit_position((a.max(!a) as u32).leading_zeros()),
            ("bfrev", &[a]) => (a as u32).reverse_bits().into(),
            _ => return None,
        })
    }

    fn convert(&self, result: Number) -> u128 {
        let saturates = self
            .instruction
            .suffixes
            .iter()
            .any(|suffix| suffix == "sat");
        match (self.destination, result) {
            (_, Number::Integer(all_or_none)) if self.opcode() == "cmp" => all_or_none as u128,
            (Type::Integer { width, is_signed }, Number::Integer(value)) if saturates => {
                let (least, greatest) = limits(width, is_signed);
                value.clamp(least, greatest) as u128
            }
            (Type::Integer { .. }, Number::Integer(value)) => value as u128,
            (Type::Integer { width, is_signed }, Number::Real(value)) => value
                .to_integer(width, is_signed)
                .unwrap_or_else(|limit| limit)
                as u128,
            (Type::Float(format), _) if saturates => {
                format.encode(result.real().saturated(), self.mode.round())
            }
            (Type::Float(_), _) if self.is_plain_copy() => {
                self.bits[usize::from(self.opcode() == "sel" && !self.predicate_holds)]
            }
            (Type::Float(format), _) => {
                let bits = format.encode(result.real(), self.mode.round());
                if self.only_moves() {
                    bits
                } else {
                    self.mode.flush(format, bits)
                }
            }
        }
    }

    /// A plain copy keeps every bit, even those of a signalling NaN.
    fn is_plain_copy(&self) -> bool {
        self.only_moves() && !self.instruction.has_modifier()
    }
}
