//! From one task to its results: the verdict on each target, then triage and a report for each
//! finding.

mod batch;
mod fuzz;
mod launch;
mod track_record;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_with::{As, FromInto};

use self::track_record::TrackRecord;
use super::device_pool::{ChosenDevice, DevicePool};
use super::first_verdict::{Evaluator, FirstVerdict, TestedCase};
use super::task::{Observer, Origin, ResultRecord, Task, Unobserved};
use super::triage::{Shrinking, Triage};
use super::{LaunchStep, Target, known};
use crate::capture::Modules;
use crate::case::{self, Allowance, CaseFile};
use crate::device::{DeviceSpec, Workers};
use crate::diagnostic::Diagnostic;
use crate::internal_error;
use crate::oracle::{Agreement, Assessment, Oracle, Settings};
use crate::report::folder;
use crate::results::{CASE_FILE, CaseResult, Finding};
use crate::verdict::Status;

/// All that the cases of a run have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub settings: Settings,
    pub targets: Vec<Target>,
    /// What every case allows, besides its own `allow`.
    pub allow: Vec<Allowance>,
    /// This is `None` under `--no-shrink`.
    pub shrinking: Option<Shrinking>,
    /// The folder that reports go to.
    #[serde(with = "As::<FromInto<OsString>>")]
    pub out: PathBuf,
    /// The name by which the user calls zediff, for the commands that it suggests.
    pub program: String,
    /// Whether the virtual GPU may keep machine code on disk.
    pub caches: bool,
    /// Whether each thread builds in a worker of its own on a real device too.
    pub builds_in_parallel: bool,
}

/// Carries out a plan, on any number of threads at once.
pub struct Runner {
    plan: Plan,
    oracle: Oracle,
    devices: DevicePool,
    modules: Modules,
    track_record: TrackRecord,
}

impl Runner {
    pub fn new(plan: Plan, mut workers: Workers) -> Self {
        workers.caches = plan.caches;
        workers.build_in_parallel = plan.builds_in_parallel;
        Self {
            oracle: Oracle::new(plan.settings.clone()),
            devices: DevicePool::new(workers),
            modules: Modules::default(),
            track_record: TrackRecord::default(),
            plan,
        }
    }

    /// Returns one result for each target. A launch that is only saved has none, and neither has a
    /// failed build that is not the driver's fault.
    pub fn run_task(&self, task: &Task, observer: &dyn Observer) -> Vec<ResultRecord> {
        let file = self.with_allowances(match &task.origin {
            Origin::File => CaseFile::read(&task.case.path),
            Origin::KnownBug => CaseFile {
                known: Vec::new(),
                ..CaseFile::read(&task.case.path)
            },
            Origin::Fuzz(fuzz) => return self.run_fuzz_kernel(task, fuzz, observer),
            Origin::Launch(launch) => CaseFile {
                case: launch.submission.to_case(&self.modules),
                known: launch.known.clone(),
            },
        });
        if let Some(launch) = task.launch() {
            return self.run_launch(task, launch, file, observer);
        }
        let mut records = self.run_on(&self.plan.targets, task, &file, observer);
        let is_default_run = self.plan.targets == [Target::DefaultDevice] && task.case.is_named;
        if is_default_run && known::passes_despite_recorded_bug(&file, &records[0].entry) {
            self.add_replay(task, &file, &mut records[0]);
        }
        records
    }

    fn with_allowances(&self, mut file: CaseFile) -> CaseFile {
        if let Ok(case) = &mut file.case {
            case.kernel.allow.extend(&self.plan.allow);
        }
        file
    }

    /// Shows the bug in a case's recording below the result of a device that no longer has it.
    /// Only the text changes, because a summary has one result for a case on the default devices.
    fn add_replay(&self, task: &Task, file: &CaseFile, passed: &mut ResultRecord) {
        let replay = [Target::Device(DeviceSpec::Replay(None))];
        let replayed = self.run_on(&replay, task, file, &Unobserved).remove(0);
        if replayed.entry.internal_error {
            *passed = replayed;
        } else {
            passed.text += "The case's recording has a known bug. Its replay follows, and is not \
                            counted as a result.\n\n";
            passed.text += &replayed.text;
        }
    }

    /// Every target gets its verdict before any report is written, since a report says which
    /// devices agree.
    fn run_on(
        &self,
        targets: &[Target],
        task: &Task,
        file: &CaseFile,
        observer: &dyn Observer,
    ) -> Vec<ResultRecord> {
        let mut verdicts = Vec::new();
        let mut records = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            if !records.is_empty() {
                observer.update(&records);
            }
            let mut first = self.first_verdict(task, file, target);
            let has_same_id = |other: &&Target| other.device_id() == target.device_id();
            first.result.shares_device_id = targets.iter().filter(has_same_id).count() > 1;
            if let Some(launch) = task.launch() {
                launch.annotate(index, &mut first);
            }
            let mut record = self.record(&first.result);
            record.is_preliminary = is_finding(&first.result);
            records.push(record);
            verdicts.push(first);
        }

