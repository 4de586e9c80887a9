//! Taking some entry points out of a module that has many.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Decoration;

use super::{Id, Instruction, InstructionExt, Ir, Op, Operand, annotates};

impl Ir {
    /// Keeps the entry points with these names and what they use. Their code does not change.
    pub fn keep_entry_points(&mut self, names: &[&str]) {
        let kept: Vec<Id> = names
            .iter()
            .filter_map(|name| self.entry_point(name))
            .collect();
        self.globals.retain(|global| match global.op() {
            Op::EntryPoint => kept.contains(&global.id_at(1)),
            Op::ExecutionMode | Op::ExecutionModeId => kept.contains(&global.id_at(0)),
            _ => true,
        });
        self.drop_debug_instructions();

        let used = self.used_ids();
        self.functions
            .retain(|function| used.contains(&function.head.id()));
        self.globals
            .retain(|global| global.result_id.is_none_or(|id| used.contains(&id)));
        self.drop_stale_annotations();
    }

    /// They describe every function, and so would keep them all.
    fn drop_debug_instructions(&mut self) {
        let mut debug_sets = HashSet::new();
        for import in self
            .globals
            .iter()
            .filter(|global| global.op() == Op::ExtInstImport)
        {
            if matches!(&import.operands[..], [Operand::LiteralString(name)] if name.to_lowercase().contains("debug"))
            {
                debug_sets.insert(import.id());
            }
        }
        let is_code = |found: &Instruction| {
            found.op() != Op::ExtInst || !debug_sets.contains(&found.id_at(0))
        };
        self.globals.retain(is_code);
        for block in self
            .functions
            .iter_mut()
            .flat_map(|function| &mut function.blocks)
        {
            block.body.retain(is_code);
        }
    }

    /// The functions and globals that the entry points lead to.
    fn used_ids(&self) -> HashSet<Id> {
        let uses = |instruction: &Instruction| {
            instruction
                .ids()
                .chain(instruction.result_type)
                .collect::<Vec<_>>()
        };
        let mut uses_of = HashMap::new();
        let mut pending = Vec::new();
        for global in &self.globals {
            match global.result_id {
                Some(id) => drop(uses_of.insert(id, uses(global))),
                None if global.op() == Op::GroupDecorate => pending.push(global.id_at(0)),
                // A case may set any specialization constant.
                None if global.operands.get(1) == Some(&Decoration::SpecId.into()) => {
                    pending.push(global.id_at(0))
                }
                None if annotates(global) => {}
                None => pending.extend(uses(global)),
            }
        }
        for function in &self.functions {
            uses_of.insert(
                function.head.id(),
                function.instructions().flat_map(uses).collect(),
            );
        }
        let mut used = HashSet::new();
        while let Some(id) = pending.pop() {
            if used.insert(id) {
                pending.extend(uses_of.remove(&id).unwrap_or_default());
            }
        }
        used
    }
}
