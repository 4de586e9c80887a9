//! Gets the verdicts on a program's launches, and makes one group of those that fail alike.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};

use crate::capture::{Counts, Subject, Submission};
use crate::case::KnownKernel;
use crate::cli::args::Run;
use crate::cli::console::{Console, Stream};
use crate::cli::outputs::Outputs;
use crate::device::{Api, DeviceSpec, Identity};
use crate::report::terminal;
use crate::results::{Change, ProgramInfo, SummaryEntry};
use crate::suite::{
    Baseline, Executor, LaunchStep, LaunchTask, Observer, Reported, ResultRecord, Target,
};
use crate::verdict::{Status, Verdict};
use crate::{interrupt, ipc};

/// Failed builds are listed after all launches.
const FIRST_BUILD_POSITION: u64 = 1 << 63;

pub struct Launches<'a> {
    pub run: &'a Run,
    /// The devices that `--device` names.
    pub other_targets: Vec<Target>,
    pub known: Vec<KnownKernel>,
    pub baseline: Option<&'a Baseline>,
    pub lists_all: bool,
    pub executor: &'a Executor,
    pub outputs: &'a Outputs<'a>,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    program: ProgramInfo,
    groups: HashMap<GroupKey, Vec<Group>>,
    /// The launches that wait for their triage. They can be large, so they wait on disk.
    postponed: Option<File>,
}

/// What the launches of a group have in common, besides their verdict on one target.
#[derive(Clone, PartialEq, Eq, Hash)]
struct GroupKey {
    /// The name of the kernel, or that of a failed build's result.
    name: String,
    device: Identity,
}

struct Group {
    first: Reported,
    /// The positions of the later launches, if the first waits for its triage.
    repeats: Option<Vec<u64>>,
}

