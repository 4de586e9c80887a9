//! Integer arithmetic, its built-ins, and the idioms that optimisers look for.

use rspirv::spirv::Op::*;
use rspirv::spirv::OpenclStd100Op::*;

use super::builder::{Builder, Value};
use super::mix::{Production, pick};
use crate::ir::{Scalar, Shape, refs};

pub const PLAIN: [(u32, Production); 5] = [
    (6, arithmetic),
    (3, unary),
    (2, shift),
    (4, resize),
    (2, choice),
];
pub const SPECIAL: [(u32, Production); 9] = [
    (9, built_in),
    (1, division),
    (1, narrow_product),
    (1, upsample),
    (1, two_results),
    (2, funnel),
    (2, multiply_add),
    (2, carry),
    (2, saturate),
];

impl Builder {
    pub fn condition(&mut self, lanes: u32) -> Value {
        let shape = self.integer_shape().scalar.times(lanes);
        let (a, b) = (self.operand(shape), self.operand_or_constant(shape));
        let op = self.pick(&[
            IEqual,
            INotEqual,
            ULessThan,
            ULessThanEqual,
            UGreaterThan,
            SLessThan,
            SGreaterThan,
            SGreaterThanEqual,
        ]);
        let holds = self.relate(op, a, b);
        if self.chance(85) {
            return holds;
        }
        let (op, other) = (
            self.pick(&[LogicalAnd, LogicalOr, LogicalNotEqual, LogicalEqual]),
            self.condition(lanes),
        );
        self.binary(op, holds, other)
    }

    /// An operand, at times under one of the operations that hardware folds into its reader.
    fn modified(&mut self, shape: Shape) -> Value {
        let value = self.operand(shape);
        if self.chance(20) {
            self.unary(value)
        } else {
            value
        }
    }

    fn unary(&mut self, value: Value) -> Value {
        let zero = self.splat(value.shape, 0);
        match self.random.u32(..5) {
            0 => self.op(SNegate, value.shape, &[value]),
            1 | 2 => self.binary(ISub, zero, value),
            3 => self.with_constant(BitwiseXor, value, u64::MAX),
            _ => self.op(Not, value.shape, &[value]),
        }
    }

    fn two(&mut self) -> (Value, Value) {
        let shape = self.integer_shape();
        (
            self.modified(shape),
            if self.chance(30) {
                self.constant(shape)
            } else {
                self.modified(shape)
            },
        )
    }

    /// Less than the width.
    fn count(&mut self, shape: Shape) -> Value {
        if self.random.bool() {
            let count = if self.random.bool() {
                self.random.u32(..shape.scalar.bits())
            } else {
                8 * self.random.u32(..shape.scalar.bits() / 8)
            };
            return self.splat(shape, count.into());
        }
        let count = self.modified(shape);
        self.with_constant(BitwiseAnd, count, u64::from(shape.scalar.bits() - 1))
    }
}

fn arithmetic(b: &mut Builder) -> Option<()> {
    let (op, (x, y)) = (
        b.pick(&[
            IAdd, IAdd, ISub, ISub, IMul, IMul, BitwiseAnd, BitwiseOr, BitwiseXor,
        ]),
        b.two(),
    );
    let value = if b.chance(20) {
        b.binary(op, y, x)
    } else {
        b.binary(op, x, y)
    };
    b.keep(value)
}

fn unary(b: &mut Builder) -> Option<()> {
    let shape = b.integer_shape();
    let operand = b.operand(shape);
    let value = b.unary(operand);
    b.keep(value)
}

fn shift(b: &mut Builder) -> Option<()> {
    let (op, shape) = (
        b.pick(&[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic]),
        b.integer_shape(),
    );
    let (base, count) = (b.modified(shape), b.count(shape));
    let value = b.binary(op, base, count);
    b.keep(value)
}

fn resize(b: &mut Builder) -> Option<()> {
    let shape = b.integer_shape();
    let to = if b.random.bool() {
        pick(&mut b.random, &b.mix.integers)
    } else {
        Scalar::Int(b.pick(&[8, 16, 32, 64]))
    };
    (to != shape.scalar).then_some(())?;
    let operand = b.modified(shape);
    let op = b.pick(&[SatConvertSToU, SatConvertUToS]);
    let value = if b.chance(10) {
        b.op(op, to.times(shape.lanes), &[operand])
    } else {
        b.resized(operand, to)
    };
    b.keep(value)
}

