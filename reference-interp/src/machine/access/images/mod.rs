//! The steps that access images.
//!
//! `operands` checks one lane's image, sampler and coordinates. `read` and `write` then take that
//! lane, in either run, and `allowed` works out what else a device may read. `batch` and
//! `batch_filter` are the fast paths of the exact run, which take all lanes at once, and leave
//! every error to the others.

mod allowed;
mod batch;
mod batch_filter;
mod operands;
mod read;
mod write;

use rustc_hash::FxHashMap;

use super::Location;
use crate::image::Image;
use crate::launch::Argument;
use crate::machine::memory::AllocationKind;
use crate::machine::{Active, InterpResult, Machine, Memory};
use crate::program::{ImageProperty, Semantics, Slot};
use crate::spirv::Site;
use crate::uncertainty::{Tracked, Uncertainty};

/// The images of one launch.
pub(in crate::machine) struct Images {
    /// The image of each argument that is one.
    arguments: Vec<Option<BoundImage>>,
    /// By lane and address, the pixels of `read_write` images that no fence has yet made visible to
    /// the lane that wrote them.
    unfenced_writes: FxHashMap<(usize, u64), Site>,
}

/// An image, and where its pixels are.
#[derive(Clone, Copy)]
struct BoundImage {
    image: Image,
    allocation: usize,
    address: u64,
}

impl Images {
    pub fn new(arguments: &[Argument], memory: &Memory) -> Self {
        let bind = |argument: &Argument| {
            let &Argument::Image(image) = argument else {
                return None;
            };
            let mut allocations = memory.allocations.iter();
            let allocation =
                allocations.position(|it| it.kind == AllocationKind::Buffer(image.buffer))?;
            Some(BoundImage {
                image,
                allocation,
                address: memory.allocations[allocation].address,
            })
        };
        Self {
            arguments: arguments.iter().map(bind).collect(),
            unfenced_writes: FxHashMap::default(),
        }
    }

    pub fn start_batch(&mut self) {
        self.unfenced_writes.clear();
    }

    fn find(&self, handle: u64) -> Option<BoundImage> {
        let index = usize::try_from(handle.checked_sub(1)?).ok()?;
        *self.arguments.get(index)?
    }
}

impl BoundImage {
    fn pixel(&self, pixel: [usize; 3]) -> Location {
        let offset = self.image.offset_of(pixel);
        Location {
            allocation: self.allocation,
            offset,
            size: self.image.format.pixel_size(),
            address: self.address + offset as u64,
        }
    }

    fn channel(&self, pixel: Location, channel: usize) -> Location {
        let size = self.image.format.channel.size();
        Location {
            offset: pixel.offset + channel * size,
            size,
            address: pixel.address + (channel * size) as u64,
            ..pixel
        }
    }

    fn property(&self, property: ImageProperty) -> u64 {
        let format = self.image.format;
        match property {
            ImageProperty::Size(axis) => self.image.size[axis].into(),
            ImageProperty::ChannelOrder => format.order.in_spirv() as u64,
            ImageProperty::ChannelType => format.channel.in_spirv() as u64,
        }
    }
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn query_image(
        &mut self,
        to: Slot,
        image: Slot,
        property: ImageProperty,
        active: &Active,
    ) -> InterpResult {
        if let Some(bound) = self.uniform_image(image) {
            self.registers.set_uniform(to, bound.property(property));
            return Ok(());
        }

        self.registers.clear(to);
        for lane in active.lanes() {
            let value = match self.image_in(image, lane) {
                Ok(bound) => Tracked::certain(bound.property(property)),
                Err(_) if self.is_interval_run() => {
                    let openness = self.openness_of([image], lane);
                    Tracked::new(0, Uncertainty::open(u32::MAX.into(), openness))
                }
                Err(behaviour) => return Err(self.undefined(lane, behaviour)),
            };
            self.registers.set(to, lane, value);
        }
        Ok(())
    }

    /// The image in a slot, if every lane certainly has the same one.
    fn uniform_image(&self, slot: Slot) -> Option<BoundImage> {
        if self.registers.is_uncertain(slot) {
            return None;
        }
        self.images.find(self.registers.uniform(slot)?)
    }

    /// Lets each lane whose fence names images read what it has written.
    pub(in crate::machine) fn fence_own_pixels(&mut self, semantics: Slot, active: &Active) {
        if self.images.unfenced_writes.is_empty() {
            return;
        }
        let registers = &self.registers;
        self.images.unfenced_writes.retain(|&(lane, _), _| {
            !active.mask.contains(lane) || registers.get(semantics, lane) & Semantics::IMAGE == 0
        });
    }
}
