//! The JSON summary. Other programs rely on its keys: add to them, and never rename or reinterpret one.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{CaseResult, Reproduced, folder};
use crate::fault::{Fault, Rejection};
use crate::verdict::{Agreement, Status, Verdict, WorkItemMap};
use crate::words;

const FORMAT: u32 = 1;
const MAX_INDICES: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    format: u32,
    pub results: Vec<SummaryEntry>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct SummaryEntry {
    pub case: String,
    pub device: Option<String>,
    pub device_id: Option<String>,
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        with = "serde_with::As::<serde_with::Map<serde_with::Same, serde_with::Same>>"
    )]
    pub versions: Vec<(String, String)>,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mismatches: Vec<MismatchEntry>,
    pattern: Option<String>,
    /// The reference and the devices that ran the case, in groups with the same result.
    agreement: Option<Vec<Vec<String>>>,
    /// How the replayed machine code was made.
    recording: Option<String>,
    minimized: Option<MinimizedEntry>,
    reproduced: Option<Reproduced>,
    /// The verdict with `-cl-opt-disable`.
    unoptimized: Option<Verdict>,
    pub signature: Option<String>,
    report: Option<String>,
    /// Its report could not be written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    report_failed: bool,
    /// A generated kernel that the device could not run or settle.
    #[serde(default, rename = "waste", skip_serializing_if = "std::ops::Not::not")]
    pub is_waste: bool,
}

#[derive(Serialize, Deserialize)]
struct MismatchEntry {
    buffer: String,
    count: usize,
    indices: Vec<u32>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct MinimizedEntry {
    groups: [u32; 3],
    group_size: [u32; 3],
    instructions: usize,
    case: Option<String>,
}

impl Default for Summary {
    fn default() -> Self {
        Self { format: FORMAT, results: Vec::new() }
    }
}

impl Summary {
    pub fn read(path: &Path) -> Result<Self, Rejection> {
        let file = File::open(path).map_err(|error| Rejection::unreadable(path, &error, None))?;
        let unfit = |why: String| {
            Fault::new(format!("{} is no summary that this zediff reads: {why}", path.display()))
                .remedy("--json writes one")
        };
        let summary: Self = serde_json::from_reader(BufReader::new(file)).map_err(|error| unfit(error.to_string()))?;
        if summary.format == FORMAT {
            Ok(summary)
        } else {
            Err(unfit(format!("it has format {}", summary.format)).into())
        }
    }

    /// A run in which everything went to waste is never clean.
    pub fn status(&self) -> Status {
        let floor = if self.results.iter().all(|entry| entry.is_waste) { Status::Lacking } else { Status::Clean };
        self.results.iter().map(SummaryEntry::status).fold(floor, Status::max)
    }
}

impl SummaryEntry {
    /// What it adds to the exit status.
    pub fn status(&self) -> Status {
        let of_verdict = if self.known || self.is_waste { Status::Clean } else { self.verdict.status() };
        of_verdict.max(if self.report_failed { Status::Faulty } else { Status::Clean })
    }

    pub fn of(result: &CaseResult) -> Self {
        let (ruling, finding) = (&result.ruling, result.finding.as_ref());
        let report = result.report.as_ref().and_then(|report| report.as_ref().ok());
        let faults = ruling.faults.iter().chain(result.report.iter().filter_map(|report| report.as_ref().err()));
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
        let lone_failure = ruling.remarks.lone_failure.as_ref().map(|_| Reproduced { runs: 2, failed: 1 });
        Self {
            case: result.path.display().to_string(),
            device: result.device.as_ref().map(|device| device.description.clone()),
            device_id: result.device.as_ref().map(|device| &device.id).or(result.wanted_device.as_ref()).cloned(),
            versions: result.device.iter().flat_map(|device| device.versions.clone()).collect(),
            verdict: ruling.verdict,
            known: result.known.is_some(),
            message: Some(words::joined(faults, "\n")).filter(|message| !message.is_empty()),
            warnings: ruling.remarks.all_warnings().collect(),
            mismatches: mismatches.collect(),
            pattern: finding.and_then(|finding| finding.map.as_ref()).map(WorkItemMap::pattern),
            recording: ruling.remarks.recording.as_ref().map(|recording| recording.origin().to_owned()),
            agreement: result.agreement.as_ref().map(Agreement::groups),
            minimized,
            reproduced: finding.and_then(|finding| finding.reproduced).or(lone_failure),
            unoptimized: finding.and_then(|finding| finding.unoptimized),
            signature: finding.map(|finding| finding.signature.clone()),
            report: report.map(|report| report.display().to_string()),
            report_failed: matches!(result.report, Some(Err(_))),
            is_waste: false,
        }
    }
}
