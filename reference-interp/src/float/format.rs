//! The float formats. An `f64` holds every value of each, so all arithmetic is done on those.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    F16,
    /// The bfloat16 format, which only conversions use.
    BF16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    TowardZero,
    Up,
    Down,
}

/// Runs `$body` with `$format` as a constant, so that `f32` and `f64` each get a loop of their own.
macro_rules! with_constant_format {
    ($format:ident, $body:expr) => {
        match $format {
            Format::F32 => with_constant_format!(@ $format = Format::F32, $body),
            _ => with_constant_format!(@ $format = Format::F64, $body),
        }
    };
    (@ $format:ident = $value:expr, $body:expr) => {{
        #[allow(non_upper_case_globals)]
        const $format: Format = $value;
        $body
    }};
}
pub(crate) use with_constant_format;

impl Format {
    /// Whether the processor computes with this format.
    pub fn is_native(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The IEEE 754 format of this width.
    pub fn of_width(bits: u32) -> Self {
        match bits {
            16 => Self::F16,
            32 => Self::F32,
            _ => Self::F64,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn infinity_bits(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    pub fn is_signalling_nan(self, bits: u64) -> bool {
        let quiet_bit = 1 << (self.fraction_bits() - 1);
        self.decode(bits).is_nan() && bits & quiet_bit == 0
    }

    pub fn least_normal(self) -> f64 {
        self.decode(1 << self.fraction_bits())
    }

    pub fn largest(self) -> f64 {
        self.decode(self.infinity_bits() - 1)
    }

    /// The distance between neighbouring values at this magnitude.
    #[inline]
    pub fn ulp(self, value: f64) -> f64 {
        let magnitude = value.abs().max(self.least_normal()).min(self.largest());
        let power_of_two = f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits());
        power_of_two / (1u64 << self.fraction_bits()) as f64
    }

    /// The nearest value of this format in that direction.
    #[inline]
    pub fn rounded(self, value: f64, rounding: Rounding) -> f64 {
        self.decode(self.encode_rounded(value, rounding))
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 | Self::BF16 => self.decode_narrow(bits as u16),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    #[inline(never)]
    fn decode_narrow(self, bits: u16) -> f64 {
        match self {
            Self::BF16 => half::bf16::from_bits(bits).to_f64(),
            _ => half::f16::from_bits(bits).to_f64(),
        }
    }

    /// Rounds to nearest. Every NaN becomes the same one, so that no result depends on the host.
    #[inline(always)]
    pub fn encode(self, value: f64) -> u64 {
        // The `half` crate rounds through f32, which is once too often.
        #[inline(never)]
        fn narrow<F: Float>(value: f64) -> u64
        where
            Double: FloatConvert<F>,
        {
            Double::from_bits(value.to_bits().into())
                .convert(&mut false)
                .value
                .to_bits() as u64
        }
        match self {
            _ if value.is_nan() => self.infinity_bits() | (1 << (self.fraction_bits() - 1)),
            Self::F16 => narrow::<Half>(value),
            Self::BF16 => narrow::<BFloat>(value),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    /// Like [`encode`](Self::encode), but with a choice of rounding.
    pub fn encode_rounded(self, value: f64, rounding: Rounding) -> u64 {
        let nearest = self.encode(value);
        match value.partial_cmp(&self.decode(nearest)) {
            Some(order) => self.round_from_nearest(nearest, order, rounding),
            None => nearest,
        }
    }

    /// Rounds a value, given the nearest float to it and how the value compares with that.
    pub fn round_from_nearest(self, nearest: u64, order: Ordering, rounding: Rounding) -> u64 {
        let is_negative = nearest & self.sign_bit() != 0;
        let direction = match rounding {
            Rounding::Nearest => return nearest,
            Rounding::TowardZero if is_negative => Ordering::Greater,
            Rounding::Up => Ordering::Greater,
            Rounding::TowardZero | Rounding::Down => Ordering::Less,
        };
        if order == direction {
            self.neighbour(nearest, direction)
        } else {
            nearest
        }
    }

    /// The next greater or lesser float. `bits` must be no NaN, nor an infinity in that direction.
    pub fn neighbour(self, bits: u64, direction: Ordering) -> u64 {
        let up = direction.is_gt();
        let is_negative = bits & self.sign_bit() != 0;
        let magnitude = bits & !self.sign_bit();
        match magnitude {
            0 if up => 1,
            0 => self.sign_bit() | 1,
            _ if up == is_negative => bits - 1,
            _ => bits + 1,
        }
    }
}

impl Rounding {
    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
        }
    }
}
