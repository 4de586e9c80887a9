//! What is not certain about a value, in a register or in memory.
//!
//! The exact run knows one kind of uncertainty: undefined bits. The interval run adds what a device
//! may legally do otherwise. A float may then lie anywhere in an interval, and any other value may
//! be *open*, which means that the specification does not settle it.

mod byte_state;
mod float_words;
mod range;
mod shadow;

use std::fmt;

pub(crate) use byte_state::ByteState;
pub(crate) use float_words::FloatWords;
pub(crate) use range::{AddressRange, Bounds, ChannelRange, IntRange};
pub(crate) use shadow::{Shadow, Writer};

use crate::float::{Ends, Format, Interval};
use crate::integer::all_ones;
use crate::program::UndefReason;
use crate::spirv::Site;

/// One scalar as the reference has computed it, with its uncertainty.
#[derive(Clone, Copy)]
pub(crate) struct Tracked {
    pub bits: u64,
    pub uncertainty: Uncertainty,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Uncertainty {
    /// The bits in which a device's value may differ. If there are none, `cause` means nothing.
    pub bits: u64,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Undefined(Origin),
    /// Undefined too, but the value may be copied to an output.
    Padding(Origin),
    Open(Openness),
    /// An open integer with known bounds.
    Ranged(Openness, IntRange),
    /// An integer from an image, or for one, that may be any in the range.
    Channel(ChannelRange),
    /// An integer that is an address: its bits are the device's choice, but it names a known place.
    Address,
    /// A pointer into a known allocation, at an open offset. The range may leave the allocation.
    OpenOffset(Openness, AddressRange),
    /// A float that may be any in the interval.
    Float(Format, Interval),
}

/// Where an undefined value arose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin {
    pub site: Site,
    pub reason: UndefReason,
    /// The address that was read, if the value came from memory.
    pub address: Option<u64>,
}

/// What an open value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Openness {
    /// The bits of an address.
    Address,
    /// The sign and payload of a NaN.
    NanBits,
    /// The order in which work-items reach an atomic.
    AtomicOrder,
    /// A conversion, comparison or bitcast of a float that may have several values.
    UndecidedFloat,
    /// An instruction whose result on these operands is the implementation's choice.
    ImplementationDefined,
    /// Memory that changes, and that a function marked Const or Pure accesses.
    PureFunction,
    /// The pixel that a sampler selects, or the rounding of a channel.
    ImageAccuracy,
}

impl fmt::Display for Openness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Address => "the bits of an address",
            Self::NanBits => "the bits of a NaN",
            Self::AtomicOrder => "the order of atomics",
            Self::UndecidedFloat => "a float that the specification lets a device round otherwise",
            Self::ImplementationDefined => "a result that is implementation-defined",
            Self::PureFunction => "memory that a function marked Const or Pure accesses",
            Self::ImageAccuracy => "the accuracy with which a device samples or writes an image",
        })
    }
}

impl Tracked {
    pub fn new(bits: u64, uncertainty: Uncertainty) -> Self {
        Self { bits, uncertainty }
    }

    pub fn certain(bits: u64) -> Self {
        Self::new(bits, Uncertainty::NONE)
    }

    pub fn is_certain(&self) -> bool {
        self.uncertainty.is_none()
    }

    /// The ends of the value as a float of this format, if they say all there is to say.
    pub fn ends(&self, format: Format) -> Option<Ends> {
        match self.uncertainty.cause {
            _ if self.is_certain() => Some(Ends::point(format.decode(self.bits))),
            Cause::Float(own, interval) if own == format => Ends::of_uncertain(interval),
            _ => None,
        }
    }
}

impl Uncertainty {
    pub const NONE: Self = Self {
        bits: 0,
        cause: Cause::Address,
    };

    pub fn undefined(bits: u64, site: Site, reason: UndefReason) -> Self {
        let origin = Origin {
            site,
            reason,
            address: None,
        };
        Self {
            bits,
            cause: Cause::Undefined(origin),
        }
    }

    pub fn open(bits: u64, openness: Openness) -> Self {
        Self {
            bits,
            cause: Cause::Open(openness),
        }
    }

    pub fn of_float(format: Format, ends: Ends) -> Self {
        if ends.is_certain() {
            return Self::NONE;
        }
        Self {
            bits: all_ones(format.bits()),
            cause: Cause::Float(format, ends.to_interval()),
        }
    }

    /// The uncertainty of a result whose `bits` depend on these operands. The first operand that
    /// is open gives the cause, or failing that the first that is undefined.
    pub fn from_operands(bits: u64, operands: impl IntoIterator<Item = Self>) -> Self {
        let mut first_undefined = None;
        for operand in operands {
            if let Some(origin) = operand.origin() {
                first_undefined.get_or_insert(origin);
            } else if !operand.is_none() {
                return Self::open(bits, operand.openness());
            }
        }
        match first_undefined {
            Some(origin) => Self {
                bits,
                cause: Cause::Undefined(origin),
            },
            None => Self::NONE,
        }
    }

    pub fn is_none(&self) -> bool {
        self.bits == 0
    }

    /// Whether a pointer with this uncertainty points into the same allocation on every device.
    pub fn keeps_allocation(&self) -> bool {
        self.is_none() || matches!(self.cause, Cause::OpenOffset(..))
    }

    /// Where the value arose, if it is undefined.
    pub fn origin(&self) -> Option<Origin> {
        match self.cause {
            Cause::Undefined(origin) | Cause::Padding(origin) if self.bits != 0 => Some(origin),
            _ => None,
        }
    }

    /// Why something that depends on the value's bits is open.
    pub fn openness(&self) -> Openness {
        match self.cause {
            Cause::Open(openness) | Cause::Ranged(openness, _) | Cause::OpenOffset(openness, _) => {
                openness
            }
            Cause::Address => Openness::Address,
            Cause::Channel(_) => Openness::ImageAccuracy,
            Cause::Float(_, interval) if !interval.has_numbers() => Openness::NanBits,
            Cause::Float(..) | Cause::Undefined(_) | Cause::Padding(_) => Openness::UndecidedFloat,
        }
    }
}
