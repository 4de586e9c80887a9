//! The instructions of LLVM IR, as the parser makes them.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::rc::Rc;

use super::types::Type;
use super::value::Value;

pub struct Function {
    pub parameters: Vec<Parameter>,
    /// The instructions of all the blocks, in order.
    pub code: Vec<Rc<Instruction>>,
    /// The index of each block's first instruction, by its label.
    pub blocks: HashMap<String, usize>,
}

pub struct Parameter {
    pub name: String,
    pub ty: Type,
    /// What it points to, if it is `byval`.
    pub copied_type: Option<Type>,
}

pub struct Instruction {
    /// The line of the dump, without its metadata.
    pub text: String,
    /// The opcode, or the called function without the types in its name.
    pub operation: String,
    /// The name of the result.
    pub result: Option<String>,
    pub ty: Type,
    pub op: Op,
    pub operands: Vec<Operand>,
    /// The index among the instructions of its function.
    pub index: usize,
}

impl Instruction {
    /// Whether it converts between a vector and a scalar, which only `bitcast` may do. A release
    /// build of IGC does not verify its IR, so it goes on with such code.
    pub fn is_invalid_cast(&self) -> bool {
        matches!(self.op, Op::Cast(cast, _) if cast != Cast::Bitcast)
            && self.operands[0].ty.parts().is_some() != self.ty.parts().is_some()
    }
}

pub enum Op {
    Integer(IntegerOp, Promises),
    Float(FloatOp),
    Compare(Comparison),
    Cast(Cast, Promises),
    Select,
    Freeze,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue(Vec<usize>),
    InsertValue(Vec<usize>),
    Alloca(Type),
    Load,
    Store,
    /// `getelementptr`, with the type that its base points to.
    ElementPointer(Type),
    /// The label of the block that each operand comes from.
    Phi(Vec<String>),
    /// A call of the function with this name.
    Call(String),
    /// `br` or `switch`. The first label is the default. Each of the others is taken if the first
    /// operand equals the operand with the same index.
    Jump(Vec<String>),
    Return,
    Unreachable,
    /// An instruction that has no effect on a run.
    Nothing,
    /// An instruction that could not be read, which matters only if it is reached.
    Unreadable,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IntegerOp {
    Add,
    Subtract,
    Multiply,
    UnsignedDivide,
    SignedDivide,
    UnsignedRemainder,
    SignedRemainder,
    ShiftLeft,
    ShiftRight,
    ShiftRightArithmetic,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FloatOp {
    Negate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cast {
    /// `trunc`, `zext`, `ptrtoint` and `inttoptr`.
    Resize,
    SignExtend,
    FloatToFloat,
    FloatToInteger {
        is_signed: bool,
    },
    IntegerToFloat {
        is_signed: bool,
    },
    Bitcast,
    AddressSpace,
}

/// The flags of an instruction that make its result poison if they do not hold.
#[derive(Clone, Copy, Default)]
pub struct Promises {
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
    pub is_exact: bool,
    pub is_disjoint: bool,
    pub is_not_negative: bool,
}

/// The predicate of an `icmp` or an `fcmp`.
#[derive(Clone, Copy)]
pub struct Comparison {
    /// The orders of the operands for which it holds.
    pub holds_for: &'static [Ordering],
    pub holds_for_nan: bool,
    pub is_signed: bool,
}

pub struct Operand {
    pub ty: Type,
    pub source: Source,
}

pub enum Source {
    Local(String),
    Global(String),
    Constant(Value),
    Undef,
    Poison,
    Parts(Vec<Operand>),
    Expression(Box<Instruction>),
}

/// A variable at the level of the module.
pub struct Variable {
    pub address_space: u32,
    pub ty: Type,
    /// This is `None` if the variable is external.
    pub initializer: Option<Operand>,
}

impl Function {
    /// Whether some instruction has the value with this name as an operand.
    pub fn uses(&self, name: &str) -> bool {
        let mut operands = self.code.iter().flat_map(|it| &it.operands);
        operands.any(|operand| matches!(&operand.source, Source::Local(used) if used == name))
    }
}
