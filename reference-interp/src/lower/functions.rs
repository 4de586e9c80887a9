//! Lowers a function block by block, and keeps track of the values that it defines.

use std::mem;

use rspirv::spirv::Op as Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::{Cfg, Node};
use super::memory::is_in_bounds_chain;
use super::phis::Phi;
use super::promises::AccessPromises;
use super::types::Ty;
use super::{Inst, LowerResult, Lowerer, Purpose, Value, invalid, unsupported};
use crate::program::{self, BlockId, Exit, Op, PrintedValue, Slot, SlotCopy, Step};
use crate::spirv::{self, Id, Operands, Site};

/// The state of the function being lowered. Blocks are numbered as they stand in the module.
#[derive(Default)]
pub(super) struct Frame {
    pub id: Id,
    /// The output so far.
    pub function: program::Function,
    pub cfg: Cfg,
    /// The label of each block.
    pub labels: Vec<Id>,
    /// The block that each label starts.
    pub block_numbers: FxHashMap<Id, usize>,
    pub current_block: usize,
    /// The phis of each block.
    pub phis: Vec<Vec<Phi>>,
    /// Every id that is an operand of some instruction in the function, but for the access chains
    /// that are only loaded from and stored to.
    pub used_ids: FxHashSet<Id>,
    pub is_entry_point: bool,
    pub access_promises: AccessPromises,
    definitions: FxHashMap<Id, Definition>,
    /// The copies of values that are used after the loop that defines them.
    live_outs: FxHashMap<Id, Value>,
}

/// The result of an instruction in the function.
#[derive(Clone)]
struct Definition {
    /// The value, or `None` if not even a placeholder could be made for a rejected instruction.
    value: Option<Value>,
    block: usize,
}

impl<'a> Lowerer<'a> {
    /// Lowers a function that has a body. Errors are recorded, and leave the result incomplete.
    pub(super) fn lower_function(&mut self, function: &'a spirv::Function) -> program::Function {
        self.frame = Frame {
            id: function.id,
            is_entry_point: self.callees.first() == Some(&function.id),
            ..Frame::default()
        };
        self.builder.steps.clear();
        if let Err(error) = self.lower_body(function) {
            self.diagnostics
                .record(self.module, self.builder.site, error);
        }
        mem::take(&mut self.frame.function)
    }

    fn lower_body(&mut self, function: &'a spirv::Function) -> LowerResult<()> {
        let signature = self.signature(function)?;
        self.analyse(function)?;

        self.frame.function.results = self.builder.new_slots(signature.result.slot_count()?);
        for (&site, ty) in function.parameters.iter().zip(&signature.parameters) {
            let value = self.define_result(site, |this, inst| this.lower_parameter(inst, ty));
            self.trace(site, value);
        }

        self.mark_if_pure(function);

        // Every phi gets its slots first, because the branches to its block copy into them.
        for (number, block) in function.blocks.iter().enumerate() {
            let phis = self.declare_phis(number, block);
            self.frame.phis.push(phis);
        }
        for node in self.frame.cfg.order.clone() {
            let block = match node {
                Node::Block(number) => {
                    self.lower_block(number, &function.blocks[number], &signature.result)
                }
                Node::Latch { header } => self.make_latch(header, &function.blocks[header]),
            };
            self.frame.function.blocks.push(block);
        }
        Ok(())
    }

    /// Finds the ids that a function uses, numbers its blocks and builds its control-flow graph.
    fn analyse(&mut self, function: &spirv::Function) -> LowerResult<()> {
        for instruction in self.module.instructions_of(function) {
            let mut ids = instruction.operands.ids().peekable();
            match instruction.class.opcode {
                Opcode::Line => continue,
                Opcode::Load | Opcode::Store => {
                    ids.next_if(|&id| self.module.opcode_of(id).is_some_and(is_in_bounds_chain));
                }
                _ => {}
            }
            self.frame.used_ids.extend(ids);
        }
        for (number, block) in function.blocks.iter().enumerate() {
            self.frame.labels.push(block.label);
            self.frame.block_numbers.insert(block.label, number);
        }

        let mut successors = Vec::new();
        for block in &function.blocks {
            successors.push(self.successors(block)?);
        }
        self.frame.cfg = Cfg::new(&successors)?;
        self.diagnostics.has_irreducible_flow |= self.frame.cfg.is_irreducible;
        if self.frame.cfg.is_misordered {
            self.diagnostics
                .tolerate("a block stands before one that dominates it");
        }
        Ok(())
    }

