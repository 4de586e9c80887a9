//! Detects that a process failed for lack of memory.
//!
//! Past `ulimit -v` or `ulimit -d`, an allocation fails. Intel's compiler then aborts in silence,
//! or reports something else. So under such a limit a process is watched, and a failure near
//! the limit is attributed to it.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use crate::Shortage;

/// What Rust, C++, LLVM, Intel's compiler and the C library say when they get no memory, in lower
/// case.
const OUT_OF_MEMORY_MESSAGES: [&str; 6] = [
    "memory allocation of",
    "bad_alloc",
    "out of memory",
    "cannot allocate memory",
    "failed to map segment",
    "failed to spawn thread",
];
/// A compiler maps this much as it loads, and may fail before its first sample.
const ASSUMED_PEAK_BYTES: u64 = 256 << 20;
const INTERVAL_UNDER_LIMIT: Duration = Duration::from_millis(5);
const INTERVAL_WITHOUT_LIMIT: Duration = Duration::from_millis(100);

/// How close one process has come to the limit on memory, which it inherits from this one.
#[derive(Clone, Debug)]
pub struct Monitor {
    process: u32,
    limit: Option<Limit>,
    peak_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
struct Limit {
    bytes: u64,
    /// The shell command that sets the limit.
    command: &'static str,
    /// The line of `/proc/PID/status` that the limit applies to.
    status_field: &'static str,
}

impl Limit {
    /// Returns `None` if the resource is unlimited.
    fn read(resource: Resource, command: &'static str, status_field: &'static str) -> Option<Self> {
        Some(Self {
            bytes: getrlimit(resource).current?,
            command,
            status_field,
        })
    }
}

impl Monitor {
    /// Starts to watch the process with this id.
    pub fn new(process: u32) -> Self {
        Self {
            process,
            limit: limit(),
            peak_bytes: ASSUMED_PEAK_BYTES,
        }
    }

    /// How long to wait between two calls of [`Self::sample`].
    pub fn interval(&self) -> Duration {
        if self.limit.is_some() {
            INTERVAL_UNDER_LIMIT
        } else {
            INTERVAL_WITHOUT_LIMIT
        }
    }

    /// Reads how much memory the process uses. The figure is gone once the process has ended.
    pub fn sample(&mut self) {
        let Some(limit) = self.limit else { return };
        let status_file = format!("/proc/{}/status", self.process);
        if let Some(kibibytes) = read_labelled_number(&status_file, limit.status_field) {
            self.peak_bytes = self.peak_bytes.max(kibibytes << 10);
        }
    }

    /// Returns the shortage that may explain a failure of the process, which printed `log`.
    pub fn shortage(&self, log: &str) -> Option<Shortage> {
        if let Some(shortage) = shortage_in_log(log) {
            return Some(shortage);
        }
        // An allocation that doubles a large table can fail once half the limit is in use.
        if let Some(limit) = self.limit
            && self.peak_bytes >= limit.bytes / 2
        {
            return Some(shortage("it failed close to the limit"));
        }
        None
    }
}

/// Looks for a lack of memory in a failed program's log.
pub fn shortage_in_log(log: &str) -> Option<Shortage> {
    let line = log.lines().find(|line| reports_out_of_memory(line))?;
    Some(shortage(line.trim()))
}

fn reports_out_of_memory(line: &str) -> bool {
    let line = line.to_lowercase();
    OUT_OF_MEMORY_MESSAGES
        .iter()
        .any(|message| line.contains(message))
}

/// Describes a lack of memory, with the evidence for it and the remedy.
pub fn shortage(evidence: &str) -> Shortage {
    let remedy = match describe_limit() {
        Some(limit) => format!("{limit}, so raise that"),
        None => "use a smaller case, fewer --jobs or more memory".to_owned(),
    };
    Shortage(format!(
        "there was not enough memory ({evidence}); {remedy}"
    ))
}

/// Adds any limit on memory to the message of a failure that is not attributed to that limit.
pub fn add_note_on_limit(message: &mut String) {
    if let Some(limit) = describe_limit() {
        *message += &format!("\nnote: {limit}; run the case with no cap before you report this");
    }
}

fn describe_limit() -> Option<String> {
    let Limit { bytes, command, .. } = limit()?;
    let mebibytes = bytes >> 20;
    Some(format!(
        "`{command}` caps a process at {mebibytes} MiB of memory"
    ))
}

/// How many processes Linux has killed to free memory, in containers too.
pub fn oom_kill_count() -> Option<u64> {
    read_labelled_number("/proc/vmstat", "oom_kill ")
}

/// The lower of the limits that `ulimit -v` and `ulimit -d` set, if there is any.
fn limit() -> Option<Limit> {
    let address_space = Limit::read(Resource::As, "ulimit -v", "VmPeak:");
    let data = Limit::read(Resource::Data, "ulimit -d", "VmData:");
    [address_space, data]
        .into_iter()
        .flatten()
        .min_by_key(|limit| limit.bytes)
}

/// Reads the number on the first line of `file` that starts with `label`.
fn read_labelled_number(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitor(limit_bytes: u64, peak_bytes: u64) -> Monitor {
        let limit = Limit {
            bytes: limit_bytes,
            command: "ulimit -v",
            status_field: "VmPeak:",
        };
        Monitor {
            process: std::process::id(),
            limit: Some(limit),
            peak_bytes,
        }
    }

    #[test]
    fn a_silent_failure_is_a_shortage_only_near_the_limit() {
        assert!(monitor(1000, 500).shortage("").is_some());
        assert!(monitor(1000, 499).shortage("Segmentation fault").is_none());
        assert!(
            monitor(1000, 0)
                .shortage("Compiling\nIGC: Out Of Memory")
                .is_some()
        );
    }

    #[test]
    fn a_sample_reads_the_size_of_the_process() {
        let mut monitor = monitor(1 << 20, 0);
        assert!(monitor.shortage("").is_none());
        monitor.sample();
        assert!(monitor.shortage("").is_some());
    }
}
