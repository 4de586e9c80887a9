//! Fetches an instruction's operands as slots, and checks that they have the types that it needs.
//!
//! An operand's `position` counts from 0, after the result type and the result id.

use std::rc::Rc;

use super::constants::{Constant, NullParts};
use super::types::{Shape, Ty, Type};
use super::{Inst, LowerError, LowerResult, Lowerer, Value, invalid, invalid_with_remedy};
use crate::program::{PrintedValue, Scalar, Slot};
use crate::signature::AddressSpace;
use crate::spirv::{Id, Operands};

/// A pointer value.
pub(super) struct Pointer {
    pub address: Slot,
    pub pointee: Ty,
    pub space: AddressSpace,
}

/// A scalar or vector value.
pub(super) struct Components {
    pub shape: Shape,
    pub slots: Rc<[Slot]>,
}

/// A scalar integer value.
#[derive(Clone, Copy)]
pub(super) struct IntValue {
    pub slot: Slot,
    pub bits: u32,
}

impl Inst<'_> {
    pub fn operand_id(&self, position: usize) -> LowerResult<Id> {
        self.operands
            .id(position)
            .ok_or_else(|| invalid("an operand is missing"))
    }

    /// Checks that the result type is `shape`.
    pub fn require_result(&self, shape: Shape) -> LowerResult<()> {
        if self.ty.shape()? != shape {
            return Err(invalid(format!("its result type must be {shape}")));
        }
        Ok(())
    }
}

impl From<&Value> for PrintedValue {
    fn from(value: &Value) -> Self {
        let slots = value.slots.iter().copied();
        Self(slots.zip(value.ty.scalars()).collect())
    }
}

