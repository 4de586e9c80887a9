//! Chooses the stage that is at fault for a wrong result.
//!
//! The search goes back from the end. Right vISA leaves only the finalizer, and wrong vISA from
//! right IR is the work of EmitPass. Otherwise it is the first of the wrong dumps of IR that
//! counts.

use super::runs::{Emitted, Runs};
use super::symptom::{Symptom, Verdict};
use super::{NotPlaced, Placement, code_generation, finalizer, not_placed, passes};
use crate::build::Build;
use crate::dumps::Dumps;
use crate::workload::Workload;

const DIFFERENT_FAULT: &str = "the dumps give other wrong values than the device does";

/// Finds where the build that wrote these dumps went wrong.
pub fn place_wrong_result(
    dumps: &Dumps,
    build: &Build,
    workload: &Workload,
    symptom: &Symptom,
) -> Result<Placement, NotPlaced> {
    let snapshots = dumps.snapshots()?;
    if snapshots.is_empty() {
        return not_placed("the compiler dumped no IR");
    }
    let runs = Runs::new(&snapshots, build, workload, symptom);
    let emitted = runs.emitted(dumps)?;
    let (kept, visa_verdict) = kept_compilation(&runs, &emitted)?;
    let verdicts = ir_verdicts(&runs);

    let mut placement = match (&verdicts[runs.last()], &visa_verdict, kept) {
        (_, Verdict::Right, Some(kept)) => finalizer::place(&runs, kept),
        (Verdict::Right, Verdict::Wrong, Some(kept)) => code_generation::place(&runs, kept),
        (Verdict::Right, Verdict::Unknown(what), _) => {
            return not_placed(format_args!(
                "the last IR is right, so EmitPass or the finalizer is at fault, but zediff does \
                 not model {what}"
            ));
        }
        _ => {
            // Wrong vISA has already been compared with the device.
            let last_run = verdicts
                .iter()
                .rposition(|it| !matches!(it, Verdict::Unknown(_)));
            let is_explained = |last| symptom.is_explained_by(&runs.ir_results(last));
            if visa_verdict != Verdict::Wrong
                && last_run
                    .is_some_and(|last| verdicts[last] == Verdict::Wrong && !is_explained(last))
            {
                return not_placed(DIFFERENT_FAULT);
            }
            passes::place(&runs, &verdicts)?
        }
    };
    placement.verdicts = named_verdicts(&runs, verdicts, visa_verdict);
    Ok(placement)
}

/// Returns the verdict on the code after each pass that changed it, up to and including EmitPass.
pub fn judge_every_dump(
    dumps: &Dumps,
    build: &Build,
    workload: &Workload,
    symptom: &Symptom,
) -> Result<Vec<(String, Verdict)>, NotPlaced> {
    let snapshots = dumps.snapshots()?;
    let runs = Runs::new(&snapshots, build, workload, symptom);
    let Some(emitted) = runs
        .emitted(dumps)?
        .into_iter()
        .next()
        .filter(|_| !snapshots.is_empty())
    else {
        return not_placed("the compiler dumped no vISA");
    };
    let mut visa_verdict = runs.judge(&runs.visa_results(&emitted, false));
    if visa_verdict == Verdict::Right
        && let Some(instruction) = code_generation::place(&runs, &emitted).instruction
    {
        visa_verdict = Verdict::Unknown(format!("how `{instruction}` is computed"));
    }
    Ok(named_verdicts(&runs, ir_verdicts(&runs), visa_verdict))
}

fn ir_verdicts(runs: &Runs) -> Vec<Verdict> {
    let verdict = |index| runs.judge(&runs.ir_results(index));
    (0..=runs.last()).map(verdict).collect()
}

fn named_verdicts(runs: &Runs, of_ir: Vec<Verdict>, of_visa: Verdict) -> Vec<(String, Verdict)> {
    let passes = runs.snapshots.iter().map(|snapshot| snapshot.pass.clone());
    let mut verdicts = Vec::from_iter(passes.zip(of_ir));
    verdicts.push((code_generation::EMIT_PASS.to_owned(), of_visa));
    verdicts
}

/// Returns the compilation that gives the device's wrong values, if one does. The vISA counts as
/// right only if that of every compilation is.
fn kept_compilation<'e>(
    runs: &Runs,
    emitted: &'e [Emitted],
) -> Result<(Option<&'e Emitted>, Verdict), NotPlaced> {
    let mut overall = match emitted {
        [] => Verdict::Unknown("a build that dumps no vISA".to_owned()),
        _ => Verdict::Right,
    };
    for compilation in emitted {
        let results = runs.visa_results(compilation, false);
        match runs.judge(&results) {
            Verdict::Right => {}
            Verdict::Wrong if runs.symptom.is_explained_by(&results) => {
                return Ok((Some(compilation), Verdict::Wrong));
            }
            other => overall = other,
        }
    }
    if overall == Verdict::Wrong {
        return not_placed(DIFFERENT_FAULT);
    }
    Ok((emitted.first(), overall))
}
