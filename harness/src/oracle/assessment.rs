//! A verdict together with the evidence for it.

use zediff_reference::Outcome;

use super::Mismatch;
use crate::device::{Recording, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::symptom::symptom;
use crate::verdict::Verdict;

/// What settled a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecidedBy {
    /// The case, the front end or the reference, so any device would get the same verdict.
    Case,
    /// This device cannot run the case, and another might.
    Declined,
    /// What the device did at this stage.
    Device(Stage),
    /// A bug in zediff.
    Internal,
}

/// A verdict, and the evidence for it.
pub struct Assessment {
    pub verdict: Verdict,
    pub decided_by: DecidedBy,
    pub diagnostics: Vec<Diagnostic>,
    pub mismatches: Vec<Mismatch>,
    pub evidence: Evidence,
}

/// What an evaluation learns besides its verdict.
#[derive(Default)]
pub struct Evidence {
    pub warnings: Vec<String>,
    pub trace: Vec<String>,
    /// The reference's run, if it reached its end.
    pub reference: Option<Outcome>,
    /// The sub-group size that the device chose, if the kernel uses sub-groups and requires none.
    pub sub_group_size: Option<u32>,
    /// The driver ignored the required sub-group size.
    pub ignored_sub_group_size: bool,
    /// The machine code that was replayed.
    pub recording: Option<Recording>,
    /// A hash of the values that the device left in the differing elements.
    pub wrong_values_hash: Option<u64>,
    /// A crash or a hang that a second try did not repeat.
    pub unrepeated_failure: Option<String>,
    /// The whole module's build took too long, so the device got only the case's entry points.
    pub was_isolated: bool,
}

impl Evidence {
    /// Returns the reference's warnings, and then those about the device.
    pub fn all_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if let Some(failure) = &self.unrepeated_failure {
            warnings.push(format!(
                "this happened once, and not on a second try: {failure}"
            ));
        }
        if self.was_isolated {
            warnings.push(
                "the build of the whole module did not end within --timeout, so the kernel was \
                 taken out of it and tested alone"
                    .to_owned(),
            );
        }
        warnings
    }
}

impl Assessment {
    pub(super) fn new(verdict: Verdict, decided_by: DecidedBy) -> Self {
        Self {
            verdict,
            decided_by,
            diagnostics: Vec::new(),
            mismatches: Vec::new(),
            evidence: Evidence::default(),
        }
    }

    pub fn of_internal_error(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostics: vec![diagnostic],
            ..Self::new(Verdict::Unsupported, DecidedBy::Internal)
        }
    }

    /// Whether this is the same verdict, at the same stage and with the same symptom as `original`.
    /// If the original ran to its end on the reference, this one must have too.
    pub fn fails_like(&self, original: &Self) -> bool {
        let is_as_well_defined =
            self.evidence.reference.is_some() || original.evidence.reference.is_none();
        self.verdict == original.verdict
            && self.decided_by == original.decided_by
            && is_as_well_defined
            && self.mismatches.is_empty() == original.mismatches.is_empty()
            && self.symptom() == original.symptom()
    }

    /// The [`symptom`] of a crash or a failed build. It is empty for other verdicts.
    pub fn symptom(&self) -> String {
        symptom(self.verdict, &self.diagnostics)
    }

    pub(super) fn because(mut self, message: impl ToString) -> Self {
        self.diagnostics.push(Diagnostic::new(message));
        self
    }
}

impl From<Rejection> for Assessment {
    fn from(rejection: Rejection) -> Self {
        Self {
            diagnostics: rejection.diagnostics,
            ..Self::new(rejection.verdict, DecidedBy::Case)
        }
    }
}
