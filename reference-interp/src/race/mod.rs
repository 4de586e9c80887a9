//! Data races, found in two stages.
//!
//! The [`Screen`] sees every access to shared memory, and knows only work-group barriers. It misses no race, but it
//! also suspects accesses that atomics or sub-group barriers put in order, and writes that all store one value. If it
//! suspects any, the launch is run again, and the [`Watch`] follows just those bytes by the rules of OpenCL's memory
//! model. It reports only true races, and names both sides.

mod order;
mod screen;
mod watch;

pub(crate) use order::Order;
pub(crate) use screen::{Screen, Suspects, Tags};
pub(crate) use watch::{Side, Watch};

use crate::signature::AddressSpace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Touch {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    pub fn plain(self) -> Self {
        if self.writes() {
            Self::Write
        } else {
            Self::Read
        }
    }
}

/// The two kinds of shared memory, which barriers order separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Local,
    Global,
}

impl Region {
    pub const BOTH: [Self; 2] = [Self::Local, Self::Global];

    pub fn of(space: AddressSpace) -> Self {
        if space == AddressSpace::Local {
            Self::Local
        } else {
            Self::Global
        }
    }
}
