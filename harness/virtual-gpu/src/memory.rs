//! Memory as the GPU sees it: blocks, the flat address space, and surfaces.
//!
//! A block is made of atomic dwords, so that it can be shared: with a host that holds a pointer to
//! it, and between host threads that run different work-groups.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The GPU uses the low 48 bits of an address, and ignores the rest.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// The addresses at which the driver maps its own memory. The host's pointers lie above them all.
pub mod layout {
    /// The payloads that kernels load themselves. The hardware takes only 32 bits of this address.
    pub const PAYLOAD: u64 = 1 << 27;
    /// Scratch space. The hardware takes only 32 bits of this address.
    pub const SCRATCH: u64 = 1 << 28;
    /// A module's data sections.
    pub const DATA: u64 = 0x1000_0000_0000;
    /// The data sections that a program's process keeps, which differ from module to module.
    pub const VARIABLES: u64 = 0x1100_0000_0000;
    pub const PRIVATE: u64 = 0x1800_0000_0000;
    pub const PRINTF: u64 = 0x1C00_0000_0000;
    pub const ASSERT: u64 = 0x1D00_0000_0000;
    pub const IMPLICIT_ARGUMENTS: u64 = 0x1E00_0000_0000;
    /// The table in which functions look up local ids.
    pub const LOCAL_IDS: u64 = 0x1F00_0000_0000;
    /// Device allocations, which the host cannot reach.
    pub const DEVICE: u64 = 0x2000_0000_0000;
    /// The largest data section, and the most scratch space or private memory of one work-group.
    pub const MAX_DATA_BYTES: u64 = 1 << 28;
}

/// The dword at `index` in uninitialised memory or registers. It is the same in every run, and
/// unlike any value that a kernel would compute.
pub fn junk(index: usize) -> u32 {
    let hash = (index as u32 ^ 0xCDCD_CDCD)
        .wrapping_mul(0x9E37_79B1)
        .rotate_left(13);
    // No byte is zero.
    hash | 0x0101_0101
}

/// The storage of one allocation. Its length is a multiple of four bytes.
#[derive(Debug)]
pub struct Block(Box<[AtomicU32]>);

impl Block {
    /// Allocates at least `bytes` of [`junk`]. Returns `None` if the host has no room for them.
    pub fn new(bytes: usize) -> Option<Self> {
        Self::filled(bytes, junk)
    }

    pub fn zeroed(bytes: usize) -> Option<Self> {
        Self::filled(bytes, |_| 0)
    }

    fn filled(bytes: usize, value_at: impl Fn(usize) -> u32) -> Option<Self> {
        let count = bytes.div_ceil(4);
        let mut dwords = Vec::new();
        dwords.try_reserve_exact(count).ok()?;
        dwords.extend((0..count).map(|index| AtomicU32::new(value_at(index))));
        Some(Self(dwords.into()))
    }

    pub fn fill_with_junk(&self) {
        for (index, dword) in self.0.iter().enumerate() {
            dword.store(junk(index), Relaxed);
        }
    }

    /// Allocates a copy of `bytes`.
    pub fn holding(bytes: &[u8]) -> Option<Self> {
        let (dwords, rest) = bytes.as_chunks();
        let mut last = [0; 4];
        last[..rest.len()].copy_from_slice(rest);
        Self::filled(bytes.len(), |index| {
            u32::from_le_bytes(*dwords.get(index).unwrap_or(&last))
        })
    }

    /// The host may read and write through this pointer while no kernel runs.
    pub fn host_pointer(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }

    /// A view of the whole block.
    pub fn surface(&self) -> Surface<'_> {
        Surface { dwords: &self.0 }
    }
}

/// A bounded view of a block. Out of bounds, reads give zeros and writes are dropped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surface<'a> {
    dwords: &'a [AtomicU32],
}

