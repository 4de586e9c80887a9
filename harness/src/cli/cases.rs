//! `zediff CASE_OR_FOLDER...` and `zediff check`.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::args::Options;
use super::console::Console;
use super::outputs::Outputs;
use crate::case::CaseFile;
use crate::fault::{Fault, Rejection};
use crate::report::{Run, SummaryEntry, terminal};
use crate::suite::{self, Baseline, Examiner, Member, Shard, Shrinking, Target, baseline};
use crate::verdict::{Judge, Settings, Status, Verdict};
use crate::{interrupt, words};

const SHRINK_TIME: Duration = Duration::from_secs(60);

pub fn run(
    paths: &[PathBuf],
    targets: Vec<Target>,
    options: &Options,
    trace: Option<[u64; 3]>,
) -> Result<Status, Rejection> {
    let (all, shard) = (suite::find_cases(paths)?, options.shard.unwrap_or(Shard::WHOLE));
    let members = &all[shard.range(all.len())];
    // The summary may be about to replace it.
    let baseline = options.baseline()?;
    let outputs =
        Outputs::reserve(options, Run { shards: shard.of_series(|| series(&all, &targets)), ..Run::default() })?;
    let console = Console::with_progress(outputs.stream(), Some(members.len() as u64));
    let cases_at_once = options.cores().min(members.len()).max(1);
    let show_activity = |activity: &str| console.show_activity(activity);
    let examiner = examiner(options, targets, (options.cores() / cases_at_once, trace), SHRINK_TIME, &show_activity)?;
    let examiner = Examiner { baseline, ..examiner };

    let examine = |place: usize, member: &Member| {
        show_activity(&member.path.display().to_string());
        let results = examiner.examine(member, &CaseFile::read(&member.path), &|_| true);
        let (mut entries, mut changes) = (results.iter().map(SummaryEntry::of).collect::<Vec<_>>(), Vec::new());
        if let Some(baseline) = &examiner.baseline {
            changes = baseline.compare(&mut entries);
            entries.extend(baseline.fallen_back(&entries).filter(|_| examiner.targets == [Target::FirstAble]));
        }
        outputs.add(place as u64, &entries, changes);
        console.count_case();
        // A result holds whole buffers, so only its text waits for its turn.
        results.iter().map(|result| terminal::result(result, &program())).collect::<String>()
    };
    outputs.follow(|| suite::in_parallel(members, cases_at_once, examine, |text| console.print(&text)));
    if let Some(baseline) = examiner.baseline.as_ref().filter(|_| shard.part == shard.of) {
        outputs.add(u64::MAX, &vanished(baseline, paths, &all, &examiner.targets), Vec::new());
    }
    drop(examiner);
    drop(console);
    Ok(outputs.finish(interrupt::is_asked(), &[]))
}

/// What the shards of one run have in common. Cut from different lists, they would leave cases out.
fn series(all: &[Member], targets: &[Target]) -> String {
    let kinds = targets.iter().map(|target| match target {
        Target::Reference => "the reference".to_owned(),
        Target::FirstAble => "the default devices".to_owned(),
        Target::Device(_) => baseline::kind(target.device_id().as_deref()).to_owned(),
    });
    let name = |member: &Member| member.path.file_name().unwrap_or_default().as_encoded_bytes().to_vec();
    let list = all.iter().map(name).fold(Sha256::new(), Sha256::chain_update).finalize();
    format!(
        "{} (list {}) on {}",
        words::counted(all.len(), "case"),
        hex::encode(&list[..4]),
        words::joined(kinds, " and ")
    )
}

/// Lost results for the cases that the baseline has below these paths, and that are there no more.
fn vanished(baseline: &Baseline, paths: &[PathBuf], all: &[Member], targets: &[Target]) -> Vec<SummaryEntry> {
    let mut absent: BTreeSet<_> = baseline.cases().collect();
    all.iter().for_each(|member| _ = absent.remove(&*baseline::key(&member.path)));
    let folders: Vec<_> = paths.iter().filter(|path| path.is_dir()).map(baseline::key).collect();
    let is_asked = |id: Option<&str>| {
        let kind = baseline::kind(id);
        targets.iter().any(|it| *it == Target::FirstAble || baseline::kind(it.device_id().as_deref()) == kind)
    };
    let absent = absent.into_iter().filter(|case| folders.iter().any(|folder| case.starts_with(folder)));
    absent.flat_map(|case| baseline.missing(case, &[], is_asked)).collect()
}

/// How the user calls zediff.
pub fn program() -> String {
    env::args_os().next().unwrap_or_else(|| "zediff".into()).display().to_string()
}

/// From here on, Ctrl-C keeps what is done. `threads` are for each case.
pub fn examiner<'a>(
    options: &'a Options,
    targets: Vec<Target>,
    (threads, trace): (usize, Option<[u64; 3]>),
    shrink_time: Duration,
    show_activity: &'a (dyn Fn(&str) + Sync),
) -> Result<Examiner<'a>, Rejection> {
    interrupt::listen()
        .map_err(|error| Fault::new(format!("cannot listen for Ctrl-C: {error}")).is(Verdict::Unsupported))?;
    let shrinking = Shrinking { budget: options.shrink_time.unwrap_or(shrink_time), real_hangs: options.shrink_hangs };
    Ok(Examiner {
        judge: Judge::new(Settings { timeout: options.timeout, step_limit: options.step_limit, threads, trace }),
        devices: suite::Devices::new(super::devices::workers(options)?),
        targets,
        baseline: None,
        shrinking: (!options.no_shrink).then_some(shrinking),
        out: &options.out,
        show_activity,
    })
}
