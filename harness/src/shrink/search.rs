//! The state of one shrinking: the best case so far, the candidates tried, and the time left.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use proptest::strategy::ValueTree;

use super::predicate::Predicate;
use crate::case::Case;
use crate::device::Device;
use crate::interrupt;
use crate::oracle::{Assessment, Oracle};

/// One candidate may take this share of the time that is left, or twice that of the original.
const CANDIDATES_PER_BUDGET: u32 = 5;
const MIN_TIME_FOR_CANDIDATE: Duration = Duration::from_secs(3);

/// The resources that shrinking may use.
pub struct ShrinkContext<'a> {
    pub oracle: &'a Oracle,
    /// One or more devices of the same kind. Candidates are tried on all of them at once.
    pub devices: Vec<&'a mut dyn Device>,
    pub budget: Duration,
    /// How many times a candidate must pass before it is rejected.
    pub repeats: usize,
    /// A progress callback, which gets the name of the running phase and the best case so far.
    pub on_progress: &'a dyn Fn(&str, &Case),
    /// Whether a case is small enough for the search to end with it.
    pub is_enough: &'a dyn Fn(&Case) -> bool,
}

/// The smallest case that was found.
pub struct Shrunk {
    pub case: Case,
    pub assessment: Assessment,
    /// How many candidates were tried.
    pub candidates: usize,
    /// Whether the budget or the user ended the search early.
    pub was_cut_short: bool,
}

/// The shrinking of one part of a case.
pub struct Phase {
    /// The part's name, which the progress line shows.
    pub name: &'static str,
    pub run: fn(&mut Search),
}

/// Accepts or rejects the candidates that passes offer, and holds the best case so far.
pub struct Search<'a> {
    context: ShrinkContext<'a>,
    predicate: Predicate<'a>,
    deadline: Instant,
    /// How long the run of the original took.
    time_of_original: Duration,
    /// The names of the running phase and of the running pass.
    phase: &'static str,
    pass: &'static str,
    best: Case,
    best_assessment: Assessment,
    /// How many candidates have been accepted.
    accepted: usize,
    /// The [`fingerprint`] of each case that has been run, the original included.
    tried: HashSet<u64>,
}

/// A candidate, and its position in the list that a pass offered.
pub struct Offered {
    pub index: usize,
    pub case: Case,
}

impl<'a> Search<'a> {
    /// Starts from the case without its `expect` values, which no candidate could keep. Returns
    /// `None` unless that fails as the original did.
    pub fn start(
        case: &Case,
        original: &'a Assessment,
        mut context: ShrinkContext<'a>,
    ) -> Option<Self> {
        let started = Instant::now();
        let deadline = started + context.budget;
        let mut best = case.clone();
        for buffer in &mut best.buffers {
            buffer.forget_expected_values();
        }

        let predicate = Predicate::new(context.oracle, case, original, context.repeats);
        let best_assessment = predicate.test(&best, *context.devices.first_mut()?)?;
        Some(Self {
            context,
            predicate,
            deadline,
            time_of_original: started.elapsed(),
            phase: "case",
            pass: "start",
            tried: HashSet::from([fingerprint(&best)]),
            best,
            best_assessment,
            accepted: 0,
        })
    }

    pub fn best(&self) -> &Case {
        &self.best
    }

    /// Returns the assessment of the best case.
    pub fn assessment(&self) -> &Assessment {
        &self.best_assessment
    }

