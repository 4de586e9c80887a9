//! The steps from a prepared case to its verdict, in their order.
//!
//! 1. If the kernel uses sub-groups and requires no size, the device builds it and names its size.
//! 2. The reference runs, and its result is checked against the case's `expect`. A kernel that
//!    fails here is built on the device, since a build can crash, but it is never launched.
//! 3. The device runs the kernel.
//! 4. The buffers are compared. Only if they differ does the reference work out the other results
//!    that the specification allows.

use std::hash::{DefaultHasher, Hash, Hasher};

use zediff_reference::{Diagnosis, DiagnosisKind, Options};

use super::Oracle;
use super::assessment::{Assessment, DecidedBy, Evidence};
use super::compare::{self, Mismatch, OpenMismatch};
use super::prepared::{BoundCall, PreparedCase};
use crate::device::{Device, DeviceInfo, DeviceOutcome, Execution, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::interrupt;
use crate::verdict::{Status, Verdict};

/// An edit often makes a loop endless, so a shrinking candidate may take only this many times the
/// steps of the original, plus [`CANDIDATE_EXTRA_STEPS`].
const CANDIDATE_STEP_FACTOR: u64 = 4;
const CANDIDATE_EXTRA_STEPS: u64 = 20_000;

/// The result of one step. `Err` holds an assessment that ends the evaluation early.
pub type Step<T> = Result<T, Box<Assessment>>;

impl From<Rejection> for Box<Assessment> {
    fn from(rejection: Rejection) -> Self {
        Self::new(rejection.into())
    }
}

/// One case on its way to a verdict.
pub struct Evaluation<'a> {
    oracle: &'a Oracle,
    prepared: PreparedCase<'a>,
    /// For a shrinking candidate, the steps that the reference took on the case it would replace.
    original_steps: Option<u64>,
    evidence: Evidence,
}

impl<'a> Evaluation<'a> {
    pub fn new(
        oracle: &'a Oracle,
        prepared: PreparedCase<'a>,
        original_steps: Option<u64>,
    ) -> Self {
        Self {
            oracle,
            prepared,
            original_steps,
            evidence: Evidence::default(),
        }
    }

    /// Makes the reference use the sub-group size that a device chose earlier.
    pub fn assume_sub_group_size(&mut self, size: Option<u32>) {
        self.evidence.sub_group_size = size;
    }

    /// Ends the evaluation, and returns what it gathered.
    pub fn into_evidence(self) -> Evidence {
        let mut evidence = self.evidence;
        let kernel = self.prepared.bound.kernel();
        evidence.warnings.extend_from_slice(kernel.warnings());
        if let Some(outcome) = &evidence.reference {
            evidence.warnings.extend_from_slice(outcome.warnings());
        }
        evidence
    }

    /// Gives the verdict of the reference alone.
    pub fn on_reference(&mut self) -> Step<Assessment> {
        self.run_reference(None)?;
        Ok(Assessment::new(Verdict::Pass, DecidedBy::Case))
    }

    /// Gives the verdict on a device.
    pub fn on_device(&mut self, device: &mut dyn Device) -> Step<Assessment> {
        let info = device.info().clone();
        if info.replays() {
            self.evidence.recording = self.prepared.bound.recording()?;
        }
        let earlier_calls = self.prepared.bound.earlier_calls();
        if earlier_calls
            .iter()
            .any(BoundCall::leaves_sub_group_size_to_device)
        {
            return Ok(Assessment::new(Verdict::Unsupported, DecidedBy::Declined).because(
                "an earlier launch uses sub-groups and requires no size, so the reference cannot \
                 know the device's",
            ));
        }

        let device_chooses_size = self
            .prepared
            .bound
            .main_call()
            .leaves_sub_group_size_to_device();
        if device_chooses_size
            && let DeviceOutcome::Built { sub_group_size } = self.run_job(device, Stage::Build)?
        {
            self.evidence.sub_group_size = sub_group_size;
        }

        if let Err(assessment) = self.run_reference(Some(&info)) {
            // A driver must build a valid module whatever a run of it would do. But the reference
            // cannot vouch for the validity of a module that it does not support.
            let is_valid = matches!(assessment.verdict, Verdict::Undefined | Verdict::Unexpected);
            if is_valid && self.original_steps.is_none() {
                let build = assess_without_outputs(self.run_job(device, Stage::Build)?);
                if build.verdict.status() == Status::Finding {
                    return Ok(build);
                }
            }
            return Err(assessment);
        }

        let execution = match self.run_job(device, Stage::Run)? {
            DeviceOutcome::Ran(execution) => execution,
            outcome => return Ok(assess_without_outputs(outcome)),
        };
        // The size at the launch may differ from the one that the driver named after the build.
        if device_chooses_size
            && execution.sub_group_size.is_some()
            && execution.sub_group_size != self.evidence.sub_group_size
        {
            self.evidence.sub_group_size = execution.sub_group_size;
            self.run_reference(Some(&info))?;
        }
        self.evidence.ignored_sub_group_size = self.wrong_sub_group_size(&execution).is_some();

        let assessment = self.compare(&info, &execution)?;
        self.evidence.wrong_values_hash = Some(hash_values(&assessment.mismatches, &execution));
        Ok(assessment)
    }

