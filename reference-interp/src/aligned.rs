//! A row of numbers that fills whole cache lines, so that no vector access straddles two.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// How many numbers of 64 bits a cache line holds.
pub(crate) const LINE_LEN: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u64; LINE_LEN]);

/// The default is empty, and has no allocation.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    lines: Box<[Line]>,
    number: PhantomData<T>,
}

impl<T> Aligned<T> {
    /// The length is rounded up to a multiple of [`LINE_LEN`].
    #[cold]
    pub fn zeroed(len: usize) -> Self {
        Self {
            lines: vec![Line::zeroed(); len.div_ceil(LINE_LEN)].into(),
            number: PhantomData,
        }
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.lines)
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }
}
