//! The last lines of a run.

use std::collections::BTreeMap;
use std::time::Duration;

use super::page::{BOLD, Page, VERDICT_WIDTH, padded, painted, style_of};
use crate::results::{Bucket, ResultSpool, RunInfo, SummaryEntry};
use crate::results::{Excuse, RunTotals, Topic};
use crate::text;
use crate::verdict::Status;

/// The counts, a table where cases ran on several devices, and the news. One result with no past speaks for itself.
pub fn closing(spool: &ResultSpool, totals: &RunTotals, run: &RunInfo) -> String {
    if totals.results == 1 && !run.unfinished && spool.entries().all(|entry| entry.change.is_none())
    {
        return String::new();
    }
    let counts = totals.counts.iter().map(|(&(verdict, excuse), count)| {
        painted(
            style_of(verdict, excuse != Excuse::None),
            format!("{count} {verdict}{}", excuse.suffix()),
        )
    });
    let colon = if totals.results == 0 { "" } else { ": " };
    let mut page = Page(format!(
        "\n{}{colon}{}\n",
        text::counted(totals.results, "result"),
        text::joined(counts, ", ")
    ));
    if totals.devices.len() > 1 {
        page.comparison(spool, totals);
    }
    let described = totals
        .devices
        .iter()
        .filter_map(|device| device.description.as_ref().or(device.open_error.as_ref()));
    described.for_each(|device| page.field("device", device));
    run.version_changes
        .iter()
        .for_each(|change| page.field("changed", change));
    for (topic, listing) in totals
        .topics
        .iter()
        .filter(|(topic, _)| **topic != Topic::Known)
    {
        for item in &listing.items {
            let device = item
                .device_id
                .as_ref()
                .map(|id| format!(" on {id}"))
                .unwrap_or_default();
            let report = item
                .report
                .as_ref()
                .map(|report| format!("; see {report}"))
                .unwrap_or_default();
            page.field(
                topic.name(),
                format!("{}{device}: {}{report}", item.case, item.description),
            );
        }
        if listing.count > listing.items.len() {
            page.field(
                topic.name(),
                format!("and {} more", listing.count - listing.items.len()),
            );
        }
    }
    totals
        .gaps
        .iter()
        .for_each(|gap| page.field("missing", gap));
    page.0
}

/// What `zediff fuzz` adds. `obstacle` is why the last kernel that could not run did not.
pub fn campaign(
    causes: &BTreeMap<crate::signature::Signature, Bucket>,
    kernels: u64,
    time: Duration,
    obstacle: Option<&str>,
) -> String {
    let (mut page, seconds) = (Page::default(), time.as_secs_f64());
    page.field(
        "rate",
        format!(
            "{:.1} kernels a second, for {seconds:.0} s",
            kernels as f64 / seconds
        ),
    );
    obstacle.iter().for_each(|why| page.field("not run", why));
    for (signature, cause) in causes.iter().filter(|(_, cause)| cause.findings > 0) {
        let report = cause
            .report
            .as_ref()
            .map(|report| format!(": {}", report.display()))
            .unwrap_or_default();
        let times = text::counted(cause.findings, "time");
        page.field(
            if cause.is_known { "known" } else { "found" },
            format!("{signature}, {times}{report}"),
        );
    }
    page.0
}

impl Page {
    /// A row for each case that is not clean everywhere, and a column for each device.
    fn comparison(&mut self, spool: &ResultSpool, totals: &RunTotals) {
        let is_telling = |entry: &SummaryEntry| {
            entry.verdict.status() != Status::Clean && entry.generated.is_none()
        };
        let rows = totals.table(spool, is_telling, |entry| {
            (entry.verdict, Excuse::of(entry) != Excuse::None)
        });
        if rows
            .iter()
            .all(|row| row.cells.iter().flatten().count() == 1)
        {
            return;
        }
        let headings: Vec<_> = totals
            .devices
            .iter()
            .map(|it| [&it.id, &it.version].map(|text| text.as_deref().unwrap_or("")))
            .collect();
        let first = rows
            .iter()
            .map(|row| row.case.chars().count())
            .fold(0, usize::max);
        let width = headings
            .iter()
            .flatten()
            .map(|text| text.chars().count())
            .fold(VERDICT_WIDTH, usize::max);
        self.gap();
        for line in 0..2 {
            let cells = headings
                .iter()
                .map(|heading| padded(BOLD, heading[line], width));
            self.line(1, &format!("{:first$}  {}", "", text::joined(cells, "  ")));
        }
        for row in rows {
            let cells = row.cells.iter().map(|cell| match *cell {
                Some((verdict, is_excused)) => {
                    padded(style_of(verdict, is_excused), verdict.name(), width)
                }
                None => " ".repeat(width),
            });
            let case = text::printable(&row.case).replace('\n', " ");
            self.line(1, &format!("{case:first$}  {}", text::joined(cells, "  ")));
        }
        self.gap();
    }
}
