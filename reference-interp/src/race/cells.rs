//! The storage of the race filter's cells.
//!
//! Most memory is accessed by consecutive work-items, a granule each. The cells of a whole *page*
//! then differ only in the work-item's id, so the first stands for all. A page gets cells of its
//! own when it is first accessed in another way.

use std::ops::Range;

use super::filter::NEXT_ITEM;

/// The number of cells in a page.
pub(super) const PAGE_LEN: usize = 16;

/// Marks a page that has cells of its own. No first cell has this value, which names the highest
/// possible work-item, because the rest of the page belongs to higher ones.
const EXPANDED: u64 = u64::MAX;

#[derive(Clone, Default)]
pub(super) struct Cells {
    /// The first cell of each page, or [`EXPANDED`].
    first_cells: Vec<u64>,
    /// Only the expanded pages are valid here. The others take no room, as they were never written.
    pages: Vec<[u64; PAGE_LEN]>,
}

impl Cells {
    /// Makes at least `len` cells, none of which has seen an access.
    pub fn new(len: usize) -> Self {
        let page_count = len.div_ceil(PAGE_LEN);
        Self {
            first_cells: vec![0; page_count],
            pages: vec![[0; PAGE_LEN]; page_count],
        }
    }

    /// Makes the cells as they were when they were new.
    pub fn clear(&mut self) {
        self.first_cells.fill(0);
    }

    pub fn len(&self) -> usize {
        self.first_cells.len() * PAGE_LEN
    }

    pub fn get(&self, index: usize) -> Option<u64> {
        let (page, position) = (index / PAGE_LEN, index % PAGE_LEN);
        Some(match *self.first_cells.get(page)? {
            EXPANDED => self.pages[page][position],
            first => cell_in_page(first, position),
        })
    }

    #[inline(always)]
    pub fn view(&mut self) -> CellsMut<'_> {
        let page_count = self.first_cells.len();
        CellsMut {
            first_cells: &mut self.first_cells,
            pages: &mut self.pages[..page_count],
        }
    }
}

/// [`Cells`] that are being changed. Unlike vectors, slices can stay in registers during a loop.
pub(super) struct CellsMut<'a> {
    first_cells: &'a mut [u64],
    pages: &'a mut [[u64; PAGE_LEN]],
}

impl CellsMut<'_> {
    /// The cell that stands for the page that starts at `index`, if there is one.
    #[inline(always)]
    pub fn whole_page(&mut self, index: usize) -> Option<&mut u64> {
        let first = &mut self.first_cells[index / PAGE_LEN];
        (index.is_multiple_of(PAGE_LEN) && *first != EXPANDED).then_some(first)
    }

    #[inline(always)]
    pub fn single(&mut self, index: usize) -> &mut u64 {
        self.expand(index / PAGE_LEN);
        &mut self.pages[index / PAGE_LEN][index % PAGE_LEN]
    }

    #[inline(always)]
    pub fn range(&mut self, indices: Range<usize>) -> &mut [u64] {
        for page in indices.start / PAGE_LEN..indices.end.div_ceil(PAGE_LEN) {
            self.expand(page);
        }
        &mut self.pages.as_flattened_mut()[indices]
    }

    #[inline(always)]
    fn expand(&mut self, page: usize) {
        let first = self.first_cells[page];
        if first != EXPANDED {
            self.first_cells[page] = EXPANDED;
            for (position, cell) in self.pages[page].iter_mut().enumerate() {
                *cell = cell_in_page(first, position);
            }
        }
    }
}

/// A cell of a page that is not expanded.
#[inline(always)]
fn cell_in_page(first: u64, position: usize) -> u64 {
    first + position as u64 * NEXT_ITEM
}
