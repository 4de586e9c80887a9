//! `send`, and the descriptors of the messages that reach memory.
//!
//! The layouts follow `MessageDecoderHDC.cpp` in IGC's assembler.

use super::operand::{immediate_bits, is_immediate, whole_register};
use super::parse::Line;
use super::{Decoded, File, REGISTER_BYTES, malformed, unmodelled};

/// `send.UNIT (n|M) reply first second extended descriptor`. Registers are offsets; `None` is the null register.
#[derive(Debug)]
pub struct Send {
    pub unit: Unit,
    pub reply: Option<usize>,
    /// The payload is one run of registers from each.
    pub payload: [Option<usize>; 2],
    pub extended: Descriptor,
    pub descriptor: Descriptor,
    /// The meaning of the two descriptors, where both are immediates.
    pub known: Option<Message>,
    pub ends_thread: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Descriptor {
    Immediate(u32),
    /// The offset of a dword in a0.
    Register(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// dc0, and the constant cache dcro, which takes the same reads.
    DataCache0,
    DataCache1,
    Gateway,
    ThreadSpawner,
}

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub access: Access,
    /// An index into the binding table, or one of the reserved ones.
    pub surface: u8,
    /// How many registers each part of the payload has.
    pub lengths: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// A fence, a barrier's signal or the end of a thread: with instructions that complete at once, nothing to do.
    None,
    /// Each channel moves one element of `bytes` for every bit of `rows`: bit n is n elements behind its address.
    /// The payload has the addresses, and then a row of data for each such bit.
    Scattered {
        direction: Direction,
        lanes: usize,
        address_bytes: usize,
        scale: u64,
        bytes: usize,
        rows: u8,
    },
    /// Consecutive dwords, whatever the execution mask. The payload has a header, and then the data.
    Block {
        direction: Direction,
        address: BlockAddress,
        bytes: usize,
    },
    /// A fill or a spill, at this offset into the thread's scratch space.
    Scratch {
        direction: Direction,
        offset: u64,
        bytes: usize,
    },
    /// The payload has the addresses, and then a row for each operand.
    Atomic {
        op: AtomicOp,
        lanes: usize,
        address_bytes: usize,
        bytes: usize,
        returns: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum BlockAddress {
    /// Dword 2 of the header, in units of this many bytes.
    Offset { scale: u64 },
    /// Dwords 0 and 1 of the header.
    Flat,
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
    fn with_float_code(code: usize) -> Option<Self> {
        [
            Self::FloatMaximum,
            Self::FloatMinimum,
            Self::FloatCompareExchange,
        ]
        .get(code.checked_sub(1)?)
        .copied()
    }

    fn with_code(code: usize) -> Option<Self> {
        use AtomicOp::*;
        let from_one = [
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
        ];
        from_one.get(code.checked_sub(1)?).copied()
    }

    pub fn operands(self) -> usize {
        match self {
            Self::Increment | Self::Decrement => 0,
            Self::CompareExchange | Self::FloatCompareExchange => 2,
            _ => 1,
        }
    }
}

impl Send {
    pub(super) fn decode(line: &Line, unit: &str) -> Decoded<Self> {
        let unit = match unit {
            "dc0" | "dcro" => Unit::DataCache0,
            "dc1" => Unit::DataCache1,
            "gtwy" => Unit::Gateway,
            "ts" => Unit::ThreadSpawner,
            _ => return unmodelled(format!("messages to the unit {unit}")),
        };
        let [reply, first, second, extended, descriptor] = line.operands[..] else {
            return malformed("send takes five operands");
        };
        let register = |text| whole_register(text, File::GENERAL);
        let (extended, descriptor) = (Descriptor::parse(extended)?, Descriptor::parse(descriptor)?);
        let (reply, payload) = (register(reply)?, [register(first)?, register(second)?]);
        let mut send = Self {
            unit,
            reply,
            payload,
            extended,
            descriptor,
            known: None,
            ends_thread: line.ends_thread,
        };
        if let (Descriptor::Immediate(extended), Descriptor::Immediate(descriptor)) =
            (extended, descriptor)
        {
            send.known = Some(send.message(extended, descriptor).or_else(unmodelled)?);
        }
        Ok(send)
    }

    /// What these descriptors mean, or the name of a message that is not modelled.
    pub fn message(&self, extended: u32, descriptor: u32) -> Result<Message, String> {
        let fields = Fields(descriptor);
        let access = match self.unit {
            Unit::ThreadSpawner => self.ends_thread.then_some(Access::None),
            Unit::Gateway => {
                (self.ends_thread || fields.get(2, 0) == GATEWAY_BARRIER).then_some(Access::None)
            }
            Unit::DataCache0 => fields.data_cache_0(),
            Unit::DataCache1 => fields.data_cache_1(),
        };
        let name = || format!("the message {descriptor:#010x} to {:?}", self.unit);
        let access = access.ok_or_else(name)?;

        let stated = [fields.get(28, 25), Fields(extended).get(10, 6)];
        let lengths = [0, 1].map(|part| {
            if self.payload[part].is_some() {
                stated[part]
            } else {
                0
            }
        });
        let fits = |start: Option<usize>, bytes| {
            start.is_none_or(|start| start + bytes <= File::GENERAL.end())
        };
        let (sent, replied) = access.sizes();
        let has_header = matches!(access, Access::Block { .. } | Access::Scratch { .. });
        let consistent = matches!(access, Access::None) || fields.is_set(19) == has_header;
        let in_bounds = (0..2).all(|part| fits(self.payload[part], lengths[part] * REGISTER_BYTES));
        if !(consistent
            && in_bounds
            && fits(self.reply, replied)
            && sent <= (lengths[0] + lengths[1]) * REGISTER_BYTES)
        {
            return Err(format!("{} with this payload", name()));
        }
        Ok(Message {
            access,
            surface: fields.get(7, 0) as u8,
            lengths,
        })
    }
}

/// The index of its surface.
pub const LOCAL_MEMORY: u8 = 254;
const GATEWAY_BARRIER: usize = 4;

impl Descriptor {
    fn parse(text: &str) -> Decoded<Self> {
        if is_immediate(text) {
            return immediate_bits(text).map(Self::Immediate);
        }
        whole_register(text, File::ADDRESS)?.map_or_else(
            || malformed("a descriptor is null"),
            |at| Ok(Self::Register(at)),
        )
    }
}

impl Access {
    /// The bytes that it takes from the payload, and the bytes that it writes to the reply.
    fn sizes(self) -> (usize, usize) {
        let split = |direction, head, data| {
            if direction == Direction::Write {
                (head + data, 0)
            } else {
                (head, data)
            }
        };
        match self {
            Self::None => (0, 0),
            Self::Scattered {
                direction,
                lanes,
                address_bytes,
                bytes,
                rows,
                ..
            } => split(
                direction,
                lanes * address_bytes,
                lanes * bytes.max(4) * rows.count_ones() as usize,
            ),
            Self::Block {
                direction, bytes, ..
            }
            | Self::Scratch {
                direction, bytes, ..
            } => split(direction, REGISTER_BYTES, bytes),
            Self::Atomic {
                op,
                lanes,
                address_bytes,
                bytes,
                ..
            } => (
                lanes * (address_bytes + op.operands() * bytes),
                lanes * bytes,
            ),
        }
    }
}

#[derive(Clone, Copy)]
struct Fields(u32);

impl Fields {
    fn get(self, high: u32, low: u32) -> usize {
        (self.0 >> low & u32::MAX >> (31 - high + low)) as usize
    }

    fn is_set(self, bit: u32) -> bool {
        self.get(bit, bit) == 1
    }

    fn writes_if(self, bit: u32) -> Direction {
        if self.is_set(bit) {
            Direction::Write
        } else {
            Direction::Read
        }
    }

    fn block(self, direction: Direction, address: BlockAddress) -> Option<Access> {
        let bytes = [Some(16), None, Some(32), Some(64), Some(128)]
            .get(self.get(10, 8))
            .copied()??;
        Some(Access::Block {
            direction,
            address,
            bytes,
        })
    }

    fn data_cache_0(self) -> Option<Access> {
        let direction = self.writes_if(17);
        if self.is_set(18) {
            let offset = (self.get(11, 0) * REGISTER_BYTES) as u64;
            return Some(Access::Scratch {
                direction,
                offset,
                bytes: REGISTER_BYTES << self.get(13, 12),
            });
        }
        let lanes = 8 << self.get(8, 8);
        let scattered = |scale, bytes| Access::Scattered {
            direction,
            lanes,
            address_bytes: 4,
            scale,
            bytes,
            rows: 1,
        };
        match self.get(17, 14) {
            0x0 | 0x8 => self.block(direction, BlockAddress::Offset { scale: 16 }),
            0x1 => self.block(direction, BlockAddress::Offset { scale: 1 }),
            0x3 | 0xB => Some(scattered(4, 4)),
            0x4 | 0xC if self.get(11, 10) < 3 => Some(scattered(1, 1 << self.get(11, 10))),
            0x7 => Some(Access::None),
            _ => None,
        }
    }

    fn data_cache_1(self) -> Option<Access> {
        let address_bytes = if self.is_set(18) { 8 } else { 4 };
        let direction = self.writes_if(17);
        let scattered = |lanes, bytes, rows| Access::Scattered {
            direction,
            lanes,
            address_bytes,
            scale: 1,
            bytes,
            rows,
        };
        let atomic = |lanes, bytes| {
            let op = AtomicOp::with_code(self.get(11, 8))?;
            Some(Access::Atomic {
                op,
                lanes,
                address_bytes,
                bytes,
                returns: self.is_set(13),
            })
        };
        match self.get(18, 14) {
            // Untyped: the descriptor has the components that are left out.
            0x01 | 0x09 | 0x11 | 0x19 => {
                let lanes = [None, Some(16), Some(8), None][self.get(13, 12)]?;
                Some(scattered(lanes, 4, !self.get(11, 8) as u8 & 0xF))
            }
            0x10 | 0x1A => {
                let (lanes, count) = (8 << self.get(12, 12), 1 << self.get(11, 10));
                match self.get(9, 8) {
                    0 => Some(scattered(lanes, count, 1)),
                    size @ (1 | 2) => Some(scattered(lanes, 4 * size, u8::MAX >> (8 - count))),
                    _ => None,
                }
            }
            0x14 | 0x15 => self.block(self.writes_if(14), BlockAddress::Flat),
            0x02 => atomic(16 >> self.get(12, 12), 4),
            0x12 => atomic(8, 4 << self.get(12, 12)),
            kind @ (0x1B | 0x1D) => {
                let (lanes, address_bytes) = if kind == 0x1B {
                    (16 >> self.get(12, 12), 4)
                } else {
                    (8, 8)
                };
                let op = AtomicOp::with_float_code(self.get(10, 8))?;
                Some(Access::Atomic {
                    op,
                    lanes,
                    address_bytes,
                    bytes: 4,
                    returns: self.is_set(13),
                })
            }
            _ => None,
        }
    }
}
