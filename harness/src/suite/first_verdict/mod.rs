//! The verdict on one case and one target, before any shrinking. This is where a device is chosen.

mod observed;

use std::{mem, slice};

use super::device_pool::{ChosenDevice, DeviceHandle, DevicePool};
use super::retry::Retry;
use super::triage::Shrinking;
use super::{CasePath, Target, known};
use crate::case::{Case, CaseFile, Text};
use crate::device::{Device, DeviceInfo, DeviceSpec};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::interrupt;
use crate::oracle::{Assessment, DecidedBy, Judged, Oracle, read_recording, without_accusation};
use crate::promise::Failure;
use crate::results::CaseResult;
use crate::verdict::Verdict;

/// A result, with what triage needs if it is a finding.
pub struct FirstVerdict {
    pub result: CaseResult,
    /// This is `None` if the case could not be read, or was not run.
    pub tested: Option<TestedCase>,
}

/// A case as a device got it, and that device.
pub struct TestedCase {
    pub case: Case,
    /// The case that the verdict is on, if `case` itself is beyond the device's promise.
    pub substitute: Option<Case>,
    pub device: Option<ChosenDevice>,
    /// The failure behind an `inconclusive` result, if the kernel needed its `allow`.
    pub allowed_failure: Option<Assessment>,
}

/// What came of offering a case to some devices.
struct Offer {
    tested: TestedCase,
    assessment: Assessment,
    /// Why each device before the chosen one could not run the case.
    skipped_devices: Vec<Diagnostic>,
    /// If no device could run the case, the description of each that was asked.
    declined_by: Vec<String>,
    /// The device whose results in a program were judged, if it is not open here.
    recorded_device: Option<DeviceInfo>,
}

/// Gives first verdicts.
pub struct Evaluator<'a> {
    pub oracle: &'a Oracle,
    pub devices: &'a DevicePool,
    pub shrinking: Option<Shrinking>,
}

impl FirstVerdict {
    /// Makes a result that no device had a part in.
    pub fn untested(path: &CasePath, assessment: Assessment) -> Self {
        Self {
            result: CaseResult::new(&path.path, path.is_named, assessment),
            tested: None,
        }
    }
}

impl Offer {
    fn new(case: Case, device: Option<ChosenDevice>, assessment: Assessment) -> Self {
        Self {
            tested: TestedCase {
                case,
                substitute: None,
                device,
                allowed_failure: None,
            },
            assessment,
            skipped_devices: Vec::new(),
            declined_by: Vec::new(),
            recorded_device: None,
        }
    }

    /// A launch with undefined behaviour may fail on any device.
    fn withhold_accusation(&mut self) {
        let failure = &mut self.assessment;
        if failure.failure() == Some(Failure::InLaunch) && failure.evidence.needs_allowance() {
            let inconclusive = without_accusation(failure);
            self.tested.allowed_failure = Some(mem::replace(failure, inconclusive));
        }
    }
}

