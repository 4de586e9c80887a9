//! `zediff CASE_OR_FOLDER...` and `zediff check`.

use std::collections::HashSet;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::args::Options;
use super::console::Console;
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::diagnostic::Rejection;
use crate::results::{Change, ResultSpool, RunInfo, SummaryEntry};
use crate::suite::baseline::{case_key, device_family};
use crate::suite::{self, Baseline, CasePath, Observer, Origin, ResultRecord, Shard, Target, Task};
use crate::verdict::{Status, Verdict};
use crate::{interrupt, text};

/// More named cases than this come from a shell's pattern, and are printed as a folder's would be.
const MAX_NAMED_BY_HAND: usize = 20;

pub fn run(
    paths: &[PathBuf],
    targets: Vec<Target>,
    options: &Options,
    trace: Option<[u64; 3]>,
) -> Result<Status, Rejection> {
    setup::listen_for_signals()?;
    let all_cases = setup::find_cases(paths, options)?;
    let inputs = Inputs {
        cases: &all_cases,
        targets: &targets,
        ..Inputs::default()
    };
    overwrite::check(options, &inputs)?;
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let cases = &all_cases[shard.range(all_cases.len())];
    let baseline = setup::baseline(options)?;

    // With fewer cases than cores, each case gets several cores.
    let cases_at_once = options.cores().min(cases.len()).max(1);
    let mut plan = setup::plan(options, targets.clone(), setup::DEFAULT_SHRINK_TIME);
    plan.settings.threads = options.cores() / cases_at_once;
    plan.settings.trace = trace;
    let executor = setup::executor(plan)?;

    let mut run = RunInfo {
        shards: shard.ids(|| series_name(&all_cases, &targets)),
        ..RunInfo::default()
    };
    let mut spool = ResultSpool::new();
    if let Some(baseline) = &baseline {
        run.baseline_unfinished = baseline.is_unfinished;
        for (position, case) in cases.iter().enumerate() {
            let entries = baseline.carried_over(&case.path, |id| is_requested(&targets, id));
            spool.add(position as u64, &entries);
        }
        // Only the last shard lists the deleted cases, so that merging lists each of them once.
        if shard.part == shard.of {
            spool.add(
                u64::MAX,
                &deleted_cases(baseline, paths, &all_cases, &targets),
            );
        }
    }
    let outputs = Outputs::reserve(options, run, spool)?;
    let console = Console::with_progress(outputs.stream(), Some(cases.len() as u64));
    let lists_all = options.verbose || !outputs.stream().is_terminal();

    let run_case = |position: usize, case: &CasePath| {
        console.show_activity(&case.path.display().to_string());
        let observer = CaseObserver {
            position,
            targets: &targets,
            baseline: baseline.as_ref(),
            outputs: &outputs,
            console: &console,
        };
        let task = Task {
            case: case.clone(),
            origin: Origin::File,
        };
        let records = executor.run_task(&task, &observer);
        observer.update(&records);
        console.count_case();

        let is_listed = lists_all || (case.is_named && cases.len() <= MAX_NAMED_BY_HAND);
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
    outputs.keep_current_during(|| {
        suite::in_parallel(cases, cases_at_once, run_case, |text| console.print(&text));
    });
    drop(console);
    Ok(outputs.finish(interrupt::is_asked(), &[]))
}

/// Compares the results of one case with the baseline, and passes them on to the outputs.
struct CaseObserver<'a> {
    /// The case's position among the cases of the run.
    position: usize,
    targets: &'a [Target],
    baseline: Option<&'a Baseline>,
    outputs: &'a Outputs<'a>,
    console: &'a Console,
}

impl Observer for CaseObserver<'_> {
    fn show_activity(&self, activity: &str) {
        self.console.show_activity(activity);
    }

    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        let mut entries = ResultRecord::entries(records);
        if let Some(baseline) = self.baseline {
            baseline.compare(&mut entries);
        }
        entries
            .iter()
            .map(|entry| entry.change == Some(Change::Same))
            .collect()
    }

    fn update(&self, records: &[ResultRecord]) {
        let mut entries = ResultRecord::entries(records);
        let mut version_changes = Vec::new();
        if let Some(baseline) = self.baseline {
            let case = PathBuf::from(&entries[0].case);
            for target in &self.targets[records.len()..] {
                let reason = "the run has not reached this device";
                entries.push(SummaryEntry::not_run(&case, target.device_id(), reason));
            }
            version_changes = baseline.compare(&mut entries);
            if self.targets == [Target::DefaultDevice]
                && let Some(lost) = baseline.lost_by_fallback(&entries)
            {
                entries.push(lost);
            }
        }
        for record in records {
            if let Some(mut further) = record.further.clone() {
                further.change = self.baseline.map(|_| Change::New);
                entries.push(further);
            }
        }
        self.outputs
            .add(self.position as u64, &entries, version_changes);
    }

    fn save(&self, records: &[ResultRecord]) {
        self.update(records);
        self.outputs.save();
    }
}

/// Whether one of the targets may stand for the device with this id.
fn is_requested(targets: &[Target], device_id: Option<&str>) -> bool {
    targets.iter().any(|target| {
        *target == Target::DefaultDevice
            || device_family(target.device_id().as_deref()) == device_family(device_id)
    })
}

/// Names what the shards of one run have in common. The name includes a hash of the list of cases,
/// because shards that were cut from different lists would leave cases out.
fn series_name(all_cases: &[CasePath], targets: &[Target]) -> String {
    let mut hasher = Sha256::new();
    for case in all_cases {
        let file_name = case.path.file_name().unwrap_or_default();
        hasher.update(file_name.as_encoded_bytes());
    }
    let devices = targets.iter().map(|target| match target {
        Target::Reference => "the reference".to_owned(),
        Target::DefaultDevice => "the default devices".to_owned(),
        Target::Device(_) | Target::InProgram(_) => {
            device_family(target.device_id().as_deref()).to_owned()
        }
    });
    format!(
        "{} (list {}) on {}",
        text::counted(all_cases.len(), "case"),
        hex::encode(&hasher.finalize()[..4]),
        text::joined(devices, " and ")
    )
}

/// Returns lost results for the cases that the baseline has in these folders, and that are no
/// longer there.
fn deleted_cases(
    baseline: &Baseline,
    paths: &[PathBuf],
    all_cases: &[CasePath],
    targets: &[Target],
) -> Vec<SummaryEntry> {
    let present: HashSet<_> = all_cases.iter().map(|case| case_key(&case.path)).collect();
    let folders: Vec<_> = paths
        .iter()
        .filter(|path| path.is_dir())
        .map(case_key)
        .collect();

    let mut entries = Vec::new();
    for case in baseline.cases() {
        if !present.contains(case) && folders.iter().any(|folder| case.starts_with(folder)) {
            entries.extend(baseline.missing(case, &[], |id| is_requested(targets, id)));
        }
    }
    entries
}
