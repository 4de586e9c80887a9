//! Finds and copies the memory that a launch can reach.
//!
//! A launch's flags do not say which memory it uses: SYCL allows every kernel all of it. So the
//! library follows whatever looks like an address, first in the arguments and then in the memory
//! that those lead to. A number that only looks like one costs a needless copy. An address that is
//! disguised leads to memory that zediff does not have, and the launch is then `unsupported`.

use std::collections::HashSet;

use super::allocations::Allocation;
use crate::in_program::Handle;
use crate::protocol::{Argument, Image, MAX_LAUNCH_BYTES, MemoryKind, Region, Sampler, Unchecked};

/// A buffer, an allocation or an image to be copied.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) kind: MemoryKind,
    pub(crate) parent: Option<u64>,
    pub(crate) start: u64,
    pub(crate) span: u64,
    /// The number of bytes in a copy.
    pub(crate) size: u64,
    /// The OpenCL buffer or the image, or null for memory that has an address.
    pub(crate) object: Handle,
    pub(crate) image: Option<Image>,
}

impl From<Allocation> for Place {
    fn from(allocation: Allocation) -> Place {
        Place {
            kind: allocation.kind,
            parent: None,
            start: allocation.start,
            span: allocation.size,
            size: allocation.size,
            object: Handle::NULL,
            image: None,
        }
    }
}

/// The places that a launch is known to reach.
#[derive(Default)]
pub(crate) struct Reach {
    pub(crate) places: Vec<Place>,
    addresses: HashSet<u64>,
}

/// How a driver's memory is found and read.
pub(crate) trait Memory {
    /// See [`Allocations::pointed_at`](super::allocations::Allocations::pointed_at).
    fn pointed_at(&self, bytes: &[u8], stride: usize) -> Vec<Allocation>;
    /// The present contents of each place.
    fn read(&self, places: &[Place]) -> Result<Vec<Vec<u8>>, Unchecked>;
}

impl Reach {
    /// Replaces each argument that is the handle of a buffer, an image or a sampler by what zediff
    /// needs to know of it, and adds its memory.
    pub(crate) fn find_objects(
        &mut self,
        arguments: &mut [Argument],
        place_of: impl Fn(Handle) -> Option<Place>,
        sampler_of: impl Fn(Handle) -> Option<Sampler>,
    ) {
        for argument in arguments {
            let Some(handle) = handle_in(argument) else {
                continue;
            };
            if let Some(sampler) = sampler_of(handle) {
                *argument = Argument::Sampler(sampler);
                continue;
            }
            let Some(place) = place_of(handle) else {
                continue;
            };
            let known = self.places.iter().position(|other| other.object == handle);
            let index = known.unwrap_or(self.places.len()) as u32;
            if known.is_none() {
                self.places.push(place);
            }
            *argument = match place.image {
                Some(image) => Argument::Image(index, image),
                None => Argument::Buffer(index),
            };
        }
    }

    /// Adds the allocations that the arguments point at.
    pub(crate) fn follow_arguments(&mut self, arguments: &[Argument], memory: &impl Memory) {
        for argument in arguments {
            if let Argument::Bytes(bytes) = argument {
                // A packed struct can hold an address at any offset.
                self.add(memory.pointed_at(bytes, 1));
            }
        }
    }

    /// Reads the places, and all that their contents lead to.
    pub(crate) fn read_all(&mut self, memory: &impl Memory) -> Result<Vec<Vec<u8>>, Unchecked> {
        let mut contents = Vec::new();
        while contents.len() < self.places.len() {
            self.check_size()?;
            for bytes in memory.read(&self.places[contents.len()..])? {
                if self.places[contents.len()].image.is_none() {
                    self.add(memory.pointed_at(&bytes, 8));
                }
                contents.push(bytes);
            }
        }
        Ok(contents)
    }

    pub(crate) fn check_size(&self) -> Result<(), Unchecked> {
        let sizes = self.places.iter().map(|place| place.size);
        let total = sizes.fold(0, u64::saturating_add);
        if total > MAX_LAUNCH_BYTES {
            return Err(Unchecked::TooLarge(total));
        }
        Ok(())
    }

    /// Pairs each place with its contents.
    pub(crate) fn regions(&self, contents: Vec<Vec<u8>>) -> Vec<Region> {
        let region = |(place, bytes): (&Place, _)| Region {
            kind: place.kind,
            parent: place.parent,
            start: place.start,
            span: place.span,
            bytes,
        };
        self.places.iter().zip(contents).map(region).collect()
    }

    fn add(&mut self, allocations: Vec<Allocation>) {
        for allocation in allocations {
            if self.addresses.insert(allocation.start) {
                self.places.push(allocation.into());
            }
        }
    }
}

fn handle_in(argument: &Argument) -> Option<Handle> {
    let Argument::Bytes(bytes) = argument else {
        return None;
    };
    Some(Handle(usize::from_ne_bytes(
        bytes.as_slice().try_into().ok()?,
    )))
}

/// Room for a copy of `place`.
pub(crate) fn room_for(place: &Place) -> Result<Vec<u8>, Unchecked> {
    let mut bytes = Vec::new();
    let size = place.size as usize;
    bytes
        .try_reserve_exact(size)
        .map_err(|_| Unchecked::OutOfMemory)?;
    bytes.resize(size, 0);
    Ok(bytes)
}

/// The contents of each region after a launch, where they differ from those before it.
pub(crate) fn changes(before: &[Region], after: Vec<Vec<u8>>) -> Vec<Option<Vec<u8>>> {
    let change = |(region, bytes): (&Region, Vec<u8>)| (region.bytes != bytes).then_some(bytes);
    before.iter().zip(after).map(change).collect()
}
