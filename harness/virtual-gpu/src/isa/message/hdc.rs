//! Decodes the messages of the data cache, which Tiger Lake uses for everything. Later GPUs keep
//! some of them.
//!
//! The layouts follow `MessageDecoderHDC.cpp` in IGC's assembler. A method that returns `None` has
//! met a message that the emulator does not model.

use super::descriptor::DescriptorBits;
use super::{Access, Addresses, Atomic, AtomicOp, BlockAddress, Direction, Scattered, Space};

/// The message types of data cache 0, in bits 17:14.
mod dc0 {
    pub const OWORD_BLOCK_READ: usize = 0x0;
    pub const UNALIGNED_OWORD_BLOCK_READ: usize = 0x1;
    pub const DWORD_SCATTERED_READ: usize = 0x3;
    pub const BYTE_SCATTERED_READ: usize = 0x4;
    pub const MEMORY_FENCE: usize = 0x7;
    pub const OWORD_BLOCK_WRITE: usize = 0x8;
    pub const DWORD_SCATTERED_WRITE: usize = 0xB;
    pub const BYTE_SCATTERED_WRITE: usize = 0xC;
}

/// The message types of data cache 1, in bits 18:14.
mod dc1 {
    pub const UNTYPED_READ: usize = 0x01;
    pub const UNTYPED_ATOMIC: usize = 0x02;
    pub const UNTYPED_WRITE: usize = 0x09;
    pub const A64_SCATTERED_READ: usize = 0x10;
    pub const A64_UNTYPED_READ: usize = 0x11;
    pub const A64_UNTYPED_ATOMIC: usize = 0x12;
    pub const A64_BLOCK_READ: usize = 0x14;
    pub const A64_BLOCK_WRITE: usize = 0x15;
    pub const A64_UNTYPED_WRITE: usize = 0x19;
    pub const A64_SCATTERED_WRITE: usize = 0x1A;
    pub const UNTYPED_FLOAT_ATOMIC: usize = 0x1B;
    pub const A64_UNTYPED_FLOAT_ATOMIC: usize = 0x1D;
}

const OWORD_BYTES: usize = 16;
/// A scratch message counts in this unit, whatever the size of a register.
const HWORD_BYTES: usize = 32;

impl DescriptorBits {
    pub fn is_header_present(self) -> bool {
        self.is_set(19)
    }

    /// The memory that a message with this `access` addresses.
    pub fn data_cache_space(self, access: Access) -> Space {
        // A scratch message has no binding table index: those bits are part of its offset.
        if matches!(access, Access::Scratch { .. }) {
            return Space::Flat;
        }
        Space::of_binding_table_index(self.field(7, 0) as u8)
    }

    /// In most message types of both data caches, bit 17 tells a write from a read.
    fn direction(self) -> Direction {
        if self.is_set(17) {
            Direction::Write
        } else {
            Direction::Read
        }
    }

    pub fn data_cache_0_access(self) -> Option<Access> {
        let direction = self.direction();
        let is_scratch = self.is_set(18);
        if is_scratch {
            return Some(Access::Scratch {
                direction,
                offset: (self.field(11, 0) * HWORD_BYTES) as u64,
                bytes: HWORD_BYTES << self.field(13, 12),
            });
        }

        let scattered = |scale, element_bytes| {
            let simd_width = if self.is_set(8) { 16 } else { 8 };
            let addresses = Addresses {
                scale,
                ..addresses(simd_width, 4)
            };
            self.scattered(addresses, element_bytes, 1)
        };
        match self.field(17, 14) {
            dc0::OWORD_BLOCK_READ | dc0::OWORD_BLOCK_WRITE => {
                let scale = OWORD_BYTES as u64;
                self.block(direction, BlockAddress::Offset { scale })
            }
            dc0::UNALIGNED_OWORD_BLOCK_READ => {
                self.block(direction, BlockAddress::Offset { scale: 1 })
            }
            dc0::DWORD_SCATTERED_READ | dc0::DWORD_SCATTERED_WRITE => Some(scattered(4, 4)),
            dc0::BYTE_SCATTERED_READ | dc0::BYTE_SCATTERED_WRITE => match self.field(11, 10) {
                log2_bytes @ 0..=2 => Some(scattered(1, 1 << log2_bytes)),
                _ => None,
            },
            dc0::MEMORY_FENCE => Some(Access::None),
            _ => None,
        }
    }

