//! Campaigns.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{IGC, Scratch, lacks};

#[test]
fn emitted_cases_pass_and_shards_share_them_out() {
    let scratch = Scratch::bare();
    scratch.line("fuzz --seed 7 --count 30 --emit whole");
    (1..=4).for_each(|part| {
        drop(scratch.line(&format!(
            "fuzz --seed 7 --count 30 --shard {part}/4 --emit parts"
        )))
    });
    let texts = |folder| {
        let files = fs::read_dir(scratch.path(folder)).unwrap().flatten();
        files
            .map(|file| fs::read(file.path()).unwrap())
            .collect::<BTreeSet<_>>()
    };
    assert!(texts("whole").len() == 30 && texts("whole") == texts("parts"));
    assert_eq!(scratch.line("check whole").status, 0);
}

#[test]
fn the_validator_takes_generated_kernels() {
    if lacks(&["spirv-as", "spirv-val"]) {
        return;
    }
    let scratch = Scratch::bare();
    scratch.line("fuzz --seed 8 --count 60 --emit made");
    for number in 0..60 {
        let case: toml::Value =
            toml::from_str(&scratch.read(format!("made/fuzz-8-{number}.toml"))).unwrap();
        scratch.write("k.spvasm", case["kernel"]["spirv"].as_str().unwrap());
        let line = "spirv-as --target-env spv1.2 k.spvasm -o k.spv && spirv-val k.spv";
        assert!(
            Command::new("sh")
                .args(["-c", line])
                .current_dir(scratch.path(""))
                .status()
                .unwrap()
                .success(),
            "{number}"
        );
    }
}

#[test]
fn a_campaign_with_no_device_gives_up_and_is_not_green() {
    let run = Scratch::bare().line("fuzz --time 1000 --device level-zero");
    assert!(
        run.status == 3 && run.stdout.contains("nothing ran"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_campaign_reports_each_fault_once_and_the_next_ones_know_it() {
    if lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let campaign = |more: &str| {
        let run = scratch.line(&format!(
            "fuzz --seed 101 --count 4 --device virtual --jobs 1 --shrink-time 900 {more}"
        ));
        let summary = scratch.summary("last.json");
        let reported = summary["results"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|result| result["report"].is_string());
        (
            run.status,
            reported
                .map(|result| result["signature"].clone())
                .collect::<Vec<Value>>(),
            summary["known_signatures"].clone(),
        )
    };
    let (status, found, _) = campaign("--json last.json");
    assert_eq!(
        (status, &found[..]),
        (
            1,
            &["diverged:minimum+negate", "diverged:funnel-shift"].map(Value::from)[..]
        )
    );
    for _ in 0..2 {
        let (_, again, known) = campaign("--baseline last.json --json last.json");
        assert!(
            found
                .iter()
                .all(|it| !again.contains(it) && known.as_array().unwrap().contains(it)),
            "{again:?} {known}"
        );
    }
}
