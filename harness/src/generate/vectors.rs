//! Making vectors, taking them apart, and moving their lanes.

use rspirv::spirv::Op::*;
use rspirv::spirv::OpenclStd100Op::{shuffle, shuffle2};

use super::builder::{Builder, WORD};
use super::mix::Production;
use crate::ir::{Operand, Scalar, Shape, refs};

pub const PRODUCTIONS: [(u32, Production); 5] = [
    (2, build),
    (3, lane),
    (2, permute),
    (1, permute_by_value),
    (2, reinterpret),
];

fn vector_shape(b: &mut Builder) -> Shape {
    let shape = b.integer_shape();
    if shape.lanes > 1 {
        shape
    } else {
        shape.scalar.times(b.pick(&[2, 3, 4, 4, 8]))
    }
}

fn build(b: &mut Builder) -> Option<()> {
    let shape = vector_shape(b);
    let (mut value, first) = (b.operand_or_constant(shape), b.random.u32(..shape.lanes));
    for lane in first..shape.lanes.min(first + 4) {
        let part = b.operand(shape.scalar.times(1));
        value = b.with_operands(
            CompositeInsert,
            shape,
            vec![
                Operand::IdRef(part.id),
                Operand::IdRef(value.id),
                lane.into(),
            ],
        );
    }
    b.keep(value)
}

fn lane(b: &mut Builder) -> Option<()> {
    let shape = vector_shape(b);
    let (vector, scalar, lane) = (
        b.operand(shape),
        shape.scalar.times(1),
        b.random.u32(..shape.lanes),
    );
    if b.chance(60) {
        let value = b.extract(scalar, vector.id, lane);
        return b.keep(value);
    }
    let any = b.operand(WORD);
    let index = b.with_constant(UMod, any, shape.lanes.into());
    let value = if b.random.bool() {
        b.op(VectorExtractDynamic, scalar, &[vector, index])
    } else {
        let part = b.operand(scalar);
        b.op(VectorInsertDynamic, shape, &[vector, part, index])
    };
    b.keep(value)
}

fn permute(b: &mut Builder) -> Option<()> {
    let shape = vector_shape(b);
    let (lanes, mut operands) = (
        b.pick(&[shape.lanes, shape.lanes, 2, 4]),
        refs([b.operand(shape).id, b.operand_or_constant(shape).id]),
    );
    operands.extend((0..lanes).map(|_| Operand::from(b.random.u32(..2 * shape.lanes))));
    let value = b.with_operands(VectorShuffle, shape.scalar.times(lanes), operands);
    b.keep(value)
}

fn permute_by_value(b: &mut Builder) -> Option<()> {
    let shape = Some(vector_shape(b)).filter(|shape| shape.lanes != 3)?;
    let (function, count) = b.pick(&[(shuffle, 2), (shuffle2, 3)]);
    let operands: Vec<_> = (0..count).map(|_| b.operand_or_constant(shape)).collect();
    let value = b.call(function, shape, &operands);
    b.keep(value)
}

fn reinterpret(b: &mut Builder) -> Option<()> {
    let (shape, bits) = (b.integer_shape(), b.pick(&[8, 16, 32, 64]));
    let lanes = shape.scalar.bits() * shape.lanes / bits;
    (shape.lanes != 3 && bits != shape.scalar.bits() && (1..=16).contains(&lanes)).then_some(())?;
    let operand = b.operand(shape);
    let value = b.op(Bitcast, Scalar::Int(bits).times(lanes), &[operand]);
    b.keep(value)
}
