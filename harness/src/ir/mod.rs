//! A SPIR-V module in a form that can be edited and built up. Nothing here checks it: the reference does that.

mod debug_info;
mod extract;
mod flow;
mod interface;
mod link;
mod types;

use std::collections::{HashMap, HashSet};

use rspirv::binary::Assemble;
pub use rspirv::dr::{Instruction, Operand};
pub use rspirv::spirv::Op;
use rspirv::spirv::{BuiltIn, Capability, Decoration, MAGIC_NUMBER, OpenclStd100Op, StorageClass};
use zediff_reference::{Module, ReadError};

pub use self::debug_info::{llvm_without_debug_paths, without_debug_paths};
pub use self::interface::{Interface, specialize};
pub use self::types::{Scalar, Shape, Types};

pub type Id = u32;

#[derive(Clone)]
pub struct Ir {
    /// As the binary's header has it.
    pub version: u32,
    /// All that stands before the functions.
    pub globals: Vec<Instruction>,
    pub functions: Vec<Function>,
    last_id: Id,
}

#[derive(Clone)]
pub struct Function {
    pub head: Instruction,
    pub parameters: Vec<Instruction>,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Block {
    pub label: Id,
    /// The terminator comes last.
    pub body: Vec<Instruction>,
}

/// What every user of an instruction asks of it.
pub trait InstructionExt {
    fn op(&self) -> Op;
    /// Its result's id, or 0.
    fn id(&self) -> Id;
    /// Its result's type, or 0.
    fn ty(&self) -> Id;
    /// The id at this position among its operands, or 0.
    fn id_at(&self, position: usize) -> Id;
    fn literal_at(&self, position: usize) -> u64;
    fn ids(&self) -> impl Iterator<Item = Id>;
    fn is_atomic(&self) -> bool;
    fn is_access_chain(&self) -> bool;
}

impl InstructionExt for Instruction {
    fn op(&self) -> Op {
        self.class.opcode
    }

    fn id(&self) -> Id {
        self.result_id.unwrap_or(0)
    }

    fn ty(&self) -> Id {
        self.result_type.unwrap_or(0)
    }

    fn id_at(&self, position: usize) -> Id {
        self.operands
            .get(position)
            .and_then(Operand::id_ref_any)
            .unwrap_or(0)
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

    fn ids(&self) -> impl Iterator<Item = Id> {
        self.operands.iter().filter_map(Operand::id_ref_any)
    }

    fn is_atomic(&self) -> bool {
        self.class.opname.starts_with("Atomic")
    }

    fn is_access_chain(&self) -> bool {
        self.class.opname.ends_with("AccessChain")
    }
}

pub fn refs(ids: impl IntoIterator<Item = Id>) -> Vec<Operand> {
    ids.into_iter().map(Operand::IdRef).collect()
}

/// An instruction with no result.
pub fn statement(op: Op, operands: Vec<Operand>) -> Instruction {
    Instruction::new(op, None, None, operands)
}

/// Every id in an instruction, its result's too.
pub fn ids_mut(instruction: &mut Instruction) -> impl Iterator<Item = &mut Id> {
    let operands = instruction
        .operands
        .iter_mut()
        .filter_map(Operand::id_ref_any_mut);
    instruction
        .result_type
        .iter_mut()
        .chain(&mut instruction.result_id)
        .chain(operands)
}

impl Function {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        [&self.head]
            .into_iter()
            .chain(&self.parameters)
            .chain(self.blocks.iter().flat_map(|block| &block.body))
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        let bodies = self.blocks.iter_mut().flat_map(|block| &mut block.body);
        [&mut self.head]
            .into_iter()
            .chain(&mut self.parameters)
            .chain(bodies)
    }
}

impl Ir {
    pub fn new(version: u32) -> Self {
        Self {
            version,
            globals: Vec::new(),
            functions: Vec::new(),
            last_id: 0,
        }
    }

