//! The data port: what each message does to memory and to the registers of its response.

use super::atomic;
use super::mask::{is_set, low_bits, set_bits};
use super::registers::Registers;
use super::thread::{ExecutionError, Observations, Status, Thread, UnmappedStore};
use crate::isa::{
    Access, Atomic, BTI_SLM, BlockAddress, Channels, Descriptor, Direction, Message,
    REGISTER_BYTES, Scattered, Send,
};
use crate::memory::{AddressSpace, Surface};

/// The reserved binding table indices that select the stateless model, which has flat addresses.
const BTI_STATELESS_NON_COHERENT: u8 = 253;
const BTI_STATELESS: u8 = 255;

const REGISTER_DWORDS: usize = REGISTER_BYTES / 4;
const HEADER_DWORDS: usize = REGISTER_DWORDS;
/// The dword of a block message's header that holds its offset.
const HEADER_BLOCK_OFFSET: usize = 2;
/// The dword of a header, copied from r0, whose bits 31:10 are the base of the scratch space.
const HEADER_SCRATCH_BASE: usize = 5;
const SCRATCH_BASE_MASK: u32 = !0x3FF;

/// All the memory that a work-group can reach.
#[derive(Clone, Debug, Default)]
pub struct MemorySpaces<'a> {
    pub flat: AddressSpace<'a>,
    pub shared_local: Surface<'a>,
    /// The bound surfaces, each with its binding table index.
    pub binding_table: Vec<(u8, Surface<'a>)>,
}

/// The memory that one message addresses.
#[derive(Clone, Copy)]
enum Space<'a> {
    Flat(&'a AddressSpace<'a>),
    Surface {
        surface: Surface<'a>,
        /// The bits of an address that count in this surface.
        address_mask: u64,
    },
}

impl MemorySpaces<'_> {
    fn addressed_by(&self, message: &Message) -> Result<Space<'_>, ExecutionError> {
        // A scratch message has no binding table index: those bits are part of its offset.
        if matches!(message.access, Access::Scratch { .. }) {
            return Ok(Space::Flat(&self.flat));
        }
        match message.binding_table_index {
            BTI_STATELESS | BTI_STATELESS_NON_COHERENT => Ok(Space::Flat(&self.flat)),
            BTI_SLM => Ok(Space::Surface {
                surface: self.shared_local,
                address_mask: u16::MAX.into(),
            }),
            index => match self.binding_table.iter().find(|(bound, _)| *bound == index) {
                Some(&(_, surface)) => Ok(Space::Surface {
                    surface,
                    address_mask: u32::MAX.into(),
                }),
                None => Err(ExecutionError::Unmodelled(format!(
                    "the surface {index}, which no argument is bound to"
                ))),
            },
        }
    }
}

impl Thread<'_> {
    pub(super) fn send(
        &mut self,
        send: &Send,
        channels: Channels,
        spaces: &MemorySpaces,
        observations: &mut Observations,
    ) -> Result<(), ExecutionError> {
        let message = match send.message {
            Some(message) => message,
            None => {
                let extended = self.read_descriptor(send.extended_descriptor);
                let descriptor = self.read_descriptor(send.descriptor);
                send.decode_message(extended, descriptor)
                    .map_err(ExecutionError::Unmodelled)?
            }
        };
        if send.ends_thread {
            self.status = Status::Ended;
        }
        if matches!(message.access, Access::None) {
            return Ok(());
        }

        self.payload.clear();
        for (start, length) in send.payload.into_iter().zip(message.payload_lengths) {
            let start = start.unwrap_or(0);
            let dwords = self.registers.dwords(start, length * REGISTER_DWORDS);
            self.payload.extend(dwords);
        }

        let enabled = self.enabled_mask(channels);
        let mut transaction = Transaction {
            space: spaces.addressed_by(&message)?,
            payload: &self.payload,
            registers: &mut self.registers,
            destination: send.destination,
            unmapped_store: None,
        };
        transaction.perform(message.access, channels, enabled)?;

        if let Some(address) = transaction.unmapped_store {
            observations.unmapped_store.get_or_insert(UnmappedStore {
                address,
                instruction: self.current,
            });
        }
        Ok(())
    }

    fn read_descriptor(&self, descriptor: Descriptor) -> u32 {
        match descriptor {
            Descriptor::Immediate(bits) => bits,
            Descriptor::Register(offset) => self.registers.dword(offset),
        }
    }
}

