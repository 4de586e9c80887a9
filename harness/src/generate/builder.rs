//! The state of a kernel under construction, and the methods that emit its instructions.

use std::collections::HashSet;

use fastrand::Rng;
use rspirv::spirv::{
    BuiltIn, Capability, FunctionControl, MemorySemantics, OpenclStd100Op, Scope, StorageClass,
};

use super::calls::Callee;
use super::data_type::DataType;
use super::kernel::Kernel;
use super::knobs::{Knob, Version};
use super::mix::Mix;
use super::places::Place;
use crate::ir::{
    Block, Function, Id, Instruction, InstructionExt, Ir, Op, Operand, Scalar, Shape, definition,
    refs, statement,
};
use crate::signature::Operation;

/// The type of sizes and work-item ids.
pub const SIZE: Shape = Scalar::Int(64).with_lanes(1);
/// A 32-bit integer.
pub const WORD: Shape = Scalar::Int(32).with_lanes(1);

/// A scalar or a vector that the kernel computes, or a constant.
#[derive(Clone, Copy)]
pub struct Value {
    pub id: Id,
    pub shape: Shape,
}

/// Which work-items are sure to reach a point in the code together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Convergence {
    None,
    SubGroup,
    WorkGroup,
}

/// The function that is being written.
pub struct Body {
    /// How many calls lead here from the kernel. Only the kernel has its inputs and outputs.
    pub call_depth: u32,
    /// What `OpReturnValue` or `OpReturn` needs, if the function may return early.
    pub returns: Option<Returns>,
    /// Instructions are added to the last block.
    pub blocks: Vec<Block>,
    /// The function's variables, which end up at the start of its first block.
    pub variables: Vec<Instruction>,
    /// The values in scope that can be operands, oldest first.
    pub pool: Vec<Value>,
    /// The pointers in scope, oldest first.
    pub places: Vec<Place>,
    /// How many branches and loops surround the current point.
    pub depth: u32,
    pub convergence: Convergence,
}

/// What a function returns.
#[derive(Clone)]
pub enum Returns {
    Nothing,
    Value(DataType),
}

impl Body {
    pub fn of_kernel(label: Id) -> Self {
        Self {
            call_depth: 0,
            returns: Some(Returns::Nothing),
            blocks: vec![Block::new(label)],
            variables: Vec::new(),
            pool: Vec::new(),
            places: Vec::new(),
            depth: 0,
            convergence: Convergence::WorkGroup,
        }
    }

    pub fn of_callee(caller: &Self, label: Id, returns: Option<Returns>) -> Self {
        Self {
            call_depth: caller.call_depth + 1,
            returns,
            convergence: Convergence::None,
            ..Self::of_kernel(label)
        }
    }

    /// Completes the function, and adds it to the module.
    pub fn add_to(mut self, ir: &mut Ir, header: FunctionHeader) {
        self.blocks[0].body.splice(0..0, self.variables);

        let mut types = vec![header.return_type];
        types.extend(header.parameters.iter().filter_map(Instruction::ty));
        let function_type = ir.declare(Op::TypeFunction, None, refs(types));
        let operands = vec![header.control.into(), function_type.into()];
        ir.functions.push(Function {
            head: definition(Op::Function, Some(header.return_type), header.id, operands),
            parameters: header.parameters,
            blocks: self.blocks,
        });
    }
}

/// All that a function has besides its [`Body`].
pub struct FunctionHeader {
    pub id: Id,
    pub return_type: Id,
    pub control: FunctionControl,
    pub parameters: Vec<Instruction>,
}

/// A module under construction, and the source of the random choices that shape it.
pub struct Builder {
    pub random: Rng,
    pub mix: Mix,
    pub ir: Ir,
    pub kernel: Kernel,
    pub body: Body,
    /// The id of the import of OpenCL.std.
    pub library: Id,
    /// The ids that some instruction has as an operand.
    pub used: HashSet<Id>,
    /// The functions that may be called again.
    pub callees: Vec<Callee>,
    /// The name of each production in the kernel.
    pub productions: Vec<&'static str>,
    /// How many productions were taken back because of a known bug.
    pub taken_back: u64,
    /// The size of the variables in work-group memory.
    pub local_bytes: u64,
}

