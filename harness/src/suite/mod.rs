//! Running many cases: finding them, choosing their devices, and following up their findings.

mod campaign;
mod devices;
mod examine;
mod follow_up;
mod members;
mod parallel;

pub use campaign::{Campaign, Cause};
pub use devices::{Devices, Target};
pub use examine::Examiner;
pub use follow_up::Shrinking;
pub use members::{Member, Shard, find_cases};
pub use parallel::{in_parallel, until_done};
