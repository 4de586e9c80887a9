//! A module's instructions by id, by function and by block.

use std::ops::Range;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{Capability, Decoration, FunctionParameterAttribute, LinkageType, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Id, Operands, Site};

#[derive(Debug, Default)]
pub(crate) struct Index {
    pub definitions: FxHashMap<Id, Site>,
    pub names: FxHashMap<Id, String>,
    decorations: FxHashMap<Id, Vec<Site>>,
    /// For each id, the decoration groups that it belongs to.
    groups: FxHashMap<Id, Vec<Id>>,
    pub capabilities: FxHashSet<Capability>,
    pub extensions: Vec<String>,
    pub entry_points: Vec<EntryPoint>,
    pub execution_modes: FxHashMap<Id, Vec<Site>>,
    pub memory_model: Option<Site>,
    /// Types, constants and variables outside functions, in order.
    pub declarations: Vec<Site>,
    pub functions: Vec<Function>,
    function_numbers: FxHashMap<Id, usize>,
    /// Instructions that stand where they may not, each with the rule.
    pub misplaced: Vec<(Site, &'static str)>,
}

#[derive(Debug)]
pub(crate) struct EntryPoint {
    pub name: String,
    pub function: Id,
    pub site: Site,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub id: Id,
    /// From OpFunction to OpFunctionEnd.
    pub extent: Range<u32>,
    pub parameters: Vec<Site>,
    /// Empty for an import.
    pub blocks: Vec<Block>,
}

impl Function {
    pub fn site(&self) -> Site {
        Site(self.extent.start)
    }
}

#[derive(Debug)]
pub(crate) struct Block {
    pub label: Id,
    /// Without the label and the terminator.
    pub body: Range<u32>,
}

impl Block {
    pub fn terminator(&self) -> Site {
        Site(self.body.end)
    }
}

impl Index {
    pub fn new(code: &Code) -> Self {
        let mut index = Self::default();
        let mut function: Option<Function> = None;
        let mut block: Option<Block> = None;
        for (site, instruction) in code.sites() {
            let (op, id) = (instruction.class.opcode, instruction.result_id.unwrap_or(0));
            if id != 0 && *index.definitions.entry(id).or_insert(site) != site {
                index
                    .misplaced
                    .push((site, "this id already has a definition"));
            }
            let Some(current) = &mut function else {
                match op {
                    Op::Function => {
                        function = Some(Function {
                            id,
                            extent: site.0..site.0,
                            parameters: vec![],
                            blocks: vec![],
                        })
                    }
                    _ => index.declare(site, instruction),
                }
                continue;
            };
            if matches!(op, Op::Label | Op::FunctionEnd) && block.take().is_some() {
                index.misplaced.push((
                    site,
                    "the block before this ends without a branch or a return",
                ));
            }
            match op {
                Op::FunctionParameter if current.blocks.is_empty() && block.is_none() => {
                    current.parameters.push(site)
                }
                Op::Label => {
                    block = Some(Block {
                        label: id,
                        body: site.0 + 1..site.0 + 1,
                    })
                }
                Op::FunctionEnd => {
                    current.extent.end = site.0 + 1;
                    index
                        .function_numbers
                        .insert(current.id, index.functions.len());
                    index.functions.extend(function.take());
                }
                Op::Function => index
                    .misplaced
                    .push((site, "the function before this has no OpFunctionEnd")),
                Op::Line | Op::NoLine | Op::Nop => {}
                Op::ExtInst if block.is_none() => {}
                _ if block.is_none() => index.misplaced.push((
                    site,
                    "this instruction is outside every block: an OpLabel must come first",
                )),
                _ if is_block_terminator(op) => {
                    current.blocks.extend(block.take().map(|block| Block {
                        body: block.body.start..site.0,
                        ..block
                    }));
                }
                _ => {}
            }
        }
        if let Some(open) = function {
            index.misplaced.push((
                open.site(),
                "the module ends before this function does; is the file cut short?",
            ));
        }
        index
    }

    fn declare(&mut self, site: Site, instruction: &Instruction) {
        let operands = &instruction.operands;
        let target = operands.id(0).unwrap_or(0);
        let text = |position| operands.text(position).unwrap_or_default().to_owned();
        match instruction.class.opcode {
            Op::Capability => {
                if let Some(Operand::Capability(capability)) = operands.first() {
                    self.enable(*capability);
                }
            }
            Op::Extension => self.extensions.push(text(0)),
            Op::MemoryModel => self.memory_model = Some(site),
            Op::EntryPoint => self.entry_points.push(EntryPoint {
                name: text(2),
                function: operands.id(1).unwrap_or(0),
                site,
            }),
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.execution_modes.entry(target).or_default().push(site)
            }
            Op::Name => drop(self.names.insert(target, text(1))),
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                self.decorations.entry(target).or_default().push(site)
            }
            Op::GroupDecorate => {
                for member in operands.iter().skip(1).filter_map(Operand::id_ref_any) {
                    self.groups.entry(member).or_default().push(target);
                }
            }
            op if op.is_debug() || op.is_annotation() => {}
            Op::Nop | Op::ExtInstImport | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
            _ => self.declarations.push(site),
        }
    }

    /// Declaring a capability declares those that it rests on.
    fn enable(&mut self, capability: Capability) {
        if self.capabilities.insert(capability) {
            Operand::Capability(capability)
                .required_capabilities()
                .into_iter()
                .for_each(|implied| self.enable(implied));
        }
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.function_numbers
            .get(&id)
            .map(|&number| &self.functions[number])
    }

    pub fn decorations<'a>(&'a self, code: &'a Code, id: Id) -> Decorations<'a> {
        Decorations {
            code,
            index: self,
            id,
        }
    }
}

/// The decorations of one id, those of its groups included.
#[derive(Clone, Copy)]
pub(crate) struct Decorations<'a> {
    code: &'a Code,
    index: &'a Index,
    id: Id,
}

impl<'a> Decorations<'a> {
    /// The operands of each `wanted` decoration.
    fn all(self, wanted: Decoration) -> impl Iterator<Item = &'a [Operand]> {
        let groups = self
            .index
            .groups
            .get(&self.id)
            .into_iter()
            .flatten()
            .copied();
        let sites = groups
            .chain([self.id])
            .filter_map(move |id| self.index.decorations.get(&id))
            .flatten();
        sites.filter_map(move |&site| match &self.code.at(site).operands[..] {
            [_, Operand::Decoration(decoration), rest @ ..] if *decoration == wanted => Some(rest),
            _ => None,
        })
    }

    pub fn get(self, wanted: Decoration) -> Option<&'a [Operand]> {
        self.all(wanted).next()
    }

    pub fn has(self, wanted: Decoration) -> bool {
        self.get(wanted).is_some()
    }

    pub fn has_attribute(self, attribute: FunctionParameterAttribute) -> bool {
        self.all(Decoration::FuncParamAttr)
            .any(|operands| operands == [Operand::FunctionParameterAttribute(attribute)])
    }

    /// The name under which the id is imported.
    pub fn import(self) -> Option<&'a str> {
        match self.get(Decoration::LinkageAttributes)? {
            [
                Operand::LiteralString(name),
                Operand::LinkageType(LinkageType::Import),
            ] => Some(name),
            _ => None,
        }
    }
}
