//! Running many cases: finding them, choosing their devices, and triaging their findings.
//!
//! The command hands each [`Task`] to an [`Executor`], whose process does the work with a `Runner`.
//! The runner evaluates the case on each [`Target`], has `triage` shrink any finding and
//! `inquiry` find its culprit, and writes its report. `launch` is the task for a running program's
//! launch. A `campaign` makes each of its kernels from a `recipe`, and first tries them in a
//! `batch`. The other modules divide a run into shards, merge them, and compare with a baseline.

pub mod baseline;
mod batch;
mod campaign;
mod device_pool;
mod discover;
mod executor;
mod first_verdict;
mod inquiry;
mod known;
mod launch;
mod merge;
mod parallel;
mod recipe;
mod retry;
mod runner;
mod scheduler;
mod shard;
mod stand_alone;
mod target;
mod task;
mod triage;

pub use baseline::Baseline;
pub use batch::{Batch, Trial};
pub use campaign::{Campaign, Supply};
pub use discover::find_cases;
pub use executor::{Executor, executor_main};
pub use launch::{LaunchStep, LaunchTask, Reported};
pub use merge::merge;
pub use parallel::{in_parallel, until_done};
pub use recipe::{KernelSource, Recipe};
pub use runner::Plan;
pub use shard::{Shard, missing_shards};
pub use target::Target;
pub use task::{CasePath, FuzzTask, Observer, Origin, ResultRecord, Task};
pub use triage::Shrinking;
