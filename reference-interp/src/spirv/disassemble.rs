//! Instructions as text, with names that a person can follow.

use std::fmt::Write;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operands::Context;
use super::{Code, Id, Operands, Site, enumerants};

/// Longer names, such as those of C++ templates, are cut.
const MAX_NAME: usize = 48;
const MAX_QUOTE: usize = 200;

impl Code {
    /// The whole module, in a form that both this crate and `spirv-as` read.
    pub fn to_assembly(&self) -> String {
        let context = self.context();
        let mut text = format!(
            "; SPIR-V\n; Version: {}.{}\n",
            self.version.0, self.version.1
        );
        for instruction in &self.instructions {
            if instruction.class.opcode == Op::Function {
                text.push('\n');
            }
            let result = instruction
                .result_id
                .map(|id| format!("{} =", self.name(id)))
                .unwrap_or_default();
            let _ = writeln!(
                text,
                "{result:>16} {}",
                self.operation(instruction, &context)
            );
        }
        text
    }

    /// An instruction as a message cites it, with its place in the source where the module records one.
    pub fn quote(&self, site: Site) -> String {
        let mut text = self.shower()(site);
        if let Some((cut, _)) = text.char_indices().nth(MAX_QUOTE) {
            text.replace_range(cut.., "...");
        }
        match self.source_line(site) {
            Some((file, line)) => format!("`{text}` ({file}:{line})"),
            None => format!("`{text}`"),
        }
    }

    fn source_line(&self, site: Site) -> Option<(&str, u64)> {
        let ends_scope = |op| {
            matches!(
                op,
                Op::Line | Op::NoLine | Op::Label | Op::Function | Op::FunctionEnd
            )
        };
        let line = self.instructions[..site.0 as usize]
            .iter()
            .rfind(|earlier| ends_scope(earlier.class.opcode))?;
        let file = line
            .operands
            .id(0)
            .filter(|_| line.class.opcode == Op::Line)?;
        let string = self
            .instructions
            .iter()
            .find(|instruction| instruction.result_id == Some(file))?;
        string
            .operands
            .text(0)
            .zip(line.operands.literal(1).filter(|&number| number != 0))
    }

    /// Shows instructions, each on one line.
    pub fn shower(&self) -> impl Fn(Site) -> String {
        let context = self.context();
        move |site| {
            let instruction = self.at(site);
            let result = instruction
                .result_id
                .map(|id| format!("{} = ", self.name(id)))
                .unwrap_or_default();
            result + &self.operation(instruction, &context)
        }
    }

    /// With its `%`.
    pub fn name(&self, id: Id) -> String {
        match self.names.get_or_init(|| self.invent_names()).get(&id) {
            Some(name) => format!("%{name}"),
            None => format!("%{id}"),
        }
    }

    fn context(&self) -> Context {
        let mut context = Context::default();
        let declarations = self
            .instructions
            .iter()
            .take_while(|instruction| instruction.class.opcode != Op::Function);
        declarations.for_each(|instruction| context.observe(instruction));
        context
    }

    fn operation(&self, instruction: &Instruction, context: &Context) -> String {
        let mut words = vec![format!("Op{}", instruction.class.opname)];
        words.extend(instruction.result_type.map(|ty| self.name(ty)));
        let is_constant = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
        let number = context
            .number(instruction.result_type)
            .filter(|_| is_constant);
        let literal =
            |bits: u64| number.map_or_else(|| bits.to_string(), |number| number.show(bits));
        words.extend(instruction.operands.iter().map(|operand| {
            match operand {
                Operand::IdRef(id) | Operand::IdScope(id) | Operand::IdMemorySemantics(id) => {
                    self.name(*id)
                }
                Operand::LiteralString(text) => {
                    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
                }
                Operand::LiteralBit32(word) => literal((*word).into()),
                Operand::LiteralBit64(bits) => literal(*bits),
                Operand::LiteralSpecConstantOpInteger(op) => format!("{op:?}"),
                Operand::LiteralExtInstInteger(number) => context
                    .set(instruction.operands.id(0))
                    .and_then(|set| set.lookup_opcode(*number))
                    .map_or_else(|| number.to_string(), |known| known.opname.to_owned()),
                enumerant => enumerants::name(enumerant),
            }
        }));
        words.join(" ")
    }

    /// Names from OpName, and for types and constants from what they are.
    fn invent_names(&self) -> FxHashMap<Id, String> {
        let context = self.context();
        let mut names = FxHashMap::default();
        let mut taken = FxHashSet::default();
        for instruction in &self.instructions {
            let (id, wish) = match instruction.class.opcode {
                Op::Name => (
                    instruction.operands.id(0),
                    instruction.operands.text(1).map(str::to_owned),
                ),
                _ => (
                    instruction.result_id,
                    describe(instruction, &names, &context),
                ),
            };
            let (Some(id), Some(wish)) = (id.filter(|id| !names.contains_key(id)), wish) else {
                continue;
            };
            let mut name: String = wish
                .chars()
                .take(MAX_NAME)
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
                .collect();
            // A name of digits alone could be another id's number.
            while name.chars().all(|c| c.is_ascii_digit()) || !taken.insert(name.clone()) {
                let _ = write!(name, "_{id}");
            }
            names.insert(id, name);
        }
        names
    }
}

fn describe(
    instruction: &Instruction,
    names: &FxHashMap<Id, String>,
    context: &Context,
) -> Option<String> {
    let operands = &instruction.operands;
    let name = |id: Option<Id>| names.get(&id?);
    Some(match instruction.class.opcode {
        Op::TypeVoid => "void".into(),
        Op::TypeBool => "bool".into(),
        Op::TypeStruct => "struct".into(),
        Op::TypeFunction => "signature".into(),
        Op::ConstantTrue => "true".into(),
        Op::ConstantFalse => "false".into(),
        Op::ExtInstImport => operands.text(0)?.to_ascii_lowercase(),
        Op::TypeInt => format!("i{}", operands.literal(0)?),
        Op::TypeFloat => format!("f{}", operands.literal(0)?),
        Op::TypeVector => format!("{}x{}", name(operands.id(0))?, operands.literal(1)?),
        Op::TypeArray => format!("{}_array", name(operands.id(0))?),
        Op::TypePointer => {
            let space = match operands.first()? {
                Operand::StorageClass(StorageClass::CrossWorkgroup) => "global".into(),
                Operand::StorageClass(StorageClass::Workgroup) => "local".into(),
                Operand::StorageClass(StorageClass::Function) => "private".into(),
                Operand::StorageClass(StorageClass::UniformConstant) => "constant".into(),
                other => other.to_string().to_ascii_lowercase(),
            };
            format!("{space}_{}", name(operands.id(1))?)
        }
        Op::Constant => {
            let value = context
                .number(instruction.result_type)?
                .show(operands.literal(0)?);
            format!(
                "{}_{}",
                name(instruction.result_type)?,
                value.replace('-', "n")
            )
        }
        _ => return None,
    })
}
