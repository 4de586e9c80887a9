//! A row of numbers that starts at a cache line, so that no vector access straddles two.

use std::ops::{Deref, DerefMut};

const CACHE_LINE: usize = 64;

/// The default is empty, and has no allocation.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    /// The row is the part of this from `start` on.
    storage: Vec<T>,
    start: usize,
}

impl<T: Copy + Default> Aligned<T> {
    pub fn zeroed(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let spare = CACHE_LINE / size_of::<T>();
        let mut storage = vec![T::default(); len + spare];
        let start = storage.as_ptr().align_offset(CACHE_LINE).min(spare);
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}
