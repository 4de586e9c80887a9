//! The walk over an instruction's grammar that reads its operands, from words or from text.

use std::sync::LazyLock;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::{
    self, ExtInstOp, INSTRUCTION_TABLE, InstructionTable, LogicalOperand, OperandKind as Kind,
    OperandQuantifier,
};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::number::Number;
use super::{Id, Operands, enumerants};
use crate::error::ReadError;

pub(super) type Class = &'static grammar::Instruction<'static>;
pub(super) type ExtendedSet = &'static InstructionTable<ExtInstOp>;

pub(super) fn class_of(opcode: u32) -> Option<Class> {
    static CLASSES: LazyLock<FxHashMap<u32, Class>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|class| (class.opcode as u32, class))
            .collect()
    });
    CLASSES.get(&opcode).copied()
}

pub(super) fn has_operand(class: Class, kind: Kind) -> bool {
    class
        .operands
        .iter()
        .take(2)
        .any(|operand| operand.kind == kind)
}

/// What remains of one instruction.
pub(super) trait Source {
    fn is_empty(&self) -> bool;
    fn id(&mut self) -> Result<Id, ReadError>;
    fn string(&mut self) -> Result<String, ReadError>;
    fn number(&mut self, ty: Number) -> Result<u64, ReadError>;
    fn enumerant(&mut self, kind: Kind) -> Result<u32, ReadError>;
    fn opcode(&mut self) -> Result<u32, ReadError>;
    fn extended_opcode(&mut self, set: Option<ExtendedSet>) -> Result<u32, ReadError>;
    /// An operand that the grammar does not describe.
    fn unknown(&mut self) -> Result<Operand, ReadError>;
}

/// What earlier instructions say about how later ones are written.
#[derive(Default)]
pub(super) struct Context {
    /// Filled ahead of time, since a switch may come before its selector.
    pub type_of: FxHashMap<Id, Id>,
    numbers: FxHashMap<Id, Number>,
    sets: FxHashMap<Id, String>,
}

impl Context {
    pub fn observe(&mut self, instruction: &Instruction) {
        let Some(id) = instruction.result_id else {
            return;
        };
        let bits = instruction.operands.literal(0).unwrap_or(0) as u32;
        match instruction.class.opcode {
            Op::TypeInt => drop(self.numbers.insert(id, Number::Int(bits))),
            Op::TypeFloat if instruction.operands.len() > 1 => {
                self.numbers.insert(id, Number::BFloat16);
            }
            Op::TypeFloat => drop(self.numbers.insert(id, Number::Float(bits))),
            Op::ExtInstImport => drop(
                self.sets
                    .insert(id, instruction.operands.text(0).unwrap_or("").to_owned()),
            ),
            _ => {}
        }
    }

    pub fn number(&self, ty: Option<Id>) -> Option<Number> {
        self.numbers.get(&ty?).copied()
    }

    pub fn set(&self, id: Option<Id>) -> Option<ExtendedSet> {
        grammar::ext_inst_table(self.sets.get(&id?)?)
    }

    fn literal(&self, source: &mut impl Source, ty: Option<Id>) -> Result<Operand, ReadError> {
        let ty = self
            .number(ty)
            .ok_or_else(|| ReadError::malformed("its literal has no integer or float type"))?;
        match ty.bits() {
            1..=32 => Ok(Operand::LiteralBit32(source.number(ty)? as u32)),
            33..=64 => Ok(Operand::LiteralBit64(source.number(ty)?)),
            bits => Err(ReadError::unsupported(format!(
                "the reference does not read literals of {bits} bits"
            ))),
        }
    }

