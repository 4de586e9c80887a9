//! Parses numeric literals as `spirv-as` does, and formats them as `spirv-dis` does.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

use crate::integer::all_ones;

/// The type of a literal, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NumberType {
    Int(u32),
    Float(u32),
    BFloat16,
}

/// The longest literal that is parsed, since parsing takes quadratic time. A double needs far fewer
/// digits.
const MAX_LENGTH: usize = 2000;

impl NumberType {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::BFloat16 => 16,
        }
    }

    /// Returns the literal's bits, or `None` if `text` is not a number of this type.
    pub fn parse(self, text: &str) -> Option<u64> {
        match self {
            _ if text.len() > MAX_LENGTH => None,
            Self::Int(bits) => parse_integer(text, bits),
            Self::Float(16) => parse_float::<Half>(text),
            Self::Float(32) => parse_float::<Single>(text),
            Self::Float(64) => parse_float::<Double>(text),
            Self::BFloat16 => parse_float::<BFloat>(text),
            Self::Float(_) => None,
        }
    }

    /// Returns text that [`parse`](Self::parse) reads back to the same bits.
    pub fn format(self, bits: u64) -> String {
        let (fraction_bits, value) = match self {
            Self::Float(16) => (10, half::f16::from_bits(bits as u16).to_f32().into()),
            Self::Float(32) => (23, f32::from_bits(bits as u32).into()),
            Self::Float(64) => (52, f64::from_bits(bits)),
            Self::BFloat16 => (7, f32::from_bits((bits as u32) << 16).into()),
            Self::Int(_) | Self::Float(_) => return bits.to_string(),
        };
        if value.is_finite() {
            return if self.bits() == 32 {
                format!("{:?}", value as f32)
            } else {
                format!("{value:?}")
            };
        }

        // Infinities and NaNs are written in hexadecimal, as if their exponent were ordinary.
        let is_negative = (bits >> (self.bits() - 1)) & 1 == 1;
        let sign = if is_negative { "-" } else { "" };
        let fraction = format!(".{:016x}", bits << (64 - fraction_bits));
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        let exponent_bits = self.bits() - 1 - fraction_bits;
        let exponent = 1 << (exponent_bits - 1);
        format!("{sign}0x1{fraction}p+{exponent}")
    }
}

/// Parses an integer in the signed or the unsigned range, since kernels record no signedness.
fn parse_integer(text: &str, bits: u32) -> Option<u64> {
    match text.strip_prefix('-') {
        Some(digits) => {
            let magnitude = parse_magnitude(digits).filter(|&value| value <= 1 << (bits - 1))?;
            Some(magnitude.wrapping_neg() & all_ones(bits))
        }
        None => parse_magnitude(text).filter(|&value| value <= all_ones(bits)),
    }
}

/// Parses hexadecimal, octal or decimal digits, as C does.
fn parse_magnitude(digits: &str) -> Option<u64> {
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None if digits.starts_with('0') => u64::from_str_radix(digits, 8).ok(),
        None => digits.parse().ok(),
    }
}

fn parse_float<F: Float>(text: &str) -> Option<u64> {
    let parse = |text: &str| Some(F::from_str_r(text, Round::NearestTiesToEven).ok()?.value);

    // An exponent just past the largest finite one marks an infinity or a NaN, whose payload is the
    // fraction of a significand between 1 and 2.
    if let Some((significand, exponent)) = text.split_once(['p', 'P'])
        && exponent.parse() == Ok(F::MAX_EXP + 1)
        && let Some(value) = parse(&format!("{significand}p0"))
        && value.ilogb() == 0
    {
        return Some((value.to_bits() | F::INFINITY.to_bits()) as u64);
    }

    let value = parse(text).filter(|value| value.is_finite())?;
    Some(value.to_bits() as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_the_forms_of_spirv_dis() {
        assert_eq!(NumberType::Float(32).parse("0x1p+128"), Some(0x7f80_0000));
        assert_eq!(
            NumberType::Float(32).parse("-0x1.8p+128"),
            Some(0xffc0_0000)
        );
        assert_eq!(NumberType::Float(32).parse("0x1p-149"), Some(1));
        assert_eq!(NumberType::Float(16).parse("0x1.ffcp+15"), Some(0x7bff));
        assert_eq!(NumberType::Float(32).parse("1e39"), None);
        assert_eq!(NumberType::Int(8).parse("-128"), Some(0x80));
        assert_eq!(NumberType::Int(8).parse("256"), None);
    }

    const TYPES: [NumberType; 6] = [
        NumberType::Int(8),
        NumberType::Int(64),
        NumberType::Float(16),
        NumberType::Float(32),
        NumberType::Float(64),
        NumberType::BFloat16,
    ];

    /// Setting these bits of a left-aligned float makes it an infinity or a NaN, in every format.
    const EXPONENT_BITS: u64 = 0x7ff << 52;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 2000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_literal_parses_back_from_its_text(bits: u64, is_special: bool) {
            let left_aligned = if is_special { bits | EXPONENT_BITS } else { bits };
            for ty in TYPES {
                let bits = left_aligned >> (64 - ty.bits());
                prop_assert_eq!(ty.parse(&ty.format(bits)), Some(bits));
            }
        }
    }
}
