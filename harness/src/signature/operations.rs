//! The names that signatures give to instructions.
//!
//! Most names are the opcode or the OpenCL.std function in lower case. Instructions that a compiler
//! turns into one another share a name, and those that only move data have none. The names are
//! stored in baselines, so the tests pin their spellings.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::fmt;

use rspirv::spirv::StorageClass;

use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Types};

/// The name that signatures give to an instruction, or to a class of instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operation(Cow<'static, str>);

/// Beside a rarer operation, these only carry its wrong result to an output, so
/// signatures leave them out.
const COMMON_OPERATIONS: [Operation; 19] = [
    Operation::ADD,
    Operation::SUBTRACT,
    Operation::MULTIPLY,
    Operation::AND,
    Operation::OR,
    Operation::XOR,
    Operation::SHIFT_LEFT,
    Operation::SHIFT_RIGHT_LOGICAL,
    Operation::SHIFT_RIGHT_ARITHMETIC,
    Operation::COMPARE,
    Operation::SELECT,
    Operation::BRANCH,
    Operation::UNSIGNED_CONVERT,
    Operation::SIGNED_CONVERT,
    Operation::UNSIGNED_TO_FLOAT,
    Operation::SIGNED_TO_FLOAT,
    Operation::BITCAST,
    Operation::UNSIGNED_UPSAMPLE,
    Operation::SIGNED_UPSAMPLE,
];

impl Operation {
    /// The bug needs the most negative integer, which is the only one whose negation wraps.
    pub const MINIMUM: Self = Self::fixed("minimum");
    /// The kernel ran with another sub-group size than it requires, whatever else it does.
    pub const SUB_GROUP_SIZE: Self = Self::fixed("sub-group-size");
    /// Two opposite shifts whose results are joined.
    pub const FUNNEL_SHIFT: Self = Self::fixed("funnel-shift");

    pub const BRANCH: Self = Self::fixed("branch");
    pub const SWITCH: Self = Self::fixed("switch");
    pub const CALL: Self = Self::fixed("call");
    pub const VARIABLE: Self = Self::fixed("variable");
    pub const SELECT: Self = Self::fixed("select");
    pub const COMPARE: Self = Self::fixed("compare");
    pub const FLOAT_COMPARE: Self = Self::fixed("fcompare");
    pub const LOGICAL: Self = Self::fixed("logical");

    pub const ADD: Self = Self::fixed("iadd");
    pub const SUBTRACT: Self = Self::fixed("isub");
    pub const MULTIPLY: Self = Self::fixed("imul");
    pub const NEGATE: Self = Self::fixed("negate");
    pub const SIGNED_ABS: Self = Self::fixed("s_abs");
    pub const SIGNED_MUL_HI: Self = Self::fixed("s_mul_hi");
    pub const UNSIGNED_MUL_HI: Self = Self::fixed("u_mul_hi");

    pub const AND: Self = Self::fixed("bitwiseand");
    pub const OR: Self = Self::fixed("bitwiseor");
    pub const XOR: Self = Self::fixed("bitwisexor");
    pub const SHIFT_LEFT: Self = Self::fixed("shiftleftlogical");
    pub const SHIFT_RIGHT_LOGICAL: Self = Self::fixed("shiftrightlogical");
    pub const SHIFT_RIGHT_ARITHMETIC: Self = Self::fixed("shiftrightarithmetic");

    pub const BITCAST: Self = Self::fixed("bitcast");
    pub const SIGNED_CONVERT: Self = Self::fixed("sconvert");
    pub const UNSIGNED_CONVERT: Self = Self::fixed("uconvert");
    pub const SIGNED_TO_FLOAT: Self = Self::fixed("convertstof");
    pub const UNSIGNED_TO_FLOAT: Self = Self::fixed("convertutof");
    pub const SIGNED_UPSAMPLE: Self = Self::fixed("s_upsample");
    pub const UNSIGNED_UPSAMPLE: Self = Self::fixed("u_upsample");

    const fn fixed(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self(name.into())
    }

    pub fn is_common(&self) -> bool {
        COMMON_OPERATIONS.contains(self)
    }

