//! `zediff fuzz`.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant, SystemTime};

use super::args::{Fuzz, Options};
use super::console::{Console, Stream};
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::generate::{Avoid, generate};
use crate::report::terminal;
use crate::results::{ResultSpool, RunInfo, SummaryEntry};
use crate::signature::Bug;
use crate::suite::{
    self, Baseline, Campaign, CasePath, Executor, Observer, Origin, ResultRecord, Shard, Target,
    Task,
};
use crate::verdict::{Status, Verdict};
use crate::{atomic_file, interrupt, text};

const DEFAULT_COUNT: u64 = 100;
const DEFAULT_SHRINK_TIME: Duration = Duration::from_secs(40);
/// A campaign gives up after this many kernels in a row that could not run.
const MAX_UNRUN_IN_A_ROW: usize = 50;

pub fn run(fuzz: &Fuzz, targets: Vec<Target>, options: &Options) -> Result<Status, Rejection> {
    let seed = fuzz.seed.unwrap_or_else(seed_from_clock);
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let numbers = KernelNumbers::new(fuzz, shard);
    let mut campaign = Campaign::new(seed);
    if let Some(folder) = &fuzz.emit {
        return emit(&campaign, &numbers, folder);
    }

    setup::listen_for_signals()?;
    let known_bugs = setup::find_cases(&fuzz.known, options)?;
    let inputs = Inputs {
        cases: &known_bugs,
        targets: &targets,
        ..Inputs::default()
    };
    overwrite::check(options, &inputs)?;
    let baseline = setup::baseline(options)?;
    let mut plan = setup::plan(options, targets, DEFAULT_SHRINK_TIME);
    // No kernel comes twice, and an hour of them would take a gigabyte.
    plan.caches = false;
    let executor = setup::executor(plan)?;

    let mut run = RunInfo {
        shards: shard.ids(|| "a campaign".into()),
        ..RunInfo::default()
    };
    if let Some(baseline) = &baseline {
        run.baseline_unfinished = baseline.is_unfinished;
        for bug in &baseline.bugs {
            run.add_known_bug(bug.clone());
            campaign.add_known(bug);
        }
    }
    let outputs = Outputs::reserve(options, run, ResultSpool::new())?;
    let stream = outputs.stream();
    let console = Console::with_progress(stream, numbers.count_in_shard());
    console.print(&format!("seed {seed}\n"));
    learn_causes(
        &known_bugs,
        &executor,
        &campaign,
        &outputs,
        &console,
        options.cores(),
    );

    let started = Instant::now();
    campaign.deadline = fuzz.time.map(|time| started + time);
    let fuzzer = Fuzzer {
        campaign: &campaign,
        numbers,
        executor: &executor,
        baseline: baseline.as_ref(),
        outputs: &outputs,
        unrun_in_a_row: AtomicUsize::new(0),
    };
    let mut kernels = 0;
    let mut last_reason_unrun = None;
    let deliver = |result: KernelResult| {
        kernels += 1;
        if result.reason_unrun.is_some() {
            last_reason_unrun = result.reason_unrun;
        }
        console.print(&result.text);
        console.count_case();
        console.show_activity(&describe_progress(&campaign, kernels, started.elapsed()));
    };
    outputs.keep_current_during(|| {
        suite::until_done(options.cores(), || fuzzer.run_next_kernel(), deliver);
    });
    drop(console);

    let time = started.elapsed();
    // A campaign has no end of its own, so Ctrl-C does not leave it unfinished.
    let is_unfinished = fuzzer.has_given_up();
    let status = outputs.finish(is_unfinished, &[]);
    let closing = terminal::campaign(
        &campaign.buckets(),
        kernels,
        time,
        last_reason_unrun.as_deref(),
    );
    Console::new(stream).print(&closing);
    Ok(status)
}

fn seed_from_clock() -> u64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_secs()
}

/// Hands out the numbers of one shard's kernels. The shards take the numbers in turns.
struct KernelNumbers {
    shard: Shard,
    /// The number of kernels in all shards together, unless only `--time` ends the campaign.
    count: Option<u64>,
    taken: AtomicU64,
}

impl KernelNumbers {
    fn new(fuzz: &Fuzz, shard: Shard) -> Self {
        let is_timed = fuzz.time.is_some() && fuzz.emit.is_none();
        let count = match fuzz.count {
            None if !is_timed => Some(DEFAULT_COUNT),
            given => given,
        };
        Self {
            shard,
            count,
            taken: AtomicU64::new(0),
        }
    }

    fn count_in_shard(&self) -> Option<u64> {
        Some(self.count?.div_ceil(self.shard.of))
    }

    fn take(&self) -> Option<u64> {
        let turn = self.taken.fetch_add(1, Relaxed);
        let number = turn
            .checked_mul(self.shard.of)?
            .checked_add(self.shard.part - 1)?;
        match self.count {
            Some(count) if number >= count => None,
            _ => Some(number),
        }
    }
}

/// Runs a campaign's kernels, on any number of threads at once.
struct Fuzzer<'a> {
    campaign: &'a Campaign,
    numbers: KernelNumbers,
    executor: &'a Executor,
    baseline: Option<&'a Baseline>,
    outputs: &'a Outputs<'a>,
    unrun_in_a_row: AtomicUsize,
}

/// What the terminal is told about one kernel.
struct KernelResult {
    text: String,
    /// Why a device could not run the kernel, if one could not.
    reason_unrun: Option<String>,
}

