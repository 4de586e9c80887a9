//! The ways in which the run of a dump can end early.

use std::fmt::Display;

/// Why a dump did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The dump holds something that is not modelled, so it is neither right nor wrong.
    Unmodelled(String),
    /// The code did what no correct translation of a well-defined kernel does.
    Undefined,
    /// The code ran far longer than the reference did.
    Endless,
}

pub type Result<T> = std::result::Result<T, Stop>;

pub fn unmodelled<T>(what: impl Display) -> Result<T> {
    Err(Stop::Unmodelled(what.to_string()))
}

/// Turns a missing value into [`Stop::Unmodelled`].
pub trait OrUnmodelled<T> {
    fn or_unmodelled(self, what: impl Display) -> Result<T>;
}

impl<T> OrUnmodelled<T> for Option<T> {
    fn or_unmodelled(self, what: impl Display) -> Result<T> {
        self.map_or_else(|| unmodelled(what), Ok)
    }
}

/// Counts down the instructions that a run may execute.
pub struct Fuel {
    left: u64,
    must_stop: fn() -> bool,
}

impl Fuel {
    const STEPS_BETWEEN_CHECKS: u64 = 1 << 12;

    pub fn new(steps: u64, must_stop: fn() -> bool) -> Self {
        Self {
            left: steps,
            must_stop,
        }
    }

    pub fn take_step(&mut self) -> Result<()> {
        self.left = self.left.checked_sub(1).ok_or(Stop::Endless)?;
        if self.left.is_multiple_of(Self::STEPS_BETWEEN_CHECKS) && (self.must_stop)() {
            return unmodelled("a run that takes this long");
        }
        Ok(())
    }
}
