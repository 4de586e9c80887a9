//! Reads the text form, as `spirv-as` does. Ids are numbered as there, in order of appearance.

use std::sync::OnceLock;

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::OperandKind;
use rspirv::spirv::MAGIC_NUMBER;
use rustc_hash::FxHashMap;

use super::grammar::{ExtendedSet, class_named};
use super::lex::{Token, tokenize};
use super::number::NumberType;
use super::operands::{Context, OperandSource};
use super::statements::{Statement, split_statements};
use super::version::minor_version;
use super::{Code, Id, MAX_BOUND, enumerants};
use crate::error::ReadError;

/// The most words in one instruction, whose word count has 16 bits.
const MAX_INSTRUCTION_WORDS: usize = 0xFFFF;

impl Code {
    pub fn from_assembly(text: &str) -> Result<Self, ReadError> {
        let tokens = tokenize(text)?;
        let statements = split_statements(&tokens)?;

        // A first pass numbers the ids, since an id may be used before it is defined.
        let mut ids = Ids::default();
        let mut context = Context::default();
        for statement in &statements {
            let result_type = statement
                .result_type
                .map(|token| ids.declare(token))
                .transpose()?;
            let result_id = statement
                .result_id
                .map(|token| ids.declare(token))
                .transpose()?;
            context.record_type(result_id, result_type);
            for &token in statement.operands {
                if token.text.starts_with('%') {
                    ids.declare(token)?;
                }
            }
        }

        let mut instructions = Vec::with_capacity(statements.len());
        let mut body = Vec::new();
        for statement in &statements {
            let instruction = read_instruction(statement, &context, &ids)?;
            context.record_declaration(&instruction);
            let start = body.len();
            instruction.assemble_into(&mut body);
            if body.len() - start > MAX_INSTRUCTION_WORDS {
                let message = format!("an instruction has at most {MAX_INSTRUCTION_WORDS} words");
                return Err(ReadError::malformed(message).at(statement.span.clone()));
            }
            instructions.push(instruction);
        }

        let minor = minor_version(text, &instructions);
        let version = u32::from_be_bytes([0, 1, minor, 0]);
        // The zeros are the generator's number and a reserved word.
        let header = [MAGIC_NUMBER, version, 0, ids.bound(), 0];
        let words = header.into_iter().chain(body);
        Ok(Self {
            version: (1, minor),
            instructions,
            binary: words.flat_map(u32::to_le_bytes).collect(),
            spans: statements
                .into_iter()
                .map(|statement| statement.span)
                .collect(),
            names: OnceLock::from(ids.names()),
        })
    }
}

/// The number of each id in the text. The keys include the leading `%`.
#[derive(Default)]
struct Ids<'a>(FxHashMap<&'a str, Id>);

impl<'a> Ids<'a> {
    /// Returns the number of an id, and gives it the next one if it is new.
    fn declare(&mut self, token: Token<'a>) -> Result<Id, ReadError> {
        if token.text.len() < 2 || !token.text.starts_with('%') {
            return Err(token.unexpected("an id such as %name"));
        }
        let next = self.bound();
        if next >= MAX_BOUND {
            let message = format!("the module has more than {MAX_BOUND} ids");
            return Err(ReadError::unsupported(message).at(token.span()));
        }
        Ok(*self.0.entry(token.text).or_insert(next))
    }

    fn get(&self, token: Token) -> Option<Id> {
        self.0.get(token.text).copied()
    }

    /// Returns the least number that no id has. Numbers start at 1.
    fn bound(&self) -> Id {
        self.0.len() as Id + 1
    }

    /// Returns the name of each id, without its `%`.
    fn names(&self) -> FxHashMap<Id, String> {
        self.0
            .iter()
            .map(|(name, &id)| (id, name[1..].to_owned()))
            .collect()
    }
}

