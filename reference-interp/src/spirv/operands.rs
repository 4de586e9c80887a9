//! The walk over an instruction's grammar that reads its operands, from words or from text.

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::{self, ExtInstOp, LogicalOperand, OperandKind as Kind, OperandQuantifier};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::grammar::{Class, ExtendedSet, class_of};
use super::number::NumberType;
use super::{Id, Operands, enumerants};
use crate::error::ReadError;

/// The unread part of one instruction. Each method but `is_empty` consumes one operand.
pub(super) trait OperandSource {
    fn is_empty(&self) -> bool;
    fn id(&mut self) -> Result<Id, ReadError>;
    fn string(&mut self) -> Result<String, ReadError>;
    fn number(&mut self, ty: NumberType) -> Result<u64, ReadError>;
    fn enumerant(&mut self, kind: Kind) -> Result<u32, ReadError>;
    /// Reads the operation of an OpSpecConstantOp.
    fn opcode(&mut self) -> Result<u32, ReadError>;
    /// Reads the operation of an OpExtInst. `set` is `None` if the grammar does not know the set.
    fn extended_opcode(&mut self, set: Option<ExtendedSet>) -> Result<u32, ReadError>;
    /// Reads an operand that the grammar does not describe.
    fn unknown(&mut self) -> Result<Operand, ReadError>;
}

/// What other instructions say about how an instruction's operands are encoded.
#[derive(Default)]
pub(super) struct Context {
    /// The type of each value.
    types: FxHashMap<Id, Id>,
    number_types: FxHashMap<Id, NumberType>,
    /// The name of each imported set of extended instructions.
    set_names: FxHashMap<Id, String>,
}

impl Context {
    /// Records the type of an instruction's result. This must be done for the whole module before
    /// any operands are read, because a switch may come before its selector.
    pub fn record_type(&mut self, result_id: Option<Id>, result_type: Option<Id>) {
        if let (Some(id), Some(ty)) = (result_id, result_type) {
            self.types.insert(id, ty);
        }
    }

    /// Records an instruction if it declares a numeric type or imports an extended set.
    pub fn record_declaration(&mut self, instruction: &Instruction) {
        let Some(id) = instruction.result_id else {
            return;
        };
        let operands = &instruction.operands;
        let bits = operands.literal(0).unwrap_or(0) as u32;
        match instruction.class.opcode {
            Op::TypeInt => {
                self.number_types.insert(id, NumberType::Int(bits));
            }
            // A second operand is the float's encoding.
            Op::TypeFloat if operands.len() > 1 => {
                self.number_types.insert(id, NumberType::BFloat16);
            }
            Op::TypeFloat => {
                self.number_types.insert(id, NumberType::Float(bits));
            }
            Op::ExtInstImport => {
                let name = operands.text(0).unwrap_or("");
                self.set_names.insert(id, name.to_owned());
            }
            _ => {}
        }
    }

    /// Returns how literals of the type `ty` are encoded, if it is an integer or a float.
    pub fn number_type(&self, ty: Option<Id>) -> Option<NumberType> {
        self.number_types.get(&ty?).copied()
    }

    /// Returns the grammar of the set that the OpExtInstImport `id` imports.
    pub fn extended_set(&self, id: Option<Id>) -> Option<ExtendedSet> {
        grammar::ext_inst_table(self.set_names.get(&id?)?)
    }

    /// Reads the operands that follow the result type and the result id.
    pub fn read_operands(
        &self,
        class: Class,
        result_type: Option<Id>,
        source: &mut impl OperandSource,
    ) -> Result<Vec<Operand>, ReadError> {
        let mut walk = Walk {
            context: self,
            result_type,
            expected: expected_operands(class),
            operands: Vec::new(),
            is_lenient: false,
        };
        while let Some(next) = walk.expected.pop() {
            if source.is_empty() {
                if next.quantifier == OperandQuantifier::One && !walk.is_lenient {
                    let message = format!("an operand is missing: {}", describe(next.kind));
                    return Err(ReadError::malformed(message));
                }
                continue;
            }
            if next.quantifier == OperandQuantifier::ZeroOrMore {
                walk.expected.push(next.clone());
            }
            let operand = walk.read_operand(next.kind, source)?;
            walk.operands.push(operand);
        }

        while !source.is_empty() {
            if !walk.is_lenient {
                return Err(ReadError::malformed("it has too many operands"));
            }
            walk.operands.push(source.unknown()?);
        }
        Ok(walk.operands)
    }

