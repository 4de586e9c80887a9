//! Choosing the types, operands and constants of new instructions.

use super::builder::{Builder, Value, pick};
use super::kernel::MAX_INPUTS;
use crate::element::ElementType;
use crate::ir::{Op, Scalar, Shape};
use crate::signature::Operation;

/// Magnitudes at which rounding, conversion to an integer, or overflow changes its behaviour.
const FLOAT_EDGES: [f64; 13] = [
    0.0,
    0.25,
    0.5,
    1.0,
    1.5,
    2.5,
    127.5,
    255.5,
    65504.0,
    8_388_607.5,
    2_147_483_648.0,
    f64::INFINITY,
    f64::NAN,
];

impl Builder {
    /// Chooses an integer type. It is often that of the latest integer, so operations form chains.
    pub fn integer_shape(&mut self) -> Shape {
        let pool = &self.body.pool;
        let latest = pool.iter().rfind(|value| value.shape.scalar.is_integer());
        if let Some(&latest) = latest
            && self.chance(70)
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

    /// Chooses a value that the compiler cannot know, if one is to be had.
    ///
    /// In order of preference that is a recent value, a new input, an old input, or an integer of
    /// another width. The last resort is a constant.
    pub fn operand(&mut self, shape: Shape) -> Value {
        let mut recent = newest_first(&self.body.pool, shape);
        recent.truncate(self.mix.operand_window);
        if !recent.is_empty() && (self.chance(65) || !self.is_in_kernel()) {
            return self.pick(&recent);
        }

        if self.is_in_kernel() {
            let inputs = newest_first(&self.kernel.inputs, shape);
            let has_room = self.kernel.inputs.len() < MAX_INPUTS;
            if has_room && (inputs.len() < 2 || self.chance(10)) {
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
        self.constant(shape)
    }

    pub fn operand_or_constant(&mut self, shape: Shape) -> Value {
        if self.chance(30) {
            self.constant(shape)
        } else {
            self.operand(shape)
        }
    }

    /// Computes a scalar index below `bound`, which must be a power of two.
    pub fn index_below(&mut self, bound: u64) -> Value {
        let shape = self.integer_shape_with(1);
        let any = self.operand(shape);
        self.binary_with_constant(Op::BitwiseAnd, any, bound - 1)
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

    /// Draws the bits of a scalar, mostly at or beside a boundary.
    pub fn random_bits(&mut self, scalar: Scalar) -> u64 {
        let width = scalar.bits();
        let bits = match scalar.element() {
            Some(ty) if ty.is_float() => self.random_float(ty),
            _ => self.random_integer(width),
        };
        let bits = bits & (u64::MAX >> (64 - width));

        let is_minimum = scalar.is_integer() && bits == 1 << (width - 1);
        if is_minimum && self.is_banned(&Operation::MINIMUM) {
            bits + 1
        } else {
            bits
        }
    }

    fn random_float(&mut self, ty: ElementType) -> u64 {
        let any = self.random.u64(..);
        let magnitude = match self.random.u32(..8) {
            0 => return any,
            1..6 => self.pick(&FLOAT_EDGES),
            _ => f64::from(any as u16) / 64.0,
        };
        let is_negative = self.random.bool();
        ty.round(if is_negative { -magnitude } else { magnitude })
    }

    /// Draws any bits, a small number, or one near a power of two. The caller truncates it.
    fn random_integer(&mut self, width: u32) -> u64 {
        const MINUS_ONE: u64 = u64::MAX;
        let any = self.random.u64(..);
        let exponent = match self.random.u32(..8) {
            0 | 1 => return any,
            2 | 3 => return (any % 40).wrapping_sub(8),
            4 | 5 => self.pick(&[width - 1, width - 1, width / 2, width / 2 - 1, 0]),
            _ => self.random.u32(..width),
        };
        let offset = self.pick(&[0, 0, MINUS_ONE, MINUS_ONE, 1]);
        let near_power = (1_u64 << exponent).wrapping_add(offset);
        if self.chance(25) {
            near_power.wrapping_neg()
        } else {
            near_power
        }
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
