//! The place in the shrunk kernel that a guilty operation comes from.

use zediff_reference::Module;

use crate::ir::{InstructionExt, Op};

pub enum Origin {
    Instruction {
        /// The index among the module's instructions.
        index: usize,
        /// The line of the module's assembly, from 1.
        line: usize,
        text: String,
    },
    SourceLine(u32),
}

impl Origin {
    pub(super) fn of_instruction(module: &Module, index: usize) -> Option<Self> {
        // A string at the start of a module may take several lines, so they are counted from the
        // end. Each function has an empty line before it.
        let later = module.instructions().get(index + 1..)?;
        let later_functions = later.iter().filter(|it| it.op() == Op::Function).count();
        let later_lines = later.len() + later_functions;
        let assembly = module.to_assembly();
        Some(Self::Instruction {
            index,
            line: assembly.lines().count().checked_sub(later_lines)?,
            text: assembly.lines().nth_back(later_lines)?.trim().to_owned(),
        })
    }
}
