//! The verdicts that a case can get, and the exit status of each.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The outcome of one case on one device. `docs/verdicts.md` explains each in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// The device ran the kernel, and its result is one that the specification allows.
    Pass,
    /// The kernel was built on a device that runs nothing.
    Built,
    /// The device's result is one that the specification does not allow.
    Diverged,
    /// The driver refused a valid module.
    BuildFailed,
    /// The driver built the module, and then had no such kernel.
    KernelMissing,
    /// The driver or its compiler died.
    Crashed,
    /// The build or the launch did not end in time.
    Hung,
    /// A tool that turns the source into SPIR-V died.
    FrontendCrashed,
    /// The case file has an error.
    InvalidCase,
    /// The kernel does not compile, or is not valid SPIR-V.
    InvalidKernel,
    /// The kernel has undefined behaviour on these inputs.
    Undefined,
    /// The run neither shows a bug nor rules one out.
    Inconclusive,
    /// The reference's result differs from the case's `expect`.
    Unexpected,
    /// The case needs something that the device, the machine or zediff lacks.
    Unsupported,
    /// The run ended, or the device stopped working, before the case had run.
    NotRun,
}

/// What a verdict means for the run as a whole. Of several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Nothing needs attention.
    Clean,
    /// The machine lacks a device, a tool or a feature.
    Incomplete,
    /// A case, its kernel or the command line has an error.
    UserError,
    /// The device or its toolchain has a bug.
    Finding,
}

impl Verdict {
    const ALL: [Self; 15] = [
        Self::Pass,
        Self::Built,
        Self::Diverged,
        Self::BuildFailed,
        Self::KernelMissing,
        Self::Crashed,
        Self::Hung,
        Self::FrontendCrashed,
        Self::InvalidCase,
        Self::InvalidKernel,
        Self::Undefined,
        Self::Inconclusive,
        Self::Unexpected,
        Self::Unsupported,
        Self::NotRun,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    /// Returns the word for the verdict in output, in summaries and in case files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Built => "built",
            Self::Diverged => "diverged",
            Self::BuildFailed => "build-failed",
            Self::KernelMissing => "kernel-missing",
            Self::Crashed => "crashed",
            Self::Hung => "hung",
            Self::FrontendCrashed => "frontend-crashed",
            Self::InvalidCase => "invalid-case",
            Self::InvalidKernel => "invalid-kernel",
            Self::Undefined => "undefined",
            Self::Inconclusive => "inconclusive",
            Self::Unexpected => "unexpected",
            Self::Unsupported => "unsupported",
            Self::NotRun => "not-run",
        }
    }

    pub fn status(self) -> Status {
        match self {
            Self::Pass | Self::Built => Status::Clean,
            Self::Diverged
            | Self::BuildFailed
            | Self::KernelMissing
            | Self::Crashed
            | Self::Hung
            | Self::FrontendCrashed => Status::Finding,
            Self::InvalidCase
            | Self::InvalidKernel
            | Self::Undefined
            | Self::Inconclusive
            | Self::Unexpected => Status::UserError,
            Self::Unsupported | Self::NotRun => Status::Incomplete,
        }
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
            .ok_or_else(|| de::Error::custom(format!("`{name}` is not a verdict")))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_lists_the_variants_in_order_and_skips_none() {
        let indices = Verdict::all().map(|verdict| verdict as usize);
        assert!(indices.eq(0..=Verdict::NotRun as usize));
    }
}
