//! What a kernel is given: a launch, arguments and buffers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The shape of one launch. Unused dimensions have one group of one work-item, and no offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    /// Work-groups in x, y and z.
    pub groups: [u32; 3],
    /// Work-items of one group in x, y and z.
    pub group_size: [u32; 3],
    /// What is added to every global id.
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
    /// Its global id, the launch's offset included.
    pub global: [u64; 3],
    /// The id of its work-group.
    pub group: [u32; 3],
    /// Its id within that group.
    pub local: [u32; 3],
    /// How many of the three dimensions the launch uses.
    pub dimensions: u32,
}

impl fmt::Display for WorkItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = self.dimensions.clamp(1, 3) as usize;
        let id = |id: [u64; 3]| {
            id[..used]
                .iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join(",")
        };
        let (group, local) = (self.group.map(u64::from), self.local.map(u64::from));
        write!(
            f,
            "work-item {} (group {}, local id {})",
            id(self.global),
            id(group),
            id(local)
        )
    }
}

/// A place in one of a run's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    /// The buffer's index.
    pub buffer: usize,
    /// Bytes from its start.
    pub offset: u64,
}

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Argument {
    /// For a pointer to global or constant memory.
    Pointer(Address),
    /// For a pointer to global or constant memory: a null pointer.
    Null,
    /// For a pointer to work-group memory.
    Local {
        /// The size of each group's block.
        bytes: u64,
    },
    /// For a scalar, a vector or a struct.
    Value {
        /// Little-endian and laid out as the parameter's type says: exactly its size, padding included.
        bytes: Vec<u8>,
        /// Offsets into `bytes` at which an address belongs, for addresses passed as integers or inside structs.
        addresses: Vec<(usize, Address)>,
    },
}

/// A block of global memory. It starts on a 128-byte boundary.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    /// What diagnoses call it.
    pub name: &'a str,
    /// Its initial contents.
    pub bytes: &'a [u8],
}
