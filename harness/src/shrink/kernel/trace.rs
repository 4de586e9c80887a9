//! What the reference saw one work-item compute, and which branches it took.
//!
//! The work-item is the one that wrote the first wrong element, where there is one.

use std::collections::{HashMap, HashSet, VecDeque};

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
    /// Every value that each id held, in order. An undefined one or an address is `None`.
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
        let integer_types = instructions.iter().filter(|it| it.op() == Op::TypeInt);
        let integer_types: HashSet<Id> = integer_types.filter_map(Instruction::id).collect();
        let address_operands = operands_of_pointers(instructions);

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
            // As a constant, an address would name its object only on the reference.
            let is_integer = instruction
                .ty()
                .is_some_and(|ty| integer_types.contains(&ty));
            let is_address = |&bits: &u64| {
                is_integer && (address_operands.contains(&id) || outcome.place_of(bits).is_some())
            };
            let lanes = lanes.as_ref().filter(|lanes| !lanes.iter().any(is_address));
            trace
                .history
                .entry(id)
                .or_default()
                .push_back(lanes.cloned());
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

/// Returns the ids from which some pointer is computed by way of an integer.
fn operands_of_pointers(instructions: &[Instruction]) -> HashSet<Id> {
    let mut ids = HashSet::new();
    for instruction in instructions.iter().rev() {
        let is_wanted = instruction.id().is_some_and(|id| ids.contains(&id));
        if is_wanted || instruction.op() == Op::ConvertUToPtr {
            ids.extend(instruction.ids());
        }
    }
    ids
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
