//! Shadow memory: the uncertainty of each byte of an allocation.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{
    AddressRange, ByteState, Cause, ChannelRange, IntRange, Openness, Origin, Tracked, Uncertainty,
};
use crate::float::{Interval, Sum};
use crate::integer::{all_ones, read_le, signed, write_le};
use crate::program::UndefReason;
use crate::spirv::Site;

/// Past this many undefined bytes, a diagnosis no longer says where a further one came from.
const MAX_UNDEFINED_STORES: usize = 1 << 18;
/// The size in bytes of the narrowest pointer.
const MIN_POINTER_SIZE: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Shadow {
    /// The uncertain bits of each byte. This is empty until some byte is uncertain.
    pub bits: Vec<u8>,
    /// The packed state of each byte, which means nothing unless the byte is uncertain.
    states: Vec<u8>,
    /// The ends of intervals and ranges, laid out as their values are.
    low: Vec<u8>,
    high: Vec<u8>,
    /// What the float at each offset was added up from. This is empty until some sum is stored.
    sums: Vec<Sum>,
    /// How undefined bytes got here, by offset.
    undefined_stores: FxHashMap<usize, UndefinedStore>,
}

/// The store of an undefined value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UndefinedStore {
    pub origin: Origin,
    pub writer: Writer,
}

/// The call, the instruction and the work-item that make a store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    pub call_index: usize,
    pub site: Site,
    pub item: u64,
}

impl Shadow {
    /// Whether no byte has ever been uncertain.
    pub fn is_unused(&self) -> bool {
        self.bits.is_empty()
    }

    /// Makes room for an allocation of `len` bytes, unless there is room already.
    pub fn allocate(&mut self, len: usize) {
        if self.is_unused() {
            self.bits = vec![0; len];
            self.states = vec![0; len];
        }
    }

    fn allocate_intervals(&mut self) {
        if self.low.is_empty() {
            self.low = vec![0; self.bits.len()];
            self.high = vec![0; self.bits.len()];
        }
    }

    fn stored_state(&self, offset: usize) -> ByteState {
        ByteState::unpack(self.states[offset])
    }

    fn set_states(&mut self, bytes: Range<usize>, state: ByteState) {
        self.states[bytes].fill(state.pack());
    }

    /// The arrays that hold all there is to a float's interval, in the order of
    /// [`FloatWords`](super::FloatWords). Gives `None` if sums are kept too, or no interval is.
    pub fn float_planes(&self) -> Option<[&[u8]; 4]> {
        let has_plain_intervals = self.sums.is_empty() && !self.low.is_empty();
        has_plain_intervals.then_some([&self.bits, &self.states, &self.low, &self.high])
    }

    /// Does as [`Self::float_planes`], for writing. [`allocate`](Self::allocate) must come first.
    pub fn float_planes_mut(&mut self) -> Option<[&mut [u8]; 4]> {
        self.allocate_intervals();
        self.sums.is_empty().then_some([
            &mut self.bits,
            &mut self.states,
            &mut self.low,
            &mut self.high,
        ])
    }

    /// Makes every bit of these bytes uncertain.
    #[inline(never)]
    pub fn fill(&mut self, bytes: Range<usize>, state: ByteState) {
        self.bits[bytes.clone()].fill(u8::MAX);
        self.set_states(bytes, state);
    }

    /// Makes these bytes open. Returns whether any was not open before.
    pub fn open(&mut self, bytes: Range<usize>, openness: Openness) -> bool {
        let is_open = |offset| matches!(self.state(offset), Some(ByteState::Open(_)));
        let was_open = bytes.clone().all(is_open);
        self.fill(bytes, ByteState::Open(openness));
        !was_open
    }

    /// Why a byte is uncertain, or `None` if it is certain.
    pub fn state(&self, offset: usize) -> Option<ByteState> {
        match self.bits.get(offset) {
            None | Some(0) => None,
            Some(_) => Some(self.stored_state(offset)),
        }
    }

    /// The store that made a byte undefined, if it is remembered.
    pub fn undefined_store(&self, offset: usize) -> Option<UndefinedStore> {
        if self.state(offset) != Some(ByteState::Undefined) {
            return None;
        }
        self.undefined_stores.get(&offset).copied()
    }

    #[inline(never)]
    fn remember_store(&mut self, offset: usize, store: UndefinedStore) {
        let stores = &mut self.undefined_stores;
        if stores.len() < MAX_UNDEFINED_STORES || stores.contains_key(&offset) {
            stores.insert(offset, store);
        }
    }

    /// The uncertainty of a scalar, which the instruction at `site` loads from `address`.
    pub fn read(&self, offset: usize, size: usize, site: Site, address: u64) -> Uncertainty {
        if self.is_unused() {
            return Uncertainty::NONE;
        }
        let bits = read_le(&self.bits, offset, size);
        if bits == 0 {
            return Uncertainty::NONE;
        }

        let cause = self
            .cause_of_whole_scalar(offset, size, bits)
            .unwrap_or_else(|| self.cause_of_separate_bytes(offset, size, site, address));
        Uncertainty { bits, cause }
    }

