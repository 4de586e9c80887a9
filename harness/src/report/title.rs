//! Makes the sentence that a report leads with. It says what goes wrong, and then who is at fault.

use super::expression::{self, Expression};
use super::{culprit, describe};
use crate::culprit::{Culprit, Origin};
use crate::device::Stage;
use crate::ir::Ir;
use crate::oracle::{Assessment, DecidedBy};
use crate::results::{CaseResult, Finding};
use crate::signature;
use crate::verdict::Verdict;

/// The operations of a kernel are named only if there are at most this many.
const MAX_OPERATIONS: usize = 5;

/// Returns the sentence, with code between backticks. It holds none of the user's text.
pub fn title(result: &CaseResult, finding: &Finding) -> String {
    let assessment = finding.assessment(&result.assessment);
    let symptom = wrong_value(assessment, finding).unwrap_or_else(|| failure(assessment, finding));
    let culprit = finding.culprit.as_ref();
    match culprit.and_then(|culprit| culprit::clause(culprit, assessment.verdict)) {
        Some(clause) => format!("{symptom}: {clause}"),
        None => symptom,
    }
}

/// Returns `None` for a result that is no finding, and for one that is still to be shrunk.
pub fn title_once_triaged(result: &CaseResult, finding: &Finding) -> Option<String> {
    finding.bug.is_some().then(|| title(result, finding))
}

/// Says what a kernel that is one expression gives, and what it should.
fn wrong_value(assessment: &Assessment, finding: &Finding) -> Option<String> {
    let mismatch = assessment.mismatches.first()?;
    let sample = mismatch.samples.first()?;
    let reproducer = finding.reproducer.as_ref()?;
    let stored = expression::stored(&reproducer.program.module)?;
    let [actual, expected] =
        [sample.actual, sample.expected].map(|it| describe::briefly(mismatch.ty, it));
    Some(format!(
        "{} gives {actual} instead of {expected}",
        with_input_type(&stored)
    ))
}

fn with_input_type(Expression { text, input }: &Expression) -> String {
    match input {
        Some(shape) => format!("`{text}` on {}", expression::type_name(*shape, true)),
        None => format!("`{text}`"),
    }
}

/// Returns the guilty instruction, or else the whole of a kernel whose build fails.
fn guilty_code(assessment: &Assessment, finding: &Finding) -> Option<Expression> {
    let module = &finding.reproducer.as_ref()?.program.module;
    match finding.culprit.as_ref().and_then(Culprit::origin) {
        Some(Origin::Instruction { index, .. }) => expression::of_instruction(module, *index),
        _ if assessment.decided_by == DecidedBy::Device(Stage::Build) => expression::stored(module),
        _ => None,
    }
}

/// Says how the device fails, and in which work-items or for what kind of kernel.
fn failure(assessment: &Assessment, finding: &Finding) -> String {
    let is_in_build = assessment.decided_by == DecidedBy::Device(Stage::Build);
    let failure = match assessment.verdict {
        Verdict::Diverged if assessment.is_misprint => "Wrong output of printf",
        Verdict::Diverged if assessment.is_stray_write() => "Store outside the buffers",
        Verdict::Diverged => "Wrong result",
        Verdict::BuildFailed if finding.case.is_compiled_by_driver() => "Valid OpenCL C is refused",
        Verdict::BuildFailed => "Valid SPIR-V is refused",
        Verdict::KernelMissing => "The build succeeds and drops",
        Verdict::Crashed if is_in_build => "The compiler crashes",
        Verdict::Crashed => "Crash at run time",
        Verdict::Hung if is_in_build => "The compiler hangs",
        Verdict::Hung => "The kernel never ends",
        _ => return "Failure on valid input while making SPIR-V".to_owned(),
    };

    if assessment.verdict != Verdict::KernelMissing
        && let Some(code) = guilty_code(assessment, finding)
    {
        return format!("{failure} for {}", with_input_type(&code));
    }
    // If the bug needs several work-items, their pattern says more than the kernel's operations.
    let (place, operations) = match &finding.map {
        Some(map) if finding.case.launch.items() > 1 => (format!(" in {}", map.pattern()), None),
        _ => (String::new(), describe_operations(finding)),
    };
    match (assessment.verdict, operations) {
        (Verdict::KernelMissing, Some(operations)) => {
            format!("{failure} a kernel with {operations}")
        }
        (Verdict::KernelMissing, None) => format!("{failure}{place} the kernel"),
        (_, Some(operations)) => format!("{failure} for a kernel with {operations}"),
        (_, None) => format!("{failure}{place}"),
    }
}

/// Lists the operations of the shrunk kernel, if they are few. Kinds of parameter are put together,
/// so `pointer-parameter` and `struct-parameter` become "pointer and struct parameters".
fn describe_operations(finding: &Finding) -> Option<String> {
    let reproducer = finding.reproducer.as_ref()?;
    let operations = signature::operations(&Ir::of(&reproducer.program.module));
    if operations.is_empty() || operations.len() > MAX_OPERATIONS {
        return None;
    }

    let mut phrases = Vec::new();
    let mut parameter_kinds = Vec::new();
    for operation in operations {
        let operation = operation.to_string();
        match operation.strip_suffix("-parameter") {
            Some(kind) => parameter_kinds.push(kind.to_owned()),
            None => phrases.push(operation),
        }
    }
    match &parameter_kinds[..] {
        [] => {}
        [kind] => phrases.push(format!("a {kind} parameter")),
        kinds => phrases.push(format!("{} parameters", kinds.join(" and "))),
    }
    Some(phrases.join(", "))
}
