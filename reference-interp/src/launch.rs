//! What a kernel is given: a launch, arguments and buffers.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::image::{Image, Sampler};

/// The shape of one launch. Unused dimensions have one group of one work-item, and no offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    /// The number of work-groups in x, y and z.
    pub groups: [u32; 3],
    /// The number of work-items of one group in x, y and z.
    pub group_size: [u32; 3],
    /// The offset that is added to every global id.
    pub offset: [u64; 3],
    /// The value of the WorkDim built-in: 1, 2 or 3.
    pub dimensions: u32,
}

impl Launch {
    /// The most work-items that the reference runs in one launch.
    pub const MAX_ITEMS: u64 = 1 << 28;
    /// The most work-items that the reference runs in one work-group.
    pub const MAX_GROUP_SIZE: u64 = 8192;

    /// A one-dimensional launch with no offset.
    pub fn linear(groups: u32, group_size: u32) -> Self {
        Self {
            groups: [groups, 1, 1],
            group_size: [group_size, 1, 1],
            offset: [0; 3],
            dimensions: 1,
        }
    }

    /// The number of work-groups.
    pub fn group_count(&self) -> u64 {
        volume(self.groups)
    }

    /// The number of work-items in one group.
    pub fn items_per_group(&self) -> u64 {
        volume(self.group_size)
    }

    /// The number of work-items in all groups.
    pub fn items(&self) -> u64 {
        self.group_count().saturating_mul(self.items_per_group())
    }
}

fn volume(extent: [u32; 3]) -> u64 {
    extent
        .iter()
        .fold(1, |product, &side| product.saturating_mul(u64::from(side)))
}

/// One work-item of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkItem {
    /// The global id, the launch's offset included.
    pub global: [u64; 3],
    /// The id of the work-group.
    pub group: [u32; 3],
    /// The local id within that work-group.
    pub local: [u32; 3],
    /// How many of the three dimensions the launch uses.
    pub dimensions: u32,
}

impl fmt::Display for WorkItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dimensions = self.dimensions.clamp(1, 3) as usize;
        let format_id = |id: [u64; 3]| {
            let components: Vec<_> = id[..dimensions].iter().map(u64::to_string).collect();
            components.join(",")
        };
        let global = format_id(self.global);
        let group = format_id(self.group.map(u64::from));
        let local = format_id(self.local.map(u64::from));
        write!(f, "work-item {global} (group {group}, local id {local})")
    }
}

/// A place in one of a run's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    /// The buffer's index.
    pub buffer: usize,
    /// The offset in bytes from the buffer's start.
    pub offset: u64,
}

/// Eight bytes of a buffer that hold the address of a place in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredAddress {
    /// The first of the eight bytes.
    pub at: Address,
    /// The place that they point to.
    pub target: Address,
}

impl StoredAddress {
    /// The number of bytes that an address takes.
    pub const SIZE: usize = 8;

    /// The bytes from `at` hold the address of `target`.
    pub fn new(at: Address, target: Address) -> Self {
        Self { at, target }
    }
}

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Argument {
    /// A pointer to global or constant memory.
    Pointer(Address),
    /// A null pointer to global or constant memory.
    Null,
    /// A pointer to a new block of work-group memory.
    Local {
        /// The size of each group's block.
        bytes: u64,
    },
    /// A scalar, a vector or a struct.
    Value {
        /// The value, little-endian and laid out as the parameter's type says. It must have exactly
        /// that type's size, padding included.
        bytes: Vec<u8>,
        /// The offsets into `bytes` at which an address belongs, for addresses that are passed as
        /// integers or inside structs.
        addresses: Vec<(usize, Address)>,
    },
    /// An image. The same launch may not reach its buffer through a pointer.
    Image(Image),
    /// A sampler.
    Sampler(Sampler),
}

impl Argument {
    /// The buffer of each address or image that the argument holds.
    pub(crate) fn buffers(&self) -> Vec<usize> {
        match self {
            Self::Pointer(address) => vec![address.buffer],
            Self::Value { addresses, .. } => addresses
                .iter()
                .map(|(_, address)| address.buffer)
                .collect(),
            Self::Image(image) => vec![image.buffer],
            Self::Null | Self::Local { .. } | Self::Sampler(_) => Vec::new(),
        }
    }
}

/// A block of global memory. It starts on a 128-byte boundary.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    /// The name by which diagnoses refer to the buffer.
    pub name: &'a str,
    /// The initial contents.
    pub bytes: &'a [u8],
}
