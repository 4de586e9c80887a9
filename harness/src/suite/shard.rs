//! Cutting a run into parts, and knowing when all of them are there.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::str::FromStr;

use crate::results::ShardId;
use crate::text;

/// More that are missing are only counted.
const MAX_NAMED: usize = 20;

/// One of several parts of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    pub part: u64,
    pub of: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(part, of)| part.trim().parse().ok().zip(of.trim().parse().ok()));
        let shard = numbers
            .map(|(part, of)| Self { part, of })
            .filter(|shard| (1..=shard.of).contains(&shard.part));
        shard.ok_or("give K/N with K from 1 to N, such as 2/3")
    }
}

impl Shard {
    pub const WHOLE: Self = Self { part: 1, of: 1 };

    /// Neighbours stay together, since they often share a module.
    pub fn range(self, cases: usize) -> Range<usize> {
        let boundary =
            |part: u64| (cases as u128 * u128::from(part)).div_ceil(self.of.into()) as usize;
        boundary(self.part - 1)..boundary(self.part)
    }

    /// What its summary says of it.
    pub fn of_series(self, series: impl FnOnce() -> String) -> BTreeSet<ShardId> {
        (self.of > 1)
            .then(|| ShardId {
                series: series(),
                of: self.of,
                part: self.part,
            })
            .into_iter()
            .collect()
    }
}

/// Drops the series that are whole, and says what each of the others lacks.
pub fn missing_shards(parts: &mut BTreeSet<ShardId>) -> Vec<String> {
    let mut series = BTreeMap::<_, BTreeSet<_>>::new();
    for ShardId {
        series: name,
        of,
        part,
    } in parts.iter()
    {
        series.entry((name.clone(), *of)).or_default().insert(*part);
    }
    series.retain(|(_, of), present| (present.len() as u64) < *of);
    parts.retain(|part| series.contains_key(&(part.series.clone(), part.of)));
    let lack = |((name, of), present): ((String, u64), BTreeSet<u64>)| {
        let absent = (1..=of)
            .filter(|part| !present.contains(part))
            .take(MAX_NAMED)
            .map(|part| format!("{part}/{of}"));
        let more = if of - present.len() as u64 > MAX_NAMED as u64 {
            " and more"
        } else {
            ""
        };
        format!("shard {}{more} of {name}", text::joined(absent, ", "))
    };
    series.into_iter().map(lack).collect()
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