    /// Runs the reference, and checks its result against the case's `expect`.
    fn run_reference(&mut self, device: Option<&DeviceInfo>) -> Step<()> {
        let outcome = match self.prepared.run(&self.options(device)) {
            Ok(outcome) => outcome,
            Err(diagnosis) => {
                self.evidence.trace = diagnosis.trace().to_vec();
                return Err(rejection_for(&diagnosis).into());
            }
        };
        self.evidence.trace = outcome.trace().to_vec();
        let mismatches = compare::with_expect(&self.prepared, &outcome);
        self.evidence.reference = Some(outcome);
        if mismatches.is_empty() {
            return Ok(());
        }

        let mut assessment = Assessment::new(Verdict::Unexpected, DecidedBy::Case);
        for mismatch in &mismatches {
            let expect = &self.prepared.bound.case.buffers[mismatch.buffer].expect;
            assessment.diagnostics.push(Diagnostic {
                span: expect.as_ref().map(|expect| expect.span.clone()),
                ..Diagnostic::new(format!("the reference differs from `expect` in {mismatch}"))
            });
        }
        assessment.mismatches = mismatches;
        Err(Box::new(assessment))
    }

    /// Has the device build the kernel, and launch it too if `stage` is [`Stage::Run`].
    fn run_job(&mut self, device: &mut dyn Device, stage: Stage) -> Step<DeviceOutcome> {
        let recording = self.evidence.recording.as_ref();
        if device.info().replays() && recording.is_none() {
            let message = "the case has no `recording` to replay";
            return Ok(DeviceOutcome::Unsupported(message.to_owned()));
        }
        let reference = match stage {
            Stage::Build => None,
            Stage::Run => self.evidence.reference.as_ref(),
        };

        let attempt = device.run(
            &self
                .prepared
                .job(&self.oracle.settings, recording, reference),
        );
        if attempt.unrepeated_failure.is_some() {
            self.evidence.unrepeated_failure = attempt.unrepeated_failure;
        }
        match attempt.outcome {
            DeviceOutcome::Interrupted => Err(Rejection::interrupted().into()),
            outcome => Ok(outcome),
        }
    }

    /// Compares the device's buffers with the reference's.
    fn compare(&self, device: &DeviceInfo, execution: &Execution) -> Step<Assessment> {
        let given_sizes = self.prepared.inputs.iter().map(|buffer| buffer.len());
        let returned_sizes = execution.buffers.iter().map(|buffer| buffer.len());
        let outcome = match &self.evidence.reference {
            Some(outcome) if given_sizes.eq(returned_sizes) => outcome,
            _ => {
                return Ok(after_launch(Verdict::NotRun)
                    .because("the device did not return the buffers that it was given"));
            }
        };
        let find_allowed = || {
            let allowed = self.prepared.allowed(&self.options(Some(device)));
            allowed.map_err(|diagnosis| rejection_for(&diagnosis))
        };
        let comparison = compare::with_device(&self.prepared, outcome, execution, find_allowed)?;

        if !comparison.wrong.is_empty() || !execution.stray_writes.is_empty() {
            Ok(self.diverged(comparison.wrong, execution))
        } else if !comparison.open.is_empty() {
            Ok(inconclusive(comparison.open))
        } else {
            Ok(after_launch(Verdict::Pass))
        }
    }

    fn diverged(&self, mismatches: Vec<Mismatch>, execution: &Execution) -> Assessment {
        let mut messages = Vec::new();
        for mismatch in &mismatches {
            messages.push(format!("the device is wrong in {mismatch}"));
        }
        let buffers = &self.prepared.bound.case.buffers;
        for stray_write in &execution.stray_writes {
            messages.push(stray_write.describe(|index| &buffers[index].name));
        }
        messages.extend(self.wrong_sub_group_size(execution));
        messages.extend_from_slice(&execution.caveats);
        Assessment {
            diagnostics: messages.into_iter().map(Diagnostic::new).collect(),
            mismatches,
            ..after_launch(Verdict::Diverged)
        }
    }

