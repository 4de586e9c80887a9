//! The biggest cut: keep only what leads to the earliest value that the device gets wrong.
//!
//! One build stores many of the kernel's values, each in a slot of its own, and so shows which are wrong.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rspirv::spirv::StorageClass;

use super::draft::Draft;
use super::edit::{Edit, Spot};
use super::{Cleanup, Reducer};
use crate::case::Arg;
use crate::ir::{Id, InstructionExt, Op, Shape, Types, refs, statement};
use crate::verdict::Verdict;

/// More stores can change the code enough to hide the fault, so fewer are tried next.
const STRIDES: [usize; 2] = [1, 7];
/// How many of the earliest wrong values are tried as the kernel's only output.
const TRIES: usize = 3;
/// A smaller kernel goes as quickly by other means.
const WORTHWHILE: usize = 12;
const MAX_STORED: u64 = 1 << 20;

impl Reducer<'_, '_> {
    /// Drops at one go the stores that plainly go to other buffers than one that is wrong.
    pub(super) fn keep_one_output(&mut self) {
        let (types, function) = (Types::of(&self.draft.ir), self.draft.entry_index());
        let buffer_of = |address: Id| {
            let bases = std::iter::successors(types.definition(address), |it| {
                types.definition(it.id_at(0)).filter(|_| it.op() != Op::Phi)
            });
            let root = bases.last()?.id();
            let position = self
                .draft
                .entry_function()
                .parameters
                .iter()
                .position(|parameter| parameter.id() == root)?;
            if let Arg::Buffer { index, .. } = self.draft.case.args[position].value {
                Some(index)
            } else {
                None
            }
        };
        let without_others = |kept: usize| {
            let blocks = self.draft.entry_function().blocks.iter().enumerate();
            let code = blocks.flat_map(|(block, found)| {
                found.body.iter().enumerate().map(move |(index, it)| {
                    (
                        Spot {
                            function,
                            block,
                            index,
                        },
                        it,
                    )
                })
            });
            let others = code.filter(|(_, it)| {
                it.op() == Op::Store && buffer_of(it.id_at(0)).is_some_and(|buffer| buffer != kept)
            });
            self.candidate(
                &others
                    .map(|(spot, _)| Edit::Remove(spot))
                    .collect::<Vec<_>>(),
            )
        };
        let candidates = self
            .search
            .assessment()
            .mismatches
            .iter()
            .take(TRIES)
            .filter_map(|mismatch| without_others(mismatch.buffer));
        self.offer(candidates.collect());
    }

    pub(super) fn slice(&mut self) {
        let types = Types::of(&self.draft.ir);
        let code = self
            .draft
            .entry_function()
            .blocks
            .iter()
            .flat_map(|block| &block.body);
        let shapes: HashMap<Id, Shape> = code
            .filter_map(|found| Some((found.id(), types.shape(found.ty())?)))
            .collect();
        let values = self
            .trace
            .order
            .iter()
            .filter_map(|id| Some((*id, *shapes.get(id)?)));
        let values: Vec<_> = values
            .filter(|(_, shape)| shape.scalar.element().is_some())
            .collect();
        let is_small = values.len() < WORTHWHILE
            || values.len() as u64 * self.draft.case.launch.items() > MAX_STORED;
        if is_small || self.search.assessment().verdict != Verdict::Diverged {
            return;
        }
        for stride in STRIDES {
            let stored: Vec<_> = values.iter().copied().step_by(stride).collect();
            let wrong = self.wrong_among(&stored).unwrap_or_default();
            let cuts = wrong
                .into_iter()
                .take(TRIES)
                .flat_map(|value| [(value, true), (value, false)]);
            let candidates = cuts.filter_map(|(value, then_ends)| {
                let mut draft = self.draft.clone();
                draft.keep_only(value, then_ends)?;
                draft.tidy(self.cleanup);
                (draft.weight() < self.draft.weight()).then(|| draft.to_case())?
            });
            if self.offer(candidates.collect()).is_some() {
                return;
            }
        }
    }

