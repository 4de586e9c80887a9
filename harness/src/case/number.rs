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

/// The bits of `text` as a value of type `ty`.
pub fn parse(ty: ElementType, text: &str) -> Result<u64, NumberError> {
    match ty {
        ElementType::BF16 => float::<BFloat>(ty, text),
        ElementType::F16 => float::<Half>(ty, text),
        ElementType::F32 => float::<Single>(ty, text),
        ElementType::F64 => float::<Double>(ty, text),
        _ => fit(ty, integer(text)?),
    }
}

/// The bits of an integer that lies in the signed or the unsigned range of the width of `ty`.
pub fn fit(ty: ElementType, value: i128) -> Result<u64, NumberError> {
    let fits = (-(1 << (ty.bits() - 1))..1 << ty.bits()).contains(&value);
    if fits {
        Ok(ty.wrap(value))
    } else {
        Err(NumberError::OutOfRange {
            value: value.to_string(),
            ty,
        })
    }
}

/// An integer in decimal, or behind `0x`, `0o` or `0b`. A fraction of zeros, as in `3.0`, is let through.
pub fn integer(text: &str) -> Result<i128, NumberError> {
    let (negative, body) = split_sign(text);
    let (radix, digits) = match body.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => match body.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => (10, whole),
            _ => (10, body.as_str()),
        },
    };
    match i128::from_str_radix(digits, radix) {
        Ok(magnitude) if !digits.starts_with(['+', '-']) => {
            Ok(if negative { -magnitude } else { magnitude })
        }
        _ => Err(NumberError::NotAnInteger(text.to_owned())),
    }
}

/// Whether there is a minus, and the rest in lower case with no underscores.
fn split_sign(text: &str) -> (bool, String) {
    let text = text.trim();
    let body = text.strip_prefix(['+', '-']).unwrap_or(text);
    (
        text.starts_with('-'),
        body.replace('_', "").to_ascii_lowercase(),
    )
}

fn float<F: Float>(ty: ElementType, text: &str) -> Result<u64, NumberError> {
    let not_a_number = || NumberError::NotANumber(text.to_owned());
    let (negative, body) = split_sign(text);
    let magnitude = if body == "nan" {
        F::NAN
    } else if body == "inf" || body == "infinity" {
        F::INFINITY
    } else if let Some(payload) = body
        .strip_prefix("nan(")
        .and_then(|rest| rest.strip_suffix(')'))
    {
        let payload = integer(payload)
            .ok()
            .filter(|payload| (1..1 << (F::PRECISION - 1)).contains(payload));
        F::from_bits(F::INFINITY.to_bits() | payload.ok_or_else(not_a_number)? as u128)
    } else {
        let finite = finite::<F>(&body).ok_or_else(not_a_number)?;
        if finite.is_infinite() {
            return Err(NumberError::OutOfRange {
                value: text.to_owned(),
                ty,
            });
        }
        finite
    };
    Ok(magnitude.to_bits() as u64 | u64::from(negative) << (ty.bits() - 1))
}

fn finite<F: Float>(unsigned: &str) -> Option<F> {
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    if unsigned.starts_with("0x") {
        let exponent = if unsigned.contains('p') { "" } else { "p0" };
        return format!("{unsigned}{exponent}").parse().ok();
    }
    // The standard library rounds correctly too, and much faster, but has no half.
    let double = unsigned.parse::<f64>().ok()?;
    match F::BITS {
        64 => Some(F::from_bits(double.to_bits().into())),
        32 => Some(F::from_bits(unsigned.parse::<f32>().ok()?.to_bits().into())),
        _ => unsigned.parse().ok(),
    }
}

/// The value as TOML that [`parse`] reads back to the same bits.
pub fn to_toml(ty: ElementType, bits: u64) -> String {
    let text = ty.show(bits);
    if parse(ty, &text) != Ok(bits) {
        let payload = bits & !ty.round(f64::NEG_INFINITY);
        format!("\"{text}({payload:#x})\"")
    } else if !ty.is_float() && i64::try_from(ty.integer(bits)).is_err() {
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
        // Each lies just above a tie, and lands on the tie if it is first rounded to a wider type.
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
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(bits: u64, special: bool) {
            for ty in ElementType::all() {
                let exponent = if special && ty.is_float() { ty.round(f64::INFINITY) } else { 0 };
                let bits = ty.wrap(bits.into()) | exponent;
                prop_assert_eq!(parse(ty, to_toml(ty, bits).trim_matches('"')), Ok(bits));
            }
        }

        #[test]
        fn whatever_parses_fits_the_type(text in "-?(0x)?[0-9a-f]{0,20}\\.?[0-9]{0,3}([ep][+-]?[0-9]{0,12})?") {
            for ty in ElementType::all() {
                prop_assert!(parse(ty, &text).ok().is_none_or(|bits| bits == ty.wrap(bits.into())));
            }
        }
    }
}
