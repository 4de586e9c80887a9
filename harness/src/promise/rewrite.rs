//! Rewriting a module so that it does the same work with less that a device did not promise.
//!
//! The reference runs the rewritten module afresh, so a rewrite that changed its meaning could hide
//! a bug, but could not cause a false finding.

use std::collections::{HashMap, HashSet};
use std::mem;

use rspirv::spirv::{
    Capability, Decoration, FPFastMathMode, FunctionControl, ImageOperands, LinkageType,
    LoopControl, MemoryAccess,
};

use super::environment::Environment;
use super::requirements::{IMAGE_SIGNS, memory_masks, requirements, selects_whole_composite};
use super::validity::find_misplaced;
use crate::ir::{
    Id, Instruction, InstructionExt, Ir, Op, Operand, Scalar, Types, definition, refs,
};

/// Removes the debug information and the hints that the device did not promise to accept.
pub fn remove_hints(ir: &mut Ir, environment: &Environment) {
    ir.remove_debug_instructions();
    for instruction in &mut ir.globals {
        simplify_operands(instruction, environment);
    }
    for instruction in ir.code_mut() {
        simplify_operands(instruction, environment);
        if instruction.op() == Op::ImageWrite && !environment.image_write_operands {
            instruction.operands.truncate(3);
        }
    }

    let types = Types::of(ir);
    let is_unpromised = |instruction: &Instruction| {
        let all = requirements(instruction, &types);
        all.iter().any(|one| !environment.allows(&one.need))
    };
    let mut replacements = HashMap::new();
    let mut unwanted_opcodes = HashSet::new();
    for instruction in ir.code() {
        if !is_hint(instruction) || !is_unpromised(instruction) {
            continue;
        }
        unwanted_opcodes.insert(instruction.op());
        // These give their first operand, with a hint on how to optimise it.
        if let Op::ExpectKHR | Op::ArithmeticFenceEXT = instruction.op()
            && let Some(value) = instruction.id_at(0)
        {
            replacements.insert(instruction.expect_id(), value);
        }
    }
    let kept_globals = ir
        .globals
        .iter()
        .filter(|global| !is_hint(global) || !is_unpromised(global));

    ir.globals = kept_globals.cloned().collect();
    ir.retain_in_blocks(|instruction| !unwanted_opcodes.contains(&instruction.op()));
    ir.substitute(&replacements);
    ir.remove_stale_annotations();
}

/// Removes the decorations that break a rule, or whose truth is in doubt.
pub fn remove_misplaced(ir: &mut Ir) {
    let misplaced: HashSet<usize> = find_misplaced(ir).iter().map(|one| one.index).collect();
    for (index, global) in mem::take(&mut ir.globals).into_iter().enumerate() {
        if !misplaced.contains(&index) {
            ir.globals.push(global);
        }
    }
}

/// Whether a module is still valid, and does the same work, without this instruction.
fn is_hint(instruction: &Instruction) -> bool {
    match instruction.op() {
        Op::Decorate => !matches!(
            instruction.operands[1],
            Operand::Decoration(Decoration::BuiltIn | Decoration::LinkageAttributes)
        ),
        Op::MemberDecorate
        | Op::DecorateId
        | Op::DecorateString
        | Op::MemberDecorateString
        | Op::ExecutionMode
        | Op::ExecutionModeId
        | Op::ModuleProcessed
        | Op::AliasDomainDeclINTEL
        | Op::AliasScopeDeclINTEL
        | Op::AliasScopeListDeclINTEL
        | Op::AssumeTrueKHR
        | Op::ExpectKHR
        | Op::ArithmeticFenceEXT
        | Op::LoopControlINTEL
        | Op::SubgroupBlockPrefetchINTEL => true,
        _ => false,
    }
}

/// Cuts each operand that is beyond the promise down to its part that SPIR-V 1.0 has.
fn simplify_operands(instruction: &mut Instruction, environment: &Environment) {
    let is_unpromised = |operand: &Operand| !environment.allows_operand(operand);
    let Some(index) = instruction.operands.iter().position(is_unpromised) else {
        return;
    };

    match &mut instruction.operands[index] {
        Operand::LinkageType(linkage @ LinkageType::LinkOnceODR) => *linkage = LinkageType::Export,
        Operand::FunctionControl(mask) => {
            *mask &= FunctionControl::INLINE
                | FunctionControl::DONT_INLINE
                | FunctionControl::PURE
                | FunctionControl::CONST;
        }
        Operand::FPFastMathMode(mask) => {
            *mask &= FPFastMathMode::NOT_NAN
                | FPFastMathMode::NOT_INF
                | FPFastMathMode::NSZ
                | FPFastMathMode::ALLOW_RECIP
                | FPFastMathMode::FAST;
        }
        // In a run that is defined, an integer has the sign of its image's format anyway.
        Operand::ImageOperands(mask) => {
            *mask -= IMAGE_SIGNS | ImageOperands::NONTEMPORAL;
            if mask.is_empty() {
                instruction.operands.truncate(index);
            }
        }
        Operand::LoopControl(mask) => {
            *mask &= LoopControl::UNROLL | LoopControl::DONT_UNROLL;
            instruction.operands.truncate(index + 1);
        }
        Operand::MemoryAccess(mask) => {
            *mask &= MemoryAccess::VOLATILE | MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL;
            // The alignment is the first of a mask's arguments, and the only one that stays.
            let arguments = usize::from(mask.contains(MemoryAccess::ALIGNED));
            if memory_masks(instruction).count() > 1 {
                remove_memory_masks(instruction);
            } else {
                instruction.operands.truncate(index + 1 + arguments);
            }
        }
        _ => {}
    }
}

