//! The scalars that the active lanes access in one allocation.
//!
//! Neighbouring work-items mostly access neighbouring scalars, or all the same one. Such a *run* of
//! lanes is read and written with vector instructions.

use std::ops::Range;

use super::with_constant_size;
use crate::aligned::LINE_LEN;
use crate::integer::{read_le, write_le};
use crate::machine::{Active, Mask};
use crate::simd::Simd;

/// If runs are shorter than this on average, the lanes are faster one by one.
const MIN_RUN_LENGTH: usize = 4;

/// Vector instructions look at this many bytes in less time than it takes to find one lane's.
const BYTES_SCANNED_PER_LANE: usize = 32;

/// Where the active lanes' accesses lie, when all are valid and in one allocation. Their offsets
/// are in `Machine::offsets`.
#[derive(Clone)]
pub(super) struct BatchLocation {
    pub allocation: usize,
    /// The size of each access.
    pub size: usize,
    /// All offsets and the size, or'ed together, which shows the alignment that they share.
    pub offset_bits: usize,
    pub runs: Option<Runs>,
}

/// The division of the active lanes into runs.
#[derive(Clone)]
pub(super) struct Runs {
    /// The lanes that continue the run of the lane before them.
    continuing: Mask,
    pub pattern: Pattern,
}

/// What the lanes of each run access.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    Consecutive,
    Same,
}

impl Runs {
    /// Returns `None` if the runs are too short to help.
    #[inline(always)]
    pub fn find(offsets: &[usize], size: usize, active: &Active) -> Option<Self> {
        if active.count < MIN_RUN_LENGTH {
            return None;
        }
        let first = active.span.start;
        let (pattern, stride) = if offsets[first] == offsets[first + 1] {
            (Pattern::Same, 0)
        } else {
            (Pattern::Consecutive, size)
        };
        let continuing = active.mask.where_stride_is(offsets, stride);
        let run_count = active.count - continuing.count();
        (run_count * MIN_RUN_LENGTH <= active.count).then_some(Self {
            continuing,
            pattern,
        })
    }

    /// Visits the lanes of each run, in ascending order.
    #[inline(always)]
    pub fn for_each(&self, active: &Active, visit: impl FnMut(Range<usize>)) {
        active.mask.for_each_run(&self.continuing, visit);
    }
}

/// The scalars at a [`BatchLocation`]. They may be those of the allocation, or of its shadow.
#[derive(Clone, Copy)]
pub(super) struct Scalars<'a> {
    pub location: &'a BatchLocation,
    pub offsets: &'a [usize],
    pub active: &'a Active,
    pub simd: Simd,
}

