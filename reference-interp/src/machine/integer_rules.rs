//! How uncertainty passes through integer operations, bit by bit where that is cheap to tell.

use super::Memory;
use crate::integer::{IntOp, all_ones, signed};
use crate::uncertainty::{Cause, Openness, Tracked, Uncertainty};

/// The uncertainty of the result of `op` on operands of `width` bits.
pub(super) fn result_uncertainty(
    op: IntOp,
    width: u32,
    [a, b, c]: [Tracked; 3],
    memory: &Memory,
) -> Uncertainty {
    if let Some(uncertainty) = address_arithmetic(op, width, a, b, memory) {
        return uncertainty;
    }
    if op == IntOp::Select {
        if a.is_certain() {
            let chosen = if a.bits != 0 { b } else { c };
            return chosen.uncertainty;
        }
        if a.uncertainty.origin().is_none() {
            return either(b, c, a.uncertainty.openness(), memory);
        }
    }

    let bits = uncertain_bits(op, width, [a, b, c]) & all_ones(op.result_bits(width));
    let mut result =
        Uncertainty::from_operands(bits, [a.uncertainty, b.uncertainty, c.uncertainty]);

    // Padding that is only masked or moved about is still padding.
    let is_padding =
        |x: Tracked| x.is_certain() || matches!(x.uncertainty.cause, Cause::Padding(_));
    if let Cause::Undefined(origin) = result.cause
        && only_moves_bits(op, b)
        && is_padding(a)
        && is_padding(b)
    {
        result.cause = Cause::Padding(origin);
    }
    result
}

/// The uncertainty of a value that may be either of two, as something open decides.
pub(super) fn either(a: Tracked, b: Tracked, openness: Openness, memory: &Memory) -> Uncertainty {
    let equally_uncertain = a.uncertainty == b.uncertainty || (a.is_certain() && b.is_certain());
    if a.bits == b.bits && equally_uncertain {
        return a.uncertainty;
    }

    let point_into_one_allocation = a.uncertainty.keeps_allocation()
        && b.uncertainty.keeps_allocation()
        && memory.in_same_allocation(a.bits, b.bits);
    Uncertainty {
        bits: (a.bits ^ b.bits) | a.uncertainty.bits | b.uncertainty.bits,
        cause: if point_into_one_allocation {
            Cause::OpenOffset(openness)
        } else {
            Cause::Open(openness)
        },
    }
}

/// The bits of the result that the operands' uncertain bits can change.
fn uncertain_bits(op: IntOp, width: u32, [a, b, c]: [Tracked; 3]) -> u64 {
    use IntOp::*;
    let in_a = a.uncertainty.bits & all_ones(width);
    let in_b = b.uncertainty.bits;
    let in_either = in_a | in_b;
    match op {
        Select if b.bits == c.bits && b.is_certain() && c.is_certain() => 0,
        // A certain 0 on either side settles a bit of `And`, and a certain 1 a bit of `Or`.
        And => (in_a & (b.bits | in_b)) | (in_b & (a.bits | in_a)),
        Or => (in_a & (!b.bits | in_b)) | (in_b & (!a.bits | in_a)),
        Xor => in_either,
        Shl | Shr | Sar | Rotate if b.is_certain() => op.scalar(width, [in_a, b.bits, 0]),
        Reinterpret | Truncate(_) | SignExtend(_) | Reverse => op.scalar(width, [in_a, 0, 0]),
        // Carries can change every bit from the lowest uncertain one upward.
        Add | Sub | Mul => in_either | in_either.wrapping_neg(),
        Eq | Ne => {
            let certain_bits_agree = (a.bits ^ b.bits) & !in_either == 0;
            u64::from(certain_bits_agree)
        }
        ULt | ULe | SLt | SLe => {
            // A comparison is certain if it gives the same at both extremes.
            let is_signed = matches!(op, SLt | SLe);
            let bias = if is_signed { 1 << (width - 1) } else { 0 };
            let least = |bits: u64, uncertain: u64| ((bits ^ bias) & !uncertain) ^ bias;
            let greatest =
                |bits: u64, uncertain: u64| (((bits ^ bias) | uncertain) & all_ones(width)) ^ bias;
            let at_best = op.scalar(width, [least(a.bits, in_a), greatest(b.bits, in_b), 0]);
            let at_worst = op.scalar(width, [greatest(a.bits, in_a), least(b.bits, in_b), 0]);
            at_best ^ at_worst
        }
        _ => u64::MAX,
    }
}

