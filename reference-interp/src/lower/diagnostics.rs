//! The errors and warnings that validation and lowering produce.

use rspirv::dr::Instruction;

use crate::error::Violation;
use crate::spirv::{IndexedModule, Site};

/// The most violations, and the most warnings, that are kept. Any more are mostly consequences of
/// the first ones.
const MAX_DIAGNOSTICS: usize = 20;

pub(super) type LowerResult<T> = Result<T, LowerError>;

/// Why an instruction was not lowered.
#[derive(Clone, Debug)]
pub(super) enum LowerError {
    /// The instruction breaks a rule.
    Invalid(Violation),
    /// The instruction may be valid, but the reference lacks the feature named here.
    Unsupported(String),
}

/// The error for a broken rule. The instruction will be quoted before `message`, which can
/// therefore call it "it".
pub(super) fn invalid(message: impl Into<String>) -> LowerError {
    LowerError::Invalid(Violation::new(message))
}

/// Like [`invalid`], with advice on how to fix the module.
pub(super) fn invalid_with_remedy(
    message: impl Into<String>,
    remedy: impl Into<String>,
) -> LowerError {
    LowerError::Invalid(Violation::new(message).with_remedy(remedy))
}

/// Like [`invalid`], for a rule that the source of a module can break too.
pub(super) fn forbidden(message: impl Into<String>) -> LowerError {
    LowerError::Invalid(Violation {
        may_come_from_source: true,
        ..Violation::new(message)
    })
}

/// Like [`forbidden`], with advice on how to fix the module or its source.
pub(super) fn forbidden_with_remedy(
    message: impl Into<String>,
    remedy: impl Into<String>,
) -> LowerError {
    LowerError::Invalid(Violation {
        may_come_from_source: true,
        ..Violation::new(message).with_remedy(remedy)
    })
}

/// Whether translators make this instruction from a call of a built-in function. They take its
/// types from the call, however wrongly the source has declared the function.
fn stands_for_built_in(instruction: &Instruction) -> bool {
    let name = instruction.class.opname;
    [
        "ExtInst",
        "Group",
        "Subgroup",
        "Atomic",
        "ControlBarrier",
        "MemoryBarrier",
    ]
    .iter()
    .any(|family| name.starts_with(family))
}

/// The error for a missing feature. `feature` completes "the reference does not support ...".
pub(super) fn unsupported(feature: impl Into<String>) -> LowerError {
    LowerError::Unsupported(feature.into())
}

/// Everything that has been reported about a module or a kernel, without duplicates.
#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostics {
    pub violations: Vec<Violation>,
    /// The first feature that the reference lacks.
    pub unsupported: Option<String>,
    pub warnings: Vec<String>,
    /// Those of the warnings that are about a broken rule.
    pub tolerated: Vec<String>,
    pub has_irreducible_flow: bool,
}

impl Diagnostics {
    /// Records an error in the instruction at `site`.
    pub(super) fn record(&mut self, module: IndexedModule, site: Site, error: LowerError) {
        match error {
            LowerError::Invalid(_) if self.violations.len() >= MAX_DIAGNOSTICS => {}
            LowerError::Invalid(violation) => {
                let message = format!("{}: {}", module.code.quote(site), violation.message);
                self.add_violation(Violation {
                    message,
                    span: module.code.span(site),
                    may_come_from_source: violation.may_come_from_source
                        || stands_for_built_in(module.code.at(site)),
                    ..violation
                });
            }
            LowerError::Unsupported(feature) => {
                self.unsupported.get_or_insert(feature);
            }
        }
    }

    pub(super) fn add_violation(&mut self, violation: Violation) {
        if self.violations.len() < MAX_DIAGNOSTICS && !self.violations.contains(&violation) {
            self.violations.push(violation);
        }
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warnings.len() < MAX_DIAGNOSTICS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Warns of a broken rule that drivers do not enforce.
    pub(super) fn tolerate(&mut self, violation: &str) {
        self.warn(violation);
        if !self.tolerated.iter().any(|known| known == violation) {
            self.tolerated.push(violation.to_owned());
        }
    }

    /// Adds the violations and warnings of `other`. Its unsupported feature is left out, because
    /// that may lie in a function which this kernel never calls.
    pub fn merge(&mut self, other: &Self) {
        for violation in &other.violations {
            self.add_violation(violation.clone());
        }
        for warning in &other.warnings {
            self.warn(warning);
        }
        for violation in &other.tolerated {
            self.tolerate(violation);
        }
        self.has_irreducible_flow |= other.has_irreducible_flow;
    }
}
