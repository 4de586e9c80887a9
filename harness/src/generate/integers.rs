//! Productions for integer arithmetic, its library functions, and the idioms that optimisers look
//! for.

use rspirv::spirv::Op::{self, *};
use rspirv::spirv::OpenclStd100Op::{self, *};

use super::builder::{Builder, Value, pick};
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Scalar, Shape, refs};

pub const BASIC: Family = Family {
    knob: None,
    productions: &[
        Production::new("arithmetic", 6, arithmetic),
        Production::new("negate-or-invert", 3, negate_or_invert),
        Production::new("shift", 2, shift),
        Production::new("convert", 4, convert),
        Production::new("compare-and-select", 2, compare_and_select),
    ],
};

pub const SPECIAL: Family = Family {
    knob: Some(Knob::IntegerLibrary),
    productions: &[
        Production::new("library-function", 9, library_function),
        Production::new("division", 1, division),
        Production::new("multiply-24-bits", 1, multiply_24_bits),
        Production::new("upsample", 1, upsample),
        Production::new("extended-arithmetic", 1, extended_arithmetic),
        Production::new("funnel-shift", 2, funnel_shift),
        Production::new("multiply-add", 2, multiply_add),
        Production::new("carry-chain", 2, carry_chain),
        Production::new("saturating-arithmetic", 2, saturating_arithmetic),
    ],
};

const ARITHMETIC: [Op; 9] = [
    IAdd, IAdd, ISub, ISub, IMul, IMul, BitwiseAnd, BitwiseOr, BitwiseXor,
];
const COMPARISONS: [Op; 8] = [
    IEqual,
    INotEqual,
    ULessThan,
    ULessThanEqual,
    UGreaterThan,
    SLessThan,
    SGreaterThan,
    SGreaterThanEqual,
];
const UNARY_FUNCTIONS: [OpenclStd100Op; 5] = [s_abs, s_abs, clz, ctz, popcount];
const BINARY_FUNCTIONS: [OpenclStd100Op; 18] = [
    s_abs_diff, u_abs_diff, s_add_sat, u_add_sat, s_sub_sat, u_sub_sat, s_hadd, u_hadd, s_rhadd,
    u_rhadd, s_max, u_max, s_min, u_min, s_mul_hi, u_mul_hi, rotate, rotate,
];
const TERNARY_FUNCTIONS: [OpenclStd100Op; 8] = [
    s_mad_hi, u_mad_hi, s_mad_sat, u_mad_sat, bitselect, select, s_clamp, u_clamp,
];

impl Builder {
    /// Computes a Boolean with this many lanes, from one or more comparisons of integers.
    pub fn condition(&mut self, lanes: u32) -> Value {
        let shape = self.integer_shape_with(lanes);
        let a = self.operand(shape);
        let b = self.operand_or_constant(shape);
        let comparison = self.pick(&COMPARISONS);
        let first = self.compare(comparison, a, b);
        if self.chance(85) {
            return first;
        }

        let op = self.pick(&[LogicalAnd, LogicalOr, LogicalNotEqual, LogicalEqual]);
        let second = self.condition(lanes);
        self.binary(op, first, second)
    }

    /// Chooses an operand, at times under a [source modifier](Self::apply_source_modifier).
    fn modified_operand(&mut self, shape: Shape) -> Value {
        let value = self.operand(shape);
        if self.chance(20) {
            self.apply_source_modifier(value)
        } else {
            value
        }
    }

    /// Negates or inverts a value, which hardware folds into the instruction that reads the result.
    fn apply_source_modifier(&mut self, value: Value) -> Value {
        let zero = self.splat(value.shape, 0);
        match self.random.u32(..5) {
            0 => self.op(SNegate, value.shape, &[value]),
            1 | 2 => self.binary(ISub, zero, value),
            3 => self.binary_with_constant(BitwiseXor, value, u64::MAX),
            _ => self.op(Not, value.shape, &[value]),
        }
    }

