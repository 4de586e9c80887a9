//! TOML values that know where they were written, and so can make diagnostics.
//!
//! Cases are read from the parser's own tree because that keeps each number's text, which serde
//! would round to an f64.

use std::borrow::Cow;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use crate::case::{Expression, number};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::{SourceFile, Span, Spanned};
use crate::text;

/// A value of any type in a case file.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    source: &'a Arc<SourceFile>,
    value: &'a toml::Spanned<DeValue<'a>>,
}

/// A node that is known to be a table.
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

    /// Gives this node's span to the value that was read from it.
    pub fn spanned<T>(self, value: T) -> Spanned<T> {
        Spanned {
            value,
            span: self.span(),
        }
    }

    pub fn diagnostic(self, message: impl ToString) -> Diagnostic {
        Diagnostic::at(&self.span(), message)
    }

    /// Makes the diagnostic for a value of the wrong type. `what` describes the right one.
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

    pub fn owned_string(self) -> Result<String, Diagnostic> {
        self.string().map(String::from)
    }

    pub fn list(self) -> Option<impl ExactSizeIterator<Item = Node<'a>>> {
        let items = self.value().as_array()?;
        Some(items.iter().map(move |value| Self { value, ..self }))
    }

    /// Returns the items of a list, or any other value as the only item.
    pub fn one_or_more(self) -> Vec<Self> {
        match self.list() {
            Some(items) => items.collect(),
            None => vec![self],
        }
    }

    fn as_table(self) -> Option<Table<'a>> {
        Some(Table {
            node: self,
            entries: self.value().as_table()?,
        })
    }

    /// Reads a table that has no keys but these.
    pub fn table(self, keys: &[&str]) -> Result<Table<'a>, Rejection> {
        let table = self.as_table().ok_or_else(|| {
            self.expected(&format!("a table; its keys are {}", text::quoted(keys)))
        })?;
        table.check_keys(keys)?;
        Ok(table)
    }

    /// Reads a table whose keys the user chooses.
    pub fn table_with_any_keys(self, example: &str) -> Result<Table<'a>, Diagnostic> {
        self.as_table()
            .ok_or_else(|| self.expected(&format!("a table, such as {example}")))
    }

    /// Returns the text of a number, or of a string that may hold one.
    fn number_text(self) -> Result<Cow<'a, str>, Diagnostic> {
        match self.value() {
            DeValue::Integer(integer) if integer.radix() == 10 => Ok(integer.as_str().into()),
            DeValue::Integer(integer) => Ok(integer.to_string().into()),
            DeValue::Float(float) => Ok(float.as_str().into()),
            DeValue::String(text) => Ok(text.as_ref().into()),
            _ => Err(self.expected("a number")),
        }
    }

    /// Reads a number of type `ty`, and returns its bits.
    pub fn bits(self, ty: ElementType) -> Result<u64, Diagnostic> {
        number::parse(ty, &self.number_text()?).map_err(|error| {
            let remedy = if ty.is_float() {
                format!("write a number that {ty} can hold, such as 1.5, \"0x1.8p-3\", inf or nan")
            } else {
                let (min, max) = ty.range().into_inner();
                format!("write an integer from {min} to {max}")
            };
            self.diagnostic(error).remedy(remedy)
        })
    }

    pub fn integer(self) -> Result<i128, Diagnostic> {
        number::parse_integer(&self.number_text()?)
            .map_err(|error| self.diagnostic(error).remedy("write a whole number"))
    }

    pub fn integer_in(self, range: RangeInclusive<u64>) -> Result<u64, Diagnostic> {
        let value = self.integer()?;
        if let Ok(value) = u64::try_from(value)
            && range.contains(&value)
        {
            return Ok(value);
        }
        let (min, max) = range.into_inner();
        let diagnostic = self.diagnostic(format!("{value} is out of range"));
        Err(diagnostic.remedy(format!("write an integer from {min} to {max}")))
    }

    pub fn expression(self) -> Result<Expression, Diagnostic> {
        match self.value().as_str() {
            Some(text) => text
                .parse::<Expression>()
                .map_err(|error| error.to_diagnostic(&self.span())),
            None => self.integer().map(Expression::Literal),
        }
    }

    /// Reads one of these names, and returns its value. Errors call the name a `noun`.
    pub fn choice<T: Copy>(self, noun: &str, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
        let given = self.string()?;
        let found = choices.iter().find(|(name, _)| *name == given);
        found.map(|&(_, value)| value).ok_or_else(|| {
            self.diagnostic(format!("there is no {noun} `{given}`"))
                .choose_from(given, choices.iter().map(|&(name, _)| name))
        })
    }

    pub fn element_type(self) -> Result<ElementType, Diagnostic> {
        element_type_named(self.string()?, self)
    }

    /// Reads a path that starts from `folder`, and checks that there is such a file.
    pub fn existing_file(self, folder: &Path) -> Result<PathBuf, Rejection> {
        let path = folder.join(self.string()?);
        let error = match path.metadata() {
            Ok(metadata) if metadata.is_dir() => io::ErrorKind::IsADirectory.into(),
            Ok(_) => return Ok(path),
            Err(error) => error,
        };
        Err(Rejection::unreadable(&path, &error, Some(&self.span())))
    }

    /// Reads a string as a source file of its own, whose lines are numbered as in the case file.
    pub fn embedded_source(self) -> Result<Arc<SourceFile>, Diagnostic> {
        let span = self.span();
        let mut first_line = span.line();
        // TOML drops a newline that comes straight after the opening quotes.
        let after_quotes = span.text().trim_start_matches(['\'', '"']);
        if after_quotes.starts_with(['\r', '\n']) {
            first_line += 1;
        }
        Ok(Arc::new(SourceFile {
            name: self.source.name.clone(),
            first_line,
            text: self.owned_string()?,
        }))
    }
}

