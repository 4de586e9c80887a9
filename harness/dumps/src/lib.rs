//! Finds the pass of Intel's graphics compiler (IGC) that gets a kernel wrong.
//!
//! This crate is internal to zediff and promises no stable API.
//!
//! A release build of IGC ignores requests to skip its passes, but it dumps the code after each.
//! So the dumps are run, and the first that computes a wrong result names the pass:
//!
//! ```text
//! SPIR-V ─► reader ─► LLVM IR ─► passes ─► LLVM IR ─► EmitPass ─► vISA ─► finalizer ─► machine code
//! ```
//!
//! The interpreters for LLVM IR and for vISA share no code with the emulator or with the reference,
//! so a wrong dump also confirms a finding without the emulator. A dump that holds anything that is
//! not modelled is neither right nor wrong, and a fault next to it is not placed.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

mod build;
mod dumps;
mod float;
mod integer;
mod llvm;
mod memory;
mod place;
mod stop;
mod visa;
mod workload;
mod ze_info;

pub use build::Build;
pub use dumps::Dumps;
pub use place::{
    Excerpt, Fault, MachineStep, Mechanism, Mistranslated, NotPlaced, Observed, Placement, Site,
    Stage, Symptom, Verdict, WrongElement, judge_every_dump, place_crash, place_missing_code,
    place_wrong_result,
};
pub use workload::{Argument, Launch, Workload, buffer_address};

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// Makes proptest run the same few hundred cases every time.
    pub fn seeded() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(20),
            failure_persistence: None,
            ..Config::default()
        }
    }
}
