//! The oracle: from a case and a device to a verdict.
//!
//! Running, shrinking and fuzzing all get their verdicts from [`Oracle`]. A verdict against a
//! device needs a valid module, a run that is free of undefined behaviour, and an output that the
//! specification does not allow. `pass` needs a launch that ran.
//!
//! `judge` settles how a source is translated, with the macros from `device_macros`. `prepared`
//! binds a case to its kernel, and `evaluation` runs the reference and the device in turn.
//! `compare` and `addresses` check their buffers, and `printing` and `interleaving` their text.
//! `source_doubts` guards a driver that compiled the source itself, `image_signs` checks what a
//! translation has lost, and `verdicts` words the result. `captured` gives a meaning to the bytes
//! of a running program's launch. The other modules describe what was found.

mod addresses;
mod agreement;
mod assessment;
mod captured;
mod compare;
mod device_macros;
mod evaluation;
mod image_signs;
mod interleaving;
mod judge;
mod pattern;
mod prepared;
mod printing;
mod reproducer;
mod settings;
mod source_doubts;
#[cfg(test)]
mod tests;
mod verdicts;

use std::sync::Arc;
use std::time::Instant;

use zediff_reference::{Cancellation, FloatRules, Judgement, Options, Outcome};

pub use agreement::Agreement;
pub use assessment::{Assessment, DecidedBy, Evidence};
pub use captured::recorded_device;
pub use compare::{Mismatch, Pixels};
pub use judge::Judged;
pub use pattern::{Cell, WorkItemMap};
pub use prepared::read_recording;
pub use reproducer::{Check, Reproducer, ReproducerCall};
pub use settings::Settings;
pub use verdicts::{unconfirmed, without_accusation};

use self::device_macros::Probes;
use self::evaluation::{Evaluation, Original, Step};
use self::prepared::{BoundCase, PreparedCase};
use crate::case::{Allowance, Case, Language, Strictness};
use crate::device::{BuildArtifacts, Device, DeviceInfo, DeviceOutcome, Job, Recording, Stage};
use crate::diagnostic::Rejection;
use crate::frontend::{Program, Programs};
use crate::internal_error::Failpoint;
use crate::interrupt::Limit;
use crate::ir::{self, Ir};
use crate::promise::Promise;
use crate::text;
use crate::verdict::Verdict;

/// Gives verdicts, to any number of threads at once.
pub struct Oracle {
    settings: Settings,
    programs: Programs,
    probes: Probes,
}

/// A case whose module has been rewritten for one device.
pub struct Rewritten {
    pub case: Case,
    pub is_within_promise: bool,
}

