//! Putting a function's body in the place of the only call to it.

use std::collections::HashMap;

use super::draft::Draft;
use crate::ir::{Block, Id, Instruction, InstructionExt, Op, refs, statement};

impl Draft {
    pub fn inline(&mut self, call: Id) {
        let functions = self.ir.functions.iter().enumerate();
        let mut blocks = functions.flat_map(|(function, found)| {
            found
                .blocks
                .iter()
                .enumerate()
                .map(move |block| (function, block))
        });
        let Some((caller, block, index)) = blocks.find_map(|(function, (block, found))| {
            Some((
                function,
                block,
                found
                    .body
                    .iter()
                    .position(|instruction| instruction.id() == call)?,
            ))
        }) else {
            return;
        };
        let call = self.ir.functions[caller].blocks[block].body[index].clone();
        let has_body = |&callee: &usize| !self.ir.functions[callee].blocks.is_empty();
        let callee = self
            .ir
            .functions
            .iter()
            .position(|function| function.head.id() == call.id_at(0));
        let Some(callee) = callee.filter(has_body) else {
            return;
        };

        let (after, mut callee_blocks) =
            (self.ir.fresh_id(), self.ir.functions[callee].blocks.clone());
        let mut results = Vec::new();
        for Block { label, body } in &mut callee_blocks {
            if let Some(last) = body
                .last_mut()
                .filter(|last| matches!(last.op(), Op::Return | Op::ReturnValue))
            {
                results.extend(last.ids().flat_map(|value| [value, *label]));
                *last = statement(Op::Branch, refs([after]));
            }
        }
        let variables: Vec<_> = callee_blocks[0]
            .body
            .extract_if(.., |found| found.op() == Op::Variable)
            .collect();

        let function = &mut self.ir.functions[caller];
        function.rename_parent(function.blocks[block].label, after);
        let mut rest = function.blocks[block].body.split_off(index + 1);
        function.blocks[block].body[index] = statement(Op::Branch, refs([callee_blocks[0].label]));
        if !results.is_empty() {
            rest.insert(
                0,
                Instruction::new(Op::Phi, call.result_type, call.result_id, refs(results)),
            );
        }
        function
            .blocks
            .extend(callee_blocks.into_iter().chain([Block {
                label: after,
                body: rest,
            }]));
        function.blocks[0].body.splice(0..0, variables);

        let parameters = self.ir.functions.remove(callee).parameters;
        self.ir.substitute(
            &parameters
                .iter()
                .map(InstructionExt::id)
                .zip(call.ids().skip(1))
                .collect::<HashMap<_, _>>(),
        );
    }
}
