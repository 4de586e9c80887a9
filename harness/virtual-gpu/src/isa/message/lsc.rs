//! Decodes the messages of the load/store cache, which GPUs use from Arc on.
//!
//! The fields follow `MessageDecoderLSC.cpp` in IGC's assembler, and the layout of the registers
//! follows `TranslateSendLdStLsc.cpp` in its finalizer. A method that returns `None` has met a
//! message that the emulator does not model.

use super::descriptor::DescriptorBits;
use super::{
    Access, Addresses, Atomic, AtomicOp, Block2d, BlockOrder, Direction, Scattered, Space,
};
use crate::isa::register_file::Hardware;

/// The operations, in bits 5:0.
mod opcode {
    pub const LOAD: usize = 0x00;
    pub const LOAD_QUAD: usize = 0x02;
    pub const LOAD_BLOCK_2D: usize = 0x03;
    pub const STORE: usize = 0x04;
    pub const STORE_QUAD: usize = 0x06;
    pub const STORE_BLOCK_2D: usize = 0x07;
    pub const FENCE: usize = 0x1F;
}

/// The kinds of address, in bits 30:29.
mod address_type {
    pub const FLAT: usize = 0;
    pub const BINDLESS: usize = 1;
    pub const SURFACE_STATE: usize = 2;
}

/// The number of elements at each address, by bits 14:12.
const VECTOR_SIZES: [usize; 8] = [1, 2, 3, 4, 8, 16, 32, 64];

/// The parts of a `send` that say what it asks of the load/store cache.
pub struct Request {
    pub hardware: Hardware,
    pub exec_size: usize,
    pub descriptor: DescriptorBits,
    /// The bits of the extended descriptor that are in the instruction itself.
    pub extended: DescriptorBits,
    /// Whether the rest of the extended descriptor is in a register.
    pub has_extended_register: bool,
    pub has_destination: bool,
}

impl Request {
    /// The memory that a message to the unit for global memory addresses.
    pub fn global_space(&self) -> Option<Space> {
        Some(match self.descriptor.field(30, 29) {
            address_type::FLAT => Space::Flat,
            address_type::BINDLESS => Space::Bindless,
            address_type::SURFACE_STATE => Space::Scratch,
            _ if self.has_extended_register => return None,
            _ => Space::of_binding_table_index(self.extended.field(31, 24) as u8),
        })
    }

    pub fn access(&self) -> Option<Access> {
        match self.descriptor.field(5, 0) {
            opcode::FENCE => Some(Access::None),
            // A load into the null register only fills the cache.
            opcode::LOAD | opcode::LOAD_QUAD | opcode::LOAD_BLOCK_2D if !self.has_destination => {
                Some(Access::None)
            }
            opcode::LOAD => self.vector(Direction::Read),
            opcode::STORE => self.vector(Direction::Write),
            opcode::LOAD_QUAD => self.scattered(Direction::Read, self.quad_mask()),
            opcode::STORE_QUAD => self.scattered(Direction::Write, self.quad_mask()),
            opcode::LOAD_BLOCK_2D => self.block_2d(Direction::Read),
            opcode::STORE_BLOCK_2D => self.block_2d(Direction::Write),
            other => self.atomic(atomic_op(other)?),
        }
    }

    fn is_transposed(&self) -> bool {
        self.descriptor.is_set(15)
    }

    fn quad_mask(&self) -> u64 {
        self.descriptor.field(15, 12) as u64
    }

    /// The bytes of an element in memory, where it takes whole dwords of the registers.
    fn element_bytes(&self) -> Option<usize> {
        match self.descriptor.field(11, 9) {
            2 => Some(4),
            3 => Some(8),
            4 => Some(1),
            5 => Some(2),
            _ => None,
        }
    }

    /// The dwords of a row that has an item of this size for each channel. A row has room for as
    /// many channels as a register has dwords, even if the message has fewer.
    fn row_dwords(&self, item_bytes: usize) -> usize {
        let channels = self.exec_size.max(self.hardware.register_bytes() / 4);
        channels * item_bytes.div_ceil(4)
    }

    fn addresses(&self) -> Option<Addresses> {
        let bytes = match self.descriptor.field(8, 7) {
            2 => 4,
            3 => 8,
            _ => return None,
        };
        Some(Addresses {
            count: self.exec_size,
            bytes,
            scale: 1,
            displacement: self.displacement().into(),
            data_start: self.row_dwords(bytes),
        })
    }

