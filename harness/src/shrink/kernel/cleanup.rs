//! The clean-up after every edit, which makes the module valid again and removes what nothing needs
//! any more.

use std::collections::{HashMap, HashSet};

use rspirv::binary::Assemble;
use rspirv::spirv::{Capability, Decoration};

use super::draft::Draft;
use super::passes::remove_unused_parameters;
use crate::ir::{Function, Id, Instruction, InstructionExt, Op, Types, refs, statement};

/// How much a clean-up does. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Cleanup {
    /// Makes the module valid, if the edit allows that.
    Repair,
    /// Also removes dead code and simplifies the control flow.
    DeadCode,
    /// Also removes unused parameters.
    DeadParameters,
}

impl Draft {
    pub fn clean_up(&mut self, level: Cleanup) {
        // Merge instructions are optional in kernels, and an edit may have made them wrong.
        self.ir.retain_in_blocks(|instruction| {
            !matches!(
                instruction.op(),
                Op::Nop | Op::Line | Op::NoLine | Op::LoopMerge | Op::SelectionMerge
            )
        });
        for function in &mut self.ir.functions {
            function.normalise_control_flow();
        }

        if level >= Cleanup::DeadCode {
            let launched = self.launched_functions();
            self.ir.retain_entry_point_declarations(&launched);
            self.ir.globals.retain(|global| {
                !matches!(
                    global.op(),
                    Op::Line | Op::NoLine | Op::ModuleProcessed | Op::SourceExtension
                )
            });
            self.remove_dead_code();
            self.simplify_control_flow();
            self.remove_dead_code();
        }
        if level == Cleanup::DeadParameters {
            self.apply(&remove_unused_parameters(self));
            self.remove_dead_code();
        }

        self.merge_duplicate_types();
        self.ir.remove_stale_annotations();
        self.remove_stale_spec_constants();
        self.remove_unneeded_capabilities();
        self.remove_unused_buffers();
    }

    /// Returns every id that has a bearing on what the launched functions do.
    pub fn live_ids(&self) -> HashSet<Id> {
        let mut pending = self.launched_functions();
        for global in &self.ir.globals {
            if global.id().is_none() && !global.is_annotation() && global.op() != Op::EntryPoint {
                pending.extend(global.uses());
            }
        }

        let types = Types::of(&self.ir);
        let mut live = HashSet::new();
        while let Some(id) = pending.pop() {
            if !live.insert(id) {
                continue;
            }
            let Some(definition) = types.definition(id) else {
                continue;
            };
            pending.extend(definition.uses());

            // A live function keeps its parameters and its side effects.
            if definition.op() == Op::Function
                && let Some(function) = self.ir.function(id)
            {
                for instruction in function.instructions() {
                    if instruction.op() == Op::FunctionParameter
                        || self.has_side_effect(instruction, &types)
                    {
                        pending.extend(instruction.uses().chain(instruction.id()));
                    }
                }
            }
        }
        live
    }

    fn has_side_effect(&self, instruction: &Instruction, types: &Types) -> bool {
        if instruction.id().is_none() {
            return true;
        }
        match instruction.op() {
            Op::FunctionCall | Op::GroupAsyncCopy => true,
            // A library function may write through any pointer that it takes, unless it is a load.
            Op::ExtInst => {
                let takes_pointer = instruction.ids().any(|id| types.pointer_of(id).is_some());
                let name = self.ir.library_call_name(instruction);
                takes_pointer && name.is_some_and(|name| !name.starts_with("vload"))
            }
            _ => instruction.is_atomic(),
        }
    }

    fn remove_dead_code(&mut self) {
        let live = self.live_ids();
        let is_live =
            |instruction: &Instruction| instruction.id().is_none_or(|id| live.contains(&id));
        self.ir.functions.retain(|function| is_live(&function.head));
        self.ir.retain_in_blocks(is_live);
        self.ir.globals.retain(is_live);
    }

    /// Removes the phis and branches that have no choice to make, and joins the blocks that always
    /// follow each other.
    fn simplify_control_flow(&mut self) {
        let mut replacements = HashMap::new();
        for function in &mut self.ir.functions {
            bypass_empty_blocks(function);
            replacements.extend(trivial_phis(function));
            replacements.extend(merge_blocks(function));
        }
        self.ir.remove_replaced_values(&replacements);
        self.ir.substitute(&replacements);
    }

