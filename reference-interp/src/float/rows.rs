//! The exact results of the commoner operations, for whole rows of `f32` or `f64`. Each gives the
//! bits that [`FloatOp::scalar`] gives.

use super::approximations::{RELATIVE_ERROR, with_approximation};
use super::double_double::with_double_double;
use super::{FloatOp, Format, Integer, Maths, Rounding, with_constant_format};
use crate::integer::{map_lanes, signed};
use crate::simd::Simd;

/// Marks a lane whose approximation lies too close to the middle between two floats.
const UNSETTLED: u64 = u64::MAX;

/// Runs `$body` with `$float` as the format's type, and with closures from and to its bits.
macro_rules! with_native_type {
    ($format:expr, |$float:ident, $value:ident, $bits:ident| $body:expr) => {
        match $format {
            Format::F32 => with_native_type!(@ f32, u32, Format::F32, $float, $value, $bits, $body),
            Format::F64 => with_native_type!(@ f64, u64, Format::F64, $float, $value, $bits, $body),
            Format::F16 | Format::BF16 => return false,
        }
    };
    (@ $type:ty, $word:ty, $format:expr, $float:ident, $value:ident, $bits:ident, $body:expr) => {{
        type $float = $type;
        let $value = |bits: u64| <$float>::from_bits(bits as $word);
        let nan = $format.encode(f64::NAN);
        let $bits = |value: $float| {
            if value.is_nan() {
                nan
            } else {
                u64::from(value.to_bits())
            }
        };
        $body
    }};
}

impl FloatOp {
    /// Applies one of the commonest operations. Returns false, having done nothing, for any other.
    #[inline(always)]
    pub fn apply(self, format: Format, out: &mut [u64], rows: [&[u64]; 3]) -> bool {
        with_native_type!(format, |Float, float, bits| match self {
            Self::Add => map_lanes(out, rows, |a, b, _| bits(float(a) + float(b))),
            Self::Sub => map_lanes(out, rows, |a, b, _| bits(float(a) - float(b))),
            Self::Mul => map_lanes(out, rows, |a, b, _| bits(float(a) * float(b))),
            Self::Div => map_lanes(out, rows, |a, b, _| bits(float(a) / float(b))),
            Self::Fma | Self::Mad => map_lanes(out, rows, |a, b, c| {
                bits(float(a).mul_add(float(b), float(c)))
            }),
            Self::Compare(relations) => map_lanes(out, rows, |a, b, _| {
                relations.hold(float(a), float(b)).into()
            }),
            _ => return false,
        });
        true
    }

    /// Does as [`Self::apply`] for the other operations that vector instructions speed up.
    #[inline(never)]
    pub fn apply_rarer(
        self,
        format: Format,
        simd: Simd,
        out: &mut [u64],
        rows: [&[u64]; 3],
    ) -> bool {
        simd.run(
            #[inline(always)]
            || self.apply_simple(format, out, rows) || self.apply_approximation(format, out, rows),
        )
    }

    #[inline(always)]
    fn apply_simple(self, format: Format, out: &mut [u64], rows: [&[u64]; 3]) -> bool {
        use Rounding::{Nearest, TowardZero};
        let sign = format.sign_bit();
        with_native_type!(format, |Float, float, bits| match self {
            Self::Negate => map_lanes(out, rows, |a, _, _| a ^ sign),
            Self::Abs => map_lanes(out, rows, |a, _, _| a & !sign),
            Self::Maths(Maths::Sqrt, _) => map_lanes(out, rows, |a, _, _| bits(float(a).sqrt())),
            Self::Maths(Maths::Floor, _) => map_lanes(out, rows, |a, _, _| bits(float(a).floor())),
            Self::Maths(Maths::Divide, _) => {
                map_lanes(out, rows, |a, b, _| bits(float(a) / float(b)));
            }
            Self::Maths(Maths::Fmax, _) => map_lanes(out, rows, |a, b, _| {
                let takes_second = (float(a) < float(b)) | float(a).is_nan();
                bits(float(if takes_second { b } else { a }))
            }),
            Self::Maths(Maths::Fmin, _) => map_lanes(out, rows, |a, b, _| {
                let takes_second = (float(a) > float(b)) | float(a).is_nan();
                bits(float(if takes_second { b } else { a }))
            }),
            Self::Convert {
                to,
                rounding: Nearest,
            } if to.is_native() => {
                #[allow(clippy::useless_conversion, reason = "it is needed for `f32`")]
                let wide = |a| f64::from(float(a));
                with_constant_format!(to, map_lanes(out, rows, |a, _, _| to.encode(wide(a))));
            }
            Self::FromInt(Integer {
                bits: width,
                signed: true,
                rounding: Nearest,
            }) => {
                map_lanes(out, rows, |a, _, _| bits(signed(a, width) as Float));
            }
            Self::FromInt(Integer {
                signed: false,
                rounding: Nearest,
                ..
            }) => {
                map_lanes(out, rows, |a, _, _| bits(a as Float));
            }
            Self::ToInt(Integer {
                bits: 32,
                signed: true,
                rounding: TowardZero,
            }) => {
                map_lanes(out, rows, |a, _, _| u64::from(float(a) as i32 as u32));
            }
            Self::ToInt(Integer {
                bits: 32,
                signed: false,
                rounding: TowardZero,
            }) => {
                map_lanes(out, rows, |a, _, _| u64::from(float(a) as u32));
            }
            Self::Exceeds(
                integer @ Integer {
                    rounding: TowardZero,
                    ..
                },
            ) => {
                // Both ends are zero or powers of two, which every native float holds.
                let end = (1_u128 << (integer.bits - u32::from(integer.signed))) as Float;
                let start = if integer.signed { -end } else { 0.0 };
                map_lanes(out, rows, |a, _, _| {
                    (!(start..end).contains(&float(a).trunc())).into()
                });
            }
            _ => return false,
        });
        true
    }

