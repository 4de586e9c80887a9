//! The steps from a prepared case to its verdict, in their order.
//!
//! 1. If the kernel uses sub-groups and requires no size, the device builds it and names its size.
//! 2. The reference runs, and its result is checked against the case's `expect`. A kernel that
//!    fails or does not finish here is built on the device, since a build can crash, but it is never
//!    launched.
//! 3. The device runs the kernel.
//! 4. The buffers and the printed text are compared. Only if they differ, or the launch crashes or
//!    hangs, does the reference work out what else the specification allows.
//! 5. A finding is held against what the device promised, and against what its source leaves open.

use zediff_reference::{Allowed, Misbehaviour, Options, Outcome};

use super::assessment::{Assessment, DecidedBy, Evidence};
use super::compare::{self, Comparison};
use super::prepared::{BoundCall, PreparedCase};
use super::source_doubts::SourceFailure;
use super::verdicts::{
    IS_WRONG, after_launch, assess_without_outputs, doubted, excused, inconclusive, rejection_for,
};
use super::{Oracle, addresses, printing};
use crate::device::{Api, Device, DeviceInfo, DeviceOutcome, Execution, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::promise::Promise;
use crate::text;
use crate::verdict::{Status, Verdict};

/// An edit often makes a loop endless, so a shrinking candidate may take only this many times the
/// steps of the original, plus [`CANDIDATE_EXTRA_STEPS`].
const CANDIDATE_STEP_FACTOR: u64 = 4;
const CANDIDATE_EXTRA_STEPS: u64 = 20_000;

/// The case that a shrinking candidate would replace.
#[derive(Clone, Copy)]
pub enum Original {
    /// The reference ran it to its end, in this many steps.
    Ran { steps: u64 },
    /// Its build fails, although the reference could not run it.
    OnlyBuilt,
}

impl Original {
    pub fn of(assessment: &Assessment) -> Self {
        match &assessment.evidence.reference {
            Some(outcome) => Self::Ran {
                steps: outcome.steps(),
            },
            None => Self::OnlyBuilt,
        }
    }

    fn step_limit(self) -> u64 {
        let steps = match self {
            Self::Ran { steps } => steps.saturating_mul(CANDIDATE_STEP_FACTOR),
            Self::OnlyBuilt => 0,
        };
        steps.saturating_add(CANDIDATE_EXTRA_STEPS)
    }
}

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
    /// This is `None` unless the case is a shrinking candidate.
    original: Option<Original>,
    evidence: Evidence,
}