    /// Merges equal types, which narrowing can leave. Merging two vector types can make pointer and
    /// function types equal in turn, so this repeats.
    fn merge_duplicate_types(&mut self) {
        loop {
            let mut first_of_form = HashMap::new();
            let mut duplicates = HashMap::new();
            for ty in &self.ir.globals {
                if !matches!(ty.op(), Op::TypeVector | Op::TypePointer | Op::TypeFunction) {
                    continue;
                }
                let id = ty.expect_id();
                let form = statement(ty.op(), ty.operands.clone()).assemble();
                let first = *first_of_form.entry(form).or_insert(id);
                if first != id {
                    duplicates.insert(id, first);
                }
            }
            if duplicates.is_empty() {
                return;
            }
            self.ir.remove_replaced_globals(&duplicates);
            self.ir.substitute(&duplicates);
        }
    }

    fn decorations(&self, decoration: Decoration) -> impl Iterator<Item = &Instruction> {
        self.ir
            .globals
            .iter()
            .filter(move |global| global.operands.get(1) == Some(&decoration.into()))
    }

    /// Removes the case's values for specialization constants that the module no longer has.
    fn remove_stale_spec_constants(&mut self) {
        let spec_ids: Vec<u64> = self
            .decorations(Decoration::SpecId)
            .map(|decoration| decoration.literal_at(2))
            .collect();
        self.case
            .kernel
            .spec_constants
            .retain(|constant| spec_ids.contains(&u64::from(constant.id)));
    }

    fn remove_unneeded_capabilities(&mut self) {
        let mut unneeded = self.ir.type_capabilities().unneeded;
        if unneeded.contains(&Capability::Float16) {
            unneeded.push(Capability::Float16Buffer);
        }
        if self.decorations(Decoration::LinkageAttributes).count() == 0 {
            unneeded.push(Capability::Linkage);
        }
        for capability in unneeded {
            self.ir
                .globals
                .retain(|global| global.operands != [capability.into()]);
        }
    }
}

/// Leads branches past the blocks that only jump on to a block without phis. A branch whose targets
/// are then all the same becomes unconditional.
fn bypass_empty_blocks(function: &mut Function) {
    let has_phis: HashSet<Id> = function
        .blocks
        .iter()
        .filter(|block| block.preamble_len() > 0)
        .map(|block| block.label)
        .collect();
    let mut shortcuts = HashMap::new();
    for block in function.blocks.iter().skip(1) {
        if block.body.len() == 1
            && let Some(target) = block.jump_target()
            && !has_phis.contains(&target)
        {
            shortcuts.insert(block.label, target);
        }
    }

    for block in &mut function.blocks {
        if let Some(terminator) = block.body.last_mut() {
            terminator.map_operand_ids(|id| shortcuts.get(&id).copied().unwrap_or(id));
        }
        if let [first, rest @ ..] = &block.successors()[..]
            && rest.iter().all(|other| other == first)
        {
            block.body.pop();
            block.body.push(statement(Op::Branch, refs([*first])));
        }
    }
    function.normalise_control_flow();
}

/// Maps each phi that has only one incoming value, apart from itself, to that value.
fn trivial_phis(function: &Function) -> HashMap<Id, Id> {
    let mut replacements = HashMap::new();
    for instruction in function.instructions() {
        if instruction.op() != Op::Phi {
            continue;
        }
        let phi = instruction.expect_id();
        // The operands are pairs of a value and the block that it comes from.
        let mut values = instruction.ids().step_by(2).filter(|&value| value != phi);
        if let Some(first) = values.next()
            && values.all(|value| value == first)
        {
            replacements.insert(phi, first);
        }
    }
    replacements
}

/// Appends each block to its only predecessor, if that jumps to it unconditionally. Maps the label
/// of each such block to that of the block that it is now part of.
fn merge_blocks(function: &mut Function) -> HashMap<Id, Id> {
    let predecessors = function.predecessors();
    let blocks = &mut function.blocks;
    let mut replacements = HashMap::new();
    let mut index = 0;
    while index < blocks.len() {
        if let Some(target) = blocks[index].jump_target()
            && predecessors[&target].len() == 1
            && let Some(later) = (index + 1..blocks.len()).find(|&i| blocks[i].label == target)
        {
            let successor = blocks.remove(later);
            let block = &mut blocks[index];
            replacements.insert(successor.label, block.label);
            block.body.pop();
            block.body.extend(successor.body);
        } else {
            index += 1;
        }
    }
    replacements
}
