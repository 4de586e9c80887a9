//! Edits that span a whole module: removing instructions and replacing the uses of ids.

use std::collections::{HashMap, HashSet};

use super::{Id, Instruction, InstructionExt, Ir, Op};

impl Ir {
    /// Keeps, in every block, only the instructions that `keep` accepts.
    pub fn retain_in_blocks(&mut self, keep: impl Fn(&Instruction) -> bool) {
        for function in &mut self.functions {
            for block in &mut function.blocks {
                block.body.retain(&keep);
            }
        }
    }

    /// Removes from every block the instructions that define a key of `replacements`.
    pub fn remove_replaced_values(&mut self, replacements: &HashMap<Id, Id>) {
        self.retain_in_blocks(|instruction| !is_replaced(instruction, replacements));
    }

    /// Removes the globals that define a key of `replacements`.
    pub fn remove_replaced_globals(&mut self, replacements: &HashMap<Id, Id>) {
        self.globals
            .retain(|global| !is_replaced(global, replacements));
    }

    /// Makes every use of a key a use of its value. Annotations stay with the old id.
    pub fn substitute(&mut self, replacements: &HashMap<Id, Id>) {
        let replace_uses = |instruction: &mut Instruction| {
            instruction.map_operand_ids(|id| resolve(id, replacements));
            instruction.result_type = instruction.ty().map(|ty| resolve(ty, replacements).word());
        };
        for global in &mut self.globals {
            if !global.is_annotation() {
                replace_uses(global);
            }
        }
        for instruction in self.code_mut() {
            replace_uses(instruction);
        }
    }

    /// Removes the annotations of ids that have no definition, and takes such ids out of the lists
    /// of entry points and decoration groups.
    pub fn remove_stale_annotations(&mut self) {
        let results = self.instructions().filter_map(Instruction::id);
        let labels = self.blocks().map(|block| block.label);
        let defined: HashSet<Id> = results.chain(labels).collect();

        self.globals.retain(|global| {
            !global.is_annotation() || global.ids().all(|id| defined.contains(&id))
        });
        for global in &mut self.globals {
            if matches!(global.op(), Op::EntryPoint | Op::GroupDecorate) {
                global.operands.retain(|operand| {
                    Id::in_operand(operand).is_none_or(|id| defined.contains(&id))
                });
            }
        }
    }
}

fn is_replaced(instruction: &Instruction, replacements: &HashMap<Id, Id>) -> bool {
    instruction
        .id()
        .is_some_and(|id| replacements.contains_key(&id))
}

/// Follows a chain of replacements to its end.
fn resolve(mut id: Id, replacements: &HashMap<Id, Id>) -> Id {
    // Phis can replace each other in a cycle, so the number of steps is bounded.
    for _ in 0..replacements.len() {
        match replacements.get(&id) {
            Some(&next) => id = next,
            None => break,
        }
    }
    id
}
