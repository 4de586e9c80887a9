//! Making a failing case smaller.
//!
//! Each pass offers candidates to a [`Search`], which keeps one only if it is valid, free of undefined behaviour, and
//! fails in the same way as the original. The passes take turns until none of them moves.

mod classify;
mod inputs;
mod kernel;
mod launch;
mod search;
mod source;
#[cfg(test)]
mod tests;
mod trees;

use std::time::Duration;

pub use self::classify::signature;
pub use self::source::shrink_source;

use self::search::Search;
use crate::case::Case;
use crate::device::{Device, Stage};
use crate::oracle::{Assessment, DecidedBy, Oracle};

/// One way of making cases smaller, with its name.
type Pass = (&'static str, fn(&mut Search));

/// The kernel comes before the inputs, since the least values that show a fault leave little room to change it.
const OF_A_RUN: [Pass; 3] = [
    ("launch", launch::shrink),
    ("kernel", kernel::shrink),
    ("inputs", inputs::shrink),
];
const OF_A_BUILD: [Pass; 2] = [("launch", launch::collapse), ("kernel", kernel::shrink)];

/// What shrinking may use.
pub struct ShrinkContext<'a> {
    pub oracle: &'a Oracle,
    /// Alike, and at least one. Candidates are tried on all at once.
    pub devices: Vec<&'a mut dyn Device>,
    pub budget: Duration,
    /// How often a candidate must pass before it is given up.
    pub repeats: usize,
    /// Is told which pass is at work, and the best case so far.
    pub show: &'a dyn Fn(&str, &Case),
}

/// The smallest case that was found.
pub struct Shrunk {
    pub case: Case,
    pub assessment: Assessment,
    pub candidates: usize,
    /// By its budget, or by the user.
    pub was_cut_short: bool,
}

/// Shrinks a case that got this ruling from a device, if it gets it again.
pub fn shrink<'a>(
    case: &Case,
    assessment: &'a Assessment,
    means: ShrinkContext<'a>,
) -> Option<Shrunk> {
    let DecidedBy::Device(stage) = assessment.decided_by else {
        return None;
    };
    let passes = if stage == Stage::Run {
        &OF_A_RUN[..]
    } else {
        &OF_A_BUILD
    };
    let mut search = Search::start(case, assessment, means)?;
    loop {
        let before = search.steps_taken();
        passes
            .iter()
            .for_each(|&(name, pass)| search.run(name, pass));
        if search.steps_taken() == before {
            let was_cut_short = search.is_over();
            if search.best().kernel.code.value != case.kernel.code.value {
                kernel::polish(&mut search);
            }
            return Some(search.finish(was_cut_short));
        }
    }
}
