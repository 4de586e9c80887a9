//! Running a campaign's kernels: first in batches, and then alone if a batch left them unsettled.

use std::collections::VecDeque;
use std::iter;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;

use super::numbers::KernelNumbers;
use crate::cli::outputs::Outputs;
use crate::interrupt;
use crate::results::{CampaignCounts, SummaryEntry};
use crate::signature::Bug;
use crate::suite::{
    Baseline, Batch, Campaign, Executor, FuzzTask, KernelSource, Observer, Recipe, ResultRecord,
    Supply, Trial,
};
use crate::verdict::{Status, Verdict};

/// A campaign gives up after this many kernels in a row that could not run.
const MAX_UNRUN_IN_A_ROW: usize = 50;
/// The first batches are small, so that what they find steers the next ones.
const MIN_BATCH_SIZE: usize = 12;
/// A batch is larger than a module, because kernels with different options cannot share one.
const MAX_BATCH_SIZE: usize = 48;

/// Runs a campaign's kernels, on any number of threads at once.
pub struct Fuzzer<'a> {
    campaign: &'a Campaign,
    numbers: KernelNumbers,
    executor: &'a Executor,
    baseline: Option<&'a Baseline>,
    outputs: &'a Outputs<'a>,
    threads: usize,
    /// The kernels that wait for a run of their own.
    unsettled: Mutex<VecDeque<Unsettled>>,
    unrun_in_a_row: AtomicUsize,
    finished_kernels: AtomicUsize,
}

struct Unsettled {
    number: u64,
    /// The kernel in the shared module in which it failed, if it did.
    failed_as: Option<FuzzTask>,
}

/// What the terminal is told about some kernels.
#[derive(Default)]
pub struct Progress {
    pub kernels: u64,
    pub text: String,
    /// Why a device could not run a kernel, if one could not.
    pub reason_unrun: Option<String>,
}

impl<'a> Fuzzer<'a> {
    pub fn new(
        campaign: &'a Campaign,
        numbers: KernelNumbers,
        executor: &'a Executor,
        baseline: Option<&'a Baseline>,
        outputs: &'a Outputs<'a>,
        threads: usize,
    ) -> Self {
        Self {
            campaign,
            numbers,
            executor,
            baseline,
            outputs,
            threads,
            unsettled: Mutex::default(),
            unrun_in_a_row: AtomicUsize::new(0),
            finished_kernels: AtomicUsize::new(0),
        }
    }

