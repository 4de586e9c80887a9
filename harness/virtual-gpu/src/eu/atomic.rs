//! The arithmetic of atomic messages.

use std::cmp::{max_by_key, min_by_key};

use super::float::sum_to_odd;
use super::float_format::{Rounding, bits_of, value_of};
use crate::isa::{AtomicOp, Type};

/// Returns the value that replaces `old` in memory. All values have `bytes` bytes, which is 2, 4 or
/// 8, and zeros above them. Only a compare-exchange uses `b`: it stores `b` if `old` equals `a`.
pub fn apply(op: AtomicOp, bytes: usize, old: u64, a: u64, b: u64) -> u64 {
    // With its sign at the top, a value has the order of a signed integer.
    let signed = |&value: &u64| (value << (64 - 8 * bytes)) as i64;
    let float_type = match bytes {
        2 => Type::F16,
        4 => Type::F32,
        _ => Type::F64,
    };
    let float = |bits: u64| value_of(bits, float_type);
    let bits = |value: f64| bits_of(value, float_type, Rounding::NearestEven);
    let sum = |a: f64, b: f64| match float_type {
        Type::F64 => a + b,
        _ => sum_to_odd(a, b),
    };
    match op {
        AtomicOp::Load => old,
        AtomicOp::And => old & a,
        AtomicOp::Or => old | a,
        AtomicOp::Xor => old ^ a,
        AtomicOp::Exchange => a,
        AtomicOp::Increment => old.wrapping_add(1),
        AtomicOp::Decrement => old.wrapping_sub(1),
        AtomicOp::Add => old.wrapping_add(a),
        AtomicOp::Subtract => old.wrapping_sub(a),
        AtomicOp::ReverseSubtract => a.wrapping_sub(old),
        AtomicOp::SignedMaximum => max_by_key(old, a, signed),
        AtomicOp::SignedMinimum => min_by_key(old, a, signed),
        AtomicOp::UnsignedMaximum => old.max(a),
        AtomicOp::UnsignedMinimum => old.min(a),
        AtomicOp::CompareExchange if old == a => b,
        AtomicOp::FloatCompareExchange if float(old) == float(a) => b,
        AtomicOp::CompareExchange | AtomicOp::FloatCompareExchange => old,
        AtomicOp::FloatAdd => bits(sum(float(old), float(a))),
        AtomicOp::FloatSubtract => bits(sum(float(old), -float(a))),
        AtomicOp::FloatMaximum => bits(float(old).max(float(a))),
        AtomicOp::FloatMinimum => bits(float(old).min(float(a))),
    }
}
