//! The data types of operands.

use super::error::{DecodeResult, unmodelled};

/// The type of an operand's elements.
///
/// Every instruction asks for its operands' sizes, so each value holds the size in its low bits.
/// Above them are the bits `SIGNED` and `FLOAT`, and one that only tells floats of one size apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Type {
    U8 = 0x01,
    U16 = 0x02,
    U32 = 0x04,
    U64 = 0x08,
    I8 = 0x11,
    I16 = 0x12,
    I32 = 0x14,
    I64 = 0x18,
    F16 = 0x22,
    F32 = 0x24,
    F64 = 0x28,
    BF16 = 0x62,
    /// A float in a dword, with only ten bits of fraction. It is only ever converted to.
    TF32 = 0x64,
}

const SIZE_MASK: u8 = 0x0F;
const SIGNED: u8 = 0x10;
const FLOAT: u8 = 0x20;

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
        (self as u8 & SIZE_MASK).into()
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
        self as u8 & FLOAT != 0
    }

    pub fn is_signed(self) -> bool {
        self as u8 & SIGNED != 0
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
