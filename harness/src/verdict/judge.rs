//! The order in which the reference and the device are heard.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use zediff_reference::{Cancellation, Diagnosis, DiagnosisKind, Options, Outcome};

use super::trial::{Bound, Trial};
use super::{
    Exhibit, Ground, Mismatch, Remarks, Ruling, Settings, Status, Verdict, WorkItemMap, compare,
};
use crate::case::Case;
use crate::device::{
    Device, DeviceInfo, DeviceOutcome, Execution, Nature, Products, Recording, Stage,
};
use crate::fault::{Fault, Rejection};
use crate::frontend::{Program, Programs};
use crate::internal_error::Failpoint;
use crate::interrupt::{self, Limit};
use crate::ir::Ir;
use crate::words;

/// Gives verdicts, to any number of threads at once.
pub struct Judge {
    settings: Settings,
    programs: Programs,
}

/// Each step of a hearing may end it with a ruling.
type Step<T> = Result<T, Box<Ruling>>;

impl From<Rejection> for Box<Ruling> {
    fn from(rejection: Rejection) -> Self {
        Self::new(rejection.into())
    }
}

impl Judge {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            programs: Programs::default(),
        }
    }

    /// The module of the case's kernel.
    pub fn program(&self, case: &Case) -> Result<Arc<Program>, Rejection> {
        self.programs.load(&case.kernel.code, self.settings.timeout)
    }

    /// The verdict of the reference alone.
    pub fn check(&self, case: &Case) -> Ruling {
        self.hear(case, None, |hearing| {
            hearing
                .reference(None)
                .map(|()| Ruling::new(Verdict::Pass, Ground::Case))
        })
    }

    /// The verdict on a case and a device.
    pub fn rule(&self, case: &Case, device: &mut dyn Device) -> Ruling {
        self.hear(case, None, |hearing| hearing.with_device(device))
    }

    /// The case with only the entry points that it launches, if its module has others.
    pub fn isolate(&self, case: &Case) -> Option<Case> {
        let bound = self.bind(case).ok().filter(Bound::has_other_entry_points)?;
        let mut ir = Ir::of(&bound.program.module);
        ir.keep_entry_points(&bound.entry_points());
        let mut isolated = case.clone().with_assembly(ir.to_assembly().ok()?);
        isolated.kernel.recording = None;
        self.bind(&isolated).is_ok().then_some(isolated)
    }

    /// As [`Self::rule`], but quick to give up on a case that is to take the place of one with the `original` ruling.
    pub fn rule_on_candidate(
        &self,
        case: &Case,
        device: &mut dyn Device,
        original: &Ruling,
    ) -> Ruling {
        self.hear(case, original.remarks.reference.as_ref(), |hearing| {
            hearing.with_device(device)
        })
    }

    /// Whether the reference finds no more fault with a candidate than with the case that got the `best` ruling.
    pub fn admits(&self, candidate: &Case, best: &Ruling) -> bool {
        let ruling = self.hear(candidate, best.remarks.reference.as_ref(), |hearing| {
            hearing.remarks.sub_group_size = best.remarks.sub_group_size;
            hearing
                .reference(None)
                .map(|()| Ruling::new(Verdict::Pass, Ground::Case))
        });
        let is_sound = ruling.verdict == Verdict::Pass
            || ruling.verdict == Verdict::Undefined && best.remarks.reference.is_none();
        is_sound && ruling.remarks.warnings.len() <= best.remarks.warnings.len()
    }

    /// The global id of the work-item that wrote the first wrong element.
    pub fn culprit(&self, case: &Case, ruling: &Ruling) -> Option<[u64; 3]> {
        let mismatch = ruling.mismatches.first()?;
        let outcome = self.rerun(case, ruling, |options| options.record_writers = true)?;
        Some(
            outcome
                .writer(
                    mismatch.buffer,
                    mismatch.indices[0] as usize * mismatch.ty.size(),
                )?
                .global,
        )
    }

    /// A run that traces the [culprit](Self::culprit), or else the first work-item.
    pub fn observe(&self, case: &Case, ruling: &Ruling) -> Option<Outcome> {
        let traced = self.culprit(case, ruling).unwrap_or(case.launch.offset);
        self.rerun(case, ruling, |options| options.trace = Some(traced))
    }

    fn rerun(
        &self,
        case: &Case,
        ruling: &Ruling,
        adjust: impl FnOnce(&mut Options),
    ) -> Option<Outcome> {
        let mut options = self.options(case, None, ruling.remarks.sub_group_size);
        adjust(&mut options);
        self.bind(case)
            .and_then(Bound::fill)
            .ok()?
            .run(&options)
            .ok()
    }

    /// What the device's build of the kernel leaves, and that as a recording if `replay` can run it.
    pub fn products(
        &self,
        case: &Case,
        device: &mut dyn Device,
    ) -> Option<(Products, Option<Recording>)> {
        let (trial, nature) = (
            self.bind(case).and_then(Bound::fill).ok()?,
            device.info().nature,
        );
        (nature != Nature::Replayed).then_some(())?;
        // The device would still hold the products of some other build.
        if device.run(&trial.job(&self.settings, None, None)).outcome == DeviceOutcome::Interrupted
        {
            return None;
        }
        let products = device.products()?;
        let text = str::from_utf8(&products.machine_code)
            .ok()
            .filter(|_| nature == Nature::Emulated);
        let recording = text.and_then(|text| {
            trial
                .bound
                .with_provenance(|made| Recording::of_compilation(text, made))
        });
        Some((products, recording))
    }

    /// The case as another program would run it and check it.
    pub fn exhibit(&self, case: &Case, ruling: &Ruling, device: &DeviceInfo) -> Option<Exhibit> {
        let options = self.options(case, Some(device), ruling.remarks.sub_group_size);
        Exhibit::new(
            self.bind(case).and_then(Bound::fill).ok()?,
            ruling,
            &options,
            &self.settings,
        )
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Which work-items wrote the elements that a ruling found wrong. It takes another run of the reference.
    pub fn map(&self, case: &Case, ruling: &Ruling) -> Option<WorkItemMap> {
        if ruling.verdict != Verdict::Diverged || ruling.mismatches.is_empty() {
            return None;
        }
        let outcome = self.rerun(case, ruling, |options| options.record_writers = true)?;
        Some(WorkItemMap::new(
            &case.launch,
            &ruling.mismatches,
            |buffer, offset| outcome.writer(buffer, offset),
        ))
    }

    fn bind<'c>(&self, case: &'c Case) -> Result<Bound<'c>, Rejection> {
        Bound::new(case, &self.programs, &self.settings)
    }

    /// `rival` is the reference's run of the case that this one is to replace.
    fn hear(
        &self,
        case: &Case,
        rival: Option<&Outcome>,
        steps: impl FnOnce(&mut Hearing) -> Step<Ruling>,
    ) -> Ruling {
        let trial = match self.bind(case).and_then(Bound::fill) {
            Ok(trial) => trial,
            Err(rejection) => return rejection.into(),
        };
        let mut hearing = Hearing {
            judge: self,
            trial,
            rival_steps: rival.map(Outcome::steps),
            remarks: Remarks::default(),
        };
        let ruling = steps(&mut hearing).unwrap_or_else(|early| *early);
        let Hearing {
            trial, mut remarks, ..
        } = hearing;
        let of_run = remarks.reference.iter().flat_map(Outcome::warnings);
        remarks.warnings.extend(
            trial
                .bound
                .kernel()
                .warnings()
                .iter()
                .chain(of_run)
                .cloned(),
        );
        Ruling { remarks, ..ruling }
    }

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
        if let Some(device) = device {
            options.float_rules.flushes_f16 = device.capabilities.flushes_f16;
            options.float_rules.flushes_f32 = device.capabilities.flushes_f32;
        }
        let compile_options = words::joined(&case.kernel.code.compile_options, " ");
        options.float_rules = options
            .float_rules
            .with_build_options(&case.kernel.build_options)
            .with_build_options(&compile_options);
        options
    }

    /// Ends a run of the reference that starts now when this thread must stop, or when the run has had its time.
    fn cancellation(&self, case: &Case) -> Cancellation {
        let limit = Limit::current();
        let allowed = self.settings.reference_time(case.before.len() + 1);
        let started = Instant::now();
        Cancellation::new(move || {
            Failpoint::Reference.panic_if_chosen();
            limit.is_reached() || started.elapsed() >= allowed
        })
    }
}