impl Surface<'_> {
    pub fn size(self) -> u64 {
        4 * self.dwords.len() as u64
    }

    /// The part that starts at the dword that holds `offset`. Its size is at most `bytes`, rounded
    /// up to whole dwords.
    pub fn slice(self, offset: u64, bytes: u64) -> Self {
        let rest = self.dwords.get((offset / 4) as usize..).unwrap_or_default();
        let count = rest.len().min(bytes.div_ceil(4) as usize);
        Self {
            dwords: &rest[..count],
        }
    }

    /// Loads up to four bytes, at any alignment.
    #[inline]
    pub fn load(self, offset: u64, bytes: usize) -> u32 {
        let dword = |index: u64| match self.dwords.get(index as usize) {
            Some(dword) => dword.load(Relaxed),
            None => 0,
        };
        let index = offset / 4;
        if bytes == 4 && offset.is_multiple_of(4) {
            return dword(index);
        }

        let pair = u64::from(dword(index)) | (u64::from(dword(index + 1)) << 32);
        let shift = offset % 4 * 8;
        (pair >> shift) as u32 & low_bytes_mask(bytes)
    }

    /// Stores up to four bytes, at any alignment. Returns whether they were in bounds.
    #[inline]
    pub fn store(self, offset: u64, bytes: usize, value: u32) -> bool {
        if offset + bytes as u64 > self.size() {
            return false;
        }
        let index = (offset / 4) as usize;
        if bytes == 4 && offset.is_multiple_of(4) {
            self.dwords[index].store(value, Relaxed);
            return true;
        }

        // The bytes may straddle two dwords.
        let shift = offset % 4 * 8;
        let mask = u64::from(low_bytes_mask(bytes)) << shift;
        let value = u64::from(value) << shift;
        for (dword, half) in self.dwords[index..].iter().zip([0, 32]) {
            // Flipping only these bits leaves another host thread's store to the same dword intact.
            let flips = (dword.load(Relaxed) ^ (value >> half) as u32) & (mask >> half) as u32;
            if flips != 0 {
                dword.fetch_xor(flips, Relaxed);
            }
        }
        true
    }

    /// Copies the start of the surface to `bytes`, as far as it goes.
    pub fn read(self, bytes: &mut [u8]) {
        let (whole, rest) = bytes.as_chunks_mut();
        for (chunk, dword) in whole.iter_mut().zip(self.dwords) {
            *chunk = dword.load(Relaxed).to_le_bytes();
        }
        if let Some(dword) = self.dwords.get(whole.len()) {
            rest.copy_from_slice(&dword.load(Relaxed).to_le_bytes()[..rest.len()]);
        }
    }

    /// Copies `bytes` to the start of the surface, as far as they fit.
    pub fn write(self, bytes: &[u8]) {
        for (dword, chunk) in self.dwords.iter().zip(bytes.chunks(4)) {
            let mut merged = dword.load(Relaxed).to_le_bytes();
            merged[..chunk.len()].copy_from_slice(chunk);
            dword.store(u32::from_le_bytes(merged), Relaxed);
        }
    }
}

/// A mask of the lowest `bytes` bytes of a dword, where `bytes` is from 1 to 4.
#[inline]
fn low_bytes_mask(bytes: usize) -> u32 {
    u32::MAX >> (32 - 8 * bytes)
}

/// One allocation's place in the address space.
#[derive(Clone, Copy, Debug)]
pub struct Mapping<'a> {
    pub address: u64,
    pub surface: Surface<'a>,
    /// Whether the driver was told that the kernel may reach the allocation.
    pub resident: bool,
}

impl<'a> Mapping<'a> {
    /// Maps a whole block of the driver's own, which is always resident.
    pub fn resident(address: u64, block: &'a Block) -> Self {
        Self {
            address,
            surface: block.surface(),
            resident: true,
        }
    }
}

/// Addresses outside every mapping that a launch has used: one for each page, up to a limit.
#[derive(Debug, Default)]
pub struct Misses(Mutex<BTreeMap<u64, u64>>);

impl Misses {
    const PAGE_BITS: u32 = 16;
    const MAX_PAGES: usize = 1024;

    fn add(&self, address: u64) {
        let mut by_page = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if by_page.len() < Self::MAX_PAGES {
            by_page.entry(address >> Self::PAGE_BITS).or_insert(address);
        }
    }

    pub fn into_addresses(self) -> Vec<u64> {
        let by_page = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        by_page.into_values().collect()
    }
}

/// The flat address space of one launch.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace<'a> {
    /// The mappings, sorted by address.
    mappings: Vec<Mapping<'a>>,
    misses: Option<&'a Misses>,
}

impl<'a> AddressSpace<'a> {
    /// Makes an empty space that keeps its misses.
    pub fn watched_by(misses: &'a Misses) -> Self {
        Self {
            mappings: Vec::new(),
            misses: Some(misses),
        }
    }

    /// Notes that a kernel has used an address that no mapping holds.
    pub fn note_miss(&self, address: u64) {
        if let Some(misses) = self.misses {
            misses.add(address & ADDRESS_MASK);
        }
    }

    pub fn map(&mut self, mapping: Mapping<'a>) {
        let index = self
            .mappings
            .partition_point(|other| other.address < mapping.address);
        self.mappings.insert(index, mapping);
    }

    /// Returns the allocation that holds an address, and the offset into it.
    #[inline]
    pub fn find(&self, address: u64) -> Option<(&Mapping<'a>, u64)> {
        let address = address & ADDRESS_MASK;
        let end = self
            .mappings
            .partition_point(|mapping| mapping.address <= address);
        let mapping = self.mappings[..end].last()?;
        let offset = address - mapping.address;
        (offset < mapping.surface.size()).then_some((mapping, offset))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::deterministic_config())]

        #[test]
        fn a_surface_behaves_as_a_bounded_array_of_bytes(
            stores in prop::collection::vec((0..20_usize, 1..=4_usize, any::<u32>()), 1..12),
        ) {
            let block = Block::new(16).unwrap();
            let surface = block.surface();
            let mut model = [0_u8; 24];
            surface.write(&model);
            for (offset, bytes, value) in stores {
                let fits = offset + bytes <= 16;
                prop_assert_eq!(surface.store(offset as u64, bytes, value), fits);
                if fits {
                    model[offset..offset + bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
                }
                for (offset, expected) in model.windows(4).enumerate() {
                    prop_assert_eq!(&surface.load(offset as u64, 4).to_le_bytes()[..], expected);
                    prop_assert_eq!(surface.load(offset as u64, 1), u32::from(expected[0]));
                }
            }
        }
    }
}
