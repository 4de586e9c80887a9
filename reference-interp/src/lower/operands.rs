//! An instruction's operands as slots, checked against the types that it needs.

use std::rc::Rc;

use super::declarations::Constant;
use super::types::{Kind, Shape, Ty, Type, space_of};
use super::{Inst, Lowered, Lowerer, Stop, Value, invalid};
use crate::float::Format;
use crate::program::{Scalar, Slot};
use crate::signature::AddressSpace;
use crate::spirv::{Id, Operands};

pub(super) struct Pointer {
    pub address: Slot,
    pub pointee: Ty,
    pub space: AddressSpace,
}

/// A scalar or a vector.
pub(super) struct Lanes {
    pub shape: Shape,
    pub slots: Rc<[Slot]>,
}

impl Type {
    pub(super) fn numeric(&self) -> Lowered<Shape> {
        self.supported()?;
        self.shape()
            .ok_or_else(|| invalid("a scalar or a vector is needed here"))
    }
}

impl Shape {
    pub fn int_bits(self) -> Lowered<u32> {
        match self.scalar {
            Scalar::Int(bits) => Ok(bits),
            _ => Err(invalid(format!("it works on integers, not on {self}"))),
        }
    }

    pub fn format(self) -> Lowered<Format> {
        match self.scalar {
            Scalar::Float(format) => Ok(format),
            _ => Err(invalid(format!("it works on floats, not on {self}"))),
        }
    }
}

impl Inst<'_> {
    pub fn operand_id(&self, position: usize) -> Lowered<Id> {
        self.operands
            .id(position)
            .ok_or_else(|| invalid("an operand is missing"))
    }

    pub fn returns(&self, shape: Shape) -> Lowered<()> {
        if self.ty.numeric()? == shape {
            Ok(())
        } else {
            Err(invalid(format!("its result type must be {shape}")))
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn value(&mut self, id: Id) -> Lowered<Value> {
        if let Some(value) = self.local(id)? {
            return Ok(value);
        }
        if let Some(value) = self.globals.get(&id) {
            return Ok(value.clone());
        }
        let name = || self.source.code.name(id);
        let ty = match (
            self.declarations.constants.get(&id),
            self.source.definition(id),
        ) {
            (Some((_, Constant::Refused(stop))), _) => return Err(stop.clone()),
            (Some((ty, _)), _) => ty.clone(),
            (None, None) => {
                return Err(Stop::remedy(
                    format!("{} is never defined", name()),
                    "check its spelling",
                ));
            }
            (None, Some(found)) if found.result_type.is_none() => {
                return Err(invalid(format!("{} is not a value", name())));
            }
            (None, Some(_)) => {
                return Err(invalid(format!(
                    "{} is not defined on every path to this use",
                    name()
                )));
            }
        };
        self.spend(ty.width()?)?;
        let site = self.source.index.definitions[&id];
        let mut slots = Vec::new();
        self.declarations
            .walk(id, 0, false, &mut |_, scalar, bits| {
                slots.push(match bits {
                    Some(bits) => self.b.constant(bits),
                    None => self.b.undefined(scalar.bits(), site),
                });
            });
        self.reach_variables(id)?;
        let value = Value {
            ty,
            slots: slots.into(),
        };
        self.globals.insert(id, value.clone());
        Ok(value)
    }

    pub(super) fn undefined(&mut self, ty: &Type) -> Lowered<Vec<Slot>> {
        ty.width()?;
        Ok(ty
            .leaves()
            .into_iter()
            .map(|(_, scalar)| self.b.undefined(scalar.bits(), self.b.site))
            .collect())
    }

    pub(super) fn operand(&mut self, inst: &Inst, position: usize) -> Lowered<Value> {
        self.value(inst.operand_id(position)?)
    }

    pub(super) fn of_type(&mut self, id: Id, ty: &Type) -> Lowered<Rc<[Slot]>> {
        let value = self.value(id)?;
        ty.supported()?;
        if !self.declarations.same(&value.ty, ty) {
            let name = |id| self.source.code.name(id);
            return Err(invalid(format!(
                "{} has the type {}, where {} is needed",
                name(id),
                name(value.ty.id),
                name(ty.id)
            )));
        }
        Ok(value.slots)
    }

    pub(super) fn typed(&mut self, inst: &Inst, position: usize, ty: &Type) -> Lowered<Rc<[Slot]>> {
        self.of_type(inst.operand_id(position)?, ty)
    }

    pub(super) fn lanes(&mut self, inst: &Inst, position: usize) -> Lowered<Lanes> {
        let value = self.operand(inst, position)?;
        Ok(Lanes {
            shape: value.ty.numeric()?,
            slots: value.slots,
        })
    }

    pub(super) fn shaped(
        &mut self,
        inst: &Inst,
        position: usize,
        shape: Shape,
    ) -> Lowered<Rc<[Slot]>> {
        match self.lanes(inst, position)? {
            found if found.shape == shape => Ok(found.slots),
            found => {
                let name = self.source.code.name(inst.operand_id(position)?);
                Err(invalid(format!(
                    "{name} is {}, where {shape} is needed",
                    found.shape
                )))
            }
        }
    }

    /// An operand of any scalar type, with `len` components.
    pub(super) fn with_len(&mut self, inst: &Inst, position: usize, len: usize) -> Lowered<Lanes> {
        let shape = Shape {
            len,
            ..self.lanes(inst, position)?.shape
        };
        Ok(Lanes {
            shape,
            slots: self.shaped(inst, position, shape)?,
        })
    }

    pub(super) fn scalar(&mut self, inst: &Inst, position: usize, scalar: Scalar) -> Lowered<Slot> {
        Ok(self.shaped(inst, position, Shape::one(scalar))?[0])
    }

    /// A scalar integer, and its width.
    pub(super) fn integer(&mut self, inst: &Inst, position: usize) -> Lowered<(Slot, u32)> {
        let lanes = self.with_len(inst, position, 1)?;
        Ok((lanes.slots[0], lanes.shape.int_bits()?))
    }

    pub(super) fn pointer(&mut self, inst: &Inst, position: usize) -> Lowered<Pointer> {
        let value = self.operand(inst, position)?;
        let pointee = self.declarations.pointee(&value.ty)?;
        Ok(Pointer {
            address: value.slots[0],
            pointee,
            space: self.space(&value.ty)?,
        })
    }

    pub(super) fn space(&self, pointer: &Type) -> Lowered<AddressSpace> {
        pointer.supported()?;
        let class = match &pointer.kind {
            Kind::Vector(element, _) => element.class(),
            _ => pointer.class(),
        };
        class
            .and_then(space_of)
            .ok_or_else(|| invalid("a pointer is needed here"))
    }

    /// Applies `each` component by component to the first `N` operands, which all have this shape.
    pub(super) fn zip<const N: usize>(
        &mut self,
        inst: &Inst,
        shape: Shape,
        mut each: impl FnMut(&mut Self, [Slot; N]) -> Slot,
    ) -> Lowered<Vec<Slot>> {
        let operands = (0..N)
            .map(|position| self.shaped(inst, position, shape))
            .collect::<Lowered<Vec<_>>>()?;
        Ok((0..shape.len)
            .map(|lane| {
                each(
                    self,
                    std::array::from_fn(|position| operands[position][lane]),
                )
            })
            .collect())
    }
}