impl Oracle {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            programs: Programs::default(),
            probes: Probes::default(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns the module of the case's kernel, which is compiled only on the first call.
    pub fn program(&self, case: &Case) -> Result<Arc<Program>, Rejection> {
        self.programs
            .load(&case.kernel.code_to_compile(), self.settings.timeout)
    }

    /// Gives the verdict of the reference alone.
    pub fn check(&self, case: &Case) -> Assessment {
        self.check_with(case, None)
    }

    /// Does as [`Self::check`], with the sub-group size that a device has chosen.
    fn check_with(&self, case: &Case, sub_group_size: Option<u32>) -> Assessment {
        self.assess(case, None, &mut |evaluation| {
            evaluation.assume_sub_group_size(sub_group_size);
            evaluation.on_reference()
        })
    }

    /// Whether no device could give what an `unexpected` case expects, from this module.
    fn rules_out_expectation(&self, case: &Case, assessment: &Assessment) -> bool {
        let options = self.options(case, None, assessment.evidence.sub_group_size);
        let Some(allowed) = self
            .prepare(case)
            .ok()
            .and_then(|prepared| prepared.allowed(&options).ok())
        else {
            return false;
        };
        assessment.mismatches.iter().any(|mismatch| {
            let size = mismatch.ty.size();
            mismatch.samples.iter().any(|sample| {
                let expected = &sample.expected.to_le_bytes()[..size];
                let judgement = allowed.judge(mismatch.buffer, sample.index * size, expected);
                matches!(judgement, Judgement::Wrong { .. })
            })
        })
    }

    /// Gives the verdict on a case and a device. A finding counts only if its evidence has nothing
    /// `unpromised`.
    pub fn evaluate(&self, case: &Case, device: &mut dyn Device) -> Assessment {
        self.assess(case, None, &mut |evaluation| evaluation.on_device(device))
    }

    /// Does as [`Self::evaluate`] for a smaller candidate of the case that was assessed as
    /// `original`. It gives up early on a candidate that is undefined or runs far longer.
    pub fn evaluate_candidate(
        &self,
        candidate: &Case,
        device: &mut dyn Device,
        original: &Assessment,
    ) -> Assessment {
        self.assess(candidate, Some(original), &mut |evaluation| {
            evaluation.on_device(device)
        })
    }

    /// Whether a candidate has no more undefined behaviour and no more warnings than the case that
    /// was assessed as `best`. Only the reference runs.
    pub fn is_as_well_defined(&self, candidate: &Case, best: &Assessment) -> bool {
        let best_run = best.evidence.reference.as_ref();
        let assessment = self.assess(candidate, Some(best), &mut |evaluation| {
            evaluation.assume_sub_group_size(best.evidence.sub_group_size);
            evaluation.on_reference()
        });
        let is_acceptable = match assessment.verdict {
            Verdict::Pass => true,
            // A build can fail on a kernel that never ran to its end on the reference.
            Verdict::Undefined => best_run.is_none(),
            Verdict::Unsupported => best_run.is_none() && assessment.evidence.is_unfinished,
            _ => false,
        };
        let is_clean = if best.decided_by == DecidedBy::Device(Stage::Run) {
            assessment.evidence.is_as_clean_as(&best.evidence)
        } else {
            assessment.evidence.warnings.len() <= best.evidence.warnings.len()
        };
        is_acceptable && is_clean
    }

    /// Does as [`Self::check`] for a variation of the case that was assessed as `original`. It
    /// gives up early on one that runs far longer.
    pub fn check_variation(&self, variation: &Case, original: &Assessment) -> Assessment {
        self.assess(variation, Some(original), &mut |evaluation| {
            evaluation.assume_sub_group_size(original.evidence.sub_group_size);
            evaluation.on_reference()
        })
    }

    /// Calls `work` with the job that builds each case, unless one of them is not valid.
    pub fn with_build_jobs<T>(
        &self,
        cases: &[&Case],
        work: impl FnOnce(Vec<Job>) -> T,
    ) -> Option<T> {
        let prepared = cases.iter().map(|case| self.prepare(case).ok());
        let prepared: Vec<PreparedCase> = prepared.collect::<Option<_>>()?;
        let jobs = prepared
            .iter()
            .map(|case| case.job(&self.settings, None, None));
        Some(work(jobs.collect()))
    }

    /// Returns the case with only the entry points that it launches, if its module has others.
    pub fn isolate(&self, case: &Case) -> Option<Case> {
        if case.is_compiled_by_driver() || !self.bind(case).ok()?.has_other_entry_points() {
            return None;
        }
        self.keep_launched_kernels(case)
    }

    /// Rewrites the case's module to bring it as near to a device's promise as it gets without
    /// reduction. Returns `None` if the result is not a valid case.
    pub fn rewrite(&self, case: &Case, promise: &Promise) -> Option<Rewritten> {
        if case.is_compiled_by_driver() {
            return None;
        }
        let rewritten = self.rewrite_module(case, promise)?;
        // What is left may be in a kernel or a type that the case does not use.
        if !rewritten.is_within_promise
            && let Some(isolated) = self.keep_launched_kernels(&rewritten.case)
        {
            return self.rewrite_module(&isolated, promise);
        }
        Some(rewritten)
    }

    fn rewrite_module(&self, case: &Case, promise: &Promise) -> Option<Rewritten> {
        let bound = self.bind(case).ok()?;
        let mut ir = ir_without_debug_paths(&bound.program);
        promise.rewrite(&mut ir, &bound.find_unpromised(promise));

        let case = with_module(case, &ir)?;
        let is_within_promise = self.bind(&case).ok()?.find_unpromised(promise).is_empty();
        Some(Rewritten {
            case,
            is_within_promise,
        })
    }

    fn keep_launched_kernels(&self, case: &Case) -> Option<Case> {
        let bound = self.bind(case).ok()?;
        let isolated = with_module(case, &launched_kernels(&bound))?;
        self.bind(&isolated).ok()?;
        Some(isolated)
    }

    /// Returns the kernels that a case launches, with all that they use, for editing.
    pub fn launched_kernels(&self, case: &Case) -> Option<Ir> {
        Some(launched_kernels(&self.bind(case).ok()?))
    }

    /// Returns the global id of the work-item that wrote the first wrong element.
    pub fn first_wrong_work_item(&self, case: &Case, assessment: &Assessment) -> Option<[u64; 3]> {
        let mismatch = assessment.mismatches.first()?;
        let outcome = self.run_recording_writers(case, assessment)?;
        let offset = mismatch.indices[0] as usize * mismatch.ty.size();
        let writer = outcome.writer(mismatch.buffer, offset)?;
        Some(writer.global)
    }

    /// Runs the reference with a trace of the [first wrong work-item](Self::first_wrong_work_item),
    /// or of the launch's first work-item if none is wrong.
    pub fn run_traced(&self, case: &Case, assessment: &Assessment) -> Option<Outcome> {
        let work_item = self.first_wrong_work_item(case, assessment);
        let mut options = self.options(case, None, assessment.evidence.sub_group_size);
        options.trace = Some(work_item.unwrap_or(case.launch.offset));
        self.prepare(case).ok()?.run(&options).ok()
    }

    /// Finds which work-items wrote the wrong elements. That takes another run of the reference.
    pub fn work_item_map(&self, case: &Case, assessment: &Assessment) -> Option<WorkItemMap> {
        if assessment.verdict != Verdict::Diverged || assessment.mismatches.is_empty() {
            return None;
        }
        let outcome = self.run_recording_writers(case, assessment)?;
        Some(WorkItemMap::new(
            &case.launch,
            &assessment.mismatches,
            &outcome,
        ))
    }

    /// Builds the kernel on the device, and returns the build's log and machine code. The machine
    /// code also comes as a recording if `replay` can run it.
    pub fn artifacts(
        &self,
        case: &Case,
        device: &mut dyn Device,
    ) -> Option<(BuildArtifacts, Option<Recording>)> {
        let prepared = self.prepare(case).ok()?;
        if device.info().replays() {
            return None;
        }
        let attempt = device.run(&prepared.job(&self.settings, None, None));
        if attempt.outcome == DeviceOutcome::Interrupted {
            // The device still holds the artifacts of some earlier build.
            return None;
        }

        let artifacts = device.artifacts()?;
        let mut recording = None;
        if device.info().makes_recordings()
            && !case.is_compiled_by_driver()
            && let Ok(text) = str::from_utf8(&artifacts.machine_code)
        {
            recording = prepared
                .bound
                .with_provenance(|provenance| Recording::of_compilation(text, provenance));
        }
        Some((artifacts, recording))
    }

    /// Works out what a standalone program needs to run the case and check its outputs.
    pub fn reproducer(
        &self,
        case: &Case,
        assessment: &Assessment,
        device: &DeviceInfo,
    ) -> Option<Reproducer> {
        let options = self.options(case, Some(device), assessment.evidence.sub_group_size);
        let prepared = self.prepare(case).ok()?;
        Reproducer::new(prepared, assessment, &options, &self.settings, device)
    }

    fn run_recording_writers(&self, case: &Case, assessment: &Assessment) -> Option<Outcome> {
        let mut options = self.options(case, None, assessment.evidence.sub_group_size);
        options.record_writers = true;
        self.prepare(case).ok()?.run(&options).ok()
    }

    fn bind<'c>(&self, case: &'c Case) -> Result<BoundCase<'c>, Rejection> {
        BoundCase::new(case, &self.programs, &self.settings)
    }

    fn prepare<'c>(&self, case: &'c Case) -> Result<PreparedCase<'c>, Rejection> {
        self.bind(case)?.fill_buffers()
    }

    /// Prepares the case and takes it through `steps`. If the case is a shrinking candidate,
    /// `original` is the assessment of the case that it would replace.
    fn assess(
        &self,
        case: &Case,
        original: Option<&Assessment>,
        steps: &mut dyn FnMut(&mut Evaluation) -> Step<Assessment>,
    ) -> Assessment {
        let prepared = match self.prepare(case) {
            Ok(prepared) => prepared,
            Err(rejection) => return self.located(case, rejection.into()),
        };
        let mut evaluation = Evaluation::new(self, prepared, original.map(Original::of));
        let assessment = match steps(&mut evaluation) {
            Ok(assessment) => assessment,
            Err(early_assessment) => *early_assessment,
        };
        let evidence = evaluation.into_evidence();
        self.located(
            case,
            Assessment {
                evidence,
                ..assessment
            },
        )
    }

    /// Makes an assessment name the lines of the user's own file, if its module has any lines.
    fn located(&self, case: &Case, mut assessment: Assessment) -> Assessment {
        let code = &case.kernel.code;
        let has_messages =
            !assessment.diagnostics.is_empty() || !assessment.evidence.warnings.is_empty();
        if has_messages
            && code.language == Language::OpenClC
            && let Ok(source) = code.text.read(&code.span)
        {
            for diagnostic in &mut assessment.diagnostics {
                verdicts::locate(diagnostic, &source);
            }
            for warning in &mut assessment.evidence.warnings {
                (*warning, _) = verdicts::with_source_lines(warning, &source);
            }
        }
        assessment
    }

    /// Returns the options for a run of the reference that starts now.
    fn options(
        &self,
        case: &Case,
        device: Option<&DeviceInfo>,
        sub_group_size: Option<u32>,
    ) -> Options {
        let mut options = Options::default();
        options.sub_group_size = sub_group_size.unwrap_or(options.sub_group_size);
        options.step_limit = self.settings.step_limit.unwrap_or(options.step_limit);
        options.threads = self.settings.threads;
        options.trace = self.settings.trace;
        options.cancellation = Some(self.cancellation(case));
        options.float_rules = float_rules(case, device);
        options.stored_addresses = case.stored_addresses().unwrap_or_default();
        options.allows_races = case.kernel.allow.contains(&Allowance::Race);
        options.allows_broken_restrict = case.kernel.allow.contains(&Allowance::Restrict);
        options.finds_type_punning = case.kernel.code.strictness == Strictness::Checked;
        options
    }

    /// Cancels a run of the reference when the calling thread must stop, or the run's time is up.
    fn cancellation(&self, case: &Case) -> Cancellation {
        let limit = Limit::current();
        let time_allowed = self.settings.reference_time(case.before.len() + 1);
        let started = Instant::now();
        Cancellation::new(move || {
            Failpoint::Reference.panic_if_chosen();
            limit.is_reached() || started.elapsed() >= time_allowed
        })
    }
}

