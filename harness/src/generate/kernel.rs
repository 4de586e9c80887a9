//! The frame around the generated code: the module's header, the kernel's inputs and outputs, and
//! the case that launches it.

use std::collections::{BTreeSet, HashSet};
use std::mem;

use fastrand::Rng;
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, ExecutionMode, ExecutionModel, FunctionControl,
    MemoryModel, SourceLanguage, StorageClass,
};
use zediff_reference::ReadError;

use super::builder::{Body, Builder, FunctionHeader, SIZE, Value, load_built_in_x};
use super::mix::Mix;
use super::{Generated, Ingredients};
use crate::case::{
    self, Arg, Buffer, Case, CaseBuilder, Code, Contents, Expression, Language, Quantity, Text,
};
use crate::element::ElementType;
use crate::ir::{Function, Id, Instruction, InstructionExt, Ir, OPENCL_STD, Op, Shape, statement};
use crate::source::SourceFile;

/// With 8 bytes for each input and output, and some to spare for vectors, the arguments stay within
/// the 1,024 bytes that every device takes.
pub const MAX_INPUTS: usize = 24;
const MAX_OUTPUTS: usize = 64;
/// The room that is kept for the outputs that one production may add.
const SPARE_OUTPUTS: usize = 8;

/// In the second version, values get outputs of their own only up to these numbers of buffers:
/// within a scope, and at the kernel's end. The others are mixed into one output.
const MAX_BUFFERS_FOR_SCOPES: usize = 32;
const MAX_BUFFERS_AT_END: usize = 48;

/// The name of the entry point.
pub const KERNEL_NAME: &str = "generated";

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
    /// The work-item's index into every input and output.
    pub global_index: Value,
    pub image_count: usize,
}

impl Builder {
    /// Starts a module with an empty kernel.
    pub fn new(random: Rng, mix: Mix) -> Self {
        let mut builder = Self::in_module(Ir::new(SPIRV_1_1), random, mix);
        let rules = builder.mix.launch_rules;
        if rules.dimensions > 1 || rules.allows_offset {
            builder.kernel.global_index = builder.compute_global_index();
            builder.kernel.prologue = mem::take(builder.code());
        }
        builder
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
        let entry_point = vec![ExecutionModel::Kernel.into(), id.into(), KERNEL_NAME.into()];
        let source = vec![SourceLanguage::OpenCL_C.into(), OPENCL_C_1_2.into()];
        ir.add_global(statement(Op::MemoryModel, memory_model));
        ir.add_global(statement(Op::EntryPoint, entry_point));
        ir.add_global(statement(Op::Source, source));

        let body = Body::of_kernel(ir.fresh_id());
        let [load, extract] = load_built_in_x(&mut ir, BuiltIn::GlobalInvocationId);
        let kernel = Kernel {
            id,
            parameters: Vec::new(),
            case: CaseBuilder::default(),
            global_index: Value {
                id: extract.expect_id(),
                shape: SIZE,
            },
            prologue: vec![load, extract],
            inputs: Vec::new(),
            image_count: 0,
        };
        Self {
            random,
            mix,
            ir,
            kernel,
            body,
            library,
            used: HashSet::new(),
            callees: Vec::new(),
            productions: Vec::new(),
            taken_back: 0,
            local_bytes: 0,
        }
    }

    pub fn add_parameter(&mut self, ty: Id, arg: Arg) -> Id {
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
        let buffer = Buffer::new(stem.to_owned(), shape.scalar.element()?, len, contents);
        let index = self.add_unpassed_buffer(buffer)?;
        let pointee = self.ir.shape_type(shape);
        Some(self.add_pointer_parameter(index, pointee))
    }

    /// Adds a buffer to the case alone, with its index after its name, and returns that index.
    /// Returns `None` if there is no room, or if a callee asks, which could not reach the buffer.
    pub fn add_unpassed_buffer(&mut self, mut buffer: Buffer) -> Option<usize> {
        let index = self.kernel.case.buffer_count();
        if index >= MAX_INPUTS + MAX_OUTPUTS || !self.is_in_kernel() {
            return None;
        }
        buffer.name += &index.to_string();
        self.kernel.case.add_buffer(buffer);
        Some(index)
    }

    /// Passes the buffer with this index, and returns its parameter.
    pub fn add_pointer_parameter(&mut self, index: usize, pointee: Id) -> Id {
        let pointer = self.ir.pointer_type(StorageClass::CrossWorkgroup, pointee);
        self.add_parameter(pointer, Arg::start_of(index))
    }

    /// Makes a buffer with random contents.
    pub fn random_buffer(&mut self, stem: &str, ty: ElementType, len: Expression) -> Buffer {
        let count = len.evaluate(&self.mix.launch).unwrap_or_default();
        let values = self.mix.values();
        let contents = values.contents(&mut self.random, ty, count as usize);
        Buffer::new(stem.to_owned(), ty, len, contents)
    }

    /// Whether a production may add a few more arguments.
    pub fn has_room_for_arguments(&self) -> bool {
        self.is_in_kernel() && self.kernel.case.buffer_count() < MAX_BUFFERS_AT_END
    }

    /// Whether a value that a scope leaves unused gets an output of its own.
    pub fn may_store_in_scope(&self) -> bool {
        let has_room =
            self.is_first_version() || self.kernel.case.buffer_count() < MAX_BUFFERS_FOR_SCOPES;
        self.is_in_kernel() && self.mix.stores_in_scopes && has_room
    }

