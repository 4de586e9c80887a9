//! The best case so far, and the test that a candidate must meet to replace it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;
use std::{panic, thread};

use proptest::strategy::ValueTree;

use super::{ShrinkContext, Shrunk};
use crate::case::{Buffer, Case};
use crate::device::Device;
use crate::internal_error::Failpoint;
use crate::interrupt::{self, Limit};
use crate::oracle::{Assessment, Oracle};
use crate::threads;

pub struct Search<'a> {
    original: &'a Assessment,
    /// The names of the buffers that the device got right at first. A fault in them is another fault.
    innocent: Vec<String>,
    means: ShrinkContext<'a>,
    pass: &'static str,
    best: Case,
    assessment: Assessment,
    steps_taken: usize,
    tried: HashSet<u64>,
    deadline: Instant,
}

impl<'a> Search<'a> {
    /// Starts from the case less its `expect`, which no candidate could keep. That must fail again.
    pub fn start(
        case: &Case,
        original: &'a Assessment,
        mut means: ShrinkContext<'a>,
    ) -> Option<Self> {
        let deadline = Instant::now() + means.budget;
        let mut best = case.clone();
        best.buffers
            .iter_mut()
            .for_each(Buffer::forget_expected_values);
        let is_innocent = |name: &String| {
            original
                .mismatches
                .iter()
                .all(|mismatch| mismatch.name != *name)
        };
        let innocent: Vec<_> = case
            .buffers
            .iter()
            .map(|buffer| buffer.name.clone())
            .filter(is_innocent)
            .collect();
        let test = Test {
            oracle: means.oracle,
            original,
            innocent: &innocent,
            repeats: means.repeats,
        };
        let assessment = test.run(&best, *means.devices.first_mut()?)?;
        let tried = HashSet::from([fingerprint(&best)]);
        Some(Self {
            original,
            innocent,
            means,
            pass: "case",
            best,
            assessment,
            steps_taken: 0,
            tried,
            deadline,
        })
    }

    pub fn best(&self) -> &Case {
        &self.best
    }

    pub fn assessment(&self) -> &Assessment {
        &self.assessment
    }

