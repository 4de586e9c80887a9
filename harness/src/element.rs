//! The types of buffer elements. A value of any of them is passed around as its bits, in the low
//! end of a `u64`.

use std::fmt;
use std::ops::RangeInclusive;

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ElementType {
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
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Signed,
    Unsigned,
    Float,
}

impl ElementType {
    /// Each type with its names in zediff, in OpenCL C, and in NumPy and Julia. The rows are in the
    /// order of the variants.
    const NAMES: [(Self, [&str; 3]); 12] = [
        (Self::I8, ["i8", "char", "int8"]),
        (Self::U8, ["u8", "uchar", "uint8"]),
        (Self::I16, ["i16", "short", "int16"]),
        (Self::U16, ["u16", "ushort", "uint16"]),
        (Self::I32, ["i32", "int", "int32"]),
        (Self::U32, ["u32", "uint", "uint32"]),
        (Self::I64, ["i64", "long", "int64"]),
        (Self::U64, ["u64", "ulong", "uint64"]),
        (Self::F16, ["f16", "half", "float16"]),
        (Self::BF16, ["bf16", "bfloat", "bfloat16"]),
        (Self::F32, ["f32", "float", "float32"]),
        (Self::F64, ["f64", "double", "float64"]),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.into_iter().map(|(ty, _)| ty)
    }

    /// Accepts any of a type's names, in any letter case, and C's forms such as `uint8_t`.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let name = name.strip_suffix("_t").unwrap_or(&name);
        Self::NAMES
            .iter()
            .find(|(_, names)| names.contains(&name))
            .map(|&(ty, _)| ty)
    }

    pub fn name(self) -> &'static str {
        let (_, [name, _, _]) = Self::NAMES[self as usize];
        name
    }

    pub fn numpy_name(self) -> &'static str {
        let (_, [_, _, name]) = Self::NAMES[self as usize];
        name
    }

    pub fn kind(self) -> NumberKind {
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => NumberKind::Signed,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => NumberKind::Unsigned,
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => NumberKind::Float,
        }
    }

    pub fn is_float(self) -> bool {
        self.kind() == NumberKind::Float
    }

    /// Returns the size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Returns the bits of an integer, modulo the width.
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// Returns the values that an integer type holds.
    pub fn range(self) -> RangeInclusive<i128> {
        let half = i128::from(self.sign_bit());
        if self.kind() == NumberKind::Signed {
            -half..=half - 1
        } else {
            0..=2 * half - 1
        }
    }

    /// Returns the value that these bits have in an integer type.
    pub fn integer(self, bits: u64) -> i128 {
        let is_negative = self.kind() == NumberKind::Signed && bits & self.sign_bit() != 0;
        if is_negative {
            i128::from(bits) - (1 << self.bits())
        } else {
            i128::from(bits)
        }
    }

    /// Returns the value that these bits have in a float type.
    pub fn float(self, bits: u64) -> f64 {
        match self {
            Self::F16 => {
                let wide: Double = Half::from_bits(bits.into()).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Self::BF16 => Self::F32.float(bits << 16),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// Returns the bits of the float of this type that is nearest to `value`.
    #[inline]
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::F16 => {
                let narrow: Half = Double::from_bits(value.to_bits().into())
                    .convert(&mut false)
                    .value;
                narrow.to_bits() as u64
            }
            Self::BF16 => {
                let narrow: BFloat = Double::from_bits(value.to_bits().into())
                    .convert(&mut false)
                    .value;
                narrow.to_bits() as u64
            }
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// Whether two values have the same bits, except that any NaN equals any NaN.
    #[inline]
    pub fn same(self, a: u64, b: u64) -> bool {
        a == b || (self.is_float() && self.float(a).is_nan() && self.float(b).is_nan())
    }

    /// Counts the steps between neighbouring floats that lead from `a` to `b`. From -0 to +0 is
    /// one step.
    pub fn ulps_between(self, a: u64, b: u64) -> u64 {
        self.rank(a).abs_diff(self.rank(b))
    }

    /// Returns a float's position among all those of its type, in order: +0 is at 0, and -0 at -1.
    pub fn rank(self, bits: u64) -> i64 {
        let magnitude = (bits & !self.sign_bit()) as i64;
        if bits & self.sign_bit() == 0 {
            magnitude
        } else {
            -1 - magnitude
        }
    }

    /// Returns the bits of the float with this [rank](Self::rank).
    pub fn at_rank(self, rank: i64) -> u64 {
        if rank >= 0 {
            rank as u64
        } else {
            (-1 - rank) as u64 | self.sign_bit()
        }
    }

    /// Returns the bits of element `index` of a buffer.
    #[inline]
    pub fn get(self, bytes: &[u8], index: usize) -> u64 {
        match self.size() {
            1 => bytes[index].into(),
            2 => u16::from_le_bytes(bytes.as_chunks().0[index]).into(),
            4 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            _ => u64::from_le_bytes(bytes.as_chunks().0[index]),
        }
    }

    /// Makes a buffer of `len` elements, each with the bits `element(index)`.
    #[inline]
    pub fn generate(self, len: usize, element: impl Fn(usize) -> u64) -> Vec<u8> {
        // With the size a constant, each element is one store and the loop vectorises.
        #[inline]
        fn sized<const SIZE: usize>(len: usize, element: impl Fn(usize) -> u64) -> Vec<u8> {
            let mut bytes = vec![0; len * SIZE];
            for (index, slot) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                let bits = element(index).to_le_bytes();
                *slot = *bits.first_chunk().expect("an element has at most 8 bytes");
            }
            bytes
        }
        match self.size() {
            1 => sized::<1>(len, element),
            2 => sized::<2>(len, element),
            4 => sized::<4>(len, element),
            _ => sized::<8>(len, element),
        }
    }

    /// Formats a value as a short text that reads back to the same bits, except for a NaN's
    /// payload.
    pub fn show(self, bits: u64) -> String {
        if !self.is_float() {
            return self.integer(bits).to_string();
        }
        match self.float(bits) {
            value if value.is_nan() && bits & self.sign_bit() == 0 => "nan".to_owned(),
            value if value.is_nan() => "-nan".to_owned(),
            value if self == Self::F64 => format!("{value:?}"),
            value => format!("{:?}", value as f32),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::{self, *};

    #[test]
    fn types_answer_to_the_names_of_other_languages() {
        for (name, ty) in [
            ("I32", I32),
            ("int", I32),
            ("float", F32),
            ("Float32", F32),
            ("uint8_t", U8),
            ("half", F16),
        ] {
            assert_eq!(ElementType::from_name(name), Some(ty));
        }
        for ty in ElementType::all() {
            assert_eq!(ElementType::from_name(ty.name()), Some(ty));
        }
    }

    #[test]
    fn the_two_zeros_are_one_step_apart() {
        assert_eq!(F32.ulps_between(F32.round(0.0), F32.round(-0.0)), 1);
        assert_eq!(F16.ulps_between(0x0001, 0x8001), 3);
        assert!(!F32.same(F32.round(0.0), F32.round(-0.0)));
    }

    #[test]
    fn any_nan_equals_any_nan_but_only_as_a_float() {
        assert!(F32.same(0x7fc0_0000, 0xff80_0001));
        assert!(!U32.same(0x7fc0_0000, 0xff80_0001));
    }
}