impl Scalars<'_> {
    /// Reads each lane's scalar into a row.
    #[inline(never)]
    pub fn gather(self, bytes: &[u8], row: &mut [u64]) {
        let (size, offsets) = (self.location.size, self.offsets);
        let Some(runs) = &self.location.runs else {
            let active = self.active;
            return with_constant_size!(size, {
                active.for_each(|lane| row[lane] = read_le(bytes, offsets[lane], size));
            });
        };
        let (active, pattern) = (self.active, runs.pattern);
        self.simd.run(
            #[inline(always)]
            move || {
                with_constant_size!(size, {
                    runs.for_each(
                        active,
                        #[inline(always)]
                        |lanes| {
                            let bytes = &bytes[offsets[lanes.start]..];
                            read_run::<size>(bytes, pattern, &mut row[lanes]);
                        },
                    );
                });
            },
        );
    }

    /// Writes each lane's scalar from a row. Of several lanes with one scalar, the last wins.
    #[inline(never)]
    pub fn scatter(self, bytes: &mut [u8], row: &[u64]) {
        let (size, offsets) = (self.location.size, self.offsets);
        let Some(runs) = self.consecutive_runs() else {
            let active = self.active;
            return with_constant_size!(size, {
                active.for_each(|lane| write_le(bytes, offsets[lane], size, row[lane]));
            });
        };
        self.simd.run(
            #[inline(always)]
            || {
                runs.for_each(
                    self.active,
                    #[inline(always)]
                    |lanes| {
                        let bytes = &mut bytes[offsets[lanes.start]..];
                        with_constant_size!(size, write_run::<size>(bytes, &row[lanes]));
                    },
                );
            },
        );
    }

    /// Sets each lane's scalar to zero.
    #[inline(never)]
    pub fn clear(self, bytes: &mut [u8]) {
        if self.is_small_and_zero(bytes) {
            return;
        }
        let (size, offsets) = (self.location.size, self.offsets);
        match self.consecutive_runs() {
            Some(runs) => runs.for_each(self.active, |lanes| {
                bytes[offsets[lanes.start]..][..lanes.len() * size].fill(0);
            }),
            None => with_constant_size!(size, {
                let active = self.active;
                active.for_each(|lane| write_le(bytes, offsets[lane], size, 0));
            }),
        }
    }

    /// Whether any lane's scalar is not zero.
    #[inline(never)]
    pub fn any_nonzero(self, bytes: &[u8]) -> bool {
        if self.is_small_and_zero(bytes) {
            return false;
        }
        let (size, offsets) = (self.location.size, self.offsets);
        let mut any_bits = 0;
        let Some(runs) = &self.location.runs else {
            let active = self.active;
            with_constant_size!(size, {
                active.for_each(|lane| any_bits |= read_le(bytes, offsets[lane], size));
            });
            return any_bits != 0;
        };
        self.simd.run(
            #[inline(always)]
            || {
                let mut any_bits = 0;
                runs.for_each(
                    self.active,
                    #[inline(always)]
                    |lanes| {
                        any_bits |= any_bits_in(
                            &bytes[offsets[lanes.start]..offsets[lanes.end - 1] + size],
                        );
                    },
                );
                any_bits != 0
            },
        )
    }

    /// Whether a quick look at all the bytes shows that none is set. That is the usual state of
    /// the shadow of local memory.
    #[inline(always)]
    fn is_small_and_zero(self, bytes: &[u8]) -> bool {
        bytes.len() <= BYTES_SCANNED_PER_LANE * self.active.count
            && self.simd.run(
                #[inline(always)]
                || {
                    // Where some byte is set, the first few mostly show it, which saves the scan.
                    let (first, rest) = bytes.split_at(bytes.len().min(256));
                    any_bits_in(first) == 0 && any_bits_in(rest) == 0
                },
            )
    }

    fn consecutive_runs(&self) -> Option<&Runs> {
        let runs = self.location.runs.as_ref();
        runs.filter(|runs| runs.pattern == Pattern::Consecutive)
    }
}

/// Gives a word that is zero only if all the bytes are.
#[inline(always)]
fn any_bits_in(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<8>();
    let mut any_bits = 0;
    for &word in words {
        any_bits |= u64::from_le_bytes(word);
    }
    for &byte in rest {
        any_bits |= u64::from(byte);
    }
    any_bits
}

#[inline(always)]
fn read_run<const SIZE: usize>(bytes: &[u8], pattern: Pattern, values: &mut [u64]) {
    // The compiler would vectorise by 32 lanes, which few runs have, so this goes by cache lines.
    let len = values.len();
    let (lines, rest) = values.as_chunks_mut::<LINE_LEN>();
    if pattern == Pattern::Same {
        let same = read_le(bytes, 0, SIZE);
        for line in lines {
            *line = [same; LINE_LEN];
        }
        for value in rest {
            *value = same;
        }
        return;
    }

    let scalars = &bytes.as_chunks::<SIZE>().0[..len];
    let (scalars_of_lines, other_scalars) = scalars.as_chunks::<LINE_LEN>();
    for (line, &scalars) in lines.iter_mut().zip(scalars_of_lines) {
        for (value, scalar) in line.iter_mut().zip(&scalars) {
            *value = read_le(scalar, 0, SIZE);
        }
    }
    for (value, scalar) in rest.iter_mut().zip(other_scalars) {
        *value = read_le(scalar, 0, SIZE);
    }
}

#[inline(always)]
fn write_run<const SIZE: usize>(bytes: &mut [u8], values: &[u64]) {
    for (scalar, &value) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().zip(values) {
        write_le(scalar, 0, SIZE, value);
    }
}
