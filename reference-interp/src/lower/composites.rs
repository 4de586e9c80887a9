//! The instructions that build, take apart and select composites. Most of them emit no step,
//! because they only rearrange a list of slots.

use std::ops::Range;

use rspirv::spirv::Op as Opcode;

use super::builder::SLOT_BITS;
use super::types::{Kind, Shape, Ty};
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::integer::IntOp;
use crate::program::{Scalar, Slot, Trap};
use crate::spirv::{Operand, Operands};

/// The index by which OpVectorShuffle asks for an undefined component.
const UNDEFINED_COMPONENT: u64 = 0xFFFF_FFFF;

impl Lowerer<'_> {
    pub(super) fn lower_composite(&mut self, inst: &Inst) -> FamilyResult {
        let slots = match inst.op {
            Opcode::Undef => self.undefined_value(&inst.ty)?,
            Opcode::CopyObject
            | Opcode::ExpectKHR
            | Opcode::ArithmeticFenceEXT
            | Opcode::FPGARegALTERA => self.operand_of_type(inst, 0, &inst.ty)?.to_vec(),
            Opcode::CopyLogical => self.copy_logical(inst)?,
            Opcode::CompositeConstruct => self.composite_construct(inst)?,
            Opcode::CompositeExtract => self.composite_extract(inst)?,
            Opcode::CompositeInsert => self.composite_insert(inst)?,
            Opcode::VectorShuffle => self.vector_shuffle(inst)?,
            Opcode::VectorExtractDynamic => vec![self.vector_extract_dynamic(inst)?],
            Opcode::VectorInsertDynamic => self.vector_insert_dynamic(inst)?,
            Opcode::Select => self.select(inst)?,
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    fn copy_logical(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let value = self.operand(inst, 0)?;
        if !value.ty.scalars().eq(inst.ty.scalars()) {
            return Err(invalid(
                "its operand and its result are not made of the same parts",
            ));
        }
        Ok(value.slots.to_vec())
    }

    fn composite_construct(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let mut slots = Vec::new();
        for position in 0..inst.operands.len() {
            let part = if let Kind::Vector(..) = inst.ty.kind {
                // A vector may be built from shorter vectors as well as from scalars.
                let shape = self.operand_shape(inst, position)?;
                let scalar = inst.ty.shape()?.scalar;
                self.operand_of_shape(inst, position, shape.with_scalar(scalar))?
            } else {
                let Some(member) = inst.ty.member(position as u64) else {
                    return Err(invalid("it has more operands than its type has parts"));
                };
                self.operand_of_type(inst, position, &member.ty)?
            };
            slots.extend_from_slice(&part);
        }
        Ok(slots)
    }

    fn composite_extract(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let composite = self.operand(inst, 0)?;
        let part = find_part(&composite.ty, &inst.operands[1..])?;
        if !self.declarations.same_type(&part.ty, &inst.ty) {
            return Err(invalid("its result type is not that of the part"));
        }
        Ok(composite.slots[part.slots].to_vec())
    }

    fn composite_insert(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let mut slots = self.operand_of_type(inst, 1, &inst.ty)?.to_vec();
        let part = find_part(&inst.ty, &inst.operands[2..])?;
        let object = self.operand_of_type(inst, 0, &part.ty)?;
        slots.splice(part.slots, object.iter().copied());
        Ok(slots)
    }

    fn vector_shuffle(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let scalar = inst.ty.shape()?.scalar;
        let first = self.components_of(inst, 0, scalar)?;
        let second = self.components_of(inst, 1, scalar)?;
        let sources = [first, second].concat();

        let mut slots = Vec::new();
        for position in 2..inst.operands.len() {
            let slot = match inst.operands.literal(position) {
                None | Some(UNDEFINED_COMPONENT) => {
                    self.builder.undefined(scalar.bits(), self.builder.site)
                }
                Some(index) => *sources
                    .get(index as usize)
                    .ok_or_else(|| invalid(format!("its vectors have no component {index}")))?,
            };
            slots.push(slot);
        }
        Ok(slots)
    }

    fn vector_extract_dynamic(&mut self, inst: &Inst) -> LowerResult<Slot> {
        let vector = self.components(inst, 0)?;
        let scalar = vector.shape.scalar;
        inst.require_result(Shape::single(scalar))?;
        let index = self.int_operand(inst, 1)?.slot;
        Ok(self.index_dynamically(&vector.slots, index, scalar.bits()))
    }

    fn vector_insert_dynamic(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let vector = self.operand_of_shape(inst, 0, shape)?;
        let new = self.scalar_operand(inst, 1, shape.scalar)?;
        let index = self.int_operand(inst, 2)?.slot;
        self.check_index(index, shape.len);

        let bits = shape.scalar.bits();
        let mut slots = Vec::new();
        for (i, &old) in (0..).zip(vector.iter()) {
            let is_chosen = self.builder.int_imm(IntOp::Eq, SLOT_BITS, index, i);
            slots.push(self.builder.select(bits, is_chosen, new, old));
        }
        Ok(slots)
    }

    fn select(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let conditions = self.components_of(inst, 0, Scalar::Bool)?;
        let then = self.operand_of_type(inst, 1, &inst.ty)?;
        let otherwise = self.operand_of_type(inst, 2, &inst.ty)?;
        if conditions.len() != 1 && inst.ty.shape()?.len != conditions.len() {
            return Err(invalid(
                "its condition has another number of components than its result",
            ));
        }

        let mut slots = Vec::new();
        for (i, scalar) in inst.ty.scalars().enumerate() {
            // A scalar condition applies to every component.
            let condition = conditions[i % conditions.len()];
            let chosen = self
                .builder
                .select(scalar.bits(), condition, then[i], otherwise[i]);
            slots.push(chosen);
        }
        Ok(slots)
    }

    /// Emits `choices[index]` as a chain of selects, with a trap for an index out of range.
    pub(super) fn index_dynamically(&mut self, choices: &[Slot], index: Slot, bits: u32) -> Slot {
        self.check_index(index, choices.len());
        let mut chosen = choices[0];
        for (i, &choice) in (1..).zip(&choices[1..]) {
            let is_chosen = self.builder.int_imm(IntOp::Eq, SLOT_BITS, index, i);
            chosen = self.builder.select(bits, is_chosen, choice, chosen);
        }
        chosen
    }

    fn check_index(&mut self, index: Slot, len: usize) {
        let is_out_of_range = self.builder.at_least(index, len as u64);
        self.builder.trap(is_out_of_range, Trap::VectorIndex);
    }
}

/// A member of a composite, at any depth.
struct Part {
    ty: Ty,
    /// Where the part's slots lie among those of the composite.
    slots: Range<usize>,
}

/// Follows literal `indices` into a composite.
fn find_part(composite: &Ty, indices: &[Operand]) -> LowerResult<Part> {
    let mut ty = composite.clone();
    let mut first_slot = 0;
    for index in (0..indices.len()).filter_map(|position| indices.literal(position)) {
        let Some(member) = ty.member(index) else {
            return Err(invalid(format!("the composite has no part {index}")));
        };
        ty = member.ty;
        first_slot += member.first_scalar as usize;
    }
    let slots = first_slot..first_slot + ty.slot_count()?;
    Ok(Part { ty, slots })
}
