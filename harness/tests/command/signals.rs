//! Signals and deadlines stop every long piece of work, and the results so far are still written.

use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, thread};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM};
use serde_json::Value;

use crate::support::processes::{descendants, is_alive, send_signal, wait_for_exit, wait_until};
use crate::support::{
    ENDLESS, FRONT_ENDS, IDLE, IGC, Scratch, assert_contains, assert_result, lacks, report_folder,
};

/// Starts zediff in the background, with timeouts so long that only the test can end its work.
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

fn verdicts(scratch: &Scratch) -> Vec<Value> {
    scratch
        .read_results("summary.json")
        .iter()
        .map(|result| result["verdict"].clone())
        .collect()
}

#[test]
fn a_signal_stops_the_reference_and_may_come_twice() {
    for signal in [SIGTERM, SIGHUP, SIGINT] {
        let scratch = Scratch::without_tools();
        scratch.write("idle.toml", IDLE);
        scratch.write("endless.toml", ENDLESS);
        let mut run = start(
            &scratch,
            "check idle.toml endless.toml --jobs=1 --junit=results.xml",
        );
        wait_for_text(&scratch, "summary.json", "pass");

        // `timeout` sends its signal twice too: to the process, and then to its group.
        send_signal(run.id() as i32, signal);
        send_signal(run.id() as i32, signal);
        assert_eq!(wait_for_exit(&mut run), Some(3));
        assert_eq!(verdicts(&scratch), ["pass", "not-run"]);
        assert_contains(&scratch.read("results.xml"), "endless.toml");
        scratch.assert_no_temporary_files();
    }
}

/// Starts a run in which one case has passed, and the other is stuck where no signal can stop it.
fn start_stuck(scratch: &Scratch) -> Child {
    scratch.write("idle.toml", IDLE);
    scratch.make_blocking_file("stuck.toml");
    let run = start(scratch, "check stuck.toml idle.toml --jobs=2");
    wait_for_text(scratch, "summary.json", "pass");
    run
}

#[test]
fn work_that_does_not_stop_is_not_waited_for() {
    let scratch = Scratch::without_tools();
    let mut run = start_stuck(&scratch);
    let workers = descendants(&run);
    send_signal(run.id() as i32, SIGTERM);
    assert_eq!(wait_for_exit(&mut run), Some(3));
    assert_eq!(verdicts(&scratch), ["not-run", "pass"]);
    assert!(!workers.into_iter().any(is_alive));
}

#[test]
fn a_second_ctrl_c_ends_the_run_at_once() {
    let scratch = Scratch::without_tools();
    let mut run = start_stuck(&scratch);
    while run.try_wait().unwrap().is_none() {
        send_signal(run.id() as i32, SIGINT);
        thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(wait_for_exit(&mut run), None);
    wait_until(|| scratch.temporary_files().is_empty());
}

#[test]
fn the_timeout_bounds_the_reference() {
    let scratch = Scratch::without_tools();
    scratch.write("endless.toml", ENDLESS);
    let result = scratch.result(&["check", "endless.toml", "--timeout=0.1"]);
    assert_result(&result, "unsupported", &["raise --timeout"]);
}

#[test]
fn a_signal_stops_a_front_end_or_a_compiler_and_starts_no_other() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let case = "launch = { groups = 1, group_size = 1 }\nkernel.opencl = 'kernel void stalls() {}'";
    for (tool, condition) in [
        ("clang-15", "true"),
        ("ocloc", "grep -qs stalls module.spv"),
    ] {
        let mut scratch = Scratch::new();
        scratch.intercept_tool(
            tool,
            &format!("{condition} && echo $$ >> $HERE/calls && exec sleep 100000"),
        );
        scratch.write("case.toml", case);
        let mut run = start(&scratch, "case.toml --device=virtual");
        wait_for_text(&scratch, "calls", "\n");
        send_signal(run.id() as i32, SIGTERM);
        assert_eq!(wait_for_exit(&mut run), Some(3));
        assert_eq!(verdicts(&scratch), ["not-run"]);

        // The file parses as a number only if the tool was called just once.
        let tool_process = scratch.read("calls").trim().parse().unwrap();
        wait_until(|| !is_alive(tool_process));
        scratch.assert_no_temporary_files();
    }
}

/// Sets up a compiler that stalls in every build after the first report has been written. It adds a
/// line to the file `calls` each time.
fn stalling_while_shrinking() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.intercept_tool(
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

        // Stop all the processes before killing any, so that none has time to write anything more.
        let mut processes = vec![run.id() as i32];
        processes.extend(descendants(&run));
        for signal in [SIGSTOP, SIGKILL] {
            for &process in &processes {
                send_signal(process, signal);
            }
        }
        assert_eq!(wait_for_exit(&mut run), None);

        // Later kernels of a campaign may have passed in the same module.
        let mut results = scratch.read_results("summary.json").into_iter();
        let finding = results.find(|it| it["report"].is_string()).unwrap();
        let report = report_folder(&finding);
        assert_contains(&scratch.read("results.xml"), report);

        // The compiler works again once the folder `reports` has gone.
        fs::rename(scratch.path(report), scratch.path("kept")).unwrap();
        fs::remove_dir(scratch.path("reports")).unwrap();
        let again = scratch.result(&[
            "kept/case.toml",
            "--device=virtual",
            "--no-shrink",
            "--out=other",
        ]);
        assert_eq!(again["verdict"], finding["verdict"]);
        // That run has also removed the temporary files of the one that was killed.
        scratch.assert_no_temporary_files();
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
        "--timeout=100000",
        "--shrink-time=2",
        "--jobs=1",
    ]);
    let mut run = command.stdout(Stdio::null()).spawn().unwrap();

    assert_eq!(wait_for_exit(&mut run), Some(0));
    assert_eq!(verdicts(&scratch), ["diverged"]);
    assert!(scratch.path("calls").exists());
    let report_text = scratch.read("reports/abs_of_minimum/report.txt");
    assert_contains(&report_text, "until --shrink-time");
}

#[test]
fn a_run_that_is_cut_short_hands_on_its_baseline() {
    for signal in [SIGKILL, SIGTERM] {
        let scratch = Scratch::without_tools();
        scratch.write_passing_case("suite/a.toml");
        scratch.write_passing_case("suite/b.toml");
        scratch.write_diverging_case("suite/c.toml");
        scratch.write("suite/d.toml", IDLE);
        let night = "suite --device=replay --jobs=1 --baseline=summary.json";
        scratch
            .run_line("suite --device=replay --json=summary.json")
            .assert_exit(1, &["unsupported"]);
        let signature = scratch.read_results("summary.json")[2]["signature"].clone();

        // The second night is stopped in its second case.
        scratch.write("suite/b.toml", ENDLESS);
        let mut run = start(&scratch, night);
        wait_for_text(&scratch, "summary.json", "\"same\"");
        send_signal(run.id() as i32, signal);
        wait_for_exit(&mut run);
        assert_eq!(
            verdicts(&scratch),
            ["pass", "not-run", "not-run", "not-run"]
        );

        // The third night is still compared with the first.
        scratch.write_passing_case("suite/b.toml");
        scratch
            .run_line(&format!("{night} --json=summary.json"))
            .assert_exit(0, &["summary.json is of an unfinished run"]);
        for result in scratch.read_results("summary.json") {
            assert_eq!(result["change"], "same", "{result:#}");
        }
        let summary = scratch.read_json("summary.json");
        assert_eq!(summary["baseline_unfinished"], true);
        assert_eq!(summary["results"][2]["signature"], signature);
    }
}
