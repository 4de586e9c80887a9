//! A short name for the cause of a finding: its verdict, and the operations that its reduced kernel is left with.
//!
//! It leaves out what reduction keeps by chance: types, constants, the launch, and the code that only moves data.

use std::collections::{BTreeSet, HashSet};

use rspirv::spirv::StorageClass;
use sha2::{Digest, Sha256};
use zediff_reference::{Module, Outcome};

use super::kernel::Seen;

use crate::ir::{Function, Id, Instruction, Ir, Op, Parts, Scalar, Types};
use crate::oracle::Assessment;
use crate::text;
use crate::verdict::Verdict;

/// More are given as a digest.
const MAX_OPERATIONS: usize = 6;

/// In place of what reads it, where a fault needs the one integer whose negation wraps.
pub const MINIMUM: &str = "minimum";

/// For a kernel that was given another size of sub-group than it requires, whatever else it does.
pub const SUB_GROUP_SIZE: &str = "sub-group-size";
const FUNNEL_SHIFT: &str = "funnel-shift";

/// Beside a rarer operation, these are only the way in which its wrong result comes to show.
const EVERYDAY: [&str; 19] = [
    "iadd",
    "isub",
    "imul",
    "bitwiseand",
    "bitwiseor",
    "bitwisexor",
    "shiftleftlogical",
    "shiftrightlogical",
    "shiftrightarithmetic",
    "compare",
    "select",
    "branch",
    "uconvert",
    "sconvert",
    "convertutof",
    "convertstof",
    "bitcast",
    "u_upsample",
    "s_upsample",
];

/// `module` is missing where the front end failed. `observed` is a traced run of the reduced case.
pub fn signature(
    assessment: &Assessment,
    module: Option<&Module>,
    observed: Option<&Outcome>,
) -> crate::signature::Signature {
    signature_text(assessment, module, observed).into()
}

fn signature_text(
    assessment: &Assessment,
    module: Option<&Module>,
    observed: Option<&Outcome>,
) -> String {
    if assessment.evidence.ignored_sub_group_size {
        return format!("{}:{SUB_GROUP_SIZE}", assessment.verdict);
    }
    let operations = module.map(|module| {
        let ir = Ir::of(module);
        let (all, wrapping) = (
            operations(&ir),
            observed.and_then(|outcome| wrapping_negation(&ir, &Seen::new(module, outcome))),
        );
        wrapping
            .filter(|_| all.len() <= MAX_OPERATIONS)
            .map_or(all, |name| [MINIMUM.to_owned(), name].into())
    });
    let cause = match operations {
        Some(operations) if operations.len() <= MAX_OPERATIONS => {
            text::joined(telling(operations), "+")
        }
        Some(operations) => digest(&text::joined(operations, "+")),
        None => digest(&assessment.symptom()),
    };
    let is_stray = assessment.verdict == Verdict::Diverged && assessment.mismatches.is_empty();
    format!(
        "{}:{cause}",
        if is_stray {
            "stray-write"
        } else {
            assessment.verdict.name()
        }
    )
}

fn telling(mut operations: BTreeSet<String>) -> BTreeSet<String> {
    // Whether `select` stands beside them is the difference between a minimum and a mere comparison.
    let is_rare = |name: &String| {
        !EVERYDAY.contains(&name.as_str()) && name != "fcompare" && name != "logical"
    };
    if operations.iter().any(is_rare) {
        operations.retain(|name| !EVERYDAY.contains(&name.as_str()));
    }
    operations
}

/// Names two opposite shifts that are joined. Their bits do not overlap, so `|`, `^` and `+` all do the same.
pub fn with_idioms(mut found: BTreeSet<String>) -> BTreeSet<String> {
    let (shifts, joins) = (
        ["shiftleftlogical", "shiftrightlogical"],
        ["bitwiseor", "bitwisexor", "iadd"],
    );
    if shifts.iter().all(|name| found.contains(*name))
        && joins.iter().any(|name| found.contains(*name))
    {
        found.insert(FUNNEL_SHIFT.to_owned());
    }
    found
}

