//! A fuzzing campaign: a run on generated kernels that steers away from the bugs it has found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use parking_lot::Mutex;

use super::{CasePath, Origin, Task};
use crate::generate::Avoid;
use crate::interrupt;
use crate::results::{Bucket, SummaryEntry};
use crate::signature::{Bug, Cause, Signature, Trigger};

/// The most operations that one signature can ban from a generated kernel.
const MAX_WEIGHT: usize = 6;

/// The state that the threads of a campaign share.
pub struct Campaign {
    pub seed: u64,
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
}

impl State {
    fn is_known(&self, bug: &Bug) -> bool {
        self.known.iter().any(|known| known.is_shown_by(bug))
    }

    /// A finding whose trigger was avoided already shows that the bug needs less than that.
    fn add_trigger(&mut self, trigger: &Trigger) {
        let mut next = Some(trigger.clone());
        while let Some(trigger) = next.take_if(|trigger| !self.triggers.insert(trigger.clone())) {
            next = trigger.widened();
        }
    }
}

impl Campaign {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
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

    pub fn is_over(&self) -> bool {
        interrupt::is_asked()
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Makes the task for kernel `number`, which avoids the bugs that are known so far.
    pub fn task(&self, number: u64) -> Task {
        let state = self.state.lock();
        let mut avoid = Avoid {
            signatures: Vec::new(),
            triggers: state.triggers.iter().cloned().collect(),
        };
        for (signature, findings) in &state.signatures {
            // Each mention bans one of the signature's operations. A bug that keeps coming in spite
            // of that gets more mentions.
            let mentions = vec![signature.clone(); (*findings).clamp(1, MAX_WEIGHT)];
            avoid.signatures.extend(mentions);
        }
        let name = self.name(number);
        Task {
            case: CasePath {
                path: name.clone().into(),
                is_named: false,
                report_name: name,
            },
            origin: Origin::Generated {
                seed: self.seed,
                number,
                avoid,
            },
        }
    }

    pub fn name(&self, number: u64) -> String {
        format!("fuzz-{}-{number}", self.seed)
    }

    /// Counts a finding, and returns whether it is the first with an unknown cause.
    pub fn add_finding(&self, bug: &Bug) -> bool {
        let mut state = self.state.lock();
        match &bug.trigger {
            Some(trigger) => state.add_trigger(trigger),
            None => *state.signatures.entry(bug.signature.clone()).or_default() += 1,
        }

        // An old baseline knows a cause by only some of its signatures.
        let is_known = state.is_known(bug);
        let bucket = state.buckets.entry(bug.group()).or_default();
        bucket.is_known |= is_known && bucket.findings == 0;
        bucket.findings += 1;
        bucket.findings == 1 && !bucket.is_known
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
            bucket.report = entry.report.as_ref().map(Into::into);
        }
    }
}
