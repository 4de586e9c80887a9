//! Matching a result against the `[[known]]` entries of its case.

use crate::case::{CaseFile, Known};
use crate::device::DeviceSpec;
use crate::oracle::{Assessment, DecidedBy};
use crate::results::{CaseResult, SummaryEntry};
use crate::verdict::{Status, Verdict};

/// Notes in the result which entry declares its verdict, and which entry no longer holds.
/// If no device could run the case, `declined_by` has the description of each that was asked.
pub fn apply(entries: &[Known], declined_by: &[String], result: &mut CaseResult) {
    let assessment = &result.assessment;
    let own_device = result
        .device
        .as_ref()
        .map(|device| device.description.as_str());

    let declaring = |device| {
        entries
            .iter()
            .find(|known| known.covers(assessment.verdict, device))
    };
    result.known = declined_by
        .iter()
        .find_map(|device| declaring(Some(device)))
        .or_else(|| declaring(own_device))
        .cloned();

    result.gone = entries
        .iter()
        .find(|known| {
            known.covers(known.verdict, own_device) && rules_out(assessment, known.verdict)
        })
        .map(|known| known.verdict);
}

/// Whether a device other than `replay` has passed a case whose recording has a known bug.
pub fn passes_despite_recorded_bug(file: &CaseFile, entry: &SummaryEntry) -> bool {
    let replay = DeviceSpec::Replay(None).to_string();
    let has_recording = file
        .case
        .as_ref()
        .is_ok_and(|case| case.kernel.recording.is_some());
    let is_known_on_replay = file
        .known
        .iter()
        .any(|known| known.device.is_some() && known.covers(known.verdict, Some(&replay)));
    entry.verdict == Verdict::Pass
        && entry.device_id.as_ref() != Some(&replay)
        && has_recording
        && is_known_on_replay
}

/// Whether the evaluation went past the step at which `verdict` would have been given.
fn rules_out(assessment: &Assessment, verdict: Verdict) -> bool {
    if assessment.evidence.unrepeated_failure.is_some() {
        return false;
    }
    let comes_before_device = matches!(
        verdict,
        Verdict::FrontendCrashed
            | Verdict::InvalidCase
            | Verdict::InvalidKernel
            | Verdict::Undefined
            | Verdict::Unexpected
    );
    let comes_from_build = matches!(verdict, Verdict::BuildFailed | Verdict::KernelMissing);
    match assessment.verdict {
        Verdict::Pass if assessment.decided_by == DecidedBy::Case => comes_before_device,
        Verdict::Pass => verdict.status() != Status::Clean,
        Verdict::Built => comes_before_device || comes_from_build,
        _ => false,
    }
}
