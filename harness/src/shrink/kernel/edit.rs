//! The changes that can be made to a kernel, any number of one kind at a time.

use std::collections::HashMap;
use std::ops::Range;

use super::draft::Draft;
use crate::ir::{Id, Instruction, InstructionExt, Op, Shape, refs, statement};

/// The place of an instruction.
#[derive(Clone, Copy)]
pub struct Spot {
    pub function: usize,
    pub block: usize,
    pub index: usize,
}

/// Where a value comes from once its instruction has gone. Each is harder for a compiler to see through than the last.
#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    Constant,
    Argument,
    /// A buffer, at the work-item's own place, so that the compiler cannot take it for the same in all.
    Input,
}

pub enum Edit {
    Remove(Spot),
    /// Uses of the first become uses of the second.
    Forward(Id, Id),
    Fix {
        id: Id,
        shape: Shape,
        lanes: Vec<u64>,
        supply: Supply,
    },
    /// In place of the terminator: a branch to this block, or else a return.
    Jump(Spot, Option<Id>),
    /// By the call's result.
    Inline(Id),
    DropParameter(Id),
    /// Vectors of this length keep only these lanes.
    Narrow(u32, Range<u32>),
}

impl Draft {
    pub fn apply(&mut self, edits: &[Edit]) {
        let (mut replacements, mut inputs) = (HashMap::new(), Vec::new());
        for edit in edits {
            match *edit {
                Edit::Remove(spot) => *self.at(spot) = statement(Op::Nop, Vec::new()),
                Edit::Jump(spot, Some(target)) => {
                    *self.at(spot) = statement(Op::Branch, refs([target]))
                }
                Edit::Jump(spot, None) => *self.at(spot) = statement(Op::Return, Vec::new()),
                Edit::Forward(from, to) => drop(replacements.insert(from, to)),
                Edit::Fix {
                    id,
                    shape,
                    ref lanes,
                    supply: Supply::Constant,
                } => {
                    replacements.insert(id, self.ir.constant(shape.scalar, lanes));
                }
                Edit::Fix {
                    id,
                    shape,
                    ref lanes,
                    supply,
                } => inputs.push((id, shape, lanes, supply)),
                Edit::Inline(call) => self.inline(call),
                Edit::DropParameter(id) => self.drop_parameter(id),
                Edit::Narrow(len, ref kept) => self.narrow(len, kept.clone()),
            }
        }

        // Only values that the rest still uses need an input.
        let fixed: HashMap<_, _> = inputs.iter().map(|&(id, ..)| (id, id)).collect();
        self.remove_definitions(&fixed);
        let live = self.live_ids();
        for (id, shape, lanes, supply) in inputs.into_iter().filter(|(id, ..)| live.contains(id)) {
            let new = if supply == Supply::Input {
                self.add_input(shape, lanes)
            } else {
                self.add_argument(shape, lanes)
            };
            replacements.extend(new.map(|new| (id, new)));
        }
        self.remove_definitions(&replacements);
        self.ir.substitute(&replacements);
    }

    fn at(&mut self, spot: Spot) -> &mut Instruction {
        &mut self.ir.functions[spot.function].blocks[spot.block].body[spot.index]
    }

    pub fn remove_definitions(&mut self, replaced: &HashMap<Id, Id>) {
        let blocks = self
            .ir
            .functions
            .iter_mut()
            .flat_map(|function| &mut function.blocks);
        blocks.for_each(|block| {
            block
                .body
                .retain(|instruction| !replaced.contains_key(&instruction.id()))
        });
    }

    fn add_input(&mut self, shape: Shape, lanes: &[u64]) -> Option<Id> {
        let buffer = self.add_buffer("input", shape, 1, lanes)?;
        let (mut code, ty, entry) = (
            self.own_place(buffer, shape, 0),
            self.ir.ty(shape),
            self.entry_index(),
        );
        code.push(self.ir.value(Op::Load, ty, refs([code.last()?.id()])));
        let (id, first) = (code.last()?.id(), &mut self.ir.functions[entry].blocks[0]);
        let at = first.preamble();
        first.body.splice(at..at, code);
        Some(id)
    }
}