/// Chooses one element, each with the same chance.
pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    // A draw of a `u32` gives the same result whatever the width of `usize`.
    choices[random.u32(..choices.len() as u32) as usize]
}

/// Makes the two instructions that load the x component of a built-in vector.
pub fn load_built_in_x(ir: &mut Ir, built_in: BuiltIn) -> [Instruction; 2] {
    let vector_type = ir.shape_type(SIZE.scalar.with_lanes(3));
    let variable = ir.built_in(built_in, vector_type);
    let load = ir.new_value(Op::Load, vector_type, refs([variable]));

    let size_type = ir.shape_type(SIZE);
    let operands = vec![load.expect_id().into(), Operand::LiteralBit32(0)];
    let extract = ir.new_value(Op::CompositeExtract, size_type, operands);
    [load, extract]
}

/// Random choices, and the values in scope.
impl Builder {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    /// Takes the chance that a knob is set to.
    pub fn chance_of(&mut self, knob: Knob) -> bool {
        self.chance(self.mix.generator.percent(knob))
    }

    pub fn is_first_version(&self) -> bool {
        self.mix.generator.version == Version::One
    }

    pub fn is_in_kernel(&self) -> bool {
        self.body.call_depth == 0
    }

    pub fn is_banned(&self, operation: &Operation) -> bool {
        self.mix.banned.contains(operation)
    }

    /// Makes a value available as an operand.
    pub fn add_to_pool(&mut self, value: Value) {
        self.body.pool.push(value);
    }

    /// Ends the scope of the pool's values from index `start` on. Returns those that nothing has
    /// used, which the caller must use.
    pub fn close_scope(&mut self, start: usize) -> Vec<Value> {
        let mut values = self.body.pool.split_off(start);
        values.retain(|value| self.used.insert(value.id));
        values
    }

    /// Counts the instructions of the finished functions, and of the one that is being written.
    pub fn instruction_count(&self) -> usize {
        let blocks = self.body.blocks.iter();
        self.ir.code().count() + blocks.map(|block| block.body.len()).sum::<usize>()
    }
}

/// Emitting instructions into the current block.
impl Builder {
    /// Returns the instructions of the current block.
    pub fn code(&mut self) -> &mut Vec<Instruction> {
        let last = self.body.blocks.len() - 1;
        &mut self.body.blocks[last].body
    }

    /// Returns the label of the current block.
    pub fn label(&self) -> Id {
        self.body.blocks[self.body.blocks.len() - 1].label
    }

    fn push(&mut self, instruction: Instruction) {
        self.used.extend(instruction.ids());
        self.code().push(instruction);
    }

    /// Emits an instruction with no result.
    pub fn emit_statement(&mut self, op: Op, operands: Vec<Operand>) {
        self.push(statement(op, operands));
    }

    /// Emits an instruction whose result may have any type.
    pub fn emit_typed(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Id {
        let instruction = self.ir.new_value(op, ty, operands);
        let id = instruction.expect_id();
        self.push(instruction);
        id
    }

    /// Emits an instruction whose result is a scalar or a vector.
    pub fn emit(&mut self, op: Op, shape: Shape, operands: Vec<Operand>) -> Value {
        let ty = self.ir.shape_type(shape);
        let id = self.emit_typed(op, ty, operands);
        Value { id, shape }
    }

    /// Emits an instruction whose operands are all values.
    pub fn op(&mut self, op: Op, shape: Shape, operands: &[Value]) -> Value {
        self.emit(op, shape, refs(operands.iter().map(|value| value.id)))
    }

    /// Emits a binary operation whose result has the shape of `a`.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, a.shape, &[a, b])
    }

    /// Emits a binary operation whose second operand has `bits` in every lane.
    pub fn binary_with_constant(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.splat(a.shape, bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, Scalar::Bool.with_lanes(a.shape.lanes), &[a, b])
    }

    pub fn library_call(
        &mut self,
        function: OpenclStd100Op,
        shape: Shape,
        arguments: &[Value],
    ) -> Value {
        let mut operands = vec![
            self.library.into(),
            Operand::LiteralExtInstInteger(function as u32),
        ];
        operands.extend(arguments.iter().map(|value| Operand::from(value.id)));
        self.emit(Op::ExtInst, shape, operands)
    }

