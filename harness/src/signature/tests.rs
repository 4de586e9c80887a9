//! Pins the spellings in signatures, which baselines store.
//!
//! Most come from rspirv's names for opcodes and library functions, so an upgrade could change
//! them. The tables hold every instruction that the first generator can put in a function, and a
//! snapshot in `generate/` has the further names of the second.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rspirv::spirv::{OpenclStd100Op, StorageClass};

use super::{Failure, Operation, Signature, operation, with_idioms};
use crate::ir::{Ir, OPENCL_STD, Op, Operand, refs, statement};
use crate::verdict::Verdict;

/// Each name, with the opcodes that get it.
const OPCODES: &[(&str, &[Op])] = {
    use Op::*;
    &[
        ("atomiciadd", &[AtomicIAdd]),
        ("atomicisub", &[AtomicISub]),
        ("atomicor", &[AtomicOr]),
        ("atomicsmin", &[AtomicSMin]),
        ("atomicumax", &[AtomicUMax]),
        ("atomicxor", &[AtomicXor]),
        ("bitcast", &[Bitcast]),
        ("bitwiseand", &[BitwiseAnd]),
        ("bitwiseor", &[BitwiseOr]),
        ("bitwisexor", &[BitwiseXor, Not]),
        ("branch", &[BranchConditional, Phi]),
        ("call", &[FunctionCall]),
        ("compare", &[IEqual, INotEqual]),
        ("compare", &[SGreaterThan, SGreaterThanEqual, SLessThan]),
        ("compare", &[UGreaterThan, ULessThan, ULessThanEqual]),
        ("controlbarrier", &[ControlBarrier]),
        ("convertftos", &[ConvertFToS]),
        ("convertftou", &[ConvertFToU]),
        ("convertstof", &[ConvertSToF]),
        ("convertutof", &[ConvertUToF]),
        ("fadd", &[FAdd]),
        ("fcompare", &[FOrdEqual, FOrdNotEqual]),
        ("fcompare", &[FOrdGreaterThanEqual, FOrdLessThan]),
        ("fcompare", &[FUnordEqual, FUnordNotEqual]),
        ("fcompare", &[FUnordGreaterThan, FUnordLessThan]),
        ("fdiv", &[FDiv]),
        ("fmul", &[FMul]),
        ("fnegate", &[FNegate]),
        ("fsub", &[FSub]),
        ("groupbroadcast", &[GroupBroadcast]),
        ("groupiadd", &[GroupIAdd]),
        ("groupsmax", &[GroupSMax]),
        ("groupsmin", &[GroupSMin]),
        ("groupumax", &[GroupUMax]),
        ("groupumin", &[GroupUMin]),
        ("iadd", &[IAdd]),
        ("iaddcarry", &[IAddCarry]),
        ("imul", &[IMul]),
        ("isfinite", &[IsFinite]),
        ("isinf", &[IsInf]),
        ("isnan", &[IsNan]),
        ("isnormal", &[IsNormal]),
        ("isub", &[ISub]),
        ("isubborrow", &[ISubBorrow]),
        ("logical", &[LogicalAnd, LogicalOr]),
        ("logical", &[LogicalEqual, LogicalNotEqual]),
        ("negate", &[SNegate]),
        ("ordered", &[Ordered]),
        ("s_mul_hi", &[SMulExtended]),
        ("satconvertstou", &[SatConvertSToU]),
        ("satconvertutos", &[SatConvertUToS]),
        ("sconvert", &[SConvert]),
        ("sdiv", &[SDiv]),
        ("select", &[Select]),
        ("shiftleftlogical", &[ShiftLeftLogical]),
        ("shiftrightarithmetic", &[ShiftRightArithmetic]),
        ("shiftrightlogical", &[ShiftRightLogical]),
        ("smod", &[SMod]),
        ("srem", &[SRem]),
        ("switch", &[Switch]),
        ("u_mul_hi", &[UMulExtended]),
        ("uconvert", &[UConvert]),
        ("udiv", &[UDiv]),
        ("umod", &[UMod]),
        ("unordered", &[Unordered]),
        ("variable", &[Variable]),
        ("vectorextractdynamic", &[VectorExtractDynamic]),
        ("vectorinsertdynamic", &[VectorInsertDynamic]),
        ("vectorshuffle", &[VectorShuffle]),
    ]
};

/// The opcodes that only move data.
const UNNAMED_OPCODES: &[Op] = &[
    Op::Branch,
    Op::CompositeConstruct,
    Op::CompositeExtract,
    Op::CompositeInsert,
    Op::Function,
    Op::FunctionParameter,
    Op::InBoundsPtrAccessChain,
    Op::Load,
    Op::Return,
    Op::ReturnValue,
    Op::Store,
];