/// Shrinking has brought every other value towards 0, so one that is still the least of its type is part of the cause.
fn wrapping_negation(ir: &Ir, seen: &Seen) -> Option<String> {
    let types = Types::of(ir);
    ir.functions
        .iter()
        .flat_map(Function::instructions)
        .find_map(|instruction| {
            let Scalar::Int(bits) = types.shape(instruction.ty())?.scalar else {
                return None;
            };
            seen.values
                .get(&instruction.id())?
                .contains(&(1 << (bits - 1)))
                .then_some(())?;
            let is_minus_one = |id| types.constant(id) == Some(u64::MAX >> (64 - bits));
            match name(ir, &types, instruction)?.as_str() {
                "imul" if instruction.ids().any(is_minus_one) => Some("negate".to_owned()),
                name @ ("negate" | "s_abs") => Some(name.to_owned()),
                _ => None,
            }
        })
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
            found.result_id.is_none()
                || found.op() == Op::FunctionCall
                || found.class.opname.starts_with("Atomic")
        })
        .collect();
    let (mut visited, mut found) = (HashSet::new(), BTreeSet::new());
    while let Some(instruction) = pending.pop() {
        found.extend(name(ir, &types, instruction));
        let operands = instruction
            .ids()
            .filter(|&id| visited.insert(id))
            .filter_map(|id| types.definition(id));
        pending.extend(operands.filter(|operand| !operand.class.opname.ends_with("AccessChain")));
    }
    found = with_idioms(found);
    if found.is_empty() {
        found.extend(code().filter_map(|instruction| name(ir, &types, instruction)));
    }
    if found.is_empty() {
        let parameters = ir
            .functions
            .iter()
            .flat_map(|function| &function.parameters);
        let kinds = parameters.filter_map(|parameter| types.definition(parameter.ty()));
        found.extend(kinds.map(|ty| {
            format!(
                "{}-parameter",
                ty.class.opname["Type".len()..].to_lowercase()
            )
        }));
    }
    found
}

fn name(ir: &Ir, types: &Types, instruction: &Instruction) -> Option<String> {
    operation(ir, instruction, |id| {
        let lanes = types
            .definition(id)
            .filter(|it| it.op() == Op::ConstantComposite)
            .map_or(vec![id], |it| it.ids().collect());
        lanes
            .into_iter()
            .all(|lane| types.constant(lane) == Some(0))
    })
}

/// What a signature calls an instruction, unless it only moves data.
pub fn operation(
    ir: &Ir,
    instruction: &Instruction,
    is_zero: impl Fn(Id) -> bool,
) -> Option<String> {
    use Op::*;
    Some(match instruction.op() {
        // Libraries build `mad_hi` and extended products from `mul_hi`.
        ExtInst => format!("{:?}", ir.library_call(instruction)?).replace("mad_hi", "mul_hi"),
        UMulExtended => "u_mul_hi".into(),
        SMulExtended => "s_mul_hi".into(),
        SNegate => "negate".into(),
        ISub if is_zero(instruction.id_at(0)) => "negate".into(),
        BranchConditional | Phi => "branch".into(),
        Not => "bitwisexor".into(),
        IEqual | INotEqual | ULessThan | ULessThanEqual | UGreaterThan | UGreaterThanEqual => {
            "compare".into()
        }
        SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual => "compare".into(),
        _ if ["FOrd", "FUnord"]
            .iter()
            .any(|start| instruction.class.opname.starts_with(start)) =>
        {
            "fcompare".into()
        }
        LogicalEqual | LogicalNotEqual | LogicalAnd | LogicalOr | LogicalNot => "logical".into(),
        FunctionCall => "call".into(),
        Variable if instruction.operands[0] != StorageClass::Input.into() => "variable".into(),
        Function | FunctionParameter | Variable | Load | Store | Return | ReturnValue | Branch
        | Undef | Line | NoLine => return None,
        CompositeExtract | CompositeInsert | CompositeConstruct | CopyObject | LifetimeStart
        | LifetimeStop | ExtInstImport => return None,
        op if op.is_constant()
            || op.is_type()
            || instruction.class.opname.ends_with("AccessChain") =>
        {
            return None;
        }
        _ => instruction.class.opname.to_lowercase(),
    })
}
