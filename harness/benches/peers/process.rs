//! What one run of a program costs.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system seconds, of the program and of the children that it waited for.
    pub cpu: f64,
    pub wall: f64,
    pub peak_bytes: f64,
}

/// The least of each cost in some runs. Oclgrind exits with 0 whatever it finds, so it must also be `silent`.
pub fn cost(command: &mut Command, runs: usize, silent: bool) -> Cost {
    let each = (0..runs).map(|_| once(command, silent));
    let least = |a: Cost, b: Cost| Cost {
        cpu: a.cpu.min(b.cpu),
        wall: a.wall.min(b.wall),
        peak_bytes: a.peak_bytes.min(b.peak_bytes),
    };
    each.reduce(least).unwrap()
}

fn once(command: &mut Command, silent: bool) -> Cost {
    let (mut log, started) = (tempfile::tempfile().unwrap(), Instant::now());
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log.try_clone().unwrap());
    let child = command
        .spawn()
        .map(|child| child.id())
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    // SAFETY: `rusage` is made of integers, for which zeros are valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers outlive the call, and nothing else waits for this child.
    unsafe { libc::wait4(child as i32, &mut status, 0, &mut usage) };
    let wall = started.elapsed().as_secs_f64();

    let mut said = String::new();
    log.rewind()
        .and_then(|()| log.read_to_string(&mut said))
        .unwrap();
    assert!(
        status == 0 && (said.is_empty() || !silent),
        "{command:?} failed:\n{said}"
    );
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        wall,
        peak_bytes: usage.ru_maxrss as f64 * 1024.0,
    }
}