    /// Chooses two integers of one type. The second may be a constant.
    fn operand_pair(&mut self) -> (Value, Value) {
        let shape = self.integer_shape();
        let a = self.modified_operand(shape);
        let b = if self.chance(30) {
            self.constant(shape)
        } else {
            self.modified_operand(shape)
        };
        (a, b)
    }

    /// Chooses a shift count below the type's width. A constant one is often whole bytes.
    fn shift_count(&mut self, shape: Shape) -> Value {
        let width = shape.scalar.bits();
        if self.random.bool() {
            let count = if self.random.bool() {
                self.random.u32(..width)
            } else {
                8 * self.random.u32(..width / 8)
            };
            return self.splat(shape, count.into());
        }
        let any = self.modified_operand(shape);
        self.binary_with_constant(BitwiseAnd, any, u64::from(width - 1))
    }
}

/// Returns the integer type of twice the width, if there is one.
fn widened(shape: Shape) -> Option<Shape> {
    match shape.scalar.bits() {
        64.. => None,
        width => Some(Scalar::Int(2 * width).with_lanes(shape.lanes)),
    }
}

fn arithmetic(builder: &mut Builder) -> Option<()> {
    let op = builder.pick(&ARITHMETIC);
    let (a, b) = builder.operand_pair();
    let value = if builder.chance(20) {
        builder.binary(op, b, a)
    } else {
        builder.binary(op, a, b)
    };
    builder.add_to_pool(value);
    Some(())
}

fn negate_or_invert(builder: &mut Builder) -> Option<()> {
    let shape = builder.integer_shape();
    let operand = builder.operand(shape);
    let value = builder.apply_source_modifier(operand);
    builder.add_to_pool(value);
    Some(())
}

fn shift(builder: &mut Builder) -> Option<()> {
    let op = builder.pick(&[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic]);
    let shape = builder.integer_shape();
    let base = builder.modified_operand(shape);
    let count = builder.shift_count(shape);
    let value = builder.binary(op, base, count);
    builder.add_to_pool(value);
    Some(())
}

/// Converts an integer to another width, at times with saturation.
fn convert(builder: &mut Builder) -> Option<()> {
    let shape = builder.integer_shape();
    let target = if builder.random.bool() {
        pick(&mut builder.random, &builder.mix.integers)
    } else {
        Scalar::Int(builder.pick(&[8, 16, 32, 64]))
    };
    if target == shape.scalar {
        return None;
    }

    let operand = builder.modified_operand(shape);
    let saturating_op = builder.pick(&[SatConvertSToU, SatConvertUToS]);
    let value = if builder.chance(10) {
        builder.op(saturating_op, target.with_lanes(shape.lanes), &[operand])
    } else {
        builder.resize(operand, target)
    };
    builder.add_to_pool(value);
    Some(())
}

fn compare_and_select(builder: &mut Builder) -> Option<()> {
    let (a, b) = builder.operand_pair();
    let comparison = builder.pick(&[ULessThan, UGreaterThan, SLessThan, SGreaterThan]);
    let true_bits = builder.pick(&[1, u64::MAX]);
    let operands = match builder.random.u32(..3) {
        // This is a minimum or a maximum.
        0 => [builder.compare(comparison, a, b), a, b],
        // This selects by an unrelated condition.
        1 => [builder.condition(a.shape.lanes), a, b],
        // This turns a Boolean into a number.
        _ => [
            builder.compare(comparison, a, b),
            builder.splat(a.shape, true_bits),
            builder.splat(a.shape, 0),
        ],
    };
    let value = builder.op(Select, a.shape, &operands);
    builder.add_to_pool(value);
    Some(())
}

