//! The result of one case on one device.

use std::path::{Path, PathBuf};

use super::{Finding, InProgram, Reproduced};
use crate::case::Known;
use crate::device::DeviceInfo;
use crate::diagnostic::Diagnostic;
use crate::oracle::{Agreement, Assessment, DecidedBy};
use crate::verdict::{Status, Verdict};

/// All that is known of one case on one device.
pub struct CaseResult {
    pub path: PathBuf,
    /// The user named this file itself, and not a folder above it.
    pub is_named: bool,
    pub in_program: InProgram,
    pub description: Option<String>,
    pub device: Option<DeviceInfo>,
    /// The device that the user asked for. It tells results apart when devices cannot be opened.
    pub wanted_device: Option<String>,
    /// Another device of the run has the same id, so only its compiler tells this one apart.
    pub shares_device_id: bool,
    /// Why each default device that comes before this one did not run the case.
    pub skipped_devices: Vec<Diagnostic>,
    /// The case has a recording, but ran on a device other than `replay`.
    pub has_unplayed_recording: bool,
    /// The device got the kernel's source, and not a module.
    pub is_compiled_by_driver: bool,
    /// The case from which shrinking made this one, if this is a further result.
    pub found_in: Option<PathBuf>,
    pub assessment: Assessment,
    /// The case's `[[known]]` that declares this verdict.
    pub known: Option<Known>,
    /// The verdict of a `[[known]]` that applies to this device, and no longer holds.
    pub gone: Option<Verdict>,
    /// The baseline has this verdict too.
    pub matches_baseline: bool,
    /// The further runs of a divergence that was not shrunk.
    pub reruns: Option<Reproduced>,
    pub agreement: Option<Agreement>,
    pub finding: Option<Finding>,
    /// The report's folder, or why it could not be written.
    pub report: Option<Result<PathBuf, Diagnostic>>,
}

impl CaseResult {
    pub fn new(path: &Path, is_named: bool, assessment: Assessment) -> Self {
        Self {
            path: path.to_owned(),
            is_named,
            in_program: InProgram::default(),
            description: None,
            device: None,
            wanted_device: None,
            shares_device_id: false,
            skipped_devices: Vec::new(),
            has_unplayed_recording: false,
            is_compiled_by_driver: false,
            found_in: None,
            assessment,
            known: None,
            gone: None,
            matches_baseline: false,
            reruns: None,
            agreement: None,
            finding: None,
            report: None,
        }
    }

    pub fn device_id(&self) -> Option<&str> {
        match &self.device {
            Some(device) => Some(&device.id),
            None => self.wanted_device.as_deref(),
        }
    }

    /// Returns how often the case failed, if it was run more than once.
    pub fn reproduced(&self) -> Option<Reproduced> {
        let of_finding = self.finding.as_ref().and_then(|finding| finding.reproduced);
        if let Some(reproduced) = of_finding.or(self.reruns) {
            return Some(reproduced);
        }
        if self.assessment.evidence.unrepeated_failure.is_some() {
            return Some(Reproduced { runs: 2, failed: 1 });
        }
        None
    }

    /// Whether the device that the user asked for could not be opened.
    pub fn lacks_device(&self) -> bool {
        self.assessment.decided_by == DecidedBy::Declined
            && self.device.is_none()
            && self.wanted_device.is_some()
    }

    /// Whether the result may be counted instead of listed. That is so if the case passed with
    /// nothing to add, or an interruption came before it.
    pub fn is_routine(&self) -> bool {
        let evidence = &self.assessment.evidence;
        let is_uneventful =
            self.assessment.verdict.status() == Status::Clean || self.was_interrupted();
        let has_warning =
            self.is_named && !(evidence.warnings.is_empty() && evidence.notes.is_empty());
        is_uneventful
            && self.gone.is_none()
            && !self.has_device_warning()
            && !has_warning
            && evidence.trace.is_empty()
    }

    /// Whether the result deserves more than one line, and a report if it is a finding. That is so
    /// if it is new, or the user named this very case.
    pub fn needs_details(&self) -> bool {
        if self.in_program.same_as.is_some() {
            return false;
        }
        if self.gone.is_some() || self.assessment.decided_by == DecidedBy::Internal {
            return true;
        }
        if self.known.is_some() {
            return self.is_named;
        }
        if self.assessment.verdict.status() == Status::Clean {
            return self.is_named || self.has_device_warning();
        }
        // An interruption can leave thousands of cases, and the closing lines of a run say once why
        // a device cannot be opened.
        if self.was_interrupted() || self.lacks_device() {
            return self.is_named;
        }
        !self.matches_baseline
    }

    fn was_interrupted(&self) -> bool {
        self.assessment.verdict == Verdict::NotRun && self.assessment.decided_by == DecidedBy::Case
    }

    /// Whether the device failed once or built too slowly on the way to this verdict, or its
    /// results were not compared or prove nothing.
    fn has_device_warning(&self) -> bool {
        let evidence = &self.assessment.evidence;
        // Programs launch kernels that write nothing all the time.
        let is_made_to_test = self.in_program.launch.is_none();
        evidence.unrepeated_failure.is_some()
            || evidence.was_isolated
            || (evidence.compared_nothing && is_made_to_test)
            || evidence.needs_allowance()
    }
}
