//! The first stage of race detection, with one word of state for each granule of memory.
//!
//! That word, a *cell*, holds the tag of the last access and four sets of [`AccessKind`]s. A tag
//! names a work-group, a work-item, and the group's *epoch*: how many barriers it had passed.
//!
//! | bits | contents |
//! | --- | --- |
//! | 0 to 3 | the accesses of the tagged work-item in the tagged epoch |
//! | 4 to 7 | those of the rest of its group in that epoch |
//! | 8 to 11 | those of its group in earlier epochs |
//! | 12 to 15 | those of other groups |
//! | 16 to 34 | the epoch |
//! | 35 and up | the work-item's local id, and above that its group |
//!
//! An access with another tag first moves the sets along, so that they describe the past from its
//! own point of view. It is suspect if it conflicts with the second set or the fourth.

use std::ops::Range;

use super::cells::{Cells, CellsMut, PAGE_LEN};
use super::{AccessKind, Region};

const PEERS_SHIFT: u32 = 4;
const EARLIER_EPOCHS_SHIFT: u32 = 8;
const OTHER_GROUPS_SHIFT: u32 = 12;
const EPOCH_SHIFT: u32 = 16;
const ITEM_SHIFT: u32 = 35;

const OWN: u64 = 0xF;
const PEERS: u64 = OWN << PEERS_SHIFT;
const EARLIER_EPOCHS: u64 = OWN << EARLIER_EPOCHS_SHIFT;
const OTHER_GROUPS: u64 = OWN << OTHER_GROUPS_SHIFT;
const ALL_SETS: u64 = OWN | PEERS | EARLIER_EPOCHS | OTHER_GROUPS;
/// The count of barriers wraps, which can only add a suspect.
const EPOCH: u64 = (1 << ITEM_SHIFT) - (1 << EPOCH_SHIFT);

/// The difference between the tags of neighbouring work-items.
pub(super) const NEXT_ITEM: u64 = 1 << ITEM_SHIFT;

/// The size in bytes of the largest granule, which is that of the widest scalar.
const MAX_GRANULE: usize = 8;

/// A set of [`AccessKind`]s, with one bit for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct AccessKinds(u64);

impl AccessKinds {
    pub const NONE: Self = Self(0);
    const READ: Self = Self::only(AccessKind::Read);
    const WRITE: Self = Self::only(AccessKind::Write);
    const ATOMIC_READ: Self = Self::only(AccessKind::AtomicRead);
    pub const ATOMIC_WRITE: Self = Self::only(AccessKind::AtomicWrite);
    const ANY_READ: Self = Self::READ.union(Self::ATOMIC_READ);
    const ANY_WRITE: Self = Self::WRITE.union(Self::ATOMIC_WRITE);

    const fn only(kind: AccessKind) -> Self {
        Self(1 << kind as u32)
    }

    /// The accesses that race with one of this kind, unless something orders them.
    #[inline(always)]
    fn conflicting_with(kind: AccessKind) -> Self {
        match kind {
            AccessKind::Read => Self::ANY_WRITE,
            AccessKind::Write => Self::ANY_READ.union(Self::ANY_WRITE),
            AccessKind::AtomicRead => Self::WRITE,
            AccessKind::AtomicWrite => Self::READ.union(Self::WRITE),
        }
    }

    /// Adds a kind, and returns whether it then conflicts with any in the set. A write always does.
    pub fn add_and_check(&mut self, kind: AccessKind) -> bool {
        *self = self.union(Self::only(kind));
        self.0 & Self::conflicting_with(kind).0 != 0
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn has_write(self) -> bool {
        self.0 & Self::ANY_WRITE.0 != 0
    }
}

/// The tag of each lane of a batch, for each region.
#[derive(Default)]
pub(crate) struct LaneTags {
    by_region: [Vec<u64>; Region::COUNT],
    /// The position of the group in a tag, which depends on the size of a group.
    group_shift: u32,
}

impl LaneTags {
    #[inline(always)]
    pub fn start_batch(&mut self, groups: Range<u64>, group_size: usize, regions: &[Region]) {
        self.group_shift = ITEM_SHIFT + group_size.next_power_of_two().trailing_zeros();
        for &region in regions {
            let tags = &mut self.by_region[region as usize];
            tags.resize((groups.end - groups.start) as usize * group_size, 0);
            for (group, tags) in groups.clone().zip(tags.chunks_mut(group_size)) {
                for (local, tag) in tags.iter_mut().enumerate() {
                    *tag = (group << self.group_shift) | ((local as u64) << ITEM_SHIFT);
                }
            }
        }
    }

    /// Moves these lanes on to their next epoch.
    #[inline(always)]
    pub fn pass_barrier(&mut self, region: Region, lanes: Range<usize>) {
        for tag in &mut self.by_region[region as usize][lanes] {
            let next_epoch = tag.wrapping_add(1 << EPOCH_SHIFT) & EPOCH;
            *tag = (*tag & !EPOCH) | next_epoch;
        }
    }

