//! A checking CPU interpreter for SPIR-V compute kernels.
//!
//! 1. Read a [`Module`], from a binary or from assembly.
//! 2. Take a [`Kernel`] from it. That validates the module, and lowers the entry point once for any
//!    number of runs.
//! 3. [`run`] it on some [`Buffer`]s. The result is an [`Outcome`] with their final contents, or a
//!    [`Diagnosis`] of undefined behaviour.
//! 4. Where a device gave something else, [`allowed`] tells whether the specification permits that
//!    too.
//!
//! Runs are deterministic: they depend neither on the host nor on the number of threads. Nothing
//! here prints, exits or touches a file, and bad input gives an error.
//!
//! ```
#![doc = include_str!("../examples/square.rs")]
//! ```

#![deny(unsafe_code)]
#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

// A kernel passes through the modules in this order:
//
//     bytes or text ─► spirv ─► lower ─► program ─► run ─► machine ─► outcome
//
// `machine` takes its arithmetic from `integer`, `float` and `image`, and finds data races with
// `race`. To add an opcode, start at the top of `lower/mod.rs`.

mod address_map;
mod aligned;
mod error;
mod float;
mod image;
mod integer;
mod launch;
mod lower;
mod machine;
mod module;
mod options;
mod outcome;
mod printf;
mod printout;
mod program;
mod race;
mod run;
mod signature;
#[allow(unsafe_code, reason = "calling a function compiled for AVX is unsafe")]
mod simd;
mod spirv;
mod uncertainty;

pub use error::{Invalid, ReadError, ReadErrorKind, Violation};
pub use image::{
    Addressing, ChannelOrder, ChannelType, Filter, Image, ImageAccess, ImageFormat, ImageKind,
    ImageType, Sampler,
};
pub use launch::{Address, Argument, Buffer, Launch, StoredAddress, WorkItem};
pub use module::{Kernel, Module};
pub use options::{Cancellation, FloatRules, Options};
pub use outcome::{
    AllowableRule, Allowed, Diagnosis, DiagnosisKind, Judgement, Misbehaviour, Openness, Outcome,
};
pub use printout::Printout;
pub use run::{Call, allowed, run};
pub use signature::{AddressSpace, Needs, Parameter, Type};
