//! A verdict together with the evidence for it.

use zediff_reference::Outcome;

use super::Mismatch;
use crate::device::{Recording, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::promise::{Failure, Unpromised};
use crate::symptom::symptom;
use crate::verdict::{Status, Verdict};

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
    /// The device's buffers are right, and the text that it printed is wrong.
    pub is_misprint: bool,
    pub evidence: Evidence,
}

/// What an evaluation learns besides its verdict.
#[derive(Default)]
pub struct Evidence {
    pub warnings: Vec<String>,
    /// Warnings about how the module was made and compared, which say nothing against the kernel.
    pub notes: Vec<String>,
    pub trace: Vec<String>,
    /// The reference's run, if it reached its end.
    pub reference: Option<Outcome>,
    /// The reference reached one of its limits, or lacks something that the kernel needs.
    pub is_unfinished: bool,
    /// Another translation of the source may be defined without this one being wrong.
    pub translations_may_differ: bool,
    /// See [`Diagnosis::invalid_access`](zediff_reference::Diagnosis::invalid_access).
    pub invalid_access: Option<(u64, Option<u64>)>,
    /// What the kernel printed on the device, if it calls printf.
    pub printed: Option<String>,
    /// The sub-group size that the device chose, if the kernel uses sub-groups and requires none.
    pub sub_group_size: Option<u32>,
    /// The driver ignored the required sub-group size.
    pub ignored_sub_group_size: bool,
    /// What an emulator had to assume about the hardware in this run.
    pub caveats: Vec<String>,
    /// The machine code that was replayed.
    pub recording: Option<Recording>,
    /// A hash of the values that the device left in the differing elements.
    pub wrong_values_hash: Option<u64>,
    /// A crash or a hang that a second try did not repeat.
    pub unrepeated_failure: Option<String>,
    /// The whole module's build took too long, so the device got only the case's entry points.
    pub was_isolated: bool,
    /// The kernel ran and passed, but the case leaves all its results out of the comparison.
    pub compared_nothing: bool,
    /// What the case of a finding uses and the device did not promise. Unless this is empty, the
    /// finding must not be reported.
    pub unpromised: Vec<Unpromised>,
    /// What the case as given used beyond the promise, if the finding is on a case without it.
    pub removed: Vec<Unpromised>,
}

impl Evidence {
    /// Returns the reference's warnings, and then those about the device.
    pub fn all_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if self.needs_allowance() {
            warnings.push(
                "that is undefined behaviour, which `allow` lets through: a device may give any \
                 result, so a difference proves nothing"
                    .to_owned(),
            );
        }
        warnings.extend_from_slice(&self.notes);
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
        if self.compared_nothing {
            warnings.push(
                "nothing was compared, because the kernel writes nothing that is not \"any\"; the \
                 verdict says only that it ended and changed nothing else"
                    .to_owned(),
            );
        }
        if !self.removed.is_empty() {
            warnings.push(format!(
                "the device did not promise {}; it fails without that too, and the report is on \
                 such a case",
                Unpromised::list(&self.removed)
            ));
        }
        warnings
    }

    /// Whether the reference went on after undefined behaviour that the case allows.
    pub fn needs_allowance(&self) -> bool {
        self.reference.as_ref().is_some_and(Outcome::is_undefined)
    }

    /// Whether the reference has seen nothing doubtful here that it did not see in `other`. A
    /// maintainer would stop reading a report at such a thing, even if it is harmless.
    pub fn is_as_clean_as(&self, other: &Self) -> bool {
        let reads_unwritten_memory = |evidence: &Self| {
            let outcome = evidence.reference.as_ref();
            outcome.is_some_and(Outcome::reads_unwritten_memory)
        };
        self.warnings.len() <= other.warnings.len()
            && (!reads_unwritten_memory(self) || reads_unwritten_memory(other))
    }
}

impl Assessment {
    pub(super) fn new(verdict: Verdict, decided_by: DecidedBy) -> Self {
        Self {
            verdict,
            decided_by,
            diagnostics: Vec::new(),
            mismatches: Vec::new(),
            is_misprint: false,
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
    /// If the original ran to its end on the reference, this one must have too, and likewise if the
    /// original stayed within the device's promise.
    pub fn fails_like(&self, original: &Self) -> bool {
        let is_as_well_defined =
            self.evidence.reference.is_some() || original.evidence.reference.is_none();
        let is_as_promised =
            self.evidence.unpromised.is_empty() || !original.evidence.unpromised.is_empty();
        self.verdict == original.verdict
            && self.decided_by == original.decided_by
            && is_as_well_defined
            && is_as_promised
            && self.mismatches.is_empty() == original.mismatches.is_empty()
            && self.is_misprint == original.is_misprint
            && self.symptom() == original.symptom()
    }

    /// Returns how the device failed, if this is a finding against a device.
    pub fn failure(&self) -> Option<Failure> {
        if self.verdict.status() != Status::Finding {
            return None;
        }
        match (self.verdict, self.decided_by) {
            (Verdict::BuildFailed | Verdict::KernelMissing, _) => Some(Failure::Refusal),
            (_, DecidedBy::Device(Stage::Build)) => Some(Failure::InBuild),
            (_, DecidedBy::Device(Stage::Run)) => Some(Failure::InLaunch),
            _ => None,
        }
    }

    /// Whether the device's compiler did not finish in time.
    pub fn is_hung_build(&self) -> bool {
        self.verdict == Verdict::Hung && self.decided_by == DecidedBy::Device(Stage::Build)
    }

    /// Whether the device's only fault is a store outside its buffers.
    pub fn is_stray_write(&self) -> bool {
        self.verdict == Verdict::Diverged && self.mismatches.is_empty() && !self.is_misprint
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
