//! The options of a run that bear on its verdicts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A short timeout is meant for a device's hangs, and must not stop the reference on a small case.
const MIN_REFERENCE_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// For one build or launch, and for one run of a front end.
    pub timeout: Duration,
    pub step_limit: Option<u64>,
    /// For one run of the reference.
    pub threads: usize,
    /// The global id of the work-item to trace.
    pub trace: Option<[u64; 3]>,
}

impl Settings {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// How long the reference may take for so many launches.
    pub fn reference_time(&self, launches: usize) -> Duration {
        self.timeout
            .max(MIN_REFERENCE_TIME)
            .saturating_mul(launches as u32)
    }

    /// What a command line needs to come to the same verdicts.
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
