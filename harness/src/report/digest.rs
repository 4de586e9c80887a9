//! What a run comes to: its counts, its news and its exit status. Every overview of a run is made from this.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Change, Ledger, Reproduced, Run, SummaryEntry};
use crate::verdict::{Status, Verdict};
use crate::words;

/// Of each topic. The summary and the page's table have the rest.
const MAX_ITEMS: usize = 200;

pub struct Digest {
    pub results: usize,
    pub counts: BTreeMap<(Verdict, Excuse), usize>,
    pub devices: Vec<Column>,
    pub news: BTreeMap<Topic, Listing>,
    /// What is missing from the run as a whole.
    pub gaps: Vec<String>,
    pub status: Status,
}

/// Why a verdict other than `pass` counts for nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    None,
    Known,
    AsBefore,
}

#[derive(Serialize)]
pub struct Column {
    /// Missing for the reference alone, and where no device would take the case.
    pub id: Option<String>,
    pub description: Option<String>,
    /// Of its compiler.
    pub version: Option<String>,
    /// Why it could not be opened.
    pub obstacle: Option<String>,
    pub counts: BTreeMap<Verdict, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    New,
    /// A bug in zediff.
    Error,
    Lost,
    Fixed,
    Flaky,
    Gone,
    Known,
}

#[derive(Default, Serialize)]
pub struct Listing {
    pub count: usize,
    pub items: Vec<Item>,
}

#[derive(Serialize)]
pub struct Item {
    pub case: String,
    pub device_id: Option<String>,
    /// The verdict, and how it came to be news. It holds no text of the user's.
    pub story: String,
    pub report: Option<String>,
}

/// A case, and its result on each of the devices.
#[derive(Serialize)]
pub struct Row<T> {
    pub case: String,
    pub cells: Vec<Option<T>>,
}

impl Topic {
    pub fn name(self) -> &'static str {
        ["new", "error", "lost", "fixed", "flaky", "gone", "known"][self as usize]
    }

    pub fn all_of(entry: &SummaryEntry) -> impl Iterator<Item = Self> + use<> {
        let is_trouble = entry.verdict.status() > Status::Lacking && !entry.is_waste;
        let is_new = is_trouble
            && entry
                .change
                .map_or(!entry.known, |change| change == Change::New);
        // A campaign meets one fault many times, and reports the first.
        let is_repeat =
            entry.generated.is_some() && entry.signature.is_some() && entry.report.is_none();
        let topics = [
            (Self::New, is_new && !is_repeat),
            (Self::Error, entry.internal_error),
            (Self::Lost, entry.change == Some(Change::Lost)),
            (Self::Fixed, entry.change == Some(Change::Fixed)),
            (Self::Flaky, entry.flaky),
            (Self::Gone, entry.gone.is_some()),
            (Self::Known, is_trouble && Excuse::of(entry) != Excuse::None),
        ];
        topics
            .into_iter()
            .filter_map(|(topic, applies)| applies.then_some(topic))
    }
}

impl Excuse {
    pub fn of(entry: &SummaryEntry) -> Self {
        match entry.change {
            _ if entry.internal_error => Self::None,
            _ if entry.known => Self::Known,
            Some(Change::Same) if entry.status() != entry.verdict.status() => Self::AsBefore,
            _ => Self::None,
        }
    }

    /// To follow a verdict.
    pub fn suffix(self) -> &'static str {
        ["", " (known)", " (as before)"][self as usize]
    }
}

impl Item {
    pub fn of(entry: &SummaryEntry) -> Self {
        let rate = |Reproduced { runs, failed }| format!("failed in {failed} of {runs} runs");
        let parts = [
            Some(format!("{}{}", entry.verdict, Excuse::of(entry).suffix())),
            entry
                .internal_error
                .then(|| "because of an internal error in zediff".to_owned()),
            entry.was.map(|was| format!("was {was}")),
            entry
                .gone
                .map(|gone| format!("no longer {gone}, as its [[known]] says")),
            entry.reproduced.filter(|_| entry.flaky).map(rate),
        ];
        let story = words::joined(parts.into_iter().flatten(), ", ");
        Self {
            case: entry.case.clone(),
            device_id: entry.device_id.clone(),
            story,
            report: entry.report.clone(),
        }
    }
}

