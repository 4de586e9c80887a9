//! A SPIR-V module in a form that can be built up and edited.
//!
//! An [`Ir`] is a list of global instructions and a list of functions, each of which is a list of
//! blocks. The instructions are rspirv's, read through [`InstructionExt`]. Nothing here validates a
//! module: the reference does that, so an edit is free to leave an invalid one.

mod binary;
mod debug_info;
mod extract;
mod flow;
mod globals;
mod id;
mod images;
mod instruction;
mod interface;
mod line_numbers;
mod link;
mod link_casts;
mod rewrite;
mod types;

pub use rspirv::dr::{Instruction, Operand};
pub use rspirv::spirv::Op;
use rspirv::spirv::OpenclStd100Op;

pub use self::debug_info::{llvm_without_debug_paths, without_debug_paths};
pub use self::id::{Id, refs};
pub use self::images::{Handles, ImageUse};
pub use self::instruction::{InstructionExt, definition, statement};
pub use self::interface::{Interface, specialize};
pub use self::line_numbers::with_a_line_for_each_instruction;
pub use self::types::{Scalar, Shape, Types};

/// The name under which a module imports OpenCL's library of built-in functions.
pub const OPENCL_STD: &str = "OpenCL.std";

/// A SPIR-V module.
#[derive(Clone)]
pub struct Ir {
    /// The SPIR-V version, encoded as in the binary's header.
    pub version: u32,
    /// The instructions before the first function.
    pub globals: Vec<Instruction>,
    pub functions: Vec<Function>,
    /// The greatest id in use.
    last_id: u32,
}

/// A function. An imported one has no blocks.
#[derive(Clone)]
pub struct Function {
    /// The `OpFunction`.
    pub head: Instruction,
    pub parameters: Vec<Instruction>,
    pub blocks: Vec<Block>,
}

/// A basic block.
#[derive(Clone)]
pub struct Block {
    pub label: Id,
    /// The instructions after the label. The terminator comes last.
    pub body: Vec<Instruction>,
}

/// Where an instruction is, as indices into the module's functions, blocks and bodies.
#[derive(Clone, Copy)]
pub struct Location {
    pub function: usize,
    pub block: usize,
    pub index: usize,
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

    pub fn fresh_id(&mut self) -> Id {
        self.last_id += 1;
        Id::new(self.last_id)
    }

    /// Makes an instruction with a fresh result id. The caller puts it in its place.
    pub fn new_value(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Instruction {
        definition(op, Some(ty), self.fresh_id(), operands)
    }

    /// Returns the globals, and then the instructions of all functions.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.globals.iter().chain(self.code())
    }

    /// Returns the instructions of all functions.
    pub fn code(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.iter().flat_map(Function::instructions)
    }

    pub fn code_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.functions
            .iter_mut()
            .flat_map(Function::instructions_mut)
    }

    /// Returns the blocks of all functions.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.functions.iter().flat_map(|function| &function.blocks)
    }

    /// Returns the parameters of all functions.
    pub fn parameters(&self) -> impl Iterator<Item = &Instruction> {
        self.functions
            .iter()
            .flat_map(|function| &function.parameters)
    }

    /// Returns the instructions of all blocks, each with its location.
    pub fn located_instructions(&self) -> Vec<(Location, &Instruction)> {
        let mut located = Vec::new();
        for (function_index, function) in self.functions.iter().enumerate() {
            for (block_index, block) in function.blocks.iter().enumerate() {
                for (index, instruction) in block.body.iter().enumerate() {
                    let location = Location {
                        function: function_index,
                        block: block_index,
                        index,
                    };
                    located.push((location, instruction));
                }
            }
        }
        located
    }

    /// Finds the instruction, in any block, that defines `id`.
    pub fn locate(&self, id: Id) -> Option<Location> {
        (0..self.functions.len()).find_map(|function| self.locate_in(function, id))
    }

    /// Finds the instruction, in the blocks of the function at this index, that defines `id`.
    pub fn locate_in(&self, function: usize, id: Id) -> Option<Location> {
        for (block_index, block) in self.functions[function].blocks.iter().enumerate() {
            let defines_id = |instruction: &Instruction| instruction.id() == Some(id);
            if let Some(index) = block.body.iter().position(defines_id) {
                return Some(Location {
                    function,
                    block: block_index,
                    index,
                });
            }
        }
        None
    }

    pub fn block_at(&self, location: Location) -> &Block {
        &self.functions[location.function].blocks[location.block]
    }

    pub fn block_at_mut(&mut self, location: Location) -> &mut Block {
        &mut self.functions[location.function].blocks[location.block]
    }

    pub fn globals_with(&self, op: Op) -> impl Iterator<Item = &Instruction> {
        self.globals.iter().filter(move |global| global.op() == op)
    }

    pub fn globals_with_mut(&mut self, op: Op) -> impl Iterator<Item = &mut Instruction> {
        self.globals
            .iter_mut()
            .filter(move |global| global.op() == op)
    }

    /// Returns the id of the function behind the entry point of this name.
    pub fn entry_point(&self, name: &str) -> Option<Id> {
        self.globals_with(Op::EntryPoint)
            .find(|entry_point| entry_point.string_at(2) == Some(name))?
            .id_at(1)
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.functions.iter().find(|function| function.id() == id)
    }

    pub fn function_index(&self, id: Id) -> Option<usize> {
        self.functions
            .iter()
            .position(|function| function.id() == id)
    }

    /// Returns the function of OpenCL.std that an instruction calls, if it calls one.
    pub fn library_call(&self, instruction: &Instruction) -> Option<OpenclStd100Op> {
        if instruction.op() != Op::ExtInst {
            return None;
        }
        let set = instruction.id_at(0)?;
        let import = self
            .globals
            .iter()
            .find(|global| global.id() == Some(set))?;
        if import.operands != [OPENCL_STD.into()] {
            return None;
        }
        OpenclStd100Op::from_u32(instruction.literal_at(1) as u32)
    }

    /// Returns the specification's name for the [`Self::library_call`], such as `s_mul_hi`.
    pub fn library_call_name(&self, instruction: &Instruction) -> Option<String> {
        let function = self.library_call(instruction)?;
        Some(format!("{function:?}"))
    }
}

impl Function {
    pub fn id(&self) -> Id {
        self.head.expect_id()
    }

    pub fn has_body(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// Returns the head, the parameters and the bodies of the blocks, but no labels.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        let bodies = self.blocks.iter().flat_map(|block| &block.body);
        [&self.head]
            .into_iter()
            .chain(&self.parameters)
            .chain(bodies)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        let bodies = self.blocks.iter_mut().flat_map(|block| &mut block.body);
        [&mut self.head]
            .into_iter()
            .chain(&mut self.parameters)
            .chain(bodies)
    }

    /// Returns the position of the parameter with this id.
    pub fn parameter_position(&self, id: Id) -> Option<usize> {
        self.parameters
            .iter()
            .position(|parameter| parameter.id() == Some(id))
    }
}

impl Block {
    /// Makes a block that has no instructions yet.
    pub fn new(label: Id) -> Self {
        Self {
            label,
            body: Vec::new(),
        }
    }
}
