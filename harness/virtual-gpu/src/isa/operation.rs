//! The operations of the ALU, and the mnemonics that name them.
//!
//! To add an instruction, give it a variant of [`IntegerOp`] or [`FloatOp`], name it in that type's
//! `from_mnemonic`, and check its `source_count`. The compiler then points to the `match` in
//! `eu::integer` or `eu::float` that needs its arithmetic.

use super::error::{DecodeResult, unmodelled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Move,
    /// `sel` with no conditional modifier: the predicate chooses a source, and disables no channel.
    Select,
    /// `csel`: the first source where the third meets the condition against 0, and the second
    /// source elsewhere.
    ConditionalSelect(Condition),
    Compare(Condition),
    Integer(IntegerOp),
    Float(FloatOp),
}

/// The kind of arithmetic that an instruction does: on floats if any of its sources is a float.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Integer,
    Float,
}

impl Operation {
    pub(super) fn from_mnemonic(
        mnemonic: &str,
        condition: Option<Condition>,
        arithmetic: Arithmetic,
    ) -> Option<Self> {
        match (mnemonic, condition) {
            ("mov", _) => Some(Self::Move),
            ("sel", None) => Some(Self::Select),
            ("csel" | "cmp", None | Some(Condition::Overflow)) => None,
            ("csel", Some(condition)) => Some(Self::ConditionalSelect(condition)),
            ("cmp", Some(condition)) => Some(Self::Compare(condition)),
            _ => match arithmetic {
                Arithmetic::Integer => {
                    IntegerOp::from_mnemonic(mnemonic, condition).map(Self::Integer)
                }
                Arithmetic::Float => FloatOp::from_mnemonic(mnemonic, condition).map(Self::Float),
            },
        }
    }

    pub(super) fn source_count(self) -> usize {
        match self {
            Self::Move => 1,
            Self::Select | Self::Compare(_) => 2,
            Self::ConditionalSelect(_) => 3,
            Self::Integer(op) => op.source_count(),
            Self::Float(op) => op.source_count(),
        }
    }
}

/// The test of a conditional modifier.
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
    pub(super) fn parse(name: &str) -> DecodeResult<Self> {
        Ok(match name {
            "eq" | "ze" => Self::Equal,
            "ne" | "nz" => Self::NotEqual,
            "lt" => Self::Less,
            "le" => Self::LessOrEqual,
            "gt" => Self::Greater,
            "ge" => Self::GreaterOrEqual,
            "ov" => Self::Overflow,
            _ => return Err(unmodelled(format!("the condition ({name})"))),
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
    MultiplyAccumulateHigh,
    /// `dp4a`: the first source, plus the products of the other two sources' bytes.
    DotProductAccumulate,
    /// `sel (ne)`, which always gives the first source. IGC leaves it where one side of a choice
    /// was undefined.
    SelectNotEqual,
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
    BitFieldExtract,
    /// `bfi1`: makes the mask that `bfi2` takes.
    BitFieldMask,
    /// `bfi2`.
    BitFieldInsert,
}

impl IntegerOp {
    fn from_mnemonic(mnemonic: &str, condition: Option<Condition>) -> Option<Self> {
        Some(match mnemonic {
            "add" => Self::Add,
            "addc" => Self::AddWithCarry,
            "subb" => Self::SubtractWithBorrow,
            "avg" => Self::Average,
            "mul" => Self::Multiply,
            "mad" => Self::MultiplyAdd,
            "mac" => Self::MultiplyAccumulate,
            "mach" => Self::MultiplyAccumulateHigh,
            "math.iqot" => Self::Quotient,
            "math.irem" => Self::Remainder,
            "dp4a" => Self::DotProductAccumulate,
            "sel" => match condition? {
                Condition::Less | Condition::LessOrEqual => Self::Minimum,
                Condition::Greater | Condition::GreaterOrEqual => Self::Maximum,
                Condition::NotEqual => Self::SelectNotEqual,
                Condition::Equal | Condition::Overflow => return None,
            },
            "not" => Self::Not,
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "shl" => Self::ShiftLeft,
            "shr" => Self::ShiftRight,
            "asr" => Self::ShiftRightArithmetic,
            "rol" => Self::RotateLeft,
            "ror" => Self::RotateRight,
            "lzd" => Self::LeadingZeros,
            "fbh" => Self::FirstBitHigh,
            "fbl" => Self::FirstBitLow,
            "cbit" => Self::CountBits,
            "bfrev" => Self::ReverseBits,
            "bfe" => Self::BitFieldExtract,
            "bfi1" => Self::BitFieldMask,
            "bfi2" => Self::BitFieldInsert,
            _ => return None,
        })
    }

    fn source_count(self) -> usize {
        use IntegerOp::*;
        match self {
            Not | LeadingZeros | FirstBitHigh | FirstBitLow | CountBits | ReverseBits => 1,
            MultiplyAdd | DotProductAccumulate | BitFieldExtract | BitFieldInsert => 3,
            _ => 2,
        }
    }

    /// Whether this is a logic operation, for which the negation of a source is its complement.
    pub fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor)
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
    fn from_mnemonic(mnemonic: &str, condition: Option<Condition>) -> Option<Self> {
        Some(match mnemonic {
            "add" => Self::Add,
            "mul" => Self::Multiply,
            "mad" => Self::MultiplyAdd,
            "mac" => Self::MultiplyAccumulate,
            "sel" => match condition? {
                Condition::Less | Condition::LessOrEqual => Self::Minimum,
                Condition::Greater | Condition::GreaterOrEqual => Self::Maximum,
                Condition::Equal | Condition::NotEqual | Condition::Overflow => return None,
            },
            "rndd" => Self::RoundDown,
            "rndu" => Self::RoundUp,
            "rndz" => Self::RoundToZero,
            "rnde" => Self::RoundToEven,
            "frc" => Self::Fraction,
            "math.inv" => Self::Reciprocal,
            "math.sqt" => Self::SquareRoot,
            "math.rsqt" => Self::ReciprocalSquareRoot,
            "math.exp" => Self::Exp2,
            "math.log" => Self::Log2,
            "math.sin" => Self::Sine,
            "math.cos" => Self::Cosine,
            _ => return None,
        })
    }

    fn source_count(self) -> usize {
        use FloatOp::*;
        match self {
            Add | Multiply | MultiplyAccumulate | Minimum | Maximum => 2,
            MultiplyAdd => 3,
            _ => 1,
        }
    }
}
