//! Mutations of a case's buffers and arguments.

use std::sync::Arc;

use fastrand::Rng;

use super::choose;
use crate::case::{Arg, Case, Contents, Scalar};
use crate::element::ElementType;
use crate::generate::{BoundaryValues, pick};

/// No mutation changes more elements of a buffer than this.
const MAX_CHANGES: usize = 4096;

/// Changes the bytes of one buffer. `change` is given them with their type and their length in
/// elements.
fn change_buffer(
    case: &mut Case,
    random: &mut Rng,
    change: impl FnOnce(&mut [u8], ElementType, u32, &mut Rng),
) -> Option<()> {
    let index = choose(random, &Vec::from_iter(0..case.buffers.len()))?;
    let buffer = &mut case.buffers[index];
    let original = buffer.initial_bytes(&case.launch).ok()?;
    let mut bytes = original.to_vec();
    let len = bytes.len() / buffer.ty.size();
    change(&mut bytes, buffer.ty, len as u32, random);
    if bytes == *original {
        return None;
    }
    buffer.contents = Contents::Data(Arc::new(bytes));
    Some(())
}

/// Overwrites a few elements of a buffer, or most of them, with values at a boundary.
pub fn insert_boundary_values(case: &mut Case, random: &mut Rng) -> Option<()> {
    change_buffer(case, random, |bytes, ty, len, random| {
        let size = ty.size();
        let count = (len / pick(random, &[1, 4, 32])).max(1) as usize;
        for _ in 0..count.min(MAX_CHANGES) {
            let start = random.u32(..len) as usize * size;
            let value = BoundaryValues::default().draw(random, ty);
            bytes[start..start + size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    })
}

/// Exchanges elements of a buffer. If they are indices or sizes, they stay in range.
pub fn shuffle(case: &mut Case, random: &mut Rng) -> Option<()> {
    change_buffer(case, random, |bytes, ty, len, random| {
        let size = ty.size();
        for _ in 0..(len as usize).min(MAX_CHANGES) {
            let first = random.u32(..len) as usize * size;
            let second = random.u32(..len) as usize * size;
            for byte in 0..size {
                bytes.swap(first + byte, second + byte);
            }
        }
    })
}

/// Changes a number among the arguments. An integer is often a size, so it mostly gets smaller.
pub fn change_argument(case: &mut Case, random: &mut Rng) -> Option<()> {
    let mut numbers = Vec::new();
    for argument in case.leaf_args_mut() {
        if let Arg::Numbers { ty, lanes } = argument {
            numbers.extend(lanes.iter_mut().map(|lane| (*ty, lane)));
        }
    }
    let index = choose(random, &Vec::from_iter(0..numbers.len()))?;
    let (ty, lane) = numbers.swap_remove(index);
    let bits = match *lane {
        Scalar::Bits(bits) if !ty.is_float() && random.u32(..100) < 70 => {
            let value = ty.integer(bits);
            ty.wrap(pick(random, &[value - 1, value - 3, value / 2, value + 1]))
        }
        _ => BoundaryValues::default().draw(random, ty),
    };
    *lane = Scalar::Bits(bits);
    Some(())
}
