//! A bug in zediff never looks like a success. Each test makes zediff panic at a failpoint, which
//! `ZEDIFF_FAILPOINT` names.

use serde_json::Value;

use crate::support::{FRONT_ENDS, IDLE, IGC, Run, Scratch, assert_contains, assert_result, lacks};

/// Release builds have no failpoints.
fn lacks_failpoints() -> bool {
    !cfg!(debug_assertions) && lacks(&["a debug build"])
}

fn run_with_failpoint(scratch: &Scratch, failpoint: &str, line: &str) -> Run {
    scratch.shell(&format!(
        "ZEDIFF_FAILPOINT={failpoint} zediff {line} --json=summary.json --junit=results.xml"
    ))
}

/// Asserts that a panic at the failpoint shows in the exit status, on the terminal, in the summary
/// and in the JUnit file. Returns the first result that the panic affected.
#[track_caller]
fn assert_panic_shows(scratch: &Scratch, failpoint: &str, line: &str) -> Value {
    let panic_message = format!("failpoint {failpoint}");
    let run = run_with_failpoint(scratch, failpoint, line);
    run.assert_exit(3, &["internal error", &panic_message, "internal_error.rs"]);

    let result = scratch
        .read_results("summary.json")
        .into_iter()
        .find(|result| result["internal_error"] == true)
        .unwrap();
    assert_result(&result, "unsupported", &[&panic_message]);
    assert_eq!(result["waste"], Value::Null);

    let junit_error = "<error message=\"unsupported, because of an internal error";
    assert_contains(&scratch.read("results.xml"), junit_error);
    result
}

#[test]
fn a_panic_shows_in_a_suite_even_where_it_is_known_or_as_before() {
    if lacks_failpoints() {
        return;
    }
    for failpoint in ["WorkerStart", "WorkerJob", "Reference", "Candidate"] {
        let scratch = Scratch::without_tools();
        scratch.write_diverging_case("suite/copy.toml");
        let case = scratch.read("suite/copy.toml") + "[[known]]\nverdict = 'unsupported'";
        scratch.write("suite/copy.toml", case);
        assert_panic_shows(&scratch, failpoint, "suite --device=replay");
        assert_panic_shows(
            &scratch,
            failpoint,
            "suite --device=replay --baseline=summary.json",
        );
        scratch
            .run_line("merge summary.json")
            .assert_exit(3, &["internal error"]);
    }
}

#[test]
fn a_panic_in_a_worker_is_not_passed_over_for_the_next_device() {
    if lacks_failpoints() {
        return;
    }
    let scratch = Scratch::without_tools();
    assert_panic_shows(&scratch, "WorkerStart", "cases/early_exit.toml");
}

#[test]
fn a_backtrace_does_not_crowd_out_the_message() {
    if lacks_failpoints() {
        return;
    }
    // Each caller is the name of a function in zediff that the backtrace must pass through.
    for (failpoint, caller) in [("WorkerJob", "worker_main"), ("Reference", "run_task")] {
        let line = format!(
            "RUST_BACKTRACE=full ZEDIFF_FAILPOINT={failpoint} zediff cases/early_exit.toml"
        );
        Scratch::without_tools()
            .shell(&line)
            .assert_exit(3, &[&format!("failpoint {failpoint}"), caller]);
    }
}

#[test]
fn a_panic_on_another_thread_of_the_reference_shows() {
    if lacks_failpoints() {
        return;
    }
    let scratch = Scratch::without_tools();
    scratch.write("wide.toml", IDLE.replace("groups = 2", "groups = 1000000"));
    assert_panic_shows(&scratch, "Reference", "check wide.toml --jobs=4");
}

#[test]
fn a_panic_on_a_thread_of_the_reduction_keeps_what_was_found() {
    if lacks_failpoints() || lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let line = "cases/igc/rotate_negated_buried.toml --device=virtual --jobs=2";
    let result = assert_panic_shows(&Scratch::new(), "CandidateThread", line);
    assert_result(
        &result,
        "unsupported",
        &["the verdict was `diverged`", "--no-shrink"],
    );
    assert!(result["mismatches"].is_array(), "{result:#}");
    assert!(result["report"].is_string(), "{result:#}");
}

#[test]
fn a_panic_shows_in_the_replay_that_follows_a_pass() {
    if lacks_failpoints() || lacks(&IGC) {
        return;
    }
    assert_panic_shows(&Scratch::new(), "Candidate", "cases/early_exit.toml");
}

#[test]
fn a_panic_shows_in_a_campaign() {
    if lacks_failpoints() || lacks(&IGC) {
        return;
    }
    for failpoint in ["WorkerStart", "WorkerJob", "Reference", "Candidate"] {
        assert_panic_shows(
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
    let result = assert_panic_shows(&Scratch::without_tools(), "Candidate", line);
    assert_eq!(result["case"], "cases/early_exit.toml");
}

#[test]
fn a_panic_outside_any_case_counts_as_3_and_leaves_the_summary_unfinished() {
    if lacks_failpoints() {
        return;
    }
    let scratch = Scratch::without_tools();
    run_with_failpoint(&scratch, "Outputs", "check cases/early_exit.toml")
        .assert_exit(3, &["internal error", "failpoint Outputs"]);
    assert_eq!(scratch.read_json("summary.json")["unfinished"], true);
}
