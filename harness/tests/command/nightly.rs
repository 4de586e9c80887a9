//! Baselines, shards and merging.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{IDLE, IGC, Run, Scratch, lacks, repository};

const RIGHT: u32 = 1;
const WRONG: u32 = 10;

/// A first night in `one.json`, after which one case breaks, one is fixed and one is deleted.
pub fn before_the_second_night(first_night: impl Fn(&Scratch)) -> Scratch {
    let scratch = Scratch::bare();
    for (name, groups) in [
        ("breaks", RIGHT),
        ("mends", WRONG),
        ("stays", WRONG),
        ("well", RIGHT),
        ("x_goes", RIGHT),
    ] {
        scratch.replayed(&format!("suite/{name}.toml"), groups);
    }
    first_night(&scratch);
    scratch.replayed("suite/breaks.toml", WRONG);
    scratch.replayed("suite/mends.toml", RIGHT);
    fs::remove_file(scratch.path("suite/x_goes.toml")).unwrap();
    scratch
}

pub fn first_night(scratch: &Scratch) {
    assert_eq!(
        scratch
            .line("suite --device replay --out old --json one.json")
            .status,
        1
    );
}

fn column(results: &Value, key: &str) -> Value {
    results
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result[key].clone())
        .collect()
}

#[test]
fn a_night_names_what_broke_and_what_was_fixed_and_reports_only_the_former() {
    let scratch = before_the_second_night(first_night);
    let run = scratch.line("./suite --device replay --baseline one.json --json two.json");
    let results = &scratch.summary("two.json")["results"];
    assert_eq!(
        column(results, "change"),
        json!(["new", "fixed", "same", "same", "lost"])
    );
    assert_eq!(
        column(results, "report"),
        json!(["reports/breaks", null, null, null, null])
    );
    assert!(results[2]["signature"].is_string());
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.stdout[run.stdout.find("5 results").unwrap()..]);
    assert_eq!(
        scratch
            .line("suite --device replay --baseline two.json --json two.json")
            .status,
        0
    );
    assert_eq!(
        scratch
            .line("suite/well.toml --device replay --baseline one.json")
            .status,
        0
    );
}

#[test]
fn merged_shards_are_the_whole_run() {
    let scratch = before_the_second_night(first_night);
    let night = "suite --device replay --baseline one.json";
    scratch.line(&format!("{night} --json whole.json"));
    for of in [3, 7] {
        (1..=of).for_each(|part| {
            drop(scratch.line(&format!("{night} --shard {part}/{of} --json {part}.json")))
        });
        let shards: String = (1..=of).rev().map(|part| format!("{part}.json ")).collect();
        for baseline in ["", "--baseline one.json"] {
            assert_eq!(
                scratch
                    .line(&format!("merge {shards} {baseline} --json merged.json"))
                    .status,
                1
            );
            assert_eq!(
                scratch.summary("merged.json"),
                scratch.summary("whole.json")
            );
        }
    }
}

#[test]
fn a_shard_that_is_missing_doubled_or_cut_from_another_list_is_noticed() {
    let scratch = Scratch::bare();
    (0..6).for_each(|number| scratch.write(format!("suite/{number}.toml"), IDLE));
    (1..=3).for_each(|part| {
        drop(scratch.line(&format!("check suite --shard {part}/3 --json {part}.json")))
    });
    let run = scratch.line("merge 1.json 3.json --json some.json --junit some.xml");
    assert!(
        run.status == 3 && run.stdout.contains("shard 2/3 of 6 cases"),
        "{}",
        run.stdout
    );
    assert!(scratch.read("some.xml").contains("errors=\"1\""));
    assert_eq!(scratch.line("merge some.json 2.json").status, 0);
    assert_eq!(scratch.line("merge 1.json 2.json 3.json 2.json").status, 2);
    fs::remove_file(scratch.path("suite/5.toml")).unwrap();
    scratch.line("check suite --shard 3/3 --json 3.json");
    assert_eq!(scratch.line("merge 1.json 2.json 3.json").status, 3);
}

