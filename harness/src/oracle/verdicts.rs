//! The verdict and the words for each way in which a run can end.

use zediff_reference::{Diagnosis, DiagnosisKind};

use super::assessment::{Assessment, DecidedBy};
use super::compare::OpenMismatch;
use crate::device::{DeviceOutcome, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::interrupt;
use crate::verdict::Verdict;

pub fn after_launch(verdict: Verdict) -> Assessment {
    Assessment::new(verdict, DecidedBy::Device(Stage::Run))
}

/// Assesses a launch that differs from the reference only where the specification allows anything.
pub fn inconclusive(open: Vec<OpenMismatch>) -> Assessment {
    let mut assessment = after_launch(Verdict::Inconclusive);
    for OpenMismatch { mismatch, reason } in open {
        let diagnostic = Diagnostic::new(format!(
            "the device differs in {mismatch}, which the specification leaves open: {reason}"
        ))
        .remedy("to leave an element out of the comparison, give it as \"any\" in `expect`");
        assessment.diagnostics.push(diagnostic);
        assessment.mismatches.push(mismatch);
    }
    assessment
}

/// Assesses a failed launch that the kernel itself may have caused, in the way that `excuse` says.
pub fn excused(failure: Assessment, excuse: &str) -> Assessment {
    let diagnostic = Diagnostic::new(format!("the device may be right, because {excuse}"))
        .remedy("change the kernel or its inputs so that every allowed value is safe");
    let mut assessment = after_launch(Verdict::Inconclusive);
    assessment.diagnostics.push(diagnostic);
    assessment.diagnostics.extend(failure.diagnostics);
    assessment.mismatches = failure.mismatches;
    assessment
}

/// Turns the reason why the reference stopped into a verdict.
pub fn rejection_for(diagnosis: &Diagnosis) -> Rejection {
    let diagnostic = Diagnostic::new(diagnosis);
    match diagnosis.kind() {
        DiagnosisKind::Undefined => diagnostic.with_verdict(Verdict::Undefined),
        DiagnosisKind::InvalidCall => diagnostic.with_verdict(Verdict::InvalidCase),
        DiagnosisKind::StepLimit => diagnostic
            .remedy("if the kernel does end, raise --step-limit")
            .with_verdict(Verdict::Unsupported),
        DiagnosisKind::Cancelled if interrupt::must_stop() => Rejection::interrupted(),
        DiagnosisKind::Cancelled => {
            Diagnostic::new("the reference did not finish within --timeout")
                .remedy("raise --timeout, or launch fewer work-items")
                .with_verdict(Verdict::Unsupported)
        }
        _ => diagnostic.with_verdict(Verdict::Unsupported),
    }
}

/// Assesses a job that left no buffers to compare.
pub fn assess_without_outputs(outcome: DeviceOutcome) -> Assessment {
    let during = |stage, verdict| Assessment::new(verdict, DecidedBy::Device(stage));
    match outcome {
        DeviceOutcome::Built { .. } | DeviceOutcome::Ran(_) => during(Stage::Build, Verdict::Built),
        DeviceOutcome::BuildFailed(message) => {
            during(Stage::Build, Verdict::BuildFailed).because(message)
        }
        DeviceOutcome::KernelMissing(message) => {
            during(Stage::Build, Verdict::KernelMissing).because(message)
        }
        DeviceOutcome::Crashed {
            during: stage,
            message,
        } => during(stage, Verdict::Crashed).because(message),
        DeviceOutcome::Hung {
            during: stage,
            message,
        } => during(stage, Verdict::Hung).because(message),
        DeviceOutcome::OutOfTime(message) => {
            during(Stage::Run, Verdict::Inconclusive).because(message)
        }
        DeviceOutcome::NotRun(message) => during(Stage::Build, Verdict::NotRun).because(message),
        DeviceOutcome::Unsupported(message) => {
            Assessment::new(Verdict::Unsupported, DecidedBy::Declined).because(message)
        }
        DeviceOutcome::Interrupted => Rejection::interrupted().into(),
    }
}
