//! Loads and stores of 2-D blocks.
//!
//! The header follows `lscBuildBlock2DPayload` in IGC's finalizer, and the layout in the registers
//! follows its `LSC_UNTYPED.md`. Outside the matrix, a load gives zeros and a store is dropped.

use super::dataport::Transaction;
use super::thread::ExecutionError;
use crate::isa::{Block2d, BlockOrder, Direction};

/// The most registers that the data may take.
const MAX_DATA_REGISTERS: usize = 32;
/// A matrix's width, height and pitch have this many bits.
const EXTENT_MASK: u32 = (1 << 24) - 1;

/// The first register of the payload.
struct Header {
    base: u64,
    row_bytes: i64,
    rows: i64,
    pitch: i64,
    /// The column and the row of the first block's first element.
    left: i64,
    top: i64,
    block_width: usize,
    block_height: usize,
    /// How many blocks lie side by side.
    block_count: usize,
}

impl Header {
    /// Every size is stored less one.
    fn read(transaction: &Transaction, [columns, rows]: [i32; 2]) -> Self {
        let dwords = transaction.payload;
        let extent = |index: usize| i64::from(dwords[index] & EXTENT_MASK) + 1;
        let [width, height, count, _] = dwords[7].to_le_bytes().map(usize::from);
        Self {
            base: transaction.payload_element(0, 0, 8),
            row_bytes: extent(2),
            rows: extent(3),
            pitch: extent(4),
            left: (dwords[5] as i32).wrapping_add(columns).into(),
            top: (dwords[6] as i32).wrapping_add(rows).into(),
            block_width: width + 1,
            block_height: height + 1,
            block_count: (count & 0xF) + 1,
        }
    }

    /// Returns the address of the element that lies so far from the first, if it is in the matrix.
    fn address(&self, columns: usize, rows: usize, element_bytes: usize) -> Option<u64> {
        let first_byte = (self.left + columns as i64) * element_bytes as i64;
        let row = self.top + rows as i64;
        let is_inside = (0..self.rows).contains(&row)
            && (0..=self.row_bytes - element_bytes as i64).contains(&first_byte);
        is_inside.then(|| self.base.wrapping_add_signed(row * self.pitch + first_byte))
    }
}

/// Where the elements lie in the registers. A line is a row, or a column if the block is
/// transposed. It is padded to a power of two, and a block to whole registers.
struct Layout {
    order: BlockOrder,
    element_bytes: usize,
    line_elements: usize,
    /// How many rows share a dword.
    packing: usize,
    block_bytes: usize,
}

impl Layout {
    fn of(message: Block2d, header: &Header, register_bytes: usize) -> Self {
        let (width, height) = (header.block_width, header.block_height);
        let (line_length, lines, packing) = match message.order {
            BlockOrder::Rows => (width, height, 1),
            BlockOrder::Columns => (height, width, 1),
            BlockOrder::PackedRows => (width, height, 4 / message.element_bytes),
        };
        let line_elements = line_length.next_power_of_two();
        let elements = line_elements * lines.next_multiple_of(packing);
        Self {
            order: message.order,
            element_bytes: message.element_bytes,
            line_elements,
            packing,
            block_bytes: (elements * message.element_bytes).next_multiple_of(register_bytes),
        }
    }

    fn offset(&self, block: usize, column: usize, row: usize) -> usize {
        let index = match self.order {
            BlockOrder::Columns => column * self.line_elements + row,
            BlockOrder::Rows | BlockOrder::PackedRows => {
                let dword = row / self.packing * self.line_elements + column;
                dword * self.packing + row % self.packing
            }
        };
        block * self.block_bytes + index * self.element_bytes
    }
}

pub(super) fn transfer(
    transaction: &mut Transaction,
    message: Block2d,
) -> Result<(), ExecutionError> {
    let register_bytes = transaction.registers.hardware.register_bytes();
    let header = Header::read(transaction, message.displacement);
    let layout = Layout::of(message, &header, register_bytes);
    let data_bytes = header.block_count * layout.block_bytes;
    if data_bytes > room_for_data(transaction, message) {
        let feature = "a 2-D block that does not fit its message's registers";
        return Err(ExecutionError::Unmodelled(feature.to_owned()));
    }

    let mut data = Vec::new();
    match message.direction {
        Direction::Read => data.resize(data_bytes, 0),
        Direction::Write => {
            let dwords = &transaction.payload[register_bytes / 4..];
            data.extend(dwords.iter().flat_map(|dword| dword.to_le_bytes()));
        }
    }

    let size = message.element_bytes;
    for row in 0..header.block_height {
        for column in 0..header.block_count * header.block_width {
            let Some(address) = header.address(column, row, size) else {
                continue;
            };
            let offset = layout.offset(
                column / header.block_width,
                column % header.block_width,
                row,
            );
            let element = &mut data[offset..offset + size];
            if message.direction == Direction::Read {
                let value = transaction.port.load_element(address, size)?;
                element.copy_from_slice(&value.to_le_bytes()[..size]);
            } else {
                let mut value = [0; 8];
                value[..size].copy_from_slice(element);
                transaction
                    .port
                    .store_element(address, size, u64::from_le_bytes(value))?;
            }
        }
    }

    if let (Direction::Read, Some(start)) = (message.direction, transaction.destination) {
        transaction.registers.bytes_mut()[start..start + data_bytes].copy_from_slice(&data);
    }
    Ok(())
}

/// The bytes that the response may fill, or that the payload has after its header.
fn room_for_data(transaction: &Transaction, message: Block2d) -> usize {
    let hardware = transaction.registers.hardware;
    if message.direction == Direction::Write {
        return 4 * transaction.payload.len() - hardware.register_bytes();
    }
    let registers = match message.response_length {
        31 => MAX_DATA_REGISTERS,
        length => length,
    };
    let start = transaction.destination.unwrap_or(0);
    (registers * hardware.register_bytes()).min(hardware.general_bytes() - start)
}
