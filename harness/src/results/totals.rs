//! What a run adds up to: its counts, the results that need attention, and its exit status.
//! Every overview of a run is made from this.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Excuse, Item, ProgramInfo, ResultSpool, RunInfo, SummaryEntry, Topic};
use crate::verdict::{Status, Verdict};

/// The most results that are listed under one topic. The summary and the HTML table have the rest.
const MAX_ITEMS: usize = 200;
const PROGRAM_FAILED: &str = "the program failed";

pub struct RunTotals {
    /// The number of results.
    pub results: usize,
    pub counts: BTreeMap<(Verdict, Excuse), usize>,
    pub devices: Vec<DeviceTotals>,
    pub topics: BTreeMap<Topic, Listing>,
    /// What is missing from the run as a whole, such as a shard.
    pub gaps: Vec<String>,
    pub status: Status,
    has_failed_program: bool,
}

/// The results on one device, which are one column of an overview's table.
#[derive(Default, Serialize)]
pub struct DeviceTotals {
    /// This is `None` for the reference alone, and where no device would take the case.
    pub id: Option<String>,
    /// The id, and the compiler if another device of the run has that id too.
    pub name: Option<String>,
    pub description: Option<String>,
    /// The name and version of the device's compiler.
    pub version: Option<String>,
    /// Why the device could not be opened.
    pub open_error: Option<String>,
    pub counts: BTreeMap<Verdict, usize>,
}

/// The results under one topic.
#[derive(Default, Serialize)]
pub struct Listing {
    pub count: usize,
    /// The first [`MAX_ITEMS`] of them.
    pub items: Vec<Item>,
}

/// A case, and its result on each of the devices.
#[derive(Serialize)]
pub struct Row<T> {
    pub case: String,
    pub cells: Vec<Option<T>>,
}

impl RunTotals {
    /// `gaps` names what is missing from the run in ways that its results do not show.
    pub fn of(spool: &ResultSpool, run: &RunInfo, gaps: &[String]) -> Self {
        let mut totals = Self {
            results: 0,
            counts: BTreeMap::new(),
            devices: Vec::new(),
            topics: BTreeMap::new(),
            gaps: gaps.to_vec(),
            status: Status::Clean,
            has_failed_program: run.program.as_ref().is_some_and(ProgramInfo::has_failed),
        };
        let mut has_run = false;
        let mut all_are_declared = true;
        for entry in spool.entries() {
            totals.add(&entry);
            has_run |= matches!(entry.verdict.status(), Status::Clean | Status::Finding)
                && entry.verdict != Verdict::FrontendCrashed;
            all_are_declared &= entry.known && entry.change.is_none();
        }

        totals.name_devices();

        let may_run_nothing = if totals.results == 0 {
            // A run with more shards than cases leaves some of the shards empty.
            !run.shards.is_empty()
        } else {
            all_are_declared
        };
        if let Some(program) = &run.program {
            totals.add_program(program, run);
        } else if !has_run && !may_run_nothing && totals.status <= Status::Incomplete {
            totals.gaps.push("nothing ran".to_owned());
        }
        if run.unfinished {
            totals.gaps.push("the run did not finish".to_owned());
        }
        if !totals.gaps.is_empty() {
            totals.status = totals.status.max(Status::Incomplete);
        }
        totals
    }

    /// Names each device by its id, and adds its compiler if the id alone does not tell it apart.
    fn name_devices(&mut self) {
        let ids = Vec::from_iter(self.devices.iter().map(|device| device.id.clone()));
        for device in &mut self.devices {
            let is_shared = ids.iter().filter(|id| **id == device.id).count() > 1;
            device.name = match (&device.id, &device.version) {
                (Some(id), Some(compiler)) if is_shared => Some(format!("{id} with {compiler}")),
                (id, _) => id.clone(),
            };
        }
        for item in self
            .topics
            .values_mut()
            .flat_map(|listing| &mut listing.items)
        {
            item.device.clone_from(&self.devices[item.column].name);
        }
    }

