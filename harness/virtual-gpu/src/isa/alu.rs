//! Instructions that compute: which operation, on integers or on floats.

use super::parse::Line;
use super::{Decoded, Destination, Source, malformed, unmodelled};

#[derive(Debug)]
pub struct Alu {
    pub operation: Operation,
    pub destination: Destination,
    /// As many as the operation takes.
    pub sources: Vec<Source>,
    /// The test whose result goes to the flags, and where that flag register starts among their 64 bits.
    pub flag: Option<(Condition, u32)>,
    /// `{AccWrEn}`.
    pub writes_accumulator: bool,
    /// Unmodified integers in, and nothing out but the result's low bits: 32-bit arithmetic will do.
    pub is_plain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Move,
    /// `sel` with no condition: the predicate chooses a source, and masks nothing.
    Select,
    /// `csel`: the first source where the third meets the condition against 0, and the second elsewhere.
    SelectBy(Condition),
    Compare(Condition),
    Integer(IntegerOp),
    Float(FloatOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// The exact result does not fit the destination.
    Overflow,
}

impl Condition {
    pub(super) fn parse(name: &str) -> Decoded<Self> {
        Ok(match name {
            "eq" | "ze" => Self::Equal,
            "ne" | "nz" => Self::NotEqual,
            "lt" => Self::Less,
            "le" => Self::LessOrEqual,
            "gt" => Self::Greater,
            "ge" => Self::GreaterOrEqual,
            "ov" => Self::Overflow,
            _ => return unmodelled(format!("the condition ({name})")),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Add,
    AddWithCarry,
    SubtractWithBorrow,
    Average,
    Multiply,
    MultiplyAdd,
    MultiplyAccumulate,
    /// `mach`: adds the high word's share of a 32 by 32 product to the accumulator.
    MultiplyHigh,
    /// `dp4a`: the first source, plus the products of the other two's bytes.
    DotOfBytes,
    /// `sel (ne)`, which IGC leaves where one side of a choice was undefined.
    FirstIfDifferent,
    Quotient,
    Remainder,
    Minimum,
    Maximum,
    Not,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightArithmetic,
    RotateLeft,
    RotateRight,
    LeadingZeros,
    FirstBitHigh,
    FirstBitLow,
    CountBits,
    ReverseBits,
    ExtractField,
    FieldMask,
    InsertField,
}

impl IntegerOp {
    /// Whether a source's negation is a complement.
    pub fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor)
    }

    /// The operation, and how many sources it has.
    fn named(mnemonic: &str, condition: Option<Condition>) -> Option<(Self, usize)> {
        Some(match mnemonic {
            "add" => (Self::Add, 2),
            "addc" => (Self::AddWithCarry, 2),
            "subb" => (Self::SubtractWithBorrow, 2),
            "avg" => (Self::Average, 2),
            "mul" => (Self::Multiply, 2),
            "mad" => (Self::MultiplyAdd, 3),
            "mac" => (Self::MultiplyAccumulate, 2),
            "mach" => (Self::MultiplyHigh, 2),
            "math.iqot" => (Self::Quotient, 2),
            "math.irem" => (Self::Remainder, 2),
            "dp4a" => (Self::DotOfBytes, 3),
            "sel" if condition == Some(Condition::NotEqual) => (Self::FirstIfDifferent, 2),
            "sel" => (extremum(condition?, Self::Minimum, Self::Maximum)?, 2),
            "not" => (Self::Not, 1),
            "and" => (Self::And, 2),
            "or" => (Self::Or, 2),
            "xor" => (Self::Xor, 2),
            "shl" => (Self::ShiftLeft, 2),
            "shr" => (Self::ShiftRight, 2),
            "asr" => (Self::ShiftRightArithmetic, 2),
            "rol" => (Self::RotateLeft, 2),
            "ror" => (Self::RotateRight, 2),
            "lzd" => (Self::LeadingZeros, 1),
            "fbh" => (Self::FirstBitHigh, 1),
            "fbl" => (Self::FirstBitLow, 1),
            "cbit" => (Self::CountBits, 1),
            "bfrev" => (Self::ReverseBits, 1),
            "bfe" => (Self::ExtractField, 3),
            "bfi1" => (Self::FieldMask, 2),
            "bfi2" => (Self::InsertField, 3),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Multiply,
    MultiplyAdd,
    MultiplyAccumulate,
    Minimum,
    Maximum,
    RoundDown,
    RoundUp,
    RoundToZero,
    RoundToEven,
    Fraction,
    Reciprocal,
    SquareRoot,
    ReciprocalSquareRoot,
    Exp2,
    Log2,
    Sine,
    Cosine,
}

impl FloatOp {
    /// The operation, and how many sources it has.
    fn named(mnemonic: &str, condition: Option<Condition>) -> Option<(Self, usize)> {
        Some(match mnemonic {
            "add" => (Self::Add, 2),
            "mul" => (Self::Multiply, 2),
            "mad" => (Self::MultiplyAdd, 3),
            "mac" => (Self::MultiplyAccumulate, 2),
            "sel" => (extremum(condition?, Self::Minimum, Self::Maximum)?, 2),
            "rndd" => (Self::RoundDown, 1),
            "rndu" => (Self::RoundUp, 1),
            "rndz" => (Self::RoundToZero, 1),
            "rnde" => (Self::RoundToEven, 1),
            "frc" => (Self::Fraction, 1),
            "math.inv" => (Self::Reciprocal, 1),
            "math.sqt" => (Self::SquareRoot, 1),
            "math.rsqt" => (Self::ReciprocalSquareRoot, 1),
            "math.exp" => (Self::Exp2, 1),
            "math.log" => (Self::Log2, 1),
            "math.sin" => (Self::Sine, 1),
            "math.cos" => (Self::Cosine, 1),
            _ => return None,
        })
    }
}

fn extremum<T>(condition: Condition, minimum: T, maximum: T) -> Option<T> {
    match condition {
        Condition::Less | Condition::LessOrEqual => Some(minimum),
        Condition::Greater | Condition::GreaterOrEqual => Some(maximum),
        _ => None,
    }
}

impl Operation {
    /// The operation, and how many sources it has.
    fn named(
        mnemonic: &str,
        condition: Option<Condition>,
        on_floats: bool,
    ) -> Option<(Self, usize)> {
        let comparison = condition.filter(|&condition| condition != Condition::Overflow);
        match mnemonic {
            "mov" => Some((Self::Move, 1)),
            "sel" if condition.is_none() => Some((Self::Select, 2)),
            "csel" => Some((Self::SelectBy(comparison?), 3)),
            "cmp" => Some((Self::Compare(comparison?), 2)),
            _ if on_floats => {
                FloatOp::named(mnemonic, condition).map(|(op, count)| (Self::Float(op), count))
            }
            _ => {
                IntegerOp::named(mnemonic, condition).map(|(op, count)| (Self::Integer(op), count))
            }
        }
    }
}

impl Alu {
    pub(super) fn decode(line: &Line) -> Decoded<Self> {
        let (mnemonic, channels) = (line.mnemonic, line.channels.count as usize);
        let condition = line.condition.map(|(condition, _)| condition);
        // The operands of an unknown instruction may have a syntax of their own, so this comes first.
        if [false, true]
            .iter()
            .all(|&on_floats| Operation::named(mnemonic, condition, on_floats).is_none())
        {
            return unmodelled(format!("the instruction {mnemonic}"));
        }
        let Some((destination, sources)) = line.operands.split_first() else {
            return malformed(format!("{mnemonic} has no operands"));
        };
        let destination = Destination::parse(destination, channels)?;
        let sources = sources.iter().filter(|text| !text.starts_with("null"));
        let sources = sources
            .map(|text| Source::parse(text, channels, &destination))
            .collect::<Decoded<Vec<_>>>()?;

        let on_floats = sources.iter().any(|source| source.ty.is_float());
        let Some((operation, count)) = Operation::named(mnemonic, condition, on_floats) else {
            return unmodelled(format!(
                "{mnemonic} on {}",
                if on_floats { "floats" } else { "integers" }
            ));
        };
        if sources.len() != count {
            return malformed(format!(
                "{mnemonic} takes {count} source(s), not {}",
                sources.len()
            ));
        }
        if condition == Some(Condition::Overflow) && (on_floats || destination.ty.is_float()) {
            return unmodelled("the condition (ov) on floats");
        }
        // On `sel` and `csel` the condition is part of the operation, and no flag is written.
        let flag = line
            .condition
            .filter(|_| !matches!(mnemonic, "sel" | "csel"));
        let has_side_effects =
            flag.is_some() || line.writes_accumulator || destination.is_accumulator;
        let converts = on_floats || destination.ty.is_float() || destination.saturate;
        let is_plain = !has_side_effects && !converts && !sources.iter().any(Source::is_modified);
        Ok(Self {
            operation,
            destination,
            sources,
            flag,
            writes_accumulator: line.writes_accumulator,
            is_plain,
        })
    }

    /// Whether the predicate leaves every channel enabled, because it chooses a source instead.
    pub fn predicate_selects(&self) -> bool {
        self.operation == Operation::Select
    }
}