    /// Does the next piece of work. Returns `None` when the campaign is over.
    pub fn work(&self) -> Option<Progress> {
        // A waiting kernel may have failed in its batch, so it is dropped only if the campaign
        // already has a new finding.
        let is_late = self.campaign.is_out_of_time();
        let may_drop_waiting = is_late && self.campaign.new_bugs() > 0;
        if interrupt::is_asked() || self.has_given_up() || may_drop_waiting {
            return None;
        }
        let waiting = self.unsettled.lock().pop_front();
        if let Some(kernel) = waiting {
            return self.run_alone(kernel);
        }
        if is_late {
            return None;
        }

        let taken = iter::from_fn(|| self.numbers.take()).take(self.batch_size());
        match Vec::from_iter(taken) {
            numbers if numbers.len() > 1 => self.run_batch(numbers),
            numbers => self.run_alone(Unsettled {
                number: *numbers.first()?,
                failed_as: None,
            }),
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.unrun_in_a_row.load(Relaxed) >= MAX_UNRUN_IN_A_ROW
    }

    fn batch_size(&self) -> usize {
        // Mutants are whole modules of any kind, which cannot be joined.
        if let Supply::Parents(_) = self.campaign.supply {
            return 1;
        }
        let size = self
            .finished_kernels
            .load(Relaxed)
            .clamp(MIN_BATCH_SIZE, MAX_BATCH_SIZE);
        match self.numbers.left() {
            Some(left) => size.min(left.div_ceil(self.threads as u64) as usize).max(1),
            None => size,
        }
    }

    fn run_batch(&self, numbers: Vec<u64>) -> Option<Progress> {
        let deadline = self.campaign.deadline;
        let batch = Batch {
            recipe: self.campaign.recipe(numbers[0])?,
            numbers,
            time_left: deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
        };
        let mut progress = Progress::default();
        for (number, trial) in self.executor.run_batch(&batch) {
            let task = |among| FuzzTask {
                recipe: batch.recipe.clone(),
                number,
                among,
            };
            let failed_as = match trial {
                Trial::Settled(records) => {
                    self.finish_kernel(&task(Vec::new()), records, &mut progress);
                    continue;
                }
                Trial::Unsettled => None,
                Trial::FailedAmong(numbers) => Some(task(numbers)),
            };
            self.unsettled
                .lock()
                .push_back(Unsettled { number, failed_as });
        }
        Some(progress)
    }

    fn run_alone(&self, Unsettled { number, failed_as }: Unsettled) -> Option<Progress> {
        // A finding since the batch may have changed what the kernel avoids.
        let mut task = FuzzTask {
            recipe: self.campaign.recipe(number)?,
            number,
            among: Vec::new(),
        };
        let mut records = self.run_task(&task);
        if let Some(in_module) = failed_as
            && in_module.recipe.avoided() == task.recipe.avoided()
            && records
                .iter()
                .all(|record| record.entry.verdict.status() == Status::Clean)
        {
            task = in_module;
            records = self.run_task(&task);
        }

        // These verdicts are on the case that was to be mutated.
        if let KernelSource::Parent(parent) = &task.recipe.source
            && records.iter().all(|record| record.kernel.is_none())
            && !interrupt::is_asked()
        {
            self.campaign.retire(parent);
        }
        let mut progress = Progress::default();
        self.finish_kernel(&task, records, &mut progress);
        Some(progress)
    }

    fn run_task(&self, task: &FuzzTask) -> Vec<ResultRecord> {
        let observer = KernelObserver { task, fuzzer: self };
        self.executor.run_task(&task.to_task(), &observer)
    }

    fn finish_kernel(&self, task: &FuzzTask, records: Vec<ResultRecord>, progress: &mut Progress) {
        KernelObserver { task, fuzzer: self }.update(&records);
        let has_finding = records
            .iter()
            .any(|record| record.entry.signature.is_some());
        let causes = has_finding.then(|| self.campaign.buckets());
        self.outputs.amend_campaign(|counts| {
            count_kernel(counts, &records);
            if let Some(causes) = causes {
                counts.causes = causes;
            }
        });

        self.finished_kernels.fetch_add(1, Relaxed);
        if records.iter().all(is_unrun) {
            self.unrun_in_a_row.fetch_add(1, Relaxed);
        } else {
            self.unrun_in_a_row.store(0, Relaxed);
        }

        progress.kernels += 1;
        for record in records {
            if is_worth_printing(&record, &task.recipe) {
                progress.text += &record.text;
            }
            if is_unrun(&record) && record.entry.message.is_some() {
                progress.reason_unrun = record.entry.message;
            }
        }
    }
}

fn count_kernel(counts: &mut CampaignCounts, records: &[ResultRecord]) {
    for record in records {
        counts.wasted.unsupported += u64::from(record.entry.verdict == Verdict::Unsupported);
        counts.wasted.inconclusive += u64::from(record.entry.verdict == Verdict::Inconclusive);
        let Some(kernel) = &record.kernel else {
            continue;
        };
        let ingredients = &kernel.ingredients;
        counts.kernels += 1;
        counts.launches += kernel.launches;
        counts.instructions += ingredients.instructions as u64;
        counts.wasted.taken_back += ingredients.taken_back;
        counts.wasted.dropped_mutants += ingredients.dropped_mutants;
        for name in &ingredients.names {
            *counts.produced.entry(name.clone()).or_default() += 1;
        }
    }
}

/// Passes the results of one kernel on to the campaign and the outputs.
struct KernelObserver<'a> {
    task: &'a FuzzTask,
    fuzzer: &'a Fuzzer<'a>,
}

impl Observer for KernelObserver<'_> {
    fn update(&self, records: &[ResultRecord]) {
        let campaign = self.fuzzer.campaign;
        let mut entries: Vec<SummaryEntry> = Vec::new();
        for record in records {
            let mut entry = record.entry.clone();
            entry.generated = Some(self.task.number);
            entry.is_skipped = is_skipped(record, &self.task.recipe);
            if let Some(bug) = entry.bug() {
                entry.known = campaign.is_known(&bug);
                campaign.describe_group(&bug, &entry);
            }
            entries.push(entry);
        }
        if let Some(baseline) = self.fuzzer.baseline {
            baseline.compare(&mut entries);
        }
        self.fuzzer
            .outputs
            .add(self.task.number, &entries, Vec::new());
    }

    fn save(&self, records: &[ResultRecord]) {
        self.update(records);
        self.fuzzer.outputs.save();
    }

    fn wants_report(&self, _target: usize, bug: &Bug) -> bool {
        self.fuzzer.campaign.add_finding(bug, &self.task.recipe)
    }
}

fn is_unrun(record: &ResultRecord) -> bool {
    record.entry.verdict.status() == Status::Incomplete
}

/// A kernel that a device cannot run or decide is skipped, and does not affect the exit status. So
/// is a mutant that has no defined result.
fn is_skipped(record: &ResultRecord, recipe: &Recipe) -> bool {
    let is_mutant = matches!(recipe.source, KernelSource::Parent(_));
    match record.entry.verdict {
        _ if record.is_declined => true,
        Verdict::Inconclusive => true,
        Verdict::NotRun => interrupt::is_asked(),
        Verdict::Undefined | Verdict::Unsupported => is_mutant && !record.entry.internal_error,
        _ => false,
    }
}

fn is_worth_printing(record: &ResultRecord, recipe: &Recipe) -> bool {
    let entry = &record.entry;
    let is_repeat = entry.signature.is_some() && entry.report.is_none() && !entry.report_failed;
    match entry.verdict.status() {
        Status::Finding => !is_repeat,
        Status::UserError => !is_skipped(record, recipe),
        Status::Clean | Status::Incomplete => entry.internal_error,
    }
}
