//! A 3 x 3 blur of an image of 1,024 x 1,024 pixels, in the reference and in Oclgrind.

use std::fs;
use std::process::Command;

use crate::cases::{case_file, command, zediff};
use crate::measure::{Output, RUNS, least_cost};

const HOST_SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/blur.c");

pub fn beside_oclgrind() {
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().join("blur");
    let mut build = Command::new("cc");
    build
        .args([HOST_SOURCE, "-O2", "-lOpenCL", "-o"])
        .arg(&host);
    assert!(build.status().unwrap().success());
    let source = fs::read_to_string(case_file("blur", "cl")).unwrap();

    println!("| channels | `zediff check` | Oclgrind, checking |");
    println!("| --- | --- | --- |");
    for element in ["u8", "f32"] {
        let mut check = zediff(&format!("check --jobs 1 blur_{element}.toml"));
        let own = least_cost(&mut check, RUNS, Output::Allowed).cpu_seconds;

        let mut oclgrind = command("oclgrind", "--num-threads 1 --data-races --uninitialized");
        oclgrind.arg(&host).args([&source, element]);
        // Oclgrind exits with 0 whatever it finds, so only its silence shows that all went well.
        let peer = least_cost(&mut oclgrind, 1, Output::Forbidden).cpu_seconds;
        println!("| {element} | {own:.3} | {peer:.1} ({:.0}x) |", peer / own);
    }
}
