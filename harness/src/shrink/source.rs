//! A smaller input on which a front end dies. There is no module, so the work is done on text.

use std::time::{Duration, Instant};

use proptest::strategy::ValueTree;

use super::Shrunk;
use super::trees::Stretches;
use crate::case::{Case, Language};
use crate::oracle::{Assessment, Oracle};
use crate::{frontend, interrupt};

pub fn shrink_source(
    case: &Case,
    assessment: &Assessment,
    oracle: &Oracle,
    budget: Duration,
) -> Option<Shrunk> {
    let (deadline, settings) = (Instant::now() + budget, oracle.settings());
    let is_over = || interrupt::is_asked() || Instant::now() >= deadline;
    let offer = |language, text| {
        let case = case.clone().with_text(language, text);
        Some(oracle.check(&case))
            .filter(|found| found.fails_like(assessment))
            .map(|assessment| (case, assessment))
    };
    let ir = frontend::llvm_text(&case.kernel.code, settings.timeout);
    let reduced = ir.and_then(|ir| {
        frontend::llvm_reduce(
            &case.kernel.code,
            &ir,
            &assessment.symptom(),
            budget,
            settings.threads,
        )
    });
    if let Some((text, candidates)) = reduced {
        let (was_cut_short, (case, assessment)) = (
            is_over(),
            interrupt::with_grace(|| offer(Language::LlvmAssembly, text))?,
        );
        return Some(Shrunk {
            case,
            assessment,
            candidates,
            was_cut_short,
        });
    }

    // Clang itself dies, or there is no llvm-reduce.
    let code = &case.kernel.code;
    let source = code
        .text
        .read(&code.span)
        .ok()
        .filter(|_| code.language != Language::LlvmBitcode)?;
    let mut lines: Vec<&str> = source.text.split_inclusive('\n').collect();
    let (mut stretches, mut best, mut candidates) = (Stretches::new(lines.len()), None, 0);
    let mut moved = stretches.simplify();
    while moved && !is_over() {
        let mut fewer = lines.clone();
        fewer[stretches.current()].fill("");
        candidates += 1;
        moved = match interrupt::until(deadline, || offer(code.language, fewer.concat())) {
            Some(kept) => {
                (lines, best) = (fewer, Some(kept));
                stretches.simplify()
            }
            None => stretches.complicate(),
        };
    }
    best.map(|(case, assessment)| Shrunk {
        case,
        assessment,
        candidates,
        was_cut_short: moved,
    })
}
