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
use crate::generate::generate;
use crate::report::terminal;
use crate::results::{ResultSpool, RunInfo, SummaryEntry};
use crate::signature::Signature;
use crate::suite::{
    self, Baseline, Campaign, CasePath, Executor, Observer, Origin, Plan, ResultRecord, Shard,
    Target, Task,
};
use crate::verdict::{Status, Verdict};
use crate::{atomic_file, interrupt, text};

const COUNT: u64 = 100;
const SHRINK_TIME: Duration = Duration::from_secs(40);
/// So many in a row that could not run mean that none will.
const PATIENCE: usize = 50;

pub fn run(fuzz: &Fuzz, targets: Vec<Target>, options: &Options) -> Result<Status, Rejection> {
    let seed = fuzz.seed.unwrap_or_else(|| {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |time| time.as_secs())
    });
    let count = fuzz
        .count
        .or((fuzz.time.is_none() || fuzz.emit.is_some()).then_some(COUNT));
    let (shard, mut campaign, next) = (
        options.shard.unwrap_or(Shard::WHOLE),
        Campaign::new(seed),
        AtomicU64::new(0),
    );
    let next_number = || {
        let number = next
            .fetch_add(1, Relaxed)
            .checked_mul(shard.of)?
            .checked_add(shard.part - 1)?;
        count.is_none_or(|count| number < count).then_some(number)
    };
    if let Some(folder) = &fuzz.emit {
        let each = std::iter::from_fn(next_number)
            .map(|number| emit(&campaign.name(number), seed, number, folder).map(|()| 1));
        let cases = text::counted(each.sum::<Result<u64, _>>()?, "case");
        Console::new(Stream::Output).print(&format!(
            "wrote {cases} of seed {seed} to {}\n",
            folder.display()
        ));
        return Ok(Status::Clean);
    }

    setup::listen_for_signals()?;
    let known = setup::members(&fuzz.known, options)?;
    overwrite::check(
        options,
        &Inputs {
            members: &known,
            targets: &targets,
            ..Inputs::default()
        },
    )?;
    let baseline = setup::baseline(options)?;
    // No kernel comes twice, and an hour of them would take a gigabyte.
    let executor = setup::executor(Plan {
        caches: false,
        ..setup::plan(options, targets, SHRINK_TIME)
    })?;

    let mut run = RunInfo {
        shards: shard.of_series(|| "a campaign".into()),
        ..RunInfo::default()
    };
    if let Some(baseline) = &baseline {
        run.baseline_unfinished = baseline.is_unfinished;
        run.known_signatures = baseline.signatures.clone();
        baseline
            .signatures
            .iter()
            .for_each(|signature| campaign.know(signature));
    }
    let outputs = Outputs::reserve(options, run, ResultSpool::new())?;
    let console = Console::with_progress(
        outputs.stream(),
        count.map(|count| count.div_ceil(shard.of)),
    );
    console.print(&format!("seed {seed}\n"));
    learn(
        &known,
        &executor,
        &campaign,
        &outputs,
        &console,
        options.cores(),
    );
    let started = Instant::now();
    campaign.deadline = fuzz.time.map(|time| started + time);

    let idle = AtomicUsize::new(0);
    let work = || {
        let number =
            next_number().filter(|_| !campaign.is_over() && idle.load(Relaxed) < PATIENCE)?;
        let slot = Slot {
            number,
            campaign: &campaign,
            baseline: baseline.as_ref(),
            outputs: &outputs,
        };
        let records = executor.examine(&campaign.task(number), &slot);
        slot.keep(&records);
        if records
            .iter()
            .any(|record| record.entry.verdict.status() != Status::Incomplete)
        {
            idle.store(0, Relaxed);
        }
        idle.fetch_add(1, Relaxed);
        let text: String = records
            .iter()
            .filter(|record| is_worth_telling(record))
            .map(|it| it.text.as_str())
            .collect();
        let unable = records
            .into_iter()
            .map(|record| record.entry)
            .find(|it| it.verdict.status() == Status::Incomplete);
        Some((text, unable.and_then(|entry| entry.message)))
    };
    let (mut kernels, mut obstacle) = (0, None);
    let deliver = |(text, why_not): (String, Option<String>)| {
        console.print(&text);
        console.count_case();
        (kernels, obstacle) = (kernels + 1, why_not.or(obstacle.take()));
        let diagnostics = campaign
            .causes()
            .into_values()
            .filter(|cause| !cause.is_known)
            .count();
        let rate = kernels as f64 / started.elapsed().as_secs_f64();
        let (kernels, diagnostics) = (
            text::counted(kernels, "kernel"),
            text::counted(diagnostics, "new fault"),
        );
        console.show_activity(&format!("{kernels}, {rate:.1} a second, {diagnostics}"));
    };
    outputs.follow(|| suite::until_done(options.cores(), work, deliver));
    drop(console);

    let (stream, time) = (outputs.stream(), started.elapsed());
    // A campaign has no end of its own, so Ctrl-C leaves nothing undone.
    let status = outputs.finish(idle.into_inner() >= PATIENCE, &[]);
    Console::new(stream).print(&terminal::campaign(
        &campaign.causes(),
        kernels,
        time,
        obstacle.as_deref(),
    ));
    Ok(status)
}

