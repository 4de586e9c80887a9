//! Signals and deadlines reach every long piece of work, and what is known is written.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use serde_json::{Value, json};

use crate::processes::{descendants, exit_status, is_alive, signal, wait_until};
use crate::support::{ENDLESS, FRONT_ENDS, IDLE, IGC, Scratch, assert_result, lacks};

/// No timeout ends the work before the test would give up.
fn start(scratch: &Scratch, line: &str) -> Child {
    let mut command = scratch.command(&Vec::from_iter(line.split_whitespace()));
    command.args([
        "--json=summary.json",
        "--timeout=100000",
        "--shrink-time=100000",
    ]);
    command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn wait_for_text(scratch: &Scratch, file: &str, text: &str) {
    wait_until(|| fs::read_to_string(scratch.path(file)).is_ok_and(|found| found.contains(text)));
}

fn results(scratch: &Scratch) -> Vec<Value> {
    scratch.summary("summary.json")["results"]
        .as_array()
        .unwrap()
        .clone()
}

fn verdicts(scratch: &Scratch) -> Vec<Value> {
    results(scratch)
        .iter()
        .map(|result| result["verdict"].clone())
        .collect()
}

#[test]
fn a_signal_stops_the_reference_and_may_come_twice() {
    for number in [SIGTERM, SIGHUP, SIGINT] {
        let scratch = Scratch::bare();
        scratch.write("idle.toml", IDLE);
        scratch.write("endless.toml", ENDLESS);
        let mut run = start(
            &scratch,
            "check idle.toml endless.toml --jobs=1 --junit=results.xml",
        );
        wait_for_text(&scratch, "summary.json", "pass");
        // As `timeout` does: to the process, and then to its group.
        signal(run.id() as i32, number);
        signal(run.id() as i32, number);
        assert_eq!(exit_status(&mut run), Some(3));
        assert_eq!(verdicts(&scratch), ["pass", "not-run"]);
        assert!(scratch.read("results.xml").contains("endless.toml"));
        assert_eq!(scratch.temporary_files(), [""; 0]);
    }
}

/// Opening a pipe that nobody writes cannot be interrupted.
fn start_stuck(scratch: &Scratch) -> Child {
    scratch.write("idle.toml", IDLE);
    assert!(
        Command::new("mkfifo")
            .arg(scratch.path("stuck.toml"))
            .status()
            .unwrap()
            .success()
    );
    let run = start(scratch, "check stuck.toml idle.toml --jobs=2");
    wait_for_text(scratch, "summary.json", "pass");
    run
}

#[test]
fn work_that_does_not_stop_is_not_waited_for() {
    let scratch = Scratch::bare();
    let mut run = start_stuck(&scratch);
    let others = descendants(&run);
    signal(run.id() as i32, SIGTERM);
    assert_eq!(exit_status(&mut run), Some(3));
    assert_eq!(verdicts(&scratch), ["not-run", "pass"]);
    assert!(!others.into_iter().any(is_alive));
}

#[test]
fn a_persons_second_ctrl_c_ends_the_run_at_once() {
    let scratch = Scratch::bare();
    let mut run = start_stuck(&scratch);
    while run.try_wait().unwrap().is_none() {
        signal(run.id() as i32, SIGINT);
        thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(exit_status(&mut run), None);
    wait_until(|| scratch.temporary_files().is_empty());
}

#[test]
fn the_timeout_bounds_the_reference() {
    let scratch = Scratch::bare();
    scratch.write("endless.toml", ENDLESS);
    assert_result(
        &scratch.result(&["check", "endless.toml", "--timeout=0.1"]),
        "unsupported",
        &["raise --timeout"],
    );
}

#[test]
fn a_signal_stops_a_front_end_or_a_compiler_and_starts_no_other() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let case = "launch = { groups = 1, group_size = 1 }\nkernel.opencl = 'kernel void stalls() {}'";
    for (tool, is_on_case) in [
        ("clang-15", "true"),
        ("ocloc", "grep -qs stalls module.spv"),
    ] {
        let mut scratch = Scratch::new();
        scratch.intercept(
            tool,
            &format!("{is_on_case} && echo $$ >> $HERE/calls && exec sleep 100000"),
        );
        scratch.write("case.toml", case);
        let mut run = start(&scratch, "case.toml --device=virtual");
        wait_for_text(&scratch, "calls", "\n");
        signal(run.id() as i32, SIGTERM);
        assert_eq!(exit_status(&mut run), Some(3));
        assert_eq!(verdicts(&scratch), ["not-run"]);
        let only_call = scratch.read("calls").trim().parse().unwrap();
        wait_until(|| !is_alive(only_call));
        assert_eq!(scratch.temporary_files(), [""; 0]);
    }
}

/// Every build that starts once there is a report never ends.
fn stalling_while_shrinking() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.intercept(
        "ocloc",
        "[ -d $HERE/reports -a -f module.spv ] && echo >> $HERE/calls && exec sleep 100000",
    );
    scratch
}