    pub fn oracle(&self) -> &'a Oracle {
        self.context.oracle
    }

    /// Returns how many candidates can be tried at once.
    pub fn batch_size(&self) -> usize {
        self.context.devices.len()
    }

    pub fn accepted(&self) -> usize {
        self.accepted
    }

    pub fn is_over(&self) -> bool {
        interrupt::must_stop() || Instant::now() >= self.deadline
    }

    pub fn run_phase(&mut self, phase: &Phase) {
        self.phase = phase.name;
        if !self.is_over() {
            interrupt::until(self.deadline, || (phase.run)(self));
        }
    }

    /// Logs the start of a pass, and credits it with the candidates that follow.
    pub fn start_pass(&mut self, name: &'static str) {
        self.pass = name;
        self.log_best("starting a pass");
    }

    /// Assesses a case that is no candidate, but reveals something about the best one. Returns
    /// `None` if the case has been run before or the time is up.
    pub fn probe(&mut self, case: &Case) -> Option<Assessment> {
        if self.is_over() || !self.tried.insert(fingerprint(case)) {
            return None;
        }
        let deadline = self.deadline_for_candidate();
        Some(interrupt::until(deadline, || {
            self.predicate.evaluate(case, self.context.devices[0])
        }))
    }

    /// Whether a candidate is new, and as well defined as the best case. Only the reference runs,
    /// so this saves a place in a batch for a candidate that has a chance.
    pub fn is_worth_building(&self, candidate: &Case) -> bool {
        let is_worth_building = !self.tried.contains(&fingerprint(candidate))
            && self
                .oracle()
                .is_as_well_defined(candidate, &self.best_assessment)
            && !self
                .predicate
                .adds_undefined_value(candidate, &self.best, &self.best_assessment);
        if !is_worth_building {
            tracing::trace!(pass = self.pass, "rejected a candidate without a build");
        }
        is_worth_building
    }

    /// Offers the best case with one change made to it. Returns whether that was accepted.
    pub fn offer_change(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        self.offer_if(candidate, |_| true)
    }

    /// Offers a candidate that is better than the best case only if its assessment says so.
    pub fn offer_if(&mut self, candidate: Case, is_better: impl Fn(&Assessment) -> bool) -> bool {
        !self.is_over() && self.try_one(candidate, is_better)
    }

    /// Offers a candidate even if the time is up.
    pub fn offer_after_deadline(&mut self, candidate: Case) -> bool {
        !interrupt::must_stop() && self.try_one(candidate, |_| true)
    }

    /// Accepts the first of the candidates that fails as the original does, and returns its index.
    pub fn offer_in_turn(&mut self, candidates: Vec<Case>) -> Option<usize> {
        let mut candidates = candidates
            .into_iter()
            .enumerate()
            .map(|(index, case)| Offered { index, case })
            .peekable();
        while candidates.peek().is_some() && !self.is_over() {
            let batch = candidates.by_ref().take(self.batch_size()).collect();
            if let Some(accepted) = self.try_batch(batch, |_| true) {
                return Some(accepted);
            }
        }
        None
    }

    /// Walks a value tree whose root is the best case's own value. `offer` returns whether the
    /// value that it is given was accepted.
    pub fn descend<T: ValueTree>(
        &mut self,
        mut tree: T,
        mut offer: impl FnMut(&mut Self, T::Value) -> bool,
    ) {
        let mut has_next = tree.simplify();
        while has_next && !self.is_over() {
            has_next = if offer(self, tree.current()) {
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
    }

    fn try_one(&mut self, case: Case, is_better: impl Fn(&Assessment) -> bool) -> bool {
        let batch = vec![Offered { index: 0, case }];
        self.try_batch(batch, is_better).is_some()
    }

    /// Runs at most one candidate on each device, and accepts the first that qualifies.
    fn try_batch(
        &mut self,
        batch: Vec<Offered>,
        is_better: impl Fn(&Assessment) -> bool,
    ) -> Option<usize> {
        let mut failing = self.run_batch(batch).into_iter();
        let (candidate, assessment) = failing.find(|(_, assessment)| is_better(assessment))?;
        self.accept(candidate.case, assessment);
        Some(candidate.index)
    }

    /// Runs at most one candidate on each device, and returns the first that fails as the original
    /// does. It is not accepted.
    pub fn first_failing(&mut self, batch: Vec<Offered>) -> Option<(Offered, Assessment)> {
        self.run_batch(batch).into_iter().next()
    }

    /// Returns the candidates that fail as the original does.
    fn run_batch(&mut self, mut batch: Vec<Offered>) -> Vec<(Offered, Assessment)> {
        for candidate in &mut batch {
            candidate.case.remove_stray_pointers();
        }
        batch.retain(|candidate| self.tried.insert(fingerprint(&candidate.case)));
        (self.context.on_progress)(self.phase, &self.best);

        let cases: Vec<&Case> = batch.iter().map(|candidate| &candidate.case).collect();
        let assessments = interrupt::until(self.deadline_for_candidate(), || {
            self.predicate
                .test_in_parallel(&cases, &mut self.context.devices)
        });

        // Once the undefined behaviour that a case allows is gone, it must not come back.
        let may_be_undefined = self.best_assessment.evidence.needs_allowance();
        let mut failing = Vec::new();
        for (candidate, assessment) in batch.into_iter().zip(assessments) {
            match assessment.filter(|it| may_be_undefined || !it.evidence.needs_allowance()) {
                Some(assessment) => failing.push((candidate, assessment)),
                None => tracing::trace!(pass = self.pass, "rejected a candidate"),
            }
        }
        failing
    }

    /// An edit can make a build a hundred times as slow, so no candidate gets all the time left.
    fn deadline_for_candidate(&self) -> Instant {
        let now = Instant::now();
        let share = self.deadline.saturating_duration_since(now) / CANDIDATES_PER_BUDGET;
        now + share
            .max(2 * self.time_of_original)
            .max(MIN_TIME_FOR_CANDIDATE)
    }

    /// Makes a case that fails as the original does the best one.
    pub fn accept(&mut self, case: Case, assessment: Assessment) {
        self.best = case;
        self.best_assessment = assessment;
        self.accepted += 1;
        self.log_best("accepted a candidate");
        if (self.context.is_enough)(&self.best) {
            self.deadline = Instant::now();
        }
    }

    /// Logs an event with the running pass and the size of the best case.
    fn log_best(&self, event: &str) {
        let instructions = || {
            let program = self.oracle().program(&self.best).ok()?;
            Some(program.module.instruction_count())
        };
        tracing::debug!(
            pass = self.pass,
            instructions = instructions(),
            work_items = self.best.launch.items(),
            buffers = self.best.buffers.len(),
            "{event}"
        );
    }

    /// Ends the search, and gives the best case back its `expect` values, from the reference's run.
    pub fn finish(mut self, was_cut_short: bool) -> Shrunk {
        let reference_run = self.best_assessment.evidence.reference.as_ref();
        for (index, buffer) in self.best.buffers.iter_mut().enumerate() {
            if let Some(written) = reference_run.and_then(|outcome| outcome.buffer(index)) {
                buffer.restore_expected_values(written);
            } else if let Ok(initial) = buffer.initial_bytes(&self.best.launch) {
                buffer.restore_expected_values(&initial);
            }
        }
        Shrunk {
            case: self.best,
            assessment: self.best_assessment,
            candidates: self.tried.len() - 1,
            was_cut_short,
        }
    }
}

/// Hashes the parts of a case that shrinking changes.
fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&case.kernel.code, &case.args, &case.launch, &case.buffers).hash(&mut hasher);
    for earlier in &case.before {
        (&earlier.entry, &earlier.args, &earlier.launch).hash(&mut hasher);
    }
    hasher.finish()
}
