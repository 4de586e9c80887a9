//! Writes instructions as text: a whole module as assembly, or one instruction for a message.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;

use super::names::generate_names;
use super::operands::Context;
use super::{Code, Id, Operands, Site, enumerants};

/// An instruction that a message quotes is truncated after this many characters.
const MAX_QUOTE_CHARS: usize = 200;

/// The width of the column that holds `%name =` in assembly.
const RESULT_COLUMN_WIDTH: usize = 16;

impl Code {
    /// Returns the whole module, in a form that both this crate and `spirv-as` read.
    pub fn to_assembly(&self) -> String {
        let context = self.context();
        let (major, minor) = self.version;
        let mut text = format!("; SPIR-V\n; Version: {major}.{minor}\n");
        for instruction in &self.instructions {
            if instruction.class.opcode == Op::Function {
                text.push('\n');
            }
            let result = match instruction.result_id {
                Some(id) => format!("{} =", self.name(id)),
                None => String::new(),
            };
            let operation = self.format_operation(instruction, &context);
            text += &format!("{result:>RESULT_COLUMN_WIDTH$} {operation}\n");
        }
        text
    }

    /// Returns an instruction as a message cites it, with its place in the source if the module
    /// records one.
    pub fn quote(&self, site: Site) -> String {
        let mut text = self.format_instruction(site, &self.context());
        if let Some((cut, _)) = text.char_indices().nth(MAX_QUOTE_CHARS) {
            text.replace_range(cut.., "...");
        }
        match self.source_line(site) {
            Some((file, line)) => format!("`{text}` ({file}:{line})"),
            None => format!("`{text}`"),
        }
    }

    /// Returns a function that formats the instruction at a site, on one line. For many
    /// instructions this is cheaper than [`quote`](Self::quote), which scans the module each time.
    pub fn instruction_formatter(&self) -> impl Fn(Site) -> String {
        let context = self.context();
        move |site| self.format_instruction(site, &context)
    }

    /// Returns the name of an id, with its leading `%`.
    pub fn name(&self, id: Id) -> String {
        let names = self
            .names
            .get_or_init(|| generate_names(&self.instructions, &self.context()));
        match names.get(&id) {
            Some(name) => format!("%{name}"),
            None => format!("%{id}"),
        }
    }

    /// Returns the file and the line of the OpLine that applies to `site`.
    fn source_line(&self, site: Site) -> Option<(&str, u64)> {
        let sets_or_ends_line = |instruction: &&Instruction| {
            matches!(
                instruction.class.opcode,
                Op::Line | Op::NoLine | Op::Label | Op::Function | Op::FunctionEnd
            )
        };
        let earlier = &self.instructions[..site.0 as usize];
        let marker = earlier.iter().rfind(sets_or_ends_line)?;
        if marker.class.opcode != Op::Line {
            return None;
        }

        let file_id = marker.operands.id(0)?;
        let line = marker.operands.literal(1).filter(|&line| line != 0)?;
        let file = self
            .instructions
            .iter()
            .find(|instruction| instruction.result_id == Some(file_id))?;
        Some((file.operands.text(0)?, line))
    }

    /// Collects the numeric types and the extended sets, which are declared before the functions.
    fn context(&self) -> Context {
        let mut context = Context::default();
        for instruction in &self.instructions {
            if instruction.class.opcode == Op::Function {
                break;
            }
            context.record_declaration(instruction);
        }
        context
    }

    fn format_instruction(&self, site: Site, context: &Context) -> String {
        let instruction = self.at(site);
        let operation = self.format_operation(instruction, context);
        match instruction.result_id {
            Some(id) => format!("{} = {operation}", self.name(id)),
            None => operation,
        }
    }

    /// Formats an instruction from its opcode on.
    fn format_operation(&self, instruction: &Instruction, context: &Context) -> String {
        let mut words = vec![format!("Op{}", instruction.class.opname)];
        if let Some(ty) = instruction.result_type {
            words.push(self.name(ty));
        }
        for operand in &instruction.operands {
            words.push(self.format_operand(operand, instruction, context));
        }
        words.join(" ")
    }

    fn format_operand(
        &self,
        operand: &Operand,
        instruction: &Instruction,
        context: &Context,
    ) -> String {
        match operand {
            Operand::IdRef(id) | Operand::IdScope(id) | Operand::IdMemorySemantics(id) => {
                self.name(*id)
            }
            Operand::LiteralString(text) => {
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            Operand::LiteralBit32(word) => format_literal((*word).into(), instruction, context),
            Operand::LiteralBit64(bits) => format_literal(*bits, instruction, context),
            Operand::LiteralSpecConstantOpInteger(op) => format!("{op:?}"),
            Operand::LiteralExtInstInteger(number) => {
                let set = context.extended_set(instruction.operands.id(0));
                match set.and_then(|set| set.lookup_opcode(*number)) {
                    Some(class) => class.opname.to_owned(),
                    None => number.to_string(),
                }
            }
            enumerant => enumerants::name(enumerant),
        }
    }
}

/// Formats a constant's value as its type says, and any other literal as an unsigned integer.
fn format_literal(bits: u64, instruction: &Instruction, context: &Context) -> String {
    let is_constant = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
    match context.number_type(instruction.result_type) {
        Some(ty) if is_constant => ty.format(bits),
        _ => bits.to_string(),
    }
}
