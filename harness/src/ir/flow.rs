//! A function's blocks: their edges and their order.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::{Block, Function, Id, InstructionExt, Op, Operand};

impl Block {
    pub fn successors(&self) -> Vec<Id> {
        let Some(last) = self.body.last() else {
            return Vec::new();
        };
        match last.op() {
            Op::Branch => last.ids().collect(),
            Op::BranchConditional | Op::Switch => last.ids().skip(1).collect(),
            _ => Vec::new(),
        }
    }

    /// How many phis or variables it starts with.
    pub fn preamble(&self) -> usize {
        self.body
            .iter()
            .take_while(|instruction| matches!(instruction.op(), Op::Phi | Op::Variable))
            .count()
    }
}

impl Function {
    pub fn predecessors(&self) -> HashMap<Id, HashSet<Id>> {
        let mut predecessors: HashMap<_, HashSet<_>> = HashMap::new();
        for block in &self.blocks {
            block
                .successors()
                .into_iter()
                .for_each(|next| _ = predecessors.entry(next).or_default().insert(block.label));
        }
        predecessors
    }

    /// Drops the blocks that nothing leads to and their part in phis, and puts each of the rest after its dominators.
    pub fn mend_flow(&mut self) {
        let Some(first) = self.blocks.first().map(|block| block.label) else {
            return;
        };
        let mut unseen: HashMap<_, _> = mem::take(&mut self.blocks)
            .into_iter()
            .map(|block| (block.label, block))
            .collect();
        let mut visit = |label| {
            unseen
                .remove(&label)
                .map(|block: Block| (block.successors(), block))
        };
        let mut path = Vec::from_iter(visit(first));
        while let Some((successors, _)) = path.last_mut() {
            match successors.pop() {
                Some(next) => path.extend(visit(next)),
                None => self.blocks.extend(path.pop().map(|(_, block)| block)),
            }
        }
        self.blocks.reverse();

        let predecessors = self.predecessors();
        for block in &mut self.blocks {
            for phi in block
                .body
                .iter_mut()
                .filter(|instruction| instruction.op() == Op::Phi)
            {
                let mut parents = predecessors.get(&block.label).cloned().unwrap_or_default();
                let is_live = |pair: &&[Operand]| {
                    pair[1]
                        .id_ref_any()
                        .is_some_and(|parent| parents.remove(&parent))
                };
                phi.operands = phi
                    .operands
                    .chunks_exact(2)
                    .filter(is_live)
                    .flatten()
                    .cloned()
                    .collect();
            }
        }
    }

    /// Makes phis take from the block `new` what they took from `old`.
    pub fn rename_parent(&mut self, old: Id, new: Id) {
        let phis = self
            .instructions_mut()
            .filter(|instruction| instruction.op() == Op::Phi);
        let operands = phis
            .flat_map(|phi| &mut phi.operands)
            .filter_map(Operand::id_ref_any_mut);
        operands.filter(|id| **id == old).for_each(|id| *id = new);
    }
}
