//! Why a run stopped, and the words for it.

use std::fmt::Write;

use super::doubt::Origin;
use super::memory::{Memory, Place};
use crate::launch::Launch;
use crate::program::{Scope, Trap, UndefReason};
use crate::race::{Side, Touch};
use crate::signature::AddressSpace;
use crate::spirv::{Code, Site};

pub(crate) type Step<T = ()> = Result<T, Box<Halt>>;

#[derive(Debug)]
pub(crate) enum Halt {
    Undefined {
        site: Site,
        item: u64,
        fault: Fault,
    },
    StepLimit {
        site: Site,
        item: u64,
    },
    CallDepth,
    Cancelled,
    /// The allocation at this address was read unscreened, and is now written.
    Unscreened(u64),
}

#[derive(Debug)]
pub(crate) enum Fault {
    Access {
        address: u64,
        size: u64,
        writes: bool,
        why: BadAccess,
    },
    Race {
        address: u64,
        earlier: Side,
        later: Side,
    },
    /// `absent` is a work-item of the same group that is elsewhere.
    Divergent {
        scope: Scope,
        absent: u64,
    },
    Trap(Trap),
    Use(Use, Origin),
    Output {
        address: u64,
        origin: Origin,
    },
    Unreachable,
    PrivateAtomic,
    Print(String),
    Assert(String),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BadAccess {
    OutOfBounds,
    Misaligned(u64),
    ReadOnly,
    Dead,
    WrongSpace(AddressSpace),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Use {
    Branch,
    Address,
    Divisor,
    Length,
}

/// What a diagnosis draws its names from.
pub(crate) struct Wording<'a> {
    pub code: &'a Code,
    pub launch: &'a Launch,
    pub memory: &'a Memory<'a>,
}

impl Wording<'_> {
    pub fn undefined(&self, site: Site, item: u64, fault: &Fault) -> String {
        let (who, at) = (self.launch.item(item), self.code.quote(site));
        match fault {
            Fault::Access {
                address,
                size,
                writes,
                why,
            } => {
                let (kind, what) = self.access(*address, *size, *writes, *why);
                format!("{kind}: {who} {what}, at {at}")
            }
            Fault::Race {
                address,
                earlier,
                later,
            } => {
                let remedy = match self.launch.item(earlier.item).group == who.group {
                    _ if earlier.touch.is_atomic() && later.touch.is_atomic() => {
                        "widen the atomics' scope to cover both"
                    }
                    true => {
                        "put a barrier between them whose flags name this memory, or use atomics"
                    }
                    false => {
                        "no barrier orders different work-groups; give each its own place, or use atomics"
                    }
                };
                format!(
                    "data race on {}: {}, and {}, with nothing to order them; {remedy}",
                    self.place(*address),
                    self.side(earlier),
                    self.side(later)
                )
            }
            Fault::Divergent { scope, absent } => format!(
                "divergent barrier or group operation: {who} reaches {at} without {}; all of a {} must execute it together",
                self.launch.item(*absent),
                if *scope == Scope::Group {
                    "work-group"
                } else {
                    "sub-group"
                }
            ),
            Fault::Trap(trap) => format!("{}: {who}, at {at}", trap_words(*trap)),
            Fault::Use(purpose, origin) => {
                let purpose = match purpose {
                    Use::Branch => "decides a branch",
                    Use::Address => "is used as an address",
                    Use::Divisor => "is used as a divisor",
                    Use::Length => "is used as the size of a copy",
                };
                format!(
                    "an undefined value {purpose}: {who}, at {at}; {}",
                    self.origin(origin)
                )
            }
            Fault::Output { address, origin } => {
                format!(
                    "an undefined value reaches an output: {who} stores it to {}, at {at}; {}",
                    self.place(*address),
                    self.origin(origin)
                )
            }
            Fault::Unreachable => format!("unreachable code is reached: {who}, at {at}"),
            Fault::PrivateAtomic => format!("an atomic on private memory: {who}, at {at}"),
            Fault::Print(why) => format!("printf does not match its format: {why}; {who}, at {at}"),
            Fault::Assert(text) => format!("a failed assert: {text}; {who}, at {at}"),
        }
    }

    pub fn same_value(&self, address: u64, earlier: &Side, later: &Side) -> String {
        format!(
            "work-items write the same value to {} with nothing to order them: {}, and {}",
            self.place(address),
            self.side(earlier),
            self.side(later)
        )
    }

