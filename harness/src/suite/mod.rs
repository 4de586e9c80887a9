//! Running many cases: finding them, choosing their devices, and following up their findings.

pub mod baseline;
mod campaign;
mod devices;
mod examine;
mod executor;
mod follow_up;
mod members;
mod merge;
mod parallel;
mod shard;
mod task;

pub use baseline::Baseline;
pub use campaign::{Campaign, Cause};
pub use devices::Target;
pub use examine::Plan;
pub use executor::{Executor, executor_main};
pub use follow_up::Shrinking;
pub use members::{Found, find_cases};
pub use merge::merge;
pub use parallel::{in_parallel, until_done};
pub use shard::{Shard, missing_shards};
pub use task::{Member, Observer, Origin, Record, Task};
