//! The rules on a module as a whole, and on the form of its operands.

use std::collections::HashSet;

use rspirv::binary::Assemble;
use rspirv::grammar::{LogicalOperand, OperandKind};
use rspirv::spirv::StorageClass;

use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Operand, Types, statement};

/// Describes each broken rule, in words that follow "a module in which".
pub fn find_broken_rules(ir: &Ir, types: &Types) -> Vec<&'static str> {
    let rules = [
        (uses_undefined_id(ir, types), "an id is never defined"),
        (
            ir.instructions().any(has_unknown_enumerant),
            "an operand has a value that zediff's grammar of SPIR-V lacks",
        ),
        (
            has_wrong_interface(ir, types),
            "an entry point's interface lists something that it may not",
        ),
        (
            declares_type_twice(ir),
            "a scalar or vector type is declared twice",
        ),
        (calls_entry_point(ir), "an entry point is also called"),
    ];
    let broken = rules.into_iter().filter(|&(is_broken, _)| is_broken);
    broken.map(|(_, words)| words).collect()
}

fn uses_undefined_id(ir: &Ir, types: &Types) -> bool {
    let labels: HashSet<Id> = ir.blocks().map(|block| block.label).collect();
    ir.instructions()
        .flat_map(Instruction::uses)
        .any(|id| types.definition(id).is_none() && !labels.contains(&id))
}

/// The reference reads an enumerant that it does not know, as from a new extension, as a number.
pub fn has_unknown_enumerant(instruction: &Instruction) -> bool {
    let is_result = |expected: &&LogicalOperand| {
        matches!(
            expected.kind,
            OperandKind::IdResult | OperandKind::IdResultType
        )
    };
    let fixed = instruction.class.operands.iter();
    let mut expected: Vec<_> = fixed.filter(|one| !is_result(one)).cloned().collect();
    if let Some(decoration @ Operand::Decoration(_)) = instruction.operands.get(1) {
        expected.extend(decoration.additional_operands());
    }

    // A memory mask may be followed by numbers of its own, such as an alignment. From there on, the
    // operands no longer line up with the grammar's list.
    let is_mask = |operand: &Operand| matches!(operand, Operand::MemoryAccess(_));
    let operands = instruction.operands.iter().take_while(|one| !is_mask(one));
    operands.zip(expected).any(|(operand, expected)| {
        matches!(operand, Operand::LiteralBit32(_)) && !may_be_number(expected.kind)
    })
}

fn may_be_number(kind: OperandKind) -> bool {
    matches!(
        kind,
        OperandKind::LiteralInteger
            | OperandKind::LiteralFloat
            | OperandKind::LiteralContextDependentNumber
            | OperandKind::PairLiteralIntegerIdRef
            // OpExtInst and OpSpecConstantOp list ids in place of their real operands.
            | OperandKind::IdRef
    )
}

fn has_wrong_interface(ir: &Ir, types: &Types) -> bool {
    let lists_all = ir.lists_all_variables();
    let may_be_listed = |id: Id| match types.definition(id) {
        Some(variable) if variable.op() == Op::Variable => {
            let class = &variable.operands[0];
            *class == StorageClass::Input.into()
                || (lists_all && *class != StorageClass::Function.into())
        }
        _ => false,
    };
    ir.globals_with(Op::EntryPoint).any(|entry_point| {
        let mut seen = HashSet::new();
        // The first id is the function's.
        let mut listed = entry_point.ids().skip(1);
        !listed.all(|id| may_be_listed(id) && (seen.insert(id) || !lists_all))
    })
}

fn declares_type_twice(ir: &Ir) -> bool {
    let mut seen = HashSet::new();
    for ty in &ir.globals {
        if let Op::TypeVoid | Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector = ty.op()
            && !seen.insert(statement(ty.op(), ty.operands.clone()).assemble())
        {
            return true;
        }
    }
    false
}

fn calls_entry_point(ir: &Ir) -> bool {
    let entry_points = ir.globals_with(Op::EntryPoint);
    let kernels: HashSet<_> = entry_points.filter_map(|entry| entry.id_at(1)).collect();
    ir.code().any(|call| {
        call.op() == Op::FunctionCall && call.id_at(0).is_some_and(|id| kernels.contains(&id))
    })
}
