//! Dividing a run into shards, and telling which of them are missing.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::str::FromStr;
use std::{env, mem};

use super::scheduler;
use crate::results::ShardId;
use crate::text;

/// The most missing shards of one series that are listed by name.
const MAX_NAMED: usize = 20;

/// One of several parts of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// This part's number, counted from 1.
    pub part: u64,
    /// The number of parts.
    pub of: u64,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scheduled = |jobs| {
            let lookup = |name: &str| env::var(name).ok()?.trim().parse().ok();
            scheduler::shard(jobs, &lookup).map_err(|error| error.to_string())
        };
        if text.trim() == "auto" {
            return scheduled(None);
        }
        if let Some((part, of)) = text.split_once('/')
            && let Ok(of @ 1..) = of.trim().parse()
        {
            if part.trim() == "auto" {
                return scheduled(Some(of));
            }
            if let Ok(part) = part.trim().parse()
                && (1..=of).contains(&part)
            {
                return Ok(Self { part, of });
            }
        }
        Err("give K/N with K from 1 to N, such as 2/3, or `auto` in a job array".to_owned())
    }
}

impl Shard {
    pub const WHOLE: Self = Self { part: 1, of: 1 };

    /// Returns the indices of this shard's cases. Neighbours stay together, because they often
    /// share a module.
    pub fn range(self, cases: usize) -> Range<usize> {
        let boundary =
            |part: u64| (cases as u128 * u128::from(part)).div_ceil(self.of.into()) as usize;
        boundary(self.part - 1)..boundary(self.part)
    }

    /// Returns the `shards` of this shard's summary. A whole run has none.
    pub fn ids(self, name_series: impl FnOnce() -> String) -> BTreeSet<ShardId> {
        if self.of == 1 {
            return BTreeSet::new();
        }
        BTreeSet::from([ShardId {
            series: name_series(),
            of: self.of,
            part: self.part,
        }])
    }
}

/// Drops the series that are complete, and describes what each of the others lacks.
pub fn missing_shards(shards: &mut BTreeSet<ShardId>) -> Vec<String> {
    // The shards are in order, so those of one series are neighbours.
    let all = Vec::from_iter(mem::take(shards));
    let mut descriptions = Vec::new();
    for present in all.chunk_by(|a, b| a.series == b.series && a.of == b.of) {
        let ShardId { series, of, .. } = &present[0];
        let missing = of.saturating_sub(present.len() as u64);
        if missing == 0 {
            continue;
        }
        shards.extend(present.iter().cloned());

        let parts: HashSet<u64> = present.iter().map(|shard| shard.part).collect();
        let absent = (1..=*of)
            .filter(|part| !parts.contains(part))
            .take(MAX_NAMED)
            .map(|part| format!("{part}/{of}"));
        let mut list = text::joined(absent, ", ");
        if missing > MAX_NAMED as u64 {
            list += " and more";
        }
        descriptions.push(format!("shard {list} of {series}"));
    }
    descriptions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_even_and_hold_each_case_once() {
        for (cases, of) in [(0, 1), (2, 5), (10, 3), (2678, 7)] {
            let ranges: Vec<_> = (1..=of)
                .map(|part| Shard { part, of }.range(cases))
                .collect();
            assert!(
                ranges
                    .iter()
                    .all(|range| range.len().abs_diff(cases / of as usize) <= 1)
            );
            assert!(ranges.into_iter().flatten().eq(0..cases));
        }
    }
}
