//! A thread's registers, read and written by region.

use std::sync::LazyLock;

use super::float_format::FloatMode;
use super::lane::Lane;
use super::mask::{low_bits, set_bits};
use crate::isa::{Hardware, IndirectAddress, Location, RegisterFile, Source, Type, Value};
use crate::memory::junk;

/// Reads may run this far beyond an operand. Every element is read as a whole lane, and a SIMD2 or
/// SIMD4 instruction reads eight channels of up to eight bytes.
const PADDING_BYTES: usize = 64;
const TOTAL_BYTES: usize = RegisterFile::MESSAGE_CONTROL.room_end() + PADDING_BYTES;

/// An instruction that does not name its accumulator uses only acc0 and acc1.
const IMPLICIT_ACCUMULATORS: usize = 2;

/// The offset of sr0.2, which holds the dispatch mask.
const DISPATCH_MASK: usize = RegisterFile::STATE.start + 8;

/// The general registers and the accumulator start with junk, so that a read before a write shows.
/// The accumulator's continues that of the smallest GRF.
static JUNK: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let dwords = 0..RegisterFile::ACCUMULATOR.room_end() / 4;
    dwords.flat_map(|index| junk(index).to_le_bytes()).collect()
});
const ACCUMULATOR_JUNK_START: usize = 4096;
const ACCUMULATOR_ROOM: usize = RegisterFile::ADDRESS.start - RegisterFile::ACCUMULATOR.start;

/// All the register files, laid out as [`RegisterFile`] says. Decoding has checked that every
/// offset is in range.
pub struct Registers {
    pub hardware: Hardware,
    bytes: [u8; TOTAL_BYTES],
    /// The accumulator keeps more bits of an integer than its type has. These are the whole
    /// integers, each at the index of its element's first word.
    wide_accumulator: [i64; ACCUMULATOR_ROOM / 2],
}

impl Registers {
    pub fn new(hardware: Hardware) -> Self {
        Self {
            hardware,
            bytes: [0; TOTAL_BYTES],
            wide_accumulator: [0; ACCUMULATOR_ROOM / 2],
        }
    }

    /// The payload must fit the general registers after r0.
    pub fn reset(&mut self, header: [u32; 8], payload: &[u8], dispatch_mask: u32) {
        let register_bytes = self.hardware.register_bytes();
        let general_bytes = self.hardware.general_bytes();
        self.bytes[..general_bytes].copy_from_slice(&JUNK[..general_bytes]);
        self.bytes[RegisterFile::ACCUMULATOR.start..RegisterFile::ADDRESS.start]
            .copy_from_slice(&JUNK[ACCUMULATOR_JUNK_START..][..ACCUMULATOR_ROOM]);
        self.bytes[RegisterFile::ADDRESS.start..].fill(0);
        self.wide_accumulator[..IMPLICIT_ACCUMULATORS * register_bytes / 2].fill(0);

        self.bytes[..register_bytes].fill(0);
        for (index, &dword) in header.iter().enumerate() {
            self.set_dword(4 * index, dword);
        }
        self.bytes[register_bytes..][..payload.len()].copy_from_slice(payload);
        self.set_dword(DISPATCH_MASK, dispatch_mask);
    }

    #[inline(always)]
    fn lane<L: Lane>(&self, offset: usize) -> L {
        L::load(&self.bytes[offset..offset + L::BYTES])
    }

    #[inline]
    pub fn dword(&self, offset: usize) -> u32 {
        self.lane(offset)
    }

    #[inline]
    pub fn set_dword(&mut self, offset: usize, value: u32) {
        value.store(&mut self.bytes[offset..offset + 4]);
    }

    #[inline]
    pub fn dwords(&self, offset: usize, count: usize) -> impl Iterator<Item = u32> {
        let (dwords, _) = self.bytes[offset..offset + 4 * count].as_chunks();
        dwords.iter().map(|&bytes| u32::from_le_bytes(bytes))
    }

    /// All the files, for instructions that treat registers as plain memory.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    #[inline]
    pub fn float_mode(&self) -> FloatMode {
        FloatMode(self.dword(RegisterFile::CONTROL.start))
    }

