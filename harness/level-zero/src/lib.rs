//! The part of the Level Zero API that zediff uses. This crate is internal to zediff and promises
//! no stable API.
//!
//! [`sys`] is the C interface under its own names, for callers and for drivers alike. The rest is a
//! safe wrapper around a table of its functions, which comes from the system's loader or from a
//! driver that is linked in:
//!
//! ```text
//! Loader ─► Driver ─► Device ─► Context ─┬─► Allocation
//!                                        ├─► Image, Sampler
//!                                        └─► Module ─► Kernel
//! ```
//!
//! Each object keeps its parent alive, and every submission is waited for, so nothing is destroyed
//! while the device uses it. If a wait fails, the context's objects are leaked instead.

#![cfg_attr(
    not(test),
    warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)
)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

mod context;
mod driver;
mod image;
mod memory;
mod module;
mod result;
pub mod sys;

pub use context::Context;
pub use driver::{Device, Driver, LoadError, Loader};
pub use image::{Image, Pixels, Sampler};
pub use memory::{Allocation, MemoryKind};
pub use module::{Build, Format, Kernel, Module};
pub use result::{Code, Error, Result};
