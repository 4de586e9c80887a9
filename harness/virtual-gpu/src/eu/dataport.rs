//! The data port: what each message does to memory and to the registers of its reply.

use super::registers::Registers;
use super::{Fault, Observations, Status, Thread, low_bits, ones};
use crate::isa::{
    Access, AtomicOp, BlockAddress, Channels, Descriptor, Direction, LOCAL_MEMORY, Message,
    REGISTER_BYTES, Send,
};
use crate::memory::{AddressSpace, Surface};

const FLAT_MEMORY: [u8; 2] = [253, 255];
const HEADER_DWORDS: usize = REGISTER_BYTES / 4;

/// All the memory that a work-group can reach.
#[derive(Clone, Debug, Default)]
pub struct Spaces<'a> {
    pub flat: AddressSpace<'a>,
    pub local: Surface<'a>,
    /// The surfaces of the binding table, each with its index.
    pub bound: Vec<(u8, Surface<'a>)>,
}

#[derive(Clone, Copy)]
enum Space<'a> {
    Flat(&'a AddressSpace<'a>),
    /// A surface, and the bits of an address that count in it.
    Bounded(Surface<'a>, u64),
}

impl Spaces<'_> {
    fn named_by(&self, message: &Message) -> Result<Space<'_>, Fault> {
        match message.surface {
            _ if matches!(message.access, Access::Scratch { .. }) => Ok(Space::Flat(&self.flat)),
            index if FLAT_MEMORY.contains(&index) => Ok(Space::Flat(&self.flat)),
            LOCAL_MEMORY => Ok(Space::Bounded(self.local, u16::MAX.into())),
            index => match self.bound.iter().find(|(bound, _)| *bound == index) {
                Some(&(_, surface)) => Ok(Space::Bounded(surface, u32::MAX.into())),
                None => Err(Fault::Unmodelled(format!(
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
        spaces: &Spaces,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let value = |descriptor| match descriptor {
            Descriptor::Immediate(bits) => bits,
            Descriptor::Register(offset) => self.registers.dword(offset),
        };
        let message = match send.known {
            Some(message) => message,
            None => send
                .message(value(send.extended), value(send.descriptor))
                .map_err(Fault::Unmodelled)?,
        };
        if send.ends_thread {
            self.status = Status::Ended;
        }
        if matches!(message.access, Access::None) {
            return Ok(());
        }
        self.payload.clear();
        for (start, registers) in send.payload.into_iter().zip(message.lengths) {
            self.payload.extend(
                self.registers
                    .dwords(start.unwrap_or(0), registers * REGISTER_BYTES / 4),
            );
        }
        let enabled = self.enabled(channels);
        let mut transfer = Transfer {
            space: spaces.named_by(&message)?,
            payload: &self.payload,
            registers: &mut self.registers,
            reply: send.reply,
            unmapped_store: None,
        };
        transfer.perform(message.access, channels, enabled)?;
        if let Some(address) = transfer.unmapped_store {
            seen.unmapped_store.get_or_insert((address, self.current));
        }
        Ok(())
    }
}

/// One message at work. Places in the payload and in the reply are counted in dwords.
struct Transfer<'a> {
    space: Space<'a>,
    payload: &'a [u32],
    registers: &'a mut Registers,
    reply: Option<usize>,
    unmapped_store: Option<u64>,
}

impl<'a> Transfer<'a> {
    fn perform(&mut self, access: Access, channels: Channels, enabled: u32) -> Result<(), Fault> {
        match access {
            Access::None => Ok(()),
            Access::Scattered {
                direction,
                lanes,
                address_bytes,
                scale,
                bytes,
                rows,
            } => {
                let (data, slot) = (lanes * address_bytes / 4, bytes.div_ceil(4));
                for (row, element) in ones(rows.into()).enumerate() {
                    for lane in ones(enabled & low_bits(lanes as u32)) {
                        let address = self.number(0, lane, address_bytes).wrapping_mul(scale);
                        for dword in 0..slot {
                            let address =
                                address.wrapping_add((element * bytes + 4 * dword) as u64);
                            self.transfer(
                                direction,
                                address,
                                bytes.min(4),
                                data,
                                (row * lanes + lane) * slot + dword,
                            )?;
                        }
                    }
                }
                Ok(())
            }
            Access::Block {
                direction,
                address,
                bytes,
            } => {
                let address = match (address, self.space) {
                    (BlockAddress::Flat, _) => self.number(0, 0, 8),
                    (BlockAddress::Offset { scale }, Space::Flat(_)) => {
                        self.scratch_base() + self.number(0, 2, 4) * scale
                    }
                    (BlockAddress::Offset { scale }, Space::Bounded(..)) => {
                        self.number(0, 2, 4) * scale
                    }
                };
                self.block(direction, address, 0..bytes / 4)
            }
            Access::Scratch {
                direction,
                offset,
                bytes,
            } => {
                // A spill obeys the execution mask, with one channel for each dword.
                let whole = direction == Direction::Read || channels.ignores_mask;
                let moved = (0..bytes / 4)
                    .filter(|dword| whole || enabled >> (dword % channels.count as usize) & 1 == 1);
                self.block(direction, self.scratch_base() + offset, moved)
            }
            Access::Atomic {
                op,
                lanes,
                address_bytes,
                bytes,
                returns,
            } => {
                for lane in ones(enabled & low_bits(lanes as u32)) {
                    let operand = |row| match row < op.operands() {
                        true => self.number(lanes * address_bytes / 4, row * lanes + lane, bytes),
                        false => 0,
                    };
                    let old = self.atomic(
                        op,
                        self.number(0, lane, address_bytes),
                        bytes,
                        [operand(0), operand(1)],
                    )?;
                    for dword in (0..bytes / 4).filter(|_| returns) {
                        self.answer(lane * bytes / 4 + dword, (old >> (32 * dword)) as u32);
                    }
                }
                Ok(())
            }
        }
    }

    fn block(
        &mut self,
        direction: Direction,
        address: u64,
        dwords: impl Iterator<Item = usize>,
    ) -> Result<(), Fault> {
        for dword in dwords {
            self.transfer(
                direction,
                address.wrapping_add(4 * dword as u64),
                4,
                HEADER_DWORDS,
                dword,
            )?;
        }
        Ok(())
    }

    /// Returns the old value. Where there are atomics threads run in turn, so nothing comes between the load and the store.
    fn atomic(
        &mut self,
        op: AtomicOp,
        address: u64,
        bytes: usize,
        [a, b]: [u64; 2],
    ) -> Result<u64, Fault> {
        let high = address.wrapping_add(4);
        let old = u64::from(self.load(address, 4)?)
            | if bytes == 8 {
                u64::from(self.load(high, 4)?) << 32
            } else {
                0
            };
        let signed = |value: &u64| {
            if bytes == 8 {
                *value as i64
            } else {
                i64::from(*value as i32)
            }
        };
        let float = |value: u64| f32::from_bits(value as u32);
        let new = match op {
            AtomicOp::And => old & a,
            AtomicOp::Or => old | a,
            AtomicOp::Xor => old ^ a,
            AtomicOp::Exchange => a,
            AtomicOp::Increment => old.wrapping_add(1),
            AtomicOp::Decrement => old.wrapping_sub(1),
            AtomicOp::Add => old.wrapping_add(a),
            AtomicOp::Subtract => old.wrapping_sub(a),
            AtomicOp::ReverseSubtract => a.wrapping_sub(old),
            AtomicOp::SignedMaximum => std::cmp::max_by_key(old, a, signed),
            AtomicOp::SignedMinimum => std::cmp::min_by_key(old, a, signed),
            AtomicOp::UnsignedMaximum => old.max(a),
            AtomicOp::UnsignedMinimum => old.min(a),
            AtomicOp::CompareExchange if old == a => b,
            AtomicOp::FloatCompareExchange if float(old) == float(a) => b,
            AtomicOp::CompareExchange | AtomicOp::FloatCompareExchange => old,
            AtomicOp::FloatMaximum => float(old).max(float(a)).to_bits().into(),
            AtomicOp::FloatMinimum => float(old).min(float(a)).to_bits().into(),
        };
        self.store(address, 4, new as u32)?;
        if bytes == 8 {
            self.store(high, 4, (new >> 32) as u32)?;
        }
        Ok(old)
    }

    /// Element `index` of an array of dwords or qwords that starts at `start` in the payload.
    #[inline]
    fn number(&self, start: usize, index: usize, bytes: usize) -> u64 {
        match bytes {
            8 => {
                u64::from(self.payload[start + 2 * index])
                    | u64::from(self.payload[start + 2 * index + 1]) << 32
            }
            _ => self.payload[start + index].into(),
        }
    }

    /// Bits 31:10 of dword 5 in a header that was copied from r0.
    fn scratch_base(&self) -> u64 {
        self.number(0, 5, 4) & !0x3FF
    }

    /// Moves up to a dword between memory and place `index` of the data: of the reply, or of the payload from `data`.
    #[inline]
    fn transfer(
        &mut self,
        direction: Direction,
        address: u64,
        bytes: usize,
        data: usize,
        index: usize,
    ) -> Result<(), Fault> {
        match direction {
            Direction::Read => self
                .load(address, bytes)
                .map(|value| self.answer(index, value)),
            Direction::Write => self.store(address, bytes, self.payload[data + index]),
        }
    }

    #[inline]
    fn answer(&mut self, index: usize, value: u32) {
        if let Some(reply) = self.reply {
            self.registers.set_dword(reply + 4 * index, value);
        }
    }

    /// An address in no allocation resolves to an empty surface.
    #[inline]
    fn resolve(&self, address: u64) -> Result<(Surface<'a>, u64), Fault> {
        match self.space {
            Space::Bounded(surface, mask) => Ok((surface, address & mask)),
            Space::Flat(flat) => match flat.find(address) {
                Some((mapping, offset)) if mapping.resident => Ok((mapping.surface, offset)),
                Some(_) => Err(Fault::NotResident(address)),
                None => Ok(Default::default()),
            },
        }
    }

    /// A load outside every allocation is no fault: IGC merges loads into blocks that run past a buffer.
    #[inline]
    fn load(&self, address: u64, bytes: usize) -> Result<u32, Fault> {
        self.resolve(address)
            .map(|(surface, offset)| surface.load(offset, bytes))
    }

    #[inline]
    fn store(&mut self, address: u64, bytes: usize, value: u32) -> Result<(), Fault> {
        let (surface, offset) = self.resolve(address)?;
        if !surface.store(offset, bytes, value) && matches!(self.space, Space::Flat(_)) {
            self.unmapped_store.get_or_insert(address);
        }
        Ok(())
    }
}
