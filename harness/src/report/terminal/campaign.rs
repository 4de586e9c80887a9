//! Formats the lines that follow the totals of a campaign, or of merged summaries.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::page::Page;
use crate::results::{Bucket, CampaignCounts};
use crate::signature::Cause;
use crate::text;

/// How many counts of productions stand on one line.
const COUNTS_IN_LINE: usize = 4;

/// Formats what only the campaign itself knows. `last_skip_reason` says what stopped the last of
/// the kernels that could not run, and `retired` has the cases that were no longer mutated.
pub fn campaign_progress(
    kernels: u64,
    elapsed: Duration,
    last_skip_reason: Option<&str>,
    retired: &[PathBuf],
) -> String {
    let mut page = Page::default();
    let seconds = elapsed.as_secs_f64();
    let rate = kernels as f64 / seconds;
    page.field(
        "rate",
        format!("{rate:.1} kernels a second, for {seconds:.0} s"),
    );
    if let Some(reason) = last_skip_reason {
        page.field("not run", reason);
    }
    for path in retired {
        page.field("given up", path.display());
    }
    page.into_text()
}

/// Formats what a campaign has produced and wasted. The count of each production is a detail.
pub fn campaign_counts(counts: &CampaignCounts, has_details: bool) -> String {
    let mut page = Page::default();
    let mut produced = format!(
        "{} of {} instructions on average, and {} of inputs",
        text::counted(counts.kernels, "kernel"),
        counts.instructions / counts.kernels.max(1),
        text::counted(counts.launches, "set")
    );
    if has_details {
        let entries = counts.produced.iter();
        let entries = Vec::from_iter(entries.map(|(name, kernels)| format!("{name} {kernels}")));
        for line in entries.chunks(COUNTS_IN_LINE) {
            produced += &format!("\n{}", line.join(", "));
        }
    }
    page.field("produced", produced);

    let waste = &counts.wasted;
    let mut wasted = Vec::new();
    for (count, kind) in [
        (waste.unsupported, "unsupported result"),
        (waste.inconclusive, "inconclusive result"),
        (counts.repeated_findings(), "repeated finding"),
        (waste.dropped_mutants, "dropped mutant"),
        (waste.taken_back, "avoided production"),
    ] {
        if count > 0 {
            wasted.push(text::counted(count, kind));
        }
    }
    if !wasted.is_empty() {
        page.field("wasted", wasted.join(", "));
    }
    page.into_text()
}

/// Formats an entry for each cause.
pub fn causes(buckets: &BTreeMap<Cause, Bucket>) -> String {
    let mut page = Page::default();
    for (cause, bucket) in buckets {
        let mut line = String::new();
        if let Some(title) = &bucket.title {
            line += &format!("{title}\n");
        }
        line += &format!("{cause}, {}", text::counted(bucket.findings, "time"));
        if let Some(report) = &bucket.report {
            line += &format!(": {report}");
        }
        let label = if bucket.is_known { "known" } else { "found" };
        page.field(label, line);
    }
    page.into_text()
}
