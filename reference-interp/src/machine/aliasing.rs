//! Checks that no byte is written, and is also reached in a way that a promise rules out.
//!
//! A `restrict` parameter promises that, during its function's call, such a byte is reached either
//! only through pointers that are based on the parameter, or only through others. Constant memory
//! promises the same of constant pointers, for the whole launch.
//!
//! This needs a program that [tracks provenance](crate::lower::track_provenance). The *provenance*
//! of a pointer has one bit for each live `restrict` promise that it is based on.

use rustc_hash::FxHashMap;

use super::access::Location;
use super::mask::Active;
use super::{InterpResult, Machine, Memory, UndefinedBehaviour};
use crate::integer::read_le;
use crate::program::{Access, Program, ProvenanceStep, RestrictArgument, Slot, UNKNOWN_PROVENANCE};
use crate::race::AccessKind;
use crate::signature::AddressSpace;
use crate::spirv::Site;
use crate::uncertainty::Tracked;

/// Promises beyond this many at once have no bit, and are not checked.
const MAX_LIVE_PROMISES: usize = UNKNOWN_PROVENANCE.trailing_zeros() as usize;

const CHUNK_BYTES: usize = u64::BITS as usize;

/// An allocation's index, and an offset among the bytes of all its instances.
type Place = (usize, usize);

pub(super) struct AliasChecker {
    /// What to add to a slot's number to get that of its provenance.
    slot_offset: u32,
    /// The live `restrict` promises, outermost first. Each has the bit of its index.
    restricts: Vec<Promise>,
    constant_memory: Promise,
    stored_pointers: FxHashMap<Place, StoredPointer>,
}

#[derive(Default)]
struct Promise {
    /// The OpFunctionParameter, unless the promise is that of constant memory.
    parameter: Option<Site>,
    /// The allocations that the promise is about.
    allocations: Vec<usize>,
    /// The accesses so far, by allocation and chunk.
    chunks: FxHashMap<Place, Chunk>,
    /// Where pointers that are based on the parameter have been stored.
    stored_at: Vec<Place>,
}

/// One bit for each of some consecutive bytes.
#[derive(Default)]
struct Chunk {
    reached_as_promised: u64,
    reached_otherwise: u64,
    written: u64,
}

/// A pointer in memory. Its provenance holds only while the bytes are still `address`.
#[derive(Clone, Copy)]
struct StoredPointer {
    address: u64,
    provenance: u64,
}

impl Promise {
    /// Records an access. Returns whether the promise still holds.
    fn record(&mut self, location: Location, is_as_promised: bool, kind: AccessKind) -> bool {
        if !self.allocations.contains(&location.allocation) {
            return true;
        }

        let mut holds = true;
        let bytes = location.bytes();
        for number in bytes.start / CHUNK_BYTES..bytes.end.div_ceil(CHUNK_BYTES) {
            let first = bytes.start.saturating_sub(number * CHUNK_BYTES);
            let end = (bytes.end - number * CHUNK_BYTES).min(CHUNK_BYTES);
            let bits = (u64::MAX >> (CHUNK_BYTES - (end - first))) << first;

            let chunk = self
                .chunks
                .entry((location.allocation, number))
                .or_default();
            if is_as_promised {
                chunk.reached_as_promised |= bits;
            } else {
                chunk.reached_otherwise |= bits;
            }
            if kind.writes() {
                chunk.written |= bits;
            }
            holds &= chunk.reached_as_promised & chunk.reached_otherwise & chunk.written == 0;
        }
        holds
    }
}

impl AliasChecker {
    /// Gives `None` unless the program tracks provenance.
    pub fn new(program: &Program, memory: &Memory) -> Option<Self> {
        let slot_offset = program.provenance_offset?;

        let mut constant_memory = Promise::default();
        for (index, allocation) in memory.allocations.iter().enumerate() {
            if program.effects.reads_constant_memory
                && allocation.is_buffer()
                && allocation.writable
            {
                constant_memory.allocations.push(index);
            }
        }

        Some(Self {
            slot_offset,
            restricts: Vec::new(),
            constant_memory,
            stored_pointers: FxHashMap::default(),
        })
    }

    /// Whether some live promise is about this allocation.
    pub fn watches(&self, allocation: usize) -> bool {
        let mut promises = self.restricts.iter().chain([&self.constant_memory]);
        promises.any(|promise| promise.allocations.contains(&allocation))
    }

    fn provenance_slot(&self, slot: Slot) -> Slot {
        Slot(slot.0 + self.slot_offset)
    }

    /// The provenance of the pointer that lies at a place.
    fn load(&self, memory: &Memory, place: Place, size: usize) -> StoredPointer {
        let allocation = &memory.allocations[place.0];
        let address = read_le(&allocation.bytes, place.1, size);

        // A pointer that was not stored as one came from the host or from an earlier launch. In
        // private memory it must instead have been copied as an integer.
        let provenance = match self.stored_pointers.get(&place) {
            Some(stored) if stored.address == address => stored.provenance,
            _ if allocation.space == AddressSpace::Private => UNKNOWN_PROVENANCE,
            _ => 0,
        };
        StoredPointer {
            address,
            provenance,
        }
    }

    fn store(&mut self, place: Place, pointer: StoredPointer) {
        self.stored_pointers.insert(place, pointer);
        for (bit, promise) in self
            .restricts
            .iter_mut()
            .enumerate()
            .take(MAX_LIVE_PROMISES)
        {
            if pointer.provenance >> bit & 1 != 0 {
                promise.stored_at.push(place);
            }
        }
    }