#[test]
fn a_verdict_is_on_disk_before_its_shrinking_starts() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    for line in [
        "cases/igc/rotate_negated_buried.toml",
        "fuzz --seed=1 --count=1000",
    ] {
        let scratch = stalling_while_shrinking();
        let mut run = start(
            &scratch,
            &format!("{line} --device=virtual --jobs=1 --junit=results.xml"),
        );
        wait_for_text(&scratch, "calls", "\n");
        // None of them may have time to write anything more.
        let all = [vec![run.id() as i32], descendants(&run)].concat();
        all.iter()
            .for_each(|&process| signal(process, libc::SIGSTOP));
        all.iter().for_each(|&process| signal(process, SIGKILL));
        assert_eq!(exit_status(&mut run), None);

        let finding = results(&scratch).pop().unwrap();
        assert!(
            scratch
                .read("results.xml")
                .contains(finding["report"].as_str().unwrap())
        );
        fs::rename(
            scratch.path(finding["report"].as_str().unwrap()),
            scratch.path("kept"),
        )
        .unwrap();
        fs::remove_dir(scratch.path("reports")).unwrap();
        let again = scratch.result(&[
            "kept/case.toml",
            "--device=virtual",
            "--no-shrink",
            "--out=other",
        ]);
        assert_eq!(again["verdict"], finding["verdict"]);
        // That run has also swept up after the one that was killed.
        assert_eq!(scratch.temporary_files(), [""; 0]);
    }
}

#[test]
fn the_budget_for_shrinking_ends_a_build() {
    if lacks(&IGC) {
        return;
    }
    let scratch = stalling_while_shrinking();
    let mut command = scratch.command(&[
        "cases/igc/abs_of_minimum.toml",
        "--device=virtual",
        "--json=summary.json",
    ]);
    let mut run = command
        .args(["--timeout=100000", "--shrink-time=2", "--jobs=1"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    assert_eq!(exit_status(&mut run), Some(0));
    assert_eq!(verdicts(&scratch), ["diverged"]);
    assert!(scratch.path("calls").exists());
    assert!(
        scratch
            .read("reports/abs_of_minimum/report.txt")
            .contains("until --shrink-time")
    );
}

#[test]
fn a_run_that_is_cut_short_hands_on_its_baseline() {
    for number in [SIGKILL, SIGTERM] {
        let scratch = Scratch::bare();
        scratch.replayed("suite/a.toml", 1);
        scratch.replayed("suite/b.toml", 1);
        scratch.replayed("suite/c.toml", 10);
        scratch.write("suite/d.toml", IDLE);
        let night = "suite --device=replay --jobs=1 --baseline=summary.json";
        scratch
            .line("suite --device=replay --json=summary.json")
            .expect(1, &["unsupported"]);
        let signature = results(&scratch)[2]["signature"].clone();

        scratch.write("suite/b.toml", ENDLESS);
        let mut run = start(&scratch, night);
        wait_for_text(&scratch, "summary.json", "\"same\"");
        signal(run.id() as i32, number);
        exit_status(&mut run);
        assert_eq!(
            verdicts(&scratch),
            ["pass", "not-run", "not-run", "not-run"]
        );

        scratch.replayed("suite/b.toml", 1);
        scratch
            .line(&format!("{night} --json=summary.json"))
            .expect(0, &["summary.json is of an unfinished run"]);
        assert!(
            results(&scratch)
                .iter()
                .all(|result| result["change"] == "same")
        );
        let summary = scratch.summary("summary.json");
        assert_eq!(
            json!([
                summary["baseline_unfinished"],
                summary["results"][2]["signature"]
            ]),
            json!([true, signature])
        );
    }
}
