//! Converts between the GPU's float types and `f64`, in every rounding mode.

use crate::isa::Type;

const F64_FRACTION_BITS: i32 = 52;
const F64_EXPONENT_MASK: u64 = 0x7FF;
const F64_BIAS: i32 = 1023;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Rounding {
    /// Whether every inexact result of this sign is rounded away from zero.
    pub fn is_away_from_zero(self, is_negative: bool) -> bool {
        match self {
            Self::Up => !is_negative,
            Self::Down => is_negative,
            Self::NearestEven | Self::TowardZero => false,
        }
    }
}

/// The control register cr0.0, which sets the rounding mode and the handling of denormals.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode(pub u32);

impl FloatMode {
    const ROUNDING_SHIFT: u32 = 4;
    const KEEP_DOUBLE_DENORMALS: u32 = 1 << 6;
    const KEEP_SINGLE_DENORMALS: u32 = 1 << 7;
    const KEEP_HALF_DENORMALS: u32 = 1 << 10;

    #[inline]
    pub fn rounding(self) -> Rounding {
        match (self.0 >> Self::ROUNDING_SHIFT) & 0b11 {
            0 => Rounding::NearestEven,
            1 => Rounding::Up,
            2 => Rounding::Down,
            _ => Rounding::TowardZero,
        }
    }

    #[inline]
    pub fn flushes(self, ty: Type) -> bool {
        let keep_flag = match ty {
            Type::F64 => Self::KEEP_DOUBLE_DENORMALS,
            Type::F16 => Self::KEEP_HALF_DENORMALS,
            _ => Self::KEEP_SINGLE_DENORMALS,
        };
        self.0 & keep_flag == 0
    }

    /// Returns the value of one element of any float type, as arithmetic sees it.
    #[inline]
    pub fn decode(self, bits: u64, ty: Type) -> f64 {
        value_of(self.flush_element(bits, ty), ty)
    }

    /// Rounds a value to one element of any float type.
    #[inline]
    pub fn encode(self, value: f64, ty: Type) -> u64 {
        self.flush_element(bits_of(value, ty, self.rounding()), ty)
    }

    #[inline]
    fn flush_element(self, bits: u64, ty: Type) -> u64 {
        if !self.flushes(ty) {
            return bits;
        }
        if ty == Type::F64 {
            let is_denormal = f64::from_bits(bits).is_subnormal();
            return if is_denormal {
                bits & (-0.0_f64).to_bits()
            } else {
                bits
            };
        }
        let mut element = [bits as u32];
        Format::of(ty).flush_denormals(&mut element);
        element[0].into()
    }

    /// Replaces denormals by zeros of the same sign, unless the mode keeps them.
    #[inline(always)]
    pub fn flush_denormals<const N: usize>(self, bits: &mut [u32; N], ty: Type) {
        if self.flushes(ty) {
            Format::of(ty).flush_denormals(bits);
        }
    }
}

/// A binary format of up to 32 bits, laid out as those of IEEE 754 are.
#[derive(Clone, Copy)]
pub struct Format {
    fraction_bits: i32,
    bias: i32,
}

impl Format {
    const HALF: Self = Self {
        fraction_bits: 10,
        bias: 15,
    };
    const BFLOAT: Self = Self {
        fraction_bits: 7,
        bias: 127,
    };
    /// The upper 19 bits of a TF32.
    const TENSOR: Self = Self {
        fraction_bits: 10,
        bias: 127,
    };
    pub const SINGLE: Self = Self {
        fraction_bits: 23,
        bias: 127,
    };

    fn of(ty: Type) -> Self {
        match ty {
            Type::F32 | Type::TF32 => Self::SINGLE,
            Type::BF16 => Self::BFLOAT,
            _ => Self::HALF,
        }
    }

    /// The bits of positive infinity, which are also the mask of the exponent.
    fn infinity(self) -> u32 {
        ((2 * self.bias + 1) as u32) << self.fraction_bits
    }

