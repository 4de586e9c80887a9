//! Shifts, bit fields, and the helpers that rearrange the bits of integers.

use rspirv::spirv::Decoration;

use super::builder::{SLOT_BITS, Signedness};
use super::{Inst, LowerResult, Lowerer};
use crate::integer::{IntOp, all_ones};
use crate::program::{Slot, Trap, UndefReason};

/// A bit field's offset and count are clamped to this, which is too much for any integer, so that
/// their sum cannot wrap.
const BIT_FIELD_CLAMP: u64 = SLOT_BITS as u64 + 1;

/// For each decoration that forbids a left shift to overflow: the right shift that must undo it,
/// and the trap if it does not.
const SHIFT_OVERFLOW_CHECKS: [(Decoration, IntOp, Trap); 2] = [
    (Decoration::NoSignedWrap, IntOp::Sar, Trap::SignedWrap),
    (Decoration::NoUnsignedWrap, IntOp::Shr, Trap::UnsignedWrap),
];

/// The position of a bit field within an integer of `bits`, and the values that follow from it.
struct BitField {
    bits: u32,
    offset: Slot,
    /// The offset plus the number of bits in the field.
    end: Slot,
    /// The number of the integer's bits that are not in the field.
    spare_bits: Slot,
    is_empty: Slot,
    is_too_wide: Slot,
    /// The constant 0.
    zero: Slot,
    /// The constant with every bit set.
    ones: Slot,
    /// The constant `bits`.
    width: Slot,
}

