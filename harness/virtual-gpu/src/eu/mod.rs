//! An execution unit: one hardware thread, running one instruction at a time on up to 32 channels.
//!
//! Every instruction completes at once, so neither timing nor the scoreboard is modelled. Each
//! instruction reads all of its channels before it writes any.
//!
//! [`thread`] fetches instructions and works out which channels are enabled. It hands arithmetic to
//! [`compute`], messages to [`dataport`], and branches to [`branch`].

mod atomic;
mod branch;
mod compute;
mod dataport;
mod elementwise;
mod float;
mod float_format;
mod integer;
mod mask;
mod registers;
#[cfg(test)]
mod tests;
mod thread;

pub use dataport::MemorySpaces;
pub use thread::{ExecutionError, Observations, Status, Thread};