    /// Sets the flag bits that `mask` selects, from the subregister at `offset` on.
    #[inline]
    pub fn set_flags(&mut self, offset: usize, mask: u32, values: u32) {
        let flags = (self.dword(offset) & !mask) | (values & mask);
        self.set_dword(offset, flags);
    }

    /// Reads each channel's element, extended with zeros. Modifiers are not applied.
    #[inline(always)]
    pub fn read<L: Lane, const N: usize>(&self, source: &Source) -> [L; N] {
        let mut bits = [L::default(); N];
        match &source.value {
            Value::Immediate(value) => bits = [L::truncate(*value); N],
            Value::Register(Location::Scalar(offset)) => {
                bits = [self.lane::<L>(*offset) & L::truncate(source.ty.mask()); N];
            }
            Value::Register(Location::Packed(offset)) if source.ty.bytes() == L::BYTES => {
                let bytes = &self.bytes[*offset..offset + L::BYTES * N];
                for i in 0..N {
                    bits[i] = L::load(&bytes[L::BYTES * i..][..L::BYTES]);
                }
            }
            _ => {
                // A separate array lets the other arms keep `bits` in the host's registers.
                let mut gathered = [L::default(); N];
                self.gather(source, &mut gathered);
                bits = gathered;
            }
        }
        bits
    }

    /// Reads any source, one element at a time. Modifiers are not applied.
    #[inline(never)]
    pub fn gather<L: Lane>(&self, source: &Source, bits: &mut [L]) {
        let mask = L::truncate(source.ty.mask());
        match &source.value {
            Value::Immediate(value) => bits.fill(L::truncate(*value)),
            Value::Vector(elements) => {
                for (bits, &element) in bits.iter_mut().zip(elements.iter()) {
                    *bits = L::truncate(element.into());
                }
            }
            Value::Register(Location::Strided(offsets)) => {
                for (bits, &offset) in bits.iter_mut().zip(offsets.iter()) {
                    *bits = self.lane::<L>(offset.into()) & mask;
                }
            }
            Value::Register(location) => {
                for (channel, bits) in bits.iter_mut().enumerate() {
                    *bits =
                        self.lane::<L>(self.element_offset(location, source.ty, channel)) & mask;
                }
            }
        }
    }

    /// Writes the elements of the enabled channels.
    #[inline(always)]
    pub fn write<L: Lane, const N: usize>(
        &mut self,
        location: &Location,
        ty: Type,
        enabled: u32,
        bits: &[L; N],
    ) {
        let start = match *location {
            Location::Packed(start) if ty.bytes() == L::BYTES => start,
            Location::Scalar(start) if ty.bytes() == L::BYTES && N == 1 => start,
            _ => return self.scatter(location, ty, enabled, bits),
        };
        let bytes = &mut self.bytes[start..start + L::BYTES * N];
        if enabled == low_bits(N as u32) {
            for i in 0..N {
                bits[i].store(&mut bytes[L::BYTES * i..][..L::BYTES]);
            }
        } else {
            for channel in set_bits(enabled) {
                bits[channel].store(&mut bytes[L::BYTES * channel..][..L::BYTES]);
            }
        }
    }

    /// Writes any region, one element at a time.
    #[inline(never)]
    pub fn scatter<L: Lane>(&mut self, location: &Location, ty: Type, enabled: u32, bits: &[L]) {
        if let Location::Strided(offsets) = location
            && ty.bytes() == 4
        {
            // This is how the halves of qwords are written, which is common enough for a loop.
            for channel in set_bits(enabled) {
                self.set_dword(offsets[channel].into(), bits[channel].into() as u32);
            }
            return;
        }
        for channel in set_bits(enabled) {
            let offset = self.element_offset(location, ty, channel);
            self.set_element(offset, ty, bits[channel].into());
        }
    }

    #[inline]
    fn set_element(&mut self, offset: usize, ty: Type, bits: u64) {
        match ty.bytes() {
            1 => self.bytes[offset] = bits as u8,
            2 => self.bytes[offset..offset + 2].copy_from_slice(&(bits as u16).to_le_bytes()),
            4 => self.set_dword(offset, bits as u32),
            _ => bits.store(&mut self.bytes[offset..offset + 8]),
        }
    }

