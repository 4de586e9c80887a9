//! Parses immediates, and unpacks the vector immediates `:v`, `:uv` and `:vf`.

use super::channels::MAX_CHANNELS;
use super::error::{DecodeResult, malformed, parse_number};

/// The bits of each channel's element of a vector immediate.
pub type Vector = Box<[u32; MAX_CHANNELS]>;

pub fn is_immediate(text: &str) -> bool {
    text.trim_start_matches('-')
        .starts_with(|first: char| first.is_ascii_digit())
}

/// Parses a decimal or hexadecimal number, which may have a minus sign.
pub fn parse_bits(text: &str) -> DecodeResult<u64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16)
            .map_err(|_| malformed(format!("`{text}` is not a 64-bit number")))?,
        None => parse_number(digits)?,
    };
    if text.starts_with('-') {
        Ok(magnitude.wrapping_neg())
    } else {
        Ok(magnitude)
    }
}

/// Does as [`parse_bits`] for a number that must fit in a dword.
pub fn parse_dword(text: &str) -> DecodeResult<u32> {
    u32::try_from(parse_bits(text)?)
        .map_err(|_| malformed(format!("`{text}` is not a 32-bit number")))
}

/// Unpacks `:uv`, eight unsigned nibbles. Each nibble belongs to one word of the destination, so a
/// dword destination skips every other nibble. `destination_stride` is in bytes.
pub fn unpack_unsigned_nibbles(packed: u32, destination_stride: usize) -> Vector {
    let step = (destination_stride / 2).max(1);
    Box::new(std::array::from_fn(|channel| {
        let index = channel * step % 8;
        (packed >> (4 * index)) & 0xF
    }))
}

/// Unpacks `:v`, eight signed nibbles, and extends each to a word.
pub fn unpack_signed_nibbles(packed: u32, destination_stride: usize) -> Vector {
    let mut elements = unpack_unsigned_nibbles(packed, destination_stride);
    for element in elements.iter_mut() {
        if *element >= 8 {
            *element |= 0xFFF0;
        }
    }
    elements
}

/// Unpacks `:vf`, four restricted 8-bit floats, and widens each to 32 bits.
pub fn unpack_restricted_floats(packed: u32) -> Vector {
    let floats = packed.to_le_bytes().map(widen_restricted_float);
    Box::new(std::array::from_fn(|channel| floats[channel % 4]))
}

/// A restricted float has a sign, three bits of exponent with a bias of 3, and four of fraction.
fn widen_restricted_float(bits: u8) -> u32 {
    const FRACTION_BITS: u32 = 4;
    const BIAS: u32 = 3;
    const F32_FRACTION_BITS: u32 = 23;
    const F32_BIAS: u32 = 127;

    let sign = u32::from(bits >> 7) << 31;
    let magnitude = u32::from(bits & 0x7F);
    if magnitude == 0 {
        return sign;
    }
    let rebiased = magnitude + ((F32_BIAS - BIAS) << FRACTION_BITS);
    sign | (rebiased << (F32_FRACTION_BITS - FRACTION_BITS))
}
