//! The types and the storage class of built-in variables.
//!
//! OpenCL's environment fixes both. Level Zero's guide names neither, and SYCL's compiler puts
//! built-ins in global memory for it, so only the types are held against Level Zero.

use std::collections::{HashMap, HashSet};
use std::mem;

use rspirv::spirv::{BuiltIn, StorageClass};

use super::Unpromised;
use super::environment::Environment;
use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Operand, Scalar, Types, definition};

pub fn find_unpromised(ir: &Ir, types: &Types, environment: &Environment) -> Vec<Unpromised> {
    let mut found = Vec::new();
    for (variable, built_in) in built_in_variables(ir) {
        let Some(pointer) = types.pointer_of(variable) else {
            continue;
        };
        let bits = width_of(built_in);
        let shape = types.shape(pointer.pointee);
        if shape.is_none_or(|shape| shape.scalar != Scalar::Int(bits)) {
            let words = format!("the built-in {built_in:?} with another type than i{bits}");
            found.push(Unpromised::Feature(words));
        }
        if environment.has_only_input_built_ins && pointer.class != StorageClass::Input {
            let words = format!("the built-in {built_in:?} in {:?} memory", pointer.class);
            found.push(Unpromised::Feature(words));
        }
    }
    found
}

fn built_in_variables(ir: &Ir) -> Vec<(Id, BuiltIn)> {
    let mut variables = Vec::new();
    for decoration in ir.globals_with(Op::Decorate) {
        if let Some(&Operand::BuiltIn(built_in)) = decoration.operands.get(2)
            && let Some(variable) = decoration.id_at(0)
        {
            variables.push((variable, built_in));
        }
    }
    variables
}

/// Returns the width of a built-in's components, where addresses have 64 bits.
fn width_of(built_in: BuiltIn) -> u32 {
    use BuiltIn::*;
    match built_in {
        GlobalSize
        | GlobalInvocationId
        | WorkgroupSize
        | EnqueuedWorkgroupSize
        | LocalInvocationId
        | NumWorkgroups
        | WorkgroupId
        | GlobalOffset
        | GlobalLinearId
        | LocalInvocationIndex => 64,
        _ => 32,
    }
}

/// Moves the built-ins to the storage class Input, if the module does nothing but load from them.
pub fn move_to_input(ir: &mut Ir) {
    let types = Types::of(ir);
    let mut pointers = HashSet::new();
    for (variable, _) in built_in_variables(ir) {
        let pointer = types.pointer_of(variable);
        if pointer.is_some_and(|pointer| pointer.class != StorageClass::Input) {
            pointers.insert(variable);
        }
    }
    // A block stands after those that dominate it, so a pointer is met before its uses.
    for instruction in ir.instructions() {
        let uses_pointer = instruction.ids().any(|id| pointers.contains(&id));
        if !uses_pointer || instruction.is_annotation() {
            continue;
        }
        if derives_pointer(instruction, &types) {
            pointers.insert(instruction.expect_id());
        } else if !matches!(instruction.op(), Op::Load | Op::EntryPoint) {
            return;
        }
    }

    let mut pointees: Vec<(Id, Id)> = Vec::new();
    for &id in &pointers {
        pointees.extend(types.pointer_of(id).map(|pointer| (id, pointer.pointee)));
    }
    pointees.sort_unstable();
    let mut new_types = HashMap::new();
    for (id, pointee) in pointees {
        new_types.insert(id, ir.pointer_type(StorageClass::Input, pointee));
    }
    retype(ir, &new_types);
}

fn derives_pointer(instruction: &Instruction, types: &Types) -> bool {
    let is_cast = matches!(
        instruction.op(),
        Op::Bitcast | Op::PtrCastToGeneric | Op::CopyObject
    );
    let gives_pointer = instruction.ty().and_then(|ty| types.pointer(ty)).is_some();
    gives_pointer && (is_cast || instruction.is_access_chain())
}

fn retype(ir: &mut Ir, new_types: &HashMap<Id, Id>) {
    let new_type = |instruction: &Instruction| new_types.get(&instruction.id()?).copied();
    for instruction in ir.code_mut() {
        let Some(ty) = new_type(instruction) else {
            continue;
        };
        let op = match instruction.op() {
            Op::PtrCastToGeneric => Op::CopyObject,
            op => op,
        };
        let operands = mem::take(&mut instruction.operands);
        *instruction = definition(op, Some(ty), instruction.expect_id(), operands);
    }

    // Each variable moves to the end, since its new type may have been declared only there.
    let is_moved = |global: &mut Instruction| new_type(global).is_some();
    let variables: Vec<_> = ir.globals.extract_if(.., is_moved).collect();
    for variable in variables {
        let class = vec![StorageClass::Input.into()];
        let id = variable.expect_id();
        ir.add_global(definition(Op::Variable, new_type(&variable), id, class));
    }
}
