//! Why a case did not pass, in words for the user.

use std::path::Path;
use std::{fmt, io};

use crate::source::Span;
use crate::verdict::Verdict;

/// A file with more errors than this is of some other kind, and listing them all would only take
/// time.
const MAX_DIAGNOSTICS: usize = 100;

/// Two names with a Jaro-Winkler similarity above this are taken for a typing slip.
const MIN_SIMILARITY: f64 = 0.8;

/// One thing that is wrong: what, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    pub remedy: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            span: None,
            remedy: None,
        }
    }

    pub fn at(span: &Span, message: impl ToString) -> Self {
        Self {
            span: span.in_file(),
            ..Self::new(message)
        }
    }

    pub fn remedy(self, remedy: impl ToString) -> Self {
        Self {
            remedy: Some(remedy.to_string()),
            ..self
        }
    }

    /// Makes this diagnostic the whole reason for a verdict.
    pub fn with_verdict(self, verdict: Verdict) -> Rejection {
        Rejection {
            verdict,
            diagnostics: vec![self],
        }
    }

    /// Suggests the choice that `given` is likely a slip for, or else lists them all.
    pub fn choose_from<'a>(self, given: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let choices: Vec<&str> = choices.into_iter().collect();
        let given = given.to_lowercase();
        let similarity = |choice: &str| strsim::jaro_winkler(&given, &choice.to_lowercase());
        let nearest = choices
            .iter()
            .rev()
            .max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
        match nearest {
            Some(nearest) if similarity(nearest) > MIN_SIMILARITY => {
                self.remedy(format!("did you mean `{nearest}`?"))
            }
            Some(_) => self.remedy(format!("choose from {}", crate::text::quoted(choices))),
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{}:{}: ", span.source.name, span.line())?;
        }
        f.write_str(&self.message)?;
        if let Some(remedy) = &self.remedy {
            write!(f, "\nhelp: {remedy}")?;
        }
        Ok(())
    }
}

/// A verdict that ends a case before any outputs are compared, and the diagnostics behind it.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub verdict: Verdict,
    pub diagnostics: Vec<Diagnostic>,
}

impl Rejection {
    /// A signal or a deadline came before the verdict.
    pub fn interrupted() -> Self {
        Diagnostic::new("the run was interrupted").with_verdict(Verdict::NotRun)
    }

    /// Explains why a file cannot be read. `span` is where a case names the file.
    pub fn unreadable(path: &Path, error: &io::Error, span: Option<&Span>) -> Self {
        let diagnostic = Diagnostic {
            span: span.cloned(),
            ..Diagnostic::new(format!("cannot read {}: {error}", path.display()))
        };
        match error.kind() {
            io::ErrorKind::FileTooLarge => diagnostic.with_verdict(Verdict::Unsupported),
            io::ErrorKind::NotFound if span.is_some() => diagnostic
                .remedy("a path starts from the case's folder")
                .into(),
            _ => diagnostic.into(),
        }
    }

    /// Returns every value, or else every error, so that the user need not fix them one run at a
    /// time.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let mut values = Vec::new();
        let mut errors: Option<Self> = None;
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(next) => {
                    let Some(errors) = &mut errors else {
                        errors = Some(next);
                        continue;
                    };
                    errors.absorb(next);
                    if errors.diagnostics.len() >= MAX_DIAGNOSTICS {
                        break;
                    }
                }
            }
        }
        match errors {
            Some(rejection) => Err(rejection),
            None => Ok(values),
        }
    }

    /// Adds another rejection's diagnostics, and takes its verdict if that is the more serious.
    fn absorb(&mut self, other: Self) {
        if other.verdict.status() > self.verdict.status() {
            self.verdict = other.verdict;
        }
        self.diagnostics.extend(other.diagnostics);
    }
}

/// A diagnostic with no other verdict is an error in the case.
impl From<Diagnostic> for Rejection {
    fn from(diagnostic: Diagnostic) -> Self {
        diagnostic.with_verdict(Verdict::InvalidCase)
    }
}
