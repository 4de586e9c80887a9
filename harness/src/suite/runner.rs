//! From one case file to its results.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::{As, FromInto};

use super::devices::{Devices, Handle, Target};
use super::task::{CasePath, Observer, Origin, ResultRecord, Task};
use super::triage::{Shrinking, Triage};
use crate::case::{self, Case, CaseFile, Known, Text};
use crate::device::{Device, DeviceSpec, Stage, Workers};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::generate::generate;
use crate::internal_error;
use crate::interrupt;
use crate::oracle::{Agreement, Assessment, DecidedBy, Oracle, Settings};
use crate::report::folder;
use crate::results::CaseResult;
use crate::source::Spanned;
use crate::verdict::{Status, Verdict};

/// All that the cases of a run have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub settings: Settings,
    pub targets: Vec<Target>,
    pub shrinking: Option<Shrinking>,
    /// Where reports go.
    #[serde(with = "As::<FromInto<OsString>>")]
    pub out: PathBuf,
    /// How the user calls zediff.
    pub program: String,
    /// Whether the virtual GPU may keep machine code on disk.
    pub caches: bool,
}

/// Carries out a plan, on any number of threads at once.
pub struct Runner {
    plan: Plan,
    oracle: Oracle,
    devices: Devices,
}

/// A case as a device got it, and that device.
type Subject = (Case, Option<(DeviceSpec, Handle)>);

/// A ruling, and the device that was asked for it.
struct Heard {
    /// As that device got it.
    case: Case,
    assessment: Assessment,
    device: Option<(DeviceSpec, Handle)>,
    /// Why each device before it could not run the case.
    skipped_devices: Vec<Diagnostic>,
    /// Where none could run the case, the description of each that was asked.
    declined_by: Vec<String>,
}

impl Heard {
    fn new(case: Case, assessment: Assessment, device: Option<(DeviceSpec, Handle)>) -> Self {
        Self {
            case,
            assessment,
            device,
            skipped_devices: Vec::new(),
            declined_by: Vec::new(),
        }
    }
}

impl Runner {
    pub fn new(plan: Plan, mut workers: Workers) -> Self {
        workers.caches = plan.caches;
        Self {
            oracle: Oracle::new(plan.settings.clone()),
            devices: Devices::new(workers),
            plan,
        }
    }

    /// One result for each target.
    pub fn examine(&self, task: &Task, observer: &dyn Observer) -> Vec<ResultRecord> {
        let file = read(task);
        let mut records = self.examine_on(&self.plan.targets, task, &file, observer);
        let is_default_run = self.plan.targets == [Target::FirstAble] && task.member.is_named;
        if is_default_run && passes_despite_recorded_fault(&file, &records[0]) {
            self.add_replay(task, &file, &mut records[0]);
        }
        records
    }

    /// Shows the fault that a case's recording keeps, below the result of a device that no longer has it.
    /// It is for people only, because a summary has one result for a case on the default devices.
    fn add_replay(&self, task: &Task, file: &CaseFile, passed: &mut ResultRecord) {
        struct Unobserved;
        impl Observer for Unobserved {}

        let replay = [Target::Device(DeviceSpec::Replay(None))];
        let replayed = self.examine_on(&replay, task, file, &Unobserved).remove(0);
        if replayed.entry.internal_error {
            *passed = replayed;
        } else {
            passed.text += "The case's recording has a known fault. Its replay follows, and is not counted as a result.\n\n";
            passed.text += &replayed.text;
        }
    }

