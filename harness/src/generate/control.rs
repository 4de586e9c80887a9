//! Productions for branches, switches and loops, and for the work-item ids that make them diverge.

use rspirv::spirv::BuiltIn;
use rspirv::spirv::Op::*;

use super::builder::{Builder, Value, WORD};
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Id, Shape, refs};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Branches),
    productions: &[
        Production::new("if-else", 2, if_else),
        Production::new("counted-loop", 1, counted_loop),
        Production::new("switch", 1, switch),
        Production::new("work-item-id", 1, work_item_id),
    ],
};

impl Builder {
    /// Writes the blocks `arms`, each of which yields a value, and joins them with a phi in `join`.
    /// If the current block branches straight to `join`, `direct` is the value that it yields.
    fn join_arms(&mut self, arms: &[Id], join: Id, direct: Option<Value>, shape: Shape) {
        let mut phi_operands = Vec::new();
        if let Some(value) = direct {
            phi_operands.extend([value.id, self.label()]);
        }
        for &arm in arms {
            self.start_block(arm);
            let value = self.nested_scope(shape);
            phi_operands.extend([value.id, self.label()]);
            self.jump(join);
        }

        self.start_block(join);
        let value = self.emit(Phi, shape, refs(phi_operands));
        self.add_to_pool(value);
    }
}

/// Adds an `if`, with or without an `else`.
fn if_else(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let shape = builder.integer_shape();
    let condition = builder.condition(1);
    let [then_arm, else_arm, join] = builder.fresh_labels();

    if builder.random.bool() {
        let direct = builder.operand_or_constant(shape);
        builder.branch(condition, then_arm, join);
        builder.join_arms(&[then_arm], join, Some(direct), shape);
    } else {
        builder.branch(condition, then_arm, else_arm);
        builder.join_arms(&[then_arm, else_arm], join, None, shape);
    }
    Some(())
}

/// Adds a switch with a default and two other arms, which share up to six cases.
fn switch(builder: &mut Builder) -> Option<()> {
    // Signatures count the phi after a switch as a branch.
    if !builder.may_nest(&Operation::SWITCH) || !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let shape = builder.integer_shape();
    let index = builder.index_below(8);
    let [default, first, second, join] = builder.fresh_labels();
    let selector = builder.resize(index, WORD.scalar);

    let mut operands = refs([selector.id, default]);
    for case in 0..builder.random.u32(2..7) {
        let target = match case {
            0 => first,
            1 => second,
            _ => builder.pick(&[first, second]),
        };
        operands.push(case.into());
        operands.push(target.into());
    }
    builder.emit_statement(Switch, operands);
    builder.join_arms(&[default, first, second], join, None, shape);
    Some(())
}

fn counted_loop(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    add_loop(builder, |_| {});
    Some(())
}

/// Adds a loop of at most eight iterations that carries one value, with an exit in the middle. The
/// code that `add_code` writes runs in every iteration, and so at least once.
pub fn add_loop(builder: &mut Builder, add_code: impl FnOnce(&mut Builder)) {
    let shape = builder.integer_shape();
    let limit = builder.index_below(8);
    let [header, second_half, exit] = builder.fresh_labels();
    let initial = builder.operand_or_constant(shape);
    let zero = builder.splat(limit.shape, 0);
    let preheader = builder.label();
    let pool_len = builder.body.pool.len();
    builder.jump(header);

    // The phis get their operands for the back edge below, once those exist.
    builder.start_block(header);
    let header_index = builder.body.blocks.len() - 1;
    let counter = builder.emit(Phi, zero.shape, refs([zero.id, preheader]));
    let carried = builder.emit(Phi, initial.shape, refs([initial.id, preheader]));
    builder.add_to_pool(counter);
    builder.add_to_pool(carried);

    let addend = builder.nested_scope(shape);
    add_code(builder);
    let early_result = builder.binary(IAdd, addend, carried);
    let exits_early = builder.condition(1);
    let early_exit = builder.label();
    builder.branch(exits_early, exit, second_half);

    builder.start_block(second_half);
    builder.add_to_pool(early_result);
    let next_carried = builder.nested_scope(shape);
    let next_counter = builder.binary_with_constant(IAdd, counter, 1);
    let continues = builder.compare(ULessThan, counter, limit);
    let latch = builder.label();
    builder.branch(continues, header, exit);

    let phis = &mut builder.body.blocks[header_index].body;
    phis[0].operands.extend(refs([next_counter.id, latch]));
    phis[1].operands.extend(refs([next_carried.id, latch]));
    builder.body.pool.truncate(pool_len);

    builder.start_block(exit);
    let results = refs([early_result.id, early_exit, next_carried.id, latch]);
    let value = builder.emit(Phi, shape, results);
    builder.add_to_pool(value);
}

/// Reads one of the work-item's ids, or the size of the launch.
fn work_item_id(builder: &mut Builder) -> Option<()> {
    let built_in = builder.pick(&[
        BuiltIn::GlobalInvocationId,
        BuiltIn::LocalInvocationId,
        BuiltIn::WorkgroupId,
        BuiltIn::GlobalSize,
    ]);
    let id = match builder.mix.launch.dimensions {
        1 => builder.built_in_x(built_in),
        dimensions => {
            let axis = builder.random.u32(..dimensions);
            builder.built_in_along(built_in, axis)
        }
    };
    let scalar = builder.integer_shape().scalar;
    let value = builder.resize(id, scalar);
    builder.add_to_pool(value);
    Some(())
}
