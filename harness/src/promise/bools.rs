//! Finding bools whose bytes can be seen. SPIR-V gives a bool no size and no bit pattern.

use std::collections::HashSet;

use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Types};

/// Whether the host, or a pointer of another type, can reach memory that holds a bool.
pub fn has_observable_layout(ir: &Ir) -> bool {
    let holders = types_that_reach_bools(ir);
    let types = Types::of(ir);
    let points_to_bool =
        |ty: Option<Id>| ty.is_some_and(|ty| holders.contains(&ty) && types.pointer(ty).is_some());

    for entry_point in ir.globals_with(Op::EntryPoint) {
        let Some(function) = entry_point.id_at(1).and_then(|id| ir.function(id)) else {
            continue;
        };
        let mut parameter_types = function.parameters.iter().filter_map(Instruction::ty);
        if parameter_types.any(|ty| holders.contains(&ty)) {
            return true;
        }
    }

    ir.code().any(|instruction| {
        let reinterprets = matches!(
            instruction.op(),
            Op::Bitcast | Op::ConvertUToPtr | Op::CopyMemorySized | Op::SizeOf
        );
        let mut operand_types = instruction.ids().map(|id| types.of_value(id));
        reinterprets && (points_to_bool(instruction.ty()) || operand_types.any(points_to_bool))
    })
}

/// Returns the bool type, and every type that holds it or points to it at any depth.
fn types_that_reach_bools(ir: &Ir) -> HashSet<Id> {
    let mut holders = HashSet::new();
    for ty in &ir.globals {
        let reaches_bool = match ty.op() {
            Op::TypeBool => true,
            Op::TypeVector | Op::TypeArray | Op::TypeStruct | Op::TypePointer => {
                ty.ids().any(|part| holders.contains(&part))
            }
            _ => false,
        };
        if reaches_bool {
            holders.insert(ty.expect_id());
        }
    }
    holders
}
