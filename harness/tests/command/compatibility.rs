//! The files that earlier releases wrote can still be read, with nothing lost. The fixtures in
//! `tests/format-1` are such files, so they must never be regenerated.

use crate::support::{Scratch, assert_result, repository};

fn fixture(name: &str) -> String {
    repository()
        .join("harness/tests/format-1")
        .join(name)
        .display()
        .to_string()
}

#[test]
fn a_summary_comes_through_merge_unchanged_and_serves_as_a_baseline() {
    let scratch = Scratch::without_tools();
    for name in ["night.json", "campaign.json"].map(fixture) {
        scratch.run(&["merge", &name, "--json=again.json"]);
        assert_eq!(scratch.read_json("again.json"), scratch.read_json(&name));
    }

    let night = fixture("night.json");
    for result in scratch
        .results(&["merge", &night, "--baseline", &night])
        .all
    {
        assert_eq!(result["change"], "same", "{result:#}");
    }
}

#[test]
fn cases_and_recordings_give_the_same_results_as_before() {
    let scratch = Scratch::without_tools();
    let result = scratch.result(&[&fixture("reported.toml"), "--no-shrink"]);
    assert_result(&result, "diverged", &["`dest`: 17"]);

    let device = format!("--device=replay:{}", fixture("machine-code.rec"));
    let result = scratch.result(&[&fixture("reported.toml"), &device, "--no-shrink"]);
    assert_result(&result, "diverged", &["`dest`: 17"]);

    let result = scratch.result(&["check", &fixture("every_key.toml")]);
    assert_result(&result, "pass", &[]);
}
