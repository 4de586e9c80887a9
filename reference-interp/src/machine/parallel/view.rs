//! One thread's view of an allocation, which copies pages of global memory as it needs them.

use std::borrow::Cow;
use std::ops::Range;

use crate::machine::Allocation;
use crate::race::AccessKind;

pub(super) const PAGE_SIZE: usize = 4096;

/// An allocation as it was before the launch, and which of its pages a thread has copied.
#[derive(Clone)]
pub(crate) struct PrivatePages<'a> {
    original: &'a [u8],
    /// For each page, whether it has been copied. This is empty while the thread reads the
    /// original, which it does until the allocation's race filter is enabled.
    is_copied: Vec<bool>,
    uncopied_count: usize,
}

impl Allocation<'_> {
    pub(super) fn view(&self) -> Allocation<'_> {
        if self.is_instanced() {
            return self.clone();
        }

        let mut view = Allocation::new(
            Cow::Borrowed(&self.name),
            self.kind,
            self.space,
            self.address,
            Cow::Borrowed(&self.bytes),
        );
        view.writable = self.writable;
        view.image = self.image;
        view.race_filter = self.race_filter.clone();
        view.shadow = self.shadow.clone();
        if self.writable {
            view.private_pages = Some(PrivatePages {
                original: &self.bytes,
                is_copied: Vec::new(),
                uncopied_count: self.size.div_ceil(PAGE_SIZE),
            });
        }
        view
    }

    /// Copies the pages that hold these bytes, if this is a view that needs them. It must come
    /// before any access to the bytes.
    #[inline(never)]
    pub(in crate::machine) fn copy_pages(&mut self, bytes: Range<usize>, kind: AccessKind) {
        let Some(pages) = &mut self.private_pages else {
            return;
        };
        if pages.uncopied_count == 0 {
            return;
        }

        if pages.is_copied.is_empty() {
            if !kind.writes() && !self.race_filter.is_enabled {
                return;
            }
            // Zeroed memory takes no room until it is written.
            self.bytes = Cow::Owned(vec![0; self.size]);
            pages.is_copied = vec![false; pages.uncopied_count];
        }

        for page in bytes.start / PAGE_SIZE..bytes.end.div_ceil(PAGE_SIZE) {
            if pages.is_copied[page] {
                continue;
            }
            let bytes = page * PAGE_SIZE..self.size.min((page + 1) * PAGE_SIZE);
            self.bytes.to_mut()[bytes.clone()].copy_from_slice(&pages.original[bytes]);
            pages.is_copied[page] = true;
            pages.uncopied_count -= 1;
        }
    }

    pub(super) fn has_private_pages(&self) -> bool {
        let pages = self.private_pages.as_ref();
        pages.is_some_and(|pages| !pages.is_copied.is_empty())
    }

    pub(super) fn has_private_page(&self, page: usize) -> bool {
        let pages = self.private_pages.as_ref();
        pages.is_some_and(|pages| pages.is_copied.get(page) == Some(&true))
    }

    /// Whether the view holds what a merge cannot deal with: a suspected race, or uncertain bytes
    /// in writable global memory.
    pub(super) fn needs_one_thread(&self) -> bool {
        let has_shadow = self.private_pages.is_some() && !self.shadow.is_unused();
        has_shadow || !self.race_filter.suspects.is_empty()
    }
}
