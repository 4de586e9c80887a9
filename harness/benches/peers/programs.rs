//! Whole programs under `zediff run`, on Debian's PoCL.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::cases::{command, zediff};
use crate::measure::{Cost, Output, least_cost};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/program.c");
const RUNTIME: &str = "/etc/OpenCL/vendors/pocl.icd";
const PROGRAM: &str = "./program";
const HEAVY: &str = "heavy 8";
const LAUNCHES: [u32; 2] = [10_000, 100_000];
/// Writes the peak memory of zediff and its children. The worker, which is not one of those, holds
/// a runtime whose size would hide any growth.
const RECORD_PEAKS: &str = "for id in $PPID $(cat /proc/$PPID/task/*/children); do \
                            grep VmHWM /proc/$id/status; done > peaks";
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

/// The time of one launch is the difference between the two runs, so it leaves out the start.
fn small_launches(folder: &Path) {
    let [few, many] = LAUNCHES;
    println!("| checked | {few} launches, seconds | {many} | microseconds each | MB | MB |");
    println!("|{}", " --- |".repeat(6));
    for (name, option) in [
        ("without zediff", None),
        ("the first", Some("--launch=1")),
        ("all", Some("--launch=1-1000000")),
    ] {
        let [(short, small_peak), (long, large_peak)] = LAUNCHES.map(|launches| {
            let small = format!("small {launches}");
            let Some(option) = option else {
                return (
                    cost_in(folder, command(PROGRAM, &small), RUNS),
                    String::new(),
                );
            };
            let mut run = zediff(&format!("run --json summary.json {option} -- sh -c"));
            run.arg(format!("{PROGRAM} {small} && {RECORD_PEAKS}"));
            let cost = cost_in(folder, run, RUNS);
            (cost, format!("{:.0}", recorded_megabytes(folder)))
        });
        let (short, long) = (short.wall_seconds, long.wall_seconds);
        let each = (long - short) / f64::from(many - few) * 1e6;
        println!("| {name} | {short:.2} | {long:.2} | {each:.0} | {small_peak} | {large_peak} |");
    }
}

/// Adds up the lines that [`RECORD_PEAKS`] has written, such as "VmHWM: 16180 kB".
fn recorded_megabytes(folder: &Path) -> f64 {
    let lines = fs::read_to_string(folder.join("peaks")).unwrap();
    let kibibytes = lines
        .split_whitespace()
        .filter_map(|word| word.parse::<f64>().ok());
    kibibytes.sum::<f64>() * 1024.0 / 1e6
}

fn cost_in(folder: &Path, mut command: Command, runs: usize) -> Cost {
    command.current_dir(folder).env("OCL_ICD_VENDORS", RUNTIME);
    least_cost(&mut command, runs, Output::Allowed)
}