    /// Debug information that stands between blocks or functions is lost.
    pub fn of(module: &Module) -> Self {
        let mut ir = Self::new(
            module
                .binary()
                .as_chunks()
                .0
                .get(1)
                .copied()
                .map_or(0, u32::from_le_bytes),
        );
        let mut is_in_block = false;
        for instruction in module.instructions().iter().cloned() {
            ir.last_id = ir.last_id.max(instruction.id());
            match (instruction.op(), ir.functions.last_mut()) {
                (Op::Function, _) => ir.functions.push(Function {
                    head: instruction,
                    parameters: Vec::new(),
                    blocks: Vec::new(),
                }),
                (_, None) => ir.globals.push(instruction),
                (Op::FunctionParameter, Some(function)) => function.parameters.push(instruction),
                (Op::Label, Some(function)) => {
                    function.blocks.push(Block {
                        label: instruction.id(),
                        body: Vec::new(),
                    });
                    is_in_block = true;
                }
                (op, Some(function)) => {
                    function
                        .blocks
                        .last_mut()
                        .filter(|_| is_in_block)
                        .into_iter()
                        .for_each(|block| block.body.push(instruction.clone()));
                    is_in_block &= !rspirv::grammar::reflect::is_block_terminator(op);
                }
            }
        }
        ir
    }

    /// Ids are numbered afresh, so that equal modules give equal text.
    pub fn to_assembly(&self) -> Result<String, ReadError> {
        Ok(Module::from_binary(&self.to_binary())?.to_assembly())
    }

    pub fn to_binary(&self) -> Vec<u8> {
        let functions = self.functions.iter().flat_map(|function| {
            let blocks = function.blocks.iter().flat_map(|block| {
                [Instruction::new(
                    Op::Label,
                    None,
                    Some(block.label),
                    Vec::new(),
                )]
                .into_iter()
                .chain(block.body.iter().cloned())
            });
            let start = [&function.head]
                .into_iter()
                .chain(&function.parameters)
                .cloned();
            start
                .chain(blocks)
                .chain([statement(Op::FunctionEnd, Vec::new())])
        });
        let (mut numbers, mut words) = (HashMap::new(), vec![MAGIC_NUMBER, self.version, 0, 0, 0]);
        for mut instruction in self.globals.iter().cloned().chain(functions) {
            for id in ids_mut(&mut instruction) {
                let next = numbers.len() as Id + 1;
                *id = *numbers.entry(*id).or_insert(next);
            }
            instruction.assemble_into(&mut words);
        }
        words[3] = numbers.len() as Id + 1;
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.globals
            .iter()
            .chain(self.functions.iter().flat_map(Function::instructions))
    }

    /// Returns the instructions of all functions.
    pub fn code(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.iter().flat_map(Function::instructions)
    }

    pub fn fresh_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    /// An instruction with a fresh result.
    pub fn value(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Instruction {
        Instruction::new(op, Some(ty), Some(self.fresh_id()), operands)
    }

    /// The id of this type or constant, which is declared if need be.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let is_it = |found: &&Instruction| {
            (found.op(), found.result_type, &found.operands) == (op, ty, &operands)
        };
        self.globals
            .iter()
            .find(is_it)
            .map(InstructionExt::id)
            .unwrap_or_else(|| {
                let id = self.fresh_id();
                self.add_global(Instruction::new(op, ty, Some(id), operands));
                id
            })
    }

    /// Puts an instruction at the end of the section that it belongs in.
    pub fn add_global(&mut self, instruction: Instruction) {
        let own = section(instruction.op());
        let after = self
            .globals
            .iter()
            .rposition(|other| section(other.op()) <= own);
        self.globals
            .insert(after.map_or(0, |at| at + 1), instruction);
    }

    pub fn require(&mut self, capability: Capability) {
        let declaration = statement(Op::Capability, vec![capability.into()]);
        if !self.globals.contains(&declaration) {
            self.add_global(declaration);
        }
    }

    pub fn decorate(
        &mut self,
        target: Id,
        decoration: Decoration,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        let head = [Operand::IdRef(target), Operand::Decoration(decoration)];
        self.add_global(statement(
            Op::Decorate,
            head.into_iter().chain(operands).collect(),
        ));
    }

    pub fn name(&mut self, target: Id, name: &str) {
        self.add_global(statement(
            Op::Name,
            vec![Operand::IdRef(target), name.into()],
        ));
    }

