//! What the reference saw one work-item compute, and which branches it took.
//!
//! The work-item is the one that wrote the first wrong element, where there is one.

use std::collections::{HashMap, VecDeque};

use zediff_reference::{Module, Outcome};

use crate::ir::{Id, Instruction, InstructionExt, Op};

/// The bits in each lane of a scalar or a vector.
pub type Lanes = Vec<u64>;

#[derive(Default)]
pub struct Trace {
    /// The lanes of the first defined value that each id held.
    pub values: HashMap<Id, Lanes>,
    /// The keys of `values`, in the order in which they were computed.
    pub order: Vec<Id>,
    /// Every value that each id held, in order. An undefined one is `None`.
    pub history: HashMap<Id, VecDeque<Option<Lanes>>>,
    /// The block that each block led to, each time that it ran.
    pub successors: HashMap<Id, VecDeque<Id>>,
    /// The index of the first wrong element in its buffer, if a value is wrong.
    pub wrong_element: Option<u32>,
}

impl Trace {
    pub fn new(module: &Module, outcome: &Outcome) -> Self {
        let instructions = module.instructions();
        let blocks = enclosing_blocks(instructions);

        let mut trace = Self::default();
        let mut branched_from = None;
        for (index, lanes) in outcome.observations() {
            let instruction = &instructions[*index];
            let block = blocks[*index];
            if let Some(predecessor) = branched_from.take()
                && let Some(block) = block
            {
                trace
                    .successors
                    .entry(predecessor)
                    .or_default()
                    .push_back(block);
            }
            if matches!(
                instruction.op(),
                Op::Branch | Op::BranchConditional | Op::Switch
            ) {
                branched_from = block;
            }

            let Some(id) = instruction.id() else { continue };
            trace
                .history
                .entry(id)
                .or_default()
                .push_back(lanes.clone());
            if let Some(lanes) = lanes
                && !trace.values.contains_key(&id)
            {
                trace.values.insert(id, lanes.clone());
                trace.order.push(id);
            }
        }
        trace
    }
}

/// Returns, for each instruction, the latest label at or before it.
fn enclosing_blocks(instructions: &[Instruction]) -> Vec<Option<Id>> {
    let mut blocks = Vec::with_capacity(instructions.len());
    let mut label = None;
    for instruction in instructions {
        if instruction.op() == Op::Label {
            label = instruction.id();
        }
        blocks.push(label);
    }
    blocks
}
