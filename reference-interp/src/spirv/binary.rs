//! Reads the binary form.

use std::sync::OnceLock;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::OperandKind;
use rspirv::spirv::MAGIC_NUMBER;

use super::grammar::{Class, ExtendedSet, class_of, has_operand};
use super::number::NumberType;
use super::operands::{Context, OperandSource};
use super::{Code, Id, MAX_BOUND, MAX_MINOR_VERSION};
use crate::error::ReadError;
use crate::integer::all_ones;

const WORD_BYTES: usize = 4;
const HEADER_WORDS: usize = 5;
/// The index of the header's word that holds the version.
const VERSION_WORD: usize = 1;
/// The index of the header's word that holds the bound of ids.
const BOUND_WORD: usize = 3;

impl Code {
    pub fn from_binary(bytes: &[u8]) -> Result<Self, ReadError> {
        let words = to_words(bytes)?;
        let [_, major, minor, _] = words[VERSION_WORD].to_be_bytes();
        if major != 1 || minor > MAX_MINOR_VERSION {
            return Err(ReadError::unsupported(format!(
                "the module is SPIR-V {major}.{minor}; the reference reads 1.0 to 1.6"
            )));
        }
        let bound = words[BOUND_WORD];
        if bound > MAX_BOUND {
            return Err(ReadError::unsupported(format!(
                "the module's ids run to {bound}; the limit is {MAX_BOUND}"
            )));
        }

        let statements = split_statements(&words, bound)?;
        let mut context = Context::default();
        for statement in &statements {
            context.record_type(statement.result_id, statement.result_type);
        }

        let mut instructions = Vec::with_capacity(statements.len());
        for mut statement in statements {
            let class = statement.class;
            let operands = context
                .read_operands(class, statement.result_type, &mut statement.operands)
                .map_err(|error| in_instruction(error, class, statement.offset))?;
            let instruction = Instruction {
                class,
                result_type: statement.result_type,
                result_id: statement.result_id,
                operands,
            };
            context.record_declaration(&instruction);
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

/// Decodes the words, in the byte order of the magic number. There is at least a whole header.
fn to_words(bytes: &[u8]) -> Result<Vec<u32>, ReadError> {
    let (words, rest) = bytes.as_chunks::<WORD_BYTES>();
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
                "this is not a SPIR-V binary, which starts with the number 0x07230203; \
                 assembly text belongs in a .spvasm file, and LLVM bitcode in a .bc file",
            ));
        }
    };
    if words.len() < HEADER_WORDS || !rest.is_empty() {
        return Err(ReadError::malformed(format!(
            "the module is cut short or damaged: {} bytes are not a header followed by whole \
             words; copy it again, as binary",
            bytes.len()
        )));
    }
    Ok(words.iter().map(|&word| decode(word)).collect())
}

/// One instruction, whose operands have not been read yet.
struct Statement<'a> {
    /// The offset in bytes from the start of the module.
    offset: usize,
    class: Class,
    result_type: Option<Id>,
    result_id: Option<Id>,
    operands: Words<'a>,
}

fn split_statements(words: &[u32], bound: u32) -> Result<Vec<Statement<'_>>, ReadError> {
    let mut statements = Vec::new();
    let mut start = HEADER_WORDS;
    while let Some(first) = words.get(start) {
        let offset = WORD_BYTES * start;
        let word_count = (first >> 16) as usize;
        let opcode = first & 0xFFFF;
        let Some(rest) = words.get(start + 1..start + word_count) else {
            return Err(ReadError::malformed(format!(
                "the module is cut short or damaged: the instruction at byte {offset} \
                 claims {word_count} words, and {} remain",
                words.len() - start
            )));
        };
        let Some(class) = class_of(opcode) else {
            return Err(ReadError::unsupported(format!(
                "opcode {opcode}, at byte {offset}, is not in the SPIR-V grammar \
                 that the reference knows"
            )));
        };

        let statement = Statement::new(offset, class, Words { rest }, bound)
            .map_err(|error| in_instruction(error, class, offset))?;
        statements.push(statement);
        start += word_count;
    }
    Ok(statements)
}

impl<'a> Statement<'a> {
    /// Reads the result type and the result id from the `words` that follow the opcode.
    fn new(
        offset: usize,
        class: Class,
        mut words: Words<'a>,
        bound: u32,
    ) -> Result<Self, ReadError> {
        let mut result_type = None;
        if has_operand(class, OperandKind::IdResultType) {
            result_type = Some(words.id()?);
        }
        let mut result_id = None;
        if has_operand(class, OperandKind::IdResult) {
            let id = words.id()?;
            if id == 0 || id >= bound {
                return Err(ReadError::malformed(format!(
                    "its result id {id} is not between 1 and the module's bound, {bound}"
                )));
            }
            result_id = Some(id);
        }
        Ok(Self {
            offset,
            class,
            result_type,
            result_id,
            operands: words,
        })
    }
}

/// Prefixes an error with the instruction that it is about, which is at `offset` bytes.
fn in_instruction(error: ReadError, class: Class, offset: usize) -> ReadError {
    ReadError {
        message: format!("Op{} at byte {offset}: {}", class.opname, error.message),
        ..error
    }
}

/// The unread words of one instruction.
struct Words<'a> {
    rest: &'a [u32],
}

impl Words<'_> {
    fn word(&mut self) -> Result<u32, ReadError> {
        self.rest
            .split_off_first()
            .copied()
            .ok_or_else(|| ReadError::malformed("it ends within an operand"))
    }
}

impl OperandSource for Words<'_> {
    fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    fn id(&mut self) -> Result<Id, ReadError> {
        self.word()
    }

    fn string(&mut self) -> Result<String, ReadError> {
        let mut bytes = Vec::new();
        while bytes.last() != Some(&0) {
            bytes.extend(self.word()?.to_le_bytes());
        }
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(text).into_owned())
    }

    fn number(&mut self, ty: NumberType) -> Result<u64, ReadError> {
        let mut value = u64::from(self.word()?);
        if ty.bits() > 32 {
            value |= u64::from(self.word()?) << 32;
        }
        Ok(value & all_ones(ty.bits()))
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
