//! The text form, as `spirv-as` reads it. Ids are numbered as there, in order of appearance.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{Capability, Decoration, MAGIC_NUMBER, Op};
use rustc_hash::FxHashMap;

use super::lex::{Token, tokens};
use super::number::Number;
use super::operands::{Class, Context, ExtendedSet, Source, has_operand};
use super::{Code, Id, MAX_BOUND, Operands, enumerants};
use crate::error::ReadError;

/// What a word count of 16 bits allows.
const MAX_INSTRUCTION_WORDS: usize = 0xFFFF;

impl Code {
    pub fn from_assembly(text: &str) -> Result<Self, ReadError> {
        let tokens = tokens(text)?;
        let statements = split(&tokens)?;
        let mut ids = Ids::default();
        let mut context = Context::default();
        for statement in &statements {
            let ty = statement.ty.map(|token| ids.declare(token)).transpose()?;
            let result = statement
                .result
                .map(|token| ids.declare(token))
                .transpose()?;
            context.type_of.extend(result.zip(ty));
            for &token in statement
                .rest
                .iter()
                .filter(|token| token.text.starts_with('%'))
            {
                ids.declare(token)?;
            }
        }

        let mut instructions = Vec::with_capacity(statements.len());
        let mut words = vec![MAGIC_NUMBER, 0, 0, ids.0.len() as u32 + 1, 0];
        for statement in &statements {
            let instruction = statement.read(&context, &ids)?;
            context.observe(&instruction);
            let start = words.len();
            instruction.assemble_into(&mut words);
            if words.len() - start > MAX_INSTRUCTION_WORDS {
                let message = format!("an instruction has at most {MAX_INSTRUCTION_WORDS} words");
                return Err(ReadError::malformed(message).at(statement.span.clone()));
            }
            instructions.push(instruction);
        }
        let minor = stated_version(text).unwrap_or_else(|| least_version(&instructions));
        words[1] = u32::from_be_bytes([0, 1, minor, 0]);
        Ok(Self {
            version: (1, minor),
            instructions,
            binary: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            spans: statements
                .into_iter()
                .map(|statement| statement.span)
                .collect(),
            names: OnceLock::from(
                ids.0
                    .iter()
                    .map(|(name, &id)| (id, name[1..].to_owned()))
                    .collect::<FxHashMap<_, _>>(),
            ),
        })
    }
}

/// The minor version in the comment with which `spirv-dis` starts.
fn stated_version(text: &str) -> Option<u8> {
    let mut comments = text
        .split(['\n', '\r'])
        .filter_map(|line| line.split_once(';'));
    let minor =
        comments.find_map(|(_, comment)| comment.trim().strip_prefix("Version: 1.")?.parse().ok());
    minor.filter(|&minor| minor <= 6)
}

/// The oldest minor version that has what the module uses. Drivers refuse, or die on, versions newer than they know.
fn least_version(instructions: &[Instruction]) -> u8 {
    let declares = |extension| {
        instructions
            .iter()
            .any(|i| i.class.opcode == Op::Extension && i.operands.text(0) == Some(extension))
    };
    let wrap_hints = if declares("SPV_KHR_no_integer_wrap_decoration") {
        0
    } else {
        4
    };
    let dot_products = if declares("SPV_KHR_integer_dot_product") {
        0
    } else {
        6
    };
    let of_operand = |operand: &Operand| match operand {
        Operand::Capability(
            Capability::SubgroupDispatch | Capability::NamedBarrier | Capability::PipeStorage,
        ) => 1,
        Operand::Capability(capability) if (61..=68).contains(&(*capability as u32)) => 3,
        Operand::Capability(Capability::DotProduct) => dot_products,
        Operand::Decoration(Decoration::MaxByteOffset) => 1,
        Operand::Decoration(Decoration::NoSignedWrap | Decoration::NoUnsignedWrap) => wrap_hints,
        _ => 0,
    };
    let of_instruction = |instruction: &Instruction| match instruction.class.opcode {
        Op::SizeOf | Op::ModuleProcessed => 1,
        Op::ExecutionModeId | Op::DecorateId => 2,
        Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => 4,
        _ => instruction
            .operands
            .iter()
            .map(of_operand)
            .max()
            .unwrap_or(0),
    };
    instructions.iter().map(of_instruction).max().unwrap_or(0)
}

/// `name` lacks the leading `Op`.
fn class_named(name: &str) -> Option<Class> {
    static CLASSES: LazyLock<FxHashMap<&str, Class>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|class| (class.opname, class))
            .collect()
    });
    static RENAMED: LazyLock<FxHashMap<String, Class>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|class| (enumerants::stem(class.opname), class))
            .collect()
    });
    let has_vendor = || name.ends_with(|last: char| last.is_ascii_uppercase());
    CLASSES
        .get(name)
        .or_else(|| {
            RENAMED
                .get(&enumerants::stem(name))
                .filter(|_| has_vendor())
        })
        .copied()
}

#[derive(Default)]
struct Ids<'a>(FxHashMap<&'a str, Id>);

impl<'a> Ids<'a> {
    fn declare(&mut self, token: Token<'a>) -> Result<Id, ReadError> {
        if token.text.len() < 2 || !token.text.starts_with('%') {
            return Err(unexpected(token, "an id such as %name"));
        }
        let next = self.0.len() as Id + 1;
        if next >= MAX_BOUND {
            return Err(ReadError::unsupported(format!(
                "the module has more than {MAX_BOUND} ids"
            ))
            .at(token.span()));
        }
        Ok(*self.0.entry(token.text).or_insert(next))
    }
}

