//! The reference's own result of each float operation: correctly rounded, with denormals kept and
//! nothing contracted.

use std::cmp::Ordering;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Half;
use smallvec::SmallVec;

use super::{Class, FloatOp, Format, Integer, Maths, Relations};
use crate::integer::{all_ones, signed};

impl FloatOp {
    /// Evaluates any operation for one lane.
    #[inline(never)]
    pub fn scalar(self, format: Format, operands: &[u64]) -> u64 {
        let bits = |position: usize| operands.get(position).copied().unwrap_or(0);
        let x = |position| format.decode(bits(position));
        let sign = format.sign_bit();
        match self {
            // An f64 has more than twice the digits of the narrower formats, so rounding twice does
            // no harm here.
            Self::Add => format.encode(x(0) + x(1)),
            Self::Sub => format.encode(x(0) - x(1)),
            Self::Mul => format.encode(x(0) * x(1)),
            Self::Div => format.encode(x(0) / x(1)),
            Self::Fma | Self::Mad => format.encode(fused_multiply_add(format, x(0), x(1), x(2))),
            Self::Negate => bits(0) ^ sign,
            Self::Abs => bits(0) & !sign,
            Self::CopySign => (bits(0) & !sign) | (bits(1) & sign),
            Self::Compare(relations) => relations.hold(x(0), x(1)).into(),
            Self::Is(Class::Negative) => (bits(0) & sign != 0).into(),
            Self::Is(class) => class.holds(format, x(0)).into(),
            Self::Convert { to, rounding } => to.encode_rounded(x(0), rounding),
            Self::ToInt(integer) => {
                integer.clamp(integer.rounded(x(0))) as u64 & all_ones(integer.bits)
            }
            Self::Exceeds(integer) => {
                let rounded = integer.rounded(x(0));
                (x(0).is_nan() || integer.clamp(rounded) != rounded).into()
            }
            Self::FromInt(integer) => integer.to_float(format, bits(0)),
            Self::Maths(Maths::NextAfter, _) => match x(1).partial_cmp(&x(0)) {
                None => format.encode(f64::NAN),
                Some(Ordering::Equal) => bits(1),
                Some(direction) => format.neighbour(bits(0), direction),
            },
            Self::Maths(function, _) => evaluate_encoded(function, format, operands),
        }
    }
}

/// Decodes the operands of a library function, evaluates it and encodes the result.
fn evaluate_encoded(function: Maths, format: Format, operands: &[u64]) -> u64 {
    let mut values = SmallVec::<[f64; 8]>::new();
    for (position, &bits) in operands.iter().enumerate() {
        if function.takes_integer(position) {
            values.push(f64::from(bits as i32));
        } else {
            values.push(format.decode(bits));
        }
    }

    let result = function.evaluate(format, &values);
    if function.gives_integer() {
        u64::from(result as i32 as u32)
    } else {
        format.encode(result)
    }
}

/// `a * b + c`, rounded once to `format`.
pub(super) fn fused_multiply_add(format: Format, a: f64, b: f64, c: f64) -> f64 {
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
    /// Whether the relation of `a` to `b` is one of these.
    #[inline(always)]
    pub(super) fn hold<F: PartialOrd>(self, a: F, b: F) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        self.intersects(Self {
            less,
            equal,
            greater,
            unordered: !(less | equal | greater),
        })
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
        if self.signed {
            let limit = 1 << (self.bits - 1);
            value.clamp(-limit, limit - 1)
        } else {
            value.clamp(0, all_ones(self.bits).into())
        }
    }

    fn to_float(self, format: Format, bits: u64) -> u64 {
        let (value, single, double) = if self.signed {
            let value = signed(bits, self.bits);
            (i128::from(value), value as f32, value as f64)
        } else {
            (i128::from(bits), bits as f32, bits as f64)
        };
        // An integer that an f64 cannot hold is far beyond the range of f16.
        let nearest = match format {
            Format::F32 => format.encode(single.into()),
            _ => format.encode(double),
        };
        let order = value.cmp(&(format.decode(nearest) as i128));
        format.round_from_nearest(nearest, order, self.rounding)
    }
}
