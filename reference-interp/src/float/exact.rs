//! The reference's own result of each float operation: correctly rounded, with denormals kept and nothing contracted.

use std::cmp::Ordering;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Half;
use smallvec::SmallVec;

use super::{Class, FloatOp, Format, Integer, Maths, Relations};
use crate::integer::{all_ones, map, signed};

impl FloatOp {
    /// The commonest operations, over whole rows. Returns false, having done nothing, for the rest.
    #[inline(always)]
    pub fn apply(self, format: Format, out: &mut [u64], rows: [&[u64]; 3]) -> bool {
        macro_rules! natively {
            ($float:ty, $bits:ty) => {{
                let x = |bits: u64| <$float>::from_bits(bits as $bits);
                let nan = format.encode(f64::NAN);
                let bits = |value: $float| {
                    if value.is_nan() {
                        nan
                    } else {
                        u64::from(value.to_bits())
                    }
                };
                match self {
                    Self::Add => map(out, rows, |a, b, _| bits(x(a) + x(b))),
                    Self::Sub => map(out, rows, |a, b, _| bits(x(a) - x(b))),
                    Self::Mul => map(out, rows, |a, b, _| bits(x(a) * x(b))),
                    Self::Div => map(out, rows, |a, b, _| bits(x(a) / x(b))),
                    Self::Fma | Self::Mad => {
                        map(out, rows, |a, b, c| bits(x(a).mul_add(x(b), x(c))))
                    }
                    Self::Compare(relations) => {
                        map(out, rows, |a, b, _| relations.hold(x(a), x(b)).into())
                    }
                    _ => return false,
                }
            }};
        }
        match format {
            Format::F32 => natively!(f32, u32),
            Format::F64 => natively!(f64, u64),
            Format::F16 | Format::BF16 => return false,
        }
        true
    }

    pub fn scalar(self, format: Format, operands: &[u64]) -> u64 {
        let bits = |position: usize| operands.get(position).copied().unwrap_or(0);
        let x = |position| format.decode(bits(position));
        let sign = format.sign_bit();
        match self {
            // An f64 has more than twice the digits of the narrower formats, so rounding twice does no harm here.
            Self::Add => format.encode(x(0) + x(1)),
            Self::Sub => format.encode(x(0) - x(1)),
            Self::Mul => format.encode(x(0) * x(1)),
            Self::Div => format.encode(x(0) / x(1)),
            Self::Fma | Self::Mad => format.encode(fused(format, x(0), x(1), x(2))),
            Self::Negate => bits(0) ^ sign,
            Self::Abs => bits(0) & !sign,
            Self::CopySign => bits(0) & !sign | bits(1) & sign,
            Self::Compare(relations) => relations.hold(x(0), x(1)).into(),
            Self::Is(Class::Negative) => (bits(0) & sign != 0).into(),
            Self::Is(class) => class.holds(format, x(0)).into(),
            Self::Convert { to, rounding } => to.round(x(0), rounding),
            Self::ToInt(integer) => {
                integer.clamp(integer.rounded(x(0))) as u64 & all_ones(integer.bits)
            }
            Self::Exceeds(integer) => {
                let rounded = integer.rounded(x(0));
                (x(0).is_nan() || integer.clamp(rounded) != rounded).into()
            }
            Self::FromInt(integer) => integer.to_float(format, bits(0)),
            Self::Maths(Maths::NextAfter, _) => match x(0).partial_cmp(&x(1)) {
                None => format.encode(f64::NAN),
                Some(Ordering::Equal) => bits(1),
                Some(order) => format.neighbour(bits(0), order.is_lt()),
            },
            Self::Maths(function, _) => {
                let value = |position| match function.takes_integer(position) {
                    true => f64::from(bits(position) as i32),
                    false => x(position),
                };
                let result = function.evaluate(
                    format,
                    &(0..operands.len())
                        .map(value)
                        .collect::<SmallVec<[f64; 4]>>(),
                );
                if function.gives_integer() {
                    u64::from(result as i32 as u32)
                } else {
                    format.encode(result)
                }
            }
        }
    }
}

/// `a * b + c`, rounded once to `format`.
pub(super) fn fused(format: Format, a: f64, b: f64, c: f64) -> f64 {
    match format {
        Format::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Format::F16 => {
            let half = |value| Half::from_bits(format.encode(value).into());
            format.decode(half(a).mul_add(half(b), half(c)).value.to_bits() as u64)
        }
        Format::F64 | Format::BF16 => a.mul_add(b, c),
    }
}

impl Relations {
    #[inline(always)]
    pub fn hold<F: PartialOrd>(self, a: F, b: F) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & self.less
            | equal & self.equal
            | greater & self.greater
            | !(less | equal | greater) & self.unordered
    }
}

impl Class {
    pub(super) fn holds(self, format: Format, value: f64) -> bool {
        match self {
            Self::Nan => value.is_nan(),
            Self::Infinite => value.is_infinite(),
            Self::Finite => value.is_finite(),
            Self::Normal => value.is_finite() && value.abs() >= format.least_normal(),
            Self::Negative => value.is_sign_negative(),
        }
    }
}

impl Integer {
    fn rounded(self, value: f64) -> i128 {
        self.rounding.to_integral(value) as i128
    }

    fn clamp(self, value: i128) -> i128 {
        match self.signed {
            true => value.clamp(-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            false => value.clamp(0, all_ones(self.bits).into()),
        }
    }

    fn to_float(self, format: Format, bits: u64) -> u64 {
        let (value, single, double) = match self.signed {
            true => (
                i128::from(signed(bits, self.bits)),
                signed(bits, self.bits) as f32,
                signed(bits, self.bits) as f64,
            ),
            false => (i128::from(bits), bits as f32, bits as f64),
        };
        // An integer that an f64 cannot hold is far beyond the range of f16.
        let nearest = format.encode(if format == Format::F32 {
            single.into()
        } else {
            double
        });
        format.direct(
            nearest,
            Some(value.cmp(&(format.decode(nearest) as i128))),
            self.rounding,
        )
    }
}
