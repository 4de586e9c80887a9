//! Watching and signalling the processes of a run.

use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use wait_timeout::ChildExt;

/// The longest wait for anything, so that a bug fails its test instead of hanging it.
const WAIT_LIMIT: Duration = Duration::from_secs(240);

struct Process {
    id: i32,
    parent_id: i32,
}

impl Process {
    /// Reads a folder of `/proc`, whose `stat` file begins with "ID (NAME) STATE PARENT_ID".
    fn read(folder: &Path) -> Option<Self> {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        let (_, after_name) = stat.rsplit_once(") ")?;
        Some(Self {
            id: stat.split(' ').next()?.parse().ok()?,
            parent_id: after_name.split(' ').nth(1)?.parse().ok()?,
        })
    }
}

/// Returns the ids of a process's children, of their children, and so on.
pub fn descendants(ancestor: &Child) -> Vec<i32> {
    let processes: Vec<Process> = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| Process::read(&entry.path()))
        .collect();

    let mut found = Vec::new();
    let mut unvisited = vec![ancestor.id() as i32];
    while let Some(parent_id) = unvisited.pop() {
        for process in &processes {
            if process.parent_id == parent_id {
                found.push(process.id);
                unvisited.push(process.id);
            }
        }
    }
    found
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(process_id: i32) -> bool {
    fs::read_to_string(format!("/proc/{process_id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

pub fn send_signal(process_id: i32, signal: i32) {
    // SAFETY: `kill` takes only integers, and touches none of this process's memory.
    unsafe { libc::kill(process_id, signal) };
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < WAIT_LIMIT, "the wait timed out");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Waits for a process to end. Returns its exit status, or `None` if a signal ended it.
#[track_caller]
pub fn wait_for_exit(child: &mut Child) -> Option<i32> {
    let status = child.wait_timeout(WAIT_LIMIT).unwrap();
    child.kill().unwrap();
    status.expect("the process did not end").code()
}
