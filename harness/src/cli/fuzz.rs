//! `zediff fuzz`.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant, SystemTime};

use super::args::{Fuzz, Options};
use super::cases::{examiner, program};
use super::console::{Console, Stream};
use super::outputs::Outputs;
use crate::case::CaseFile;
use crate::fault::{Fault, Rejection};
use crate::report::{CaseResult, Run, SummaryEntry, terminal};
use crate::suite::{self, Campaign, Examiner, Member, Shard, Target};
use crate::verdict::{Ground, Status, Verdict};
use crate::{atomic, interrupt, words};

const COUNT: u64 = 100;
const SHRINK_TIME: Duration = Duration::from_secs(40);
/// So many in a row that could not run mean that none will.
const PATIENCE: usize = 50;

pub fn run(fuzz: &Fuzz, targets: Vec<Target>, options: &Options) -> Result<Status, Rejection> {
    let seed = fuzz.seed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()));
    let count = fuzz.count.or((fuzz.time.is_none() || fuzz.emit.is_some()).then_some(COUNT));
    let (shard, mut campaign, next) = (options.shard.unwrap_or(Shard::WHOLE), Campaign::new(seed), AtomicU64::new(0));
    let next_number = || {
        let number = next.fetch_add(1, Relaxed).checked_mul(shard.of)?.checked_add(shard.part - 1)?;
        count.is_none_or(|count| number < count).then_some(number)
    };
    if let Some(folder) = &fuzz.emit {
        let each = std::iter::from_fn(next_number).map(|number| emit(&campaign, number, folder).map(|()| 1));
        let cases = words::counted(each.sum::<Result<u64, _>>()?, "case");
        Console::new(Stream::Output).print(&format!("wrote {cases} of seed {seed} to {}\n", folder.display()));
        return Ok(Status::Clean);
    }

    let mut examiner = examiner(options, targets, (1, None), SHRINK_TIME, &|_| {})?;
    // No kernel comes twice, and an hour of them would take a gigabyte.
    examiner.devices.workers.caches = false;
    let baseline = options.baseline()?;
    baseline.iter().flat_map(|baseline| &baseline.signatures).for_each(|signature| campaign.know(signature));
    if !fuzz.known.is_empty() {
        learn(&suite::find_cases(&fuzz.known)?, &examiner, &campaign, options.cores());
    }
    let (shards, known_signatures) = (shard.of_series(|| "a campaign".into()), campaign.causes().into_keys().collect());
    let outputs = Outputs::reserve(options, Run { shards, known_signatures, ..Run::default() })?;
    let console = Console::with_progress(outputs.stream(), count.map(|count| count.div_ceil(shard.of)));
    console.print(&format!("seed {seed}\n"));
    let started = Instant::now();
    campaign.deadline = fuzz.time.map(|time| started + time);

    let idle = AtomicUsize::new(0);
    let work = || {
        let number = next_number().filter(|_| !campaign.is_over() && idle.load(Relaxed) < PATIENCE)?;
        let results = campaign.try_kernel(number, &examiner);
        if results.iter().any(|result| result.ruling.verdict.status() != Status::Lacking) {
            idle.store(0, Relaxed);
        }
        idle.fetch_add(1, Relaxed);
        let (texts, mut entries): (String, Vec<_>) = results.iter().map(|it| present(it, number, &campaign)).unzip();
        baseline.iter().for_each(|baseline| drop(baseline.compare(&mut entries)));
        outputs.add(number, &entries, Vec::new());
        Some((
            texts,
            entries.into_iter().find(|entry| entry.verdict.status() == Status::Lacking).and_then(|it| it.message),
        ))
    };
    let (mut kernels, mut obstacle) = (0, None);
    let deliver = |(text, why_not): (String, Option<String>)| {
        console.print(&text);
        console.count_case();
        (kernels, obstacle) = (kernels + 1, why_not.or(obstacle.take()));
        let faults = campaign.causes().into_values().filter(|cause| !cause.is_known).count();
        let rate = kernels as f64 / started.elapsed().as_secs_f64();
        let (kernels, faults) = (words::counted(kernels, "kernel"), words::counted(faults, "new fault"));
        console.show_activity(&format!("{kernels}, {rate:.1} a second, {faults}"));
    };
    outputs.follow(|| suite::until_done(options.cores(), work, deliver));
    drop(console);

    let (stream, time) = (outputs.stream(), started.elapsed());
    // A campaign has no end of its own, so Ctrl-C leaves nothing undone.
    let status = outputs.finish(idle.into_inner() >= PATIENCE, &[]);
    Console::new(stream).print(&terminal::campaign(&campaign.causes(), kernels, time, obstacle.as_deref()));
    Ok(status)
}

/// Kernels that a device cannot run or settle are the generator's waste, and no news.
fn present(result: &CaseResult, number: u64, campaign: &Campaign) -> (String, SummaryEntry) {
    let mut entry = SummaryEntry::of(result);
    let is_waste = result.ruling.verdict == Verdict::Inconclusive || result.ruling.ground == Ground::Declined;
    entry.known = result
        .signature()
        .is_some_and(|signature| campaign.causes().get(signature).is_some_and(|cause| cause.is_known));
    (entry.generated, entry.is_waste) =
        (Some(number), is_waste || result.ruling.verdict == Verdict::NotRun && interrupt::is_asked());
    let is_worth_telling = result.report.is_some() || result.ruling.verdict.status() == Status::Faulty && !is_waste;
    (if is_worth_telling { terminal::result(result, &program()) } else { String::new() }, entry)
}

fn learn(members: &[Member], examiner: &Examiner, campaign: &Campaign, cores: usize) {
    let study = |member: &Member| {
        examiner.examine(member, &CaseFile { known: Vec::new(), ..CaseFile::read(&member.path) }, &|_| false)
    };
    let signatures = |_, member: &Member| {
        study(member).iter().filter_map(|result| result.signature().map(str::to_owned)).collect::<Vec<_>>()
    };
    suite::in_parallel(members, cores, signatures, |found| found.iter().for_each(|signature| campaign.know(signature)));
}

fn emit(campaign: &Campaign, number: u64, folder: &Path) -> Result<(), Rejection> {
    let (member, file) = campaign.kernel(number);
    let (path, text) = (folder.join(member.report_name + ".toml"), file.case?.write()?.toml);
    let written =
        fs::create_dir_all(folder).and_then(|()| atomic::replace(&path, |file| file.write_all(text.as_bytes())));
    Ok(written.map_err(|error| {
        Fault::new(format!("cannot write {}: {error}", path.display())).remedy("give --emit another folder")
    })?)
}
