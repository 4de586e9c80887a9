//! Productions that build vectors, take them apart and move their lanes.

use rspirv::spirv::Op::*;
use rspirv::spirv::OpenclStd100Op::{shuffle, shuffle2};

use super::builder::{Builder, WORD};
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Scalar, Shape, refs};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Vectors),
    productions: &[
        Production::new("insert-lanes", 2, insert_lanes),
        Production::new("access-lane", 3, access_lane),
        Production::new("constant-shuffle", 2, constant_shuffle),
        Production::new("dynamic-shuffle", 1, dynamic_shuffle),
        Production::new("bitcast", 2, bitcast),
    ],
};

const MAX_LANES: u32 = 16;

fn vector_shape(builder: &mut Builder) -> Shape {
    let shape = builder.integer_shape();
    if shape.is_vector() {
        shape
    } else {
        shape.scalar.with_lanes(builder.pick(&[2, 3, 4, 4, 8]))
    }
}

/// Replaces up to four neighbouring lanes of a vector.
fn insert_lanes(builder: &mut Builder) -> Option<()> {
    let shape = vector_shape(builder);
    let mut vector = builder.operand_or_constant(shape);
    let first = builder.random.u32(..shape.lanes);
    for lane in first..shape.lanes.min(first + 4) {
        let part = builder.operand(shape.scalar.with_lanes(1));
        let operands = vec![part.id.into(), vector.id.into(), lane.into()];
        vector = builder.emit(CompositeInsert, shape, operands);
    }
    builder.add_to_pool(vector);
    Some(())
}

/// Extracts a fixed lane, or extracts or replaces a computed one.
fn access_lane(builder: &mut Builder) -> Option<()> {
    let shape = vector_shape(builder);
    let scalar = shape.scalar.with_lanes(1);
    let vector = builder.operand(shape);
    let fixed_lane = builder.random.u32(..shape.lanes);

    let value = if builder.chance(60) {
        builder.extract(scalar, vector.id, fixed_lane)
    } else {
        let any = builder.operand(WORD);
        let lane = builder.binary_with_constant(UMod, any, shape.lanes.into());
        if builder.random.bool() {
            builder.op(VectorExtractDynamic, scalar, &[vector, lane])
        } else {
            let part = builder.operand(scalar);
            builder.op(VectorInsertDynamic, shape, &[vector, part, lane])
        }
    };
    builder.add_to_pool(value);
    Some(())
}

fn constant_shuffle(builder: &mut Builder) -> Option<()> {
    let shape = vector_shape(builder);
    let lanes = builder.pick(&[shape.lanes, shape.lanes, 2, 4]);
    let a = builder.operand(shape);
    let b = builder.operand_or_constant(shape);

    let mut operands = refs([a.id, b.id]);
    for _ in 0..lanes {
        operands.push(builder.random.u32(..2 * shape.lanes).into());
    }
    let value = builder.emit(VectorShuffle, shape.scalar.with_lanes(lanes), operands);
    builder.add_to_pool(value);
    Some(())
}

/// Calls a shuffle function, whose mask is a value. Those take no vectors of three.
fn dynamic_shuffle(builder: &mut Builder) -> Option<()> {
    let shape = vector_shape(builder);
    if shape.lanes == 3 {
        return None;
    }
    let (function, arity) = builder.pick(&[(shuffle, 2), (shuffle2, 3)]);
    let arguments: Vec<_> = (0..arity)
        .map(|_| builder.operand_or_constant(shape))
        .collect();
    let value = builder.library_call(function, shape, &arguments);
    builder.add_to_pool(value);
    Some(())
}

/// Reinterprets a value as lanes of another width.
fn bitcast(builder: &mut Builder) -> Option<()> {
    let shape = builder.integer_shape();
    let width = builder.pick(&[8, 16, 32, 64]);
    let lanes = shape.scalar.bits() * shape.lanes / width;
    if shape.lanes == 3 || width == shape.scalar.bits() || !(1..=MAX_LANES).contains(&lanes) {
        return None;
    }
    let operand = builder.operand(shape);
    let value = builder.op(Bitcast, Scalar::Int(width).with_lanes(lanes), &[operand]);
    builder.add_to_pool(value);
    Some(())
}
