//! Formats the last lines of a run, which sum it up.

use super::page::{BOLD, Page, VERDICT_WIDTH, max_width, padded, painted, verdict_style};
use crate::results::{Excuse, Item, ResultSpool, RunInfo, RunTotals, SummaryEntry, Topic};
use crate::text;
use crate::verdict::{Status, Verdict};

/// Formats the count of each verdict, a table if the cases ran on several devices, and the results
/// that need attention. A finished run with one result and no baseline needs none of this.
pub fn closing(spool: &ResultSpool, totals: &RunTotals, run: &RunInfo) -> String {
    let is_plain = !run.unfinished && run.program.is_none();
    if totals.results == 1 && is_plain && spool.entries().all(|entry| entry.change.is_none()) {
        return String::new();
    }

    let mut page = Page::with_headline(&format!("\n{}", describe_counts(totals)));
    if totals.devices.len() > 1 {
        write_device_table(&mut page, spool, totals);
    }
    if let Some(program) = &run.program {
        page.field("program", program.describe());
    }
    for device in &totals.devices {
        if let Some(description) = device.description.as_ref().or(device.open_error.as_ref()) {
            page.field("device", description);
        }
    }
    for change in &run.version_changes {
        page.field("changed", change);
    }
    write_topics(&mut page, totals);
    for gap in &totals.gaps {
        page.field("missing", gap);
    }
    page.into_text()
}

/// Returns a line such as "3 results: 2 pass, 1 diverged (known)".
fn describe_counts(totals: &RunTotals) -> String {
    let mut counts = Vec::new();
    for (&(verdict, excuse), count) in &totals.counts {
        let style = verdict_style(verdict, excuse != Excuse::None);
        let words = format!("{count} {verdict}{}", excuse.suffix());
        counts.push(painted(style, words));
    }
    let results = text::counted(totals.results, "result");
    if totals.results == 0 {
        results
    } else {
        format!("{results}: {}", counts.join(", "))
    }
}

/// Lists the results under each topic, except the known failures.
fn write_topics(page: &mut Page, totals: &RunTotals) {
    for (&topic, listing) in &totals.topics {
        if topic == Topic::Known {
            continue;
        }
        for item in &listing.items {
            page.field(topic.name(), describe_item(item));
        }
        if listing.count > listing.items.len() {
            let hidden = listing.count - listing.items.len();
            page.field(topic.name(), format!("and {hidden} more"));
        }
    }
}

fn describe_item(item: &Item) -> String {
    let mut line = item.case.clone();
    if let Some(device) = &item.device {
        line += &format!(" on {device}");
    }
    line += &format!(": {}", item.description);
    if let Some(report) = &item.report {
        line += &format!("; see {report}");
    }
    if let Some(title) = &item.title {
        line += &format!("\n  {title}");
    }
    line
}

/// The result of one case on one device, in the table that compares devices.
struct TableCell {
    verdict: Verdict,
    is_excused: bool,
}

/// Adds a table with a row for each case that is not clean everywhere, and a column for each
/// device. Generated kernels and repeats of a launch are left out.
fn write_device_table(page: &mut Page, spool: &ResultSpool, totals: &RunTotals) {
    let is_listed = |entry: &SummaryEntry| {
        let is_repeat = entry.in_program.same_as.is_some();
        entry.verdict.status() != Status::Clean && entry.generated.is_none() && !is_repeat
    };
    let rows = totals.table(spool, is_listed, |entry| TableCell {
        verdict: entry.verdict,
        is_excused: Excuse::of(entry) != Excuse::None,
    });
    // There is nothing to compare if each case ran on only one device.
    let each_ran_once = rows
        .iter()
        .all(|row| row.cells.iter().flatten().count() == 1);
    if each_ran_once {
        return;
    }

    let mut ids = Vec::new();
    let mut versions = Vec::new();
    for device in &totals.devices {
        ids.push(device.id.as_deref().unwrap_or(""));
        versions.push(device.version.as_deref().unwrap_or(""));
    }
    let case_width = max_width(rows.iter().map(|row| row.case.as_str()));
    let cell_width = max_width(ids.iter().chain(&versions).copied()).max(VERDICT_WIDTH);

    page.gap();
    for headings in [ids, versions] {
        let cells = headings
            .iter()
            .map(|heading| padded(BOLD, heading, cell_width));
        page.line(&format!(
            "{:case_width$}  {}",
            "",
            text::joined(cells, "  ")
        ));
    }
    for row in rows {
        let case = text::printable(&row.case).replace('\n', " ");
        let cells = row.cells.iter().map(|cell| match cell {
            Some(cell) => {
                let style = verdict_style(cell.verdict, cell.is_excused);
                padded(style, cell.verdict.name(), cell_width)
            }
            None => " ".repeat(cell_width),
        });
        page.line(&format!(
            "{case:case_width$}  {}",
            text::joined(cells, "  ")
        ));
    }
    page.gap();
}
