//! Formats results as text for people. The text is always coloured, and whoever prints it strips
//! the colours if they are not wanted.
//!
//! - `case_result` formats the result of one case. It leaves what triage added to `finding`, the
//!   table of wrong elements to `mismatch`, and the picture of the launch to `map`.
//! - `closing` formats the last lines of a run.
//! - `messages` formats errors, notes and the list of devices.
//! - `page` lays out lines, labels and colours for all of them.

mod campaign;
mod case_result;
mod closing;
mod finding;
mod map;
mod messages;
mod mismatch;
mod page;

pub use campaign::{campaign_counts, campaign_progress, causes};
pub use case_result::{report_text, result};
pub use closing::closing;
pub use messages::{device, error, note};
