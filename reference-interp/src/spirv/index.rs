//! Indexes a module's instructions by id, by function and by block.

use std::ops::Range;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{Capability, Decoration, FunctionParameterAttribute, LinkageType, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Id, Operands, Site};

#[derive(Debug, Default)]
pub(crate) struct Index {
    pub definitions: FxHashMap<Id, Site>,
    /// The names that OpName gives.
    pub names: FxHashMap<Id, String>,
    decorations: FxHashMap<Id, Vec<Site>>,
    /// For each id, the decoration groups that it belongs to.
    groups: FxHashMap<Id, Vec<Id>>,
    /// The declared capabilities, and those that they imply.
    pub capabilities: FxHashSet<Capability>,
    pub extensions: Vec<String>,
    pub entry_points: Vec<EntryPoint>,
    /// For each function's id, its execution modes.
    pub execution_modes: FxHashMap<Id, Vec<Site>>,
    pub memory_model: Option<Site>,
    /// The types, constants and variables outside functions, in order.
    pub declarations: Vec<Site>,
    pub functions: Vec<Function>,
    /// For each function's id, its index in `functions`.
    function_numbers: FxHashMap<Id, usize>,
    /// The instructions that stand where they may not, each with the rule that it breaks.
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
    /// The sites from OpFunction to OpFunctionEnd.
    pub extent: Range<u32>,
    pub parameters: Vec<Site>,
    /// The blocks, of which an import has none.
    pub blocks: Vec<Block>,
}

impl Function {
    /// Returns the site of the OpFunction.
    pub fn site(&self) -> Site {
        Site(self.extent.start)
    }

    pub fn has_body(&self) -> bool {
        !self.blocks.is_empty()
    }
}

#[derive(Debug)]
pub(crate) struct Block {
    pub label: Id,
    /// The sites between the label and the terminator.
    pub body: Range<u32>,
}

impl Block {
    /// Returns the sites between the label and the terminator.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        self.body.clone().map(Site)
    }

    pub fn terminator(&self) -> Site {
        Site(self.body.end)
    }
}

/// A function whose OpFunctionEnd has not been reached yet.
struct OpenFunction {
    function: Function,
    /// The block whose terminator has not been reached yet.
    block: Option<Block>,
}

impl OpenFunction {
    fn new(id: Id, site: Site) -> Self {
        let function = Function {
            id,
            extent: site.0..site.0,
            parameters: Vec::new(),
            blocks: Vec::new(),
        };
        Self {
            function,
            block: None,
        }
    }

    /// Adds the next instruction, and returns the rule that it breaks if it is misplaced.
    fn add(&mut self, site: Site, instruction: &Instruction) -> Option<&'static str> {
        let next = site.0 + 1;
        self.function.extent.end = next;
        let is_in_block = self.block.is_some();

        match instruction.class.opcode {
            op @ (Op::Label | Op::FunctionEnd) => {
                if op == Op::Label {
                    let label = instruction.result_id.unwrap_or(0);
                    self.block = Some(Block {
                        label,
                        body: next..next,
                    });
                }
                if is_in_block {
                    return Some("the block before this ends without a branch or a return");
                }
            }
            Op::FunctionParameter if !is_in_block && self.function.blocks.is_empty() => {
                self.function.parameters.push(site);
            }
            Op::Function => return Some("the function before this has no OpFunctionEnd"),
            // Debug information may stand between blocks.
            Op::Line | Op::NoLine | Op::Nop | Op::ExtInst => {}
            _ if !is_in_block => {
                return Some("this instruction is outside every block: an OpLabel must come first");
            }
            op if is_block_terminator(op) => {
                if let Some(mut block) = self.block.take() {
                    block.body.end = site.0;
                    self.function.blocks.push(block);
                }
            }
            _ => {}
        }
        None
    }
}

