//! Makes the title of an issue, which says what goes wrong, and in which work-items or for what
//! kind of kernel.

use crate::device::Stage;
use crate::ir::Ir;
use crate::oracle::DecidedBy;
use crate::results::{CaseResult, Finding};
use crate::signature;
use crate::verdict::Verdict;

/// The operations of a kernel are named only if there are at most this many.
const MAX_OPERATIONS: usize = 5;

/// Returns the title. It holds none of the user's text, so it needs no escaping.
pub fn title(result: &CaseResult, finding: &Finding) -> String {
    let assessment = finding.assessment(&result.assessment);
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
