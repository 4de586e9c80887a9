//! What a dump is run on: launches, their arguments, and buffers.

use std::ops::Range;

/// The launches of one case, and its buffers before the first of them.
#[derive(Clone)]
pub struct Workload {
    /// The launches, in the order in which they run.
    pub launches: Vec<Launch>,
    /// The initial contents of each buffer, which lies at its [`buffer_address`].
    pub buffers: Vec<Vec<u8>>,
    /// The most instructions that one run may execute.
    pub step_limit: u64,
    /// A run gives up as soon as this holds.
    pub must_stop: fn() -> bool,
}

/// One launch of a kernel.
#[derive(Clone)]
pub struct Launch {
    /// The kernel's name.
    pub entry: String,
    /// The number of work-groups in x, y and z.
    pub groups: [u32; 3],
    /// The number of work-items of a group in x, y and z.
    pub group_size: [u32; 3],
    /// The global offset.
    pub offset: [u32; 3],
    /// The value of the WorkDim built-in.
    pub dimensions: u32,
    /// The arguments, in the kernel's order.
    pub arguments: Vec<Argument>,
}

/// One argument of a kernel.
#[derive(Clone)]
pub enum Argument {
    /// A pointer to global or constant memory.
    Pointer(u64),
    /// The bytes of a value.
    Value(Vec<u8>),
    /// A block of work-group memory of this size.
    Local(u64),
}

/// Returns the address of the buffer with this index.
pub fn buffer_address(index: usize) -> u64 {
    (index as u64 + 1) << crate::memory::REGION_BITS
}

/// The place of a work-item in its launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub group: [u32; 3],
    /// The index within the group, with x fastest.
    pub index: u32,
}

impl Launch {
    const LOCAL_ALIGNMENT: u64 = 128;

    pub(crate) fn items_per_group(&self) -> u32 {
        self.group_size.iter().product()
    }

    pub(crate) fn global_size(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.groups[axis].wrapping_mul(self.group_size[axis]))
    }

    pub(crate) fn group_ids(&self) -> impl Iterator<Item = [u32; 3]> {
        (0..self.groups.iter().product()).map(|index| coordinates(index, self.groups))
    }

    pub(crate) fn local_id(&self, index: u32) -> [u32; 3] {
        coordinates(index, self.group_size)
    }

    /// Returns the work-items of each hardware thread of a group.
    pub(crate) fn threads(&self, simd_size: u32) -> impl Iterator<Item = Range<u32>> {
        let items = self.items_per_group();
        (0..items)
            .step_by(simd_size as usize)
            .map(move |first| first..items.min(first + simd_size))
    }

    pub(crate) fn position_of(&self, global_id: [u32; 3]) -> Position {
        let [x, y, z] = [0, 1, 2].map(|axis| global_id[axis].wrapping_sub(self.offset[axis]));
        let [width, height, depth] = self.group_size;
        Position {
            group: [x / width, y / height, z / depth],
            index: x % width + width * (y % height + height * (z % depth)),
        }
    }

    /// Returns where the block of a local argument starts, if the kernel's own variables take
    /// `own_bytes`. An index past the last argument gives the end of all the blocks.
    pub(crate) fn local_offset(&self, argument: usize, own_bytes: u64) -> u64 {
        let mut offset = own_bytes.next_multiple_of(Self::LOCAL_ALIGNMENT);
        for earlier in self.arguments.iter().take(argument) {
            if let Argument::Local(bytes) = earlier {
                offset += bytes.next_multiple_of(Self::LOCAL_ALIGNMENT);
            }
        }
        offset
    }

    /// Returns the bytes that the kernel gets for an argument.
    pub(crate) fn argument_bytes(&self, index: usize, own_local_bytes: u64) -> Option<Vec<u8>> {
        Some(match self.arguments.get(index)? {
            Argument::Pointer(address) => address.to_le_bytes().to_vec(),
            Argument::Value(bytes) => bytes.clone(),
            Argument::Local(_) => {
                let offset = self.local_offset(index, own_local_bytes);
                offset.to_le_bytes().to_vec()
            }
        })
    }

    pub(crate) fn pointer(&self, argument: usize) -> Option<u64> {
        match self.arguments.get(argument)? {
            Argument::Pointer(address) => Some(*address),
            _ => None,
        }
    }
}

fn coordinates(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}
