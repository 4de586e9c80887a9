//! Parses one line of LLVM IR, with typed pointers or with opaque ones.
//!
//! This file reads words, types and operands, and `instructions` puts them together.

mod instructions;

use std::rc::Rc;

use super::instruction::{Operand, Parameter, Source, Variable};
use super::module::Module;
use super::types::Type;
use super::value::Value;
use crate::float::{Format, Real, TO_NEAREST};
use crate::integer::truncate;
use crate::stop::{OrUnmodelled, Result, unmodelled};

/// Types and constants nest no deeper than this, which keeps the parser within its stack.
const MAX_DEPTH: u32 = 64;
/// The words that start a constant, beside numbers and constant expressions.
const NAMED_CONSTANTS: [&str; 7] = [
    "undef",
    "poison",
    "null",
    "zeroinitializer",
    "true",
    "false",
    "splat",
];

pub struct Parser<'m, 't> {
    module: &'m Module<'m>,
    text: &'t str,
    /// What has not been read yet, with no space at its start.
    rest: &'t str,
    depth: u32,
}

impl<'m, 't> Parser<'m, 't> {
    pub fn new(module: &'m Module<'m>, text: &'t str) -> Self {
        Self {
            module,
            text,
            rest: text.trim_start(),
            depth: 0,
        }
    }

    /// Returns the next name, number, string or punctuation mark, which is empty at the end.
    fn peek(&self) -> &'t str {
        let rest = self.rest;
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "-+_.$%@".contains(c);
        let mut len = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        if let Some(quoted) = rest[len..].strip_prefix('"') {
            len += quoted.find('"').map_or(1, |end| end + 2);
        } else if len == 0 {
            len = rest.chars().next().map_or(0, char::len_utf8);
        }
        &rest[..len]
    }

    fn take(&mut self) -> Result<&'t str> {
        let word = self.peek();
        if word.is_empty() {
            return self.fail();
        }
        self.rest = self.rest[word.len()..].trim_start();
        Ok(word)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.peek() == word && self.take().is_ok()
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) { Ok(()) } else { self.fail() }
    }

    fn fail<T>(&self) -> Result<T> {
        let start: String = self.text.chars().take(80).collect();
        unmodelled(format_args!("`{start}`"))
    }

    fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.take()?.parse().or_else(|_| self.fail())
    }

    /// Reads items with commas between them, and then the closing mark.
    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.fail();
        }
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            self.eat(",");
        }
        self.depth -= 1;
        Ok(items)
    }

    /// Skips an attribute or a flag together with its argument, and returns its name.
    fn skip_attribute(&mut self) -> Result<&'t str> {
        let name = self.take()?;
        if name == "align" {
            self.take()?;
        } else if self.eat("(") {
            self.list(")", Self::skip_attribute)?;
        }
        Ok(name)
    }

    /// Reads the words before a type.
    fn flags(&mut self) -> Result<Vec<&'t str>> {
        let mut flags = Vec::new();
        while !self.is_at_type() {
            flags.push(self.skip_attribute()?);
        }
        Ok(flags)
    }

    fn is_at_type(&self) -> bool {
        let word = self.peek();
        simple_type(word).is_some()
            || ["ptr", "<", "[", "{"].contains(&word)
            || self.module.types.contains_key(word)
    }

    fn address_space(&mut self) -> Result<u32> {
        if !self.eat("addrspace") {
            return Ok(0);
        }
        self.expect("(")?;
        let space = self.number()?;
        self.expect(")")?;
        Ok(space)
    }

    fn ty(&mut self) -> Result<Type> {
        let word = self.take()?;
        let mut ty = match word {
            "ptr" => Type::Pointer(self.address_space()?),
            "{" => self.struct_type(false)?,
            "<" if self.eat("{") => self.struct_type(true)?,
            "<" => self.sequence_type(">", Type::Vector)?,
            "[" => self.sequence_type("]", Type::Array)?,
            // What a typed pointer points to does not matter, and may contain that very pointer.
            _ if self.is_at_pointer_suffix() => Type::Void,
            _ => self.named_type(word)?,
        };
        loop {
            if self.is_at_pointer_suffix() {
                ty = Type::Pointer(self.address_space()?);
                self.expect("*")?;
            } else if self.eat("(") {
                // A function's type stands for that of its result.
                self.list(")", Self::skip_attribute)?;
            } else {
                return Ok(ty);
            }
        }
    }

    fn is_at_pointer_suffix(&self) -> bool {
        ["*", "addrspace"].contains(&self.peek())
    }

    fn named_type(&mut self, name: &str) -> Result<Type> {
        if let Some(definition) = self.module.types.get(name)
            && self.depth < MAX_DEPTH
        {
            let mut parser = Parser::new(self.module, definition);
            parser.depth = self.depth + 1;
            return parser.ty();
        }
        match simple_type(name) {
            Some(Type::Integer(0 | 129..)) | None => self.fail(),
            Some(ty) => Ok(ty),
        }
    }

    fn struct_type(&mut self, is_packed: bool) -> Result<Type> {
        let members = self.list("}", Self::ty)?.into();
        if is_packed {
            self.expect(">")?;
        }
        Ok(Type::Struct { members, is_packed })
    }

    fn sequence_type(&mut self, end: &str, make: fn(u64, Rc<Type>) -> Type) -> Result<Type> {
        let len = self.number()?;
        self.expect("x")?;
        match self.list(end, Self::ty)?.pop() {
            Some(element) => Ok(make(len, element.into())),
            None => self.fail(),
        }
    }

    /// Reads a type, any attributes, and a value.
    fn typed_operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        while !self.is_at_value() {
            self.skip_attribute()?;
        }
        self.operand(&ty)
    }

    fn is_at_value(&self) -> bool {
        let word = self.peek();
        !word.starts_with(|c: char| c.is_ascii_alphabetic())
            || word.starts_with("c\"")
            || NAMED_CONSTANTS.contains(&word)
            || instructions::is_opcode(word)
    }

    fn operand(&mut self, ty: &Type) -> Result<Operand> {
        let word = self.take()?;
        let source = match word {
            "undef" => Source::Undef,
            "poison" => Source::Poison,
            "null" | "zeroinitializer" | "false" => Source::Constant(Value::filled(ty, Some(0))),
            "true" => Source::Constant(Value::Bits(1)),
            "splat" => self.splat(ty)?,
            "<" if self.eat("{") => {
                let members = self.list("}", Self::typed_operand)?;
                self.expect(">")?;
                Source::Parts(members)
            }
            "<" => Source::Parts(self.list(">", Self::typed_operand)?),
            "[" => Source::Parts(self.list("]", Self::typed_operand)?),
            "{" => Source::Parts(self.list("}", Self::typed_operand)?),
            _ if word.starts_with('%') => Source::Local(word.to_owned()),
            _ if word.starts_with('@') => Source::Global(global_name(word)),
            _ if word.starts_with("c\"") => Source::Constant(string(word)),
            _ if instructions::is_opcode(word) => self.constant_expression(word)?,
            _ => {
                let bits = literal(word, ty).or_unmodelled(format_args!("the constant {word}"))?;
                Source::Constant(Value::Bits(bits))
            }
        };
        let ty = ty.clone();
        Ok(Operand { ty, source })
    }

    fn splat(&mut self, ty: &Type) -> Result<Source> {
        self.expect("(")?;
        match self
            .list(")", Self::typed_operand)?
            .pop()
            .map(|it| it.source)
        {
            Some(Source::Constant(element)) => {
                Ok(Source::Constant(Value::filled(ty, element.bits())))
            }
            _ => self.fail(),
        }
    }

    /// Reads the head of a function.
    pub fn parameters(&mut self) -> Result<Vec<Parameter>> {
        while !self.take()?.starts_with('@') {}
        self.expect("(")?;
        self.list(")", |parser| {
            let ty = parser.ty()?;
            let mut copied_type = None;
            while !parser.peek().starts_with('%') {
                if parser.eat("byval") {
                    parser.expect("(")?;
                    copied_type = parser.list(")", Self::ty)?.pop();
                } else {
                    parser.skip_attribute()?;
                }
            }
            Ok(Parameter {
                name: parser.take()?.to_owned(),
                ty,
                copied_type,
            })
        })
    }

    /// Reads what follows the name of a global variable.
    pub fn variable(&mut self) -> Result<Variable> {
        let mut is_external = false;
        let mut address_space = 0;
        while !self.eat("global") && !self.eat("constant") {
            if self.peek() == "addrspace" {
                address_space = self.address_space()?;
            } else {
                is_external |= self.take()? == "external";
            }
        }
        let ty = self.ty()?;
        let initializer = if is_external {
            None
        } else {
            Some(self.operand(&ty)?)
        };
        Ok(Variable {
            address_space,
            ty,
            initializer,
        })
    }
}

