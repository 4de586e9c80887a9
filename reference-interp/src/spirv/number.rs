//! Numeric literals as `spirv-as` reads them and `spirv-dis` writes them.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

/// The type of a literal, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Int(u32),
    Float(u32),
    BFloat16,
}

/// Far more digits than a double needs; parsing takes time quadratic in their number.
const MAX_LENGTH: usize = 2000;

impl Number {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::BFloat16 => 16,
        }
    }

    /// The literal's bits, or `None` if `text` is no number of this type.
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

    /// Text that [`parse`](Self::parse) reads back to the same bits.
    pub fn show(self, bits: u64) -> String {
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
        // Infinities and NaNs are written as if their exponent were an ordinary one.
        let sign = if bits >> (self.bits() - 1) & 1 == 1 {
            "-"
        } else {
            ""
        };
        let fraction = format!(".{:016x}", bits << (64 - fraction_bits));
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        format!(
            "{sign}0x1{fraction}p+{}",
            1 << (self.bits() - 2 - fraction_bits)
        )
    }
}

/// Takes the signed and the unsigned range alike, as kernels record no signedness.
fn parse_integer(text: &str, bits: u32) -> Option<u64> {
    let (negative, digits) = text
        .strip_prefix('-')
        .map_or((false, text), |digits| (true, digits));
    let magnitude = match digits
        .strip_prefix("0x")
        .or_else(|| digits.strip_prefix("0X"))
    {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None if digits.starts_with('0') => u64::from_str_radix(digits, 8).ok()?,
        None => digits.parse().ok()?,
    };
    let all_ones = u64::MAX >> (64 - bits);
    match negative {
        false => (magnitude <= all_ones).then_some(magnitude),
        true => (magnitude <= 1 << (bits - 1)).then_some(magnitude.wrapping_neg() & all_ones),
    }
}

fn parse_float<F: Float>(text: &str) -> Option<u64> {
    let parse = |text: &str| {
        F::from_str_r(text, Round::NearestTiesToEven)
            .ok()
            .map(|parsed| parsed.value)
    };
    let beyond_finite = text
        .split_once(['p', 'P'])
        .filter(|(_, exponent)| exponent.parse() == Ok(F::MAX_EXP + 1));
    if let Some((significand, _)) = beyond_finite {
        let in_first_binade = parse(&format!("{significand}p0")).filter(|value| value.ilogb() == 0);
        if let Some(value) = in_first_binade {
            return Some((value.to_bits() | F::INFINITY.to_bits()) as u64);
        }
    }
    parse(text)
        .filter(|value| value.is_finite())
        .map(|value| value.to_bits() as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_the_forms_of_spirv_dis() {
        assert_eq!(Number::Float(32).parse("0x1p+128"), Some(0x7f80_0000));
        assert_eq!(Number::Float(32).parse("-0x1.8p+128"), Some(0xffc0_0000));
        assert_eq!(Number::Float(32).parse("0x1p-149"), Some(1));
        assert_eq!(Number::Float(16).parse("0x1.ffcp+15"), Some(0x7bff));
        assert_eq!(Number::Float(32).parse("1e39"), None);
        assert_eq!(Number::Int(8).parse("-128"), Some(0x80));
        assert_eq!(Number::Int(8).parse("256"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn every_literal_survives_being_shown(bits: u64, special: bool) {
            for ty in [Number::Int(8), Number::Int(64), Number::Float(16), Number::Float(32), Number::Float(64), Number::BFloat16] {
                let bits = (if special { bits | 0x7ff << 52 } else { bits }) >> (64 - ty.bits());
                prop_assert_eq!(ty.parse(&ty.show(bits)), Some(bits));
            }
        }
    }
}
