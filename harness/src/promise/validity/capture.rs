//! Whether a function may keep a copy of a pointer parameter after it returns.
//!
//! NoCapture promises that it does not, and the reference does not watch that promise. This looks
//! at the code instead, and errs by seeing a copy that no run makes.

use std::collections::{HashMap, HashSet};

use crate::ir::{Function, Id, Instruction, InstructionExt, Ir, Op};

/// Returns those of the `marked` parameters that may be captured all the same.
pub fn find_captured(ir: &Ir, marked: &HashSet<Id>) -> HashSet<Id> {
    let functions: HashMap<Id, &Function> = ir
        .functions
        .iter()
        .map(|function| (function.id(), function))
        .collect();

    let mut captured = HashSet::new();
    for function in &ir.functions {
        let mut users: HashMap<Id, Vec<&Instruction>> = HashMap::new();
        for instruction in function.instructions() {
            for id in instruction.ids() {
                users.entry(id).or_default().push(instruction);
            }
        }
        for parameter in function.parameters.iter().map(Instruction::expect_id) {
            if marked.contains(&parameter) && is_captured(parameter, &users, &functions, marked) {
                captured.insert(parameter);
            }
        }
    }
    captured
}

fn is_captured(
    parameter: Id,
    users: &HashMap<Id, Vec<&Instruction>>,
    functions: &HashMap<Id, &Function>,
    marked: &HashSet<Id>,
) -> bool {
    let mut copies = HashSet::from([parameter]);
    let mut pending = vec![parameter];
    while let Some(copy) = pending.pop() {
        for user in users.get(&copy).into_iter().flatten() {
            let escapes = match user.op() {
                Op::ReturnValue | Op::ConvertPtrToU => true,
                Op::Store => user.id_at(1) == Some(copy),
                Op::FunctionCall => {
                    let callee = user.id_at(0).and_then(|id| functions.get(&id));
                    callee.is_some_and(|callee| may_keep(callee, user, copy, marked))
                }
                _ => false,
            };
            if escapes {
                return true;
            }
            if passes_pointer_on(user) && copies.insert(user.expect_id()) {
                pending.push(user.expect_id());
            }
        }
    }
    false
}

/// Whether a call gives `pointer` to a parameter that makes no such promise.
fn may_keep(callee: &Function, call: &Instruction, pointer: Id, marked: &HashSet<Id>) -> bool {
    let mut pairs = call.ids().skip(1).zip(&callee.parameters);
    callee.has_body()
        && pairs.any(|(argument, parameter)| {
            argument == pointer && !marked.contains(&parameter.expect_id())
        })
}

fn passes_pointer_on(instruction: &Instruction) -> bool {
    instruction.is_access_chain()
        || matches!(
            instruction.op(),
            Op::Bitcast
                | Op::PtrCastToGeneric
                | Op::GenericCastToPtr
                | Op::GenericCastToPtrExplicit
                | Op::CopyObject
                | Op::Select
                | Op::Phi
                | Op::CompositeConstruct
                | Op::CompositeInsert
                | Op::CompositeExtract
        )
}