    /// Names an instruction of the module whose definitions are `types`.
    pub fn in_module(ir: &Ir, types: &Types, instruction: &Instruction) -> Option<Self> {
        operation(ir, instruction, |id| is_all_zeros(types, id))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Names an instruction, unless it only moves data. `is_zero` tells which ids are the constant 0.
pub fn operation(
    ir: &Ir,
    instruction: &Instruction,
    is_zero: impl Fn(Id) -> bool,
) -> Option<Operation> {
    use Op::*;
    let opname = instruction.class.opname;
    Some(match instruction.op() {
        // Libraries build `mad_hi` and extended products from `mul_hi`.
        ExtInst => {
            let function = ir.library_call_name(instruction)?;
            Operation::new(function.replace("mad_hi", "mul_hi"))
        }
        UMulExtended => Operation::UNSIGNED_MUL_HI,
        SMulExtended => Operation::SIGNED_MUL_HI,

        SNegate => Operation::NEGATE,
        ISub if instruction.id_at(0).is_some_and(is_zero) => Operation::NEGATE,
        Not => Operation::XOR,
        IEqual | INotEqual | ULessThan | ULessThanEqual | UGreaterThan | UGreaterThanEqual
        | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual => Operation::COMPARE,
        _ if opname.starts_with("FOrd") || opname.starts_with("FUnord") => Operation::FLOAT_COMPARE,
        LogicalEqual | LogicalNotEqual | LogicalAnd | LogicalOr | LogicalNot => Operation::LOGICAL,
        BranchConditional | Phi => Operation::BRANCH,
        FunctionCall => Operation::CALL,
        ImageRead | ImageSampleExplicitLod => Operation::new("read_image"),
        ImageWrite => Operation::new("write_image"),
        Variable if instruction.operands[0] != StorageClass::Input.into() => Operation::VARIABLE,

        Function | FunctionParameter | Variable | Load | Store | Return | ReturnValue | Branch
        | Undef | Line | NoLine | CompositeExtract | CompositeInsert | CompositeConstruct
        | CopyObject | SampledImage | Image | LifetimeStart | LifetimeStop | ExtInstImport => {
            return None;
        }
        op if op.is_constant() || op.is_type() || instruction.is_access_chain() => return None,

        _ => Operation::new(opname.to_lowercase()),
    })
}

/// Returns the operations that lead to a kernel's effects.
///
/// If there are none, it returns every operation in the code. If there are none of those either, it
/// returns the kinds of the parameters.
pub fn operations(ir: &Ir) -> BTreeSet<Operation> {
    let types = Types::of(ir);
    let mut found = with_idioms(operations_behind_effects(ir, &types));
    if found.is_empty() {
        found = ir
            .code()
            .filter_map(|instruction| Operation::in_module(ir, &types, instruction))
            .collect();
    }
    if found.is_empty() {
        found = parameter_kinds(ir, &types);
    }
    found
}

/// Adds [`Operation::FUNNEL_SHIFT`] to a set that has both logical shifts and a way to join them.
pub fn with_idioms(mut found: BTreeSet<Operation>) -> BTreeSet<Operation> {
    let shifts = [Operation::SHIFT_LEFT, Operation::SHIFT_RIGHT_LOGICAL];
    // The shifted bits do not overlap, so `|`, `^` and `+` all do the same.
    let joins = [Operation::OR, Operation::XOR, Operation::ADD];

    let has_shifts = shifts.iter().all(|shift| found.contains(shift));
    let has_join = joins.iter().any(|join| found.contains(join));
    if has_shifts && has_join {
        found.insert(Operation::FUNNEL_SHIFT);
    }
    found
}

/// Walks back from calls, atomics and instructions without a result, through their operands.
fn operations_behind_effects(ir: &Ir, types: &Types) -> BTreeSet<Operation> {
    let has_effect = |instruction: &&Instruction| {
        instruction.id().is_none()
            || instruction.op() == Op::FunctionCall
            || instruction.is_atomic()
    };
    let mut pending: Vec<&Instruction> = ir.code().filter(has_effect).collect();
    let mut visited = HashSet::new();
    let mut found = BTreeSet::new();

    while let Some(instruction) = pending.pop() {
        if let Some(operation) = Operation::in_module(ir, types, instruction) {
            found.insert(operation);
        }
        for id in instruction.ids() {
            // Arithmetic that only computes a work-item's address says nothing about the bug.
            if visited.insert(id)
                && let Some(operand) = types.definition(id)
                && !operand.is_access_chain()
            {
                pending.push(operand);
            }
        }
    }
    found
}

/// Returns a name such as `pointer-parameter` for each kind of parameter in the module.
fn parameter_kinds(ir: &Ir, types: &Types) -> BTreeSet<Operation> {
    ir.parameters()
        .filter_map(|parameter| types.definition(parameter.ty()?))
        .map(|ty| {
            let kind = ty.class.opname["Type".len()..].to_lowercase();
            Operation::new(format!("{kind}-parameter"))
        })
        .collect()
}

/// Whether a value is the constant 0, or a composite constant of zeros.
fn is_all_zeros(types: &Types, id: Id) -> bool {
    let is_zero = |id| types.constant(id) == Some(0);
    match types.definition(id) {
        Some(composite) if composite.op() == Op::ConstantComposite => composite.ids().all(is_zero),
        _ => is_zero(id),
    }
}
