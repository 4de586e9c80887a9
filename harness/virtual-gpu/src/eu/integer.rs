//! Arithmetic on integers of up to 32 bits.
//!
//! Sources are widened to 64 bits by their own types, so a result is exact until it is stored.

use super::elementwise::{binary, ternary, unary};
use super::wrapping::boolean_function;
use crate::isa::{Alu, IntegerOp, Type};

/// Only the low five bits of a shift count, or of a bit field's width or offset, are used.
const SHIFT_MASK: i64 = 31;
const WORD_MASK: i64 = 0xFFFF;

#[inline(always)]
fn sign_extend(bits: u32, ty: Type) -> i32 {
    let unused_bits = 32 - ty.bits();
    (bits << unused_bits) as i32 >> unused_bits
}

/// Converts elements of an integer type to their values.
#[inline(always)]
pub fn widen<const N: usize>(bits: &[u32; N], ty: Type) -> [i64; N] {
    let mut values = [0; N];
    if ty.is_signed() {
        for i in 0..N {
            values[i] = sign_extend(bits[i], ty).into();
        }
    } else {
        for i in 0..N {
            values[i] = bits[i].into();
        }
    }
    values
}

/// Clamps each value to the range of an integer type.
pub fn saturate(values: &[i64], ty: Type, bits: &mut [u32]) {
    let (least, greatest) = ty.range();
    for (bits, value) in bits.iter_mut().zip(values) {
        *bits = (*value).clamp(least as i64, greatest as i64) as u32 & ty.dword_mask();
    }
}

/// Applies an operation to each channel, and leaves the results in `a`.
///
/// `a`, `b` and `c` are the values of the sources, and those that the operation does not take are
/// empty. For `mac` and `mach`, `c` is the accumulator. For `addc` and `subb`, bit 32 of a result
/// is the carry or the borrow. For `mach`, the result is the whole product.
#[inline(never)]
pub fn apply(op: IntegerOp, alu: &Alu, a: &mut [i64], b: &[i64], c: &[i64]) {
    let source_type = |index: usize| alu.sources[index].ty;
    match op {
        IntegerOp::Add => binary(a, b, |a, b| a + b),
        IntegerOp::AddThree => ternary(a, b, c, |a, b, c| a + b + c),
        IntegerOp::AddWithCarry => binary(a, b, |a, b| low_dword(a) + low_dword(b)),
        IntegerOp::SubtractWithBorrow => binary(a, b, |a, b| low_dword(a) - low_dword(b)),
        IntegerOp::Average => binary(a, b, |a, b| (a + b + 1) >> 1),
        IntegerOp::Multiply => binary(a, b, i64::wrapping_mul),
        IntegerOp::MultiplyAdd => ternary(a, b, c, |a, b, c| a.wrapping_add(b.wrapping_mul(c))),
        IntegerOp::MultiplyAccumulate => {
            ternary(a, b, c, |a, b, sum| sum.wrapping_add(a.wrapping_mul(b)));
        }
        // The `mul` before a `mach` has already taken the low word of the second source.
        IntegerOp::MultiplyAccumulateHigh => ternary(a, b, c, |a, b, sum| {
            sum.wrapping_add(a.wrapping_mul(b & !WORD_MASK))
        }),
        IntegerOp::DotProductAccumulate => ternary(a, b, c, |sum, b, c| {
            sum + dot_product(b, source_type(1), c, source_type(2))
        }),
        IntegerOp::SelectNotEqual => {}
        IntegerOp::SelectEqual => a.copy_from_slice(b),
        IntegerOp::Quotient => binary(a, b, |a, b| a.checked_div(b).unwrap_or(-1)),
        IntegerOp::Remainder => binary(a, b, |a, b| a.checked_rem(b).unwrap_or(-1)),
        IntegerOp::Minimum => binary(a, b, i64::min),
        IntegerOp::Maximum => binary(a, b, i64::max),
        IntegerOp::Not => unary(a, |a| !a),
        IntegerOp::And => binary(a, b, |a, b| a & b),
        IntegerOp::Or => binary(a, b, |a, b| a | b),
        IntegerOp::Xor => binary(a, b, |a, b| a ^ b),
        IntegerOp::BooleanFunction(table) => {
            ternary(a, b, c, move |a, b, c| boolean_function(table, a, b, c));
        }
        IntegerOp::ShiftLeft => binary(a, b, |a, count| a << (count & SHIFT_MASK)),
        IntegerOp::ShiftRight => {
            // The instruction works in its widest source's type, and never in bytes.
            let mask = (source_type(0).mask() | source_type(1).mask()) as i64 | WORD_MASK;
            binary(a, b, move |a, count| (a & mask) >> (count & SHIFT_MASK));
        }
        IntegerOp::ShiftRightArithmetic => binary(a, b, |a, count| a >> (count & SHIFT_MASK)),
        IntegerOp::RotateLeft => {
            let ty = source_type(0);
            binary(a, b, move |a, count| rotate_left(a, count, ty));
        }
        IntegerOp::RotateRight => {
            let ty = source_type(0);
            binary(a, b, move |a, count| rotate_left(a, -count, ty));
        }
        IntegerOp::LeadingZeros => unary(a, |a| (a as u32).leading_zeros().into()),
        IntegerOp::FirstBitHigh => unary(a, first_bit_high),
        IntegerOp::FirstBitLow => unary(a, |a| bit_position((a as u32).trailing_zeros())),
        IntegerOp::CountBits => unary(a, |a| (a as u32).count_ones().into()),
        IntegerOp::ReverseBits => unary(a, |a| (a as u32).reverse_bits().into()),
        IntegerOp::BitFieldExtract => ternary(a, b, c, |width, offset, value| {
            extract_field(value, offset, width, alu.destination.ty)
        }),
        IntegerOp::BitFieldMask => binary(a, b, |width, offset| {
            ((1 << (width & SHIFT_MASK)) - 1) << (offset & SHIFT_MASK)
        }),
        IntegerOp::BitFieldInsert => ternary(a, b, c, |mask, field, base| {
            let shifted = field.unbounded_shl(mask.trailing_zeros());
            (shifted & mask) | (base & !mask)
        }),
    }
}

