//! Productions for sub-groups: shuffles, votes, and operations in which only some work-items take
//! part.
//!
//! No specification says where work-items that have parted meet again. So an operation under
//! divergence stands directly behind one branch, which the whole sub-group has reached together.

use rspirv::spirv::Op::{self, *};
use rspirv::spirv::{BuiltIn, Capability, GroupOperation, Scope};

use super::builder::{Builder, Convergence, SIZE, Value, WORD};
use super::collective::SUB_GROUP_OPERATION;
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Scalar, Shape, refs};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::SubGroups),
    productions: &[
        SHUFFLE,
        Production::new("shuffle-under-divergence", 2, shuffle_under_divergence),
        Production::new("vote", 1, vote),
        Production::new("sub-group-id", 1, sub_group_id),
        Production::new("loop-of-sub-group", 2, loop_of_sub_group),
        SUB_GROUP_OPERATION,
    ],
};

pub const NON_UNIFORM: Family = Family {
    knob: Some(Knob::NonUniform),
    productions: &[Production::new("non-uniform-operation", 8, non_uniform)],
};

pub const SHUFFLE: Production = Production::new("shuffle", 4, shuffle);

const BOOL: Shape = Scalar::Bool.with_lanes(1);

const NON_UNIFORM_ARITHMETIC: [Op; 9] = [
    GroupNonUniformIAdd,
    GroupNonUniformIMul,
    GroupNonUniformSMin,
    GroupNonUniformUMin,
    GroupNonUniformSMax,
    GroupNonUniformUMax,
    GroupNonUniformBitwiseAnd,
    GroupNonUniformBitwiseOr,
    GroupNonUniformBitwiseXor,
];

impl Builder {
    /// Fails unless the whole sub-group is sure to be here.
    pub fn expect_whole_sub_group(&self) -> Option<()> {
        (self.body.convergence >= Convergence::SubGroup).then_some(())
    }

    /// Loads one of the built-ins that describe sub-groups.
    pub fn sub_group_built_in(&mut self, built_in: BuiltIn) -> Value {
        self.ir.require(Capability::Groups);
        self.built_in(built_in, WORD)
    }

    /// Chooses an integer type that SPV_INTEL_subgroups shuffles.
    fn shuffled_shape(&mut self) -> Shape {
        self.require_extension("SPV_INTEL_subgroups", Capability::SubgroupShuffleINTEL);
        match self.integer_shape() {
            shape if shape.scalar == SIZE.scalar || shape.lanes == 3 => shape.scalar.with_lanes(1),
            shape => shape,
        }
    }
}

fn shuffle(builder: &mut Builder) -> Option<()> {
    builder.expect_whole_sub_group()?;
    let shape = builder.shuffled_shape();
    let data = builder.operand(shape);
    let any = builder.operand_or_constant(WORD);
    let value = if builder.mix.launch_rules.needs_full_sub_groups && builder.chance(70) {
        // No sub-group is smaller than 8.
        let distance = builder.reduce_below(any, 8);
        let other = builder.operand_or_constant(shape);
        match builder.pick(&[
            SubgroupShuffleDownINTEL,
            SubgroupShuffleUpINTEL,
            SubgroupShuffleXorINTEL,
        ]) {
            SubgroupShuffleXorINTEL => builder.binary(SubgroupShuffleXorINTEL, data, distance),
            op => builder.op(op, shape, &[data, other, distance]),
        }
    } else {
        let size = builder.sub_group_built_in(BuiltIn::SubgroupSize);
        let lane = builder.binary(UMod, any, size);
        builder.binary(SubgroupShuffleINTEL, data, lane)
    };
    builder.add_to_pool(value);
    Some(())
}

/// Lets only the work-items with some bit in their lane's number shuffle among themselves.
fn shuffle_under_divergence(builder: &mut Builder) -> Option<()> {
    builder.expect_whole_sub_group()?;
    let shape = builder.shuffled_shape();
    let data = builder.operand(shape);
    let otherwise = builder.operand_or_constant(shape);
    let any = builder.operand(WORD);

    let bit = builder.pick(&[1, 2, 4]);
    let lane = builder.sub_group_built_in(BuiltIn::SubgroupLocalInvocationId);
    let masked = builder.binary_with_constant(BitwiseAnd, lane, bit);
    let zero = builder.splat(WORD, 0);
    let takes_part = builder.compare(INotEqual, masked, zero);
    let value = builder.add_if(takes_part, otherwise, |builder| {
        // This lane has the bit too, and is not above the work-item's own.
        let lower = builder.binary(BitwiseAnd, any, lane);
        let source = builder.binary_with_constant(BitwiseOr, lower, bit);
        builder.binary(SubgroupShuffleINTEL, data, source)
    });
    builder.add_to_pool(value);
    Some(())
}

