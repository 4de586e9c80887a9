//! Sets of lanes.

use std::ops::Range;

use smallvec::SmallVec;

use crate::aligned::LINE_LEN;

const WORD_BITS: usize = 64;

/// A set of lanes, with one bit for each lane of a batch.
#[derive(Debug, Eq)]
pub(crate) struct Mask(SmallVec<[u64; 8]>);

// The derived code would clone word by word, and call `memcmp`.
impl Clone for Mask {
    #[inline(always)]
    fn clone(&self) -> Self {
        match self.0[..].try_into() {
            Ok(words) => Self(SmallVec::from_buf(words)),
            Err(_) => Self(SmallVec::from_slice(&self.0)),
        }
    }
}

impl PartialEq for Mask {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b)
    }
}

/// The bits of the word at `index` that stand for lanes below `end`.
fn bits_below(end: usize, index: usize) -> u64 {
    match end.saturating_sub(WORD_BITS * index) {
        count @ 0..WORD_BITS => (1 << count) - 1,
        _ => u64::MAX,
    }
}

/// The word that has the bits for which `test` is true.
#[inline(always)]
fn word_of(test: impl Fn(usize) -> bool) -> u64 {
    let mut word = 0;
    for bit in 0..WORD_BITS {
        word |= u64::from(test(bit)) << bit;
    }
    word
}

impl Mask {
    /// The empty set, for a batch of `width` lanes.
    pub fn empty(width: usize) -> Self {
        Self(SmallVec::from_elem(0, width.div_ceil(WORD_BITS)))
    }

    /// The first `count` lanes.
    pub fn first(count: usize, width: usize) -> Self {
        let mut mask = Self::empty(width);
        for (index, word) in mask.0.iter_mut().enumerate() {
            *word = bits_below(count, index);
        }
        mask
    }

    pub fn insert(&mut self, lane: usize) {
        self.0[lane / WORD_BITS] |= 1 << (lane % WORD_BITS);
    }

    pub fn remove(&mut self, lane: usize) {
        self.0[lane / WORD_BITS] &= !(1 << (lane % WORD_BITS));
    }

    pub fn contains(&self, lane: usize) -> bool {
        (self.0[lane / WORD_BITS] >> (lane % WORD_BITS)) & 1 != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// How many of these lanes the set holds.
    pub fn count_within(&self, lanes: Range<usize>) -> usize {
        let mut count = 0;
        for index in lanes.start / WORD_BITS..lanes.end.div_ceil(WORD_BITS) {
            let within = bits_below(lanes.end, index) & !bits_below(lanes.start, index);
            count += (self.0[index] & within).count_ones() as usize;
        }
        count
    }

    pub fn add(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word &= !other;
        }
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    /// The lanes of the set for which `keep` is true.
    #[inline(never)]
    pub fn filter(&self, keep: &dyn Fn(usize) -> bool) -> Self {
        let mut kept = self.clone();
        for lane in self.lanes() {
            if !keep(lane) {
                kept.remove(lane);
            }
        }
        kept
    }

    /// The lanes of the set in which `row` is not zero.
    #[inline(always)]
    pub fn where_nonzero(&self, row: &[u64]) -> Self {
        let mut result = self.clone();
        for (word, values) in result.0.iter_mut().zip(row.chunks(WORD_BITS)) {
            if *word == 0 {
                continue;
            }
            *word &= match values.first_chunk::<WORD_BITS>() {
                Some(whole) => word_of(|bit| whole[bit] != 0),
                None => {
                    let bits = values.iter().enumerate();
                    bits.fold(0, |word, (bit, &value)| word | u64::from(value != 0) << bit)
                }
            };
        }
        result
    }

    /// The lanes whose predecessor is in the set too, and has `stride` less in `row`. The first
    /// lane of each word is left out. The row must have the [padded width](Self::padded_width).
    #[inline(always)]
    pub fn where_stride_is(&self, row: &[usize], stride: usize) -> Self {
        let mut result = self.clone();
        for (index, word) in result.0.iter_mut().enumerate() {
            if *word != 0 {
                let values = &row[WORD_BITS * index..][..=WORD_BITS];
                let has_stride = word_of(|bit| values[bit + 1].wrapping_sub(values[bit]) == stride);
                *word &= (*word & has_stride) << 1;
            }
        }
        result
    }

    /// The length of a row that fills whole words, and has one lane more.
    pub fn padded_width(width: usize) -> usize {
        width.next_multiple_of(WORD_BITS) + 1
    }

    /// Visits ranges that together hold the set. A range goes on over the lanes of `continuing`,
    /// which comes from [`where_stride_is`](Self::where_stride_is).
    #[inline(always)]
    pub fn for_each_run(&self, continuing: &Self, mut visit: impl FnMut(Range<usize>)) {
        for (index, (&word, &continuing)) in self.0.iter().zip(&continuing.0).enumerate() {
            let mut starts = word & !continuing;
            while starts != 0 {
                let bit = starts.trailing_zeros();
                let start = WORD_BITS * index + bit as usize;
                let further = (continuing >> bit >> 1).trailing_ones() as usize;
                visit(start..start + 1 + further);
                starts &= starts - 1;
            }
        }
    }

    /// The lanes in ascending order.
    pub fn lanes(&self) -> Lanes<'_> {
        Lanes {
            words: &self.0,
            next_word: 0,
            rest: 0,
        }
    }
}

