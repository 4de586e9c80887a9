//! The driver that a program gets under `--device virtual`.
//!
//! It holds the API's objects and the program's memory. Builds and launches go to zediff, which has
//! the compiler and the emulator, so neither of them can harm the program. zediff thereby sees each
//! launch's memory before and after, and nothing else need copy it.
//!
//! [`entry`] has the C functions, in a file for each table of the API. Each kind of object has a
//! file of its own here, and a [`handles::Table`]. [`engine`] runs what is submitted, and
//! [`service`] talks to zediff.

mod engine;
mod entry;
mod event;
mod handles;
mod heap;
mod kernel;
mod launch;
mod list;
mod module;
mod reach;
mod service;
mod transfer;

pub(super) use entry::install;

/// A value, or the error that the C function is to return.
type ZeResult<T = ()> = Result<T, super::api::Status>;

fn require(condition: bool, otherwise: super::api::Status) -> ZeResult {
    if condition { Ok(()) } else { Err(otherwise) }
}
