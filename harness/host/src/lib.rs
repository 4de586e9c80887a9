//! What zediff takes from the machine that it runs on: memory, temporary files and child processes.
//!
//! This crate is internal to zediff and promises no stable API.
//!
//! A compiler that runs out of memory or disk fails in the same ways as one that has a bug, and
//! often does not say why. This crate tells the two apart. When the cause is uncertain it reports a
//! [`Shortage`], so that no bug is reported falsely.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

pub mod disk;
pub mod memory;
pub mod scratch;
pub mod tool;

/// A lack of memory or disk, in a sentence for the user that ends with the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{0}")]
pub struct Shortage(String);
