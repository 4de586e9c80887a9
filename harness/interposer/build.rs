//! Compiles this crate as a shared library, for the crate itself to embed.
//!
//! `cargo install` installs only executables, and stable Cargo cannot make a crate depend on
//! another's shared library.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(in_program)");

    let variable = |name| env::var_os(name).expect("Cargo sets this for a build script");
    let library = PathBuf::from(variable("OUT_DIR")).join("interposer.so");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/lib.rs", "--crate-name=zediff_interposer"]);
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--cfg=in_program"]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=debuginfo"]);
    // Drivers keep callbacks into the library, so a loader must not be able to unload it.
    rustc.arg("-Clink-arg=-Wl,-z,nodelete");
    rustc.arg("--target").arg(variable("TARGET"));
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={}", linker.display()));
    }
    rustc.arg("-o").arg(library);
    let status = rustc.status().expect("Cargo names a rustc that runs");
    assert!(status.success(), "rustc failed on the interposer");
}
