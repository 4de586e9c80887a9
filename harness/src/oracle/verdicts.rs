//! The verdict and the words for each way in which a run can end.

use std::sync::{Arc, LazyLock};

use regex_lite::{Captures, Regex};
use zediff_reference::{AllowableRule, Diagnosis, DiagnosisKind};

use super::assessment::{Assessment, DecidedBy};
use super::compare::OpenMismatch;
use crate::case::Allowance;
use crate::device::{DeviceOutcome, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::interrupt;
use crate::source::SourceFile;
use crate::text::pattern;
use crate::verdict::Verdict;

/// How a message about wrong elements begins.
pub const IS_WRONG: &str = "the device is wrong";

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
    inconclusive_launch(diagnostic, &failure)
}

/// Turns a failure into `inconclusive`, because the driver may have read its source otherwise.
pub fn doubted(mut failure: Assessment, doubt: &str) -> Assessment {
    let diagnostic = Diagnostic::new(format!(
        "this does not count as `{}`, and the driver may be right, because {doubt}",
        failure.verdict
    ));
    failure.diagnostics = without_blame(&failure.diagnostics);
    failure.diagnostics.insert(0, diagnostic);
    failure.verdict = Verdict::Inconclusive;
    failure
}

/// Makes the assessment to report for a failed launch that needed the case's `allow`. It is a copy,
/// since the failure itself is still to be shrunk.
pub fn without_accusation(failure: &Assessment) -> Assessment {
    let diagnostic = Diagnostic::new(format!(
        "this does not count as `{}`, because the kernel has undefined behaviour",
        failure.verdict
    ))
    .remedy("remove that from the kernel, or let shrinking look for a case without it");
    let mut assessment = inconclusive_launch(diagnostic, failure);
    assessment.evidence.warnings = failure.evidence.all_warnings();
    assessment
        .evidence
        .printed
        .clone_from(&failure.evidence.printed);
    assessment
}

/// Turns what went wrong in a program into `inconclusive`, because it has not been seen again.
pub fn unconfirmed(failure: Assessment, reason: Diagnostic) -> Assessment {
    let assessment = inconclusive_launch(reason, &failure);
    let mut evidence = failure.evidence;
    evidence.unpromised.clear();
    Assessment {
        evidence,
        ..assessment
    }
}

/// Assesses a failed launch that does not count, for this `reason`.
fn inconclusive_launch(reason: Diagnostic, failure: &Assessment) -> Assessment {
    let mut assessment = after_launch(Verdict::Inconclusive);
    assessment.diagnostics.push(reason);
    assessment
        .diagnostics
        .extend(without_blame(&failure.diagnostics));
    assessment.mismatches.clone_from(&failure.mismatches);
    assessment
}

/// Rewords the diagnostics of a failure that does not count.
fn without_blame(diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let mut reworded = diagnostics.to_vec();
    for diagnostic in &mut reworded {
        if let Some(rest) = diagnostic.message.strip_prefix(IS_WRONG) {
            diagnostic.message = format!("the device differs{rest}");
        }
    }
    reworded
}

/// Clang reads the source from standard input, so a message has places such as `(<stdin>:3)`. This
/// names the user's file and line in their place, and also returns the first line's number in `source`.
pub fn with_source_lines(message: &str, source: &SourceFile) -> (String, Option<usize>) {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([./]*(?:<stdin>|-):(\d+)\)"));

    let mut first = None;
    let message = PLACE.replace_all(message, |found: &Captures| {
        let line: usize = found[1].parse().unwrap_or(1);
        first.get_or_insert(line);
        format!("({}:{})", source.name, source.first_line + line - 1)
    });
    (message.into_owned(), first)
}

/// Points a diagnostic at the line of OpenCL C that its message names, if it names one.
pub fn locate(diagnostic: &mut Diagnostic, source: &Arc<SourceFile>) {
    let (message, line) = with_source_lines(&diagnostic.message, source);
    diagnostic.message = message;
    if let Some(line) = line {
        diagnostic.span = Some(source.whole_line(line));
    }
}

fn remedy_for_undefined(diagnosis: &Diagnosis) -> Option<String> {
    let allowance = match diagnosis.allowable_rule() {
        Some(AllowableRule::Race) => Allowance::Race,
        Some(AllowableRule::Restrict) => Allowance::Restrict,
        _ => return diagnosis.remedy().map(String::from),
    };
    let name = allowance.name();
    Some(format!(
        "to launch and compare it all the same, add `allow = [\"{name}\"]` or give `--allow {name}`"
    ))
}

/// Turns the reason why the reference stopped into a verdict.
pub fn rejection_for(diagnosis: &Diagnosis) -> Rejection {
    let diagnostic = Diagnostic::new(diagnosis);
    match diagnosis.kind() {
        DiagnosisKind::Undefined => {
            let remedy = remedy_for_undefined(diagnosis);
            Diagnostic {
                remedy,
                ..diagnostic
            }
            .with_verdict(Verdict::Undefined)
        }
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
