//! A generator of random kernels, as SPIR-V.
//!
//! Kernels are valid and free of undefined behaviour by construction. Divisors, shift counts,
//! indices and trip counts are brought into range, work-items write only their own elements, and
//! barriers stand only where all work-items arrive. Whatever nothing else uses is stored, so every
//! value reaches an output.
//!
//! A kernel is a sequence of *productions*: functions that each add a few instructions to a
//! [`Builder`]. Each kernel draws them from its own [`Mix`] of features, as in swarm testing,
//! because a bug often shows only where other features are absent.
//!
//! A seed must keep giving the same kernels. That depends on the order of the random draws and on
//! the order in which types and constants are declared, so statements here cannot be reordered
//! freely. Most methods of the builder do one or the other.

mod avoid;
mod builder;
mod bury;
mod calls;
mod collective;
mod control;
mod floats;
mod integers;
mod kernel;
mod memory;
mod mix;
mod operands;
#[cfg(test)]
mod tests;
mod vectors;

use fastrand::Rng;

pub use self::avoid::Avoid;
use self::builder::Builder;
pub use self::bury::bury;
use self::mix::Mix;
use crate::case::Case;
use crate::internal_error::InternalError;

/// An odd constant that spreads consecutive kernel numbers over all the bits of a seed.
const NUMBER_MULTIPLIER: u64 = 0xD6E8_FEB8_6659_FD93;

/// Generates kernel `number` of a seed.
pub fn generate(seed: u64, number: u64, avoid: &Avoid) -> Result<Case, InternalError> {
    let scrambled_seed = Rng::with_seed(seed).u64(..);
    let mut random = Rng::with_seed(scrambled_seed ^ number.wrapping_mul(NUMBER_MULTIPLIER));
    let mix = Mix::new(&mut random, avoid);

    let mut builder = Builder::new(random, mix);
    builder.add_statements(builder.mix.statements);
    builder
        .finish(format!("Kernel {number} of `zediff fuzz --seed {seed}`"))
        .map_err(|error| InternalError(format!("the generator made no module: {error}")))
}