/// A plain one, a minimum or a maximum, or a flag as a number.
fn choice(b: &mut Builder) -> Option<()> {
    let (x, y) = b.two();
    let (op, flag) = (
        b.pick(&[ULessThan, UGreaterThan, SLessThan, SGreaterThan]),
        b.pick(&[1, u64::MAX]),
    );
    let operands = match b.random.u32(..3) {
        0 => [b.relate(op, x, y), x, y],
        1 => [b.condition(x.shape.lanes), x, y],
        _ => [
            b.relate(op, x, y),
            b.splat(x.shape, flag),
            b.splat(x.shape, 0),
        ],
    };
    let value = b.op(Select, x.shape, &operands);
    b.keep(value)
}

fn built_in(b: &mut Builder) -> Option<()> {
    let of_two = [
        s_abs_diff, u_abs_diff, s_add_sat, u_add_sat, s_sub_sat, u_sub_sat, s_hadd, u_hadd,
        s_rhadd, u_rhadd, s_max, u_max, s_min, u_min, s_mul_hi, u_mul_hi, rotate, rotate,
    ];
    let shape = b.integer_shape();
    let (function, arity) = match b.random.u32(..30) {
        0..5 => (b.pick(&[s_abs, s_abs, clz, ctz, popcount]), 1),
        5..22 => (b.pick(&of_two), 2),
        _ => (
            b.pick(&[
                s_mad_hi, u_mad_hi, s_mad_sat, u_mad_sat, bitselect, select, s_clamp, u_clamp,
            ]),
            3,
        ),
    };
    let mut operands: Vec<_> = (0..arity)
        .map(|position| {
            if position > 0 && b.chance(25) {
                b.constant(shape)
            } else {
                b.modified(shape)
            }
        })
        .collect();
    if let s_clamp | u_clamp = function {
        operands[2] = b.call(
            if function == s_clamp { s_max } else { u_max },
            shape,
            &operands[1..],
        );
    }
    let value = b.call(function, shape, &operands);
    b.keep(value)
}

fn division(b: &mut Builder) -> Option<()> {
    let (op, shape) = (b.pick(&[UDiv, UMod, SDiv, SRem, SMod]), b.integer_shape());
    let dividend = b.modified(shape);
    let divisor = if b.random.bool() {
        let magnitude = b.pick(&[2_u64, 3, 5, 7, 8, 10, 16, 64, 100, 127]);
        let bits = if b.chance(25) {
            magnitude.wrapping_neg()
        } else {
            magnitude
        };
        b.splat(shape, bits)
    } else {
        // Neither 0 nor -1.
        let any = b.operand(shape);
        let even = b.with_constant(BitwiseAnd, any, !1);
        b.with_constant(BitwiseOr, even, 2)
    };
    let value = b.binary(op, dividend, divisor);
    b.keep(value)
}

fn narrow_product(b: &mut Builder) -> Option<()> {
    let (shape, is_signed) = (
        Scalar::Int(32).times(b.integer_shape().lanes),
        b.random.bool(),
    );
    let [x, y] = [(); 2].map(|()| {
        let wide = b.operand(shape);
        b.with_constant(
            if is_signed {
                ShiftRightArithmetic
            } else {
                ShiftRightLogical
            },
            wide,
            8,
        )
    });
    let value = if b.random.bool() {
        b.call(if is_signed { s_mul24 } else { u_mul24 }, shape, &[x, y])
    } else {
        let addend = b.modified(shape);
        b.call(
            if is_signed { s_mad24 } else { u_mad24 },
            shape,
            &[x, y, addend],
        )
    };
    b.keep(value)
}

fn upsample(b: &mut Builder) -> Option<()> {
    let wide = doubled(b.integer_shape())?;
    let shape = Scalar::Int(wide.scalar.bits() / 2).times(wide.lanes);
    let (function, halves) = (
        b.pick(&[s_upsample, u_upsample]),
        [b.modified(shape), b.modified(shape)],
    );
    let value = b.call(function, wide, &halves);
    b.keep(value)
}

