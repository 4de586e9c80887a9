//! How uncertainty passes through integer operations, bit by bit where that is cheap to tell.

use super::{Memory, range_rules};
use crate::integer::{IntOp, all_ones};
use crate::uncertainty::{AddressRange, Bounds, Cause, Openness, Tracked, Uncertainty};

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
    if matches!(result.cause, Cause::Open(_)) {
        return with_range(op, width, [a, b, c], result);
    }
    result
}

/// Adds to the uncertainty of an open result what the bounds of its operands show.
fn with_range(op: IntOp, width: u32, [a, b, c]: [Tracked; 3], result: Uncertainty) -> Uncertainty {
    let a_bounds = a.bounds(width);
    let b_bounds = b.bounds(width);
    if range_rules::is_decided(op, width, a_bounds, b_bounds) {
        return Uncertainty::NONE;
    }

    let result_width = op.result_bits(width);
    match range_rules::result_bounds(op, width, a_bounds, b_bounds) {
        Some(bounds) if result_width > 1 => {
            let bits = op.scalar(width, [a.bits, b.bits, c.bits]);
            Tracked::new(bits, result).uncertainty_within(bounds, result_width)
        }
        _ => result,
    }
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
    let bits = (a.bits ^ b.bits) | a.uncertainty.bits | b.uncertainty.bits;
    if point_into_one_allocation {
        let bounds = a.addresses().bounds().union(b.addresses().bounds());
        let cause = Cause::OpenOffset(openness, AddressRange::new(bounds, u64::BITS));
        return Uncertainty { bits, cause };
    }

    let width = common_width(a, b);
    let bounds = a.bounds(width).union(b.bounds(width));
    Tracked::new(b.bits, Uncertainty::open(bits, openness)).uncertainty_within(bounds, width)
}

/// A width at which to read two values of one type: that of their ranges, if both fit it.
fn common_width(a: Tracked, b: Tracked) -> u32 {
    let width_of_range = |x: Tracked| match x.uncertainty.cause {
        Cause::Ranged(_, range) => Some(range.width),
        _ => None,
    };
    let used_bits = a.bits | a.uncertainty.bits | b.bits | b.uncertainty.bits;

    match width_of_range(a).max(width_of_range(b)) {
        Some(width) if used_bits <= all_ones(width) => width,
        _ => u64::BITS,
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
                } => {
                    let range = offset_addresses(a, b.bounds(index_bits), scale, width);
                    Uncertainty {
                        bits: range.varying_bits(),
                        cause: Cause::OpenOffset(openness, range),
                    }
                }
                other => other,
            }
        }
        (Add | Sub, true, _) if b.is_certain() => a.uncertainty,
        (Add, _, true) if a.is_certain() => b.uncertainty,
        (And, true, _) if b.is_certain() && b.bits | aligned_bits() == all_ones(width) => {
            a.uncertainty
        }
        (Or, true, _) if b.is_certain() && b.bits <= aligned_bits() => a.uncertainty,
        (Eq | Ne, true, true) if memory.settles_equality(a.bits, b.bits) => Uncertainty::NONE,
        (Eq | Ne, true, _) if is_null(b) => Uncertainty::NONE,
        (Eq | Ne, _, true) if is_null(a) => Uncertainty::NONE,
        (Sub | ULt | ULe | SLt | SLe, true, true) if memory.in_same_allocation(a.bits, b.bits) => {
            Uncertainty::NONE
        }
        _ => return None,
    };
    Some(uncertainty)
}

/// The addresses that `base + index * scale` may be, for pointers of this width.
fn offset_addresses(base: Tracked, index: Bounds, scale: u64, width: u32) -> AddressRange {
    let base = base.addresses().bounds();
    let scale = i128::from(scale);
    let low = base.low.saturating_add(index.low * scale);
    let high = base.high.saturating_add(index.high * scale);
    AddressRange::new(Bounds::new(low, high), width)
}
