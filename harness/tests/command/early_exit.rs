//! The main job: a recorded miscompilation is found, shrunk and reported.

use std::{env, fs};

use serde_json::json;

use crate::support::{IGC, Scratch, assert_result, lacks, on_any_machine, repository};

const CASE: &str = "cases/early_exit.toml";

#[test]
fn with_nothing_installed_the_recording_is_replayed() {
    let result = Scratch::bare().result(&[CASE]);
    assert_result(&result, "diverged", &[]);
    assert_eq!(
        (&result["device_id"], &result["known"]),
        (&json!("replay"), &json!(true))
    );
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
    let run = Scratch::bare().run(&[CASE, "--device", "replay"]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn the_map_of_a_large_launch_stays_small() {
    let scratch = Scratch::bare();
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
            let scratch = Scratch::bare();
            let case = scratch.edit_early_exit(&[
                ("groups = 10", &format!("groups = {groups}")),
                ("group_size = 10", &format!("group_size = {size}")),
                ("\"items\"", &length),
            ]);
            let minimized = &scratch.result(&[case, "--device", "replay"])["minimized"];
            let launch = json!([minimized["groups"], minimized["group_size"]]);
            assert_eq!(
                launch,
                json!([[2, 1, 1], [9, 1, 1]]),
                "from {groups} x {size} with lengths of {length}"
            );
        }
    }
}

#[test]
fn the_reported_case_fails_again_wherever_it_is_moved() {
    let (here, there) = (Scratch::bare(), Scratch::bare());
    here.run(&[CASE]);
    fs::remove_dir_all(there.path("cases")).unwrap();
    there.write("a b/é.toml", here.read("reports/early_exit/case.toml"));
    let (status, results) = there.results(&["a b/é.toml"]);
    assert_eq!(
        (status, &results[0]["mismatches"][0]["indices"]),
        (1, &json!([17]))
    );
}

#[test]
fn the_example_report_is_current() {
    let scratch = Scratch::bare();
    scratch.run(&[CASE, "--device", "replay"]);
    for name in scratch.read("reports/early_exit/.files").lines() {
        let fresh = fs::read(scratch.path(format!("reports/early_exit/{name}"))).unwrap();
        let example = repository().join("reports/example").join(name);
        if env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
            fs::create_dir_all(example.parent().unwrap()).unwrap();
            fs::write(&example, &fresh).unwrap();
        }
        let [kept, fresh] = [fs::read(example).unwrap(), fresh]
            .map(|bytes| on_any_machine(&String::from_utf8_lossy(&bytes)));
        assert_eq!(kept, fresh, "`just bless` renews {name}");
    }
}

#[test]
fn a_recording_can_be_named_on_the_command_line() {
    let scratch = Scratch::bare();
    let case = scratch.edit_early_exit(&[("recording = ", "# ")]);
    assert_result(
        &scratch.result(&[case, "--device", "replay"]),
        "unsupported",
        &["`recording`"],
    );
    assert_result(
        &scratch.result(&[case, "--device", "replay:cases/recordings/early_exit.rec"]),
        "diverged",
        &[],
    );
}

#[test]
fn a_recording_of_another_kernel_accuses_nobody() {
    let scratch = Scratch::bare();
    let kernel = "cases/kernels/early_exit.spvasm";
    scratch.write(
        kernel,
        scratch
            .read(kernel)
            .replace("OpSGreaterThan", "OpUGreaterThan"),
    );
    assert_result(
        &scratch.result(&[CASE, "--device", "replay"]),
        "invalid-case",
        &["another kernel"],
    );
}

#[test]
fn the_installed_compiler_passes_and_the_recording_is_mentioned() {
    if lacks(&IGC) {
        return;
    }
    let run = Scratch::new().run(&[CASE, "--device", "virtual"]);
    assert!(
        run.stdout.starts_with("pass ") && run.stdout.contains("--device replay"),
        "{}",
        run.stdout
    );
    assert_eq!(run.status, 0);
}

#[test]
fn with_a_mended_compiler_installed_the_recorded_fault_is_still_shown() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let run = scratch.run(&[CASE, "--json", "summary.json"]);
    run.expect(
        0,
        &[
            "not counted as a result",
            "wrong in 9 of 100",
            "to 2 groups of 9",
        ],
    );
    assert!(run.stdout.starts_with("pass "), "{}", run.stdout);
    assert!(scratch.path("reports/early_exit/issue.md").exists());
    let summary = scratch.summary("summary.json");
    let [result] = &summary["results"].as_array().unwrap()[..] else {
        panic!("{summary:#}")
    };
    assert_eq!(
        (&result["device_id"], &result["verdict"]),
        (&json!("virtual"), &json!("pass"))
    );
}

#[test]
fn a_recording_with_no_known_fault_is_not_replayed_unasked() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let case = scratch.edit_early_exit(&[("device = \"replay\"", "device = \"an older driver\"")]);
    let run = scratch.run(&[case]);
    run.expect(0, &["pass "]);
    assert!(!run.stdout.contains("diverged"), "{}", run.stdout);
}
