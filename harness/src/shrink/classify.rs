//! Builds the [`Signature`] and the [`Trigger`] of a finding from its assessment and its shrunk
//! kernel.
//!
//! A signature leaves out what shrinking keeps by chance: types, constants, the launch, and the
//! code that only moves data.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use zediff_reference::{Module, Outcome};

use super::kernel::Trace;
use crate::ir::{Instruction, InstructionExt, Ir, Scalar, Types};
use crate::oracle::Assessment;
use crate::signature::{Failure, Operation, Signature, Trigger, operations};
use crate::text;

/// A kernel with more operations than this is named by a digest of them.
const MAX_OPERATIONS: usize = 6;
const DIGEST_BYTES: usize = 6;

/// Gives a finding its signature.
///
/// `module` is `None` if the front end failed. `traced_run` is a traced run of the shrunk case on
/// the reference.
pub fn signature(
    assessment: &Assessment,
    module: Option<&Module>,
    traced_run: Option<&Outcome>,
) -> Signature {
    let verdict = assessment.verdict;
    if assessment.evidence.ignored_sub_group_size {
        return Signature::new(Failure::Verdict(verdict), [Operation::SUB_GROUP_SIZE]);
    }

    let failure = if assessment.is_stray_write() {
        Failure::StrayWrite
    } else {
        Failure::Verdict(verdict)
    };
    match module {
        Some(module) => Signature::new(failure, cause_in(module, traced_run)),
        None => Signature::new(failure, [digest(&assessment.symptom())]),
    }
}

/// Returns what a generated kernel must not have if it is not to fail like this shrunk one.
pub fn trigger(assessment: &Assessment, module: &Module) -> Option<Trigger> {
    let ir = Ir::of(module);
    let mut found = Vec::from_iter(operations(&ir));
    if assessment.evidence.ignored_sub_group_size {
        found = vec![Operation::SUB_GROUP_SIZE];
    }
    if found.len() > MAX_OPERATIONS {
        return None;
    }
    found.sort_by_key(Operation::is_common);

    let types = Types::of(&ir);
    let rarest = found.first()?;
    let is_rarest =
        |it: &&Instruction| Operation::in_module(&ir, &types, it).as_ref() == Some(rarest);
    let shape = ir
        .code()
        .find(is_rarest)
        .and_then(|it| types.result_shape(it));
    Some(Trigger {
        bits: shape.map(|shape| shape.scalar.bits()),
        operations: found,
    })
}

/// Returns the operations of a module that most likely cause its failure.
fn cause_in(module: &Module, traced_run: Option<&Outcome>) -> BTreeSet<Operation> {
    let ir = Ir::of(module);
    let found = operations(&ir);
    if found.len() > MAX_OPERATIONS {
        return [digest(&text::joined(found, "+"))].into();
    }
    if let Some(outcome) = traced_run
        && let Some(negation) = wrapping_negation(&ir, &Trace::new(module, outcome))
    {
        return [Operation::MINIMUM, negation].into();
    }
    without_common_operations(found)
}

/// Leaves out the common operations, if a rarer operation is present.
fn without_common_operations(found: BTreeSet<Operation>) -> BTreeSet<Operation> {
    // Float comparisons and logic do not count as rare, because a `select` beside them makes the
    // difference between a minimum and a mere comparison.
    let is_rare = |operation: &Operation| {
        !operation.is_common()
            && *operation != Operation::FLOAT_COMPARE
            && *operation != Operation::LOGICAL
    };
    if !found.iter().any(is_rare) {
        return found;
    }
    found
        .into_iter()
        .filter(|operation| !operation.is_common())
        .collect()
}

/// Finds a negation or an absolute value whose result is the most negative integer.
///
/// Shrinking has brought every other value towards 0, so such a value is part of the cause.
fn wrapping_negation(ir: &Ir, trace: &Trace) -> Option<Operation> {
    let types = Types::of(ir);
    ir.code()
        .find_map(|instruction| as_wrapping_negation(ir, &types, trace, instruction))
}

fn as_wrapping_negation(
    ir: &Ir,
    types: &Types,
    trace: &Trace,
    instruction: &Instruction,
) -> Option<Operation> {
    let Scalar::Int(width) = types.result_shape(instruction)?.scalar else {
        return None;
    };
    let lanes = trace.values.get(&instruction.id()?)?;
    let minimum = 1 << (width - 1);
    if !lanes.contains(&minimum) {
        return None;
    }

    let operation = Operation::in_module(ir, types, instruction)?;
    let is_minus_one = |id| types.constant(id) == Some(u64::MAX >> (64 - width));
    if operation == Operation::MULTIPLY && instruction.ids().any(is_minus_one) {
        Some(Operation::NEGATE)
    } else if operation == Operation::NEGATE || operation == Operation::SIGNED_ABS {
        Some(operation)
    } else {
        None
    }
}

/// Returns a short hash, to stand for a text that is too long for a signature.
fn digest(text: &str) -> Operation {
    Operation::new(hex::encode(&Sha256::digest(text)[..DIGEST_BYTES]))
}
