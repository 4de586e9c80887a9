//! What a nightly job needs: baselines, shards and merging.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{IGC, Run, Scratch, assert_contains, lacks, repository};

/// Runs a first night into `one.json`. Then one case breaks, one is fixed and one is deleted.
pub fn before_the_second_night() -> Scratch {
    let scratch = Scratch::without_tools();
    scratch.write_passing_case("suite/breaks.toml");
    scratch.write_diverging_case("suite/mends.toml");
    scratch.write_diverging_case("suite/stays.toml");
    scratch.write_passing_case("suite/well.toml");
    scratch.write_passing_case("suite/x_goes.toml");
    let first_night = scratch.run_line("suite --device replay --out old --json one.json");
    first_night.assert_exit(1, &[]);

    scratch.write_diverging_case("suite/breaks.toml");
    scratch.write_passing_case("suite/mends.toml");
    fs::remove_file(scratch.path("suite/x_goes.toml")).unwrap();
    scratch
}

/// Returns an array with the value of `key` in each result of a summary.
fn column(scratch: &Scratch, summary: &str, key: &str) -> Value {
    let results = scratch.read_results(summary);
    results.iter().map(|result| result[key].clone()).collect()
}

#[test]
fn a_night_names_what_broke_and_what_was_fixed_and_reports_only_the_former() {
    let scratch = before_the_second_night();
    let run = scratch.run_line("./suite --device replay --baseline one.json --json two.json");
    let changes = column(&scratch, "two.json", "change");
    assert_eq!(changes, json!(["new", "fixed", "same", "same", "lost"]));
    let reports = column(&scratch, "two.json", "report");
    assert_eq!(reports, json!(["reports/breaks", null, null, null, null]));
    assert!(column(&scratch, "two.json", "signature")[2].is_string());
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.stdout[run.stdout.find("5 results").unwrap()..]);

    let third_night = scratch.run_line("suite --device replay --baseline two.json --json two.json");
    third_night.assert_exit(0, &[]);
    let one_case = scratch.run_line("suite/well.toml --device replay --baseline one.json");
    one_case.assert_exit(0, &[]);
}

#[test]
fn merged_shards_are_the_whole_run() {
    let scratch = before_the_second_night();
    let night = "suite --device replay --baseline one.json";
    scratch.run_line(&format!("{night} --json whole.json"));
    let whole = scratch.read_json("whole.json");

    for shards in [3, 7] {
        for shard in 1..=shards {
            scratch.run_line(&format!(
                "{night} --shard {shard}/{shards} --json {shard}.json"
            ));
        }
        let summaries: String = (1..=shards)
            .rev()
            .map(|shard| format!("{shard}.json "))
            .collect();
        for baseline in ["", "--baseline one.json"] {
            let run = scratch.run_line(&format!("merge {summaries} {baseline} --json merged.json"));
            run.assert_exit(1, &[]);
            assert_eq!(scratch.read_json("merged.json"), whole);
        }
    }
}

#[test]
fn a_shard_that_is_missing_doubled_or_cut_from_another_list_is_noticed() {
    let scratch = Scratch::without_tools();
    scratch.write_idle_suite(6);
    for shard in 1..=3 {
        scratch.run_line(&format!(
            "check suite --shard {shard}/3 --json {shard}.json"
        ));
    }

    let missing = scratch.run_line("merge 1.json 3.json --json some.json --junit some.xml");
    missing.assert_exit(3, &[]);
    assert_contains(&missing.stdout, "shard 2/3 of 6 cases");
    assert_contains(&scratch.read("some.xml"), "errors=\"1\"");

    let completed = scratch.run_line("merge some.json 2.json");
    completed.assert_exit(0, &[]);

    let doubled = scratch.run_line("merge 1.json 2.json 3.json 2.json");
    doubled.assert_exit(2, &[]);

    fs::remove_file(scratch.path("suite/5.toml")).unwrap();
    scratch.run_line("check suite --shard 3/3 --json 3.json");
    let mixed = scratch.run_line("merge 1.json 2.json 3.json");
    mixed.assert_exit(3, &[]);
}

