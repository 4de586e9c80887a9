//! What validation finds.

use super::Source;
use crate::error::Violation;
use crate::spirv::Site;

/// More violations than this are mostly echoes of the first ones.
const MAX_VIOLATIONS: usize = 20;

pub(super) type Lowered<T> = Result<T, Stop>;

/// Why an instruction was not lowered.
#[derive(Clone, Debug)]
pub(super) enum Stop {
    Invalid(Violation),
    /// Names what the reference lacks.
    Unsupported(String),
}

impl Stop {
    pub fn remedy(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Invalid(Violation::new(message).remedy(remedy))
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Stop {
    Stop::Invalid(Violation::new(message))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub violations: Vec<Violation>,
    /// The first thing that the reference lacks.
    pub unsupported: Option<String>,
    pub warnings: Vec<String>,
}

impl Findings {
    pub(super) fn record(&mut self, source: Source, site: Site, stop: Stop) {
        match stop {
            Stop::Invalid(_) if self.violations.len() >= MAX_VIOLATIONS => {}
            Stop::Invalid(violation) => {
                let message = format!("{}: {}", source.code.quote(site), violation.message);
                self.violate(Violation {
                    message,
                    span: source.code.span(site),
                    ..violation
                });
            }
            Stop::Unsupported(what) => drop(self.unsupported.get_or_insert(what)),
        }
    }

    pub(super) fn violate(&mut self, violation: Violation) {
        if self.violations.len() < MAX_VIOLATIONS && !self.violations.contains(&violation) {
            self.violations.push(violation);
        }
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warnings.len() < MAX_VIOLATIONS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Adds the violations and warnings of `other`. What it cannot run need not concern this kernel.
    pub fn include(&mut self, other: &Self) {
        other
            .violations
            .iter()
            .for_each(|violation| self.violate(violation.clone()));
        other.warnings.iter().for_each(|warning| self.warn(warning));
    }
}
