//! zediff from end to end: the recorded miscompilation in `cases/early_exit.toml` is found, shrunk
//! and reported.

use std::{env, fs};

use serde_json::json;

use crate::support::{
    IGC, Scratch, assert_contains, assert_result, lacks, repository, without_distribution,
};

const CASE: &str = "cases/early_exit.toml";

#[test]
fn with_nothing_installed_the_recording_is_replayed() {
    let result = Scratch::without_tools().result(&[CASE]);
    assert_result(&result, "diverged", &[]);
    assert_eq!(result["device_id"], "replay");
    assert_eq!(result["known"], true);

    let indices = [18, 28, 38, 48, 58, 68, 78, 88, 98];
    assert_eq!(
        result["mismatches"],
        json!([{ "buffer": "dest", "count": 9, "indices": indices }])
    );
    assert_eq!(result["minimized"]["case"], "reports/early_exit/case.toml");
    assert_eq!(result["reproduced"], json!({ "runs": 5, "failed": 5 }));
}

#[test]
fn the_terminal_tells_the_whole_story() {
    let run = Scratch::without_tools().run(&[CASE, "--device", "replay"]);
    assert_eq!(run.status, 0);
    assert_eq!(run.stderr, "");
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn the_map_of_a_large_launch_stays_small() {
    let scratch = Scratch::without_tools();
    let case = scratch.edit_early_exit(&[
        ("groups = 10", "groups = 40"),
        ("group_size = 10", "group_size = 100"),
    ]);
    let stdout = scratch
        .run(&[case, "--device", "replay", "--no-shrink"])
        .stdout;
    insta::assert_snapshot!(stdout[stdout.find("  the device is wrong").unwrap()..]);
}

#[test]
fn every_start_shrinks_to_two_groups_of_nine() {
    for (groups, size) in [(10, 10), (13, 20), (1024, 256)] {
        for length in ["\"items\"".to_owned(), (groups * size).to_string()] {
            let scratch = Scratch::without_tools();
            let case = scratch.edit_early_exit(&[
                ("groups = 10", &format!("groups = {groups}")),
                ("group_size = 10", &format!("group_size = {size}")),
                ("\"items\"", &length),
            ]);
            let minimized = &scratch.result(&[case, "--device", "replay"])["minimized"];
            let start = format!("from {groups} x {size} with lengths of {length}");
            assert_eq!(minimized["groups"], json!([2, 1, 1]), "{start}");
            assert_eq!(minimized["group_size"], json!([9, 1, 1]), "{start}");
        }
    }
}

#[test]
fn the_reported_case_fails_again_wherever_it_is_moved() {
    let here = Scratch::without_tools();
    here.run(&[CASE]);

    let there = Scratch::without_tools();
    fs::remove_dir_all(there.path("cases")).unwrap();
    there.write("a b/é.toml", here.read("reports/early_exit/case.toml"));
    let results = there.results(&["a b/é.toml"]);
    assert_eq!(results.status, 1);
    assert_eq!(results.all[0]["mismatches"][0]["indices"], json!([17]));
}

#[test]
fn the_example_report_is_current() {
    let scratch = Scratch::without_tools();
    scratch.run(&[CASE, "--device", "replay"]);

    let must_renew = env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always");
    let comparable = |bytes: &[u8]| without_distribution(&String::from_utf8_lossy(bytes));
    for name in scratch.read("reports/early_exit/.files").lines() {
        let fresh = fs::read(scratch.path(format!("reports/early_exit/{name}"))).unwrap();
        let example = repository().join("reports/example").join(name);
        if must_renew {
            fs::create_dir_all(example.parent().unwrap()).unwrap();
            fs::write(&example, &fresh).unwrap();
        }
        let committed = fs::read(example).unwrap();
        assert_eq!(
            comparable(&committed),
            comparable(&fresh),
            "`just bless` renews {name}"
        );
    }
}

#[test]
fn a_recording_can_be_named_on_the_command_line() {
    let scratch = Scratch::without_tools();
    let case = scratch.edit_early_exit(&[("recording = ", "# ")]);
    let result = scratch.result(&[case, "--device", "replay"]);
    assert_result(&result, "unsupported", &["`recording`"]);

    let result = scratch.result(&[case, "--device", "replay:cases/recordings/early_exit.rec"]);
    assert_result(&result, "diverged", &[]);
}

#[test]
fn a_recording_of_another_kernel_is_not_a_finding() {
    let scratch = Scratch::without_tools();
    let path = "cases/kernels/early_exit.spvasm";
    let kernel = scratch.read(path);
    scratch.write(path, kernel.replace("OpSGreaterThan", "OpUGreaterThan"));

    let result = scratch.result(&[CASE, "--device", "replay"]);
    assert_result(&result, "invalid-case", &["another kernel"]);
}

#[test]
fn the_installed_compiler_passes_and_the_recording_is_mentioned() {
    if lacks(&IGC) {
        return;
    }
    let run = Scratch::new().run(&[CASE, "--device", "virtual"]);
    assert!(run.stdout.starts_with("pass "), "{}", run.stdout);
    assert_contains(&run.stdout, "--device replay");
    assert_eq!(run.status, 0);
}

#[test]
fn with_a_fixed_compiler_installed_the_recorded_bug_is_still_shown() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let run = scratch.run(&[CASE, "--json", "summary.json"]);
    run.assert_exit(
        0,
        &[
            "not counted as a result",
            "wrong in 9 of 100",
            "to 2 groups of 9",
        ],
    );
    assert!(run.stdout.starts_with("pass "), "{}", run.stdout);
    assert!(scratch.path("reports/early_exit/issue.md").exists());

    let results = scratch.read_results("summary.json");
    assert_eq!(results.len(), 1, "{results:#?}");
    assert_eq!(results[0]["device_id"], "virtual");
    assert_eq!(results[0]["verdict"], "pass");
}

#[test]
fn a_recording_with_no_known_bug_is_not_replayed_unasked() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let case = scratch.edit_early_exit(&[("device = \"replay\"", "device = \"an older driver\"")]);
    let run = scratch.run(&[case]);
    run.assert_exit(0, &["pass "]);
    assert!(!run.stdout.contains("diverged"), "{}", run.stdout);
}
