//! What the reference saw one work-item compute, and which branches it took.
//!
//! The work-item is the one that wrote the first wrong element, where there is one.

use std::collections::HashMap;

use zediff_reference::{Module, Outcome};

use crate::ir::{Id, Instruction, InstructionExt, Op};

#[derive(Default)]
pub struct Trace {
    /// The lanes of the first defined value that each id held.
    pub values: HashMap<Id, Vec<u64>>,
    /// The keys of `values`, in the order in which they were computed.
    pub order: Vec<Id>,
    /// For each block that ends in a conditional branch or a switch, the block it last led to.
    pub last_successors: HashMap<Id, Id>,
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
                trace.last_successors.insert(predecessor, block);
            }
            if matches!(instruction.op(), Op::BranchConditional | Op::Switch) {
                branched_from = block;
            }

            if let Some(id) = instruction.id()
                && let Some(lanes) = lanes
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
