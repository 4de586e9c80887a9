//! Productions that mix halves, floats and doubles, and the idioms and functions of numerical code.

use rspirv::spirv::Op::*;
use rspirv::spirv::OpenclStd100Op::{self, *};

use super::builder::{Builder, Value, pick};
use super::floats::maybe_set_rounding_mode;
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Scalar, Shape, refs};

pub const FAMILY: Family = Family {
    knob: Some(Knob::MixedFloats),
    productions: &[
        Production::new("float-arithmetic", 7, arithmetic),
        Production::new("float-conversion", 4, conversion),
        Production::new("float-bits", 2, bits),
        Production::new("float-clamp", 2, clamp),
        Production::new("float-in-range-to-integer", 2, in_range_to_integer),
        Production::new("float-lanes", 2, lanes),
        Production::new("maths-function", 1, maths_function),
    ],
};

/// Each function with the number of its arguments.
const MATHS_FUNCTIONS: [(OpenclStd100Op, usize); 24] = [
    (sin, 1),
    (cos, 1),
    (tan, 1),
    (asin, 1),
    (atan, 1),
    (sinh, 1),
    (tanh, 1),
    (exp, 1),
    (exp10, 1),
    (expm1, 1),
    (log, 1),
    (log10, 1),
    (log1p, 1),
    (cbrt, 1),
    (sqrt, 1),
    (erf, 1),
    (sinpi, 1),
    (pow, 2),
    (atan2, 2),
    (hypot, 2),
    (remainder, 2),
    (nextafter, 2),
    (minmag, 2),
    (step, 2),
];

impl Builder {
    fn float_constant(&mut self, shape: Shape, value: f64) -> Value {
        let ty = shape.scalar.element().expect("the shape is a float's");
        self.splat(shape, ty.round(value))
    }

    /// Chooses a float, at times under a negation or an absolute value, which hardware folds into
    /// the instruction that reads it.
    fn modified_float(&mut self, shape: Shape) -> Value {
        let mut value = self.operand(shape);
        if self.chance(15) {
            value = self.library_call(fabs, shape, &[value]);
        }
        if self.chance(20) {
            value = self.op(FNegate, shape, &[value]);
        }
        value
    }

    /// Chooses a float, or a constant of the kind that invites algebra.
    fn float_or_simple_constant(&mut self, shape: Shape) -> Value {
        if self.chance_of(Knob::ConstantOperand) {
            let value = self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1]);
            return self.float_constant(shape, value);
        }
        self.modified_float(shape)
    }
}

/// Adds arithmetic. A result that is not always correctly rounded is stored, and not used again.
fn arithmetic(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    let mut a = builder.modified_float(shape);
    let mut b = builder.float_or_simple_constant(shape);
    if builder.chance(25) {
        (a, b) = (b, a);
    }
    let (value, is_exact) = match builder.random.u32(..10) {
        0..4 => {
            let op = builder.pick(&[FAdd, FSub]);
            (builder.binary(op, a, b), true)
        }
        4..7 => (builder.binary(FMul, a, b), !builder.mix.allows_contraction),
        7 => (
            builder.binary(FDiv, a, b),
            shape.scalar == Scalar::Float(64),
        ),
        8 => (builder.library_call(copysign, shape, &[a, b]), false),
        _ => {
            let c = builder.float_or_simple_constant(shape);
            (builder.library_call(fma, shape, &[a, b, c]), true)
        }
    };
    if !is_exact {
        return builder.add_output(value);
    }
    builder.add_to_pool(value);
    Some(())
}

fn conversion(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    let target = pick(&mut builder.random, &builder.mix.floats);
    if target == shape.scalar {
        return None;
    }
    let operand = builder.modified_float(shape);
    let value = builder.op(FConvert, target.with_lanes(shape.lanes), &[operand]);
    if target.bits() < shape.scalar.bits() {
        maybe_set_rounding_mode(builder, value);
    }
    builder.add_to_pool(value);
    Some(())
}

