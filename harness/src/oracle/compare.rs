//! Comparing buffers, element by element.

use std::cell::LazyCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::{fmt, iter};

use zediff_reference::{Allowed, Argument, Image, Judgement, Outcome, StoredAddress};

use super::addresses::AddressSlots;
use super::prepared::PreparedCase;
use crate::case::Expect;
use crate::device::Execution;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::verdict::Verdict;
use crate::{image, text};

/// Buffers are compared a block at a time. Only a block that differs is split into its elements.
const BLOCK_BYTES: usize = 4096;
/// The most differences of one buffer that are kept with their values.
const MAX_SAMPLES: usize = 10;

/// The elements of one buffer that differ.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub buffer: usize,
    pub name: String,
    pub ty: ElementType,
    /// The number of elements in the buffer.
    pub len: usize,
    /// The index of every element that differs, in ascending order.
    pub indices: Vec<u32>,
    /// The first few differences, with their values.
    pub samples: Vec<Difference>,
    /// If the buffer is an image, its size and format in the last launch that takes it as one.
    pub image: Option<Image>,
    /// Present for an image that a device has got wrong.
    pub pixels: Option<Pixels>,
}

/// The bytes of an image after the last launch.
#[derive(Clone, Debug)]
pub struct Pixels {
    pub expected: Vec<u8>,
    pub actual: Vec<u8>,
}

/// One element that differs, as bits.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub index: usize,
    pub expected: u64,
    pub actual: u64,
    /// The least and the greatest value that the specification allows.
    pub allowed: Option<(f64, f64)>,
}

/// How a device's buffers differ from the reference's.
#[derive(Default)]
pub struct Comparison {
    /// The elements whose values the specification does not allow.
    pub wrong: Vec<Mismatch>,
    /// The first address in each buffer that is among the `wrong` elements.
    pub wrong_addresses: Vec<StoredAddress>,
    pub open: Vec<OpenMismatch>,
    /// What the specification allows, if the result is not exactly the reference's.
    pub allowed: Option<Allowed>,
}

/// Elements that differ where the specification leaves the value open.
pub struct OpenMismatch {
    pub mismatch: Mismatch,
    /// Why the first of these elements is open.
    pub reason: String,
}

/// Finds where the reference's result is not what the case expects.
pub fn with_expect(prepared: &PreparedCase, outcome: &Outcome) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    for (index, buffer) in prepared.bound.case.buffers.iter().enumerate() {
        let ty = buffer.ty;
        let actual = prepared.output(outcome, index);
        let generated;
        let expected_blocks: Blocks = match buffer.expect.as_deref() {
            Some(&Expect::All(Some(bits))) => {
                generated = ty.generate(BLOCK_BYTES.min(actual.len()) / ty.size(), |_| bits);
                Box::new(iter::repeat(&generated[..]))
            }
            Some(Expect::Each(values)) => {
                generated = ty.generate(values.len(), |index| values[index].unwrap_or(0));
                Box::new(generated.chunks(BLOCK_BYTES))
            }
            Some(Expect::Data(expected)) => Box::new(expected.chunks(BLOCK_BYTES)),
            Some(Expect::All(None) | Expect::Skipping(_)) | None => continue,
        };

        let mut mismatch = Mismatch::empty(prepared, index);
        let slots = LazyCell::new(|| AddressSlots::of(outcome, index));
        for difference in differences(prepared, outcome, index, expected_blocks, actual) {
            if slots
                .overlapping(mismatch.bytes_of(difference.index))
                .is_none()
            {
                mismatch.push(difference);
            }
        }
        if !mismatch.indices.is_empty() {
            mismatches.push(mismatch);
        }
    }
    mismatches
}

/// Finds where a device's result is neither the reference's nor another that is allowed. Its
/// addresses must have been [translated](super::addresses::translate). `find_allowed` is slow,
/// so it is called only if some element differs or a store went astray.
pub fn with_device(
    prepared: &PreparedCase,
    outcome: &Outcome,
    execution: &Execution,
    find_allowed: impl FnOnce() -> Result<Allowed, Rejection>,
) -> Result<Comparison, Rejection> {
    let mut differing_buffers = Vec::new();
    for (index, actual) in execution.buffers.iter().enumerate() {
        let expected_blocks = Box::new(prepared.output(outcome, index).chunks(BLOCK_BYTES));
        let mut found = differences(prepared, outcome, index, expected_blocks, actual).peekable();
        if found.peek().is_some() {
            differing_buffers.push((index, found));
        }
    }
    let mut comparison = Comparison::default();
    if differing_buffers.is_empty() && execution.stray_writes.is_empty() {
        return Ok(comparison);
    }

    let allowed = find_allowed()?;
    for (index, differences) in differing_buffers {
        let mut wrong = Mismatch::empty(prepared, index);
        let mut open: Option<OpenMismatch> = None;
        // Without the device's addresses, the bits of one stay open.
        let mut slots = AddressSlots::default();
        if !execution.addresses.is_empty() {
            slots = AddressSlots::of(outcome, index);
        }
        let mut wrong_address = None;
        for difference in differences {
            if let Some(slot) = slots.overlapping(wrong.bytes_of(difference.index))
                && allowed.holds_address(slot.at)
            {
                wrong_address.get_or_insert(slot);
                wrong.push(difference);
                continue;
            }
            let element = wrong.bytes_of(difference.index);
            match allowed.judge_in(index, element, &execution.buffers[index]) {
                Judgement::Wrong { range } => wrong.push(Difference {
                    allowed: range,
                    ..difference
                }),
                Judgement::Open(reason) => {
                    let open = open.get_or_insert_with(|| OpenMismatch {
                        mismatch: Mismatch::empty(prepared, index),
                        reason: reason.to_string(),
                    });
                    open.mismatch.push(difference);
                }
                Judgement::Allowed => {}
                other => {
                    let message = format!("the reference's judgement {other:?} is not understood");
                    return Err(Diagnostic::new(message).with_verdict(Verdict::Unsupported));
                }
            }
        }
        comparison.wrong_addresses.extend(wrong_address);
        if !wrong.indices.is_empty() {
            wrong.pixels = wrong.image.map(|_| Pixels {
                expected: prepared.output(outcome, index).to_vec(),
                actual: execution.buffers[index].to_vec(),
            });
            comparison.wrong.push(wrong);
        }
        if let Some(open) = open {
            comparison.open.push(open);
        }
    }
    comparison.allowed = Some(allowed);
    Ok(comparison)
}

