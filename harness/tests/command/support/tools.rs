//! Skipping a test on a machine that lacks the tools for it.

use std::io::{self, Write};
use std::{env, thread};

pub const FRONT_ENDS: [&str; 3] = ["clang-15", "llvm-as-15", "llvm-spirv-15"];
pub const NEW_LLVM: [&str; 3] = ["clang-22", "llvm-as-22", "llc-22"];
pub const IGC: [&str; 2] = ["ocloc", "iga64"];

/// Whether one of these programs is missing. If so, this prints that the test is skipped, or fails
/// the test under CI.
pub fn lacks(programs: &[&str]) -> bool {
    let Some(program) = programs.iter().find(|program| !is_installed(program)) else {
        return false;
    };
    assert!(
        env::var_os("CI").is_none(),
        "{program} is not installed, and CI may not skip"
    );

    let thread = thread::current();
    let test = thread.name().unwrap_or("a test");
    let notice = format!("skipped {test}: no {program}\n");
    // Unlike `eprintln!`, this gets past the test runner's capture.
    io::stderr().write_all(notice.as_bytes()).unwrap();
    true
}

fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
