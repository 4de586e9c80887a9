//! Productions in which the work-items of a group or of a sub-group act together.

use rspirv::spirv::Op::*;
use rspirv::spirv::{BuiltIn, Capability, GroupOperation, MemorySemantics, Scope, StorageClass};

use super::builder::{Builder, SIZE, WORD};
use super::mix::{Family, MAX_GROUP_SIZE};

pub const FAMILY: Family = Family {
    percent: 20,
    productions: &[(1, exchange), (2, sub_group_operation)],
};

/// Whether every work-item reaches the current point.
fn is_convergent(builder: &Builder) -> bool {
    builder.is_in_kernel() && builder.body.depth == 0
}

/// Makes each work-item take another's value, through work-group memory and a barrier.
fn exchange(builder: &mut Builder) -> Option<()> {
    const CLASS: StorageClass = StorageClass::Workgroup;
    if !is_convergent(builder) {
        return None;
    }
    let shape = builder.integer_shape();
    let tile = builder.array_variable(CLASS, shape, MAX_GROUP_SIZE.into());
    let local_id = builder.built_in_x(BuiltIn::LocalInvocationId);
    let value = builder.operand(shape);
    let address = builder.element_address(CLASS, shape, tile, local_id);
    builder.store(address, value);

    let semantics = MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
    let operands = vec![
        builder.scope_operand(Scope::Workgroup),
        builder.scope_operand(Scope::Workgroup),
        builder.semantics_operand(semantics),
    ];
    builder.emit_statement(ControlBarrier, operands);

    let distance = builder.random.u64(1..20);
    let group_size = builder.built_in_x(BuiltIn::WorkgroupSize);
    let shifted_id = builder.binary_with_constant(IAdd, local_id, distance);
    let other_id = builder.binary(UMod, shifted_id, group_size);
    let address = builder.element_address(CLASS, shape, tile, other_id);
    let value = builder.load(address, shape);
    builder.add_to_pool(value);
    Some(())
}

/// Adds a reduction, a scan, or a broadcast from the first work-item of the sub-group.
fn sub_group_operation(builder: &mut Builder) -> Option<()> {
    if !is_convergent(builder) {
        return None;
    }
    let shape = builder.pick(&[WORD, WORD, SIZE]);
    let op = builder.pick(&[
        GroupIAdd,
        GroupIAdd,
        GroupSMin,
        GroupUMin,
        GroupSMax,
        GroupUMax,
        GroupBroadcast,
    ]);
    let scope = builder.scope_operand(Scope::Subgroup);
    let operand = builder.operand(shape);
    let group_operation = builder.pick(&[
        GroupOperation::Reduce,
        GroupOperation::InclusiveScan,
        GroupOperation::ExclusiveScan,
    ]);

    let operands = if op == GroupBroadcast {
        let first_item = builder.splat(WORD, 0);
        vec![scope, operand.id.into(), first_item.id.into()]
    } else {
        vec![scope, group_operation.into(), operand.id.into()]
    };
    builder.ir.require(Capability::Groups);
    let value = builder.emit(op, shape, operands);
    builder.add_to_pool(value);
    Some(())
}
