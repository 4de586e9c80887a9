//! Signals, killed workers, full disks, and runs that share a folder.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::support::{IDLE, Run, Scratch};

fn children(parent: &Child) -> Vec<i32> {
    let of_parent = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let is_child = stat.rsplit_once(") ")?.1.split(' ').nth(1)? == parent.id().to_string();
        stat.split(' ').next()?.parse().ok().filter(|_| is_child)
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(of_parent).collect()
}

fn signal(process: i32, signal: i32) {
    // SAFETY: no memory is involved.
    unsafe { libc::kill(process, signal) };
}

fn wait_until(mut holds: impl FnMut() -> bool) {
    assert!((0..30_000).inspect(|_| thread::sleep(Duration::from_millis(10))).any(|_| holds()));
}

#[test]
fn with_workers_killed_at_random_every_case_passes_once() {
    let scratch = Scratch::bare();
    (0..1000).for_each(|number| scratch.replayed(&format!("suite/{number}.toml"), 1));
    let mut command = scratch.command(&["suite", "--device=replay", "--json=summary.json", "--jobs=2"]);
    let mut harness = command.stdout(Stdio::null()).spawn().unwrap();
    let (mut random, mut kills) = (fastrand::Rng::with_seed(1), 0);
    // The pause grows, so that even the slowest machine gets a case through between two kills.
    while harness.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(random.u64(..20 + 4 * kills)));
        if let Some(worker) = random.choice(children(&harness)) {
            signal(worker, [libc::SIGKILL, libc::SIGTERM, libc::SIGABRT][kills as usize % 3]);
            kills += 1;
        }
    }
    let summary = scratch.summary("summary.json");
    let results = summary["results"].as_array().unwrap();
    assert_eq!(results.iter().find(|result| result["verdict"] != "pass"), None);
    assert_eq!((results.len(), harness.wait().unwrap().code(), kills > 0), (1000, Some(0), true));
}

#[test]
fn after_sigkill_the_finished_results_are_there_and_no_worker_is() {
    let scratch = Scratch::bare();
    scratch.replayed("first.toml", 1);
    // Opening a pipe that nobody writes never ends.
    assert!(Command::new("mkfifo").arg(scratch.path("stuck.toml")).status().unwrap().success());
    scratch.write("summary.json", "of an earlier run");
    let mut command =
        scratch.command(&["stuck.toml", "first.toml", "--device=replay", "--json=summary.json", "--jobs=2"]);
    let mut harness = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| scratch.read("summary.json").contains("pass"));
    let workers = children(&harness);
    assert!(!workers.is_empty());
    harness.kill().and_then(|()| harness.wait()).unwrap();
    let is_alive = |id: &i32| fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    wait_until(|| !workers.iter().any(is_alive));
    let run = scratch.line("merge summary.json");
    assert!(run.status == 3 && run.stdout.contains("1 pass") && run.stdout.contains("its end"), "{}", run.stdout);
}

#[test]
fn when_no_file_can_grow_the_results_are_printed_and_the_summary_stays_whole() {
    let scratch = Scratch::bare();
    (0..300).for_each(|number| scratch.write(format!("suite/{number}.toml"), IDLE));
    let limited = "trap '' XFSZ; ulimit -f 8; exec \"$0\" check suite --json summary.json";
    let run =
        Run::of(Command::new("sh").args(["-c", limited, env!("CARGO_BIN_EXE_zediff")]).current_dir(scratch.path("")));
    assert!(
        run.stdout.contains("300 results: 300 pass") && run.stderr.contains("cannot write summary.json"),
        "{}",
        run.stderr
    );
    assert_eq!((run.status, &scratch.summary("summary.json")["unfinished"]), (2, &true.into()));
}

#[test]
fn two_runs_at_once_keep_separate_reports_for_cases_of_one_name() {
    let scratch = &Scratch::bare();
    let cases = ["a/copy.toml", "b/copy.toml"];
    cases.iter().for_each(|case| scratch.replayed(case, 10));
    let report = |case| scratch.result(&[case])["report"].as_str().unwrap().to_owned();
    let reports =
        thread::scope(|scope| cases.map(|case| scope.spawn(move || report(case))).map(|it| it.join().unwrap()));
    for (case, folder) in cases.into_iter().zip(reports) {
        assert!(scratch.read(format!("{folder}/report.txt")).contains(case));
        assert_eq!(report(case), folder);
    }
}
