//! The syntax of each instruction, and of constant expressions.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::{MAX_DEPTH, Parser, global_name};
use crate::llvm::instruction::{
    Cast, Comparison, FloatOp, Instruction, IntegerOp, Op, Operand, Promises, Source,
};
use crate::llvm::names;
use crate::llvm::types::Type;
use crate::llvm::value::Value;
use crate::stop::Result;

/// Calls of functions whose names start so tell the compiler something, and compute nothing.
const HINTS: [&str; 4] = [
    "llvm.lifetime.",
    "llvm.experimental.noalias",
    "llvm.genx.GenISA.CatchAllDebugLine",
    "llvm.assume",
];

/// An instruction, but for where it stands.
struct Parsed {
    ty: Type,
    op: Op,
    operands: Vec<Operand>,
}

impl Parsed {
    fn without_operands(op: Op) -> Self {
        Self {
            ty: Type::Void,
            op,
            operands: Vec::new(),
        }
    }
}

impl<'t> Parser<'_, 't> {
    pub fn instruction(&mut self) -> Instruction {
        let mut result = None;
        let mut opcode = self.take().unwrap_or_default();
        if self.eat("=") {
            result = Some(opcode.to_owned());
            opcode = self.take().unwrap_or_default();
        }
        if opcode.ends_with("tail") && self.eat("call") {
            opcode = "call";
        }
        let parsed = self
            .statement(opcode)
            .unwrap_or(Parsed::without_operands(Op::Unreadable));
        Instruction {
            text: self.text.to_owned(),
            result,
            ..located_nowhere(opcode, parsed)
        }
    }

    pub(super) fn constant_expression(&mut self, opcode: &str) -> Result<Source> {
        let mut flags = Vec::new();
        while !self.eat("(") {
            flags.push(self.take()?);
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.fail();
        }
        let parsed = self.computation(opcode, &flags)?;
        self.depth -= 1;
        self.expect(")")?;
        Ok(Source::Expression(located_nowhere(opcode, parsed).into()))
    }

    fn statement(&mut self, opcode: &str) -> Result<Parsed> {
        match opcode {
            "unreachable" => Ok(Parsed::without_operands(Op::Unreachable)),
            "ret" if self.eat("void") => Ok(Parsed::without_operands(Op::Return)),
            "br" | "switch" => self.jump(),
            _ => {
                let flags = self.flags()?;
                match opcode {
                    "call" => self.call(),
                    "phi" => self.phi(),
                    _ => self.computation(opcode, &flags),
                }
            }
        }
    }

    fn label(&mut self) -> Result<String> {
        self.eat(",");
        self.eat("label");
        Ok(self.take()?.to_owned())
    }

    fn jump(&mut self) -> Result<Parsed> {
        let mut operands = Vec::new();
        if self.peek() != "label" {
            operands.push(self.typed_operand()?);
        }
        let mut labels = vec![self.label()?];
        if self.eat("[") {
            while !self.eat("]") {
                operands.push(self.typed_operand()?);
                labels.push(self.label()?);
            }
        } else if !operands.is_empty() {
            operands.push(Operand {
                ty: Type::Integer(1),
                source: Source::Constant(Value::Bits(0)),
            });
            labels.push(self.label()?);
        }
        Ok(Parsed {
            operands,
            ..Parsed::without_operands(Op::Jump(labels))
        })
    }

    fn call(&mut self) -> Result<Parsed> {
        let ty = self.ty()?;
        // With typed pointers, a callee whose parameters point to other types is cast first.
        let is_cast = self.peek() == "bitcast";
        while is_cast && !self.peek().starts_with('@') {
            self.take()?;
        }
        if !self.peek().starts_with('@') {
            return self.fail();
        }
        let callee = global_name(self.take()?);
        if is_cast {
            self.expect("to")?;
            self.list(")", Self::ty)?;
        }
        if HINTS.iter().any(|hint| callee.starts_with(hint)) {
            return Ok(Parsed::without_operands(Op::Nothing));
        }
        self.expect("(")?;
        let operands = self.list(")", Self::typed_operand)?;
        let op = Op::Call(callee);
        Ok(Parsed { ty, op, operands })
    }

    fn phi(&mut self) -> Result<Parsed> {
        let ty = self.ty()?;
        let mut operands = Vec::new();
        let mut labels = Vec::new();
        while self.eat("[") {
            operands.push(self.operand(&ty)?);
            labels.push(self.label()?);
            self.expect("]")?;
            self.eat(",");
        }
        let op = Op::Phi(labels);
        Ok(Parsed { ty, op, operands })
    }

    /// Reads an instruction that is a list of operands.
    fn computation(&mut self, opcode: &str, flags: &[&str]) -> Result<Parsed> {
        let mut named_type = Type::Void;
        if ["alloca", "load", "getelementptr"].contains(&opcode) {
            named_type = self.ty()?;
            self.eat(",");
        }
        let (operands, path) = self.operands_and_path()?;
        let promises = promises(flags);
        let type_of = |index: usize| match operands.get(index) {
            Some(operand) => Ok(operand.ty.clone()),
            None => self.fail(),
        };

        let (op, ty) = if let Some(op) = integer_op(opcode) {
            type_of(1)?;
            (Op::Integer(op, promises), type_of(0)?)
        } else if let Some(op) = float_op(opcode) {
            type_of(usize::from(op != FloatOp::Negate))?;
            (Op::Float(op), type_of(0)?)
        } else if let Some(cast) = cast(opcode) {
            type_of(0)?;
            self.expect("to")?;
            (Op::Cast(cast, promises), self.ty()?)
        } else {
            match opcode {
                "icmp" | "fcmp" => match flags.last().and_then(|name| comparison(name)) {
                    Some(comparison) => {
                        let ty = with_element(&type_of(1)?, Type::Integer(1));
                        (Op::Compare(comparison), ty)
                    }
                    None => return self.fail(),
                },
                "select" => (Op::Select, type_of(2)?),
                "freeze" => (Op::Freeze, type_of(0)?),
                "extractelement" => (
                    Op::ExtractElement,
                    type_of(1).and(type_of(0))?.scalar().clone(),
                ),
                "insertelement" => (Op::InsertElement, type_of(2).and(type_of(0))?),
                "shufflevector" => {
                    let element = type_of(0)?.scalar().clone();
                    (Op::ShuffleVector, with_element(&type_of(2)?, element))
                }
                "extractvalue" => match type_at(&type_of(0)?, &path) {
                    Some(ty) => (Op::ExtractValue(path), ty),
                    None => return self.fail(),
                },
                "insertvalue" => (Op::InsertValue(path), type_of(1).and(type_of(0))?),
                "alloca" => (Op::Alloca(named_type), Type::Pointer(0)),
                "load" => (Op::Load, type_of(0).and(Ok(named_type))?),
                "store" => (Op::Store, type_of(1).and(Ok(Type::Void))?),
                "getelementptr" => (Op::ElementPointer(named_type), type_of(0)?),
                "ret" => (Op::Return, Type::Void),
                _ => return self.fail(),
            }
        };
        Ok(Parsed { ty, op, operands })
    }

    /// Reads operands, and then the bare numbers that index an aggregate. An operand with no type
    /// has that of the one before it.
    fn operands_and_path(&mut self) -> Result<(Vec<Operand>, Vec<usize>)> {
        let mut operands: Vec<Operand> = Vec::new();
        let mut path = Vec::new();
        loop {
            let is_aggregate = |ty: &Type| matches!(ty, Type::Array(..) | Type::Struct { .. });
            if self.is_at_typed_operand() {
                operands.push(self.typed_operand()?);
            } else if operands.first().is_some_and(|it| is_aggregate(&it.ty)) && self.is_at_value()
            {
                path.push(self.number()?);
            } else if let [first] = &operands[..]
                && self.is_at_value()
            {
                operands.push(self.operand(&first.ty.clone())?);
            } else {
                break;
            }
            if !self.eat(",") {
                break;
            }
        }
        Ok((operands, path))
    }

    /// Tells the type `<2 x i32>` from the constant `<i32 1, i32 2>`.
    fn is_at_typed_operand(&self) -> bool {
        let is_vector_constant = self
            .rest
            .strip_prefix('<')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()));
        self.is_at_type() && !is_vector_constant
    }
}