    /// Reads a literal whose width is that of the type `ty`.
    fn read_literal(
        &self,
        source: &mut impl OperandSource,
        ty: Option<Id>,
    ) -> Result<Operand, ReadError> {
        let Some(ty) = self.number_type(ty) else {
            return Err(ReadError::malformed(
                "its literal has no integer or float type",
            ));
        };
        match ty.bits() {
            1..=32 => Ok(Operand::LiteralBit32(source.number(ty)? as u32)),
            33..=64 => Ok(Operand::LiteralBit64(source.number(ty)?)),
            bits => Err(ReadError::unsupported(format!(
                "the reference does not read literals of {bits} bits"
            ))),
        }
    }
}

/// The state of reading one instruction's operands.
struct Walk<'a> {
    context: &'a Context,
    result_type: Option<Id>,
    /// A stack of the operands still to be read, with the next on top.
    expected: Vec<LogicalOperand>,
    /// The operands read so far.
    operands: Vec<Operand>,
    /// Whether operands may be missing or in excess. This is set where the grammar cannot be relied
    /// on: after an unknown enumerant, and in debug information, which is often malformed.
    is_lenient: bool,
}

impl Walk<'_> {
    /// Reads one operand, and adds to `expected` the operands that it brings with it.
    fn read_operand(
        &mut self,
        kind: Kind,
        source: &mut impl OperandSource,
    ) -> Result<Operand, ReadError> {
        Ok(match kind {
            Kind::IdRef => Operand::IdRef(source.id()?),
            Kind::IdScope => Operand::IdScope(source.id()?),
            Kind::IdMemorySemantics => Operand::IdMemorySemantics(source.id()?),
            Kind::LiteralString => Operand::LiteralString(source.string()?),
            Kind::LiteralInteger => {
                Operand::LiteralBit32(source.number(NumberType::Int(32))? as u32)
            }
            Kind::LiteralFloat => {
                Operand::LiteralBit32(source.number(NumberType::Float(32))? as u32)
            }
            Kind::LiteralContextDependentNumber => {
                self.context.read_literal(source, self.result_type)?
            }
            Kind::PairIdRefIdRef => {
                self.expect_one(Kind::IdRef);
                Operand::IdRef(source.id()?)
            }
            Kind::PairIdRefLiteralInteger => {
                self.expect_one(Kind::LiteralInteger);
                Operand::IdRef(source.id()?)
            }
            Kind::PairLiteralIntegerIdRef => {
                // The literal of a switch's case has the type of the selector.
                let selector = self.operands.id(0);
                let ty = selector.and_then(|id| self.context.types.get(&id).copied());
                self.expect_one(Kind::IdRef);
                self.context.read_literal(source, ty)?
            }
            Kind::LiteralSpecConstantOpInteger => {
                let opcode = source.opcode()?;
                let class = class_of(opcode)
                    .filter(|class| class.opcode != Op::SpecConstantOp)
                    .ok_or_else(|| ReadError::malformed(format!("{opcode} is not an operation")))?;
                self.expected = expected_operands(class);
                Operand::LiteralSpecConstantOpInteger(class.opcode)
            }
            Kind::LiteralExtInstInteger => {
                let set = self.context.extended_set(self.operands.id(0));
                let number = source.extended_opcode(set)?;
                self.expected.clear();
                self.is_lenient = true;
                if let Some(class) = set.and_then(|set| set.lookup_opcode(number)) {
                    self.expected.extend(class.operands.iter().rev().cloned());
                    self.is_lenient = !matches!(class.opcode, ExtInstOp::OpenclStd100(_));
                }
                Operand::LiteralExtInstInteger(number)
            }
            _ => {
                let word = source.enumerant(kind)?;
                let parameters = enumerant_parameters(kind, word);
                self.expected.extend(parameters.into_iter().rev());
                let operand = enumerants::from_word(kind, word);
                self.is_lenient |= operand.is_none();
                operand.unwrap_or(Operand::LiteralBit32(word))
            }
        })
    }

    fn expect_one(&mut self, kind: Kind) {
        self.expected.push(LogicalOperand {
            kind,
            quantifier: OperandQuantifier::One,
        });
    }
}

/// Returns the operands after the result type and the result id, as a stack with the first on top.
fn expected_operands(class: Class) -> Vec<LogicalOperand> {
    let is_result = |kind| matches!(kind, Kind::IdResultType | Kind::IdResult);
    class
        .operands
        .iter()
        .rev()
        .filter(|operand| !is_result(operand.kind))
        .cloned()
        .collect()
}

/// Returns the operands that an enumerant brings with it. Those of a mask come in the order of its
/// bits.
fn enumerant_parameters(kind: Kind, word: u32) -> Vec<LogicalOperand> {
    let parameters_of = |word| match enumerants::from_word(kind, word) {
        Some(operand) => operand.additional_operands(),
        None => Vec::new(),
    };
    if !enumerants::is_mask(kind) {
        return parameters_of(word);
    }
    let flags = (0..u32::BITS).map(|bit| 1 << bit);
    flags
        .filter(|flag| word & flag != 0)
        .flat_map(parameters_of)
        .collect()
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
