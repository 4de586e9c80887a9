//! Numbers from text, exactly: a float is rounded once, straight to the type that holds it.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};

use crate::element::ElementType;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("`{0}` is not an integer")]
    NotAnInteger(String),
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error("{value} does not fit in {ty}")]
    OutOfRange { value: String, ty: ElementType },
}

/// Parses a value of type `ty`, and returns its bits.
pub fn parse(ty: ElementType, text: &str) -> Result<u64, NumberError> {
    match ty {
        ElementType::BF16 => parse_float::<BFloat>(ty, text),
        ElementType::F16 => parse_float::<Half>(ty, text),
        ElementType::F32 => parse_float::<Single>(ty, text),
        ElementType::F64 => parse_float::<Double>(ty, text),
        _ => integer_bits(ty, parse_integer(text)?),
    }
}

/// Returns the bits of an integer, which may lie in the signed or the unsigned range of the width
/// of `ty`.
pub fn integer_bits(ty: ElementType, value: i128) -> Result<u64, NumberError> {
    let signed_min = -(1 << (ty.bits() - 1));
    let unsigned_max = (1 << ty.bits()) - 1;
    if (signed_min..=unsigned_max).contains(&value) {
        Ok(ty.wrap(value))
    } else {
        Err(NumberError::OutOfRange {
            value: value.to_string(),
            ty,
        })
    }
}

/// Parses an integer in decimal, or after `0x`, `0o` or `0b`. A fraction of zeros, as in `3.0`, is
/// allowed.
pub fn parse_integer(text: &str) -> Result<i128, NumberError> {
    let literal = Literal::new(text);
    let unsigned = literal.unsigned.as_str();
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => match unsigned.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => (10, whole),
            _ => (10, unsigned),
        },
    };

    // `from_str_radix` would accept a second sign.
    let has_second_sign = digits.starts_with(['+', '-']);
    let magnitude = match i128::from_str_radix(digits, radix) {
        Ok(magnitude) if !has_second_sign => magnitude,
        _ => return Err(NumberError::NotAnInteger(text.to_owned())),
    };
    Ok(if literal.is_negative {
        -magnitude
    } else {
        magnitude
    })
}

/// The text of a number, with its sign split off.
struct Literal {
    is_negative: bool,
    /// What follows the sign, in lower case and without underscores.
    unsigned: String,
}

impl Literal {
    fn new(text: &str) -> Self {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        Self {
            is_negative: text.starts_with('-'),
            unsigned: unsigned.replace('_', "").to_ascii_lowercase(),
        }
    }
}

fn parse_float<F: Float>(ty: ElementType, text: &str) -> Result<u64, NumberError> {
    let not_a_number = || NumberError::NotANumber(text.to_owned());
    let literal = Literal::new(text);
    let magnitude = match literal.unsigned.as_str() {
        "nan" => F::NAN,
        "inf" | "infinity" => F::INFINITY,
        nan if nan.starts_with("nan(") => parse_nan_with_payload(nan).ok_or_else(not_a_number)?,
        digits => {
            let rounded: F = parse_digits(digits).ok_or_else(not_a_number)?;
            if rounded.is_infinite() {
                let value = text.to_owned();
                return Err(NumberError::OutOfRange { value, ty });
            }
            rounded
        }
    };

    let mut bits = magnitude.to_bits() as u64;
    if literal.is_negative {
        bits |= 1 << (ty.bits() - 1);
    }
    Ok(bits)
}

/// Parses a NaN such as `nan(0x1)`, whose payload is the whole of the significand.
fn parse_nan_with_payload<F: Float>(text: &str) -> Option<F> {
    let payload = text.strip_prefix("nan(")?.strip_suffix(')')?;
    let payload = parse_integer(payload).ok()?;
    if !(1..1 << (F::PRECISION - 1)).contains(&payload) {
        return None;
    }
    Some(F::from_bits(F::INFINITY.to_bits() | payload as u128))
}

