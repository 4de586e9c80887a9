//! Makes calls agree with the definitions that they have been linked to.
//!
//! LLVM's pointers have no types. Its translator guesses them for an import, and may guess
//! otherwise for the definition. oneMKL has such modules.

use std::collections::HashSet;

use super::{Id, InstructionExt, Ir, Location, Op, Types, definition};

/// The types that a call's callee has, where they differ from the call's own.
struct Casts {
    /// Each comes with the position of its operand.
    arguments: Vec<(usize, Id)>,
    result: Option<Id>,
}

impl Ir {
    /// Casts each pointer that a call of one of these functions has with another type.
    pub(super) fn cast_pointers_in_calls(&mut self, callees: &HashSet<Id>) {
        // An instruction that is inserted moves only those after it.
        for (location, casts) in self.find_needed_casts(callees).into_iter().rev() {
            let mut call = self.block_at(location).body[location.index].clone();
            let mut replacement = Vec::new();
            for (position, ty) in casts.arguments {
                let cast = self.new_value(Op::Bitcast, ty, vec![call.operands[position].clone()]);
                call.operands[position] = cast.expect_id().into();
                replacement.push(cast);
            }
            if let Some(ty) = casts.result {
                let typed_call = self.new_value(Op::FunctionCall, ty, call.operands.clone());
                let result = vec![typed_call.expect_id().into()];
                replacement.push(typed_call);
                replacement.push(definition(Op::Bitcast, call.ty(), call.expect_id(), result));
            } else {
                replacement.push(call);
            }
            let body = &mut self.block_at_mut(location).body;
            body.splice(location.index..=location.index, replacement);
        }
    }

    fn find_needed_casts(&self, callees: &HashSet<Id>) -> Vec<(Location, Casts)> {
        let types = Types::of(self);
        let class_of = |ty: Option<Id>| Some(types.pointer(ty?)?.class);
        let cast_to = |wanted: Option<Id>, given: Option<Id>| {
            let is_same_class = class_of(wanted).is_some() && class_of(wanted) == class_of(given);
            wanted.filter(|_| is_same_class && wanted != given)
        };

        let mut needed = Vec::new();
        for (location, call) in self.located_instructions() {
            let callee = call.id_at(0).filter(|id| callees.contains(id));
            let callee = callee.filter(|_| call.op() == Op::FunctionCall);
            let Some(callee) = callee.and_then(|id| self.function(id)) else {
                continue;
            };
            let mut casts = Casts {
                arguments: Vec::new(),
                result: cast_to(callee.head.ty(), call.ty()),
            };
            for (position, parameter) in (1..).zip(&callee.parameters) {
                let given = call.id_at(position).and_then(|id| types.of_value(id));
                if let Some(ty) = cast_to(parameter.ty(), given) {
                    casts.arguments.push((position, ty));
                }
            }
            needed.push((location, casts));
        }
        needed
    }
}
