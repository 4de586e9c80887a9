//! The functions of OpenCL.std on floats, computed in `f64` by code that gives the same bits on
//! every host.

use super::Format;

/// A function with two results is two functions here, and a function with a vector result is one
/// for each component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Maths {
    Acos,
    Acosh,
    AcosPi,
    Asin,
    Asinh,
    AsinPi,
    Atan,
    Atan2,
    Atan2Pi,
    Atanh,
    AtanPi,
    Cbrt,
    Ceil,
    Cos,
    Cosh,
    CosPi,
    Degrees,
    /// The division of `half_divide` and `native_divide`.
    Divide,
    Erf,
    Erfc,
    Exp,
    Exp10,
    Exp2,
    Expm1,
    Fdim,
    Floor,
    Fmax,
    Fmin,
    Fmod,
    /// OpFMod: a remainder with the divisor's sign.
    FlooredMod,
    Fract,
    FrexpExponent,
    FrexpSignificand,
    Hypot,
    Ilogb,
    Ldexp,
    Lgamma,
    LgammaSign,
    Log,
    Log10,
    Log1p,
    Log2,
    Logb,
    MaxMag,
    MinMag,
    Mix,
    ModfFraction,
    NextAfter,
    Pow,
    Pown,
    Powr,
    Radians,
    Remainder,
    RemquoQuotient,
    Rint,
    Rootn,
    Round,
    Rsqrt,
    Sign,
    Sin,
    Sinh,
    SinPi,
    SmoothStep,
    Sqrt,
    Tan,
    Tanh,
    TanPi,
    Tgamma,
    Trunc,
    /// The operands are all of one vector, then all of the other.
    Dot,
    Distance,
    /// One component of a cross product.
    Cross(u8),
    Length,
    /// One component of a normalised vector.
    Normalize(u8),
}

impl Maths {
    /// Whether the operand at `position` is a 32-bit integer.
    pub fn takes_integer(self, position: usize) -> bool {
        position == 1 && matches!(self, Self::Ldexp | Self::Pown | Self::Rootn)
    }

    pub fn gives_integer(self) -> bool {
        matches!(
            self,
            Self::FrexpExponent | Self::Ilogb | Self::LgammaSign | Self::RemquoQuotient
        )
    }

    /// The function itself, if it is one call of the library with one operand.
    pub(super) fn of_library(self) -> Option<fn(f64) -> f64> {
        Some(match self {
            Self::Acos => pxfm::f_acos,
            Self::Acosh => pxfm::f_acosh,
            Self::AcosPi => pxfm::f_acospi,
            Self::Asin => pxfm::f_asin,
            Self::Asinh => pxfm::f_asinh,
            Self::AsinPi => pxfm::f_asinpi,
            Self::Atan => pxfm::f_atan,
            Self::Atanh => pxfm::f_atanh,
            Self::AtanPi => pxfm::f_atanpi,
            Self::Cbrt => pxfm::f_cbrt,
            Self::Cos => pxfm::f_cos,
            Self::Cosh => pxfm::f_cosh,
            Self::Erf => pxfm::f_erf,
            Self::Erfc => pxfm::f_erfc,
            Self::Exp => pxfm::f_exp,
            Self::Exp10 => pxfm::f_exp10,
            Self::Exp2 => pxfm::f_exp2,
            Self::Expm1 => pxfm::f_expm1,
            Self::Log => pxfm::f_log,
            Self::Log10 => pxfm::f_log10,
            Self::Log1p => pxfm::f_log1p,
            Self::Log2 => pxfm::f_log2,
            Self::Rsqrt => pxfm::f_rsqrt,
            Self::Sin => pxfm::f_sin,
            Self::Sinh => pxfm::f_sinh,
            Self::Tan => pxfm::f_tan,
            Self::Tanh => pxfm::f_tanh,
            Self::Tgamma => pxfm::f_tgamma,
            _ => return None,
        })
    }

