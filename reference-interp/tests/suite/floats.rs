//! The three float formats, and seeded operands for a function with its true result on each.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::table::InstructionKernel;
use crate::truth::{Domain, Function, Real, real};

/// The bits of the largest denormal that is too close to zero to be a sample's result.
const TINY_RESULT_BITS: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    F16,
    F32,
    F64,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::F16, Self::F32, Self::F64];

    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// Returns the size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// Returns the bits of the float that is nearest to `value`.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => half::f16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    pub fn bytes(self, value: f64) -> Vec<u8> {
        self.encode(value).to_le_bytes()[..self.size()].to_vec()
    }

    fn largest(self) -> f64 {
        self.decode(self.encode(f64::INFINITY) - 1)
    }

    /// Returns the floats of the same sign up to `steps` away from the one nearest to `value`.
    pub fn around(self, value: f64, steps: u64) -> impl Iterator<Item = f64> {
        let centre = self.encode(value.abs());
        (centre.saturating_sub(steps)..=centre + steps)
            .map(move |bits| self.decode(bits).copysign(value))
    }

    /// Returns how far `value` is from `truth`, in the ULPs at `truth`.
    pub fn error(self, value: f64, truth: &Real) -> f64 {
        let (fraction_bits, least_exponent) = match self {
            Self::F16 => (10, -14),
            Self::F32 => (23, -126),
            Self::F64 => (52, -1022),
        };
        let ulp = libm::scalbn(1.0, truth.exponent().max(least_exponent) - fraction_bits);
        ((real(value) - truth.clone()) / real(ulp)).to_f64().abs()
    }
}

pub fn seeded_rng() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

fn draw_sign(rng: &mut TestRng) -> f64 {
    if rng.random() { 1.0 } else { -1.0 }
}

/// Draws a float of the format from strictly between `low` and `high`. It is as often near 1 as of
/// any other size.
pub fn draw_float(rng: &mut TestRng, format: Format, low: f64, high: f64) -> f64 {
    let max_exponent = low.abs().max(high).min(format.largest()).log2();
    loop {
        let is_near_one = rng.random();
        let exponents = if is_near_one {
            -2.0..max_exponent.min(4.0)
        } else {
            -max_exponent.max(40.0)..max_exponent
        };
        let magnitude = rng.random_range(exponents).exp2();
        let value = format.decode(format.encode(magnitude * draw_sign(rng)));
        if low < value && value < high && value != 0.0 && value.is_finite() {
            return value;
        }
    }
}

fn draw_operand(rng: &mut TestRng, format: Format, domain: Domain) -> f64 {
    match domain {
        Domain::Floats(low, high) => draw_float(rng, format, low, high),
        Domain::Integers(max) => {
            let magnitude = rng.random_range(2..=max);
            f64::from(magnitude) * draw_sign(rng)
        }
    }
}

pub struct Sample {
    pub operands: Vec<f64>,
    pub truth: Real,
}

/// Draws `count` samples. Edge cases, overflows and underflows are left to the instruction tables.
pub fn draw_samples(function: &Function, format: Format, count: usize) -> Vec<Sample> {
    let mut rng = seeded_rng();
    let mut samples = Vec::new();
    while samples.len() < count {
        let draw = |&domain| draw_operand(&mut rng, format, domain);
        let operands: Vec<_> = function.domains.iter().map(draw).collect();
        let first = operands[0];
        let last = operands[operands.len() - 1];
        let is_multiple_of_half = (2.0 * first).fract() == 0.0 && first.abs() < 1e10;
        if is_multiple_of_half {
            continue;
        }

        let truth = (function.truth)(real(first), real(last));
        let magnitude = truth.to_f64().abs();
        if magnitude < format.largest() / 2.0 && format.encode(magnitude) > TINY_RESULT_BITS {
            samples.push(Sample { operands, truth });
        }
    }
    samples
}

/// Returns a kernel in which each work-item applies the function to one of the samples.
pub fn kernel_for(function: &Function, format: Format, samples: &[Sample]) -> InstructionKernel {
    let mut instruction = format!("{} {}", function.name, format.name());
    for (position, domain) in function.domains.iter().enumerate() {
        let values = samples.iter().map(|sample| sample.operands[position]);
        let (ty, lanes): (_, Vec<_>) = match domain {
            Domain::Integers(_) => ("i32", values.map(|value| value.to_string()).collect()),
            Domain::Floats(..) => {
                let in_hex = |value| format!("#{:x}", format.encode(value));
                (format.name(), values.map(in_hex).collect())
            }
        };
        instruction += &format!(" {ty}:{}", lanes.join("|"));
    }
    InstructionKernel::new(&instruction, samples.len())
}
