//! A thread's registers, read and written by region.

use std::sync::LazyLock;

use super::mask::{low_bits, set_bits};
use crate::isa::{IndirectAddress, Location, REGISTER_BYTES, RegisterFile, Source, Type, Value};
use crate::memory::junk;

/// The size of all the files, and of padding that reads may run into. Every element is read as a
/// whole dword, and a SIMD2 or SIMD4 instruction reads eight channels.
const TOTAL_BYTES: usize = RegisterFile::CHANNEL_ENABLE.end() + REGISTER_BYTES;

/// The offset of sr0.2, which holds the dispatch mask.
const DISPATCH_MASK: usize = RegisterFile::STATE.start + 8;

/// The general registers and the accumulator start with junk, so that a read before a write shows.
static INITIAL_BYTES: LazyLock<[u8; TOTAL_BYTES]> = LazyLock::new(|| {
    let mut bytes = [0; TOTAL_BYTES];
    let (dwords, _) = bytes[..RegisterFile::ACCUMULATOR.end()].as_chunks_mut();
    for (index, dword) in dwords.iter_mut().enumerate() {
        *dword = junk(index).to_le_bytes();
    }
    bytes
});

/// All the register files, laid out as [`RegisterFile`] says. Decoding has checked that every
/// offset is in range.
pub struct Registers {
    bytes: [u8; TOTAL_BYTES],
    /// The accumulator keeps more bits of an integer than its type has. These are the whole
    /// integers, each at the index of its element's first word.
    wide_accumulator: [i64; RegisterFile::ACCUMULATOR.bytes / 2],
}

impl Registers {
    pub fn new() -> Self {
        Self {
            bytes: *INITIAL_BYTES,
            wide_accumulator: Default::default(),
        }
    }

    /// The payload must fit the general registers after r0.
    pub fn reset(&mut self, header: [u32; 8], payload: &[u8], dispatch_mask: u32) {
        self.bytes.copy_from_slice(&*INITIAL_BYTES);
        self.wide_accumulator.fill(0);
        for (index, &dword) in header.iter().enumerate() {
            self.set_dword(4 * index, dword);
        }
        self.bytes[REGISTER_BYTES..][..payload.len()].copy_from_slice(payload);
        self.set_dword(DISPATCH_MASK, dispatch_mask);
    }

    #[inline]
    pub fn dword(&self, offset: usize) -> u32 {
        let bytes = &self.bytes[offset..offset + 4];
        u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
    }

