//! `zediff CASE_OR_FOLDER...` and `zediff check`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::args::Options;
use super::console::Console;
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::diagnostic::Rejection;
use crate::results::{Change, ResultSpool, RunInfo, SummaryEntry};
use crate::suite::{
    self, Baseline, CasePath, Observer, Origin, ResultRecord, Shard, Target, Task, baseline,
};
use crate::verdict::{Status, Verdict};
use crate::{interrupt, text};

const SHRINK_TIME: Duration = Duration::from_secs(60);
/// More named cases than this come from a shell's pattern, and are a suite.
const MAX_NAMED_BY_HAND: usize = 20;

pub fn run(
    paths: &[PathBuf],
    targets: Vec<Target>,
    options: &Options,
    trace: Option<[u64; 3]>,
) -> Result<Status, Rejection> {
    setup::listen_for_signals()?;
    let all = setup::members(paths, options)?;
    overwrite::check(
        options,
        &Inputs {
            members: &all,
            targets: &targets,
            ..Inputs::default()
        },
    )?;
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let members = &all[shard.range(all.len())];
    let baseline = setup::baseline(options)?;

    let cases_at_once = options.cores().min(members.len()).max(1);
    let mut plan = setup::plan(options, targets.clone(), SHRINK_TIME);
    plan.settings.threads = options.cores() / cases_at_once;
    plan.settings.trace = trace;
    let executor = setup::executor(plan)?;

    let mut run = RunInfo {
        shards: shard.of_series(|| series(&all, &targets)),
        ..RunInfo::default()
    };
    let mut spool = ResultSpool::new();
    if let Some(baseline) = &baseline {
        run.baseline_unfinished = baseline.is_unfinished;
        for (place, member) in members.iter().enumerate() {
            spool.add(
                place as u64,
                &baseline.carried_over(&member.path, |id| is_asked(&targets, id)),
            );
        }
        if shard.part == shard.of {
            spool.add(u64::MAX, &vanished(baseline, paths, &all, &targets));
        }
    }
    let outputs = Outputs::reserve(options, run, spool)?;
    let console = Console::with_progress(outputs.stream(), Some(members.len() as u64));
    let lists_all = options.verbose || !outputs.stream().is_terminal();

    let examine = |place: usize, member: &CasePath| {
        console.show_activity(&member.path.display().to_string());
        let slot = Slot {
            place,
            targets: &targets,
            baseline: baseline.as_ref(),
            outputs: &outputs,
            console: &console,
        };
        let records = executor.examine(
            &Task {
                member: member.clone(),
                origin: Origin::File,
            },
            &slot,
        );
        slot.keep(&records);
        console.count_case();
        let is_listed = lists_all || member.is_named && members.len() <= MAX_NAMED_BY_HAND;
        let mut text = String::new();
        for record in &records {
            if record.entry.verdict == Verdict::Pass {
                console.count_pass();
            }
            if is_listed || !record.is_routine {
                text += &record.text;
            }
        }
        text
    };
    outputs.follow(|| {
        suite::in_parallel(members, cases_at_once, examine, |text| console.print(&text))
    });
    drop(console);
    Ok(outputs.finish(interrupt::is_asked(), &[]))
}

/// The place of one case among the results.
struct Slot<'a> {
    place: usize,
    targets: &'a [Target],
    baseline: Option<&'a Baseline>,
    outputs: &'a Outputs<'a>,
    console: &'a Console,
}

impl Observer for Slot<'_> {
    fn show_activity(&self, activity: &str) {
        self.console.show_activity(activity);
    }

    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        let mut entries = entries_of(records);
        if let Some(baseline) = self.baseline {
            baseline.compare(&mut entries);
        }
        entries
            .iter()
            .map(|entry| entry.change == Some(Change::Same))
            .collect()
    }

    fn keep(&self, records: &[ResultRecord]) {
        let (mut entries, mut changes) = (entries_of(records), Vec::new());
        if let Some(baseline) = self.baseline {
            let case = PathBuf::from(&entries[0].case);
            for target in &self.targets[records.len()..] {
                entries.push(SummaryEntry::not_run(
                    &case,
                    target.device_id(),
                    "the run has not reached this device",
                ));
            }
            changes = baseline.compare(&mut entries);
            if self.targets == [Target::FirstAble] {
                entries.extend(baseline.fallen_back(&entries));
            }
        }
        self.outputs.add(self.place as u64, &entries, changes);
    }

    fn save(&self, records: &[ResultRecord]) {
        self.keep(records);
        self.outputs.save();
    }
}

fn entries_of(records: &[ResultRecord]) -> Vec<SummaryEntry> {
    records.iter().map(|record| record.entry.clone()).collect()
}

/// Whether one of the targets may stand for the device with this id.
fn is_asked(targets: &[Target], device_id: Option<&str>) -> bool {
    let kind = baseline::kind(device_id);
    targets.iter().any(|target| {
        *target == Target::FirstAble || baseline::kind(target.device_id().as_deref()) == kind
    })
}

/// What the shards of one run have in common. Cut from different lists, they would leave cases out.
fn series(all: &[CasePath], targets: &[Target]) -> String {
    let kinds = targets.iter().map(|target| match target {
        Target::Reference => "the reference".to_owned(),
        Target::FirstAble => "the default devices".to_owned(),
        Target::Device(_) => baseline::kind(target.device_id().as_deref()).to_owned(),
    });
    let name = |member: &CasePath| {
        member
            .path
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .to_vec()
    };
    let list = all
        .iter()
        .map(name)
        .fold(Sha256::new(), Sha256::chain_update)
        .finalize();
    format!(
        "{} (list {}) on {}",
        text::counted(all.len(), "case"),
        hex::encode(&list[..4]),
        text::joined(kinds, " and ")
    )
}

/// Lost results for the cases that the baseline has below these paths, and that are there no more.
fn vanished(
    baseline: &Baseline,
    paths: &[PathBuf],
    all: &[CasePath],
    targets: &[Target],
) -> Vec<SummaryEntry> {
    let mut absent: BTreeSet<_> = baseline.cases().collect();
    all.iter()
        .for_each(|member| _ = absent.remove(&*baseline::key(&member.path)));
    let folders: Vec<_> = paths
        .iter()
        .filter(|path| path.is_dir())
        .map(baseline::key)
        .collect();
    let absent = absent
        .into_iter()
        .filter(|case| folders.iter().any(|folder| case.starts_with(folder)));
    absent
        .flat_map(|case| baseline.missing(case, &[], |id| is_asked(targets, id)))
        .collect()
}
