//! The JSON summary. Other programs rely on its keys, so keys may be added, but never renamed or
//! given another meaning.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::{As, Map, Same};
use zediff_reference::Outcome;

use super::{
    CASE_FILE, CampaignCounts, CaseResult, CompilerCheck, CulpritEntry, Finding, InProgram,
    ProgramInfo, Reproduced,
};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::oracle::{Agreement, DecidedBy, Evidence, Mismatch, WorkItemMap};
use crate::signature::{Bug, Cause, Signature, Trigger};
use crate::text;
use crate::verdict::{Status, Verdict};

const FORMAT: u32 = 1;
/// The most indices of wrong elements that are listed for one buffer.
const MAX_INDICES: usize = 1000;
const MAX_PRINTED_CHARS: usize = 64 << 10;

/// `R` reads or writes a list of [`SummaryEntry`], which need never be in memory as a whole.
#[derive(Serialize, Deserialize)]
pub struct Summary<R> {
    format: u32,
    #[serde(flatten)]
    pub run: RunInfo,
    pub results: R,
}

/// What a summary says beside its results.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    /// The program, if the run was of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramInfo>,
    /// The counts of the campaign, if the run was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub campaign: Option<CampaignCounts>,
    /// The run was interrupted, or is still going.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The baseline was the summary of an unfinished run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub baseline_unfinished: bool,
    /// The shards that the summary holds. A series that is complete is left out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub shards: BTreeSet<ShardId>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub version_changes: BTreeSet<VersionChange>,
    /// The signatures that a campaign avoided from its start, so that the next one can too.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub known_signatures: BTreeSet<Signature>,
    /// Those of them whose causes are known.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub known_causes: BTreeSet<Bug>,
}

impl RunInfo {
    pub fn add_known_bug(&mut self, bug: Bug) {
        self.known_signatures.insert(bug.signature.clone());
        if bug.cause.is_some() {
            self.known_causes.insert(bug);
        }
    }

    /// Returns the bugs that a campaign knew from its start. A signature counts by itself only if
    /// no cause is known for it, since two causes may share one.
    pub fn known_bugs(&self) -> BTreeSet<Bug> {
        let mut bugs = self.known_causes.clone();
        for signature in &self.known_signatures {
            if self
                .known_causes
                .iter()
                .all(|bug| bug.signature != *signature)
            {
                bugs.insert(Bug::with_signature(signature.clone()));
            }
        }
        bugs
    }
}

/// One shard of a run that `--shard PART/OF` divided.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShardId {
    /// A name that all the shards of one run share.
    pub series: String,
    pub of: u64,
    pub part: u64,
}

/// A part of a device's software whose version differs from the baseline's.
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

/// How a result compares with the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    New,
    Fixed,
    Same,
    Lost,
}

