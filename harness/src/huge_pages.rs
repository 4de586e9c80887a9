//! An allocator that asks Linux for huge pages for large blocks, and leaves the rest to the
//! system's.
//!
//! With ordinary pages, a kernel that goes once over large buffers spends most of its time in page
//! faults. The system's allocator does not align its blocks as huge pages need.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

const HUGE_PAGE: usize = 2 << 20;
/// Every mapping has at least this alignment.
const PAGE: usize = 4096;

pub struct HugePages;

/// The size of the mapping for a block, or `None` if the system's allocator has that block.
fn mapped_size(size: usize, align: usize) -> Option<usize> {
    (size >= HUGE_PAGE && align <= PAGE).then(|| size.next_multiple_of(HUGE_PAGE))
}

/// Maps zeros, and returns null if there is no room.
fn map(size: usize) -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: Linux chooses an address that is not in use.
    let block = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
    if block == libc::MAP_FAILED {
        return ptr::null_mut();
    }
    // SAFETY: the advice changes no contents. Where it is refused, the pages are ordinary ones.
    unsafe { libc::madvise(block, size, libc::MADV_HUGEPAGE) };
    block.cast()
}

// SAFETY: a block's layout decides who owns it, and callers give the same layout each time. A
// mapping is at least as large and as aligned as its layout asks.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match mapped_size(layout.size(), layout.align()) {
            Some(size) => map(size),
            // SAFETY: the caller's promises are passed on.
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match mapped_size(layout.size(), layout.align()) {
            Some(size) => map(size),
            // SAFETY: the caller's promises are passed on.
            None => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match mapped_size(layout.size(), layout.align()) {
            // SAFETY: the block is a whole mapping of this size, which the caller gives up.
            Some(size) => drop(unsafe { libc::munmap(block.cast(), size) }),
            // SAFETY: the block came from the system's allocator.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let align = layout.align();
        match (
            mapped_size(layout.size(), align),
            mapped_size(new_size, align),
        ) {
            // SAFETY: the block came from the system's allocator, and stays there.
            (None, None) => unsafe { System.realloc(block, layout, new_size) },
            (Some(old), Some(new)) => {
                // SAFETY: the block is a whole mapping of the old size.
                let moved = unsafe { libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE) };
                if moved == libc::MAP_FAILED {
                    return ptr::null_mut();
                }
                moved.cast()
            }
            // SAFETY: the caller promises that the new size makes a valid layout. Both blocks hold
            // the bytes that are copied, and the old one is given up only after that.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(new_size, align));
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::HUGE_PAGE;

    #[test]
    fn a_block_keeps_its_contents_through_every_change_of_size() {
        let mut bytes = vec![7_u8; 100];
        for size in [
            HUGE_PAGE - 1,
            HUGE_PAGE,
            5 * HUGE_PAGE + 1,
            HUGE_PAGE + 1,
            50,
        ] {
            let kept = bytes.len().min(size);
            bytes.resize(size, 0);
            bytes.shrink_to_fit();
            assert!(bytes[..kept].iter().all(|&byte| byte == 7), "{size}");
            bytes.fill(7);
        }
        assert!(vec![0_u8; HUGE_PAGE].iter().all(|&byte| byte == 0));
    }
}