    #[inline]
    pub fn set_dword(&mut self, offset: usize, value: u32) {
        self.bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn dwords(&self, offset: usize, count: usize) -> impl Iterator<Item = u32> {
        let (dwords, _) = self.bytes[offset..offset + 4 * count].as_chunks();
        dwords.iter().map(|&bytes| u32::from_le_bytes(bytes))
    }

    /// The 64 flag bits: f0.0, f0.1, f1.0 and f1.1, from the low bits up.
    #[inline]
    pub fn flags(&self) -> u64 {
        let f0 = self.dword(RegisterFile::FLAGS.start);
        let f1 = self.dword(RegisterFile::FLAGS.start + 4);
        u64::from(f0) | (u64::from(f1) << 32)
    }

    /// Sets the flag bits that `mask` selects. Both `mask` and `values` count from `first_bit`.
    #[inline]
    pub fn set_flags(&mut self, first_bit: u32, mask: u32, values: u32) {
        let mask = u64::from(mask).unbounded_shl(first_bit);
        let values = u64::from(values).unbounded_shl(first_bit);
        let flags = (self.flags() & !mask) | (values & mask);
        self.bytes[RegisterFile::FLAGS.start..RegisterFile::FLAGS.end()]
            .copy_from_slice(&flags.to_le_bytes());
    }

    /// Reads each channel's element, extended with zeros. Modifiers are not applied.
    #[inline(always)]
    pub fn read<const N: usize>(&self, source: &Source) -> [u32; N] {
        let mut bits = [0; N];
        match &source.value {
            Value::Immediate(value) => bits = [*value; N],
            Value::Vector(elements) => bits.copy_from_slice(&elements[..N]),
            Value::Register(Location::Scalar(offset)) => {
                bits = [self.dword(*offset) & source.ty.mask(); N];
            }
            Value::Register(Location::Packed(offset)) if source.ty.bytes() == 4 => {
                let (dwords, _) = self.bytes[*offset..offset + 4 * N].as_chunks();
                for i in 0..N {
                    bits[i] = u32::from_le_bytes(dwords[i]);
                }
            }
            Value::Register(location) => {
                // A separate array lets the other arms keep `bits` in the host's registers.
                let mut gathered = [0; N];
                self.gather(location, source.ty, &mut gathered);
                bits = gathered;
            }
        }
        bits
    }

    /// Reads any region, one element at a time.
    #[inline(never)]
    fn gather(&self, location: &Location, ty: Type, bits: &mut [u32]) {
        let mask = ty.mask();
        for (channel, bits) in bits.iter_mut().enumerate() {
            *bits = self.dword(self.element_offset(location, ty, channel)) & mask;
        }
    }

    /// Writes the elements of the enabled channels.
    #[inline(always)]
    pub fn write<const N: usize>(
        &mut self,
        location: &Location,
        ty: Type,
        enabled: u32,
        bits: &[u32; N],
    ) {
        let start = match *location {
            Location::Packed(start) if ty.bytes() == 4 => start,
            Location::Scalar(start) if ty.bytes() == 4 && N == 1 => start,
            _ => return self.scatter(location, ty, enabled, bits),
        };
        let (dwords, _) = self.bytes[start..start + 4 * N].as_chunks_mut();
        if enabled == low_bits(N as u32) {
            for i in 0..N {
                dwords[i] = bits[i].to_le_bytes();
            }
        } else {
            for channel in set_bits(enabled) {
                dwords[channel] = bits[channel].to_le_bytes();
            }
        }
    }

    /// Writes any region, one element at a time.
    #[inline(never)]
    fn scatter(&mut self, location: &Location, ty: Type, enabled: u32, bits: &[u32]) {
        for channel in set_bits(enabled) {
            let offset = self.element_offset(location, ty, channel);
            self.set_element(offset, ty, bits[channel]);
        }
    }

    #[inline]
    fn set_element(&mut self, offset: usize, ty: Type, bits: u32) {
        match ty.bytes() {
            1 => self.bytes[offset] = bits as u8,
            2 => self.bytes[offset..offset + 2].copy_from_slice(&(bits as u16).to_le_bytes()),
            _ => self.set_dword(offset, bits),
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
        usize::from(base.wrapping_add(address.offset)) % RegisterFile::GENERAL.bytes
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
            self.set_element(offset, ty, bits[channel]);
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
            self.set_element(offset, accumulator.ty, exact[channel] as u32);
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
    pub fn read_accumulator_bits(&self, accumulator: ImplicitAccumulator, bits: &mut [u32]) {
        for (channel, bits) in bits.iter_mut().enumerate() {
            *bits = self.dword(accumulator.element_offset(channel)) & accumulator.ty.mask();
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
}

impl ImplicitAccumulator {
    /// `ty` is the type of the instruction's destination. Only floats follow the channel offset.
    /// For integers, `(8|M8)` uses the same eight elements as `(8|M0)`, and a scalar instruction
    /// uses the first.
    #[inline]
    pub fn new(ty: Type, channel_offset: u32) -> Self {
        let first_element = if ty.is_float() { channel_offset } else { 0 };
        Self { ty, first_element }
    }

    #[inline]
    fn element_offset(self, channel: usize) -> usize {
        let offset = (self.first_element as usize + channel) * self.ty.bytes();
        RegisterFile::ACCUMULATOR.start + offset % RegisterFile::ACCUMULATOR.bytes
    }
}
