//! The best case so far, and the test that a candidate must meet to replace it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use proptest::strategy::ValueTree;

use super::{Oracle, Progress, Shrunk};
use crate::case::{Buffer, Case};
use crate::verdict::Ruling;

pub struct Search<'a, 'o> {
    original: &'a Ruling,
    oracle: &'a mut Oracle<'o>,
    pass: &'static str,
    best: Case,
    ruling: Ruling,
    steps_taken: usize,
    tried: HashSet<u64>,
    started: Instant,
    budget: Duration,
    ran_out_of_time: bool,
}

impl<'a, 'o> Search<'a, 'o> {
    /// Starts from the case less its `expect`, which no candidate could keep. That must fail again.
    pub fn start(case: &Case, original: &'a Ruling, budget: Duration, oracle: &'a mut Oracle<'o>) -> Option<Self> {
        let started = Instant::now();
        let mut best = case.clone();
        best.buffers.iter_mut().for_each(Buffer::forget_expected_values);
        let (pass, tried) = ("case", HashSet::from([fingerprint(&best)]));
        let ruling = oracle(&best, Progress { pass, best: &best });
        ruling.fails_like(original).then_some(Self {
            original,
            oracle,
            pass,
            best,
            ruling,
            steps_taken: 0,
            tried,
            started,
            budget,
            ran_out_of_time: false,
        })
    }

    pub fn best(&self) -> &Case {
        &self.best
    }

    pub fn ruling(&self) -> &Ruling {
        &self.ruling
    }

    pub fn steps_taken(&self) -> usize {
        self.steps_taken
    }

    pub fn run(&mut self, name: &'static str, pass: fn(&mut Self)) {
        self.pass = name;
        if !self.ran_out_of_time {
            pass(self);
        }
    }

    /// Makes the candidate the best case if it fails as the original does.
    fn offer(&mut self, candidate: Case) -> bool {
        self.offer_if(candidate, |_| true)
    }

    /// As [`Self::offer`], for a candidate that only its ruling can show to be better.
    pub fn offer_if(&mut self, candidate: Case, is_better: impl FnOnce(&Ruling) -> bool) -> bool {
        self.ran_out_of_time |= self.started.elapsed() >= self.budget;
        if self.ran_out_of_time || !self.tried.insert(fingerprint(&candidate)) {
            return false;
        }
        let ruling = (self.oracle)(&candidate, Progress { pass: self.pass, best: &self.best });
        let is_kept = ruling.fails_like(self.original) && is_better(&ruling);
        if is_kept {
            (self.best, self.ruling) = (candidate, ruling);
            self.steps_taken += 1;
        }
        is_kept
    }

    /// Offers the best case with one change made to it.
    pub fn offer_with(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        self.offer(candidate)
    }

    /// Walks a tree whose root is the best case's own value. `offer` says whether a value was kept.
    pub fn descend<T: ValueTree>(&mut self, mut tree: T, mut offer: impl FnMut(&mut Self, T::Value) -> bool) {
        let mut moved = tree.simplify();
        while moved && !self.ran_out_of_time {
            moved = if offer(self, tree.current()) { tree.simplify() } else { tree.complicate() };
        }
    }

    pub fn finish(mut self) -> Shrunk {
        for (index, buffer) in self.best.buffers.iter_mut().enumerate() {
            match self.ruling.remarks.reference.as_ref().and_then(|outcome| outcome.buffer(index)) {
                Some(written) => buffer.restore_expected_values(written),
                None => {
                    buffer.initial_bytes(&self.best.launch).iter().for_each(|it| buffer.restore_expected_values(it))
                }
            }
        }
        let candidates = self.tried.len() - 1;
        Shrunk { case: self.best, ruling: self.ruling, candidates, ran_out_of_time: self.ran_out_of_time }
    }
}

fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&case.kernel.code, &case.args, &case.launch, &case.buffers).hash(&mut hasher);
    hasher.finish()
}
