//! Random numbers for constants and inputs, mostly at or beside a boundary.

use std::sync::Arc;

use fastrand::Rng;

use super::builder::pick;
use crate::case::Contents;
use crate::element::ElementType;

/// Magnitudes at which rounding, conversion to an integer, or overflow changes its behaviour.
const FLOAT_EDGES: [f64; 13] = [
    0.0,
    0.25,
    0.5,
    1.0,
    1.5,
    2.5,
    127.5,
    255.5,
    65504.0,
    8_388_607.5,
    2_147_483_648.0,
    f64::INFINITY,
    f64::NAN,
];

/// A source of numbers.
#[derive(Clone, Copy, Default)]
pub struct BoundaryValues {
    /// Whether to leave out the most negative integer.
    pub avoids_minimum: bool,
}

impl BoundaryValues {
    /// Draws the bits of one number.
    pub fn draw(self, random: &mut Rng, ty: ElementType) -> u64 {
        let width = ty.bits();
        let mask = u64::MAX >> (64 - width);
        if ty.is_float() {
            return draw_float(random, ty) & mask;
        }
        let bits = draw_integer(random, width) & mask;
        if self.avoids_minimum && bits == 1 << (width - 1) {
            bits + 1
        } else {
            bits
        }
    }

    /// Draws the contents of a buffer.
    pub fn contents(self, random: &mut Rng, ty: ElementType, len: usize) -> Contents {
        let values: Vec<u64> = (0..len).map(|_| self.draw(random, ty)).collect();
        Contents::Data(Arc::new(ty.generate(len, |index| values[index])))
    }
}

fn draw_float(random: &mut Rng, ty: ElementType) -> u64 {
    let any = random.u64(..);
    let magnitude = match random.u32(..8) {
        0 => return any,
        1..6 => pick(random, &FLOAT_EDGES),
        _ => f64::from(any as u16) / 64.0,
    };
    let is_negative = random.bool();
    ty.round(if is_negative { -magnitude } else { magnitude })
}

/// Draws any bits, a small number, or one near a power of two. The caller truncates it.
fn draw_integer(random: &mut Rng, width: u32) -> u64 {
    const MINUS_ONE: u64 = u64::MAX;
    let any = random.u64(..);
    let exponent = match random.u32(..8) {
        0 | 1 => return any,
        2 | 3 => return (any % 40).wrapping_sub(8),
        4 | 5 => pick(random, &[width - 1, width - 1, width / 2, width / 2 - 1, 0]),
        _ => random.u32(..width),
    };
    let offset = pick(random, &[0, 0, MINUS_ONE, MINUS_ONE, 1]);
    let near_power = (1_u64 << exponent).wrapping_add(offset);
    if random.u32(..100) < 25 {
        near_power.wrapping_neg()
    } else {
        near_power
    }
}
