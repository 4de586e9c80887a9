//! From one case file to its results.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use super::Baseline;
use super::devices::{Devices, Handle, Target};
use super::follow_up::{FollowUp, Shrinking};
use super::members::Member;
use crate::case::{Case, CaseFile, Known, Text};
use crate::device::{Device, DeviceSpec, Nature};
use crate::fault::Fault;
use crate::report::{CaseResult, Change, SummaryEntry, folder};
use crate::source::Placed;
use crate::verdict::{Agreement, Ground, Judge, Ruling, Status, Verdict};
use crate::{interrupt, words};

/// All that the cases of a run have in common.
pub struct Examiner<'a> {
    pub judge: Judge,
    pub devices: Devices,
    pub targets: Vec<Target>,
    pub shrinking: Option<Shrinking>,
    pub baseline: Option<Baseline>,
    /// Where reports go.
    pub out: &'a Path,
    pub show_activity: &'a (dyn Fn(&str) + Sync),
}

/// A case as a device got it, and that device.
type Subject = (Case, Option<(DeviceSpec, Handle)>);

/// A ruling, and the device that was asked for it.
struct Heard {
    /// As that device got it.
    case: Case,
    ruling: Ruling,
    device: Option<(DeviceSpec, Handle)>,
    /// Why each device before it could not run the case.
    passed_over: Vec<Fault>,
    /// Where none could run the case, the description of each that was asked.
    declined_by: Vec<String>,
}

impl Heard {
    fn new(case: Case, ruling: Ruling, device: Option<(DeviceSpec, Handle)>) -> Self {
        Self { case, ruling, device, passed_over: Vec::new(), declined_by: Vec::new() }
    }
}