fn launched_kernels(bound: &BoundCase) -> Ir {
    let mut ir = ir_without_debug_paths(&bound.program);
    ir.keep_entry_points(&bound.entry_points());
    ir
}

/// Returns the case with another module, which no recording fits.
pub fn with_module(case: &Case, ir: &Ir) -> Option<Case> {
    let mut case = case.clone().with_assembly(ir.to_assembly().ok()?);
    case.kernel.recording = None;
    Some(case)
}

fn ir_without_debug_paths(program: &Program) -> Ir {
    match ir::without_debug_paths(&program.module) {
        Some(module) => Ir::of(&module),
        None => Ir::of(&program.module),
    }
}

/// Works out how far a device's floats may be from the exact ones.
fn float_rules(case: &Case, device: Option<&DeviceInfo>) -> FloatRules {
    let mut rules = FloatRules::default();
    let build_options = &if case.is_compiled_by_driver() {
        case.kernel.options_for_source(false)
    } else {
        case.kernel.build_options.clone()
    };
    if let Some(device) = device {
        let capabilities = &device.capabilities;
        rules.flushes_f16 = capabilities.flushes_f16;
        rules.flushes_f32 = capabilities.flushes_f32;
        if let Some(opencl) = &capabilities.opencl
            && let Some(profile) = opencl.embedded_profile
        {
            rules.embedded_profile = true;
            rules.rounds_f32_toward_zero = profile.rounds_toward_zero;
            rules.lacks_infinities = profile.lacks_infinities;
        }
        if capabilities.rounds_divide_correctly {
            rules = rules.with_build_options(build_options);
        }
    }
    // The driver never sees the front end's options, so they cannot hold it to more accuracy.
    let compile_options = text::joined(&case.kernel.code.compile_options, " ");
    rules
        .loosened_by(build_options)
        .loosened_by(&compile_options)
}
