//! From a shrunk finding to the part of the compiler that is at fault, and to a way around it.
//!
//! For Intel's graphics compiler, `dumped_build` has the kernel built once more with dumps, and the
//! crate `zediff-dumps` runs those on the `workload`. For Intel's CPU runtime, `bisect` limits the
//! number of passes. `workaround` tries switches on the case as the user gave it.
//!
//! A compiler reads its environment only once, so each of these uses a worker of its own.

mod bisect;
mod dumped_build;
mod origin;
#[cfg(test)]
mod tests;
mod workaround;
mod workload;

use std::fmt;

use serde::{Deserialize, Serialize};
use zediff_dumps::{Mechanism, NotPlaced, Placement};

pub use self::origin::Origin;
pub use self::workaround::{Workaround, find_workaround};
use crate::case::Case;
use crate::device::{Device, DeviceInfo, Variables, Vendor};
use crate::oracle::{Assessment, Oracle, Reproducer};

/// Opens the finding's device again, in a fresh worker with these further variables.
pub type Reopen<'a> = &'a dyn Fn(&Variables) -> Option<Box<dyn Device>>;

/// A shrunk finding, and the means to look into it.
pub struct Subject<'a> {
    pub oracle: &'a Oracle,
    pub case: &'a Case,
    pub assessment: &'a Assessment,
    pub reproducer: &'a Reproducer,
    pub device: &'a DeviceInfo,
    pub reopen: Reopen<'a>,
}

/// Where a finding's fault lies.
pub enum Culprit {
    /// IGC's dumps show it.
    Placed {
        placement: Box<Placement>,
        origin: Option<Origin>,
    },
    /// The kernel was compiled for another SIMD width than it requires.
    SimdWidth,
    /// Intel's CPU runtime fails with the passes up to this one, and not with one fewer.
    Bisected {
        pass: String,
    },
    NotPlaced {
        reason: String,
    },
}

/// The `stage` of a culprit in a summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Reader,
    Library,
    Optimizer,
    CodeGeneration,
    Finalizer,
    SimdWidth,
    /// A summary of a later release may have stages that this one does not know.
    #[serde(other)]
    NotPlaced,
}

/// Returns `None` for a compiler that zediff cannot look into.
pub fn find_culprit(subject: &Subject) -> Option<Culprit> {
    let found = match subject.device.vendor {
        Vendor::IntelGpu if subject.assessment.evidence.ignored_sub_group_size => {
            Ok(Culprit::SimdWidth)
        }
        Vendor::IntelGpu if subject.device.replays() => Err(NotPlaced(
            "recorded machine code comes with no dumps".to_owned(),
        )),
        Vendor::IntelGpu => dumped_build::place(subject),
        Vendor::IntelCpu => bisect::place(subject),
        _ => return None,
    };
    Some(found.unwrap_or_else(|NotPlaced(reason)| Culprit::NotPlaced { reason }))
}

fn not_placed<T>(reason: impl ToString) -> Result<T, NotPlaced> {
    Err(NotPlaced(reason.to_string()))
}

impl Culprit {
    pub fn placement(&self) -> Option<&Placement> {
        match self {
            Self::Placed { placement, .. } => Some(placement),
            _ => None,
        }
    }

    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Placed { origin, .. } => origin.as_ref(),
            _ => None,
        }
    }

    pub fn stage(&self) -> Stage {
        match self {
            Self::Placed { placement, .. } => match placement.stage {
                zediff_dumps::Stage::Reader => Stage::Reader,
                zediff_dumps::Stage::Library => Stage::Library,
                zediff_dumps::Stage::Optimizer => Stage::Optimizer,
                zediff_dumps::Stage::CodeGeneration => Stage::CodeGeneration,
                zediff_dumps::Stage::Finalizer => Stage::Finalizer,
                _ => Stage::NotPlaced,
            },
            Self::SimdWidth => Stage::SimdWidth,
            Self::Bisected { .. } => Stage::Optimizer,
            Self::NotPlaced { .. } => Stage::NotPlaced,
        }
    }

    pub fn pass(&self) -> Option<&str> {
        match self {
            Self::Placed { placement, .. } => placement.pass.as_deref(),
            Self::Bisected { pass } => Some(pass),
            Self::SimdWidth | Self::NotPlaced { .. } => None,
        }
    }

    /// Returns the guilty operation as a cause has it, where one fault shows in several.
    pub fn operation_of_cause(&self) -> Option<String> {
        let placement = self.placement()?;
        let operation = placement.operation.as_deref()?;
        Some(match &placement.mechanism {
            // Any instruction that the modifier is folded into goes wrong.
            Some(Mechanism::UnwrappedModifier {
                is_signed: true, ..
            }) => "signed-modifier".to_owned(),
            Some(Mechanism::UnwrappedModifier { .. }) => "unsigned-modifier".to_owned(),
            Some(Mechanism::PartOfVector) => format!("vector-{operation}"),
            Some(Mechanism::InvalidCast) => "invalid-cast".to_owned(),
            // One routine of EmitPass emits all the halves of 64-bit arithmetic.
            _ if operation.ends_with(".pair") => "pair".to_owned(),
            _ => operation
                .replace("fshr", "fshl")
                .replace("mad_hi", "mul_hi"),
        })
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
