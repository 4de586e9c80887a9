//! The memory that a program has allocated and knows by its address.

use std::collections::BTreeMap;

use crate::in_program::Handle;
use crate::protocol::MemoryKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allocation {
    pub(crate) start: u64,
    pub(crate) size: u64,
    pub(crate) kind: MemoryKind,
    pub(crate) context: Handle,
}

#[derive(Default)]
pub(crate) struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
}

impl Allocations {
    pub(crate) fn insert(&mut self, allocation: Allocation) {
        // What overlaps the new memory was freed in a way that the library did not see.
        let end = allocation.start.saturating_add(allocation.size);
        while let Some((&start, old)) = self.by_start.range(..end).next_back()
            && start.saturating_add(old.size) > allocation.start
        {
            self.by_start.remove(&start);
        }
        self.by_start.insert(allocation.start, allocation);
    }

    pub(crate) fn remove(&mut self, start: u64) -> Option<Allocation> {
        self.by_start.remove(&start)
    }

    pub(crate) fn remove_all_of(&mut self, context: Handle) {
        self.by_start.retain(|_, it| it.context != context);
    }

    /// The allocations of `context` that the words of `bytes` may point into or just past the end
    /// of. A word is read every `stride` bytes.
    pub(crate) fn pointed_at(
        &self,
        context: Handle,
        bytes: &[u8],
        stride: usize,
    ) -> Vec<Allocation> {
        let (Some((&lowest, _)), Some((_, last))) = (
            self.by_start.first_key_value(),
            self.by_start.last_key_value(),
        ) else {
            return Vec::new();
        };
        let possible = lowest..=last.start.saturating_add(last.size);
        let mut found = BTreeMap::new();
        for word in bytes.windows(8).step_by(stride) {
            let address = u64::from_le_bytes(word.try_into().unwrap_or_default());
            if !possible.contains(&address) {
                continue;
            }
            // The start of one allocation can also be the end of the one before it.
            for (&start, allocation) in self.by_start.range(..=address).rev().take(2) {
                if allocation.context == context && address - start <= allocation.size {
                    found.insert(start, *allocation);
                }
            }
        }
        found.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTEXT: Handle = Handle(1);

    fn table(ranges: &[(u64, u64)]) -> Allocations {
        let mut table = Allocations::default();
        for &(start, size) in ranges {
            table.insert(Allocation {
                start,
                size,
                kind: MemoryKind::Device,
                context: CONTEXT,
            });
        }
        table
    }

    fn starts(table: &Allocations, address: u64) -> Vec<u64> {
        let found = table.pointed_at(CONTEXT, &address.to_le_bytes(), 8);
        found.iter().map(|allocation| allocation.start).collect()
    }

    #[test]
    fn an_address_leads_to_what_it_is_in_or_just_past() {
        let table = table(&[(0x1000, 0x100), (0x1100, 0x10), (0x2000, 8)]);
        assert_eq!(starts(&table, 0xfff), []);
        assert_eq!(starts(&table, 0x10ff), [0x1000]);
        assert_eq!(starts(&table, 0x1100), [0x1000, 0x1100]);
        assert_eq!(starts(&table, 0x1111), []);
        assert_eq!(starts(&table, 0x2008), [0x2000]);
        assert_eq!(table.pointed_at(Handle(2), &0x1000u64.to_le_bytes(), 8), []);
    }

    #[test]
    fn new_memory_replaces_what_it_overlaps() {
        let table = table(&[
            (0x1000, 0x100),
            (0x1100, 0x10),
            (0x1200, 8),
            (0x1080, 0x100),
        ]);
        assert_eq!(starts(&table, 0x1000), []);
        assert_eq!(starts(&table, 0x1100), [0x1080]);
        assert_eq!(starts(&table, 0x1200), [0x1200]);
    }
}
