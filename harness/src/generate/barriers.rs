//! Productions with barriers inside loops and branches that a whole work-group takes together.

use rspirv::spirv::Op::*;
use rspirv::spirv::{BuiltIn, MemorySemantics, Scope, StorageClass};

use super::builder::{Builder, Convergence, SIZE, Value, WORD};
use super::collective::{EXCHANGE, add_group_operation};
use super::knobs::Knob;
use super::launch::MAX_GROUP_SIZE;
use super::production::{Family, Production};
use crate::element::ElementType;
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Barriers),
    productions: &[
        Production::new("barrier-in-loop", 3, barrier_in_loop),
        Production::new("barrier-in-branch", 1, barrier_in_branch),
        Production::new("tree-reduction", 1, tree_reduction),
        Production::new("local-histogram", 1, local_histogram),
        Production::new("work-group-operation", 1, work_group_operation),
        EXCHANGE,
    ],
};

const LOCAL: StorageClass = StorageClass::Workgroup;

fn may_nest_barriers(builder: &Builder) -> bool {
    builder.body.convergence == Convergence::WorkGroup && builder.may_nest(&Operation::BRANCH)
}

/// Computes an integer below `bound` that is the same in the whole work-group.
fn uniform_below(builder: &mut Builder, bound: u64) -> Value {
    let any = if builder.has_room_for_arguments() && builder.chance(60) {
        builder.add_scalar_argument(WORD, ElementType::U32)
    } else {
        let group = builder.built_in_x(BuiltIn::WorkgroupId);
        let shift = builder.random.u64(..bound);
        builder.binary_with_constant(IAdd, group, shift)
    };
    builder.reduce_below(any, bound)
}

fn add_code_with_barrier(builder: &mut Builder) {
    builder.add_few_statements();
    builder.run_production(EXCHANGE);
    let count = builder.random.u32(..3);
    builder.add_statements(count);
}

fn barrier_in_loop(builder: &mut Builder) -> Option<()> {
    if !may_nest_barriers(builder) {
        return None;
    }
    let count = builder.random.u32(1..4);
    let state = builder.draw_state(count);
    let last = if builder.chance(25) {
        builder.splat(WORD, 2)
    } else {
        uniform_below(builder, 4)
    };
    builder.add_loop_with_state(last, &state, Convergence::WorkGroup, add_code_with_barrier);
    Some(())
}

fn barrier_in_branch(builder: &mut Builder) -> Option<()> {
    if !may_nest_barriers(builder) {
        return None;
    }
    let selector = uniform_below(builder, 4);
    let zero = builder.splat(selector.shape, 0);
    let condition = builder.compare(INotEqual, selector, zero);
    let state = builder.draw_state(1);
    let value = builder.add_if(condition, state[0], |builder| {
        builder.advance(&state, Convergence::WorkGroup, add_code_with_barrier)[0]
    });
    builder.add_to_pool(value);
    Some(())
}

/// Combines the values of a work-group in pairs, with half as many work-items in each round.
fn tree_reduction(builder: &mut Builder) -> Option<()> {
    if !may_nest_barriers(builder) {
        return None;
    }
    let shape = builder.integer_shape();
    let op = builder.pick(&[IAdd, BitwiseXor, BitwiseOr, IMul]);
    let tile = builder.tile(shape)?;
    let index = builder.local_index();
    let items = builder.items_in_group();
    let own_address = builder.element_address(LOCAL, shape, tile, index);
    let initial = builder.operand(shape);
    builder.store(own_address, initial);

    let last_round = builder.splat(SIZE, (MAX_GROUP_SIZE.ilog2() - 1).into());
    let partial = builder.repeat(last_round, &[initial], |builder, round, state| {
        builder.barrier();
        let half = builder.splat(SIZE, (MAX_GROUP_SIZE / 2).into());
        let stride = builder.binary(ShiftRightLogical, half, round);
        let partner = builder.binary(IAdd, index, stride);
        let is_low = builder.compare(ULessThan, index, stride);
        let has_partner = builder.compare(ULessThan, partner, items);
        let takes_part = builder.binary(LogicalAnd, is_low, has_partner);
        let combined = builder.add_if(takes_part, state[0], |builder| {
            let address = builder.element_address(LOCAL, shape, tile, partner);
            let other = builder.load(address, shape);
            let combined = builder.binary(op, state[0], other);
            builder.store(own_address, combined);
            combined
        });
        vec![combined]
    });

    builder.barrier();
    let zero = builder.splat(SIZE, 0);
    let first = builder.element_address(LOCAL, shape, tile, zero);
    let total = builder.load(first, shape);
    builder.barrier_before_reuse();
    builder.body.pool.extend([partial[0], total]);
    Some(())
}

/// Has the work-items update a few totals in work-group memory atomically, and read them.
fn local_histogram(builder: &mut Builder) -> Option<()> {
    if builder.body.convergence < Convergence::WorkGroup {
        return None;
    }
    let tile = builder.tile(WORD)?;
    let index = builder.local_index();
    let own_address = builder.element_address(LOCAL, WORD, tile, index);
    let initial = builder.operand_or_constant(WORD);
    builder.store(own_address, initial);
    builder.barrier();

    let any = builder.index_below(4);
    let any = builder.resize(any, SIZE.scalar);
    let items = builder.items_in_group();
    let bin = builder.binary(UMod, any, items);
    let address = builder.element_address(LOCAL, WORD, tile, bin);
    let operands = vec![
        address.into(),
        builder.scope_operand(Scope::Workgroup),
        builder.semantics_operand(MemorySemantics::empty()),
        builder.operand_or_constant(WORD).id.into(),
    ];
    builder.emit(builder.mix.atomic, WORD, operands);
    builder.barrier();

    let total = builder.load(own_address, WORD);
    builder.add_to_pool(total);
    Some(())
}

fn work_group_operation(builder: &mut Builder) -> Option<()> {
    if builder.body.convergence < Convergence::WorkGroup {
        return None;
    }
    add_group_operation(builder, Scope::Workgroup);
    Some(())
}
