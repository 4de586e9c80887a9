//! The memory of a run, as one flat address space.
//!
//! The space is cut into regions. The first hold the case's buffers, and the later ones hold what a
//! driver would provide. A byte that nothing has written reads as junk.

use std::collections::{HashMap, HashSet};

pub const REGION_BITS: u32 = 36;
const FIRST_DRIVER_REGION: u64 = 1 << 20;

const fn driver_region(index: u64) -> u64 {
    (FIRST_DRIVER_REGION + index) << REGION_BITS
}

/// The module's section of constants.
pub const CONSTANTS: u64 = driver_region(0);
/// The variables that a dump still has as such.
pub const VARIABLES: u64 = driver_region(1);
/// The memory behind the implicit argument `privateBase`.
pub const PRIVATE: u64 = driver_region(2);
const LOCAL: u64 = driver_region(3);
const FIRST_SCRATCH: u64 = driver_region(4);

/// The hardware ignores the upper bits of an address in work-group memory, and IGC sets one of them
/// to tell address 0 from a null pointer.
const LOCAL_ADDRESS_MASK: u64 = (1 << 24) - 1;

pub fn local_address(offset: u64) -> u64 {
    LOCAL + (offset & LOCAL_ADDRESS_MASK)
}

/// Returns the address of an offset into the scratch space of a hardware thread.
pub fn scratch_address(thread: u32, offset: u64) -> u64 {
    FIRST_SCRATCH + (u64::from(thread) << REGION_BITS) + u64::from(offset as u32)
}

/// Returns the address of an offset into a surface, which has 32-bit offsets.
pub fn surface_address(base: u64, offset: u64) -> u64 {
    base.wrapping_add((offset as u32).into())
}

/// The memory during and after a run.
pub struct Memory {
    buffers: Vec<Vec<u8>>,
    others: HashMap<u64, u8>,
    poisoned: HashSet<u64>,
    junk: u8,
    /// Whether a store has gone to an address that is in no buffer and no other region.
    pub has_stray_store: bool,
}

impl Memory {
    pub fn new(buffers: &[Vec<u8>], constants: &[u8], junk: u8) -> Self {
        Self {
            buffers: buffers.to_vec(),
            others: (CONSTANTS..).zip(constants.iter().copied()).collect(),
            poisoned: HashSet::new(),
            junk,
            has_stray_store: false,
        }
    }

    /// Forgets the work-group memory and the private memory of the group that has just run.
    pub fn end_group(&mut self) {
        self.others.retain(|&address, _| address < PRIVATE);
        self.poisoned.retain(|&address| address < PRIVATE);
    }

    /// Returns `None` for a byte that is poison.
    pub fn byte(&self, address: u64) -> Option<u8> {
        if self.poisoned.contains(&address) {
            return None;
        }
        let stored = match self.place_in_buffer(address) {
            Some((buffer, offset)) => Some(&self.buffers[buffer][offset]),
            None => self.others.get(&address),
        };
        Some(stored.copied().unwrap_or(self.junk))
    }

    pub fn set_byte(&mut self, address: u64, byte: Option<u8>) {
        let Some(byte) = byte else {
            self.poisoned.insert(address);
            return;
        };
        self.poisoned.remove(&address);
        match self.place_in_buffer(address) {
            Some((buffer, offset)) => self.buffers[buffer][offset] = byte,
            None => {
                self.has_stray_store |= address < CONSTANTS;
                self.others.insert(address, byte);
            }
        }
    }

    /// Reads a little-endian number, unless some of it is poison.
    pub fn read(&self, address: u64, size: u64) -> Option<u128> {
        let mut bits = 0;
        for index in (0..size).rev() {
            bits = bits << 8 | u128::from(self.byte(address.wrapping_add(index))?);
        }
        Some(bits)
    }

    pub fn write(&mut self, address: u64, size: u64, bits: Option<u128>) {
        for index in 0..size {
            let byte = bits.map(|bits| (bits >> (8 * index)) as u8);
            self.set_byte(address.wrapping_add(index), byte);
        }
    }

    fn place_in_buffer(&self, address: u64) -> Option<(usize, usize)> {
        let buffer = (address >> REGION_BITS).checked_sub(1)? as usize;
        let offset = (address % (1 << REGION_BITS)) as usize;
        (offset < self.buffers.get(buffer)?.len()).then_some((buffer, offset))
    }
}
