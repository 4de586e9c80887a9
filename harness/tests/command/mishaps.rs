//! Killed processes, and runs that share a folder.

use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::processes::{descendants, is_alive, signal, wait_until};
use crate::support::Scratch;

#[test]
fn with_processes_killed_at_random_every_case_passes_once() {
    let scratch = Scratch::bare();
    (0..1000).for_each(|number| scratch.replayed(&format!("suite/{number}.toml"), 1));
    let mut command = scratch.command(&[
        "suite",
        "--device=replay",
        "--json=summary.json",
        "--jobs=2",
    ]);
    let mut harness = command.stdout(Stdio::null()).spawn().unwrap();
    let (mut random, mut kills) = (fastrand::Rng::with_seed(1), 0);
    // The pause grows, so that even the slowest machine gets a case through between two kills.
    while harness.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(random.u64(..20 + 4 * kills)));
        if let Some(worker) = random.choice(descendants(&harness)) {
            signal(
                worker,
                [libc::SIGKILL, libc::SIGTERM, libc::SIGABRT][kills as usize % 3],
            );
            kills += 1;
        }
    }
    let summary = scratch.summary("summary.json");
    let results = summary["results"].as_array().unwrap();
    assert_eq!(
        results.iter().find(|result| result["verdict"] != "pass"),
        None
    );
    assert_eq!(
        (results.len(), harness.wait().unwrap().code(), kills > 0),
        (1000, Some(0), true)
    );
    assert_eq!(scratch.temporary_files(), [""; 0]);
}

#[test]
fn after_sigkill_the_finished_results_are_there_and_no_worker_is() {
    let scratch = Scratch::bare();
    scratch.replayed("first.toml", 1);
    // Opening a pipe that nobody writes never ends.
    assert!(
        Command::new("mkfifo")
            .arg(scratch.path("stuck.toml"))
            .status()
            .unwrap()
            .success()
    );
    scratch.write("summary.json", "of an earlier run");
    let mut command = scratch.command(&[
        "stuck.toml",
        "first.toml",
        "--device=replay",
        "--json=summary.json",
        "--jobs=2",
    ]);
    let mut harness = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| scratch.read("summary.json").contains("pass"));
    let workers = descendants(&harness);
    assert!(!workers.is_empty());
    harness.kill().and_then(|()| harness.wait()).unwrap();
    wait_until(|| !workers.iter().copied().any(is_alive));
    assert_eq!(scratch.temporary_files(), [""; 0]);
    let run = scratch.line("merge summary.json");
    assert!(
        run.status == 3 && run.stdout.contains("1 pass") && run.stdout.contains("its end"),
        "{}",
        run.stdout
    );
}

#[test]
fn two_runs_at_once_keep_separate_reports_for_cases_of_one_name() {
    let scratch = &Scratch::bare();
    let cases = ["a/copy.toml", "b/copy.toml"];
    cases.iter().for_each(|case| scratch.replayed(case, 10));
    let report = |case| {
        scratch.result(&[case])["report"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let reports = thread::scope(|scope| {
        cases
            .map(|case| scope.spawn(move || report(case)))
            .map(|it| it.join().unwrap())
    });
    for (case, folder) in cases.into_iter().zip(reports) {
        assert!(scratch.read(format!("{folder}/report.txt")).contains(case));
        assert_eq!(report(case), folder);
    }
}