/// One message in progress. Positions in the payload and in the response are counted in dwords.
struct Transaction<'a> {
    space: Space<'a>,
    payload: &'a [u32],
    registers: &'a mut Registers,
    /// The offset of the registers that receive the response.
    destination: Option<usize>,
    /// The address of this message's first store outside every allocation.
    unmapped_store: Option<u64>,
}

impl<'a> Transaction<'a> {
    fn perform(
        &mut self,
        access: Access,
        channels: Channels,
        enabled: u32,
    ) -> Result<(), ExecutionError> {
        match access {
            Access::None => Ok(()),
            Access::Scattered(scattered) => self.scattered(scattered, enabled),
            Access::Atomic(atomic) => self.atomic(atomic, enabled),
            Access::Block {
                direction,
                address,
                bytes,
            } => self.block(direction, self.block_address(address), 0..bytes / 4),
            Access::Scratch {
                direction,
                offset,
                bytes,
            } => {
                // A spill obeys the execution mask, with one channel for each dword.
                let is_masked = direction == Direction::Write && !channels.no_mask;
                let exec_size = channels.exec_size as usize;
                let dwords =
                    (0..bytes / 4).filter(|dword| !is_masked || is_set(enabled, dword % exec_size));
                self.block(direction, self.scratch_base() + offset, dwords)
            }
        }
    }

    fn scattered(&mut self, access: Scattered, enabled: u32) -> Result<(), ExecutionError> {
        let Scattered {
            direction,
            simd_width,
            address_bytes,
            address_scale,
            element_bytes,
            component_mask,
        } = access;
        let enabled = enabled & low_bits(simd_width as u32);
        let data_start = simd_width * address_bytes / 4;
        // A qword moves as two dwords, and a byte or a word takes a whole dword of the registers.
        let element_dwords = element_bytes.div_ceil(4);
        let transfer_bytes = element_bytes.min(4);

        for (row, component) in set_bits(component_mask.into()).enumerate() {
            for channel in set_bits(enabled) {
                let base = self.payload_element(0, channel, address_bytes);
                let base = base.wrapping_mul(address_scale);
                for dword in 0..element_dwords {
                    let address = base.wrapping_add((component * element_bytes + 4 * dword) as u64);
                    let index = (row * simd_width + channel) * element_dwords + dword;
                    self.transfer(direction, address, transfer_bytes, data_start, index)?;
                }
            }
        }
        Ok(())
    }

    /// Transfers the given dwords of the block that starts at `base`.
    fn block(
        &mut self,
        direction: Direction,
        base: u64,
        dwords: impl Iterator<Item = usize>,
    ) -> Result<(), ExecutionError> {
        for dword in dwords {
            let address = base.wrapping_add(4 * dword as u64);
            self.transfer(direction, address, 4, HEADER_DWORDS, dword)?;
        }
        Ok(())
    }

    fn block_address(&self, address: BlockAddress) -> u64 {
        let BlockAddress::Offset { scale } = address else {
            return self.payload_element(0, 0, 8);
        };
        let offset = u64::from(self.payload[HEADER_BLOCK_OFFSET]) * scale;
        match self.space {
            Space::Flat(_) => self.scratch_base() + offset,
            Space::Surface { .. } => offset,
        }
    }

    fn scratch_base(&self) -> u64 {
        u64::from(self.payload[HEADER_SCRATCH_BASE] & SCRATCH_BASE_MASK)
    }