impl Lowerer<'_> {
    pub(super) fn bit_count(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let result = inst.ty.shape()?;
        let base = self.operand_of_len(inst, 0, result.len)?;
        let bits = base.shape.int_bits()?;
        // The result may be an integer of any width.
        result.int_bits()?;

        let count_ones = |&slot| self.builder.int(IntOp::CountOnes, bits, &[slot]);
        Ok(base.slots.iter().map(count_ones).collect())
    }

    /// Lowers a shift. The result is undefined if the count is the base's width or more.
    pub(super) fn shift(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let bits = shape.int_bits()?;
        let bases = self.operand_of_shape(inst, 0, shape)?;
        let counts = self.operand_of_len(inst, 1, shape.len)?;
        // The count may be an integer of any width.
        counts.shape.int_bits()?;

        let builder = &mut self.builder;
        let mut results = Vec::new();
        for (&base, &count) in bases.iter().zip(counts.slots.iter()) {
            let result = builder.int(op, bits, &[base, count]);
            let is_too_wide = builder.at_least(count, bits.into());
            for (decoration, shift_back, trap) in SHIFT_OVERFLOW_CHECKS {
                if op == IntOp::Shl && inst.decorations.has(decoration) {
                    let restored = builder.int(shift_back, bits, &[result, count]);
                    let loses_bits = builder.int(IntOp::Ne, bits, &[restored, base]);
                    let is_defined = builder.not(is_too_wide);
                    let wraps = builder.and(loses_bits, is_defined);
                    builder.trap(wraps, trap);
                }
            }
            results.push(builder.make_undefined(result, bits, is_too_wide, UndefReason::WideShift));
        }
        Ok(results)
    }

    pub(super) fn bit_field_insert(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let field = self.bit_field(inst, 2)?;
        let builder = &mut self.builder;
        let mask = builder.int(IntOp::Shr, field.bits, &[field.ones, field.spare_bits]);
        let mask = builder.int(IntOp::Shl, field.bits, &[mask, field.offset]);
        let mask = builder.select(field.bits, field.is_empty, field.zero, mask);

        let results = self.map_ints(inst, |this, bits, [base, insert]| {
            let insert = this.builder.int(IntOp::Shl, bits, &[insert, field.offset]);
            this.bit_select(bits, [base, insert, mask])
        })?;
        Ok(self.undefine_if_too_wide(results, &field))
    }

    /// Lowers an extraction, by shifting the field to the top and then down with `shift_right`.
    pub(super) fn bit_field_extract(
        &mut self,
        inst: &Inst,
        shift_right: IntOp,
    ) -> LowerResult<Vec<Slot>> {
        let field = self.bit_field(inst, 1)?;
        let bits_above = self
            .builder
            .int(IntOp::Sub, SLOT_BITS, &[field.width, field.end]);

        let results = self.map_ints(inst, |this, bits, [base]| {
            let builder = &mut this.builder;
            let at_top = builder.int(IntOp::Shl, bits, &[base, bits_above]);
            let extracted = builder.int(shift_right, bits, &[at_top, field.spare_bits]);
            builder.select(bits, field.is_empty, field.zero, extracted)
        })?;
        Ok(self.undefine_if_too_wide(results, &field))
    }

    /// Reads a bit field's offset from the operand at `position`, and its count from the next one.
    fn bit_field(&mut self, inst: &Inst, position: usize) -> LowerResult<BitField> {
        let bits = inst.ty.shape()?.int_bits()?;
        let offset = self.int_operand(inst, position)?.slot;
        let count = self.int_operand(inst, position + 1)?.slot;

        let builder = &mut self.builder;
        let offset = builder.int_imm(IntOp::UMin, SLOT_BITS, offset, BIT_FIELD_CLAMP);
        let count = builder.int_imm(IntOp::UMin, SLOT_BITS, count, BIT_FIELD_CLAMP);
        let end = builder.int(IntOp::Add, SLOT_BITS, &[offset, count]);
        let is_too_wide = builder.at_least(end, u64::from(bits) + 1);
        let zero = builder.constant(0);
        let ones = builder.constant(all_ones(bits));
        let width = builder.constant(bits.into());
        let is_empty = builder.int_imm(IntOp::Eq, SLOT_BITS, count, 0);
        let spare_bits = builder.int(IntOp::Sub, SLOT_BITS, &[width, count]);
        Ok(BitField {
            bits,
            offset,
            end,
            spare_bits,
            is_empty,
            is_too_wide,
            zero,
            ones,
            width,
        })
    }

    fn undefine_if_too_wide(&mut self, mut results: Vec<Slot>, field: &BitField) -> Vec<Slot> {
        for result in &mut results {
            *result = self.builder.make_undefined(
                *result,
                field.bits,
                field.is_too_wide,
                UndefReason::WideBitField,
            );
        }
        results
    }

    /// Emits the bits of `b` where `mask` is set, and those of `a` elsewhere.
    pub(super) fn bit_select(&mut self, bits: u32, [a, b, mask]: [Slot; 3]) -> Slot {
        let inverse = self.builder.int_imm(IntOp::Xor, bits, mask, u64::MAX);
        let from_a = self.builder.int(IntOp::And, bits, &[a, inverse]);
        let from_b = self.builder.int(IntOp::And, bits, &[b, mask]);
        self.builder.int(IntOp::Or, bits, &[from_a, from_b])
    }

    /// Splits or joins integers of the width `from` into ones of the width `to`, little-endian.
    pub(super) fn repack(&mut self, slots: &[Slot], from: u32, to: u32) -> Vec<Slot> {
        let builder = &mut self.builder;
        let mut results = Vec::new();
        if from > to {
            for &whole in slots {
                for i in 0..from / to {
                    let shifted = builder.int_imm(IntOp::Shr, from, whole, (i * to).into());
                    results.push(builder.resize(shifted, from, to, Signedness::Unsigned));
                }
            }
        } else {
            for pieces in slots.chunks((to / from) as usize) {
                let mut whole = pieces[0];
                for (i, &piece) in (1..).zip(&pieces[1..]) {
                    let shifted = builder.int_imm(IntOp::Shl, to, piece, i * u64::from(from));
                    whole = builder.int(IntOp::Or, to, &[whole, shifted]);
                }
                results.push(whole);
            }
        }
        results
    }
}