    pub fn extract(&mut self, shape: Shape, composite: Id, index: u32) -> Value {
        let operands = vec![composite.into(), index.into()];
        self.emit(Op::CompositeExtract, shape, operands)
    }

    /// Loads the x component of a built-in vector.
    pub fn built_in_x(&mut self, built_in: BuiltIn) -> Value {
        let [load, extract] = load_built_in_x(&mut self.ir, built_in);
        let id = extract.expect_id();
        self.push(load);
        self.push(extract);
        Value { id, shape: SIZE }
    }

    /// Loads one component of a built-in vector.
    pub fn built_in_along(&mut self, built_in: BuiltIn, axis: u32) -> Value {
        let vector = self.built_in(built_in, SIZE.scalar.with_lanes(3));
        self.extract(SIZE, vector.id, axis)
    }

    pub fn built_in(&mut self, built_in: BuiltIn, shape: Shape) -> Value {
        let ty = self.ir.shape_type(shape);
        let variable = self.ir.built_in(built_in, ty);
        self.load(variable, shape)
    }

    /// Emits an access chain that ends at a value of this shape. `chain` is a base and its indices.
    pub fn address(&mut self, class: StorageClass, shape: Shape, chain: &[Id]) -> Id {
        let pointee = self.ir.shape_type(shape);
        let pointer = self.ir.pointer_type(class, pointee);
        let operands = refs(chain.iter().copied());
        self.emit_typed(Op::InBoundsPtrAccessChain, pointer, operands)
    }

    /// Emits the address of an element of an array, or of a member of a struct.
    pub fn element_address(
        &mut self,
        class: StorageClass,
        shape: Shape,
        aggregate: Id,
        index: Value,
    ) -> Id {
        let zero = self.splat(SIZE, 0);
        self.address(class, shape, &[aggregate, zero.id, index.id])
    }

    pub fn load(&mut self, address: Id, shape: Shape) -> Value {
        self.emit(Op::Load, shape, refs([address]))
    }

    pub fn store(&mut self, address: Id, value: Value) {
        self.emit_statement(Op::Store, refs([address, value.id]));
    }

    /// Truncates or extends an integer. An extension is signed or unsigned at random.
    pub fn resize(&mut self, value: Value, scalar: Scalar) -> Value {
        if value.shape.scalar == scalar {
            return value;
        }
        let is_extension = scalar.bits() > value.shape.scalar.bits();
        let op = if is_extension && self.random.bool() {
            Op::SConvert
        } else {
            Op::UConvert
        };
        self.op(op, scalar.with_lanes(value.shape.lanes), &[value])
    }
}

/// Declaring constants and variables.
impl Builder {
    /// Returns the constant that has `bits` in every lane.
    pub fn splat(&mut self, shape: Shape, bits: u64) -> Value {
        let lanes = vec![bits; shape.lanes as usize];
        let id = self.ir.constant(shape.scalar, &lanes);
        Value { id, shape }
    }

    /// Declares an extension and one of its capabilities.
    pub fn require_extension(&mut self, name: &str, capability: Capability) {
        self.ir.require(capability);
        let declaration = statement(Op::Extension, vec![name.into()]);
        if !self.ir.globals.contains(&declaration) {
            self.ir.add_global(declaration);
        }
    }

    pub fn scope_operand(&mut self, scope: Scope) -> Operand {
        Operand::IdScope(self.splat(WORD, scope as u64).id.word())
    }

    pub fn semantics_operand(&mut self, semantics: MemorySemantics) -> Operand {
        Operand::IdMemorySemantics(self.splat(WORD, semantics.bits().into()).id.word())
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let pointer = self.ir.pointer_type(class, pointee);
        let variable = self.ir.new_value(Op::Variable, pointer, vec![class.into()]);
        let id = variable.expect_id();
        match class {
            StorageClass::Function => self.body.variables.push(variable),
            _ => self.ir.add_global(variable),
        }
        id
    }

    pub fn array_variable(&mut self, class: StorageClass, element: Shape, len: u64) -> Id {
        let element = self.ir.shape_type(element);
        let len = self.splat(SIZE, len);
        let ty = self
            .ir
            .declare(Op::TypeArray, None, refs([element, len.id]));
        self.variable(class, ty)
    }
}
