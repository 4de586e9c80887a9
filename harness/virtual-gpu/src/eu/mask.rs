//! Helpers for masks that have one bit for each channel.

/// A mask of the lowest `count` bits, where `count` is from 1 to 32.
#[inline]
pub fn low_bits(count: u32) -> u32 {
    u32::MAX >> (u32::BITS - count)
}

#[inline]
pub fn is_set(mask: u32, index: usize) -> bool {
    (mask >> index) & 1 == 1
}

/// The indices of a mask's set bits, from the lowest.
#[inline]
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let lowest = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(lowest)
    })
}
