//! zediff and `spirv-reduce` on one finding, each with an empty cache of machine code.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use zediff_reference::Module;

use crate::process::cost;

/// As strict as zediff's own test of a candidate: valid, free of undefined behaviour, and `diverged`.
const INTERESTING: &str = r#"#!/bin/sh
cp "$1" candidate.spv
"$ZEDIFF" candidate.toml --device virtual --no-shrink --out tries | grep -q '^diverged'
"#;

pub fn compare() {
    let (folder, program) = (tempfile::tempdir().unwrap(), env!("CARGO_BIN_EXE_zediff"));
    let path = |name: &str| folder.path().join(name);
    let shipped = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../cases/igc/rotate_negated_buried.toml"
    );
    let seconds = |program: &str, arguments: &[&str], cache: &str| {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&folder)
            .env("ZEDIFF_CACHE", path(cache))
            .env("ZEDIFF", env!("CARGO_BIN_EXE_zediff"));
        cost(&mut command, 1, false).wall
    };
    seconds(
        program,
        &[shipped, "--device=virtual", "--no-shrink", "--out=given"],
        "first",
    );
    let mut case: toml::Table = fs::read_to_string(shipped).unwrap().parse().unwrap();
    let kernel = case["kernel"].as_table_mut().unwrap();
    kernel.remove("opencl");
    kernel.insert("file".into(), "candidate.spv".into());
    for (_, buffer) in case["buffers"].as_table_mut().unwrap().iter_mut() {
        buffer.as_table_mut().unwrap().remove("expect");
    }
    fs::write(path("candidate.toml"), case.to_string()).unwrap();
    fs::write(path("interesting"), INTERESTING).unwrap();
    fs::set_permissions(path("interesting"), fs::Permissions::from_mode(0o755)).unwrap();

    let (given, ours) = (
        "given/rotate_negated_buried/kernel.spv",
        "ours/rotate_negated_buried/kernel.spv",
    );
    let size = |name| {
        Module::from_binary(&fs::read(path(name)).unwrap())
            .unwrap()
            .instruction_count()
    };
    println!(
        "| reducer | instructions, from {} | seconds |\n| --- | --- | --- |",
        size(given)
    );
    let time = seconds(
        program,
        &[shipped, "--device=virtual", "--out=ours"],
        "ours",
    );
    println!("| zediff | {} | {time:.1} |", size(ours));
    let time = seconds(
        "spirv-reduce",
        &[given, "-o", "theirs.spv", "--", "./interesting"],
        "theirs",
    );
    println!("| `spirv-reduce` | {} | {time:.1} |", size("theirs.spv"));
}