    /// Emits the address of the work-item's own value in a buffer.
    fn work_item_address(&mut self, buffer: Id, shape: Shape) -> Id {
        let chain = [buffer, self.kernel.global_index.id];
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

    pub fn add_scalar_argument(&mut self, shape: Shape, element: ElementType) -> Value {
        let ty = self.ir.shape_type(shape);
        let lanes = vec![case::Scalar::Bits(self.random_bits(shape.scalar))];
        let id = self.add_parameter(ty, Arg::Numbers { ty: element, lanes });
        Value { id, shape }
    }

    /// Adds a buffer with a value for each work-item, and loads that value in the prologue.
    fn add_loaded_input(&mut self, shape: Shape, element: ElementType) -> Option<Value> {
        let buffer = self.random_buffer("in", element, len_for_work_items(shape));
        let buffer = self.add_buffer("in", shape, buffer.len.value, buffer.contents)?;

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

    /// Ends the kernel, and returns it with the case that launches it.
    pub fn finish(mut self, description: String) -> Result<Generated, ReadError> {
        self.store_remaining_values();
        self.emit_statement(Op::Return, Vec::new());
        let is_first_version = self.is_first_version();

        let Self {
            mix,
            mut ir,
            kernel,
            mut body,
            random,
            productions,
            taken_back,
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
        if !is_first_version {
            ir.keep_entry_points(&[KERNEL_NAME]);
            // SPIR-V wants the imported functions before all others.
            ir.functions.sort_by_key(Function::has_body);
        }
        // An image stays a parameter even if the code that used it was taken back.
        if kernel.image_count > 0 {
            ir.require(Capability::ImageBasic);
        }
        if !is_first_version || uses_sub_groups(&ir) {
            add_execution_modes(&mut ir, kernel.id, &mix);
        }
        for capability in ir.type_capabilities().needed {
            ir.require(capability);
        }

        let text = Text::Inline(SourceFile::new("kernel", ir.to_assembly()?));
        let mut case = kernel.case;
        case.describe(description);
        let code = Code::new(Language::SpirvAssembly, text, "".into());
        let mut case = case.build(code, mix.launch);
        case.kernel.build_options = mix.build_options.to_owned();

        let mut names = properties(&ir, &mix);
        names.extend(productions.into_iter().map(str::to_owned));
        Ok(Generated {
            case,
            ingredients: Ingredients {
                names,
                instructions: ir.code().count(),
                taken_back,
                dropped_mutants: 0,
            },
            launch_rules: mix.launch_rules,
            values: mix.values(),
            random,
        })
    }

    /// Stores every value and every input that nothing has used.
    fn store_remaining_values(&mut self) {
        // One more output makes sure that the kernel has any.
        let shape = self.integer_shape();
        let last = self.operand(shape);
        self.add_output(last);

        self.close_places(0);
        self.body.pool.extend(&self.kernel.inputs);
        let mut checksum = None;
        for value in self.close_scope(0) {
            if self.is_first_version() || self.has_room_for_arguments() {
                self.add_output(value);
            } else {
                let so_far = checksum.unwrap_or_else(|| self.splat(SIZE, 0));
                checksum = Some(self.xor_into(so_far, value));
            }
        }
        if let Some(checksum) = checksum {
            self.add_output(checksum);
        }
    }
}

/// Returns the length of a buffer that has one value of this shape for each work-item.
pub fn len_for_work_items(shape: Shape) -> Expression {
    Quantity::ITEMS.times(shape.stored_lanes().into())
}

fn has_capability(ir: &Ir, capability: Capability) -> bool {
    ir.globals_with(Op::Capability)
        .any(|declared| declared.operands == [capability.into()])
}

fn uses_sub_groups(ir: &Ir) -> bool {
    has_capability(ir, Capability::Groups)
}

fn add_execution_modes(ir: &mut Ir, kernel: Id, mix: &Mix) {
    if let Some(size) = mix.sub_group_size {
        ir.require(Capability::SubgroupDispatch);
        ir.add_execution_mode(kernel, ExecutionMode::SubgroupSize, &[size]);
    }
    if let Some(size) = mix.launch_rules.required_group_size {
        ir.add_execution_mode(kernel, ExecutionMode::LocalSize, &size);
    }
    if !mix.allows_contraction {
        ir.add_execution_mode(kernel, ExecutionMode::ContractionOff, &[]);
    }
}

/// Names what a campaign counts of a kernel, besides its productions.
fn properties(ir: &Ir, mix: &Mix) -> BTreeSet<String> {
    let launch = &mix.launch;
    let mut names = BTreeSet::new();
    for (name, is_present) in [
        ("doubles", has_capability(ir, Capability::Float64)),
        ("halves", has_capability(ir, Capability::Float16)),
        ("launch-2d", launch.dimensions == 2),
        ("launch-3d", launch.dimensions == 3),
        ("global-offset", launch.offset != [0; 3]),
        (
            "required-group-size",
            mix.launch_rules.required_group_size.is_some(),
        ),
        (
            "required-sub-group-size",
            has_capability(ir, Capability::SubgroupDispatch),
        ),
        ("build-options", !mix.build_options.is_empty()),
        ("thousand-instructions", ir.code().count() >= 1000),
    ] {
        if is_present {
            names.insert(name.to_owned());
        }
    }
    names
}