/// One case on its way to a verdict.
struct Hearing<'a> {
    judge: &'a Judge,
    trial: Trial<'a>,
    /// For a candidate: what the case that it is to replace took, without undefined behaviour.
    rival_steps: Option<u64>,
    remarks: Remarks,
}

impl Hearing<'_> {
    fn with_device(&mut self, device: &mut dyn Device) -> Step<Ruling> {
        let info = device.info().clone();
        if info.nature == Nature::Replayed {
            self.remarks.recording = self.trial.bound.recording()?;
        }
        let mut earlier = self
            .trial
            .bound
            .calls
            .iter()
            .rev()
            .skip(1)
            .map(|call| call.kernel.needs());
        if earlier.any(|needs| needs.sub_groups && needs.sub_group_size.is_none()) {
            let why = "an earlier launch uses sub-groups and requires no size, so the reference cannot know the device's";
            return Ok(Ruling::new(Verdict::Unsupported, Ground::Declined).because(why));
        }
        let needs = self.trial.bound.kernel().needs();
        let device_decides_sub_groups = needs.sub_groups && needs.sub_group_size.is_none();
        if device_decides_sub_groups
            && let DeviceOutcome::Built { sub_group_size } = self.ask(device, Stage::Build)?
        {
            self.remarks.sub_group_size = sub_group_size;
        }

        if let Err(ruling) = self.reference(Some(&info)) {
            // What a driver does to a valid module while building it holds whatever a run would do. But the
            // reference cannot vouch for a module that it does not support.
            if matches!(ruling.verdict, Verdict::Undefined | Verdict::Unexpected)
                && self.rival_steps.is_none()
            {
                objection(self.ask(device, Stage::Build)?)?;
            }
            return Err(ruling);
        }

        match self.ask(device, Stage::Run)? {
            DeviceOutcome::Ran(execution) => {
                let size = execution
                    .sub_group_size
                    .filter(|_| device_decides_sub_groups);
                if size.is_some() && size != self.remarks.sub_group_size {
                    self.remarks.sub_group_size = size;
                    self.reference(Some(&info))?;
                }
                let sizes = self
                    .trial
                    .bound
                    .kernel()
                    .needs()
                    .sub_group_size
                    .zip(execution.sub_group_size);
                self.remarks.defies_sub_group_size =
                    sizes.is_some_and(|(required, chosen)| required != chosen);
                let ruling = self.compare(&info, &execution)?;
                let mut digest = DefaultHasher::new();
                for Mismatch {
                    buffer,
                    ty,
                    indices,
                    ..
                } in &ruling.mismatches
                {
                    indices.iter().for_each(|&index| {
                        (
                            buffer,
                            index,
                            ty.get(&execution.buffers[*buffer], index as usize),
                        )
                            .hash(&mut digest)
                    });
                }
                self.remarks.outputs = Some(digest.finish());
                Ok(ruling)
            }
            other => Ok(without_outputs(other)),
        }
    }

    /// Runs the reference, and holds it to `expect`.
    fn reference(&mut self, device: Option<&DeviceInfo>) -> Step<()> {
        let outcome = self.trial.run(&self.options(device)).map_err(|diagnosis| {
            self.remarks.trace = diagnosis.trace().to_vec();
            reject(&diagnosis)
        })?;
        self.remarks.trace = outcome.trace().to_vec();
        let mismatches = compare::with_expect(&self.trial, self.remarks.reference.insert(outcome));
        if mismatches.is_empty() {
            return Ok(());
        }
        let faults = mismatches.iter().map(|mismatch| {
            let expect = &self.trial.bound.case.buffers[mismatch.buffer].expect;
            let fault = Fault::new(format!("the reference differs from `expect` in {mismatch}"));
            Fault {
                place: expect.as_ref().map(|expect| expect.place.clone()),
                ..fault
            }
        });
        Err(Box::new(Ruling {
            faults: faults.collect(),
            mismatches,
            ..Ruling::new(Verdict::Unexpected, Ground::Case)
        }))
    }

    fn ask(&mut self, device: &mut dyn Device, stage: Stage) -> Step<DeviceOutcome> {
        let Remarks {
            recording,
            reference,
            ..
        } = &self.remarks;
        if device.info().nature == Nature::Replayed && recording.is_none() {
            return Ok(DeviceOutcome::Unsupported(
                "the case has no `recording` to replay".to_owned(),
            ));
        }
        let reference = reference.as_ref().filter(|_| stage == Stage::Run);
        let attempt = device.run(&self.trial.job(
            &self.judge.settings,
            recording.as_ref(),
            reference,
        ));
        self.remarks.lone_failure = attempt.lone_failure.or(self.remarks.lone_failure.take());
        match attempt.outcome {
            DeviceOutcome::Interrupted => Err(Rejection::interrupted().into()),
            outcome => Ok(outcome),
        }
    }

    fn compare(&self, device: &DeviceInfo, execution: &Execution) -> Step<Ruling> {
        let ruling = |verdict| Ruling::new(verdict, Ground::Device(Stage::Run));
        let sizes = self.trial.inputs.iter().map(|buffer| buffer.len());
        let is_whole = sizes.eq(execution.buffers.iter().map(|buffer| buffer.len()));
        let Some(outcome) = self.remarks.reference.as_ref().filter(|_| is_whole) else {
            return Ok(ruling(Verdict::NotRun)
                .because("the device did not return the buffers that it was given"));
        };
        let allowed = || {
            self.trial
                .allowed(&self.options(Some(device)))
                .map_err(|diagnosis| reject(&diagnosis))
        };
        let compare::Comparison { wrong, open } =
            compare::with_device(&self.trial, outcome, execution, allowed)?;

        let buffers = &self.trial.bound.case.buffers;
        let strays = execution
            .stray_writes
            .iter()
            .map(|stray| stray.describe(|index| &buffers[index].name));
        let differences = wrong
            .iter()
            .map(|mismatch| format!("the device is wrong in {mismatch}"));
        let mut faults: Vec<Fault> = differences.chain(strays).map(Fault::new).collect();
        if !faults.is_empty() {
            let sizes = self
                .trial
                .bound
                .kernel()
                .needs()
                .sub_group_size
                .zip(execution.sub_group_size);
            faults.extend(sizes.filter(|(required, chosen)| required != chosen).map(|(required, chosen)| {
                Fault::new(format!("the kernel requires sub-groups of {required}, and the driver reports {chosen}"))
            }));
            faults.extend(execution.caveats.iter().map(Fault::new));
            return Ok(Ruling {
                faults,
                mismatches: wrong,
                ..ruling(Verdict::Diverged)
            });
        }
        let verdict = if open.is_empty() {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
        let (faults, mismatches) = open
            .into_iter()
            .map(|(mismatch, why)| {
                let fault = Fault::new(format!(
                    "the device differs in {mismatch}, which the specification leaves open: {why}"
                ));
                (
                    fault.remedy(
                        "to leave an element out of the comparison, give it as \"any\" in `expect`",
                    ),
                    mismatch,
                )
            })
            .unzip();
        Ok(Ruling {
            faults,
            mismatches,
            ..ruling(verdict)
        })
    }

    fn options(&self, device: Option<&DeviceInfo>) -> Options {
        let mut options =
            self.judge
                .options(self.trial.bound.case, device, self.remarks.sub_group_size);
        // An edit often makes a loop endless.
        let ample = self.rival_steps.map_or(u64::MAX, |steps| {
            steps.saturating_mul(4).saturating_add(20_000)
        });
        options.step_limit = options.step_limit.min(ample);
        options
    }
}

