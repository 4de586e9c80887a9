//! A virtual GPU: a Level Zero driver that compiles with Intel's compiler and emulates the machine
//! code. One emulator serves every [`GpuTarget`], and `platform` lists how they differ.
//!
//! This crate is internal to zediff and promises no stable API.
//!
//! ```text
//! SPIR-V ─► ocloc ─► zebin ─► libiga ─► Recording ─► Executable ─► dispatch ─► threads
//!                                           ▲
//!                      a native module ─────┘
//! ```
//!
//! When the crate is linked in, the driver is reached through [`loader`]. When it is built as a
//! `cdylib`, the driver is reached through the system's loader. What the standard API cannot say
//! travels through [`extension`]. Whatever is not modelled is refused by name, never guessed.
//!
//! That driver is strict. A program under `zediff run` gets another, which [`remote`] serves.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

mod cache;
pub mod compiler;
pub mod disassembler;
mod dispatch;
mod driver;
mod eu;
mod executable;
pub mod extension;
mod isa;
mod memory;
mod payload;
mod platform;
mod printf;
mod properties;
mod recording;
pub mod remote;
pub mod spirv;
mod tool;
pub mod trace;
mod zebin;
mod zeinfo;

pub use driver::loader;
pub use platform::GpuTarget;
pub use recording::{Recording, RecordingError, Source};
pub use zebin::{EmbeddedSource, kernel_names};

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// Makes proptest run the same few hundred cases every time.
    pub fn deterministic_config() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(12),
            failure_persistence: None,
            ..Config::default()
        }
    }
}
