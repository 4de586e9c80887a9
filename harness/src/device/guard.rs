//! Guard bytes around a buffer, which reveal a store just outside it.

use zediff_reference::{Address, StoredAddress};

use super::{Execution, StrayWrite};

/// The alignment of every buffer, in bytes.
pub const ALIGNMENT: usize = 128;
/// The size of the guard on each side of a buffer. It is a multiple of [`ALIGNMENT`].
pub const GUARD_BYTES: usize = 1024;

/// The bytes of a guard. Each differs from its neighbours, so that no constant can be stored over a
/// guard unseen.
static PATTERN: [u8; GUARD_BYTES] = {
    let mut pattern = [0; GUARD_BYTES];
    let mut index = 0;
    while index < GUARD_BYTES {
        pattern[index] = 0x81 + (index * 29 % 113) as u8;
        index += 1;
    }
    pattern
};

/// Returns the size of a buffer together with its guards.
pub fn allocation_size(buffer_bytes: usize) -> usize {
    buffer_bytes + 2 * GUARD_BYTES
}

/// Fills an allocation of the [`allocation_size`] with a buffer's contents between two guards.
pub fn fill(allocation: &mut [u8], contents: &[u8]) {
    let (before, rest) = allocation.split_at_mut(GUARD_BYTES);
    let (middle, after) = rest.split_at_mut(contents.len());
    middle.copy_from_slice(contents);
    before.copy_from_slice(&PATTERN);
    after.copy_from_slice(&PATTERN);
}

/// Puts an address into an allocation that went through [`fill`]. `addresses` are those of all the
/// buffers on the device.
pub fn store_address(allocation: &mut [u8], stored: &StoredAddress, addresses: &[u64]) {
    let Address { buffer, offset } = stored.target;
    let slot = &mut allocation[GUARD_BYTES + stored.at.offset as usize..][..StoredAddress::SIZE];
    slot.copy_from_slice(&(addresses[buffer] + offset).to_le_bytes());
}

/// Adds the next buffer to `execution`, from an allocation that went through [`fill`]. A guard that
/// has changed is added as a stray write.
pub fn read_back(allocation: &[u8], execution: &mut Execution) {
    let (before, rest) = allocation.split_at(GUARD_BYTES);
    let (contents, after) = rest.split_at(rest.len() - GUARD_BYTES);

    let buffer = execution.buffers.len();
    execution.buffers.push(contents.to_vec().into());

    for (guard, guard_offset) in [
        (before, -(GUARD_BYTES as i64)),
        (after, contents.len() as i64),
    ] {
        if guard == PATTERN {
            continue;
        }
        let mut changed = (0..GUARD_BYTES).filter(|&index| guard[index] != PATTERN[index]);
        if let Some(first) = changed.next() {
            execution.stray_writes.push(StrayWrite::Guard {
                buffer,
                offset: guard_offset + first as i64,
                bytes: 1 + changed.count(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_found_on_both_sides_and_only_there() {
        let mut allocation = vec![0; allocation_size(3)];
        let mut execution = Execution::default();
        fill(&mut allocation, &[1, 2, 3]);
        read_back(&allocation, &mut execution);
        assert_eq!(execution.stray_writes, []);

        allocation[GUARD_BYTES - 1..GUARD_BYTES + 5].fill(0);
        read_back(&allocation, &mut execution);
        assert_eq!(execution.buffers[1][..], [0; 3]);
        let stray = |offset, bytes| StrayWrite::Guard {
            buffer: 1,
            offset,
            bytes,
        };
        assert_eq!(execution.stray_writes, [stray(-1, 1), stray(3, 2)]);
    }
}