    /// A plain load and store are enough here. Threads that may share an atomic's memory run in
    /// turn, so nothing comes between the two.
    fn atomic(&mut self, access: Atomic, enabled: u32) -> Result<(), ExecutionError> {
        let Atomic {
            op,
            simd_width,
            address_bytes,
            element_bytes,
            returns_data,
        } = access;
        let data_start = simd_width * address_bytes / 4;
        let element_dwords = element_bytes / 4;

        for channel in set_bits(enabled & low_bits(simd_width as u32)) {
            let address = self.payload_element(0, channel, address_bytes);
            let operand = |row| {
                if row < op.operand_count() {
                    self.payload_element(data_start, row * simd_width + channel, element_bytes)
                } else {
                    0
                }
            };

            let old = self.load_element(address, element_bytes)?;
            let new = atomic::apply(op, element_bytes, old, operand(0), operand(1));
            self.store_element(address, element_bytes, new)?;

            if returns_data {
                for dword in 0..element_dwords {
                    let bits = (old >> (32 * dword)) as u32;
                    self.respond(channel * element_dwords + dword, bits);
                }
            }
        }
        Ok(())
    }

    /// Loads a dword or a qword.
    fn load_element(&self, address: u64, bytes: usize) -> Result<u64, ExecutionError> {
        let mut value = u64::from(self.load(address, 4)?);
        if bytes == 8 {
            value |= u64::from(self.load(address.wrapping_add(4), 4)?) << 32;
        }
        Ok(value)
    }

    /// Stores a dword or a qword.
    fn store_element(
        &mut self,
        address: u64,
        bytes: usize,
        value: u64,
    ) -> Result<(), ExecutionError> {
        self.store(address, 4, value as u32)?;
        if bytes == 8 {
            self.store(address.wrapping_add(4), 4, (value >> 32) as u32)?;
        }
        Ok(())
    }

    /// Element `index` of the array of dwords or qwords that starts at `start` in the payload.
    #[inline]
    fn payload_element(&self, start: usize, index: usize, bytes: usize) -> u64 {
        if bytes == 8 {
            let low = self.payload[start + 2 * index];
            let high = self.payload[start + 2 * index + 1];
            u64::from(low) | (u64::from(high) << 32)
        } else {
            self.payload[start + index].into()
        }
    }

    /// Moves up to a dword between memory and dword `index` of the message's data. The data of a
    /// read are the response, and those of a write start at `data_start` in the payload.
    #[inline]
    fn transfer(
        &mut self,
        direction: Direction,
        address: u64,
        bytes: usize,
        data_start: usize,
        index: usize,
    ) -> Result<(), ExecutionError> {
        match direction {
            Direction::Read => {
                let value = self.load(address, bytes)?;
                self.respond(index, value);
                Ok(())
            }
            Direction::Write => self.store(address, bytes, self.payload[data_start + index]),
        }
    }

    /// Writes one dword of the response.
    #[inline]
    fn respond(&mut self, index: usize, value: u32) {
        if let Some(destination) = self.destination {
            self.registers.set_dword(destination + 4 * index, value);
        }
    }

    /// Returns the surface that an address falls in, and the offset into it. An address outside
    /// every allocation resolves to an empty surface.
    #[inline]
    fn resolve(&self, address: u64) -> Result<(Surface<'a>, u64), ExecutionError> {
        match self.space {
            Space::Surface {
                surface,
                address_mask,
            } => Ok((surface, address & address_mask)),
            Space::Flat(flat) => match flat.find(address) {
                Some((mapping, offset)) if mapping.resident => Ok((mapping.surface, offset)),
                Some(_) => Err(ExecutionError::NotResident(address)),
                None => Ok((Surface::default(), 0)),
            },
        }
    }

    /// A load outside every allocation is not reported, because IGC merges loads into blocks that
    /// run past the end of a buffer.
    #[inline]
    fn load(&self, address: u64, bytes: usize) -> Result<u32, ExecutionError> {
        let (surface, offset) = self.resolve(address)?;
        Ok(surface.load(offset, bytes))
    }

    #[inline]
    fn store(&mut self, address: u64, bytes: usize, value: u32) -> Result<(), ExecutionError> {
        let (surface, offset) = self.resolve(address)?;
        let was_in_bounds = surface.store(offset, bytes, value);
        if !was_in_bounds && matches!(self.space, Space::Flat(_)) {
            self.unmapped_store.get_or_insert(address);
        }
        Ok(())
    }
}
