//! Choosing the types, operands and constants of new instructions.

use super::builder::{Builder, Value, pick};
use super::kernel::MAX_INPUTS;
use super::knobs::Knob;
use crate::ir::{Op, Scalar, Shape};

impl Builder {
    /// Chooses an integer type. It is often that of the latest integer, so operations form chains.
    pub fn integer_shape(&mut self) -> Shape {
        let pool = &self.body.pool;
        let latest = pool.iter().rfind(|value| value.shape.scalar.is_integer());
        if let Some(&latest) = latest
            && self.chance_of(Knob::KeepType)
        {
            return latest.shape;
        }
        let scalar = pick(&mut self.random, &self.mix.integers);
        let lanes = pick(&mut self.random, &self.mix.lanes);
        scalar.with_lanes(lanes)
    }

    /// Chooses an integer type with this many lanes.
    pub fn integer_shape_with(&mut self, lanes: u32) -> Shape {
        self.integer_shape().scalar.with_lanes(lanes)
    }

    /// Chooses a float type, in the same way.
    pub fn float_shape(&mut self) -> Shape {
        let pool = &self.body.pool;
        let latest = pool.iter().rfind(|value| !value.shape.scalar.is_integer());
        if let Some(&latest) = latest
            && self.chance_of(Knob::KeepType)
        {
            return latest.shape;
        }
        let scalar = pick(&mut self.random, &self.mix.floats);
        scalar.with_lanes(self.integer_shape().lanes)
    }

    /// Chooses an integer type, or at times a float type if the kernel computes with floats.
    pub fn any_shape(&mut self) -> Shape {
        if self.mix.has_floats() && self.chance(35) {
            self.float_shape()
        } else {
            self.integer_shape()
        }
    }

    /// Chooses a value that the compiler cannot know, if one is to be had.
    ///
    /// In order of preference that is a recent value, a new input, an old input, or one that is
    /// made from an integer of another type. The last resort is a constant.
    pub fn operand(&mut self, shape: Shape) -> Value {
        let mut recent = newest_first(&self.body.pool, shape);
        recent.truncate(self.mix.operand_window);
        if !recent.is_empty() && (self.chance_of(Knob::ReuseOperand) || !self.is_in_kernel()) {
            return self.pick(&recent);
        }

        if self.is_in_kernel() {
            let inputs = newest_first(&self.kernel.inputs, shape);
            let has_room = self.kernel.inputs.len() < MAX_INPUTS;
            if has_room && (inputs.len() < 2 || self.chance_of(Knob::NewInput)) {
                return match self.add_input(shape) {
                    Some(input) => input,
                    None => self.constant(shape),
                };
            }
            if !inputs.is_empty() {
                return self.pick(&inputs);
            }
        }

        let can_resize =
            |value: &&Value| value.shape.scalar.is_integer() && value.shape.lanes == shape.lanes;
        if shape.scalar.is_integer()
            && let Some(&other) = self.body.pool.iter().rfind(can_resize)
        {
            return self.resize(other, shape.scalar);
        }
        if self.is_first_version() {
            return self.constant(shape);
        }
        self.made_from_integers(shape)
    }

    /// Converts a lane of some integer in scope for each lane of the result.
    fn made_from_integers(&mut self, shape: Shape) -> Value {
        let mut integers = self.body.pool.clone();
        integers.retain(|value| value.shape.scalar.is_integer());
        if integers.is_empty() {
            return self.constant(shape);
        }

        let mut parts = Vec::new();
        for _ in 0..shape.lanes.min(3) {
            let source = self.pick(&integers);
            let lane = self.random.u32(..source.shape.lanes);
            let part = self.lane_of(source, lane);
            parts.push(if shape.scalar.is_integer() {
                self.resize(part, shape.scalar)
            } else {
                self.op(Op::ConvertSToF, shape.scalar.with_lanes(1), &[part])
            });
        }
        if !shape.is_vector() {
            return parts[0];
        }
        let lanes: Vec<Value> = (0..shape.lanes).map(|_| self.pick(&parts)).collect();
        self.op(Op::CompositeConstruct, shape, &lanes)
    }

    /// Returns one lane of a vector, or a scalar as it is.
    pub fn lane_of(&mut self, value: Value, lane: u32) -> Value {
        if value.shape.is_vector() {
            self.extract(value.shape.scalar.with_lanes(1), value.id, lane)
        } else {
            value
        }
    }

    pub fn operand_or_constant(&mut self, shape: Shape) -> Value {
        if self.chance_of(Knob::ConstantOperand) {
            self.constant(shape)
        } else {
            self.operand(shape)
        }
    }

    /// Computes a scalar index below `bound`, which is at most 128.
    pub fn index_below(&mut self, bound: u64) -> Value {
        let shape = self.integer_shape_with(1);
        let any = self.operand(shape);
        self.reduce_below(any, bound)
    }

    /// Brings an integer below `bound`, by a mask or a remainder.
    pub fn reduce_below(&mut self, value: Value, bound: u64) -> Value {
        if bound.is_power_of_two() {
            self.binary_with_constant(Op::BitwiseAnd, value, bound - 1)
        } else {
            self.binary_with_constant(Op::UMod, value, bound)
        }
    }

    /// Makes a random constant. A vector usually has the same bits in every lane.
    pub fn constant(&mut self, shape: Shape) -> Value {
        let common = self.random_bits(shape.scalar);
        if self.chance(70) {
            return self.splat(shape, common);
        }
        let lanes: Vec<u64> = (0..shape.lanes)
            .map(|_| self.random_bits(shape.scalar))
            .collect();
        let id = self.ir.constant(shape.scalar, &lanes);
        Value { id, shape }
    }

    /// Draws the bits of an integer or a float.
    pub fn random_bits(&mut self, scalar: Scalar) -> u64 {
        let ty = scalar.element().expect("no production asks for a Boolean");
        self.mix.values().draw(&mut self.random, ty)
    }
}

/// Returns the values that have this shape, in reverse order.
fn newest_first(values: &[Value], shape: Shape) -> Vec<Value> {
    values
        .iter()
        .rev()
        .copied()
        .filter(|value| value.shape == shape)
        .collect()
}