    /// All targets are heard before any report is written, since that says who agrees.
    fn examine_on(
        &self,
        targets: &[Target],
        task: &Task,
        file: &CaseFile,
        observer: &dyn Observer,
    ) -> Vec<ResultRecord> {
        let (mut heard, mut records) = self.hear_all(targets, &task.member, file, observer);
        if records
            .iter()
            .any(|record| record.entry.verdict.status() != Status::Clean)
        {
            for ((result, _), matches_baseline) in
                heard.iter_mut().zip(observer.match_baseline(&records))
            {
                result.matches_baseline = matches_baseline;
            }
        } else if heard.len() == 1 {
            return records;
        }

        let named: Vec<_> = heard
            .iter()
            .map(|(result, _)| (device_name(result), &result.assessment))
            .collect();
        let agreement = Agreement::of(&named);
        for ((result, subject), record) in heard.iter_mut().zip(&mut records) {
            result.agreement = agreement.clone();
            subject.take_if(|_| result.assessment.verdict.status() != Status::Finding);
            *record = ResultRecord {
                is_preliminary: subject.is_some(),
                ..ResultRecord::of(result, &self.plan.program)
            };
        }

        for (index, (mut result, subject)) in heard.into_iter().enumerate() {
            let Some(subject) = subject else { continue };
            observer.keep(&records);
            let work = || self.follow_up(task, index, &mut result, subject, &mut records, observer);
            records[index] = match internal_error::catch(work) {
                Ok(()) => ResultRecord::of(&result, &self.plan.program),
                Err(error) => {
                    records[index].after_internal_error(&task.member, &targets[index], &error)
                }
            };
        }
        records
    }

    fn hear_all(
        &self,
        targets: &[Target],
        member: &CasePath,
        file: &CaseFile,
        observer: &dyn Observer,
    ) -> (Vec<(CaseResult, Option<Subject>)>, Vec<ResultRecord>) {
        let (mut heard, mut records) = (Vec::new(), Vec::new());
        for target in targets {
            if !records.is_empty() {
                observer.keep(&records);
            }
            // A bug that one device meets must not cost the results of the others.
            let (mut result, subject) = internal_error::catch(|| self.hear(member, file, target))
                .unwrap_or_else(|error| {
                    let assessment = Assessment::of_internal_error(error.to_diagnostic());
                    (
                        CaseResult::new(&member.path, member.is_named, assessment),
                        None,
                    )
                });
            result.wanted_device = target.device_id();
            let is_preliminary = result.assessment.verdict.status() == Status::Finding;
            records.push(ResultRecord {
                is_preliminary,
                ..ResultRecord::of(&result, &self.plan.program)
            });
            heard.push((result, subject));
        }
        (heard, records)
    }

    /// Studies the finding on the target with this index, and writes its report.
    fn follow_up(
        &self,
        task: &Task,
        index: usize,
        result: &mut CaseResult,
        (case, mut device): Subject,
        records: &mut [ResultRecord],
        observer: &dyn Observer,
    ) {
        let path = &task.member.path;
        let show_activity =
            |activity: &str| observer.show_activity(&format!("{}: {activity}", path.display()));
        let shrinking = self.plan.shrinking;
        let follow_up = Triage {
            oracle: &self.oracle,
            devices: &self.devices,
            shrinking,
            show_activity: &show_activity,
        };
        // What a suite already understands is not worth a minute of shrinking every night.
        let is_wanted = result.needs_details();
        if let Some((_, device)) = device
            .as_mut()
            .filter(|_| !is_wanted || shrinking.is_none())
        {
            result.reruns = follow_up.steadiness(&case, &result.assessment, device);
        }
        if !is_wanted {
            return;
        }

        let number = if records.len() == 1 {
            String::new()
        } else {
            format!(".{}", index + 1)
        };
        let wanted = self
            .plan
            .out
            .join(format!("{}{number}", task.member.report_name));
        let mut first_report = None;
        if shrinking.is_some() && !matches!(task.origin, Origin::KnownFault) {
            let outline = follow_up.outline(case.clone(), &result.assessment, device.as_ref());
            first_report = folder::write_first(&wanted, result, &outline);
            result.report = first_report.clone().map(Ok);
            records[index] = ResultRecord {
                is_preliminary: true,
                ..ResultRecord::of(result, &self.plan.program)
            };
            observer.save(records);
        }

        let finding = follow_up.study(case, &result.assessment, device.as_mut());
        result.report = None;
        if finding
            .signature
            .as_ref()
            .is_some_and(|signature| observer.is_news(index, signature))
        {
            result.report = Some(folder::write(&wanted, result, &finding, &inputs(task)));
        } else if let Some(report) = first_report {
            folder::discard_first(&report);
        }
        result.finding = Some(finding);
    }

