//! The Level Zero driver: one device, and the objects that callers create on it.
//!
//! The driver is strict, so that a caller's mistake which Intel's driver lets pass shows here.
//! Handles are numbers that are looked up, never pointers, so a stale handle gives an error code.
//! A command runs inside the call that submits it, or that signals the last event that it waits for.
//!
//! [`entry`] holds the C functions. Each locks the one [`state::State`], checks its arguments with
//! [`validate`], and leaves the work to the module for its kind of object.

mod device;
mod entry;
mod exports;
mod kernel;
mod memory;
mod module;
mod queue;
mod state;
#[cfg(test)]
mod tests;
mod validate;

use zediff_level_zero::Loader;

/// The virtual GPU, with no loader in between.
pub fn loader() -> Loader {
    // SAFETY: the functions of this module follow the specification.
    unsafe { Loader::from_api(&entry::API) }
}