impl Launches<'_> {
    /// Gives a launch its verdicts, and prints those that are news.
    pub fn judge(&mut self, submission: Submission, counts: &Counts) {
        let is_build = matches!(submission.subject, Subject::FailedBuild { .. });
        if is_build && self.run.capture_only {
            return;
        }
        let can_save = self.run.save.is_some() && submission.can_be_checked();
        let mut task = self.task_for(submission);
        let console = Console::new(Stream::Error);
        let records = self.execute(&task, &console);

        let is_checked =
            |record: &ResultRecord| record.entry.verdict.status() != Status::Incomplete;
        let is_saved = if self.run.capture_only {
            records.is_empty()
        } else {
            can_save && records.iter().all(|record| !record.entry.report_failed)
        };
        if !is_build {
            let program = &mut self.state.program;
            if records.iter().any(is_checked) {
                program.checked += 1;
            } else if !records.is_empty() {
                program.not_modelled += 1;
            }
            program.saved += u64::from(is_saved);
        }
        self.publish_program(counts);
        self.publish(&task, &records);
        for (target, record) in records.iter().enumerate() {
            let is_first = !record.is_routine && self.add_to_group(&task, target, record);
            if is_first || self.lists_all {
                console.print(&record.text);
            }
        }

        if records.iter().any(|record| record.is_preliminary)
            && let Err(error) = self.postpone(&mut task)
        {
            let warning = format!("this finding will not be shrunk: {error}");
            console.print(&terminal::note("warning", &warning));
        }
    }

    pub fn end_program(&mut self, status: Option<i32>, counts: &Counts, warnings: Vec<String>) {
        let program = &mut self.state.program;
        program.status = status;
        program.warnings = warnings;
        let is_virtual = virtual_gpu_of(&self.other_targets).is_some();
        program.fell_back = is_virtual
            && counts.has_opened_level_zero
            && counts.level_zero_launches == 0
            && counts.opencl_launches > 0;
        self.publish_program(counts);
        if is_virtual && let Some(remedy) = remedy_for_unused_gpu(counts) {
            Console::new(Stream::Error).print(&terminal::note("help", remedy));
        }
    }

    /// Shrinks the first finding of each group, and gives the others its cause and its report.
    pub fn triage(&mut self) {
        let Some(mut file) = self.state.postponed.take() else {
            return;
        };
        let console = Console::with_progress(Stream::Error, None);
        let _ = file.rewind();
        while !interrupt::is_asked()
            && let Ok(task) = ipc::receive_value::<LaunchTask>(&file)
        {
            for (target, record) in self.execute(&task, &console).into_iter().enumerate() {
                if let Some(repeats) = self.take_repeats(&task, target, &record) {
                    console.print(&record.text);
                    self.amend_group(position(&task), &repeats, target, record);
                }
            }
        }
    }

    fn task_for(&self, submission: Submission) -> LaunchTask {
        let mut targets = self.other_targets.clone();
        match virtual_gpu_of(&targets) {
            Some(gpu) => {
                // An OpenCL launch has run on the program's own runtime, and not on the GPU.
                if submission.device.api == Api::LevelZero {
                    targets[0] = Target::InProgram(gpu.clone());
                }
            }
            None => {
                let own = DeviceSpec::OfProgram(Box::new(submission.device.clone()));
                targets.insert(0, Target::InProgram(own));
            }
        }
        let is_build = matches!(submission.subject, Subject::FailedBuild { .. });
        if is_build || self.run.capture_only {
            targets.truncate(1);
        }

        let groups = self.state.groups.get(&GroupKey::of(&submission));
        let firsts = groups.into_iter().flatten().map(|group| &group.first);
        let failures = firsts.filter(|first| first.verdict.status() != Status::Clean);
        let known = self
            .known
            .iter()
            .filter(|it| submission.kernel.holds(&it.kernel));
        LaunchTask {
            step: if self.run.capture_only {
                LaunchStep::Capture
            } else {
                LaunchStep::Judge
            },
            targets,
            known: known.map(|it| it.known.clone()).collect(),
            reported: failures.cloned().collect(),
            save: self.run.save.clone().map(Into::into),
            submission,
        }
    }

    fn execute(&self, task: &LaunchTask, console: &Console) -> Vec<ResultRecord> {
        let observer = LaunchObserver {
            baseline: self.baseline,
            console,
        };
        let mut records = self.executor.run_task(&task.clone().into_task(), &observer);
        // A result that was made up after a failure of the executor does not know its launch.
        for record in &mut records {
            if record.entry.in_program.kernel().is_none() {
                record.entry.in_program = task.in_program();
            }
        }
        records
    }

    fn publish_program(&mut self, counts: &Counts) {
        self.state.program.launches = counts.opencl_launches + counts.level_zero_launches;
        self.state.program.count_skipped();
        self.outputs.set_program(self.state.program.clone());
    }

    fn publish(&self, task: &LaunchTask, records: &[ResultRecord]) {
        if records.is_empty() {
            return;
        }
        let mut entries = ResultRecord::entries(records);
        let changes = self.baseline.map(|baseline| baseline.compare(&mut entries));
        for (entry, record) in entries.iter_mut().zip(records) {
            if record.is_preliminary && entry.change.is_some() {
                entry.change = Some(Change::New);
            }
        }
        self.outputs
            .add(position(task), &entries, changes.unwrap_or_default());
    }

    /// Returns whether the result is the first of its group.
    fn add_to_group(&mut self, task: &LaunchTask, target: usize, record: &ResultRecord) -> bool {
        let verdict = record.entry.verdict;
        let groups = self.groups_of(task);
        if let Some(group) = find_group(groups, target, verdict) {
            if let Some(repeats) = &mut group.repeats {
                repeats.push(position(task));
            }
            return false;
        }
        groups.push(Group {
            first: Reported {
                target,
                verdict,
                case: record.entry.case.clone(),
            },
            repeats: record.is_preliminary.then(Vec::new),
        });
        true
    }

    /// Returns the rest of a group, if this is the result of its triage. A failure that has not
    /// come again keeps its first result.
    fn take_repeats(
        &mut self,
        task: &LaunchTask,
        target: usize,
        record: &ResultRecord,
    ) -> Option<Vec<u64>> {
        let group = find_group(self.groups_of(task), target, record.entry.verdict)?;
        group
            .repeats
            .take_if(|_| group.first.case == record.entry.case)
    }

    fn groups_of(&mut self, task: &LaunchTask) -> &mut Vec<Group> {
        self.state
            .groups
            .entry(GroupKey::of(&task.submission))
            .or_default()
    }

    fn amend_group(&self, first: u64, repeats: &[u64], target: usize, record: ResultRecord) {
        let mut entry = [record.entry];
        if let Some(baseline) = self.baseline {
            baseline.compare(&mut entry);
        }
        let [entry] = entry;
        for &position in repeats {
            self.outputs.amend(position, |entries| {
                let repeat = &mut entries[target];
                repeat.set_bug(entry.bug());
                repeat.report.clone_from(&entry.report);
                repeat.change = entry.change;
            });
        }
        self.outputs.amend(first, |entries| {
            entries[target] = entry;
            if let Some(mut further) = record.further {
                further.change = self.baseline.map(|_| Change::New);
                entries.push(further);
            }
        });
    }

    fn postpone(&mut self, task: &mut LaunchTask) -> io::Result<()> {
        task.step = LaunchStep::Triage;
        task.save = None;
        let file = match &mut self.state.postponed {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile()?),
        };
        ipc::send(file, task)
    }
}

