//! Decodes `send`, and checks that a message fits the registers that the instruction names.

use super::error::{DecodeResult, malformed, parse_number, unmodelled};
use super::immediate::{is_immediate, parse_dword};
use super::line::Line;
use super::message::{Access, DescriptorBits, Message, Space, lsc};
use super::operand::parse_whole_register;
use super::register_file::{Hardware, RegisterFile};

/// `send.SFID (n|M) dst src0 src1 ex_desc desc`. Each register is given as an offset, and `None`
/// stands for the null register.
#[derive(Debug)]
pub struct Send {
    function: SharedFunction,
    hardware: Hardware,
    exec_size: usize,
    /// Where the response goes.
    pub destination: Option<usize>,
    pub payload: Payload,
    /// The length of src1, where the instruction has it and the extended descriptor does not.
    src1_length: Option<usize>,
    pub extended_descriptor: Descriptor,
    /// The bits that stand before the extended descriptor's register, as in `0x8000:a0.2`.
    extended_immediate: u32,
    pub descriptor: Descriptor,
    /// The message, decoded in advance unless it depends on a register.
    pub message: Option<Message>,
    pub ends_thread: bool,
}

/// The registers that a message takes with it.
#[derive(Clone, Copy, Debug)]
pub enum Payload {
    /// One run of registers from src0, followed by one from src1.
    Runs([Option<usize>; 2]),
    /// `r[s0.N]`: the bytes of s0 from this offset on are the numbers of the registers. Mesa's
    /// `brw_lower_send_gather` builds the same list.
    Gathered(usize),
}

/// The operand that gives a message descriptor.
#[derive(Clone, Copy, Debug)]
pub enum Descriptor {
    Immediate(u32),
    /// The offset of a dword in a0.
    Register(usize),
}

/// The unit that receives a message. The variants' names appear in diagnostics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SharedFunction {
    /// dc0, and the constant cache dcro, which takes the same reads.
    DataCache0,
    DataCache1,
    /// ugm, and ugml, which takes the same messages at a lower bandwidth.
    GlobalMemory,
    LocalMemory,
    /// tgm, which serves images. A fence goes to it as well as to the others.
    TypedMemory,
    Gateway,
    ThreadSpawner,
}

impl SharedFunction {
    fn parse(sfid: &str) -> DecodeResult<Self> {
        Ok(match sfid {
            "dc0" | "dcro" => Self::DataCache0,
            "dc1" => Self::DataCache1,
            "ugm" | "ugml" => Self::GlobalMemory,
            "slm" => Self::LocalMemory,
            "tgm" => Self::TypedMemory,
            "gtwy" => Self::Gateway,
            "ts" => Self::ThreadSpawner,
            _ => return Err(unmodelled(format!("messages to the unit {sfid}"))),
        })
    }
}

impl Send {
    pub(super) fn decode(line: &Line, sfid: &str) -> DecodeResult<Self> {
        let hardware = line.hardware;
        let function = SharedFunction::parse(sfid)?;
        let (destination, src0, src1, extended, descriptor) = match line.operands[..] {
            [dst, src0, src1, extended, descriptor] => (dst, src0, src1, extended, descriptor),
            [dst, src0, extended, descriptor] => (dst, src0, "null:0", extended, descriptor),
            _ => return Err(malformed("send takes five operands")),
        };
        let (src1, src1_length) = match src1.split_once(':') {
            Some((register, length)) => (register, Some(parse_number::<u8>(length)?.into())),
            None => (src1, None),
        };
        let (extended_immediate, extended) = extended.split_once(':').unwrap_or(("0", extended));

        let mut send = Self {
            function,
            hardware,
            exec_size: line.channels.exec_size as usize,
            destination: parse_whole_register(destination, RegisterFile::GENERAL, hardware)?,
            payload: Payload::parse(src0, src1, hardware)?,
            src1_length,
            extended_descriptor: Descriptor::parse(extended, hardware)?,
            extended_immediate: parse_dword(extended_immediate)?,
            descriptor: Descriptor::parse(descriptor, hardware)?,
            message: None,
            ends_thread: line.ends_thread,
        };

        // Where the instruction has src1's length, a register can only hold a surface's handle.
        let extended = match send.extended_descriptor {
            Descriptor::Immediate(bits) => Some(bits),
            Descriptor::Register(_) => src1_length.map(|_| 0),
        };
        if let Some(extended) = extended
            && let Descriptor::Immediate(descriptor) = send.descriptor
        {
            let message = send.decode_message(extended, descriptor);
            send.message = Some(message.map_err(unmodelled)?);
        }
        Ok(send)
    }