    /// Ends the innermost promise. Returns the mask of the bits that are still in use.
    fn end_promise(&mut self) -> u64 {
        let ended = self.restricts.pop().unwrap_or_default();
        if self.restricts.len() >= MAX_LIVE_PROMISES {
            return u64::MAX;
        }

        let live_bits = !(1 << self.restricts.len());
        for place in ended.stored_at {
            if let Some(pointer) = self.stored_pointers.get_mut(&place) {
                pointer.provenance &= live_bits;
            }
        }
        live_bits
    }
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(super) fn track_provenance(&mut self, step: &ProvenanceStep, active: &Active) {
        let Some(mut checker) = self.alias_checker.take() else {
            return;
        };

        match step {
            ProvenanceStep::BeginLaunch(arguments) => {
                // The promises of a kernel's own parameters last from one batch to the next.
                for (bit, argument) in arguments.iter().enumerate() {
                    if bit == checker.restricts.len() {
                        checker.restricts.push(Promise::default());
                    }
                    self.make_promise(&mut checker, bit, argument, active);
                }
            }
            ProvenanceStep::BeginCall(arguments) => {
                for argument in arguments {
                    let bit = checker.restricts.len();
                    checker.restricts.push(Promise::default());
                    self.make_promise(&mut checker, bit, argument, active);
                }
            }
            ProvenanceStep::EndCall { promises, results } => {
                let mut live_bits = u64::MAX;
                for _ in 0..*promises {
                    live_bits &= checker.end_promise();
                }
                for &slot in results {
                    for lane in active.lanes() {
                        let provenance = self.registers.get(slot, lane) & live_bits;
                        self.registers.set(slot, lane, Tracked::certain(provenance));
                    }
                }
            }
            ProvenanceStep::Load { to, access } => {
                self.load_provenance(&checker, *to, access, active)
            }
            ProvenanceStep::Store { value, access } => {
                self.store_provenance(&mut checker, *value, access, active);
            }
        }
        self.alias_checker = Some(checker);
    }

    /// Fills in the promise with this bit, and adds the bit to the argument's provenance.
    fn make_promise(
        &mut self,
        checker: &mut AliasChecker,
        bit: usize,
        argument: &RestrictArgument,
        active: &Active,
    ) {
        let given = checker.provenance_slot(argument.pointer);
        self.registers.overwrite(argument.provenance, given, active);
        if bit >= MAX_LIVE_PROMISES {
            return;
        }

        let promise = &mut checker.restricts[bit];
        promise.parameter = Some(argument.parameter);
        for lane in active.lanes() {
            let provenance = self.registers.get(given, lane) | 1 << bit;
            self.registers
                .set(argument.provenance, lane, Tracked::certain(provenance));

            if let Some(index) = self
                .memory
                .nearest(self.registers.get(argument.pointer, lane))
                && !promise.allocations.contains(&index)
            {
                promise.allocations.push(index);
            }
        }
    }

    fn load_provenance(
        &mut self,
        checker: &AliasChecker,
        to: Slot,
        access: &Access,
        active: &Active,
    ) {
        let slot = checker.provenance_slot(to);
        for lane in active.lanes() {
            if let Some(location) = self.peek_location(access, lane) {
                let place = (location.allocation, location.offset);
                let pointer = checker.load(self.memory, place, location.size);
                self.registers
                    .set(slot, lane, Tracked::certain(pointer.provenance));
            }
        }
    }

    fn store_provenance(
        &self,
        checker: &mut AliasChecker,
        value: Slot,
        access: &Access,
        active: &Active,
    ) {
        let slot = checker.provenance_slot(value);
        for lane in active.lanes() {
            if let Some(location) = self.peek_location(access, lane) {
                let pointer = StoredPointer {
                    address: self.registers.get(value, lane),
                    provenance: self.registers.get(slot, lane),
                };
                checker.store((location.allocation, location.offset), pointer);
            }
        }
    }

    /// Gives the pointers in the target of a copy the provenance of those in its source.
    pub(super) fn copy_provenance(&mut self, source: Location, target: Location) {
        let Some(checker) = &mut self.alias_checker else {
            return;
        };

        let size = self.task.program.pointer_bits as usize / 8;
        for word in 0..source.size / size {
            let from = (source.allocation, source.offset + word * size);
            let pointer = checker.load(self.memory, from, size);
            if self.memory.nearest(pointer.address).is_some() {
                checker.store((target.allocation, target.offset + word * size), pointer);
            }
        }
    }

    /// Holds one lane's access to every live promise.
    #[inline(never)]
    pub(super) fn check_aliasing(
        &mut self,
        access: &Access,
        location: Location,
        kind: AccessKind,
        lane: usize,
    ) -> InterpResult {
        let Some(checker) = &mut self.alias_checker else {
            return Ok(());
        };
        let address = location.address;

        let is_constant = access.space == Some(AddressSpace::Constant);
        if !checker.constant_memory.record(location, is_constant, kind) {
            return Err(self.undefined(lane, UndefinedBehaviour::ConstantMemoryChanges { address }));
        }

        let provenance = self
            .registers
            .get(checker.provenance_slot(access.address), lane);
        if provenance & UNKNOWN_PROVENANCE != 0 {
            return Ok(());
        }
        for (bit, promise) in checker.restricts.iter_mut().enumerate() {
            if let Some(parameter) = promise.parameter
                && !promise.record(location, provenance >> bit & 1 != 0, kind)
            {
                let behaviour = UndefinedBehaviour::BrokenRestrict { address, parameter };
                return Err(self.undefined(lane, behaviour));
            }
        }
        Ok(())
    }
}