    /// The cause for a float, a pointer or an address that is loaded just as it was stored.
    fn cause_of_whole_scalar(&self, offset: usize, size: usize, bits: u64) -> Option<Cause> {
        let all_bits = all_ones(8 * size as u32);
        let first = self.stored_state(offset);
        let rest = &self.states[offset + 1..offset + size];
        let rest_is = |state: ByteState| rest.iter().all(|&other| other == state.pack());
        match first {
            ByteState::Float {
                format,
                nan,
                fusable,
            } if format.bits() as usize == 8 * size
                && bits == all_bits
                && rest_is(ByteState::FloatTail) =>
            {
                let low = format.decode(read_le(&self.low, offset, size));
                let high = format.decode(read_le(&self.high, offset, size));
                let interval = Interval {
                    nan,
                    fusable,
                    sum: self.sums.get(offset).copied().unwrap_or_default(),
                    ..Interval::between(low, high)
                };
                Some(Cause::Float(format, interval))
            }
            ByteState::OpenOffset(openness) if bits == all_bits && rest_is(first) => {
                let range = AddressRange {
                    low: read_le(&self.low, offset, size),
                    high: read_le(&self.high, offset, size),
                };
                Some(Cause::OpenOffset(openness, range))
            }
            ByteState::Ranged(openness, _)
                if bits == all_bits && self.is_one_integer(offset, size) =>
            {
                let width = 8 * size as u32;
                let range = IntRange {
                    low: signed(read_le(&self.low, offset, size), width),
                    high: signed(read_le(&self.high, offset, size), width),
                    width,
                };
                Some(Cause::Ranged(openness, range))
            }
            ByteState::Channel {
                starts_negative, ..
            } if bits == all_bits && self.is_one_integer(offset, size) => {
                let width = 8 * size as u32;
                let [low, high] = [&self.low, &self.high].map(|ends| match starts_negative {
                    true => signed(read_le(ends, offset, size), width),
                    false => read_le(ends, offset, size) as i64,
                });
                Some(Cause::Channel(ChannelRange { low, high, width }))
            }
            // Alignment makes some bits of an address's lowest byte certain.
            ByteState::Address
                if size >= MIN_POINTER_SIZE && bits >> 8 == all_bits >> 8 && rest_is(first) =>
            {
                Some(Cause::Address)
            }
            _ => None,
        }
    }

    /// Whether these bytes are those of one integer with a range, and all of them.
    fn is_one_integer(&self, offset: usize, size: usize) -> bool {
        for byte in 0..size {
            let (ByteState::Ranged(_, position) | ByteState::Channel { position, .. }) =
                self.stored_state(offset + byte)
            else {
                return false;
            };
            if position != position_in_integer(byte, size) {
                return false;
            }
        }
        true
    }

    /// The cause of the first open byte; failing that, of the first undefined byte; and failing
    /// that, of the first byte of padding.
    fn cause_of_separate_bytes(
        &self,
        offset: usize,
        size: usize,
        site: Site,
        address: u64,
    ) -> Cause {
        let precedence = |cause: &Cause| match cause {
            Cause::Padding(_) => 2,
            Cause::Undefined(_) => 1,
            _ => 0,
        };
        (0..size)
            .filter(|&byte| self.bits[offset + byte] != 0)
            .map(|byte| self.cause_of_byte(offset + byte, site, address + byte as u64))
            .min_by_key(precedence)
            .unwrap_or(Cause::Address)
    }

    fn cause_of_byte(&self, offset: usize, site: Site, address: u64) -> Cause {
        let never_written = Origin {
            site,
            reason: UndefReason::NeverWritten,
            address: Some(address),
        };
        match self.stored_state(offset) {
            ByteState::NeverWritten => Cause::Undefined(never_written),
            ByteState::Undefined => {
                let store = self.undefined_store(offset);
                Cause::Undefined(store.map_or(never_written, |store| store.origin))
            }
            ByteState::Padding => Cause::Padding(never_written),
            ByteState::Open(openness)
            | ByteState::OpenOffset(openness)
            | ByteState::Ranged(openness, _) => Cause::Open(openness),
            ByteState::Address => Cause::Open(Openness::Address),
            ByteState::Channel { .. } => Cause::Open(Openness::ImageAccuracy),
            ByteState::Float { .. } | ByteState::FloatTail => Cause::Open(Openness::UndecidedFloat),
        }
    }

