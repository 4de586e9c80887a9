//! Whole programs under `zediff run`, on Debian's PoCL.

use std::path::Path;
use std::process::Command;

use crate::cases::{command, zediff};
use crate::measure::{Cost, Output, least_cost};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/program.c");
const RUNTIME: &str = "/etc/OpenCL/vendors/pocl.icd";
const PROGRAM: &str = "./program";
const HEAVY: &str = "heavy 8";
const LAUNCHES: [u32; 2] = [10_000, 100_000];
const RUNS: usize = 3;

pub fn beside_oclgrind() {
    let folder = tempfile::tempdir().unwrap();
    let mut build = Command::new("cc");
    build.args([SOURCE, "-O2", "-o", "program", "-lOpenCL"]);
    assert!(build.current_dir(&folder).status().unwrap().success());
    heavy_kernels(folder.path());
    println!();
    small_launches(folder.path());
}

fn heavy_kernels(folder: &Path) {
    let alone = cost_in(folder, command(PROGRAM, HEAVY), RUNS);
    let checked = cost_in(folder, zediff(&format!("run -- {PROGRAM} {HEAVY}")), RUNS);
    // One run takes minutes.
    let peer = format!("--data-races --uninitialized {PROGRAM} {HEAVY}");
    let peer = cost_in(folder, command("oclgrind", &peer), 1);

    println!("| the program | seconds | CPU seconds | Oclgrind takes this many times as long |");
    println!("|{}", " --- |".repeat(4));
    for (name, cost) in [("alone", alone), ("zediff", checked), ("Oclgrind", peer)] {
        let Cost {
            wall_seconds,
            cpu_seconds,
            ..
        } = cost;
        let ratio = peer.wall_seconds / wall_seconds;
        println!("| {name} | {wall_seconds:.2} | {cpu_seconds:.2} | {ratio:.0} |");
    }
}

/// The cost of a launch is what zediff adds to the whole run, with its start, over their number.
fn small_launches(folder: &Path) {
    println!("| launches | checked | seconds | microseconds added to each | MB |");
    println!("|{}", " --- |".repeat(5));
    for launches in LAUNCHES {
        let small = format!("small {launches}");
        let alone = cost_in(folder, command(PROGRAM, &small), RUNS);
        println!(
            "| {launches} | without zediff | {:.2} | | |",
            alone.wall_seconds
        );
        for (name, option) in [("all", ""), ("the first", "--launch 1")] {
            let run = zediff(&format!(
                "run --json summary.json {option} -- {PROGRAM} {small}"
            ));
            let cost = cost_in(folder, run, RUNS);
            let added = (cost.wall_seconds - alone.wall_seconds) / f64::from(launches) * 1e6;
            let megabytes = cost.peak_bytes / 1e6;
            println!(
                "| {launches} | {name} | {:.2} | {added:.0} | {megabytes:.0} |",
                cost.wall_seconds
            );
        }
    }
}

fn cost_in(folder: &Path, mut command: Command, runs: usize) -> Cost {
    command.current_dir(folder).env("OCL_ICD_VENDORS", RUNTIME);
    least_cost(&mut command, runs, Output::Allowed)
}
