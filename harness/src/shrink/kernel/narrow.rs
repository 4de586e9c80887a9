//! Narrowing all the vectors of one length to a range of their lanes.
//!
//! The vector types change in place, and so does every instruction that names a lane. If one lane
//! is left, the types become their component types, and the instructions that build vectors or take
//! them apart give way to their operands.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rspirv::spirv::StorageClass;

use super::draft::Draft;
use crate::case::Arg;
use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Types};

/// The prefixes of the library functions that are tied to the length of their vectors.
const FIXED_LENGTH_FUNCTIONS: [&str; 4] = ["vload", "vstore", "shuffle", "cross"];

impl Draft {
    /// Keeps the lanes `kept` of every vector of length `len`. It does nothing if some instruction
    /// depends on that length.
    pub fn narrow(&mut self, len: u32, kept: Range<u32>) {
        let mut narrowing = Narrowing::new(&self.ir, len, kept);
        let is_blocked = self.ir.instructions().any(|instruction| {
            narrowing.affects(instruction) && needs_vector_length(&self.ir, instruction)
        });
        if is_blocked {
            return;
        }

        for global in &mut self.ir.globals {
            narrowing.rewrite(global);
        }
        for instruction in self.ir.code_mut() {
            narrowing.rewrite(instruction);
        }
        self.ir.remove_replaced_values(&narrowing.replacements);
        self.ir.remove_replaced_globals(&narrowing.replacements);
        self.ir.substitute(&narrowing.replacements);

        for arg in self.case.leaf_args_mut() {
            if let Arg::Numbers { lanes, .. } = arg
                && lanes.len() == len as usize
            {
                *lanes = lanes[narrowing.kept_indices()].to_vec();
            }
        }
    }
}

struct Narrowing {
    /// The length of the vectors before narrowing.
    len: u32,
    kept: Range<u32>,
    /// The vector types to narrow.
    types: HashSet<Id>,
    /// The values of those types.
    values: HashSet<Id>,
    /// The types and values that give way to others.
    replacements: HashMap<Id, Id>,
}

impl Narrowing {
    fn new(ir: &Ir, len: u32, kept: Range<u32>) -> Self {
        // The types of the built-ins are fixed.
        let definitions = Types::of(ir);
        let built_in_types: HashSet<Id> = ir
            .globals
            .iter()
            .filter_map(|global| definitions.pointer(global.id()?))
            .filter(|pointer| pointer.class == StorageClass::Input)
            .map(|pointer| pointer.pointee)
            .collect();
        let types: HashSet<Id> = ir
            .globals_with(Op::TypeVector)
            .filter(|vector| vector.literal_at(1) == u64::from(len))
            .map(Instruction::expect_id)
            .filter(|ty| !built_in_types.contains(ty))
            .collect();
        let values = ir
            .instructions()
            .filter(|instruction| instruction.ty().is_some_and(|ty| types.contains(&ty)))
            .filter_map(Instruction::id)
            .collect();
        Self {
            len,
            kept,
            types,
            values,
            replacements: HashMap::new(),
        }
    }

    fn is_narrowed(&self, value: Option<Id>) -> bool {
        value.is_some_and(|value| self.values.contains(&value))
    }

    /// Whether an instruction makes or uses a vector that is narrowed.
    fn affects(&self, instruction: &Instruction) -> bool {
        self.is_narrowed(instruction.id()) || instruction.ids().any(|id| self.values.contains(&id))
    }

    fn new_len(&self) -> u32 {
        self.kept.len() as u32
    }

    fn kept_indices(&self) -> Range<usize> {
        self.kept.start as usize..self.kept.end as usize
    }

    /// Returns the new index of a lane. A lane that is lost becomes the nearest one that is kept.
    fn new_lane(&self, old: u64) -> u32 {
        (old as u32).clamp(self.kept.start, self.kept.end - 1) - self.kept.start
    }

    fn rewrite(&mut self, instruction: &mut Instruction) {
        let is_narrowed = self.is_narrowed(instruction.id());
        match instruction.op() {
            Op::TypeVector if self.types.contains(&instruction.expect_id()) => {
                instruction.operands[1] = self.new_len().into();
                self.replace_if_scalar(instruction, 0);
            }
            Op::ConstantComposite | Op::CompositeConstruct
                if is_narrowed && instruction.operands.len() == self.len as usize =>
            {
                instruction.operands = instruction.operands[self.kept_indices()].to_vec();
                self.replace_if_scalar(instruction, 0);
            }
            Op::CompositeExtract if self.is_narrowed(instruction.id_at(0)) => {
                instruction.operands[1] = self.new_lane(instruction.literal_at(1)).into();
                self.replace_if_scalar(instruction, 0);
            }
            Op::CompositeInsert if is_narrowed => {
                let lane = instruction.literal_at(2);
                instruction.operands[2] = self.new_lane(lane).into();
                if self.kept.contains(&(lane as u32)) {
                    self.replace_if_scalar(instruction, 0);
                } else {
                    // An insertion into a lost lane leaves the vector as it was.
                    self.replace_by_operand(instruction, 1);
                }
            }
            Op::VectorShuffle if is_narrowed => self.rewrite_shuffle(instruction),
            // The memory operands go, because they may state the alignment of the wider vector.
            Op::Load => instruction.operands.truncate(1),
            Op::Store => instruction.operands.truncate(2),
            _ => {}
        }
    }

    /// A shuffle has two vectors, and then for each lane of the result a selector that counts
    /// through the lanes of both.
    fn rewrite_shuffle(&mut self, shuffle: &mut Instruction) {
        const VECTORS: usize = 2;
        let len = u64::from(self.len);
        let vector_of = |selector: u64| (selector / len) as usize % VECTORS;
        let selectors: Vec<u64> = self
            .kept_indices()
            .map(|lane| shuffle.literal_at(VECTORS + lane))
            .collect();

        shuffle.operands.truncate(VECTORS);
        for &selector in &selectors {
            let first_lane = vector_of(selector) as u32 * self.new_len();
            let new_selector = first_lane + self.new_lane(selector % len);
            shuffle.operands.push(new_selector.into());
        }
        self.replace_if_scalar(shuffle, vector_of(selectors[0]));
    }

    /// If only one lane is left, makes an instruction give way to its operand at this position.
    fn replace_if_scalar(&mut self, instruction: &Instruction, position: usize) {
        if self.new_len() == 1 {
            self.replace_by_operand(instruction, position);
        }
    }

    fn replace_by_operand(&mut self, instruction: &Instruction, position: usize) {
        if let Some(operand) = instruction.id_at(position) {
            self.replacements.insert(instruction.expect_id(), operand);
        }
    }
}

/// Whether an instruction cannot be given shorter vectors, or scalars in their place.
fn needs_vector_length(ir: &Ir, instruction: &Instruction) -> bool {
    use Op::*;
    if let Some(function) = ir.library_call_name(instruction) {
        return FIXED_LENGTH_FUNCTIONS
            .iter()
            .any(|prefix| function.starts_with(prefix));
    }
    matches!(
        instruction.op(),
        Dot | VectorTimesScalar | Any | All | VectorExtractDynamic | VectorInsertDynamic
    )
}
