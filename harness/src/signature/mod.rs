//! The names of findings: signatures such as `diverged:s_mul_hi+select`, and in `cause` their
//! causes.
//!
//! A signature is how the device failed, and the operations that the shrunk kernel still contains.
//! Findings with one signature most likely show one bug. Summaries and baselines store signatures
//! as text, so their spelling never changes, and any text reads back exactly as it was written.

mod cause;
mod operations;
#[cfg(test)]
pub mod tests;

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::cause::{Bug, Cause, Trigger};
pub use self::operations::{Operation, operation, operations, with_idioms};
use crate::text;
use crate::verdict::Verdict;

const STRAY_WRITE: &str = "stray-write";

/// How a device failed, and on which operations.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Signature {
    failure: Failure,
    /// This is empty only for stored text that has no colon.
    operations: Vec<Operation>,
}

/// How the device failed: the part of a signature before the colon.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    Verdict(Verdict),
    /// The buffers were right, but the kernel wrote outside them.
    StrayWrite,
    /// A name from a stored signature that this release does not know.
    Other(String),
}

impl Signature {
    /// With no operations, the signature ends at its colon.
    pub fn new(failure: Failure, operations: impl IntoIterator<Item = Operation>) -> Self {
        let mut operations = Vec::from_iter(operations);
        if operations.is_empty() {
            operations.push(Operation::default());
        }
        Self {
            failure,
            operations,
        }
    }

    pub fn failure(&self) -> &Failure {
        &self.failure
    }

    /// The operations after the colon. If nothing follows it, that is one with an empty name.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }
}

impl From<String> for Signature {
    fn from(text: String) -> Self {
        let Some((failure, operations)) = text.split_once(':') else {
            return Self {
                failure: Failure::named(&text),
                operations: Vec::new(),
            };
        };
        let operations = operations
            .split('+')
            .map(|name| Operation::new(name.to_owned()));
        Self::new(Failure::named(failure), operations)
    }
}

impl From<Signature> for String {
    fn from(signature: Signature) -> Self {
        signature.to_string()
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.failure.name())?;
        if !self.operations.is_empty() {
            write!(f, ":{}", text::joined(&self.operations, "+"))?;
        }
        Ok(())
    }
}

/// Signatures sort as their text does. Lists of them, and what a seed generates, depend on that.
impl Ord for Signature {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_string().cmp(&other.to_string())
    }
}

impl PartialOrd for Signature {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Failure {
    fn named(name: &str) -> Self {
        if name == STRAY_WRITE {
            return Self::StrayWrite;
        }
        match Verdict::all().find(|verdict| verdict.name() == name) {
            Some(verdict) => Self::Verdict(verdict),
            None => Self::Other(name.to_owned()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Verdict(verdict) => verdict.name(),
            Self::StrayWrite => STRAY_WRITE,
            Self::Other(name) => name,
        }
    }
}
