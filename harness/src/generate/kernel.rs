//! The frame around the generated code: the module's header, the kernel's inputs and outputs, and
//! the case that launches it.

use std::collections::HashSet;
use std::sync::Arc;

use fastrand::Rng;
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, ExecutionMode, ExecutionModel, FunctionControl,
    MemoryModel, SourceLanguage, StorageClass,
};
use zediff_reference::ReadError;

use super::builder::{Body, Builder, FunctionHeader, FunctionKind, Value, load_built_in_x};
use super::mix::Mix;
use crate::case::{
    self, Arg, Buffer, Case, CaseBuilder, Code, Contents, Expression, Language, Quantity, Text,
};
use crate::element::ElementType;
use crate::ir::{Id, Instruction, InstructionExt, Ir, OPENCL_STD, Op, Shape, statement};
use crate::source::SourceFile;

/// With 8 bytes for each input and output, and some to spare for vectors, the arguments stay within
/// the 1,024 bytes that every device takes.
pub const MAX_INPUTS: usize = 24;
const MAX_OUTPUTS: usize = 64;
/// The room that is kept for the outputs that one production may add.
const SPARE_OUTPUTS: usize = 8;

/// Versions, as the header and `OpSource` encode them.
const SPIRV_1_1: u32 = 0x1_0100;
const OPENCL_C_1_2: u32 = 102_000;

/// The kernel's parameters, and what the case passes for them.
pub struct Kernel {
    id: Id,
    parameters: Vec<Instruction>,
    case: CaseBuilder,
    /// The loads at the start of the kernel, whose results are in scope everywhere.
    prologue: Vec<Instruction>,
    /// The values that the kernel takes from its arguments and its input buffers.
    pub inputs: Vec<Value>,
    /// The work-item's global id, which is its index into every input and output.
    global_id: Id,
}

impl Builder {
    /// Starts a module with an empty kernel.
    pub fn new(random: Rng, mix: Mix) -> Self {
        Self::in_module(Ir::new(SPIRV_1_1), random, mix)
    }

    /// Adds an empty kernel to a module that has no entry point, memory model or source language.
    pub fn in_module(mut ir: Ir, random: Rng, mix: Mix) -> Self {
        for capability in [Capability::Addresses, Capability::Kernel, Capability::Int64] {
            ir.require(capability);
        }
        let id = ir.fresh_id();
        let library = ir.declare(Op::ExtInstImport, None, vec![OPENCL_STD.into()]);

        let memory_model = vec![
            AddressingModel::Physical64.into(),
            MemoryModel::OpenCL.into(),
        ];
        let entry_point = vec![ExecutionModel::Kernel.into(), id.into(), "generated".into()];
        let source = vec![SourceLanguage::OpenCL_C.into(), OPENCL_C_1_2.into()];
        ir.add_global(statement(Op::MemoryModel, memory_model));
        ir.add_global(statement(Op::EntryPoint, entry_point));
        ir.add_global(statement(Op::Source, source));

        let body = Body::new(FunctionKind::Kernel, ir.fresh_id());
        let [load, extract] = load_built_in_x(&mut ir, BuiltIn::GlobalInvocationId);
        let kernel = Kernel {
            id,
            parameters: Vec::new(),
            case: CaseBuilder::default(),
            global_id: extract.expect_id(),
            prologue: vec![load, extract],
            inputs: Vec::new(),
        };
        Self {
            random,
            mix,
            ir,
            kernel,
            body,
            library,
            used: HashSet::new(),
        }
    }

    fn add_parameter(&mut self, ty: Id, arg: Arg) -> Id {
        let parameter = self.ir.new_value(Op::FunctionParameter, ty, Vec::new());
        let id = parameter.expect_id();
        self.kernel.parameters.push(parameter);
        self.kernel.case.add_argument(arg);
        id
    }

    /// Gives a kernel that has no buffers yet those of a case, and its arguments as parameters of
    /// these types. Returns the parameters.
    pub fn add_arguments_of(&mut self, case: &Case, types: &[Id]) -> Vec<Id> {
        for buffer in &case.buffers {
            let mut buffer = buffer.clone();
            buffer.name = format!("given_{}", buffer.name);
            self.kernel.case.add_buffer(buffer);
        }
        let mut parameters = Vec::new();
        for (&ty, arg) in types.iter().zip(&case.args.value) {
            parameters.push(self.add_parameter(ty, arg.value.clone()));
        }
        parameters
    }

    /// Adds a buffer and returns its parameter, unless there is no room or the shape is Boolean.
    pub fn add_buffer(
        &mut self,
        stem: &str,
        shape: Shape,
        len: Expression,
        contents: Contents,
    ) -> Option<Id> {
        let ty = shape.scalar.element()?;
        let index = self.kernel.case.buffer_count();
        if index >= MAX_INPUTS + MAX_OUTPUTS {
            return None;
        }
        let buffer = Buffer::new(format!("{stem}{index}"), ty, len, contents);
        let arg = self.kernel.case.add_buffer(buffer);

        let pointee = self.ir.shape_type(shape);
        let pointer = self.ir.pointer_type(StorageClass::CrossWorkgroup, pointee);
        Some(self.add_parameter(pointer, arg))
    }

