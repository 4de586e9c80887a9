//! An execution unit: one hardware thread, running one instruction at a time on up to 32 channels.
//!
//! Every instruction completes at once, so neither timing nor the scoreboard is modelled. Each
//! instruction reads all of its channels before it writes any.
//!
//! [`thread`] fetches instructions and works out which channels are enabled. It hands arithmetic to
//! [`compute`], matrix products to [`systolic`], messages to [`dataport`], and branches to
//! [`branch`].

mod atomic;
mod block_2d;
mod branch;
mod compute;
mod dataport;
mod elementwise;
mod exact;
mod float;
mod float_format;
mod inferred;
mod integer;
mod lane;
mod mask;
mod math_macro;
mod narrow;
mod observe;
mod registers;
mod spaces;
mod systolic;
#[cfg(test)]
mod tests;
mod thread;
mod wide;
mod wrapping;

pub use inferred::InferredRule;
pub use spaces::{MemorySpaces, Scratch};
pub use thread::{ExecutionError, Observations, Status, Thread};