    fn displacement(&self) -> i32 {
        if !self.hardware.architecture.has_message_offsets {
            return 0;
        }
        let extended = self.extended;
        match self.descriptor.field(30, 29) {
            address_type::FLAT => extended.signed_field(31, 12),
            address_type::BINDLESS | address_type::SURFACE_STATE if self.has_extended_register => {
                (extended.signed_field(31, 19) << 4) | extended.field(15, 12) as i32
            }
            address_type::BINDLESS | address_type::SURFACE_STATE => 0,
            _ => extended.signed_field(23, 12),
        }
    }

    fn vector(&self, direction: Direction) -> Option<Access> {
        let count = VECTOR_SIZES[self.descriptor.field(14, 12)];
        let component_mask = u64::MAX >> (64 - count);
        if !self.is_transposed() {
            return self.scattered(direction, component_mask);
        }

        // There is one address, and the elements lie side by side in the registers.
        let element_bytes = self.element_bytes().filter(|&bytes| bytes >= 4)?;
        let addresses = Addresses {
            data_start: self.hardware.register_bytes() / 4,
            ..self.addresses().filter(|addresses| addresses.count == 1)?
        };
        Some(Access::Scattered(Scattered {
            direction,
            addresses,
            element_bytes,
            component_mask,
            row_dwords: element_bytes / 4,
        }))
    }

    fn scattered(&self, direction: Direction, component_mask: u64) -> Option<Access> {
        let element_bytes = self.element_bytes()?;
        Some(Access::Scattered(Scattered {
            direction,
            addresses: self.addresses()?,
            element_bytes,
            component_mask,
            row_dwords: self.row_dwords(element_bytes),
        }))
    }

    fn atomic(&self, op: AtomicOp) -> Option<Access> {
        let is_scalar = self.descriptor.field(15, 12) == 0;
        let element_bytes = self
            .element_bytes()
            .filter(|&bytes| bytes >= 2 && is_scalar)?;
        Some(Access::Atomic(Atomic {
            op,
            addresses: self.addresses()?,
            element_bytes,
            row_dwords: self.row_dwords(element_bytes),
            returns_data: self.has_destination,
        }))
    }

    fn block_2d(&self, direction: Direction) -> Option<Access> {
        let log2_bytes = self.descriptor.field(11, 9);
        let is_flat = self.descriptor.field(30, 29) == address_type::FLAT;
        let is_packed = self.descriptor.is_set(7);
        let order = match (direction, self.is_transposed(), is_packed) {
            (Direction::Read, false, true) if log2_bytes < 2 => BlockOrder::PackedRows,
            (Direction::Read, true, false) => BlockOrder::Columns,
            (_, false, false) => BlockOrder::Rows,
            _ => return None,
        };

        let mut displacement = [0; 2];
        if self.hardware.architecture.has_message_offsets {
            let extended = self.extended;
            displacement = [extended.signed_field(21, 12), extended.signed_field(31, 22)];
        }
        (is_flat && log2_bytes <= 3).then_some(Access::Block2d(Block2d {
            direction,
            element_bytes: 1 << log2_bytes,
            order,
            displacement,
            response_length: self.descriptor.field(24, 20),
        }))
    }
}

fn atomic_op(opcode: usize) -> Option<AtomicOp> {
    Some(match opcode {
        0x08 => AtomicOp::Increment,
        0x09 => AtomicOp::Decrement,
        0x0A => AtomicOp::Load,
        0x0B => AtomicOp::Exchange,
        0x0C => AtomicOp::Add,
        0x0D => AtomicOp::Subtract,
        0x0E => AtomicOp::SignedMinimum,
        0x0F => AtomicOp::SignedMaximum,
        0x10 => AtomicOp::UnsignedMinimum,
        0x11 => AtomicOp::UnsignedMaximum,
        0x12 => AtomicOp::CompareExchange,
        0x13 => AtomicOp::FloatAdd,
        0x14 => AtomicOp::FloatSubtract,
        0x15 => AtomicOp::FloatMinimum,
        0x16 => AtomicOp::FloatMaximum,
        0x17 => AtomicOp::FloatCompareExchange,
        0x18 => AtomicOp::And,
        0x19 => AtomicOp::Or,
        0x1A => AtomicOp::Xor,
        _ => return None,
    })
}
