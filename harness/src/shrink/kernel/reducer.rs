//! Turns the edits of a pass into candidates, and offers them to the search.

use super::cleanup::Cleanup;
use super::draft::Draft;
use super::edit::Edit;
use super::passes::Pass;
use super::trace::Trace;
use crate::case::Case;
use crate::shrink::search::{Offered, Search};

/// A search, together with its best case in a form that can be edited.
pub struct Reducer<'s, 'a> {
    pub search: &'s mut Search<'a>,
    pub draft: Draft,
    /// What the reference saw when it ran the draft.
    pub trace: Trace,
    /// The most thorough clean-up that the bug survives.
    cleanup: Cleanup,
}

impl<'s, 'a> Reducer<'s, 'a> {
    /// Returns `None` if the kernel cannot be edited.
    pub fn new(search: &'s mut Search<'a>) -> Option<Self> {
        // Recorded machine code fits no other kernel.
        if search.best().kernel.recording.is_some() {
            return None;
        }
        let (draft, trace) = load_best(search)?;
        Some(Self {
            search,
            draft,
            trace,
            cleanup: Cleanup::Repair,
        })
    }

    /// Finds the most thorough clean-up that the bug survives. A bug may need dead code or an
    /// unused parameter, and then the passes must remove the rest bit by bit.
    pub fn choose_cleanup(&mut self) {
        self.search.start_pass("choose-cleanup");
        for cleanup in [Cleanup::DeadParameters, Cleanup::DeadCode] {
            self.cleanup = cleanup;
            let Some(candidate) = self.candidate(&[]) else {
                // There is nothing for this clean-up to remove yet.
                return;
            };
            if self.offer(vec![candidate]).is_some() {
                return;
            }
        }
        self.cleanup = Cleanup::Repair;
    }

    /// Tries a pass's edits, split into about this many chunks. Returns the length of a chunk.
    pub fn run_pass(&mut self, pass: &Pass, chunks: usize) -> usize {
        self.search.start_pass(pass.name);
        let mut edits = (pass.edits)(&self.draft, &self.trace);
        let chunk_len = edits.len().div_ceil(chunks);

        let mut start = 0;
        while start < edits.len() && !self.search.is_over() {
            // Gather one candidate for each device.
            let mut candidates = Vec::new();
            let mut starts = Vec::new();
            while start < edits.len()
                && candidates.len() < self.search.batch_size()
                && !self.search.is_over()
            {
                let end = edits.len().min(start + chunk_len);
                if let Some(candidate) = self.candidate(&edits[start..end])
                    && self.search.is_worth_building(&candidate)
                {
                    candidates.push(candidate);
                    starts.push(start);
                }
                start += chunk_len;
            }

            // Accepted edits drop out of the new list, so the next ones move up into their place.
            if let Some(accepted) = self.offer(candidates) {
                edits = (pass.edits)(&self.draft, &self.trace);
                start = starts[accepted];
            }
        }
        chunk_len
    }

    /// Returns the best case with these edits, if that is smaller.
    pub fn candidate(&self, edits: &[Edit]) -> Option<Case> {
        let mut draft = self.draft.clone();
        draft.apply(edits);
        self.finish_candidate(draft)
    }

    /// Cleans up an edited draft, and returns its case if that is smaller than the best one.
    pub fn finish_candidate(&self, mut draft: Draft) -> Option<Case> {
        draft.clean_up(self.cleanup);
        if draft.size() < self.draft.size() {
            draft.to_case()
        } else {
            None
        }
    }

    /// Offers candidates in turn, and returns the index of the one that was accepted.
    pub fn offer(&mut self, candidates: Vec<Case>) -> Option<usize> {
        let accepted = self.search.offer_in_turn(candidates)?;
        self.reload();
        Some(accepted)
    }

    /// Returns the index of the first draft that has the bug. Unlike a candidate, it may be larger
    /// than the best case, and takes its place only if it is smaller.
    pub fn first_failing(&mut self, drafts: Vec<Option<Draft>>) -> Option<usize> {
        let mut candidates = Vec::new();
        for (index, draft) in drafts.iter().enumerate() {
            let case = draft.as_ref().and_then(Draft::to_case);
            if let Some(case) = case.filter(|case| self.search.is_worth_building(case)) {
                candidates.push(Offered { index, case });
            }
        }

        let (failing, assessment) = self.search.first_failing(candidates)?;
        if drafts[failing.index].as_ref()?.size() < self.draft.size() {
            self.search.accept(failing.case, assessment);
            self.reload();
        }
        Some(failing.index)
    }

    fn reload(&mut self) {
        if let Some((draft, trace)) = load_best(self.search) {
            self.draft = draft;
            self.trace = trace;
        }
    }
}

/// Makes a draft of the best case, and traces its run on the reference.
fn load_best(search: &Search) -> Option<(Draft, Trace)> {
    let case = search.best();
    let oracle = search.oracle();
    let module = &oracle.program(case).ok()?.module;
    let mut trace = match oracle.run_traced(case, search.assessment()) {
        Some(outcome) => Trace::new(module, &outcome),
        None => Trace::default(),
    };
    let mismatch = search.assessment().mismatches.first();
    trace.wrong_element = mismatch.map(|mismatch| mismatch.indices[0]);
    Some((Draft::new(case, module)?, trace))
}
