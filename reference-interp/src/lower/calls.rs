//! Calls and parameters.

use rspirv::spirv::{FunctionParameterAttribute, Op as Spv};

use super::types::{Kind, Ty};
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::program::{Access, CopyMemory, FunctionId, Op, Slot};
use crate::spirv::{self, Id};

impl Lowerer<'_> {
    pub(super) fn calls(&mut self, inst: &Inst) -> Attempt {
        if inst.op != Spv::FunctionCall {
            return Ok(None);
        }
        let id = inst.operand_id(0)?;
        let callee = self.source.index.function(id);
        let callee = callee
            .ok_or_else(|| invalid(format!("{} is not a function", self.source.code.name(id))))?;
        let site = self.b.site;
        let signature = self.signature(callee);
        self.b.site = site;
        let (result, parameters) = signature?;
        if parameters.len() != inst.operands.len() - 1 {
            return Err(invalid(format!(
                "the function takes {} arguments",
                parameters.len()
            )));
        }
        if !self.declarations.same(&result, &inst.ty) {
            return Err(invalid("its result type is not the function's"));
        }
        let mut arguments = Vec::new();
        for (position, ty) in (1..).zip(&parameters) {
            arguments.extend_from_slice(&self.typed(inst, position, ty)?);
            self.spend(ty.width()?)?;
        }
        if callee.blocks.is_empty() {
            return self.import(inst, id, &arguments).map(Some);
        }
        let results = self.b.slots(result.width()?);
        let function = self.function_id(id);
        self.b.push(Op::Call {
            function,
            arguments,
            results: results.clone(),
        });
        Ok(Some(results))
    }

    /// The function's number in the program. It will be lowered in its turn.
    pub(super) fn function_id(&mut self, id: Id) -> FunctionId {
        *self.function_ids.entry(id).or_insert_with(|| {
            self.callees.push(id);
            FunctionId(self.callees.len())
        })
    }

    /// The result type and the parameter types.
    pub(super) fn signature(&mut self, function: &spirv::Function) -> Lowered<(Ty, Vec<Ty>)> {
        let inst = self.inst(function.site())?;
        let ty = self
            .declarations
            .ty(self.source, Some(inst.operand_id(1)?))?;
        ty.supported()?;
        match &ty.kind {
            Kind::Function { result, parameters }
                if parameters.len() == function.parameters.len()
                    && self.declarations.same(result, &inst.ty) =>
            {
                Ok((result.clone(), parameters.clone()))
            }
            _ => Err(invalid(
                "the function's type does not match its result and its parameters",
            )),
        }
    }

    pub(super) fn parameter(&mut self, inst: &Inst, ty: &Ty) -> Lowered<Vec<Slot>> {
        if !self.declarations.same(&inst.ty, ty) {
            return Err(invalid(
                "the function's type gives this parameter another type",
            ));
        }
        let slots = self.b.slots(ty.width()?);
        self.frame.function.parameters.extend(&slots);
        if !inst
            .decorations
            .has_attribute(FunctionParameterAttribute::ByVal)
            || ty.class().is_none()
        {
            return Ok(slots);
        }
        let pointee = self.declarations.pointee(ty)?;
        let copy = self.private_variable(inst, &pointee)?;
        let access = |address| Access {
            address,
            offset: 0,
            size: 1,
            alignment: 1,
            space: None,
            pointer: false,
        };
        let bytes = self.b.constant(pointee.size);
        self.b.push(Op::CopyMemory(Box::new(CopyMemory {
            target: access(copy),
            source: access(slots[0]),
            bytes,
            strided: None,
        })));
        Ok(vec![copy])
    }
}
