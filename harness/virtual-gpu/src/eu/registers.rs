//! A thread's registers, read and written by region.

use std::array::from_fn;
use std::sync::LazyLock;

use super::mask::{low_bits, set_bits};
use crate::isa::{IndirectAddress, Location, REGISTER_BYTES, RegisterFile, Source, Type, Value};
use crate::memory::junk;

/// All the files, and room for a dword to be read at the very end.
const BYTES: usize = RegisterFile::CHANNEL_ENABLE.end() + 4;

/// sr0.2.
const DISPATCH_MASK: usize = RegisterFile::STATE.start + 8;

/// Junk in the general registers and the accumulator, so that a read before a write shows.
static AT_START: LazyLock<[u8; BYTES]> = LazyLock::new(|| {
    from_fn(|at| {
        if at < RegisterFile::ACCUMULATOR.end() {
            junk(at / 4).to_le_bytes()[at % 4]
        } else {
            0
        }
    })
});

/// Offsets are those of [`RegisterFile`]. Decoding has checked that they are in range.
pub struct Registers {
    bytes: [u8; BYTES],
    /// The accumulator keeps more bits of an integer than its type has. Here they are, by the
    /// element's first word.
    wide: [i64; RegisterFile::ACCUMULATOR.bytes / 2],
}

impl Registers {
    pub fn new() -> Self {
        Self {
            bytes: *AT_START,
            wide: Default::default(),
        }
    }

    /// The payload must fit the general registers behind r0.
    pub fn reset(&mut self, header: [u32; 8], payload: &[u8], dispatch_mask: u32) {
        self.bytes.copy_from_slice(&*AT_START);
        self.wide.fill(0);
        header
            .iter()
            .enumerate()
            .for_each(|(index, &dword)| self.set_dword(4 * index, dword));
        self.bytes[REGISTER_BYTES..][..payload.len()].copy_from_slice(payload);
        self.set_dword(DISPATCH_MASK, dispatch_mask);
    }

    #[inline]
    pub fn dword(&self, offset: usize) -> u32 {
        let bytes = &self.bytes[offset..offset + 4];
        u32::from_le_bytes(from_fn(|index| bytes[index]))
    }

    #[inline]
    pub fn set_dword(&mut self, offset: usize, value: u32) {
        self.bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn dwords(&self, offset: usize, count: usize) -> impl Iterator<Item = u32> {
        self.bytes[offset..offset + 4 * count]
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u32::from_le_bytes(bytes))
    }

    /// f0.0, f0.1, f1.0 and f1.1, from the low bits up.
    #[inline]
    pub fn flags(&self) -> u64 {
        u64::from(self.dword(RegisterFile::FLAGS.start))
            | u64::from(self.dword(RegisterFile::FLAGS.start + 4)) << 32
    }

    /// Sets the flag bits that `mask` names, counted from the bit `first`.
    #[inline]
    pub fn set_flags(&mut self, first: u32, mask: u32, values: u32) {
        let location = |bits: u32| u64::from(bits).unbounded_shl(first);
        let flags = self.flags() & !location(mask) | location(values & mask);
        self.bytes[RegisterFile::FLAGS.start..RegisterFile::FLAGS.end()]
            .copy_from_slice(&flags.to_le_bytes());
    }

    /// The bits of each channel's element, with zeros above them.
    #[inline(always)]
    pub fn read<const N: usize>(&self, source: &Source) -> [u32; N] {
        let mask = source.ty.mask();
        match &source.value {
            Value::Immediate(bits) => [*bits; N],
            Value::Vector(elements) => from_fn(|channel| elements[channel]),
            Value::Register(Location::Scalar(offset)) => [self.dword(*offset) & mask; N],
            Value::Register(Location::Packed(offset)) if source.ty.bytes() == 4 => {
                let elements = &self.bytes[*offset..offset + 4 * N].as_chunks().0[..N];
                from_fn(|channel| u32::from_le_bytes(elements[channel]))
            }
            Value::Register(location) => {
                let offsets = self.offsets::<N>(location, source.ty);
                from_fn(|channel| self.dword(offsets[channel]) & mask)
            }
        }
    }

    #[inline(always)]
    pub fn write<const N: usize>(
        &mut self,
        location: &Location,
        ty: Type,
        enabled: u32,
        bits: &[u32; N],
    ) {
        if let (Location::Packed(offset) | Location::Scalar(offset), 4) = (location, ty.bytes())
            && (N == 1 || matches!(location, Location::Packed(_)))
        {
            let elements = &mut self.bytes[*offset..offset + 4 * N].as_chunks_mut().0[..N];
            if enabled == low_bits(N as u32) {
                elements
                    .iter_mut()
                    .zip(bits)
                    .for_each(|(element, bits)| *element = bits.to_le_bytes());
            } else {
                set_bits(enabled)
                    .for_each(|channel| elements[channel] = bits[channel].to_le_bytes());
            }
            return;
        }
        let offsets = self.offsets::<N>(location, ty);
        set_bits(enabled).for_each(|channel| self.set_element(offsets[channel], ty, bits[channel]));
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
    pub fn offsets<const N: usize>(&self, location: &Location, ty: Type) -> [usize; N] {
        match location {
            Location::Scalar(offset) => [*offset; N],
            Location::Packed(offset) => from_fn(|channel| offset + channel * ty.bytes()),
            Location::Strided(offsets) => from_fn(|channel| offsets[channel].into()),
            Location::Indirect(rows) => from_fn(|channel| {
                let IndirectAddress {
                    subregister,
                    offset,
                } = rows[channel];
                let address =
                    self.dword(RegisterFile::ADDRESS.start + 2 * usize::from(subregister)) as u16;
                usize::from(address.wrapping_add(offset)) % RegisterFile::GENERAL.bytes
            }),
        }
    }

    /// The elements of the accumulator that an instruction uses without naming them. For integers,
    /// `(8|M8)` uses the same eight as `(8|M0)`, and a scalar instruction uses the first.
    #[inline]
    pub fn implicit_accumulator<const N: usize>(ty: Type, first_channel: u32) -> [usize; N] {
        let first = if ty.is_float() {
            first_channel as usize
        } else {
            0
        };
        from_fn(|channel| {
            RegisterFile::ACCUMULATOR.start
                + (first + channel) * ty.bytes() % RegisterFile::ACCUMULATOR.bytes
        })
    }

    /// The whole integer in the accumulator's element at `offset`.
    #[inline]
    pub fn wide(&self, offset: usize) -> i64 {
        self.wide[(offset - RegisterFile::ACCUMULATOR.start) / 2]
    }

    #[inline]
    pub fn set_accumulator(&mut self, offset: usize, ty: Type, bits: u32, wide: i64) {
        self.set_element(offset, ty, bits);
        self.wide[(offset - RegisterFile::ACCUMULATOR.start) / 2] = wide;
    }
}
