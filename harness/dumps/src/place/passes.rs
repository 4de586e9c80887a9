//! Places a fault that is in the IR already: in the reader, in the library or in a pass.
//!
//! A pass may turn poison into any value. So if the code before the first wrong dump gives poison,
//! that pass is innocent, and the fault lies where the poison began.

use std::collections::{HashMap, HashSet};

use super::code_generation::is_close;
use super::runs::{JUNK, Runs};
use super::symptom::Verdict;
use super::{Mechanism, NotPlaced, Placement, Stage, not_placed};
use crate::dumps::READER;
use crate::llvm::{Event, Op, Source, Trace, Type, names};

/// These only carry values from place to place.
const MOVES: [&str; 14] = [
    "alloca",
    "bitcast",
    "br",
    "extractelement",
    "extractvalue",
    "freeze",
    "getelementptr",
    "insertelement",
    "insertvalue",
    "inttoptr",
    "load",
    "phi",
    "ptrtoint",
    "store",
];

pub fn place(runs: &Runs, verdicts: &[Verdict]) -> Result<Placement, NotPlaced> {
    let after_last_right = verdicts
        .iter()
        .rposition(|it| *it == Verdict::Right)
        .map_or(0, |it| it + 1);
    if let Some(Verdict::Unknown(what)) = verdicts.get(after_last_right) {
        let pass = &runs.snapshots[after_last_right].pass;
        return not_placed(format_args!(
            "the dump after {pass} cannot be run, because zediff does not model {what}"
        ));
    }
    let first_wrong = after_last_right;
    if first_wrong >= verdicts.len() {
        return not_placed("every dump is right");
    }

    let gives_poison = |&index: &usize| {
        let (run, _) = runs.run_ir(index, true, JUNK[0]);
        runs.symptom.judge(&run) == Verdict::Wrong
    };
    match (0..first_wrong).rev().take_while(gives_poison).last() {
        Some(first_with_poison) => place_poison(runs, first_with_poison, first_wrong),
        None if first_wrong == 0 => place_in_first_dump(runs),
        None => Ok(place_in_pass(runs, first_wrong)),
    }
}

/// Makes a placement in the pass that left the snapshot with this index.
fn around(runs: &Runs, stage: Stage, index: usize) -> Placement {
    let mut placement = Placement::new(stage, Some(&runs.snapshots[index].pass));
    let earlier = index.checked_sub(1);
    placement.before = earlier.map(|earlier| runs.modules[earlier].listing());
    placement.after = Some(runs.modules[index].listing());
    placement
}

/// `call` is an event in the run of the snapshot with this index.
fn in_library(runs: &Runs, built_in: &str, call: Option<&Event>, index: usize) -> Placement {
    let mut placement = around(runs, Stage::Library, runs.import.unwrap_or(0));
    if let Some(call) = call {
        placement.blame(call, &runs.snapshots[index]);
    }
    placement.operation = Some(built_in.to_owned());
    placement
}

fn place_poison(runs: &Runs, index: usize, first_wrong: usize) -> Result<Placement, NotPlaced> {
    let (_, trace) = runs.run_ir(index, true, JUNK[0]);
    let Some(source) = trace.source_of_poison(runs.symptom.first_bytes()) else {
        return not_placed("the result is poison that comes from another work-item");
    };

    let mut placement = match &source.built_in {
        Some(built_in) if index <= runs.import.unwrap_or(0) => {
            let is_call = |event: &&Event| called_built_in(event) == Some(built_in);
            in_library(runs, built_in, trace.events.iter().find(is_call), index)
        }
        _ => {
            let is_read = runs.snapshots[index].pass == READER;
            let stage = if is_read {
                Stage::Reader
            } else {
                Stage::Optimizer
            };
            let mut placement = around(runs, stage, index);
            placement.blame(source, &runs.snapshots[index]);
            placement
        }
    };
    placement.instruction = Some(source.instruction.text.clone());
    placement.mechanism = Some(Mechanism::Poison {
        exploited_by: runs.snapshots[first_wrong].pass.clone(),
    });
    Ok(placement)
}

/// Returns the built-in that the kernel's own code calls in this event.
fn called_built_in(event: &Event) -> Option<&str> {
    match &event.instruction.op {
        Op::Call(callee) if event.built_in.is_none() => names::built_in(callee),
        _ => None,
    }
}

