//! The doubts of an allocation's bytes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::doubt::{Cause, Origin, Uncertainty};
use super::memory::{read, write};
use crate::float::{Format, Interval};
use crate::integer::all_ones;
use crate::outcome::Openness;
use crate::program::UndefReason;
use crate::spirv::Site;

/// Past this many undefined bytes, a diagnosis no longer says where a further one came from.
const MAX_ORIGINS: usize = 1 << 18;

#[derive(Clone, Default)]
pub(crate) struct Shadow {
    /// For each byte, its bits that are in doubt. Empty while there has been no doubt.
    pub bits: Vec<u8>,
    /// Meaningful only for bytes in doubt.
    notes: Vec<Note>,
    /// The ends of floats' intervals, laid out as the floats are.
    low: Vec<u8>,
    high: Vec<u8>,
    origins: FxHashMap<usize, Stored>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Note {
    NeverWritten,
    Undefined,
    Padding,
    Open(Openness),
    Address,
    Within(Openness),
    Float {
        format: Format,
        nan: bool,
        fusable: bool,
    },
    /// A later byte of a float.
    Continued,
}

/// How an undefined byte got where it is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored {
    pub origin: Origin,
    pub by: Writer,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    pub call: usize,
    pub site: Site,
    pub item: u64,
}

impl Shadow {
    pub fn is_unused(&self) -> bool {
        self.bits.is_empty()
    }

    /// Makes room for an allocation of `len` bytes.
    pub fn prepare(&mut self, len: usize) -> &mut Self {
        if self.is_unused() {
            (self.bits, self.notes) = (vec![0; len], vec![Note::NeverWritten; len]);
        }
        self
    }

    pub fn fill(&mut self, bytes: Range<usize>, note: Note) {
        self.bits[bytes.clone()].fill(0xFF);
        self.notes[bytes].fill(note);
    }

    /// Returns whether that is news.
    pub fn open(&mut self, bytes: Range<usize>, why: Openness) -> bool {
        let is_news = bytes
            .clone()
            .any(|offset| !matches!(self.note(offset), Some(Note::Open(_))));
        self.fill(bytes, Note::Open(why));
        is_news
    }

    pub fn note(&self, offset: usize) -> Option<Note> {
        (*self.bits.get(offset)? != 0).then(|| self.notes[offset])
    }

    pub fn stored(&self, offset: usize) -> Option<Stored> {
        self.origins
            .get(&offset)
            .copied()
            .filter(|_| self.note(offset) == Some(Note::Undefined))
    }

    /// `site` and `address` are those of the load.
    pub fn read(&self, offset: usize, size: usize, site: Site, address: u64) -> Uncertainty {
        let bits = if self.is_unused() {
            0
        } else {
            read(&self.bits, offset, size)
        };
        if bits == 0 {
            return Uncertainty::NONE;
        }
        let notes = &self.notes[offset..offset + size];
        let is_whole = |rest: Note| {
            bits == all_ones(8 * size as u32) && notes[1..].iter().all(|&note| note == rest)
        };
        let cause = match notes[0] {
            Note::Float {
                format,
                nan,
                fusable,
            } if format.bits() as usize == 8 * size && is_whole(Note::Continued) => {
                let end = |plane: &[u8]| format.decode(read(plane, offset, size));
                Cause::Float(
                    format,
                    Interval {
                        nan,
                        fusable,
                        ..Interval::between(end(&self.low), end(&self.high))
                    },
                )
            }
            Note::Within(why) if is_whole(notes[0]) => Cause::Within(why),
            Note::Address
                if size >= 4
                    && bits >> 8 == all_ones(8 * size as u32) >> 8
                    && notes.iter().all(|&note| note == Note::Address) =>
            {
                Cause::Address
            }
            _ => {
                let in_doubt = (0..size).filter(|&byte| self.bits[offset + byte] != 0);
                let causes =
                    in_doubt.map(|byte| self.cause(offset + byte, site, address + byte as u64));
                let mildness = |cause: &Cause| {
                    (
                        matches!(cause, Cause::Padding(_)),
                        matches!(cause, Cause::Undefined(_)),
                    )
                };
                causes.min_by_key(mildness).unwrap_or(Cause::Address)
            }
        };
        Uncertainty { bits, cause }
    }

