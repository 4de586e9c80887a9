//! Decodes `send`, and checks that a message fits the registers that the instruction names.

use super::descriptor::DescriptorBits;
use super::error::{DecodeResult, malformed, unmodelled};
use super::immediate::{self, is_immediate};
use super::line::Line;
use super::message::{Access, Message};
use super::operand::parse_whole_register;
use super::register_file::{REGISTER_BYTES, RegisterFile};

/// `send.SFID (n|M) dst src0 src1 ex_desc desc`. Each register is given as an offset, and `None`
/// stands for the null register.
#[derive(Debug)]
pub struct Send {
    function: SharedFunction,
    /// Where the response goes.
    pub destination: Option<usize>,
    /// The payload is one run of registers from src0, followed by one from src1.
    pub payload: [Option<usize>; 2],
    pub extended_descriptor: Descriptor,
    pub descriptor: Descriptor,
    /// The message, decoded in advance if both descriptors are immediates.
    pub message: Option<Message>,
    pub ends_thread: bool,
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
    Gateway,
    ThreadSpawner,
}

impl Send {
    pub(super) fn decode(line: &Line, sfid: &str) -> DecodeResult<Self> {
        let function = match sfid {
            "dc0" | "dcro" => SharedFunction::DataCache0,
            "dc1" => SharedFunction::DataCache1,
            "gtwy" => SharedFunction::Gateway,
            "ts" => SharedFunction::ThreadSpawner,
            _ => return Err(unmodelled(format!("messages to the unit {sfid}"))),
        };
        let [destination, src0, src1, extended, descriptor] = line.operands[..] else {
            return Err(malformed("send takes five operands"));
        };

        let register = |text| parse_whole_register(text, RegisterFile::GENERAL);
        let mut send = Self {
            function,
            extended_descriptor: Descriptor::parse(extended)?,
            descriptor: Descriptor::parse(descriptor)?,
            destination: register(destination)?,
            payload: [register(src0)?, register(src1)?],
            message: None,
            ends_thread: line.ends_thread,
        };
        if let Descriptor::Immediate(extended) = send.extended_descriptor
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
        let bits = DescriptorBits(descriptor);
        let access = match self.function {
            SharedFunction::DataCache0 => bits.data_cache_0_access(),
            SharedFunction::DataCache1 => bits.data_cache_1_access(),
            SharedFunction::Gateway if bits.is_gateway_barrier() => Some(Access::None),
            SharedFunction::Gateway | SharedFunction::ThreadSpawner => {
                self.ends_thread.then_some(Access::None)
            }
        };
        let access = access.ok_or_else(name)?;

        // A null source adds no registers, whatever length the descriptor gives.
        let [src0, src1] = self.payload;
        let src0_length = src0.map_or(0, |_| bits.message_length());
        let src1_length = src1.map_or(0, |_| DescriptorBits(extended).extended_message_length());

        let footprint = access.footprint();
        let header_agrees =
            matches!(access, Access::None) || bits.is_header_present() == access.has_header();
        let is_within_grf = fits_in_grf(src0, src0_length * REGISTER_BYTES)
            && fits_in_grf(src1, src1_length * REGISTER_BYTES)
            && fits_in_grf(self.destination, footprint.response_bytes);
        let is_long_enough =
            footprint.payload_bytes <= (src0_length + src1_length) * REGISTER_BYTES;
        if !(header_agrees && is_within_grf && is_long_enough) {
            return Err(format!("{} with this payload", name()));
        }

        Ok(Message {
            access,
            binding_table_index: bits.binding_table_index(),
            payload_lengths: [src0_length, src1_length],
        })
    }
}

fn fits_in_grf(start: Option<usize>, bytes: usize) -> bool {
    start.is_none_or(|start| start + bytes <= RegisterFile::GENERAL.end())
}

impl Descriptor {
    fn parse(text: &str) -> DecodeResult<Self> {
        if is_immediate(text) {
            return immediate::parse_bits(text).map(Self::Immediate);
        }
        match parse_whole_register(text, RegisterFile::ADDRESS)? {
            Some(offset) => Ok(Self::Register(offset)),
            None => Err(malformed("a descriptor is null")),
        }
    }
}
