//! Comparing buffers, element by element.

use std::{fmt, iter};

use zediff_reference::{Allowed, Judgement, Outcome};

use super::trial::Trial;
use crate::case::{ElementType, Expect};
use crate::device::Execution;
use crate::fault::Rejection;
use crate::words;

/// Buffers are compared a block at a time, and elements are looked at only in a block that differs.
const BLOCK_BYTES: usize = 4096;
const MAX_SAMPLES: usize = 10;

/// The elements of one buffer that differ.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub buffer: usize,
    pub name: String,
    pub ty: ElementType,
    /// The number of elements in the buffer.
    pub len: usize,
    /// All of them, in order.
    pub indices: Vec<u32>,
    /// The first few.
    pub samples: Vec<Difference>,
}

#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub index: usize,
    pub expected: u64,
    pub actual: u64,
    /// The floats that the specification allows.
    pub allowed: Option<(f64, f64)>,
}

#[derive(Default)]
pub struct Comparison {
    pub wrong: Vec<Mismatch>,
    /// Each with the reason why its first element is open.
    pub open: Vec<(Mismatch, String)>,
}

/// Where the reference's result is not what the case expects.
pub fn with_expect(trial: &Trial, outcome: &Outcome) -> Vec<Mismatch> {
    let each = trial
        .bound
        .case
        .buffers
        .iter()
        .enumerate()
        .map(|(index, buffer)| {
            let (ty, actual) = (buffer.ty, trial.output(outcome, index));
            let mut mismatch = Mismatch::empty(trial, index);
            match buffer.expect.as_deref() {
                Some(&Expect::All(Some(bits))) => {
                    let block = ty.generate(BLOCK_BYTES.min(actual.len()) / ty.size(), |_| bits);
                    mismatch.extend(differences(
                        trial,
                        outcome,
                        index,
                        iter::repeat(&block[..]),
                        actual,
                    ));
                }
                Some(Expect::Each(values)) => {
                    let expected = ty.generate(values.len(), |index| values[index].unwrap_or(0));
                    mismatch.extend(differences(
                        trial,
                        outcome,
                        index,
                        expected.chunks(BLOCK_BYTES),
                        actual,
                    ));
                }
                Some(Expect::Data(expected)) => {
                    mismatch.extend(differences(
                        trial,
                        outcome,
                        index,
                        expected.chunks(BLOCK_BYTES),
                        actual,
                    ));
                }
                Some(Expect::All(None) | Expect::Skipping(_)) | None => {}
            }
            mismatch
        });
    each.filter(|mismatch| !mismatch.indices.is_empty())
        .collect()
}

/// Where a device's result is not the reference's, nor another that is allowed. `allowed` is called only if needed.
pub fn with_device(
    trial: &Trial,
    outcome: &Outcome,
    execution: &Execution,
    allowed: impl FnOnce() -> Result<Allowed, Rejection>,
) -> Result<Comparison, Rejection> {
    let differing = execution
        .buffers
        .iter()
        .enumerate()
        .filter_map(|(index, actual)| {
            let mut found = differences(
                trial,
                outcome,
                index,
                trial.output(outcome, index).chunks(BLOCK_BYTES),
                actual,
            );
            Some((index, iter::once(found.next()?).chain(found)))
        });
    let differing: Vec<_> = differing.collect();
    let mut comparison = Comparison::default();
    if differing.is_empty() {
        return Ok(comparison);
    }
    let allowed = allowed()?;
    for (index, differences) in differing {
        let (mut wrong, mut open, mut why_open) = (
            Mismatch::empty(trial, index),
            Mismatch::empty(trial, index),
            None,
        );
        let size = wrong.ty.size();
        for difference in differences {
            match allowed.judge(
                index,
                difference.index * size,
                &difference.actual.to_le_bytes()[..size],
            ) {
                Judgement::Wrong { range } => wrong.extend([Difference {
                    allowed: range,
                    ..difference
                }]),
                Judgement::Open(why) => {
                    why_open.get_or_insert_with(|| why.to_string());
                    open.extend([difference]);
                }
                _ => {}
            }
        }
        comparison
            .wrong
            .extend(Some(wrong).filter(|wrong| !wrong.indices.is_empty()));
        comparison.open.extend(why_open.map(|why| (open, why)));
    }
    Ok(comparison)
}

/// The elements that differ, leaving out padding, what the case skips, and what its tolerance covers.
fn differences<'a>(
    trial: &'a Trial,
    outcome: &'a Outcome,
    buffer_index: usize,
    expected_blocks: impl Iterator<Item = &'a [u8]>,
    actual: &'a [u8],
) -> impl Iterator<Item = Difference> {
    let buffer = &trial.bound.case.buffers[buffer_index];
    let (ty, size) = (buffer.ty, buffer.ty.size());
    let blocks = expected_blocks.zip(actual.chunks(BLOCK_BYTES)).enumerate();
    blocks
        .filter(|(_, (expected, actual))| !expected.starts_with(actual))
        .flat_map(move |(block, (expected, actual))| {
            (0..actual.len() / size).filter_map(move |in_block| {
                let index = block * BLOCK_BYTES / size + in_block;
                let (expected, actual) = (ty.get(expected, in_block), ty.get(actual, in_block));
                if buffer.accepts(expected, actual) || buffer.skips(index) {
                    return None;
                }
                let padded =
                    (0..size).filter(|byte| outcome.is_padding(buffer_index, index * size + byte));
                let padding = padded.fold(0_u64, |mask, byte| mask | 0xff << (8 * byte));
                let actual = actual & !padding | expected & padding;
                (!buffer.accepts(expected, actual)).then_some(Difference {
                    index,
                    expected,
                    actual,
                    allowed: None,
                })
            })
        })
}

impl Mismatch {
    fn empty(trial: &Trial, index: usize) -> Self {
        let buffer = &trial.bound.case.buffers[index];
        let len = trial.inputs[index].len() / buffer.ty.size();
        Self {
            buffer: index,
            name: buffer.name.clone(),
            ty: buffer.ty,
            len,
            indices: Vec::new(),
            samples: Vec::new(),
        }
    }
}

impl Extend<Difference> for Mismatch {
    fn extend<T: IntoIterator<Item = Difference>>(&mut self, differences: T) {
        for difference in differences {
            self.indices.push(difference.index as u32);
            if self.samples.len() < MAX_SAMPLES {
                self.samples.push(difference);
            }
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} of `{}`: ",
            self.indices.len(),
            words::counted(self.len, "element"),
            self.name
        )?;
        match &self.indices[..] {
            [first @ .., last] if first.len() >= MAX_SAMPLES => {
                write!(f, "{}, ..., {last}", words::joined(&first[..5], ", "))
            }
            all => f.write_str(&words::joined(all, ", ")),
        }
    }
}
