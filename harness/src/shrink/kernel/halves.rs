//! Cuts a large kernel down by halves, in as many steps as its length has bits.
//!
//! The kernel is [straightened](super::straighten) first. A candidate is then a range of its
//! operations, with their nearest sources. The values that those take from elsewhere become inputs
//! that hold what the reference saw, and the values that the rest of the kernel uses become
//! outputs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use rspirv::spirv::StorageClass;

use super::cleanup::Cleanup;
use super::draft::Draft;
use super::edit::{Edit, Replacement, ValueSource};
use super::reducer::Reducer;
use super::straighten::{Straight, straighten};
use crate::ir::{Id, Instruction, InstructionExt, Op, Shape, Types};

/// The passes reduce a straight kernel with fewer operations than this just as quickly.
const MIN_OPERATIONS: usize = 4;
/// How many steps back the sources of a range are kept. The second is tried if the first loses the
/// bug, which happens where that needs operations from both halves.
const SOURCE_DEPTHS: [usize; 2] = [2, 6];
/// With this many inputs and outputs, the arguments stay within what every device takes.
const MAX_PARAMETERS: usize = 100;
/// A range whose halves have too many inputs and outputs is cut into at most this many parts.
const MAX_PARTS: usize = 64;

impl Reducer<'_, '_> {
    pub fn bisect(&mut self) {
        let Some(straight) = straighten(&self.draft, &self.trace) else {
            return;
        };
        let cutter = Cutter::new(&straight);
        let mut range = 0..cutter.operations.len();
        if range.len() >= MIN_OPERATIONS {
            self.search.start_pass("bisect");
            while let Some(part) = self.failing_part(&cutter, &range) {
                range = part;
            }
        }

        // The bug may need memory or other work-items, and still no branch.
        if range.len() == cutter.operations.len() {
            self.search.start_pass("straighten");
            self.offer(
                self.finish_candidate(straight.draft.clone())
                    .into_iter()
                    .collect(),
            );
        }
    }

    fn failing_part(&mut self, cutter: &Cutter, range: &Range<usize>) -> Option<Range<usize>> {
        for depth in SOURCE_DEPTHS {
            if range.len() < 2 || self.search.is_over() {
                return None;
            }
            let parts = cutter.split(range, depth);
            for batch in parts.chunks(self.search.batch_size()) {
                let drafts = batch.iter().map(|part| cutter.cut(part, depth));
                if let Some(index) = self.first_failing(drafts.collect()) {
                    return Some(batch[index].clone());
                }
            }
        }
        None
    }
}

/// A straight kernel, and what is needed to cut ranges out of it.
struct Cutter<'a> {
    straight: &'a Straight,
    types: Types<'a>,
    code: &'a [Instruction],
    /// The index in `code` of each value.
    positions: HashMap<Id, usize>,
    /// The indices of the instructions that compute a value which a buffer can hold.
    operations: Vec<usize>,
    /// The values that may differ from work-item to work-item.
    varying: HashSet<Id>,
}

/// What a range of operations becomes. Each is a set of indices into the code.
struct Cut {
    kept: BTreeSet<usize>,
    inputs: BTreeSet<usize>,
    outputs: BTreeSet<usize>,
}

impl<'a> Cutter<'a> {
    fn new(straight: &'a Straight) -> Self {
        let code = &straight.draft.entry_function().blocks[0].body;
        let mut cutter = Self {
            straight,
            types: Types::of(&straight.draft.ir),
            code,
            positions: HashMap::new(),
            operations: Vec::new(),
            varying: HashSet::new(),
        };
        for (index, instruction) in code.iter().enumerate() {
            let Some(id) = instruction.id() else { continue };
            cutter.positions.insert(id, index);
            if cutter.may_vary(instruction) {
                cutter.varying.insert(id);
            }
            if cutter.stored_shape(instruction).is_some() && !cutter.is_input(instruction) {
                cutter.operations.push(index);
            }
        }
        cutter
    }

    fn stored_shape(&self, instruction: &Instruction) -> Option<Shape> {
        let shape = self.types.result_shape(instruction)?;
        shape.scalar.element().map(|_| shape)
    }

