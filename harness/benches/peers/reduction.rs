//! How far and how fast findings are shrunk, each with an empty cache of machine code.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use zediff_reference::Module;

use crate::cases::remove_expectations;
use crate::measure::{Output, least_cost};

const ZEDIFF: &str = env!("CARGO_BIN_EXE_zediff");
const CASE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../cases/igc/rotate_negated_buried.toml"
);

/// The interestingness test for `spirv-reduce`. Like zediff's own, it takes a candidate only if
/// that is valid, free of undefined behaviour, and `diverged`.
const INTERESTINGNESS_TEST: &str = r#"#!/bin/sh
cp "$1" candidate.spv
"$ZEDIFF" candidate.toml --device virtual --no-shrink --out tries | grep -q '^diverged'
"#;

/// Shipped bugs of Debian's IGC, from each of its stages.
const BURIED_CASES: [&str; 10] = [
    "crash_add_carry",
    "add_sat_long",
    "mul24_sign",
    "round_negative_zero",
    "carry_used_before_add",
    "abs_of_minimum",
    "funnel_shift_of_negation",
    "rotate_negated",
    "vector_funnel_shift",
    "select_drops_nan",
];
/// The code around a buried bug lacks these, so that it shows no other.
const FAULTY_OPERATIONS: &str = include_str!("../../tests/faulty_operations.txt");

/// A timed command must exit with 0, which it does for a known finding.
const KNOWN_VERDICTS: &str = "\n[[known]]\nverdict = 'diverged'\n[[known]]\nverdict = 'crashed'\n";

pub fn buried_bugs() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let without = Vec::from_iter(FAULTY_OPERATIONS.lines()).join(",");

    println!("| case | small form | buried | shrunk | seconds |\n| --- | --- | --- | --- | --- |");
    for (index, name) in BURIED_CASES.into_iter().enumerate() {
        let case = format!("{}/../cases/igc/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        let seed = ((index + 1) * 1000).to_string();
        let args = ["bury", &case, "--seed", &seed, "--without", &without];
        let mut text = Command::new(ZEDIFF).args(args).output().unwrap().stdout;
        text.extend(KNOWN_VERDICTS.as_bytes());
        fs::write(folder.join(format!("{name}.toml")), text).unwrap();

        let run = |case: &str, option: &str, out: &str| {
            let summary = format!("--json={out}.json");
            let args = [case, "--device=virtual", option, "--out", out, &summary];
            let seconds = wall_seconds(folder, ZEDIFF, &args, out);
            let kernel = folder.join(out).join(name).join("kernel.spv");
            (instruction_count(&kernel), seconds)
        };
        let buried = format!("{name}.toml");
        let (small, _) = run(&case, "--shrink-time=60", "small");
        let (large, _) = run(&buried, "--no-shrink", "large");
        let (shrunk, seconds) = run(&buried, "--shrink-time=60", "shrunk");
        assert_eq!(
            cause_in(&folder.join("shrunk.json")),
            cause_in(&folder.join("small.json"))
        );
        println!("| `{name}` | {small} | {large} | {shrunk} | {seconds:.1} |");
    }
}

fn cause_in(summary: &Path) -> String {
    let summary: serde_json::Value = serde_json::from_slice(&fs::read(summary).unwrap()).unwrap();
    summary["results"][0]["cause"].as_str().unwrap().to_owned()
}

pub fn beside_spirv_reduce() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();

    // A report with no shrinking holds the module that `spirv-reduce` starts from.
    let args = [CASE, "--device=virtual", "--no-shrink", "--out=given"];
    wall_seconds(folder, ZEDIFF, &args, "first");
    let given = "given/rotate_negated_buried/kernel.spv";
    write_interestingness_test(folder);

    let size = instruction_count(&folder.join(given));
    println!("| reducer | instructions, from {size} | seconds |\n| --- | --- | --- |");

    let args = [CASE, "--device=virtual", "--out=ours"];
    let seconds = wall_seconds(folder, ZEDIFF, &args, "ours");
    let size = instruction_count(&folder.join("ours/rotate_negated_buried/kernel.spv"));
    println!("| zediff | {size} | {seconds:.1} |");

    let args = [given, "-o", "theirs.spv", "--", "./interesting"];
    let seconds = wall_seconds(folder, "spirv-reduce", &args, "theirs");
    let size = instruction_count(&folder.join("theirs.spv"));
    println!("| `spirv-reduce` | {size} | {seconds:.1} |");
}

/// Writes the script `interesting`, and the case with which it runs each candidate.
fn write_interestingness_test(folder: &Path) {
    let mut case: toml::Table = fs::read_to_string(CASE).unwrap().parse().unwrap();
    let kernel = case["kernel"].as_table_mut().unwrap();
    kernel.remove("opencl");
    kernel.insert("file".into(), "candidate.spv".into());
    remove_expectations(&mut case);
    fs::write(folder.join("candidate.toml"), case.to_string()).unwrap();

    let script = folder.join("interesting");
    fs::write(&script, INTERESTINGNESS_TEST).unwrap();
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Times one run of a program in the folder. `cache` names the folder for its machine code.
fn wall_seconds(folder: &Path, program: &str, args: &[&str], cache: &str) -> f64 {
    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(folder)
        .env("ZEDIFF_CACHE", folder.join(cache))
        .env("ZEDIFF", ZEDIFF);
    least_cost(&mut command, 1, Output::Allowed).wall_seconds
}

fn instruction_count(module: &Path) -> usize {
    let binary = fs::read(module).unwrap();
    Module::from_binary(&binary).unwrap().instruction_count()
}