    /// Records the uncertainty of a stored scalar. [`allocate`](Self::allocate) must come first.
    pub fn write(&mut self, offset: usize, size: usize, value: Tracked, writer: Writer) {
        let uncertainty = value.uncertainty;
        write_le(&mut self.bits, offset, size, uncertainty.bits);
        if uncertainty.is_none() {
            return;
        }

        let bytes = offset..offset + size;
        match uncertainty.cause {
            Cause::Float(format, interval) if format.bits() as usize == 8 * size => {
                let low = format.encode(interval.low);
                let high = format.encode(interval.high);
                self.write_ends(offset, size, low, high);
                if interval.sum != Sum::default() || !self.sums.is_empty() {
                    self.sums.resize(self.bits.len(), Sum::default());
                    self.sums[offset] = interval.sum;
                }
                self.states[offset] = ByteState::Float {
                    format,
                    nan: interval.nan,
                    fusable: interval.fusable,
                }
                .pack();
                self.set_states(offset + 1..offset + size, ByteState::FloatTail);
            }
            Cause::Undefined(origin) => {
                for byte in bytes.clone() {
                    self.remember_store(byte, UndefinedStore { origin, writer });
                }
                self.set_states(bytes, ByteState::Undefined);
            }
            Cause::Padding(_) => self.set_states(bytes, ByteState::Padding),
            Cause::Address => self.set_states(bytes, ByteState::Address),
            Cause::OpenOffset(openness, range) => {
                let range = AddressRange::new(range.bounds(), 8 * size as u32);
                self.write_ends(offset, size, range.low, range.high);
                self.fill(bytes, ByteState::OpenOffset(openness));
            }
            Cause::Ranged(openness, _) => self.write_ranged(offset, size, value, openness),
            Cause::Channel(range) if range.width as usize == 8 * size => {
                self.write_channel(offset, size, range);
            }
            Cause::Open(_) | Cause::Float(..) | Cause::Channel(_) => {
                self.set_states(bytes, ByteState::Open(uncertainty.openness()));
            }
        }
    }

    #[inline(always)]
    fn write_ends(&mut self, offset: usize, size: usize, low: u64, high: u64) {
        self.allocate_intervals();
        write_le(&mut self.low, offset, size, low);
        write_le(&mut self.high, offset, size, high);
    }

    /// Makes every bit uncertain, so that a later store over any byte is seen to end the range.
    #[inline(never)]
    fn write_ranged(&mut self, offset: usize, size: usize, value: Tracked, openness: Openness) {
        let bounds = value.bounds(8 * size as u32);
        self.write_ends(offset, size, bounds.low as u64, bounds.high as u64);
        for byte in 0..size {
            self.bits[offset + byte] = u8::MAX;
            self.states[offset + byte] =
                ByteState::Ranged(openness, position_in_integer(byte, size)).pack();
        }
    }

    #[inline(never)]
    fn write_channel(&mut self, offset: usize, size: usize, range: ChannelRange) {
        self.write_ends(offset, size, range.low as u64, range.high as u64);
        for byte in 0..size {
            self.states[offset + byte] = ByteState::Channel {
                starts_negative: range.low < 0,
                position: position_in_integer(byte, size),
            }
            .pack();
        }
    }

    /// The shadow of some bytes that `writer` copies, to be [`paste`](Self::paste)d at their
    /// target. `address` is that of the first byte.
    pub fn copy(&self, bytes: Range<usize>, address: u64, writer: Writer) -> Self {
        if self.is_unused() || self.bits[bytes.clone()].iter().all(|&bits| bits == 0) {
            return Self::default();
        }

        let part_of = |whole: &[u8]| whole.get(bytes.clone()).unwrap_or_default().to_vec();
        let mut copy = Self {
            bits: part_of(&self.bits),
            states: self.states[bytes.clone()].to_vec(),
            low: part_of(&self.low),
            high: part_of(&self.high),
            sums: self.sums.get(bytes.clone()).unwrap_or_default().to_vec(),
            undefined_stores: FxHashMap::default(),
        };
        for (position, offset) in bytes.enumerate() {
            if self.bits[offset] == 0 {
                continue;
            }
            let cause = self.cause_of_byte(offset, writer.site, address + position as u64);
            if let Cause::Undefined(origin) = cause {
                copy.states[position] = ByteState::Undefined.pack();
                copy.remember_store(position, UndefinedStore { origin, writer });
            }
        }
        copy
    }

    /// Overwrites the shadow of some bytes with a [`copy`](Self::copy).
    pub fn paste(&mut self, bytes: Range<usize>, copy: &Self, allocation_len: usize) {
        if copy.is_unused() {
            if let Some(bits) = self.bits.get_mut(bytes) {
                bits.fill(0);
            }
            return;
        }

        self.allocate(allocation_len);
        self.bits[bytes.clone()].copy_from_slice(&copy.bits);
        self.states[bytes.clone()].copy_from_slice(&copy.states);
        if !copy.low.is_empty() {
            self.allocate_intervals();
            self.low[bytes.clone()].copy_from_slice(&copy.low);
            self.high[bytes.clone()].copy_from_slice(&copy.high);
        }
        if !copy.sums.is_empty() {
            self.sums.resize(allocation_len, Sum::default());
            self.sums[bytes.clone()].copy_from_slice(&copy.sums);
        }
        for (position, &store) in &copy.undefined_stores {
            self.remember_store(bytes.start + position, store);
        }
    }
}

/// A number that differs for each byte of each size of integer.
fn position_in_integer(byte: usize, size: usize) -> u8 {
    (size + byte) as u8
}
