//! Shrinking the input on which a front end crashes. There is no module, so this works on text.

use std::time::{Duration, Instant};

use proptest::strategy::ValueTree;

use super::search::Shrunk;
use super::trees::RangeTree;
use crate::case::{Case, Language};
use crate::oracle::{Assessment, Oracle};
use crate::{frontend, interrupt};

/// Shrinks the kernel's LLVM IR with llvm-reduce. If clang itself crashes, llvm-reduce is missing,
/// or only a run shows the bug, it removes lines of the source instead.
pub fn shrink_source(
    case: &Case,
    assessment: &Assessment,
    oracle: &Oracle,
    budget: Duration,
) -> Option<Shrunk> {
    let search = SourceSearch {
        case,
        original: assessment,
        oracle,
        deadline: Instant::now() + budget,
    };
    let code = &case.kernel.code_to_compile();
    let settings = oracle.settings();

    tracing::debug!(pass = "llvm-reduce", "starting a pass");
    if let Some(llvm) = frontend::llvm_text(code, settings.timeout)
        && let Some((text, candidates)) =
            frontend::llvm_reduce(code, &llvm, &assessment.symptom(), budget, settings.threads)
        && let Some((case, assessment)) =
            interrupt::with_grace(|| search.test(Language::LlvmAssembly, text))
    {
        let was_cut_short = search.is_over();
        return Some(Shrunk {
            case,
            assessment,
            candidates,
            was_cut_short,
        });
    }
    search.remove_lines()
}

struct SourceSearch<'a> {
    case: &'a Case,
    original: &'a Assessment,
    oracle: &'a Oracle,
    deadline: Instant,
}

impl SourceSearch<'_> {
    fn is_over(&self) -> bool {
        interrupt::is_asked() || Instant::now() >= self.deadline
    }

    /// Returns the case with this kernel, and its assessment, if it fails as the original does.
    fn test(&self, language: Language, text: String) -> Option<(Case, Assessment)> {
        let candidate = self.case.clone().with_text(language, text);
        let assessment = self.oracle.judge_on_reference(&candidate).assessment;
        if assessment.fails_like(self.original) {
            Some((candidate, assessment))
        } else {
            None
        }
    }

    /// Removes ever shorter ranges of lines. Returns `None` if none could go.
    fn remove_lines(&self) -> Option<Shrunk> {
        const PASS: &str = "remove-lines";
        let code = &self.case.kernel.code;
        if code.language == Language::LlvmBitcode {
            return None;
        }
        let source = code.text.read(&code.span).ok()?;
        let mut lines: Vec<&str> = source.text.split_inclusive('\n').collect();
        tracing::debug!(pass = PASS, bytes = source.text.len(), "starting a pass");

        let mut best = None;
        let mut candidates = 0;
        let mut ranges = RangeTree::new(lines.len());
        let mut has_next = ranges.simplify();
        while has_next && !self.is_over() {
            // Lines are emptied and not removed, so that the pending ranges stay valid.
            let mut fewer = lines.clone();
            fewer[ranges.current()].fill("");
            let text = fewer.concat();
            let bytes = text.len();
            candidates += 1;

            let accepted = interrupt::until(self.deadline, || self.test(code.language, text));
            if accepted.is_some() {
                tracing::debug!(pass = PASS, bytes, "accepted a candidate");
                lines = fewer;
                best = accepted;
                has_next = ranges.simplify();
            } else {
                tracing::trace!(pass = PASS, bytes, "rejected a candidate");
                has_next = ranges.complicate();
            }
        }

        let (case, assessment) = best?;
        Some(Shrunk {
            case,
            assessment,
            candidates,
            was_cut_short: has_next,
        })
    }
}