    /// For one byte on its own.
    fn cause(&self, offset: usize, site: Site, address: u64) -> Cause {
        let unwritten = Origin {
            site,
            why: UndefReason::NeverWritten,
            address: Some(address),
        };
        match self.notes[offset] {
            Note::NeverWritten => Cause::Undefined(unwritten),
            Note::Undefined => Cause::Undefined(
                self.stored(offset)
                    .map_or(unwritten, |stored| stored.origin),
            ),
            Note::Padding => Cause::Padding(unwritten),
            Note::Open(why) | Note::Within(why) => Cause::Open(why),
            Note::Address => Cause::Open(Openness::Address),
            Note::Float { .. } | Note::Continued => Cause::Open(Openness::UndecidedFloat),
        }
    }

    /// Only after [`prepare`](Self::prepare).
    #[inline(always)]
    pub fn write(&mut self, offset: usize, size: usize, doubt: Uncertainty, by: Writer) {
        write(&mut self.bits, offset, size, doubt.bits);
        let note = match doubt.cause {
            _ if doubt.is_none() => return,
            Cause::Float(format, interval) if format.bits() as usize == 8 * size => {
                self.prepare_ends();
                write(&mut self.low, offset, size, format.encode(interval.low));
                write(&mut self.high, offset, size, format.encode(interval.high));
                self.notes[offset] = Note::Float {
                    format,
                    nan: interval.nan,
                    fusable: interval.fusable,
                };
                return self.notes[offset + 1..offset + size].fill(Note::Continued);
            }
            Cause::Undefined(origin) => {
                (offset..offset + size).for_each(|byte| self.remember(byte, Stored { origin, by }));
                Note::Undefined
            }
            Cause::Padding(_) => Note::Padding,
            Cause::Address => Note::Address,
            Cause::Within(why) => return self.fill(offset..offset + size, Note::Within(why)),
            Cause::Open(_) | Cause::Float(..) => Note::Open(doubt.openness()),
        };
        self.notes[offset..offset + size].fill(note);
    }

    fn prepare_ends(&mut self) {
        if self.low.is_empty() {
            (self.low, self.high) = (vec![0; self.bits.len()], vec![0; self.bits.len()]);
        }
    }

    fn remember(&mut self, offset: usize, stored: Stored) {
        if self.origins.len() < MAX_ORIGINS || self.origins.contains_key(&offset) {
            self.origins.insert(offset, stored);
        }
    }

    /// The doubts of some bytes, to be [`paste`](Self::paste)d. `address` is that of the first.
    pub fn cut(&self, bytes: Range<usize>, address: u64, by: Writer) -> Self {
        if self.is_unused() || self.bits[bytes.clone()].iter().all(|&bits| bits == 0) {
            return Self::default();
        }
        let part = |plane: &[u8]| plane.get(bytes.clone()).unwrap_or_default().to_vec();
        let notes = self.notes[bytes.clone()].to_vec();
        let mut cut = Self {
            bits: part(&self.bits),
            notes,
            low: part(&self.low),
            high: part(&self.high),
            origins: FxHashMap::default(),
        };
        for (at, offset) in bytes
            .enumerate()
            .filter(|&(_, offset)| self.bits[offset] != 0)
        {
            if let Cause::Undefined(origin) = self.cause(offset, by.site, address + at as u64) {
                cut.notes[at] = Note::Undefined;
                cut.remember(at, Stored { origin, by });
            }
        }
        cut
    }

    /// `len` is that of the whole allocation.
    pub fn paste(&mut self, bytes: Range<usize>, cut: &Self, len: usize) {
        if cut.is_unused() {
            return self.bits.get_mut(bytes).unwrap_or_default().fill(0);
        }
        self.prepare(len).bits[bytes.clone()].copy_from_slice(&cut.bits);
        self.notes[bytes.clone()].copy_from_slice(&cut.notes);
        if !cut.low.is_empty() {
            self.prepare_ends();
            self.low[bytes.clone()].copy_from_slice(&cut.low);
            self.high[bytes.clone()].copy_from_slice(&cut.high);
        }
        cut.origins
            .iter()
            .for_each(|(at, &stored)| self.remember(bytes.start + at, stored));
    }
}
