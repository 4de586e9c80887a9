//! `ZEDIFF_LOG` shows zediff's own steps on standard error, and changes nothing else.

use crate::support::{Run, Scratch, assert_contains};

fn replay_with_log(filter: &str) -> Run {
    Scratch::without_tools().shell(&format!(
        "ZEDIFF_LOG='{filter}' zediff cases/early_exit.toml --device=replay"
    ))
}

#[test]
fn the_log_has_the_steps_of_both_processes_and_leaves_the_results_alone() {
    let silent = replay_with_log("");
    assert_eq!(silent.stderr, "");

    let logged = replay_with_log("debug");
    assert_contains(&logged.stderr, "started the executor");
    assert_contains(&logged.stderr, "verdict=diverged");
    assert_contains(&logged.stderr, "try-small-launches");
    assert_eq!(logged.stdout, silent.stdout);
    assert_eq!(logged.status, silent.status);
}

#[test]
fn a_filter_can_name_one_module() {
    let run = replay_with_log("zediff::shrink=trace");
    assert_contains(&run.stderr, "TRACE");
    for line in run.stderr.lines() {
        assert_contains(line, " zediff::shrink::");
    }
}

#[test]
fn a_filter_that_would_log_nothing_is_refused() {
    for filter in ["yes", "zediff=loud"] {
        let run = replay_with_log(filter);
        assert_eq!(run.status, 2);
        assert_contains(&run.stderr, &format!("ZEDIFF_LOG is `{filter}`"));
    }
}
