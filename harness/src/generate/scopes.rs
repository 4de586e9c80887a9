//! Blocks and nested scopes, and making sure that what a scope computes reaches an output.

use rspirv::spirv::Op::*;

use super::builder::{Builder, Convergence, Value};
use crate::ir::{Block, Id, Scalar, Shape, refs};
use crate::signature::Operation;

/// No branch, loop or call starts inside this many nested scopes.
const MAX_DEPTH: u32 = 2;

/// What is to be restored at the end of a scope.
#[must_use]
pub struct OpenScope {
    pool: usize,
    places: usize,
    convergence: Convergence,
}

impl Builder {
    pub fn start_block(&mut self, label: Id) {
        self.body.blocks.push(Block::new(label));
    }

    pub fn jump(&mut self, target: Id) {
        self.emit_statement(Branch, refs([target]));
    }

    pub fn branch(&mut self, condition: Value, if_true: Id, if_false: Id) {
        self.emit_statement(BranchConditional, refs([condition.id, if_true, if_false]));
    }

    pub fn fresh_labels<const N: usize>(&mut self) -> [Id; N] {
        std::array::from_fn(|_| self.ir.fresh_id())
    }

    /// Whether a construct that signatures call `operation` may start here.
    pub fn may_nest(&self, operation: &Operation) -> bool {
        let is_full = !self.is_first_version() && self.instruction_count() > self.mix.instructions;
        self.body.depth < MAX_DEPTH && !self.is_banned(operation) && !is_full
    }

    /// Starts a scope that these work-items enter together, if they are together outside it.
    pub fn enter_scope(&mut self, convergence: Convergence) -> OpenScope {
        let scope = OpenScope {
            pool: self.body.pool.len(),
            places: self.body.places.len(),
            convergence: self.body.convergence,
        };
        self.body.depth += 1;
        self.body.convergence = convergence.min(scope.convergence);
        scope
    }

    /// Ends a scope. Its unused values are stored, or else mixed into the first of its results,
    /// which must be an integer.
    pub fn leave_scope(&mut self, scope: OpenScope, results: &mut [Value]) {
        self.body.depth -= 1;
        self.body.convergence = scope.convergence;
        self.close_places(scope.places);
        let chosen: Vec<Id> = results.iter().map(|result| result.id).collect();
        for value in self.close_scope(scope.pool) {
            if chosen.contains(&value.id) {
                continue;
            }
            let is_stored = self.may_store_in_scope() && self.add_output(value).is_some();
            if !is_stored {
                results[0] = self.xor_into(results[0], value);
            }
        }
    }

    /// Adds a few statements whose values go out of scope after them, and returns one integer of
    /// this shape.
    pub fn nested_scope(&mut self, shape: Shape) -> Value {
        self.nested_scope_with(Convergence::None, shape)
    }

    pub fn nested_scope_with(&mut self, convergence: Convergence, shape: Shape) -> Value {
        let scope = self.enter_scope(convergence);
        let count = self.random.u32(1..6);
        self.add_statements(count);
        let mut results = [self.operand_or_constant(shape)];
        self.leave_scope(scope, &mut results);
        results[0]
    }

    /// Mixes every lane of `value` into every lane of the integer `result`.
    pub fn xor_into(&mut self, mut result: Value, mut value: Value) -> Value {
        if !value.shape.scalar.is_integer() {
            if self.is_first_version() {
                return result;
            }
            value = self.bits_of_float(value);
        }
        for lane in 0..value.shape.lanes {
            let mut part = self.lane_of(value, lane);
            part = self.resize(part, result.shape.scalar);
            if result.shape.is_vector() {
                let lanes = vec![part; result.shape.lanes as usize];
                part = self.op(CompositeConstruct, result.shape, &lanes);
            }
            result = self.binary(BitwiseXor, result, part);
        }
        result
    }

    /// Returns the bits of a float, or 1 for a NaN, whose bits are left to the device.
    pub fn bits_of_float(&mut self, value: Value) -> Value {
        let Shape { scalar, lanes } = value.shape;
        let integer = Scalar::Int(scalar.bits()).with_lanes(lanes);
        let is_nan = self.op(IsNan, Scalar::Bool.with_lanes(lanes), &[value]);
        let bits = self.op(Bitcast, integer, &[value]);
        let one = self.splat(integer, 1);
        self.op(Select, integer, &[is_nan, one, bits])
    }

    /// Writes `if (condition) arm`, whose result is `otherwise` where the condition is false.
    pub fn add_if(
        &mut self,
        condition: Value,
        otherwise: Value,
        arm: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let [then_arm, join] = self.fresh_labels();
        let skipping = self.label();
        self.branch(condition, then_arm, join);

        self.start_block(then_arm);
        let value = arm(self);
        let operands = refs([otherwise.id, skipping, value.id, self.label()]);
        self.jump(join);

        self.start_block(join);
        self.emit(Phi, value.shape, operands)
    }
}
