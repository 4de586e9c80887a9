//! A fuzzing campaign: a run on generated or mutated kernels that steers away from the bugs it has
//! found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use parking_lot::Mutex;

use super::{KernelSource, Recipe};
use crate::generate::{self, Avoid, Generator};
use crate::results::{Bucket, SummaryEntry};
use crate::signature::{Bug, Cause, Signature, Trigger};

/// The most operations that one signature can ban from a generated kernel.
const MAX_WEIGHT: usize = 6;

/// A case is no longer mutated once this many of its mutants have been shrunk to a known bug. It
/// most likely shows that bug itself.
const MAX_REPEATS: usize = 3;

/// Where a campaign's kernels come from.
pub enum Supply {
    Generator(Generator),
    /// The cases to mutate.
    Parents(Vec<PathBuf>),
}

/// The state that the threads of a campaign share.
pub struct Campaign {
    pub seed: u64,
    pub supply: Supply,
    /// How many launches each kernel gets.
    launches: u32,
    pub deadline: Option<Instant>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The bugs from `--known` and `--baseline`.
    known: BTreeSet<Bug>,
    buckets: BTreeMap<Cause, Bucket>,
    triggers: BTreeSet<Trigger>,
    /// The bugs that have no trigger, each with the number of its findings.
    signatures: BTreeMap<Signature, usize>,
    /// For each case that is mutated, how many of its mutants were shrunk to a known bug.
    repeats: BTreeMap<PathBuf, usize>,
}

impl State {
    fn is_known(&self, bug: &Bug) -> bool {
        self.known.iter().any(|known| known.is_shown_by(bug))
    }

    fn is_retired(&self, parent: &Path) -> bool {
        self.repeats
            .get(parent)
            .is_some_and(|&count| count >= MAX_REPEATS)
    }

    /// A finding whose kernel was made to avoid its trigger shows that the bug needs less than
    /// that.
    fn add_trigger(&mut self, trigger: &Trigger, avoided: &[Trigger]) {
        let mut next = Some(trigger.clone());
        while let Some(trigger) = next.take_if(|trigger| avoided.contains(trigger)) {
            next = trigger.widened();
        }
        self.triggers.extend(next);
    }

    fn avoid(&self) -> Avoid {
        let mut avoid = Avoid {
            signatures: Vec::new(),
            triggers: self.triggers.iter().cloned().collect(),
        };
        for (signature, findings) in &self.signatures {
            // Each mention bans one of the signature's operations. A bug that keeps coming in spite
            // of that gets more mentions.
            let mentions = vec![signature.clone(); (*findings).clamp(1, MAX_WEIGHT)];
            avoid.signatures.extend(mentions);
        }
        avoid
    }
}

impl Campaign {
    pub fn new(seed: u64, supply: Supply, launches: u32) -> Self {
        Self {
            seed,
            supply,
            launches,
            deadline: None,
            state: Mutex::default(),
        }
    }

    /// Records a bug that was known before the campaign, so that it gets no report.
    pub fn add_known(&self, bug: &Bug) {
        let mut state = self.state.lock();
        state.known.insert(bug.clone());
        match &bug.trigger {
            Some(trigger) => {
                state.triggers.insert(trigger.clone());
            }
            None => {
                state.signatures.entry(bug.signature.clone()).or_default();
            }
        }
    }

    pub fn known_bugs(&self) -> BTreeSet<Bug> {
        self.state.lock().known.clone()
    }

    /// Returns the findings so far, by cause.
    pub fn buckets(&self) -> BTreeMap<Cause, Bucket> {
        self.state.lock().buckets.clone()
    }

    /// Counts the causes that were not known before the campaign.
    pub fn new_bugs(&self) -> usize {
        let state = self.state.lock();
        state.buckets.values().filter(|it| !it.is_known).count()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Returns the recipe for kernel `number`, which steers away from the bugs that are known so
    /// far. Returns `None` if no case is left to mutate.
    pub fn recipe(&self, number: u64) -> Option<Recipe> {
        let state = self.state.lock();
        let source = match &self.supply {
            Supply::Generator(generator) => {
                KernelSource::Generator(generator.clone(), state.avoid())
            }
            Supply::Parents(parents) => {
                let mut random = generate::random_for(!self.seed, number);
                let start = random.u64(..parents.len().max(1) as u64) as usize;
                let mut in_turn = parents[start..].iter().chain(&parents[..start]);
                KernelSource::Parent(in_turn.find(|path| !state.is_retired(path))?.clone())
            }
        };
        Some(Recipe {
            seed: self.seed,
            source,
            launches: self.launches,
        })
    }

    /// Stops mutating a case.
    pub fn retire(&self, parent: &Path) {
        self.state
            .lock()
            .repeats
            .insert(parent.to_owned(), MAX_REPEATS);
    }

    /// Returns the cases that are no longer mutated.
    pub fn retired(&self) -> Vec<PathBuf> {
        let state = self.state.lock();
        state
            .repeats
            .keys()
            .filter(|path| state.is_retired(path))
            .cloned()
            .collect()
    }

    /// Counts a finding on a kernel of this recipe, and returns whether it is the first with an
    /// unknown cause.
    pub fn add_finding(&self, bug: &Bug, recipe: &Recipe) -> bool {
        let mut state = self.state.lock();
        let avoided = recipe.avoided().map_or(&[][..], |avoid| &avoid.triggers);
        match &bug.trigger {
            Some(trigger) => state.add_trigger(trigger, avoided),
            None => *state.signatures.entry(bug.signature.clone()).or_default() += 1,
        }

        // An old baseline knows a cause by only some of its signatures.
        let is_known = state.is_known(bug);
        let bucket = state.buckets.entry(bug.group()).or_default();
        bucket.is_known |= is_known && bucket.findings == 0;
        bucket.findings += 1;
        let is_new = bucket.findings == 1 && !bucket.is_known;

        if let KernelSource::Parent(parent) = &recipe.source
            && bug.cause.is_some()
            && !is_new
        {
            *state.repeats.entry(parent.clone()).or_default() += 1;
        }
        is_new
    }

    pub fn is_known(&self, bug: &Bug) -> bool {
        let state = self.state.lock();
        let bucket = state.buckets.get(&bug.group());
        state.is_known(bug) || bucket.is_some_and(|bucket| bucket.is_known)
    }

    /// Gives a finding's group its title and its report, if it has none yet.
    pub fn describe_group(&self, bug: &Bug, entry: &SummaryEntry) {
        if let Some(bucket) = self.state.lock().buckets.get_mut(&bug.group())
            && bucket.report.is_none()
        {
            bucket.title.clone_from(&entry.title);
            bucket.report = entry.report.clone();
        }
    }
}
