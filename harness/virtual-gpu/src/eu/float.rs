//! Float arithmetic in every rounding mode.
//!
//! Operands have at most 24 bits of precision, so a product is exact in an `f64`. A sum is rounded
//! to odd, which keeps enough to round it once more, to the destination's type, with the result of
//! a single rounding (Boldo and Melquiond). The hardware approximates the `math` functions; here
//! they are as good as the host's.

use std::array::from_fn;

use crate::isa::{FloatOp, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

/// What cr0.0 says about floats.
#[derive(Clone, Copy, Debug)]
pub struct Mode(pub u32);

impl Mode {
    #[inline]
    pub fn rounding(self) -> Rounding {
        [
            Rounding::NearestEven,
            Rounding::Up,
            Rounding::Down,
            Rounding::TowardZero,
        ][(self.0 >> 4 & 3) as usize]
    }

    /// Replaces denormals by zeros of their sign, unless the mode keeps them.
    #[inline]
    pub fn flush<const N: usize>(self, bits: [u32; N], ty: Type) -> [u32; N] {
        let keeps = 1 << if ty == Type::F32 { 7 } else { 10 };
        if self.0 & keeps != 0 {
            return bits;
        }
        let format = Format::of(ty);
        from_fn(|i| {
            if bits[i] & format.infinity() == 0 {
                bits[i] & format.sign()
            } else {
                bits[i]
            }
        })
    }
}

#[derive(Clone, Copy)]
struct Format {
    fraction_bits: i32,
    bias: i32,
}

impl Format {
    const HALF: Self = Self {
        fraction_bits: 10,
        bias: 15,
    };
    const SINGLE: Self = Self {
        fraction_bits: 23,
        bias: 127,
    };

    fn of(ty: Type) -> Self {
        if ty == Type::F32 {
            Self::SINGLE
        } else {
            Self::HALF
        }
    }

    fn infinity(self) -> u32 {
        ((2 * self.bias + 1) as u32) << self.fraction_bits
    }

    fn sign(self) -> u32 {
        self.infinity() + (1 << self.fraction_bits)
    }

    fn round(self, value: f64, rounding: Rounding) -> u32 {
        let bits = value.to_bits();
        let sign = if value.is_sign_negative() {
            self.sign()
        } else {
            0
        };
        let (biased, fraction) = ((bits >> 52 & 0x7FF) as i32, bits & ((1 << 52) - 1));
        if !value.is_finite() {
            let quiet = u32::from(value.is_nan()) << (self.fraction_bits - 1);
            return sign | self.infinity() | quiet | (fraction >> (52 - self.fraction_bits)) as u32;
        }
        let (significand, exponent) = (fraction | u64::from(biased != 0) << 52, biased - 1023);
        let target = exponent.max(1 - self.bias);
        let dropped = (52 - self.fraction_bits + target - exponent).min(63);
        let (kept, rest, half) = (
            significand >> dropped,
            significand & ((1 << dropped) - 1),
            1 << (dropped - 1),
        );
        let away = rounding
            == if sign == 0 {
                Rounding::Up
            } else {
                Rounding::Down
            };
        let carry = match rounding {
            Rounding::NearestEven => rest > half || rest == half && kept & 1 == 1,
            _ => away && rest != 0,
        };
        // The leading one of `kept` adds the last step to the exponent; a denormal has none.
        let magnitude =
            (((target + self.bias - 1) as u64) << self.fraction_bits) + kept + u64::from(carry);
        let largest = self.infinity() - u32::from(!away && rounding != Rounding::NearestEven);
        sign | magnitude.min(largest.into()) as u32
    }
}

/// The values of elements of a float type.
#[inline]
pub fn widen<const N: usize>(bits: &[u32; N], ty: Type) -> [f64; N] {
    if ty == Type::F32 {
        from_fn(|i| f32::from_bits(bits[i]).into())
    } else {
        from_fn(|i| widen_half(bits[i]))
    }
}

fn widen_half(bits: u32) -> f64 {
    let (sign, magnitude) = (
        (bits & Format::HALF.sign()) << 16,
        (bits & !Format::HALF.sign()) << 13,
    );
    if bits & Format::HALF.infinity() == Format::HALF.infinity() {
        return f32::from_bits(sign | Format::SINGLE.infinity() | magnitude).into();
    }
    // As an f32 these bits have the right digits, denormal or not, and the wrong bias.
    f64::from(f32::from_bits(sign | magnitude))
        * (1_u128 << (Format::SINGLE.bias - Format::HALF.bias)) as f64
}

/// The nearest elements of a float type, in the given direction.
#[inline]
pub fn narrow<const N: usize>(values: &[f64; N], ty: Type, rounding: Rounding) -> [u32; N] {
    if ty == Type::F32 && rounding == Rounding::NearestEven {
        from_fn(|i| (values[i] as f32).to_bits())
    } else {
        from_fn(|i| Format::of(ty).round(values[i], rounding))
    }
}

/// The operation on each channel. `source` gives a source's values, and `accumulator` those of the
/// implicit operand.
#[inline]
pub fn apply<const N: usize>(
    op: FloatOp,
    rounding: Rounding,
    mut source: impl FnMut(usize) -> [f64; N],
    accumulator: impl FnOnce() -> [f64; N],
) -> [f64; N] {
    let a = source(0);
    let sums = |x: [f64; N], y: [f64; N]| match rounding {
        // Only the sign of an exact zero differs.
        Rounding::Down => pairwise(x, y, |x, y| -sum_to_odd(-x, -y)),
        _ => pairwise(x, y, sum_to_odd),
    };
    let products = |x, y| pairwise(x, y, |x, y| x * y);
    match op {
        FloatOp::Add => sums(a, source(1)),
        FloatOp::Multiply => products(a, source(1)),
        FloatOp::MultiplyAdd => sums(a, products(source(1), source(2))),
        FloatOp::MultiplyAccumulate => sums(accumulator(), products(a, source(1))),
        FloatOp::Minimum => pairwise(a, source(1), |x, y| first_if(x, y, x.total_cmp(&y).is_le())),
        FloatOp::Maximum => pairwise(a, source(1), |x, y| first_if(x, y, x.total_cmp(&y).is_ge())),
        FloatOp::RoundDown => a.map(f64::floor),
        FloatOp::RoundUp => a.map(f64::ceil),
        FloatOp::RoundToZero => a.map(f64::trunc),
        FloatOp::RoundToEven => a.map(f64::round_ties_even),
        FloatOp::Fraction => a.map(|x| sum_to_odd(x, -x.floor())),
        FloatOp::Reciprocal => a.map(f64::recip),
        FloatOp::SquareRoot => a.map(f64::sqrt),
        FloatOp::ReciprocalSquareRoot => a.map(|x| x.sqrt().recip()),
        FloatOp::Exp2 => a.map(f64::exp2),
        FloatOp::Log2 => a.map(f64::log2),
        FloatOp::Sine => a.map(f64::sin),
        FloatOp::Cosine => a.map(f64::cos),
    }
}

#[inline]
fn pairwise<const N: usize>(x: [f64; N], y: [f64; N], op: impl Fn(f64, f64) -> f64) -> [f64; N] {
    from_fn(|i| op(x[i], y[i]))
}

/// For a minimum or a maximum, where a NaN loses whatever the order says.
fn first_if(x: f64, y: f64, ordered: bool) -> f64 {
    if !x.is_nan() && (ordered || y.is_nan()) {
        x
    } else {
        y
    }
}

/// The sum if it is exact, and otherwise that one of its two neighbours whose last bit is set.
#[inline]
fn sum_to_odd(x: f64, y: f64) -> f64 {
    let sum = x + y;
    let share = sum - x;
    // Knuth's two-sum. It is NaN where the sum is not finite.
    let error = (x - (sum - share)) + (y - share);
    let inexact = error.abs() > 0.0;
    let overshot = inexact && error.is_sign_negative() != sum.is_sign_negative();
    f64::from_bits((sum.to_bits() - u64::from(overshot)) | u64::from(inexact))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn mad([a, b, c]: [f32; 3], rounding: Rounding) -> f32 {
        let exact = apply(
            FloatOp::MultiplyAdd,
            rounding,
            |index| [f64::from([a, b, c][index])],
            || [0.0],
        );
        f32::from_bits(Format::SINGLE.round(exact[0], rounding))
    }

    #[test]
    fn every_half_survives_widening() {
        for bits in (0..=0xFFFF).filter(|&bits| !widen_half(bits).is_nan()) {
            assert_eq!(Format::HALF.round(widen_half(bits), Rounding::Up), bits);
        }
        assert_eq!(
            [0x3C00, 0x0001, 0xFBFF].map(widen_half),
            [1.0, 0.5_f64.powi(24), -65504.0]
        );
    }

    #[test]
    fn each_mode_rounds_its_own_way() {
        let modes = [
            Rounding::NearestEven,
            Rounding::Up,
            Rounding::Down,
            Rounding::TowardZero,
        ];
        let bits = |operands| modes.map(|mode| mad(operands, mode).to_bits());
        assert_eq!(
            bits([1.0, 1e-30, 1e-30]),
            [0x3F80_0000, 0x3F80_0001, 0x3F80_0000, 0x3F80_0000]
        );
        assert_eq!(
            bits([-1.0, 1e-30, 1e-30]),
            [0xBF80_0000, 0xBF7F_FFFF, 0xBF80_0000, 0xBF7F_FFFF]
        );
        assert_eq!(
            bits([0.0, f32::MAX, 2.0]),
            [0x7F80_0000, 0x7F80_0000, 0x7F7F_FFFF, 0x7F7F_FFFF]
        );
        assert_eq!(bits([1.0, -1.0, 1.0]), [0, 0, 0x8000_0000, 0]);
        assert_eq!(bits([0.0, 1e-30, 1e-30]), [0, 1, 0, 0]);
    }

    proptest! {
        #![proptest_config(crate::testing::deterministic_config())]

        #[test]
        fn mad_rounds_once(a: f32, b: f32, c: f32, cancels: bool) {
            let a = if cancels { -(b * c) } else { a };
            let (emulated, host) = (mad([a, b, c], Rounding::NearestEven), b.mul_add(c, a));
            prop_assert!(emulated.to_bits() == host.to_bits() || emulated.is_nan() && host.is_nan());
        }
    }
}
