//! Verdicts that a case declares to be known.

use serde::{Deserialize, Serialize};

use crate::verdict::Verdict;

/// A verdict that is already understood.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Known {
    pub verdict: Verdict,
    /// Part of the description of the devices that give the verdict, or `None` for any device.
    pub device: Option<String>,
    /// The address of a bug report.
    pub link: Option<String>,
}

/// A verdict that is already understood for some kernels of a program.
pub struct KnownKernel {
    /// Part of the kernels' names.
    pub kernel: String,
    pub known: Known,
}

impl Known {
    /// Whether a verdict is this known one. `device` is the description of the device that gave the
    /// verdict, if a device had a part in it.
    pub fn covers(&self, verdict: Verdict, device: Option<&str>) -> bool {
        let device_matches = match (&self.device, device) {
            (None, _) => true,
            (Some(part), Some(device)) => device.to_lowercase().contains(&part.to_lowercase()),
            (Some(_), None) => false,
        };
        self.verdict == verdict && device_matches
    }
}
