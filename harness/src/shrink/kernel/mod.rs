//! Reducing the kernel of a failing case.
//!
//! An edit need not keep the kernel's meaning. The reference works out afresh what each candidate
//! must give, and refuses one that is invalid or undefined before it costs a compilation.
//!
//! First, `halves` looks for a short stretch of straight code that has the bug. Failing that,
//! `slice` cuts the kernel down to what leads to the earliest wrong value. Then the passes in
//! [`PASSES`] take turns. In the first round a pass tries all its edits at once, in the next round
//! in halves, then in quarters, and so on until every edit has been tried alone.
//!
//! A candidate is a copy of the [`draft::Draft`] with some [`edit::Edit`]s applied, followed by a
//! [`cleanup::Cleanup`].

mod cleanup;
mod draft;
mod edit;
mod halves;
mod inline;
mod names;
mod narrow;
mod passes;
mod reducer;
mod slice;
mod straighten;
#[cfg(test)]
mod tests;
mod trace;

use self::passes::{INLINE_CALLS, PASSES, REMOVE_INSTRUCTIONS};
use self::reducer::Reducer;
pub use self::trace::Trace;
use super::search::Search;

pub fn shrink(search: &mut Search) {
    let Some(mut reducer) = Reducer::new(search) else {
        return;
    };
    reducer.choose_cleanup();
    reducer.keep_one_output();
    if reducer.search.assessment().is_hung_build() {
        remove_effects_in_halves(&mut reducer);
    }
    reducer.bisect();
    reducer.run_pass(&INLINE_CALLS, 1);
    reducer.slice();

    let mut chunks = 1;
    while !reducer.search.is_over() {
        let mut largest_chunk = 0;
        for pass in &PASSES {
            let chunk_len = reducer.run_pass(pass, chunks);
            largest_chunk = largest_chunk.max(chunk_len);
        }
        if largest_chunk <= 1 {
            break;
        }
        chunks *= 2;
    }
    reducer.store_each_value();
}

/// Drops half of the stores and calls for as long as that works, and else a quarter.
fn remove_effects_in_halves(reducer: &mut Reducer) {
    let mut chunks = 2;
    while chunks <= 4 && !reducer.search.is_over() {
        let accepted_before = reducer.search.accepted();
        reducer.run_pass(&REMOVE_INSTRUCTIONS, chunks);
        if reducer.search.accepted() == accepted_before {
            chunks *= 2;
        }
    }
}

/// Names the kernel's values after what they are, if the bug survives that.
pub fn rename_values(search: &mut Search) {
    let Some(mut reducer) = Reducer::new(search) else {
        return;
    };
    reducer.search.start_pass("rename-values");
    reducer.draft.rename_values();
    if let Some(case) = reducer.draft.to_case() {
        reducer.search.offer_after_deadline(case);
    }
}
