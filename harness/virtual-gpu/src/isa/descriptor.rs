//! Decodes the bit fields of message descriptors.
//!
//! The layouts follow `MessageDecoderHDC.cpp` in IGC's assembler. A method that returns `None` has
//! met a message that the emulator does not model.

use super::message::{Access, Atomic, AtomicOp, BlockAddress, Direction, Scattered};
use super::register_file::REGISTER_BYTES;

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

/// The message gateway's subfunction that signals a barrier.
const GATEWAY_BARRIER: usize = 4;
const OWORD_BYTES: usize = 16;

/// The bits of a message descriptor, or of an extended one.
#[derive(Clone, Copy)]
pub struct DescriptorBits(pub u32);

impl DescriptorBits {
    /// The field in bits `high:low`, both included.
    fn field(self, high: u32, low: u32) -> usize {
        let mask = u32::MAX >> (31 - high + low);
        ((self.0 >> low) & mask) as usize
    }

    fn is_set(self, bit: u32) -> bool {
        self.field(bit, bit) == 1
    }

    /// How many registers the first part of the payload has.
    pub fn message_length(self) -> usize {
        self.field(28, 25)
    }

    /// How many registers the second part of the payload has. Only an extended descriptor says so.
    pub fn extended_message_length(self) -> usize {
        self.field(10, 6)
    }

    pub fn is_header_present(self) -> bool {
        self.is_set(19)
    }

    pub fn binding_table_index(self) -> u8 {
        self.field(7, 0) as u8
    }

    pub fn is_gateway_barrier(self) -> bool {
        self.field(2, 0) == GATEWAY_BARRIER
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
                offset: (self.field(11, 0) * REGISTER_BYTES) as u64,
                bytes: REGISTER_BYTES << self.field(13, 12),
            });
        }

        let scattered = |address_scale, element_bytes| {
            Access::Scattered(Scattered {
                direction,
                simd_width: if self.is_set(8) { 16 } else { 8 },
                address_bytes: 4,
                address_scale,
                element_bytes,
                component_mask: 1,
            })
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
                simd_width,
                address_bytes,
                element_bytes,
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
        let disabled_components = self.field(11, 8) as u8;
        Some(Access::Scattered(Scattered {
            direction: self.direction(),
            simd_width,
            address_bytes,
            address_scale: 1,
            element_bytes: 4,
            component_mask: !disabled_components & 0xF,
        }))
    }

    fn a64_scattered(self) -> Option<Access> {
        let count = 1 << self.field(11, 10);
        let all_components = u8::MAX >> (8 - count);
        let (element_bytes, component_mask) = match self.field(9, 8) {
            // A channel's bytes travel together, as one element.
            0 => (count, 1),
            1 => (4, all_components),
            2 => (8, all_components),
            _ => return None,
        };
        Some(Access::Scattered(Scattered {
            direction: self.direction(),
            simd_width: if self.is_set(12) { 16 } else { 8 },
            address_bytes: 8,
            address_scale: 1,
            element_bytes,
            component_mask,
        }))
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
            _ => return None,
        })
    }
}