/// The first dump is wrong. It is the library's fault if a built-in gives, for operands that the
/// reference saw too, a result that it did not see.
fn place_in_first_dump(runs: &Runs) -> Result<Placement, NotPlaced> {
    let (_, trace) = runs.run_ir(0, false, JUNK[0]);
    let slice = trace.slice(runs.symptom.first_bytes());
    let events = slice.iter().map(|&index| &trace.events[index]);
    // The work-item's own ids are no computation.
    let is_computation = |name: &str| !name.starts_with("BuiltIn");
    let calls: Vec<&Event> = events
        .filter(|event| called_built_in(event).is_some_and(is_computation))
        .collect();
    if calls.is_empty() && runs.snapshots[0].pass == READER {
        return Ok(around(runs, Stage::Reader, 0));
    }

    let observed = &runs.symptom.observed;
    let everywhere: HashSet<u64> = observed.values().flatten().copied().collect();
    // A float may be a little off and still right, so a gross error is looked for first.
    for is_exact in [false, true] {
        let was_seen = |seen: &HashSet<u64>, ty: &Type, bits: u128| {
            let is_near = |&other: &u64| is_close(ty, bits, other.into());
            seen.contains(&(bits as u64)) || (!is_exact && seen.iter().any(is_near))
        };
        for &call in &calls {
            let instruction = &call.instruction;
            let seen_here = called_built_in(call).and_then(|name| observed.get(name));
            let mut results = call.value.scalars().into_iter().flatten();
            if results.all(|bits| was_seen(seen_here.unwrap_or(&everywhere), &instruction.ty, bits))
            {
                continue;
            }
            let mut operands = instruction.operands.iter().zip(&call.operands);
            let has_right_operands = operands.all(|(operand, value)| {
                !matches!(operand.source, Source::Local(_))
                    || operand.ty.address_space().is_some()
                    || value
                        .scalars()
                        .into_iter()
                        .flatten()
                        .all(|bits| was_seen(&everywhere, &operand.ty, bits))
            });
            if has_right_operands && let Some(built_in) = called_built_in(call) {
                return Ok(in_library(runs, built_in, Some(call), 0));
            }
        }
    }
    not_placed("the first dump is wrong, and both the reader and the library may be at fault")
}

fn place_in_pass(runs: &Runs, index: usize) -> Placement {
    let mut placement = around(runs, Stage::Optimizer, index);
    let (_, before) = runs.run_ir(index - 1, false, JUNK[0]);
    let (_, after) = runs.run_ir(index, false, JUNK[0]);
    let slice = after.slice(runs.symptom.first_bytes());
    let mut events = slice.iter().map(|&index| &after.events[index]);
    if let Some(cast) = events.find(|event| event.instruction.is_invalid_cast()) {
        placement.blame(cast, &runs.snapshots[index]);
        placement.mechanism = Some(Mechanism::InvalidCast);
    } else if let Some(event) = lost_operation(runs, &before, &after) {
        placement.blame(event, &runs.snapshots[index - 1]);
        if let Some(built_in) = called_built_in(event) {
            placement.operation = Some(built_in.to_owned());
        } else if runs.modules[index - 1].defines(&event.instruction.operation) {
            // The name of the user's function would tell findings with one cause apart.
            placement.operation = Some("call".to_owned());
        }
    }
    placement
}

/// Finds the operation that the pass has got wrong, among those that led to the right result. It
/// is one that the pass has removed or whose value is lost, and best both. Of several, it is the
/// last, since those before it may have been rewritten soundly.
fn lost_operation<'t>(runs: &Runs, before: &'t Trace, after: &Trace) -> Option<&'t Event> {
    let mut surplus: HashMap<&str, i64> = HashMap::new();
    for (trace, change) in [(before, 1), (after, -1)] {
        for event in &trace.events {
            *surplus.entry(&event.instruction.operation).or_default() += change;
        }
    }
    let slice = before.slice(runs.symptom.first_bytes());
    let is_removed = |event: &Event| surplus[event.instruction.operation.as_str()] > 0;

    let kept_values = after.scalars();
    let is_lost = |event: &Event| {
        let mut scalars = event.value.scalars().into_iter().flatten();
        scalars.any(|bits| !kept_values.contains(&bits))
    };
    let computes = |event: &Event| !MOVES.contains(&event.instruction.operation.as_str());
    let mut suspects = Vec::from_iter(slice.iter().map(|&index| &before.events[index]));
    suspects.retain(|event| is_removed(event) || (computes(event) && is_lost(event)));
    suspects
        .into_iter()
        .max_by_key(|event| (computes(event), is_removed(event), is_lost(event)))
}
