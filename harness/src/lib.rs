//! Differential testing of GPU compilers: a kernel runs on a device and on a reference interpreter, and a
//! difference is shrunk and reported.
//!
//! ```text
//! case file ──► Case ──► Module ──┬─► reference ─┐
//!                                 └─► device ────┴─► Verdict ──► shrink ──► report
//! ```
//!
//! This is the library behind the `zediff` command. To run kernels from Rust, use `zediff-reference`.

mod atomic;
mod case;
mod cli;
mod device;
mod draft;
mod fault;
mod frontend;
mod generate;
mod internal_error;
mod interrupt;
mod ir;
mod message;
mod opencl_c;
mod report;
mod shrink;
mod source;
mod suite;
#[cfg(test)]
mod testing;
mod threads;
mod verdict;
mod words;

pub use cli::run;