fn read_instruction(
    statement: &Statement,
    context: &Context,
    ids: &Ids,
) -> Result<Instruction, ReadError> {
    let class = statement.class;
    let result_type = statement.result_type.and_then(|token| ids.get(token));
    let result_id = statement.result_id.and_then(|token| ids.get(token));
    let mut tokens = Tokens {
        rest: statement.operands,
        ids,
    };

    match context.read_operands(class, result_type, &mut tokens) {
        Ok(operands) => Ok(Instruction {
            class,
            result_type,
            result_id,
            operands,
        }),
        Err(error) => {
            // An error that names no token points at the first unread one, or at the instruction.
            let unread = tokens.rest.first().map(Token::span);
            let span = error.span.or(unread).unwrap_or(statement.span.clone());
            Err(ReadError {
                kind: error.kind,
                message: format!("Op{}: {}", class.opname, error.message),
                span: Some(span),
            })
        }
    }
}

/// The unread tokens of one instruction.
struct Tokens<'a> {
    rest: &'a [Token<'a>],
    ids: &'a Ids<'a>,
}

impl Tokens<'_> {
    /// Removes the next token and parses it. For an error, `expected` says what should be there.
    fn take<T>(
        &mut self,
        expected: impl Fn() -> String,
        parse: impl FnOnce(Token) -> Option<T>,
    ) -> Result<T, ReadError> {
        let Some(&token) = self.rest.split_off_first() else {
            let message = format!("an operand is missing: {}", expected());
            return Err(ReadError::malformed(message));
        };
        parse(token).ok_or_else(|| token.unexpected(&expected()))
    }
}

/// Parses a number, with or without the `!` by which `spirv-as` takes any word as it is.
fn raw_word(token: Token) -> Option<u32> {
    let digits = token.text.strip_prefix('!').unwrap_or(token.text);
    NumberType::Int(32).parse(digits).map(|word| word as u32)
}

impl OperandSource for Tokens<'_> {
    fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    fn id(&mut self) -> Result<Id, ReadError> {
        let ids = self.ids;
        self.take(|| "an id such as %name".into(), |token| ids.get(token))
    }

    fn string(&mut self) -> Result<String, ReadError> {
        self.take(
            || "a string in double quotes".into(),
            |token| token.string().filter(|text| !text.contains('\0')),
        )
    }

    fn number(&mut self, ty: NumberType) -> Result<u64, ReadError> {
        let noun = match ty {
            NumberType::Int(_) => "an integer",
            NumberType::Float(_) | NumberType::BFloat16 => "a float",
        };
        self.take(
            || format!("{noun} that fits {} bits", ty.bits()),
            |token| ty.parse(token.text),
        )
    }

    fn enumerant(&mut self, kind: OperandKind) -> Result<u32, ReadError> {
        self.take(
            || format!("a {kind:?}"),
            |token| enumerants::from_name(kind, token.text).or_else(|| raw_word(token)),
        )
    }

    fn opcode(&mut self) -> Result<u32, ReadError> {
        self.take(
            || "an operation such as IAdd".into(),
            |token| Some(class_named(token.text)?.opcode as u32),
        )
    }

    fn extended_opcode(&mut self, set: Option<ExtendedSet>) -> Result<u32, ReadError> {
        let by_name = |token: Token| {
            let known = set?.iter().find(|known| known.opname == token.text)?;
            Some(known.opcode.into())
        };
        self.take(
            || "an instruction of that set".into(),
            |token| by_name(token).or_else(|| raw_word(token)),
        )
    }

    fn unknown(&mut self) -> Result<Operand, ReadError> {
        let next = self.rest.first();
        match next.and_then(|token| token.text.chars().next()) {
            Some('%') => self.id().map(Operand::IdRef),
            Some('"') => self.string().map(Operand::LiteralString),
            _ => self
                .take(|| "an id, a number or a string".into(), raw_word)
                .map(Operand::LiteralBit32),
        }
    }
}
