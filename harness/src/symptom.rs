//! Telling one crash or failed build from another by its message.

use crate::diagnostic::Diagnostic;
use crate::text;
use crate::verdict::Verdict;

/// The words with which LLVM-based compilers start the reason for a failure, most specific first.
const REASON_MARKERS: [&str; 4] = ["Assertion ", "LLVM ERROR", "UNREACHABLE", "error:"];

/// Returns the line of the message that gives the reason for a crash or a failed build, without the
/// names and addresses that change as a kernel shrinks. Other verdicts have an empty symptom.
pub fn symptom(verdict: Verdict, diagnostics: &[Diagnostic]) -> String {
    if !matches!(
        verdict,
        Verdict::Crashed | Verdict::BuildFailed | Verdict::FrontendCrashed
    ) {
        return String::new();
    }
    let Some(diagnostic) = diagnostics.first() else {
        return String::new();
    };

    let reason = reason_in(&diagnostic.message);
    // An error quotes names, which may change. An assertion quotes its condition, which must stay.
    let reason: String = if reason.starts_with("error:") {
        reason.split(['\'', '`']).step_by(2).collect()
    } else {
        reason.to_owned()
    };
    // A place in OpenCL C names a temporary file, and a line that moves.
    let is_stable = |word: &&str| !["0x", "%", ".cl:"].iter().any(|part| word.contains(part));
    let stable_words = reason.split_whitespace().filter(is_stable);
    text::joined(stable_words, " ")
}

/// Returns the line from the most specific marker on, or else the first line up to its " on ".
fn reason_in(message: &str) -> &str {
    for marker in REASON_MARKERS {
        for line in message.lines() {
            if let Some(start) = line.find(marker) {
                return &line[start..];
            }
        }
    }
    let first_line = message.lines().next().unwrap_or_default();
    first_line.split(" on ").next().unwrap_or_default()
}
