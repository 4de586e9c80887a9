//! The machine's memory: one allocation for each buffer, variable and argument.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::mask::Mask;
use super::parallel::PrivatePages;
use crate::image::Image;
use crate::race::{RaceFilter, Region};
use crate::signature::AddressSpace;
use crate::uncertainty::{ByteState, Openness, Shadow};

/// The alignment that a [`Buffer`](crate::Buffer) is promised to have on every device.
pub(super) const BUFFER_ALIGNMENT: u64 = 128;

#[derive(Default)]
pub(crate) struct Memory<'a> {
    /// The allocations in order of address.
    pub allocations: Vec<Allocation<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AllocationKind {
    /// The run's buffer with this index.
    Buffer(usize),
    Variable,
    /// The bytes of a kernel argument, or the local memory that one asks for.
    Argument,
}

/// A block of memory at one address.
///
/// Each lane has an *instance* of its own of private memory, and each group one of local memory.
/// All instances have the same address. Other memory has a single instance.
#[derive(Clone)]
pub(crate) struct Allocation<'a> {
    pub name: Cow<'a, str>,
    pub kind: AllocationKind,
    pub space: AddressSpace,
    pub address: u64,
    /// The size of one instance.
    pub size: usize,
    pub writable: bool,
    /// Present if the current launch gets this buffer as an image.
    pub image: Option<Image>,
    /// This is a buffer that no launch of the run writes. Only the interval run knows of any.
    pub is_unchanging: bool,
    /// The bytes of all instances, one after another.
    pub bytes: Cow<'a, [u8]>,
    pub shadow: Shadow,
    /// The bytes that are padding in a new instance.
    pub padding: &'a [Range<usize>],
    /// The lanes for which a private variable is outside its lifetime.
    pub dead_lanes: Option<Mask>,
    /// For each instance, whether and why a store through an open pointer may have overwritten any
    /// of its bytes. This is empty while there has been no such store.
    pub clobbered: Vec<Option<Openness>>,
    pub race_filter: RaceFilter,
    /// For each byte, 1 more than the number of the work-item that last wrote it. This is empty
    /// unless writers are recorded.
    pub writers: Vec<u32>,
    /// Present in one thread's view of writable global memory.
    pub private_pages: Option<PrivatePages<'a>>,
}

impl<'a> Allocation<'a> {
    /// Makes an allocation with a single instance.
    pub fn new(
        name: Cow<'a, str>,
        kind: AllocationKind,
        space: AddressSpace,
        address: u64,
        bytes: Cow<'a, [u8]>,
    ) -> Self {
        Self {
            name,
            kind,
            space,
            address,
            size: bytes.len(),
            writable: space != AddressSpace::Constant,
            image: None,
            is_unchanging: false,
            bytes,
            shadow: Shadow::default(),
            padding: &[],
            dead_lanes: None,
            clobbered: Vec::new(),
            race_filter: RaceFilter::default(),
            writers: Vec::new(),
            private_pages: None,
        }
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.kind, AllocationKind::Buffer(_))
    }

    pub fn region(&self) -> Region {
        match self.image {
            Some(_) => Region::Image,
            None => Region::of(self.space),
        }
    }

    /// Whether lanes or groups have instances of their own.
    pub fn is_instanced(&self) -> bool {
        matches!(self.space, AddressSpace::Private | AddressSpace::Local)
    }

    /// Whether a pointer of this storage class may point here. `None` stands for a generic pointer.
    pub fn is_reachable_from(&self, pointer_space: Option<AddressSpace>) -> bool {
        use AddressSpace::{Constant, Global};
        match (pointer_space, self.space) {
            _ if self.image.is_some() => false,
            (None, _) | (Some(Global), Constant) | (Some(Constant), Global) => true,
            (Some(pointer_space), own_space) => pointer_space == own_space,
        }
    }

    /// Whether an address lies in the allocation, or just past its end.
    pub fn reaches(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) <= self.size as u64
    }

    /// Whether an address lies in the allocation, and no device may put another there too. Equal
    /// constants may be merged, and a variable whose lifetime is over may have lost its place.
    fn owns(&self, address: u64) -> bool {
        let is_constant = self.kind == AllocationKind::Variable && !self.writable;
        let is_alive = self.dead_lanes.as_ref().is_none_or(Mask::is_empty);
        address.wrapping_sub(self.address) < self.size as u64 && is_alive && !is_constant
    }

    /// Whether the race detector follows any of the bytes.
    pub fn is_watched(&self) -> bool {
        !self.race_filter.watched.is_empty()
    }

    /// Whether the race detector follows the byte at this offset among all instances.
    pub fn watches(&self, offset: usize) -> bool {
        self.race_filter.watched.contains(offset % self.size)
    }

    /// The shadow, ready to be written.
    pub fn shadow_mut(&mut self) -> &mut Shadow {
        self.shadow.allocate(self.bytes.len());
        &mut self.shadow
    }

    /// Makes these instances as if they had never been written.
    #[inline(never)]
    pub fn make_uninitialised(&mut self, instances: Range<usize>) {
        let size = self.size;
        let padding = self.padding;
        let shadow = self.shadow_mut();
        let bytes = instances.start * size..instances.end * size;
        shadow.fill(bytes, ByteState::NeverWritten);
        for gap in padding {
            for instance in instances.clone() {
                let start = instance * size;
                shadow.fill(start + gap.start..start + gap.end, ByteState::Padding);
            }
        }

        if let Some(clobbered) = self.clobbered.get_mut(instances) {
            clobbered.fill(None);
        }
    }

    /// Records that any byte of an instance may have been overwritten. Returns whether that is new.
    pub fn clobber(&mut self, instance: usize, openness: Openness) -> bool {
        let instance_count = self.bytes.len().checked_div(self.size).unwrap_or(0);
        self.clobbered
            .resize(instance_count.max(instance + 1), None);
        self.clobbered[instance].replace(openness).is_none()
    }

    /// Why the byte at `offset` may have been overwritten, if its instance is clobbered.
    pub fn clobbered_at(&self, offset: usize) -> Option<Openness> {
        let instance = offset.checked_div(self.size)?;
        *self.clobbered.get(instance)?
    }

    pub fn place(&self, address: u64) -> Place {
        let noun = match (self.kind, self.space) {
            _ if self.image.is_some() => "the image".into(),
            (AllocationKind::Buffer(_), _) => "the buffer".into(),
            (AllocationKind::Argument, AddressSpace::Local) => "the local argument".into(),
            (AllocationKind::Argument, _) => "the argument".into(),
            (AllocationKind::Variable, space) => format!("the {space} variable"),
        };
        Place {
            allocation: format!("{noun} `{}`", self.name),
            allocation_size: self.size,
            offset: address.wrapping_sub(self.address) as i64,
            image: self.image,
        }
    }
}