/// Whether the operation only masks or moves bits, given its second operand.
fn only_moves_bits(op: IntOp, b: Tracked) -> bool {
    use IntOp::*;
    match op {
        And | Or | Reinterpret | Truncate(_) | SignExtend(_) | Reverse => true,
        Shl | Shr | Sar | Rotate => b.is_certain(),
        _ => false,
    }
}

/// The rules for arithmetic on addresses that means the same wherever the device has put an
/// allocation. Gives `None` if no rule applies.
fn address_arithmetic(
    op: IntOp,
    width: u32,
    a: Tracked,
    b: Tracked,
    memory: &Memory,
) -> Option<Uncertainty> {
    use IntOp::*;
    let is_address = |x: Tracked| !x.is_certain() && x.uncertainty.cause == Cause::Address;
    let is_null = |x: Tracked| x.is_certain() && x.bits == 0;
    // The low bits of `a` that alignment makes the same on every device.
    let aligned_bits = || memory.guaranteed_alignment(a.bits) - 1;

    let uncertainty = match (op, is_address(a), is_address(b)) {
        (ToInteger, ..) if a.is_certain() && a.bits != 0 => Uncertainty {
            bits: all_ones(width) & !aligned_bits(),
            cause: Cause::Address,
        },
        (ToPointer, true, _) => Uncertainty::NONE,
        (Offset { scale, index_bits }, false, _) if a.uncertainty.keeps_allocation() => {
            match Uncertainty::from_operands(u64::MAX, [a.uncertainty, b.uncertainty]) {
                Uncertainty {
                    bits: 1..,
                    cause: Cause::Open(openness),
                } => Uncertainty {
                    bits: uncertain_pointer_bits(a, b, scale, index_bits),
                    cause: Cause::OpenOffset(openness),
                },
                other => other,
            }
        }
        (Add | Sub, true, _) if b.is_certain() => a.uncertainty,
        (Add, _, true) if a.is_certain() => b.uncertainty,
        (And, true, _) if b.is_certain() && b.bits | aligned_bits() == all_ones(width) => {
            a.uncertainty
        }
        (Or, true, _) if b.is_certain() && b.bits <= aligned_bits() => a.uncertainty,
        (Eq | Ne, true, true) => Uncertainty::NONE,
        (Eq | Ne, true, _) if is_null(b) => Uncertainty::NONE,
        (Eq | Ne, _, true) if is_null(a) => Uncertainty::NONE,
        (Sub | ULt | ULe | SLt | SLe, true, true) if memory.in_same_allocation(a.bits, b.bits) => {
            Uncertainty::NONE
        }
        _ => return None,
    };
    Some(uncertainty)
}

/// The bits in which `base + index * scale` may vary.
fn uncertain_pointer_bits(base: Tracked, index: Tracked, scale: u64, index_bits: u32) -> u64 {
    let sign_is_uncertain = index.uncertainty.bits >> (index_bits - 1) != 0;
    if sign_is_uncertain {
        return u64::MAX;
    }

    let address = |base: u64, index: u64| {
        let offset = i128::from(signed(index, index_bits)) * i128::from(scale);
        u64::try_from(i128::from(base) + offset)
    };
    let least = |x: Tracked| x.bits & !x.uncertainty.bits;
    let greatest = |x: Tracked| x.bits | x.uncertainty.bits;
    let low = address(least(base), least(index));
    let high = address(greatest(base), greatest(index));
    match (low, high) {
        (Ok(low), Ok(high)) => u64::MAX >> ((low ^ high) | 1).leading_zeros(),
        _ => u64::MAX,
    }
}
