//! The steps from a prepared case to its verdict, in their order.
//!
//! 1. If the kernel uses sub-groups and requires no size, the device builds it and names its size.
//! 2. The reference runs, and its result is checked against the case's `expect`. A kernel that
//!    fails here is built on the device, since a build can crash, but it is never launched.
//! 3. The device runs the kernel.
//! 4. The buffers are compared. Only if they differ, or the launch crashes or hangs, does the
//!    reference work out what else the specification allows.
//! 5. A finding is held against what the device promised.

use zediff_reference::{Allowed, Misbehaviour, Options};

use super::Oracle;
use super::assessment::{Assessment, DecidedBy, Evidence};
use super::compare::{self, Mismatch};
use super::prepared::{BoundCall, PreparedCase};
use super::verdicts::{after_launch, assess_without_outputs, excused, inconclusive, rejection_for};
use crate::device::{Device, DeviceInfo, DeviceOutcome, Execution, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::promise::Promise;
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

    /// Gives the verdict on a device. For a finding, it also notes what the case asks of the device
    /// beyond its promise.
    pub fn on_device(&mut self, device: &mut dyn Device) -> Step<Assessment> {
        let assessment = self.build_run_and_compare(device)?;
        if let Some(failure) = assessment.failure() {
            let promise = Promise::of(device.info(), failure);
            self.evidence.unpromised = self.prepared.bound.find_unpromised(&promise);
        }
        Ok(assessment)
    }

    fn build_run_and_compare(&mut self, device: &mut dyn Device) -> Step<Assessment> {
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
            outcome => return self.assess_failed_job(&info, outcome),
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
        self.evidence.wrong_values_hash =
            Some(compare::hash_values(&assessment.mismatches, &execution));
        if let Some(outcome) = &self.evidence.reference {
            self.evidence.compared_nothing = assessment.verdict == Verdict::Pass
                && compare::compares_nothing(&self.prepared, outcome);
        }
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
        let find_allowed = || self.find_allowed(device);
        let comparison = compare::with_device(&self.prepared, outcome, execution, find_allowed)?;
        let Some(allowed) = &comparison.allowed else {
            return Ok(after_launch(Verdict::Pass));
        };

        let has_wrong_values = !comparison.wrong.is_empty();
        let has_stray_writes = !execution.stray_writes.is_empty();
        if !has_wrong_values && !has_stray_writes && comparison.open.is_empty() {
            return Ok(after_launch(Verdict::Pass));
        }
        let misbehaviour = match (has_stray_writes, has_wrong_values) {
            (true, true) => Misbehaviour::Corruption,
            (true, false) => Misbehaviour::StrayWrite,
            (false, _) => Misbehaviour::WrongValue,
        };
        let assessment = if has_stray_writes || has_wrong_values {
            self.diverged(comparison.wrong, execution)
        } else {
            inconclusive(comparison.open)
        };
        Ok(unless_excused(assessment, misbehaviour, allowed))
    }

    /// Assesses a job that should have launched the kernel, and left no buffers.
    fn assess_failed_job(&self, device: &DeviceInfo, outcome: DeviceOutcome) -> Step<Assessment> {
        let assessment = assess_without_outputs(outcome);
        let misbehaviour = match (assessment.verdict, assessment.decided_by) {
            (Verdict::Crashed, DecidedBy::Device(Stage::Run)) => Misbehaviour::Crash,
            (Verdict::Hung, DecidedBy::Device(Stage::Run)) => Misbehaviour::Hang,
            _ => return Ok(assessment),
        };
        match self.find_allowed(device) {
            Ok(allowed) => Ok(unless_excused(assessment, misbehaviour, &allowed)),
            Err(mut rejection) => {
                // The failure cannot be judged, but the user should still hear of it.
                rejection.diagnostics.extend(assessment.diagnostics);
                Err(rejection.into())
            }
        }
    }

    fn find_allowed(&self, device: &DeviceInfo) -> Result<Allowed, Rejection> {
        let allowed = self.prepared.allowed(&self.options(Some(device)));
        allowed.map_err(|diagnosis| rejection_for(&diagnosis))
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

fn unless_excused(
    assessment: Assessment,
    misbehaviour: Misbehaviour,
    allowed: &Allowed,
) -> Assessment {
    match allowed.excuse(misbehaviour) {
        Some(excuse) => excused(assessment, excuse),
        None => assessment,
    }
}
