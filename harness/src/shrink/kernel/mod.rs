//! A smaller kernel.
//!
//! An edit need not keep the kernel's meaning: the reference says afresh what each candidate must give, and refuses one
//! that is invalid or undefined before it costs a compilation. First the kernel is cut down to what leads to the
//! earliest wrong value. Then each mutator's edits are tried all at once, in halves, in quarters and so on, the mutators
//! taking turns at each size.

mod cleanup;
mod draft;
mod edit;
mod inline;
mod mutators;
mod names;
mod narrow;
mod slice;
#[cfg(test)]
mod tests;
mod trace;

use self::cleanup::Cleanup;
use self::draft::Draft;
use self::edit::Edit;
use self::mutators::{MUTATORS, Mutator};
pub use self::trace::Trace;
use super::search::Search;
use crate::case::Case;

pub fn shrink(search: &mut Search) {
    let Some(mut reducer) = Reducer::new(search) else {
        return;
    };
    reducer.choose_tidiness();
    reducer.sweep(mutators::inlining, 1);
    reducer.keep_one_output();
    reducer.slice();
    let mut parts = 1;
    while !reducer.search.is_over() {
        let mut is_finest = true;
        for mutator in MUTATORS {
            is_finest &= reducer.sweep(mutator, parts) <= 1;
        }
        if is_finest {
            break;
        }
        parts *= 2;
    }
}

/// Names the values after what they are, if the fault survives that.
pub fn polish(search: &mut Search) {
    if let Some(mut reducer) = Reducer::new(search) {
        reducer.draft.rename();
        reducer
            .draft
            .to_case()
            .map(|case| reducer.search.offer_late(case));
    }
}

struct Reducer<'s, 'a> {
    search: &'s mut Search<'a>,
    /// Of the best case.
    draft: Draft,
    trace: Trace,
    cleanup: Cleanup,
}

impl<'s, 'a> Reducer<'s, 'a> {
    /// Recorded machine code fits no other kernel.
    fn new(search: &'s mut Search<'a>) -> Option<Self> {
        search.best().kernel.recording.is_none().then_some(())?;
        let (draft, trace) = study(search)?;
        Some(Self {
            search,
            draft,
            trace,
            cleanup: Cleanup::Repair,
        })
    }

    /// A fault may need dead code or an unused parameter, which must then go bit by bit.
    fn choose_tidiness(&mut self) {
        for cleanup in [Cleanup::DeadParameters, Cleanup::DeadCode] {
            self.cleanup = cleanup;
            if self
                .candidate(&[])
                .is_none_or(|case| self.offer(vec![case]).is_some())
            {
                return;
            }
        }
        self.cleanup = Cleanup::Repair;
    }

    /// The case with these edits, if that is lighter.
    fn candidate(&self, edits: &[Edit]) -> Option<Case> {
        let mut draft = self.draft.clone();
        draft.apply(edits);
        draft.tidy(self.cleanup);
        (draft.weight() < self.draft.weight()).then(|| draft.to_case())?
    }

    /// Which candidate was kept, if any was.
    fn offer(&mut self, candidates: Vec<Case>) -> Option<usize> {
        let kept = self.search.offer_first(candidates)?;
        if let Some(studied) = study(self.search) {
            (self.draft, self.trace) = studied;
        }
        Some(kept)
    }

    /// Tries the mutator's edits, cut into about this many parts. Returns how many went into one part.
    fn sweep(&mut self, mutator: Mutator, parts: usize) -> usize {
        let mut edits = mutator(&self.draft, &self.trace);
        let (size, mut start) = (edits.len().div_ceil(parts), 0);
        while start < edits.len() && !self.search.is_over() {
            let (mut starts, mut candidates) = (Vec::new(), Vec::new());
            while start < edits.len()
                && candidates.len() < self.search.width()
                && !self.search.is_over()
            {
                let part = &edits[start..edits.len().min(start + size)];
                if let Some(case) = self
                    .candidate(part)
                    .filter(|case| self.search.is_worth_a_build(case))
                {
                    starts.push(start);
                    candidates.push(case);
                }
                start += size;
            }
            if let Some(kept) = self.offer(candidates) {
                (edits, start) = (mutator(&self.draft, &self.trace), starts[kept]);
            }
        }
        size
    }
}

fn study(search: &Search) -> Option<(Draft, Trace)> {
    let (case, oracle) = (search.best(), search.oracle());
    let module = &oracle.program(case).ok()?.module;
    let trace = oracle
        .run_traced(case, search.assessment())
        .map(|outcome| Trace::new(module, &outcome));
    Some((Draft::new(case, module)?, trace.unwrap_or_default()))
}
