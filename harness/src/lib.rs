//! Differential testing of GPU compilers: a kernel runs on a device and on a reference interpreter,
//! and a difference is shrunk and reported.
//!
//! ```text
//! case file ──► Case ──► Module ──┬─► reference ─┐
//!                                 └─► device ────┴─► Verdict ──► shrink ──► culprit ──► report
//! ```
//!
//! `docs/development.md` in the repository describes the modules.
//!
//! This is the library behind the `zediff` command. To run kernels from Rust, use
//! `zediff-reference`.

mod atomic_file;
mod capture;
mod case;
mod cli;
mod culprit;
mod device;
mod diagnostic;
mod element;
mod frontend;
mod generate;
mod image;
mod internal_error;
mod interrupt;
mod ipc;
mod ir;
mod logging;
mod memory_kind;
mod mutate;
mod new_case;
mod opencl_c;
mod oracle;
mod promise;
mod recent;
mod report;
mod results;
mod shrink;
mod signature;
mod source;
mod suite;
mod symptom;
#[cfg(test)]
mod testing;
mod text;
mod threads;
mod verdict;

pub use cli::run;
