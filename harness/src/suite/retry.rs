//! What happens when a device fails on a case that uses something it never promised.
//!
//! Such a failure proves nothing, but it may well be a real bug that has nothing to do with the
//! unpromised part. So the case is rewritten without hints and in an older SPIR-V, and reduced if
//! that is not enough. The failure counts only if a case within the promise fails too.

use std::time::Duration;

use super::triage::{Shrinking, resets_gpu};
use crate::case::Case;
use crate::device::Device;
use crate::diagnostic::Diagnostic;
use crate::oracle::{Assessment, DecidedBy, Oracle};
use crate::promise::{Promise, Unpromised};
use crate::shrink::{self, ShrinkContext};
use crate::verdict::Verdict;

/// The time for reduction under `--no-shrink`. The verdict depends on it, so it is never left out.
const DEFAULT_BUDGET: Duration = Duration::from_secs(20);

pub struct Retry<'a> {
    pub oracle: &'a Oracle,
    pub shrinking: Option<Shrinking>,
}

/// An assessment that may be reported.
pub struct Settled {
    pub assessment: Assessment,
    /// The case that the assessment is of, if that is not the case as given.
    pub substitute: Option<Case>,
}

impl Retry<'_> {
    /// Decides whether an assessment counts against the device.
    pub fn settle(&self, case: &Case, assessment: Assessment, device: &mut dyn Device) -> Settled {
        if assessment.decided_by == DecidedBy::Declined
            && let Some(settled) = self.try_alone(case, device)
        {
            return settled;
        }
        if assessment.evidence.unpromised.is_empty() {
            return Settled {
                assessment,
                substitute: None,
            };
        }

        tracing::debug!(
            unpromised = Unpromised::list(&assessment.evidence.unpromised),
            "retrying a failure within the device's promise"
        );
        let Some((substitute, mut retried)) = self.find_failure(case, &assessment, device) else {
            return Settled {
                assessment: excuse(assessment),
                substitute: None,
            };
        };
        retried.evidence.removed = assessment.evidence.unpromised;
        retried.evidence.was_isolated = assessment.evidence.was_isolated;
        // Devices are compared with each other on the case as given.
        retried.evidence.wrong_values_hash = assessment.evidence.wrong_values_hash;
        Settled {
            assessment: retried,
            substitute: Some(substitute),
        }
    }

    /// A device may decline a module for what only its other kernels need, such as doubles or an
    /// import. Returns a finding on the case's own kernels, if there is one. A pass would not count,
    /// since the module as given did not run.
    fn try_alone(&self, case: &Case, device: &mut dyn Device) -> Option<Settled> {
        if device.info().replays() {
            return None;
        }
        let alone = self.oracle.isolate(case)?;
        let assessment = self.oracle.evaluate(&alone, device);
        assessment.failure()?;

        let Settled {
            mut assessment,
            substitute,
        } = self.settle(&alone, assessment, device);
        assessment.failure()?;
        assessment.evidence.removed.push(Unpromised::OtherKernels);
        Some(Settled {
            assessment,
            substitute: substitute.or(Some(alone)),
        })
    }

    /// Looks for a case within the promise on which the device fails.
    fn find_failure(
        &self,
        case: &Case,
        assessment: &Assessment,
        device: &mut dyn Device,
    ) -> Option<(Case, Assessment)> {
        let (mut case, mut assessment) = self.try_rewritten(case, assessment, device)?;
        if !assessment.evidence.unpromised.is_empty() {
            let reduced = self.reduce(&case, &assessment, device)?;
            (case, assessment) = self.try_rewritten(&reduced, &assessment, device)?;
        }
        let counts = assessment.evidence.unpromised.is_empty();
        counts.then_some((case, assessment))
    }

    /// Returns the rewritten case and its assessment, if the device fails on that too.
    fn try_rewritten(
        &self,
        case: &Case,
        assessment: &Assessment,
        device: &mut dyn Device,
    ) -> Option<(Case, Assessment)> {
        let promise = Promise::of(device.info(), assessment.failure()?);
        let rewritten = self.oracle.rewrite(case, &promise)?.case;
        let retried = self.oracle.evaluate(&rewritten, device);
        retried.failure()?;
        Some((rewritten, retried))
    }

    /// Reduces a failing case until a rewrite can bring it within the promise. Returns `None` if
    /// it gets no such case.
    fn reduce(
        &self,
        case: &Case,
        assessment: &Assessment,
        device: &mut dyn Device,
    ) -> Option<Case> {
        let info = device.info().clone();
        let shrinks_real_hangs = self.shrinking.is_some_and(|shrinking| shrinking.real_hangs);
        if resets_gpu(assessment.verdict, &info) && !shrinks_real_hangs {
            return None;
        }

        let promise = Promise::of(&info, assessment.failure()?);
        let is_enough = |case: &Case| {
            let rewritten = self.oracle.rewrite(case, &promise);
            rewritten.is_some_and(|rewritten| rewritten.is_within_promise)
        };
        let context = ShrinkContext {
            oracle: self.oracle,
            devices: vec![device],
            budget: self
                .shrinking
                .map_or(DEFAULT_BUDGET, |shrinking| shrinking.budget),
            repeats: 1,
            on_progress: &|_, _| {},
            is_enough: &is_enough,
        };
        let reduced = shrink::shrink(case, assessment, context)?.case;
        is_enough(&reduced).then_some(reduced)
    }
}

/// Turns a failure into `unsupported`, and keeps the device's own words.
fn excuse(mut failure: Assessment) -> Assessment {
    let excuse = Diagnostic::new(format!(
        "the device did not promise {}. No case without that was found to fail, so this does not \
         count as `{}`",
        Unpromised::list(&failure.evidence.unpromised),
        failure.verdict
    ));
    failure.diagnostics.insert(0, excuse);
    failure.verdict = Verdict::Unsupported;
    failure.decided_by = DecidedBy::Declined;
    failure.mismatches.clear();
    failure
}