impl GroupKey {
    fn of(submission: &Submission) -> Self {
        Self {
            name: match submission.subject {
                Subject::Launch { .. } => submission.kernel.mangled.clone(),
                Subject::FailedBuild { .. } => submission.name(),
            },
            device: submission.device.identity.clone(),
        }
    }
}

fn find_group(groups: &mut [Group], target: usize, verdict: Verdict) -> Option<&mut Group> {
    let is_wanted =
        |group: &&mut Group| (group.first.target, group.first.verdict) == (target, verdict);
    groups.iter_mut().find(is_wanted)
}

/// Returns the virtual GPU, if it takes the place of the program's own device.
fn virtual_gpu_of(targets: &[Target]) -> Option<&DeviceSpec> {
    match targets.first()? {
        Target::Device(gpu @ DeviceSpec::Virtual { .. }) => Some(gpu),
        _ => None,
    }
}

/// Says why a program may have launched nothing on the virtual GPU.
fn remedy_for_unused_gpu(counts: &Counts) -> Option<&'static str> {
    if counts.level_zero_launches > 0 {
        None
    } else if counts.has_old_loader {
        Some(
            "the program's Level Zero loader is too old for SYCL; put a newer libze_loader.so.1 on \
             LD_LIBRARY_PATH, such as that of conda-forge's `level-zero`",
        )
    } else if !counts.has_opened_level_zero && counts.opencl_launches == 0 {
        Some(
            "the program never listed the devices of Level Zero; check that it finds the loader, \
             libze_loader.so.1, and that ONEAPI_DEVICE_SELECTOR allows `level_zero`",
        )
    } else {
        None
    }
}

/// Returns the place of a task's results in the summary.
fn position(task: &LaunchTask) -> u64 {
    match task.submission.subject {
        Subject::Launch { number, .. } => number,
        Subject::FailedBuild { number } => FIRST_BUILD_POSITION + number,
    }
}

struct LaunchObserver<'a> {
    baseline: Option<&'a Baseline>,
    console: &'a Console,
}

impl Observer for LaunchObserver<'_> {
    fn show_activity(&self, activity: &str) {
        self.console.show_activity(activity);
    }

    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        let Some(baseline) = self.baseline else {
            return vec![false; records.len()];
        };
        let mut entries = ResultRecord::entries(records);
        baseline.compare(&mut entries);
        let is_as_before = |entry: &SummaryEntry| {
            entry.change == Some(Change::Same) && !baseline.needs_cause(entry)
        };
        entries.iter().map(is_as_before).collect()
    }
}
