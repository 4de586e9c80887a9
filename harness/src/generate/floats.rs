//! Floats. Only results that the specification settles are used again, so that few outputs are left open.

use rspirv::spirv::Op::*;
use rspirv::spirv::OpenclStd100Op::*;
use rspirv::spirv::{Decoration, FPRoundingMode};

use super::builder::{Builder, Value};
use super::mix::Production;
use crate::ir::{Scalar, Shape};

pub const PRODUCTIONS: [(u32, Production); 5] = [
    (8, exact),
    (3, inexact),
    (3, from_integer),
    (3, to_integer),
    (4, choice),
];

/// A callee has nowhere to store a float that goes unused.
fn shape(b: &mut Builder) -> Option<Shape> {
    b.body
        .is_kernel
        .then(|| b.mix.float.times(b.integer_shape().lanes))
}

fn exact(b: &mut Builder) -> Option<()> {
    let shape = shape(b)?;
    let x = b.operand(shape);
    let value = match b.random.u32(..6) {
        0 => b.op(FNegate, shape, &[x]),
        1 => {
            let (op, y) = (b.pick(&[FAdd, FSub]), b.operand_or_constant(shape));
            b.binary(op, x, y)
        }
        _ => {
            let function = b.pick(&[fabs, floor, ceil, trunc, round, rint, sign]);
            b.call(function, shape, &[x])
        }
    };
    b.keep(value)
}

fn inexact(b: &mut Builder) -> Option<()> {
    let shape = shape(b)?;
    let x = b.operand(shape);
    let choices = [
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
    let value = if b.chance(30) {
        let (op, y) = (b.pick(&[FMul, FDiv]), b.operand_or_constant(shape));
        b.binary(op, x, y)
    } else {
        let (function, arity) = b.pick(&choices);
        let operands: Vec<_> = [x]
            .into_iter()
            .chain((1..arity).map(|_| b.operand_or_constant(shape)))
            .collect();
        b.call(function, shape, &operands)
    };
    b.output(value)
}

fn round_at_random(b: &mut Builder, value: Value) {
    if b.chance(40) {
        let mode = b.pick(&[
            FPRoundingMode::RTE,
            FPRoundingMode::RTZ,
            FPRoundingMode::RTP,
            FPRoundingMode::RTN,
        ]);
        b.ir.decorate(value.id, Decoration::FPRoundingMode, [mode.into()]);
    }
}

fn from_integer(b: &mut Builder) -> Option<()> {
    let shape = shape(b)?;
    let (op, from) = (
        b.pick(&[ConvertSToF, ConvertUToF]),
        b.integer_shape().scalar.times(shape.lanes),
    );
    let operand = b.operand(from);
    let value = b.op(op, shape, &[operand]);
    round_at_random(b, value);
    b.keep(value)
}

fn to_integer(b: &mut Builder) -> Option<()> {
    let shape = shape(b)?;
    let (op, to, operand) = (
        b.pick(&[ConvertFToS, ConvertFToU]),
        b.integer_shape().scalar.times(shape.lanes),
        b.operand(shape),
    );
    let value = b.op(op, to, &[operand]);
    b.ir.decorate(value.id, Decoration::SaturatedConversion, []);
    round_at_random(b, value);
    b.keep(value)
}

fn choice(b: &mut Builder) -> Option<()> {
    let shape = shape(b)?;
    let (x, y) = (b.operand(shape), b.operand_or_constant(shape));
    let relations = [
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
    let (class, relation) = (
        b.pick(&[IsNan, IsInf, IsFinite, IsNormal]),
        b.pick(&relations),
    );
    let holds = if b.chance(20) {
        b.op(class, Scalar::Bool.times(shape.lanes), &[x])
    } else {
        b.relate(relation, x, y)
    };
    let integer = b.integer_shape().scalar.times(shape.lanes);
    let [yes, no] = if b.random.bool() {
        [x, y]
    } else {
        [
            b.operand_or_constant(integer),
            b.operand_or_constant(integer),
        ]
    };
    let value = b.op(Select, yes.shape, &[holds, yes, no]);
    b.keep(value)
}