/// An iterator over the lanes of a [`Mask`]. It is written out because many loops use it, and a
/// chain of adapters would be compiled anew for each.
#[derive(Clone)]
pub(crate) struct Lanes<'a> {
    words: &'a [u64],
    next_word: usize,
    /// The lanes of the current word that are still to come.
    rest: u64,
}

impl Iterator for Lanes<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.rest == 0 {
            self.rest = *self.words.get(self.next_word)?;
            self.next_word += 1;
        }
        let bit = self.rest.trailing_zeros() as usize;
        self.rest &= self.rest - 1;
        Some(WORD_BITS * (self.next_word - 1) + bit)
    }
}

/// The lanes that execute a block, of which there is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Active {
    pub mask: Mask,
    /// The range from the first active lane to the last.
    pub span: Range<usize>,
    pub count: usize,
}

impl Active {
    /// Gives `None` if the mask is empty.
    #[inline(always)]
    pub fn new(mask: Mask) -> Option<Self> {
        let words = &mask.0;
        let first = words.iter().position(|&word| word != 0)?;
        let last = words.iter().rposition(|&word| word != 0)?;
        let start = WORD_BITS * first + words[first].trailing_zeros() as usize;
        let end = WORD_BITS * (last + 1) - words[last].leading_zeros() as usize;
        Some(Self {
            span: start..end,
            count: mask.count(),
            mask,
        })
    }

    /// Whether every lane of the span is active.
    pub fn is_contiguous(&self) -> bool {
        self.count == self.span.len()
    }

    /// Visits the lanes in ascending order, faster than a loop over [`lanes`](Self::lanes) does.
    /// It makes two copies of `visit`, so it is only for short and hot loops.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        if self.is_contiguous() {
            // Unlike `Iterator::for_each`, a plain loop is sure to be compiled for the caller's
            // instruction set.
            for lane in self.span.clone() {
                visit(lane);
            }
            return;
        }
        for (index, &word) in self.mask.0.iter().enumerate() {
            let mut rest = word;
            while rest != 0 {
                visit(WORD_BITS * index + rest.trailing_zeros() as usize);
                rest &= rest - 1;
            }
        }
    }

    pub fn lanes(&self) -> Lanes<'_> {
        self.mask.lanes()
    }

    /// Ranges that hold every active lane, and leave out each word of the mask that has none. They
    /// are whole cache lines of a row, so that a loop over one needs only vector instructions.
    #[inline(always)]
    pub fn spans(&self) -> Spans<'_> {
        Spans {
            active: self,
            next_lane: self.span.start,
        }
    }
}

/// The iterator of [`Active::spans`].
pub(crate) struct Spans<'a> {
    active: &'a Active,
    /// The lanes before this one have been given.
    next_lane: usize,
}

impl Iterator for Spans<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let whole = &self.active.span;
        if self.next_lane >= whole.end {
            return None;
        }
        if self.active.is_contiguous() {
            self.next_lane = whole.end;
            return Some(whole_lines(whole.clone()));
        }

        let words = &self.active.mask.0[..];
        let mut first = self.next_lane / WORD_BITS;
        while words[first] == 0 {
            first += 1;
        }
        let mut last = first;
        while words.get(last + 1).is_some_and(|&word| word != 0) {
            last += 1;
        }
        self.next_lane = WORD_BITS * (last + 1);
        let start = WORD_BITS * first + words[first].trailing_zeros() as usize;
        let end = self.next_lane - words[last].leading_zeros() as usize;
        Some(whole_lines(start..end))
    }
}

#[inline(always)]
fn whole_lines(lanes: Range<usize>) -> Range<usize> {
    lanes.start / LINE_LEN * LINE_LEN..lanes.end.next_multiple_of(LINE_LEN)
}
