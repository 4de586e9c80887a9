//! A launch of a running program as a task.
//!
//! The program must not wait for shrinking. So a launch is first only judged, and a finding gets a
//! short report. Once the program has ended, the launch comes a second time, for its triage.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::device_pool::DevicePool;
use super::first_verdict::FirstVerdict;
use super::{CasePath, Origin, Target, Task};
use crate::capture::{Subject, Submission};
use crate::case::{Case, Known};
use crate::device::{Api, Device, DeviceSpec};
use crate::diagnostic::Diagnostic;
use crate::report::folder;
use crate::results::{CaseResult, InProgram, LaunchApi, LaunchEntry};
use crate::verdict::Verdict;

#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchTask {
    pub submission: Submission,
    pub step: LaunchStep,
    pub targets: Vec<Target>,
    pub known: Vec<Known>,
    /// The verdicts that earlier launches of the kernel have been reported with.
    pub reported: Vec<Reported>,
    /// The folder of `--save`.
    pub save: Option<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaunchStep {
    /// Only save the launch. There are results only if that cannot be done.
    Capture,
    /// Give the verdicts, and leave each new finding preliminary.
    Judge,
    Triage,
}

/// The first launch of a kernel that got one verdict on one target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reported {
    pub target: usize,
    pub verdict: Verdict,
    pub case: String,
}

impl LaunchTask {
    pub fn into_task(self) -> Task {
        Task {
            case: CasePath {
                path: self.submission.name().into(),
                is_named: false,
                report_name: self.folder_name(),
            },
            origin: Origin::Launch(Box::new(self)),
        }
    }

    fn folder_name(&self) -> String {
        match self.submission.subject {
            Subject::Launch { number, .. } => {
                folder::name_for_launch(number, &self.submission.kernel.plain)
            }
            Subject::FailedBuild { number } => format!("build-{number}"),
        }
    }

    /// Returns the place in the program of any result of this task.
    pub fn in_program(&self) -> InProgram {
        let submission = &self.submission;
        let mut place = InProgram::default();
        match submission.subject {
            Subject::FailedBuild { number } => place.build = Some(number),
            Subject::Launch { number, .. } => {
                place.launch = Some(LaunchEntry {
                    number,
                    kernel: submission.kernel.plain.clone(),
                    api: match submission.device.api {
                        Api::LevelZero => LaunchApi::LevelZero,
                        Api::OpenCl | Api::OpenClC => LaunchApi::OpenCl,
                    },
                });
            }
        }
        place
    }

    /// Completes the result on the target with this index.
    pub(super) fn annotate(&self, target: usize, FirstVerdict { result, .. }: &mut FirstVerdict) {
        result.in_program = self.in_program();
        result.in_program.same_as = self.first_with_verdict(target, result);
        // Other launches of the kernel may still have the known verdict.
        result.gone = None;
    }

    fn first_with_verdict(&self, target: usize, result: &CaseResult) -> Option<String> {
        let key = (target, result.assessment.verdict);
        let first = self
            .reported
            .iter()
            .find(|it| (it.target, it.verdict) == key)?;
        Some(first.case.clone())
    }

    /// Writes the raw case into a folder of its own, with a description of the program's device.
    pub(super) fn save(
        &self,
        case: &Case,
        parent: &Path,
        devices: &DevicePool,
    ) -> Result<(), Diagnostic> {
        let mut case = case.clone();
        let name = self.submission.name();
        case.description = Some(format!("{name}, as a program launched it"));
        let own = &self.submission.device;
        let spec = match &self.targets[0] {
            // This is the virtual GPU, if it has taken the place of the program's own device.
            Target::InProgram(spec) => spec.clone(),
            _ => DeviceSpec::OfProgram(Box::new(own.clone())),
        };
        if let Some(recorded) = &mut case.recorded
            && let Ok(device) = devices.take(&spec)
        {
            let json = serde_json::to_vec_pretty(device.info()).ok();
            Arc::make_mut(recorded).device_json = json.map(Arc::new);
        }

        let path = PathBuf::from(parent).join(self.folder_name());
        folder::write_case(&path, &case).map_err(|error| {
            Diagnostic::new(format!(
                "cannot save the launch to {}: {error}",
                path.display()
            ))
            .remedy("make room, or give --save another folder")
        })
    }
}
