//! The rules on the operands of core instructions.

use std::collections::HashSet;

use rspirv::spirv::{MemorySemantics, Scope, StorageClass};

use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar, Shape, Types};

const WORD: Shape = Scalar::Int(32).with_lanes(1);
/// No device takes 32-bit addresses, so `size_t` is always this.
pub const SIZE: Shape = Scalar::Int(64).with_lanes(1);

pub fn is_valid(instruction: &Instruction, types: &Types) -> bool {
    let shape_at = |position| types.operand_shape(instruction, position);
    let pointer_at = |position| types.pointer_of(instruction.id_at(position)?);
    let pointee_at = |position| types.shape(pointer_at(position)?.pointee);
    let result = types.result_shape(instruction);
    let result_pointer = instruction.ty().and_then(|ty| types.pointer(ty));
    let result_class = result_pointer.map(|pointer| pointer.class);

    let is_valid = match instruction.op() {
        Op::UConvert | Op::SConvert | Op::FConvert => {
            instruction.id_at(0).and_then(|id| types.of_value(id)) != instruction.ty()
        }
        Op::CompositeConstruct => result.is_none() || instruction.operands.len() >= 2,
        Op::SpecConstantOp => match instruction.operands[0] {
            Operand::LiteralSpecConstantOpInteger(op) => can_specialize(op),
            _ => false,
        },
        Op::Variable => {
            result_class.is_some_and(|class| instruction.operands[0] == class.into())
                && instruction
                    .id_at(1)
                    .is_none_or(|id| is_initializer(id, types))
        }
        Op::VectorShuffle => {
            shape_at(0).is_some_and(Shape::is_vector) && shape_at(1).is_some_and(Shape::is_vector)
        }
        Op::Bitcast if result_class.is_some() || pointer_at(0).is_some() => {
            !result.or(shape_at(0)).is_some_and(Shape::is_vector)
        }
        Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => matches!(
            result_class,
            Some(StorageClass::Workgroup | StorageClass::CrossWorkgroup | StorageClass::Function)
        ),
        Op::Switch => has_distinct_cases(instruction),
        Op::LifetimeStart | Op::LifetimeStop => {
            pointer_at(0).is_some_and(|pointer| pointer.class == StorageClass::Function)
        }
        Op::AtomicFlagTestAndSet | Op::AtomicFlagClear => pointee_at(0) == Some(WORD),
        Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange => true,
        Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => true,
        _ if instruction.is_atomic() => result.is_some_and(|shape| shape.scalar.is_integer()),
        Op::GroupAsyncCopy => {
            let classes = [1, 2].map(|position| pointer_at(position).map(|pointer| pointer.class));
            classes.contains(&Some(StorageClass::Workgroup))
                && classes.contains(&Some(StorageClass::CrossWorkgroup))
                && pointee_at(1).is_some_and(|shape| shape.scalar != Scalar::Bool)
                && [shape_at(3), shape_at(4)] == [Some(SIZE); 2]
                && is_event(instruction.ty(), types)
        }
        Op::GroupWaitEvents => {
            let events = pointer_at(2).map(|pointer| pointer.pointee);
            shape_at(1) == Some(WORD) && is_event(events, types)
        }
        Op::SubgroupShuffleINTEL | Op::SubgroupShuffleXorINTEL => shape_at(1) == Some(WORD),
        Op::SubgroupShuffleUpINTEL | Op::SubgroupShuffleDownINTEL => shape_at(2) == Some(WORD),
        _ => true,
    };
    is_valid && has_valid_scopes_and_semantics(instruction, types)
}

fn has_valid_scopes_and_semantics(instruction: &Instruction, types: &Types) -> bool {
    for (position, operand) in instruction.operands.iter().enumerate() {
        if !matches!(operand, Operand::IdScope(_) | Operand::IdMemorySemantics(_)) {
            continue;
        }
        let constant = Id::in_operand(operand).and_then(|id| types.constant(id));
        let is_valid = match (operand, constant.map(|bits| bits as u32)) {
            (_, None) => true,
            (Operand::IdScope(_), Some(scope)) => Scope::from_u32(scope).is_some(),
            (_, Some(bits)) => are_valid_semantics(instruction.op(), bits),
        };
        if !is_valid || types.operand_shape(instruction, position) != Some(WORD) {
            return false;
        }
    }
    true
}

/// Whether these semantics name only a kernel's kinds of memory, and one order that suits `op`.
fn are_valid_semantics(op: Op, bits: u32) -> bool {
    let memory = MemorySemantics::SUBGROUP_MEMORY
        | MemorySemantics::WORKGROUP_MEMORY
        | MemorySemantics::CROSS_WORKGROUP_MEMORY
        | MemorySemantics::IMAGE_MEMORY;
    let only_loads = op == Op::AtomicLoad;
    let only_stores = matches!(op, Op::AtomicStore | Op::AtomicFlagClear);
    match MemorySemantics::from_bits_retain(bits).difference(memory) {
        MemorySemantics::RELAXED | MemorySemantics::SEQUENTIALLY_CONSISTENT => true,
        MemorySemantics::ACQUIRE => !only_stores,
        MemorySemantics::RELEASE => !only_loads,
        MemorySemantics::ACQUIRE_RELEASE => !only_loads && !only_stores,
        _ => false,
    }
}

fn is_event(ty: Option<Id>, types: &Types) -> bool {
    let definition = ty.and_then(|ty| types.definition(ty));
    definition.is_some_and(|ty| ty.op() == Op::TypeEvent)
}

fn is_initializer(id: Id, types: &Types) -> bool {
    types.definition(id).is_some_and(|value| match value.op() {
        Op::Variable => value.operands[0] != StorageClass::Function.into(),
        Op::Undef => true,
        op => op.is_constant(),
    })
}

fn has_distinct_cases(switch: &Instruction) -> bool {
    // The selector and the default are followed by pairs of a literal and a label.
    let positions = (2..switch.operands.len()).step_by(2);
    let mut seen = HashSet::new();
    positions
        .map(|position| switch.literal_at(position))
        .all(|literal| seen.insert(literal))
}

/// Whether OpSpecConstantOp takes this opcode in a kernel.
fn can_specialize(op: Op) -> bool {
    use Op::*;
    let is_integer = matches!(
        op,
        SNegate | Not | IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod
    );
    let is_bitwise = matches!(
        op,
        ShiftRightLogical
            | ShiftRightArithmetic
            | ShiftLeftLogical
            | BitwiseOr
            | BitwiseXor
            | BitwiseAnd
    );
    let is_float = matches!(op, FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod);
    let is_logical = matches!(
        op,
        LogicalOr | LogicalAnd | LogicalNot | LogicalEqual | LogicalNotEqual | Select
    );
    let is_comparison = (IEqual..=SLessThanEqual).contains(&op);
    let is_conversion = (ConvertFToU..=FConvert).contains(&op)
        || matches!(
            op,
            ConvertPtrToU | ConvertUToPtr | GenericCastToPtr | PtrCastToGeneric | Bitcast
        );
    let is_composite = matches!(op, VectorShuffle | CompositeExtract | CompositeInsert);
    let is_chain = matches!(
        op,
        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
    );
    is_integer
        || is_bitwise
        || is_float
        || is_logical
        || is_comparison
        || is_conversion
        || is_composite
        || is_chain
}
