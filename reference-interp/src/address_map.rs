//! Assigns addresses to allocations. They lie far apart, so an address that strays from one still
//! tells which it came from.

/// Every allocation starts on a multiple of this, which is more than any kernel may assume.
const ALIGNMENT: u64 = 1 << 12;

/// The part of the address space that is still free.
#[derive(Clone, Debug)]
pub(crate) struct AddressMap {
    next: u64,
    /// The room that is left between allocations, and below the first.
    gap: u64,
    end: u64,
}

impl AddressMap {
    pub fn new(pointer_bits: u32) -> Self {
        // No gap is a power of two, or a wild index that is one would land in the next
        // allocation.
        let (gap, end) = if pointer_bits == 32 {
            (0x0003_7000, 0xF000_0000)
        } else {
            (0x0000_02B7_E151_6000, 1 << 62)
        };
        Self {
            next: gap,
            gap,
            end,
        }
    }

    /// Leaves out all addresses below this one, which another map has assigned.
    pub fn skip_to(&mut self, address: u64) {
        self.next = self.next.max(address);
    }

    /// The address that the next allocation will have.
    pub fn next(&self) -> u64 {
        self.next
    }

    /// Returns the address for a new allocation, or `None` if the address space is full.
    pub fn reserve(&mut self, size: u64) -> Option<u64> {
        let address = self.next;
        let padded_size = size.checked_next_multiple_of(ALIGNMENT)?;
        let next = address.checked_add(padded_size)?.checked_add(self.gap)?;
        if next > self.end {
            return None;
        }
        self.next = next;
        Some(address)
    }
}