fn doubled(shape: Shape) -> Option<Shape> {
    (shape.scalar.bits() < 64).then(|| Scalar::Int(2 * shape.scalar.bits()).times(shape.lanes))
}

fn two_results(b: &mut Builder) -> Option<()> {
    // Runtimes differ in which of these they have at all, so they are kept rare.
    b.chance(20).then_some(())?;
    let (op, (x, y)) = (
        b.pick(&[IAddCarry, ISubBorrow, UMulExtended, SMulExtended]),
        b.two(),
    );
    let part = b.ir.ty(x.shape);
    let pair = b.ir.declare(TypeStruct, None, refs([part, part]));
    let both = b.typed(op, pair, refs([x.id, y.id]));
    (0..2).try_for_each(|index| {
        let value = b.extract(x.shape, both, index);
        b.keep(value)
    })
}

/// Bits from two values, or from one twice.
fn funnel(b: &mut Builder) -> Option<()> {
    let shape = b.integer_shape();
    let (high, width) = (b.modified(shape), u64::from(shape.scalar.bits()));
    let low = if b.random.bool() {
        high
    } else {
        b.operand(shape)
    };
    let (left, right) = if b.chance(65) {
        let count = b.random.u64(1..width);
        (b.splat(shape, count), b.splat(shape, width - count))
    } else {
        let (count, zero) = (b.count(shape), b.splat(shape, 0));
        let negated = b.binary(ISub, zero, count);
        (count, b.with_constant(BitwiseAnd, negated, width - 1))
    };
    let (op, high, low) = (
        b.pick(&[BitwiseOr, BitwiseOr, IAdd, BitwiseXor]),
        b.binary(ShiftLeftLogical, high, left),
        b.binary(ShiftRightLogical, low, right),
    );
    let value = b.binary(op, high, low);
    b.keep(value)
}

fn multiply_add(b: &mut Builder) -> Option<()> {
    let (mut x, mut y) = b.two();
    if let Some(wide) = doubled(x.shape).filter(|_| b.chance(40)) {
        (x, y) = (b.resized(x, wide.scalar), b.resized(y, wide.scalar));
    }
    let (op, product, other) = (
        b.pick(&[IAdd, ISub]),
        b.binary(IMul, x, y),
        b.operand_or_constant(x.shape),
    );
    let value = if b.random.bool() {
        b.binary(op, product, other)
    } else {
        b.binary(op, other, product)
    };
    b.keep(product);
    b.keep(value)
}

/// One half of a wider sum or difference.
fn carry(b: &mut Builder) -> Option<()> {
    let (op, (x, y)) = (b.pick(&[IAdd, IAdd, ISub]), b.two());
    let (test, low) = (
        b.pick(&[ULessThan, ULessThan, UGreaterThan, IEqual]),
        b.binary(op, x, y),
    );
    let other = if b.chance(75) { x } else { b.constant(x.shape) };
    let operands = [
        b.relate(test, low, other),
        b.splat(x.shape, 1),
        b.splat(x.shape, 0),
    ];
    let (flag, rest) = (b.op(Select, x.shape, &operands), b.operand(x.shape));
    let high = b.binary(op, rest, flag);
    b.keep(low);
    b.keep(high)
}

/// Widened, computed, clamped and cut back.
fn saturate(b: &mut Builder) -> Option<()> {
    let narrow = b.integer_shape();
    let (wide, is_signed, op) = (
        doubled(narrow)?,
        b.random.bool(),
        b.pick(&[IAdd, ISub, IMul]),
    );
    let [x, y] = [(); 2].map(|()| {
        let operand = b.modified(narrow);
        b.op(
            if is_signed { SConvert } else { UConvert },
            wide,
            &[operand],
        )
    });
    let (exact, half) = (b.binary(op, x, y), 1_u64 << (narrow.scalar.bits() - 1));
    let [least, most] = if is_signed {
        [half.wrapping_neg(), half - 1]
    } else {
        [0, 2 * half - 1]
    }
    .map(|bound| b.splat(wide, bound));
    let raised = b.call(s_max, wide, &[exact, least]);
    let clamped = b.call(s_min, wide, &[raised, most]);
    let value = b.resized(clamped, narrow.scalar);
    b.keep(value)
}
