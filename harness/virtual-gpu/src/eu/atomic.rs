//! The arithmetic of atomic messages.

use std::cmp::{max_by_key, min_by_key};

use crate::isa::AtomicOp;

/// Returns the value that replaces `old` in memory. All values have `bytes` bytes, which is 4 or 8,
/// and zeros above them. Only a compare-exchange uses `b`: it stores `b` if `old` equals `a`.
pub fn apply(op: AtomicOp, bytes: usize, old: u64, a: u64, b: u64) -> u64 {
    let signed = |&value: &u64| match bytes {
        8 => value as i64,
        _ => i64::from(value as i32),
    };
    let float = |value: u64| f32::from_bits(value as u32);
    match op {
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
        AtomicOp::FloatMaximum => float(old).max(float(a)).to_bits().into(),
        AtomicOp::FloatMinimum => float(old).min(float(a)).to_bits().into(),
    }
}