    fn hear(
        &self,
        member: &CasePath,
        file: &CaseFile,
        target: &Target,
    ) -> (CaseResult, Option<Subject>) {
        let with_known = |mut result: CaseResult, declined_by: &[String]| {
            let description = result
                .device
                .as_ref()
                .map(|device| device.description.as_str());
            let descriptions = declined_by
                .iter()
                .map(|device| Some(device.as_str()))
                .chain([description]);
            let covering = |device| {
                file.known
                    .iter()
                    .find(|known| known.covers(result.assessment.verdict, device))
            };
            result.known = descriptions.into_iter().find_map(covering).cloned();
            let has_gone = |known: &&Known| {
                known.covers(known.verdict, description)
                    && rules_out(&result.assessment, known.verdict)
            };
            result.gone = file.known.iter().find(has_gone).map(|known| known.verdict);
            result
        };
        let new_result = |assessment| CaseResult::new(&member.path, member.is_named, assessment);
        let not_run = || (new_result(Rejection::interrupted().into()), None);
        if interrupt::is_asked() {
            return not_run();
        }
        let Heard {
            case,
            assessment,
            device,
            skipped_devices,
            declined_by,
        } = match (&file.case, target) {
            (Ok(case), Target::Reference) => {
                Heard::new(case.clone(), self.oracle.check(case), None)
            }
            (Ok(case), Target::Device(spec)) => self.offer(case, std::slice::from_ref(spec)),
            (Ok(case), Target::FirstAble) => self.offer(case, &DeviceSpec::DEFAULTS),
            (Err(rejection), _) => {
                let device = self
                    .named_device(target)
                    .map(|device| device.info().clone());
                return (
                    with_known(
                        CaseResult {
                            device,
                            ..new_result(rejection.clone().into())
                        },
                        &[],
                    ),
                    None,
                );
            }
        };

        if interrupt::is_asked() && assessment.verdict == Verdict::Unsupported {
            return not_run();
        }

        let info = device.as_ref().map(|(_, device)| device.info().clone());
        let is_replayed = info.as_ref().is_some_and(|info| info.replays());
        let result = CaseResult {
            description: case.description.clone(),
            has_unplayed_recording: case.kernel.recording.is_some()
                && info.is_some()
                && !is_replayed,
            skipped_devices,
            device: info,
            ..new_result(assessment)
        };
        (with_known(result, &declined_by), Some((case, device)))
    }

    fn named_device(&self, target: &Target) -> Option<Handle> {
        match target {
            Target::Device(spec) => self.devices.take(&without_recording(spec)).ok(),
            _ => None,
        }
    }

    /// Offers the case to each device in turn, until one has something to say.
    fn offer(&self, case: &Case, specs: &[DeviceSpec]) -> Heard {
        let mut case = case.clone();
        let mut skipped_devices = Vec::new();
        let mut declined_by = Vec::new();
        let mut last_asked = None;
        for spec in specs {
            if let DeviceSpec::Replay(Some(file)) = spec {
                let span = case.kernel.code.span.clone();
                case.kernel.recording = Some(Spanned {
                    value: Text::File(file.clone()),
                    span,
                });
            }
            let spec = without_recording(spec);
            let about_device = |diagnostic: &Diagnostic| Diagnostic {
                message: format!("{spec}: {}", diagnostic.message),
                ..diagnostic.clone()
            };
            match self.devices.take(&spec) {
                Err(why) => skipped_devices.push(about_device(
                    &Diagnostic::new(why.reason).remedy(why.remedy),
                )),
                Ok(mut device) => {
                    let (case, assessment) = self.evaluate(&case, &mut device);
                    if assessment.decided_by != DecidedBy::Declined {
                        return Heard {
                            skipped_devices,
                            ..Heard::new(case, assessment, Some((spec, device)))
                        };
                    }
                    skipped_devices.extend(assessment.diagnostics.iter().map(about_device));
                    declined_by.push(device.info().description.clone());
                    last_asked = Some((assessment, (spec, device)));
                }
            }
        }

        let (assessment, device) = match last_asked {
            Some((assessment, device)) => (assessment, Some(device).filter(|_| specs.len() == 1)),
            None => (self.oracle.check(&case), None),
        };
        if assessment.verdict != Verdict::Pass && assessment.decided_by != DecidedBy::Declined {
            return Heard {
                skipped_devices,
                ..Heard::new(case, assessment, device)
            };
        }
        let assessment = Assessment {
            verdict: Verdict::Unsupported,
            decided_by: DecidedBy::Declined,
            diagnostics: skipped_devices,
            ..assessment
        };
        Heard {
            declined_by,
            ..Heard::new(case, assessment, device)
        }
    }

