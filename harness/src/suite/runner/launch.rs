//! What the runner does only for the launches of a running program.

use std::path::Path;

use super::{Runner, is_finding};
use crate::capture::Subject;
use crate::case::CaseFile;
use crate::device::{Device, DeviceSpec};
use crate::report::folder;
use crate::suite::first_verdict::FirstVerdict;
use crate::suite::{LaunchStep, LaunchTask, Observer, ResultRecord, Target, Task};
use crate::verdict::{Status, Verdict};

impl Runner {
    pub(super) fn run_launch(
        &self,
        task: &Task,
        launch: &LaunchTask,
        mut file: CaseFile,
        observer: &dyn Observer,
    ) -> Vec<ResultRecord> {
        let targets = self.distinct(&launch.targets);
        if let Subject::FailedBuild { .. } = launch.submission.subject {
            file.case = file.case.and_then(|case| self.oracle.case_for_build(&case));
            let mut records = self.run_on(&targets, task, &file, observer);
            records.retain(|record| record.entry.verdict.status() == Status::Finding);
            return records;
        }

        let mut save_error = None;
        if let (Some(folder), Ok(case)) = (&launch.save, &file.case) {
            save_error = launch.save(case, folder.as_ref(), &self.devices).err();
        }
        if launch.step == LaunchStep::Capture && file.case.is_ok() {
            let Some(error) = save_error.take() else {
                return Vec::new();
            };
            file.case = Err(error.with_verdict(Verdict::Unsupported));
        }
        let mut records = self.run_on(&targets, task, &file, observer);
        if let Some(error) = save_error {
            records[0].add_save_error(&error);
        }
        records
    }

    /// Leaves out each `--device` that is the program's own.
    fn distinct(&self, targets: &[Target]) -> Vec<Target> {
        let info = |target: &Target| match target {
            Target::Device(spec) | Target::InProgram(spec) => {
                Some(self.devices.take(spec).ok()?.info().clone())
            }
            _ => None,
        };
        let mut distinct = targets.to_vec();
        if let [own @ Target::InProgram(DeviceSpec::OfProgram(_)), _, ..] = targets
            && let Some(own_info) = info(own)
        {
            distinct.retain(|target| target == own || info(target).as_ref() != Some(&own_info));
        }
        distinct
    }

    /// Writes what can be said at once of a launch that is undefined, or is a finding.
    pub(super) fn report_at_once(
        &self,
        folder: &Path,
        FirstVerdict { result, tested }: &mut FirstVerdict,
    ) {
        let Some(tested) = tested
            .as_ref()
            .filter(|_| result.in_program.same_as.is_none())
        else {
            return;
        };
        let case = tested.substitute.as_ref().unwrap_or(&tested.case);
        let unshrunk = || {
            let triage = self.triage(&|_| {});
            triage.unshrunk_finding(case.clone(), &result.assessment, tested.device.as_ref())
        };
        if result.assessment.verdict == Verdict::Undefined && result.in_program.build.is_none() {
            let finding = unshrunk();
            result.report = Some(folder::write(folder, result, &finding, &[]));
            result.finding = Some(finding);
        } else if is_finding(result) && result.needs_details() {
            result.report = Some(folder::write_essential(folder, result, &unshrunk()));
        }
    }
}