    fn lower_block(
        &mut self,
        number: usize,
        block: &spirv::Block,
        return_type: &Ty,
    ) -> program::Block {
        self.frame.current_block = number;
        for site in block.sites() {
            let instruction = self.module.code.at(site);
            let value = match instruction.class.opcode {
                Opcode::Line
                | Opcode::NoLine
                | Opcode::Nop
                | Opcode::LoopMerge
                | Opcode::SelectionMerge
                | Opcode::LoopControlINTEL => continue,
                // A phi has been defined already, so it only remains to be traced.
                Opcode::Phi => instruction
                    .result_id
                    .and_then(|id| self.local_value(id).ok().flatten()),
                _ => self.define_result(site, Self::lower_instruction),
            };
            self.trace(site, value);
        }

        let site = block.terminator();
        self.trace(site, None);
        let exit =
            self.lower_or_record(site, |this, inst| this.lower_terminator(inst, return_type));
        program::Block {
            steps: mem::take(&mut self.builder.steps),
            exit: exit.unwrap_or(Exit::Unreachable),
            site,
            cost: block.body.len() as u64 + 1,
        }
    }

    /// Lowers the instruction at `site` with `lower`, and binds its result id to the value. An
    /// error is recorded, and gives `None`.
    pub(super) fn define_result(
        &mut self,
        site: Site,
        lower: impl FnOnce(&mut Self, &Inst<'a>) -> LowerResult<Vec<Slot>>,
    ) -> Option<Value> {
        let value = self.lower_or_record(site, |this, inst| {
            let slot_count = inst.ty.slot_count()?;
            this.count_scalars(slot_count)?;
            let slots = lower(this, inst)?;
            if slots.len() != slot_count {
                return Err(invalid("its result type does not fit the operation"));
            }
            Ok(Value {
                ty: inst.ty.clone(),
                slots: slots.into(),
            })
        });

        if let Some(id) = self.module.code.at(site).result_id {
            let definition = Definition {
                value: value.clone().or_else(|| self.placeholder(site).ok()),
                block: self.frame.current_block,
            };
            self.frame.definitions.insert(id, definition);
        }
        value
    }

    /// Makes a result for a rejected instruction, so that its uses can be checked too.
    fn placeholder(&mut self, site: Site) -> LowerResult<Value> {
        let ty = self.begin_instruction(site)?.ty;
        let slot_count = ty.slot_count()?;
        self.count_scalars(slot_count)?;
        let slots = self.builder.new_slots(slot_count).into();
        Ok(Value { ty, slots })
    }

    /// Returns the value of `id` as the current block sees it, or `None` if this function has not
    /// defined it.
    pub(super) fn local_value(&mut self, id: Id) -> LowerResult<Option<Value>> {
        let Some(Definition { value, block }) = self.frame.definitions.get(&id).cloned() else {
            return Ok(None);
        };
        let cfg = &self.frame.cfg;
        if !cfg.dominates(block, self.frame.current_block) {
            let name = self.module.code.name(id);
            return Err(invalid(format!(
                "{name} is not defined on every path to this use"
            )));
        }
        let Some(value) = value else {
            return Err(unsupported("the result of an instruction that was refused"));
        };

        let definition = cfg.position(block);
        let user = cfg.position(self.frame.current_block);
        if cfg.may_rerun_before(definition, user) {
            Ok(Some(self.live_out(id, value, definition)))
        } else {
            Ok(Some(value))
        }
    }

    /// Returns a copy of a value that later iterations of its loop do not overwrite. On first use,
    /// the steps that make the copy are added to the block that defines the value.
    fn live_out(&mut self, id: Id, value: Value, definition: BlockId) -> Value {
        if let Some(copy) = self.frame.live_outs.get(&id) {
            return copy.clone();
        }

        let site = self.module.index.definitions[&id];
        let slots = self.builder.new_slots(value.slots.len());
        let steps = &mut self.frame.function.blocks[definition.0].steps;
        for (&to, &from) in slots.iter().zip(value.slots.iter()) {
            let op = Op::SaveLiveOut(SlotCopy { to, from });
            steps.push(Step::new(op, site));
        }

        let copy = Value {
            ty: value.ty,
            slots: slots.into(),
        };
        self.frame.live_outs.insert(id, copy.clone());
        copy
    }

    /// When lowering for a trace, emits the step that shows an instruction and its result.
    fn trace(&mut self, site: Site, result: Option<Value>) {
        if self.purpose != Purpose::Trace {
            return;
        }
        let shown = match result {
            Some(value) if !value.slots.is_empty() => Some(PrintedValue::from(&value)),
            _ => None,
        };
        self.builder.site = site;
        self.builder.push(Op::Observe(shown));
    }
}
