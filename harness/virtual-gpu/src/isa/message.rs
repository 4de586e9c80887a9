//! What a message asks of the data port, once its descriptor is decoded.

use super::register_file::REGISTER_BYTES;

/// The reserved binding table index of shared local memory.
pub const BTI_SLM: u8 = 254;

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub access: Access,
    /// The surface: an index into the binding table, or one of the reserved indices.
    pub binding_table_index: u8,
    /// How many registers each part of the payload has.
    pub payload_lengths: [usize; 2],
}

impl Message {
    /// Whether this is an atomic on memory that work-groups share.
    pub(super) fn is_global_atomic(&self) -> bool {
        matches!(self.access, Access::Atomic(_)) && self.binding_table_index != BTI_SLM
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
    /// A fence, a barrier's signal or the end of a thread. Instructions complete at once, so these
    /// need no access.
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
}

/// An access in which each channel has its own address. The payload holds the addresses and then,
/// for a write, one row of data for each component.
#[derive(Clone, Copy, Debug)]
pub struct Scattered {
    pub direction: Direction,
    pub simd_width: usize,
    pub address_bytes: usize,
    /// The size in bytes of the unit in which addresses count.
    pub address_scale: u64,
    pub element_bytes: usize,
    /// Bit n is set if the element n places after a channel's address is accessed.
    pub component_mask: u8,
}

/// An atomic operation. The payload holds the addresses and then one row for each operand.
#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub op: AtomicOp,
    pub simd_width: usize,
    pub address_bytes: usize,
    pub element_bytes: usize,
    /// Whether the response holds the old values.
    pub returns_data: bool,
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
    FloatMaximum,
    FloatMinimum,
    FloatCompareExchange,
}

impl AtomicOp {
    pub fn operand_count(self) -> usize {
        match self {
            Self::Increment | Self::Decrement => 0,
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
    /// response.
    fn of_transfer(direction: Direction, address_bytes: usize, data_bytes: usize) -> Self {
        match direction {
            Direction::Read => Self {
                payload_bytes: address_bytes,
                response_bytes: data_bytes,
            },
            Direction::Write => Self {
                payload_bytes: address_bytes + data_bytes,
                response_bytes: 0,
            },
        }
    }
}

impl Access {
    pub(super) fn has_header(self) -> bool {
        matches!(self, Self::Block { .. } | Self::Scratch { .. })
    }

    pub(super) fn footprint(self) -> Footprint {
        match self {
            Self::None => Footprint {
                payload_bytes: 0,
                response_bytes: 0,
            },
            Self::Scattered(scattered) => {
                // A byte or a word takes a whole dword in the registers.
                let row_bytes = scattered.simd_width * scattered.element_bytes.max(4);
                let rows = scattered.component_mask.count_ones() as usize;
                let address_bytes = scattered.simd_width * scattered.address_bytes;
                Footprint::of_transfer(scattered.direction, address_bytes, rows * row_bytes)
            }
            Self::Block {
                direction, bytes, ..
            }
            | Self::Scratch {
                direction, bytes, ..
            } => Footprint::of_transfer(direction, REGISTER_BYTES, bytes),
            Self::Atomic(atomic) => {
                let row_bytes = atomic.simd_width * atomic.element_bytes;
                let address_bytes = atomic.simd_width * atomic.address_bytes;
                Footprint {
                    payload_bytes: address_bytes + atomic.op.operand_count() * row_bytes,
                    response_bytes: row_bytes,
                }
            }
        }
    }
}
