//! Noticing that a process failed for lack of memory.
//!
//! Past `ulimit -v` or `ulimit -d`, an allocation fails. Intel's compiler then aborts in silence, or complains of
//! something else. So under such a limit a process is watched, and a failure near the limit is put down to it.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use crate::Shortage;

/// What Rust, C++, LLVM, Intel's compiler and the C library say when they get no memory, in lower case.
const COMPLAINTS: [&str; 6] = [
    "memory allocation of",
    "bad_alloc",
    "out of memory",
    "cannot allocate memory",
    "failed to map segment",
    "failed to spawn thread",
];
/// A compiler maps this much as it loads, and may fail before it is first looked at.
const ASSUMED_PEAK_BYTES: u64 = 256 << 20;
const INTERVAL_UNDER_LIMIT: Duration = Duration::from_millis(5);
const USUAL_INTERVAL: Duration = Duration::from_millis(100);

/// How close one process has come to the limit on memory, which it inherits from this one.
#[derive(Clone, Debug)]
pub struct Watch {
    process: u32,
    limit: Option<Limit>,
    peak_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
struct Limit {
    bytes: u64,
    command: &'static str,
    /// The line of `/proc/PID/status` that the limit applies to.
    measure: &'static str,
}

impl Watch {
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
            USUAL_INTERVAL
        }
    }

    /// Looks at the process. Its figures are gone once it has ended.
    pub fn sample(&mut self) {
        let Some(limit) = self.limit else { return };
        let kibibytes = number_after(&format!("/proc/{}/status", self.process), limit.measure);
        self.peak_bytes = self.peak_bytes.max(kibibytes.unwrap_or(0) << 10);
    }

    /// The shortage that may explain a failure of the process, which said `log`.
    pub fn shortage(&self, log: &str) -> Option<Shortage> {
        // An allocation that doubles a large table can fail once half the limit is in use.
        let near_limit = self
            .limit
            .filter(|limit| self.peak_bytes >= limit.bytes / 2);
        shortage_in_log(log)
            .or_else(|| near_limit.map(|_| shortage("it failed close to the limit")))
    }
}

/// The shortage that a failed program's log speaks of.
pub fn shortage_in_log(log: &str) -> Option<Shortage> {
    let complains = |line: &&str| {
        let line = line.to_lowercase();
        COMPLAINTS.iter().any(|complaint| line.contains(complaint))
    };
    log.lines()
        .find(complains)
        .map(|line| shortage(line.trim()))
}

/// A lack of memory, with the evidence for it and the remedy.
pub fn shortage(evidence: &str) -> Shortage {
    let remedy = match limit_in_words() {
        Some(limit) => format!("{limit}, so raise that"),
        None => "use a smaller case, fewer --jobs or more memory".to_owned(),
    };
    Shortage(format!(
        "there was not enough memory ({evidence}); {remedy}"
    ))
}

/// Adds any limit on memory to the message of a failure that is not put down to that limit.
pub fn add_note_on_limit(message: &mut String) {
    if let Some(limit) = limit_in_words() {
        *message += &format!("\nnote: {limit}; run the case with no cap before you report this");
    }
}

fn limit_in_words() -> Option<String> {
    limit().map(|Limit { bytes, command, .. }| {
        format!(
            "`{command}` caps a process at {} MiB of memory",
            bytes >> 20
        )
    })
}

/// How many processes Linux has killed to free memory, in containers too.
pub fn kills_so_far() -> Option<u64> {
    number_after("/proc/vmstat", "oom_kill ")
}

/// The lower of the limits that `ulimit -v` and `ulimit -d` set, if there is any.
fn limit() -> Option<Limit> {
    let kinds = [
        (Resource::As, "ulimit -v", "VmPeak:"),
        (Resource::Data, "ulimit -d", "VmData:"),
    ];
    let limits = kinds
        .into_iter()
        .filter_map(|(resource, command, measure)| {
            Some(Limit {
                bytes: getrlimit(resource).current?,
                command,
                measure,
            })
        });
    limits.min_by_key(|limit| limit.bytes)
}

fn number_after(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch(limit_bytes: u64, peak_bytes: u64) -> Watch {
        let limit = Limit {
            bytes: limit_bytes,
            command: "ulimit -v",
            measure: "VmPeak:",
        };
        Watch {
            process: std::process::id(),
            limit: Some(limit),
            peak_bytes,
        }
    }

    #[test]
    fn a_silent_failure_is_a_shortage_only_near_the_limit() {
        assert!(watch(1000, 500).shortage("").is_some());
        assert!(watch(1000, 499).shortage("Segmentation fault").is_none());
        assert!(
            watch(1000, 0)
                .shortage("Compiling\nIGC: Out Of Memory")
                .is_some()
        );
    }

    #[test]
    fn a_sample_reads_the_size_of_the_process() {
        let mut watch = watch(1 << 20, 0);
        assert!(watch.shortage("").is_none());
        watch.sample();
        assert!(watch.shortage("").is_some());
    }
}