    #[inline(always)]
    fn apply_approximation(self, format: Format, out: &mut [u64], rows: [&[u64]; 3]) -> bool {
        let has_approximation = match (self, format) {
            (Self::Maths(function, _), Format::F32) => {
                with_approximation!(function, |approximation| {
                    map_lanes(
                        out,
                        rows,
                        #[inline(always)]
                        |a, _, _| settled_bits(approximation(Format::F32.decode(a))),
                    )
                })
            }
            (Self::Maths(function, _), Format::F64) => with_double_double!(function, |rounded| {
                map_lanes(
                    out,
                    rows,
                    #[inline(always)]
                    |a, _, _| match rounded(f64::from_bits(a)) {
                        value if value.is_nan() => UNSETTLED,
                        value => value.to_bits(),
                    },
                )
            }),
            _ => false,
        };
        if has_approximation {
            self.settle(format, out, rows[0]);
        }
        has_approximation
    }

    /// Computes the lanes that are [`UNSETTLED`], of which there are few.
    #[inline(always)]
    fn settle(self, format: Format, out: &mut [u64], operands: &[u64]) {
        const CHUNK_LEN: usize = 32;
        for (results, operands) in out.chunks_mut(CHUNK_LEN).zip(operands.chunks(CHUNK_LEN)) {
            let mut greatest = 0;
            for &bits in results.iter() {
                greatest = greatest.max(bits);
            }
            if greatest != UNSETTLED {
                continue;
            }
            for (bits, &operand) in results.iter_mut().zip(operands) {
                if *bits == UNSETTLED {
                    *bits = self.scalar(format, &[operand]);
                }
            }
        }
    }

    /// Returns the operation for one lane, if it is one call of the library.
    pub fn library_call(self, format: Format) -> Option<impl Fn(u64) -> u64> {
        let Self::Maths(function, _) = self else {
            return None;
        };
        let function = function.of_library()?;
        Some(move |operand| format.encode(function(format.decode(operand))))
    }
}

/// The `f32` to which every value within the error of an approximation rounds, or [`UNSETTLED`].
#[inline(always)]
fn settled_bits(approximation: f64) -> u64 {
    let inner = (approximation * (1.0 - RELATIVE_ERROR)) as f32;
    let outer = (approximation * (1.0 + RELATIVE_ERROR)) as f32;
    if inner == outer {
        inner.to_bits().into()
    } else {
        UNSETTLED
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::float::{Precision, Relations};

    fn operations() -> Vec<FloatOp> {
        use self::Maths::{Cos, Divide, Exp, Exp2, Floor, Fmax, Fmin, Log, Log2, Rsqrt, Sin, Sqrt};
        use FloatOp::*;

        let mut all = vec![
            Add,
            Sub,
            Mul,
            Div,
            Fma,
            Negate,
            Abs,
            Compare(Relations::LESS),
        ];
        let functions = [
            Cos, Divide, Exp, Exp2, Floor, Fmax, Fmin, Log, Log2, Rsqrt, Sin, Sqrt,
        ];
        all.extend(functions.map(|function| Maths(function, Precision::Full)));
        for to in [Format::F32, Format::F64] {
            all.push(Convert {
                to,
                rounding: Rounding::Nearest,
            });
        }
        for (bits, signed) in [(8, true), (32, true), (32, false), (64, true), (64, false)] {
            let integer = |rounding| Integer {
                bits,
                signed,
                rounding,
            };
            all.push(FromInt(integer(Rounding::Nearest)));
            all.push(ToInt(integer(Rounding::TowardZero)));
            all.push(Exceeds(integer(Rounding::TowardZero)));
        }
        all
    }

    /// Edge values, and then values from all over the format.
    fn operands(format: Format) -> Vec<u64> {
        let mut edges = vec![0.0, 0.5, 1.0, 1e-40, f64::INFINITY, f64::NAN];
        edges.extend([7, 8, 31, 32, 63, 64].map(|power| 2f64.powi(power)));
        let mut values = Vec::new();
        for bits in edges.into_iter().map(|edge| format.encode(edge)) {
            for near in [bits, bits + 1, bits.saturating_sub(1)] {
                values.extend([near, near | format.sign_bit()]);
            }
        }
        let scrambled = (0..20_000_u64).map(|it| it.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        values.extend(scrambled.map(|bits| bits >> (64 - format.bits())));
        values
    }

    #[test]
    fn rows_give_what_single_lanes_give() {
        let mut applied = 0;
        for format in [Format::F32, Format::F64] {
            let a = operands(format);
            for (op, shift) in operations().into_iter().flat_map(|op| [(op, 1), (op, 7)]) {
                let mut b = a.clone();
                b.rotate_left(shift);
                let mut out = vec![0; a.len()];
                let rows = [&a[..], &b, &a];
                if op.apply(format, &mut out, rows)
                    || op.apply_rarer(format, Simd::choose(shift == 1), &mut out, rows)
                {
                    applied += 1;
                    for (lane, &bits) in out.iter().enumerate() {
                        let operands = rows.map(|row| row[lane]);
                        assert_eq!(bits, op.scalar(format, &operands), "{op:?} {operands:x?}");
                    }
                }
            }
        }
        assert!(applied > 100, "{applied}");
    }
}
