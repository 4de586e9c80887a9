//! Joining summaries into the one that a single run would have written.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Baseline;
use super::baseline::key;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::results::{RunInfo, Summary, SummaryEntry};

pub fn merge(
    paths: &[PathBuf],
    baseline: Option<&Baseline>,
) -> Result<(RunInfo, Vec<SummaryEntry>), Rejection> {
    let read = |path| Summary::<Vec<SummaryEntry>>::read(path).map(|summary| (summary, path));
    let mut summaries = Rejection::gather(paths.iter().map(|path| read(path)))?;
    summaries.sort_by(|(a, _), (b, _)| a.run.shards.first().cmp(&b.run.shards.first()));

    let (mut run, mut entries, mut origins) = (RunInfo::default(), Vec::new(), HashMap::new());
    for (index, (summary, path)) in summaries.into_iter().enumerate() {
        for entry in &summary.results {
            let identity = (
                key(&entry.case),
                entry.device_id.clone(),
                entry.device.clone(),
            );
            let (first, other) = *origins.entry(identity).or_insert((index, path));
            if first != index {
                let (one, two) = (other.display(), path.display());
                let message = format!(
                    "{one} and {two} both have a result for {} on one device",
                    entry.case
                );
                return Err(Diagnostic::new(message)
                    .remedy("give each shard once, and none of another run")
                    .into());
            }
        }
        run.unfinished |= summary.run.unfinished;
        run.baseline_unfinished |=
            baseline.map_or(summary.run.baseline_unfinished, |it| it.is_unfinished);
        run.shards.extend(summary.run.shards);
        run.version_changes.extend(
            summary
                .run
                .version_changes
                .into_iter()
                .filter(|_| baseline.is_none()),
        );
        run.known_signatures.extend(summary.run.known_signatures);
        entries.extend(summary.results);
    }
    // Shards take generated kernels in turns.
    entries.sort_by_key(|entry| entry.generated);
    Ok(match baseline {
        Some(baseline) => compared(run, entries, baseline),
        None => (run, entries),
    })
}

/// These are all the results there are, so whatever else the baseline has is lost.
fn compared(
    mut run: RunInfo,
    entries: Vec<SummaryEntry>,
    baseline: &Baseline,
) -> (RunInfo, Vec<SummaryEntry>) {
    let mut cases = HashMap::<_, (Vec<usize>, Vec<SummaryEntry>)>::new();
    for (place, entry) in entries.into_iter().enumerate() {
        let (places, entries) = cases.entry(key(&entry.case)).or_default();
        places.push(place);
        entries.push(entry);
    }
    let own = |case| cases.get(case).map_or(&[][..], |(_, entries)| entries);
    let missing: Vec<_> = baseline
        .cases()
        .flat_map(|case| baseline.missing(case, own(case), |_| true))
        .collect();
    let mut placed = Vec::new();
    for (places, mut entries) in cases.into_values() {
        run.version_changes.extend(baseline.compare(&mut entries));
        placed.extend(places.into_iter().zip(entries));
    }
    placed.sort_by_key(|(place, _)| *place);
    (
        run,
        placed
            .into_iter()
            .map(|(_, entry)| entry)
            .chain(missing)
            .collect(),
    )
}