    /// The variable for a built-in of this type, which every entry point then lists.
    pub fn built_in(&mut self, which: BuiltIn, ty: Id) -> Id {
        let marks = |found: &&Instruction| {
            found.op() == Op::Decorate && found.operands.get(2) == Some(&which.into())
        };
        if let Some(decoration) = self.globals.iter().find(marks) {
            return decoration.id_at(0);
        }
        let pointer = self.pointer(StorageClass::Input, ty);
        let variable = self.value(Op::Variable, pointer, vec![StorageClass::Input.into()]);
        let id = variable.id();
        self.add_global(variable);
        self.decorate(id, Decoration::BuiltIn, [which.into()]);
        let entry_points = self
            .globals
            .iter_mut()
            .filter(|instruction| instruction.op() == Op::EntryPoint);
        entry_points.for_each(|entry_point| entry_point.operands.push(Operand::IdRef(id)));
        id
    }

    /// The id of the function that the entry point of this name stands for.
    pub fn entry_point(&self, name: &str) -> Option<Id> {
        let is_it = |found: &&Instruction| {
            found.op() == Op::EntryPoint && found.operands.get(2) == Some(&name.into())
        };
        self.globals
            .iter()
            .find(is_it)
            .map(|entry_point| entry_point.id_at(1))
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.functions
            .iter()
            .find(|function| function.head.id() == id)
    }

    /// Which function of OpenCL.std an instruction calls.
    pub fn library_call(&self, instruction: &Instruction) -> Option<OpenclStd100Op> {
        (instruction.op() == Op::ExtInst).then_some(())?;
        let set = self
            .globals
            .iter()
            .find(|global| global.id() == instruction.id_at(0))?;
        OpenclStd100Op::from_u32(instruction.literal_at(1) as u32)
            .filter(|_| set.operands == ["OpenCL.std".into()])
    }

    /// Drops what names, decorates or lists an id that has no definition.
    pub fn drop_stale_annotations(&mut self) {
        let labels = self
            .functions
            .iter()
            .flat_map(|function| &function.blocks)
            .map(|block| block.label);
        let defined: HashSet<Id> = self
            .instructions()
            .map(InstructionExt::id)
            .chain(labels)
            .collect();
        self.globals
            .retain(|global| !annotates(global) || global.ids().all(|id| defined.contains(&id)));
        for list in self
            .globals
            .iter_mut()
            .filter(|global| matches!(global.op(), Op::EntryPoint | Op::GroupDecorate))
        {
            list.operands
                .retain(|operand| operand.id_ref_any().is_none_or(|id| defined.contains(&id)));
        }
    }

    /// Makes every use of a key a use of its value.
    pub fn substitute(&mut self, replacements: &HashMap<Id, Id>) {
        // Phis can stand for each other in a ring.
        let resolve = |id: Id| {
            std::iter::successors(Some(id), |id| replacements.get(id).copied())
                .take(replacements.len() + 1)
                .last()
        };
        let code = self
            .functions
            .iter_mut()
            .flat_map(Function::instructions_mut);
        for instruction in self
            .globals
            .iter_mut()
            .filter(|global| !annotates(global))
            .chain(code)
        {
            let operands = instruction
                .operands
                .iter_mut()
                .filter_map(Operand::id_ref_any_mut);
            operands
                .chain(&mut instruction.result_type)
                .for_each(|id| *id = resolve(*id).unwrap_or(*id));
        }
    }
}

/// Whether it only says something of its first operand.
pub fn annotates(instruction: &Instruction) -> bool {
    use Op::*;
    matches!(
        instruction.op(),
        Name | MemberName
            | Decorate
            | MemberDecorate
            | DecorateId
            | DecorateString
            | TypeForwardPointer
    )
}

/// The order of a module's sections.
fn section(op: Op) -> u8 {
    match op {
        Op::Capability => 0,
        Op::Extension => 1,
        Op::ExtInstImport => 2,
        Op::MemoryModel => 3,
        Op::EntryPoint => 4,
        Op::ExecutionMode | Op::ExecutionModeId => 5,
        Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => 6,
        Op::Name | Op::MemberName => 7,
        Op::ModuleProcessed => 8,
        _ if op.is_annotation() => 9,
        _ => 10,
    }
}
