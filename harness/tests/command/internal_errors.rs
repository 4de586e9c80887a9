//! A bug in zediff is never green. Each test makes it panic at one of its failpoints.

use serde_json::Value;

use crate::support::{FRONT_ENDS, IDLE, IGC, Run, Scratch, assert_result, lacks};

/// Release builds have no failpoints.
fn lacks_failpoints() -> bool {
    !cfg!(debug_assertions) && lacks(&["a debug build"])
}

fn run_with(scratch: &Scratch, failpoint: &str, line: &str) -> Run {
    scratch.shell(&format!(
        "ZEDIFF_FAILPOINT={failpoint} zediff {line} --json=summary.json --junit=results.xml"
    ))
}

/// Holds a run to all that a panic must do, and gives the first result that it struck.
#[track_caller]
fn assert_shown(scratch: &Scratch, failpoint: &str, line: &str) -> Value {
    let panic = format!("failpoint {failpoint}");
    run_with(scratch, failpoint, line).expect(3, &["internal error", &panic, "internal_error.rs"]);
    let summary = scratch.summary("summary.json");
    let result = summary["results"]
        .as_array()
        .unwrap()
        .iter()
        .find(|result| result["internal_error"] == true)
        .unwrap();
    assert_result(result, "unsupported", &[&panic]);
    assert_eq!(result["waste"], Value::Null);
    assert!(
        scratch
            .read("results.xml")
            .contains("<error message=\"unsupported, because of an internal error")
    );
    result.clone()
}

#[test]
fn a_panic_shows_in_a_suite_even_where_it_is_known_or_as_before() {
    if lacks_failpoints() {
        return;
    }
    for failpoint in ["WorkerStart", "WorkerJob", "Reference", "Candidate"] {
        let scratch = Scratch::bare();
        scratch.replayed("suite/copy.toml", 10);
        let case = scratch.read("suite/copy.toml") + "[[known]]\nverdict = 'unsupported'";
        scratch.write("suite/copy.toml", case);
        assert_shown(&scratch, failpoint, "suite --device=replay");
        assert_shown(
            &scratch,
            failpoint,
            "suite --device=replay --baseline=summary.json",
        );
        scratch
            .line("merge summary.json")
            .expect(3, &["internal error"]);
    }
}

#[test]
fn a_panic_in_a_worker_is_not_passed_over_for_the_next_device() {
    if !lacks_failpoints() {
        assert_shown(&Scratch::bare(), "WorkerStart", "cases/early_exit.toml");
    }
}

#[test]
fn a_backtrace_does_not_crowd_out_the_message() {
    if lacks_failpoints() {
        return;
    }
    for (failpoint, caller) in [("WorkerJob", "worker_main"), ("Reference", "run_task")] {
        let line = format!(
            "RUST_BACKTRACE=full ZEDIFF_FAILPOINT={failpoint} zediff cases/early_exit.toml"
        );
        Scratch::bare()
            .shell(&line)
            .expect(3, &[&format!("failpoint {failpoint}"), caller]);
    }
}

#[test]
fn a_panic_on_another_thread_of_the_reference_shows() {
    if lacks_failpoints() {
        return;
    }
    let scratch = Scratch::bare();
    scratch.write("wide.toml", IDLE.replace("groups = 2", "groups = 1000000"));
    assert_shown(&scratch, "Reference", "check wide.toml --jobs=4");
}

#[test]
fn a_panic_on_a_thread_of_the_reduction_keeps_what_was_found() {
    if lacks_failpoints() || lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let line = "cases/igc/rotate_negated_buried.toml --device=virtual --jobs=2";
    let result = assert_shown(&Scratch::new(), "CandidateThread", line);
    assert_result(
        &result,
        "unsupported",
        &["the verdict was `diverged`", "--no-shrink"],
    );
    assert!(
        result["mismatches"].is_array() && result["report"].is_string(),
        "{result:#}"
    );
}

#[test]
fn a_panic_shows_in_the_replay_that_follows_a_pass() {
    if !lacks_failpoints() && !lacks(&IGC) {
        assert_shown(&Scratch::new(), "Candidate", "cases/early_exit.toml");
    }
}

#[test]
fn a_panic_shows_in_a_campaign() {
    if lacks_failpoints() || lacks(&IGC) {
        return;
    }
    for failpoint in ["WorkerStart", "WorkerJob", "Reference", "Candidate"] {
        assert_shown(
            &Scratch::new(),
            failpoint,
            "fuzz --seed=1 --count=12 --device=virtual",
        );
    }
}

#[test]
fn a_panic_shows_while_a_campaign_learns_what_is_known() {
    if lacks_failpoints() {
        return;
    }
    let line = "fuzz --seed=1 --count=1 --device=replay --known=cases/early_exit.toml";
    assert_eq!(
        assert_shown(&Scratch::bare(), "Candidate", line)["case"],
        "cases/early_exit.toml"
    );
}

#[test]
fn a_panic_outside_any_case_counts_as_3_and_leaves_the_summary_unfinished() {
    if lacks_failpoints() {
        return;
    }
    let scratch = Scratch::bare();
    run_with(&scratch, "Outputs", "check cases/early_exit.toml")
        .expect(3, &["internal error", "failpoint Outputs"]);
    assert_eq!(scratch.summary("summary.json")["unfinished"], true);
}