impl Lowerer<'_> {
    /// Returns an operand of any type.
    pub(super) fn operand(&mut self, inst: &Inst, position: usize) -> LowerResult<Value> {
        self.value(inst.operand_id(position)?)
    }

    /// Returns an operand that must have the type `ty`.
    pub(super) fn operand_of_type(
        &mut self,
        inst: &Inst,
        position: usize,
        ty: &Type,
    ) -> LowerResult<Rc<[Slot]>> {
        self.value_of_type(inst.operand_id(position)?, ty)
    }

    /// Returns an operand that must be a scalar or a vector.
    pub(super) fn components(&mut self, inst: &Inst, position: usize) -> LowerResult<Components> {
        let value = self.operand(inst, position)?;
        Ok(Components {
            shape: value.ty.shape()?,
            slots: value.slots,
        })
    }

    /// Returns the shape of an operand that must be a scalar or a vector.
    pub(super) fn operand_shape(&mut self, inst: &Inst, position: usize) -> LowerResult<Shape> {
        Ok(self.components(inst, position)?.shape)
    }

    /// Returns an operand that must have exactly this `shape`.
    pub(super) fn operand_of_shape(
        &mut self,
        inst: &Inst,
        position: usize,
        shape: Shape,
    ) -> LowerResult<Rc<[Slot]>> {
        let found = self.components(inst, position)?;
        if found.shape != shape {
            let name = self.module.code.name(inst.operand_id(position)?);
            return Err(invalid(format!(
                "{name} is {}, where {shape} is needed",
                found.shape
            )));
        }
        Ok(found.slots)
    }

    /// Returns the first `count` operands, which must all have exactly this `shape`.
    pub(super) fn operands_of_shape(
        &mut self,
        inst: &Inst,
        count: usize,
        shape: Shape,
    ) -> LowerResult<Vec<Rc<[Slot]>>> {
        (0..count)
            .map(|position| self.operand_of_shape(inst, position, shape))
            .collect()
    }

    /// Returns an operand that must have `len` components, of any type.
    pub(super) fn operand_of_len(
        &mut self,
        inst: &Inst,
        position: usize,
        len: usize,
    ) -> LowerResult<Components> {
        let shape = self.operand_shape(inst, position)?.with_len(len);
        let slots = self.operand_of_shape(inst, position, shape)?;
        Ok(Components { shape, slots })
    }

    /// Returns an operand that must have components of the type `scalar`, in any number.
    pub(super) fn components_of(
        &mut self,
        inst: &Inst,
        position: usize,
        scalar: Scalar,
    ) -> LowerResult<Rc<[Slot]>> {
        let shape = self.operand_shape(inst, position)?.with_scalar(scalar);
        self.operand_of_shape(inst, position, shape)
    }

    /// Returns an operand that must be a single `scalar`.
    pub(super) fn scalar_operand(
        &mut self,
        inst: &Inst,
        position: usize,
        scalar: Scalar,
    ) -> LowerResult<Slot> {
        let slots = self.operand_of_shape(inst, position, Shape::single(scalar))?;
        Ok(slots[0])
    }

    /// Returns an operand that must be a scalar integer, of any width.
    pub(super) fn int_operand(&mut self, inst: &Inst, position: usize) -> LowerResult<IntValue> {
        let operand = self.operand_of_len(inst, position, 1)?;
        Ok(IntValue {
            slot: operand.slots[0],
            bits: operand.shape.int_bits()?,
        })
    }

    /// Returns an operand that must be a pointer.
    pub(super) fn pointer_operand(&mut self, inst: &Inst, position: usize) -> LowerResult<Pointer> {
        let value = self.operand(inst, position)?;
        let pointee = self.declarations.pointee(&value.ty)?;
        Ok(Pointer {
            address: value.slots[0],
            pointee,
            space: value.ty.address_space()?,
        })
    }

    /// Calls `lower` on each component of the first `N` operands, which must all have this `shape`.
    pub(super) fn map_components<const N: usize>(
        &mut self,
        inst: &Inst,
        shape: Shape,
        mut lower: impl FnMut(&mut Self, [Slot; N]) -> Slot,
    ) -> LowerResult<Vec<Slot>> {
        let operands = self.operands_of_shape(inst, N, shape)?;
        let scalars_at = |component: usize| std::array::from_fn(|i| operands[i][component]);
        let results = (0..shape.len).map(|component| lower(self, scalars_at(component)));
        Ok(results.collect())
    }

    /// Returns the value of `id`, which must have the type `ty`.
    pub(super) fn value_of_type(&mut self, id: Id, ty: &Type) -> LowerResult<Rc<[Slot]>> {
        let value = self.value(id)?;
        ty.check_supported()?;
        if !self.declarations.same_type(&value.ty, ty) {
            let code = self.module.code;
            return Err(invalid(format!(
                "{} has the type {}, where {} is needed",
                code.name(id),
                code.name(value.ty.id),
                code.name(ty.id)
            )));
        }
        Ok(value.slots)
    }

    /// Returns the value of `id`, as the current block sees it.
    pub(super) fn value(&mut self, id: Id) -> LowerResult<Value> {
        if let Some(value) = self.local_value(id)? {
            return Ok(value);
        }
        if let Some(value) = self.globals.get(&id) {
            return Ok(value.clone());
        }
        let value = self.lower_global(id)?;
        self.globals.insert(id, value.clone());
        Ok(value)
    }

    /// Gives slots to a constant, or to the address of a program-scope variable, on its first use.
    fn lower_global(&mut self, id: Id) -> LowerResult<Value> {
        let ty = match self.declarations.constants.get(&id) {
            Some((_, Constant::Rejected(error))) => return Err(error.clone()),
            Some((ty, _)) => ty.clone(),
            None => return Err(self.missing_value_error(id)),
        };
        self.count_scalars(ty.slot_count()?)?;

        let site = self.module.index.definitions[&id];
        let mut slots = Vec::new();
        self.declarations
            .visit_scalars(id, 0, NullParts::Visit, &mut |leaf, bits| {
                let slot = match bits {
                    Some(bits) => self.builder.constant(bits),
                    None => self.builder.undefined(leaf.scalar.bits(), site),
                };
                slots.push(slot);
            });
        self.add_reachable_variables(id)?;
        Ok(Value {
            ty,
            slots: slots.into(),
        })
    }

    /// Explains why `id` is neither a constant nor a value that this function has defined so far.
    fn missing_value_error(&self, id: Id) -> LowerError {
        let name = self.module.code.name(id);
        match self.module.definition(id) {
            None => invalid_with_remedy(format!("{name} is never defined"), "check its spelling"),
            Some(definition) if definition.result_type.is_none() => {
                invalid(format!("{name} is not a value"))
            }
            Some(_) => invalid(format!("{name} is not defined on every path to this use")),
        }
    }

    /// Returns a value of the type `ty` in which every scalar is undefined.
    pub(super) fn undefined_value(&mut self, ty: &Type) -> LowerResult<Vec<Slot>> {
        let mut slots = Vec::with_capacity(ty.slot_count()?);
        for scalar in ty.scalars() {
            slots.push(self.builder.undefined(scalar.bits(), self.builder.site));
        }
        Ok(slots)
    }
}
