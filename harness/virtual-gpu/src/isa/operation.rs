//! The operations of the ALU, and the mnemonics that name them.
//!
//! To add an instruction, give it a variant of [`IntegerOp`] or [`FloatOp`], name it in that type's
//! `from_mnemonic`, and check its `source_count`. The compiler then points to the `match` in
//! `eu::integer` or `eu::float` that needs its arithmetic. `eu::wide` has it for 64 bits.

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
    Macro(MacroOp),
}

/// A step of the routines that divide, and take square roots, with correct rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MacroOp {
    /// `math.invm`: starts a division.
    StartDivision,
    /// `math.rsqtm`: starts a square root.
    StartSquareRoot,
    /// `madm`.
    MultiplyAdd,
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
            ("mov" | "movi", _) => Some(Self::Move),
            ("math.invm", _) => Some(Self::Macro(MacroOp::StartDivision)),
            ("math.rsqtm", _) => Some(Self::Macro(MacroOp::StartSquareRoot)),
            ("madm", None) => Some(Self::Macro(MacroOp::MultiplyAdd)),
            (_, Some(Condition::EarlyOut)) => None,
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
            Self::Move | Self::Macro(MacroOp::StartSquareRoot) => 1,
            Self::Select | Self::Compare(_) | Self::Macro(MacroOp::StartDivision) => 2,
            Self::ConditionalSelect(_) | Self::Macro(MacroOp::MultiplyAdd) => 3,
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
    /// The start of a macro already has the final result.
    EarlyOut,
}

impl Condition {
    /// Whether two values meet the condition. Those that compare nothing are never met.
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
            Self::Overflow | Self::EarlyOut => false,
        }
    }

    pub(super) fn parse(name: &str) -> DecodeResult<Self> {
        Ok(match name {
            "eq" | "ze" => Self::Equal,
            "ne" | "nz" => Self::NotEqual,
            "lt" => Self::Less,
            "le" => Self::LessOrEqual,
            "gt" => Self::Greater,
            "ge" => Self::GreaterOrEqual,
            "ov" => Self::Overflow,
            "eo" => Self::EarlyOut,
            _ => return Err(unmodelled(format!("the condition ({name})"))),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Add,
    AddThree,
    AddWithCarry,
    SubtractWithBorrow,
    Average,
    Multiply,
    MultiplyAdd,
    MultiplyAccumulate,
    /// `mach` and `macl`: adds the high word's share of a 32 by 32 product to the accumulator.
    MultiplyAccumulateHigh,
    /// `dp4a`: the first source, plus the products of the other two sources' bytes.
    DotProductAccumulate,
    /// `sel (ne)`, which always gives the first source. IGC leaves it where one side of a choice
    /// was undefined.
    SelectNotEqual,
    /// `sel (eq)`, which always gives the second source.
    SelectEqual,
    Quotient,
    Remainder,
    Minimum,
    Maximum,
    Not,
    And,
    Or,
    Xor,
    /// `bfn`: each bit of the result is bit `s0 + 2 * s1 + 4 * s2` of this table.
    BooleanFunction(u8),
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
        if let Some(table) = mnemonic.strip_prefix("bfn.0x") {
            return u8::from_str_radix(table, 16)
                .ok()
                .map(Self::BooleanFunction);
        }
        Some(match mnemonic {
            "add" => Self::Add,
            "add3" => Self::AddThree,
            "addc" => Self::AddWithCarry,
            "subb" => Self::SubtractWithBorrow,
            "avg" => Self::Average,
            "mul" => Self::Multiply,
            "mad" => Self::MultiplyAdd,
            "mac" => Self::MultiplyAccumulate,
            "mach" | "macl" => Self::MultiplyAccumulateHigh,
            "math.iqot" => Self::Quotient,
            "math.irem" => Self::Remainder,
            "dp4a" => Self::DotProductAccumulate,
            "sel" => match condition? {
                Condition::Less | Condition::LessOrEqual => Self::Minimum,
                Condition::Greater | Condition::GreaterOrEqual => Self::Maximum,
                Condition::NotEqual => Self::SelectNotEqual,
                Condition::Equal => Self::SelectEqual,
                Condition::Overflow | Condition::EarlyOut => return None,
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
            AddThree | BooleanFunction(_) => 3,
            _ => 2,
        }
    }

    /// Whether this is a logic operation, for which the negation of a source is its complement.
    pub fn is_logic(self) -> bool {
        use IntegerOp::*;
        matches!(self, Not | And | Or | Xor | BooleanFunction(_))
    }

    /// Whether the operation is modelled for operands of 64 bits.
    pub(super) fn has_wide_form(self) -> bool {
        use IntegerOp::*;
        matches!(self, Add | AddThree | Multiply | MultiplyAdd)
            || matches!(self, Minimum | Maximum | SelectNotEqual | SelectEqual)
            || matches!(self, Not | And | Or | Xor)
            || matches!(self, ShiftLeft | ShiftRight | ShiftRightArithmetic)
            || matches!(self, RotateLeft | RotateRight)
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
    /// `sel` with any condition but `lt` and `ge`: the first source where the two meet it.
    SelectIf(Condition),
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
                Condition::Less => Self::Minimum,
                Condition::GreaterOrEqual => Self::Maximum,
                Condition::Overflow | Condition::EarlyOut => return None,
                condition => Self::SelectIf(condition),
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
            Add | Multiply | MultiplyAccumulate | Minimum | Maximum | SelectIf(_) => 2,
            MultiplyAdd => 3,
            _ => 1,
        }
    }

    /// Whether the operation is modelled for doubles.
    pub(super) fn has_wide_form(self) -> bool {
        use FloatOp::*;
        matches!(self, Add | Multiply | MultiplyAdd | MultiplyAccumulate)
            || matches!(self, Minimum | Maximum | SelectIf(_))
    }
}
