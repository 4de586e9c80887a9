//! What a run found out. `suite` produces these results, and `report` presents them.

mod bucket;
mod campaign;
mod case_result;
mod culprit_entry;
mod finding;
mod program;
mod spool;
mod summary;
mod topic;
mod totals;

pub use bucket::Bucket;
pub use campaign::CampaignCounts;
pub use case_result::CaseResult;
pub use culprit_entry::CulpritEntry;
pub use finding::{
    CompilerCheck, Finding, InstructionCounts, Minimized, Reproduced, WorkaroundSearch,
};
pub use program::{InProgram, LaunchApi, LaunchEntry, ProgramInfo};
pub use spool::ResultSpool;
pub use summary::{Change, RunInfo, ShardId, Summary, SummaryEntry, VersionChange, write_json};
pub use topic::{Excuse, Item, Topic};
pub use totals::RunTotals;

/// The name of the case file in a report's folder.
pub const CASE_FILE: &str = "case.toml";