        let all_are_clean = records
            .iter()
            .all(|record| record.entry.verdict.status() == Status::Clean);
        if all_are_clean && verdicts.len() == 1 {
            return records;
        }
        if !all_are_clean {
            for (first, matches) in verdicts.iter_mut().zip(observer.match_baseline(&records)) {
                first.result.matches_baseline = matches;
            }
        }

        let agreement = agreement_of(verdicts.iter().map(|first| &first.result));
        let postpones_triage = task
            .launch()
            .is_some_and(|it| it.step != LaunchStep::Triage);
        for (index, (first, record)) in verdicts.iter_mut().zip(&mut records).enumerate() {
            first.result.agreement = agreement.clone();
            if postpones_triage {
                self.report_at_once(&self.report_folder(task, index, targets.len()), first);
            }
            // A launch that is known, or repeats an earlier one, is not shrunk.
            let is_old_launch = task.launch().is_some() && !first.result.needs_details();
            if is_old_launch || !self.needs_triage(first) {
                // This frees its device for other threads.
                first.tested = None;
            }
            *record = self.record(&first.result);
            record.is_preliminary = first.tested.is_some();
        }
        if postpones_triage {
            return records;
        }

        for (index, FirstVerdict { mut result, tested }) in verdicts.into_iter().enumerate() {
            let Some(tested) = tested else { continue };
            observer.update(&records);
            let triaged = internal_error::catch(|| {
                self.triage_and_report(task, index, &mut result, tested, &mut records, observer)
            });
            records[index] = match triaged {
                Ok(None) => self.record(&result),
                Ok(Some(further)) => self.record(&result).followed_by(self.record(&further)),
                Err(error) => {
                    records[index].after_internal_error(&task.case, &targets[index], &error)
                }
            };
        }
        records
    }

    /// Returns the folder for the report on the target with this index, which is one of `count`.
    fn report_folder(&self, task: &Task, index: usize, count: usize) -> PathBuf {
        let mut name = task.case.report_name.clone();
        if count > 1 {
            name += &format!(".{}", index + 1);
        }
        self.plan.out.join(name)
    }

    fn triage<'a>(&'a self, show_activity: &'a dyn Fn(&str)) -> Triage<'a> {
        Triage {
            oracle: &self.oracle,
            devices: &self.devices,
            shrinking: self.plan.shrinking,
            show_activity,
        }
    }

    /// A failure that needed its `allow` is no finding, but shrinking may make one of it.
    fn needs_triage(&self, first: &FirstVerdict) -> bool {
        let tested = first.tested.as_ref();
        let has_allowed_failure = tested.is_some_and(|tested| tested.allowed_failure.is_some());
        is_finding(&first.result)
            || (has_allowed_failure
                && self.plan.shrinking.is_some()
                && first.result.needs_details())
    }

    fn first_verdict(&self, task: &Task, file: &CaseFile, target: &Target) -> FirstVerdict {
        let evaluator = Evaluator {
            oracle: &self.oracle,
            devices: &self.devices,
            shrinking: self.plan.shrinking,
        };
        // A bug in zediff that one device meets must not cost the results of the others.
        let caught = internal_error::catch(|| evaluator.first_verdict(&task.case, file, target));
        let mut first = caught.unwrap_or_else(|error| {
            FirstVerdict::untested(
                &task.case,
                Assessment::of_internal_error(error.to_diagnostic()),
            )
        });
        first.result.wanted_device = target.device_id();
        tracing::debug!(
            case = %task.case.path.display(),
            device = first.result.device_id(),
            verdict = %first.result.assessment.verdict,
            "evaluated"
        );
        first
    }

    /// Shrinks the finding on the target with this index, and writes its report. Returns any
    /// further result that shrinking has led to.
    fn triage_and_report(
        &self,
        task: &Task,
        index: usize,
        result: &mut CaseResult,
        tested: TestedCase,
        records: &mut [ResultRecord],
        observer: &dyn Observer,
    ) -> Option<CaseResult> {
        let TestedCase {
            case,
            substitute,
            mut device,
            allowed_failure,
        } = tested;
        let failing_case = substitute.as_ref().unwrap_or(&case);
        let path = task.case.path.display();
        let show_activity = |activity: &str| observer.show_activity(&format!("{path}: {activity}"));
        let triage = self.triage(&show_activity);

        // A finding that a suite already knows is not worth a minute of shrinking every night.
        let needs_report = result.needs_details();
        let will_shrink = needs_report && self.plan.shrinking.is_some();
        if !will_shrink && let Some(device) = &mut device {
            result.reruns =
                triage.check_for_flakiness(failing_case, &result.assessment, &mut device.handle);
        }
        if !needs_report {
            return None;
        }

        let wanted_folder = self.report_folder(task, index, records.len());

        if let (Some(failure), Some(device)) = (allowed_failure, &mut device) {
            let finding = triage.investigate(case, substitute, &failure, Some(device));
            return self.report_allowed_failure(task, &wanted_folder, result, finding, device);
        }

        // A first report is written before shrinking, so that a run that is killed loses nothing.
        let mut preliminary_report = None;
        if will_shrink && !matches!(task.origin, Origin::KnownBug | Origin::Launch(_)) {
            let unshrunk =
                triage.unshrunk_finding(failing_case.clone(), &result.assessment, device.as_ref());
            preliminary_report = folder::write_preliminary(&wanted_folder, result, &unshrunk);
            result.report = preliminary_report.clone().map(Ok);
            records[index] = self.record(result);
            records[index].is_preliminary = true;
            observer.save(records);
        }

        let mut finding = triage.investigate(case, substitute, &result.assessment, device.as_mut());
        let bug = finding.bug.as_ref();
        let is_wanted = bug.is_some_and(|bug| observer.wants_report(index, bug));
        result.report = None;
        if is_wanted {
            if let Some(device) = &mut device {
                let specs = task.targets(&self.plan).iter().filter_map(Target::spec);
                triage.complete(&mut finding, device, &Vec::from_iter(specs.cloned()));
            }
            result.report = Some(folder::write(
                &wanted_folder,
                result,
                &finding,
                &input_files(task),
            ));
        } else if let Some(report) = preliminary_report {
            folder::discard_preliminary(&report);
        }
        result.finding = Some(finding);
        None
    }

    /// Writes the report on a failure that needed its `allow`. If the shrunk case fails without
    /// that, it gets the report and a result of its own, which is returned.
    fn report_allowed_failure(
        &self,
        task: &Task,
        folder: &Path,
        result: &mut CaseResult,
        mut finding: Finding,
        device: &mut ChosenDevice,
    ) -> Option<CaseResult> {
        let mut strict = finding.case.clone();
        strict.kernel.allow.clear();
        let assessment = self.oracle.evaluate(&strict, &mut device.handle);
        if assessment.failure().is_none() || !assessment.evidence.unpromised.is_empty() {
            finding.bug = None;
            finding.culprit = None;
            result.report = Some(folder::write(folder, result, &finding, &input_files(task)));
            result.finding = Some(finding);
            return None;
        }

        finding.map = self.oracle.work_item_map(&strict, &assessment);
        finding.original = strict.clone();
        finding.case = strict;
        let mut further = CaseResult::new(&result.path, true, assessment);
        further.device.clone_from(&result.device);
        further.found_in = Some(result.path.clone());
        let report = folder::write(folder, &further, &finding, &input_files(task));
        further.path = report.as_deref().unwrap_or(folder).join(CASE_FILE);
        further.report = Some(report);
        further.finding = Some(finding);

        let message = format!(
            "a smaller case has no undefined behaviour and still fails: {}",
            further.path.display()
        );
        result.assessment.diagnostics[0].remedy = None;
        result.assessment.diagnostics.push(Diagnostic::new(message));
        Some(further)
    }

    fn record(&self, result: &CaseResult) -> ResultRecord {
        ResultRecord::of(result, &self.plan.program)
    }
}

/// Lists the files that a task's case is read from, which its report must not replace.
fn input_files(task: &Task) -> Vec<PathBuf> {
    if let Origin::Fuzz(_) | Origin::Launch(_) = task.origin {
        return Vec::new();
    }
    let mut files = vec![task.case.path.clone()];
    files.extend(case::named_files(&task.case.path));
    files
}

fn is_finding(result: &CaseResult) -> bool {
    result.assessment.verdict.status() == Status::Finding
}

fn agreement_of<'a>(results: impl Iterator<Item = &'a CaseResult>) -> Option<Agreement> {
    let devices: Vec<_> = results
        .map(|result| (device_name(result), &result.assessment))
        .collect();
    Agreement::of(&devices)
}

/// Names a result's device with the version of its compiler, which tells two of one kind apart.
fn device_name(result: &CaseResult) -> String {
    let Some(device) = &result.device else {
        return result.wanted_device.clone().unwrap_or_default();
    };
    match device.compiler() {
        Some(compiler) => format!("{} ({compiler})", device.id),
        None => device.id.clone(),
    }
}