impl Fuzzer<'_> {
    /// Returns `None` when the campaign is over.
    fn run_next_kernel(&self) -> Option<KernelResult> {
        let number = self.numbers.take()?;
        if self.campaign.is_over() || self.has_given_up() {
            return None;
        }
        let observer = KernelObserver {
            number,
            fuzzer: self,
        };
        let records = self
            .executor
            .run_task(&self.campaign.task(number), &observer);
        observer.update(&records);

        let is_unrun = |record: &ResultRecord| record.entry.verdict.status() == Status::Incomplete;
        if !records.iter().all(is_unrun) {
            self.unrun_in_a_row.store(0, Relaxed);
        }
        self.unrun_in_a_row.fetch_add(1, Relaxed);

        let mut text = String::new();
        for record in &records {
            if is_worth_printing(record) {
                text += &record.text;
            }
        }
        let unrun = records.into_iter().find(is_unrun);
        Some(KernelResult {
            text,
            reason_unrun: unrun.and_then(|record| record.entry.message),
        })
    }

    fn has_given_up(&self) -> bool {
        self.unrun_in_a_row.load(Relaxed) >= MAX_UNRUN_IN_A_ROW
    }
}

/// Passes the results of one generated kernel on to the campaign and the outputs.
struct KernelObserver<'a> {
    number: u64,
    fuzzer: &'a Fuzzer<'a>,
}

impl Observer for KernelObserver<'_> {
    fn update(&self, records: &[ResultRecord]) {
        let campaign = self.fuzzer.campaign;
        let mut entries: Vec<SummaryEntry> = Vec::new();
        for record in records {
            let mut entry = record.entry.clone();
            entry.generated = Some(self.number);
            entry.is_skipped = is_skipped(record);
            if let Some(bug) = entry.bug() {
                entry.known = campaign.is_known(&bug);
                campaign.describe_group(&bug, &entry);
            }
            entries.push(entry);
        }
        if let Some(baseline) = self.fuzzer.baseline {
            baseline.compare(&mut entries);
        }
        self.fuzzer.outputs.add(self.number, &entries, Vec::new());
    }

    fn save(&self, records: &[ResultRecord]) {
        self.update(records);
        self.fuzzer.outputs.save();
    }

    fn wants_report(&self, _target: usize, bug: &Bug) -> bool {
        self.fuzzer.campaign.add_finding(bug)
    }
}

/// A generated kernel that a device cannot run or decide is skipped, and does not affect the exit
/// status.
fn is_skipped(record: &ResultRecord) -> bool {
    let verdict = record.entry.verdict;
    let was_interrupted = verdict == Verdict::NotRun && interrupt::is_asked();
    record.is_declined || verdict == Verdict::Inconclusive || was_interrupted
}

fn is_worth_printing(record: &ResultRecord) -> bool {
    let entry = &record.entry;
    let is_repeat = entry.signature.is_some() && entry.report.is_none() && !entry.report_failed;
    match entry.verdict.status() {
        Status::Finding => !is_repeat,
        Status::UserError => !is_skipped(record),
        Status::Clean | Status::Incomplete => entry.internal_error,
    }
}

fn describe_progress(campaign: &Campaign, kernels: u64, time: Duration) -> String {
    let new_bugs = campaign
        .buckets()
        .into_values()
        .filter(|bucket| !bucket.is_known)
        .count();
    let rate = kernels as f64 / time.as_secs_f64();
    format!(
        "{}, {rate:.1} a second, {}",
        text::counted(kernels, "kernel"),
        text::counted(new_bugs, "new bug")
    )
}

/// Runs the cases of `--known` to learn their causes. They get a result in the outputs only if
/// zediff itself fails on them.
fn learn_causes(
    cases: &[CasePath],
    executor: &Executor,
    campaign: &Campaign,
    outputs: &Outputs,
    console: &Console,
    cores: usize,
) {
    struct Unreported;
    impl Observer for Unreported {
        fn wants_report(&self, _target: usize, _bug: &Bug) -> bool {
            false
        }
    }

    let run_case = |_, case: &CasePath| {
        let task = Task {
            case: case.clone(),
            origin: Origin::KnownBug,
        };
        executor.run_task(&task, &Unreported)
    };
    let mut internal_errors = Vec::new();
    suite::in_parallel(cases, cores, run_case, |records| {
        for ResultRecord { entry, text, .. } in records {
            if entry.internal_error {
                console.print(&text);
                internal_errors.push(entry);
            } else if let Some(bug) = entry.bug() {
                campaign.add_known(&bug);
            }
        }
    });
    outputs.add(u64::MAX, &internal_errors, Vec::new());
    outputs.add_known_bugs(campaign.known_bugs());
}

/// Writes the campaign's cases into a folder, and runs none of them.
fn emit(campaign: &Campaign, numbers: &KernelNumbers, folder: &Path) -> Result<Status, Rejection> {
    let mut written = 0_u64;
    while let Some(number) = numbers.take() {
        let case = generate(campaign.seed, number, &Avoid::default())
            .unwrap_or_else(|error| error.raise());
        let toml = case.write()?.toml;
        let path = folder.join(format!("{}.toml", campaign.name(number)));
        fs::create_dir_all(folder)
            .and_then(|()| atomic_file::replace(&path, |file| file.write_all(toml.as_bytes())))
            .map_err(|error| {
                Diagnostic::new(format!("cannot write {}: {error}", path.display()))
                    .remedy("give --emit another folder")
            })?;
        written += 1;
    }
    Console::new(Stream::Output).print(&format!(
        "wrote {} of seed {} to {}\n",
        text::counted(written, "case"),
        campaign.seed,
        folder.display()
    ));
    Ok(Status::Clean)
}
