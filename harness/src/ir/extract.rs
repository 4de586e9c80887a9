//! Cutting a module down to some of its entry points.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Decoration;

use super::{Id, Instruction, InstructionExt, Ir, Op};

impl Ir {
    /// Keeps the entry points with these names and all that they use. Their code does not change.
    pub fn keep_entry_points(&mut self, names: &[&str]) {
        let kept: Vec<Id> = names
            .iter()
            .filter_map(|name| self.entry_point(name))
            .collect();
        self.retain_entry_point_declarations(&kept);
        // Debug information describes every function, and so would keep all of them alive.
        self.remove_debug_instructions();

        let used = self.reachable_ids();
        self.functions
            .retain(|function| used.contains(&function.id()));
        self.globals
            .retain(|global| global.id().is_none_or(|id| used.contains(&id)));
        self.remove_stale_annotations();
    }

    /// Removes the `OpEntryPoint` and the execution modes of every function but these.
    pub fn retain_entry_point_declarations(&mut self, functions: &[Id]) {
        self.globals.retain(|global| {
            let function = match global.op() {
                Op::EntryPoint => global.id_at(1),
                Op::ExecutionMode | Op::ExecutionModeId => global.id_at(0),
                _ => return true,
            };
            function.is_some_and(|function| functions.contains(&function))
        });
    }

    /// Removes the sets of debug information and of other non-semantic instructions.
    pub fn remove_debug_instructions(&mut self) {
        let mut debug_sets = HashSet::new();
        for import in self.globals_with(Op::ExtInstImport) {
            if let Some(name) = import.string_at(0)
                && (name.to_lowercase().contains("debug") || name.starts_with("NonSemantic."))
            {
                debug_sets.insert(import.expect_id());
            }
        }

        let is_debug = |instruction: &Instruction| {
            let set = match instruction.op() {
                Op::ExtInstImport => instruction.id(),
                Op::ExtInst | Op::ExtInstWithForwardRefsKHR => instruction.id_at(0),
                _ => None,
            };
            set.is_some_and(|set| debug_sets.contains(&set))
        };
        self.globals.retain(|global| !is_debug(global));
        self.retain_in_blocks(|instruction| !is_debug(instruction));
    }

    /// Returns the ids that the entry points use, directly or through functions and globals.
    fn reachable_ids(&self) -> HashSet<Id> {
        let mut uses_of: HashMap<Id, Vec<Id>> = HashMap::new();
        let mut pending = Vec::new();
        for global in &self.globals {
            // A case may set any specialization constant, so all of them stay.
            let is_spec_id = global.operands.get(1) == Some(&Decoration::SpecId.into());
            if let Some(id) = global.id() {
                uses_of.insert(id, global.uses().collect());
            } else if global.op() == Op::GroupDecorate || is_spec_id {
                if let Some(target) = global.id_at(0) {
                    pending.push(target);
                }
            } else if !global.is_annotation() {
                pending.extend(global.uses());
            }
        }
        for function in &self.functions {
            let uses = function.instructions().flat_map(Instruction::uses);
            uses_of.insert(function.id(), uses.collect());
        }

        let mut reached = HashSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id)
                && let Some(uses) = uses_of.remove(&id)
            {
                pending.extend(uses);
            }
        }
        reached
    }
}
