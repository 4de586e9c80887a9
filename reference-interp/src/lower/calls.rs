//! Function calls, and the parameters that receive their arguments.

use rspirv::spirv::{FunctionParameterAttribute, Op as Opcode};

use super::types::{Kind, Ty};
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::program::{Access, Contents, CopyMemory, FunctionId, Op, Slot};
use crate::spirv::{self, Id};

/// The type of a function.
pub(super) struct Signature {
    pub result: Ty,
    pub parameters: Vec<Ty>,
}

impl Lowerer<'_> {
    pub(super) fn lower_call(&mut self, inst: &Inst) -> FamilyResult {
        if inst.op != Opcode::FunctionCall {
            return Ok(None);
        }
        let id = inst.operand_id(0)?;
        let Some(callee) = self.module.index.function(id) else {
            let name = self.module.code.name(id);
            return Err(invalid(format!("{name} is not a function")));
        };

        // Reading the signature moves the builder to the callee's OpFunction.
        let call_site = self.builder.site;
        let signature = self.signature(callee);
        self.builder.site = call_site;
        let Signature { result, parameters } = signature?;
        if parameters.len() != inst.operands.len() - 1 {
            return Err(invalid(format!(
                "the function takes {} arguments",
                parameters.len()
            )));
        }
        if !self.declarations.same_type(&result, &inst.ty) {
            return Err(invalid("its result type is not the function's"));
        }

        let mut arguments = Vec::new();
        for (position, ty) in (1..).zip(&parameters) {
            arguments.extend_from_slice(&self.operand_of_type(inst, position, ty)?);
            self.count_scalars(ty.slot_count()?)?;
        }
        if !callee.has_body() {
            return self.call_import(inst, id, &arguments).map(Some);
        }

        let results = self.builder.new_slots(result.slot_count()?);
        let function = self.function_id(id);
        self.builder.push(Op::Call {
            function,
            arguments,
            results: results.clone(),
        });
        Ok(Some(results))
    }

    /// Returns a function's number in the program, and queues the function to be lowered. Numbers
    /// start at 1, since function 0 is the prologue that fetches the kernel's arguments.
    pub(super) fn function_id(&mut self, id: Id) -> FunctionId {
        *self.function_ids.entry(id).or_insert_with(|| {
            self.callees.push(id);
            FunctionId(self.callees.len())
        })
    }

    /// Reads a function's type, and checks that its OpFunction and its parameters agree with it.
    pub(super) fn signature(&mut self, function: &spirv::Function) -> LowerResult<Signature> {
        let inst = self.begin_instruction(function.site())?;
        let type_id = inst.operand_id(1)?;
        let ty = self.declarations.ty(self.module, Some(type_id))?;
        ty.check_supported()?;

        if let Kind::Function { result, parameters } = &ty.kind
            && parameters.len() == function.parameters.len()
            && self.declarations.same_type(result, &inst.ty)
        {
            return Ok(Signature {
                result: result.clone(),
                parameters: parameters.clone(),
            });
        }
        Err(invalid(
            "the function's type does not match its result and its parameters",
        ))
    }

    /// Lowers an OpFunctionParameter, to which the function's signature gives the type `ty`.
    pub(super) fn lower_parameter(&mut self, inst: &Inst, ty: &Ty) -> LowerResult<Vec<Slot>> {
        if !self.declarations.same_type(&inst.ty, ty) {
            return Err(invalid(
                "the function's type gives this parameter another type",
            ));
        }
        let slots = self.builder.new_slots(ty.slot_count()?);
        self.frame.function.parameters.extend(&slots);

        let is_by_value = inst
            .decorations
            .has_attribute(FunctionParameterAttribute::ByVal);
        if ty.storage_class().is_none() {
            return Ok(slots);
        }
        if !is_by_value {
            return Ok(vec![self.read_parameter_promises(inst, slots[0])]);
        }

        // The callee works on a private copy of what a ByVal pointer points to.
        let pointee = self.declarations.pointee(ty)?;
        let copy = self.add_private_variable(inst, &pointee)?;
        let bytes_at = |address| Access {
            address,
            offset: 0,
            size: 1,
            alignment: 1,
            space: None,
            contents: Contents::Bits,
        };
        let bytes = self.builder.constant(pointee.size);
        self.builder.push(Op::CopyMemory(Box::new(CopyMemory {
            target: bytes_at(copy),
            source: bytes_at(slots[0]),
            bytes,
        })));
        Ok(vec![copy])
    }
}
