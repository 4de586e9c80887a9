//! Why a module cannot be read, or a kernel cannot be taken from it.

use std::fmt;
use std::ops::Range;

/// Bytes or text that are no SPIR-V module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ReadError {
    /// Whose fault it is.
    pub kind: ReadErrorKind,
    /// What is wrong, and what to do about it.
    pub message: String,
    /// The bytes of the assembly text that are at fault.
    pub span: Option<Range<usize>>,
}

/// Whose fault a [`ReadError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadErrorKind {
    /// The input is not SPIR-V.
    Malformed,
    /// The input may be sound, but is past a limit or in a form that the reference does not read.
    Unsupported,
}

impl ReadError {
    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self {
            kind: ReadErrorKind::Malformed,
            message: message.into(),
            span: None,
        }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self {
            kind: ReadErrorKind::Unsupported,
            message: message.into(),
            span: None,
        }
    }

    pub(crate) fn at(self, span: Range<usize>) -> Self {
        Self {
            span: Some(span),
            ..self
        }
    }
}

/// A module that gives no kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invalid {
    /// Every broken rule of SPIR-V or of Level Zero that was found.
    pub violations: Vec<Violation>,
    /// Where no rule is broken: what the reference lacks even to state the kernel's signature.
    pub unsupported: Option<String>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self
            .violations
            .iter()
            .map(Violation::to_string)
            .chain(self.unsupported.clone())
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Invalid {}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule, and what breaks it.
    pub message: String,
    /// How to mend it.
    pub remedy: Option<String>,
    /// The instruction's bytes in the assembly text, if the module was read from text.
    pub span: Option<Range<usize>>,
}

impl Violation {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            remedy: None,
            span: None,
        }
    }

    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.remedy
            .iter()
            .try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}
