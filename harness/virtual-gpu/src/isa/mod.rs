//! Gen12LP instructions, decoded once into the form that the execution unit runs.
//!
//! The input is the text that `iga64 -d -p=12p1 -Xprint-hex-floats` prints. Decoding settles all that does not depend
//! on a thread's state: where each channel's operand lies, which arithmetic applies, what a message descriptor means,
//! and where a branch leads. An instruction that is not modelled decodes to [`Action::Unmodelled`], and matters only if
//! a thread reaches it.

mod alu;
mod message;
mod operand;
mod parse;

pub use alu::{Alu, Condition, FloatOp, IntegerOp, Operation};
pub use message::{
    Access, AtomicOp, BlockAddress, Descriptor, Direction, LOCAL_MEMORY, Message, Send,
};
pub use operand::{Destination, File, Place, REGISTER_BYTES, Source, Type, Value};

/// The most channels of one instruction.
pub const MAX_CHANNELS: usize = 32;

/// The machine code of one kernel.
#[derive(Debug)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The text of each instruction, for messages.
    pub texts: Vec<String>,
}

impl Program {
    /// Whether any message may be an atomic on memory that work-groups share.
    pub fn may_order_groups(&self) -> bool {
        self.instructions
            .iter()
            .any(|instruction| match &instruction.action {
                Action::Send(Send {
                    known: Some(message),
                    ..
                }) => {
                    matches!(message.access, Access::Atomic { .. })
                        && message.surface != LOCAL_MEMORY
                }
                Action::Send(_) => true,
                _ => false,
            })
    }
}

#[derive(Debug)]
pub struct Instruction {
    pub channels: Channels,
    pub action: Action,
}

/// The channels that an instruction covers: `(W&f0.0) op (8|M16)`.
#[derive(Clone, Copy, Debug)]
pub struct Channels {
    /// A power of two, up to [`MAX_CHANNELS`].
    pub count: u32,
    /// It shifts the execution mask and the flag bits, but not the operands.
    pub first: u32,
    /// `(W)`: the execution mask does not apply. The predicate still does.
    pub ignores_mask: bool,
    pub predicate: Option<Predicate>,
}

impl Default for Channels {
    fn default() -> Self {
        Self {
            count: 1,
            first: 0,
            ignores_mask: false,
            predicate: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Predicate {
    /// Where the flag register starts among the 64 flag bits.
    pub flag: u32,
    pub inverted: bool,
    pub reduction: Reduction,
}

/// How groups of this many flag bits become one.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    None,
    Any(u32),
    All(u32),
}

#[derive(Debug)]
pub enum Action {
    Compute(Alu),
    Send(Send),
    Branch(Branch),
    /// `sync.bar`.
    AwaitBarrier,
    /// `nop`, and the `sync` forms that wait for the scoreboard.
    Nothing,
    /// Names what is missing.
    Unmodelled(String),
}

/// Targets are indices of instructions. `skip` is JIP: where to go when no channel is left.
#[derive(Clone, Copy, Debug)]
pub enum Branch {
    /// `if`: the channels that fail the predicate wait at `otherwise`.
    If {
        otherwise: usize,
    },
    /// `else`, `break`, `cont` and a forward `goto`: the chosen channels wait at `resume`.
    Leave {
        skip: usize,
        resume: usize,
    },
    /// `endif` and `join`.
    Join {
        skip: usize,
    },
    /// `while` and a backward `goto`: the chosen channels go round again, and the rest wait behind the branch.
    Loop {
        head: usize,
    },
    /// `jmpi`: the whole thread goes.
    Jump {
        target: usize,
    },
    /// `link` is the place in the registers that holds the way back.
    Call {
        link: usize,
        target: usize,
    },
    Return {
        link: usize,
    },
}

/// Why a line does not decode.
#[derive(Debug, PartialEq, Eq)]
enum DecodeError {
    /// `iga64` would not print this.
    Malformed(String),
    /// It may well be an instruction, and uses this, which the emulator lacks.
    Unmodelled(String),
}

type Decoded<T> = Result<T, DecodeError>;

fn malformed<T>(what: impl Into<String>) -> Decoded<T> {
    Err(DecodeError::Malformed(what.into()))
}

fn unmodelled<T>(what: impl Into<String>) -> Decoded<T> {
    Err(DecodeError::Unmodelled(what.into()))
}

fn number<T: std::str::FromStr>(text: &str) -> Decoded<T> {
    text.parse()
        .or_else(|_| malformed(format!("`{text}` is not a number that fits here")))
}
