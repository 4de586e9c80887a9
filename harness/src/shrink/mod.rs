//! Making a failing case smaller.
//!
//! Each pass offers candidates to a [`Search`], which keeps one only if it is valid, free of undefined behaviour, and
//! fails in the same way as the original. The passes take turns until none of them moves.

mod inputs;
mod launch;
mod search;
#[cfg(test)]
mod tests;
mod trees;

use std::time::Duration;

use self::search::Search;
use crate::case::Case;
use crate::device::Stage;
use crate::verdict::{Ground, Ruling};

/// One way of making cases smaller.
struct Pass {
    name: &'static str,
    /// The first stage of a device's work that its changes can affect.
    affects: Stage,
    run: fn(&mut Search),
}

const PASSES: [Pass; 2] = [
    Pass { name: "launch", affects: Stage::Run, run: launch::shrink },
    Pass { name: "inputs", affects: Stage::Run, run: inputs::shrink },
];

/// The smallest case that was found.
pub struct Shrunk {
    pub case: Case,
    pub ruling: Ruling,
    pub candidates: usize,
    pub ran_out_of_time: bool,
}

/// Gives the ruling on a candidate. It is told which pass asks, and the best case so far.
pub type Oracle<'a> = dyn FnMut(&Case, Progress) -> Ruling + 'a;

pub struct Progress<'a> {
    pub pass: &'static str,
    pub best: &'a Case,
}

/// Shrinks a case that got this ruling, unless no pass has any bearing on it.
pub fn shrink(case: &Case, ruling: &Ruling, budget: Duration, oracle: &mut Oracle) -> Option<Shrunk> {
    let Ground::Device(stage) = ruling.ground else { return None };
    let passes: Vec<&Pass> = PASSES.iter().filter(|pass| stage == Stage::Run || pass.affects == Stage::Build).collect();
    if passes.is_empty() {
        return None;
    }
    let mut search = Search::start(case, ruling, budget, oracle)?;
    loop {
        let before = search.steps_taken();
        for pass in &passes {
            search.run(pass.name, pass.run);
        }
        if search.steps_taken() == before {
            return Some(search.finish());
        }
    }
}
