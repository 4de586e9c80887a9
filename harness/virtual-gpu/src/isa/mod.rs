//! Machine instructions, decoded once into the form that the execution unit runs.
//!
//! The input is the text that IGC's disassembler prints, with floats in hexadecimal. Decoding settles
//! everything that does not depend on a thread's state: where each channel's operand lies, which
//! arithmetic applies, what a message descriptor means, and where a branch leads. An instruction
//! that is not modelled decodes to [`Action::Unmodelled`], and matters only if a thread reaches it.
//!
//! [`program`] splits a listing into lines and [`mod@line`] splits each line into its fields. Then
//! [`alu`], [`dpas`], [`send`] or [`branch`] decodes the instruction, according to its mnemonic.

mod alu;
mod branch;
mod channels;
mod dpas;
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

pub use alu::{Alu, Path};
pub use branch::Branch;
pub use channels::{Channels, MAX_CHANNELS, PredicateControl};
pub use dpas::{Dpas, Matrix, Precision};
pub use message::{
    Access, Addresses, Atomic, AtomicOp, Block2d, BlockAddress, BlockOrder, Direction, Message,
    Scattered, Space,
};
pub use operand::{Source, Value};
pub use operation::{Condition, FloatOp, IntegerOp, MacroOp, Operation};
pub use program::{Action, Program};
pub use region::{IndirectAddress, Location, MACRO_REGISTERS};
pub use register_file::{Hardware, RegisterFile};
pub use send::{Descriptor, Payload, Send};
pub use types::Type;
