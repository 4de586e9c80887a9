//! Lowers phis to copies on the edges that lead to their blocks.
//!
//! A forward edge copies straight into the phi's slots. A back edge copies into a second set of
//! slots, which the loop's latch copies on, so that no copy overwrites a value that is still live.

use std::rc::Rc;

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

use super::cfg::ENTRY_BLOCK;
use super::{Inst, LowerResult, Lowerer, Value, invalid};
use crate::program::{self, Edge, Exit, Slot, SlotCopy};
use crate::spirv::{self, Id, Operands, Site};

#[derive(Clone)]
pub(super) struct Phi {
    site: Site,
    value: Value,
    /// The slots that back edges copy into. There are none unless the block is a loop header.
    latch_slots: Vec<Slot>,
    /// The id of the incoming value, for the label of each parent block.
    incoming: Rc<FxHashMap<Id, Id>>,
}

impl Lowerer<'_> {
    /// Gives slots to the phis of the block with this `number`.
    pub(super) fn declare_phis(&mut self, number: usize, block: &spirv::Block) -> Vec<Phi> {
        self.frame.current_block = number;
        let mut phis = Vec::new();
        for site in block.sites() {
            if self.module.code.at(site).class.opcode != Opcode::Phi {
                continue;
            }
            let mut incoming = FxHashMap::default();
            let value = self.define_result(site, |this, inst| {
                incoming = this.read_incoming(inst)?;
                if number == ENTRY_BLOCK {
                    return Err(invalid("a function's first block has no parents"));
                }
                Ok(this.builder.new_slots(inst.ty.slot_count()?))
            });
            let Some(value) = value else {
                continue;
            };

            let latch_slots = if self.frame.cfg.is_loop_header(number) {
                self.builder.new_slots(value.slots.len())
            } else {
                Vec::new()
            };
            phis.push(Phi {
                site,
                value,
                latch_slots,
                incoming: incoming.into(),
            });
        }
        phis
    }

    /// Reads the operands of a phi, as a map from parent to value.
    fn read_incoming(&mut self, inst: &Inst) -> LowerResult<FxHashMap<Id, Id>> {
        let mut incoming = FxHashMap::default();
        for pair in inst.operands.chunks(2) {
            let (Some(value), Some(parent)) = (pair.id(0), pair.id(1)) else {
                continue;
            };
            match incoming.insert(parent, value) {
                Some(earlier) if earlier != value => {
                    return Err(invalid("it gives two values for one parent"));
                }
                Some(_) => self.diagnostics.tolerate("an OpPhi repeats a parent"),
                None => {
                    self.block_number(parent)?;
                }
            }
        }
        Ok(incoming)
    }

    /// Makes the edge from the current block to `label`, with the copies for that block's phis.
    pub(super) fn make_edge(&mut self, label: Id) -> LowerResult<Edge> {
        let from = self.frame.current_block;
        let to = self.branch_target(label)?;
        let latch = self.frame.cfg.latch_of_edge(from, to);

        let mut copies = Vec::new();
        for phi in self.frame.phis[to].clone() {
            let targets: &[Slot] = match latch {
                Some(_) => &phi.latch_slots,
                None => &phi.value.slots,
            };
            match self.incoming_value(&phi) {
                Ok(sources) => copies.extend(slot_copies(targets, &sources)),
                Err(error) => self.diagnostics.record(self.module, phi.site, error),
            }
        }
        self.count_scalars(copies.len())?;

        let target = latch.unwrap_or(self.frame.cfg.position(to));
        Ok(Edge { target, copies })
    }

    /// Returns the value that a phi takes when control comes from the current block.
    fn incoming_value(&mut self, phi: &Phi) -> LowerResult<Rc<[Slot]>> {
        let parent = self.frame.labels[self.frame.current_block];
        let Some(&id) = phi.incoming.get(&parent) else {
            let name = self.module.code.name(parent);
            return Err(invalid(format!("it has no value for its parent {name}")));
        };
        self.value_of_type(id, &phi.value.ty)
    }

    /// Makes the latch for the loop header `block`, whose number is `header`.
    pub(super) fn make_latch(&self, header: usize, block: &spirv::Block) -> program::Block {
        let copies = self.frame.phis[header]
            .iter()
            .flat_map(|phi| slot_copies(&phi.value.slots, &phi.latch_slots))
            .collect();
        let target = self.frame.cfg.position(header);
        program::Block {
            steps: Vec::new(),
            exit: Exit::BackEdge(Edge { target, copies }),
            site: block.terminator(),
            cost: 0,
        }
    }
}

fn slot_copies(targets: &[Slot], sources: &[Slot]) -> impl Iterator<Item = SlotCopy> {
    targets
        .iter()
        .zip(sources)
        .map(|(&to, &from)| SlotCopy { to, from })
}
