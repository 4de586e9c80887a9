//! The messages about code and how it is built.

use std::ffi::OsString;

use super::{BuildId, CodeId, DeviceId};
use crate::wire::{wire_enum, wire_struct};

/// Code as a program gives it to a driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code {
    /// OpenCL C.
    Source(Vec<u8>),
    /// SPIR-V, or a driver's own binary.
    Binary(Vec<u8>),
}
wire_enum!(Code: 0 Source(text), 1 Binary(bytes));

/// One call of a driver's compiler or linker, for one device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    /// The device.
    pub device: DeviceId,
    /// What is asked for.
    pub step: Step,
    /// What goes in. Only a link has more than one.
    pub inputs: Vec<Input>,
    /// The headers that the program hands to the compiler.
    pub headers: Vec<Header>,
    /// The options, as the program wrote them.
    pub options: String,
    /// The working directory, from which the compiler looks for other headers.
    pub directory: OsString,
}
wire_struct!(Build: device, step, inputs, headers, options, directory);

/// What a [`Build`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Compile one input and make it ready to launch.
    Whole,
    /// Compile one input for a later link.
    Compile,
    /// Link what was compiled.
    Link,
}
wire_enum!(Step: 0 Whole, 1 Compile, 2 Link);

/// What goes into a [`Build`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Code, with the specialization constants that the program has set for it.
    Code(CodeId, Vec<Constant>),
    /// The result of an earlier build.
    Built(BuildId),
}
wire_enum!(Input: 0 Code(code, constants), 1 Built(build));

/// The value of a specialization constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its bytes.
    pub value: Vec<u8>,
}
wire_struct!(Constant: id, value);

/// The size of a specialization constant, which Level Zero leaves to the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConstantSize {
    /// Its `SpecId`.
    pub id: u32,
    /// Its bytes.
    pub size: u64,
}
wire_struct!(ConstantSize: id, size);

/// What a kernel takes for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// This many bytes.
    Value(u64),
    /// A size of local memory.
    Local,
}
wire_enum!(Parameter: 0 Value(size), 1 Local);

/// A header that exists only in the program's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The name by which a source includes it.
    pub name: String,
    /// Its text.
    pub code: CodeId,
}
wire_struct!(Header: name, code);

/// How a [`Build`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildEnd {
    /// The driver did not say that the code failed to build.
    Accepted,
    /// The compiler or the linker failed.
    Failed,
}
wire_enum!(BuildEnd: 0 Accepted, 1 Failed);
