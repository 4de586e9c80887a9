//! The core instructions on floats.

use rspirv::spirv::{Decoration, FPFastMathMode as Fast, Op as Spv};

use super::types::Shape;
use super::{Attempt, Inst, Lowered, Lowerer};
use crate::float::{Class, FloatFlags, FloatOp, Format, Maths, Precision, Relations};
use crate::program::{Pure, Scalar, Slot, UndefReason};
use crate::spirv::Operand;

impl Lowerer<'_> {
    pub(super) fn floats(&mut self, inst: &Inst) -> Attempt {
        let unequal = Relations::EQUAL.not().or_unordered(false);
        let at_most = Relations {
            equal: true,
            ..Relations::LESS
        };
        let at_least = Relations {
            equal: true,
            ..Relations::GREATER
        };
        let unordered = Relations::NONE.or_unordered(true);
        let mut compare = |relations: Relations, unordered| {
            self.test::<2>(inst, FloatOp::Compare(relations.or_unordered(unordered)))
        };
        Ok(Some(match inst.op {
            Spv::FOrdEqual | Spv::FUnordEqual => {
                compare(Relations::EQUAL, inst.op == Spv::FUnordEqual)?
            }
            Spv::FOrdNotEqual | Spv::FUnordNotEqual | Spv::LessOrGreater => {
                compare(unequal, inst.op == Spv::FUnordNotEqual)?
            }
            Spv::FOrdLessThan | Spv::FUnordLessThan => {
                compare(Relations::LESS, inst.op == Spv::FUnordLessThan)?
            }
            Spv::FOrdGreaterThan | Spv::FUnordGreaterThan => {
                compare(Relations::GREATER, inst.op == Spv::FUnordGreaterThan)?
            }
            Spv::FOrdLessThanEqual | Spv::FUnordLessThanEqual => {
                compare(at_most, inst.op == Spv::FUnordLessThanEqual)?
            }
            Spv::FOrdGreaterThanEqual | Spv::FUnordGreaterThanEqual => {
                compare(at_least, inst.op == Spv::FUnordGreaterThanEqual)?
            }
            Spv::Ordered => compare(unordered.not(), false)?,
            Spv::Unordered => compare(unordered, true)?,
            Spv::IsNan => self.test::<1>(inst, FloatOp::Is(Class::Nan))?,
            Spv::IsInf => self.test::<1>(inst, FloatOp::Is(Class::Infinite))?,
            Spv::IsFinite => self.test::<1>(inst, FloatOp::Is(Class::Finite))?,
            Spv::IsNormal => self.test::<1>(inst, FloatOp::Is(Class::Normal))?,
            Spv::SignBitSet => self.test::<1>(inst, FloatOp::Is(Class::Negative))?,
            Spv::FAdd => self.on_floats::<2>(inst, FloatOp::Add)?,
            Spv::FSub => self.on_floats::<2>(inst, FloatOp::Sub)?,
            Spv::FMul => self.on_floats::<2>(inst, FloatOp::Mul)?,
            Spv::FDiv => self.on_floats::<2>(inst, FloatOp::Div)?,
            Spv::FNegate => self.on_floats::<1>(inst, FloatOp::Negate)?,
            Spv::FmaKHR => self.on_floats::<3>(inst, FloatOp::Fma)?,
            Spv::FRem | Spv::FMod => {
                let function = if inst.op == Spv::FRem {
                    Maths::Fmod
                } else {
                    Maths::FlooredMod
                };
                let shape = inst.ty.numeric()?;
                let format = shape.format()?;
                self.zip(inst, shape, |this, [a, b]| {
                    let rest = this.float(
                        inst,
                        FloatOp::Maths(function, Precision::Full),
                        format,
                        &[a, b],
                    );
                    let by_zero = this.relate(Relations::EQUAL, format, b, 0.0);
                    this.b
                        .make_undefined(rest, format.bits(), by_zero, UndefReason::ZeroRemainder)
                })?
            }
            Spv::VectorTimesScalar => {
                let shape = inst.ty.numeric()?;
                let (format, factor) = (shape.format()?, self.scalar(inst, 1, shape.scalar)?);
                self.zip(inst, shape, |this, [a]| {
                    this.float(inst, FloatOp::Mul, format, &[a, factor])
                })?
            }
            Spv::Dot => vec![self.geometric(inst, Maths::Dot, Precision::Full, 2)?],
            _ => return Ok(None),
        }))
    }

    pub(super) fn on_floats<const N: usize>(
        &mut self,
        inst: &Inst,
        op: FloatOp,
    ) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        let format = shape.format()?;
        self.zip(inst, shape, |this, operands: [Slot; N]| {
            this.float(inst, op, format, &operands)
        })
    }

    fn test<const N: usize>(&mut self, inst: &Inst, op: FloatOp) -> Lowered<Vec<Slot>> {
        let shape = self.lanes(inst, 0)?.shape;
        inst.returns(shape.of(Scalar::Bool))?;
        let format = shape.format()?;
        self.zip(inst, shape, |this, operands: [Slot; N]| {
            this.float(inst, op, format, &operands)
        })
    }

    /// A function from `count` vectors to one float.
    pub(super) fn geometric(
        &mut self,
        inst: &Inst,
        function: Maths,
        precision: Precision,
        count: usize,
    ) -> Lowered<Slot> {
        let shape = self.lanes(inst, 0)?.shape;
        inst.returns(Shape::one(shape.scalar))?;
        let vectors = (0..count)
            .map(|position| self.shaped(inst, position, shape))
            .collect::<Lowered<Vec<_>>>()?;
        Ok(self.float(
            inst,
            FloatOp::Maths(function, precision),
            shape.format()?,
            &vectors.concat(),
        ))
    }

    pub(super) fn relate(
        &mut self,
        relations: Relations,
        format: Format,
        value: Slot,
        constant: f64,
    ) -> Slot {
        let constant = self.b.constant(format.encode(constant));
        self.b
            .float(FloatOp::Compare(relations), format, &[value, constant])
    }

    /// One operation, with the freedoms and the promises of the instruction's fast-math flags.
    pub(super) fn float(
        &mut self,
        inst: &Inst,
        op: FloatOp,
        format: Format,
        operands: &[Slot],
    ) -> Slot {
        let fast_math = match inst.decorations.get(Decoration::FPFastMathMode) {
            Some(&[Operand::FPFastMathMode(fast_math)]) if fast_math.contains(Fast::FAST) => {
                Fast::all()
            }
            Some(&[Operand::FPFastMathMode(fast_math)]) => fast_math,
            _ => Fast::NONE,
        };
        let flags = FloatFlags {
            fuses: self.contracts || fast_math.contains(Fast::ALLOW_CONTRACT),
            any_zero: fast_math.contains(Fast::NSZ),
            reciprocal: fast_math.contains(Fast::ALLOW_RECIP),
            algebra: fast_math.intersects(Fast::ALLOW_REASSOC | Fast::ALLOW_TRANSFORM),
            keeps_denormals: false,
        };
        self.needs.f16 |= format == Format::F16;
        let result = self.b.pure(Pure::Float(op, format, flags), operands);
        let class = match (
            fast_math.contains(Fast::NOT_NAN),
            fast_math.contains(Fast::NOT_INF),
        ) {
            (false, false) => return result,
            (true, false) => Class::Nan,
            (false, true) => Class::Infinite,
            (true, true) => Class::Finite,
        };
        let floats = operands
            .iter()
            .enumerate()
            .filter(|&(position, _)| op.takes_float(position))
            .map(|(_, &slot)| (slot, format));
        let mut broken = self.b.constant(0);
        for (slot, format) in floats.chain(op.result_format(format).map(|format| (result, format)))
        {
            let is = self.b.float(FloatOp::Is(class), format, &[slot]);
            let is = if class == Class::Finite {
                self.b.not(is)
            } else {
                is
            };
            broken = self.b.either(broken, is);
        }
        self.b.make_undefined(
            result,
            op.result_bits(format),
            broken,
            UndefReason::NotFinite,
        )
    }
}