/// The result of one case on one device, as the summary lists it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SummaryEntry {
    pub case: String,
    #[serde(flatten)]
    pub in_program: InProgram,
    /// The number of a kernel that a campaign made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<u64>,
    /// The case from which shrinking made this one, which needs no `allow`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gone: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// The baseline's verdict, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mismatches: Vec<MismatchEntry>,
    /// The start of what the kernel printed, on the device if it ran on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    printed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<String>,
    /// The reference and the devices that ran the case, in groups with the same result.
    #[serde(skip_serializing_if = "Option::is_none")]
    agreement: Option<Vec<Vec<String>>>,
    /// How the replayed machine code was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    recording: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    minimized: Option<MinimizedEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reproduced: Option<Reproduced>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// The verdict with `-cl-opt-disable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    unoptimized: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<Trigger>,
    /// One sentence that says what goes wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<CulpritEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    compilers: Vec<CompilerCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// The report could not be written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub report_failed: bool,
    /// A campaign skipped this generated kernel, because the device could not run or decide it.
    #[serde(default, rename = "waste", skip_serializing_if = "std::ops::Not::not")]
    pub is_skipped: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct MismatchEntry {
    buffer: String,
    count: usize,
    indices: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
struct MinimizedEntry {
    groups: [u32; 3],
    group_size: [u32; 3],
    instructions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    case: Option<String>,
}

impl<R: DeserializeOwned> Summary<R> {
    pub fn read(path: &Path) -> Result<Self, Rejection> {
        let file = File::open(path).map_err(|error| Rejection::unreadable(path, &error, None))?;
        let not_a_summary = |why: String| {
            Diagnostic::new(format!(
                "{} is not a summary that this zediff can read: {why}",
                path.display()
            ))
            .remedy("give a file that --json wrote")
        };
        let summary: Self = serde_json::from_reader(BufReader::new(file))
            .map_err(|error| not_a_summary(error.to_string()))?;
        if summary.format == FORMAT {
            Ok(summary)
        } else {
            Err(not_a_summary(format!("it has format {}", summary.format)).into())
        }
    }
}

pub fn write_json(sink: &mut dyn Write, run: &RunInfo, results: impl Serialize) -> io::Result<()> {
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
    /// Returns the result's part in the exit status.
    pub fn status(&self) -> Status {
        let status = if self.internal_error || self.change == Some(Change::Lost) {
            Status::Incomplete
        } else if self.is_excused() {
            Status::Clean
        } else {
            self.verdict.status()
        };
        if self.report_failed {
            return status.max(Status::UserError);
        }
        status
    }

    fn is_excused(&self) -> bool {
        let is_as_before = self.change == Some(Change::Same) && self.verdict != Verdict::NotRun;
        is_as_before || self.known || self.is_skipped
    }

    /// Returns the names that triage has given the finding.
    pub fn bug(&self) -> Option<Bug> {
        Some(Bug {
            signature: self.signature.clone()?,
            cause: self.cause.clone(),
            trigger: self.trigger.clone(),
        })
    }

    /// Returns the name of the group that a finding belongs to.
    pub fn group(&self) -> Option<String> {
        if self.verdict.status() != Status::Finding {
            return None;
        }
        Some(match self.bug() {
            Some(bug) => bug.group().to_string(),
            None => format!("{}, not reduced", self.verdict),
        })
    }

    /// Returns the size of the shrunk kernel, if there is one.
    pub fn shrunk_instructions(&self) -> Option<usize> {
        Some(self.minimized.as_ref()?.instructions)
    }

    pub fn set_bug(&mut self, bug: Option<Bug>) {
        self.signature = bug.as_ref().map(|bug| bug.signature.clone());
        self.cause = bug.as_ref().and_then(|bug| bug.cause.clone());
        self.trigger = bug.and_then(|bug| bug.trigger);
    }

    /// Says how far shrinking got, when the case that it made has this `further` result.
    pub fn refer_to(&mut self, further: &Self) {
        self.minimized.clone_from(&further.minimized);
        self.report.clone_from(&further.report);
    }

    pub fn not_run(case: &Path, device_id: Option<String>, reason: &str) -> Self {
        let rejection = Diagnostic::new(reason).with_verdict(Verdict::NotRun);
        let result = CaseResult::new(case, false, rejection.into());
        Self {
            device_id,
            ..Self::of(&result)
        }
    }

    pub fn of(result: &CaseResult) -> Self {
        let assessment = &result.assessment;
        let device = result.device.as_ref();
        let finding = result.finding.as_ref();
        let bug = finding.and_then(|finding| finding.bug.as_ref());
        let map = finding.and_then(|finding| finding.map.as_ref());
        let recording = assessment.evidence.recording.as_ref();
        let reproduced = result.reproduced();
        let (report, report_error) = match &result.report {
            Some(Ok(folder)) => (Some(folder.as_path()), None),
            Some(Err(error)) => (None, Some(error)),
            None => (None, None),
        };
        let message = text::joined(assessment.diagnostics.iter().chain(report_error), "\n");

        Self {
            case: result.path.display().to_string(),
            in_program: result.in_program.clone(),
            generated: None,
            found_in: result
                .found_in
                .as_ref()
                .map(|case| case.display().to_string()),
            device: device.map(|device| device.description.clone()),
            device_id: result.device_id().map(str::to_owned),
            versions: device
                .map(|device| device.versions.clone())
                .unwrap_or_default(),
            verdict: assessment.verdict,
            internal_error: assessment.decided_by == DecidedBy::Internal,
            known: result.known.is_some(),
            gone: result.gone,
            change: None,
            was: None,
            message: if message.is_empty() {
                None
            } else {
                Some(message)
            },
            warnings: assessment.evidence.all_warnings(),
            mismatches: assessment
                .mismatches
                .iter()
                .map(MismatchEntry::of)
                .collect(),
            printed: printed(&assessment.evidence),
            pattern: map.map(WorkItemMap::pattern),
            agreement: result.agreement.as_ref().map(Agreement::groups),
            recording: recording.map(|recording| recording.origin().to_owned()),
            minimized: finding.and_then(|finding| MinimizedEntry::of(finding, report)),
            reproduced,
            flaky: reproduced.is_some_and(Reproduced::is_flaky),
            unoptimized: finding.and_then(|finding| finding.unoptimized),
            signature: bug.map(|bug| bug.signature.clone()),
            cause: bug.and_then(|bug| bug.cause.clone()),
            trigger: bug.and_then(|bug| bug.trigger.clone()),
            title: None,
            culprit: finding.and_then(CulpritEntry::of),
            compilers: finding.map(|it| it.compilers.clone()).unwrap_or_default(),
            report: report.map(|report| report.display().to_string()),
            report_failed: report_error.is_some(),
            is_skipped: false,
        }
    }
}

fn printed(evidence: &Evidence) -> Option<String> {
    let on_reference = evidence.reference.as_ref().map(Outcome::printed);
    let text = evidence
        .printed
        .as_deref()
        .or(on_reference.filter(|text| !text.is_empty()))?;
    Some(text.chars().take(MAX_PRINTED_CHARS).collect())
}

impl MismatchEntry {
    fn of(mismatch: &Mismatch) -> Self {
        Self {
            buffer: mismatch.name.clone(),
            count: mismatch.indices.len(),
            indices: mismatch.indices.iter().copied().take(MAX_INDICES).collect(),
        }
    }
}

impl MinimizedEntry {
    fn of(finding: &Finding, report: Option<&Path>) -> Option<Self> {
        let minimized = finding.minimized.as_ref()?;
        Some(Self {
            groups: finding.case.launch.groups,
            group_size: finding.case.launch.group_size,
            instructions: minimized.instructions.after,
            case: report.map(|report| report.join(CASE_FILE).display().to_string()),
        })
    }
}
