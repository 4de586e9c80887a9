//! The reasons for which the machine stops early. [`messages`](super::messages) has their wording.

use crate::image::{Image, TexelType};
use crate::outcome::AllowableRule;
use crate::program::{Scope, Trap, UndefReason};
use crate::race::Race;
use crate::signature::AddressSpace;
use crate::spirv::Site;
use crate::uncertainty::Origin;

/// The halt is boxed so that the result of a step fits in a register.
pub(crate) type InterpResult<T = ()> = Result<T, Box<Halt>>;

#[derive(Debug)]
pub(crate) enum Halt {
    Undefined {
        site: Site,
        item: u64,
        behaviour: UndefinedBehaviour,
    },
    StepLimit {
        site: Site,
        item: u64,
    },
    CallDepth,
    Cancelled,
    /// The allocation at this address was read while its race filter was off, and is now written.
    NeedsRaceFilter {
        address: u64,
    },
}

#[derive(Debug)]
pub(crate) enum UndefinedBehaviour {
    InvalidAccess(InvalidAccess),
    InvalidPixelAccess(InvalidPixelAccess),
    /// An image or a sampler that is no argument and no constant.
    InvalidHandle,
    DataRace(Race),
    /// A barrier or a group operation that only part of its group executes.
    Divergence {
        scope: Scope,
        /// A work-item of the same group that is elsewhere.
        absent_item: u64,
    },
    Trap(Trap),
    /// An undefined value is used where it must be defined.
    UndefinedUse(Use, Origin),
    /// An undefined value is left in a buffer.
    UndefinedOutput {
        address: u64,
        origin: Origin,
    },
    Unreachable,
    PrivateAtomic,
    /// An access gets in the way of the asynchronous copy at `copy`, before the wait for that.
    AccessDuringCopy {
        address: u64,
        copy: Site,
    },
    /// The kernel ends before the wait for an asynchronous copy.
    UnfinishedCopy,
    BrokenRestrict {
        address: u64,
        parameter: Site,
    },
    ConstantMemoryChanges {
        address: u64,
    },
    PrintfMismatch(String),
    FailedAssert(String),
}

impl UndefinedBehaviour {
    /// The address that was accessed, if the behaviour is about one.
    pub fn address(&self) -> Option<u64> {
        match *self {
            Self::InvalidAccess(InvalidAccess { address, .. })
            | Self::InvalidPixelAccess(InvalidPixelAccess { address, .. })
            | Self::DataRace(Race { address, .. })
            | Self::UndefinedOutput { address, .. }
            | Self::AccessDuringCopy { address, .. }
            | Self::BrokenRestrict { address, .. }
            | Self::ConstantMemoryChanges { address } => Some(address),
            _ => None,
        }
    }

    /// The address of an access that no allocation admits.
    pub fn invalid_address(&self) -> Option<u64> {
        match self {
            Self::InvalidAccess(access) => Some(access.address),
            _ => None,
        }
    }

    /// Whether the behaviour is undefined only by a promise that the module makes, or by an order
    /// that it fails to ask for.
    pub fn rests_on_promise(&self) -> bool {
        use UndefReason::{LeftAllocation, Misaligned, NotFinite};
        match self {
            Self::InvalidAccess(access) => !matches!(
                access.error,
                AccessError::OutOfBounds | AccessError::WrongSpace(_)
            ),
            Self::Trap(trap) => matches!(
                trap,
                Trap::SignedWrap
                    | Trap::UnsignedWrap
                    | Trap::FalseAssumption
                    | Trap::ForbiddenRead
                    | Trap::ForbiddenWrite
            ),
            Self::UndefinedUse(_, origin) | Self::UndefinedOutput { origin, .. } => {
                matches!(origin.reason, LeftAllocation | Misaligned | NotFinite)
            }
            Self::DataRace(_) | Self::Unreachable | Self::BrokenRestrict { .. } => true,
            _ => false,
        }
    }

    pub fn allowable_rule(&self) -> Option<AllowableRule> {
        match self {
            Self::DataRace(_) => Some(AllowableRule::Race),
            Self::BrokenRestrict { .. } => Some(AllowableRule::Restrict),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InvalidAccess {
    pub address: u64,
    pub size: u64,
    pub writes: bool,
    pub error: AccessError,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum AccessError {
    OutOfBounds,
    /// The pointer lacks this alignment.
    Misaligned(u64),
    ReadOnly,
    OutsideLifetime,
    /// The pointer is of this storage class, and the allocation is not.
    WrongSpace(AddressSpace),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InvalidPixelAccess {
    pub image: Image,
    /// The address of the image's buffer.
    pub address: u64,
    /// The indices along each axis, before any addressing.
    pub pixel: [i64; 3],
    pub writes: bool,
    pub error: PixelError,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PixelError {
    OutOfRange,
    /// This coordinate is infinite or NaN, or stands for an infinite position.
    NotFinite(f32),
    WrongType(TexelType),
    /// Integer coordinates go with a sampler that filters, or that has normalized coordinates.
    IntegerCoordinates,
    FilteredIntegers,
    /// A sampler repeats, and has no normalized coordinates.
    UnnormalizedRepeat,
    /// The work-item has written the pixel here, and has passed no fence for images since.
    Unfenced(Site),
}

/// A use for which a value must be defined.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Use {
    Branch,
    Address,
    Divisor,
    CopySize,
    /// As an image, a sampler or a coordinate.
    Pixel,
}