    fn sign_bit(self) -> u32 {
        self.infinity() + (1 << self.fraction_bits)
    }

    #[inline(never)]
    fn flush_denormals(self, bits: &mut [u32]) {
        for bits in bits {
            let is_denormal = *bits & self.infinity() == 0;
            *bits &= if is_denormal { self.sign_bit() } else { !0 };
        }
    }

    /// Rounds a value to this format, and returns its bits.
    pub fn round(self, value: f64, rounding: Rounding) -> u32 {
        let is_negative = value.is_sign_negative();
        let sign = if is_negative { self.sign_bit() } else { 0 };
        let biased_exponent = ((value.to_bits() >> F64_FRACTION_BITS) & F64_EXPONENT_MASK) as i32;
        let fraction = value.to_bits() & ((1 << F64_FRACTION_BITS) - 1);
        let extra_fraction_bits = F64_FRACTION_BITS - self.fraction_bits;

        if value.is_infinite() {
            return sign | self.infinity();
        }
        if value.is_nan() {
            let quiet_bit = 1 << (self.fraction_bits - 1);
            let payload = (fraction >> extra_fraction_bits) as u32;
            return sign | self.infinity() | quiet_bit | payload;
        }

        // A value below the format's least exponent becomes a denormal, and loses more bits.
        let significand = match biased_exponent {
            0 => fraction,
            _ => fraction | (1 << F64_FRACTION_BITS),
        };
        let exponent = biased_exponent - F64_BIAS;
        let result_exponent = exponent.max(1 - self.bias);
        let dropped_bits = (extra_fraction_bits + result_exponent - exponent).min(63);
        let kept = significand >> dropped_bits;
        let dropped = significand & ((1 << dropped_bits) - 1);
        let half = 1 << (dropped_bits - 1);

        let is_away_from_zero = rounding.is_away_from_zero(is_negative);
        let increments = match rounding {
            Rounding::NearestEven => dropped > half || (dropped == half && kept & 1 == 1),
            _ => is_away_from_zero && dropped != 0,
        };
        // The leading one of `kept` adds the last step to the exponent. A denormal has none.
        let exponent_field = ((result_exponent + self.bias - 1) as u64) << self.fraction_bits;
        let magnitude = exponent_field + kept + u64::from(increments);

        let overflow_result = if is_away_from_zero || rounding == Rounding::NearestEven {
            self.infinity()
        } else {
            self.infinity() - 1
        };
        sign | magnitude.min(overflow_result.into()) as u32
    }
}

/// Returns the value of one element of any float type.
#[inline]
pub fn value_of(bits: u64, ty: Type) -> f64 {
    match ty {
        Type::F64 => f64::from_bits(bits),
        Type::F16 => widen_half(bits as u32),
        Type::BF16 => f32::from_bits((bits as u32) << 16).into(),
        _ => f32::from_bits(bits as u32).into(),
    }
}

/// Rounds a value to one element of any float type.
#[inline]
pub fn bits_of(value: f64, ty: Type, rounding: Rounding) -> u64 {
    match (ty, rounding) {
        (Type::F64, _) => value.to_bits(),
        (Type::F32, Rounding::NearestEven) => (value as f32).to_bits().into(),
        (Type::F32, _) => round_single_directed(value, rounding).into(),
        (Type::TF32, _) => {
            let unused_bits = Format::SINGLE.fraction_bits - Format::TENSOR.fraction_bits;
            u64::from(Format::TENSOR.round(value, Rounding::NearestEven)) << unused_bits
        }
        _ => Format::of(ty).round(value, rounding).into(),
    }
}

