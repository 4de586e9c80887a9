//! A checking CPU interpreter for SPIR-V compute kernels.

mod launch;
mod signature;

pub use launch::{Address, Argument, Buffer, Launch, WorkItem};
pub use signature::{AddressSpace, Needs, Parameter, Type};
