//! A campaign's findings, grouped by their signature.

use std::path::PathBuf;

/// The findings with one signature.
#[derive(Clone, Default)]
pub struct Bucket {
    /// How many findings had the signature.
    pub findings: usize,
    /// The signature was known before this campaign, from `--known` or `--baseline`.
    pub is_known: bool,
    /// The report on the first of the findings.
    pub report: Option<PathBuf>,
}
