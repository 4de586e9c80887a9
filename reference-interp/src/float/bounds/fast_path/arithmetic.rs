//! The bounds of arithmetic in one lane.

use super::{
    SIGN, Tolerance, greater, is_moderate, is_regular, is_zero, lesser, moderate_magnitudes, round,
    ulp,
};
use crate::float::interval::UNROUNDED_ULPS;
use crate::float::{Ends, Format, Relations};

#[derive(Clone, Copy, PartialEq)]
pub enum Fusion {
    Always,
    Optional,
}

#[inline(always)]
pub fn negated(a: Ends) -> Ends {
    Ends {
        low: -a.high,
        high: -a.low,
        ..a
    }
}

/// Does as [`Interval::unrounded`](crate::float::Interval::unrounded) for a regular value.
#[inline(always)]
fn unrounded(format: Format, a: Ends) -> Ends {
    let step_down = |end: f64| match format {
        Format::F32 => end - greater(ulp(format, end), format.decode(1)) * UNROUNDED_ULPS,
        _ if end > 0.0 => f64::from_bits(end.to_bits() - 1),
        _ => f64::from_bits((end.to_bits() | SIGN).wrapping_add(1)),
    };
    let widened = Ends::between(step_down(a.low), -step_down(-a.high));
    Ends::select(a.fusable, widened, Ends::between(a.low, a.high))
}

#[inline(always)]
fn rounded(format: Format, a: Ends) -> Ends {
    Ends::between(round(format, a.low), round(format, a.high))
}

/// Whether a value can be a term of a sum. A fusable zero may be a product that has underflowed.
#[inline(always)]
fn is_addable(format: Format, a: Ends) -> bool {
    is_moderate(format, a) | (is_zero(a) & (!a.fusable | a.is_wide()))
}

#[inline(always)]
pub fn sum(format: Format, a: Ends, b: Ends) -> Ends {
    let are_addable = is_addable(format, a) & is_addable(format, b);
    let (a, b) = (unrounded(format, a), unrounded(format, b));
    let result = rounded(format, Ends::between(a.low + b.low, a.high + b.high));
    result.only_if(are_addable & is_regular(format, result))
}

/// The least and the greatest of four values, with -0 below +0.
#[inline(always)]
fn hull([a, b, c, d]: [f64; 4]) -> Ends {
    let least = lesser(lesser(a, b), lesser(c, d));
    let greatest = greater(greater(a, b), greater(c, d));
    let any_sign = (a.to_bits() | b.to_bits() | c.to_bits() | d.to_bits()) & SIGN;
    let every_sign = (a.to_bits() & b.to_bits() & c.to_bits() & d.to_bits()) | !SIGN;
    Ends::between(
        f64::from_bits(least.to_bits() | any_sign),
        f64::from_bits(greatest.to_bits() & every_sign),
    )
}

/// The bounds of a product, which are exact for `f32`, and whether they can be relied on.
#[inline(always)]
fn unrounded_product(format: Format, a: Ends, b: Ends) -> (Ends, bool) {
    let product = hull([
        a.low * b.low,
        a.low * b.high,
        a.high * b.low,
        a.high * b.high,
    ]);
    let is_in_range = is_moderate(format, product) | is_zero(a) | is_zero(b);
    (
        product,
        is_in_range & is_regular(format, a) & is_regular(format, b),
    )
}

#[inline(always)]
pub fn product(format: Format, a: Ends, b: Ends, fuses: bool) -> Ends {
    let (product, is_known) = unrounded_product(format, a, b);
    let mut result = rounded(format, product);
    let is_inexact = a.low.mul_add(b.low, -result.low) != 0.0;
    result.fusable = fuses & (result.is_wide() | is_inexact);
    result.only_if(is_known)
}

#[inline(always)]
pub fn multiply_add(
    format: Format,
    a: Ends,
    b: Ends,
    c: Ends,
    fusion: Fusion,
    allows_contraction: bool,
) -> Ends {
    let (product, is_known) = unrounded_product(format, a, b);
    // With an addend of zero, the result may be a fusable product.
    let is_known = is_known & is_addable(format, c) & !(allows_contraction & is_zero(c));
    let c = match fusion {
        Fusion::Always => c,
        Fusion::Optional => unrounded(format, c),
    };

    let mut result = match format {
        Format::F32 => Ends::between(
            rounded_sum(product.low, round(format, c.low)),
            rounded_sum(product.high, round(format, c.high)),
        ),
        _ => Ends::between(
            fused_corners(a, b, c.low).low,
            fused_corners(a, b, c.high).high,
        ),
    };
    if fusion == Fusion::Optional {
        let unfused = rounded(format, product);
        let low = lesser(product.low + c.low, unfused.low + c.low);
        let high = greater(product.high + c.high, unfused.high + c.high);
        result.low = lesser(result.low, round(format, low));
        result.high = greater(result.high, round(format, high));
    }
    result.only_if(is_known & is_regular(format, result))
}

