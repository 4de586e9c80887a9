//! What a message asks of the data port, once its descriptor is decoded.
//!
//! [`hdc`] decodes the messages of the data cache, and [`lsc`] those of the load/store cache.

mod descriptor;
mod hdc;
pub(super) mod lsc;

pub(super) use descriptor::DescriptorBits;

/// The binding table indices that are reserved.
mod reserved_index {
    pub const SCRATCH: u8 = 251;
    pub const BINDLESS: u8 = 252;
    pub const STATELESS_NON_COHERENT: u8 = 253;
    pub const SHARED_LOCAL: u8 = 254;
    pub const STATELESS: u8 = 255;
}

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub access: Access,
    pub space: Space,
    /// How many registers each part of the payload has.
    pub payload_lengths: [usize; 2],
}

impl Message {
    /// Whether this is an atomic on memory that work-groups share.
    pub(super) fn is_global_atomic(&self) -> bool {
        matches!(self.access, Access::Atomic(_)) && self.space != Space::SharedLocal
    }
}

/// The memory that a message addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Flat,
    SharedLocal,
    /// The surface at this index of the binding table.
    Bound(u8),
    /// The surface whose handle is in the extended descriptor.
    Bindless,
    /// The part of the thread's scratch space that the extended descriptor names.
    Scratch,
}

impl Space {
    fn of_binding_table_index(index: u8) -> Self {
        match index {
            reserved_index::STATELESS | reserved_index::STATELESS_NON_COHERENT => Self::Flat,
            reserved_index::SHARED_LOCAL => Self::SharedLocal,
            reserved_index::BINDLESS => Self::Bindless,
            reserved_index::SCRATCH => Self::Scratch,
            _ => Self::Bound(index),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// The memory access that a message makes.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// A fence, a prefetch, a barrier's signal or the end of a thread. Instructions complete at
    /// once, so these need no access.
    None,
    Scattered(Scattered),
    /// Consecutive dwords, whatever the execution mask. The payload is a header and then the data.
    Block {
        direction: Direction,
        address: BlockAddress,
        bytes: usize,
    },
    /// A fill or a spill, at `offset` into the thread's scratch space.
    Scratch {
        direction: Direction,
        offset: u64,
        bytes: usize,
    },
    Atomic(Atomic),
    Block2d(Block2d),
}

/// The start of a payload, where each channel has its own address.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub count: usize,
    /// The size of one address.
    pub bytes: usize,
    /// The size in bytes of the unit in which addresses count.
    pub scale: u64,
    /// The bytes that are added to every address.
    pub displacement: i64,
    /// The dword of the payload at which the data start.
    pub data_start: usize,
}

/// A load or a store at each channel's address. The data have one row for each component.
#[derive(Clone, Copy, Debug)]
pub struct Scattered {
    pub direction: Direction,
    pub addresses: Addresses,
    /// The size of an element in memory. A byte or a word takes a whole dword in the registers.
    pub element_bytes: usize,
    /// Bit n is set if the element n places after a channel's address is accessed.
    pub component_mask: u64,
    /// The distance from one row of the data to the next.
    pub row_dwords: usize,
}

/// An atomic operation. The data have one row for each operand.
#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub op: AtomicOp,
    pub addresses: Addresses,
    pub element_bytes: usize,
    pub row_dwords: usize,
    /// Whether the response holds the old values.
    pub returns_data: bool,
}

/// Rectangles of a matrix in memory. The payload's first register holds their place and shape.
#[derive(Clone, Copy, Debug)]
pub struct Block2d {
    pub direction: Direction,
    pub element_bytes: usize,
    pub order: BlockOrder,
    /// The columns and the rows that are added to the payload's coordinates.
    pub displacement: [i32; 2],
    /// The registers of the response, as the descriptor gives them: 31 also stands for 32.
    pub response_length: usize,
}

/// How the elements of a 2-D block lie in the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockOrder {
    Rows,
    Columns,
    /// Each dword holds elements of one column, from consecutive rows. Intel calls this VNNI.
    PackedRows,
}

/// Where a block message's header holds its address.
#[derive(Clone, Copy, Debug)]
pub enum BlockAddress {
    /// An offset in dword 2, in units of `scale` bytes.
    Offset { scale: u64 },
    /// A 64-bit address in dwords 0 and 1.
    A64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Load,
    And,
    Or,
    Xor,
    Exchange,
    Increment,
    Decrement,
    Add,
    Subtract,
    ReverseSubtract,
    SignedMaximum,
    SignedMinimum,
    UnsignedMaximum,
    UnsignedMinimum,
    CompareExchange,
    FloatAdd,
    FloatSubtract,
    FloatMaximum,
    FloatMinimum,
    FloatCompareExchange,
}

impl AtomicOp {
    pub fn operand_count(self) -> usize {
        match self {
            Self::Load | Self::Increment | Self::Decrement => 0,
            Self::CompareExchange | Self::FloatCompareExchange => 2,
            _ => 1,
        }
    }
}

/// How many bytes of registers an access reads and writes.
pub struct Footprint {
    pub payload_bytes: usize,
    pub response_bytes: usize,
}

impl Footprint {
    /// The data of a write follow the addresses in the payload, and those of a read are the
    /// response. `address_bytes` is as far as a read uses the payload, and `data_start` is where a
    /// write has its data.
    fn of_transfer(
        direction: Direction,
        address_bytes: usize,
        data_start: usize,
        data_bytes: usize,
    ) -> Self {
        match direction {
            Direction::Read => Self {
                payload_bytes: address_bytes,
                response_bytes: data_bytes,
            },
            Direction::Write => Self {
                payload_bytes: data_start + data_bytes,
                response_bytes: 0,
            },
        }
    }
}

impl Addresses {
    /// The bytes from the start of the first row of data to the last channel's element.
    fn data_bytes(self, rows: usize, row_dwords: usize, element_bytes: usize) -> usize {
        match rows.checked_sub(1) {
            Some(full_rows) => {
                4 * (full_rows * row_dwords + self.count * element_bytes.div_ceil(4))
            }
            None => 0,
        }
    }
}

impl Access {
    pub(super) fn has_header(self) -> bool {
        matches!(self, Self::Block { .. } | Self::Scratch { .. })
    }

    /// The size of a 2-D block is not known before it runs, so only its header is counted.
    pub(super) fn footprint(self, register_bytes: usize) -> Footprint {
        match self {
            Self::None => Footprint {
                payload_bytes: 0,
                response_bytes: 0,
            },
            Self::Scattered(scattered) => {
                let addresses = scattered.addresses;
                let rows = scattered.component_mask.count_ones() as usize;
                Footprint::of_transfer(
                    scattered.direction,
                    addresses.count * addresses.bytes,
                    4 * addresses.data_start,
                    addresses.data_bytes(rows, scattered.row_dwords, scattered.element_bytes),
                )
            }
            Self::Block {
                direction, bytes, ..
            }
            | Self::Scratch {
                direction, bytes, ..
            } => Footprint::of_transfer(direction, register_bytes, register_bytes, bytes),
            Self::Atomic(atomic) => {
                let addresses = atomic.addresses;
                let rows =
                    |count| addresses.data_bytes(count, atomic.row_dwords, atomic.element_bytes);
                let payload_bytes = match atomic.op.operand_count() {
                    0 => addresses.count * addresses.bytes,
                    count => 4 * addresses.data_start + rows(count),
                };
                Footprint {
                    payload_bytes,
                    response_bytes: rows(1),
                }
            }
            Self::Block2d(_) => Footprint {
                payload_bytes: register_bytes,
                response_bytes: 0,
            },
        }
    }
}
