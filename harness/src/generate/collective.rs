//! Productions in which the work-items of a group or of a sub-group act together.

use rspirv::spirv::Op::*;
use rspirv::spirv::{Capability, GroupOperation, MemorySemantics, Scope, StorageClass};

use super::builder::{Builder, Convergence, SIZE, WORD};
use super::data_type::DataType;
use super::knobs::Knob;
use super::launch::MAX_GROUP_SIZE;
use super::production::{Family, Production};
use crate::ir::{Id, Shape};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Collectives),
    productions: &[EXCHANGE, SUB_GROUP_OPERATION],
};

pub const EXCHANGE: Production = Production::new("exchange", 1, exchange);
pub const SUB_GROUP_OPERATION: Production =
    Production::new("sub-group-operation", 2, sub_group_operation);

/// The least work-group memory that a device of OpenCL's full profile has.
const MAX_LOCAL_BYTES: u64 = 32 << 10;

impl Builder {
    /// Emits a barrier that orders work-group memory.
    pub fn barrier(&mut self) {
        let semantics =
            MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
        let operands = vec![
            self.scope_operand(Scope::Workgroup),
            self.scope_operand(Scope::Workgroup),
            self.semantics_operand(semantics),
        ];
        self.emit_statement(ControlBarrier, operands);
    }

    /// Emits a barrier if the current code may run again, and so overwrite what others still read.
    pub fn barrier_before_reuse(&mut self) {
        if self.body.depth > 0 || !self.is_in_kernel() {
            self.barrier();
        }
    }

    /// Books work-group memory for a value of this size in each work-item, unless too little is
    /// left.
    pub fn reserve_local_memory(&mut self, bytes_for_each: u64) -> Option<()> {
        let total = self.local_bytes + bytes_for_each * u64::from(MAX_GROUP_SIZE);
        if total > MAX_LOCAL_BYTES && !self.is_first_version() {
            return None;
        }
        self.local_bytes = total;
        Some(())
    }

    /// Declares an array in work-group memory, with an element for each work-item.
    pub fn tile(&mut self, shape: Shape) -> Option<Id> {
        self.reserve_local_memory(DataType::Numbers(shape).size())?;
        Some(self.array_variable(StorageClass::Workgroup, shape, MAX_GROUP_SIZE.into()))
    }
}

/// Makes each work-item take another's value, through work-group memory and a barrier.
fn exchange(builder: &mut Builder) -> Option<()> {
    const CLASS: StorageClass = StorageClass::Workgroup;
    if builder.body.convergence < Convergence::WorkGroup {
        return None;
    }
    let shape = builder.integer_shape();
    let tile = builder.tile(shape)?;
    let local_id = builder.local_index();
    let value = builder.operand(shape);
    let address = builder.element_address(CLASS, shape, tile, local_id);
    builder.store(address, value);
    builder.barrier();

    let distance = builder.random.u64(1..20);
    let group_size = builder.items_in_group();
    let shifted_id = builder.binary_with_constant(IAdd, local_id, distance);
    let other_id = builder.binary(UMod, shifted_id, group_size);
    let address = builder.element_address(CLASS, shape, tile, other_id);
    let value = builder.load(address, shape);
    builder.barrier_before_reuse();
    builder.add_to_pool(value);
    Some(())
}

/// Adds a reduction, a scan, or a broadcast from the first work-item of the sub-group.
fn sub_group_operation(builder: &mut Builder) -> Option<()> {
    if builder.body.convergence < Convergence::SubGroup {
        return None;
    }
    add_group_operation(builder, Scope::Subgroup);
    Some(())
}

pub fn add_group_operation(builder: &mut Builder, scope: Scope) {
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
    // A broadcast in a work-group takes a whole local id.
    let id_shape = match scope {
        Scope::Workgroup => SIZE.scalar.with_lanes(builder.mix.launch.dimensions),
        _ => WORD,
    };
    let scope = builder.scope_operand(scope);
    let operand = builder.operand(shape);
    let group_operation = builder.pick(&[
        GroupOperation::Reduce,
        GroupOperation::InclusiveScan,
        GroupOperation::ExclusiveScan,
    ]);

    let operands = if op == GroupBroadcast {
        let first_item = builder.splat(id_shape, 0);
        vec![scope, operand.id.into(), first_item.id.into()]
    } else {
        vec![scope, group_operation.into(), operand.id.into()]
    };
    builder.ir.require(Capability::Groups);
    let value = builder.emit(op, shape, operands);
    builder.add_to_pool(value);
}