impl<'a> Evaluation<'a> {
    pub fn new(oracle: &'a Oracle, prepared: PreparedCase<'a>, original: Option<Original>) -> Self {
        Self {
            oracle,
            prepared,
            original,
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

        let bound = &self.prepared.bound;
        if let Some(translation) = &bound.program.translation {
            evidence.notes.extend_from_slice(&translation.notes);
        }
        let idle_options = bound.case.kernel.idle_source_options();
        if !idle_options.is_empty() {
            evidence.notes.push(format!(
                "`{}` in `build_options` can change nothing, because the kernel is not OpenCL C",
                text::shell_line(idle_options)
            ));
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
        let Some(failure) = assessment.failure() else {
            return Ok(assessment);
        };
        if let Some(doubt) = self.doubt_about_source(&assessment, device.info()) {
            return Ok(doubted(assessment, &doubt));
        }
        let promise = Promise::of(device.info(), failure);
        self.evidence.unpromised = self.prepared.bound.find_unpromised(&promise);
        Ok(assessment)
    }

    fn doubt_about_source(&self, failure: &Assessment, device: &DeviceInfo) -> Option<String> {
        self.prepared.bound.source_for_driver()?;
        let source_failure = SourceFailure {
            oracle: self.oracle,
            prepared: &self.prepared,
            outcome: self.evidence.reference.as_ref(),
            sub_group_size: self.evidence.sub_group_size,
            find_allowed: &|| self.find_allowed(device),
        };
        source_failure.find_doubt(failure)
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
            return self.build_only(assessment, device);
        }

        let mut execution = match self.run_job(device, Stage::Run)? {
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
        self.evidence.caveats.clone_from(&execution.caveats);

        let mut assessment = self.compare(&info, &mut execution)?;
        if let Some(printed) = &execution.printed {
            assessment = self.compare_printed(assessment, &info, printed)?;
        }
        self.evidence.wrong_values_hash =
            Some(compare::hash_values(&assessment.mismatches, &execution));
        if let Some(outcome) = &self.evidence.reference {
            self.evidence.compared_nothing = assessment.verdict == Verdict::Pass
                && compare::compares_nothing(&self.prepared, outcome)
                && (outcome.printed().is_empty() || outcome.printout().is_cut());
        }
        Ok(assessment)
    }

    /// Builds a kernel that is not to be launched. A driver must build a valid module, whatever a run
    /// of it would do. `of_reference` stands unless the build fails, or is all that was asked for.
    fn build_only(
        &mut self,
        of_reference: Box<Assessment>,
        device: &mut dyn Device,
    ) -> Step<Assessment> {
        let is_enough_to_build = self.evidence.is_unfinished && device.info().only_compiles();
        let must_run = matches!(self.original, Some(Original::Ran { .. }));
        if must_run || !self.is_known_to_be_valid(&of_reference, device.info()) {
            return Err(of_reference);
        }

        let build = assess_without_outputs(self.run_job(device, Stage::Build)?);
        if build.verdict.status() == Status::Finding {
            return Ok(build);
        }
        if is_enough_to_build && build.verdict == Verdict::Built {
            let reason = text::joined(
                of_reference.diagnostics.iter().map(|found| &found.message),
                "; ",
            );
            self.evidence
                .notes
                .push(format!("the reference has no result: {reason}"));
            return Ok(build);
        }
        Err(of_reference)
    }

    /// Whether a failed build of a kernel that did not pass the reference could be held against a device.
    fn is_known_to_be_valid(&self, of_reference: &Assessment, device: &DeviceInfo) -> bool {
        if matches!(
            of_reference.verdict,
            Verdict::Undefined | Verdict::Unexpected
        ) {
            return true;
        }
        // The check of the device's promise would excuse an invalid module, but not C printed from it.
        let bound = &self.prepared.bound;
        let gets_printed_c = device.api == Api::OpenClC && bound.source_for_driver().is_none();
        let may_be_invalid = gets_printed_c && !bound.kernel().needs().tolerance.is_empty();
        self.evidence.is_unfinished && !may_be_invalid
    }

    /// Runs the reference, and checks its result against the case's `expect`.
    fn run_reference(&mut self, device: Option<&DeviceInfo>) -> Step<()> {
        let outcome = match self.prepared.run(&self.options(device)) {
            Ok(outcome) => outcome,
            Err(diagnosis) => {
                let rejection = rejection_for(&diagnosis);
                self.evidence.trace = diagnosis.trace().to_vec();
                self.evidence.translations_may_differ = diagnosis.rests_on_promise();
                self.evidence.invalid_access = diagnosis.invalid_access();
                self.evidence.is_unfinished = rejection.verdict == Verdict::Unsupported;
                return Err(rejection.into());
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

        let mut job = self
            .prepared
            .job(&self.oracle.settings, recording, reference);
        // Level Zero always tells where its buffers are, so it is spared the search.
        if let Some(outcome) = reference
            && device.info().api != Api::LevelZero
        {
            let mut buffers = 0..job.buffers.len();
            job.may_store_addresses = buffers.any(|index| !outcome.addresses_in(index).is_empty());
        }
        let attempt = device.run(&job);
        if attempt.unrepeated_failure.is_some() {
            self.evidence.unrepeated_failure = attempt.unrepeated_failure;
        }
        match attempt.outcome {
            DeviceOutcome::Interrupted => Err(Rejection::interrupted().into()),
            outcome => Ok(outcome),
        }
    }

    /// Compares the device's buffers with the reference's.
    fn compare(&self, device: &DeviceInfo, execution: &mut Execution) -> Step<Assessment> {
        let given_sizes = self.prepared.inputs.iter().map(|buffer| buffer.len());
        let returned_sizes = execution.buffers.iter().map(|buffer| buffer.len());
        let outcome = match &self.evidence.reference {
            Some(outcome) if given_sizes.eq(returned_sizes) => outcome,
            _ => {
                return Ok(after_launch(Verdict::NotRun)
                    .because("the device did not return the buffers that it was given"));
            }
        };
        addresses::translate(&self.prepared, outcome, execution);
        let find_allowed = || self.find_allowed(device);
        let mut comparison =
            compare::with_device(&self.prepared, outcome, execution, find_allowed)?;
        let Some(allowed) = comparison.allowed.take() else {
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
            self.diverged(comparison, outcome, execution)
        } else {
            inconclusive(comparison.open)
        };
        Ok(unless_excused(assessment, misbehaviour, &allowed))
    }

    /// Compares the text that the device printed, unless its buffers are wrong already.
    fn compare_printed(
        &mut self,
        of_buffers: Assessment,
        device: &DeviceInfo,
        printed: &[u8],
    ) -> Step<Assessment> {
        self.evidence.printed = Some(String::from_utf8_lossy(printed).into_owned());
        let Some(outcome) = &self.evidence.reference else {
            return Ok(of_buffers);
        };
        if outcome.printout().is_cut() {
            let note = "the kernel prints more than 1 MiB, so its text was not compared";
            self.evidence.notes.push(note.to_owned());
            return Ok(of_buffers);
        }
        if !matches!(of_buffers.verdict, Verdict::Pass | Verdict::Inconclusive) {
            return Ok(of_buffers);
        }

        let find_allowed = || self.find_allowed(device);
        let of_text = printing::assess(outcome, printed, &device.capabilities, find_allowed)?;
        match of_text {
            Some(of_text) if of_text.is_misprint || of_buffers.verdict == Verdict::Pass => {
                Ok(of_text)
            }
            _ => Ok(of_buffers),
        }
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

    fn diverged(
        &self,
        comparison: Comparison,
        outcome: &Outcome,
        execution: &Execution,
    ) -> Assessment {
        let mismatches = comparison.wrong;
        let mut messages = Vec::new();
        for mismatch in &mismatches {
            messages.push(format!("{IS_WRONG} in {mismatch}"));
        }
        for slot in comparison.wrong_addresses {
            messages.push(addresses::describe_wrong(
                &self.prepared,
                outcome,
                execution,
                slot,
            ));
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
        if let Some(original) = self.original {
            options.step_limit = options.step_limit.min(original.step_limit());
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