    pub fn epoch(&self, region: Region, lane: usize) -> u64 {
        self.by_region[region as usize][lane] & EPOCH
    }
}

/// A set of byte offsets into one instance of an allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByteSet(Vec<u64>);

impl ByteSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, offset: usize) -> bool {
        let word = self.0.get(offset / 64);
        word.is_some_and(|word| (word >> (offset % 64)) & 1 != 0)
    }

    fn insert(&mut self, offset: usize) {
        self.0.resize(self.0.len().max(offset / 64 + 1), 0);
        self.0[offset / 64] |= 1 << (offset % 64);
    }
}

/// The cells of one allocation.
#[derive(Clone, Default)]
pub(crate) struct RaceFilter {
    /// Memory that is only read needs no cells, so a filter is enabled by the first write. If
    /// reads have gone unrecorded by then, the launch starts again.
    pub is_enabled: bool,
    pub was_accessed: bool,
    /// The bytes that the [`RaceDetector`](super::RaceDetector) follows in this pass.
    pub watched: ByteSet,
    /// The watched bytes and any more that this pass suspects. It is empty while there are no more.
    pub suspects: ByteSet,
    cells: Cells,
    /// The logarithm of a granule's size, which is that of the finest access so far.
    granule_shift: u32,
}

impl RaceFilter {
    /// Forgets all accesses.
    pub fn clear(&mut self) {
        self.cells.clear();
    }

    /// Makes the granule fine enough for accesses whose offsets and sizes, or'ed together, are
    /// `offset_bits`.
    #[inline(always)]
    pub fn fit_granule(&mut self, offset_bits: usize, allocation_len: usize) {
        let shift = (offset_bits | MAX_GRANULE).trailing_zeros();
        if self.cells.len() == 0 {
            self.cells = Cells::new(allocation_len.div_ceil(1 << shift));
            self.granule_shift = shift;
        } else if shift < self.granule_shift {
            self.split_cells(shift);
        }
    }

    #[cold]
    fn split_cells(&mut self, shift: u32) {
        let parts_per_cell = 1 << (self.granule_shift - shift);
        let mut cells = Cells::new(self.cells.len() * parts_per_cell);
        for index in 0..self.cells.len() {
            if let Some(cell) = self.cells.get(index)
                && cell & ALL_SETS != 0
            {
                let parts = index * parts_per_cell..(index + 1) * parts_per_cell;
                cells.view().range(parts).fill(cell);
            }
        }
        self.cells = cells;
        self.granule_shift = shift;
    }

    /// Prepares to record accesses of one size and kind. [`fit_granule`](Self::fit_granule) must
    /// come first.
    #[inline(always)]
    pub fn recorder<'s>(
        &'s mut self,
        tags: &'s LaneTags,
        region: Region,
        size: usize,
        kind: AccessKind,
    ) -> Recorder<'s> {
        let conflicting = AccessKinds::conflicting_with(kind).0;
        Recorder {
            cells: self.cells.view(),
            tags: &tags.by_region[region as usize],
            group_shift: tags.group_shift,
            granule_shift: self.granule_shift,
            cells_per_access: size >> self.granule_shift,
            kind: AccessKinds::only(kind),
            conflicts: (conflicting << PEERS_SHIFT) | (conflicting << OTHER_GROUPS_SHIFT),
        }
    }

    /// The size in bytes of a granule, which is at most that of the smallest access so far.
    pub fn granule_size(&self) -> usize {
        1 << self.granule_shift
    }

    /// Every kind of access that a byte has had.
    #[inline]
    pub fn accesses(&self, offset: usize) -> AccessKinds {
        let Some(cell) = self.cells.get(offset >> self.granule_shift) else {
            return AccessKinds::NONE;
        };
        let this_group = cell | (cell >> PEERS_SHIFT) | (cell >> EARLIER_EPOCHS_SHIFT);
        AccessKinds((this_group | (cell >> OTHER_GROUPS_SHIFT)) & OWN)
    }

    /// Marks these bytes as suspect, unless they are watched already.
    #[cold]
    pub fn add_suspects(&mut self, bytes: Range<usize>, instance_size: usize) {
        for offset in bytes {
            let offset = offset % instance_size;
            if self.watched.contains(offset) {
                continue;
            }
            if self.suspects.is_empty() {
                self.suspects = self.watched.clone();
            }
            self.suspects.insert(offset);
        }
    }
}

/// Records accesses of one size and kind, with all that they share worked out beforehand.
pub(crate) struct Recorder<'s> {
    cells: CellsMut<'s>,
    tags: &'s [u64],
    group_shift: u32,
    granule_shift: u32,
    cells_per_access: usize,
    kind: AccessKinds,
    /// The bits of a cell that make an access suspect.
    conflicts: u64,
}

