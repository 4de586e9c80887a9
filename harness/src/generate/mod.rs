//! A generator of random kernels, as SPIR-V.
//!
//! Kernels are valid and free of undefined behaviour by construction, whatever their inputs are.
//! Divisors, shift counts, indices and trip counts are brought into range, work-items write only
//! their own memory, and barriers stand only where all work-items arrive. Whatever nothing else
//! uses is stored or mixed into a stored value, so every value reaches an output.
//!
//! A kernel is a sequence of *productions*: functions that each add a few instructions to a
//! [`Builder`]. Each kernel draws them from its own [`Mix`] of features, as in swarm testing,
//! because a bug often shows only where other features are absent.
//!
//! - `knobs` has the chances that a user may set, and `mix` draws one kernel's settings from them.
//! - `builder`, `kernel`, `scopes`, `launch`, `operands`, `values`, `data_type` and `places` are
//!   what productions are written with.
//! - `production` runs a production, and takes it back if it has what `avoid` forbids.
//! - `bury` hides a given kernel in a generated one.
//! - Each other file has one family of productions, or one production.
//!
//! A seed must keep giving the same kernels in each [`Version`]. That depends on the order of the
//! random draws and on the order in which types and constants are declared, so statements here
//! cannot be reordered freely. Most methods of the builder do one or the other.

mod aggregates;
mod avoid;
mod barriers;
mod blocks;
mod builder;
mod bury;
mod calls;
mod collective;
mod control;
mod data_type;
mod floats;
mod images;
mod integers;
mod kernel;
mod knobs;
mod launch;
mod loops;
mod matrices;
mod memory;
mod mix;
mod mixed_floats;
mod operands;
mod places;
mod pointers;
mod production;
mod scopes;
mod struct_call;
mod sub_groups;
#[cfg(test)]
mod tests;
mod unstructured;
mod values;
mod vectors;

use fastrand::Rng;

pub use self::avoid::Avoid;
use self::builder::Builder;
pub use self::builder::pick;
pub use self::bury::bury;
pub use self::kernel::KERNEL_NAME;
pub use self::knobs::{Generator, KnobSetting, Version};
use self::launch::LaunchRules;
pub use self::mix::BUILD_OPTIONS;
use self::mix::Mix;
pub use self::production::Ingredients;
pub use self::values::BoundaryValues;
use crate::case::{Arg, Case, Contents, Scalar};
use crate::internal_error::InternalError;

/// An odd constant that spreads consecutive kernel numbers over all the bits of a seed.
const NUMBER_MULTIPLIER: u64 = 0xD6E8_FEB8_6659_FD93;

/// A generated kernel.
pub struct Generated {
    pub case: Case,
    pub ingredients: Ingredients,
    launch_rules: LaunchRules,
    values: BoundaryValues,
    random: Rng,
}

/// Returns the source of all random choices for kernel `number` of a seed.
pub fn random_for(seed: u64, number: u64) -> Rng {
    let scrambled_seed = Rng::with_seed(seed).u64(..);
    Rng::with_seed(scrambled_seed ^ number.wrapping_mul(NUMBER_MULTIPLIER))
}

impl Generator {
    /// Generates kernel `number` of a seed.
    pub fn generate(
        &self,
        seed: u64,
        number: u64,
        avoid: &Avoid,
    ) -> Result<Generated, InternalError> {
        let mut random = random_for(seed, number);
        let mix = Mix::new(&mut random, self, avoid);

        let mut builder = Builder::new(random, mix);
        match self.version {
            Version::One => builder.add_statements(builder.mix.statements),
            Version::Two => builder.fill_kernel(),
        }
        let arguments = self.as_arguments();
        builder
            .finish(format!(
                "Kernel {number} of `zediff fuzz --seed {seed}{arguments}`"
            ))
            .map_err(|error| InternalError(format!("the generator made no module: {error}")))
    }
}

impl Builder {
    fn fill_kernel(&mut self) {
        // The bound ends a kernel in which nearly everything must be avoided.
        for _ in 0..self.mix.instructions {
            if self.instruction_count() >= self.mix.instructions {
                break;
            }
            self.add_statements(1);
        }
    }
}

impl Generated {
    /// Returns a case with the same module, another launch, and other inputs. Each call gives a new
    /// one.
    pub fn vary(&mut self) -> Case {
        let random = &mut self.random;
        let mut case = self.case.clone();
        case.launch.value = self.launch_rules.draw(random);
        for buffer in &mut case.buffers {
            if let Contents::Data(_) = buffer.contents
                && let Ok(len) = buffer.len(&case.launch)
            {
                buffer.contents = self.values.contents(random, buffer.ty, len);
            }
        }
        for argument in case.leaf_args_mut() {
            if let Arg::Numbers { ty, lanes } = argument {
                lanes.fill_with(|| Scalar::Bits(self.values.draw(random, *ty)));
            }
        }
        if let Some(description) = &mut case.description {
            *description += ", with other inputs and another launch";
        }
        case
    }
}