/// Reinterprets a float as an integer, or an integer as a float.
fn bits(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    let value = if builder.random.bool() {
        let operand = builder.modified_float(shape);
        builder.bits_of_float(operand)
    } else {
        // A signalling NaN may be treated in many ways, so the top bit of the fraction is set.
        let integer = Scalar::Int(shape.scalar.bits()).with_lanes(shape.lanes);
        let fraction_bits = match shape.scalar.bits() {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        let operand = builder.operand(integer);
        let quiet = builder.binary_with_constant(BitwiseOr, operand, 1 << (fraction_bits - 1));
        builder.op(Bitcast, shape, &[quiet])
    };
    builder.add_to_pool(value);
    Some(())
}

/// Keeps a float within bounds, by library functions or by comparisons. A NaN becomes `low`.
fn clamped(builder: &mut Builder, value: Value, low: f64, high: f64) -> Value {
    let shape = value.shape;
    let low = builder.float_constant(shape, low);
    let high = builder.float_constant(shape, high);
    if builder.random.bool() {
        let raised = builder.library_call(fmax, shape, &[value, low]);
        return builder.library_call(fmin, shape, &[raised, high]);
    }
    let is_above = builder.compare(FOrdGreaterThan, value, low);
    let raised = builder.op(Select, shape, &[is_above, value, low]);
    let is_below = builder.compare(FOrdLessThan, raised, high);
    builder.op(Select, shape, &[is_below, raised, high])
}

fn clamp(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    let operand = builder.modified_float(shape);
    let (low, high) = builder.pick(&[(0.0, 1.0), (-1.0, 1.0), (0.5, 255.0)]);
    let value = clamped(builder, operand, low, high);
    builder.add_to_pool(value);
    Some(())
}

/// Converts a float without saturation, after bringing it into the range of the result.
fn in_range_to_integer(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    let integer = builder.integer_shape_with(shape.lanes);
    let operand = builder.modified_float(shape);
    // A half holds no more than this.
    let limit = (1_u64 << (integer.scalar.bits() - 2)).min(1 << 15) as f64;
    let (op, low) = builder.pick(&[(ConvertFToS, -limit), (ConvertFToU, 1.0)]);
    let in_range = clamped(builder, operand, low, limit);
    let value = builder.op(op, integer, &[in_range]);
    maybe_set_rounding_mode(builder, value);
    builder.add_to_pool(value);
    Some(())
}

/// Builds a vector of floats, shuffles one, or takes a lane of one.
fn lanes(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    let value = if !shape.is_vector() {
        let count = builder.pick(&[2, 3, 4]);
        let parts: Vec<Value> = (0..count)
            .map(|_| builder.float_or_simple_constant(shape))
            .collect();
        builder.op(CompositeConstruct, shape.scalar.with_lanes(count), &parts)
    } else if builder.random.bool() {
        let vector = builder.operand(shape);
        let lane = builder.random.u32(..shape.lanes);
        builder.lane_of(vector, lane)
    } else {
        let mut operands = refs([builder.operand(shape).id, builder.operand(shape).id]);
        for _ in 0..shape.lanes {
            operands.push(builder.random.u32(..2 * shape.lanes).into());
        }
        builder.emit(VectorShuffle, shape, operands)
    };
    builder.add_to_pool(value);
    Some(())
}

/// Calls a function that need not be correctly rounded, and stores its result at once.
fn maths_function(builder: &mut Builder) -> Option<()> {
    let shape = builder.float_shape();
    // These functions are long, and each lane gets a copy.
    if shape.lanes > 4 {
        return None;
    }
    let (function, arity) = builder.pick(&MATHS_FUNCTIONS);
    let mut arguments = vec![builder.modified_float(shape)];
    while arguments.len() < arity {
        arguments.push(builder.float_or_simple_constant(shape));
    }
    let value = builder.library_call(function, shape, &arguments);
    builder.add_output(value)
}
