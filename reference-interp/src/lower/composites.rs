//! Instructions that move scalars about. Most of them only rename slots.

use std::ops::Range;

use rspirv::spirv::Op as Spv;

use super::types::{Kind, Shape, Ty};
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::integer::IntOp;
use crate::program::{Scalar, Slot, Trap};
use crate::spirv::{Operand, Operands};

/// The component of OpVectorShuffle that comes from neither vector.
const NO_COMPONENT: u64 = 0xFFFF_FFFF;

impl Lowerer<'_> {
    pub(super) fn composites(&mut self, inst: &Inst) -> Attempt {
        Ok(Some(match inst.op {
            Spv::Undef => self.undefined(&inst.ty)?,
            Spv::CopyObject | Spv::ExpectKHR | Spv::ArithmeticFenceEXT | Spv::FPGARegALTERA => {
                self.typed(inst, 0, &inst.ty)?.to_vec()
            }
            Spv::CopyLogical => {
                let value = self.operand(inst, 0)?;
                let scalars = |ty: &Ty| ty.leaves().into_iter().map(|(_, scalar)| scalar);
                if !scalars(&value.ty).eq(scalars(&inst.ty)) {
                    return Err(invalid(
                        "its operand and its result are not made of the same parts",
                    ));
                }
                value.slots.to_vec()
            }
            Spv::CompositeConstruct => self.construct(inst)?,
            Spv::CompositeExtract => {
                let whole = self.operand(inst, 0)?;
                let (ty, range) = descend(&whole.ty, &inst.operands[1..])?;
                if !self.declarations.same(&ty, &inst.ty) {
                    return Err(invalid("its result type is not that of the part"));
                }
                whole.slots[range].to_vec()
            }
            Spv::CompositeInsert => {
                let mut slots = self.typed(inst, 1, &inst.ty)?.to_vec();
                let (ty, range) = descend(&inst.ty, &inst.operands[2..])?;
                slots.splice(range, self.typed(inst, 0, &ty)?.iter().copied());
                slots
            }
            Spv::VectorShuffle => self.vector_shuffle(inst)?,
            Spv::VectorExtractDynamic => {
                let vector = self.lanes(inst, 0)?;
                inst.returns(Shape::one(vector.shape.scalar))?;
                let (index, _) = self.integer(inst, 1)?;
                vec![self.pick(&vector.slots, index, vector.shape.scalar.bits())]
            }
            Spv::VectorInsertDynamic => {
                let shape = inst.ty.numeric()?;
                let (vector, component) = (
                    self.shaped(inst, 0, shape)?,
                    self.scalar(inst, 1, shape.scalar)?,
                );
                let (index, _) = self.integer(inst, 2)?;
                self.check_index(index, shape.len);
                let each = |(lane, &old)| {
                    let is_chosen = self.b.with(IntOp::Eq, 64, index, lane);
                    self.b
                        .select(shape.scalar.bits(), is_chosen, component, old)
                };
                (0..).zip(vector.iter()).map(each).collect()
            }
            Spv::Select => {
                let len = self.lanes(inst, 0)?.shape.len;
                let conditions = self.shaped(
                    inst,
                    0,
                    Shape {
                        scalar: Scalar::Bool,
                        len,
                    },
                )?;
                let (then, otherwise) = (
                    self.typed(inst, 1, &inst.ty)?,
                    self.typed(inst, 2, &inst.ty)?,
                );
                if len != 1 && inst.ty.numeric()?.len != len {
                    return Err(invalid(
                        "its condition has another number of components than its result",
                    ));
                }
                let each = |(lane, (_, scalar)): (usize, (u64, Scalar))| {
                    self.b.select(
                        scalar.bits(),
                        conditions[lane % len],
                        then[lane],
                        otherwise[lane],
                    )
                };
                inst.ty.leaves().into_iter().enumerate().map(each).collect()
            }
            _ => return Ok(None),
        }))
    }

    fn construct(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let mut slots = Vec::new();
        for position in 0..inst.operands.len() {
            let part = match inst.ty.kind {
                Kind::Vector(..) => {
                    let shape = self
                        .lanes(inst, position)?
                        .shape
                        .of(inst.ty.numeric()?.scalar);
                    self.shaped(inst, position, shape)?
                }
                _ => self.typed(
                    inst,
                    position,
                    &inst
                        .ty
                        .part(position as u64)
                        .ok_or_else(|| invalid("it has more operands than its type has parts"))?
                        .ty,
                )?,
            };
            slots.extend_from_slice(&part);
        }
        Ok(slots)
    }

    fn vector_shuffle(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let scalar = inst.ty.numeric()?.scalar;
        let mut both = Vec::new();
        for position in 0..2 {
            let shape = self.lanes(inst, position)?.shape.of(scalar);
            both.extend_from_slice(&self.shaped(inst, position, shape)?);
        }
        let component = |position| match inst.operands.literal(position).unwrap_or(NO_COMPONENT) {
            NO_COMPONENT => Ok(self.b.undefined(scalar.bits(), self.b.site)),
            index => both
                .get(index as usize)
                .copied()
                .ok_or_else(|| invalid(format!("its vectors have no component {index}"))),
        };
        (2..inst.operands.len()).map(component).collect()
    }

    fn check_index(&mut self, index: Slot, len: usize) {
        let outside = self.b.at_least(index, len as u64);
        self.b.trap(outside, Trap::VectorIndex);
    }

    /// `choices[index]`.
    pub(super) fn pick(&mut self, choices: &[Slot], index: Slot, bits: u32) -> Slot {
        self.check_index(index, choices.len());
        (1..)
            .zip(&choices[1..])
            .fold(choices[0], |chosen, (lane, &choice)| {
                let is_chosen = self.b.with(IntOp::Eq, 64, index, lane);
                self.b.select(bits, is_chosen, choice, chosen)
            })
    }
}

/// The type of a part, and where its slots lie among those of the whole.
fn descend(whole: &Ty, indices: &[Operand]) -> Lowered<(Ty, Range<usize>)> {
    let (mut ty, mut first) = (whole.clone(), 0);
    for index in (0..indices.len()).filter_map(|position| indices.literal(position)) {
        let part = ty
            .part(index)
            .ok_or_else(|| invalid(format!("the composite has no part {index}")))?;
        (ty, first) = (part.ty, first + part.first_scalar as usize);
    }
    let range = first..first + ty.width()?;
    Ok((ty, range))
}