fn library_function(builder: &mut Builder) -> Option<()> {
    let shape = builder.integer_shape();
    let (function, arity) = match builder.random.u32(..30) {
        0..5 => (builder.pick(&UNARY_FUNCTIONS), 1),
        5..22 => (builder.pick(&BINARY_FUNCTIONS), 2),
        _ => (builder.pick(&TERNARY_FUNCTIONS), 3),
    };

    let mut arguments = vec![builder.modified_operand(shape)];
    while arguments.len() < arity {
        arguments.push(if builder.chance(25) {
            builder.constant(shape)
        } else {
            builder.modified_operand(shape)
        });
    }
    // A clamp is undefined if its upper bound is below its lower one.
    if matches!(function, s_clamp | u_clamp) {
        let maximum = if function == s_clamp { s_max } else { u_max };
        arguments[2] = builder.library_call(maximum, shape, &arguments[1..]);
    }

    let value = builder.library_call(function, shape, &arguments);
    builder.add_to_pool(value);
    Some(())
}

fn division(builder: &mut Builder) -> Option<()> {
    let op = builder.pick(&[UDiv, UMod, SDiv, SRem, SMod]);
    let shape = builder.integer_shape();
    let dividend = builder.modified_operand(shape);
    let divisor = if builder.random.bool() {
        let mut bits = builder.pick(&[2_u64, 3, 5, 7, 8, 10, 16, 64, 100, 127]);
        if builder.chance(25) {
            bits = bits.wrapping_neg();
        }
        builder.splat(shape, bits)
    } else {
        // With bit 0 clear and bit 1 set, the divisor is neither 0 nor -1.
        let any = builder.operand(shape);
        let even = builder.binary_with_constant(BitwiseAnd, any, !1);
        builder.binary_with_constant(BitwiseOr, even, 2)
    };
    let value = builder.binary(op, dividend, divisor);
    builder.add_to_pool(value);
    Some(())
}

/// Calls `mul24` or `mad24`, on factors that have been shifted into 24 bits.
fn multiply_24_bits(builder: &mut Builder) -> Option<()> {
    let shape = Scalar::Int(32).with_lanes(builder.integer_shape().lanes);
    let is_signed = builder.random.bool();
    let shift_op = if is_signed {
        ShiftRightArithmetic
    } else {
        ShiftRightLogical
    };
    let [a, b] = std::array::from_fn(|_| {
        let any = builder.operand(shape);
        builder.binary_with_constant(shift_op, any, 32 - 24)
    });

    let value = if builder.random.bool() {
        let function = if is_signed { s_mul24 } else { u_mul24 };
        builder.library_call(function, shape, &[a, b])
    } else {
        let function = if is_signed { s_mad24 } else { u_mad24 };
        let addend = builder.modified_operand(shape);
        builder.library_call(function, shape, &[a, b, addend])
    };
    builder.add_to_pool(value);
    Some(())
}

/// Joins two integers into one of twice the width.
fn upsample(builder: &mut Builder) -> Option<()> {
    let shape = builder.integer_shape();
    let wide = widened(shape)?;
    let function = builder.pick(&[s_upsample, u_upsample]);
    let high = builder.modified_operand(shape);
    let low = builder.modified_operand(shape);
    let value = builder.library_call(function, wide, &[high, low]);
    builder.add_to_pool(value);
    Some(())
}

/// Adds an instruction that gives a struct of a low and a high part.
fn extended_arithmetic(builder: &mut Builder) -> Option<()> {
    // Runtimes differ in which of these they have at all, so they are kept rare.
    if !builder.chance(20) {
        return None;
    }
    let op = builder.pick(&[IAddCarry, ISubBorrow, UMulExtended, SMulExtended]);
    let (a, b) = builder.operand_pair();
    let part_type = builder.ir.shape_type(a.shape);
    let pair_type = builder.ir.declare(TypeStruct, None, refs([part_type; 2]));
    let pair = builder.emit_typed(op, pair_type, refs([a.id, b.id]));
    for index in 0..2 {
        let part = builder.extract(a.shape, pair, index);
        builder.add_to_pool(part);
    }
    Some(())
}