impl Evaluator<'_> {
    pub fn first_verdict(&self, path: &CasePath, file: &CaseFile, target: &Target) -> FirstVerdict {
        let interrupted = || FirstVerdict::untested(path, Rejection::interrupted().into());
        if interrupt::is_asked() {
            return interrupted();
        }
        let case = match &file.case {
            Ok(case) => case,
            Err(rejection) => {
                let mut first = FirstVerdict::untested(path, rejection.clone().into());
                first.result.device = self
                    .named_device(target)
                    .map(|device| device.info().clone());
                known::apply(&file.known, &[], &mut first.result);
                return first;
            }
        };

        let offer = match target {
            Target::Reference => {
                let Judged { case, assessment } = self.oracle.judge_on_reference(case);
                Offer::new(case, None, assessment)
            }
            Target::Device(DeviceSpec::Recorded) => self.offer_recorded(case),
            Target::InProgram(spec) => self.offer_observed(case, spec),
            Target::Device(spec) => self.offer(case, slice::from_ref(spec)),
            Target::DefaultDevice => self.offer(case, &DeviceSpec::DEFAULTS),
        };
        // A tool or a worker that the signal stopped says nothing about what the machine supports.
        if interrupt::is_asked() && offer.assessment.verdict == Verdict::Unsupported {
            return interrupted();
        }

        let tested = offer.tested;
        let mut result = CaseResult::new(&path.path, path.is_named, offer.assessment);
        result.description = tested.case.description.clone();
        result.skipped_devices = offer.skipped_devices;
        let chosen = tested.device.as_ref().map(|device| device.handle.info());
        if let Some(info) = chosen.or(offer.recorded_device.as_ref()) {
            result.has_unplayed_recording =
                tested.case.kernel.recording.is_some() && !info.replays();
            result.is_compiled_by_driver = tested.case.is_compiled_by_driver();
            result.device = Some(info.clone());
        }
        known::apply(&file.known, &offer.declined_by, &mut result);
        FirstVerdict {
            result,
            tested: Some(tested),
        }
    }

    fn named_device(&self, target: &Target) -> Option<DeviceHandle> {
        match target {
            Target::Device(spec) | Target::InProgram(spec) => self.devices.take(spec).ok(),
            Target::Reference | Target::DefaultDevice => None,
        }
    }

    /// Offers the case to each device in turn, until one does not decline it.
    fn offer(&self, case: &Case, specs: &[DeviceSpec]) -> Offer {
        let mut case = case.clone();
        let mut skipped_devices = Vec::new();
        let mut declined_by = Vec::new();
        let mut last_declined = None;
        for spec in specs {
            if let DeviceSpec::Replay(Some(file)) = spec {
                case.kernel.recording = Some(case.kernel.code.span.of(Text::File(file.clone())));
            }
            let spec = match spec {
                DeviceSpec::Replay(_) => replay_device(&case),
                _ => spec.clone(),
            };
            let mut handle = match self.devices.take(&spec) {
                Ok(handle) => handle,
                Err(unavailable) => {
                    tracing::debug!(device = %spec, reason = unavailable.reason, "unavailable");
                    let diagnostic = Diagnostic::new(unavailable.reason).remedy(unavailable.remedy);
                    skipped_devices.push(about_device(&spec, &diagnostic));
                    continue;
                }
            };

            let (tested_case, assessment) = self.evaluate(&case, &mut handle);
            let retry = Retry {
                oracle: self.oracle,
                shrinking: self.shrinking,
            };
            let settled = retry.settle(&tested_case, assessment, &mut handle);
            let assessment = settled.assessment;
            if assessment.decided_by != DecidedBy::Declined {
                let device = ChosenDevice { spec, handle };
                let mut offer = Offer::new(tested_case, Some(device), assessment);
                offer.tested.substitute = settled.substitute;
                offer.withhold_accusation();
                offer.skipped_devices = skipped_devices;
                return offer;
            }
            for diagnostic in &assessment.diagnostics {
                skipped_devices.push(about_device(&spec, diagnostic));
            }
            declined_by.push(handle.info().description.clone());
            last_declined = Some((assessment, ChosenDevice { spec, handle }));
        }

        let (mut assessment, device) = match last_declined {
            Some((assessment, device)) if specs.len() == 1 => (assessment, Some(device)),
            Some((assessment, _)) => (assessment, None),
            // No device could be opened, but the reference may still find an error in the case.
            None => (self.oracle.judge_on_reference(&case).assessment, None),
        };
        if assessment.verdict != Verdict::Pass && assessment.decided_by != DecidedBy::Declined {
            return Offer {
                skipped_devices,
                ..Offer::new(case, device, assessment)
            };
        }
        assessment.verdict = Verdict::Unsupported;
        assessment.decided_by = DecidedBy::Declined;
        assessment.diagnostics = skipped_devices;
        Offer {
            declined_by,
            ..Offer::new(case, device, assessment)
        }
    }

    /// Returns the assessment, and the case that it is about. A driver builds every kernel of a
    /// module, so before a long build counts as a hang, the case's own kernels are tried alone.
    fn evaluate(&self, case: &Case, device: &mut DeviceHandle) -> (Case, Assessment) {
        let Judged { case, assessment } = self.oracle.judge(case, device);
        if assessment.is_hung_build()
            && let Some(isolated) = self.oracle.isolate(&case)
        {
            tracing::debug!("the build timed out, so the case's entry points are tried alone");
            let mut assessment = self.oracle.evaluate(&isolated, device);
            assessment.evidence.was_isolated = true;
            return (isolated, assessment);
        }
        (case, assessment)
    }
}

/// Puts the device's name before a diagnostic's message.
fn about_device(spec: &DeviceSpec, diagnostic: &Diagnostic) -> Diagnostic {
    Diagnostic {
        message: format!("{spec}: {}", diagnostic.message),
        ..diagnostic.clone()
    }
}

/// A recording travels with its case, so one `replay` device serves all recordings for one GPU. A
/// recording that cannot be read is reported when it is replayed.
fn replay_device(case: &Case) -> DeviceSpec {
    let recording = case
        .kernel
        .recording
        .as_ref()
        .and_then(|named| read_recording(&named.value).ok());
    DeviceSpec::ReplayOn(
        recording
            .map(|recording| recording.target())
            .unwrap_or_default(),
    )
}
