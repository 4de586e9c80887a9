//! Reading, making and renumbering single instructions.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;

use super::Id;

/// Accessors for rspirv's [`Instruction`].
///
/// A position counts among the operands, which include neither the result's type nor its id.
pub trait InstructionExt {
    fn op(&self) -> Op;

    /// Returns the result's id.
    fn id(&self) -> Option<Id>;

    /// Returns the result's id, where the opcode is known to have one.
    ///
    /// # Panics
    ///
    /// Panics if the instruction has no result. The reader follows the grammar, so that depends
    /// only on the opcode.
    fn expect_id(&self) -> Id;

    /// Returns the result's type.
    fn ty(&self) -> Option<Id>;

    fn id_at(&self, position: usize) -> Option<Id>;

    /// Returns the number at this position, or 0 if there is none.
    fn literal_at(&self, position: usize) -> u64;

    fn string_at(&self, position: usize) -> Option<&str>;

    /// Returns the ids among the operands.
    fn ids(&self) -> impl Iterator<Item = Id>;

    /// Returns every id that the instruction depends on: its operands, and then its type.
    fn uses(&self) -> impl Iterator<Item = Id>;

    /// Replaces the ids among the operands.
    fn map_operand_ids(&mut self, replace: impl FnMut(Id) -> Id);

    /// Replaces the result's type, the result's id and the ids among the operands, in that order.
    fn map_all_ids(&mut self, replace: impl FnMut(Id) -> Id);

    fn is_atomic(&self) -> bool;

    fn is_access_chain(&self) -> bool;

    fn is_terminator(&self) -> bool;

    /// Whether the instruction only says something about its first operand.
    fn is_annotation(&self) -> bool;
}

impl InstructionExt for Instruction {
    fn op(&self) -> Op {
        self.class.opcode
    }

    fn id(&self) -> Option<Id> {
        self.result_id.map(Id::new)
    }

    fn expect_id(&self) -> Id {
        self.id().expect("the opcode has a result")
    }

    fn ty(&self) -> Option<Id> {
        self.result_type.map(Id::new)
    }

    fn id_at(&self, position: usize) -> Option<Id> {
        Id::in_operand(self.operands.get(position)?)
    }

    fn literal_at(&self, position: usize) -> u64 {
        match self.operands.get(position) {
            Some(&(Operand::LiteralBit32(word) | Operand::LiteralExtInstInteger(word))) => {
                word.into()
            }
            Some(&Operand::LiteralBit64(bits)) => bits,
            _ => 0,
        }
    }

    fn string_at(&self, position: usize) -> Option<&str> {
        match self.operands.get(position)? {
            Operand::LiteralString(text) => Some(text),
            _ => None,
        }
    }

    fn ids(&self) -> impl Iterator<Item = Id> {
        self.operands.iter().filter_map(Id::in_operand)
    }

    fn uses(&self) -> impl Iterator<Item = Id> {
        self.ids().chain(self.ty())
    }

    fn map_operand_ids(&mut self, mut replace: impl FnMut(Id) -> Id) {
        for word in self.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
            *word = replace(Id::new(*word)).word();
        }
    }

    fn map_all_ids(&mut self, mut replace: impl FnMut(Id) -> Id) {
        self.result_type = self.ty().map(|ty| replace(ty).word());
        self.result_id = self.id().map(|id| replace(id).word());
        self.map_operand_ids(replace);
    }

    fn is_atomic(&self) -> bool {
        self.class.opname.starts_with("Atomic")
    }

    fn is_access_chain(&self) -> bool {
        self.class.opname.ends_with("AccessChain")
    }

    fn is_terminator(&self) -> bool {
        rspirv::grammar::reflect::is_block_terminator(self.op())
    }

    fn is_annotation(&self) -> bool {
        matches!(
            self.op(),
            Op::Name
                | Op::MemberName
                | Op::Decorate
                | Op::MemberDecorate
                | Op::DecorateId
                | Op::DecorateString
                | Op::TypeForwardPointer
        )
    }
}

/// Makes an instruction with no result.
pub fn statement(op: Op, operands: Vec<Operand>) -> Instruction {
    Instruction::new(op, None, None, operands)
}

/// Makes an instruction that defines `id`. Types and labels have no `ty`.
pub fn definition(op: Op, ty: Option<Id>, id: Id, operands: Vec<Operand>) -> Instruction {
    Instruction::new(op, ty.map(Id::word), Some(id.word()), operands)
}
