//! Running many cases: finding them, choosing their devices, and following up their findings.

pub mod baseline;
mod campaign;
mod devices;
mod examine;
mod follow_up;
mod members;
mod merge;
mod parallel;
mod shard;

pub use baseline::Baseline;
pub use campaign::{Campaign, Cause};
pub use devices::{Devices, Target};
pub use examine::Examiner;
pub use follow_up::Shrinking;
pub use members::{Member, find_cases};
pub use merge::merge;
pub use parallel::{in_parallel, until_done};
pub use shard::{Shard, missing_shards};
