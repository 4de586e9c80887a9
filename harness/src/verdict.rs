//! The verdicts that a case can get, and the exit status of each.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Pass,
    Built,
    Diverged,
    BuildFailed,
    KernelMissing,
    Crashed,
    Hung,
    FrontendCrashed,
    InvalidCase,
    InvalidKernel,
    Undefined,
    Inconclusive,
    Unexpected,
    Unsupported,
    NotRun,
}

/// What a verdict means for the run as a whole. Of several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Clean,
    /// The machine lacks a device, a tool or a feature.
    Incomplete,
    /// A case, its kernel or the command line is at fault.
    UserError,
    /// The device or its toolchain is at fault.
    Finding,
}

impl Verdict {
    const TABLE: [(Self, &str, Status); 15] = [
        (Self::Pass, "pass", Status::Clean),
        (Self::Built, "built", Status::Clean),
        (Self::Diverged, "diverged", Status::Finding),
        (Self::BuildFailed, "build-failed", Status::Finding),
        (Self::KernelMissing, "kernel-missing", Status::Finding),
        (Self::Crashed, "crashed", Status::Finding),
        (Self::Hung, "hung", Status::Finding),
        (Self::FrontendCrashed, "frontend-crashed", Status::Finding),
        (Self::InvalidCase, "invalid-case", Status::UserError),
        (Self::InvalidKernel, "invalid-kernel", Status::UserError),
        (Self::Undefined, "undefined", Status::UserError),
        (Self::Inconclusive, "inconclusive", Status::UserError),
        (Self::Unexpected, "unexpected", Status::UserError),
        (Self::Unsupported, "unsupported", Status::Incomplete),
        (Self::NotRun, "not-run", Status::Incomplete),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::TABLE.into_iter().map(|(verdict, ..)| verdict)
    }

    pub fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    pub fn status(self) -> Status {
        Self::TABLE[self as usize].2
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Verdict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::all()
            .find(|verdict| verdict.name() == name)
            .ok_or_else(|| de::Error::custom(format!("`{name}` is no verdict")))
    }
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Finding => 1,
            Self::UserError => 2,
            Self::Incomplete => 3,
        }
    }
}
