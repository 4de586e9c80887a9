//! The program's allocations.
//!
//! All of them are pages of the program's process. But the device memory of a discrete GPU has an
//! address at which nothing is mapped, so that a program which follows it fails as it would there.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{ZeResult, require, service};
use crate::in_program::level_zero::api::*;
use crate::in_program::lock;
use crate::mapping::anonymous::Mapping;
use crate::protocol::virtual_gpu::{Change, Violation};
use crate::protocol::{MemoryKind, Region};

/// Intel's driver gives out memory in pages of this size.
pub(super) const PAGE_BYTES: u64 = 64 << 10;
/// Each allocation has this many unused bytes on either side. So an address a little outside an
/// allocation is known to belong to it, and a small overrun reaches no other.
const MARGIN: u64 = 4 * PAGE_BYTES;
/// Linux maps nothing here by itself, and neither does the emulator.
const DEVICE_ADDRESSES: Range<u64> = 0x2000_0000_0000..0x4000_0000_0000;

struct Heap {
    by_start: BTreeMap<u64, Arc<Allocation>>,
    /// Device addresses are given out in order, so that a stale one stays invalid for long.
    next_device_address: u64,
}

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    by_start: BTreeMap::new(),
    next_device_address: DEVICE_ADDRESSES.start,
});

pub(super) struct Allocation {
    pub(super) id: u64,
    pub(super) kind: MemoryKind,
    /// Whether the program named the device when it allocated this.
    pub(super) has_device: bool,
    /// Whether the program has made this resident for every kernel.
    pub(super) is_made_resident: AtomicBool,
    /// The address that the program and its kernels know.
    pub(super) start: u64,
    pub(super) size: u64,
    /// Where the bytes are. Those up to the end of the last page are there too.
    host_start: usize,
    _pages: Mapping,
}

impl Allocation {
    fn new(kind: MemoryKind, size: u64, alignment: u64) -> ZeResult<Allocation> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let room = size
            .saturating_add(alignment)
            .saturating_add(2 * MARGIN + PAGE_BYTES);
        let pages = Mapping::new(room as usize).map_err(|_| match kind {
            MemoryKind::Host => ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            _ => ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        })?;
        let start = (pages.start as u64 + MARGIN).next_multiple_of(alignment);
        Ok(Allocation {
            id: NEXT_ID.fetch_add(1, Relaxed),
            kind,
            has_device: true,
            is_made_resident: AtomicBool::new(false),
            start,
            size,
            host_start: start as usize,
            _pages: pages,
        })
    }

    fn end(&self) -> u64 {
        self.start + self.size
    }

    /// Whether a kernel with these flags may use this, even if no argument names it.
    pub(super) fn is_resident(&self, indirect_access: u32) -> bool {
        let flag = match self.kind {
            MemoryKind::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            MemoryKind::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
            _ => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
        };
        indirect_access & flag != 0 || self.is_made_resident.load(Relaxed)
    }

    /// Copies the contents.
    pub(super) fn read(&self) -> ZeResult<Region> {
        let mut bytes = Vec::new();
        let room = bytes.try_reserve_exact(self.size as usize);
        room.map_err(|_| ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)?;
        // SAFETY: both sides have `size` bytes, and the copy initialises those of the vector.
        unsafe {
            (self.host_start as *const u8).copy_to(bytes.as_mut_ptr(), self.size as usize);
            bytes.set_len(self.size as usize);
        }
        Ok(Region {
            kind: self.kind,
            parent: None,
            start: self.start,
            span: self.size,
            bytes,
        })
    }

    /// Stores only the bytes that differ, because the host may have written others meanwhile.
    pub(super) fn write_change(&self, before: &[u8], change: &Change) {
        let length = before.len().min(self.size as usize);
        let start = length.min(change.offset as usize);
        let pairs = before[start..length].iter().zip(&change.bytes);
        for (offset, (&old, &new)) in (start..).zip(pairs) {
            if old != new {
                // SAFETY: the offset is below the allocation's size.
                unsafe { (self.host_start as *mut u8).add(offset).write(new) };
            }
        }
    }
}

impl Heap {
    fn at_or_below(&self, address: u64) -> Option<&Arc<Allocation>> {
        let (_, allocation) = self.by_start.range(..=address).next_back()?;
        Some(allocation)
    }

    /// Finds room for `size` bytes and their margins.
    fn choose_device_address(&mut self, size: u64, alignment: u64) -> ZeResult<u64> {
        for mut lowest in [self.next_device_address, DEVICE_ADDRESSES.start] {
            loop {
                let start = (lowest + MARGIN).next_multiple_of(alignment);
                let end = start.saturating_add(size).saturating_add(MARGIN);
                if end > DEVICE_ADDRESSES.end {
                    break;
                }
                let last_end = self.at_or_below(end + MARGIN).map_or(0, |it| it.end());
                if last_end + MARGIN <= lowest {
                    self.next_device_address = end;
                    return Ok(start);
                }
                lowest = last_end + MARGIN;
            }
        }
        Err(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)
    }
}

