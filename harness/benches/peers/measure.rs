//! Measures the time and the memory that a program or a function takes.

use std::io::{Read, Seek};
use std::mem;
use std::process::{Command, Stdio};
use std::time::Instant;

/// How often a measurement is usually repeated. The least figure counts, since noise only adds.
pub const RUNS: usize = 5;

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system time, of the program and of the children that it waited for.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_bytes: f64,
}

/// Whether a program that succeeds may print anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Allowed,
    Forbidden,
}

/// Runs a program several times, and returns the least of each cost. Panics if the program fails.
pub fn least_cost(command: &mut Command, runs: usize, output: Output) -> Cost {
    let mut least = run_once(command, output);
    for _ in 1..runs {
        let cost = run_once(command, output);
        least.cpu_seconds = least.cpu_seconds.min(cost.cpu_seconds);
        least.wall_seconds = least.wall_seconds.min(cost.wall_seconds);
        least.peak_bytes = least.peak_bytes.min(cost.peak_bytes);
    }
    least
}

/// Calls a function [`RUNS`] times, and returns the least of its wall times.
pub fn least_seconds(mut work: impl FnMut()) -> f64 {
    let mut least = f64::INFINITY;
    for _ in 0..RUNS {
        let started = Instant::now();
        work();
        least = least.min(started.elapsed().as_secs_f64());
    }
    least
}

fn run_once(command: &mut Command, output: Output) -> Cost {
    let mut log = tempfile::tempfile().unwrap();
    let started = Instant::now();
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log.try_clone().unwrap());
    let child_id = command
        .spawn()
        .map(|child| child.id())
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));

    // Unlike `Child::wait`, `wait4` gives the resources that the child used.
    let mut status = 0;
    // SAFETY: `rusage` is made of integers, for which zeros are valid.
    let mut usage = unsafe { mem::zeroed::<libc::rusage>() };
    // SAFETY: both pointers outlive the call, and nothing else waits for this child.
    unsafe { libc::wait4(child_id as i32, &mut status, 0, &mut usage) };
    let wall_seconds = started.elapsed().as_secs_f64();

    let mut printed = String::new();
    log.rewind().unwrap();
    log.read_to_string(&mut printed).unwrap();
    let succeeded = status == 0 && (output == Output::Allowed || printed.is_empty());
    assert!(succeeded, "{command:?} failed:\n{printed}");

    Cost {
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        wall_seconds,
        // Linux counts this in KiB.
        peak_bytes: usage.ru_maxrss as f64 * 1024.0,
    }
}

fn seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}
