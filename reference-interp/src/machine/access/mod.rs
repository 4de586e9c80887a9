//! The steps that access memory.
//!
//! An access is first checked and located ([`locate`]), and is also shown to the race detection
//! ([`race_checks`]). Both have a fast path that takes all active lanes at once, and a general one
//! that takes a single lane. [`scalars`] moves the data of all lanes at once, and [`intervals`] the
//! intervals of floats.

mod async_copies;
mod atomics;
mod bounds;
mod copy;
mod deferred;
mod images;
mod intervals;
mod lifetimes;
mod load_store;
mod locate;
mod open_stores;
mod punning;
mod pure_calls;
mod race_checks;
mod scalars;

use std::ops::Range;

pub(super) use async_copies::AsyncCopies;
pub(super) use deferred::DeferredAccesses;
pub(super) use images::Images;
pub(super) use punning::TypeUses;
pub(super) use pure_calls::PureCall;
use scalars::{BatchLocation, Pattern, Runs, Scalars};

use crate::program::Access;

/// Where one lane's valid access lies.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub allocation: usize,
    /// The offset among the bytes of all the allocation's instances.
    pub offset: usize,
    pub size: usize,
    pub address: u64,
}

impl Location {
    pub fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.size
    }
}

/// The bytes that an access covers, counted from its pointer.
#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    size: u64,
}

impl Extent {
    /// The bytes of a scalar load or store.
    fn of(access: &Access) -> Self {
        Self {
            offset: access.offset.into(),
            size: access.size.into(),
        }
    }
}

/// Runs `$body` with `$size` as a constant, so that each size gets a loop of its own.
macro_rules! with_constant_size {
    ($size:ident, $body:expr) => {
        match $size {
            1 => with_constant_size!(@ $size = 1, $body),
            2 => with_constant_size!(@ $size = 2, $body),
            4 => with_constant_size!(@ $size = 4, $body),
            _ => with_constant_size!(@ $size = 8, $body),
        }
    };
    (@ $size:ident = $value:literal, $body:expr) => {{
        // Unlike a variable, a constant is known inside a closure that is not inlined.
        #[allow(non_upper_case_globals)]
        const $size: usize = $value;
        $body
    }};
}
use with_constant_size;
