//! OpenCL.std: the maths, common and geometric functions.

use std::rc::Rc;

use rspirv::spirv::OpenclStd100Op as Std;

use super::builder::BOOL_BITS;
use super::operands::Components;
use super::types::Shape;
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::float::{Class, FloatOp, Maths, Precision, Relations};
use crate::integer::IntOp;
use crate::program::{Scalar, Slot, UndefReason};

/// Beyond this magnitude, `half_sin`, `half_cos` and `half_tan` are undefined.
const HALF_TRIGONOMETRY_LIMIT: f64 = 65536.0;

/// The type of the integer operands and results of functions such as `ldexp` and `ilogb`.
const INT: Scalar = Scalar::Int(32);

impl Lowerer<'_> {
    /// Lowers a function on floats. Most need only a line in [`componentwise_function`].
    pub(super) fn lower_std_float(&mut self, op: Std, inst: &Inst) -> FamilyResult {
        use Std::*;

        let precision = precision_of(op);
        let maths = |function| FloatOp::Maths(function, precision);
        if let Some(function) = componentwise_function(op) {
            let results = self.componentwise(inst, maths(function), inst.operands.len())?;
            return self.undefine_outside_domain(op, inst, results).map(Some);
        }

        let slots = match op {
            fabs => self.float_instruction::<1>(inst, FloatOp::Abs)?,
            copysign => self.float_instruction::<2>(inst, FloatOp::CopySign)?,
            fma => self.float_instruction::<3>(inst, FloatOp::Fma)?,
            mad => self.float_instruction::<3>(inst, FloatOp::Mad)?,
            half_recip | native_recip => self.map_floats(inst, |this, format, [x]| {
                let one = this.builder.constant(format.encode(1.0));
                this.float_op(inst, maths(Maths::Divide), format, &[one, x])
            })?,
            fclamp => self.map_floats(inst, |this, format, [x, low, high]| {
                let raised = this.float_op(inst, maths(Maths::Fmax), format, &[x, low]);
                let clamped = this.float_op(inst, maths(Maths::Fmin), format, &[raised, high]);
                let builder = &mut this.builder;
                let greater = FloatOp::Compare(Relations::GREATER);
                let is_reversed = builder.float(greater, format, &[low, high]);
                builder.make_undefined(clamped, format.bits(), is_reversed, UndefReason::BadBounds)
            })?,
            step => self.map_floats(inst, |this, format, [edge, x]| {
                let less = FloatOp::Compare(Relations::LESS);
                let is_below = this.float_op(inst, less, format, &[x, edge]);
                let zero = this.builder.constant(format.encode(0.0));
                let one = this.builder.constant(format.encode(1.0));
                this.builder.select(format.bits(), is_below, zero, one)
            })?,
            nan => self.quiet_nan(inst)?,

            fract => self.with_stored_result(inst, Maths::Fract, Maths::Floor)?,
            modf => self.with_stored_result(inst, Maths::ModfFraction, Maths::Trunc)?,
            sincos => self.with_stored_result(inst, Maths::Sin, Maths::Cos)?,
            frexp => {
                self.with_stored_result(inst, Maths::FrexpSignificand, Maths::FrexpExponent)?
            }
            lgamma_r => self.with_stored_result(inst, Maths::Lgamma, Maths::LgammaSign)?,
            remquo => self.with_stored_result(inst, Maths::Remainder, Maths::RemquoQuotient)?,

            length | fast_length => vec![self.geometric(inst, Maths::Length, precision, 1)?],
            distance | fast_distance => {
                vec![self.geometric(inst, Maths::Distance, precision, 2)?]
            }
            normalize | fast_normalize => self.normalize(inst, precision)?,
            cross => self.cross_product(inst)?,
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Lowers `nan` as `0 / 0`. Unlike a constant, an operation's NaN has bits that the device may
    /// choose.
    fn quiet_nan(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let format = shape.float_format()?;
        // The payload must be made of integers, but is otherwise ignored.
        self.operand_of_len(inst, 0, shape.len)?.shape.int_bits()?;

        let zero = self.builder.constant(0);
        let nan = self.builder.float(FloatOp::Div, format, &[zero, zero]);
        Ok(vec![nan; shape.len])
    }

    fn normalize(&mut self, inst: &Inst, precision: Precision) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let format = shape.float_format()?;
        let vector = self.operand_of_shape(inst, 0, shape)?;
        if shape.len > 4 {
            return Err(invalid("it takes at most 4 components"));
        }

        let mut results = Vec::new();
        for component in 0..shape.len as u8 {
            let op = FloatOp::Maths(Maths::Normalize(component), precision);
            results.push(self.float_op(inst, op, format, &vector));
        }
        Ok(results)
    }

    /// Lowers `cross`, which ignores the fourth component of its operands and gives 0 for it.
    fn cross_product(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        if !matches!(shape.len, 3 | 4) {
            return Err(invalid("it takes vectors of 3 or 4 components"));
        }
        let format = shape.float_format()?;
        let a = self.operand_of_shape(inst, 0, shape)?;
        let b = self.operand_of_shape(inst, 1, shape)?;
        let operands = [&a[..3], &b[..3]].concat();

        let mut results = Vec::new();
        for component in 0..3 {
            let op = FloatOp::Maths(Maths::Cross(component), Precision::Full);
            results.push(self.float_op(inst, op, format, &operands));
        }
        if shape.len == 4 {
            results.push(self.builder.constant(0));
        }
        Ok(results)
    }

    /// Applies `op` to each component of the first `count` operands, to give the result of `inst`.
    fn componentwise(&mut self, inst: &Inst, op: FloatOp, count: usize) -> LowerResult<Vec<Slot>> {
        let result = self.apply_to_components(inst, op, count)?;
        inst.require_result(result.shape)?;
        Ok(result.slots.to_vec())
    }

    /// Applies `op` to each component of the first `count` operands. Each operand, and the result,
    /// is made of floats or of integers as `op` requires.
    fn apply_to_components(
        &mut self,
        inst: &Inst,
        op: FloatOp,
        count: usize,
    ) -> LowerResult<Components> {
        let shape = self.operand_shape(inst, 0)?;
        let format = shape.float_format()?;
        let mut operands = Vec::new();
        for position in 0..count {
            let operand = if op.takes_float(position) {
                self.operand_of_shape(inst, position, shape)?
            } else {
                self.splatted_int_operand(inst, position, shape.len)?
            };
            operands.push(operand);
        }

        let mut slots = Vec::new();
        for component in 0..shape.len {
            let scalars: Vec<_> = operands.iter().map(|operand| operand[component]).collect();
            slots.push(self.float_op(inst, op, format, &scalars));
        }
        let shape = match op.result_format(format) {
            Some(_) => shape,
            None => shape.with_scalar(INT),
        };
        Ok(Components {
            shape,
            slots: slots.into(),
        })
    }

    /// Returns an operand of `len` integers. A scalar is repeated, because translators leave
    /// `ldexp(vector, int)` as it was written.
    fn splatted_int_operand(
        &mut self,
        inst: &Inst,
        position: usize,
        len: usize,
    ) -> LowerResult<Rc<[Slot]>> {
        if self.operand_shape(inst, position)?.len == 1 {
            let scalar = self.scalar_operand(inst, position, INT)?;
            return Ok(vec![scalar; len].into());
        }
        self.operand_of_shape(inst, position, Shape { scalar: INT, len })
    }

    /// Lowers a function that returns one result, and stores a second through its last operand.
    fn with_stored_result(
        &mut self,
        inst: &Inst,
        returned: Maths,
        stored: Maths,
    ) -> LowerResult<Vec<Slot>> {
        let input_count = inst.operands.len() - 1;
        let pointer = self
            .pointer_operand(inst, input_count)?
            .require_writable()?;

        let stored = FloatOp::Maths(stored, Precision::Full);
        let Components { shape, slots } = self.apply_to_components(inst, stored, input_count)?;
        if pointer.pointee.shape()? != shape {
            return Err(invalid(format!("its last operand must point to {shape}")));
        }
        self.store(&pointer, &slots, pointer.pointee.alignment);

        self.componentwise(inst, FloatOp::Maths(returned, Precision::Full), input_count)
    }

    /// Makes those `results` undefined whose operands lie outside the domain of `op`.
    fn undefine_outside_domain(
        &mut self,
        op: Std,
        inst: &Inst,
        mut results: Vec<Slot>,
    ) -> LowerResult<Vec<Slot>> {
        let outside_domain = match op {
            Std::half_sin | Std::half_cos | Std::half_tan => {
                self.map_floats(inst, |this, format, [x]| {
                    let magnitude = this.builder.float(FloatOp::Abs, format, &[x]);
                    this.compare_float_imm(
                        Relations::GREATER,
                        format,
                        magnitude,
                        HALF_TRIGONOMETRY_LIMIT,
                    )
                })?
            }
            Std::fmin_common | Std::fmax_common => {
                self.map_floats(inst, |this, format, [a, b]| {
                    let builder = &mut this.builder;
                    let a_is_finite = builder.float(FloatOp::Is(Class::Finite), format, &[a]);
                    let b_is_finite = builder.float(FloatOp::Is(Class::Finite), format, &[b]);
                    let both = builder.int(IntOp::And, BOOL_BITS, &[a_is_finite, b_is_finite]);
                    builder.not(both)
                })?
            }
            Std::smoothstep => self.map_floats(inst, |this, format, [low, high, x]| {
                let not_less = FloatOp::Compare(Relations::LESS.not());
                let has_bad_edges = this.builder.float(not_less, format, &[low, high]);
                let is_nan = this.builder.float(FloatOp::Is(Class::Nan), format, &[x]);
                this.builder.or(has_bad_edges, is_nan)
            })?,
            _ => return Ok(results),
        };

        let bits = inst.ty.shape()?.scalar.bits();
        for (result, is_outside) in results.iter_mut().zip(outside_domain) {
            *result =
                self.builder
                    .make_undefined(*result, bits, is_outside, UndefReason::BadDomain);
        }
        Ok(results)
    }
}

