//! Findings, grouped by their cause.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Change, SummaryEntry};
use crate::signature::Cause;
use crate::verdict::Status;

/// The findings with one cause.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bucket {
    /// How many findings had the cause.
    pub findings: usize,
    /// The cause was known before this run, from `--known` or `--baseline`.
    #[serde(rename = "known", skip_serializing_if = "std::ops::Not::not")]
    pub is_known: bool,
    /// The sentence that describes one of the findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The report on one of the findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl Bucket {
    /// Groups the findings that have a signature. Each group gets the report on its smallest case.
    pub fn group<'a>(entries: impl IntoIterator<Item = &'a SummaryEntry>) -> BTreeMap<Cause, Self> {
        let mut findings = Vec::from_iter(entries);
        findings.retain(|entry| entry.verdict.status() == Status::Finding);
        findings.sort_by_key(|entry| entry.shrunk_instructions().unwrap_or(usize::MAX));

        let mut buckets = BTreeMap::<Cause, Self>::new();
        for entry in findings {
            let Some(bug) = entry.bug() else { continue };
            let bucket = buckets.entry(bug.group()).or_default();
            bucket.findings += 1;
            bucket.is_known |= entry.known || entry.change == Some(Change::Same);
            if bucket.report.is_none() {
                bucket.title.clone_from(&entry.title);
                bucket.report.clone_from(&entry.report);
            }
        }
        buckets
    }
}
