//! Productions for branches, switches and loops, and for the work-item ids that make them diverge.

use rspirv::spirv::BuiltIn;
use rspirv::spirv::Op::*;

use super::builder::{Builder, Value, WORD};
use super::mix::Family;
use crate::ir::{Block, Id, Shape, refs};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    percent: 60,
    productions: &[
        (2, if_else),
        (1, counted_loop),
        (1, switch),
        (1, work_item_id),
    ],
};

/// No branch, loop or call starts inside this many nested scopes.
const MAX_DEPTH: u32 = 2;

impl Builder {
    fn start_block(&mut self, label: Id) {
        self.body.blocks.push(Block::new(label));
    }

    fn jump(&mut self, target: Id) {
        self.emit_statement(Branch, refs([target]));
    }

    fn branch(&mut self, condition: Value, if_true: Id, if_false: Id) {
        self.emit_statement(BranchConditional, refs([condition.id, if_true, if_false]));
    }

    /// Whether a construct that signatures call `operation` may start here.
    pub fn may_nest(&self, operation: &Operation) -> bool {
        self.body.depth < MAX_DEPTH && !self.is_banned(operation)
    }

    /// Adds a few statements whose values go out of scope after them, and returns one value of this
    /// shape. Values that are left unused are stored, or else mixed into that result.
    pub fn nested_scope(&mut self, shape: Shape) -> Value {
        let start = self.body.pool.len();
        let count = self.random.u32(1..6);
        self.body.depth += 1;
        self.add_statements(count);
        self.body.depth -= 1;

        let chosen = self.operand_or_constant(shape);
        let mut result = chosen;
        for value in self.close_scope(start) {
            if value.id == chosen.id {
                continue;
            }
            let may_store = self.is_in_kernel() && self.mix.stores_in_scopes;
            let is_stored = may_store && self.add_output(value).is_some();
            if !is_stored {
                result = self.xor_into(result, value);
            }
        }
        result
    }

    /// Mixes every lane of `value` into every lane of `result`, if `value` is an integer.
    pub fn xor_into(&mut self, mut result: Value, value: Value) -> Value {
        if !value.shape.scalar.is_integer() {
            return result;
        }
        for lane in 0..value.shape.lanes {
            let mut part = value;
            if value.shape.is_vector() {
                part = self.extract(value.shape.scalar.with_lanes(1), value.id, lane);
            }
            part = self.resize(part, result.shape.scalar);
            if result.shape.is_vector() {
                let lanes = vec![part; result.shape.lanes as usize];
                part = self.op(CompositeConstruct, result.shape, &lanes);
            }
            result = self.binary(BitwiseXor, result, part);
        }
        result
    }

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
    let [then_arm, else_arm, join] = std::array::from_fn(|_| builder.ir.fresh_id());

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
    let [default, first, second, join] = std::array::from_fn(|_| builder.ir.fresh_id());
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
    let [header, second_half, exit] = std::array::from_fn(|_| builder.ir.fresh_id());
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
    let id = builder.built_in_x(built_in);
    let scalar = builder.integer_shape().scalar;
    let value = builder.resize(id, scalar);
    builder.add_to_pool(value);
    Some(())
}
