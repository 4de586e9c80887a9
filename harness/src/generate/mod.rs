//! Random kernels, as SPIR-V.
//!
//! They are valid and free of undefined behaviour by construction: divisors, shift counts, indices and trip counts are
//! brought into range, work-items write only their own elements, and barriers stand where all work-items come. Whatever
//! nothing else uses is stored, so every value reaches an output. Each kernel has its own [`Mix`] of features, since a
//! fault often shows only where others are absent.

mod builder;
mod floats;
mod integers;
mod mix;
mod statements;
#[cfg(test)]
mod tests;
mod vectors;

use fastrand::Rng;

use self::builder::Builder;
use self::mix::Mix;
use crate::case::Case;
use crate::internal_error::InternalError;
use crate::signature::Signature;

/// Kernel `number` of a seed. It lacks one of the [operations](crate::signature::operations()) of each signature to `avoid`.
pub fn generate(seed: u64, number: u64, avoid: &[Signature]) -> Result<Case, InternalError> {
    let mut random =
        Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number.wrapping_mul(0xD6E8_FEB8_6659_FD93));
    let mix = Mix::new(&mut random, avoid);
    let mut builder = Builder::new(random, mix);
    builder.statements(builder.mix.statements);
    let case = builder.finish(format!("Kernel {number} of `zediff fuzz --seed {seed}`"));
    case.map_err(|error| InternalError(format!("the generator made no module: {error}")))
}