fn remove_memory_masks(instruction: &mut Instruction) {
    let first = memory_masks(instruction).next();
    if let Some(first) = first {
        instruction.operands.truncate(first);
    }
}

/// Replaces the pointer comparisons, selects and copies of SPIR-V 1.4 with older forms.
pub fn replace_newer_instructions(ir: &mut Ir, environment: &Environment) {
    if environment.spirv_version >= (1, 4) {
        return;
    }
    let types = Types::of(ir);
    let mut lanes_of_select = HashMap::new();
    for instruction in ir.code() {
        if instruction.op() == Op::Select
            && selects_whole_composite(instruction, &types)
            && let Some(shape) = types.result_shape(instruction)
        {
            lanes_of_select.insert(instruction.expect_id(), shape.lanes);
        }
    }

    let mut functions = mem::take(&mut ir.functions);
    for block in functions
        .iter_mut()
        .flat_map(|function| &mut function.blocks)
    {
        for mut instruction in mem::take(&mut block.body) {
            match instruction.op() {
                Op::PtrEqual | Op::PtrNotEqual => {
                    instruction = compare_as_integers(ir, &instruction, &mut block.body);
                }
                Op::Select => {
                    if let Some(&lanes) = lanes_of_select.get(&instruction.expect_id()) {
                        repeat_condition(ir, &mut instruction, lanes, &mut block.body);
                    }
                }
                // One mask would hold for both pointers, whose alignments may differ.
                Op::CopyMemory | Op::CopyMemorySized if memory_masks(&instruction).count() > 1 => {
                    remove_memory_masks(&mut instruction);
                }
                _ => {}
            }
            block.body.push(instruction);
        }
    }
    ir.functions = functions;
}

/// Appends the conversions of both pointers to `body`, and returns the comparison of the results.
fn compare_as_integers(
    ir: &mut Ir,
    comparison: &Instruction,
    body: &mut Vec<Instruction>,
) -> Instruction {
    ir.require(Capability::Int64);
    let address_type = ir.shape_type(Scalar::Int(64).with_lanes(1));
    let mut addresses: Vec<Id> = Vec::new();
    for pointer in comparison.ids() {
        let address = ir.new_value(Op::ConvertPtrToU, address_type, refs([pointer]));
        addresses.push(address.expect_id());
        body.push(address);
    }
    let op = match comparison.op() {
        Op::PtrEqual => Op::IEqual,
        _ => Op::INotEqual,
    };
    definition(op, comparison.ty(), comparison.expect_id(), refs(addresses))
}

/// Gives a select of vectors one condition for each lane, which is appended to `body`.
fn repeat_condition(
    ir: &mut Ir,
    select: &mut Instruction,
    lanes: u32,
    body: &mut Vec<Instruction>,
) {
    let ty = ir.shape_type(Scalar::Bool.with_lanes(lanes));
    let copies = vec![select.operands[0].clone(); lanes as usize];
    let conditions = ir.new_value(Op::CompositeConstruct, ty, copies);
    select.operands[0] = conditions.expect_id().into();
    body.push(conditions);
}

/// Mends the order of blocks, the parents of phis and the place of variables, all of which
/// translators get wrong at times.
pub fn put_blocks_in_order(ir: &mut Ir) {
    // A merge instruction is optional, and may name a block that is about to go.
    ir.retain_in_blocks(|instruction| {
        !matches!(instruction.op(), Op::LoopMerge | Op::SelectionMerge)
    });
    for function in &mut ir.functions {
        function.normalise_control_flow();
        let mut variables = Vec::new();
        for block in &mut function.blocks {
            let is_variable = |instruction: &mut Instruction| instruction.op() == Op::Variable;
            variables.extend(block.body.extract_if(.., is_variable));
        }
        if let Some(first) = function.blocks.first_mut() {
            first.body.splice(0..0, variables);
        }
    }
}
