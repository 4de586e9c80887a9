//! `zediff fuzz`.

mod emit;
mod fuzzer;
mod numbers;

use std::time::{Duration, Instant, SystemTime};

use self::fuzzer::{Fuzzer, Progress};
use self::numbers::KernelNumbers;
use super::args::{Fuzz, Options};
use super::console::Console;
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::generate::{Generator, Version};
use crate::report::terminal;
use crate::results::{CampaignCounts, ResultSpool, RunInfo};
use crate::signature::Bug;
use crate::suite::{
    self, Campaign, CasePath, Executor, Observer, Origin, ResultRecord, Shard, Supply, Target, Task,
};
use crate::text;
use crate::verdict::Status;

const DEFAULT_SHRINK_TIME: Duration = Duration::from_secs(40);
const DEFAULT_LAUNCHES: u32 = 3;

pub fn run(fuzz: &Fuzz, targets: Vec<Target>, options: &Options) -> Result<Status, Rejection> {
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let numbers = KernelNumbers::new(fuzz, shard);
    let parents = setup::find_cases(&fuzz.from, options)?;
    let mut campaign = new_campaign(fuzz, &parents)?;
    let mut plan = setup::plan(options, targets, DEFAULT_SHRINK_TIME);
    if let Some(folder) = &fuzz.emit {
        return emit::run(&campaign, &numbers, plan.settings, folder);
    }

    setup::listen_for_signals()?;
    let known_bugs = setup::find_cases(&fuzz.known, options)?;
    let inputs = Inputs {
        cases: &[&known_bugs[..], &parents].concat(),
        targets: &plan.targets,
        ..Inputs::default()
    };
    overwrite::check(options, &inputs)?;
    let baseline = setup::baseline(options)?;
    // No kernel comes twice, and an hour of them would take a gigabyte.
    plan.caches = false;
    plan.builds_in_parallel = options.cores() > 1;
    let executor = setup::executor(plan)?;

    let mut run = RunInfo {
        shards: shard.ids(|| "a campaign".into()),
        campaign: Some(CampaignCounts::default()),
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
    console.print(&format!("seed {}\n", campaign.seed));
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
    let fuzzer = Fuzzer::new(
        &campaign,
        numbers,
        &executor,
        baseline.as_ref(),
        &outputs,
        options.cores(),
    );
    let mut kernels = 0;
    let mut last_reason_unrun = None;
    let deliver = |progress: Progress| {
        kernels += progress.kernels;
        if progress.reason_unrun.is_some() {
            last_reason_unrun = progress.reason_unrun;
        }
        console.print(&progress.text);
        for _ in 0..progress.kernels {
            console.count_case();
        }
        console.show_activity(&describe_progress(&campaign, kernels, started.elapsed()));
    };
    outputs.keep_current_during(|| {
        suite::until_done(options.cores(), || fuzzer.work(), deliver);
    });
    drop(console);

    let time = started.elapsed();
    // A campaign has no end of its own, so Ctrl-C does not leave it unfinished.
    let is_unfinished = fuzzer.has_given_up();
    let counts = outputs.campaign();
    let status = outputs.finish(is_unfinished, &[]);
    let closing = [
        terminal::campaign_progress(
            kernels,
            time,
            last_reason_unrun.as_deref(),
            &campaign.retired(),
        ),
        terminal::campaign_counts(&counts, options.verbose),
        terminal::causes(&counts.causes),
    ];
    Console::new(stream).print(&closing.concat());
    Ok(status)
}

fn new_campaign(fuzz: &Fuzz, parents: &[CasePath]) -> Result<Campaign, Diagnostic> {
    let is_first_version = fuzz.generator == Version::One;
    if is_first_version && !fuzz.knobs.is_empty() {
        return Err(
            Diagnostic::new("generator 1 has no knobs").remedy("leave out --knob or --generator")
        );
    }
    let supply = if fuzz.from.is_empty() {
        Supply::Generator(Generator::new(fuzz.generator, &fuzz.knobs))
    } else {
        Supply::Parents(parents.iter().map(|case| case.path.clone()).collect())
    };
    let default_launches = if is_first_version || fuzz.emit.is_some() {
        1
    } else {
        DEFAULT_LAUNCHES
    };
    let seed = fuzz.seed.unwrap_or_else(seed_from_clock);
    Ok(Campaign::new(
        seed,
        supply,
        fuzz.inputs.unwrap_or(default_launches),
    ))
}

fn seed_from_clock() -> u64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_secs()
}

fn describe_progress(campaign: &Campaign, kernels: u64, time: Duration) -> String {
    let rate = kernels as f64 / time.as_secs_f64();
    format!(
        "{}, {rate:.1} a second, {}",
        text::counted(kernels, "kernel"),
        text::counted(campaign.new_bugs(), "new bug")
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
