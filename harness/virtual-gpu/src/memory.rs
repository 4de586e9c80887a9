//! Memory as the GPU sees it: blocks, the flat address space, and surfaces.
//!
//! A block is made of atomic words, so that it can be shared: with a host that holds a pointer to it, and between
//! threads that run different work-groups.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The GPU ignores the bits of an address above these.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// Where the driver places things. The host's own pointers lie above all of these.
pub mod layout {
    /// The hardware takes 32 bits of this address.
    pub const SCRATCH: u64 = 1 << 28;
    pub const DATA: u64 = 0x1000_0000_0000;
    pub const PRIVATE: u64 = 0x1800_0000_0000;
    pub const PRINTF: u64 = 0x1C00_0000_0000;
    pub const ASSERT: u64 = 0x1D00_0000_0000;
    pub const IMPLICIT_ARGUMENTS: u64 = 0x1E00_0000_0000;
    /// Device allocations, which the host cannot reach.
    pub const DEVICE: u64 = 0x2000_0000_0000;
    /// The largest data section, and the most scratch space or private memory of one work-group.
    pub const MAX_DATA_BYTES: u64 = 1 << 28;
}

/// A word of what memory and registers hold before anything is written: the same in every run, and like no real value.
pub fn junk(index: usize) -> u32 {
    (index as u32 ^ 0xCDCD_CDCD)
        .wrapping_mul(0x9E37_79B1)
        .rotate_left(13)
        | 0x0101_0101
}

/// A run of bytes, whose length is a multiple of four.
#[derive(Debug)]
pub struct Block(Box<[AtomicU32]>);

impl Block {
    /// At least `bytes` of junk, or `None` if the host has no room for them.
    pub fn new(bytes: usize) -> Option<Self> {
        Self::filled(bytes, junk)
    }

    pub fn zeroed(bytes: usize) -> Option<Self> {
        Self::filled(bytes, |_| 0)
    }

    fn filled(bytes: usize, word: impl Fn(usize) -> u32) -> Option<Self> {
        let mut words = Vec::new();
        words.try_reserve_exact(bytes.div_ceil(4)).ok()?;
        words.extend((0..bytes.div_ceil(4)).map(|index| AtomicU32::new(word(index))));
        Some(Self(words.into()))
    }

    pub fn fill_with_junk(&self) {
        self.0
            .iter()
            .enumerate()
            .for_each(|(index, word)| word.store(junk(index), Relaxed));
    }

    /// The host may read and write through this while no kernel runs.
    pub fn host_pointer(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }

    pub fn whole(&self) -> Surface<'_> {
        Surface { words: &self.0 }
    }
}

/// A bounded view of a block. Beyond it, reads give zeros and writes are dropped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surface<'a> {
    words: &'a [AtomicU32],
}

impl Surface<'_> {
    pub fn size(self) -> u64 {
        4 * self.words.len() as u64
    }

    /// The part from the dword that holds `offset`, of at most `bytes` rounded up to whole dwords.
    pub fn part(self, offset: u64, bytes: u64) -> Self {
        let rest = self.words.get((offset / 4) as usize..).unwrap_or_default();
        Self {
            words: &rest[..rest.len().min(bytes.div_ceil(4) as usize)],
        }
    }

    /// Up to four bytes, at any alignment.
    #[inline]
    pub fn load(self, offset: u64, bytes: usize) -> u32 {
        let word = |index: u64| {
            self.words
                .get(index as usize)
                .map_or(0, |word| word.load(Relaxed))
        };
        if bytes == 4 && offset.is_multiple_of(4) {
            return word(offset / 4);
        }
        let pair = u64::from(word(offset / 4)) | u64::from(word(offset / 4 + 1)) << 32;
        (pair >> (offset % 4 * 8)) as u32 & u32::MAX >> (32 - 8 * bytes)
    }

    /// Up to four bytes, at any alignment. Returns whether they lay inside.
    #[inline]
    pub fn store(self, offset: u64, bytes: usize, value: u32) -> bool {
        if offset + bytes as u64 > self.size() {
            return false;
        }
        let index = (offset / 4) as usize;
        if bytes == 4 && offset.is_multiple_of(4) {
            self.words[index].store(value, Relaxed);
            return true;
        }
        let shift = offset % 4 * 8;
        let (mask, value) = (
            u64::from(u32::MAX >> (32 - 8 * bytes)) << shift,
            u64::from(value) << shift,
        );
        for (word, half) in self.words[index..].iter().zip([0, 32]) {
            // Flipping only these bits leaves a neighbour's store to the same word intact.
            let flips = (word.load(Relaxed) ^ (value >> half) as u32) & (mask >> half) as u32;
            if flips != 0 {
                word.fetch_xor(flips, Relaxed);
            }
        }
        true
    }

    /// Writes bytes from the start, as far as they fit.
    pub fn write(self, bytes: &[u8]) {
        for (word, chunk) in self.words.iter().zip(bytes.chunks(4)) {
            let mut merged = word.load(Relaxed).to_le_bytes();
            merged[..chunk.len()].copy_from_slice(chunk);
            word.store(u32::from_le_bytes(merged), Relaxed);
        }
    }
}

/// One allocation's place in the address space.
#[derive(Clone, Copy, Debug)]
pub struct Mapping<'a> {
    pub address: u64,
    pub surface: Surface<'a>,
    /// Whether the driver was told that the kernel may reach it.
    pub resident: bool,
}

/// The flat address space of one launch.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace<'a> {
    /// By address.
    mappings: Vec<Mapping<'a>>,
}

impl<'a> AddressSpace<'a> {
    pub fn map(&mut self, mapping: Mapping<'a>) {
        let place = self
            .mappings
            .partition_point(|other| other.address < mapping.address);
        self.mappings.insert(place, mapping);
    }

    /// The allocation that holds an address, and the offset into it.
    #[inline]
    pub fn find(&self, address: u64) -> Option<(&Mapping<'a>, u64)> {
        let address = address & ADDRESS_MASK;
        let mapping = self.mappings[..self
            .mappings
            .partition_point(|mapping| mapping.address <= address)]
            .last()?;
        let offset = address - mapping.address;
        (offset < mapping.surface.size()).then_some((mapping, offset))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::quick())]

        #[test]
        fn a_surface_behaves_as_a_bounded_array_of_bytes(
            stores in prop::collection::vec((0..20_usize, 1..=4_usize, any::<u32>()), 1..12),
        ) {
            let block = Block::new(16).unwrap();
            let (surface, mut model) = (block.whole(), [0_u8; 24]);
            surface.write(&model);
            for (offset, bytes, value) in stores {
                prop_assert_eq!(surface.store(offset as u64, bytes, value), offset + bytes <= 16);
                if offset + bytes <= 16 {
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