fn located_nowhere(opcode: &str, Parsed { ty, op, operands }: Parsed) -> Instruction {
    let operation = match &op {
        Op::Call(callee) => names::without_types(callee),
        _ => opcode,
    };
    Instruction {
        text: String::new(),
        operation: operation.to_owned(),
        result: None,
        ty,
        op,
        operands,
        index: 0,
    }
}

/// Returns a vector of `element` that is as long as `shape`, or `element` itself for a scalar.
fn with_element(shape: &Type, element: Type) -> Type {
    match shape {
        Type::Vector(len, _) => Type::Vector(*len, element.into()),
        _ => element,
    }
}

fn type_at(mut ty: &Type, path: &[usize]) -> Option<Type> {
    for &index in path {
        (ty, _) = ty.part(index as i64)?;
    }
    Some(ty.clone())
}

/// Whether a word can start a constant expression.
pub fn is_opcode(word: &str) -> bool {
    integer_op(word).is_some()
        || cast(word).is_some()
        || ["getelementptr", "icmp", "select", "extractelement"].contains(&word)
}

fn promises(flags: &[&str]) -> Promises {
    Promises {
        no_signed_wrap: flags.contains(&"nsw"),
        no_unsigned_wrap: flags.contains(&"nuw"),
        is_exact: flags.contains(&"exact"),
        is_disjoint: flags.contains(&"disjoint"),
        is_not_negative: flags.contains(&"nneg"),
    }
}

