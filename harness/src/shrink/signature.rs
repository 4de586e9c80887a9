//! A short name for the cause of a finding: its verdict, and the operations that its reduced kernel is left with.
//!
//! It leaves out what reduction keeps by chance: types, constants, the launch, and the code that only moves data.

use std::collections::{BTreeSet, HashSet};

use rspirv::spirv::StorageClass;
use sha2::{Digest, Sha256};
use zediff_reference::Module;

use crate::ir::{Function, Id, Instruction, Ir, Op, Parts, Types};
use crate::verdict::{Ruling, Verdict};
use crate::words;

/// More are given as a digest.
const MAX_OPERATIONS: usize = 6;

/// `module` is missing where the front end failed.
pub fn signature(ruling: &Ruling, module: Option<&Module>) -> String {
    let cause = match module.map(|module| operations(&Ir::of(module))) {
        Some(operations) if operations.len() <= MAX_OPERATIONS => words::joined(operations, "+"),
        Some(operations) => digest(&words::joined(operations, "+")),
        None => digest(&ruling.symptom()),
    };
    let is_stray = ruling.verdict == Verdict::Diverged && ruling.mismatches.is_empty();
    format!("{}:{cause}", if is_stray { "stray-write" } else { ruling.verdict.name() })
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}

/// What the kernel does, in few words. Failing all else, what it takes or moves.
pub fn operations(ir: &Ir) -> BTreeSet<String> {
    let types = Types::of(ir);
    let code = || ir.functions.iter().flat_map(Function::instructions);
    // Arithmetic that only finds a work-item's place says nothing of the fault.
    let mut pending: Vec<&Instruction> = code()
        .filter(|found| {
            found.result_id.is_none() || found.op() == Op::FunctionCall || found.class.opname.starts_with("Atomic")
        })
        .collect();
    let (mut visited, mut found) = (HashSet::new(), BTreeSet::new());
    while let Some(instruction) = pending.pop() {
        found.extend(name(ir, &types, instruction));
        let operands = instruction.ids().filter(|&id| visited.insert(id)).filter_map(|id| types.definition(id));
        pending.extend(operands.filter(|operand| !operand.class.opname.ends_with("AccessChain")));
    }
    if found.is_empty() {
        found.extend(code().filter_map(|instruction| name(ir, &types, instruction)));
    }
    if found.is_empty() {
        let parameters = ir.functions.iter().flat_map(|function| &function.parameters);
        let kinds = parameters.filter_map(|parameter| types.definition(parameter.ty()));
        found.extend(kinds.map(|ty| format!("{}-parameter", ty.class.opname["Type".len()..].to_lowercase())));
    }
    found
}

fn name(ir: &Ir, types: &Types, instruction: &Instruction) -> Option<String> {
    operation(ir, instruction, |id| {
        let lanes = types
            .definition(id)
            .filter(|it| it.op() == Op::ConstantComposite)
            .map_or(vec![id], |it| it.ids().collect());
        lanes.into_iter().all(|lane| types.constant(lane) == Some(0))
    })
}

/// What a signature calls an instruction, unless it only moves data.
pub fn operation(ir: &Ir, instruction: &Instruction, is_zero: impl Fn(Id) -> bool) -> Option<String> {
    use Op::*;
    Some(match instruction.op() {
        ExtInst => format!("{:?}", ir.library_call(instruction)?),
        SNegate => "negate".into(),
        ISub if is_zero(instruction.id_at(0)) => "negate".into(),
        BranchConditional | Phi => "branch".into(),
        FunctionCall => "call".into(),
        Variable if instruction.operands[0] != StorageClass::Input.into() => "variable".into(),
        Function | FunctionParameter | Variable | Load | Store | Return | ReturnValue | Branch | Undef | Line
        | NoLine => return None,
        CompositeExtract | CompositeInsert | CompositeConstruct | CopyObject | LifetimeStart | LifetimeStop
        | ExtInstImport => return None,
        op if op.is_constant() || op.is_type() || instruction.class.opname.ends_with("AccessChain") => return None,
        _ => instruction.class.opname.to_lowercase(),
    })
}
