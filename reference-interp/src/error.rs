//! The errors for a module that cannot be read, and for one that yields no kernel.

use std::fmt;
use std::ops::Range;

/// The error for bytes or text that cannot be read as a SPIR-V module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ReadError {
    /// Whether the input is wrong, or only beyond what the reference reads.
    pub kind: ReadErrorKind,
    /// What is wrong, and what to do about it.
    pub message: String,
    /// The bytes of the assembly text that the error is about.
    pub span: Option<Range<usize>>,
}

/// The cause of a [`ReadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadErrorKind {
    /// The input is not SPIR-V.
    Malformed,
    /// The input may be valid, but exceeds a limit or has a form that the reference does not read.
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

    /// Points the error at some bytes of the assembly text.
    pub(crate) fn at(self, span: Range<usize>) -> Self {
        Self {
            span: Some(span),
            ..self
        }
    }
}

/// The error for a module from which a kernel cannot be taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invalid {
    /// Every broken rule of SPIR-V or of Level Zero that was found.
    pub violations: Vec<Violation>,
    /// If no rule is broken, the missing feature that keeps the reference from even describing the
    /// kernel's parameters.
    pub unsupported: Option<String>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.violations.iter().map(Violation::to_string).collect();
        if let Some(unsupported) = &self.unsupported {
            lines.push(unsupported.clone());
        }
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
    /// Advice on how to fix the module.
    pub remedy: Option<String>,
    /// The instruction's bytes in the assembly text, if the module was read from text.
    pub span: Option<Range<usize>>,
    /// Whether a program in a higher language can ask for what is forbidden, as with recursion. If
    /// not, no correct compiler makes such a module from any program.
    pub may_come_from_source: bool,
}

impl Violation {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            remedy: None,
            span: None,
            may_come_from_source: false,
        }
    }

    pub(crate) fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(remedy) = &self.remedy {
            write!(f, "; {remedy}")?;
        }
        Ok(())
    }
}