/// Looks up a type by its name. If there is none, the diagnostic points at `node`.
pub fn element_type_named(name: &str, node: Node) -> Result<ElementType, Diagnostic> {
    ElementType::from_name(name).ok_or_else(|| {
        let types = text::joined(ElementType::all(), " ");
        let remedy = format!("the types are {types}; a vector is stored as its lanes");
        node.diagnostic(format!("there is no type `{name}`"))
            .remedy(remedy)
    })
}

impl<'a> Table<'a> {
    /// Returns the keys and their values, in the order of the file.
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

    /// Returns the key and the value of a table that has exactly one.
    pub fn only_entry(self) -> Option<(Spanned<&'a str>, Node<'a>)> {
        if self.entries.len() != 1 {
            return None;
        }
        self.entries().next()
    }

    /// Reports every key that is not one of these.
    pub fn check_keys(self, keys: &[&str]) -> Result<(), Rejection> {
        Rejection::gather(self.entries().map(|(key, _)| {
            if keys.contains(&key.value) {
                return Ok(());
            }
            let diagnostic = Diagnostic::at(&key.span, format!("unknown key `{}`", key.value));
            Err(diagnostic
                .choose_from(key.value, keys.iter().copied())
                .into())
        }))?;
        Ok(())
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        let value = self.entries.get(key)?;
        Some(Node { value, ..self.node })
    }

    /// Returns the value of a key. If it is missing, `example` shows the user what to add.
    pub fn required(self, key: &str, example: &str) -> Result<Node<'a>, Diagnostic> {
        self.get(key).ok_or_else(|| {
            self.node
                .diagnostic(format!("`{key}` is missing"))
                .remedy(format!("add {example}"))
        })
    }

    /// Reads the value of a key with `read`, if the key is there.
    pub fn optional<T, E>(
        self,
        key: &str,
        read: impl FnOnce(Node<'a>) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        self.get(key).map(read).transpose()
    }

    pub fn optional_string(self, key: &str) -> Result<Option<String>, Diagnostic> {
        self.optional(key, Node::owned_string)
    }

    /// Reads a key that is false if it is left out.
    pub fn flag(self, key: &str) -> Result<bool, Diagnostic> {
        let Some(node) = self.get(key) else {
            return Ok(false);
        };
        node.value()
            .as_bool()
            .ok_or_else(|| node.expected("true or false"))
    }

    pub fn optional_bits(self, key: &str, ty: ElementType) -> Result<Option<u64>, Diagnostic> {
        self.optional(key, |node| node.bits(ty))
    }

    /// Returns the items of a key that may hold a list or one value, or be left out.
    pub fn zero_or_more(self, key: &str) -> impl Iterator<Item = Node<'a>> {
        self.get(key).into_iter().flat_map(Node::one_or_more)
    }

    /// Returns the one of these keys that is present, with its value. Two are an error.
    pub fn one_of(self, keys: &[&str]) -> Result<Option<(&'a str, Node<'a>)>, Diagnostic> {
        let mut present = self.entries().filter(|(key, _)| keys.contains(&key.value));
        let Some((first, node)) = present.next() else {
            return Ok(None);
        };
        if let Some((second, _)) = present.next() {
            let message = format!(
                "`{}` and `{}` exclude each other",
                first.value, second.value
            );
            return Err(Diagnostic::at(&second.span, message).remedy("keep one of them"));
        }
        Ok(Some((first.value, node)))
    }
}