impl Index {
    pub fn new(code: &Code) -> Self {
        let mut index = Self::default();
        let mut open: Option<OpenFunction> = None;
        for (site, instruction) in code.sites() {
            let op = instruction.class.opcode;
            if let Some(id) = instruction.result_id {
                index.define(id, site);
            }

            match &mut open {
                None if op == Op::Function => {
                    open = Some(OpenFunction::new(instruction.result_id.unwrap_or(0), site));
                }
                None => index.add_outside_function(site, instruction),
                Some(function) => {
                    if let Some(rule) = function.add(site, instruction) {
                        index.misplaced.push((site, rule));
                    }
                }
            }

            if op == Op::FunctionEnd
                && let Some(OpenFunction { function, .. }) = open.take()
            {
                index
                    .function_numbers
                    .insert(function.id, index.functions.len());
                index.functions.push(function);
            }
        }

        if let Some(OpenFunction { function, .. }) = open {
            let rule = "the module ends before this function does; is the file cut short?";
            index.misplaced.push((function.site(), rule));
        }
        index
    }

    fn define(&mut self, id: Id, site: Site) {
        let first_definition = *self.definitions.entry(id).or_insert(site);
        if first_definition != site {
            self.misplaced
                .push((site, "this id already has a definition"));
        }
    }

    fn add_outside_function(&mut self, site: Site, instruction: &Instruction) {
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
            Op::Name => {
                self.names.insert(target, text(1));
            }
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

    /// Adds a capability, and those that it implicitly declares.
    fn enable(&mut self, capability: Capability) {
        if self.capabilities.insert(capability) {
            for implied in Operand::Capability(capability).required_capabilities() {
                self.enable(implied);
            }
        }
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.function_numbers
            .get(&id)
            .map(|&number| &self.functions[number])
    }
}

/// A module's instructions together with their index.
#[derive(Clone, Copy)]
pub(crate) struct IndexedModule<'a> {
    pub code: &'a Code,
    pub index: &'a Index,
}

impl<'a> IndexedModule<'a> {
    /// Returns the instruction that defines `id`.
    pub fn definition(self, id: Id) -> Option<&'a Instruction> {
        let site = *self.index.definitions.get(&id)?;
        Some(self.code.at(site))
    }

    /// Returns the opcode of the instruction that defines `id`.
    pub fn opcode_of(self, id: Id) -> Option<Op> {
        Some(self.definition(id)?.class.opcode)
    }

    /// Returns a function's instructions, from OpFunction to OpFunctionEnd.
    pub fn instructions_of(self, function: &Function) -> &'a [Instruction] {
        let Range { start, end } = function.extent;
        &self.code.instructions[start as usize..end as usize]
    }

    pub fn has_capability(self, capability: Capability) -> bool {
        self.index.capabilities.contains(&capability)
    }

    /// Returns the decorations of an instruction's result.
    pub fn decorations(self, instruction: &Instruction) -> Decorations<'a> {
        self.decorations_of(instruction.result_id.unwrap_or(0))
    }

    pub fn decorations_of(self, id: Id) -> Decorations<'a> {
        Decorations { module: self, id }
    }
}

/// The decorations of one id, those of its groups included.
#[derive(Clone, Copy)]
pub(crate) struct Decorations<'a> {
    module: IndexedModule<'a>,
    id: Id,
}

impl<'a> Decorations<'a> {
    /// Returns the operands of each `wanted` decoration.
    fn all(self, wanted: Decoration) -> impl Iterator<Item = &'a [Operand]> {
        let IndexedModule { code, index } = self.module;
        let groups = index.groups.get(&self.id).into_iter().flatten().copied();
        let targets = groups.chain([self.id]);
        let sites = targets
            .filter_map(|id| index.decorations.get(&id))
            .flatten();
        sites.filter_map(move |&site| match &code.at(site).operands[..] {
            [_, Operand::Decoration(decoration), rest @ ..] if *decoration == wanted => Some(rest),
            _ => None,
        })
    }

    /// Returns the operands of the first `wanted` decoration.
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

    /// Returns the name under which the id is imported.
    pub fn import_name(self) -> Option<&'a str> {
        match self.get(Decoration::LinkageAttributes)? {
            [
                Operand::LiteralString(name),
                Operand::LinkageType(LinkageType::Import),
            ] => Some(name),
            _ => None,
        }
    }
}
