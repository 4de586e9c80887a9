//! Gen12LP instructions, decoded once into the form that the execution unit runs.
//!
//! The input is the text that `iga64 -d -p=12p1 -Xprint-hex-floats` prints. Decoding settles
//! everything that does not depend on a thread's state: where each channel's operand lies, which
//! arithmetic applies, what a message descriptor means, and where a branch leads. An instruction
//! that is not modelled decodes to [`Action::Unmodelled`], and matters only if a thread reaches it.
//!
//! [`program`] splits a listing into lines and [`mod@line`] splits each line into its fields. Then
//! [`alu`], [`send`] or [`branch`] decodes the instruction, according to its mnemonic.

mod alu;
mod branch;
mod channels;
mod descriptor;
mod error;
mod immediate;
mod line;
mod message;
mod operand;
mod operation;
mod program;
mod region;
mod register_file;
mod send;
mod types;

pub use alu::Alu;
pub use branch::Branch;
pub use channels::{Channels, PredicateControl};
pub use message::{Access, Atomic, AtomicOp, BTI_SLM, BlockAddress, Direction, Message, Scattered};
pub use operand::{Source, Value};
pub use operation::{Condition, FloatOp, IntegerOp, Operation};
pub use program::{Action, Program};
pub use region::{IndirectAddress, Location};
pub use register_file::{REGISTER_BYTES, RegisterFile};
pub use send::{Descriptor, Send};
pub use types::Type;
