//! Finds the addresses among a program's bytes.

use zediff_reference::{Address, StoredAddress};

use crate::case::{Arg, Case, Contents, Recorded, Scalar};
use crate::diagnostic::Rejection;

/// Where the buffers were in the program.
pub struct AddressMap {
    /// In the order of their addresses.
    extents: Vec<Extent>,
}

struct Extent {
    buffer: usize,
    start: u64,
    size: u64,
}

/// What an address means when one buffer ends there and another starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    Start,
    End,
}

impl AddressMap {
    pub fn of(case: &Case, recorded: &Recorded) -> Result<Self, Rejection> {
        let mut extents = Vec::new();
        for (index, (buffer, seen)) in case.buffers.iter().zip(&recorded.buffers).enumerate() {
            if let Some(start) = seen.address {
                extents.push(Extent {
                    buffer: index,
                    start,
                    size: (buffer.len(&case.launch)? * buffer.ty.size()) as u64,
                });
            }
        }
        extents.sort_by_key(|extent| extent.start);
        Ok(Self { extents })
    }

    /// Whether some buffer ends where another starts.
    pub fn has_neighbours(&self) -> bool {
        let mut pairs = self.extents.windows(2);
        pairs.any(|pair| pair[0].start.saturating_add(pair[0].size) == pair[1].start)
    }

    /// Returns the place that an address leads to, which may be just past the end of a buffer.
    pub fn place_of(&self, address: u64, boundary: Boundary) -> Option<Address> {
        let next = self.extents.partition_point(|it| it.start <= address);
        let place_in = |steps_back: usize| {
            let extent = &self.extents[next.checked_sub(steps_back)?];
            let offset = address - extent.start;
            (offset <= extent.size).then_some(Address {
                buffer: extent.buffer,
                offset,
            })
        };
        match boundary {
            Boundary::Start => place_in(1),
            Boundary::End => place_in(2).or_else(|| place_in(1)),
        }
    }

    /// Lists the words that look like addresses, with their offsets. One is read every `stride`
    /// bytes, and no two overlap.
    pub fn find_in(
        &self,
        bytes: &[u8],
        stride: usize,
        boundary: Boundary,
    ) -> Vec<(usize, Address)> {
        let mut found: Vec<(usize, Address)> = Vec::new();
        let (Some(first), Some(last)) = (self.extents.first(), self.extents.last()) else {
            return found;
        };
        let possible = first.start..=last.start.saturating_add(last.size);
        for (at, word) in words(bytes, stride) {
            if possible.contains(&word)
                && found
                    .last()
                    .is_none_or(|(last, _)| last + StoredAddress::SIZE <= at)
                && let Some(place) = self.place_of(word, boundary)
            {
                found.push((at, place));
            }
        }
        found
    }
}

/// Lists the 64-bit words that start every `stride` bytes, with their offsets.
fn words(bytes: &[u8], stride: usize) -> impl Iterator<Item = (usize, u64)> {
    let offsets = (0..).step_by(stride);
    offsets.map_while(|at| Some((at, word_at(bytes, at)?)))
}

pub fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    let word = bytes.get(at..)?.first_chunk()?;
    Some(u64::from_le_bytes(*word))
}

/// Returns the bytes of an argument that the program passed by value.
pub fn bytes_of(arg: &Arg) -> Option<Vec<u8>> {
    let Arg::Numbers { ty, lanes } = arg else {
        return None;
    };
    let mut bytes = Vec::new();
    for lane in lanes {
        let Scalar::Bits(bits) = lane else {
            return None;
        };
        bytes.extend_from_slice(&bits.to_le_bytes()[..ty.size()]);
    }
    Some(bytes)
}

/// Whether a raw case has such a word in an argument or a buffer.
pub fn has_word(raw: &Case, is_wanted: impl Fn(u64) -> bool) -> bool {
    let holds = |bytes: &[u8], stride| words(bytes, stride).any(|(_, word)| is_wanted(word));
    let mut arguments = raw.args.iter().filter_map(|arg| bytes_of(arg));
    let in_buffer = |contents: &Contents| match contents {
        Contents::Data(bytes) => holds(bytes, StoredAddress::SIZE),
        _ => false,
    };
    arguments.any(|bytes| holds(&bytes, 1))
        || raw.buffers.iter().any(|buffer| in_buffer(&buffer.contents))
}
