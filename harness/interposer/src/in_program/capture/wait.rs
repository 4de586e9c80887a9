//! Waits that have a limit.
//!
//! OpenCL has no wait with a timeout, and a wait without one could stop a program that would have
//! gone on. So the library polls.

use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

/// A small kernel is over sooner than a thread can sleep and wake.
const WITHOUT_SLEEP: Duration = Duration::from_micros(300);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// Calls `attempt` until it gives a value, or until `timeout` has passed.
pub(crate) fn poll<T>(timeout: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return Some(value);
        }
        let waited = start.elapsed();
        if waited >= timeout {
            return None;
        }
        if waited < WITHOUT_SLEEP {
            thread::yield_now();
        } else {
            thread::sleep(LONGEST_SLEEP.min(waited / 8));
        }
    }
}

/// Held while a launch is copied and run, so that no other thread's launch changes its memory, and
/// no other thread frees it.
static CAPTURE: Mutex<()> = Mutex::new(());

/// Waits until no other thread is copying a launch, and keeps them from starting.
pub(crate) fn exclude_others(timeout: Duration) -> Option<MutexGuard<'static, ()>> {
    poll(timeout, || CAPTURE.try_lock().ok())
}