    /// Emits the address of the work-item's own value in a buffer.
    fn work_item_address(&mut self, buffer: Id, shape: Shape) -> Id {
        let chain = [buffer, self.kernel.global_id];
        self.address(StorageClass::CrossWorkgroup, shape, &chain)
    }

    /// Adds an input with random contents, unless there is no room or the shape is Boolean.
    pub fn add_input(&mut self, shape: Shape) -> Option<Value> {
        let element = shape.scalar.element()?;
        let input = if !shape.is_vector() && self.chance(self.mix.uniform_percent) {
            self.add_scalar_argument(shape, element)
        } else {
            self.add_loaded_input(shape, element)?
        };
        self.kernel.inputs.push(input);
        Some(input)
    }

    fn add_scalar_argument(&mut self, shape: Shape, element: ElementType) -> Value {
        let ty = self.ir.shape_type(shape);
        let lanes = vec![case::Scalar::Bits(self.random_bits(shape.scalar))];
        let id = self.add_parameter(ty, Arg::Numbers { ty: element, lanes });
        Value { id, shape }
    }

    /// Adds a buffer with a value for each work-item, and loads that value in the prologue.
    fn add_loaded_input(&mut self, shape: Shape, element: ElementType) -> Option<Value> {
        let element_count = self.mix.launch.items() * u64::from(shape.stored_lanes());
        let values: Vec<u64> = (0..element_count)
            .map(|_| self.random_bits(shape.scalar))
            .collect();
        let bytes = element.generate(values.len(), |index| values[index]);
        let contents = Contents::Data(Arc::new(bytes));
        let buffer = self.add_buffer("in", shape, len_for_work_items(shape), contents)?;

        let start = self.code().len();
        let address = self.work_item_address(buffer, shape);
        let input = self.load(address, shape);
        let code = self.code().split_off(start);
        self.kernel.prologue.extend(code);
        Some(input)
    }

    /// Whether another production may run, given that each unused value will need an output.
    pub fn has_room_for_outputs(&self) -> bool {
        let unused = self
            .body
            .pool
            .iter()
            .filter(|value| !self.used.contains(&value.id));
        self.kernel.case.buffer_count() + unused.count() + SPARE_OUTPUTS < MAX_OUTPUTS
    }

    /// Stores a value in a new buffer. Returns `None` if there is no room for one.
    pub fn add_output(&mut self, value: Value) -> Option<()> {
        let len = len_for_work_items(value.shape);
        let buffer = self.add_buffer("out", value.shape, len, Contents::Fill(0))?;
        let address = self.work_item_address(buffer, value.shape);
        self.store(address, value);
        Some(())
    }

    /// Ends the kernel, and returns the case that launches it.
    pub fn finish(mut self, description: String) -> Result<Case, ReadError> {
        self.store_remaining_values();
        self.emit_statement(Op::Return, Vec::new());

        let Self {
            mix,
            mut ir,
            kernel,
            mut body,
            ..
        } = self;
        body.blocks[0].body.splice(0..0, kernel.prologue);
        let header = FunctionHeader {
            id: kernel.id,
            return_type: ir.declare(Op::TypeVoid, None, Vec::new()),
            control: FunctionControl::NONE,
            parameters: kernel.parameters,
        };
        body.add_to(&mut ir, header);

        // Code that was taken back may have left decorations behind.
        ir.remove_stale_annotations();
        if let Some(size) = mix.sub_group_size {
            require_sub_group_size(&mut ir, kernel.id, size);
        }
        for capability in ir.type_capabilities().needed {
            ir.require(capability);
        }

        let text = Text::Inline(SourceFile::new("kernel", ir.to_assembly()?));
        let mut case = kernel.case;
        case.describe(description);
        Ok(case.build(
            Code::new(Language::SpirvAssembly, text, "".into()),
            mix.launch,
        ))
    }

    /// Stores every value and every input that nothing has used.
    fn store_remaining_values(&mut self) {
        // One more output makes sure that the kernel has any.
        let shape = self.integer_shape();
        let last = self.operand(shape);
        self.add_output(last);

        self.body.pool.extend(&self.kernel.inputs);
        for value in self.close_scope(0) {
            self.add_output(value);
        }
    }
}

/// Returns the length of a buffer that has one value of this shape for each work-item.
fn len_for_work_items(shape: Shape) -> Expression {
    Quantity::ITEMS.times(shape.stored_lanes().into())
}

/// Makes a kernel require a sub-group size, if the module uses sub-groups at all.
fn require_sub_group_size(ir: &mut Ir, kernel: Id, size: u32) {
    let uses_sub_groups = ir
        .globals_with(Op::Capability)
        .any(|capability| capability.operands == [Capability::Groups.into()]);
    if uses_sub_groups {
        ir.require(Capability::SubgroupDispatch);
        let operands = vec![
            kernel.into(),
            ExecutionMode::SubgroupSize.into(),
            size.into(),
        ];
        ir.add_global(statement(Op::ExecutionMode, operands));
    }
}
