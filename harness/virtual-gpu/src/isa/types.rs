//! The data types of operands.

use super::error::{DecodeResult, unmodelled};

/// The type of an operand's elements. Gen12LP has no 64-bit types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F16,
    F32,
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
            "hf" => Self::F16,
            "f" => Self::F32,
            _ => return Err(unmodelled(format!("the type :{name}"))),
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    /// The mask of the low bits that an element of this type occupies.
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i64, i64) {
        let mask = i64::from(self.mask());
        if self.is_signed() {
            (!(mask >> 1), mask >> 1)
        } else {
            (0, mask)
        }
    }
}
