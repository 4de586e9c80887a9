//! The options of `zediff run`, and its outputs.

use std::fs;

use super::opencl::{BANDS, building, forms};
use crate::support::Need::FrontEnd;
use crate::support::Runtime::NewPocl;
use crate::support::{Zediff, assert_contains, lacks, repository};

const RACES: &str = "pass undefined pass undefined pass undefined";

#[test]
fn a_kernel_that_fails_again_and_again_has_one_report_and_its_module_is_read_once() {
    let Some(folder) = forms(NewPocl) else {
        return;
    };
    let folder = folder.env("ZEDIFF_LOG", "debug");
    let run =
        folder.zediff("run --junit j.xml --html p.html --markdown m.md -- ./opencl_forms races");
    run.assert(RACES, 2);
    assert_eq!(run.each("/report"), "- reports/000002-race - - - -");
    assert_eq!(run.each("/same_as"), "- - - race#1 - race#1");
    assert_eq!(run.stderr.matches("data race on").count(), 1);
    assert_eq!(run.stderr.matches("reading a module").count(), 2);
    for file in ["j.xml", "p.html", "m.md"] {
        let text = fs::read_to_string(folder.path(file)).unwrap();
        assert_contains(&text.replace('\\', ""), "race#1");
    }
}

#[test]
fn launches_keep_their_numbers_whichever_are_selected() {
    let Some(folder) = forms(NewPocl) else {
        return;
    };
    for (options, numbers, status) in [
        ("--kernel ad", "1 3 5", 0),
        ("--kernel ad --kernel rac --skip dd", "2 4 6", 2),
        ("--launch 3", "3", 0),
        ("--launch 4-9", "4 5 6", 2),
        ("--per-kernel 2", "1 2 3 4", 2),
        ("--kernel absent", "", 3),
    ] {
        let run = folder.zediff(&format!("run {options} -- ./opencl_forms races"));
        let found = (run.each("/launch/number"), run.results.status);
        assert_eq!(found, (numbers.to_owned(), status), "{options}");
        assert_eq!(run.program["launches"], 6);
    }
}

#[test]
fn what_is_known_or_as_before_leaves_the_run_green() {
    let Some(folder) = forms(NewPocl) else {
        return;
    };
    folder.write(
        "known.toml",
        "[[known]]\nkernel = 'rac'\nverdict = 'undefined'\n",
    );
    let run = folder.zediff("run --known known.toml -- ./opencl_forms races");
    run.assert(RACES, 0);
    assert_eq!(run.each("/known"), "- true - true - true");

    folder
        .zediff("run --launch 1-2 -- ./opencl_forms races")
        .assert("pass undefined", 2);
    folder.shell("cp summary.json before.json");
    let run = folder.zediff("run --baseline before.json -- ./opencl_forms races");
    run.assert(RACES, 0);
    assert_eq!(run.each("/change"), ["same"; 6].join(" "));
    // No launch is lost when it is gone.
    folder
        .zediff("run --baseline before.json -- ./opencl_forms forks")
        .assert("pass pass", 0);
}

#[test]
fn shards_take_the_launches_in_turns_and_merge() {
    let Some(folder) = building("bands", NewPocl) else {
        return;
    };
    for (part, numbers) in [(1, "1 3 5 7"), (2, "2 4 6 8")] {
        let run = folder.zediff(&format!("run --shard {part}/2 -- ./bands"));
        assert_eq!(run.each("/launch/number"), numbers);
        folder.shell(&format!("cp summary.json {part}.json"));
    }
    let merged = folder.zediff("merge 1.json 2.json");
    merged.assert(BANDS, 2);
    assert_eq!(
        merged.program.to_string(),
        r#"{"checked":8,"launches":8,"status":0}"#
    );
}

#[test]
fn a_capture_needs_no_tool_and_a_difference_in_it_accuses_nobody() {
    let Some(folder) = building("bands", NewPocl) else {
        return;
    };
    // The runtime needs a linker, and zediff nothing.
    folder.shell("mkdir bin && ln -s \"$(command -v ld)\" bin && cp \"$ZEDIFF\" alone");
    folder.shell("PATH=$PWD/bin ./alone run --save saved --capture-only -- ./bands");
    folder.zediff("saved --device recorded").assert(BANDS, 2);

    let result = folder.path("saved/000001-brighten/result-0.bin");
    let mut bytes = fs::read(&result).unwrap();
    bytes[8] ^= 1;
    fs::write(result, bytes).unwrap();
    let run = folder.zediff("saved/000001-brighten --device recorded");
    run.assert("inconclusive", 2).assert_verdict(
        "case.toml",
        "inconclusive",
        "zediff saved/000001-brighten/case.toml --device 'opencl:",
    );
}

/// The launch was captured on a real NVIDIA GPU, and its files must never be regenerated.
#[test]
fn a_launch_that_an_earlier_release_saved_is_still_judged() {
    if lacks(&[FrontEnd]) {
        return;
    }
    let results = Zediff::on("recorded")
        .arg(repository("harness/tests/format-1/saved"))
        .run();
    let result = results.assert_verdict("case.toml", "pass", "");
    assert_contains(result["device"].as_str().unwrap(), "NVIDIA H100");
}

#[test]
fn the_program_keeps_its_streams_and_the_variables_that_the_user_has_set() {
    let Some(folder) = building("bands", NewPocl) else {
        return;
    };
    let folder = folder.env("PYOPENCL_NO_CACHE", "mine");
    let script =
        "cat; echo $PYOPENCL_NO_CACHE $SYCL_CACHE_PERSISTENT; stat -c %a ${OPENCL_LAYERS%/*}";
    let run = folder.zediff(&format!("run -- sh -c '{script}' <<END\ntyped\nEND"));
    assert_eq!(run.stdout, "typed\nmine 0\n700\n");
    run.assert("", 3);
    assert_contains(&run.stderr, "SYCL_CACHE_PERSISTENT=0\n");
    assert_contains(&run.stderr, "the program launched no kernel");

    let output = folder.output("\"$ZEDIFF\" run --json - -- ./bands");
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(summary["results"][0]["launch"]["api"], "opencl");
    assert_contains(&String::from_utf8_lossy(&output.stderr), "sum 335052");
}

#[test]
fn no_output_replaces_the_program_and_its_failure_shows_in_junit() {
    let Some(folder) = building("bands", NewPocl) else {
        return;
    };
    for line in ["--json bands.c -- cat bands.c", "--json ./bands input"] {
        let output = folder.output(&format!("\"$ZEDIFF\" run {line}"));
        assert_contains(
            &String::from_utf8_lossy(&output.stderr),
            "--json would replace",
        );
    }
    folder
        .zediff("run --launch 1 --junit j.xml -- sh -c './bands; false'")
        .assert("pass", 2);
    let junit = fs::read_to_string(folder.path("j.xml")).unwrap();
    assert_contains(&junit, r#"tests="2" failures="0" errors="1""#);
}