    /// Gives the result before it is rounded to `format`.
    pub(super) fn evaluate(self, format: Format, operands: &[f64]) -> f64 {
        // C's rules for edge cases are those of a quiet NaN.
        let operand = |position: usize| match operands.get(position) {
            Some(value) if value.is_nan() => f64::NAN,
            Some(&value) => value,
            None => 0.0,
        };
        let (x, y, z) = (operand(0), operand(1), operand(2));
        if let Some(function) = self.of_library() {
            return function(x);
        }
        let (left, right) = operands.split_at(operands.len() / 2);
        match self {
            Self::Atan2 => pxfm::f_atan2(x, y),
            Self::Atan2Pi => pxfm::f_atan2pi(x, y),
            Self::Ceil => x.ceil(),
            Self::CosPi if (x % 1.0).abs() == 0.5 => 0.0,
            Self::CosPi => pxfm::f_cospi(x),
            Self::Degrees => x.to_degrees(),
            Self::Divide => x / y,
            Self::Fdim if x <= y => 0.0,
            Self::Fdim => x - y,
            Self::Floor => x.floor(),
            Self::Fmax => fmax(x, y),
            Self::Fmin => -fmax(-x, -y),
            Self::Fmod => libm::fmod(x, y),
            Self::FlooredMod => match libm::fmod(x, y) {
                rest if rest != 0.0 && (rest < 0.0) != (y < 0.0) => rest + y,
                rest => rest.copysign(y),
            },
            Self::Fract if x == 0.0 || x.is_infinite() => 0f64.copysign(x),
            Self::Fract if x.is_nan() => x,
            Self::Fract => {
                let just_below_one = format.decode(format.encode(1.0) - 1);
                (x - x.floor()).min(just_below_one)
            }
            Self::FrexpExponent if !x.is_finite() => 0.0,
            Self::FrexpExponent => libm::frexp(x).1.into(),
            Self::FrexpSignificand => libm::frexp(x).0,
            Self::Hypot => pxfm::f_hypot(x, y),
            // The values of FP_ILOGB0 and FP_ILOGBNAN in clang's header.
            Self::Ilogb if x == 0.0 => i32::MIN.into(),
            Self::Ilogb if !x.is_finite() => i32::MAX.into(),
            Self::Ilogb => libm::ilogb(x).into(),
            Self::Ldexp => libm::scalbn(x, y as i32),
            Self::Lgamma => libm::lgamma(x),
            Self::LgammaSign if x <= 0.0 && x == x.floor() => 0.0,
            Self::LgammaSign => libm::lgamma_r(x).1.into(),
            Self::Logb if x == 0.0 => f64::NEG_INFINITY,
            Self::Logb if !x.is_finite() => x.abs(),
            Self::Logb => libm::ilogb(x).into(),
            Self::MaxMag | Self::MinMag if x.abs() != y.abs() && !x.is_nan() && !y.is_nan() => {
                if (x.abs() > y.abs()) == (self == Self::MaxMag) {
                    x
                } else {
                    y
                }
            }
            Self::MaxMag => fmax(x, y),
            Self::MinMag => -fmax(-x, -y),
            Self::Mix => (y - x).mul_add(z, x),
            Self::ModfFraction => libm::modf(x).0,
            Self::NextAfter => libm::nextafter(x, y),
            Self::Pow | Self::Pown => pxfm::f_pow(x, y),
            Self::Powr => powr(x, y),
            Self::Radians => x.to_radians(),
            Self::Remainder => libm::remainder(x, y),
            Self::RemquoQuotient => match libm::remquo(x, y) {
                (rest, _) if rest.is_nan() => 0.0,
                // Only the low seven bits of the quotient are specified.
                (_, quotient) => (quotient % 128).into(),
            },
            Self::Rint => x.round_ties_even(),
            Self::Rootn => rootn(x, y),
            Self::Round => x.round(),
            Self::Sign if x.is_nan() => 0.0,
            Self::Sign if x == 0.0 => x,
            Self::Sign => x.signum(),
            Self::SinPi if x % 1.0 == 0.0 => 0f64.copysign(x),
            Self::SinPi => pxfm::f_sinpi(x),
            Self::SmoothStep => {
                let t = ((z - x) / (y - x)).clamp(0.0, 1.0);
                t * t * (3.0 - 2.0 * t)
            }
            Self::Sqrt => x.sqrt(),
            Self::TanPi if x % 1.0 == 0.0 => 0f64.copysign(if x % 2.0 == 0.0 { x } else { -x }),
            Self::TanPi if (x % 1.0).abs() == 0.5 => {
                f64::INFINITY.copysign(0.5 - (x.floor() % 2.0).abs())
            }
            Self::TanPi => pxfm::f_tanpi(x),
            Self::Trunc => x.trunc(),
            Self::Dot => left
                .iter()
                .zip(right)
                .fold(-0.0, |sum, (a, b)| a.mul_add(*b, sum)),
            Self::Distance => length(format, left.iter().zip(right).map(|(a, b)| a - b)),
            Self::Cross(component) => {
                let next = (usize::from(component) + 1) % 3;
                let last = (usize::from(component) + 2) % 3;
                left[next] * right[last] - left[last] * right[next]
            }
            Self::Length => length(format, operands.iter().copied()),
            Self::Normalize(component) => {
                normalized(format, operands, operands[usize::from(component)])
            }
            _ => unreachable!("the library has {self:?}"),
        }
    }
}

/// Ignores one NaN, and gives `x` for equal operands.
fn fmax(x: f64, y: f64) -> f64 {
    if x < y || x.is_nan() { y } else { x }
}

fn powr(x: f64, y: f64) -> f64 {
    let indeterminate =
        ((x == 0.0 || x.is_infinite()) && y == 0.0) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || indeterminate {
        f64::NAN
    } else {
        pxfm::f_pow(x.abs(), y)
    }
}

fn rootn(x: f64, n: f64) -> f64 {
    let odd = n % 2.0 != 0.0;
    if n == 0.0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    let exponent = 1.0 / n;
    let mut root = pxfm::f_pow(x.abs(), exponent);
    if root.is_finite() && root != 0.0 {
        // What rounding took from the exponent is magnified by the logarithm.
        let lost = (-exponent).mul_add(n, 1.0) / n;
        root = root.mul_add(lost * pxfm::f_log(x.abs()), root);
    }
    if odd { root.copysign(x) } else { root }
}

/// The Euclidean length of a vector, with no overflow or underflow on the way.
fn length(format: Format, components: impl Iterator<Item = f64> + Clone) -> f64 {
    if components.clone().any(f64::is_nan) {
        f64::NAN
    } else if format == Format::F64 {
        components.fold(0.0, pxfm::f_hypot)
    } else {
        // An `f64` has room for the square of any narrower float.
        components.fold(0.0, |sum, x| sum + x * x).sqrt()
    }
}

/// Divides one component by the vector's length. Infinite components count as 1 beside the rest.
fn normalized(format: Format, vector: &[f64], component: f64) -> f64 {
    let largest = vector
        .iter()
        .fold(0.0, |largest: f64, x| largest.max(x.abs()));
    if vector.iter().any(|x| x.is_nan()) {
        return f64::NAN;
    }
    if largest == 0.0 {
        return component;
    }
    let scaled = |x: f64| {
        if x.is_infinite() {
            1f64.copysign(x)
        } else if largest.is_infinite() {
            0f64.copysign(x)
        } else {
            libm::scalbn(x, -libm::ilogb(largest))
        }
    };
    scaled(component) / length(format, vector.iter().map(|&x| scaled(x)))
}
