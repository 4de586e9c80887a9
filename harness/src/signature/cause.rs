//! Causes, by which findings are grouped, and triggers, by which a campaign avoids a cause.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Operation, Signature};
use crate::text;

/// The key of a group of findings, such as `code-generation:EmitPass:llvm.fshl`. Only its equality
/// with another has a meaning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause(String);

impl Cause {
    pub fn new(parts: impl IntoIterator<Item: fmt::Display>) -> Self {
        Self(text::joined(parts, ":"))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Operations that show a bug where they feed one another, written as `rotate@32+negate`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Trigger {
    /// The rare operations come first.
    pub operations: Vec<Operation>,
    /// The bits in each lane of the first operation's result, if the bug is known for only those.
    pub bits: Option<u32>,
}

impl Trigger {
    /// Returns a trigger that covers more kernels, for a bug that has come again in spite of this.
    pub fn widened(&self) -> Option<Self> {
        let mut wider = self.clone();
        let rare = self.operations.iter().filter(|it| !it.is_common()).count();
        if (1..self.operations.len()).contains(&rare) {
            wider.operations.truncate(rare);
        } else if self.bits.is_some() {
            wider.bits = None;
        } else if self.operations.len() > 1 {
            wider.operations.pop();
        } else {
            return None;
        }
        Some(wider)
    }
}

impl From<String> for Trigger {
    fn from(text: String) -> Self {
        let mut trigger = Self {
            operations: Vec::new(),
            bits: None,
        };
        for part in text.split('+') {
            let (name, bits) = part.split_once('@').unwrap_or((part, ""));
            trigger.operations.push(Operation::new(name.to_owned()));
            trigger.bits = trigger.bits.or(bits.parse().ok());
        }
        trigger
    }
}

impl From<Trigger> for String {
    fn from(trigger: Trigger) -> Self {
        let mut parts = Vec::from_iter(trigger.operations.iter().map(Operation::to_string));
        if let (Some(first), Some(bits)) = (parts.first_mut(), trigger.bits) {
            *first += &format!("@{bits}");
        }
        parts.join("+")
    }
}

/// The names that triage gives a finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bug {
    pub signature: Signature,
    /// Summaries of earlier releases have none, and neither has a finding that was not shrunk.
    pub cause: Option<Cause>,
    /// A kernel that has not been shrunk far enough has none.
    pub trigger: Option<Trigger>,
}

impl Bug {
    pub fn with_signature(signature: Signature) -> Self {
        Self {
            signature,
            cause: None,
            trigger: None,
        }
    }

    /// Returns the name of the group that the finding belongs to.
    pub fn group(&self) -> Cause {
        self.cause
            .clone()
            .unwrap_or_else(|| Cause::new([&self.signature]))
    }

    /// Whether a later finding shows this bug. Without a cause, the signatures decide, and the
    /// later one may have fewer operations, because shrinking gets further than it used to.
    pub fn is_shown_by(&self, later: &Self) -> bool {
        match (&self.cause, &later.cause) {
            (Some(cause), Some(later_cause)) => cause == later_cause,
            (None, Some(_)) => self.signature.includes(&later.signature),
            (_, None) => self.signature == later.signature,
        }
    }
}

impl Signature {
    /// Whether the other signature has the same failure, and no operation that this one lacks.
    fn includes(&self, other: &Self) -> bool {
        let own = BTreeSet::from_iter(&self.operations);
        self.failure == other.failure && other.operations.iter().all(|it| own.contains(it))
    }
}
