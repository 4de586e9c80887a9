//! Recorded machine code, with no tool in reach.

use std::fs;

use crate::support::{Results, Zediff, repository};

const RECORDING: &str = "recordings/early_exit.rec";
const KERNEL: &str = "kernels/early_exit.spvasm";

/// The shipped case, with one of its files edited.
fn replay_with(edited: &str, edit: impl Fn(&str) -> String, args: &[&str]) -> Results {
    let mut zediff = Zediff::on("replay")
        .env("PATH", "")
        .args(["early_exit.toml"])
        .args(args);
    for file in ["early_exit.toml", KERNEL, RECORDING] {
        let text = fs::read_to_string(repository("cases").join(file)).unwrap();
        fs::create_dir_all(zediff.folder.path().join(file).parent().unwrap()).unwrap();
        let changed = if file == edited {
            edit(&text)
        } else {
            text.clone()
        };
        assert_eq!(changed != text, file == edited);
        zediff = zediff.file(file, changed);
    }
    zediff.run()
}

fn replay(edited: &str, old: &str, new: &str) -> Results {
    replay_with(edited, |text| text.replace(old, new), &[])
}

#[test]
fn line_endings_names_and_ids_do_not_upset_a_recording() {
    let renumbered = |text: &str| text.replace("OpName %dest \"dest\"", "OpName %done \"done\"");
    for results in [
        replay(RECORDING, "\n", "\r\n"),
        replay(KERNEL, "\n", "\r\n"),
        replay_with(KERNEL, renumbered, &[]),
    ] {
        let indices =
            &results.expect("early_exit.toml", "diverged", "")["mismatches"][0]["indices"];
        assert_eq!(
            *indices,
            serde_json::json!([18, 28, 38, 48, 58, 68, 78, 88, 98])
        );
    }
}

#[test]
fn the_fault_comes_from_the_instructions() {
    // Saves the carry before the multiplication overwrites it, as the fixed compiler does.
    let mend = |text: &str| {
        let multiply = "(W)     mul (1|M0)               acc0.0<1>:ud  r2.1";
        let saved = text.replace(
            multiply,
            &format!("mov (8|M8) r100.0<1>:ud acc0.0<8;8,1>:ud\n{multiply}"),
        );
        saved.replace("acc0.0<8;8,1>:ud  r14.0", "r100.0<8;8,1>:ud r14.0")
    };
    replay_with(RECORDING, mend, &[]).expect("early_exit.toml", "pass", "");
}

#[test]
fn a_recording_of_another_kernel_is_refused() {
    replay(KERNEL, "OpSGreaterThan ", "OpUGreaterThan ").expect(
        "early_exit.toml",
        "invalid-case",
        "made from another kernel",
    );
    let options = replay(
        "early_exit.toml",
        "[kernel]",
        "[kernel]\nbuild_options = '-g'",
    );
    options.expect(
        "early_exit.toml",
        "invalid-case",
        "make `build_options` the same",
    );
}

#[test]
fn a_recording_that_is_cut_short_is_refused() {
    let results = replay_with(RECORDING, |text| text[..text.len() - 300].to_owned(), &[]);
    results.expect(
        "early_exit.toml",
        "invalid-case",
        "it is not a whole recording: line ",
    );
}

#[test]
fn an_instruction_that_is_not_modelled_is_no_finding() {
    replay(RECORDING, "shl (16", "add3 (16").expect(
        "early_exit.toml",
        "unsupported",
        "does not model the instruction add3",
    );
}

#[test]
fn an_endless_loop_has_hung_only_if_its_instructions_say_so() {
    let endless = |text: &str| text.replace("L1408:\n", "L1408:\n(W) jmpi L1408\n");
    replay_with(RECORDING, endless, &[]).expect(
        "early_exit.toml",
        "hung",
        "far more than the reference needed",
    );
    replay_with(RECORDING, endless, &["--timeout", "0.001"]).expect(
        "early_exit.toml",
        "inconclusive",
        "--timeout allows more",
    );
}

#[test]
fn a_store_outside_every_allocation_is_a_divergence() {
    let wild = "L1408:\n(W) mov (2|M0) r100.0<1>:ud 0x40:uw\n(W) send.dc1 (1|M0) null r100 r102 0x40 0x040681FF\n";
    replay(RECORDING, "L1408:\n", wild).expect(
        "early_exit.toml",
        "diverged",
        "stored to 0x4000000040, which is in no allocation",
    );
}