    /// Whether a value comes from memory, or from a phi, so that it cannot be computed again.
    fn is_input(&self, instruction: &Instruction) -> bool {
        let mut pointers = instruction.ids().filter_map(|id| self.types.pointer_of(id));
        let reads_memory = pointers.any(|pointer| pointer.class != StorageClass::Input);
        reads_memory || matches!(instruction.op(), Op::CopyObject | Op::FunctionCall)
    }

    fn may_vary(&self, instruction: &Instruction) -> bool {
        let is_own = |id| {
            let class = self.types.pointer_of(id).map(|pointer| pointer.class);
            matches!(class, Some(StorageClass::Input | StorageClass::Function))
        };
        instruction.is_atomic()
            || instruction
                .ids()
                .any(|id| self.varying.contains(&id) || is_own(id))
    }

    /// Cuts a range in two, or into as many more parts as it takes for each to fit a kernel.
    fn split(&self, range: &Range<usize>, depth: usize) -> Vec<Range<usize>> {
        let fits = |part: &Range<usize>| {
            let cut = self.plan(part, depth);
            cut.inputs.len() + cut.outputs.len() <= MAX_PARAMETERS
        };
        let mut count = 2;
        while count <= MAX_PARTS {
            let len = range.len().div_ceil(count);
            let starts = range.clone().step_by(len);
            let parts = Vec::from_iter(starts.map(|start| start..range.end.min(start + len)));
            if parts.iter().all(fits) {
                return parts;
            }
            count *= 2;
        }
        Vec::new()
    }

    fn plan(&self, range: &Range<usize>, depth: usize) -> Cut {
        let in_range = &self.operations[range.clone()];
        let mut kept = BTreeSet::from_iter(in_range.iter().copied());
        let mut inputs = BTreeSet::new();
        let mut latest = in_range.to_vec();
        let mut steps = 0;
        while !latest.is_empty() {
            steps += 1;
            let sources = Vec::from_iter(latest.drain(..).flat_map(|index| self.sources_of(index)));
            for index in sources {
                let instruction = &self.code[index];
                let is_cut_off = steps > depth || self.is_input(instruction);
                if is_cut_off && !kept.contains(&index) && self.replacement(index).is_some() {
                    inputs.insert(index);
                } else if kept.insert(index) {
                    latest.push(index);
                }
            }
        }

        let others = (0..self.code.len()).filter(|index| !kept.contains(index));
        let used_elsewhere: HashSet<usize> = others.flat_map(|it| self.sources_of(it)).collect();
        let used_here: HashSet<usize> = kept.iter().flat_map(|&it| self.sources_of(it)).collect();
        let is_output =
            |index: &usize| used_elsewhere.contains(index) || !used_here.contains(index);
        let outputs = in_range.iter().copied().filter(is_output).collect();
        Cut {
            kept,
            inputs,
            outputs,
        }
    }

    fn sources_of(&self, index: usize) -> impl Iterator<Item = usize> {
        self.code[index]
            .ids()
            .filter_map(|id| self.positions.get(&id).copied())
    }

    /// Returns `None` for a value that no argument and no buffer can supply.
    fn replacement(&self, index: usize) -> Option<Replacement> {
        let instruction = &self.code[index];
        let id = instruction.id()?;
        let shape = self.stored_shape(instruction)?;
        let is_loaded = self.varying.contains(&id) || shape.is_vector();
        Some(Replacement {
            id,
            shape,
            lanes: self.straight.values.get(&id)?.clone(),
            source: if is_loaded {
                ValueSource::Buffer
            } else {
                ValueSource::Argument
            },
        })
    }

    fn cut(&self, range: &Range<usize>, depth: usize) -> Option<Draft> {
        let Cut {
            kept,
            inputs,
            outputs,
        } = self.plan(range, depth);
        let mut draft = self.straight.draft.clone();
        let entry = draft.entry_index();
        let indices = kept.union(&inputs).copied().chain([self.code.len() - 1]);
        draft.ir.functions[entry].blocks[0].body =
            indices.map(|it| self.code[it].clone()).collect();

        for &index in &outputs {
            let instruction = &self.code[index];
            draft.add_output(instruction.id()?, self.stored_shape(instruction)?)?;
        }
        let replacements = inputs.iter().filter_map(|&index| self.replacement(index));
        draft.apply(&Vec::from_iter(replacements.map(Edit::Replace)));
        draft.clean_up(Cleanup::DeadParameters);
        Some(draft)
    }
}