#[inline(always)]
fn fused_corners(a: Ends, b: Ends, addend: f64) -> Ends {
    hull([
        a.low.mul_add(b.low, addend),
        a.low.mul_add(b.high, addend),
        a.high.mul_add(b.low, addend),
        a.high.mul_add(b.high, addend),
    ])
}

/// The sum rounded once, to `f32`. Where the `f64` sum is inexact, it is rounded to odd, which
/// keeps it off a tie.
#[inline(always)]
fn rounded_sum(a: f64, b: f64) -> f64 {
    // This is Knuth's TwoSum, which gives the exact error of an addition.
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);

    let is_inexact = u64::from(error != 0.0);
    let signs_differ = (sum.to_bits() ^ error.to_bits()) >> 63;
    let truncated = sum.to_bits().wrapping_sub(is_inexact & signs_differ);
    round(Format::F32, f64::from_bits(truncated | is_inexact))
}

#[inline(always)]
pub fn quotient(format: Format, a: Ends, b: Ends, ulps: Option<f64>) -> Ends {
    let is_negative = b.high < 0.0;
    let (a, b) = (
        Ends::select(is_negative, negated(a), a),
        Ends::select(is_negative, negated(b), b),
    );
    let low = a.low / if a.low < 0.0 { b.low } else { b.high };
    let high = a.high / if a.high < 0.0 { b.high } else { b.low };
    let exact = Ends::between(low, high);

    let has_wide_operand = a.is_wide() | b.is_wide();
    let result = match ulps {
        None => rounded(format, exact).only_if(is_moderate(format, exact) | is_zero(a)),
        Some(ulps) => {
            let tolerance = Tolerance {
                ulps,
                reference_ulps: 1.0,
                is_approximate: false,
            };
            let widened = tolerance.widen(format, [low, high], has_wide_operand);
            // The specification prescribes the quotient of a zero.
            Ends::select(is_zero(a) & !has_wide_operand, exact, widened)
        }
    };
    result.only_if(is_regular(format, a) & is_moderate(format, b) & (b.low > 0.0))
}

#[inline(always)]
pub fn absolute(format: Format, a: Ends) -> Ends {
    let (low, high) = (a.low.abs(), a.high.abs());
    let has_both_signs = (a.low < 0.0) & (a.high > 0.0);
    let least = if has_both_signs {
        0.0
    } else {
        lesser(low, high)
    };
    Ends::between(least, greater(low, high)).only_if(is_regular(format, a))
}

/// Does as [`is_regular`], for an operation that does not mind how large a value is.
#[inline(always)]
fn is_comparable(format: Format, a: Ends) -> bool {
    let (least, _) = moderate_magnitudes(format);
    ((a.low.abs() >= least) & (a.high.abs() >= least)) | is_zero(a)
}

#[inline(always)]
pub fn maximum(format: Format, a: Ends, b: Ends) -> Ends {
    // Of two zeros, a device may give either.
    let reaches_zero = |a: Ends| (a.low <= 0.0) & (a.high >= 0.0);
    let is_known =
        is_comparable(format, a) & is_comparable(format, b) & !(reaches_zero(a) & reaches_zero(b));
    Ends::between(greater(a.low, b.low), greater(a.high, b.high)).only_if(is_known)
}

#[inline(always)]
pub fn comparison(format: Format, relations: Relations, a: Ends, b: Ends) -> Ends {
    let possible = Relations {
        less: a.low < b.high,
        equal: (a.low <= b.high) & (b.low <= a.high),
        greater: a.high > b.low,
        unordered: false,
    };
    let is_open = possible.intersects(relations) & possible.intersects(relations.not());
    Ends::point(0.0).only_if(!is_open & is_comparable(format, a) & is_comparable(format, b))
}

#[inline(always)]
pub fn conversion(from: Format, to: Format, a: Ends) -> Ends {
    let is_known = is_regular(from, a) & is_regular(to, a) & !(is_zero(a) & a.fusable);
    let a = if to.bits() > from.bits() {
        unrounded(from, a)
    } else {
        a
    };
    rounded(to, a).only_if(is_known)
}
