//! A campaign's findings, grouped by their cause.

use std::path::PathBuf;

/// The findings with one cause.
#[derive(Clone, Default)]
pub struct Bucket {
    /// How many findings had the cause.
    pub findings: usize,
    /// The cause was known before this campaign, from `--known` or `--baseline`.
    pub is_known: bool,
    /// The sentence that describes one of the findings.
    pub title: Option<String>,
    /// The report on the first of the findings.
    pub report: Option<PathBuf>,
}
