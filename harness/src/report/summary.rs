//! The JSON summary. Other programs rely on its keys: add to them, and never rename or reinterpret one.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::{As, Map, Same};

use super::{CaseResult, Reproduced, folder};
use crate::fault::{Fault, Rejection};
use crate::verdict::{Agreement, Ground, Status, Verdict, WorkItemMap};
use crate::words;

const FORMAT: u32 = 1;
const MAX_INDICES: usize = 1000;

/// `R` reads or writes a list of [`SummaryEntry`], which need never be in memory as a whole.
#[derive(Serialize, Deserialize)]
pub struct Summary<R> {
    format: u32,
    #[serde(flatten)]
    pub run: Run,
    pub results: R,
}

/// What a summary says beside its results.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// It was interrupted, or is still going.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// Its baseline was the summary of such a run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub baseline_unfinished: bool,
    /// The shards that it holds, of series of which it does not hold all.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub shards: BTreeSet<Part>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub version_changes: BTreeSet<VersionChange>,
    /// What a campaign avoided from the start, so that the next one can.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub known_signatures: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    /// The same in all shards of one run.
    pub series: String,
    pub of: u64,
    pub part: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VersionChange {
    pub device_id: String,
    pub name: String,
    pub from: String,
    pub to: String,
}

impl fmt::Display for VersionChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} went from {} to {}",
            self.device_id, self.name, self.from, self.to
        )
    }
}

/// How a result stands to the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    New,
    Fixed,
    Same,
    Lost,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
pub struct SummaryEntry {
    pub case: String,
    /// The number of a kernel that a campaign made.
    pub generated: Option<u64>,
    pub device: Option<String>,
    pub device_id: Option<String>,
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        with = "As::<Map<Same, Same>>"
    )]
    pub versions: Vec<(String, String)>,
    pub verdict: Verdict,
    /// The verdict is `unsupported` because of a bug in zediff.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal_error: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    /// The verdict of a `[[known]]` that no longer holds.
    pub gone: Option<Verdict>,
    pub change: Option<Change>,
    /// The baseline's verdict, where that differs.
    pub was: Option<Verdict>,
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mismatches: Vec<MismatchEntry>,
    pattern: Option<String>,
    /// The reference and the devices that ran the case, in groups with the same result.
    agreement: Option<Vec<Vec<String>>>,
    /// How the replayed machine code was made.
    recording: Option<String>,
    minimized: Option<MinimizedEntry>,
    pub reproduced: Option<Reproduced>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// The verdict with `-cl-opt-disable`.
    unoptimized: Option<Verdict>,
    pub signature: Option<String>,
    pub report: Option<String>,
    /// Its report could not be written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub report_failed: bool,
    /// A generated kernel that the device could not run or settle.
    #[serde(default, rename = "waste", skip_serializing_if = "std::ops::Not::not")]
    pub is_waste: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct MismatchEntry {
    buffer: String,
    count: usize,
    indices: Vec<u32>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
struct MinimizedEntry {
    groups: [u32; 3],
    group_size: [u32; 3],
    instructions: usize,
    case: Option<String>,
}

impl<R: DeserializeOwned> Summary<R> {
    pub fn read(path: &Path) -> Result<Self, Rejection> {
        let file = File::open(path).map_err(|error| Rejection::unreadable(path, &error, None))?;
        let unfit = |why: String| {
            Fault::new(format!(
                "{} is no summary that this zediff reads: {why}",
                path.display()
            ))
            .remedy("--json writes one")
        };
        let summary: Self = serde_json::from_reader(BufReader::new(file))
            .map_err(|error| unfit(error.to_string()))?;
        if summary.format == FORMAT {
            Ok(summary)
        } else {
            Err(unfit(format!("it has format {}", summary.format)).into())
        }
    }
}

pub fn write_json(sink: &mut dyn Write, run: &Run, results: impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(
        &mut *sink,
        &Summary {
            format: FORMAT,
            run: run.clone(),
            results,
        },
    )?;
    writeln!(sink)
}

impl SummaryEntry {
    /// What it adds to the exit status.
    pub fn status(&self) -> Status {
        let of_verdict = match self.change {
            _ if self.internal_error => Status::Lacking,
            Some(Change::Lost) => Status::Lacking,
            Some(Change::Same) if self.verdict != Verdict::NotRun => Status::Clean,
            _ if self.known || self.is_waste => Status::Clean,
            _ => self.verdict.status(),
        };
        of_verdict.max(if self.report_failed {
            Status::Faulty
        } else {
            Status::Clean
        })
    }

    pub fn not_run(case: &Path, device_id: Option<String>, why: &str) -> Self {
        Self {
            device_id,
            ..Self::of(&CaseResult::new(
                case,
                false,
                Fault::new(why).is(Verdict::NotRun).into(),
            ))
        }
    }

    pub fn of(result: &CaseResult) -> Self {
        let (ruling, finding) = (&result.ruling, result.finding.as_ref());
        let report = result
            .report
            .as_ref()
            .and_then(|report| report.as_ref().ok());
        let faults = ruling.faults.iter().chain(
            result
                .report
                .iter()
                .filter_map(|report| report.as_ref().err()),
        );
        let mismatches = ruling.mismatches.iter().map(|mismatch| MismatchEntry {
            buffer: mismatch.name.clone(),
            count: mismatch.indices.len(),
            indices: mismatch.indices.iter().copied().take(MAX_INDICES).collect(),
        });
        let minimized = finding.and_then(|finding| {
            Some(MinimizedEntry {
                groups: finding.case.launch.groups,
                group_size: finding.case.launch.group_size,
                instructions: finding.minimized.as_ref()?.instructions[1],
                case: report.map(|report| report.join(folder::CASE_FILE).display().to_string()),
            })
        });
        let reproduced = result.reproduced();
        Self {
            case: result.path.display().to_string(),
            device: result
                .device
                .as_ref()
                .map(|device| device.description.clone()),
            device_id: result.device_id().map(str::to_owned),
            generated: None,
            gone: result.gone,
            change: None,
            was: None,
            versions: result
                .device
                .iter()
                .flat_map(|device| device.versions.clone())
                .collect(),
            verdict: ruling.verdict,
            internal_error: ruling.ground == Ground::Internal,
            known: result.known.is_some(),
            message: Some(words::joined(faults, "\n")).filter(|message| !message.is_empty()),
            warnings: ruling.remarks.all_warnings().collect(),
            mismatches: mismatches.collect(),
            pattern: finding
                .and_then(|finding| finding.map.as_ref())
                .map(WorkItemMap::pattern),
            recording: ruling
                .remarks
                .recording
                .as_ref()
                .map(|recording| recording.origin().to_owned()),
            agreement: result.agreement.as_ref().map(Agreement::groups),
            minimized,
            reproduced,
            flaky: reproduced.is_some_and(Reproduced::is_flaky),
            unoptimized: finding.and_then(|finding| finding.unoptimized),
            signature: finding.map(|finding| finding.signature.clone()),
            report: report.map(|report| report.display().to_string()),
            report_failed: matches!(result.report, Some(Err(_))),
            is_waste: false,
        }
    }
}
