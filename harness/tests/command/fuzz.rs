//! `zediff fuzz`: the generated kernels, and campaigns on a device.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{IGC, Scratch, assert_contains, lacks};

/// Returns the contents of the files in a folder, whatever their names.
fn file_contents(scratch: &Scratch, folder: &str) -> BTreeSet<Vec<u8>> {
    let files = fs::read_dir(scratch.path(folder)).unwrap().flatten();
    files.map(|file| fs::read(file.path()).unwrap()).collect()
}

#[test]
fn emitted_cases_pass_and_shards_share_them_out() {
    let scratch = Scratch::without_tools();
    let fuzz = "fuzz --seed 7 --count 30";
    scratch.run_line(&format!("{fuzz} --emit whole"));
    for shard in 1..=4 {
        scratch.run_line(&format!("{fuzz} --shard {shard}/4 --emit parts"));
    }

    let whole = file_contents(&scratch, "whole");
    assert_eq!(whole.len(), 30);
    assert!(whole == file_contents(&scratch, "parts"));
    scratch.run_line("check whole").assert_exit(0, &[]);
}

#[test]
fn the_validator_takes_generated_kernels() {
    if lacks(&["spirv-as", "spirv-val"]) {
        return;
    }
    let scratch = Scratch::without_tools();
    scratch.run_line("fuzz --generator 1 --seed 7 --count 30 --emit made");
    scratch.run_line("fuzz --seed 8 --count 100 --emit made");
    assert_validator_takes(&scratch, "made");
}

/// Validates the module of each case in a folder, in the version of SPIR-V that it states.
fn assert_validator_takes(scratch: &Scratch, folder: &str) {
    for file in fs::read_dir(scratch.path(folder)).unwrap().flatten() {
        let case: toml::Value = toml::from_str(&scratch.read(file.path())).unwrap();
        let assembly = case["kernel"]["spirv"].as_str().unwrap();
        let (_, version) = assembly.split_once("Version: ").unwrap();
        let environment = format!("spv{}", &version[..3]);
        let name = format!("{}.spvasm", file.file_name().display());
        scratch.write(&name, assembly);

        let args = ["--target-env", &environment, &name, "-o", "module.spv"];
        scratch.run_tool("spirv-as", &args);
        scratch.run_tool("spirv-val", &["module.spv"]);
    }
}

#[test]
fn a_campaign_with_no_device_gives_up_and_is_not_green() {
    let run = Scratch::without_tools().run_line("fuzz --time 1000 --device level-zero");
    run.assert_exit(3, &[]);
    assert_contains(&run.stdout, "nothing ran");
}

/// Returns the signatures of the findings in a summary that got a report.
fn reported_signatures(scratch: &Scratch, summary: &str) -> Vec<Value> {
    scratch
        .read_results(summary)
        .iter()
        .filter(|result| result["report"].is_string())
        .map(|result| result["signature"].clone())
        .collect()
}

#[test]
fn a_campaign_reports_each_bug_once_and_the_next_ones_know_it() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let campaign =
        "fuzz --generator 1 --seed 101 --count 4 --device virtual --jobs 1 --shrink-time 900";

    let run = scratch.run_line(&format!("{campaign} --json last.json"));
    run.assert_exit(1, &[]);
    let found = reported_signatures(&scratch, "last.json");
    assert_eq!(found, ["diverged:minimum+negate", "diverged:funnel-shift"]);

    for _ in 0..2 {
        scratch.run_line(&format!("{campaign} --baseline last.json --json last.json"));
        let reported = reported_signatures(&scratch, "last.json");
        let summary = scratch.read_json("last.json");
        let known = summary["known_signatures"].as_array().unwrap();
        for signature in &found {
            assert!(!reported.contains(signature), "{reported:?}");
            assert!(known.contains(signature), "{known:?}");
        }
    }
}
