//! What follows every edit: the module is made whole again, and rid of what nothing needs any more.

use std::collections::{HashMap, HashSet};

use rspirv::binary::Assemble;
use rspirv::spirv::{Capability, Decoration};

use super::draft::Draft;
use super::mutators::unused_parameters;
use super::trace::Trace;
use crate::ir::{
    Function, Id, Instruction, InstructionExt, Op, Operand, Types, annotates, statement,
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Cleanup {
    /// Valid, if the edit allows.
    Repair,
    /// And without dead code.
    DeadCode,
    /// And without unused parameters.
    DeadParameters,
}

impl Draft {
    pub fn tidy(&mut self, cleanup: Cleanup) {
        for block in self
            .ir
            .functions
            .iter_mut()
            .flat_map(|function| &mut function.blocks)
        {
            block.body.retain(|found| {
                !matches!(
                    found.op(),
                    Op::Nop | Op::Line | Op::NoLine | Op::LoopMerge | Op::SelectionMerge
                )
            });
        }
        self.ir.functions.iter_mut().for_each(Function::mend_flow);
        if cleanup >= Cleanup::DeadCode {
            let is_launched = |id| id == self.entry || self.earlier.contains(&id);
            let is_another = |found: &Instruction| match found.op() {
                Op::EntryPoint => !is_launched(found.id_at(1)),
                Op::ExecutionMode | Op::ExecutionModeId => !is_launched(found.id_at(0)),
                op => matches!(
                    op,
                    Op::Line | Op::NoLine | Op::ModuleProcessed | Op::SourceExtension
                ),
            };
            self.ir.globals.retain(|global| !is_another(global));
            self.sweep();
            self.straighten();
            self.sweep();
        }
        if cleanup == Cleanup::DeadParameters {
            self.apply(&unused_parameters(self, &Trace::default()));
            self.sweep();
        }
        self.merge_declarations();
        self.drop_loose_ends();
        self.drop_unused_buffers();
    }

    /// Every id that has a bearing on what the entry point does.
    pub fn live_ids(&self) -> HashSet<Id> {
        let types = Types::of(&self.ir);
        let uses = |instruction: &Instruction| {
            instruction
                .ids()
                .chain(instruction.result_type)
                .collect::<Vec<_>>()
        };
        let is_root = |found: &&Instruction| {
            found.result_id.is_none() && !annotates(found) && found.op() != Op::EntryPoint
        };
        let mut pending: Vec<Id> = self
            .ir
            .globals
            .iter()
            .filter(is_root)
            .flat_map(uses)
            .chain([self.entry])
            .chain(self.earlier.iter().copied())
            .collect();
        let mut live = HashSet::new();
        while let Some(id) = pending.pop() {
            let Some(definition) = live.insert(id).then(|| types.definition(id)).flatten() else {
                continue;
            };
            pending.extend(uses(definition));
            if definition.op() == Op::Function {
                let code = self
                    .ir
                    .function(id)
                    .into_iter()
                    .flat_map(Function::instructions);
                let needed = code.filter(|found| {
                    found.op() == Op::FunctionParameter || self.has_effect(found, &types)
                });
                pending.extend(
                    needed.flat_map(|found| uses(found).into_iter().chain(found.result_id)),
                );
            }
        }
        live
    }

    fn has_effect(&self, instruction: &Instruction, types: &Types) -> bool {
        let takes_pointer = || {
            instruction
                .ids()
                .any(|id| types.pointer(types.of_value(id)).is_some())
        };
        match instruction.op() {
            _ if instruction.result_id.is_none() => true,
            Op::FunctionCall | Op::GroupAsyncCopy => true,
            Op::ExtInst => self
                .ir
                .library_call(instruction)
                .is_some_and(|name| takes_pointer() && !format!("{name:?}").starts_with("vload")),
            _ => instruction.class.opname.starts_with("Atomic"),
        }
    }

    fn sweep(&mut self) {
        let live = self.live_ids();
        let is_live =
            |instruction: &Instruction| instruction.result_id.is_none_or(|id| live.contains(&id));
        self.ir.functions.retain(|function| is_live(&function.head));
        self.ir
            .functions
            .iter_mut()
            .flat_map(|function| &mut function.blocks)
            .for_each(|block| block.body.retain(is_live));
        self.ir.globals.retain(is_live);
    }

    /// Drops the phis and branches that have no choice to make, and joins the blocks that always follow each other.
    fn straighten(&mut self) {
        let mut replacements = HashMap::new();
        for function in &mut self.ir.functions {
            bypass_empty_blocks(function);
            for phi in function
                .instructions()
                .filter(|instruction| instruction.op() == Op::Phi)
            {
                let values: HashSet<Id> = phi
                    .ids()
                    .step_by(2)
                    .filter(|&value| value != phi.id())
                    .collect();
                replacements.extend(
                    values
                        .iter()
                        .filter(|_| values.len() == 1)
                        .map(|&only| (phi.id(), only)),
                );
            }
            let predecessors = function.predecessors();
            let mut at = 0;
            while let Some(block) = function.blocks.get(at) {
                let only = block
                    .body
                    .last()
                    .filter(|last| last.op() == Op::Branch)
                    .map(|branch| branch.id_at(0));
                let next = only.filter(|next| predecessors[next].len() == 1);
                match function
                    .blocks
                    .iter()
                    .skip(at + 1)
                    .position(|other| Some(other.label) == next)
                {
                    Some(distance) => {
                        let next = function.blocks.remove(at + 1 + distance);
                        replacements.insert(next.label, function.blocks[at].label);
                        function.blocks[at].body.pop();
                        function.blocks[at].body.extend(next.body);
                    }
                    None => at += 1,
                }
            }
        }
        self.remove_definitions(&replacements);
        self.ir.substitute(&replacements);
    }

    /// Narrowing can leave two of one type.
    fn merge_declarations(&mut self) {
        loop {
            let (mut first, mut replacements) = (HashMap::new(), HashMap::new());
            for ty in
                self.ir.globals.iter().filter(|ty| {
                    matches!(ty.op(), Op::TypeVector | Op::TypePointer | Op::TypeFunction)
                })
            {
                let earlier = *first
                    .entry(statement(ty.op(), ty.operands.clone()).assemble())
                    .or_insert(ty.id());
                replacements.extend((earlier != ty.id()).then_some((ty.id(), earlier)));
            }
            if replacements.is_empty() {
                return;
            }
            self.ir
                .globals
                .retain(|global| !replacements.contains_key(&global.id()));
            self.ir.substitute(&replacements);
        }
    }

    /// What names or declares something that has gone.
    fn drop_loose_ends(&mut self) {
        self.ir.drop_stale_annotations();
        let (of_types, globals) = (self.ir.type_capabilities(), &mut self.ir.globals);
        let marks = |decoration: Decoration| {
            globals
                .iter()
                .filter(move |found| found.operands.get(1) == Some(&decoration.into()))
        };
        self.case.kernel.spec_constants.retain(|given| {
            marks(Decoration::SpecId).any(|mark| mark.literal_at(2) == u64::from(given.id))
        });
        let mut needs = Vec::from(of_types);
        needs.push((
            Capability::Float16Buffer,
            of_types.contains(&(Capability::Float16, true)),
        ));
        needs.push((
            Capability::Linkage,
            marks(Decoration::LinkageAttributes).next().is_some(),
        ));
        globals.retain(|global| {
            !needs.iter().any(|&(capability, needed)| {
                !needed && global.operands == [Operand::from(capability)]
            })
        });
    }
}

/// Leads branches past the blocks that only branch on to one without phis.
fn bypass_empty_blocks(function: &mut Function) {
    let has_phis: HashSet<Id> = function
        .blocks
        .iter()
        .filter(|block| block.preamble() > 0)
        .map(|block| block.label)
        .collect();
    let empty = function
        .blocks
        .iter()
        .skip(1)
        .filter(|block| block.body.len() == 1 && block.body[0].op() == Op::Branch);
    let onward: HashMap<Id, Id> = empty
        .map(|block| (block.label, block.body[0].id_at(0)))
        .filter(|(_, next)| !has_phis.contains(next))
        .collect();
    for block in &mut function.blocks {
        let targets = block
            .body
            .last_mut()
            .into_iter()
            .flat_map(|last| &mut last.operands)
            .filter_map(Operand::id_ref_any_mut);
        targets.for_each(|target| *target = onward.get(target).copied().unwrap_or(*target));
        if let [first, rest @ ..] = &block.successors()[..]
            && rest.iter().all(|other| other == first)
        {
            block.body.pop();
            block
                .body
                .push(statement(Op::Branch, vec![Operand::IdRef(*first)]));
        }
    }
    function.mend_flow();
}