fn unexpected(token: Token, wanted: &str) -> ReadError {
    let shown: String = token.text.chars().take(60).collect();
    ReadError::malformed(format!("expected {wanted}, found `{shown}`")).at(token.span())
}

struct Statement<'a> {
    class: Class,
    ty: Option<Token<'a>>,
    result: Option<Token<'a>>,
    rest: &'a [Token<'a>],
    span: Range<usize>,
}

fn split<'a>(mut tokens: &'a [Token<'a>]) -> Result<Vec<Statement<'a>>, ReadError> {
    match tokens.first() {
        None => return Err(ReadError::malformed("the text holds no instructions")),
        Some(first) if first.text == "119734787" => {
            return Err(ReadError::unsupported(
                "this is the translator's own numeric text, not assembly; turn it into a binary with `llvm-spirv -to-binary`",
            ));
        }
        Some(_) => {}
    }
    let assigns = |tokens: &[Token]| tokens.get(1).is_some_and(|token| token.text == "=");
    let mut statements = Vec::new();
    while let Some(&first) = tokens.first() {
        let (result, after) = if assigns(tokens) {
            (Some(first), &tokens[2..])
        } else {
            (None, tokens)
        };
        let Some((&opcode, after)) = after.split_first() else {
            return Err(ReadError::malformed("the text ends after `=`").at(first.span()));
        };
        if !opcode.is_opcode() {
            return Err(unexpected(opcode, "an instruction such as OpLoad"));
        }
        let class = class_named(&opcode.text[2..])
            .ok_or_else(|| unexpected(opcode, "the name of a SPIR-V instruction"))?;
        let count = (0..after.len())
            .take_while(|&at| !after[at].is_opcode() && !assigns(&after[at..]))
            .count();
        let (mut rest, next) = after.split_at(count);
        let span = first.start..rest.last().unwrap_or(&opcode).span().end;
        let fault =
            |fault| Err(ReadError::malformed(format!("{} {fault}", opcode.text)).at(span.clone()));
        match (has_operand(class, OperandKind::IdResult), result) {
            (true, None) => return fault("has a result: write `%name =` before it"),
            (false, Some(_)) => return fault("has no result: remove the `%name =` before it"),
            _ => {}
        }
        let ty = match has_operand(class, OperandKind::IdResultType) {
            true if rest.is_empty() => return fault("needs a result type"),
            true => rest.split_off_first().copied(),
            false => None,
        };
        statements.push(Statement {
            class,
            ty,
            result,
            rest,
            span,
        });
        tokens = next;
    }
    Ok(statements)
}

impl Statement<'_> {
    fn read(&self, context: &Context, ids: &Ids) -> Result<Instruction, ReadError> {
        let id = |token: Option<Token>| ids.0.get(token?.text).copied();
        let (result_type, result_id) = (id(self.ty), id(self.result));
        let mut source = Tokens {
            rest: self.rest,
            ids,
        };
        let operands = context
            .read(self.class, result_type, &mut source)
            .map_err(|error| {
                let span = error
                    .span
                    .clone()
                    .or(source.rest.first().map(Token::span))
                    .unwrap_or(self.span.clone());
                ReadError {
                    message: format!("Op{}: {}", self.class.opname, error.message),
                    ..error
                }
                .at(span)
            })?;
        Ok(Instruction {
            class: self.class,
            result_type,
            result_id,
            operands,
        })
    }
}

struct Tokens<'a> {
    rest: &'a [Token<'a>],
    ids: &'a Ids<'a>,
}

impl Tokens<'_> {
    fn take<T>(
        &mut self,
        wanted: impl Fn() -> String,
        read: impl FnOnce(Token) -> Option<T>,
    ) -> Result<T, ReadError> {
        let missing = || ReadError::malformed(format!("an operand is missing: {}", wanted()));
        let token = *self.rest.split_off_first().ok_or_else(missing)?;
        read(token).ok_or_else(|| unexpected(token, &wanted()))
    }
}

/// A number, with or without the `!` by which `spirv-as` takes any word as it is.
fn raw_word(token: Token) -> Option<u32> {
    Number::Int(32)
        .parse(token.text.strip_prefix('!').unwrap_or(token.text))
        .map(|word| word as u32)
}

impl Source for Tokens<'_> {
    fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    fn id(&mut self) -> Result<Id, ReadError> {
        let ids = self.ids;
        self.take(
            || "an id such as %name".into(),
            |token| ids.0.get(token.text).copied(),
        )
    }

    fn string(&mut self) -> Result<String, ReadError> {
        self.take(
            || "a string in double quotes".into(),
            |token| token.string().filter(|text| !text.contains('\0')),
        )
    }

    fn number(&mut self, ty: Number) -> Result<u64, ReadError> {
        let noun = if matches!(ty, Number::Int(_)) {
            "an integer"
        } else {
            "a float"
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
        let named = |name| {
            set?.iter()
                .find(|known| known.opname == name)
                .map(|known| known.opcode.into())
        };
        self.take(
            || "an instruction of that set".into(),
            |token| named(token.text.to_owned()).or_else(|| raw_word(token)),
        )
    }

    fn unknown(&mut self) -> Result<Operand, ReadError> {
        match self
            .rest
            .first()
            .and_then(|token| token.text.chars().next())
        {
            Some('%') => self.id().map(Operand::IdRef),
            Some('"') => self.string().map(Operand::LiteralString),
            _ => self
                .take(|| "an id, a number or a string".into(), raw_word)
                .map(Operand::LiteralBit32),
        }
    }
}
