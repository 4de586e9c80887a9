//! Links the command at a fixed address.
//!
//! Every run starts several processes of this executable. Relocating its 40,000 pointers in each
//! would take a tenth of the time of a small case.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    // A static executable is linked with other options, which this one would contradict.
    if target.ends_with("linux-gnu") && !features.contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
