//! The control-flow graph of a function: the edges between its blocks, and their order.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::{Block, Function, Id, Instruction, InstructionExt, Op};

impl Block {
    /// Returns the labels that the terminator can branch to, with repeats.
    pub fn successors(&self) -> Vec<Id> {
        let Some(terminator) = self.body.last() else {
            return Vec::new();
        };
        match terminator.op() {
            Op::Branch => terminator.ids().collect(),
            // The first id is the condition or the selector.
            Op::BranchConditional | Op::Switch => terminator.ids().skip(1).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the target of the terminator, if that is an unconditional branch.
    pub fn jump_target(&self) -> Option<Id> {
        let terminator = self.body.last()?;
        match terminator.op() {
            Op::Branch => terminator.id_at(0),
            _ => None,
        }
    }

    /// Counts the phis or variables that the block starts with. No other code may precede them.
    pub fn preamble_len(&self) -> usize {
        self.body
            .iter()
            .take_while(|instruction| matches!(instruction.op(), Op::Phi | Op::Variable))
            .count()
    }
}

impl Function {
    /// Maps the label of each block that is branched to, to the labels of the blocks that do so.
    pub fn predecessors(&self) -> HashMap<Id, HashSet<Id>> {
        let mut predecessors: HashMap<Id, HashSet<Id>> = HashMap::new();
        for block in &self.blocks {
            for successor in block.successors() {
                predecessors
                    .entry(successor)
                    .or_default()
                    .insert(block.label);
            }
        }
        predecessors
    }

    /// Removes unreachable blocks and the operands that phis take along missing edges, and puts
    /// each remaining block after its dominators.
    pub fn normalise_control_flow(&mut self) {
        self.blocks = reverse_post_order(mem::take(&mut self.blocks));

        let predecessors = self.predecessors();
        for block in &mut self.blocks {
            for instruction in &mut block.body {
                if instruction.op() == Op::Phi {
                    let parents = predecessors.get(&block.label).cloned();
                    prune_phi(instruction, parents.unwrap_or_default());
                }
            }
        }
    }

    /// Makes phis take from the block `new` what they took from the block `old`.
    pub fn replace_phi_parent(&mut self, old: Id, new: Id) {
        for instruction in self.instructions_mut() {
            if instruction.op() == Op::Phi {
                instruction.map_operand_ids(|id| if id == old { new } else { id });
            }
        }
    }
}

/// Orders the blocks that the first one reaches, by a depth-first search without recursion.
fn reverse_post_order(blocks: Vec<Block>) -> Vec<Block> {
    struct Frame {
        block: Block,
        successors_left: Vec<Id>,
    }

    let Some(entry) = blocks.first().map(|block| block.label) else {
        return blocks;
    };
    let mut unvisited: HashMap<Id, Block> = blocks
        .into_iter()
        .map(|block| (block.label, block))
        .collect();
    let mut visit = |label: Id, stack: &mut Vec<Frame>| {
        if let Some(block) = unvisited.remove(&label) {
            stack.push(Frame {
                successors_left: block.successors(),
                block,
            });
        }
    };

    let mut order = Vec::new();
    let mut stack = Vec::new();
    visit(entry, &mut stack);
    while let Some(mut frame) = stack.pop() {
        match frame.successors_left.pop() {
            Some(successor) => {
                stack.push(frame);
                visit(successor, &mut stack);
            }
            None => order.push(frame.block),
        }
    }
    order.reverse();
    order
}

/// Keeps the first pair of a value and a parent for each of `parents`, and removes all others.
fn prune_phi(phi: &mut Instruction, mut parents: HashSet<Id>) {
    let mut kept = Vec::new();
    for pair in phi.operands.chunks_exact(2) {
        if let Some(parent) = Id::in_operand(&pair[1])
            && parents.remove(&parent)
        {
            kept.extend_from_slice(pair);
        }
    }
    phi.operands = kept;
}
