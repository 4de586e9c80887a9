//! Converting between an [`Ir`] and the flat forms of a module.

use std::collections::HashMap;

use rspirv::binary::Assemble;
use rspirv::spirv::MAGIC_NUMBER;
use zediff_reference::{Module, ReadError};

use super::{Block, Function, Id, Instruction, InstructionExt, Ir, Op, definition, statement};

/// Positions of words in a binary's header.
const VERSION_WORD: usize = 1;
const BOUND_WORD: usize = 3;

impl Ir {
    /// Groups a module's instructions into functions and blocks. Debug information that stands
    /// between blocks or between functions is lost.
    pub fn of(module: &Module) -> Self {
        let (words, _) = module.binary().as_chunks();
        let version = words.get(VERSION_WORD).copied();
        let mut ir = Self::new(version.map_or(0, u32::from_le_bytes));

        let mut is_in_block = false;
        for instruction in module.instructions().iter().cloned() {
            if let Some(id) = instruction.id() {
                ir.last_id = ir.last_id.max(id.word());
            }
            match (instruction.op(), ir.functions.last_mut()) {
                (Op::Function, _) => ir.functions.push(Function {
                    head: instruction,
                    parameters: Vec::new(),
                    blocks: Vec::new(),
                }),
                (_, None) => ir.globals.push(instruction),
                (Op::FunctionParameter, Some(function)) => function.parameters.push(instruction),
                (Op::Label, Some(function)) => {
                    function.blocks.push(Block::new(instruction.expect_id()));
                    is_in_block = true;
                }
                (_, Some(function)) => {
                    let ends_block = instruction.is_terminator();
                    if is_in_block && let Some(block) = function.blocks.last_mut() {
                        block.body.push(instruction);
                    }
                    if ends_block {
                        is_in_block = false;
                    }
                }
            }
        }
        ir
    }

    /// Prints the module with the ids of [`Self::to_binary`], so equal modules give equal text.
    pub fn to_assembly(&self) -> Result<String, ReadError> {
        Ok(Module::from_binary(&self.to_binary())?.to_assembly())
    }

    /// Assembles the module. Ids are numbered afresh, in the order in which they first appear.
    pub fn to_binary(&self) -> Vec<u8> {
        let mut words = vec![MAGIC_NUMBER, self.version, 0, 0, 0];
        let mut new_ids = HashMap::new();

        let code = self.functions.iter().flat_map(flatten);
        for mut instruction in self.globals.iter().cloned().chain(code) {
            instruction.map_all_ids(|id| {
                let next = Id::new(new_ids.len() as u32 + 1);
                *new_ids.entry(id).or_insert(next)
            });
            instruction.assemble_into(&mut words);
        }

        words[BOUND_WORD] = new_ids.len() as u32 + 1;
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

/// Returns a function's instructions as a binary has them, with the labels and the end.
fn flatten(function: &Function) -> Vec<Instruction> {
    let mut instructions = vec![function.head.clone()];
    instructions.extend_from_slice(&function.parameters);
    for block in &function.blocks {
        instructions.push(definition(Op::Label, None, block.label, Vec::new()));
        instructions.extend_from_slice(&block.body);
    }
    instructions.push(statement(Op::FunctionEnd, Vec::new()));
    instructions
}
