//! TOML values that know where they were written.
//!
//! Cases are read from the parser's own tree because it keeps each number's text, which serde would round to an f64.

use std::borrow::Cow;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use crate::case::{Expression, number};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::{SourceFile, Span, Spanned};
use crate::text;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    source: &'a Arc<SourceFile>,
    value: &'a toml::Spanned<DeValue<'a>>,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub node: Node<'a>,
    entries: &'a DeTable<'a>,
}

impl<'a> Node<'a> {
    pub fn new(source: &'a Arc<SourceFile>, value: &'a toml::Spanned<DeValue<'a>>) -> Self {
        Self { source, value }
    }

    pub fn value(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn span(self) -> Span {
        self.source.at(self.value.span())
    }

    pub fn placed<T>(self, value: T) -> Spanned<T> {
        Spanned {
            value,
            span: self.span(),
        }
    }

    pub fn diagnostic(self, message: impl ToString) -> Diagnostic {
        Diagnostic::at(&self.span(), message)
    }

    pub fn expected(self, what: &str) -> Diagnostic {
        let found = self.value().type_str();
        let article = if found.starts_with(['a', 'i']) {
            "an"
        } else {
            "a"
        };
        self.diagnostic(format!("this is {article} {found}"))
            .remedy(format!("write {what}"))
    }

    pub fn string(self) -> Result<&'a str, Diagnostic> {
        self.value()
            .as_str()
            .ok_or_else(|| self.expected("a string, in quotes"))
    }

    pub fn list(self) -> Option<impl ExactSizeIterator<Item = Node<'a>>> {
        Some(
            self.value()
                .as_array()?
                .iter()
                .map(move |value| Self { value, ..self }),
        )
    }

    /// The items of a list, or else the value as the only item.
    pub fn one_or_more(self) -> Vec<Self> {
        self.list().map_or_else(|| vec![self], Iterator::collect)
    }

    /// A table whose keys the user chooses.
    pub fn open_table(self, example: &str) -> Result<Table<'a>, Diagnostic> {
        let entries = self
            .value()
            .as_table()
            .ok_or_else(|| self.expected(&format!("a table, such as {example}")))?;
        Ok(Table {
            node: self,
            entries,
        })
    }

    /// A table that has no keys but these.
    pub fn table(self, keys: &[&str]) -> Result<Table<'a>, Rejection> {
        let Some(entries) = self.value().as_table() else {
            return Err(self
                .expected(&format!("a table; its keys are {}", text::quoted(keys)))
                .into());
        };
        let table = Table {
            node: self,
            entries,
        };
        let strangers = table
            .entries()
            .filter(|(key, _)| !keys.contains(&key.value));
        Rejection::gather::<()>(strangers.map(|(key, _)| {
            let diagnostic = Diagnostic::at(&key.span, format!("unknown key `{}`", key.value));
            Err(diagnostic
                .choose_from(key.value, keys.iter().copied())
                .into())
        }))?;
        Ok(table)
    }

    /// The text of a number, or of a string that may hold one.
    fn numeral(self) -> Result<Cow<'a, str>, Diagnostic> {
        match self.value() {
            DeValue::Integer(integer) if integer.radix() == 10 => Ok(integer.as_str().into()),
            DeValue::Integer(integer) => Ok(integer.to_string().into()),
            DeValue::Float(float) => Ok(float.as_str().into()),
            DeValue::String(text) => Ok(text.as_ref().into()),
            _ => Err(self.expected("a number")),
        }
    }

    /// The bits of a number of type `ty`.
    pub fn bits(self, ty: ElementType) -> Result<u64, Diagnostic> {
        number::parse(ty, &self.numeral()?).map_err(|error| {
            self.diagnostic(error).remedy(if ty.is_float() {
                format!("write a number that {ty} can hold, such as 1.5, \"0x1.8p-3\", inf or nan")
            } else {
                format!(
                    "write an integer from {} to {}",
                    ty.range().start(),
                    ty.range().end()
                )
            })
        })
    }

    pub fn integer(self) -> Result<i128, Diagnostic> {
        number::integer(&self.numeral()?)
            .map_err(|error| self.diagnostic(error).remedy("write a whole number"))
    }

    /// An integer from `least` to `most`.
    pub fn bounded(self, least: u64, most: u64) -> Result<u64, Diagnostic> {
        let value = self.integer()?;
        u64::try_from(value)
            .ok()
            .filter(|value| (least..=most).contains(value))
            .ok_or_else(|| {
                self.diagnostic(format!("{value} is out of range"))
                    .remedy(format!("write an integer from {least} to {most}"))
            })
    }

    pub fn expression(self) -> Result<Expression, Diagnostic> {
        match self.value().as_str() {
            Some(text) => text
                .parse::<Expression>()
                .map_err(|error| error.at(&self.span())),
            None => self.integer().map(Expression::Literal),
        }
    }

    /// A string as a source of its own, whose lines are numbered as in the case file.
    pub fn embedded_source(self) -> Result<Arc<SourceFile>, Diagnostic> {
        let span = self.span();
        let opens_with_newline = span
            .text()
            .trim_start_matches(['\'', '"'])
            .starts_with(['\r', '\n']);
        let first_line = span.line() + usize::from(opens_with_newline);
        Ok(Arc::new(SourceFile {
            name: self.source.name.clone(),
            first_line,
            text: self.string()?.to_owned(),
        }))
    }
}

impl<'a> Table<'a> {
    /// Keys and values, in the order of the file.
    pub fn entries(self) -> impl Iterator<Item = (Spanned<&'a str>, Node<'a>)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        entries.into_iter().map(move |(key, value)| {
            let key = Spanned {
                value: key.get_ref().as_ref(),
                span: self.node.source.at(key.span()),
            };
            (key, Node { value, ..self.node })
        })
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.entries
            .get(key)
            .map(|value| Node { value, ..self.node })
    }

    pub fn optional<T, E>(
        self,
        key: &str,
        read: impl FnOnce(Node<'a>) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        self.get(key).map(read).transpose()
    }

    pub fn text(self, key: &str) -> Result<Option<String>, Diagnostic> {
        self.optional(key, |node| node.string().map(String::from))
    }

    /// `example` shows the user what to add if the key is not there.
    pub fn required(self, key: &str, example: &str) -> Result<Node<'a>, Diagnostic> {
        self.get(key).ok_or_else(|| {
            self.node
                .diagnostic(format!("`{key}` is missing"))
                .remedy(format!("add {example}"))
        })
    }

    /// The one of these keys that is present, if any is.
    pub fn one_of(self, keys: &[&str]) -> Result<Option<(&'a str, Node<'a>)>, Diagnostic> {
        let mut present = self.entries().filter(|(key, _)| keys.contains(&key.value));
        match (present.next(), present.next()) {
            (Some((first, _)), Some((second, _))) => {
                let message = format!(
                    "`{}` and `{}` exclude each other",
                    first.value, second.value
                );
                Err(Diagnostic::at(&second.span, message).remedy("keep one of them"))
            }
            (first, _) => Ok(first.map(|(key, node)| (key.value, node))),
        }
    }
}