/// Turns a Boolean into one of two operands.
fn select_by(builder: &mut Builder, condition: Value, shape: Shape) -> Value {
    let if_true = builder.operand_or_constant(shape);
    let if_false = builder.operand_or_constant(shape);
    builder.op(Select, shape, &[condition, if_true, if_false])
}

fn vote(builder: &mut Builder) -> Option<()> {
    builder.expect_whole_sub_group()?;
    builder.ir.require(Capability::Groups);
    let op = builder.pick(&[GroupAll, GroupAny]);
    let predicate = builder.condition(1);
    let operands = vec![builder.scope_operand(Scope::Subgroup), predicate.id.into()];
    let outcome = builder.emit(op, BOOL, operands);
    let shape = builder.integer_shape_with(1);
    let value = select_by(builder, outcome, shape);
    builder.add_to_pool(value);
    Some(())
}

fn sub_group_id(builder: &mut Builder) -> Option<()> {
    let built_in = builder.pick(&[
        BuiltIn::SubgroupLocalInvocationId,
        BuiltIn::SubgroupId,
        BuiltIn::SubgroupSize,
        BuiltIn::NumSubgroups,
    ]);
    let value = builder.sub_group_built_in(built_in);
    builder.add_to_pool(value);
    Some(())
}

/// Adds a loop that each sub-group runs together, and for a number of iterations of its own.
fn loop_of_sub_group(builder: &mut Builder) -> Option<()> {
    builder.expect_whole_sub_group()?;
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let any = builder.operand(WORD);
    let first_lane = builder.splat(WORD, 0);
    let operands = vec![
        builder.scope_operand(Scope::Subgroup),
        any.id.into(),
        first_lane.id.into(),
    ];
    builder.ir.require(Capability::Groups);
    let uniform = builder.emit(GroupBroadcast, WORD, operands);
    let last = builder.reduce_below(uniform, 4);

    let count = builder.random.u32(1..4);
    let state = builder.draw_state(count);
    builder.add_loop_with_state(last, &state, Convergence::SubGroup, |builder| {
        builder.add_few_statements();
        builder.run_production(SUB_GROUP_OPERATION);
    });
    Some(())
}

fn non_uniform(builder: &mut Builder) -> Option<()> {
    builder.expect_whole_sub_group()?;
    builder.ir.set_spirv_version((1, 3));
    builder.ir.require(Capability::GroupNonUniform);
    let shape = builder.integer_shape_with(1);
    let operand = builder.operand(shape);
    let value = if builder.chance(25) {
        non_uniform_operation(builder, operand)
    } else {
        let condition = builder.condition(1);
        let otherwise = builder.operand_or_constant(shape);
        builder.add_if(condition, otherwise, |builder| {
            non_uniform_operation(builder, operand)
        })
    };
    builder.add_to_pool(value);
    Some(())
}

/// Emits an operation among the work-items that are active, with a result like its operand.
fn non_uniform_operation(builder: &mut Builder, operand: Value) -> Value {
    let shape = operand.shape;
    let mut operands = vec![builder.scope_operand(Scope::Subgroup)];
    match builder.random.u32(..8) {
        0 => {
            let is_first = builder.emit(GroupNonUniformElect, BOOL, operands);
            select_by(builder, is_first, shape)
        }
        1 => {
            builder.ir.require(Capability::GroupNonUniformVote);
            let op = builder.pick(&[GroupNonUniformAll, GroupNonUniformAny]);
            operands.push(builder.condition(1).id.into());
            let outcome = builder.emit(op, BOOL, operands);
            select_by(builder, outcome, shape)
        }
        2 => {
            builder.ir.require(Capability::GroupNonUniformBallot);
            operands.push(builder.condition(1).id.into());
            let ballot = builder.emit(GroupNonUniformBallot, WORD.scalar.with_lanes(4), operands);
            let low_lanes = builder.extract(WORD, ballot.id, 0);
            builder.resize(low_lanes, shape.scalar)
        }
        3 => {
            builder.ir.require(Capability::GroupNonUniformBallot);
            operands.extend(refs([operand.id]));
            builder.emit(GroupNonUniformBroadcastFirst, shape, operands)
        }
        _ => {
            builder.ir.require(Capability::GroupNonUniformArithmetic);
            let op = builder.pick(&NON_UNIFORM_ARITHMETIC);
            let group_operation = builder.pick(&[
                GroupOperation::Reduce,
                GroupOperation::InclusiveScan,
                GroupOperation::ExclusiveScan,
            ]);
            operands.extend([group_operation.into(), operand.id.into()]);
            builder.emit(op, shape, operands)
        }
    }
}
