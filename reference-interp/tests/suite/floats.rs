//! The three float formats, and seeded operands for a function, with its true result on each.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::table::Row;
use crate::truth::{Function, Real, real};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    F16,
    F32,
    F64,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::F16, Self::F32, Self::F64];

    pub fn name(self) -> &'static str {
        ["f16", "f32", "f64"][self as usize]
    }

    pub fn size(self) -> usize {
        2 << self as usize
    }

    pub fn encode(self, value: f64) -> u64 {
        [
            half::f16::from_f64(value).to_bits().into(),
            (value as f32).to_bits().into(),
            value.to_bits(),
        ][self as usize]
    }

    pub fn decode(self, bits: u64) -> f64 {
        [
            half::f16::from_bits(bits as u16).into(),
            f32::from_bits(bits as u32).into(),
            f64::from_bits(bits),
        ][self as usize]
    }

    pub fn bytes(self, value: f64) -> Vec<u8> {
        self.encode(value).to_le_bytes()[..self.size()].to_vec()
    }

    fn largest(self) -> f64 {
        self.decode(self.encode(f64::INFINITY) - 1)
    }

    /// The floats of the same sign up to `steps` away from the one nearest to `value`.
    pub fn around(self, value: f64, steps: u64) -> impl Iterator<Item = f64> {
        let centre = self.encode(value.abs());
        (centre.saturating_sub(steps)..=centre + steps)
            .map(move |bits| self.decode(bits).copysign(value))
    }

    /// How far `value` is from `truth`, in the ULPs at `truth`.
    pub fn error(self, value: f64, truth: &Real) -> f64 {
        let (fraction_bits, least_binade) = [(10, -14), (23, -126), (52, -1022)][self as usize];
        let ulp = libm::scalbn(1.0, truth.binade().max(least_binade) - fraction_bits);
        ((real(value) - truth.clone()) / real(ulp)).roughly().abs()
    }
}

pub fn random() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

/// A float of the format within the range, and not at its ends: as often near 1 as of any other size.
pub fn draw(random: &mut TestRng, format: Format, (low, high): (f64, f64)) -> f64 {
    if low == high {
        return f64::from(
            random.random_range(2..=high as i32) * if random.random() { 1 } else { -1 },
        );
    }
    loop {
        let top = low.abs().max(high).min(format.largest()).log2();
        let binades = if random.random() {
            -2.0..top.min(4.0)
        } else {
            -top.max(40.0)..top
        };
        let value = random.random_range(binades).exp2() * if random.random() { 1.0 } else { -1.0 };
        let value = format.decode(format.encode(value));
        if low < value && value < high && value != 0.0 && value.is_finite() {
            return value;
        }
    }
}

pub struct Sample {
    pub operands: Vec<f64>,
    pub truth: Real,
}

/// A kernel in which each work-item has one of the samples. Edge cases and overflows are for the instruction tables.
pub fn samples(function: &Function, format: Format, count: usize) -> (Row, Vec<Sample>) {
    let mut random = random();
    let drawn = std::iter::repeat_with(|| {
        let operands: Vec<_> = function
            .ranges
            .iter()
            .map(|&range| draw(&mut random, format, range))
            .collect();
        let is_edge = (2.0 * operands[0]).fract() == 0.0 && operands[0].abs() < 1e10;
        let truth = (!is_edge)
            .then(|| (function.truth)(real(operands[0]), real(*operands.last().unwrap())))?;
        let is_ordinary = truth.roughly().abs() < format.largest() / 2.0
            && format.encode(truth.roughly().abs()) > 32;
        is_ordinary.then_some(Sample { operands, truth })
    });
    let samples: Vec<_> = drawn.flatten().take(count).collect();
    let mut instruction = format!("{} {}", function.name, format.name());
    for (position, (low, high)) in function.ranges.iter().enumerate() {
        let show = |value: f64| {
            if low == high {
                value.to_string()
            } else {
                format!("#{:x}", format.encode(value))
            }
        };
        let lanes: Vec<_> = samples
            .iter()
            .map(|sample| show(sample.operands[position]))
            .collect();
        instruction += &format!(
            " {}:{}",
            if low == high { "i32" } else { format.name() },
            lanes.join("|")
        );
    }
    (Row::new(&instruction, count), samples)
}