    /// Also gives the case that the ruling is on. A driver builds every kernel of a module, so before a long build
    /// counts as a hang, the case's own kernels are tried alone.
    fn evaluate(&self, case: &Case, device: &mut Handle) -> (Case, Assessment) {
        let assessment = self.oracle.evaluate(case, device);
        let is_long_build = (assessment.verdict, assessment.decided_by)
            == (Verdict::Hung, DecidedBy::Device(Stage::Build));
        if is_long_build && let Some(isolated) = self.oracle.isolate(case) {
            let mut assessment = self.oracle.evaluate(&isolated, device);
            assessment.evidence.was_isolated = true;
            return (isolated, assessment);
        }
        (case.clone(), assessment)
    }
}

fn read(task: &Task) -> CaseFile {
    match &task.origin {
        Origin::File => CaseFile::read(&task.member.path),
        Origin::KnownFault => CaseFile {
            known: Vec::new(),
            ..CaseFile::read(&task.member.path)
        },
        Origin::Generated {
            seed,
            number,
            avoid,
        } => match generate(*seed, *number, avoid) {
            Ok(case) => CaseFile {
                case: Ok(case),
                known: Vec::new(),
            },
            Err(error) => error.raise(),
        },
    }
}

/// Whether another device has passed a case whose `[[known]]` names `replay`.
fn passes_despite_recorded_fault(file: &CaseFile, record: &ResultRecord) -> bool {
    let replay = DeviceSpec::Replay(None).to_string();
    let names_replay =
        |known: &Known| known.device.is_some() && known.covers(known.verdict, Some(&replay));
    record.entry.verdict == Verdict::Pass
        && record.entry.device_id.as_ref() != Some(&replay)
        && file
            .case
            .as_ref()
            .is_ok_and(|case| case.kernel.recording.is_some())
        && file.known.iter().any(names_replay)
}

/// The files that a task's case is read from.
fn inputs(task: &Task) -> Vec<PathBuf> {
    let path = &task.member.path;
    match task.origin {
        Origin::Generated { .. } => Vec::new(),
        _ => [path.to_owned()]
            .into_iter()
            .chain(case::named_files(path))
            .collect(),
    }
}

/// With the version of its compiler, which tells two of one kind apart.
fn device_name(result: &CaseResult) -> String {
    let Some(device) = &result.device else {
        return result.wanted_device.clone().unwrap_or_default();
    };
    match device.versions.first() {
        Some((name, version)) => format!("{} ({name} {version})", device.id),
        None => device.id.clone(),
    }
}

/// A recording travels with its case, so one `replay` serves for all of them.
fn without_recording(spec: &DeviceSpec) -> DeviceSpec {
    if matches!(spec, DeviceSpec::Replay(_)) {
        DeviceSpec::Replay(None)
    } else {
        spec.clone()
    }
}

/// Whether a ruling comes from a hearing that went past the point at which `verdict` would have been given.
fn rules_out(assessment: &Assessment, verdict: Verdict) -> bool {
    use Verdict::*;
    let is_before_device = matches!(
        verdict,
        FrontendCrashed | InvalidCase | InvalidKernel | Undefined | Unexpected
    );
    match assessment.verdict {
        _ if assessment.evidence.unrepeated_failure.is_some() => false,
        Pass if assessment.decided_by == DecidedBy::Case => is_before_device,
        Pass => verdict.status() != Status::Clean,
        Built => is_before_device || matches!(verdict, BuildFailed | KernelMissing),
        _ => false,
    }
}
