//! The library that `zediff run` puts between a program and its drivers, and what it tells zediff.
//!
//! This crate is internal to zediff and promises no stable API.
//!
//! The crate is compiled twice. Cargo's build is linked into zediff, and has the [`protocol`] and
//! the bytes of the other build. That one, made by `build.rs`, is a shared library that serves as
//! an OpenCL layer and as a Level Zero driver inside the program.
//!
//! The library judges nothing. It copies a launch's arguments and memory before and after the
//! kernel runs, and sends them to zediff. When it cannot, it says why and lets the launch run.
//!
//! zediff writes the library into a folder that only the user can enter. The library finds the
//! other [`files`] beside itself, so it needs no environment variable of its own.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

pub mod counters;
mod mapping;
pub mod protocol;
pub mod schedule;
pub mod wire;

// The exported functions must not be linked into zediff, which loads the real drivers itself.
#[cfg(any(in_program, clippy, test))]
mod in_program;

/// The shared library.
#[cfg(not(in_program))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/interposer.so"));

/// The names of the files in the folder that zediff shares with the program.
pub mod files {
    /// The shared library.
    pub const LIBRARY: &str = "libzediff_interposer.so";
    /// The encoded [`Settings`](crate::protocol::Settings).
    pub const SETTINGS: &str = "settings";
    /// The [`Counters`](crate::counters::Counters).
    pub const COUNTERS: &str = "counters";
    /// The socket on which zediff listens.
    pub const SOCKET: &str = "socket";
}
