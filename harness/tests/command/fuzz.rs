//! `zediff fuzz`: the generated kernels, and campaigns on a device.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use crate::support::{FRONT_ENDS, IGC, Run, Scratch, assert_contains, lacks, repository};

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

/// Returns the verdict on each kernel in a summary, by the last part of its name.
fn verdicts(scratch: &Scratch, summary: &str) -> BTreeMap<String, Value> {
    let mut verdicts = BTreeMap::new();
    for result in scratch.read_results(summary) {
        let name = result["case"].as_str().unwrap().trim_end_matches(".toml");
        let (_, number) = name.rsplit_once('-').unwrap();
        verdicts.insert(number.to_owned(), result["verdict"].clone());
    }
    verdicts
}

#[test]
fn kernels_that_share_a_module_get_the_verdicts_that_they_get_alone() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let kernels = "fuzz --generator 1 --seed 7 --count 12";
    let on_device = "--device virtual --no-shrink --jobs 1";
    scratch.run_line(&format!("{kernels} --emit made"));
    scratch.run_line(&format!("made {on_device} --json alone.json"));
    scratch.run_line(&format!("{kernels} {on_device} --json together.json"));

    let alone = verdicts(&scratch, "alone.json");
    assert!(alone.values().any(|verdict| verdict == "diverged"));
    assert_eq!(verdicts(&scratch, "together.json"), alone);
}

#[test]
fn kernels_that_pass_need_few_builds() {
    if lacks(&IGC) {
        return;
    }
    let mut scratch = Scratch::new();
    let known_faults = fs::read(repository().join(".ci/known-faults.json")).unwrap();
    scratch.write("known.json", known_faults);
    scratch.intercept_tool("ocloc", r#"echo "$*" >> "$HERE/builds""#);

    let campaign = "fuzz --generator 1 --seed 1 --count 12 --device virtual --jobs 1";
    let run = scratch.run_line(&format!("{campaign} --baseline known.json"));
    run.assert_exit(0, &["12 kernels"]);
    let builds = scratch.read("builds").matches("-spirv_input").count();
    assert!((1..6).contains(&builds), "{builds} builds");
}

#[test]
fn mutants_differ_from_each_other_and_have_defined_results() {
    let scratch = Scratch::without_tools();
    let fuzz = "fuzz --seed 3 --count 40 --from cases/early_exit.toml cases/stacks/triton.toml";
    scratch.run_line(&format!("{fuzz} --emit first"));
    scratch.run_line(&format!("{fuzz} --emit second"));

    let mutants = file_contents(&scratch, "first");
    assert!(mutants == file_contents(&scratch, "second"));
    let mut without_descriptions = BTreeSet::new();
    for mutant in &mutants {
        let mut case: toml::Table = toml::from_str(str::from_utf8(mutant).unwrap()).unwrap();
        case.remove("description");
        without_descriptions.insert(case.to_string());
    }
    assert!(without_descriptions.len() > 30);
    let run = scratch.run_line("check first");
    run.assert_exit(0, &[]);
    assert_contains(&run.stdout, "40 pass");
}

#[test]
fn the_validator_takes_mutants() {
    if lacks(&["spirv-as", "spirv-val"]) {
        return;
    }
    let scratch = Scratch::without_tools();
    scratch.run_line("fuzz --seed 8 --count 20 --knob images=0 --emit parents");
    scratch.run_line("fuzz --seed 9 --count 60 --from parents --emit mutants");
    assert_validator_takes(&scratch, "mutants");
}

#[test]
fn a_campaign_with_no_case_that_it_can_mutate_is_not_green() {
    let scratch = Scratch::without_tools();
    let run = scratch.run_line("fuzz --count 5 --from cases/address_of_one_byte.toml");
    assert_ne!(run.status, 0, "{}", run.stdout);
    assert_contains(&run.stdout, "given up");
}

#[test]
fn a_job_array_shares_out_the_kernels() {
    let scratch = Scratch::without_tools();
    let fuzz = ["fuzz", "--seed=7", "--count=9"];
    scratch.run(&[&fuzz[..], &["--emit=whole"]].concat());
    for task in ["0", "1", "2"] {
        let mut job = scratch.command(&[&fuzz[..], &["--shard=auto", "--emit=parts"]].concat());
        job.env("SLURM_ARRAY_TASK_ID", task)
            .env("SLURM_ARRAY_TASK_MIN", "0")
            .env("SLURM_ARRAY_TASK_MAX", "2")
            .env("SLURM_ARRAY_TASK_COUNT", "3");
        assert_contains(&Run::of(&mut job).stdout, "wrote 3 cases");
    }
    assert!(file_contents(&scratch, "whole") == file_contents(&scratch, "parts"));
}

#[test]
fn merged_shards_have_one_entry_for_each_cause() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let campaign = "fuzz --seed 5 --count 2 --from cases/igc/crash_sub_borrow.toml \
                    --inputs 1 --device virtual --jobs 1 --shrink-time 900";
    for shard in 1..=2 {
        let run = scratch.run_line(&format!("{campaign} --shard {shard}/2 --json {shard}.json"));
        run.assert_exit(1, &[]);
    }

    let run = scratch.run_line("merge 1.json 2.json --json all.json");
    assert_contains(&run.stdout, "2 times");
    let counts = &scratch.read_json("all.json")["campaign"];
    assert_eq!(counts["kernels"], 2);
    let causes = Vec::from_iter(counts["causes"].as_object().unwrap().values());
    assert_eq!(causes.len(), 1, "{counts}");
    assert_eq!(causes[0]["findings"], 2);
}

#[test]
fn a_kernel_that_fails_in_the_last_module_is_a_finding() {
    if lacks(&IGC) {
        return;
    }
    let mut scratch = Scratch::new();
    // The time runs out while the first module is built.
    let delay = r#"case "$*" in *-spirv_input*) sleep 1;; esac"#;
    scratch.intercept_tool("ocloc", delay);
    let campaign = "fuzz --generator 1 --seed 7 --time 1 --device virtual --jobs 1 --no-shrink";
    scratch.run_line(campaign).assert_exit(1, &[]);
}

#[test]
fn a_change_to_the_wrapper_of_a_kernel_is_no_finding() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write(
        "copy.toml",
        "launch = { groups = 1, group_size = 1 }
        buffers.out = { type = 'u32', len = 1 }
        kernel.args = ['out', { u32 = 5 }]
        kernel.opencl = 'kernel void copy(global uint *out, uint value) { *out = value; }'",
    );
    let run = scratch.run_line("fuzz --seed 1 --count 12 --from copy.toml --device virtual");
    run.assert_exit(0, &["12 pass"]);
}