    pub fn place(&self, address: u64) -> String {
        self.memory.place(address).map_or_else(
            || format!("the address {address:#x}"),
            |place| place.to_string(),
        )
    }

    fn access(
        &self,
        address: u64,
        size: u64,
        writes: bool,
        why: BadAccess,
    ) -> (&'static str, String) {
        const NEAR_NULL: u64 = 1 << 16;
        let action = format!(
            "{} {size} byte{}",
            if writes { "writes" } else { "reads" },
            if size == 1 { "" } else { "s" }
        );
        let Some(place) = self.memory.place(address) else {
            return match address < NEAR_NULL || address.wrapping_neg() < NEAR_NULL {
                true => (
                    "null pointer",
                    format!("{action} at offset {} from null", address as i64),
                ),
                false => (
                    "out-of-bounds access",
                    format!(
                        "{action} at the address {address:#x}, which is in no buffer or variable"
                    ),
                ),
            };
        };
        let Place { size: whole, .. } = place;
        let (kind, detail) = match why {
            BadAccess::OutOfBounds => (
                if writes {
                    "out-of-bounds write"
                } else {
                    "out-of-bounds read"
                },
                format!(
                    "which has {whole} byte{}",
                    if whole == 1 { "" } else { "s" }
                ),
            ),
            BadAccess::Misaligned(alignment) => (
                "misaligned access",
                format!("through a pointer that must be aligned to {alignment} bytes"),
            ),
            BadAccess::ReadOnly => (
                "store to constant memory",
                "which the kernel has declared read-only".into(),
            ),
            BadAccess::Dead => ("access outside a lifetime", "which has ended".into()),
            BadAccess::WrongSpace(space) => (
                "pointer of the wrong storage class",
                format!("through a {space} pointer"),
            ),
        };
        (kind, format!("{action} at {place}, {detail}"))
    }

    fn side(&self, side: &Side) -> String {
        let verb = match side.touch {
            Touch::Read => "reads it",
            Touch::Write => "writes it",
            Touch::AtomicRead => "reads it atomically",
            Touch::AtomicWrite => "writes it atomically",
        };
        format!(
            "{} {verb} at {}",
            self.launch.item(side.item),
            self.code.quote(side.site)
        )
    }

    fn origin(&self, origin: &Origin) -> String {
        let mut text = format!("the value comes from {}", self.code.quote(origin.site));
        text += match origin.why {
            UndefReason::Undef => "",
            UndefReason::NeverWritten => ", which reads uninitialised memory",
            UndefReason::WideShift => ", a shift by the width or more",
            UndefReason::WideBitField => ", a bit field that passes the width",
            UndefReason::OutOfRange => ", whose float is out of the integer's range",
            UndefReason::ZeroRemainder => ", a remainder by zero",
            UndefReason::NotFinite => {
                ", whose fast-math flags rule out the NaN or infinity that it met"
            }
            UndefReason::BadBounds => ", whose minimum is above its maximum",
            UndefReason::BadDomain => ", which is not defined for its operands",
            UndefReason::Beyond24Bits => ", whose operands have more than 24 bits",
            UndefReason::InactiveLane => ", which reads a lane that is inactive or absent",
            UndefReason::NoBitSet => ", whose ballot has no bit set",
        };
        if let Some(address) = origin.address {
            let _ = write!(text, " at {}", self.place(address));
        }
        text
    }
}

fn trap_words(trap: Trap) -> String {
    match trap {
        Trap::DivisionByZero => "integer division by zero",
        Trap::DivisionOverflow => "overflow in a division of the least integer by -1",
        Trap::SignedWrap => "signed overflow in an instruction marked NoSignedWrap",
        Trap::UnsignedWrap => "unsigned overflow in an instruction marked NoUnsignedWrap",
        Trap::VectorIndex => "a vector index out of bounds",
        Trap::FalseAssumption => "an assumption that is false",
        Trap::NotUniform => "an operand that must be the same in the whole group, and is not",
        Trap::NoSuchLane => "a broadcast from a work-item that the group lacks",
        Trap::ClusterSize => "a cluster size that is no power of two, or exceeds the sub-group",
        Trap::Misaligned(alignment) => {
            return format!("misaligned block access, which needs {alignment} bytes");
        }
    }
    .into()
}