/// Each name, with the functions of OpenCL.std that get it.
const LIBRARY_CALLS: &[(&str, &[OpenclStd100Op])] = {
    use OpenclStd100Op::*;
    &[
        ("bitselect", &[bitselect]),
        ("ceil", &[ceil]),
        ("clz", &[clz]),
        ("ctz", &[ctz]),
        ("exp2", &[exp2]),
        ("fabs", &[fabs]),
        ("fdim", &[fdim]),
        ("floor", &[floor]),
        ("fma", &[fma]),
        ("fmax", &[fmax]),
        ("fmin", &[fmin]),
        ("fmod", &[fmod]),
        ("log2", &[log2]),
        ("logb", &[logb]),
        ("maxmag", &[maxmag]),
        ("popcount", &[popcount]),
        ("rint", &[rint]),
        ("rotate", &[rotate]),
        ("round", &[round]),
        ("rsqrt", &[rsqrt]),
        ("s_abs", &[s_abs]),
        ("s_abs_diff", &[s_abs_diff]),
        ("s_add_sat", &[s_add_sat]),
        ("s_clamp", &[s_clamp]),
        ("s_hadd", &[s_hadd]),
        ("s_mad24", &[s_mad24]),
        ("s_mad_sat", &[s_mad_sat]),
        ("s_max", &[s_max]),
        ("s_min", &[s_min]),
        ("s_mul24", &[s_mul24]),
        ("s_mul_hi", &[s_mul_hi, s_mad_hi]),
        ("s_rhadd", &[s_rhadd]),
        ("s_sub_sat", &[s_sub_sat]),
        ("s_upsample", &[s_upsample]),
        ("select", &[select]),
        ("shuffle", &[shuffle]),
        ("shuffle2", &[shuffle2]),
        ("sign", &[sign]),
        ("sqrt", &[sqrt]),
        ("trunc", &[trunc]),
        ("u_abs_diff", &[u_abs_diff]),
        ("u_add_sat", &[u_add_sat]),
        ("u_clamp", &[u_clamp]),
        ("u_hadd", &[u_hadd]),
        ("u_mad24", &[u_mad24]),
        ("u_mad_sat", &[u_mad_sat]),
        ("u_max", &[u_max]),
        ("u_min", &[u_min]),
        ("u_mul24", &[u_mul24]),
        ("u_mul_hi", &[u_mul_hi, u_mad_hi]),
        ("u_rhadd", &[u_rhadd]),
        ("u_sub_sat", &[u_sub_sat]),
        ("u_upsample", &[u_upsample]),
    ]
};

/// Whether the tables have this opcode, or this library function if the instruction calls one.
pub fn is_pinned(op: Op, function: Option<OpenclStd100Op>) -> bool {
    match function {
        Some(function) => LIBRARY_CALLS.iter().any(|(_, all)| all.contains(&function)),
        None => UNNAMED_OPCODES.contains(&op) || OPCODES.iter().any(|(_, all)| all.contains(&op)),
    }
}

fn empty_module() -> Ir {
    Ir::new(0x1_0000)
}

fn name_of_opcode(op: Op) -> Option<Operation> {
    // Only a variable's name depends on this operand.
    let instruction = statement(op, vec![StorageClass::Function.into()]);
    operation(&empty_module(), &instruction, |_| false)
}

#[test]
fn opcodes_keep_their_names() {
    for &(name, opcodes) in OPCODES {
        for &op in opcodes {
            assert_eq!(name_of_opcode(op), Some(Operation::new(name)), "{op:?}");
        }
    }
    for &op in UNNAMED_OPCODES {
        assert_eq!(name_of_opcode(op), None, "{op:?}");
    }
}

#[test]
fn library_calls_keep_their_names() {
    let mut ir = empty_module();
    let library = ir.declare(Op::ExtInstImport, None, vec![OPENCL_STD.into()]);
    for &(name, functions) in LIBRARY_CALLS {
        for &function in functions {
            let mut operands = refs([library]);
            operands.push(Operand::LiteralExtInstInteger(function as u32));
            let found = operation(&ir, &statement(Op::ExtInst, operands), |_| false);
            assert_eq!(found, Some(Operation::new(name)), "{function:?}");
        }
    }
}

#[test]
fn a_subtraction_from_zero_is_a_negation() {
    let mut ir = empty_module();
    let zero = ir.fresh_id();
    let subtraction = statement(Op::ISub, refs([zero, ir.fresh_id()]));
    let found = operation(&ir, &subtraction, |id| id == zero);
    assert_eq!(found, Some(Operation::NEGATE));
}

#[test]
fn names_that_belong_to_no_instruction_keep_their_spellings() {
    let shifts = [
        Operation::SHIFT_LEFT,
        Operation::SHIFT_RIGHT_LOGICAL,
        Operation::OR,
    ];
    let funnel = Signature::new(Failure::StrayWrite, with_idioms(shifts.into()));
    assert_eq!(
        funnel.to_string(),
        "stray-write:bitwiseor+funnel-shift+shiftleftlogical+shiftrightlogical"
    );

    let diverged = Failure::Verdict(Verdict::Diverged);
    let others = Signature::new(diverged, [Operation::MINIMUM, Operation::SUB_GROUP_SIZE]);
    assert_eq!(others.to_string(), "diverged:minimum+sub-group-size");
}

#[test]
fn a_signature_without_operations_ends_at_its_colon() {
    let signature = Signature::new(Failure::Verdict(Verdict::Crashed), []);
    assert_eq!(signature.to_string(), "crashed:");
    assert_eq!(Signature::from("crashed:".to_owned()), signature);
}

/// Any characters, with separators and known names made likely.
fn any_text() -> impl Strategy<Value = String> {
    let known = vec![":", "+", "diverged", "stray-write", "iadd", " "];
    let piece = prop_oneof![
        3 => prop::sample::select(known).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_reads_back_as_it_was_written(text in any_text()) {
        let json = serde_json::to_string(&text).unwrap();
        let signature: Signature = serde_json::from_str(&json).unwrap();
        prop_assert_eq!(signature.to_string(), text);
        prop_assert_eq!(serde_json::to_string(&signature).unwrap(), json);
    }
}
