//! What the reference saw one work-item do: the one that wrote the first wrong element, where there is one.

use std::collections::HashMap;

use zediff_reference::{Module, Outcome};

use crate::ir::{Id, InstructionExt, Op};

#[derive(Default)]
pub struct Trace {
    /// The first value of each id that ran, unless that was undefined.
    pub values: HashMap<Id, Vec<u64>>,
    /// The keys of `values`, as they were computed.
    pub order: Vec<Id>,
    /// Where each block led when it was last left.
    pub exits: HashMap<Id, Id>,
}

impl Trace {
    pub fn new(module: &Module, outcome: &Outcome) -> Self {
        let instructions = module.instructions();
        let mut label = 0;
        let blocks: Vec<Id> = instructions
            .iter()
            .map(|instruction| {
                label = if instruction.op() == Op::Label {
                    instruction.id()
                } else {
                    label
                };
                label
            })
            .collect();
        let (mut trace, mut left) = (Self::default(), None);
        for (index, bits) in outcome.observations() {
            let instruction = &instructions[*index];
            trace.exits.extend(left.map(|left| (left, blocks[*index])));
            left = matches!(instruction.op(), Op::BranchConditional | Op::Switch)
                .then_some(blocks[*index]);
            if let (Some(id), Some(bits)) = (instruction.result_id, bits)
                && !trace.values.contains_key(&id)
            {
                trace.values.insert(id, bits.clone());
                trace.order.push(id);
            }
        }
        trace
    }
}