    #[inline]
    fn element_offset(&self, location: &Location, ty: Type, channel: usize) -> usize {
        match location {
            Location::Scalar(offset) => *offset,
            Location::Packed(start) => start + channel * ty.bytes(),
            Location::Strided(offsets) => offsets[channel].into(),
            Location::Indirect(addresses) => self.indirect_offset(addresses[channel]),
        }
    }

    /// An indirect address wraps around within the general registers.
    #[inline]
    fn indirect_offset(&self, address: IndirectAddress) -> usize {
        let subregister = RegisterFile::ADDRESS.start + 2 * usize::from(address.subregister);
        let base = self.dword(subregister) as u16;
        usize::from(base.wrapping_add(address.offset)) % self.hardware.general_bytes()
    }

    /// Writes the accumulator as an explicit destination. `exact` holds the whole integers.
    #[inline(never)]
    pub fn write_accumulator(
        &mut self,
        location: &Location,
        ty: Type,
        enabled: u32,
        bits: &[u32],
        exact: &[i64],
    ) {
        for channel in set_bits(enabled) {
            let offset = self.element_offset(location, ty, channel);
            self.set_element(offset, ty, bits[channel].into());
            self.wide_accumulator[wide_index(offset)] = exact[channel];
        }
    }

    /// Writes the accumulator for `{AccWrEn}`.
    #[inline(never)]
    pub fn write_implicit_accumulator(
        &mut self,
        accumulator: ImplicitAccumulator,
        enabled: u32,
        exact: &[i64],
    ) {
        for channel in set_bits(enabled) {
            let offset = accumulator.element_offset(channel);
            self.set_element(offset, accumulator.ty, exact[channel] as u64);
            self.wide_accumulator[wide_index(offset)] = exact[channel];
        }
    }

    /// Reads the whole integers that `mac` and `mach` add to.
    #[inline(never)]
    pub fn read_accumulator_integers(&self, accumulator: ImplicitAccumulator, exact: &mut [i64]) {
        for (channel, exact) in exact.iter_mut().enumerate() {
            *exact = self.wide_accumulator[wide_index(accumulator.element_offset(channel))];
        }
    }

    /// Reads the bits of the floats that `mac` adds to.
    #[inline(never)]
    pub fn read_accumulator_bits<L: Lane>(&self, accumulator: ImplicitAccumulator, bits: &mut [L]) {
        let mask = L::truncate(accumulator.ty.mask());
        for (channel, bits) in bits.iter_mut().enumerate() {
            *bits = self.lane::<L>(accumulator.element_offset(channel)) & mask;
        }
    }
}

/// The index in `wide_accumulator` of the element at `offset`.
#[inline]
fn wide_index(offset: usize) -> usize {
    (offset - RegisterFile::ACCUMULATOR.start) / 2
}

/// The elements of the accumulator that an instruction uses without naming them.
#[derive(Clone, Copy)]
pub struct ImplicitAccumulator {
    ty: Type,
    first_element: u32,
    /// The elements wrap around after this many bytes, which is a power of two.
    bytes: usize,
}

impl ImplicitAccumulator {
    /// `ty` is the type of the instruction's destination. Only floats follow the channel offset.
    /// For integers, `(8|M8)` uses the same eight elements as `(8|M0)`, and a scalar instruction
    /// uses the first.
    #[inline]
    pub fn new(ty: Type, channel_offset: u32, hardware: Hardware) -> Self {
        let first_element = if ty.is_float() { channel_offset } else { 0 };
        Self {
            ty,
            first_element,
            bytes: IMPLICIT_ACCUMULATORS * hardware.register_bytes(),
        }
    }

    #[inline]
    fn element_offset(self, channel: usize) -> usize {
        let offset = (self.first_element as usize + channel) * self.ty.bytes();
        RegisterFile::ACCUMULATOR.start + (offset & (self.bytes - 1))
    }
}