#[test]
fn a_gpu_that_has_gone_is_lost_and_a_night_without_it_is_never_green() {
    let scratch = Scratch::bare();
    scratch.replayed("suite/a.toml", RIGHT);
    let result = json!({ "case": "suite/a.toml", "device": "a GPU", "device_id": "level-zero:0", "verdict": "pass" });
    scratch.write(
        "one.json",
        json!({ "format": 1, "results": [result] }).to_string(),
    );
    let night = |line: &str| {
        (
            scratch.line(line).status,
            column(&scratch.summary("two.json")["results"], "change"),
        )
    };
    assert_eq!(
        night("suite --baseline one.json --json two.json"),
        (3, json!(["new", "lost"]))
    );
    assert_eq!(
        night("suite --device level-zero --baseline one.json --json two.json"),
        (3, json!(["lost"]))
    );
    assert_eq!(
        night("suite --device level-zero --baseline two.json --json two.json"),
        (3, json!(["same"]))
    );
    assert_eq!(
        night("suite --device replay --baseline one.json --json 1.json").0,
        0
    );
    assert_eq!(
        night("merge 1.json --baseline one.json --json two.json"),
        (3, json!(["new", "lost"]))
    );
}

#[test]
fn a_known_case_that_is_named_is_shrunk_despite_the_baseline() {
    let scratch = Scratch::bare();
    scratch.line("cases/early_exit.toml --json one.json");
    let result = scratch.result(&["cases/early_exit.toml", "--baseline=one.json"]);
    assert!(
        result["change"] == "same" && result["minimized"].is_object(),
        "{result:#}"
    );
}

#[test]
fn a_known_finding_that_has_gone_is_announced() {
    let scratch = Scratch::bare();
    let case = scratch.edit_early_exit(&[("groups = 10", "groups = 1")]);
    assert_eq!(scratch.result(&[case])["gone"], "diverged");
    assert!(scratch.run(&[case]).stdout.contains("no longer happens"));
    let anywhere = scratch.edit_early_exit(&[("device = \"replay\"", "")]);
    assert_eq!(scratch.result(&["check", anywhere]).get("gone"), None);
}

/// The first night's compiler is made up: its summary is that of the installed one, with another version and verdicts.
#[test]
fn the_nightly_script_plays_a_change_of_compiler() {
    if lacks(&IGC) || lacks(&["bash"]) {
        return;
    }
    let scratch = Scratch::new();
    for name in ["address_as_i64", "address_as_pointer", "struct_parameter"] {
        let case = scratch
            .read(format!("cases/{name}.toml"))
            .replace("\"kernels/", "\"../cases/kernels/");
        scratch.write(
            format!("suite/{name}.toml"),
            case.split("[[known]]").next().unwrap(),
        );
    }
    // The script finds zediff as it finds an installed one.
    let installed = Path::new(env!("CARGO_BIN_EXE_zediff")).parent().unwrap();
    let path = format!("{}:{}", installed.display(), std::env::var("PATH").unwrap());
    let night = || {
        let mut script = Command::new(repository().join("scripts/nightly"));
        script
            .args(["all", "virtual"])
            .current_dir(scratch.path(""));
        script
            .env("PATH", &path)
            .env_remove("ZEDIFF")
            .env("ZEDIFF_CACHE", scratch.path("cache"));
        let run = Run::of(script.envs([("CASES", "suite"), ("FUZZ_SECONDS", "0")]));
        (
            run.status,
            column(
                &scratch.summary("nightly/summary.json")["results"],
                "change",
            ),
        )
    };
    assert_eq!(night(), (1, json!([null, null, null])));
    assert_eq!(night(), (0, json!(["same", "same", "same"])));
    let mut past = scratch.summary("nightly/summary.json");
    for (index, verdict) in [(0, "crashed"), (2, "pass")] {
        past["results"][index]["verdict"] = json!(verdict);
        past["results"][index]["versions"]["IGC"] = json!("0.9");
    }
    scratch.write("nightly/summary.json", past.to_string());
    assert_eq!(night(), (1, json!(["fixed", "same", "new"])));
    assert_eq!(
        fs::read_dir(scratch.path("nightly/reports/virtual"))
            .unwrap()
            .count(),
        1
    );
    assert!(
        scratch
            .read("nightly/summary.md")
            .contains("IGC went from 0.9 to ")
    );
}
