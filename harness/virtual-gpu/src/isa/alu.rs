//! Decodes ALU instructions: moves, comparisons, and arithmetic on integers or floats.

use super::error::{DecodeResult, malformed, unmodelled};
use super::line::{CondModifier, Line};
use super::operand::{Destination, Source};
use super::operation::{Arithmetic, Condition, IntegerOp, Operation};
use super::types::Type;

#[derive(Debug)]
pub struct Alu {
    pub operation: Operation,
    pub destination: Destination,
    /// Exactly as many sources as the operation takes.
    pub sources: Vec<Source>,
    /// The conditional modifier, if the instruction writes its result to the flags.
    pub cond_modifier: Option<CondModifier>,
    /// Whether the instruction writes the accumulator besides its destination.
    pub writes_accumulator: bool,
    pub path: Path,
}

/// The cheapest arithmetic that gives an instruction's results. Most instructions have no operand
/// of 64 bits, and lanes of half that width make them much faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// Wrapping arithmetic on dwords is enough: there are no modifiers, and the instruction writes
    /// nothing but the low bits of its result.
    WrappingDwords,
    /// The same on qwords.
    WrappingQwords,
    /// No operand has more than 32 bits.
    Narrow,
    /// An operand has 64 bits, or the instruction is part of a macro.
    Wide,
}

impl Alu {
    /// Returns `None` for an instruction that changes nothing. IGC pads its code with those.
    pub(super) fn decode(line: &Line) -> DecodeResult<Option<Self>> {
        let mnemonic = line.mnemonic;
        let condition = line.cond_modifier.map(|modifier| modifier.condition);
        if is_copy_onto_itself(line) {
            return Ok(None);
        }

        // The operands of an unknown instruction may have a syntax of their own, so the mnemonic is
        // checked before they are parsed.
        let on_integers = Operation::from_mnemonic(mnemonic, condition, Arithmetic::Integer);
        let on_floats = Operation::from_mnemonic(mnemonic, condition, Arithmetic::Float);
        if on_integers.is_none() && on_floats.is_none() {
            return Err(unmodelled(format!("the instruction {mnemonic}")));
        }

        let Some((destination_text, source_texts)) = line.operands.split_first() else {
            return Err(malformed(format!("{mnemonic} has no operands")));
        };
        let destination = Destination::parse(destination_text, line)?;
        let writes_accumulator = writes_accumulator(line);
        if destination.location.is_none() && condition.is_none() && !writes_accumulator {
            return Ok(None);
        }
        let mut sources = Vec::new();
        for text in source_texts {
            if !text.starts_with("null") {
                sources.push(Source::parse(text, line, &destination)?);
            }
        }

        let has_float_source = sources.iter().any(|source| source.ty.is_float());
        let (operation, source_kind) = if has_float_source {
            (on_floats, "floats")
        } else {
            (on_integers, "integers")
        };
        let Some(operation) = operation else {
            return Err(unmodelled(format!("{mnemonic} on {source_kind}")));
        };
        if sources.len() != operation.source_count() {
            return Err(malformed(format!(
                "{mnemonic} takes {} source(s), not {}",
                operation.source_count(),
                sources.len()
            )));
        }

        let cond_modifier = match mnemonic {
            // Here the condition is part of the operation, and no flag is written.
            "sel" | "csel" => None,
            _ => line.cond_modifier,
        };
        let mut alu = Self {
            operation,
            destination,
            sources,
            cond_modifier,
            writes_accumulator,
            path: Path::Narrow,
        };
        if condition == Some(Condition::Overflow) && alu.has_operand(Type::is_float) {
            return Err(unmodelled("the condition (ov) on floats"));
        }
        // IGC is known to emit these by mistake, and no source says what the hardware does then.
        let hardware = line.hardware;
        if !hardware.architecture.has_int64 && alu.has_operand(|ty| ty.is_wide() && !ty.is_float())
        {
            return Err(unmodelled("the type :q"));
        }
        if !hardware.has_f64 && alu.has_operand(|ty| ty == Type::F64) {
            return Err(unmodelled("the type :df"));
        }
        if alu.has_operand(Type::is_wide) && !alu.has_wide_form() {
            return Err(unmodelled(format!("{mnemonic} on 64-bit {source_kind}")));
        }
        alu.path = alu.cheapest_path();
        Ok(Some(alu))
    }

    /// Whether the predicate leaves every channel enabled, because it chooses a source instead.
    pub fn predicate_selects(&self) -> bool {
        self.operation == Operation::Select
    }

    /// Whether `source` is moved to the destination bit for bit. IGC copies integers as floats, so
    /// no NaN or denormal may change then.
    pub fn copies(&self, source: &Source) -> bool {
        source.ty == self.destination.ty && !source.is_modified() && !self.destination.saturate
    }

    fn has_operand(&self, test: fn(Type) -> bool) -> bool {
        test(self.destination.ty) || self.sources.iter().any(|source| test(source.ty))
    }

    fn has_wide_form(&self) -> bool {
        let is_modelled = match self.operation {
            Operation::Integer(op) => op.has_wide_form(),
            Operation::Float(op) => op.has_wide_form(),
            _ => true,
        };
        is_modelled && !self.writes_accumulator
    }

    fn cheapest_path(&self) -> Path {
        let is_wide = self.has_operand(Type::is_wide);
        match (self.can_wrap(), is_wide) {
            (true, false) => Path::WrappingDwords,
            (true, true) => Path::WrappingQwords,
            (false, false) if !matches!(self.operation, Operation::Macro(_)) => Path::Narrow,
            (false, _) => Path::Wide,
        }
    }

    fn can_wrap(&self) -> bool {
        use IntegerOp::*;

        let destination = &self.destination;
        let has_side_effects =
            self.cond_modifier.is_some() || self.writes_accumulator || destination.is_accumulator;
        if has_side_effects || destination.saturate {
            return false;
        }
        let first = &self.sources[0];
        if self.operation == Operation::Move && self.copies(first) {
            return true;
        }
        if self.has_operand(Type::is_float) || self.sources.iter().any(Source::is_modified) {
            return false;
        }

        let lane_bytes = if self.has_operand(Type::is_wide) {
            8
        } else {
            4
        };
        // With a narrower destination, the number of bits in a shift's count is only inferred.
        let has_known_count = lane_bytes == 4 || destination.ty.is_wide();
        let fills_lane = first.ty.bytes() == lane_bytes;
        match self.operation {
            Operation::Move => true,
            Operation::Integer(Add | AddThree | Multiply | MultiplyAdd) => true,
            Operation::Integer(And | Or | Xor | BooleanFunction(_)) => true,
            Operation::Integer(ShiftLeft) => has_known_count,
            Operation::Integer(ShiftRight) => has_known_count && fills_lane,
            Operation::Integer(ShiftRightArithmetic) => has_known_count && first.ty.is_signed(),
            _ => false,
        }
    }
}

fn writes_accumulator(line: &Line) -> bool {
    if line.hardware.architecture.has_accumulator_write_option {
        line.writes_accumulator
    } else {
        matches!(line.mnemonic, "addc" | "subb" | "mach")
    }
}

/// Whether the line is a `csel` with no condition that names only one register. IGC puts it before
/// some instructions on Ponte Vecchio, to make the hardware read its sources afresh.
fn is_copy_onto_itself(line: &Line) -> bool {
    let mut registers = line.operands.iter().map(|text| text.split('<').next());
    let first = registers.next();
    line.mnemonic == "csel"
        && line.cond_modifier.is_none()
        && registers.all(|register| Some(register) == first)
}