    pub fn data_cache_1_access(self) -> Option<Access> {
        let a32_atomic_width = if self.is_set(12) { 8 } else { 16 };
        let atomic = |op, simd_width, address_bytes, element_bytes| {
            Some(Access::Atomic(Atomic {
                op,
                addresses: addresses(simd_width, address_bytes),
                element_bytes,
                row_dwords: simd_width * element_bytes / 4,
                returns_data: self.is_set(13),
            }))
        };
        match self.field(18, 14) {
            dc1::UNTYPED_READ | dc1::UNTYPED_WRITE => self.untyped(4),
            dc1::A64_UNTYPED_READ | dc1::A64_UNTYPED_WRITE => self.untyped(8),
            dc1::A64_SCATTERED_READ | dc1::A64_SCATTERED_WRITE => self.a64_scattered(),
            dc1::A64_BLOCK_READ => self.block(Direction::Read, BlockAddress::A64),
            dc1::A64_BLOCK_WRITE => self.block(Direction::Write, BlockAddress::A64),
            dc1::UNTYPED_ATOMIC => atomic(self.integer_atomic_op()?, a32_atomic_width, 4, 4),
            dc1::A64_UNTYPED_ATOMIC => {
                let element_bytes = if self.is_set(12) { 8 } else { 4 };
                atomic(self.integer_atomic_op()?, 8, 8, element_bytes)
            }
            dc1::UNTYPED_FLOAT_ATOMIC => atomic(self.float_atomic_op()?, a32_atomic_width, 4, 4),
            dc1::A64_UNTYPED_FLOAT_ATOMIC => atomic(self.float_atomic_op()?, 8, 8, 4),
            _ => None,
        }
    }

    fn block(self, direction: Direction, address: BlockAddress) -> Option<Access> {
        let owords = match self.field(10, 8) {
            0 => 1,
            2 => 2,
            3 => 4,
            4 => 8,
            _ => return None,
        };
        Some(Access::Block {
            direction,
            address,
            bytes: owords * OWORD_BYTES,
        })
    }

    fn untyped(self, address_bytes: usize) -> Option<Access> {
        let simd_width = match self.field(13, 12) {
            1 => 16,
            2 => 8,
            _ => return None,
        };
        let disabled_components = self.field(11, 8) as u64;
        let addresses = addresses(simd_width, address_bytes);
        Some(self.scattered(addresses, 4, !disabled_components & 0xF))
    }

    fn a64_scattered(self) -> Option<Access> {
        let count = 1 << self.field(11, 10);
        let all_components = u64::MAX >> (64 - count);
        let (element_bytes, component_mask) = match self.field(9, 8) {
            // A channel's bytes travel together, as one element.
            0 => (count, 1),
            1 => (4, all_components),
            2 => (8, all_components),
            _ => return None,
        };
        let simd_width = if self.is_set(12) { 16 } else { 8 };
        Some(self.scattered(addresses(simd_width, 8), element_bytes, component_mask))
    }

    fn scattered(self, addresses: Addresses, element_bytes: usize, component_mask: u64) -> Access {
        Access::Scattered(Scattered {
            direction: self.direction(),
            addresses,
            element_bytes,
            component_mask,
            row_dwords: addresses.count * element_bytes.div_ceil(4),
        })
    }

    fn integer_atomic_op(self) -> Option<AtomicOp> {
        Some(match self.field(11, 8) {
            1 => AtomicOp::And,
            2 => AtomicOp::Or,
            3 => AtomicOp::Xor,
            4 => AtomicOp::Exchange,
            5 => AtomicOp::Increment,
            6 => AtomicOp::Decrement,
            7 => AtomicOp::Add,
            8 => AtomicOp::Subtract,
            9 => AtomicOp::ReverseSubtract,
            10 => AtomicOp::SignedMaximum,
            11 => AtomicOp::SignedMinimum,
            12 => AtomicOp::UnsignedMaximum,
            13 => AtomicOp::UnsignedMinimum,
            14 => AtomicOp::CompareExchange,
            _ => return None,
        })
    }

    fn float_atomic_op(self) -> Option<AtomicOp> {
        Some(match self.field(10, 8) {
            1 => AtomicOp::FloatMaximum,
            2 => AtomicOp::FloatMinimum,
            3 => AtomicOp::FloatCompareExchange,
            4 => AtomicOp::FloatAdd,
            5 => AtomicOp::FloatSubtract,
            _ => return None,
        })
    }
}

/// In these messages, the data follow the addresses with no gap.
fn addresses(count: usize, bytes: usize) -> Addresses {
    Addresses {
        count,
        bytes,
        scale: 1,
        displacement: 0,
        data_start: count * bytes / 4,
    }
}
