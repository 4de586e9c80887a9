//! The changes that a pass can ask for, and applying a list of them to a draft.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::draft::Draft;
use crate::ir::{Id, Instruction, InstructionExt, Location, Op, Shape, refs, statement};

/// One change to a kernel. Edits that are applied together must be of one kind, since some kinds
/// move the instructions that a [`Location`] refers to.
pub enum Edit {
    /// Removes an instruction.
    Remove(Location),
    /// Puts another instruction in the place of one.
    Overwrite(Location, Instruction),
    /// Removes the value `from`, and makes its uses into uses of `to`.
    Forward {
        from: Id,
        to: Id,
    },
    /// Removes a value, and supplies known bits in its place.
    Replace(Replacement),
    /// Replaces a terminator by an unconditional branch.
    Jump {
        location: Location,
        target: Id,
    },
    /// Replaces a terminator by a return.
    Return(Location),
    /// Inlines the call that has this result.
    Inline(Id),
    RemoveParameter(Id),
    /// Keeps only some lanes of every vector of length `len`.
    Narrow {
        len: u32,
        kept: Range<u32>,
    },
}

/// A value, and the bits that take its place.
pub struct Replacement {
    pub id: Id,
    pub shape: Shape,
    pub lanes: Vec<u64>,
    pub source: ValueSource,
}

/// Where a replaced value comes from. Each is harder for a compiler to see through than the last.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueSource {
    Constant,
    Argument,
    /// The work-item's own element of a buffer, so that the compiler cannot assume it is uniform.
    Buffer,
}

impl Draft {
    pub fn apply(&mut self, edits: &[Edit]) {
        let mut substitutions = HashMap::new();
        let mut inputs = Vec::new();
        for edit in edits {
            match *edit {
                // An `OpNop` keeps the other locations valid until the clean-up.
                Edit::Remove(location) => self.overwrite(location, statement(Op::Nop, Vec::new())),
                Edit::Overwrite(location, ref new) => self.overwrite(location, new.clone()),
                Edit::Jump { location, target } => {
                    self.overwrite(location, statement(Op::Branch, refs([target])));
                }
                Edit::Return(location) => {
                    self.overwrite(location, statement(Op::Return, Vec::new()));
                }
                Edit::Forward { from, to } => {
                    substitutions.insert(from, to);
                }
                Edit::Replace(ref value) if value.source == ValueSource::Constant => {
                    let constant = self.ir.constant(value.shape.scalar, &value.lanes);
                    substitutions.insert(value.id, constant);
                }
                Edit::Replace(ref value) => inputs.push(value),
                Edit::Inline(call) => self.inline(call),
                Edit::RemoveParameter(id) => self.remove_parameter(id),
                Edit::Narrow { len, ref kept } => self.narrow(len, kept.clone()),
            }
        }

        substitutions.extend(self.add_inputs(&inputs));
        self.ir.remove_replaced_values(&substitutions);
        self.ir.substitute(&substitutions);
    }

    fn overwrite(&mut self, location: Location, instruction: Instruction) {
        self.ir.block_at_mut(location).body[location.index] = instruction;
    }

    /// Removes the values, and adds an argument or a buffer for each that the remaining code still
    /// uses. Returns the new id of each of those.
    fn add_inputs(&mut self, values: &[&Replacement]) -> HashMap<Id, Id> {
        let removed: HashSet<Id> = values.iter().map(|value| value.id).collect();
        self.ir.retain_in_blocks(|instruction| {
            instruction.id().is_none_or(|id| !removed.contains(&id))
        });

        let live = self.live_ids();
        let mut inputs = HashMap::new();
        for value in values.iter().filter(|value| live.contains(&value.id)) {
            let input = if value.source == ValueSource::Buffer {
                self.add_loaded_input(value.shape, &value.lanes)
            } else {
                self.add_argument(value.shape, &value.lanes)
            };
            if let Some(input) = input {
                inputs.insert(value.id, input);
            }
        }
        inputs
    }

    /// Adds a buffer, and loads the work-item's own value from it at the start of the kernel.
    fn add_loaded_input(&mut self, shape: Shape, lanes: &[u64]) -> Option<Id> {
        let buffer = self.add_buffer("input", shape, 1, lanes)?;
        let mut code = Vec::new();
        let address = self.work_item_address(&mut code, buffer, shape, 0);
        let ty = self.ir.shape_type(shape);
        let value = self.append(&mut code, Op::Load, ty, &[address]);

        let entry = self.entry_index();
        let first_block = &mut self.ir.functions[entry].blocks[0];
        let start = first_block.preamble_len();
        first_block.body.splice(start..start, code);
        Some(value)
    }
}
