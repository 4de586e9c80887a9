//! Finds data races, in two stages.
//!
//! The [`RaceFilter`] sees every access to shared memory, and knows only work-group barriers. It
//! misses no race, but it also suspects accesses that atomics or sub-group barriers put in order,
//! and writes that all store one value. If it suspects any, the launch is run again, and the
//! [`RaceDetector`] watches just those bytes by the rules of OpenCL's memory model. The detector
//! reports only true races, and names both accesses. One kind of race is harmless: see [`optimistic`].

mod cells;
mod detector;
mod filter;
mod happens_before;
mod optimistic;

pub(crate) use detector::{Agent, ByteAccess, Race, RaceDetector};
pub(crate) use filter::{AccessKinds, ByteSet, LaneTags, RaceFilter};
pub(crate) use optimistic::OptimisticRead;

use crate::program::{Effects, Scope};
use crate::signature::AddressSpace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    pub fn non_atomic(self) -> Self {
        if self.writes() {
            Self::Write
        } else {
            Self::Read
        }
    }
}

/// The kinds of shared memory, which barriers order separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Local,
    Global,
    Image,
}

impl Region {
    pub const COUNT: usize = 3;
    pub const ALL: [Self; Self::COUNT] = [Self::Local, Self::Global, Self::Image];

    /// The regions in which a program with these effects can have a race.
    pub fn in_use(effects: &Effects) -> &'static [Self] {
        if effects.writes_images {
            &Self::ALL
        } else {
            &[Self::Local, Self::Global]
        }
    }

    pub fn of(space: AddressSpace) -> Self {
        if space == AddressSpace::Local {
            Self::Local
        } else {
            Self::Global
        }
    }

    /// The narrowest scope that holds every work-item that can reach the same bytes.
    pub fn sharing_scope(self) -> Scope {
        match self {
            Self::Local => Scope::Group,
            Self::Global | Self::Image => Scope::Device,
        }
    }
}
