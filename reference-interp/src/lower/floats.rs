//! The core instructions on floats, and the fast-math flags that apply to every float operation.

use rspirv::spirv::{Decoration, FPFastMathMode as FastMath, Op as Opcode};

use super::types::Shape;
use super::{FamilyResult, Inst, LowerResult, Lowerer};
use crate::float::{Class, FloatFlags, FloatOp, Format, Maths, Precision, Relations};
use crate::program::{Pure, Scalar, Slot, UndefReason};
use crate::spirv::Operand;

impl Lowerer<'_> {
    pub(super) fn lower_float(&mut self, inst: &Inst) -> FamilyResult {
        if let Some(relations) = comparison_relations(inst.op) {
            return self
                .float_predicate::<2>(inst, FloatOp::Compare(relations))
                .map(Some);
        }
        let slots = match inst.op {
            Opcode::IsNan => self.classify(inst, Class::Nan)?,
            Opcode::IsInf => self.classify(inst, Class::Infinite)?,
            Opcode::IsFinite => self.classify(inst, Class::Finite)?,
            Opcode::IsNormal => self.classify(inst, Class::Normal)?,
            Opcode::SignBitSet => self.classify(inst, Class::Negative)?,

            Opcode::FAdd => self.float_instruction::<2>(inst, FloatOp::Add)?,
            Opcode::FSub => self.float_instruction::<2>(inst, FloatOp::Sub)?,
            Opcode::FMul => self.float_instruction::<2>(inst, FloatOp::Mul)?,
            Opcode::FDiv => self.float_instruction::<2>(inst, FloatOp::Div)?,
            Opcode::FNegate => self.float_instruction::<1>(inst, FloatOp::Negate)?,
            Opcode::FmaKHR => self.float_instruction::<3>(inst, FloatOp::Fma)?,
            Opcode::FRem => self.float_remainder(inst, Maths::Fmod)?,
            Opcode::FMod => self.float_remainder(inst, Maths::FlooredMod)?,
            Opcode::VectorTimesScalar => self.vector_times_scalar(inst)?,
            Opcode::Dot => vec![self.geometric(inst, Maths::Dot, Precision::Full, 2)?],
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Calls `lower` on each component of the first `N` operands, together with its format. The
    /// operands must have the type of the result, which must be made of floats.
    pub(super) fn map_floats<const N: usize>(
        &mut self,
        inst: &Inst,
        mut lower: impl FnMut(&mut Self, Format, [Slot; N]) -> Slot,
    ) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let format = shape.float_format()?;
        self.map_components(inst, shape, |this, operands| lower(this, format, operands))
    }

    /// Lowers an instruction that is just `op` on each component of its `N` operands.
    pub(super) fn float_instruction<const N: usize>(
        &mut self,
        inst: &Inst,
        op: FloatOp,
    ) -> LowerResult<Vec<Slot>> {
        self.map_floats(inst, |this, format, operands: [Slot; N]| {
            this.float_op(inst, op, format, &operands)
        })
    }

    /// Lowers an instruction that gives a bool for each component of its `N` operands.
    fn float_predicate<const N: usize>(
        &mut self,
        inst: &Inst,
        op: FloatOp,
    ) -> LowerResult<Vec<Slot>> {
        let shape = self.operand_shape(inst, 0)?;
        inst.require_result(shape.with_scalar(Scalar::Bool))?;
        let format = shape.float_format()?;
        self.map_components(inst, shape, |this, operands: [Slot; N]| {
            this.float_op(inst, op, format, &operands)
        })
    }

    fn classify(&mut self, inst: &Inst, class: Class) -> LowerResult<Vec<Slot>> {
        self.float_predicate::<1>(inst, FloatOp::Is(class))
    }

    /// Lowers a remainder, which is undefined if the divisor is zero.
    fn float_remainder(&mut self, inst: &Inst, function: Maths) -> LowerResult<Vec<Slot>> {
        let op = FloatOp::Maths(function, Precision::Full);
        self.map_floats(inst, |this, format, [a, b]| {
            let remainder = this.float_op(inst, op, format, &[a, b]);
            let is_by_zero = this.compare_float_imm(Relations::EQUAL, format, b, 0.0);
            this.builder.make_undefined(
                remainder,
                format.bits(),
                is_by_zero,
                UndefReason::ZeroRemainder,
            )
        })
    }

    fn vector_times_scalar(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let format = shape.float_format()?;
        let factor = self.scalar_operand(inst, 1, shape.scalar)?;
        self.map_components(inst, shape, |this, [a]| {
            this.float_op(inst, FloatOp::Mul, format, &[a, factor])
        })
    }

    /// Lowers a function from `vector_count` vectors to one float.
    pub(super) fn geometric(
        &mut self,
        inst: &Inst,
        function: Maths,
        precision: Precision,
        vector_count: usize,
    ) -> LowerResult<Slot> {
        let shape = self.operand_shape(inst, 0)?;
        inst.require_result(Shape::single(shape.scalar))?;
        let components = self.operands_of_shape(inst, vector_count, shape)?.concat();
        let op = FloatOp::Maths(function, precision);
        Ok(self.float_op(inst, op, shape.float_format()?, &components))
    }

    /// Emits a test of whether `value` stands in one of the `relations` to an immediate.
    pub(super) fn compare_float_imm(
        &mut self,
        relations: Relations,
        format: Format,
        value: Slot,
        immediate: f64,
    ) -> Slot {
        let immediate = self.builder.constant(format.encode(immediate));
        self.builder
            .float(FloatOp::Compare(relations), format, &[value, immediate])
    }

    /// Emits one float operation under the fast-math flags of `inst`.
    pub(super) fn float_op(
        &mut self,
        inst: &Inst,
        op: FloatOp,
        format: Format,
        operands: &[Slot],
    ) -> Slot {
        let fast_math = fast_math_mode(inst);
        let flags = FloatFlags {
            fuses: self.allows_contraction || fast_math.contains(FastMath::ALLOW_CONTRACT),
            any_zero: fast_math.contains(FastMath::NSZ),
            reciprocal: fast_math.contains(FastMath::ALLOW_RECIP),
            algebra: fast_math.intersects(FastMath::ALLOW_REASSOC | FastMath::ALLOW_TRANSFORM),
            keeps_half_denormals: false,
        };
        self.needs.f16 |= format == Format::F16;
        let result = self.builder.pure(Pure::Float(op, format, flags), operands);
        if !fast_math.intersects(FastMath::NOT_NAN | FastMath::NOT_INF) {
            return result;
        }

        // The result is undefined if it, or an operand, is a value that the flags rule out.
        let mut floats = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            if op.takes_float(position) {
                floats.push((operand, format));
            }
        }
        if let Some(result_format) = op.result_format(format) {
            floats.push((result, result_format));
        }
        let mut any_ruled_out = self.builder.constant(0);
        for (value, format) in floats {
            let is_ruled_out = self.is_ruled_out(fast_math, format, value);
            any_ruled_out = self.builder.or(any_ruled_out, is_ruled_out);
        }
        let bits = op.result_bits(format);
        self.builder
            .make_undefined(result, bits, any_ruled_out, UndefReason::NotFinite)
    }

    /// Emits a test of whether `value` breaks the NotNaN or NotInf flag, of which one must be set.
    fn is_ruled_out(&mut self, fast_math: FastMath, format: Format, value: Slot) -> Slot {
        let mut is = |class| self.builder.float(FloatOp::Is(class), format, &[value]);
        if !fast_math.contains(FastMath::NOT_INF) {
            is(Class::Nan)
        } else if !fast_math.contains(FastMath::NOT_NAN) {
            is(Class::Infinite)
        } else {
            let is_finite = is(Class::Finite);
            self.builder.not(is_finite)
        }
    }
}