    fn add_program(&mut self, program: &ProgramInfo, run: &RunInfo) {
        if program.has_failed() {
            self.status = self.status.max(Status::UserError);
        }
        if program.fell_back {
            let gap = "the program opened Level Zero, and then fell back to OpenCL";
            self.gaps.push(gap.to_owned());
        }
        // A program with fewer launches than shards leaves some of the shards empty.
        let is_empty_shard = !run.shards.is_empty() && self.results == 0 && program.launches > 0;
        let only_saves = self.results == 0 && program.saved > 0;
        if program.launches == 0 {
            let gap = "the program launched no kernel through OpenCL or Level Zero";
            self.gaps.push(gap.to_owned());
        } else if program.checked == 0 && !only_saves && !is_empty_shard {
            self.gaps.push("no launch was checked".to_owned());
        }
    }

    fn add(&mut self, entry: &SummaryEntry) {
        self.results += 1;
        self.status = self.status.max(entry.status());
        *self
            .counts
            .entry((entry.verdict, Excuse::of(entry)))
            .or_default() += 1;

        let column = self.column_of(entry).unwrap_or(self.devices.len());
        if column == self.devices.len() {
            self.devices.push(DeviceTotals {
                id: entry.device_id.clone(),
                ..DeviceTotals::default()
            });
        }
        self.devices[column].add(entry);

        for topic in Topic::all_of(entry) {
            let listing = self.topics.entry(topic).or_default();
            listing.count += 1;
            if listing.count <= MAX_ITEMS {
                listing.items.push(Item {
                    column,
                    ..Item::of(entry)
                });
            }
        }
    }

    /// Returns the index in `devices` of the device that gave this result.
    pub fn column_of(&self, entry: &SummaryEntry) -> Option<usize> {
        self.devices.iter().position(|device| device.gave(entry))
    }

    /// Makes a row for each case that has a result which `is_wanted`.
    pub fn table<T>(
        &self,
        spool: &ResultSpool,
        is_wanted: impl Fn(&SummaryEntry) -> bool,
        make_cell: impl Fn(&SummaryEntry) -> T,
    ) -> Vec<Row<T>> {
        let mut rows = Vec::new();
        let mut row_of_case = HashMap::new();
        for entry in spool.entries().filter(is_wanted) {
            if !row_of_case.contains_key(&entry.case) {
                row_of_case.insert(entry.case.clone(), rows.len());
                rows.push(Row {
                    case: entry.case,
                    cells: self.devices.iter().map(|_| None).collect(),
                });
            }
        }
        for entry in spool.entries() {
            if let Some(&row) = row_of_case.get(&entry.case)
                && let Some(column) = self.column_of(&entry)
            {
                rows[row].cells[column] = Some(make_cell(&entry));
            }
        }
        rows
    }

    /// Lists what is wrong with the run as a whole, and not with any result.
    pub fn errors(&self) -> Vec<String> {
        let mut errors = self.gaps.clone();
        if self.has_failed_program {
            errors.push(PROGRAM_FAILED.to_owned());
        }
        errors
    }

    /// Sums the run up in a few words, such as "2 new, 1 fixed".
    pub fn headline(&self) -> String {
        let mut parts = Vec::new();
        for (&topic, listing) in &self.topics {
            if topic != Topic::Known {
                parts.push(format!("{} {}", listing.count, topic.name()));
            }
        }
        if self.has_failed_program {
            parts.push(PROGRAM_FAILED.to_owned());
        }
        if self.status == Status::Incomplete || !self.gaps.is_empty() {
            parts.push("not everything ran".to_owned());
        }

        if !parts.is_empty() {
            parts.join(", ")
        } else if self.status == Status::Clean {
            "nothing new".to_owned()
        } else {
            "a report is missing".to_owned()
        }
    }
}

impl DeviceTotals {
    /// Whether this device gave the result. Two devices with one id differ in their descriptions.
    fn gave(&self, entry: &SummaryEntry) -> bool {
        let descriptions_match = match (&self.description, &entry.device) {
            (Some(own), Some(other)) => own == other,
            _ => true,
        };
        self.id == entry.device_id && descriptions_match
    }

    fn add(&mut self, entry: &SummaryEntry) {
        if self.description.is_none() {
            self.description = entry.device.clone();
            self.version = entry
                .versions
                .first()
                .map(|(name, version)| format!("{name} {version}"));
        }
        let was_not_opened = entry.device.is_none()
            && entry.device_id.is_some()
            && entry.verdict == Verdict::Unsupported;
        if was_not_opened && !entry.internal_error {
            self.open_error = entry.message.clone();
        }
        *self.counts.entry(entry.verdict).or_default() += 1;
    }
}
