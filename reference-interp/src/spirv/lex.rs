//! Splits assembly text into tokens.

use std::ops::Range;

use crate::error::ReadError;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The most characters of a token that an error quotes.
const MAX_QUOTED_CHARS: usize = 60;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    /// The token as it is written. That of a string includes the quotes.
    pub text: &'a str,
    /// The offset in bytes within the whole text.
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Returns what follows the `Op`, if the token has the form of an opcode.
    pub fn opcode_name(&self) -> Option<&'a str> {
        self.text
            .strip_prefix("Op")
            .filter(|name| name.starts_with(|first: char| first.is_ascii_uppercase()))
    }

    /// Returns the contents of a string. A backslash keeps the next character as it is.
    pub fn string(&self) -> Option<String> {
        let mut characters = self.text.strip_prefix('"')?.strip_suffix('"')?.chars();
        let mut contents = String::new();
        while let Some(character) = characters.next() {
            if character != '\\' {
                contents.push(character);
            } else if let Some(escaped) = characters.next() {
                contents.push(escaped);
            }
        }
        Some(contents)
    }

    /// Returns the error for finding this token where something else was `expected`.
    pub fn unexpected(&self, expected: &str) -> ReadError {
        let found: String = self.text.chars().take(MAX_QUOTED_CHARS).collect();
        ReadError::malformed(format!("expected {expected}, found `{found}`")).at(self.span())
    }
}

/// Splits `text` into tokens. Comments are left out, as are the Markdown code fences that come
/// along when assembly is pasted from a bug report.
pub(super) fn tokenize(text: &str) -> Result<Vec<Token<'_>>, ReadError> {
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK);
        if rest.is_empty() {
            return Ok(tokens);
        }
        if rest.starts_with(';') || rest.starts_with("```") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
            continue;
        }

        let start = text.len() - rest.len();
        let Some(length) = token_length(rest) else {
            let error = ReadError::malformed("this string has no closing quote");
            return Err(error.at(start..start + 1));
        };
        tokens.push(Token {
            text: &rest[..length],
            start,
        });
        rest = &rest[length..];
    }
}

/// Returns the length of the token with which `text` starts, or `None` for an unclosed string.
fn token_length(text: &str) -> Option<usize> {
    if text.starts_with('"') {
        string_length(text)
    } else if text.starts_with('=') {
        Some(1)
    } else {
        let ends_word = |c: char| c.is_whitespace() || matches!(c, ';' | '=' | '"');
        Some(text.find(ends_word).unwrap_or(text.len()))
    }
}

/// Returns the length of the string with which `text` starts, including both quotes.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (i, byte) in text.bytes().enumerate().skip(1) {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => return Some(i + 1),
            _ => {}
        }
    }
    None
}