impl Examiner<'_> {
    /// One result for each target. All are heard before any report is written, since that says who agrees.
    /// `is_news` is asked of each finding, once it has been studied, whether it is to have a report.
    pub fn examine(&self, member: &Member, file: &CaseFile, is_news: &dyn Fn(&CaseResult) -> bool) -> Vec<CaseResult> {
        // A bug that one case meets must not cost the results of the others.
        let own_failure = || {
            let fault = Fault::new("zediff itself failed on this case; standard error says where");
            fault.remedy("please report it, with the case")
        };
        let hear = |target: &Target| {
            let heard = panic::catch_unwind(AssertUnwindSafe(|| self.hear(member, file, target)));
            let failed = |_| {
                (CaseResult::new(&member.path, member.is_named, own_failure().is(Verdict::Unsupported).into()), None)
            };
            let (result, subject) = heard.unwrap_or_else(failed);
            (CaseResult { wanted_device: target.device_id(), ..result }, subject)
        };
        let mut heard: Vec<_> = self.targets.iter().map(hear).collect();
        if let Some(baseline) = &self.baseline {
            let mut entries: Vec<_> = heard.iter().map(|(result, _)| SummaryEntry::of(result)).collect();
            baseline.compare(&mut entries);
            for ((result, _), entry) in heard.iter_mut().zip(entries) {
                result.is_as_before = entry.change == Some(Change::Same);
            }
        }
        let name = |result: &CaseResult| match &result.device {
            Some(device) => words::joined(
                [device.id.clone()]
                    .into_iter()
                    .chain(device.versions.first().map(|(name, version)| format!("({name} {version})"))),
                " ",
            ),
            None => result.wanted_device.clone().unwrap_or_default(),
        };
        let agreement =
            Agreement::of(&heard.iter().map(|(result, _)| (name(result), &result.ruling)).collect::<Vec<_>>());

        let follow_up = |(index, (mut result, subject)): (usize, (CaseResult, Option<Subject>))| {
            result.agreement = agreement.clone();
            if let Some(subject) = subject.filter(|_| result.ruling.verdict.status() == Status::Finding) {
                let number = if self.targets.len() == 1 { String::new() } else { format!(".{}", index + 1) };
                let folder = self.out.join(format!("{}{number}", member.report_name));
                let work = AssertUnwindSafe(|| self.follow_up(&mut result, subject, &folder, is_news));
                if panic::catch_unwind(work).is_err() {
                    result.report = Some(Err(own_failure()));
                }
            }
            result
        };
        heard.into_iter().enumerate().map(follow_up).collect()
    }

    fn follow_up(
        &self,
        result: &mut CaseResult,
        (case, mut device): Subject,
        folder: &Path,
        is_news: &dyn Fn(&CaseResult) -> bool,
    ) {
        let show_activity = |activity: &str| (self.show_activity)(&format!("{}: {activity}", result.path.display()));
        let follow_up = FollowUp {
            judge: &self.judge,
            devices: &self.devices,
            shrinking: self.shrinking,
            show_activity: &show_activity,
        };
        // What a suite already understands is not worth a minute of shrinking every night.
        let is_wanted = result.is_of_interest();
        if let Some((_, device)) = device.as_mut().filter(|_| !is_wanted || self.shrinking.is_none()) {
            result.reruns = follow_up.steadiness(&case, &result.ruling, device);
        }
        if !is_wanted {
            return;
        }
        result.finding = Some(follow_up.study(case, &result.ruling, device.as_mut()));
        result.report =
            result.finding.as_ref().filter(|_| is_news(result)).map(|finding| folder::write(folder, result, finding));
    }

    fn hear(&self, member: &Member, file: &CaseFile, target: &Target) -> (CaseResult, Option<Subject>) {
        let with_known = |mut result: CaseResult, declined_by: &[String]| {
            let description = result.device.as_ref().map(|device| device.description.as_str());
            let descriptions = declined_by.iter().map(|device| Some(device.as_str())).chain([description]);
            let covering = |device| file.known.iter().find(|known| known.covers(result.ruling.verdict, device));
            result.known = descriptions.into_iter().find_map(covering).cloned();
            let has_gone =
                |known: &&Known| known.covers(known.verdict, description) && rules_out(&result.ruling, known.verdict);
            result.gone = file.known.iter().find(has_gone).map(|known| known.verdict);
            result
        };
        let new_result = |ruling| CaseResult::new(&member.path, member.is_named, ruling);
        let not_run = || (new_result(Fault::new("the run was interrupted").is(Verdict::NotRun).into()), None);
        if interrupt::is_asked() {
            return not_run();
        }
        let Heard { case, ruling, device, passed_over, declined_by } = match (&file.case, target) {
            (Ok(case), Target::Reference) => Heard::new(case.clone(), self.judge.check(case), None),
            (Ok(case), Target::Device(spec)) => self.offer(case, std::slice::from_ref(spec)),
            (Ok(case), Target::FirstAble) => self.offer(case, &DeviceSpec::DEFAULTS),
            (Err(rejection), _) => {
                let device = self.named_device(target).map(|device| device.info().clone());
                return (with_known(CaseResult { device, ..new_result(rejection.clone().into()) }, &[]), None);
            }
        };

        if interrupt::is_asked() && ruling.verdict == Verdict::Unsupported {
            return not_run();
        }

        let info = device.as_ref().map(|(_, device)| device.info().clone());
        let is_replayed = info.as_ref().is_some_and(|info| info.nature == Nature::Replayed);
        let result = CaseResult {
            description: case.description.clone(),
            has_unplayed_recording: case.kernel.recording.is_some() && info.is_some() && !is_replayed,
            passed_over,
            device: info,
            ..new_result(ruling)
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
        let mut passed_over = Vec::new();
        let mut declined_by = Vec::new();
        let mut last_asked = None;
        for spec in specs {
            if let DeviceSpec::Replay(Some(file)) = spec {
                let place = case.kernel.code.place.clone();
                case.kernel.recording = Some(Placed { value: Text::File(file.clone()), place });
            }
            let spec = without_recording(spec);
            let about_device = |fault: &Fault| Fault { message: format!("{spec}: {}", fault.message), ..fault.clone() };
            match self.devices.take(&spec) {
                Err(why) => passed_over.push(about_device(&Fault::new(why.reason).remedy(why.remedy))),
                Ok(mut device) => {
                    let ruling = self.judge.rule(&case, &mut device);
                    if ruling.ground != Ground::Declined {
                        return Heard { passed_over, ..Heard::new(case, ruling, Some((spec, device))) };
                    }
                    passed_over.extend(ruling.faults.iter().map(about_device));
                    declined_by.push(device.info().description.clone());
                    last_asked = Some((ruling, (spec, device)));
                }
            }
        }

        let (ruling, device) = match last_asked {
            Some((ruling, device)) => (ruling, Some(device).filter(|_| specs.len() == 1)),
            None => (self.judge.check(&case), None),
        };
        if ruling.verdict != Verdict::Pass && ruling.ground != Ground::Declined {
            return Heard { passed_over, ..Heard::new(case, ruling, device) };
        }
        let ruling = Ruling { verdict: Verdict::Unsupported, ground: Ground::Declined, faults: passed_over, ..ruling };
        Heard { declined_by, ..Heard::new(case, ruling, device) }
    }
}

/// A recording travels with its case, so one `replay` serves for all of them.
fn without_recording(spec: &DeviceSpec) -> DeviceSpec {
    if matches!(spec, DeviceSpec::Replay(_)) { DeviceSpec::Replay(None) } else { spec.clone() }
}

/// Whether a ruling comes from a hearing that went past the point at which `verdict` would have been given.
fn rules_out(ruling: &Ruling, verdict: Verdict) -> bool {
    use Verdict::*;
    let is_before_device = matches!(verdict, FrontendCrashed | InvalidCase | InvalidKernel | Undefined | Unexpected);
    match ruling.verdict {
        _ if ruling.remarks.lone_failure.is_some() => false,
        Pass if ruling.ground == Ground::Case => is_before_device,
        Pass => verdict.status() != Status::Clean,
        Built => is_before_device || matches!(verdict, BuildFailed | KernelMissing),
        _ => false,
    }
}