/// Returns the precision that a function's name asks for. The `native_*`, `half_*` and `fast_*`
/// functions each have consecutive numbers.
fn precision_of(op: Std) -> Precision {
    let is_between = |first: Std, last: Std| (first as u32..=last as u32).contains(&(op as u32));
    if is_between(Std::native_cos, Std::native_tan) {
        Precision::Native
    } else if is_between(Std::half_cos, Std::half_tan)
        || is_between(Std::fast_distance, Std::fast_normalize)
    {
        Precision::Reduced
    } else {
        Precision::Full
    }
}

/// Returns the function that `op` applies to each component, if that is all that it does.
fn componentwise_function(op: Std) -> Option<Maths> {
    use Maths::*;
    use Std::*;

    Some(match op {
        acos => Acos,
        acosh => Acosh,
        acospi => AcosPi,
        asin => Asin,
        asinh => Asinh,
        asinpi => AsinPi,
        atan => Atan,
        atan2 => Atan2,
        atan2pi => Atan2Pi,
        atanh => Atanh,
        atanpi => AtanPi,
        cbrt => Cbrt,
        ceil => Ceil,
        cos | half_cos | native_cos => Cos,
        cosh => Cosh,
        cospi => CosPi,
        degrees => Degrees,
        half_divide | native_divide => Divide,
        erf => Erf,
        erfc => Erfc,
        exp | half_exp | native_exp => Exp,
        exp10 | half_exp10 | native_exp10 => Exp10,
        exp2 | half_exp2 | native_exp2 => Exp2,
        expm1 => Expm1,
        fdim => Fdim,
        floor => Floor,
        fmax | fmax_common => Fmax,
        fmin | fmin_common => Fmin,
        fmod => Fmod,
        hypot => Hypot,
        ilogb => Ilogb,
        ldexp => Ldexp,
        lgamma => Lgamma,
        log | half_log | native_log => Log,
        log10 | half_log10 | native_log10 => Log10,
        log1p => Log1p,
        log2 | half_log2 | native_log2 => Log2,
        logb => Logb,
        maxmag => MaxMag,
        minmag => MinMag,
        mix => Mix,
        nextafter => NextAfter,
        pow => Pow,
        pown => Pown,
        powr | half_powr | native_powr => Powr,
        radians => Radians,
        remainder => Remainder,
        rint => Rint,
        rootn => Rootn,
        round => Round,
        rsqrt | half_rsqrt | native_rsqrt => Rsqrt,
        sign => Sign,
        sin | half_sin | native_sin => Sin,
        sinh => Sinh,
        sinpi => SinPi,
        smoothstep => SmoothStep,
        sqrt | half_sqrt | native_sqrt => Sqrt,
        tan | half_tan | native_tan => Tan,
        tanh => Tanh,
        tanpi => TanPi,
        tgamma => Tgamma,
        trunc => Trunc,
        _ => return None,
    })
}
