//! Joining summaries into the one that a single run would have written.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Baseline;
use super::baseline::case_key;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::results::{Bucket, RunInfo, Summary, SummaryEntry};

struct SummaryFile<'a> {
    path: &'a Path,
    summary: Summary<Vec<SummaryEntry>>,
}

/// The results of one case, each with its position among the results of all cases.
#[derive(Default)]
struct CaseEntries {
    positions: Vec<usize>,
    entries: Vec<SummaryEntry>,
}

pub fn merge(
    paths: &[PathBuf],
    baseline: Option<&Baseline>,
) -> Result<(RunInfo, Vec<SummaryEntry>), Rejection> {
    let mut files = Rejection::gather(paths.iter().map(|path| {
        let summary = Summary::read(path)?;
        Ok(SummaryFile { path, summary })
    }))?;
    files.sort_by_key(|file| file.summary.run.shards.first().cloned());
    check_for_overlap(&files)?;

    let mut run = RunInfo::default();
    let mut entries = Vec::new();
    for SummaryFile { summary, .. } in files {
        add_program(&mut run, &summary.run);
        if let Some(counts) = &summary.run.campaign {
            run.campaign.get_or_insert_default().add(counts);
        }
        run.unfinished |= summary.run.unfinished;
        run.shards.extend(summary.run.shards);
        run.known_signatures.extend(summary.run.known_signatures);
        run.known_causes.extend(summary.run.known_causes);
        // A new baseline replaces the one that each shard was compared with.
        match baseline {
            Some(baseline) => run.baseline_unfinished = baseline.is_unfinished,
            None => {
                run.baseline_unfinished |= summary.run.baseline_unfinished;
                run.version_changes.extend(summary.run.version_changes);
            }
        }
        entries.extend(summary.results);
    }
    // The shards of a campaign take the generated kernels in turns.
    entries.sort_by_key(|entry| entry.generated);
    if run.program.is_some() && !run.shards.is_empty() {
        // So do those of a program take its launches.
        entries.sort_by_key(|entry| entry.in_program.launch.as_ref().map(|it| it.number));
    }
    if let Some(baseline) = baseline {
        entries = compare_with(baseline, entries, &mut run);
    }
    if let Some(counts) = &mut run.campaign {
        counts.causes = Bucket::group(entries.iter().filter(|it| it.generated.is_some()));
    }
    Ok((run, entries))
}

/// Adds up the programs of several runs. Each shard of one program counts all its launches.
fn add_program(run: &mut RunInfo, other: &RunInfo) {
    let Some(added) = &other.program else {
        return;
    };
    let has_series = |series: &String| run.shards.iter().any(|shard| shard.series == *series);
    let is_counted = other.shards.iter().any(|shard| has_series(&shard.series));
    let total = run.program.get_or_insert_default();
    if !is_counted {
        total.launches += added.launches;
    }
    total.checked += added.checked;
    total.not_modelled += added.not_modelled;
    total.saved += added.saved;
    total.count_skipped();
    for warning in &added.warnings {
        if !total.warnings.contains(warning) {
            total.warnings.push(warning.clone());
        }
    }
    total.fell_back |= added.fell_back;
    if !total.has_failed() {
        total.status = added.status;
    }
}

/// Refuses two summaries that have a result for the same case on the same device.
fn check_for_overlap(files: &[SummaryFile]) -> Result<(), Diagnostic> {
    let mut first_file_with = HashMap::new();
    for (index, file) in files.iter().enumerate() {
        for entry in &file.summary.results {
            // Two programs may well have kernels of one name.
            let shards = &file.summary.run.shards;
            let program = entry.in_program.kernel().map(|_| match shards.first() {
                Some(shard) => shard.series.clone(),
                None => file.path.display().to_string(),
            });
            let identity = (
                program,
                case_key(&entry.case),
                &entry.device_id,
                &entry.device,
            );
            let first = *first_file_with.entry(identity).or_insert(index);
            if first != index {
                let message = format!(
                    "{} and {} both have a result for {} on one device",
                    files[first].path.display(),
                    file.path.display(),
                    entry.case
                );
                return Err(Diagnostic::new(message)
                    .remedy("give each shard once, and none of another run"));
            }
        }
    }
    Ok(())
}

/// Compares all the results of a run with the baseline, so whatever else that has counts as lost.
fn compare_with(
    baseline: &Baseline,
    entries: Vec<SummaryEntry>,
    run: &mut RunInfo,
) -> Vec<SummaryEntry> {
    let mut cases: HashMap<PathBuf, CaseEntries> = HashMap::new();
    for (position, entry) in entries.into_iter().enumerate() {
        let case = cases.entry(case_key(&entry.case)).or_default();
        case.positions.push(position);
        case.entries.push(entry);
    }

    let mut lost = Vec::new();
    for path in baseline.cases() {
        let entries = cases.get(path).map_or(&[][..], |case| &case.entries);
        lost.extend(baseline.missing(path, entries, |_| true));
    }

    let mut positioned = Vec::new();
    for mut case in cases.into_values() {
        run.version_changes
            .extend(baseline.compare(&mut case.entries));
        positioned.extend(case.positions.into_iter().zip(case.entries));
    }
    positioned.sort_by_key(|(position, _)| *position);
    positioned
        .into_iter()
        .map(|(_, entry)| entry)
        .chain(lost)
        .collect()
}
