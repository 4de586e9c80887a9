//! Text that the user wrote, and spans of it for diagnostics to point at.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Arc, LazyLock};

/// The size of the largest case or kernel file.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a whole file, unless it holds more than `limit` bytes: that is
/// [`io::ErrorKind::FileTooLarge`].
pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("the limit is {} MiB", limit >> 20),
        )
    };
    let file = File::open(path)?;
    let stated = file.metadata()?.len();
    if stated > limit {
        return Err(too_large());
    }
    // A pipe states no size.
    let mut bytes = Vec::with_capacity(stated as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        Err(too_large())
    } else {
        Ok(bytes)
    }
}

/// A file's text, or a kernel's text inside a case.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// The file, as the user would name it.
    pub name: String,
    /// The line of that file on which `text` starts.
    pub first_line: usize,
    pub text: String,
}

impl SourceFile {
    pub fn read(path: &Path) -> io::Result<Arc<Self>> {
        let bytes = read_at_most(path, MAX_FILE_BYTES)?;
        Ok(Self::new(
            path.display().to_string(),
            encoding_rs::UTF_8.decode(&bytes).0,
        ))
    }

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            first_line: 1,
            text: text.into(),
        })
    }

    /// Returns the span of these bytes, widened to whole characters and cut off at the end of the
    /// text.
    pub fn at(self: &Arc<Self>, bytes: Range<usize>) -> Span {
        let len = self.text.len();
        let is_boundary = |&at: &usize| self.text.is_char_boundary(at);
        let start = (0..=bytes.start.min(len)).rfind(is_boundary).unwrap_or(0);
        let end = (bytes.end.max(start)..len).find(is_boundary).unwrap_or(len);
        Span {
            source: Arc::clone(self),
            bytes: start..end,
        }
    }

    /// Returns the span that a compiler means by a line of `text` and a column, both counted from
    /// 1.
    pub fn at_line(self: &Arc<Self>, line: usize, column: usize) -> Span {
        let before: usize = self
            .text
            .split_inclusive('\n')
            .take(line.saturating_sub(1))
            .map(str::len)
            .sum();
        let start = before + column.saturating_sub(1);
        self.at(start..start + 1)
    }

    /// Returns the span of a line of `text`, counted from 1, without its indentation.
    pub fn whole_line(self: &Arc<Self>, line: usize) -> Span {
        let start = self.at_line(line, 1).bytes.start;
        let text = self.text[start..].lines().next().unwrap_or_default();
        let indentation = text.len() - text.trim_start().len();
        self.at(start + indentation..start + text.len())
    }
}

/// A range of bytes in a [`SourceFile`].
#[derive(Clone, Debug)]
pub struct Span {
    pub source: Arc<SourceFile>,
    pub bytes: Range<usize>,
}

impl Span {
    /// Returns the span of a part of a case that was not read from any file.
    pub fn nowhere() -> Self {
        static NO_FILE: LazyLock<Arc<SourceFile>> = LazyLock::new(|| SourceFile::new("", ""));
        NO_FILE.at(0..0)
    }

    /// Returns the span, unless it is [`Self::nowhere`].
    pub fn in_file(&self) -> Option<Self> {
        (!self.source.name.is_empty()).then(|| self.clone())
    }

    /// Attaches this span to a value.
    pub fn of<T>(&self, value: T) -> Spanned<T> {
        Spanned {
            value,
            span: self.clone(),
        }
    }

    /// Returns the number of the line in the file on which the span starts.
    pub fn line(&self) -> usize {
        self.source.first_line + self.source.text[..self.bytes.start].matches('\n').count()
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.bytes.clone()]
    }

    /// Suggests a remedy if the line shows signs of being pasted from a web page or a chat, such as
    /// curly quotes or a Markdown fence. `what` names the thing that was pasted.
    pub fn remedy_for_pasting(&self, what: &str) -> Option<String> {
        let (line, _) = self.in_first_line();
        let is_lookalike = |&mark: &char| {
            !mark.is_ascii() && (mark.is_whitespace() || ('‐'..='‟').contains(&mark))
        };
        if let Some(mark) = line.chars().find(is_lookalike) {
            return Some(format!(
                "retype U+{:04X} (`{mark}`) as a plain space, quote or hyphen",
                u32::from(mark)
            ));
        }
        if line.trim_start().starts_with("```") {
            return Some(format!("remove the Markdown fence around {what}"));
        }
        None
    }

    /// Returns the line on which the span starts, and the span's bytes within that line.
    pub fn in_first_line(&self) -> (&str, Range<usize>) {
        let text = &self.source.text;
        let Range { start, end } = self.bytes;
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[start..]
            .find(['\r', '\n'])
            .map_or(text.len(), |len| start + len);
        (
            &text[line_start..line_end],
            start - line_start..end.min(line_end) - line_start,
        )
    }
}

/// Makes a part of a case that comes from no file.
pub fn unplaced<T>(value: T) -> Spanned<T> {
    Span::nowhere().of(value)
}

/// A value, and where the user wrote it. The span does not count towards its hash.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Hash> Hash for Spanned<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}
