//! The data types of operands.

use super::error::{DecodeResult, unmodelled};

/// The type of an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    BF16,
    /// A float in a dword, with only ten bits of fraction. It is only ever converted to.
    TF32,
    F32,
    F64,
}

impl Type {
    pub(super) fn parse(name: &str) -> DecodeResult<Self> {
        Ok(match name {
            "b" => Self::I8,
            "ub" => Self::U8,
            "w" => Self::I16,
            "uw" => Self::U16,
            "d" => Self::I32,
            "ud" => Self::U32,
            "q" => Self::I64,
            "uq" => Self::U64,
            "hf" => Self::F16,
            "bf" => Self::BF16,
            "tf32" => Self::TF32,
            "f" => Self::F32,
            "df" => Self::F64,
            _ => return Err(unmodelled(format!("the type :{name}"))),
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::TF32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    /// The mask of the low bits that an element of this type occupies.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The low dword of [`Self::mask`].
    pub fn dword_mask(self) -> u32 {
        self.mask() as u32
    }

    /// Whether an element has 64 bits.
    pub fn is_wide(self) -> bool {
        self.bytes() == 8
    }

    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F16 | Self::BF16 | Self::TF32 | Self::F32 | Self::F64
        )
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let mask = i128::from(self.mask());
        if self.is_signed() {
            (!(mask >> 1), mask >> 1)
        } else {
            (0, mask)
        }
    }
}
