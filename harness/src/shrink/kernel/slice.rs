//! Slicing, the biggest cut: keep only what leads to the earliest value that the device gets wrong.
//!
//! One instrumented build stores many of the kernel's values, each in a slot of its own, and so
//! shows which of them are wrong. The earliest of those then becomes the kernel's only output, and
//! the clean-up removes all the code that does not lead to it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rspirv::spirv::{Capability, StorageClass};

use super::cleanup::Cleanup;
use super::draft::Draft;
use super::edit::Edit;
use super::reducer::Reducer;
use crate::case::{Arg, Case};
use crate::ir::{
    Id, Instruction, InstructionExt, Location, Op, Scalar, Shape, Types, refs, statement,
};
use crate::oracle::Mismatch;
use crate::verdict::Verdict;

/// The instrumented build stores at most this many values, and then at most the second number. Many
/// stores make a build slow, and can change the machine code enough to hide the bug.
const SAMPLE_SIZES: [usize; 2] = [128, 16];
/// In a kernel of up to this many values, each is tried as the only output.
const MAX_VALUES_TRIED: usize = 24;
/// How many of the first wrong buffers, or wrong values, are tried as the kernel's only output.
const MAX_OUTPUTS_TRIED: usize = 3;
/// The passes reduce a kernel with fewer values than this just as quickly.
const MIN_VALUES: usize = 12;
/// The most values that an instrumented build may store, over all work-items.
const MAX_STORED_VALUES: u64 = 1 << 20;

/// A scalar or a vector that the entry point computes.
#[derive(Clone, Copy)]
struct Value {
    id: Id,
    shape: Shape,
}

/// What a sliced kernel does once it has stored its one output.
#[derive(Clone, Copy, PartialEq)]
enum AfterStore {
    Return,
    Continue,
}

/// The buffer in which an instrumented kernel stores the values of one shape.
struct ValueBuffer {
    parameter: Id,
    /// The index among the case's buffers.
    index: usize,
    slots_used: usize,
}

/// The elements in which an instrumented kernel stores one value, for all work-items.
struct Slot {
    value: Value,
    buffer: usize,
    elements: Range<usize>,
}

impl Slot {
    fn overlaps(&self, mismatch: &Mismatch) -> bool {
        if mismatch.buffer != self.buffer {
            return false;
        }
        // The indices are sorted.
        let indices = &mismatch.indices;
        let first = indices.partition_point(|&index| (index as usize) < self.elements.start);
        indices
            .get(first)
            .is_some_and(|&index| (index as usize) < self.elements.end)
    }
}

impl Reducer<'_, '_> {
    /// Keeps one wrong buffer, and removes at one go the stores that plainly go to the others.
    pub fn keep_one_output(&mut self) {
        self.search.start_pass("keep-one-output");
        let mismatches = &self.search.assessment().mismatches;
        let candidates = mismatches
            .iter()
            .take(MAX_OUTPUTS_TRIED)
            .filter_map(|mismatch| self.candidate(&self.draft.remove_other_stores(mismatch.buffer)))
            .collect();
        self.offer(candidates);
    }

    pub fn slice(&mut self) {
        let values = self.traced_values();
        let stored_values =
            values.len().min(SAMPLE_SIZES[0]) as u64 * self.draft.case.launch.items();
        if values.len() < MIN_VALUES
            || stored_values > MAX_STORED_VALUES
            || self.search.assessment().verdict != Verdict::Diverged
        {
            return;
        }

        self.search.start_pass("slice");
        for sample_size in SAMPLE_SIZES {
            let stride = values.len().div_ceil(sample_size);
            let sample: Vec<Value> = values.iter().copied().step_by(stride).collect();
            let wrong = self.wrong_values(&sample).unwrap_or_default();

            let mut candidates = Vec::new();
            for value in wrong.into_iter().take(MAX_OUTPUTS_TRIED) {
                for after_store in [AfterStore::Return, AfterStore::Continue] {
                    if let Some(candidate) = self.slice_candidate(value, after_store) {
                        candidates.push(candidate);
                    }
                }
            }
            if self.offer(candidates).is_some() {
                return;
            }
        }
    }