#[test]
fn a_gpu_that_has_gone_is_lost_and_a_night_without_it_is_never_green() {
    let scratch = Scratch::without_tools();
    scratch.write_passing_case("suite/a.toml");
    let on_gpu = json!({
        "case": "suite/a.toml",
        "device": "a GPU",
        "device_id": "level-zero:0",
        "verdict": "pass",
    });
    let baseline = json!({ "format": 1, "results": [on_gpu] });
    scratch.write("one.json", baseline.to_string());
    let changes = || column(&scratch, "two.json", "change");

    let run = scratch.run_line("suite --baseline one.json --json two.json");
    run.assert_exit(3, &[]);
    assert_eq!(changes(), json!(["new", "lost"]));

    let run = scratch.run_line("suite --device level-zero --baseline one.json --json two.json");
    run.assert_exit(3, &[]);
    assert_eq!(changes(), json!(["lost"]));

    let run = scratch.run_line("suite --device level-zero --baseline two.json --json two.json");
    run.assert_exit(3, &[]);
    assert_eq!(changes(), json!(["same"]));

    // A run that names another device does not miss the GPU, but a merge of the whole night does.
    let run = scratch.run_line("suite --device replay --baseline one.json --json 1.json");
    run.assert_exit(0, &[]);
    let run = scratch.run_line("merge 1.json --baseline one.json --json two.json");
    run.assert_exit(3, &[]);
    assert_eq!(changes(), json!(["new", "lost"]));
}

#[test]
fn a_known_case_that_is_named_is_shrunk_despite_the_baseline() {
    let scratch = Scratch::without_tools();
    scratch.run_line("cases/early_exit.toml --json one.json");
    let result = scratch.result(&["cases/early_exit.toml", "--baseline=one.json"]);
    assert_eq!(result["change"], "same", "{result:#}");
    assert!(result["minimized"].is_object(), "{result:#}");
}

#[test]
fn a_known_finding_that_has_gone_is_announced() {
    let scratch = Scratch::without_tools();
    let case = scratch.edit_early_exit(&[("groups = 10", "groups = 1")]);
    assert_eq!(scratch.result(&[case])["gone"], "diverged");
    assert_contains(&scratch.run(&[case]).stdout, "no longer happens");

    // `check` runs no device, so it cannot tell that a divergence has gone.
    let known_on_any_device = scratch.edit_early_exit(&[("device = \"replay\"", "")]);
    let result = scratch.result(&["check", known_on_any_device]);
    assert_eq!(result.get("gone"), None);
}

/// Runs `scripts/nightly` on the folder `suite`, with no fuzzing.
fn run_nightly_script(scratch: &Scratch) -> Run {
    // The script finds zediff as it finds an installed one.
    let binaries = Path::new(env!("CARGO_BIN_EXE_zediff")).parent().unwrap();
    let search_path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());

    let mut script = Command::new(repository().join("scripts/nightly"));
    script
        .args(["all", "virtual"])
        .current_dir(scratch.path(""))
        .env("PATH", search_path)
        .env_remove("ZEDIFF")
        .env("ZEDIFF_CACHE", scratch.path("cache"))
        .env("CASES", "suite")
        .env("FUZZ_SECONDS", "0");
    Run::of(&mut script)
}

#[test]
fn the_nightly_script_notices_a_change_of_compiler() {
    const SUMMARY: &str = "nightly/summary.json";

    if lacks(&IGC) || lacks(&["bash"]) {
        return;
    }
    let scratch = Scratch::new();
    for name in ["address_as_i64", "address_as_pointer", "struct_parameter"] {
        let case = scratch
            .read(format!("cases/{name}.toml"))
            .replace("\"kernels/", "\"../cases/kernels/");
        let without_known = case.split("[[known]]").next().unwrap();
        scratch.write(format!("suite/{name}.toml"), without_known);
    }
    let changes = || column(&scratch, SUMMARY, "change");

    run_nightly_script(&scratch).assert_exit(1, &[]);
    assert_eq!(changes(), json!([null, null, null]));
    run_nightly_script(&scratch).assert_exit(0, &[]);
    assert_eq!(changes(), json!(["same", "same", "same"]));

    // Pretend that the last night had an older compiler, which gave other verdicts.
    let mut last_night = scratch.read_json(SUMMARY);
    for (index, verdict) in [(0, "crashed"), (2, "pass")] {
        last_night["results"][index]["verdict"] = json!(verdict);
        last_night["results"][index]["versions"]["IGC"] = json!("0.9");
    }
    scratch.write(SUMMARY, last_night.to_string());

    run_nightly_script(&scratch).assert_exit(1, &[]);
    assert_eq!(changes(), json!(["fixed", "same", "new"]));
    let reports = fs::read_dir(scratch.path("nightly/reports/virtual")).unwrap();
    assert_eq!(reports.count(), 1);
    assert_contains(&scratch.read("nightly/summary.md"), "IGC went from 0.9 to ");
}
