//! Results, and the forms in which they reach people and programs.

mod diff;
mod digest;
pub mod folder;
mod issue;
pub mod junit;
mod ledger;
mod machine;
pub mod overview;
mod picture;
mod recipe;
mod repro;
mod summary;
mod template;
pub mod terminal;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use digest::Digest;
pub use ledger::Ledger;
pub use summary::{Change, Part, Run, Summary, SummaryEntry, VersionChange, write_json};

use crate::case::{Case, Known, Language};
use crate::device::{DeviceInfo, Products};
use crate::fault::Fault;
use crate::source::Source;
use crate::verdict::{Agreement, Exhibit, Ground, Ruling, Status, Verdict, WorkItemMap};

/// All that is known of one case on one device.
pub struct CaseResult {
    pub path: PathBuf,
    /// The user named the file, and not a folder above it.
    pub is_named: bool,
    pub description: Option<String>,
    pub device: Option<DeviceInfo>,
    /// What the user asked for, which tells results apart where it could not be opened.
    pub wanted_device: Option<String>,
    /// Why the devices that come before this one did not run the case.
    pub passed_over: Vec<Fault>,
    pub has_unplayed_recording: bool,
    pub ruling: Ruling,
    pub known: Option<Known>,
    /// The verdict of a `[[known]]` that applies here, and no longer holds.
    pub gone: Option<Verdict>,
    /// The baseline has this verdict too.
    pub is_as_before: bool,
    /// Of a divergence that was not shrunk.
    pub reruns: Option<Reproduced>,
    pub agreement: Option<Agreement>,
    pub finding: Option<Finding>,
    /// The report's folder, or why there is none.
    pub report: Option<Result<PathBuf, Fault>>,
}

/// The evidence that is gathered against a device or its toolchain.
pub struct Finding {
    /// What the report holds: the smallest failing case that was found.
    pub case: Case,
    /// The case as given, less any need of headers.
    pub original: Case,
    /// What the kernel was compiled from, where `case` holds SPIR-V in its place.
    pub source: Option<(Language, Arc<Source>)>,
    /// What `--device` takes to run it again, if a device had a part in it.
    pub device: Option<String>,
    /// The other options that decide its verdict.
    pub arguments: Vec<String>,
    /// Of the case as given.
    pub map: Option<WorkItemMap>,
    pub minimized: Option<Minimized>,
    pub reproduced: Option<Reproduced>,
    /// The verdict on `case` with the driver's optimiser off, if that could be had.
    pub unoptimized: Option<Verdict>,
    /// Findings with one cause share it.
    pub signature: String,
    /// Of `case`, if a device had a part in it.
    pub exhibit: Option<Exhibit>,
    pub products: Products,
}

impl Finding {
    pub fn new(case: Case, arguments: Vec<String>) -> Self {
        Self {
            original: case.clone(),
            case,
            source: None,
            device: None,
            arguments,
            map: None,
            minimized: None,
            reproduced: None,
            unoptimized: None,
            signature: String::new(),
            exhibit: None,
            products: Products::default(),
        }
    }

    /// The ruling on `case`, given that on the original.
    pub fn ruling<'a>(&'a self, original: &'a Ruling) -> &'a Ruling {
        self.minimized
            .as_ref()
            .map_or(original, |minimized| &minimized.ruling)
    }

    /// What turning the optimiser off does, in words.
    fn without_optimiser(&self, verdict: Verdict) -> Option<String> {
        self.unoptimized.map(|found| match found {
            _ if found == verdict => "the fault survives -cl-opt-disable".to_owned(),
            _ if found.status() == Status::Clean => {
                "the fault goes away with -cl-opt-disable".to_owned()
            }
            _ => format!("with -cl-opt-disable the verdict is {found} instead"),
        })
    }
}

/// How shrinking went.
pub struct Minimized {
    pub ruling: Ruling,
    /// Before and after.
    pub instructions: [usize; 2],
    pub candidates: usize,
    pub was_cut_short: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reproduced {
    pub runs: usize,
    pub failed: usize,
}

impl Reproduced {
    pub fn is_flaky(self) -> bool {
        self.failed < self.runs
    }
}

impl CaseResult {
    pub fn new(path: &Path, is_named: bool, ruling: Ruling) -> Self {
        Self {
            path: path.to_owned(),
            is_named,
            description: None,
            device: None,
            wanted_device: None,
            passed_over: Vec::new(),
            has_unplayed_recording: false,
            ruling,
            known: None,
            gone: None,
            is_as_before: false,
            reruns: None,
            agreement: None,
            finding: None,
            report: None,
        }
    }

    pub fn device_id(&self) -> Option<&str> {
        self.device
            .as_ref()
            .map(|device| device.id.as_str())
            .or(self.wanted_device.as_deref())
    }

    pub fn reproduced(&self) -> Option<Reproduced> {
        let lone = self
            .ruling
            .remarks
            .lone_failure
            .as_ref()
            .map(|_| Reproduced { runs: 2, failed: 1 });
        self.finding
            .as_ref()
            .and_then(|finding| finding.reproduced)
            .or(self.reruns)
            .or(lone)
    }

    fn lacks_device(&self) -> bool {
        self.ruling.ground == Ground::Declined
            && self.device.is_none()
            && self.wanted_device.is_some()
    }

    /// The device did something on the way to this verdict that the user should hear of.
    fn has_doubt(&self) -> bool {
        self.ruling.remarks.lone_failure.is_some() || self.ruling.remarks.was_isolated
    }

    /// Whether a count can stand for it: it passed with nothing to add, or an interruption came first.
    pub fn is_routine(&self) -> bool {
        let Ruling {
            verdict,
            ground,
            remarks,
            ..
        } = &self.ruling;
        let is_uneventful = verdict.status() == Status::Clean
            || (*verdict, *ground) == (Verdict::NotRun, Ground::Case);
        let has_warning = self.is_named && !remarks.warnings.is_empty();
        is_uneventful
            && self.gone.is_none()
            && !self.has_doubt()
            && !has_warning
            && remarks.trace.is_empty()
    }

    /// Whether the user wants more than a line: it is news, or they asked for this very case.
    pub fn is_of_interest(&self) -> bool {
        let verdict = self.ruling.verdict;
        match (&self.known, verdict.status()) {
            _ if self.gone.is_some() || self.ruling.ground == Ground::Internal => true,
            (Some(_), _) => self.is_named,
            (None, Status::Clean) => self.is_named || self.has_doubt(),
            // One line for each of the thousands that an interruption leaves is enough.
            _ if verdict == Verdict::NotRun && self.ruling.ground == Ground::Case => self.is_named,
            // The closing lines say once why a device cannot be opened.
            _ if self.lacks_device() => self.is_named,
            _ => !self.is_as_before,
        }
    }
}
