//! Integer, bit and logical instructions. Shifts and bit fields continue in [`bits`](super::bits).

use rspirv::spirv::{Decoration, Op as Opcode};

use super::builder::{BOOL_BITS, Signedness};
use super::types::{Kind, Shape};
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::integer::{IntOp, all_ones};
use crate::program::{Scalar, Slot, Trap, UndefReason};

/// The order in which a comparison takes its operands. The machine has no "greater than".
#[derive(Clone, Copy)]
enum Order {
    AsGiven,
    Swapped,
}

impl Lowerer<'_> {
    pub(super) fn lower_arithmetic(&mut self, inst: &Inst) -> FamilyResult {
        use IntOp::*;
        use Order::{AsGiven, Swapped};

        let slots = match inst.op {
            Opcode::IAdd => self.wrapping_instruction(inst, Add)?,
            Opcode::ISub => self.wrapping_instruction(inst, Sub)?,
            Opcode::IMul => self.wrapping_instruction(inst, Mul)?,
            Opcode::SNegate => self.map_ints(inst, |this, bits, [a]| {
                let zero = this.builder.constant(0);
                this.wrapping(inst, Sub, bits, [zero, a])
            })?,
            Opcode::UDiv => self.division_instruction(inst, UDiv)?,
            Opcode::SDiv => self.division_instruction(inst, SDiv)?,
            Opcode::UMod => self.division_instruction(inst, URem)?,
            Opcode::SRem => self.division_instruction(inst, SRem)?,
            Opcode::SMod => self.map_ints(inst, Self::floored_remainder)?,
            Opcode::IAddCarry => self.extended_arithmetic(inst, Add, ULt)?,
            Opcode::ISubBorrow => self.extended_arithmetic(inst, Sub, ULt)?,
            Opcode::UMulExtended => self.extended_arithmetic(inst, Mul, UMulHigh)?,
            Opcode::SMulExtended => self.extended_arithmetic(inst, Mul, SMulHigh)?,
            Opcode::SDot
            | Opcode::UDot
            | Opcode::SUDot
            | Opcode::SDotAccSat
            | Opcode::UDotAccSat
            | Opcode::SUDotAccSat => vec![self.integer_dot(inst)?],

            Opcode::BitwiseAnd => self.int_instruction::<2>(inst, And)?,
            Opcode::BitwiseOr => self.int_instruction::<2>(inst, Or)?,
            Opcode::BitwiseXor => self.int_instruction::<2>(inst, Xor)?,
            Opcode::BitReverse => self.int_instruction::<1>(inst, Reverse)?,
            Opcode::Not => self.map_ints(inst, |this, bits, [a]| {
                this.builder.int_imm(Xor, bits, a, u64::MAX)
            })?,
            Opcode::BitCount => self.bit_count(inst)?,
            Opcode::ShiftLeftLogical => self.shift(inst, Shl)?,
            Opcode::ShiftRightLogical => self.shift(inst, Shr)?,
            Opcode::ShiftRightArithmetic => self.shift(inst, Sar)?,
            Opcode::BitFieldInsert => self.bit_field_insert(inst)?,
            Opcode::BitFieldSExtract => self.bit_field_extract(inst, Sar)?,
            Opcode::BitFieldUExtract => self.bit_field_extract(inst, Shr)?,

            Opcode::IEqual => self.compare_ints(inst, Eq, AsGiven)?,
            Opcode::INotEqual => self.compare_ints(inst, Ne, AsGiven)?,
            Opcode::ULessThan => self.compare_ints(inst, ULt, AsGiven)?,
            Opcode::ULessThanEqual => self.compare_ints(inst, ULe, AsGiven)?,
            Opcode::UGreaterThan => self.compare_ints(inst, ULt, Swapped)?,
            Opcode::UGreaterThanEqual => self.compare_ints(inst, ULe, Swapped)?,
            Opcode::SLessThan => self.compare_ints(inst, SLt, AsGiven)?,
            Opcode::SLessThanEqual => self.compare_ints(inst, SLe, AsGiven)?,
            Opcode::SGreaterThan => self.compare_ints(inst, SLt, Swapped)?,
            Opcode::SGreaterThanEqual => self.compare_ints(inst, SLe, Swapped)?,

            Opcode::LogicalEqual => self.logical_instruction(inst, Eq)?,
            Opcode::LogicalNotEqual => self.logical_instruction(inst, Xor)?,
            Opcode::LogicalAnd => self.logical_instruction(inst, And)?,
            Opcode::LogicalOr => self.logical_instruction(inst, Or)?,
            Opcode::LogicalNot => {
                let shape = bool_result_shape(inst)?;
                self.map_components(inst, shape, |this, [a]| this.builder.not(a))?
            }
            Opcode::Any => vec![self.reduce_bools(inst, Or)?],
            Opcode::All => vec![self.reduce_bools(inst, And)?],
            Opcode::AssumeTrueKHR => {
                let condition = self.scalar_operand(inst, 0, Scalar::Bool)?;
                let is_false = self.builder.not(condition);
                self.builder.trap(is_false, Trap::FalseAssumption);
                Vec::new()
            }
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Calls `lower` on each component of the first `N` operands, together with its width. The
    /// operands must have the type of the result, which must be made of integers.
    pub(super) fn map_ints<const N: usize>(
        &mut self,
        inst: &Inst,
        mut lower: impl FnMut(&mut Self, u32, [Slot; N]) -> Slot,
    ) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let bits = shape.int_bits()?;
        self.map_components(inst, shape, |this, operands| lower(this, bits, operands))
    }

    /// Lowers an instruction that is just `op` on each component of its `N` operands.
    pub(super) fn int_instruction<const N: usize>(
        &mut self,
        inst: &Inst,
        op: IntOp,
    ) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, operands: [Slot; N]| {
            this.builder.int(op, bits, &operands)
        })
    }

    fn logical_instruction(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Vec<Slot>> {
        let shape = bool_result_shape(inst)?;
        self.map_components(inst, shape, |this, [a, b]| {
            this.builder.int(op, BOOL_BITS, &[a, b])
        })
    }

    /// Combines the components of a vector of bools with `op`.
    fn reduce_bools(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Slot> {
        inst.require_result(Shape::BOOL)?;
        let components = self.components_of(inst, 0, Scalar::Bool)?;
        let mut result = components[0];
        for &component in &components[1..] {
            result = self.builder.int(op, BOOL_BITS, &[result, component]);
        }
        Ok(result)
    }

    fn compare_ints(&mut self, inst: &Inst, op: IntOp, order: Order) -> LowerResult<Vec<Slot>> {
        let shape = self.operand_shape(inst, 0)?;
        inst.require_result(shape.with_scalar(Scalar::Bool))?;
        let bits = shape.int_bits()?;
        self.map_components(inst, shape, |this, [a, b]| match order {
            Order::AsGiven => this.builder.int(op, bits, &[a, b]),
            Order::Swapped => this.builder.int(op, bits, &[b, a]),
        })
    }

    fn wrapping_instruction(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, operands| {
            this.wrapping(inst, op, bits, operands)
        })
    }

    /// Emits an addition, a subtraction or a multiplication, with a trap for each kind of overflow
    /// that the instruction's decorations rule out.
    fn wrapping(&mut self, inst: &Inst, op: IntOp, bits: u32, [a, b]: [Slot; 2]) -> Slot {
        let result = self.builder.int(op, bits, &[a, b]);
        if inst.decorations.has(Decoration::NoSignedWrap) {
            let test = match op {
                IntOp::Add => IntOp::SAddOverflows,
                IntOp::Sub => IntOp::SSubOverflows,
                _ => IntOp::SMulOverflows,
            };
            let wraps = self.builder.int(test, bits, &[a, b]);
            self.builder.trap(wraps, Trap::SignedWrap);
        }
        if inst.decorations.has(Decoration::NoUnsignedWrap) {
            let wraps = match op {
                IntOp::Add => self.builder.int(IntOp::ULt, bits, &[result, a]),
                IntOp::Sub => self.builder.int(IntOp::ULt, bits, &[a, b]),
                _ => self.builder.int(IntOp::UMulHigh, bits, &[a, b]),
            };
            self.builder.trap(wraps, Trap::UnsignedWrap);
        }
        result
    }

    fn division_instruction(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, operands| this.divide(op, bits, operands))
    }

    /// Emits a division or a remainder, with traps for a zero divisor and for signed overflow.
    fn divide(&mut self, op: IntOp, bits: u32, [a, b]: [Slot; 2]) -> Slot {
        let builder = &mut self.builder;
        let is_by_zero = builder.int_imm(IntOp::Eq, bits, b, 0);
        builder.trap(is_by_zero, Trap::DivisionByZero);

        let divisor = builder.as_constant(b);
        let minus_one = all_ones(bits);
        let is_signed = matches!(op, IntOp::SDiv | IntOp::SRem);
        if is_signed && divisor.is_none_or(|divisor| divisor == minus_one) {
            let is_minimum = builder.int_imm(IntOp::Eq, bits, a, 1 << (bits - 1));
            let is_by_minus_one = builder.int_imm(IntOp::Eq, bits, b, minus_one);
            let overflows = builder.and(is_minimum, is_by_minus_one);
            builder.trap(overflows, Trap::DivisionOverflow);
        }

        // An unsigned division by a power of two is done with a cheaper shift or mask.
        match (op, divisor.filter(|divisor| divisor.is_power_of_two())) {
            (IntOp::UDiv, Some(divisor)) => {
                builder.int_imm(IntOp::Shr, bits, a, divisor.trailing_zeros().into())
            }
            (IntOp::URem, Some(divisor)) => builder.int_imm(IntOp::And, bits, a, divisor - 1),
            _ => builder.int(op, bits, &[a, b]),
        }
    }

    /// Emits the remainder that has the sign of the divisor.
    fn floored_remainder(&mut self, bits: u32, [a, b]: [Slot; 2]) -> Slot {
        let remainder = self.divide(IntOp::SRem, bits, [a, b]);
        let builder = &mut self.builder;
        let signs = builder.int(IntOp::Xor, bits, &[remainder, b]);
        let signs_differ = builder.int_imm(IntOp::SLt, bits, signs, 0);
        let is_non_zero = builder.int_imm(IntOp::Ne, bits, remainder, 0);
        let needs_adjusting = builder.and(signs_differ, is_non_zero);
        let adjusted = builder.int(IntOp::Add, bits, &[remainder, b]);
        builder.select(bits, needs_adjusting, adjusted, remainder)
    }

    /// Lowers an instruction whose result is a struct of a low part, and of a carry, a borrow or a
    /// high part.
    fn extended_arithmetic(
        &mut self,
        inst: &Inst,
        low_op: IntOp,
        high_op: IntOp,
    ) -> LowerResult<Vec<Slot>> {
        let shape = if let Kind::Struct { members, .. } = &inst.ty.kind
            && let [low, high] = &members[..]
            && low.ty.as_shape() == high.ty.as_shape()
        {
            low.ty.shape()?
        } else {
            return Err(invalid(
                "its result is a struct of two members of the operands' type",
            ));
        };
        let bits = shape.int_bits()?;

        let mut highs = Vec::new();
        let lows = self.map_components(inst, shape, |this, [a, b]| {
            let low = this.builder.int(low_op, bits, &[a, b]);
            // An addition has carried if its sum is less than an operand.
            let high_operands = if low_op == IntOp::Add {
                [low, b]
            } else {
                [a, b]
            };
            highs.push(this.builder.int(high_op, bits, &high_operands));
            low
        })?;
        Ok([lows, highs].concat())
    }

    fn integer_dot(&mut self, inst: &Inst) -> LowerResult<Slot> {
        use Signedness::{Signed, Unsigned};

        let bits = Shape::single(inst.ty.shape()?.scalar).int_bits()?;
        let (a_signedness, b_signedness) = match inst.op {
            Opcode::SDot | Opcode::SDotAccSat => (Signed, Signed),
            Opcode::UDot | Opcode::UDotAccSat => (Unsigned, Unsigned),
            _ => (Signed, Unsigned),
        };
        let a_factors = self.dot_factors(inst, 0, bits, a_signedness)?;
        let b_factors = self.dot_factors(inst, 1, bits, b_signedness)?;

        let saturates = !matches!(inst.op, Opcode::SDot | Opcode::UDot | Opcode::SUDot);

        let builder = &mut self.builder;
        let mut sum = builder.constant(0);
        let mut overflows = builder.constant(0);
        for (a, b) in a_factors.into_iter().zip(b_factors) {
            let product = builder.int(IntOp::Mul, bits, &[a, b]);
            let next = builder.int(IntOp::Add, bits, &[sum, product]);
            if saturates {
                let (in_product, in_sum) = match a_signedness {
                    Signed => (
                        builder.int(IntOp::SMulOverflows, bits, &[a, b]),
                        builder.int(IntOp::SAddOverflows, bits, &[sum, product]),
                    ),
                    Unsigned => {
                        let high = builder.int(IntOp::UMulHigh, bits, &[a, b]);
                        (
                            builder.at_least(high, 1),
                            builder.int(IntOp::ULt, bits, &[next, sum]),
                        )
                    }
                };
                let in_either = builder.or(in_product, in_sum);
                overflows = builder.or(overflows, in_either);
            }
            sum = next;
        }
        if !saturates {
            return Ok(sum);
        }
        let sum = builder.make_undefined(sum, bits, overflows, UndefReason::DotOverflow);

        // The saturating addition is done as `sum * 1 + accumulator`.
        let accumulator = self.scalar_operand(inst, 2, Scalar::Int(bits))?;
        let one = self.builder.constant(1);
        let mad = match a_signedness {
            Signed => IntOp::SMadSat,
            Unsigned => IntOp::UMadSat,
        };
        Ok(self.builder.int(mad, bits, &[sum, one, accumulator]))
    }

    /// Returns the components of one operand of a dot product, resized to `bits`.
    fn dot_factors(
        &mut self,
        inst: &Inst,
        position: usize,
        bits: u32,
        signedness: Signedness,
    ) -> LowerResult<Vec<Slot>> {
        let shape = self.operand_shape(inst, 0)?;
        let slots = self.operand_of_shape(inst, position, shape)?;
        // A scalar operand holds four packed bytes.
        let (mut factors, factor_bits) = if shape.len == 1 {
            (self.repack(&slots, 32, 8), 8)
        } else {
            (slots.to_vec(), shape.int_bits()?)
        };
        for factor in &mut factors {
            *factor = self.builder.resize(*factor, factor_bits, bits, signedness);
        }
        Ok(factors)
    }
}

/// Returns the shape of a result that must be made of bools.
fn bool_result_shape(inst: &Inst) -> LowerResult<Shape> {
    let shape = inst.ty.shape()?.with_scalar(Scalar::Bool);
    inst.require_result(shape)?;
    Ok(shape)
}