    /// Those of the values that the device gets wrong, in their order.
    fn wrong_among(&mut self, values: &[(Id, Shape)]) -> Option<Vec<(Id, Shape)>> {
        let (mut draft, items) = (self.draft.clone(), self.draft.case.launch.items() as usize);
        // For each shape: its parameter, its buffer's index, and the slots that are taken.
        let mut buffers: HashMap<Shape, (Id, usize, usize)> = HashMap::new();
        let mut slots = Vec::new();
        for &(id, shape) in values {
            if let Entry::Vacant(vacant) = buffers.entry(shape) {
                let count = values.iter().filter(|(_, other)| *other == shape).count();
                let index = draft.case.buffers.len();
                vacant.insert((draft.add_buffer("value", shape, count, &[0])?, index, 0));
            }
            let (parameter, buffer, taken) = buffers.get_mut(&shape)?;
            draft.store_after(id, shape, *parameter, Some(*taken))?;
            let len = items * shape.lanes.next_power_of_two() as usize;
            slots.push((*buffer, *taken * len..(*taken + 1) * len));
            *taken += 1;
        }
        draft.tidy(Cleanup::Repair);
        let assessment = self
            .search
            .ask(&draft.to_case()?)
            .filter(|assessment| assessment.verdict == Verdict::Diverged)?;
        let is_wrong = |(buffer, slot): &(usize, std::ops::Range<usize>)| {
            let mismatches = assessment
                .mismatches
                .iter()
                .filter(|mismatch| mismatch.buffer == *buffer);
            mismatches.map(|found| &found.indices).any(|indices| {
                indices
                    .get(indices.partition_point(|&index| (index as usize) < slot.start))
                    .is_some_and(|&index| (index as usize) < slot.end)
            })
        };
        Some(
            values
                .iter()
                .zip(&slots)
                .filter(|(_, slot)| is_wrong(slot))
                .map(|(value, _)| *value)
                .collect(),
        )
    }
}

impl Draft {
    /// Makes one value the kernel's only output.
    fn keep_only(&mut self, (id, shape): (Id, Shape), then_ends: bool) -> Option<()> {
        let (types, entry) = (Types::of(&self.ir), self.entry_index());
        let is_global = |address| {
            matches!(
                types.pointer(types.of_value(address)),
                Some((StorageClass::CrossWorkgroup, _))
            )
        };
        let mut blocks = self.entry_function().blocks.clone();
        blocks.iter_mut().for_each(|block| {
            block
                .body
                .retain(|found| found.op() != Op::Store || !is_global(found.id_at(0)))
        });
        self.ir.functions[entry].blocks = blocks;
        let buffer = self.add_buffer("result", shape, 1, &[0])?;
        let (block, end) = self.store_after(
            id,
            shape,
            buffer,
            (self.case.launch.items() > 1).then_some(0),
        )?;
        if then_ends {
            self.ir.functions[entry].blocks[block]
                .body
                .splice(end.., [statement(Op::Return, Vec::new())]);
        }
        Some(())
    }

    /// Stores a value as soon as it is computed: in a work-item's own place in a slot, or else at the buffer's start.
    /// Returns the block, and the index behind the store.
    fn store_after(
        &mut self,
        id: Id,
        shape: Shape,
        buffer: Id,
        slot: Option<usize>,
    ) -> Option<(usize, usize)> {
        let mut code = slot
            .map(|slot| self.own_place(buffer, shape, slot))
            .unwrap_or_default();
        code.push(statement(
            Op::Store,
            refs([code.last().map_or(buffer, InstructionExt::id), id]),
        ));
        let entry = self.entry_index();
        self.ir.functions[entry]
            .blocks
            .iter_mut()
            .enumerate()
            .find_map(|(number, block)| {
                let at = block.preamble().max(
                    1 + block
                        .body
                        .iter()
                        .position(|instruction| instruction.id() == id)?,
                );
                block.body.splice(at..at, code.iter().cloned());
                Some((number, at + code.len()))
            })
    }
}
