//! Where allocations lie. They are far apart, so an address that strays from one still tells which it came from.

/// Every allocation starts on a multiple of this, which is more than any kernel may assume.
const ALIGNMENT: u64 = 1 << 12;

#[derive(Clone, Debug)]
pub(crate) struct AddressMap {
    next: u64,
    gap: u64,
    end: u64,
}

impl AddressMap {
    pub fn new(pointer_bits: u32) -> Self {
        // No gap is a power of two, or a wild index that is one would land in the next allocation.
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

    /// Goes on from where another map had got to.
    pub fn from(self, next: u64) -> Self {
        Self {
            next: next.max(self.next),
            ..self
        }
    }

    pub fn next(&self) -> u64 {
        self.next
    }

    /// `None` if the address space is full.
    pub fn reserve(&mut self, size: u64) -> Option<u64> {
        let after = self
            .next
            .checked_add(size.checked_next_multiple_of(ALIGNMENT)?)?
            .checked_add(self.gap)?;
        (after <= self.end).then(|| std::mem::replace(&mut self.next, after))
    }
}
