//! Helpers that the tests share.
//!
//! A test makes a [`Scratch`] folder, writes its cases there, and runs the binary in it. If it
//! needs an installed tool, it first asks [`lacks`] whether it must skip.

mod cases;
mod output;
pub mod processes;
mod scratch;
mod tools;

use std::path::{Path, PathBuf};

pub use cases::{ENDLESS, IDLE};
pub use output::{
    Results, Run, assert_contains, assert_result, report_folder, without_distribution,
};
pub use scratch::Scratch;
pub use tools::{FRONT_ENDS, IGC, NEW_LLVM, lacks};

/// Returns the root of the repository.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}
