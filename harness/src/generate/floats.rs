//! Productions for floating-point arithmetic.
//!
//! Only results that the specification settles are used again, so that few outputs are left open.

use rspirv::spirv::Op::{self, *};
use rspirv::spirv::OpenclStd100Op::{self, *};
use rspirv::spirv::{Decoration, FPRoundingMode};

use super::builder::{Builder, Value};
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Scalar, Shape};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Floats),
    productions: &[
        Production::new("exact-float-operation", 8, exact_operation),
        Production::new("inexact-float-operation", 3, inexact_operation),
        Production::new("integer-to-float", 3, from_integer),
        Production::new("float-to-integer", 3, to_integer),
        Production::new("float-comparison", 4, compare_and_select),
    ],
};

const EXACT_FUNCTIONS: [OpenclStd100Op; 7] = [fabs, floor, ceil, trunc, round, rint, sign];

/// Each function whose result is not used again, with the number of its arguments.
const INEXACT_FUNCTIONS: [(OpenclStd100Op, usize); 11] = [
    (sqrt, 1),
    (rsqrt, 1),
    (exp2, 1),
    (log2, 1),
    (logb, 1),
    (fmin, 2),
    (fmax, 2),
    (fdim, 2),
    (fmod, 2),
    (maxmag, 2),
    (fma, 3),
];

const COMPARISONS: [Op; 10] = [
    FOrdEqual,
    FOrdNotEqual,
    FOrdLessThan,
    FOrdGreaterThanEqual,
    FUnordEqual,
    FUnordNotEqual,
    FUnordLessThan,
    FUnordGreaterThan,
    Ordered,
    Unordered,
];

/// Chooses a float type. In the first version a callee gets none, since it has no way to use a
/// float that is left over.
fn float_shape(builder: &mut Builder) -> Option<Shape> {
    if !builder.is_first_version() {
        return Some(builder.float_shape());
    }
    if !builder.is_in_kernel() {
        return None;
    }
    let lanes = builder.integer_shape().lanes;
    Some(builder.mix.floats[0].with_lanes(lanes))
}

fn exact_operation(builder: &mut Builder) -> Option<()> {
    let shape = float_shape(builder)?;
    let a = builder.operand(shape);
    let value = match builder.random.u32(..6) {
        0 => builder.op(FNegate, shape, &[a]),
        1 => {
            let op = builder.pick(&[FAdd, FSub]);
            let b = builder.operand_or_constant(shape);
            builder.binary(op, a, b)
        }
        _ => {
            let function = builder.pick(&EXACT_FUNCTIONS);
            builder.library_call(function, shape, &[a])
        }
    };
    builder.add_to_pool(value);
    Some(())
}

/// Adds an operation whose result the specification may leave open, and stores that at once.
fn inexact_operation(builder: &mut Builder) -> Option<()> {
    let shape = float_shape(builder)?;
    let a = builder.operand(shape);
    let value = if builder.chance(30) {
        let op = builder.pick(&[FMul, FDiv]);
        let b = builder.operand_or_constant(shape);
        builder.binary(op, a, b)
    } else {
        let (function, arity) = builder.pick(&INEXACT_FUNCTIONS);
        let mut arguments = vec![a];
        while arguments.len() < arity {
            arguments.push(builder.operand_or_constant(shape));
        }
        builder.library_call(function, shape, &arguments)
    };
    builder.add_output(value)
}

pub fn maybe_set_rounding_mode(builder: &mut Builder, conversion: Value) {
    if builder.chance(40) {
        let mode = builder.pick(&[
            FPRoundingMode::RTE,
            FPRoundingMode::RTZ,
            FPRoundingMode::RTP,
            FPRoundingMode::RTN,
        ]);
        builder
            .ir
            .decorate(conversion.id, Decoration::FPRoundingMode, [mode.into()]);
    }
}

fn from_integer(builder: &mut Builder) -> Option<()> {
    let float = float_shape(builder)?;
    let op = builder.pick(&[ConvertSToF, ConvertUToF]);
    let integer = builder.integer_shape_with(float.lanes);
    let operand = builder.operand(integer);

    let value = builder.op(op, float, &[operand]);
    maybe_set_rounding_mode(builder, value);
    builder.add_to_pool(value);
    Some(())
}

fn to_integer(builder: &mut Builder) -> Option<()> {
    let float = float_shape(builder)?;
    let op = builder.pick(&[ConvertFToS, ConvertFToU]);
    let integer = builder.integer_shape_with(float.lanes);
    let operand = builder.operand(float);

    // Only a saturating conversion is defined for every float.
    let value = builder.op(op, integer, &[operand]);
    builder
        .ir
        .decorate(value.id, Decoration::SaturatedConversion, []);
    maybe_set_rounding_mode(builder, value);
    builder.add_to_pool(value);
    Some(())
}

/// Compares or classifies floats, and selects one of them or one of two integers by the result.
fn compare_and_select(builder: &mut Builder) -> Option<()> {
    let shape = float_shape(builder)?;
    let a = builder.operand(shape);
    let b = builder.operand_or_constant(shape);
    let class_test = builder.pick(&[IsNan, IsInf, IsFinite, IsNormal]);
    let comparison = builder.pick(&COMPARISONS);
    let condition = if builder.chance(20) {
        builder.op(class_test, Scalar::Bool.with_lanes(shape.lanes), &[a])
    } else {
        builder.compare(comparison, a, b)
    };

    let integer = builder.integer_shape_with(shape.lanes);
    let value = if builder.random.bool() {
        builder.op(Select, a.shape, &[condition, a, b])
    } else {
        let if_true = builder.operand_or_constant(integer);
        let if_false = builder.operand_or_constant(integer);
        builder.op(Select, if_true.shape, &[condition, if_true, if_false])
    };
    builder.add_to_pool(value);
    Some(())
}
