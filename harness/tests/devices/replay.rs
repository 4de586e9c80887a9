//! The `replay` device, which runs recorded machine code with no tool on the `PATH`.

use std::fs;

use serde_json::json;

use crate::support::{Results, Zediff, repository};

const CASE: &str = "early_exit.toml";
const RECORDING: &str = "recordings/early_exit.rec";
const KERNEL: &str = "kernels/early_exit.spvasm";

/// Replays the early-exit case, after `edit` has changed one of its files.
fn replay_with(edited_file: &str, edit: impl Fn(&str) -> String, args: &[&str]) -> Results {
    let mut zediff = Zediff::on("replay").env("PATH", "").arg(CASE).args(args);
    for file in [CASE, KERNEL, RECORDING] {
        let mut text = fs::read_to_string(repository("cases").join(file)).unwrap();
        if file == edited_file {
            let edited = edit(&text);
            assert!(edited != text, "the edit changes nothing in {file}");
            text = edited;
        }
        zediff = zediff.file(file, text);
    }
    zediff.run()
}

/// Replays the early-exit case, with `old` replaced by `new` in one of its files.
fn replay(edited_file: &str, old: &str, new: &str) -> Results {
    replay_with(edited_file, |text| text.replace(old, new), &[])
}

#[test]
fn line_endings_names_and_ids_do_not_upset_a_recording() {
    for results in [
        replay(RECORDING, "\n", "\r\n"),
        replay(KERNEL, "\n", "\r\n"),
        // Naming another id first makes the assembler number the ids differently.
        replay(KERNEL, "OpName %dest \"dest\"", "OpName %done \"done\""),
    ] {
        let result = results.assert_verdict(CASE, "diverged", "");
        let indices = &result["mismatches"][0]["indices"];
        assert_eq!(*indices, json!([18, 28, 38, 48, 58, 68, 78, 88, 98]));
    }
}

#[test]
fn the_bug_comes_from_the_recorded_instructions() {
    // Saves the carry before the multiplication overwrites it, as the fixed compiler does.
    let fix = |text: &str| {
        let multiply = "(W)     mul (1|M0)               acc0.0<1>:ud  r2.1";
        let saved = text.replace(
            multiply,
            &format!("mov (8|M8) r100.0<1>:ud acc0.0<8;8,1>:ud\n{multiply}"),
        );
        saved.replace("acc0.0<8;8,1>:ud  r14.0", "r100.0<8;8,1>:ud r14.0")
    };
    replay_with(RECORDING, fix, &[]).assert_verdict(CASE, "pass", "");
}

#[test]
fn a_recording_of_another_kernel_is_refused() {
    let results = replay(KERNEL, "OpSGreaterThan ", "OpUGreaterThan ");
    results.assert_verdict(CASE, "invalid-case", "made from another kernel");

    let results = replay(CASE, "[kernel]", "[kernel]\nbuild_options = '-g'");
    results.assert_verdict(CASE, "invalid-case", "make `build_options` the same");
}

#[test]
fn a_recording_that_is_cut_short_is_refused() {
    let results = replay_with(RECORDING, |text| text[..text.len() - 300].to_owned(), &[]);
    results.assert_verdict(CASE, "invalid-case", "it is not a whole recording: line ");
}

#[test]
fn an_instruction_that_is_not_modelled_is_no_finding() {
    let results = replay(RECORDING, "shl (16", "srnd (16");
    results.assert_verdict(CASE, "unsupported", "does not model the instruction srnd");
}

#[test]
fn an_endless_loop_is_a_hang_only_if_its_instruction_count_says_so() {
    let add_endless_loop = |text: &str| text.replace("L1408:\n", "L1408:\n(W) jmpi L1408\n");
    let results = replay_with(RECORDING, add_endless_loop, &[]);
    results.assert_verdict(CASE, "hung", "far more than the reference needed");

    let results = replay_with(RECORDING, add_endless_loop, &["--timeout", "0.001"]);
    results.assert_verdict(CASE, "inconclusive", "--timeout allows more");
}

#[test]
fn a_store_outside_every_allocation_is_a_divergence() {
    let stray_store = "L1408:\n\
                       (W) mov (2|M0) r100.0<1>:ud 0x40:uw\n\
                       (W) send.dc1 (1|M0) null r100 r102 0x40 0x040681FF\n";
    let results = replay(RECORDING, "L1408:\n", stray_store);
    let message = "stored to 0x4000000040, which is in no allocation";
    results.assert_verdict(CASE, "diverged", message);
}
