//! Assembly text to tokens.

use std::ops::Range;

use crate::error::ReadError;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    /// As written, with the quotes of a string.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_opcode(&self) -> bool {
        self.text
            .strip_prefix("Op")
            .is_some_and(|name| name.starts_with(|first: char| first.is_ascii_uppercase()))
    }

    /// The contents of a string. A backslash keeps the next character as it is.
    pub fn string(&self) -> Option<String> {
        let mut characters = self.text.strip_prefix('"')?.strip_suffix('"')?.chars();
        Some(
            std::iter::from_fn(|| {
                characters.next().and_then(|c| {
                    if c == '\\' {
                        characters.next()
                    } else {
                        Some(c)
                    }
                })
            })
            .collect(),
        )
    }
}

/// Splits `text`, leaving out comments and the Markdown code fences that come along from a bug report.
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, ReadError> {
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let start = text.len() - rest.len();
        if rest.is_empty() {
            return Ok(tokens);
        }
        if rest.starts_with(';') || rest.starts_with("```") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
            continue;
        }
        let length = if rest.starts_with('"') {
            let unclosed =
                || ReadError::malformed("this string has no closing quote").at(start..start + 1);
            string_length(rest).ok_or_else(unclosed)?
        } else if rest.starts_with('=') {
            1
        } else {
            rest.find(|c: char| c.is_whitespace() || matches!(c, ';' | '=' | '"'))
                .unwrap_or(rest.len())
        };
        tokens.push(Token {
            text: &rest[..length],
            start,
        });
        rest = &rest[length..];
    }
}

fn string_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    let closes = |&byte: &u8| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    };
    text.as_bytes()[1..]
        .iter()
        .position(closes)
        .map(|inside| inside + 2)
}
