//! The instructions that end a block: branches, switches and returns.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

use super::cfg::ENTRY_BLOCK;
use super::types::{Kind, Ty};
use super::{Inst, LowerResult, Lowerer, invalid, invalid_with_remedy, unsupported};
use crate::program::{Exit, Scalar};
use crate::spirv::{self, Id, Operands};

impl Lowerer<'_> {
    pub(super) fn lower_terminator(&mut self, inst: &Inst, return_type: &Ty) -> LowerResult<Exit> {
        Ok(match inst.op {
            Opcode::Branch => Exit::Jump(self.make_edge(inst.operand_id(0)?)?),
            Opcode::BranchConditional => Exit::Branch {
                condition: self.scalar_operand(inst, 0, Scalar::Bool)?,
                then: self.make_edge(inst.operand_id(1)?)?,
                otherwise: self.make_edge(inst.operand_id(2)?)?,
            },
            Opcode::Switch => self.switch(inst)?,
            Opcode::Return if matches!(return_type.kind, Kind::Void) => Exit::Return(Vec::new()),
            Opcode::Return => {
                return Err(invalid_with_remedy(
                    "this function has a result",
                    "use OpReturnValue",
                ));
            }
            Opcode::ReturnValue => {
                Exit::Return(self.operand_of_type(inst, 0, return_type)?.to_vec())
            }
            Opcode::Unreachable => Exit::Unreachable,
            op => return Err(unsupported(format!("Op{op:?}"))),
        })
    }

    fn switch(&mut self, inst: &Inst) -> LowerResult<Exit> {
        let selector = self.int_operand(inst, 0)?.slot;
        let default = inst.operand_id(1)?;

        // Cases with the same target share one edge.
        let mut edges = vec![self.make_edge(default)?];
        let mut edge_of_label = FxHashMap::from_iter([(default, 0)]);
        let mut cases = Vec::new();
        for pair in inst.operands[2..].chunks(2) {
            let (Some(value), Some(label)) = (pair.literal(0), pair.id(1)) else {
                continue;
            };
            let edge = *edge_of_label.entry(label).or_insert(edges.len());
            if edge == edges.len() {
                edges.push(self.make_edge(label)?);
            }
            cases.push((value, edge));
        }

        cases.sort_unstable();
        if !cases.is_sorted_by(|(a, _), (b, _)| a < b) {
            return Err(invalid("two cases have the same value"));
        }
        Ok(Exit::Switch {
            selector,
            cases,
            edges,
        })
    }

    /// Returns the numbers of the blocks that `block` can branch to.
    pub(super) fn successors(&mut self, block: &spirv::Block) -> LowerResult<Vec<usize>> {
        self.builder.site = block.terminator();
        let terminator = self.module.code.at(block.terminator());
        let targets = match terminator.class.opcode {
            Opcode::Branch => &terminator.operands[..],
            Opcode::BranchConditional | Opcode::Switch => &terminator.operands[1..],
            _ => return Ok(Vec::new()),
        };
        targets
            .ids()
            .map(|label| self.branch_target(label))
            .collect()
    }

    /// Returns the number of the block that a branch to `label` leads to.
    pub(super) fn branch_target(&self, label: Id) -> LowerResult<usize> {
        let number = self.block_number(label)?;
        if number == ENTRY_BLOCK {
            return Err(invalid_with_remedy(
                "no branch may lead to a function's first block",
                "put an empty block before it",
            ));
        }
        Ok(number)
    }

    /// Returns the number of the block that `label` starts, which must be in this function.
    pub(super) fn block_number(&self, label: Id) -> LowerResult<usize> {
        self.frame
            .block_numbers
            .get(&label)
            .copied()
            .ok_or_else(|| {
                let name = self.module.code.name(label);
                invalid(format!("{name} is not a block of this function"))
            })
    }
}
