//! A run survives the loss of its workers, and leaves nothing behind when it is killed itself.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::support::processes::{descendants, is_alive, send_signal, wait_until};
use crate::support::{Scratch, assert_contains, assert_result};

#[test]
fn with_processes_killed_at_random_every_case_passes_once() {
    const CASES: usize = 1000;
    const SIGNALS: [i32; 3] = [libc::SIGKILL, libc::SIGTERM, libc::SIGABRT];

    let scratch = Scratch::without_tools();
    for number in 0..CASES {
        scratch.write_passing_case(&format!("suite/{number}.toml"));
    }
    let mut command = scratch.command(&[
        "suite",
        "--device=replay",
        "--json=summary.json",
        "--jobs=2",
    ]);
    let mut zediff = command.stdout(Stdio::null()).spawn().unwrap();

    let mut random = fastrand::Rng::with_seed(1);
    let mut kills = 0;
    while zediff.try_wait().unwrap().is_none() {
        // The pause grows, so that even the slowest machine gets a case through between two kills.
        thread::sleep(Duration::from_millis(random.u64(..20 + 4 * kills)));
        if let Some(worker) = random.choice(descendants(&zediff)) {
            send_signal(worker, SIGNALS[kills as usize % SIGNALS.len()]);
            kills += 1;
        }
    }

    let results = scratch.read_results("summary.json");
    for result in &results {
        assert_result(result, "pass", &[]);
    }
    assert_eq!(results.len(), CASES);
    assert_eq!(zediff.wait().unwrap().code(), Some(0));
    assert!(kills > 0);
    scratch.assert_no_temporary_files();
}

#[test]
fn after_sigkill_the_finished_results_are_there_and_no_worker_is() {
    let scratch = Scratch::without_tools();
    scratch.write_passing_case("first.toml");
    scratch.make_blocking_file("stuck.toml");
    scratch.write("summary.json", "of an earlier run");
    let mut command = scratch.command(&[
        "stuck.toml",
        "first.toml",
        "--device=replay",
        "--json=summary.json",
        "--jobs=2",
    ]);
    let mut zediff = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| scratch.read("summary.json").contains("pass"));
    let workers = descendants(&zediff);
    assert!(!workers.is_empty());

    zediff.kill().unwrap();
    zediff.wait().unwrap();
    wait_until(|| !workers.iter().copied().any(is_alive));
    scratch.assert_no_temporary_files();

    let run = scratch.run_line("merge summary.json");
    run.assert_exit(3, &[]);
    assert_contains(&run.stdout, "1 pass");
    assert_contains(&run.stdout, "the run did not finish");
}
