//! What the marks on a function and on its pointer parameters promise.

use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute as Attribute};

use super::builder::SLOT_BITS;
use super::{Inst, Lowerer};
use crate::integer::IntOp;
use crate::program::{Op, RestrictParameter, Slot, Trap, UndefReason};
use crate::spirv::{self, Id, Operand, Operands};

/// The parameters of one function that promise not to be used for some accesses.
#[derive(Default)]
pub(super) struct AccessPromises {
    not_written: Vec<Id>,
    not_read: Vec<Id>,
}

pub(super) fn is_restrict(parameter: &Inst) -> bool {
    let decorations = parameter.decorations;
    decorations.has(Decoration::Restrict) || decorations.has_attribute(Attribute::NoAlias)
}

impl Lowerer<'_> {
    /// Records the promises of the pointer parameter that was lowered last, and returns its value.
    pub(super) fn read_parameter_promises(&mut self, inst: &Inst, pointer: Slot) -> Slot {
        let decorations = inst.decorations;
        // A front end makes the place for a returned struct itself, so that needs no check.
        if is_restrict(inst) && !decorations.has_attribute(Attribute::Sret) {
            let function = &mut self.frame.function;
            function.restricts.push(RestrictParameter {
                position: function.parameters.len() - 1,
                site: self.builder.site,
            });
        }

        let is_untouched = decorations.has_attribute(Attribute::NoReadWrite);
        let promises = &mut self.frame.access_promises;
        if is_untouched {
            promises.not_read.extend(inst.id);
        }
        if is_untouched || decorations.has_attribute(Attribute::NoWrite) {
            promises.not_written.extend(inst.id);
        }

        // The arguments of an entry point are checked when they are bound.
        let stated = decorations.get(Decoration::Alignment);
        match stated.and_then(|operands| operands.literal(0)) {
            Some(alignment) if alignment.is_power_of_two() && !self.frame.is_entry_point => {
                let builder = &mut self.builder;
                let low_bits = builder.int_imm(IntOp::And, SLOT_BITS, pointer, alignment - 1);
                builder.make_undefined(pointer, SLOT_BITS, low_bits, UndefReason::Misaligned)
            }
            _ => pointer,
        }
    }

    /// Emits the step that starts the body of a function that is marked Const or Pure.
    pub(super) fn mark_if_pure(&mut self, function: &spirv::Function) {
        let marks = FunctionControl::CONST | FunctionControl::PURE;
        let operands = &self.module.code.at(function.site()).operands;
        if let Some(Operand::FunctionControl(control)) = operands.first()
            && control.intersects(marks)
            && let Some(&id) = self.function_ids.get(&function.id)
        {
            self.builder.program.effects.has_pure_functions = true;
            self.builder.push(Op::BeginPureCall(id));
        }
    }

    /// Emits a trap if an operand is an offset or a cast of a parameter that must not be written.
    pub(super) fn check_write_promise(&mut self, inst: &Inst, position: usize) {
        if self.is_derived_from(&self.frame.access_promises.not_written, inst, position) {
            let always = self.builder.constant(1);
            self.builder.trap(always, Trap::ForbiddenWrite);
        }
    }

    /// Emits a trap if an operand is an offset or a cast of a parameter that must not be read.
    pub(super) fn check_read_promise(&mut self, inst: &Inst, position: usize) {
        if self.is_derived_from(&self.frame.access_promises.not_read, inst, position) {
            let always = self.builder.constant(1);
            self.builder.trap(always, Trap::ForbiddenRead);
        }
    }

    fn is_derived_from(&self, parameters: &[Id], inst: &Inst, position: usize) -> bool {
        let Some(pointer) = inst.operands.id(position) else {
            return false;
        };
        !parameters.is_empty() && parameters.contains(&self.root_pointer(pointer))
    }
}
