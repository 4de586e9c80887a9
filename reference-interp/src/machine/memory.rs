//! Allocations: buffers, variables and arguments.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::doubt::Places;
use super::mask::Mask;
use super::shadow::{Note, Shadow};
use super::threads::Share;
use crate::outcome::Openness;
use crate::race::Screen;
use crate::signature::AddressSpace;

/// What the contract promises of a buffer's address.
pub(super) const BUFFER_ALIGNMENT: u64 = 128;

#[derive(Default)]
pub(crate) struct Memory<'a> {
    /// In order of address.
    pub allocations: Vec<Allocation<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Buffer(usize),
    Variable,
    Argument,
}

#[derive(Clone)]
pub(crate) struct Allocation<'a> {
    pub name: Cow<'a, str>,
    pub role: Role,
    pub space: AddressSpace,
    pub address: u64,
    /// Of one instance: each lane has its own of private memory, and each group of local memory.
    pub size: usize,
    pub writable: bool,
    /// All instances, one after another.
    pub bytes: Cow<'a, [u8]>,
    pub shadow: Shadow,
    /// What is padding in a new instance.
    pub padding: &'a [Range<usize>],
    /// The lanes for which a private variable is outside its lifetime.
    pub dead: Option<Mask>,
    /// By instance: a store went to an open place in it. Empty while none has.
    pub opened: Vec<Option<Openness>>,
    pub screen: Screen,
    /// For each byte, 1 more than the number of the work-item that last wrote it. Empty unless that is recorded.
    pub writers: Vec<u32>,
    /// For a thread's own view of global memory.
    pub share: Option<Share<'a>>,
}

impl<'a> Allocation<'a> {
    pub fn new(
        name: impl Into<Cow<'a, str>>,
        role: Role,
        space: AddressSpace,
        address: u64,
        bytes: Cow<'a, [u8]>,
    ) -> Self {
        Self {
            name: name.into(),
            role,
            space,
            address,
            size: bytes.len(),
            writable: space != AddressSpace::Constant,
            bytes,
            shadow: Shadow::default(),
            padding: &[],
            dead: None,
            opened: Vec::new(),
            screen: Screen::default(),
            writers: Vec::new(),
            share: None,
        }
    }

    pub fn is_instanced(&self) -> bool {
        matches!(self.space, AddressSpace::Private | AddressSpace::Local)
    }

    /// Whether a pointer of this storage class may point into it.
    pub fn admits(&self, space: Option<AddressSpace>) -> bool {
        use AddressSpace::{Constant, Global};
        space.is_none_or(|space| {
            space == self.space
                || matches!((space, self.space), (Global, Constant) | (Constant, Global))
        })
    }

    pub fn shadow_mut(&mut self) -> &mut Shadow {
        self.shadow.prepare(self.bytes.len())
    }

    /// Makes these instances undefined.
    pub fn forget(&mut self, instances: Range<usize>) {
        let (size, padding) = (self.size, self.padding);
        let shadow = self.shadow_mut();
        shadow.fill(
            instances.start * size..instances.end * size,
            Note::NeverWritten,
        );
        for start in instances
            .clone()
            .map(|instance| instance * size)
            .filter(|_| !padding.is_empty())
        {
            padding
                .iter()
                .for_each(|gap| shadow.fill(start + gap.start..start + gap.end, Note::Padding));
        }
        self.opened
            .get_mut(instances)
            .unwrap_or_default()
            .fill(None);
    }

    /// Returns whether that is news.
    pub fn open(&mut self, instance: usize, why: Openness) -> bool {
        self.opened.resize(
            self.bytes
                .len()
                .checked_div(self.size)
                .unwrap_or(0)
                .max(instance + 1),
            None,
        );
        self.opened[instance].replace(why).is_none()
    }

    /// Why the byte at `offset` may have been overwritten, if it may.
    pub fn openness(&self, offset: usize) -> Option<Openness> {
        *self.opened.get(offset.checked_div(self.size)?)?
    }

    pub fn place(&self, address: u64) -> Place {
        let noun = match (self.role, self.space) {
            (Role::Buffer(_), _) => "the buffer".into(),
            (Role::Argument, AddressSpace::Local) => "the local argument".into(),
            (Role::Argument, _) => "the argument".into(),
            (Role::Variable, space) => format!("the {space} variable"),
        };
        Place {
            allocation: format!("{noun} `{}`", self.name),
            offset: address.wrapping_sub(self.address) as i64,
            size: self.size,
        }
    }
}

/// An address, as a diagnosis names it.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub allocation: String,
    pub offset: i64,
    pub size: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "byte offset {} of {}", self.offset, self.allocation)
    }
}

impl<'a> Memory<'a> {
    pub fn insert(&mut self, allocation: Allocation<'a>) {
        self.allocations.insert(
            self.allocations
                .partition_point(|other| other.address < allocation.address),
            allocation,
        );
    }

    pub fn at(&self, address: u64) -> Option<usize> {
        self.allocations
            .binary_search_by_key(&address, |allocation| allocation.address)
            .ok()
    }

    /// The allocation that an address most likely came from. Null, and what is near it, came from none.
    #[inline]
    pub fn nearest(&self, address: u64) -> Option<usize> {
        let next = self
            .allocations
            .partition_point(|allocation| allocation.address <= address);
        let previous = next.checked_sub(1);
        let end = previous.map_or(0, |previous| {
            self.allocations[previous].address + self.allocations[previous].size as u64
        });
        match self.allocations.get(next) {
            Some(after) if after.address - address < address.saturating_sub(end) => Some(next),
            None if address.saturating_sub(end) > self.allocations.first()?.address => None,
            _ => previous,
        }
    }

    pub fn place(&self, address: u64) -> Option<Place> {
        self.nearest(address)
            .map(|index| self.allocations[index].place(address))
    }
}

impl Places for Memory<'_> {
    fn share_allocation(&self, a: u64, b: u64) -> bool {
        self.nearest(a)
            .is_some_and(|index| Some(index) == self.nearest(b))
    }

    fn alignment(&self, address: u64) -> u64 {
        match self
            .nearest(address)
            .map(|index| self.allocations[index].role)
        {
            Some(Role::Buffer(_)) => BUFFER_ALIGNMENT,
            _ => 1,
        }
    }
}

/// Runs `$body` with `$size` as a constant, so that each width gets a loop of its own.
macro_rules! with_size {
    ($size:ident, $body:expr) => {
        match $size {
            1 => with_size!(@ $size = 1, $body),
            2 => with_size!(@ $size = 2, $body),
            4 => with_size!(@ $size = 4, $body),
            _ => with_size!(@ $size = 8, $body),
        }
    };
    (@ $size:ident = $value:literal, $body:expr) => {{
        // Unlike a variable, a constant is known inside a closure that is not inlined.
        #[allow(non_upper_case_globals)]
        const $size: usize = $value;
        $body
    }};
}
pub(super) use with_size;

/// A little-endian scalar of up to 8 bytes.
#[inline(always)]
pub(crate) fn read(bytes: &[u8], offset: usize, size: usize) -> u64 {
    let mut word = [0; 8];
    word[..size].copy_from_slice(&bytes[offset..offset + size]);
    u64::from_le_bytes(word)
}

#[inline(always)]
pub(crate) fn write(bytes: &mut [u8], offset: usize, size: usize, value: u64) {
    bytes[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
}