    /// Reads the operands that follow the result type and the result id.
    pub fn read(
        &self,
        class: Class,
        ty: Option<Id>,
        source: &mut impl Source,
    ) -> Result<Vec<Operand>, ReadError> {
        let mut expected = without_results(class);
        let mut operands = Vec::new();
        // Set where the grammar cannot be relied on: unknown enumerants, and debug information, which is often malformed.
        let mut lenient = false;
        while let Some(next) = expected.pop() {
            if source.is_empty() {
                if next.quantifier == OperandQuantifier::One && !lenient {
                    return Err(ReadError::malformed(format!(
                        "an operand is missing: {}",
                        describe(next.kind)
                    )));
                }
                continue;
            }
            if next.quantifier == OperandQuantifier::ZeroOrMore {
                expected.push(next.clone());
            }
            let one = |kind| LogicalOperand {
                kind,
                quantifier: OperandQuantifier::One,
            };
            match next.kind {
                Kind::IdRef => operands.push(Operand::IdRef(source.id()?)),
                Kind::IdScope => operands.push(Operand::IdScope(source.id()?)),
                Kind::IdMemorySemantics => operands.push(Operand::IdMemorySemantics(source.id()?)),
                Kind::LiteralString => operands.push(Operand::LiteralString(source.string()?)),
                Kind::LiteralInteger => {
                    operands.push(Operand::LiteralBit32(source.number(Number::Int(32))? as u32))
                }
                Kind::LiteralFloat => operands.push(Operand::LiteralBit32(
                    source.number(Number::Float(32))? as u32,
                )),
                Kind::LiteralContextDependentNumber => operands.push(self.literal(source, ty)?),
                Kind::PairIdRefIdRef => expected.extend([one(Kind::IdRef), one(Kind::IdRef)]),
                Kind::PairIdRefLiteralInteger => {
                    expected.extend([one(Kind::LiteralInteger), one(Kind::IdRef)])
                }
                Kind::PairLiteralIntegerIdRef => {
                    let selector = operands.id(0).and_then(|id| self.type_of.get(&id).copied());
                    operands.push(self.literal(source, selector)?);
                    expected.push(one(Kind::IdRef));
                }
                Kind::LiteralSpecConstantOpInteger => {
                    let opcode = source.opcode()?;
                    let inner = class_of(opcode).filter(|inner| inner.opcode != Op::SpecConstantOp);
                    let inner = inner
                        .ok_or_else(|| ReadError::malformed(format!("{opcode} is no operation")))?;
                    operands.push(Operand::LiteralSpecConstantOpInteger(inner.opcode));
                    expected = without_results(inner);
                }
                Kind::LiteralExtInstInteger => {
                    let set = self.set(operands.id(0));
                    let number = source.extended_opcode(set)?;
                    let known = set.and_then(|set| set.lookup_opcode(number));
                    lenient = !matches!(
                        known.map(|known| known.opcode),
                        Some(ExtInstOp::OpenclStd100(_))
                    );
                    expected = known
                        .iter()
                        .flat_map(|known| known.operands)
                        .rev()
                        .cloned()
                        .collect();
                    operands.push(Operand::LiteralExtInstInteger(number));
                }
                kind => {
                    let word = source.enumerant(kind)?;
                    let operand = enumerants::from_word(kind, word);
                    lenient |= operand.is_none();
                    expected.extend(parameters(kind, word).into_iter().rev());
                    operands.push(operand.unwrap_or(Operand::LiteralBit32(word)));
                }
            }
        }
        while lenient && !source.is_empty() {
            operands.push(source.unknown()?);
        }
        if source.is_empty() {
            Ok(operands)
        } else {
            Err(ReadError::malformed("it has too many operands"))
        }
    }
}

/// Last first, ready to be popped.
fn without_results(class: Class) -> Vec<LogicalOperand> {
    let is_result = |kind| matches!(kind, Kind::IdResultType | Kind::IdResult);
    class
        .operands
        .iter()
        .rev()
        .filter(|operand| !is_result(operand.kind))
        .cloned()
        .collect()
}

/// The operands that an enumerant brings with it; those of a mask come in the order of its bits.
fn parameters(kind: Kind, word: u32) -> Vec<LogicalOperand> {
    let of = |word| {
        enumerants::from_word(kind, word)
            .map(|operand| operand.additional_operands())
            .unwrap_or_default()
    };
    if enumerants::is_mask(kind) {
        (0..32)
            .map(|bit| word & 1 << bit)
            .filter(|&flag| flag != 0)
            .flat_map(of)
            .collect()
    } else {
        of(word)
    }
}

fn describe(kind: Kind) -> String {
    match kind {
        Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => "an id".into(),
        Kind::LiteralString => "a string".into(),
        Kind::LiteralInteger | Kind::LiteralFloat | Kind::LiteralContextDependentNumber => {
            "a number".into()
        }
        Kind::LiteralExtInstInteger | Kind::LiteralSpecConstantOpInteger => {
            "the name of an operation".into()
        }
        kind => format!("a {kind:?}"),
    }
}