/// Parses a decimal or hexadecimal float that has no sign. One that is too large becomes infinity.
fn parse_digits<F: Float>(unsigned: &str) -> Option<F> {
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    if unsigned.starts_with("0x") {
        let exponent = if unsigned.contains('p') { "" } else { "p0" };
        return format!("{unsigned}{exponent}").parse().ok();
    }
    // The standard library rounds correctly too, and much faster, but has no 16-bit floats.
    let double = unsigned.parse::<f64>().ok()?;
    match F::BITS {
        64 => Some(F::from_bits(double.to_bits().into())),
        32 => Some(F::from_bits(unsigned.parse::<f32>().ok()?.to_bits().into())),
        _ => unsigned.parse().ok(),
    }
}

/// Formats a value as TOML that [`parse`] reads back to the same bits.
pub fn to_toml(ty: ElementType, bits: u64) -> String {
    let text = ty.show(bits);
    if parse(ty, &text) != Ok(bits) {
        // Only a NaN with an unusual payload does not read back.
        let sign_and_exponent = ty.round(f64::NEG_INFINITY);
        let payload = bits & !sign_and_exponent;
        format!("\"{text}({payload:#x})\"")
    } else if !ty.is_float() && i64::try_from(ty.integer(bits)).is_err() {
        // TOML promises no integers beyond those of an i64.
        format!("\"{text}\"")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::ElementType::*;
    use super::*;

    #[test]
    fn floats_are_rounded_once() {
        // Each number lies just above a tie, and would land on it if first rounded to a wider type.
        assert_eq!(parse(F16, "1.00048828125000000000001"), Ok(0x3c01));
        assert_eq!(
            parse(F32, "1.00000005960464477539062500001"),
            Ok(0x3f80_0001)
        );
    }

    #[test]
    fn floats_take_every_spelling() {
        for (text, bits) in [
            ("0x1.8p-3", 0x3e40_0000),
            ("0x10", 0x4180_0000),
            ("-0", 0x8000_0000),
            ("nan", 0x7fc0_0000),
            ("-nan", 0xffc0_0000),
            ("nan(0x1)", 0x7f80_0001),
            ("-Infinity", 0xff80_0000),
            ("1e-45", 1),
            ("1_000", 0x447a_0000),
        ] {
            assert_eq!(parse(F32, text), Ok(bits), "{text}");
        }
    }

    #[test]
    fn integers_take_the_signed_and_the_unsigned_range() {
        assert_eq!(parse(I8, "255"), Ok(0xff));
        assert_eq!(parse(U8, "-128"), Ok(0x80));
        assert_eq!(parse(I64, "18446744073709551615"), Ok(u64::MAX));
        assert_eq!(parse(U64, "0xffffffffffffffff"), Ok(u64::MAX));
        assert_eq!(parse(I32, "3.0"), Ok(3));
    }

    #[test]
    fn nothing_is_silently_changed() {
        for (ty, text) in [
            (I8, "256"),
            (U8, "-129"),
            (I32, "1.5"),
            (I32, "--1"),
            (F16, "1e5"),
            (F32, "1,5"),
            (F32, ""),
        ] {
            assert!(parse(ty, text).is_err(), "{text} as {ty}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn what_is_written_reads_back(bits: u64, special: bool) {
            for ty in ElementType::all() {
                let mut bits = ty.wrap(bits.into());
                if special && ty.is_float() {
                    bits |= ty.round(f64::INFINITY);
                }
                prop_assert_eq!(parse(ty, to_toml(ty, bits).trim_matches('"')), Ok(bits));
            }
        }

        #[test]
        fn whatever_parses_fits_the_type(
            text in "-?(0x)?[0-9a-f]{0,20}\\.?[0-9]{0,3}([ep][+-]?[0-9]{0,12})?"
        ) {
            for ty in ElementType::all() {
                if let Ok(bits) = parse(ty, &text) {
                    prop_assert_eq!(bits, ty.wrap(bits.into()));
                }
            }
        }
    }
}
