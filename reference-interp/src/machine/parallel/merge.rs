//! Merges the threads' copies of one allocation, and checks that their accesses do not conflict.

use std::panic::resume_unwind;
use std::thread;

use super::view::PAGE_SIZE;
use crate::integer::{IntOp, all_ones, read_le, write_le};
use crate::machine::Allocation;
use crate::program::Pure;
use crate::race::AccessKinds;

/// Fewer pages than this are not worth a thread of their own.
const MIN_PAGES_PER_THREAD: usize = 64;
/// The size in bytes of the widest scalar.
const MAX_GRANULE: usize = 8;

/// Two threads have accessed the same bytes in a way whose result depends on their order.
struct Conflict;

pub(super) struct Merger<'a> {
    /// The allocation as it was before the launch.
    pub original: &'a [u8],
    /// Each thread's view of the allocation.
    pub views: Vec<&'a Allocation<'a>>,
    /// The commuting operation that every atomic of the kernel performs, if there is one.
    pub atomic_op: Option<Pure>,
}

impl Merger<'_> {
    /// Merges on as many threads as there are views. Gives `None` if there is a conflict, or if the
    /// system refuses a thread.
    pub fn merge(&self) -> Option<Vec<u8>> {
        let mut merged = vec![0; self.original.len()];
        let page_count = merged.len().div_ceil(PAGE_SIZE);
        let pages_per_thread = page_count
            .div_ceil(self.views.len())
            .max(MIN_PAGES_PER_THREAD);

        let mut parts = merged.chunks_mut(pages_per_thread * PAGE_SIZE).enumerate();
        let own_part = parts.next();
        let succeeded = thread::scope(|scope| {
            let mut succeeded = true;
            let mut handles = Vec::new();
            for (part, bytes) in parts {
                let work = move || self.merge_pages(part * pages_per_thread, bytes);
                match thread::Builder::new().spawn_scoped(scope, work) {
                    Ok(handle) => handles.push(handle),
                    Err(_) => succeeded = false,
                }
            }

            if let Some((_, bytes)) = own_part {
                succeeded &= self.merge_pages(0, bytes).is_ok();
            }
            for handle in handles {
                let result = handle.join().unwrap_or_else(|panic| resume_unwind(panic));
                succeeded &= result.is_ok();
            }
            succeeded
        });
        succeeded.then_some(merged)
    }

    fn merge_pages(&self, first_page: usize, merged: &mut [u8]) -> Result<(), Conflict> {
        for (page, bytes) in (first_page..).zip(merged.chunks_mut(PAGE_SIZE)) {
            self.merge_page(page, bytes)?;
        }
        Ok(())
    }

    fn merge_page(&self, page: usize, merged: &mut [u8]) -> Result<(), Conflict> {
        let bytes = page * PAGE_SIZE..page * PAGE_SIZE + merged.len();
        let mut copies = self.views.clone();
        copies.retain(|view| view.has_private_page(page));

        let first_copy = copies.first().map_or(self.original, |view| &view.bytes);
        merged.copy_from_slice(&first_copy[bytes.clone()]);
        if copies.len() < 2 {
            return Ok(());
        }

        let granules = copies.iter().map(|view| view.race_filter.granule_size());
        let granule = granules.fold(MAX_GRANULE, usize::min);
        for offset in bytes.clone().step_by(granule) {
            if let Some(value) = self.merge_granule(&copies, offset, granule)? {
                write_le(merged, offset - bytes.start, granule, value);
            }
        }
        Ok(())
    }

    /// The merged value of `size` bytes, or `None` if no thread has written them.
    fn merge_granule(
        &self,
        copies: &[&Allocation],
        offset: usize,
        size: usize,
    ) -> Result<Option<u64>, Conflict> {
        let accesses = |view: &Allocation| view.race_filter.accesses(offset);
        let accessors = copies.iter().filter(|view| !accesses(view).is_empty());
        let mut accessor_count = 0;
        let mut all_accesses = AccessKinds::NONE;
        for view in accessors.clone() {
            accessor_count += 1;
            all_accesses = all_accesses.union(accesses(view));
        }
        if !all_accesses.has_write() {
            return Ok(None);
        }

        let mut values = accessors.map(|view| read_le(&view.bytes, offset, size));
        match self.atomic_op {
            _ if accessor_count == 1 => Ok(values.next()),
            Some(Pure::Int(op, bits))
                if all_accesses == AccessKinds::ATOMIC_WRITE && bits as usize == 8 * size =>
            {
                let original = read_le(self.original, offset, size);
                Ok(values.reduce(|a, b| combine_updates(op, bits, original, a, b)))
            }
            _ => Err(Conflict),
        }
    }
}

/// Combines the results `a` and `b` that two threads' atomics have each made from `original`.
fn combine_updates(op: IntOp, bits: u32, original: u64, a: u64, b: u64) -> u64 {
    match op {
        IntOp::Add => a.wrapping_add(b).wrapping_sub(original) & all_ones(bits),
        IntOp::Xor => a ^ b ^ original,
        // The rest give the same result however often they take in the original value.
        _ => op.scalar(bits, [a, b, 0]),
    }
}
