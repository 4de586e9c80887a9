//! Watching and signalling the processes of a run.

use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use wait_timeout::ChildExt;

/// What never happens must not hang the tests.
const PATIENCE: Duration = Duration::from_secs(240);

/// The children of a process, their children, and so on.
pub fn descendants(ancestor: &Child) -> Vec<i32> {
    let with_parent = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent: i32 = stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
        Some((stat.split(' ').next()?.parse::<i32>().ok()?, parent))
    };
    let all: Vec<_> = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(with_parent)
        .collect();
    let mut found = Vec::new();
    let mut parents = vec![ancestor.id() as i32];
    while let Some(parent) = parents.pop() {
        for &(child, _) in all.iter().filter(|(_, its_parent)| *its_parent == parent) {
            found.push(child);
            parents.push(child);
        }
    }
    found
}

pub fn is_alive(process: i32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

pub fn signal(process: i32, signal: i32) {
    // SAFETY: no memory is involved.
    unsafe { libc::kill(process, signal) };
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it did not happen");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The exit status, or `None` if a signal ended the process.
#[track_caller]
pub fn exit_status(child: &mut Child) -> Option<i32> {
    let status = child.wait_timeout(PATIENCE).unwrap();
    child.kill().unwrap();
    status.expect("the process did not end").code()
}
