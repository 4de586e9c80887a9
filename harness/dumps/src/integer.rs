//! Integers of up to 128 bits, each held in the low bits of a `u128`.

/// Keeps the low `width` bits.
pub fn truncate(bits: u128, width: u32) -> u128 {
    bits & all_ones(width)
}

pub fn all_ones(width: u32) -> u128 {
    u128::MAX.unbounded_shr(u128::BITS - width)
}

/// Reads the low `width` bits as a signed number.
pub fn signed(bits: u128, width: u32) -> i128 {
    let unused = u128::BITS - width;
    (bits << unused) as i128 >> unused
}

/// Returns the least and the greatest number of a type of up to 64 bits.
pub fn limits(width: u32, is_signed: bool) -> (i128, i128) {
    let greatest = all_ones(width.min(64) - u32::from(is_signed)) as i128;
    (if is_signed { -greatest - 1 } else { 0 }, greatest)
}

/// Shifts `high` left, and fills it from the top of `low`.
pub fn funnel_shift_left(high: u128, low: u128, count: u128, width: u32) -> u128 {
    let count = (count % u128::from(width)) as u32;
    truncate(high << count | low.unbounded_shr(width - count), width)
}

/// Applies to each bit the function whose truth table this is. `a` gives the low bit of the index.
pub fn boolean_function(table: u8, [a, b, c]: [u128; 3]) -> u128 {
    let mut result = 0;
    for row in (0..8).filter(|row| table >> row & 1 == 1) {
        let term = |bits: u128, position: u8| {
            if row >> position & 1 == 1 {
                bits
            } else {
                !bits
            }
        };
        result |= term(a, 0) & term(b, 1) & term(c, 2);
    }
    result
}

/// A way to join two integers, in an atomic or across a sub-group.
#[derive(Clone, Copy, PartialEq)]
pub enum Combination {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    SignedMinimum,
    SignedMaximum,
    UnsignedMinimum,
    UnsignedMaximum,
    Exchange,
}

impl Combination {
    pub fn apply(self, a: u128, b: u128, width: u32) -> u128 {
        let value = |bits: &u128| signed(*bits, width);
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::SignedMinimum => std::cmp::min_by_key(a, b, value),
            Self::SignedMaximum => std::cmp::max_by_key(a, b, value),
            Self::UnsignedMinimum => a.min(b),
            Self::UnsignedMaximum => a.max(b),
            Self::Exchange => b,
        };
        truncate(result, width)
    }

    /// Returns the value that changes nothing when it is joined with another.
    pub fn identity(self, width: u32) -> u128 {
        match self {
            Self::Multiply => 1,
            Self::And | Self::UnsignedMinimum => all_ones(width),
            Self::SignedMinimum => all_ones(width - 1),
            Self::SignedMaximum => 1 << (width - 1),
            _ => 0,
        }
    }
}
