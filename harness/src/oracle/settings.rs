//! The options of a run that affect its verdicts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A short timeout is meant for a device's hangs, and must not stop the reference on a small case.
const MIN_REFERENCE_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The time allowed for one build, one launch, or one run of a front end.
    pub timeout: Duration,
    /// The most instructions that one run of the reference may execute.
    pub step_limit: Option<u64>,
    /// The threads that one run of the reference may use.
    pub threads: usize,
    /// The global id of the work-item to trace.
    pub trace: Option<[u64; 3]>,
}

impl Settings {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// Returns how long the reference may take for this many launches.
    pub fn reference_time(&self, launches: usize) -> Duration {
        self.timeout
            .max(MIN_REFERENCE_TIME)
            .saturating_mul(launches as u32)
    }

    /// Returns the options that a command line needs to reach the same verdicts.
    pub fn as_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if self.timeout != Self::DEFAULT_TIMEOUT {
            arguments.extend([
                "--timeout".to_owned(),
                self.timeout.as_secs_f64().to_string(),
            ]);
        }
        if let Some(limit) = self.step_limit {
            arguments.extend(["--step-limit".to_owned(), limit.to_string()]);
        }
        arguments
    }
}