fn low_dword(value: i64) -> i64 {
    i64::from(value as u32)
}

/// Multiplies the four bytes of two dwords in pairs. A byte is signed if its source's type is.
fn dot_product(a: i64, a_type: Type, b: i64, b_type: Type) -> i64 {
    let byte = |value: i64, ty: Type| {
        if ty.is_signed() {
            i64::from(value as i8)
        } else {
            i64::from(value as u8)
        }
    };
    let mut sum = 0;
    for index in 0..4 {
        sum += byte(a >> (8 * index), a_type) * byte(b >> (8 * index), b_type);
    }
    sum
}

/// Counts from the top to the first bit that differs from the value's sign.
fn first_bit_high(value: i64) -> i64 {
    let bits = if value < 0 { !value } else { value };
    bit_position((bits as u32).leading_zeros())
}

/// Turns a count of zeros into the result of `fbh` or `fbl`, which is -1 if no bit was found.
fn bit_position(zeros: u32) -> i64 {
    if zeros == u32::BITS { -1 } else { zeros.into() }
}

fn rotate_left(value: i64, count: i64, ty: Type) -> i64 {
    let width = i64::from(ty.bits());
    let mask = i64::from(ty.dword_mask());
    let value = value & mask;
    let count = count & (width - 1);
    ((value << count) | (value >> (width - count))) & mask
}

/// The field is sign-extended if the destination's type is signed.
fn extract_field(value: i64, offset: i64, width: i64, destination: Type) -> i64 {
    let offset = offset & SHIFT_MASK;
    let width = width & SHIFT_MASK;
    if width == 0 {
        0
    } else if destination.is_signed() {
        let unused_bits = 64 - width;
        ((i64::from(value as i32) >> offset) << unused_bits) >> unused_bits
    } else {
        (low_dword(value) >> offset) & ((1 << width) - 1)
    }
}