    /// Returns a message if the driver used another sub-group size than the kernel requires.
    fn wrong_sub_group_size(&self, execution: &Execution) -> Option<String> {
        let required = self.prepared.bound.kernel().needs().sub_group_size?;
        let chosen = execution.sub_group_size?;
        if required == chosen {
            return None;
        }
        Some(format!(
            "the kernel requires sub-groups of {required}, and the driver reports {chosen}"
        ))
    }

    fn options(&self, device: Option<&DeviceInfo>) -> Options {
        let case = self.prepared.bound.case;
        let mut options = self
            .oracle
            .options(case, device, self.evidence.sub_group_size);
        if let Some(steps) = self.original_steps {
            let candidate_limit = steps
                .saturating_mul(CANDIDATE_STEP_FACTOR)
                .saturating_add(CANDIDATE_EXTRA_STEPS);
            options.step_limit = options.step_limit.min(candidate_limit);
        }
        options
    }
}

fn after_launch(verdict: Verdict) -> Assessment {
    Assessment::new(verdict, DecidedBy::Device(Stage::Run))
}

/// Assesses a launch that differs from the reference only where the specification allows anything.
fn inconclusive(open: Vec<OpenMismatch>) -> Assessment {
    let mut assessment = after_launch(Verdict::Inconclusive);
    for OpenMismatch { mismatch, reason } in open {
        let diagnostic = Diagnostic::new(format!(
            "the device differs in {mismatch}, which the specification leaves open: {reason}"
        ))
        .remedy("to leave an element out of the comparison, give it as \"any\" in `expect`");
        assessment.diagnostics.push(diagnostic);
        assessment.mismatches.push(mismatch);
    }
    assessment
}

/// Hashes what the device left in the differing elements, to tell which devices agree.
fn hash_values(mismatches: &[Mismatch], execution: &Execution) -> u64 {
    let mut hasher = DefaultHasher::new();
    for mismatch in mismatches {
        let bytes = &execution.buffers[mismatch.buffer];
        for &index in &mismatch.indices {
            let value = mismatch.ty.get(bytes, index as usize);
            (mismatch.buffer, index, value).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Turns the reason why the reference stopped into a verdict.
fn rejection_for(diagnosis: &Diagnosis) -> Rejection {
    let diagnostic = Diagnostic::new(diagnosis);
    match diagnosis.kind() {
        DiagnosisKind::Undefined => diagnostic.with_verdict(Verdict::Undefined),
        DiagnosisKind::InvalidCall => diagnostic.with_verdict(Verdict::InvalidCase),
        DiagnosisKind::StepLimit => diagnostic
            .remedy("if the kernel does end, raise --step-limit")
            .with_verdict(Verdict::Unsupported),
        DiagnosisKind::Cancelled if interrupt::must_stop() => Rejection::interrupted(),
        DiagnosisKind::Cancelled => {
            Diagnostic::new("the reference did not finish within --timeout")
                .remedy("raise --timeout, or launch fewer work-items")
                .with_verdict(Verdict::Unsupported)
        }
        _ => diagnostic.with_verdict(Verdict::Unsupported),
    }
}

/// Assesses a job that left no buffers to compare.
fn assess_without_outputs(outcome: DeviceOutcome) -> Assessment {
    let during = |stage, verdict| Assessment::new(verdict, DecidedBy::Device(stage));
    match outcome {
        DeviceOutcome::Built { .. } | DeviceOutcome::Ran(_) => during(Stage::Build, Verdict::Built),
        DeviceOutcome::BuildFailed(message) => {
            during(Stage::Build, Verdict::BuildFailed).because(message)
        }
        DeviceOutcome::KernelMissing(message) => {
            during(Stage::Build, Verdict::KernelMissing).because(message)
        }
        DeviceOutcome::Crashed {
            during: stage,
            message,
        } => during(stage, Verdict::Crashed).because(message),
        DeviceOutcome::Hung {
            during: stage,
            message,
        } => during(stage, Verdict::Hung).because(message),
        DeviceOutcome::OutOfTime(message) => {
            during(Stage::Run, Verdict::Inconclusive).because(message)
        }
        DeviceOutcome::NotRun(message) => during(Stage::Build, Verdict::NotRun).because(message),
        DeviceOutcome::Unsupported(message) => {
            Assessment::new(Verdict::Unsupported, DecidedBy::Declined).because(message)
        }
        DeviceOutcome::Interrupted => Rejection::interrupted().into(),
    }
}
