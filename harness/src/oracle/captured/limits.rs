//! What a case cannot hold of a program's launch. That is `unsupported`, and never the user's fault.

use zediff_reference::Needs;

use super::pointers;
use crate::case::{Case, Recorded};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::oracle::{Assessment, DecidedBy};
use crate::verdict::Verdict;

/// No system maps memory below this address, so an access there is through a null pointer.
const LOWEST_ADDRESS: u64 = 1 << 16;
/// A 32-bit index that has wrapped leads no further than this from its allocation.
const FURTHEST_OVERRUN: u64 = 1 << 37;
/// An access this near to a number in the launch may have used the number as its base.
const FURTHEST_OFFSET: u64 = 1 << 32;

pub const UNTRACKED_MEMORY: &str =
    "memory that zediff has no copy of, such as the host's own, or one that was freed";

pub fn check_variables(needs: &Needs, recorded: &Recorded) -> Result<(), Rejection> {
    if needs.global_variables && recorded.has_changed_variables {
        let message = "the kernel uses a program-scope variable, whose contents are not known \
                       once the module has been used";
        return Err(Diagnostic::new(message).with_verdict(Verdict::Unsupported));
    }
    Ok(())
}

/// Replaces a verdict that may come only from what the case lacks of the program's memory.
pub fn excuse_missing_memory(raw: &Case, recorded: &Recorded, assessment: &mut Assessment) {
    let evidence = &assessment.evidence;
    let outcome = evidence.reference.as_ref();
    let writes_overlap = recorded.buffers.iter().enumerate().any(|(index, buffer)| {
        let is_written = outcome.is_some_and(|outcome| outcome.buffer(index).is_some());
        buffer.overlaps && (is_written || buffer.result.is_some())
    });
    if writes_overlap {
        let message = "the kernel writes a buffer that overlaps another of its buffers";
        *assessment = Assessment::new(Verdict::Unsupported, DecidedBy::Case).because(message);
    } else if let Some((address, distance)) = evidence.invalid_access
        && may_be_untracked(raw, address, distance)
    {
        let message = format!("the kernel accesses {address:#x}, in {UNTRACKED_MEMORY}");
        assessment.verdict = Verdict::Unsupported;
        assessment.diagnostics = vec![Diagnostic::new(message)];
    }
}

fn may_be_untracked(raw: &Case, address: u64, distance: Option<u64>) -> bool {
    if address < LOWEST_ADDRESS {
        return false;
    }
    if distance.is_none_or(|distance| distance > FURTHEST_OVERRUN) {
        return true;
    }
    // The reference's own addresses may lie where the program had memory too.
    let is_near = |word: u64| word.abs_diff(address) <= FURTHEST_OFFSET;
    let is_far_overrun = distance.is_some_and(|distance| distance > FURTHEST_OFFSET);
    is_far_overrun && pointers::has_word(raw, is_near)
}

/// The driver has built the program's code, and taken its arguments. So where zediff's own tools
/// refuse them, the user has nothing to mend.
pub fn excuse_front_end(raw: &Case, assessment: &mut Assessment) {
    let message = match assessment.verdict {
        Verdict::InvalidCase => "zediff cannot make a case of this launch",
        Verdict::InvalidKernel | Verdict::FrontendCrashed if raw.kernel.has_opencl_c() => {
            "zediff's own front end makes no valid module of the source that the driver built"
        }
        _ => return,
    };
    assessment.verdict = Verdict::Unsupported;
    for diagnostic in &mut assessment.diagnostics {
        diagnostic.remedy = None;
    }
    assessment.diagnostics.insert(0, Diagnostic::new(message));
}
