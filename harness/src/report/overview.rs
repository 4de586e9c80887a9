//! Sums a run up for people who did not watch it, either as one HTML page that needs no network or
//! as Markdown for the summary of a CI job.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;

use super::{folder, template};
use crate::results::{CulpritEntry, Item, ResultSpool, RunInfo, RunTotals, SummaryEntry, Topic};
use crate::verdict::Status;

/// The result of one case on one device, in the HTML page's table.
#[derive(Serialize)]
struct TableCell {
    description: String,
    css_class: &'static str,
    topics: Vec<Topic>,
    message: Option<String>,
    title: Option<String>,
    group: Option<String>,
}

/// The findings with one cause.
#[derive(Default, Serialize)]
struct FindingGroup {
    name: String,
    is_new: bool,
    findings: Vec<EmbeddedFinding>,
}

/// A finding, with those files of its report that can still be read.
#[derive(Serialize)]
struct EmbeddedFinding {
    item: Item,
    message: Option<String>,
    culprit: Option<CulpritEntry>,
    workaround: Option<String>,
    diff_svg_base64: Option<String>,
    images_svg_base64: Option<String>,
    report_text: Option<String>,
    issue: Option<String>,
}

pub fn markdown(totals: &RunTotals, run: &RunInfo) -> io::Result<String> {
    let context = context! { run => run_context(totals, run) };
    template::render("overview.md", context).map_err(io::Error::other)
}

pub fn html(spool: &ResultSpool, totals: &RunTotals, run: &RunInfo) -> io::Result<String> {
    // A campaign has too many kernels to list, so a generated one gets a row only if it failed.
    let is_listed = |entry: &SummaryEntry| {
        entry.generated.is_none() || entry.verdict.status() > Status::Incomplete
    };
    let rows = totals.table(spool, is_listed, TableCell::of);

    let groups = group_by_cause(spool, totals);
    let names = groups.iter().map(|group| group.name.as_str());
    let group_numbers: BTreeMap<&str, usize> = names.zip(1..).collect();

    let context = context! {
        run => run_context(totals, run),
        group_numbers => Value::from(Serde(group_numbers)),
        rows => Value::from(Serde(rows)),
        groups => Value::from(Serde(&groups)),
    };
    template::render("overview.html", context).map_err(io::Error::other)
}

/// Collects what both templates say about the run as a whole.
fn run_context(totals: &RunTotals, run: &RunInfo) -> Value {
    let version_changes: Vec<String> = run
        .version_changes
        .iter()
        .map(ToString::to_string)
        .collect();
    context! {
        version_changes,
        headline => totals.headline(),
        css_class => css_class(totals.status),
        results => totals.results,
        gaps => totals.gaps.clone(),
        devices => Value::from(Serde(&totals.devices)),
        topics => Value::from(Serde(Vec::from_iter(&totals.topics))),
    }
}

/// Groups the findings by cause. New groups come first, and within a group so do the findings
/// that have a report.
fn group_by_cause(spool: &ResultSpool, totals: &RunTotals) -> Vec<FindingGroup> {
    let mut groups = BTreeMap::<String, FindingGroup>::new();
    for entry in spool.entries() {
        let Some(name) = entry.group() else {
            continue;
        };
        let group = groups.entry(name.clone()).or_default();
        group.name = name;
        group.is_new |= Topic::all_of(&entry).any(|topic| topic == Topic::New);
        group.findings.push(EmbeddedFinding::of(entry, totals));
    }

    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| !group.is_new);
    for group in &mut groups {
        let findings = &mut group.findings;
        findings.sort_by_key(|finding| finding.report_text.is_none());
    }
    groups
}

impl TableCell {
    fn of(entry: &SummaryEntry) -> Self {
        let is_excused = entry.status() != entry.verdict.status();
        let css_class = if is_excused {
            "excused"
        } else {
            css_class(entry.status())
        };
        Self {
            description: Item::of(entry).description,
            css_class,
            topics: Topic::all_of(entry).collect(),
            message: entry.message.clone(),
            title: entry.title.clone(),
            group: entry.group(),
        }
    }
}

impl EmbeddedFinding {
    fn of(entry: SummaryEntry, totals: &RunTotals) -> Self {
        let read = |name| {
            let report = Path::new(entry.report.as_ref()?);
            fs::read_to_string(report.join(name)).ok()
        };
        let device = totals
            .column_of(&entry)
            .map(|column| &totals.devices[column]);
        let workaround = entry.culprit.as_ref().and_then(CulpritEntry::workaround);
        Self {
            item: Item {
                device: device.and_then(|device| device.name.clone()),
                ..Item::of(&entry)
            },
            workaround: workaround.map(ToString::to_string),
            diff_svg_base64: read(folder::DIFF_FILE).map(|svg| BASE64_STANDARD.encode(svg)),
            images_svg_base64: read(folder::IMAGES_FILE).map(|svg| BASE64_STANDARD.encode(svg)),
            report_text: read(folder::TEXT_FILE),
            issue: read(folder::ISSUE_FILE),
            message: entry.message,
            culprit: entry.culprit,
        }
    }
}

/// Returns the class that gives this status its colour on the HTML page.
fn css_class(status: Status) -> &'static str {
    match status {
        Status::Clean => "good",
        Status::Finding => "bad",
        Status::UserError | Status::Incomplete => "doubtful",
    }
}
