//! The first stage: one word of state for each granule of memory.
//!
//! A cell holds the tag of the last access (its group, its work-item, and how many barriers that group had passed) and
//! four sets of [`Touch`]es: those of that work-item since the last barrier, those of the rest of its group since then,
//! those of its group before, and those of other groups. An access with another tag moves the sets along.

use std::ops::Range;

use super::{Region, Touch};

const OWN: u64 = 0x000F;
const PEERS: u64 = 0x00F0;
const PAST: u64 = 0x0F00;
const FAR: u64 = 0xF000;
const SETS: u64 = OWN | PEERS | PAST | FAR;
/// The count of barriers wraps, which can only add a suspect.
const EPOCH: u64 = 0x7FFFF << 16;
const ITEM_SHIFT: u32 = 35;

/// The tag of each lane of a batch.
#[derive(Default)]
pub(crate) struct Tags {
    by_region: [Vec<u64>; 2],
    group_shift: u32,
}

impl Tags {
    pub fn start_batch(&mut self, groups: Range<u64>, group_size: usize) {
        self.group_shift = ITEM_SHIFT + group_size.next_power_of_two().trailing_zeros();
        for tags in &mut self.by_region {
            tags.resize((groups.end - groups.start) as usize * group_size, 0);
            for (group, tags) in groups.clone().zip(tags.chunks_mut(group_size)) {
                for (local, tag) in tags.iter_mut().enumerate() {
                    *tag = group << self.group_shift | (local as u64) << ITEM_SHIFT;
                }
            }
        }
    }

    pub fn pass_barrier(&mut self, region: Region, lanes: Range<usize>) {
        self.by_region[region as usize][lanes]
            .iter_mut()
            .for_each(|tag| *tag = *tag & !EPOCH | tag.wrapping_add(1 << 16) & EPOCH);
    }

    pub fn epoch(&self, region: Region, lane: usize) -> u64 {
        self.by_region[region as usize][lane] & EPOCH
    }
}

/// Offsets into one instance of an allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Suspects(Vec<u64>);

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, offset: usize) -> bool {
        self.0
            .get(offset / 64)
            .is_some_and(|word| word >> (offset % 64) & 1 != 0)
    }

    fn insert(&mut self, offset: usize) {
        self.0.resize(self.0.len().max(offset / 64 + 1), 0);
        self.0[offset / 64] |= 1 << (offset % 64);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Screen {
    /// Memory that is only read needs no cells. The first write after a read then makes the launch start again.
    pub is_on: bool,
    pub was_read: bool,
    /// Followed by the [`Watch`](super::Watch) in this run.
    pub watched: Suspects,
    /// Those, and any more that this run has found. Empty while it has found none.
    pub suspects: Suspects,
    cells: Vec<u64>,
    /// The logarithm of a granule's size, which is that of the finest access so far.
    shift: u32,
}

impl Screen {
    pub fn clear(&mut self) {
        self.cells.fill(0);
    }

    /// Fits the granule to accesses whose offsets and sizes, or'ed together, are `spread`.
    #[inline(always)]
    pub fn fit(&mut self, spread: usize, len: usize) {
        let shift = (spread | 8).trailing_zeros();
        if self.cells.is_empty() {
            (self.cells, self.shift) = (vec![0; len.div_ceil(1 << shift)], shift);
        } else if shift < self.shift {
            self.refine(shift);
        }
    }

    #[cold]
    fn refine(&mut self, shift: u32) {
        let parts = 1 << (self.shift - shift);
        // Zeroed memory takes no room until it is written.
        let mut cells = vec![0; self.cells.len() * parts];
        cells
            .chunks_mut(parts)
            .zip(&self.cells)
            .filter(|(_, cell)| **cell != 0)
            .for_each(|(part, &cell)| part.fill(cell));
        (self.cells, self.shift) = (cells, shift);
    }

    /// For accesses of one size and kind, after [`fit`](Self::fit).
    #[inline(always)]
    pub fn recorder<'s>(
        &'s mut self,
        tags: &'s Tags,
        region: Region,
        size: usize,
        touch: Touch,
    ) -> Recorder<'s> {
        let conflicts: u64 = match touch {
            Touch::Read => 0b1010,
            Touch::Write => 0b1111,
            Touch::AtomicRead => 0b0010,
            Touch::AtomicWrite => 0b0011,
        };
        Recorder {
            cells: &mut self.cells,
            tags: &tags.by_region[region as usize],
            group_shift: tags.group_shift,
            shift: self.shift,
            count: size >> self.shift,
            touch: 1 << touch as u32,
            conflicts: conflicts << 4 | conflicts << 12,
        }
    }

    /// The size of the least access so far, or less.
    pub fn granule(&self) -> usize {
        1 << self.shift
    }

    /// Every kind of [`Touch`] that a byte has had, as a set of bits.
    #[inline]
    pub fn touches(&self, offset: usize) -> u64 {
        self.cells
            .get(offset >> self.shift)
            .map_or(0, |&cell| (cell | cell >> 4 | cell >> 8 | cell >> 12) & OWN)
    }

    /// `instance` is the size of one instance of the allocation.
    #[cold]
    pub fn suspect(&mut self, bytes: Range<usize>, instance: usize) {
        for offset in bytes
            .map(|offset| offset % instance)
            .filter(|&offset| !self.watched.contains(offset))
        {
            if self.suspects.is_empty() {
                self.suspects = self.watched.clone();
            }
            self.suspects.insert(offset);
        }
    }

    /// The first byte that one of two screens saw written and the other saw touched.
    pub fn first_clash(&self, other: &Self) -> Option<usize> {
        let writes = 1 << Touch::Write as u32 | 1 << Touch::AtomicWrite as u32;
        (0..self.cells.len() << self.shift).find(|&offset| {
            let (a, b) = (self.touches(offset), other.touches(offset));
            a != 0 && b != 0 && (a | b) & writes != 0
        })
    }
}

pub(crate) struct Recorder<'s> {
    cells: &'s mut [u64],
    tags: &'s [u64],
    group_shift: u32,
    shift: u32,
    /// The cells of one access.
    count: usize,
    touch: u64,
    conflicts: u64,
}

impl Recorder<'_> {
    /// Returns whether the lane's access may race with an earlier one.
    #[inline(always)]
    pub fn record(&mut self, offset: usize, lane: usize) -> bool {
        let (first, tag) = (offset >> self.shift, self.tags[lane]);
        let mut conflict = self.advance(first, tag);
        for cell in first + 1..first + self.count {
            conflict |= self.advance(cell, tag);
        }
        conflict
    }

    #[inline(always)]
    fn advance(&mut self, cell: usize, tag: u64) -> bool {
        let old = self.cells[cell];
        let (sets, difference) = (old & SETS, (old ^ tag) & !SETS);
        let recent = (sets | sets >> 4) & OWN;
        let sets = if difference >> self.group_shift != 0 {
            ((recent | sets >> 8 | sets >> 12) & OWN) << 12
        } else if difference & EPOCH != 0 {
            sets & (PAST | FAR) | recent << 8
        } else if difference != 0 {
            sets & (PAST | FAR) | recent << 4
        } else {
            sets
        };
        self.cells[cell] = tag | sets | self.touch;
        sets & self.conflicts != 0
    }
}
