//! Computes float functions to 256 bits, and lists the error that the OpenCL SPIR-V Environment
//! Specification allows each.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

use astro_float::{BigFloat, Consts, RoundingMode::ToEven, Sign};

use crate::floats::Format;

const BITS: usize = 256;

/// A real number, to [`BITS`] bits of precision.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Real(BigFloat);

thread_local!(static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().unwrap()));

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Real {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(BigFloat::$method(&self.0, &other.0, BITS, ToEven))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

macro_rules! functions {
    ($($name:ident)*) => {$(
        fn $name(x: Real) -> Real {
            CONSTANTS.with_borrow_mut(|constants| Real(x.0.$name(BITS, ToEven, constants)))
        }
    )*};
}
functions!(sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp ln log2 log10);

pub fn real(value: f64) -> Real {
    if value.is_subnormal() {
        // The library misreads denormals, so they are scaled up first.
        let scale = 2f64.powi(100);
        return real(value * scale) / real(scale);
    }
    Real(BigFloat::from_f64(value, BITS))
}

impl Real {
    /// Returns the value to within an ULP.
    pub fn to_f64(&self) -> f64 {
        let Some(([.., top], _, sign, exponent, _)) = self.0.as_raw_parts() else {
            return f64::NAN;
        };
        let magnitude = libm::scalbn(*top as f64, exponent - 64);
        if sign == Sign::Neg {
            -magnitude
        } else {
            magnitude
        }
    }

    /// Returns the `e` for which the magnitude is from `2^e` up to twice that.
    pub fn exponent(&self) -> i32 {
        if self.0.is_zero() {
            i32::MIN
        } else {
            self.0.exponent().unwrap() - 1
        }
    }
}

fn pi() -> Real {
    CONSTANTS.with_borrow_mut(|constants| Real(constants.pi(BITS, ToEven)))
}

fn sqrt(x: Real) -> Real {
    Real(x.0.sqrt(BITS, ToEven))
}

fn square(x: Real) -> Real {
    x.clone() * x
}

fn atan2(y: Real, x: Real) -> Real {
    let half_turns = if x > real(0.0) {
        0.0
    } else {
        y.to_f64().signum()
    };
    atan(y / x) + pi() * real(half_turns)
}

/// Computes the error function by the series with positive terms, Abramowitz and Stegun 7.1.6.
fn erf(x: Real) -> Real {
    let mut term = x.clone();
    let mut sum = real(0.0);
    for n in 1..400 {
        sum = sum + term.clone();
        term = term * square(x.clone()) * real(2.0) / real(f64::from(2 * n + 1));
    }
    sum * real(2.0) / sqrt(pi()) / exp(square(x))
}

/// Computes the gamma function by Stirling's series, at an argument that is first raised far enough
/// for the series' next term to be below 2^-100.
fn gamma(mut x: Real) -> Real {
    let mut product = real(1.0);
    while x < real(400.0) {
        product = product * x.clone();
        x = x + real(1.0);
    }
    let divisors = [1188.0, -1680.0, 1260.0, -360.0, 12.0];
    let mut series = real(0.0);
    for divisor in divisors {
        series = series / square(x.clone()) + real(1.0) / real(divisor);
    }
    let power = exp((x.clone() - real(0.5)) * ln(x.clone()) - x.clone() + series / x);
    power * sqrt(real(2.0) * pi()) / product
}

/// The values from which an operand is drawn.
#[derive(Clone, Copy)]
pub enum Domain {
    /// The floats strictly between two bounds.
    Floats(f64, f64),
    /// The integers with a magnitude from 2 up to this one.
    Integers(i32),
}

pub struct Function {
    /// The name, as the instruction tables write it.
    pub name: &'static str,
    /// The domain of each operand.
    pub domains: &'static [Domain],
    /// The allowed error for f16, f32 and f64.
    ulps: [f64; 3],
    /// The true function. One with a single operand ignores the second.
    pub truth: fn(Real, Real) -> Real,
}

/// The error in ULPs of a correctly rounded result.
pub const CORRECTLY_ROUNDED: f64 = 0.5;

impl Function {
    /// Returns the error in ULPs that the specification allows.
    pub fn max_error(&self, format: Format) -> f64 {
        let [half, single, double] = self.ulps;
        match format {
            Format::F16 => half,
            Format::F32 => single,
            Format::F64 => double,
        }
    }
}

pub fn functions() -> Vec<Function> {
    use Domain::{Floats, Integers};

    const ANY: Domain = Floats(-1e300, 1e300);
    const POSITIVE: Domain = Floats(0.0, 1e300);
    const UNIT: Domain = Floats(-1.0, 1.0);
    const TURNS: Domain = Floats(-1e9, 1e9);
    const SMALL: Domain = Floats(-30.0, 30.0);
    const BASE: Domain = Floats(0.0, 1e4);
    let row = |name, domains, ulps, truth| Function {
        name,
        domains,
        ulps,
        truth,
    };

    // These common bounds are named after the error that they allow in f32 and f64.
    let exact = [CORRECTLY_ROUNDED; 3];
    let three = [2., 3., 3.];
    let four = [2., 4., 4.];
    let five = [2., 5., 5.];
    let six = [2., 6., 6.];
    let sixteen = [4., 16., 16.];

    vec![
        row("FAdd", &[SMALL, SMALL], exact, |x, y| x + y),
        row("FSub", &[SMALL, SMALL], exact, |x, y| x - y),
        row("FMul", &[ANY, SMALL], exact, |x, y| x * y),
        row("FDiv", &[ANY, SMALL], [1., 2.5, 0.5], |x, y| x / y),
        row("std.sqrt", &[POSITIVE], [1.5, 3., 0.5], |x, _| sqrt(x)),
        row("std.rsqrt", &[POSITIVE], [1., 2., 2.], |x, _| {
            real(1.0) / sqrt(x)
        }),
        row("std.cbrt", &[POSITIVE], [2.; 3], |x, _| {
            exp(ln(x) / real(3.0))
        }),
        row("std.log1p", &[Floats(-1.0, 1e9)], [2.; 3], |x, _| {
            ln(x + real(1.0))
        }),
        row("std.degrees", &[ANY], [2.; 3], |x, _| {
            x * real(180.0) / pi()
        }),
        row("std.radians", &[ANY], [2.; 3], |x, _| {
            x * pi() / real(180.0)
        }),
        row("std.exp", &[Floats(-740.0, 700.0)], three, |x, _| exp(x)),
        row("std.exp2", &[Floats(-1070.0, 1020.0)], three, |x, _| {
            exp(x * ln(real(2.0)))
        }),
        row("std.exp10", &[Floats(-320.0, 300.0)], three, |x, _| {
            exp(x * ln(real(10.0)))
        }),
        row("std.expm1", &[SMALL], three, |x, _| exp(x) - real(1.0)),
        row("std.log", &[POSITIVE], three, |x, _| ln(x)),
        row("std.log2", &[POSITIVE], three, |x, _| log2(x)),
        row("std.log10", &[POSITIVE], three, |x, _| log10(x)),
        row("std.sin", &[ANY], four, |x, _| sin(x)),
        row("std.cos", &[ANY], four, |x, _| cos(x)),
        row("std.tan", &[ANY], [2.5, 5., 5.], |x, _| tan(x)),
        row("std.sinpi", &[TURNS], four, |x, _| sin(x * pi())),
        row("std.cospi", &[TURNS], four, |x, _| cos(x * pi())),
        row("std.tanpi", &[TURNS], six, |x, _| tan(x * pi())),
        row("std.sinh", &[Floats(-700.0, 700.0)], four, |x, _| sinh(x)),
        row("std.cosh", &[Floats(-700.0, 700.0)], four, |x, _| cosh(x)),
        row("std.tanh", &[SMALL], five, |x, _| tanh(x)),
        row("std.asin", &[UNIT], four, |x, _| asin(x)),
        row("std.acos", &[UNIT], four, |x, _| acos(x)),
        row("std.atan", &[TURNS], five, |x, _| atan(x)),
        row("std.asinpi", &[UNIT], five, |x, _| asin(x) / pi()),
        row("std.acospi", &[UNIT], five, |x, _| acos(x) / pi()),
        row("std.atanpi", &[TURNS], five, |x, _| atan(x) / pi()),
        row("std.asinh", &[ANY], four, |x, _| asinh(x)),
        row("std.acosh", &[Floats(1.0, 1e300)], four, |x, _| acosh(x)),
        row("std.atanh", &[UNIT], five, |x, _| atanh(x)),
        row("std.atan2", &[TURNS, TURNS], six, atan2),
        row("std.atan2pi", &[TURNS, TURNS], six, |y, x| {
            atan2(y, x) / pi()
        }),
        row("std.hypot", &[ANY, ANY], four, |x, y| {
            sqrt(square(x) + square(y))
        }),
        row("std.pow", &[BASE, SMALL], sixteen, |x, y| exp(ln(x) * y)),
        row("std.powr", &[BASE, SMALL], sixteen, |x, y| exp(ln(x) * y)),
        row("std.pown", &[BASE, Integers(30)], sixteen, |x, n| {
            exp(ln(x) * n)
        }),
        row("std.rootn", &[POSITIVE, Integers(30)], sixteen, |x, n| {
            exp(ln(x) / n)
        }),
        row("std.erf", &[Floats(-6.0, 6.0)], sixteen, |x, _| erf(x)),
        row("std.erfc", &[Floats(-6.0, 9.0)], sixteen, |x, _| {
            real(1.0) - erf(x)
        }),
        row("std.tgamma", &[Floats(-30.0, 170.0)], sixteen, |x, _| {
            gamma(x)
        }),
    ]
}
