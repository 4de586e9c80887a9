//! Gives each instruction of a module a line of its own, so that a compiler's dumps say where their
//! code comes from.
//!
//! `OpLine` alone is ignored. A compiler also wants a compilation unit and a scope for each
//! function, from the instruction set `OpenCL.DebugInfo.100`.

use rspirv::spirv::SourceLanguage;
use zediff_reference::Module;

use super::{Id, Instruction, InstructionExt, Ir, Op, Operand, definition, statement};

const DEBUG_INFO_SET: &str = "OpenCL.DebugInfo.100";
const DEBUG_INFO_VERSION: u32 = 0x1_0000;
const DWARF_VERSION: u32 = 4;
const FLAG_IS_DEFINITION: u32 = 1 << 3;

/// The instructions of the set that are needed here.
#[derive(Clone, Copy)]
enum Debug {
    InfoNone = 0,
    CompilationUnit = 1,
    TypeFunction = 8,
    Function = 20,
    Scope = 23,
    Source = 35,
}

/// Returns a binary in which the line of each instruction is its index in `module`, plus 1. Returns
/// `None` if the module has debug information of its own.
pub fn with_a_line_for_each_instruction(module: &Module) -> Option<Vec<u8>> {
    let instructions = module.instructions();
    let is_debug_info = |instruction: &Instruction| {
        let imported = instruction
            .string_at(0)
            .filter(|_| instruction.op() == Op::ExtInstImport);
        matches!(instruction.op(), Op::Line | Op::NoLine)
            || imported.is_some_and(|set| set.contains("ebug"))
    };
    if instructions.iter().any(is_debug_info) {
        return None;
    }

    let mut ir = Ir::of(module);
    let mut functions = std::mem::take(&mut ir.functions);
    let mut info = DebugInfo::new(ir);
    for function in functions.iter_mut().filter(|function| function.has_body()) {
        let scope = info.declare_function(function.id());
        for block in &mut function.blocks {
            let label = instructions
                .iter()
                .position(|it| it.id() == Some(block.label))?;
            let preamble_len = block.preamble_len();
            let code = block.body.split_off(preamble_len);
            block
                .body
                .push(info.instruction(Debug::Scope, vec![scope.clone()]));
            for (index, instruction) in (label + 1 + preamble_len..).zip(code) {
                let position = vec![info.file.into(), (index as u32 + 1).into(), 0_u32.into()];
                block
                    .body
                    .extend([statement(Op::Line, position), instruction]);
            }
        }
    }
    info.ir.functions = functions;
    Some(info.ir.to_binary())
}

/// A module, and the ids that its debug information refers to.
struct DebugInfo {
    ir: Ir,
    set: Id,
    void: Id,
    file: Id,
}

impl DebugInfo {
    fn new(mut ir: Ir) -> Self {
        Self {
            set: ir.declare(Op::ExtInstImport, None, vec![DEBUG_INFO_SET.into()]),
            void: ir.declare(Op::TypeVoid, None, Vec::new()),
            file: ir.declare(Op::String, None, vec!["kernel.spvasm".into()]),
            ir,
        }
    }

    fn operands(&self, debug: Debug, operands: Vec<Operand>) -> Vec<Operand> {
        [
            vec![
                self.set.into(),
                Operand::LiteralExtInstInteger(debug as u32),
            ],
            operands,
        ]
        .concat()
    }

    fn instruction(&mut self, debug: Debug, operands: Vec<Operand>) -> Instruction {
        let id = self.ir.fresh_id();
        definition(
            Op::ExtInst,
            Some(self.void),
            id,
            self.operands(debug, operands),
        )
    }

    fn declare(&mut self, debug: Debug, operands: Vec<Operand>) -> Operand {
        let operands = self.operands(debug, operands);
        self.ir
            .declare(Op::ExtInst, Some(self.void), operands)
            .into()
    }

    fn declare_function(&mut self, function: Id) -> Operand {
        let number = Operand::LiteralBit32;
        let none = self.declare(Debug::InfoNone, Vec::new());
        let source = self.declare(Debug::Source, vec![self.file.into(), none.clone()]);
        let language = number(SourceLanguage::OpenCL_C as u32);
        let unit = vec![
            number(DEBUG_INFO_VERSION),
            number(DWARF_VERSION),
            source.clone(),
            language,
        ];
        let unit = self.declare(Debug::CompilationUnit, unit);
        let ty = self.declare(Debug::TypeFunction, vec![number(0), none.clone()]);

        let name = format!("function{function}");
        let name = Operand::from(self.ir.declare(Op::String, None, vec![name.into()]));
        let (line, column) = (number(1), number(0));
        let flags = number(FLAG_IS_DEFINITION);
        let operands = vec![
            name.clone(),
            ty,
            source,
            line.clone(),
            column,
            unit,
            name,
            flags,
            line,
            function.into(),
            none,
        ];
        self.declare(Debug::Function, operands)
    }
}