    /// Decodes the message that these descriptors ask for. The error names a message that is not
    /// modelled.
    pub fn decode_message(&self, extended: u32, descriptor: u32) -> Result<Message, String> {
        let name = || format!("the message {descriptor:#010x} to {:?}", self.function);
        let extended = DescriptorBits(extended);
        let descriptor = DescriptorBits(descriptor);
        let (access, space) = self.decode_access(extended, descriptor).ok_or_else(name)?;

        // A null source adds no registers, whatever length the descriptor gives.
        let src0_length = descriptor.message_length();
        let src1_length = self
            .src1_length
            .unwrap_or(extended.extended_message_length());
        let payload_lengths = match self.payload {
            Payload::Runs([src0, src1]) => [
                src0.map_or(0, |_| src0_length),
                src1.map_or(0, |_| src1_length),
            ],
            Payload::Gathered(_) => [src0_length, 0],
        };

        let message = Message {
            access,
            space,
            payload_lengths,
        };
        if !self.fits_registers(&message) {
            return Err(format!("{} with this payload", name()));
        }
        Ok(message)
    }

    fn decode_access(
        &self,
        extended: DescriptorBits,
        descriptor: DescriptorBits,
    ) -> Option<(Access, Space)> {
        let has_extended_register = matches!(self.extended_descriptor, Descriptor::Register(_));
        let request = lsc::Request {
            hardware: self.hardware,
            exec_size: self.exec_size,
            descriptor,
            extended: match self.extended_descriptor {
                Descriptor::Immediate(_) => extended,
                Descriptor::Register(_) => DescriptorBits(self.extended_immediate),
            },
            has_extended_register,
            has_destination: self.destination.is_some(),
        };
        let no_access = (Access::None, Space::Flat);
        match self.function {
            SharedFunction::DataCache0 => {
                self.data_cache_access(descriptor, descriptor.data_cache_0_access()?)
            }
            SharedFunction::DataCache1 => {
                self.data_cache_access(descriptor, descriptor.data_cache_1_access()?)
            }
            SharedFunction::GlobalMemory => Some((request.access()?, request.global_space()?)),
            SharedFunction::LocalMemory => Some((request.access()?, Space::SharedLocal)),
            SharedFunction::TypedMemory => {
                matches!(request.access()?, Access::None).then_some(no_access)
            }
            SharedFunction::Gateway if descriptor.is_gateway_barrier() => Some(no_access),
            SharedFunction::Gateway | SharedFunction::ThreadSpawner => {
                self.ends_thread.then_some(no_access)
            }
        }
    }

    fn data_cache_access(
        &self,
        descriptor: DescriptorBits,
        access: Access,
    ) -> Option<(Access, Space)> {
        let is_modelled = match access {
            Access::None => true,
            // No public source says how these lay out their rows in registers of 64 bytes.
            Access::Scattered(_) | Access::Atomic(_) if self.hardware.register_bytes() > 32 => {
                false
            }
            _ => descriptor.is_header_present() == access.has_header(),
        };
        is_modelled.then_some((access, descriptor.data_cache_space(access)))
    }

    fn fits_registers(&self, message: &Message) -> bool {
        let register_bytes = self.hardware.register_bytes();
        let fits = |start: Option<usize>, bytes| {
            start.is_none_or(|start| start + bytes <= self.hardware.general_bytes())
        };
        let [first_length, second_length] = message.payload_lengths;
        let has_whole_payload = match self.payload {
            Payload::Runs([src0, src1]) => {
                fits(src0, first_length * register_bytes)
                    && fits(src1, second_length * register_bytes)
            }
            Payload::Gathered(list) => list + first_length <= RegisterFile::SCALAR.room_end(),
        };

        let footprint = message.access.footprint(register_bytes);
        has_whole_payload
            && fits(self.destination, footprint.response_bytes)
            && footprint.payload_bytes <= (first_length + second_length) * register_bytes
    }
}

impl Payload {
    fn parse(src0: &str, src1: &str, hardware: Hardware) -> DecodeResult<Self> {
        if let Some((byte, _length)) = src0
            .strip_prefix("r[s0.")
            .and_then(|rest| rest.split_once(']'))
        {
            let byte = usize::from(parse_number::<u8>(byte)?);
            return Ok(Self::Gathered(RegisterFile::SCALAR.start + byte));
        }
        let register = |text| parse_whole_register(text, RegisterFile::GENERAL, hardware);
        Ok(Self::Runs([register(src0)?, register(src1)?]))
    }
}

impl Descriptor {
    fn parse(text: &str, hardware: Hardware) -> DecodeResult<Self> {
        if is_immediate(text) {
            return parse_dword(text).map(Self::Immediate);
        }
        match parse_whole_register(text, RegisterFile::ADDRESS, hardware)? {
            Some(offset) => Ok(Self::Register(offset)),
            None => Err(malformed("a descriptor is null")),
        }
    }
}
