//! A run for people who did not watch it: one HTML page that needs no network, and Markdown for a CI job's summary.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;

use super::{folder, template};
use crate::results::{Item, Topic};
use crate::results::{ResultSpool, RunInfo, RunTotals, SummaryEntry};
use crate::verdict::Status;

#[derive(Serialize)]
struct Cell {
    story: String,
    tone: &'static str,
    topics: Vec<Topic>,
    message: Option<String>,
}

/// The findings with one signature.
#[derive(Default, Serialize)]
struct Cause {
    is_new: bool,
    findings: Vec<Finding>,
}

/// With the files of its report, if they are still there.
#[derive(Serialize)]
struct Finding {
    item: Item,
    message: Option<String>,
    /// In Base64.
    picture: Option<String>,
    story: Option<String>,
    issue: Option<String>,
}

impl Finding {
    fn of(entry: SummaryEntry) -> Self {
        let read = |name| fs::read_to_string(Path::new(entry.report.as_ref()?).join(name)).ok();
        Self {
            item: Item::of(&entry),
            picture: read(folder::PICTURE_FILE).map(|svg| BASE64_STANDARD.encode(svg)),
            story: read(folder::STORY_FILE),
            issue: read(folder::ISSUE_FILE),
            message: entry.message,
        }
    }
}

fn tone(status: Status) -> &'static str {
    match status {
        Status::Clean => "good",
        Status::Finding => "bad",
        Status::UserError | Status::Incomplete => "doubtful",
    }
}

fn outline(totals: &RunTotals, run: &RunInfo) -> Value {
    context! {
        headline => totals.headline(),
        tone => tone(totals.status),
        results => totals.results,
        gaps => totals.gaps.clone(),
        devices => Value::from(Serde(&totals.devices)),
        news => Value::from(Serde(Vec::from_iter(&totals.topics))),
        changes => run.version_changes.iter().map(ToString::to_string).collect::<Vec<_>>(),
    }
}

pub fn markdown(totals: &RunTotals, run: &RunInfo) -> io::Result<String> {
    template::render("overview.md", context! { run => outline(totals, run) })
        .map_err(io::Error::other)
}

pub fn html(spool: &ResultSpool, totals: &RunTotals, run: &RunInfo) -> io::Result<String> {
    let cell = |entry: &SummaryEntry| Cell {
        story: Item::of(entry).description,
        tone: if entry.status() == entry.verdict.status() {
            tone(entry.status())
        } else {
            "excused"
        },
        topics: Topic::all_of(entry).collect(),
        message: entry.message.clone(),
    };
    let is_listed = |entry: &SummaryEntry| {
        entry.generated.is_none() || entry.verdict.status() > Status::Incomplete
    };
    let rows = totals.table(spool, is_listed, cell);

    let mut causes = BTreeMap::<_, Cause>::new();
    for entry in spool
        .entries()
        .filter(|entry| entry.verdict.status() == Status::Finding)
    {
        let unreduced = || format!("{}, not reduced", entry.verdict);
        let cause = causes
            .entry(
                entry
                    .signature
                    .as_ref()
                    .map_or_else(unreduced, ToString::to_string),
            )
            .or_default();
        cause.is_new |= Topic::all_of(&entry).any(|topic| topic == Topic::New);
        cause.findings.push(Finding::of(entry));
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(_, cause)| !cause.is_new);
    causes.iter_mut().for_each(|(_, cause)| {
        cause
            .findings
            .sort_by_key(|finding| finding.story.is_none())
    });
    let (rows, causes) = (Value::from(Serde(rows)), Value::from(Serde(causes)));
    template::render(
        "overview.html",
        context! { run => outline(totals, run), rows, causes },
    )
    .map_err(io::Error::other)
}