impl Recorder<'_> {
    /// Returns whether the lane's access may race with an earlier one.
    #[inline(always)]
    pub fn record(&mut self, offset: usize, lane: usize) -> bool {
        let first = offset >> self.granule_shift;
        let tag = self.tags[lane];
        let mut is_suspect = self.update_cell(first, tag);
        for cell in first + 1..first + self.cells_per_access {
            is_suspect |= self.update_cell(cell, tag);
        }
        is_suspect
    }

    /// Does as [`Self::record`] for lanes that access consecutive scalars from `offset` on, and
    /// adds the offset of each suspect access to a list.
    #[inline(always)]
    pub fn record_run(&mut self, offset: usize, lanes: Range<usize>, suspects: &mut Vec<usize>) {
        let size = self.cells_per_access << self.granule_shift;
        let offset_of = |position| offset + position * size;
        if self.cells_per_access > 1 {
            for (position, lane) in lanes.enumerate() {
                if self.record(offset_of(position), lane) {
                    suspects.push(offset_of(position));
                }
            }
            return;
        }

        let first = offset >> self.granule_shift;
        let done = self.record_whole_pages(first, lanes.clone());
        if done == lanes.len() {
            return;
        }

        let cells = self.cells.range(first + done..first + lanes.len());
        let mut all_sets = 0;
        for (cell, &tag) in cells.iter_mut().zip(&self.tags[lanes.start + done..]) {
            let sets = sets_seen_from(*cell, tag, self.group_shift);
            *cell = tag | sets | self.kind.0;
            all_sets |= sets;
        }
        if all_sets & self.conflicts != 0 {
            for (position, cell) in cells.iter().enumerate() {
                if cell & self.conflicts != 0 {
                    suspects.push(offset_of(done + position));
                }
            }
        }
    }

    /// Records the start of a run, from the cell `first` on, for as long as one cell stands for a
    /// page and nothing is suspect. Returns the number of lanes that it has recorded.
    #[inline(always)]
    fn record_whole_pages(&mut self, first: usize, lanes: Range<usize>) -> usize {
        let mut done = 0;
        for tags in self.tags[lanes].as_chunks::<PAGE_LEN>().0 {
            // Within a group, the tags differ just as the cells do.
            let is_one_group = (tags[0] ^ tags[PAGE_LEN - 1]) >> self.group_shift == 0;
            let Some(cell) = self.cells.whole_page(first + done) else {
                break;
            };
            let sets = sets_seen_from(*cell, tags[0], self.group_shift);
            if !is_one_group || sets & self.conflicts != 0 {
                break;
            }
            *cell = tags[0] | sets | self.kind.0;
            done += PAGE_LEN;
        }
        done
    }

    /// Does as [`Self::record_run`] for lanes that all access one scalar. Whatever races with a
    /// lane in the middle also races with the first or the last.
    #[inline(always)]
    pub fn record_same(&mut self, offset: usize, lanes: Range<usize>, suspects: &mut Vec<usize>) {
        if self.record(offset, lanes.start) | self.record(offset, lanes.end - 1) {
            suspects.push(offset);
        }
    }

    /// Does as [`Self::record`] for an access by the lane's whole group. It may race with the
    /// lane's own accesses too, and is over before the group's later ones.
    pub fn record_for_group(&mut self, offset: usize, lane: usize) -> bool {
        let first = offset >> self.granule_shift;
        let tag = self.tags[lane];
        let conflicts = self.conflicts | ((self.conflicts & PEERS) >> PEERS_SHIFT);

        let mut is_suspect = false;
        for cell in self.cells.range(first..first + self.cells_per_access) {
            let sets = sets_seen_from(*cell, tag, self.group_shift);
            *cell = tag | sets | (self.kind.0 << EARLIER_EPOCHS_SHIFT);
            is_suspect |= sets & conflicts != 0;
        }
        is_suspect
    }

    #[inline(always)]
    fn update_cell(&mut self, index: usize, tag: u64) -> bool {
        let cell = self.cells.single(index);
        let sets = sets_seen_from(*cell, tag, self.group_shift);
        *cell = tag | sets | self.kind.0;
        sets & self.conflicts != 0
    }
}

/// A cell's sets, moved along for an access with this tag.
#[inline(always)]
fn sets_seen_from(old: u64, tag: u64, group_shift: u32) -> u64 {
    let sets = old & ALL_SETS;
    let tag_change = (old ^ tag) & !ALL_SETS;
    let last_epoch = (sets | (sets >> PEERS_SHIFT)) & OWN;

    if tag_change >> group_shift != 0 {
        // The last access came from another group.
        let all = last_epoch | (sets >> EARLIER_EPOCHS_SHIFT) | (sets >> OTHER_GROUPS_SHIFT);
        (all & OWN) << OTHER_GROUPS_SHIFT
    } else if tag_change & EPOCH != 0 {
        // The group has passed a barrier since the last access.
        (sets & (EARLIER_EPOCHS | OTHER_GROUPS)) | (last_epoch << EARLIER_EPOCHS_SHIFT)
    } else if tag_change != 0 {
        // The last access came from another work-item of this group, in this epoch.
        (sets & (EARLIER_EPOCHS | OTHER_GROUPS)) | (last_epoch << PEERS_SHIFT)
    } else {
        sets
    }
}
