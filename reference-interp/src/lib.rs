//! A checking CPU interpreter for SPIR-V compute kernels.

mod error;
mod float;
mod integer;
mod launch;
mod lower;
mod machine;
mod module;
mod options;
mod outcome;
mod printf;
mod program;
mod race;
mod run;
mod signature;
mod spirv;

pub use error::{Invalid, ReadError, ReadErrorKind, Violation};
pub use launch::{Address, Argument, Buffer, Launch, WorkItem};
pub use module::{Kernel, Module};
pub use options::{FloatRules, Options};
pub use outcome::{Allowed, Diagnosis, DiagnosisKind, Judgement, Openness, Outcome};
pub use run::{Call, allowed, run};
pub use signature::{AddressSpace, Needs, Parameter, Type};