/// Allocates zeros, and returns their address.
pub(super) fn allocate(
    kind: MemoryKind,
    has_device: bool,
    size: u64,
    alignment: u64,
) -> ZeResult<u64> {
    require(size > 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE)?;
    let is_power_of_two = alignment == 0 || alignment.is_power_of_two();
    require(is_power_of_two, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT)?;
    let alignment = alignment.max(PAGE_BYTES);
    let mut allocation = Allocation::new(kind, size, alignment)?;
    allocation.has_device = has_device;

    let mut heap = lock(&HEAP);
    if kind == MemoryKind::Device && !service::properties()?.is_integrated {
        allocation.start = heap.choose_device_address(size, alignment)?;
    }
    let start = allocation.start;
    heap.by_start.insert(start, Arc::new(allocation));
    Ok(start)
}

/// Adds the memory of a module's variables, at the address that zediff has chosen.
pub(super) fn add_section(section: &Region) -> ZeResult<Arc<Allocation>> {
    let bytes = &section.bytes;
    let mut allocation = Allocation::new(section.kind, bytes.len() as u64, 1)?;
    allocation.start = section.start;
    allocation.is_made_resident = true.into();
    // SAFETY: the allocation is new, and has room for the bytes.
    unsafe { (allocation.host_start as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    let allocation = Arc::new(allocation);
    let mut heap = lock(&HEAP);
    heap.by_start.insert(section.start, Arc::clone(&allocation));
    Ok(allocation)
}

/// The pages stay until the last copy or fill that names them is over.
pub(super) fn free(start: u64) -> ZeResult {
    let allocation = lock(&HEAP).by_start.remove(&start);
    allocation.map(drop).ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)
}

pub(super) fn all() -> Vec<Arc<Allocation>> {
    lock(&HEAP).by_start.values().cloned().collect()
}

/// Finds the allocation that holds the byte at `address`.
pub(super) fn find(address: u64) -> Option<Arc<Allocation>> {
    let heap = lock(&HEAP);
    let allocation = heap.at_or_below(address)?;
    (address < allocation.end()).then(|| Arc::clone(allocation))
}

/// Finds the allocations that the words of `bytes` point into or near. A word is read every
/// `stride` bytes.
pub(super) fn pointed_at(bytes: &[u8], stride: usize) -> Vec<Arc<Allocation>> {
    let heap = lock(&HEAP);
    let mut all = heap.by_start.values();
    let Some(first) = all.next() else {
        return Vec::new();
    };
    let possible = first.start - MARGIN..all.next_back().unwrap_or(first).end() + MARGIN;
    let mut found = BTreeMap::new();
    for word in bytes.windows(size_of::<u64>()).step_by(stride) {
        let address = u64::from_le_bytes(word.try_into().unwrap_or_default());
        if possible.contains(&address)
            && let Some(allocation) = heap.at_or_below(address + MARGIN)
            && address < allocation.end() + MARGIN
        {
            found.insert(allocation.start, allocation);
        }
    }
    found.into_values().cloned().collect()
}

/// Bytes that a command reads or writes, in an allocation or in the host's ordinary memory.
#[derive(Clone)]
pub(super) struct Span {
    host_start: usize,
    _allocation: Option<Arc<Allocation>>,
}

impl Span {
    /// `function` is the one that names the bytes.
    pub(super) fn of(start: Pointer, size: usize, function: &str) -> ZeResult<Span> {
        let start = start as u64;
        require(start != 0, ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
        let end = start.checked_add(size as u64);
        let end = end.ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        let nearest = lock(&HEAP).at_or_below(start).cloned();
        let Some(allocation) = nearest.filter(|it| start < it.end() + MARGIN) else {
            let is_freed = DEVICE_ADDRESSES.contains(&start);
            require(!is_freed, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
            return Ok(Span {
                host_start: start as usize,
                _allocation: None,
            });
        };

        let pages_end = allocation.start + allocation.size.next_multiple_of(PAGE_BYTES);
        require(end <= pages_end, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        if end > allocation.end() {
            service::tolerate(Violation::PastAllocation, || function.to_owned());
        }
        Ok(Span {
            host_start: allocation.host_start + (start - allocation.start) as usize,
            _allocation: Some(allocation),
        })
    }

    pub(super) fn pointer(&self) -> *mut u8 {
        self.host_start as *mut u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn device_addresses_start_again_from_the_lowest_and_pass_over_what_is_live() {
        let mut heap = Heap {
            by_start: BTreeMap::new(),
            next_device_address: DEVICE_ADDRESSES.start,
        };
        let mut live = Allocation::new(MemoryKind::Device, 100, 1).unwrap();
        live.start = heap.choose_device_address(live.size, PAGE_BYTES).unwrap();
        let live_end = live.end();
        heap.by_start.insert(live.start, Arc::new(live));

        heap.next_device_address = DEVICE_ADDRESSES.end - PAGE_BYTES;
        let start = heap.choose_device_address(100, PAGE_BYTES).unwrap();
        let nearest = live_end + 2 * MARGIN;
        assert!((nearest..nearest + PAGE_BYTES).contains(&start));
        assert_eq!(
            heap.choose_device_address(1 << 50, PAGE_BYTES),
            Err(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)
        );
    }
}