impl Column {
    fn holds(&self, entry: &SummaryEntry) -> bool {
        self.id == entry.device_id
            && self
                .description
                .as_ref()
                .zip(entry.device.as_ref())
                .is_none_or(|(own, other)| own == other)
    }
}

impl Digest {
    /// `gaps` are those that the results do not show.
    pub fn of(ledger: &Ledger, run: &Run, gaps: &[String]) -> Self {
        let (results, counts, devices, news) = Default::default();
        let mut digest = Self {
            results,
            counts,
            devices,
            news,
            gaps: gaps.to_vec(),
            status: Status::Clean,
        };
        let (mut has_run, mut all_are_declared) = (false, true);
        for entry in ledger.entries() {
            digest.count(&entry);
            has_run |= matches!(entry.verdict.status(), Status::Clean | Status::Finding)
                && entry.verdict != Verdict::FrontendCrashed;
            all_are_declared &= entry.known && entry.change.is_none();
        }
        // A run with more shards than cases leaves some of them empty.
        let needs_no_run = if digest.results == 0 {
            !run.shards.is_empty()
        } else {
            all_are_declared
        };
        if !has_run && !needs_no_run && digest.status <= Status::Lacking {
            digest.gaps.push("nothing ran".to_owned());
        }
        digest.gaps.extend(
            run.unfinished
                .then(|| "the run did not come to its end".to_owned()),
        );
        if !digest.gaps.is_empty() {
            digest.status = digest.status.max(Status::Lacking);
        }
        digest
    }

    fn count(&mut self, entry: &SummaryEntry) {
        self.results += 1;
        self.status = self.status.max(entry.status());
        *self
            .counts
            .entry((entry.verdict, Excuse::of(entry)))
            .or_default() += 1;
        let index = self.column_of(entry).unwrap_or_else(|| {
            let (description, version, obstacle, counts) = Default::default();
            self.devices.push(Column {
                id: entry.device_id.clone(),
                description,
                version,
                obstacle,
                counts,
            });
            self.devices.len() - 1
        });
        let column = &mut self.devices[index];
        if column.description.is_none() {
            column.description = entry.device.clone();
            column.version = entry
                .versions
                .first()
                .map(|(name, version)| format!("{name} {version}"));
        }
        let is_unopened = entry.device.is_none()
            && entry.device_id.is_some()
            && entry.verdict == Verdict::Unsupported;
        if is_unopened && !entry.internal_error {
            column.obstacle = entry.message.clone();
        }
        *column.counts.entry(entry.verdict).or_default() += 1;
        for topic in Topic::all_of(entry) {
            let listing = self.news.entry(topic).or_default();
            listing.count += 1;
            listing
                .items
                .extend((listing.count <= MAX_ITEMS).then(|| Item::of(entry)));
        }
    }

    pub fn column_of(&self, entry: &SummaryEntry) -> Option<usize> {
        self.devices.iter().position(|column| column.holds(entry))
    }

    /// The cases that have a result which `is_wanted`.
    pub fn table<T>(
        &self,
        ledger: &Ledger,
        is_wanted: impl Fn(&SummaryEntry) -> bool,
        cell: impl Fn(&SummaryEntry) -> T,
    ) -> Vec<Row<T>> {
        let (mut rows, mut places) = (Vec::new(), HashMap::new());
        for SummaryEntry { case, .. } in ledger.entries().filter(is_wanted) {
            places.entry(case.clone()).or_insert_with(|| {
                rows.push(Row {
                    case,
                    cells: self.devices.iter().map(|_| None).collect(),
                });
                rows.len() - 1
            });
        }
        for entry in ledger.entries() {
            if let Some((&row, column)) = places.get(&entry.case).zip(self.column_of(&entry)) {
                rows[row].cells[column] = Some(cell(&entry));
            }
        }
        rows
    }

    /// The morning's answer, in a few words.
    pub fn headline(&self) -> String {
        let news = self
            .news
            .iter()
            .filter(|(topic, _)| **topic != Topic::Known);
        let news = news.map(|(topic, listing)| format!("{} {}", listing.count, topic.name()));
        let lack = (self.status == Status::Lacking || !self.gaps.is_empty())
            .then(|| "not everything ran".to_owned());
        match words::joined(news.chain(lack), ", ") {
            text if !text.is_empty() => text,
            _ if self.status == Status::Clean => "nothing new".to_owned(),
            _ => "a report is missing".to_owned(),
        }
    }
}