/// Whether the kernel writes nothing, or only what the case leaves out of the comparison.
pub fn compares_nothing(prepared: &PreparedCase, outcome: &Outcome) -> bool {
    for (index, buffer) in prepared.bound.case.buffers.iter().enumerate() {
        if outcome.buffer(index).is_none() {
            continue;
        }
        let len = prepared.inputs[index].len() / buffer.ty.size();
        if (0..len).any(|element| !buffer.skips(element)) {
            return false;
        }
    }
    true
}

/// Hashes what the device left in the differing elements, to tell which devices agree.
pub fn hash_values(mismatches: &[Mismatch], execution: &Execution) -> u64 {
    let mut hasher = DefaultHasher::new();
    for mismatch in mismatches {
        let bytes = &execution.buffers[mismatch.buffer];
        for &index in &mismatch.indices {
            let value = mismatch.ty.get(bytes, index as usize);
            (mismatch.buffer, index, value).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// The bytes of a buffer, [`BLOCK_BYTES`] at a time.
type Blocks<'a> = Box<dyn Iterator<Item = &'a [u8]> + 'a>;

/// Lists the elements that differ, leaving out padding, what the case skips, and what its tolerance
/// covers.
fn differences<'a>(
    prepared: &'a PreparedCase,
    outcome: &'a Outcome,
    buffer_index: usize,
    expected_blocks: Blocks<'a>,
    actual: &'a [u8],
) -> impl Iterator<Item = Difference> {
    let buffer = &prepared.bound.case.buffers[buffer_index];
    let ty = buffer.ty;
    let size = ty.size();

    let difference_at = move |index: usize, expected: u64, mut actual: u64| {
        if buffer.accepts(expected, actual) || buffer.skips(index) {
            return None;
        }
        // Padding may hold anything, so it counts as equal.
        for byte in 0..size {
            if outcome.is_padding(buffer_index, index * size + byte) {
                let mask = 0xff << (8 * byte);
                actual = (actual & !mask) | (expected & mask);
            }
        }
        if buffer.accepts(expected, actual) {
            return None;
        }
        Some(Difference {
            index,
            expected,
            actual,
            allowed: None,
        })
    };

    let blocks = expected_blocks.zip(actual.chunks(BLOCK_BYTES)).enumerate();
    let differing_blocks = blocks.filter(|(_, (expected, actual))| !expected.starts_with(actual));
    differing_blocks.flat_map(move |(block, (expected, actual))| {
        let first_index = block * BLOCK_BYTES / size;
        (0..actual.len() / size).filter_map(move |i| {
            difference_at(first_index + i, ty.get(expected, i), ty.get(actual, i))
        })
    })
}

impl Mismatch {
    fn empty(prepared: &PreparedCase, index: usize) -> Self {
        let buffer = &prepared.bound.case.buffers[index];
        let len = prepared.inputs[index].len() / buffer.ty.size();
        let calls = prepared.bound.calls.iter().rev();
        let mut arguments = calls.flat_map(|call| &call.arguments);
        let image = arguments.find_map(|argument| match argument {
            Argument::Image(image) if image.buffer == index => Some(*image),
            _ => None,
        });
        Self {
            buffer: index,
            name: buffer.name.clone(),
            ty: buffer.ty,
            len,
            indices: Vec::new(),
            samples: Vec::new(),
            image,
            pixels: None,
        }
    }

    /// Names an element by its index and, in an image, by its pixel too.
    pub fn name_element(&self, index: usize) -> String {
        let element = format!("{}[{index}]", self.name);
        match &self.image {
            Some(image) => format!("{element}, {}", image::name_element(image, index)),
            None => element,
        }
    }

    /// Returns the offsets of an element's bytes.
    pub(super) fn bytes_of(&self, index: usize) -> Range<usize> {
        index * self.ty.size()..(index + 1) * self.ty.size()
    }

    fn push(&mut self, difference: Difference) {
        self.indices.push(difference.index as u32);
        if self.samples.len() < MAX_SAMPLES {
            self.samples.push(difference);
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} of `{}`: ",
            self.indices.len(),
            text::counted(self.len, "element"),
            self.name
        )?;
        match &self.indices[..] {
            [first @ .., last] if first.len() >= MAX_SAMPLES => {
                write!(f, "{}, ..., {last}", text::joined(&first[..5], ", "))?;
            }
            all => f.write_str(&text::joined(all, ", "))?,
        }
        if let (Some(image), Some(&first)) = (&self.image, self.indices.first()) {
            write!(
                f,
                "; the first is {}",
                image::name_element(image, first as usize)
            )?;
        }
        Ok(())
    }
}
