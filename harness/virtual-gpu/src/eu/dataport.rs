//! The data port: what each message does to memory and to the registers of its response.

use super::mask::{is_set, low_bits, set_bits};
use super::registers::Registers;
use super::spaces::{MemorySpaces, Port};
use super::thread::{ExecutionError, Observations, Status, Thread, UnmappedStore};
use super::{atomic, block_2d};
use crate::isa::{
    Access, Addresses, Atomic, BlockAddress, Channels, Descriptor, Direction, Message, Payload,
    Scattered, Send,
};

/// The dword of a block message's header that holds its offset.
const HEADER_BLOCK_OFFSET: usize = 2;
/// The dword of a header, copied from r0, whose bits 31:10 are the base of the scratch space.
const HEADER_SCRATCH_BASE: usize = 5;
const SCRATCH_BASE_MASK: u32 = !0x3FF;

impl Thread<'_> {
    pub(super) fn send(
        &mut self,
        send: &Send,
        channels: Channels,
        spaces: &MemorySpaces,
        observations: &mut Observations,
    ) -> Result<(), ExecutionError> {
        let extended = self.read_descriptor(send.extended_descriptor);
        let message = match send.message {
            Some(message) => message,
            None => {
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

        self.copy_payload(send.payload, &message)?;
        let enabled = self.enabled_mask(channels);
        let mut transaction = Transaction {
            port: spaces.port(message.space, extended, &self.scratch)?,
            payload: &self.payload,
            registers: &mut self.registers,
            destination: send.destination,
        };
        transaction.perform(message.access, channels, enabled)?;

        if let Some(address) = transaction.port.unmapped_store {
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

    fn copy_payload(&mut self, payload: Payload, message: &Message) -> Result<(), ExecutionError> {
        let hardware = self.registers.hardware;
        let register_dwords = hardware.register_bytes() / 4;
        self.payload.clear();
        match payload {
            Payload::Runs(starts) => {
                for (start, length) in starts.into_iter().zip(message.payload_lengths) {
                    let dwords = self
                        .registers
                        .dwords(start.unwrap_or(0), length * register_dwords);
                    self.payload.extend(dwords);
                }
            }
            Payload::Gathered(list) => {
                for &number in &self.registers.bytes()[list..][..message.payload_lengths[0]] {
                    if usize::from(number) >= hardware.register_count {
                        let feature = format!("a payload in r{number}, which the thread lacks");
                        return Err(ExecutionError::Unmodelled(feature));
                    }
                    let start = usize::from(number) * hardware.register_bytes();
                    self.payload
                        .extend(self.registers.dwords(start, register_dwords));
                }
            }
        }
        Ok(())
    }
}

/// One message in progress. Positions in the payload and in the response are counted in dwords.
pub(super) struct Transaction<'a> {
    pub port: Port<'a>,
    pub payload: &'a [u32],
    pub registers: &'a mut Registers,
    /// The offset of the registers that receive the response.
    pub destination: Option<usize>,
}

impl Transaction<'_> {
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
            Access::Block2d(_) if enabled == 0 => Ok(()),
            Access::Block2d(block) => block_2d::transfer(self, block),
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
            addresses,
            element_bytes,
            mut component_mask,
            row_dwords,
        } = access;
        let enabled = enabled & low_bits(addresses.count as u32);
        // A qword moves as two dwords.
        let element_dwords = element_bytes.div_ceil(4);
        let transfer_bytes = element_bytes.min(4);

        let mut row_start = 0;
        while component_mask != 0 {
            let component = component_mask.trailing_zeros() as usize;
            for channel in set_bits(enabled) {
                let base = self.address(addresses, channel);
                for dword in 0..element_dwords {
                    let address = base.wrapping_add((component * element_bytes + 4 * dword) as u64);
                    let index = row_start + channel * element_dwords + dword;
                    self.transfer(
                        direction,
                        address,
                        transfer_bytes,
                        addresses.data_start,
                        index,
                    )?;
                }
            }
            component_mask &= component_mask - 1;
            row_start += row_dwords;
        }
        Ok(())
    }

    /// An address of 32 bits wraps around when its displacement is added.
    #[inline]
    fn address(&self, addresses: Addresses, channel: usize) -> u64 {
        if addresses.bytes == 8 {
            let address = self.payload_element(0, channel, 8);
            address.wrapping_add_signed(addresses.displacement)
        } else {
            let address = self.payload[channel].wrapping_add(addresses.displacement as u32);
            u64::from(address) * addresses.scale
        }
    }

    /// Transfers the given dwords of the block that starts at `base`.
    fn block(
        &mut self,
        direction: Direction,
        base: u64,
        dwords: impl Iterator<Item = usize>,
    ) -> Result<(), ExecutionError> {
        let header_dwords = self.registers.hardware.register_bytes() / 4;
        for dword in dwords {
            let address = base.wrapping_add(4 * dword as u64);
            self.transfer(direction, address, 4, header_dwords, dword)?;
        }
        Ok(())
    }

    fn block_address(&self, address: BlockAddress) -> u64 {
        let BlockAddress::Offset { scale } = address else {
            return self.payload_element(0, 0, 8);
        };
        let offset = u64::from(self.payload[HEADER_BLOCK_OFFSET]) * scale;
        if self.port.is_flat() {
            self.scratch_base() + offset
        } else {
            offset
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
            addresses,
            element_bytes,
            row_dwords,
            returns_data,
        } = access;
        let element_dwords = element_bytes.div_ceil(4);
        let element_mask = u64::MAX >> (64 - 8 * element_bytes);

        for channel in set_bits(enabled & low_bits(addresses.count as u32)) {
            let address = self.address(addresses, channel);
            let operand = |row| {
                if row < op.operand_count() {
                    let row_start = addresses.data_start + row * row_dwords;
                    self.payload_element(row_start, channel, element_bytes) & element_mask
                } else {
                    0
                }
            };
            let (a, b) = (operand(0), operand(1));

            let old = self.port.load_element(address, element_bytes)?;
            let new = atomic::apply(op, element_bytes, old, a, b);
            self.port.store_element(address, element_bytes, new)?;

            if returns_data {
                for dword in 0..element_dwords {
                    let bits = (old >> (32 * dword)) as u32;
                    self.respond(channel * element_dwords + dword, bits);
                }
            }
        }
        Ok(())
    }

    /// Element `index` of the array of dwords or qwords that starts at `start` in the payload.
    #[inline]
    pub fn payload_element(&self, start: usize, index: usize, bytes: usize) -> u64 {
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
                let value = self.port.load(address, bytes)?;
                self.respond(index, value);
                Ok(())
            }
            Direction::Write => self
                .port
                .store(address, bytes, self.payload[data_start + index]),
        }
    }

    /// Writes one dword of the response.
    #[inline]
    fn respond(&mut self, index: usize, value: u32) {
        if let Some(destination) = self.destination {
            self.registers.set_dword(destination + 4 * index, value);
        }
    }
}
