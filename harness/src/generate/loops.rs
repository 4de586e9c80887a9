//! Productions for loops that carry several values, up to more than a GPU has registers for.

use rspirv::spirv::Op::*;

use super::builder::{Builder, Convergence, SIZE, Value, WORD};
use super::data_type::DataType;
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Shape, refs};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Loops),
    productions: &[
        Production::new("loop-with-state", 2, loop_with_state),
        Production::new("loop-over-array", 2, loop_over_array),
    ],
};

pub const SPILLS: Family = Family {
    knob: Some(Knob::Spills),
    productions: &[Production::new("loop-that-spills", 8, loop_that_spills)],
};

impl Builder {
    /// Chooses values for a loop to carry. The first is an integer.
    pub fn draw_state(&mut self, count: u32) -> Vec<Value> {
        let mut shape = self.integer_shape();
        let mut state = Vec::new();
        for _ in 0..count {
            state.push(self.operand_or_constant(shape));
            if self.random.bool() {
                shape = self.any_shape();
            }
        }
        state
    }

    /// Adds a scope that computes the next value of a state. `add_code` writes its statements.
    pub fn advance(
        &mut self,
        state: &[Value],
        convergence: Convergence,
        add_code: impl FnOnce(&mut Self),
    ) -> Vec<Value> {
        let scope = self.enter_scope(convergence);
        self.body.pool.extend(state);
        add_code(self);

        let mut next = Vec::new();
        for &old in state {
            next.push(self.successor(old, state));
        }
        self.leave_scope(scope, &mut next);
        next
    }

    pub fn add_few_statements(&mut self) {
        let count = self.random.u32(1..5);
        self.add_statements(count);
    }

    /// Keeps a value, takes another of the state, or combines it with an operand.
    fn successor(&mut self, old: Value, state: &[Value]) -> Value {
        let mut alike = state.to_vec();
        alike.retain(|other| other.shape == old.shape);
        let other = match self.random.u32(..10) {
            0 => return old,
            1 => return self.pick(&alike),
            2 | 3 => self.pick(&alike),
            _ => self.operand(old.shape),
        };
        let op = if old.shape.scalar.is_integer() {
            self.pick(&[IAdd, IAdd, ISub, BitwiseXor, IMul])
        } else {
            self.pick(&[FAdd, FSub])
        };
        self.binary(op, old, other)
    }

    /// Writes a loop whose counter runs from 0 to `last`, and returns its final state. `iterate` is
    /// given the counter and the state, and returns the next state.
    pub fn repeat(
        &mut self,
        last: Value,
        initial: &[Value],
        iterate: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let [header, body, exit] = self.fresh_labels();
        let tests_first = self.random.bool();
        let zero = self.splat(last.shape, 0);
        let preheader = self.label();
        self.jump(header);

        // The phis get their operands for the back edge below, once those exist.
        self.start_block(header);
        let header_index = self.body.blocks.len() - 1;
        let mut phis = Vec::new();
        for value in [zero].iter().chain(initial) {
            phis.push(self.emit(Phi, value.shape, refs([value.id, preheader])));
        }
        let (counter, state) = (phis[0], &phis[1..]);
        if tests_first {
            let comparison = self.pick(&[ULessThanEqual, SLessThanEqual]);
            let continues = self.compare(comparison, counter, last);
            self.branch(continues, body, exit);
            self.start_block(body);
        }

        let next_state = iterate(self, counter, state);
        let next_counter = self.binary_with_constant(IAdd, counter, 1);
        let latch = self.label();
        if tests_first {
            self.jump(header);
        } else {
            let comparison = self.pick(&[ULessThan, SLessThan, INotEqual]);
            let continues = self.compare(comparison, counter, last);
            self.branch(continues, header, exit);
        }
        let nexts = [&next_counter].into_iter().chain(&next_state);
        for (phi, next) in self.body.blocks[header_index].body.iter_mut().zip(nexts) {
            phi.operands.extend(refs([next.id, latch]));
        }

        self.start_block(exit);
        let results = if tests_first {
            state.to_vec()
        } else {
            next_state
        };
        // The loop itself uses these values, but they must reach an output too.
        for result in &results {
            self.used.remove(&result.id);
        }
        results
    }

    /// Writes a loop of a few statements that carries a state, and adds its result to the pool.
    pub fn add_loop_with_state(
        &mut self,
        last: Value,
        initial: &[Value],
        convergence: Convergence,
        add_code: impl FnOnce(&mut Self),
    ) {
        let results = self.repeat(last, initial, |builder, counter, state| {
            builder.advance(state, convergence, |builder| {
                builder.add_to_pool(counter);
                add_code(builder);
            })
        });
        self.body.pool.extend(results);
    }

    /// Chooses the last value of a loop's counter, which a compiler may or may not know.
    fn last_count(&mut self) -> Value {
        if self.chance(35) {
            let shape = self.integer_shape_with(1);
            let last = self.pick(&[0, 1, 2, 3, 7, 16]);
            self.splat(shape, last)
        } else {
            self.index_below(8)
        }
    }
}

fn loop_with_state(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let count = builder.random.u32(1..5);
    let state = builder.draw_state(count);
    let last = builder.last_count();
    builder.add_loop_with_state(last, &state, Convergence::None, Builder::add_few_statements);
    Some(())
}

/// Carries more values than 128 registers hold at any SIMD width.
fn loop_that_spills(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let shape = builder.integer_shape();
    let bytes = builder.pick(&[300, 500, 700]);
    let mut state = vec![builder.operand(shape)];
    for _ in 0..bytes / size_in_registers(shape) {
        let op = builder.pick(&[IAdd, IMul, BitwiseXor]);
        let earlier = builder.pick(&state);
        let constant = builder.constant(shape);
        state.push(builder.binary(op, earlier, constant));
    }
    let last = builder.index_below(4);
    builder.add_loop_with_state(last, &state, Convergence::None, Builder::add_few_statements);
    Some(())
}

/// Returns the bytes that a value takes in each work-item, where no lane is less than a word.
fn size_in_registers(shape: Shape) -> u32 {
    (shape.scalar.bits() / 8).max(4) * shape.lanes
}

/// Visits the elements of an array, forwards or backwards.
fn loop_over_array(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let array = match builder.find_place(|it| matches!(it.ty, DataType::Array(_, 2..))) {
        Some(array) => array,
        None => {
            let element = DataType::Numbers(builder.any_shape().scalar.with_lanes(1));
            let len = builder.pick(&[4, 7, 16]);
            builder.add_object(&DataType::Array(element.into(), len))
        }
    };
    let elements = array.ty.members();
    let len = elements.len() as u64;
    let counter_shape = builder.pick(&[WORD, SIZE]);
    let last = if builder.chance(60) {
        builder.splat(counter_shape, len - 1)
    } else {
        builder.index_below(len)
    };

    let initial = builder.draw_state(1);
    let results = builder.repeat(last, &initial, |builder, counter, state| {
        builder.advance(state, Convergence::None, |builder| {
            let mut index = counter;
            if builder.chance(25) {
                index = builder.binary(ISub, last, counter);
            }
            let zero = builder.splat(SIZE, 0);
            let element = builder.access(
                array.class,
                elements[0],
                &[array.pointer, zero.id, index.id],
            );
            let value = builder.load_numbers(&element);
            builder.add_to_pool(value);
            builder.add_few_statements();
            builder.use_place(element);
        })
    });
    builder.body.pool.extend(results);
    Some(())
}