    pub fn oracle(&self) -> &'a Oracle {
        self.means.oracle
    }

    /// How many candidates can be tried at once.
    pub fn width(&self) -> usize {
        self.means.devices.len()
    }

    pub fn steps_taken(&self) -> usize {
        self.steps_taken
    }

    pub fn is_over(&self) -> bool {
        interrupt::must_stop() || Instant::now() >= self.deadline
    }

    pub fn run(&mut self, name: &'static str, pass: fn(&mut Self)) {
        self.pass = name;
        if !self.is_over() {
            interrupt::until(self.deadline, || pass(self));
        }
    }

    /// The ruling on a case that is only to tell something of the best one.
    pub fn ask(&mut self, case: &Case) -> Option<Assessment> {
        let is_new = !self.is_over() && self.tried.insert(fingerprint(case));
        is_new.then(|| {
            self.means
                .oracle
                .evaluate_candidate(case, self.means.devices[0], self.original)
        })
    }

    /// Whether a candidate is new, and as sound as the best case. A core is better spent on one that is.
    pub fn is_worth_a_build(&self, candidate: &Case) -> bool {
        !self.tried.contains(&fingerprint(candidate))
            && self
                .means
                .oracle
                .is_as_well_defined(candidate, &self.assessment)
    }

    /// As [`Self::offer_first`], for one candidate that only its ruling can show to be better.
    pub fn offer_if(&mut self, candidate: Case, is_better: impl Fn(&Assessment) -> bool) -> bool {
        !self.is_over() && self.try_together(vec![(0, candidate)], is_better).is_some()
    }

    /// Offers a candidate even if the time is up.
    pub fn offer_late(&mut self, candidate: Case) -> bool {
        !interrupt::must_stop() && self.try_together(vec![(0, candidate)], |_| true).is_some()
    }

    /// Makes the first candidate that fails as the original does the best case, and says which that was.
    pub fn offer_first(&mut self, candidates: Vec<Case>) -> Option<usize> {
        let mut candidates = candidates.into_iter().enumerate().peekable();
        while candidates.peek().is_some() && !self.is_over() {
            let batch = candidates.by_ref().take(self.width()).collect();
            if let Some(kept) = self.try_together(batch, |_| true) {
                return Some(kept);
            }
        }
        None
    }

    /// Each candidate has a number, and gets a device.
    fn try_together(
        &mut self,
        mut batch: Vec<(usize, Case)>,
        is_better: impl Fn(&Assessment) -> bool,
    ) -> Option<usize> {
        batch.retain(|(_, candidate)| self.tried.insert(fingerprint(candidate)));
        (self.means.show)(self.pass, &self.best);
        let ShrinkContext {
            oracle,
            repeats,
            ref mut devices,
            ..
        } = self.means;
        let test = Test {
            oracle,
            original: self.original,
            innocent: &self.innocent,
            repeats,
        };
        let rulings = test.run_together(&batch, devices);
        let mut failing = batch
            .into_iter()
            .zip(rulings)
            .filter_map(|(candidate, assessment)| Some((candidate, assessment?)));
        let ((number, candidate), assessment) =
            failing.find(|(_, assessment)| is_better(assessment))?;
        (self.best, self.assessment) = (candidate, assessment);
        self.steps_taken += 1;
        Some(number)
    }

    /// Offers the best case with one change made to it.
    pub fn offer_with(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        self.offer_if(candidate, |_| true)
    }

    /// Walks a tree whose root is the best case's own value. `offer` says whether a value was kept.
    pub fn descend<T: ValueTree>(
        &mut self,
        mut tree: T,
        mut offer: impl FnMut(&mut Self, T::Value) -> bool,
    ) {
        let mut moved = tree.simplify();
        while moved && !self.is_over() {
            moved = if offer(self, tree.current()) {
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
    }

    pub fn finish(mut self, was_cut_short: bool) -> Shrunk {
        for (index, buffer) in self.best.buffers.iter_mut().enumerate() {
            match self
                .assessment
                .evidence
                .reference
                .as_ref()
                .and_then(|outcome| outcome.buffer(index))
            {
                Some(written) => buffer.restore_expected_values(written),
                None => buffer
                    .initial_bytes(&self.best.launch)
                    .iter()
                    .for_each(|it| buffer.restore_expected_values(it)),
            }
        }
        let candidates = self.tried.len() - 1;
        Shrunk {
            case: self.best,
            assessment: self.assessment,
            candidates,
            was_cut_short,
        }
    }
}

/// What a candidate must do.
struct Test<'a> {
    oracle: &'a Oracle,
    original: &'a Assessment,
    innocent: &'a [String],
    repeats: usize,
}

impl Test<'_> {
    /// Runs the first candidate on this thread, and each of the others on a thread of its own.
    fn run_together(
        &self,
        batch: &[(usize, Case)],
        devices: &mut [&mut dyn Device],
    ) -> Vec<Option<Assessment>> {
        let limit = Limit::current();
        let mut pairs = batch.iter().map(|(_, candidate)| candidate).zip(devices);
        let Some((first, first_device)) = pairs.next() else {
            return Vec::new();
        };
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            for (candidate, device) in pairs {
                helpers.push(threads::builder().spawn_scoped(scope, move || {
                    Failpoint::CandidateThread.panic_if_chosen();
                    limit.apply(|| self.run(candidate, *device))
                }));
            }
            Failpoint::Candidate.panic_if_chosen();
            let mut rulings = vec![self.run(first, *first_device)];
            for helper in helpers {
                rulings.push(match helper {
                    Ok(thread) => thread
                        .join()
                        .unwrap_or_else(|payload| panic::resume_unwind(payload)),
                    // A thread that the system refuses costs only its candidate.
                    Err(_) => None,
                });
            }
            rulings
        })
    }

    /// The ruling, if in one of some runs it fails as the original does.
    fn run(&self, candidate: &Case, device: &mut dyn Device) -> Option<Assessment> {
        let is_in_same_place = |assessment: &Assessment| {
            let mut mismatches = assessment.mismatches.iter();
            self.original.mismatches.is_empty()
                || mismatches.any(|mismatch| !self.innocent.contains(&mismatch.name))
        };
        let mut rulings = (0..self.repeats).map(|_| {
            self.oracle
                .evaluate_candidate(candidate, device, self.original)
        });
        rulings
            .find(|assessment| assessment.fails_like(self.original) && is_in_same_place(assessment))
    }
}

fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&case.kernel.code, &case.args, &case.launch, &case.buffers).hash(&mut hasher);
    case.before
        .iter()
        .for_each(|before| (&before.entry, &before.args, &before.launch).hash(&mut hasher));
    hasher.finish()
}