fn reject(diagnosis: &Diagnosis) -> Rejection {
    let fault = Fault::new(diagnosis);
    match diagnosis.kind() {
        DiagnosisKind::Undefined => fault.is(Verdict::Undefined),
        DiagnosisKind::InvalidCall => fault.is(Verdict::InvalidCase),
        DiagnosisKind::StepLimit => fault
            .remedy("if the kernel does end, raise --step-limit")
            .is(Verdict::Unsupported),
        DiagnosisKind::Cancelled if interrupt::must_stop() => Rejection::interrupted(),
        DiagnosisKind::Cancelled => Fault::new("the reference did not finish within --timeout")
            .remedy("raise --timeout, or launch fewer work-items")
            .is(Verdict::Unsupported),
        _ => fault.is(Verdict::Unsupported),
    }
}

/// Ends the hearing if a build is a finding.
fn objection(outcome: DeviceOutcome) -> Step<()> {
    let ruling = without_outputs(outcome);
    if ruling.verdict.status() == Status::Finding {
        Err(Box::new(ruling))
    } else {
        Ok(())
    }
}

/// The ruling on a job that left nothing to compare.
fn without_outputs(outcome: DeviceOutcome) -> Ruling {
    let (verdict, ground, message) = match outcome {
        DeviceOutcome::Built { .. } | DeviceOutcome::Ran(_) => {
            return Ruling::new(Verdict::Built, Ground::Device(Stage::Build));
        }
        DeviceOutcome::BuildFailed(message) => {
            (Verdict::BuildFailed, Ground::Device(Stage::Build), message)
        }
        DeviceOutcome::KernelMissing(message) => (
            Verdict::KernelMissing,
            Ground::Device(Stage::Build),
            message,
        ),
        DeviceOutcome::Crashed { during, message } => {
            (Verdict::Crashed, Ground::Device(during), message)
        }
        DeviceOutcome::Hung { during, message } => (Verdict::Hung, Ground::Device(during), message),
        DeviceOutcome::OutOfTime(message) => {
            (Verdict::Inconclusive, Ground::Device(Stage::Run), message)
        }
        DeviceOutcome::NotRun(message) => (Verdict::NotRun, Ground::Device(Stage::Build), message),
        DeviceOutcome::Interrupted => return Rejection::interrupted().into(),
        DeviceOutcome::Unsupported(message) => (Verdict::Unsupported, Ground::Declined, message),
    };
    Ruling::new(verdict, ground).because(message)
}