fn integer_op(opcode: &str) -> Option<IntegerOp> {
    Some(match opcode {
        "add" => IntegerOp::Add,
        "sub" => IntegerOp::Subtract,
        "mul" => IntegerOp::Multiply,
        "udiv" => IntegerOp::UnsignedDivide,
        "sdiv" => IntegerOp::SignedDivide,
        "urem" => IntegerOp::UnsignedRemainder,
        "srem" => IntegerOp::SignedRemainder,
        "shl" => IntegerOp::ShiftLeft,
        "lshr" => IntegerOp::ShiftRight,
        "ashr" => IntegerOp::ShiftRightArithmetic,
        "and" => IntegerOp::And,
        "or" => IntegerOp::Or,
        "xor" => IntegerOp::Xor,
        _ => return None,
    })
}

fn float_op(opcode: &str) -> Option<FloatOp> {
    Some(match opcode {
        "fneg" => FloatOp::Negate,
        "fadd" => FloatOp::Add,
        "fsub" => FloatOp::Subtract,
        "fmul" => FloatOp::Multiply,
        "fdiv" => FloatOp::Divide,
        "frem" => FloatOp::Remainder,
        _ => return None,
    })
}

fn cast(opcode: &str) -> Option<Cast> {
    Some(match opcode {
        "trunc" | "zext" | "ptrtoint" | "inttoptr" => Cast::Resize,
        "sext" => Cast::SignExtend,
        "fptrunc" | "fpext" => Cast::FloatToFloat,
        "fptosi" => Cast::FloatToInteger { is_signed: true },
        "fptoui" => Cast::FloatToInteger { is_signed: false },
        "sitofp" => Cast::IntegerToFloat { is_signed: true },
        "uitofp" => Cast::IntegerToFloat { is_signed: false },
        "bitcast" => Cast::Bitcast,
        "addrspacecast" => Cast::AddressSpace,
        _ => return None,
    })
}

/// The `u` of a predicate means unsigned for integers, and true for a NaN for floats.
fn comparison(predicate: &str) -> Option<Comparison> {
    let relation = predicate.get(predicate.len().checked_sub(2)?..)?;
    let holds_for: &[Ordering] = match (predicate, relation) {
        ("ord" | "true", _) => &[Less, Equal, Greater],
        ("uno" | "false", _) => &[],
        (_, "eq") => &[Equal],
        (_, "ne") => &[Less, Greater],
        (_, "lt") => &[Less],
        (_, "le") => &[Less, Equal],
        (_, "gt") => &[Greater],
        (_, "ge") => &[Greater, Equal],
        _ => return None,
    };
    Some(Comparison {
        holds_for,
        holds_for_nan: predicate.starts_with('u') || predicate == "true",
        is_signed: predicate.starts_with('s'),
    })
}
