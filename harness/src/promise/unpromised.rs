//! The things that a device need not get right, and their names in a message.

use std::fmt;

use rspirv::spirv::Capability;

use super::requirements::Version;
use crate::text;

/// A message names this many things, and counts the rest.
const MAX_LISTED: usize = 5;

/// Something that a case uses and a device did not promise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Unpromised {
    Version {
        used: Version,
        offered: Version,
    },
    Capability(Capability),
    Extension(String),
    InstructionSet(String),
    /// An instruction, an operand or a combination of them, in words.
    Feature(String),
    /// A feature that the module uses without declaring what it needs.
    Undeclared(String),
    /// A rule of SPIR-V that the module breaks, and that the reference does not check.
    BrokenRule(String),
    /// A rule of SPIR-V that the module breaks, and that the reference warns of.
    ToleratedRule(String),
    /// Something that is needed only by kernels which the case does not launch.
    OtherKernels,
    /// Room on a CPU's stack for this many bytes of private memory.
    Stack(u64),
    IrreducibleFlow,
    RequiredSubGroupSize(u32),
    SubGroupLayout,
    BoolLayout,
}

impl Unpromised {
    /// Lists some things, to follow the words "the device did not promise".
    pub fn list(all: &[Self]) -> String {
        let listed = text::joined(all.iter().take(MAX_LISTED), ", or ");
        match all.len().saturating_sub(MAX_LISTED) {
            0 => listed,
            more => format!("{listed}, or {}", text::counted(more, "other thing")),
        }
    }
}

impl fmt::Display for Unpromised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version { used, offered } => write!(
                f,
                "SPIR-V {}.{} (it offers {}.{})",
                used.0, used.1, offered.0, offered.1
            ),
            Self::Capability(capability) => write!(f, "the capability {capability:?}"),
            Self::Extension(name) => write!(f, "the extension {name}"),
            Self::InstructionSet(name) => write!(f, "the instruction set {name}"),
            Self::Feature(words) => f.write_str(words),
            Self::Undeclared(words) => {
                write!(f, "{words} in a module that does not declare that")
            }
            Self::BrokenRule(rule) | Self::ToleratedRule(rule) => {
                write!(f, "to accept a module in which {rule}")
            }
            Self::OtherKernels => f.write_str("all that the rest of the module needs"),
            Self::Stack(bytes) => write!(
                f,
                "a stack for {bytes} bytes of private memory in one group (`ulimit -s` may give it)"
            ),
            Self::IrreducibleFlow => {
                f.write_str("irreducible control flow (a loop with several entries)")
            }
            Self::RequiredSubGroupSize(size) => write!(
                f,
                "to build every kernel at a required sub-group size of {size}"
            ),
            Self::SubGroupLayout => {
                f.write_str("how it divides a work-group of several rows into sub-groups")
            }
            Self::BoolLayout => f.write_str("a size or a bit pattern for a bool in memory"),
        }
    }
}