/// An address as a diagnosis names it. It may lie outside its allocation.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    allocation: String,
    pub allocation_size: usize,
    offset: i64,
    image: Option<Image>,
}

impl Place {
    /// How many bytes lie between the address and the start of its allocation.
    pub fn distance(&self) -> u64 {
        self.offset.unsigned_abs()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(image), Ok(offset)) = (self.image, usize::try_from(self.offset)) {
            let pixel = image.name_pixel(image.pixel_at(offset));
            return write!(f, "{pixel} of {}", self.allocation);
        }
        write!(f, "byte offset {} of {}", self.offset, self.allocation)
    }
}

impl<'a> Memory<'a> {
    #[inline(never)]
    pub fn insert(&mut self, allocation: Allocation<'a>) {
        let is_before = |other: &Allocation| other.address < allocation.address;
        let index = self.allocations.partition_point(is_before);
        self.allocations.insert(index, allocation);
    }

    /// The index of the allocation that starts at this address.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.allocations
            .binary_search_by_key(&address, |allocation| allocation.address)
            .ok()
    }

    /// The index of the allocation that an address most likely came from. Null and what is near it
    /// came from none, and so did an address far beyond the last allocation.
    #[inline(never)]
    pub fn nearest(&self, address: u64) -> Option<usize> {
        let allocations = &self.allocations;
        let next = allocations.partition_point(|allocation| allocation.address <= address);
        let previous = next.checked_sub(1);
        let previous_end = match previous {
            Some(previous) => allocations[previous].address + allocations[previous].size as u64,
            None => 0,
        };
        let overshoot = address.saturating_sub(previous_end);
        match allocations.get(next) {
            Some(allocation) if allocation.address - address < overshoot => Some(next),
            // The first allocation's address is at least the gap between any two.
            None if overshoot > allocations.first()?.address => None,
            _ => previous,
        }
    }

    pub fn place(&self, address: u64) -> Option<Place> {
        let index = self.nearest(address)?;
        Some(self.allocations[index].place(address))
    }

    pub fn in_same_allocation(&self, a: u64, b: u64) -> bool {
        let allocation = self.nearest(a);
        allocation.is_some() && allocation == self.nearest(b)
    }

    /// Whether two addresses are equal on every device, or unequal on every device.
    pub fn settles_equality(&self, a: u64, b: u64) -> bool {
        let (Some(first), Some(second)) = (self.nearest(a), self.nearest(b)) else {
            return false;
        };
        if first == second {
            return true;
        }

        // The end of one allocation may be the start of the next, and each address space may count
        // from zero.
        let first = &self.allocations[first];
        let second = &self.allocations[second];
        first.space == second.space && first.owns(a) && second.owns(b)
    }

    /// Whether an address is that of one instance of an allocation, and would mean something else
    /// to those who share memory of this space.
    pub fn is_foreign_in(&self, address: u64, space: AddressSpace) -> bool {
        let Some(index) = self.nearest(address) else {
            return false;
        };
        match self.allocations[index].space {
            AddressSpace::Private => space != AddressSpace::Private,
            AddressSpace::Local => !matches!(space, AddressSpace::Private | AddressSpace::Local),
            _ => false,
        }
    }

    /// The alignment that every device must give the allocation that an address came from.
    pub fn guaranteed_alignment(&self, address: u64) -> u64 {
        match self.nearest(address) {
            Some(index) if self.allocations[index].is_buffer() => BUFFER_ALIGNMENT,
            _ => 1,
        }
    }
}