    /// Tries each value of a small kernel as its only output, as it is and widened with its sign.
    /// An operation that only makes a wrong value visible, such as a maximum, then gives way.
    pub fn store_each_value(&mut self) {
        let values = self.traced_values();
        if values.len() > MAX_VALUES_TRIED {
            return;
        }
        self.search.start_pass("store-each-value");
        let mut candidates = Vec::new();
        for value in values {
            candidates.extend(self.slice_candidate(value, AfterStore::Continue));
            let mut draft = self.draft.clone();
            if let Some(widened) = draft.widen(value)
                && draft
                    .make_only_output(widened, AfterStore::Continue)
                    .is_some()
            {
                candidates.extend(self.finish_candidate(draft));
            }
        }
        candidates.retain(|candidate| self.search.is_worth_building(candidate));
        self.offer(candidates);
    }

    /// Returns the entry point's values that a buffer can hold, in the order in which they were
    /// computed.
    fn traced_values(&self) -> Vec<Value> {
        let types = Types::of(&self.draft.ir);
        let blocks = &self.draft.entry_function().blocks;
        let shapes: HashMap<Id, Shape> = blocks
            .iter()
            .flat_map(|block| &block.body)
            .filter_map(|instruction| Some((instruction.id()?, types.result_shape(instruction)?)))
            .collect();

        let mut values = Vec::new();
        for &id in &self.trace.order {
            if let Some(&shape) = shapes.get(&id)
                && shape.scalar.element().is_some()
            {
                values.push(Value { id, shape });
            }
        }
        values
    }

    /// Runs an instrumented kernel, and returns those of `values` that the device gets wrong.
    fn wrong_values(&mut self, values: &[Value]) -> Option<Vec<Value>> {
        let mut draft = self.draft.clone();
        let slots = draft.instrument(values)?;
        draft.clean_up(Cleanup::Repair);

        let assessment = self.search.probe(&draft.to_case()?)?;
        if assessment.verdict != Verdict::Diverged {
            return None;
        }
        let mismatches = &assessment.mismatches;
        let wrong_slots = slots
            .iter()
            .filter(|slot| mismatches.iter().any(|mismatch| slot.overlaps(mismatch)));
        Some(wrong_slots.map(|slot| slot.value).collect())
    }

    fn slice_candidate(&self, value: Value, after_store: AfterStore) -> Option<Case> {
        let mut draft = self.draft.clone();
        draft.make_only_output(value, after_store)?;
        self.finish_candidate(draft)
    }
}

impl Draft {
    /// Lists the edits that remove the entry point's stores to buffers other than `kept`.
    fn remove_other_stores(&self, kept: usize) -> Vec<Edit> {
        let types = Types::of(&self.ir);
        let entry = self.entry_index();
        let mut edits = Vec::new();
        for (location, instruction) in self.ir.located_instructions() {
            if location.function == entry
                && let Some(address) = store_address(instruction)
                && let Some(buffer) = self.buffer_behind(address, &types)
                && buffer != kept
            {
                edits.push(Edit::Remove(location));
            }
        }
        edits
    }

    /// Returns the index of the buffer that an address points into, if following first operands
    /// leads to its parameter without passing a phi.
    fn buffer_behind(&self, address: Id, types: &Types) -> Option<usize> {
        let mut root = types.definition(address)?;
        while root.op() != Op::Phi
            && let Some(base) = root.id_at(0).and_then(|base| types.definition(base))
        {
            root = base;
        }
        let position = self.entry_function().parameter_position(root.id()?)?;
        match self.case.args[position].value {
            Arg::Buffer { index, .. } => Some(index),
            _ => None,
        }
    }

    /// Stores each value in a slot of its own, with one new buffer for each shape.
    fn instrument(&mut self, values: &[Value]) -> Option<Vec<Slot>> {
        let items = self.case.launch.items() as usize;
        let mut buffers: HashMap<Shape, ValueBuffer> = HashMap::new();
        let mut slots = Vec::new();
        for &value in values {
            let shape = value.shape;
            let buffer = match buffers.entry(shape) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let slot_count = values.iter().filter(|other| other.shape == shape).count();
                    let index = self.case.buffers.len();
                    entry.insert(ValueBuffer {
                        parameter: self.add_buffer("value", shape, slot_count, &[0])?,
                        index,
                        slots_used: 0,
                    })
                }
            };
            self.store_when_computed(value, buffer.parameter, Some(buffer.slots_used))?;