/// Corrects the host's rounding to nearest, which is much faster than [`Format::round`]. IGC
/// divides integers with floats that are rounded toward zero, so this is common.
#[inline(always)]
fn round_single_directed(value: f64, rounding: Rounding) -> u32 {
    let nearest = value as f32;
    let magnitude = f64::from(nearest.abs());
    if rounding.is_away_from_zero(value.is_sign_negative()) {
        nearest.to_bits() + u32::from(magnitude < value.abs())
    } else {
        nearest.to_bits() - u32::from(magnitude > value.abs())
    }
}

/// Converts elements of a float type of up to 32 bits to their values.
#[inline(always)]
pub fn widen<const N: usize>(bits: &[u32; N], ty: Type) -> [f64; N] {
    let mut values = [0.0; N];
    if ty == Type::F32 {
        for i in 0..N {
            values[i] = f32::from_bits(bits[i]).into();
        }
    } else {
        widen_in_software(bits, ty, &mut values);
    }
    values
}

#[inline(never)]
fn widen_in_software(bits: &[u32], ty: Type, values: &mut [f64]) {
    for (value, &bits) in values.iter_mut().zip(bits) {
        *value = value_of(bits.into(), ty);
    }
}

fn widen_half(bits: u32) -> f64 {
    const HALF: Format = Format::HALF;
    const SINGLE: Format = Format::SINGLE;

    let sign = (bits & HALF.sign_bit()) << 16;
    let magnitude = (bits & !HALF.sign_bit()) << (SINGLE.fraction_bits - HALF.fraction_bits);
    if bits & HALF.infinity() == HALF.infinity() {
        return f32::from_bits(sign | SINGLE.infinity() | magnitude).into();
    }
    // As an `f32` these bits have the right digits, denormal or not, but the wrong bias.
    let bias_correction = (1_u128 << (SINGLE.bias - HALF.bias)) as f64;
    f64::from(f32::from_bits(sign | magnitude)) * bias_correction
}

/// Rounds values to elements of a float type of up to 32 bits.
#[inline(always)]
pub fn narrow<const N: usize>(values: &[f64; N], ty: Type, rounding: Rounding) -> [u32; N] {
    let mut bits = [0; N];
    if ty == Type::F32 && rounding == Rounding::NearestEven {
        for i in 0..N {
            bits[i] = (values[i] as f32).to_bits();
        }
    } else {
        narrow_in_software(values, ty, rounding, &mut bits);
    }
    bits
}

#[inline(never)]
fn narrow_in_software(values: &[f64], ty: Type, rounding: Rounding, bits: &mut [u32]) {
    if ty == Type::F32 && rounding == Rounding::TowardZero {
        for (bits, &value) in bits.iter_mut().zip(values) {
            *bits = round_single_directed(value, Rounding::TowardZero);
        }
        return;
    }
    for (bits, &value) in bits.iter_mut().zip(values) {
        *bits = bits_of(value, ty, rounding) as u32;
    }
}

/// Converts values to elements of an integer type. Whatever the mode, they are rounded toward zero
/// and clamped, and a NaN gives 0.
#[inline(never)]
pub fn to_integers(values: &[f64], ty: Type, bits: &mut [u32]) {
    let (least, greatest) = ty.range();
    for (bits, &value) in bits.iter_mut().zip(values) {
        *bits = (value as i64).clamp(least as i64, greatest as i64) as u32 & ty.dword_mask();
    }
}

#[inline(never)]
pub fn from_integers(integers: &[i64], values: &mut [f64]) {
    for (value, &integer) in values.iter_mut().zip(integers) {
        *value = integer as f64;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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

    proptest! {
        #![proptest_config(crate::testing::deterministic_config())]

        #[test]
        fn correcting_the_hosts_rounding_is_as_good_as_rounding_afresh(a: f32, b: f32, c: f32) {
            let value = f64::from(a) * f64::from(b) + f64::from(c);
            for rounding in [Rounding::Up, Rounding::Down, Rounding::TowardZero] {
                let afresh = Format::SINGLE.round(value, rounding);
                prop_assert_eq!(round_single_directed(value, rounding), afresh);
            }
        }
    }
}
