//! Guard bytes around a buffer, which show a store beside it.

use super::StrayWrite;

/// On each side. A multiple of the 128 bytes that buffers are aligned to.
pub const GUARD_BYTES: usize = 1024;

/// It varies with the place, so that no constant can be stored over a guard unseen.
fn pattern(index: usize) -> u8 {
    0x81 + (index * 29 % 113) as u8
}

/// The size of the allocation for a buffer of this size.
pub fn padded(bytes: usize) -> usize {
    bytes + 2 * GUARD_BYTES
}

/// Fills an allocation of the [`padded`] size.
pub fn wrap(contents: &[u8], allocation: &mut [u8]) {
    let (before, rest) = allocation.split_at_mut(GUARD_BYTES);
    let (middle, after) = rest.split_at_mut(contents.len());
    middle.copy_from_slice(contents);
    for guard in [before, after] {
        guard
            .iter_mut()
            .enumerate()
            .for_each(|(index, byte)| *byte = pattern(index));
    }
}

/// The contents of the buffer in an allocation that [`wrap`] filled, and the damage on each side.
pub fn unwrap(buffer: usize, allocation: &[u8]) -> (&[u8], impl Iterator<Item = StrayWrite>) {
    let (before, rest) = allocation.split_at(GUARD_BYTES);
    let (contents, after) = rest.split_at(rest.len() - GUARD_BYTES);
    let sides = [
        (before, -(GUARD_BYTES as i64)),
        (after, contents.len() as i64),
    ];
    let strays = sides.into_iter().filter_map(move |(guard, start)| {
        let mut changed = (0..GUARD_BYTES).filter(|&index| guard[index] != pattern(index));
        Some(StrayWrite::Guard {
            buffer,
            offset: start + changed.next()? as i64,
            bytes: 1 + changed.count(),
        })
    });
    (contents, strays)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_found_on_both_sides_and_only_there() {
        let mut allocation = vec![0; padded(3)];
        wrap(&[1, 2, 3], &mut allocation);
        assert_eq!(unwrap(7, &allocation).1.count(), 0);

        allocation[GUARD_BYTES - 1..GUARD_BYTES + 5].fill(0);
        let (contents, strays) = unwrap(7, &allocation);
        assert_eq!(contents, [0; 3]);
        let stray = |offset, bytes| StrayWrite::Guard {
            buffer: 7,
            offset,
            bytes,
        };
        assert_eq!(strays.collect::<Vec<_>>(), [stray(-1, 1), stray(3, 2)]);
    }
}
