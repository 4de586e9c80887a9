//! Integer, bit and logical instructions.

use rspirv::spirv::{Decoration, Op as Spv};

use super::types::{Kind, Shape};
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::integer::{IntOp, all_ones};
use crate::program::{Scalar, Slot, Trap, UndefReason};

impl Lowerer<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Inst) -> Attempt {
        use IntOp::*;
        Ok(Some(match inst.op {
            Spv::IAdd => self.on_integers(inst, |this, bits, operands| {
                this.wrapping(inst, Add, bits, operands)
            })?,
            Spv::ISub => self.on_integers(inst, |this, bits, operands| {
                this.wrapping(inst, Sub, bits, operands)
            })?,
            Spv::IMul => self.on_integers(inst, |this, bits, operands| {
                this.wrapping(inst, Mul, bits, operands)
            })?,
            Spv::SNegate => self.on_integers(inst, |this, bits, [a]| {
                let zero = this.b.constant(0);
                this.wrapping(inst, Sub, bits, [zero, a])
            })?,
            Spv::UDiv => self.on_integers(inst, |this, bits, operands| {
                this.divide(UDiv, bits, operands)
            })?,
            Spv::SDiv => self.on_integers(inst, |this, bits, operands| {
                this.divide(SDiv, bits, operands)
            })?,
            Spv::UMod => self.on_integers(inst, |this, bits, operands| {
                this.divide(URem, bits, operands)
            })?,
            Spv::SRem => self.on_integers(inst, |this, bits, operands| {
                this.divide(SRem, bits, operands)
            })?,
            Spv::SMod => self.on_integers(inst, Self::floored_remainder)?,
            Spv::BitwiseAnd => self.plain::<2>(inst, And)?,
            Spv::BitwiseOr => self.plain::<2>(inst, Or)?,
            Spv::BitwiseXor => self.plain::<2>(inst, Xor)?,
            Spv::BitReverse => self.plain::<1>(inst, Reverse)?,
            Spv::Not => {
                self.on_integers(inst, |this, bits, [a]| this.b.with(Xor, bits, a, u64::MAX))?
            }
            Spv::BitCount => {
                let result = inst.ty.numeric()?;
                let base = self.with_len(inst, 0, result.len)?;
                let (from, _) = (base.shape.int_bits()?, result.int_bits()?);
                base.slots
                    .iter()
                    .map(|&slot| self.b.int(CountOnes, from, &[slot]))
                    .collect()
            }
            Spv::ShiftLeftLogical => self.shift(inst, Shl)?,
            Spv::ShiftRightLogical => self.shift(inst, Shr)?,
            Spv::ShiftRightArithmetic => self.shift(inst, Sar)?,
            Spv::BitFieldInsert | Spv::BitFieldSExtract | Spv::BitFieldUExtract => {
                self.bit_field(inst)?
            }
            Spv::IAddCarry | Spv::ISubBorrow | Spv::UMulExtended | Spv::SMulExtended => {
                self.two_results(inst)?
            }
            Spv::SDot
            | Spv::UDot
            | Spv::SUDot
            | Spv::SDotAccSat
            | Spv::UDotAccSat
            | Spv::SUDotAccSat => {
                vec![self.integer_dot(inst)?]
            }
            Spv::IEqual => self.compare(inst, Eq, [0, 1])?,
            Spv::INotEqual => self.compare(inst, Ne, [0, 1])?,
            Spv::ULessThan => self.compare(inst, ULt, [0, 1])?,
            Spv::ULessThanEqual => self.compare(inst, ULe, [0, 1])?,
            Spv::UGreaterThan => self.compare(inst, ULt, [1, 0])?,
            Spv::UGreaterThanEqual => self.compare(inst, ULe, [1, 0])?,
            Spv::SLessThan => self.compare(inst, SLt, [0, 1])?,
            Spv::SLessThanEqual => self.compare(inst, SLe, [0, 1])?,
            Spv::SGreaterThan => self.compare(inst, SLt, [1, 0])?,
            Spv::SGreaterThanEqual => self.compare(inst, SLe, [1, 0])?,
            Spv::LogicalEqual => self.logical(inst, Eq)?,
            Spv::LogicalNotEqual => self.logical(inst, Xor)?,
            Spv::LogicalAnd => self.logical(inst, And)?,
            Spv::LogicalOr => self.logical(inst, Or)?,
            Spv::LogicalNot => self.zip(inst, bools(inst)?, |this, [a]| this.b.not(a))?,
            Spv::Any | Spv::All => {
                inst.returns(Shape::one(Scalar::Bool))?;
                let shape = self.lanes(inst, 0)?.shape.of(Scalar::Bool);
                let (op, slots) = (
                    if inst.op == Spv::Any { Or } else { And },
                    self.shaped(inst, 0, shape)?,
                );
                slots
                    .iter()
                    .copied()
                    .reduce(|a, b| self.b.int(op, 1, &[a, b]))
                    .into_iter()
                    .collect()
            }
            Spv::AssumeTrueKHR => {
                let condition = self.scalar(inst, 0, Scalar::Bool)?;
                let broken = self.b.not(condition);
                self.b.trap(broken, Trap::FalseAssumption);
                Vec::new()
            }
            _ => return Ok(None),
        }))
    }

    /// For an instruction whose `N` operands have the type of its result, which is made of integers.
    pub(super) fn on_integers<const N: usize>(
        &mut self,
        inst: &Inst,
        mut each: impl FnMut(&mut Self, u32, [Slot; N]) -> Slot,
    ) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        let bits = shape.int_bits()?;
        self.zip(inst, shape, |this, operands| each(this, bits, operands))
    }

    pub(super) fn plain<const N: usize>(&mut self, inst: &Inst, op: IntOp) -> Lowered<Vec<Slot>> {
        self.on_integers(inst, |this, bits, operands: [Slot; N]| {
            this.b.int(op, bits, &operands)
        })
    }

    fn logical(&mut self, inst: &Inst, op: IntOp) -> Lowered<Vec<Slot>> {
        self.zip(inst, bools(inst)?, |this, operands: [Slot; 2]| {
            this.b.int(op, 1, &operands)
        })
    }

    fn compare(&mut self, inst: &Inst, op: IntOp, order: [usize; 2]) -> Lowered<Vec<Slot>> {
        let shape = self.lanes(inst, 0)?.shape;
        inst.returns(shape.of(Scalar::Bool))?;
        let bits = shape.int_bits()?;
        self.zip(inst, shape, |this, operands: [Slot; 2]| {
            this.b
                .int(op, bits, &order.map(|position| operands[position]))
        })
    }

    /// An addition, subtraction or multiplication, held to the promises in its decorations.
    fn wrapping(&mut self, inst: &Inst, op: IntOp, bits: u32, [a, b]: [Slot; 2]) -> Slot {
        let result = self.b.int(op, bits, &[a, b]);
        if inst.decorations.has(Decoration::NoSignedWrap) {
            let test = match op {
                IntOp::Add => IntOp::SAddOverflows,
                IntOp::Sub => IntOp::SSubOverflows,
                _ => IntOp::SMulOverflows,
            };
            let wraps = self.b.int(test, bits, &[a, b]);
            self.b.trap(wraps, Trap::SignedWrap);
        }
        if inst.decorations.has(Decoration::NoUnsignedWrap) {
            let wraps = match op {
                IntOp::Add => self.b.int(IntOp::ULt, bits, &[result, a]),
                IntOp::Sub => self.b.int(IntOp::ULt, bits, &[a, b]),
                _ => self.b.int(IntOp::UMulHigh, bits, &[a, b]),
            };
            self.b.trap(wraps, Trap::UnsignedWrap);
        }
        result
    }

    fn divide(&mut self, op: IntOp, bits: u32, [a, b]: [Slot; 2]) -> Slot {
        let by_zero = self.b.with(IntOp::Eq, bits, b, 0);
        self.b.trap(by_zero, Trap::DivisionByZero);
        let divisor = self.b.known(b);
        if matches!(op, IntOp::SDiv | IntOp::SRem)
            && divisor.is_none_or(|divisor| divisor == all_ones(bits))
        {
            let (least, minus_one) = (
                self.b.with(IntOp::Eq, bits, a, 1 << (bits - 1)),
                self.b.with(IntOp::Eq, bits, b, u64::MAX),
            );
            let overflows = self.b.both(least, minus_one);
            self.b.trap(overflows, Trap::DivisionOverflow);
        }
        match (op, divisor.filter(|divisor| divisor.is_power_of_two())) {
            (IntOp::UDiv, Some(divisor)) => {
                self.b
                    .with(IntOp::Shr, bits, a, divisor.trailing_zeros().into())
            }
            (IntOp::URem, Some(divisor)) => self.b.with(IntOp::And, bits, a, divisor - 1),
            _ => self.b.int(op, bits, &[a, b]),
        }
    }

    fn floored_remainder(&mut self, bits: u32, [a, b]: [Slot; 2]) -> Slot {
        let rest = self.divide(IntOp::SRem, bits, [a, b]);
        let signs = self.b.int(IntOp::Xor, bits, &[rest, b]);
        let (differ, is_left) = (
            self.b.with(IntOp::SLt, bits, signs, 0),
            self.b.with(IntOp::Ne, bits, rest, 0),
        );
        let (moves, moved) = (
            self.b.both(differ, is_left),
            self.b.int(IntOp::Add, bits, &[rest, b]),
        );
        self.b.select(bits, moves, moved, rest)
    }

    fn shift(&mut self, inst: &Inst, op: IntOp) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        let (bits, bases, counts) = (
            shape.int_bits()?,
            self.shaped(inst, 0, shape)?,
            self.with_len(inst, 1, shape.len)?,
        );
        counts.shape.int_bits()?;
        let promises = [
            (Decoration::NoSignedWrap, IntOp::Sar, Trap::SignedWrap),
            (Decoration::NoUnsignedWrap, IntOp::Shr, Trap::UnsignedWrap),
        ];
        let each = |(&base, &count)| {
            let (result, too_wide) = (
                self.b.int(op, bits, &[base, count]),
                self.b.at_least(count, bits.into()),
            );
            for (_, back, trap) in promises
                .into_iter()
                .filter(|(promise, ..)| op == IntOp::Shl && inst.decorations.has(*promise))
            {
                let restored = self.b.int(back, bits, &[result, count]);
                let (lost, fits) = (
                    self.b.int(IntOp::Ne, bits, &[restored, base]),
                    self.b.not(too_wide),
                );
                let wraps = self.b.both(lost, fits);
                self.b.trap(wraps, trap);
            }
            self.b
                .make_undefined(result, bits, too_wide, UndefReason::WideShift)
        };
        Ok(bases.iter().zip(counts.slots.iter()).map(each).collect())
    }

    fn bit_field(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        use IntOp::*;
        let bits = inst.ty.numeric()?.int_bits()?;
        let first = if inst.op == Spv::BitFieldInsert { 2 } else { 1 };
        let [offset, count] = [
            self.integer(inst, first)?.0,
            self.integer(inst, first + 1)?.0,
        ]
        .map(|slot| self.b.with(UMin, 64, slot, 65));
        let end = self.b.int(Add, 64, &[offset, count]);
        let too_wide = self.b.at_least(end, u64::from(bits) + 1);
        let [zero, ones, width] =
            [0, all_ones(bits), bits.into()].map(|value| self.b.constant(value));
        let (is_empty, spare) = (
            self.b.with(Eq, 64, count, 0),
            self.b.int(Sub, 64, &[width, count]),
        );
        let results = if inst.op == Spv::BitFieldInsert {
            let low = self.b.int(Shr, bits, &[ones, spare]);
            let field = self.b.int(Shl, bits, &[low, offset]);
            let field = self.b.select(bits, is_empty, zero, field);
            self.on_integers(inst, |this, bits, [base, insert]| {
                let insert = this.b.int(Shl, bits, &[insert, offset]);
                this.blend(bits, [base, insert, field])
            })?
        } else {
            let above = self.b.int(Sub, 64, &[width, end]);
            self.on_integers(inst, |this, bits, [base]| {
                let top = this.b.int(Shl, bits, &[base, above]);
                let field = this.b.int(
                    if inst.op == Spv::BitFieldSExtract {
                        Sar
                    } else {
                        Shr
                    },
                    bits,
                    &[top, spare],
                );
                this.b.select(bits, is_empty, zero, field)
            })?
        };
        Ok(results
            .into_iter()
            .map(|result| {
                self.b
                    .make_undefined(result, bits, too_wide, UndefReason::WideBitField)
            })
            .collect())
    }

    /// The bits of `b` where `mask` is set, and those of `a` elsewhere.
    pub(super) fn blend(&mut self, bits: u32, [a, b, mask]: [Slot; 3]) -> Slot {
        let rest = self.b.with(IntOp::Xor, bits, mask, u64::MAX);
        let parts = [[a, rest], [b, mask]].map(|operands| self.b.int(IntOp::And, bits, &operands));
        self.b.int(IntOp::Or, bits, &parts)
    }

    fn two_results(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let shape = match &inst.ty.kind {
            Kind::Struct { members, .. }
                if members.len() == 2 && members[0].ty.shape() == members[1].ty.shape() =>
            {
                members[0].ty.numeric()?
            }
            _ => {
                return Err(invalid(
                    "its result is a struct of two members of the operands' type",
                ));
            }
        };
        let bits = shape.int_bits()?;
        let mut highs = Vec::new();
        let mut lows = self.zip(inst, shape, |this, [a, b]| {
            let (low, high) = match inst.op {
                Spv::IAddCarry => (IntOp::Add, IntOp::ULt),
                Spv::ISubBorrow => (IntOp::Sub, IntOp::ULt),
                Spv::UMulExtended => (IntOp::Mul, IntOp::UMulHigh),
                _ => (IntOp::Mul, IntOp::SMulHigh),
            };
            let low = this.b.int(low, bits, &[a, b]);
            highs.push(this.b.int(
                high,
                bits,
                &[if inst.op == Spv::IAddCarry { low } else { a }, b],
            ));
            low
        })?;
        lows.append(&mut highs);
        Ok(lows)
    }

    fn integer_dot(&mut self, inst: &Inst) -> Lowered<Slot> {
        let bits = Shape::one(inst.ty.numeric()?.scalar).int_bits()?;
        let signed = [
            !matches!(inst.op, Spv::UDot | Spv::UDotAccSat),
            matches!(inst.op, Spv::SDot | Spv::SDotAccSat),
        ];
        let shape = self.lanes(inst, 0)?.shape;
        let mut factors = Vec::new();
        for (position, signed) in signed.into_iter().enumerate() {
            let slots = self.shaped(inst, position, shape)?;
            // A scalar is four packed bytes.
            let (slots, from) = if shape.len == 1 {
                (self.regroup(&slots, 32, 8), 8)
            } else {
                (slots.to_vec(), shape.int_bits()?)
            };
            factors.push(
                slots
                    .into_iter()
                    .map(|slot| self.b.resize(slot, from, bits, signed))
                    .collect::<Vec<_>>(),
            );
        }
        let mut sum = self.b.constant(0);
        for (&a, &b) in factors[0].iter().zip(&factors[1]) {
            let product = self.b.int(IntOp::Mul, bits, &[a, b]);
            sum = self.b.int(IntOp::Add, bits, &[sum, product]);
        }
        if matches!(inst.op, Spv::SDot | Spv::UDot | Spv::SUDot) {
            return Ok(sum);
        }
        let (accumulator, one) = (self.scalar(inst, 2, Scalar::Int(bits))?, self.b.constant(1));
        Ok(self.b.int(
            if signed[0] {
                IntOp::SMadSat
            } else {
                IntOp::UMadSat
            },
            bits,
            &[sum, one, accumulator],
        ))
    }
}

fn bools(inst: &Inst) -> Lowered<Shape> {
    let shape = inst.ty.numeric()?.of(Scalar::Bool);
    inst.returns(shape).map(|()| shape)
}
