//! `zediff fuzz`.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant, SystemTime};

use super::args::{Fuzz, Options};
use super::cases::{examiner, program};
use super::console::Console;
use super::outputs::Outputs;
use crate::case::CaseFile;
use crate::fault::{Fault, Rejection};
use crate::report::{CaseResult, Summary, SummaryEntry, terminal};
use crate::suite::{self, Campaign, Examiner, Member, Shard, Target};
use crate::verdict::{Ground, Status, Verdict};
use crate::words;

const COUNT: u64 = 100;
const SHRINK_TIME: Duration = Duration::from_secs(40);
/// So many in a row that could not run mean that none will.
const PATIENCE: usize = 50;

pub fn run(fuzz: &Fuzz, targets: Vec<Target>, options: &Options) -> Result<Status, Rejection> {
    let seed = fuzz.seed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()));
    let count = fuzz.count.or((fuzz.time.is_none() || fuzz.emit.is_some()).then_some(COUNT));
    let Shard { part, of } = options.shard.unwrap_or(Shard { part: 1, of: 1 });
    let (mut campaign, outputs, next) = (Campaign::new(seed), Outputs::reserve(options)?, AtomicU64::new(0));
    let next_number = || {
        Some(next.fetch_add(1, Relaxed).checked_mul(of)? + part - 1)
            .filter(|&number| count.is_none_or(|count| number < count))
    };
    let console = Console::with_progress(outputs.stream(), count.map(|count| count.div_ceil(of)));
    if let Some(folder) = &fuzz.emit {
        let written = std::iter::from_fn(next_number)
            .map(|number| emit(&campaign, number, folder))
            .collect::<Result<Vec<()>, _>>()?;
        console.print(&format!(
            "wrote {} of seed {seed} to {}\n",
            words::counted(written.len(), "case"),
            folder.display()
        ));
        return Ok(Status::Clean);
    }

    let mut examiner = examiner(options, targets, (1, None), SHRINK_TIME, &|_| {})?;
    // No kernel comes twice, and an hour of them would take a gigabyte.
    examiner.devices.workers.caches = false;
    if let Some(baseline) = &options.baseline {
        Summary::read(baseline)?
            .results
            .iter()
            .flat_map(|entry| &entry.signature)
            .for_each(|signature| campaign.know(signature));
    }
    if !fuzz.known.is_empty() {
        console.show_activity("reducing the known cases");
        learn(&suite::find_cases(&fuzz.known)?, &examiner, &campaign, options.cores());
    }
    console.print(&format!("seed {seed}\n"));
    let started = Instant::now();
    campaign.deadline = fuzz.time.map(|time| started + time);

    let (mut summary, idle) = (Summary::default(), AtomicUsize::new(0));
    let work = || {
        let number = next_number().filter(|_| !campaign.is_over() && idle.load(Relaxed) < PATIENCE)?;
        let results = campaign.try_kernel(number, &examiner);
        if results.iter().any(|result| result.ruling.verdict.status() != Status::Lacking) {
            idle.store(0, Relaxed);
        }
        idle.fetch_add(1, Relaxed);
        Some((number, results.iter().map(|result| present(result, &campaign)).collect::<Vec<_>>()))
    };
    let mut numbered = Vec::new();
    suite::until_done(options.cores(), work, |(number, results)| {
        for (text, entry) in results {
            console.print(&text);
            numbered.push((number, entry));
        }
        console.count_case();
        let causes = campaign.causes().into_values().filter(|cause| !cause.is_known).count();
        let rate = numbered.len() as f64 / started.elapsed().as_secs_f64();
        console.show_activity(&format!(
            "{}, {rate:.1} a second, {}",
            words::counted(numbered.len(), "result"),
            words::counted(causes, "new fault")
        ));
    });
    numbered.sort_by_key(|(number, _)| *number);
    summary.results = numbered.into_iter().map(|(_, entry)| entry).collect();

    console.print(&terminal::totals(&summary, 1));
    console.print(&terminal::campaign(&campaign.causes(), &summary, started.elapsed()));
    drop(console);
    let lacking = if idle.into_inner() >= PATIENCE { Status::Lacking } else { Status::Clean };
    Ok(outputs.write(&summary).max(lacking))
}

/// Kernels that a device cannot run or settle are the generator's waste, and no news.
fn present(result: &CaseResult, campaign: &Campaign) -> (String, SummaryEntry) {
    let mut entry = SummaryEntry::of(result);
    let is_waste = result.ruling.verdict == Verdict::Inconclusive || result.ruling.ground == Ground::Declined;
    entry.known = result
        .signature()
        .is_some_and(|signature| campaign.causes().get(signature).is_some_and(|cause| cause.is_known));
    entry.is_waste = is_waste;
    let is_worth_telling = result.report.is_some() || result.ruling.verdict.status() == Status::Faulty && !is_waste;
    (if is_worth_telling { terminal::result(result, &program()) } else { String::new() }, entry)
}

fn learn(members: &[Member], examiner: &Examiner, campaign: &Campaign, cores: usize) {
    let study = |member: &Member| {
        examiner.examine(member, &CaseFile { known: Vec::new(), ..CaseFile::read(&member.path) }, &|_| false)
    };
    let signatures = |member: &Member| {
        study(member).iter().filter_map(|result| result.signature().map(str::to_owned)).collect::<Vec<_>>()
    };
    suite::in_parallel(members, cores, signatures, |found| found.iter().for_each(|signature| campaign.know(signature)));
}

fn emit(campaign: &Campaign, number: u64, folder: &Path) -> Result<(), Rejection> {
    let (member, file) = campaign.kernel(number);
    let (path, text) = (folder.join(member.report_name + ".toml"), file.case?.write()?.toml);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
    Ok(written.map_err(|error| {
        Fault::new(format!("cannot write {}: {error}", path.display())).remedy("give --emit another folder")
    })?)
}
