//! Float functions to 256 bits, with the error that the OpenCL SPIR-V Environment Specification allows each.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

use astro_float::{BigFloat, Consts, RoundingMode::ToEven, Sign};

const BITS: usize = 256;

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
    // The library misreads denormals.
    let scale = 2f64.powi(100);
    match value.is_subnormal() {
        true => real(value * scale) / real(scale),
        false => Real(BigFloat::from_f64(value, BITS)),
    }
}

impl Real {
    /// Within an ULP.
    pub fn roughly(&self) -> f64 {
        let Some(([.., top], _, sign, exponent, _)) = self.0.as_raw_parts() else {
            return f64::NAN;
        };
        libm::scalbn(*top as f64, exponent - 64) * if sign == Sign::Neg { -1.0 } else { 1.0 }
    }

    /// The `e` for which the magnitude is from `2^e` up to twice that.
    pub fn binade(&self) -> i32 {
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
        y.roughly().signum()
    };
    atan(y / x) + pi() * real(half_turns)
}

/// By the series with positive terms, Abramowitz and Stegun 7.1.6.
fn erf(x: Real) -> Real {
    let (mut term, mut sum) = (x.clone(), real(0.0));
    for n in 1..400 {
        sum = sum + term.clone();
        term = term * square(x.clone()) * real(2.0) / real(f64::from(2 * n + 1));
    }
    sum * real(2.0) / sqrt(pi()) / exp(square(x))
}

/// By Stirling's series, taken far enough out that its next term is below 2^-100.
fn gamma(mut x: Real) -> Real {
    let mut product = real(1.0);
    while x < real(400.0) {
        product = product * x.clone();
        x = x + real(1.0);
    }
    let divisors = [1188.0, -1680.0, 1260.0, -360.0, 12.0];
    let series = divisors.into_iter().fold(real(0.0), |sum, by| {
        sum / square(x.clone()) + real(1.0) / real(by)
    });
    exp((x.clone() - real(0.5)) * ln(x.clone()) - x.clone() + series / x) * sqrt(real(2.0) * pi())
        / product
}

pub struct Function {
    /// As the instruction tables name it.
    pub name: &'static str,
    /// Of each operand. One with equal ends is an integer up to that.
    pub ranges: &'static [(f64, f64)],
    /// For f16, f32 and f64. Half an ULP is correct rounding.
    pub ulps: [f64; 3],
    pub truth: fn(Real, Real) -> Real,
}

pub fn functions() -> Vec<Function> {
    const ANY: (f64, f64) = (-1e300, 1e300);
    const POSITIVE: (f64, f64) = (0.0, 1e300);
    const UNIT: (f64, f64) = (-1.0, 1.0);
    const TURNS: (f64, f64) = (-1e9, 1e9);
    const SMALL: (f64, f64) = (-30.0, 30.0);
    const BASE: (f64, f64) = (0.0, 1e4);
    let row = |name, ranges, ulps, truth| Function {
        name,
        ranges,
        ulps,
        truth,
    };
    let (exact, three, four, five, six) = (
        [0.5; 3],
        [2., 3., 3.],
        [2., 4., 4.],
        [2., 5., 5.],
        [2., 6., 6.],
    );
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
        row("std.log1p", &[(-1.0, 1e9)], [2.; 3], |x, _| {
            ln(x + real(1.0))
        }),
        row("std.degrees", &[ANY], [2.; 3], |x, _| {
            x * real(180.0) / pi()
        }),
        row("std.radians", &[ANY], [2.; 3], |x, _| {
            x * pi() / real(180.0)
        }),
        row("std.exp", &[(-740.0, 700.0)], three, |x, _| exp(x)),
        row("std.exp2", &[(-1070.0, 1020.0)], three, |x, _| {
            exp(x * ln(real(2.0)))
        }),
        row("std.exp10", &[(-320.0, 300.0)], three, |x, _| {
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
        row("std.sinh", &[(-700.0, 700.0)], four, |x, _| sinh(x)),
        row("std.cosh", &[(-700.0, 700.0)], four, |x, _| cosh(x)),
        row("std.tanh", &[SMALL], five, |x, _| tanh(x)),
        row("std.asin", &[UNIT], four, |x, _| asin(x)),
        row("std.acos", &[UNIT], four, |x, _| acos(x)),
        row("std.atan", &[TURNS], five, |x, _| atan(x)),
        row("std.asinpi", &[UNIT], five, |x, _| asin(x) / pi()),
        row("std.acospi", &[UNIT], five, |x, _| acos(x) / pi()),
        row("std.atanpi", &[TURNS], five, |x, _| atan(x) / pi()),
        row("std.asinh", &[ANY], four, |x, _| asinh(x)),
        row("std.acosh", &[(1.0, 1e300)], four, |x, _| acosh(x)),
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
        row("std.pown", &[BASE, (30.0, 30.0)], sixteen, |x, n| {
            exp(ln(x) * n)
        }),
        row("std.rootn", &[POSITIVE, (30.0, 30.0)], sixteen, |x, n| {
            exp(ln(x) / n)
        }),
        row("std.erf", &[(-6.0, 6.0)], sixteen, |x, _| erf(x)),
        row("std.erfc", &[(-6.0, 9.0)], sixteen, |x, _| {
            real(1.0) - erf(x)
        }),
        row("std.tgamma", &[(-30.0, 170.0)], sixteen, |x, _| gamma(x)),
    ]
}