/// Returns an instruction's fast-math flags. The flag Fast implies all the others.
fn fast_math_mode(inst: &Inst) -> FastMath {
    match inst.decorations.get(Decoration::FPFastMathMode) {
        Some(&[Operand::FPFastMathMode(mode)]) if mode.contains(FastMath::FAST) => FastMath::all(),
        Some(&[Operand::FPFastMathMode(mode)]) => mode,
        _ => FastMath::NONE,
    }
}

/// Returns the relations for which a comparison is true, or `None` if `op` is not a comparison.
fn comparison_relations(op: Opcode) -> Option<Relations> {
    let or_equal = |relations| Relations {
        equal: true,
        ..relations
    };
    let or_unordered = |relations: Relations| relations.or_unordered(true);
    let less_or_greater = Relations {
        greater: true,
        ..Relations::LESS
    };

    Some(match op {
        Opcode::FOrdEqual => Relations::EQUAL,
        Opcode::FOrdNotEqual | Opcode::LessOrGreater => less_or_greater,
        Opcode::FOrdLessThan => Relations::LESS,
        Opcode::FOrdGreaterThan => Relations::GREATER,
        Opcode::FOrdLessThanEqual => or_equal(Relations::LESS),
        Opcode::FOrdGreaterThanEqual => or_equal(Relations::GREATER),
        Opcode::Ordered => or_equal(less_or_greater),

        Opcode::FUnordEqual => or_unordered(Relations::EQUAL),
        Opcode::FUnordNotEqual => or_unordered(less_or_greater),
        Opcode::FUnordLessThan => or_unordered(Relations::LESS),
        Opcode::FUnordGreaterThan => or_unordered(Relations::GREATER),
        Opcode::FUnordLessThanEqual => or_unordered(or_equal(Relations::LESS)),
        Opcode::FUnordGreaterThanEqual => or_unordered(or_equal(Relations::GREATER)),
        Opcode::Unordered => or_unordered(Relations::NONE),
        _ => return None,
    })
}
