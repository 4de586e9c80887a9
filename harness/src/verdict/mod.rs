//! From a case and a device to a verdict.
//!
//! A verdict against a device needs a valid module, a run that is free of undefined behaviour, and an output for
//! which the specification leaves no room. `pass` needs a launch that ran.

mod agreement;
mod compare;
mod exhibit;
mod judge;
mod pattern;
mod settings;
#[cfg(test)]
mod tests;
mod trial;

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zediff_reference::Outcome;

pub use agreement::Agreement;
pub use compare::Mismatch;
pub use exhibit::Exhibit;
pub use judge::Judge;
pub use pattern::{Cell, WorkItemMap};
pub use settings::Settings;

use crate::device::{Recording, Stage};
use crate::fault::{Fault, Rejection};
use crate::words;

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
    Lacking,
    /// A case, its kernel or the command line is at fault.
    Faulty,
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
        (Self::InvalidCase, "invalid-case", Status::Faulty),
        (Self::InvalidKernel, "invalid-kernel", Status::Faulty),
        (Self::Undefined, "undefined", Status::Faulty),
        (Self::Inconclusive, "inconclusive", Status::Faulty),
        (Self::Unexpected, "unexpected", Status::Faulty),
        (Self::Unsupported, "unsupported", Status::Lacking),
        (Self::NotRun, "not-run", Status::Lacking),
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
            Self::Faulty => 2,
            Self::Lacking => 3,
        }
    }
}

/// What settled a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// The case, the front end or the reference: any device would give the same.
    Case,
    /// This device cannot run the case, and another might.
    Declined,
    /// What the device did at this stage.
    Device(Stage),
    /// A bug in zediff.
    Internal,
}

/// A verdict, and the evidence for it.
pub struct Ruling {
    pub verdict: Verdict,
    pub ground: Ground,
    pub faults: Vec<Fault>,
    pub mismatches: Vec<Mismatch>,
    pub remarks: Remarks,
}

/// What came to light on the way to a verdict, whichever it is.
#[derive(Default)]
pub struct Remarks {
    pub warnings: Vec<String>,
    pub trace: Vec<String>,
    /// The reference's run, if it ended well.
    pub reference: Option<Outcome>,
    /// The size of sub-group that the device chose, where the kernel can tell.
    pub sub_group_size: Option<u32>,
    /// It is not the size that the kernel requires.
    pub defies_sub_group_size: bool,
    /// The machine code that was replayed.
    pub recording: Option<Recording>,
    /// A digest of the wrong values.
    pub outputs: Option<u64>,
    /// A crash or a hang that a second try did not repeat.
    pub lone_failure: Option<String>,
    /// The whole module's build took too long, so the device got the case's entry points alone.
    pub was_isolated: bool,
}

impl Remarks {
    pub fn all_warnings(&self) -> impl Iterator<Item = String> {
        let lone = self
            .lone_failure
            .iter()
            .map(|failure| format!("once, and not on a second try: {failure}"));
        let isolated = self.was_isolated.then(|| {
            "the build of the whole module did not end within --timeout, so the kernel was taken out of it and \
             tested alone"
                .to_owned()
        });
        self.warnings.iter().cloned().chain(lone).chain(isolated)
    }
}

impl Ruling {
    fn new(verdict: Verdict, ground: Ground) -> Self {
        Self {
            verdict,
            ground,
            faults: Vec::new(),
            mismatches: Vec::new(),
            remarks: Remarks::default(),
        }
    }

    pub fn of_internal_error(fault: Fault) -> Self {
        Self {
            faults: vec![fault],
            ..Self::new(Verdict::Unsupported, Ground::Internal)
        }
    }

    /// The same verdict at the same stage for the same stated reason, and well-defined if the original was.
    pub fn fails_like(&self, original: &Self) -> bool {
        (self.verdict, self.ground) == (original.verdict, original.ground)
            && self.remarks.reference.is_some() >= original.remarks.reference.is_some()
            && self.mismatches.is_empty() == original.mismatches.is_empty()
            && self.symptom() == original.symptom()
    }

    /// The line that says most of a crash or a refusal, less the names and numbers that change as a kernel does.
    pub fn symptom(&self) -> String {
        let speaks = matches!(
            self.verdict,
            Verdict::Crashed | Verdict::BuildFailed | Verdict::FrontendCrashed
        );
        let Some(fault) = self.faults.first().filter(|_| speaks) else {
            return String::new();
        };
        let lines = || fault.message.lines();
        let telling = ["Assertion ", "LLVM ERROR", "UNREACHABLE", "error:"].into_iter();
        let line = telling
            .filter_map(|mark| lines().find_map(|line| Some(&line[line.find(mark)?..])))
            .next();
        let line = line
            .or_else(|| lines().next()?.split(" on ").next())
            .unwrap_or_default();
        // An assertion's condition is in quotes, and so are the names in an error.
        let unquoted: String = if line.starts_with("error:") {
            line.split(['\'', '`']).step_by(2).collect()
        } else {
            line.into()
        };
        words::joined(
            unquoted
                .split_whitespace()
                .filter(|word| !word.contains("0x") && !word.contains('%')),
            " ",
        )
    }

    fn because(mut self, message: impl ToString) -> Self {
        self.faults.push(Fault::new(message));
        self
    }
}

impl From<Rejection> for Ruling {
    fn from(Rejection { verdict, faults }: Rejection) -> Self {
        Self {
            faults,
            ..Self::new(verdict, Ground::Case)
        }
    }
}
