//! Sets of lanes.

use std::ops::Range;

use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mask(SmallVec<[u64; 4]>);

impl Mask {
    pub fn empty(width: usize) -> Self {
        Self(SmallVec::from_elem(0, width.div_ceil(64)))
    }

    /// The first `count` lanes.
    pub fn first(count: usize, width: usize) -> Self {
        let word = |number: usize| {
            u64::MAX
                .checked_shr(64 - count.saturating_sub(64 * number).min(64) as u32)
                .unwrap_or(0)
        };
        Self((0..width.div_ceil(64)).map(word).collect())
    }

    pub fn insert(&mut self, lane: usize) {
        self.0[lane / 64] |= 1 << (lane % 64);
    }

    pub fn remove(&mut self, lane: usize) {
        self.0[lane / 64] &= !(1 << (lane % 64));
    }

    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / 64] >> (lane % 64) & 1 != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// How many of these lanes it holds.
    pub fn count_within(&self, lanes: Range<usize>) -> usize {
        let of_word = |number: usize| {
            let (from, to) = (
                lanes.start.saturating_sub(64 * number),
                (lanes.end - 64 * number).min(64),
            );
            (self.0[number] >> from << from << (64 - to)).count_ones() as usize
        };
        (lanes.start / 64..lanes.end.div_ceil(64))
            .map(of_word)
            .sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word |= other);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word &= !other);
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .any(|(word, other)| word & other != 0)
    }

    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = self.clone();
        self.lanes()
            .filter(|&lane| !keep(lane))
            .for_each(|lane| kept.remove(lane));
        kept
    }

    /// Those of its lanes in which `row` is not zero.
    #[inline(always)]
    pub fn where_set(&self, row: &[u64]) -> Self {
        let mut result = self.clone();
        for (word, values) in result
            .0
            .iter_mut()
            .zip(row.chunks(64))
            .filter(|(word, _)| **word != 0)
        {
            let mut set = 0;
            for (lane, &value) in values.iter().enumerate() {
                set |= u64::from(value != 0) << lane;
            }
            *word &= set;
        }
        result
    }

    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(number, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| 64 * number + rest.trailing_zeros() as usize)
        })
    }
}

/// The lanes that execute a block. Never empty.
#[derive(Clone, Debug)]
pub(crate) struct Active {
    pub mask: Mask,
    /// From the first lane to the last.
    pub span: Range<usize>,
    pub count: usize,
}

impl Active {
    #[inline(always)]
    pub fn new(mask: Mask) -> Option<Self> {
        let (first, last) = (
            mask.0.iter().position(|&word| word != 0)?,
            mask.0.iter().rposition(|&word| word != 0)?,
        );
        let span = 64 * first + mask.0[first].trailing_zeros() as usize
            ..64 * (last + 1) - mask.0[last].leading_zeros() as usize;
        Some(Self {
            span,
            count: mask.count(),
            mask,
        })
    }

    pub fn is_dense(&self) -> bool {
        self.count == self.span.len()
    }

    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(usize)) {
        if self.is_dense() {
            // Unlike `for_each`, this is sure to be compiled for the caller's instruction set.
            for lane in self.span.clone() {
                visit(lane);
            }
            return;
        }
        for (number, &word) in self.mask.0.iter().enumerate() {
            let mut rest = word;
            while rest != 0 {
                visit(64 * number + rest.trailing_zeros() as usize);
                rest &= rest - 1;
            }
        }
    }

    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.mask.lanes()
    }
}