/// Joins two opposite shifts, of two values or of one. Of one value, that is a rotation.
fn funnel_shift(builder: &mut Builder) -> Option<()> {
    let shape = builder.integer_shape();
    let width = u64::from(shape.scalar.bits());
    let high = builder.modified_operand(shape);
    let low = if builder.random.bool() {
        high
    } else {
        builder.operand(shape)
    };

    let left_count;
    let right_count;
    if builder.chance(65) {
        let count = builder.random.u64(1..width);
        left_count = builder.splat(shape, count);
        right_count = builder.splat(shape, width - count);
    } else {
        left_count = builder.shift_count(shape);
        let zero = builder.splat(shape, 0);
        let negated = builder.binary(ISub, zero, left_count);
        right_count = builder.binary_with_constant(BitwiseAnd, negated, width - 1);
    }

    let join = builder.pick(&[BitwiseOr, BitwiseOr, IAdd, BitwiseXor]);
    let high = builder.binary(ShiftLeftLogical, high, left_count);
    let low = builder.binary(ShiftRightLogical, low, right_count);
    let value = builder.binary(join, high, low);
    builder.add_to_pool(value);
    Some(())
}

/// Adds to or subtracts from a product, whose factors may first be widened.
fn multiply_add(builder: &mut Builder) -> Option<()> {
    let (mut a, mut b) = builder.operand_pair();
    if let Some(wide) = widened(a.shape)
        && builder.chance(40)
    {
        a = builder.resize(a, wide.scalar);
        b = builder.resize(b, wide.scalar);
    }

    let op = builder.pick(&[IAdd, ISub]);
    let product = builder.binary(IMul, a, b);
    let other = builder.operand_or_constant(a.shape);
    let value = if builder.random.bool() {
        builder.binary(op, product, other)
    } else {
        builder.binary(op, other, product)
    };
    builder.add_to_pool(product);
    builder.add_to_pool(value);
    Some(())
}

/// Computes a wide sum or difference in two halves, with a comparison for the carry.
fn carry_chain(builder: &mut Builder) -> Option<()> {
    let op = builder.pick(&[IAdd, IAdd, ISub]);
    let (a, b) = builder.operand_pair();
    let shape = a.shape;
    let comparison = builder.pick(&[ULessThan, ULessThan, UGreaterThan, IEqual]);
    let low = builder.binary(op, a, b);

    let bound = if builder.chance(75) {
        a
    } else {
        builder.constant(shape)
    };
    let has_carry = builder.compare(comparison, low, bound);
    let one = builder.splat(shape, 1);
    let zero = builder.splat(shape, 0);
    let carry = builder.op(Select, shape, &[has_carry, one, zero]);

    let upper_half = builder.operand(shape);
    let high = builder.binary(op, upper_half, carry);
    builder.add_to_pool(low);
    builder.add_to_pool(high);
    Some(())
}

/// Widens two integers, computes with them, clamps the result and truncates it again.
fn saturating_arithmetic(builder: &mut Builder) -> Option<()> {
    let narrow = builder.integer_shape();
    let wide = widened(narrow)?;
    let is_signed = builder.random.bool();
    let op = builder.pick(&[IAdd, ISub, IMul]);
    let extension = if is_signed { SConvert } else { UConvert };
    let [a, b] = std::array::from_fn(|_| {
        let operand = builder.modified_operand(narrow);
        builder.op(extension, wide, &[operand])
    });
    let exact = builder.binary(op, a, b);

    let half_range = 1_u64 << (narrow.scalar.bits() - 1);
    let (min_bits, max_bits) = if is_signed {
        (half_range.wrapping_neg(), half_range - 1)
    } else {
        (0, 2 * half_range - 1)
    };
    let minimum = builder.splat(wide, min_bits);
    let maximum = builder.splat(wide, max_bits);
    let raised = builder.library_call(s_max, wide, &[exact, minimum]);
    let clamped = builder.library_call(s_min, wide, &[raised, maximum]);

    let value = builder.resize(clamped, narrow.scalar);
    builder.add_to_pool(value);
    Some(())
}
