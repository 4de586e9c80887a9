//! The binary form.

use std::sync::OnceLock;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::OperandKind;
use rspirv::spirv::MAGIC_NUMBER;

use super::number::Number;
use super::operands::{Class, Context, ExtendedSet, Source, class_of, has_operand};
use super::{Code, Id, MAX_BOUND};
use crate::error::ReadError;

const HEADER_WORDS: usize = 5;

impl Code {
    pub fn from_binary(bytes: &[u8]) -> Result<Self, ReadError> {
        let words = to_words(bytes)?;
        let [_, version, _, bound, _] = words[..HEADER_WORDS]
            .try_into()
            .unwrap_or([0; HEADER_WORDS]);
        let [_, major, minor, _] = version.to_be_bytes();
        if major != 1 || minor > 6 {
            return Err(ReadError::unsupported(format!(
                "the module is SPIR-V {major}.{minor}; the reference reads 1.0 to 1.6"
            )));
        }
        if bound > MAX_BOUND {
            return Err(ReadError::unsupported(format!(
                "the module's ids run to {bound}; the limit is {MAX_BOUND}"
            )));
        }

        let statements = split(&words, bound)?;
        let mut context = Context::default();
        context.type_of.extend(
            statements
                .iter()
                .filter_map(|statement| statement.result.zip(statement.ty)),
        );
        let mut instructions = Vec::with_capacity(statements.len());
        for Statement {
            at,
            class,
            ty,
            result,
            mut rest,
        } in statements
        {
            let operands = context
                .read(class, ty, &mut rest)
                .map_err(|error| within(error, class, at))?;
            let instruction = Instruction {
                class,
                result_type: ty,
                result_id: result,
                operands,
            };
            context.observe(&instruction);
            instructions.push(instruction);
        }
        let binary = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Ok(Self {
            version: (major, minor),
            instructions,
            binary,
            spans: Vec::new(),
            names: OnceLock::new(),
        })
    }
}

fn to_words(bytes: &[u8]) -> Result<Vec<u32>, ReadError> {
    let (words, rest) = bytes.as_chunks::<4>();
    let decode = match words.first() {
        Some(&first) if first == MAGIC_NUMBER.to_le_bytes() => u32::from_le_bytes,
        Some(&first) if first == MAGIC_NUMBER.to_be_bytes() => u32::from_be_bytes,
        _ if bytes.is_empty() => {
            return Err(ReadError::malformed(
                "the file is empty; did the translator fail?",
            ));
        }
        _ => {
            return Err(ReadError::malformed(
                "this is no SPIR-V binary, which starts with the number 0x07230203; \
                 assembly text belongs in a .spvasm file, and LLVM bitcode in a .bc file",
            ));
        }
    };
    if words.len() < HEADER_WORDS || !rest.is_empty() {
        return Err(ReadError::malformed(format!(
            "the module is cut short or damaged: {} bytes are no header followed by whole words; copy it again, as binary",
            bytes.len()
        )));
    }
    Ok(words.iter().map(|&word| decode(word)).collect())
}

struct Statement<'a> {
    /// In words from the start of the module.
    at: usize,
    class: Class,
    ty: Option<Id>,
    result: Option<Id>,
    rest: Words<'a>,
}

fn split(words: &[u32], bound: u32) -> Result<Vec<Statement<'_>>, ReadError> {
    let mut statements = Vec::new();
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        let (count, opcode) = ((first >> 16) as usize, first & 0xFFFF);
        let Some(rest) = words.get(at + 1..at + count) else {
            return Err(ReadError::malformed(format!(
                "the module is cut short or damaged: the instruction at byte {} claims {count} words, and {} remain",
                4 * at,
                words.len() - at
            )));
        };
        let class = class_of(opcode).ok_or_else(|| {
            ReadError::unsupported(format!(
                "opcode {opcode}, at byte {}, is not in the SPIR-V grammar that the reference knows",
                4 * at
            ))
        })?;
        let mut rest = Words { words: rest };
        let mut optional_id = |kind| {
            has_operand(class, kind)
                .then(|| rest.id())
                .transpose()
                .map_err(|error| within(error, class, at))
        };
        let (ty, result) = (
            optional_id(OperandKind::IdResultType)?,
            optional_id(OperandKind::IdResult)?,
        );
        if let Some(id) = result.filter(|&id| id == 0 || id >= bound) {
            let error = ReadError::malformed(format!(
                "its result id {id} is not between 1 and the module's bound, {bound}"
            ));
            return Err(within(error, class, at));
        }
        statements.push(Statement {
            at,
            class,
            ty,
            result,
            rest,
        });
        at += count;
    }
    Ok(statements)
}

fn within(error: ReadError, class: Class, word: usize) -> ReadError {
    ReadError {
        message: format!("Op{} at byte {}: {}", class.opname, 4 * word, error.message),
        ..error
    }
}

struct Words<'a> {
    words: &'a [u32],
}

impl Words<'_> {
    fn word(&mut self) -> Result<u32, ReadError> {
        self.words
            .split_off_first()
            .copied()
            .ok_or_else(|| ReadError::malformed("it ends within an operand"))
    }
}

impl Source for Words<'_> {
    fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    fn id(&mut self) -> Result<Id, ReadError> {
        self.word()
    }

    fn string(&mut self) -> Result<String, ReadError> {
        let mut bytes = Vec::new();
        while bytes.last() != Some(&0) {
            bytes.extend(self.word()?.to_le_bytes());
        }
        Ok(
            String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
                .into_owned(),
        )
    }

    fn number(&mut self, ty: Number) -> Result<u64, ReadError> {
        let low = u64::from(self.word()?);
        let bits = if ty.bits() > 32 {
            low | u64::from(self.word()?) << 32
        } else {
            low
        };
        Ok(bits & u64::MAX >> (64 - ty.bits()))
    }

    fn enumerant(&mut self, _: OperandKind) -> Result<u32, ReadError> {
        self.word()
    }

    fn opcode(&mut self) -> Result<u32, ReadError> {
        self.word()
    }

    fn extended_opcode(&mut self, _: Option<ExtendedSet>) -> Result<u32, ReadError> {
        self.word()
    }

    fn unknown(&mut self) -> Result<Operand, ReadError> {
        self.word().map(Operand::LiteralBit32)
    }
}