fn global_name(word: &str) -> String {
    word[1..].trim_matches('"').to_owned()
}

fn simple_type(word: &str) -> Option<Type> {
    Some(match word {
        "void" | "opaque" => Type::Void,
        "half" => Type::Float(Format::Half),
        "bfloat" => Type::Float(Format::Brain),
        "float" => Type::Float(Format::Single),
        "double" => Type::Float(Format::Double),
        _ => Type::Integer(word.strip_prefix('i')?.parse().ok()?),
    })
}

fn literal(word: &str, ty: &Type) -> Option<u128> {
    let Type::Float(format) = ty else {
        return Some(truncate(word.parse::<i128>().ok()? as u128, ty.width()));
    };
    if let Some(digits) = word.strip_prefix("0xH").or(word.strip_prefix("0xR")) {
        return u128::from_str_radix(digits, 16).ok();
    }
    // LLVM writes a float as the double with the same value.
    let double = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => word.parse().ok()?,
    };
    Some(format.encode(Real::from_f64(double), TO_NEAREST))
}

/// Reads `c"..."`, in which a backslash is followed by another or by two hexadecimal digits.
fn string(word: &str) -> Value {
    let mut bytes = Vec::new();
    let mut rest = word[2..].strip_suffix('"').unwrap_or_default().as_bytes();
    loop {
        let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
        let (byte, len) = match rest {
            [] => return Value::from_numbers(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => (digit(high) << 4 | digit(low), 3),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}
