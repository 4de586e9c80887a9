//! Inlining a function into its only call.
//!
//! The call's block is split in two, and the callee's blocks go between the halves. The callee is
//! moved and not copied, so its ids stay as they are.

use super::draft::Draft;
use crate::ir::{Block, Id, Instruction, InstructionExt, Op, definition, refs, statement};

impl Draft {
    /// Inlines the call whose result is `call_id`, unless its callee is imported.
    pub fn inline(&mut self, call_id: Id) {
        let Some(site) = self.ir.locate(call_id) else {
            return;
        };
        let call = self.ir.block_at(site).body[site.index].clone();
        let Some(callee) = call.id_at(0).and_then(|id| self.ir.function_index(id)) else {
            return;
        };
        if !self.ir.functions[callee].has_body() {
            return;
        }

        let mut continuation = Block::new(self.ir.fresh_id());
        let mut callee_blocks = self.ir.functions[callee].blocks.clone();
        let phi_operands = redirect_returns(&mut callee_blocks, continuation.label);
        if !phi_operands.is_empty() {
            let result = definition(Op::Phi, call.ty(), call_id, refs(phi_operands));
            continuation.body.push(result);
        }
        let variables: Vec<Instruction> = callee_blocks[0]
            .body
            .extract_if(.., |instruction| instruction.op() == Op::Variable)
            .collect();

        // Split the block at the call. Its successors are now reached from the second half.
        let caller = &mut self.ir.functions[site.function];
        caller.replace_phi_parent(caller.blocks[site.block].label, continuation.label);
        let body = &mut caller.blocks[site.block].body;
        continuation.body.extend(body.split_off(site.index + 1));
        body[site.index] = statement(Op::Branch, refs([callee_blocks[0].label]));
        caller.blocks.extend(callee_blocks);
        caller.blocks.push(continuation);
        // Variables may stand only at the start of a function.
        caller.blocks[0].body.splice(0..0, variables);

        let callee = self.ir.functions.remove(callee);
        let parameters = callee.parameters.iter().map(Instruction::expect_id);
        let arguments = call.ids().skip(1);
        self.ir.substitute(&parameters.zip(arguments).collect());
    }
}

/// Turns every return into a branch to `target`. Returns the operands of a phi that gives the
/// returned value there, which are none for a function without a result.
fn redirect_returns(blocks: &mut [Block], target: Id) -> Vec<Id> {
    let mut phi_operands = Vec::new();
    for block in blocks {
        if let Some(terminator) = block.body.last_mut()
            && matches!(terminator.op(), Op::Return | Op::ReturnValue)
        {
            if let Some(value) = terminator.id_at(0) {
                phi_operands.extend([value, block.label]);
            }
            *terminator = statement(Op::Branch, refs([target]));
        }
    }
    phi_operands
}