            let slot_len = items * shape.stored_lanes() as usize;
            let start = buffer.slots_used * slot_len;
            slots.push(Slot {
                value,
                buffer: buffer.index,
                elements: start..start + slot_len,
            });
            buffer.slots_used += 1;
        }
        Some(slots)
    }

    /// Replaces the entry point's stores to global memory by one store of `value`.
    fn make_only_output(&mut self, value: Value, after_store: AfterStore) -> Option<()> {
        self.remove_global_stores();

        let store = self.add_output(value.id, value.shape)?;
        if after_store == AfterStore::Return {
            let body = &mut self.ir.block_at_mut(store).body;
            body.truncate(store.index + 1);
            body.push(statement(Op::Return, Vec::new()));
        }
        Some(())
    }

    /// Stores a value of the entry point in a new buffer, and returns the location of the store.
    pub fn add_output(&mut self, id: Id, shape: Shape) -> Option<Location> {
        let buffer = self.add_buffer("result", shape, 1, &[0])?;
        // A lone work-item needs no address arithmetic.
        let slot = (self.case.launch.items() > 1).then_some(0);
        self.store_when_computed(Value { id, shape }, buffer, slot)
    }

    /// Extends an integer with its sign, as soon as it is computed.
    fn widen(&mut self, value: Value) -> Option<Value> {
        let bits = match value.shape.scalar {
            Scalar::Int(8 | 16) => 32,
            Scalar::Int(32) => 64,
            _ => return None,
        };
        self.ir.require(Capability::Int64);
        let shape = Scalar::Int(bits).with_lanes(value.shape.lanes);
        let ty = self.ir.shape_type(shape);
        let mut code = Vec::new();
        let id = self.append(&mut code, Op::SConvert, ty, &[value.id]);
        self.insert_after(value.id, code)?;
        Some(Value { id, shape })
    }

    fn remove_global_stores(&mut self) {
        let types = Types::of(&self.ir);
        let is_global_store = |instruction: &Instruction| {
            let pointer = store_address(instruction).and_then(|address| types.pointer_of(address));
            pointer.is_some_and(|pointer| pointer.class == StorageClass::CrossWorkgroup)
        };

        let mut blocks = self.entry_function().blocks.clone();
        for block in &mut blocks {
            block
                .body
                .retain(|instruction| !is_global_store(instruction));
        }
        let entry = self.entry_index();
        self.ir.functions[entry].blocks = blocks;
    }

    /// Stores a value as soon as it is computed, and returns the location of the store.
    ///
    /// The value goes to the work-item's own element of `slot`, or with no slot to the start of the
    /// buffer.
    fn store_when_computed(
        &mut self,
        value: Value,
        buffer: Id,
        slot: Option<usize>,
    ) -> Option<Location> {
        let mut code = Vec::new();
        let address = match slot {
            Some(slot) => self.work_item_address(&mut code, buffer, value.shape, slot),
            None => buffer,
        };
        code.push(statement(Op::Store, refs([address, value.id])));
        self.insert_after(value.id, code)
    }

    /// Puts code behind a value of the entry point, and returns the location of its last
    /// instruction.
    fn insert_after(&mut self, value: Id, code: Vec<Instruction>) -> Option<Location> {
        let definition = self.ir.locate_in(self.entry_index(), value)?;
        let block = self.ir.block_at_mut(definition);
        let start = block.preamble_len().max(definition.index + 1);
        let index = start + code.len() - 1;
        block.body.splice(start..start, code);
        Some(Location {
            index,
            ..definition
        })
    }
}

/// Returns the address that an instruction stores to, if it is a store.
fn store_address(instruction: &Instruction) -> Option<Id> {
    match instruction.op() {
        Op::Store => instruction.id_at(0),
        _ => None,
    }
}