/// The place of one generated kernel among the results.
struct Slot<'a> {
    number: u64,
    campaign: &'a Campaign,
    baseline: Option<&'a Baseline>,
    outputs: &'a Outputs<'a>,
}

impl Observer for Slot<'_> {
    fn keep(&self, records: &[ResultRecord]) {
        let mut entries: Vec<SummaryEntry> = Vec::new();
        for record in records {
            let mut entry = record.entry.clone();
            entry.generated = Some(self.number);
            entry.is_skipped = is_skipped(record);
            entry.known = entry
                .signature
                .as_ref()
                .is_some_and(|signature| self.campaign.is_known(signature));
            if let (Some(signature), Some(report)) = (&entry.signature, &entry.report) {
                self.campaign.set_report(signature, report);
            }
            entries.push(entry);
        }
        if let Some(baseline) = self.baseline {
            baseline.compare(&mut entries);
        }
        self.outputs.add(self.number, &entries, Vec::new());
    }

    fn save(&self, records: &[ResultRecord]) {
        self.keep(records);
        self.outputs.save();
    }

    fn is_news(&self, _target: usize, signature: &Signature) -> bool {
        self.campaign.count(signature)
    }
}

/// Kernels that a device cannot run or settle are the generator's waste, and no news.
fn is_skipped(record: &ResultRecord) -> bool {
    let verdict = record.entry.verdict;
    record.is_declined
        || verdict == Verdict::Inconclusive
        || verdict == Verdict::NotRun && interrupt::is_asked()
}

fn is_worth_telling(record: &ResultRecord) -> bool {
    let entry = &record.entry;
    let is_repeat = entry.signature.is_some() && entry.report.is_none() && !entry.report_failed;
    match entry.verdict.status() {
        Status::Finding => !is_repeat,
        Status::UserError => !is_skipped(record),
        Status::Clean | Status::Incomplete => entry.internal_error,
    }
}

/// Runs the cases of known faults for their signatures. They have a result only where zediff itself fails.
fn learn(
    members: &[CasePath],
    executor: &Executor,
    campaign: &Campaign,
    outputs: &Outputs,
    console: &Console,
    cores: usize,
) {
    struct Unreported;
    impl Observer for Unreported {
        fn is_news(&self, _target: usize, _signature: &Signature) -> bool {
            false
        }
    }
    let examine = |_, member: &CasePath| {
        executor.examine(
            &Task {
                member: member.clone(),
                origin: Origin::KnownFault,
            },
            &Unreported,
        )
    };
    let mut errors = Vec::new();
    suite::in_parallel(members, cores, examine, |records| {
        for ResultRecord { entry, text, .. } in records {
            if entry.internal_error {
                console.print(&text);
                errors.push(entry);
            } else if let Some(signature) = &entry.signature {
                campaign.know(signature);
            }
        }
    });
    outputs.add(u64::MAX, &errors, Vec::new());
    outputs.add_known_signatures(campaign.causes().into_keys());
}

fn emit(name: &str, seed: u64, number: u64, folder: &Path) -> Result<(), Rejection> {
    let case = generate(seed, number, &[]).unwrap_or_else(|error| error.raise());
    let (path, text) = (folder.join(format!("{name}.toml")), case.write()?.toml);
    let written = fs::create_dir_all(folder)
        .and_then(|()| atomic_file::replace(&path, |file| file.write_all(text.as_bytes())));
    Ok(written.map_err(|error| {
        Diagnostic::new(format!("cannot write {}: {error}", path.display()))
            .remedy("give --emit another folder")
    })?)
}
