//! Running many cases: finding them, choosing their devices, and following up their findings.

pub mod baseline;
mod campaign;
mod devices;
mod discover;
mod executor;
mod merge;
mod parallel;
mod runner;
mod shard;
mod task;
mod triage;

pub use baseline::Baseline;
pub use campaign::Campaign;
pub use devices::Target;
pub use discover::{Found, find_cases};
pub use executor::{Executor, executor_main};
pub use merge::merge;
pub use parallel::{in_parallel, until_done};
pub use runner::Plan;
pub use shard::{Shard, missing_shards};
pub use task::{CasePath, Observer, Origin, ResultRecord, Task};
pub use triage::Shrinking;
