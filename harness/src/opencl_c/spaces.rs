//! Finding the address space behind each generic pointer, since OpenCL C 1.2 has no generic one.

use std::collections::HashMap;

use rspirv::spirv::StorageClass;

use crate::ir::{Function, Id, InstructionExt, Op, Types};

/// By the id of each generic pointer, and of each function that returns one. `None` unless every one has just one space.
pub fn infer(types: &Types, functions: &[&Function]) -> Option<HashMap<Id, StorageClass>> {
    let class = |id: Id| Some(types.pointer(types.of_value(id))?.0);
    let is_generic = |id: Id| class(id) == Some(StorageClass::Generic);
    let parameters: HashMap<Id, _> = functions
        .iter()
        .map(|function| (function.head.id(), &function.parameters))
        .collect();
    // From each pointer to those that are made of it.
    let mut flows: HashMap<Id, Vec<Id>> = HashMap::new();
    let mut flow = |from: Id, to: Id| {
        if is_generic(to) && class(from).is_some() {
            flows.entry(from).or_default().push(to);
        }
    };
    for function in functions {
        for instruction in function.instructions() {
            match instruction.op() {
                Op::ReturnValue => flow(instruction.id_at(0), function.head.id()),
                Op::FunctionCall => {
                    flow(instruction.id_at(0), instruction.id());
                    let callee = parameters
                        .get(&instruction.id_at(0))
                        .copied()
                        .into_iter()
                        .flatten();
                    instruction
                        .ids()
                        .skip(1)
                        .zip(callee)
                        .for_each(|(from, to)| flow(from, to.id()));
                }
                Op::Load | Op::CompositeExtract | Op::ConvertUToPtr
                    if is_generic(instruction.id()) =>
                {
                    return None;
                }
                Op::GenericCastToPtrExplicit => return None,
                _ => instruction
                    .ids()
                    .for_each(|from| flow(from, instruction.id())),
            }
        }
    }
    let mut pending: Vec<_> = flows
        .keys()
        .filter(|&&id| !is_generic(id))
        .filter_map(|&id| Some((id, class(id)?)))
        .collect();
    let mut spaces = HashMap::new();
    while let Some((from, space)) = pending.pop() {
        for &to in flows.get(&from).into_iter().flatten() {
            match spaces.insert(to, space) {
                None => pending.push((to, space)),
                Some(other) if other != space => return None,
                Some(_) => {}
            }
        }
    }
    let mut values = functions
        .iter()
        .flat_map(|function| function.instructions())
        .map(InstructionExt::id);
    values
        .all(|id| !is_generic(id) || spaces.contains_key(&id))
        .then_some(spaces)
}
