//! OpenCL.std: the maths, common and geometric functions.

use rspirv::spirv::OpenclStd100Op as Std;

use super::types::Shape;
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::float::{Class, FloatOp, Format, Maths, Precision, Relations};
use crate::integer::IntOp;
use crate::program::{Scalar, Slot, UndefReason};

/// Beyond this, `half_sin`, `half_cos` and `half_tan` are undefined.
const REDUCED_TRIGONOMETRY_LIMIT: f64 = 65536.0;

impl Lowerer<'_> {
    pub(super) fn std_float(&mut self, op: Std, inst: &Inst) -> Attempt {
        use Std::*;
        let precision = precision(op);
        let maths = |function| FloatOp::Maths(function, precision);
        if let Some(function) = componentwise(op) {
            let results = self.componentwise(inst, maths(function), inst.operands.len())?;
            return self.restrict_domain(op, inst, results).map(Some);
        }
        Ok(Some(match op {
            fabs => self.on_floats::<1>(inst, FloatOp::Abs)?,
            copysign => self.on_floats::<2>(inst, FloatOp::CopySign)?,
            fma => self.on_floats::<3>(inst, FloatOp::Fma)?,
            mad => self.on_floats::<3>(inst, FloatOp::Mad)?,
            half_recip | native_recip => self.each_float(inst, |this, format, [x]| {
                let one = this.b.constant(format.encode(1.0));
                this.float(inst, maths(Maths::Divide), format, &[one, x])
            })?,
            fclamp => self.each_float(inst, |this, format, [x, low, high]| {
                let raised = this.float(inst, maths(Maths::Fmax), format, &[x, low]);
                let clamped = this.float(inst, maths(Maths::Fmin), format, &[raised, high]);
                let crossed =
                    this.b
                        .float(FloatOp::Compare(Relations::GREATER), format, &[low, high]);
                this.b
                    .make_undefined(clamped, format.bits(), crossed, UndefReason::BadBounds)
            })?,
            step => self.each_float(inst, |this, format, [edge, x]| {
                let below = this.float(inst, FloatOp::Compare(Relations::LESS), format, &[x, edge]);
                let [zero, one] = [0.0, 1.0].map(|value| this.b.constant(format.encode(value)));
                this.b.select(format.bits(), below, zero, one)
            })?,
            nan => {
                let shape = inst.ty.numeric()?;
                let format = shape.format()?;
                self.with_len(inst, 0, shape.len)?.shape.int_bits()?;
                // An operation's NaN, unlike a constant, has bits that the device may choose.
                let zero = self.b.constant(0);
                vec![self.b.float(FloatOp::Div, format, &[zero, zero]); shape.len]
            }
            fract => self.with_second_result(inst, Maths::Fract, Maths::Floor)?,
            modf => self.with_second_result(inst, Maths::ModfFraction, Maths::Trunc)?,
            sincos => self.with_second_result(inst, Maths::Sin, Maths::Cos)?,
            frexp => {
                self.with_second_result(inst, Maths::FrexpSignificand, Maths::FrexpExponent)?
            }
            lgamma_r => self.with_second_result(inst, Maths::Lgamma, Maths::LgammaSign)?,
            remquo => self.with_second_result(inst, Maths::Remainder, Maths::RemquoQuotient)?,
            length | fast_length => vec![self.geometric(inst, Maths::Length, precision, 1)?],
            distance | fast_distance => {
                vec![self.geometric(inst, Maths::Distance, precision, 2)?]
            }
            normalize | fast_normalize => {
                let shape = inst.ty.numeric()?;
                let (format, vector) = (shape.format()?, self.shaped(inst, 0, shape)?);
                if shape.len > 4 {
                    return Err(invalid("it takes at most 4 components"));
                }
                (0..shape.len as u8)
                    .map(|lane| self.float(inst, maths(Maths::Normalize(lane)), format, &vector))
                    .collect()
            }
            cross => {
                let shape = inst.ty.numeric()?;
                if !matches!(shape.len, 3 | 4) {
                    return Err(invalid("it takes vectors of 3 or 4 components"));
                }
                let (format, both) = (
                    shape.format()?,
                    [
                        &self.shaped(inst, 0, shape)?[..3],
                        &self.shaped(inst, 1, shape)?[..3],
                    ]
                    .concat(),
                );
                let each = |lane| {
                    if lane < 3 {
                        self.float(inst, maths(Maths::Cross(lane)), format, &both)
                    } else {
                        self.b.constant(0)
                    }
                };
                (0..shape.len as u8).map(each).collect()
            }
            _ => return Ok(None),
        }))
    }

    fn each_float<const N: usize>(
        &mut self,
        inst: &Inst,
        mut each: impl FnMut(&mut Self, Format, [Slot; N]) -> Slot,
    ) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        let format = shape.format()?;
        self.zip(inst, shape, |this, operands| each(this, format, operands))
    }

    fn componentwise(&mut self, inst: &Inst, op: FloatOp, count: usize) -> Lowered<Vec<Slot>> {
        let (results, shape) = self.apply(inst, op, count)?;
        inst.returns(shape).map(|()| results)
    }

    /// Applies `op` to the first `count` operands, and says what that gives.
    fn apply(&mut self, inst: &Inst, op: FloatOp, count: usize) -> Lowered<(Vec<Slot>, Shape)> {
        let shape = self.lanes(inst, 0)?.shape;
        let (format, integers) = (shape.format()?, shape.of(Scalar::Int(32)));
        let mut operands = Vec::new();
        for position in 0..count {
            // Translators leave `ldexp(vector, int)` as it was written.
            let is_scalar = !op.takes_float(position) && self.lanes(inst, position)?.shape.len == 1;
            operands.push(match op.takes_float(position) {
                true => self.shaped(inst, position, shape)?,
                false if is_scalar => {
                    vec![self.scalar(inst, position, Scalar::Int(32))?; shape.len].into()
                }
                false => self.shaped(inst, position, integers)?,
            });
        }
        let each = |lane: usize| {
            self.float(
                inst,
                op,
                format,
                &operands
                    .iter()
                    .map(|operand| operand[lane])
                    .collect::<Vec<_>>(),
            )
        };
        Ok((
            (0..shape.len).map(each).collect(),
            if op.result_format(format).is_some() {
                shape
            } else {
                integers
            },
        ))
    }

    /// For a function that stores a second result through its last operand.
    fn with_second_result(
        &mut self,
        inst: &Inst,
        returned: Maths,
        stored: Maths,
    ) -> Lowered<Vec<Slot>> {
        let last = inst.operands.len() - 1;
        let pointer = self.pointer(inst, last)?.writable()?;
        let (second, shape) = self.apply(inst, FloatOp::Maths(stored, Precision::Full), last)?;
        if pointer.pointee.numeric()? != shape {
            return Err(invalid(format!("its last operand must point to {shape}")));
        }
        self.store(&pointer, &second, pointer.pointee.alignment);
        self.componentwise(inst, FloatOp::Maths(returned, Precision::Full), last)
    }

    /// Marks the results whose operands lie where the function is undefined.
    fn restrict_domain(&mut self, op: Std, inst: &Inst, results: Vec<Slot>) -> Lowered<Vec<Slot>> {
        let outside = match op {
            Std::half_sin | Std::half_cos | Std::half_tan => {
                self.each_float(inst, |this, format, [x]| {
                    let magnitude = this.b.float(FloatOp::Abs, format, &[x]);
                    this.relate(
                        Relations::GREATER,
                        format,
                        magnitude,
                        REDUCED_TRIGONOMETRY_LIMIT,
                    )
                })?
            }
            Std::fmin_common | Std::fmax_common => {
                self.each_float(inst, |this, format, operands: [Slot; 2]| {
                    let finite =
                        operands.map(|x| this.b.float(FloatOp::Is(Class::Finite), format, &[x]));
                    let both = this.b.int(IntOp::And, 1, &finite);
                    this.b.not(both)
                })?
            }
            Std::smoothstep => self.each_float(inst, |this, format, [low, high, x]| {
                let crossed = this.b.float(
                    FloatOp::Compare(Relations::LESS.not()),
                    format,
                    &[low, high],
                );
                let is_nan = this.b.float(FloatOp::Is(Class::Nan), format, &[x]);
                this.b.either(crossed, is_nan)
            })?,
            _ => return Ok(results),
        };
        let bits = inst.ty.numeric()?.scalar.bits();
        Ok(results
            .into_iter()
            .zip(outside)
            .map(|(result, outside)| {
                self.b
                    .make_undefined(result, bits, outside, UndefReason::BadDomain)
            })
            .collect())
    }
}

fn precision(op: Std) -> Precision {
    let within = |first: Std, last: Std| (first as u32..=last as u32).contains(&(op as u32));
    if within(Std::native_cos, Std::native_tan) {
        Precision::Native
    } else if within(Std::half_cos, Std::half_tan)
        || within(Std::fast_distance, Std::fast_normalize)
    {
        Precision::Reduced
    } else {
        Precision::Full
    }
}

/// The functions that need nothing but to be applied to each component.
fn componentwise(op: Std) -> Option<Maths> {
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
