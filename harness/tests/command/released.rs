//! What earlier releases wrote still opens, whole. The files in `tests/format-1` are never to be renewed.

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
    let scratch = Scratch::bare();
    for name in ["night.json", "campaign.json"].map(fixture) {
        scratch.run(&["merge", &name, "--json=again.json"]);
        assert_eq!(scratch.summary("again.json"), scratch.summary(&name));
    }
    let (_, results) = scratch.results(&[
        "merge",
        &fixture("night.json"),
        "--baseline",
        &fixture("night.json"),
    ]);
    assert!(results.iter().all(|result| result["change"] == "same"));
}

#[test]
fn cases_and_recordings_give_what_they_gave() {
    let scratch = Scratch::bare();
    assert_result(
        &scratch.result(&[&fixture("reported.toml"), "--no-shrink"]),
        "diverged",
        &["`dest`: 17"],
    );
    let device = format!("--device=replay:{}", fixture("machine-code.rec"));
    assert_result(
        &scratch.result(&[&fixture("reported.toml"), &device, "--no-shrink"]),
        "diverged",
        &["`dest`: 17"],
    );
    assert_result(
        &scratch.result(&["check", &fixture("every_key.toml")]),
        "pass",
        &[],
    );
}
