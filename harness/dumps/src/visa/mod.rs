//! An interpreter for vISA, the virtual machine code that EmitPass hands to IGC's finalizer.
//!
//! `program` and `operand` read a dump. `run` gives each hardware `thread` its `payload`, and a
//! thread executes `arithmetic` and `messages` on its `registers`. The meaning of each instruction
//! follows `documentation/visa` in IGC's source.

mod arithmetic;
mod messages;
mod operand;
mod payload;
mod program;
mod registers;
mod run;
mod thread;

pub use self::program::Program;
pub use self::run::{Access, Accesses, run};

/// How a run treats what vISA leaves open, or what its users get wrong.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Every byte of an unwritten variable and of unwritten memory.
    pub junk: u8,
    /// Whether `(-)` and `(abs)` wrap in the type of their source, as LLVM's instructions would.
    /// In vISA they do not, so if this makes a wrong run right, a modifier was folded wrongly.
    pub wraps_modifiers: bool,
    pub substitute: Option<Substitute>,
}

/// A value that an instruction gives the traced work-item in place of its own result.
#[derive(Clone, Copy)]
pub struct Substitute {
    /// The instruction's number.
    pub instruction: u32,
    pub bits: u128,
}

impl Rules {
    pub fn with_junk(junk: u8) -> Self {
        Self {
            junk,
            wraps_modifiers: false,
            substitute: None,
        }
    }
}
