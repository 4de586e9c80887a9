//! Several generated kernels that are first tried in shared modules.
//!
//! Starting a compiler takes several times as long as compiling a small kernel. A kernel that
//! passes in a shared module has its result. Any other is run again alone, so that no failure is
//! ever put down to the wrong kernel.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Recipe, ResultRecord};

/// The kernels to try together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub recipe: Recipe,
    pub numbers: Vec<u64>,
    /// No module is started after this time.
    pub time_left: Option<Duration>,
}

/// What became of one kernel of a batch.
#[derive(Clone, Serialize, Deserialize)]
pub enum Trial {
    /// No device failed. There is one result for each target.
    Settled(Vec<ResultRecord>),
    /// The kernel must run alone.
    Unsettled,
    /// A device failed on the module of the kernels with these numbers. If the kernel passes alone,
    /// that failure is a finding of its own.
    FailedAmong(Vec<u64>),
}
