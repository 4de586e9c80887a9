//! The kernel so far: its code, the values in scope, and the buffers that its inputs and outputs need.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use fastrand::Rng;
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, ExecutionMode, ExecutionModel, FunctionControl,
    MemoryModel, OpenclStd100Op, SourceLanguage, StorageClass,
};
use zediff_reference::ReadError;

use super::mix::{Mix, pick};
use crate::case::{
    self, Arg, Buffer, Case, Code, Contents, Expression, KernelSpec, Language, Quantity, Text,
};
use crate::ir::{
    Block, Function, Id, Instruction, InstructionExt, Ir, Op, Operand, Scalar, Shape, refs,
    statement,
};
use crate::memory_kind::MemoryKind;
use crate::signature::{self, Operation};
use crate::source::{SourceFile, Span, Spanned};

/// With 8 bytes for each, and some for vectors, they stay within the 1,024 that every device takes.
const MAX_INPUTS: usize = 24;
const MAX_OUTPUTS: usize = 64;
pub const SIZE: Shape = Shape {
    scalar: Scalar::Int(64),
    lanes: 1,
};
pub const WORD: Shape = Shape {
    scalar: Scalar::Int(32),
    lanes: 1,
};

#[derive(Clone, Copy)]
pub struct Value {
    pub id: Id,
    pub shape: Shape,
}

/// The function that is being written.
pub struct Body {
    pub blocks: Vec<Block>,
    pub variables: Vec<Instruction>,
    /// In scope, oldest first.
    pub pool: Vec<Value>,
    /// How many branches and loops are around this point.
    pub depth: u32,
    pub is_kernel: bool,
}

pub struct Builder {
    pub random: Rng,
    pub mix: Mix,
    pub ir: Ir,
    pub body: Body,
    parameters: Vec<Instruction>,
    args: Vec<Arg>,
    buffers: Vec<Buffer>,
    /// What the kernel loads at its start.
    prologue: Vec<Instruction>,
    inputs: Vec<Value>,
    used: HashSet<Id>,
    kernel: Id,
    library: Id,
    item: Id,
    span: Span,
}

impl Body {
    pub fn new(label: Id, is_kernel: bool) -> Self {
        Self {
            blocks: vec![Block {
                label,
                body: Vec::new(),
            }],
            variables: Vec::new(),
            pool: Vec::new(),
            depth: 0,
            is_kernel,
        }
    }
}

impl Builder {
    pub fn new(random: Rng, mix: Mix) -> Self {
        let mut ir = Ir::new(0x1_0100);
        [Capability::Addresses, Capability::Kernel, Capability::Int64]
            .into_iter()
            .for_each(|it| ir.require(it));
        let (kernel, library) = (
            ir.fresh_id(),
            ir.declare(Op::ExtInstImport, None, vec!["OpenCL.std".into()]),
        );
        ir.add_global(statement(
            Op::MemoryModel,
            vec![
                AddressingModel::Physical64.into(),
                MemoryModel::OpenCL.into(),
            ],
        ));
        ir.add_global(statement(
            Op::EntryPoint,
            vec![
                ExecutionModel::Kernel.into(),
                Operand::IdRef(kernel),
                "generated".into(),
            ],
        ));
        ir.add_global(statement(
            Op::Source,
            vec![SourceLanguage::OpenCL_C.into(), 102_000_u32.into()],
        ));
        let (body, span) = (
            Body::new(ir.fresh_id(), true),
            SourceFile::new("the generator", "").at(0..0),
        );
        let (parameters, args, buffers, prologue, inputs, used, item) = Default::default();
        let mut this = Self {
            random,
            mix,
            ir,
            body,
            parameters,
            args,
            buffers,
            prologue,
            inputs,
            used,
            kernel,
            library,
            item,
            span,
        };
        this.item = this.built_in(BuiltIn::GlobalInvocationId).id;
        this.prologue = mem::take(&mut this.body.blocks[0].body);
        this
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    pub fn chance(&mut self, in_a_hundred: u32) -> bool {
        self.random.u32(..100) < in_a_hundred
    }

    /// Often that of a recent value, so that operations form chains.
    pub fn integer_shape(&mut self) -> Shape {
        let latest = self
            .body
            .pool
            .iter()
            .rev()
            .find(|value| matches!(value.shape.scalar, Scalar::Int(_)))
            .copied();
        match latest.filter(|_| self.chance(70)) {
            Some(value) => value.shape,
            None => pick(&mut self.random, &self.mix.integers)
                .times(pick(&mut self.random, &self.mix.lanes)),
        }
    }

    pub fn code(&mut self) -> &mut Vec<Instruction> {
        let last = self.body.blocks.len() - 1;
        &mut self.body.blocks[last].body
    }

    pub fn label(&self) -> Id {
        self.body.blocks[self.body.blocks.len() - 1].label
    }

    pub fn put(&mut self, instruction: Instruction) -> Id {
        self.used.extend(instruction.ids());
        let id = instruction.id();
        self.code().push(instruction);
        id
    }

    /// An instruction whose result may have any type.
    pub fn typed(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Id {
        let instruction = self.ir.value(op, ty, operands);
        self.put(instruction)
    }

    pub fn with_operands(&mut self, op: Op, shape: Shape, operands: Vec<Operand>) -> Value {
        let ty = self.ir.ty(shape);
        Value {
            id: self.typed(op, ty, operands),
            shape,
        }
    }

    pub fn op(&mut self, op: Op, shape: Shape, operands: &[Value]) -> Value {
        self.with_operands(op, shape, refs(operands.iter().map(|value| value.id)))
    }

    /// With the shape of its first operand.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, a.shape, &[a, b])
    }

    pub fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.splat(a.shape, bits);
        self.binary(op, a, b)
    }

    pub fn relate(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, Scalar::Bool.times(a.shape.lanes), &[a, b])
    }

    pub fn call(&mut self, function: OpenclStd100Op, shape: Shape, operands: &[Value]) -> Value {
        let head = [
            Operand::IdRef(self.library),
            Operand::LiteralExtInstInteger(function as u32),
        ];
        self.with_operands(
            Op::ExtInst,
            shape,
            head.into_iter()
                .chain(refs(operands.iter().map(|value| value.id)))
                .collect(),
        )
    }

    pub fn extract(&mut self, shape: Shape, composite: Id, index: u32) -> Value {
        self.with_operands(
            Op::CompositeExtract,
            shape,
            vec![Operand::IdRef(composite), index.into()],
        )
    }

    /// Its x.
    pub fn built_in(&mut self, which: BuiltIn) -> Value {
        let ty = self.ir.ty(SIZE.scalar.times(3));
        let variable = self.ir.built_in(which, ty);
        let whole = self.typed(Op::Load, ty, refs([variable]));
        self.extract(SIZE, whole, 0)
    }

    pub fn address(&mut self, class: StorageClass, shape: Shape, chain: &[Id]) -> Id {
        let pointee = self.ir.ty(shape);
        let pointer = self.ir.pointer(class, pointee);
        self.typed(
            Op::InBoundsPtrAccessChain,
            pointer,
            refs(chain.iter().copied()),
        )
    }

    /// An integer, cut or extended to this width.
    pub fn resized(&mut self, value: Value, scalar: Scalar) -> Value {
        if value.shape.scalar == scalar {
            return value;
        }
        let op = if scalar.bits() > value.shape.scalar.bits() && self.random.bool() {
            Op::SConvert
        } else {
            Op::UConvert
        };
        self.op(op, scalar.times(value.shape.lanes), &[value])
    }

    pub fn keep(&mut self, value: Value) -> Option<()> {
        self.body.pool.push(value);
        Some(())
    }

    pub fn splat(&mut self, shape: Shape, bits: u64) -> Value {
        Value {
            id: self
                .ir
                .constant(shape.scalar, &vec![bits; shape.lanes as usize]),
            shape,
        }
    }

    /// Mostly at or beside a boundary.
    fn bits(&mut self, scalar: Scalar) -> u64 {
        let (width, any) = (scalar.bits(), self.random.u64(..));
        let bits = match (
            scalar.element().filter(|ty| ty.is_float()),
            self.random.u32(..8),
        ) {
            (Some(_), 0) => any,
            (Some(ty), kind) => {
                let edges = [
                    0.0,
                    0.25,
                    0.5,
                    1.0,
                    1.5,
                    2.5,
                    127.5,
                    255.5,
                    65504.0,
                    8_388_607.5,
                    2_147_483_648.0,
                    f64::INFINITY,
                    f64::NAN,
                ];
                let magnitude = if kind < 6 {
                    self.pick(&edges)
                } else {
                    f64::from(any as u16) / 64.0
                };
                ty.round(if self.random.bool() {
                    -magnitude
                } else {
                    magnitude
                })
            }
            (None, 0 | 1) => any,
            (None, 2 | 3) => (any % 40).wrapping_sub(8),
            (None, kind) => {
                let power = if kind < 6 {
                    self.pick(&[width - 1, width - 1, width / 2, width / 2 - 1, 0])
                } else {
                    self.random.u32(..width)
                };
                let near = (1_u64 << power).wrapping_add(self.pick(&[0, 0, u64::MAX, u64::MAX, 1]));
                if self.chance(25) {
                    near.wrapping_neg()
                } else {
                    near
                }
            }
        };
        let bits = bits & u64::MAX >> (64 - width);
        bits + u64::from(
            bits == 1 << (width - 1)
                && matches!(scalar, Scalar::Int(_))
                && self.is_banned(&Operation::MINIMUM),
        )
    }

    pub fn constant(&mut self, shape: Shape) -> Value {
        let (common, is_splat) = (self.bits(shape.scalar), self.chance(70));
        let lanes: Vec<u64> = (0..shape.lanes)
            .map(|_| {
                if is_splat {
                    common
                } else {
                    self.bits(shape.scalar)
                }
            })
            .collect();
        Value {
            id: self.ir.constant(shape.scalar, &lanes),
            shape,
        }
    }

    /// A value that the compiler cannot know, if one is to be had.
    pub fn operand(&mut self, shape: Shape) -> Value {
        let alike = |values: &[Value]| {
            values
                .iter()
                .rev()
                .copied()
                .filter(|value| value.shape == shape)
                .collect::<Vec<_>>()
        };
        let (mut recent, inputs) = (
            alike(&self.body.pool),
            alike(if self.body.is_kernel {
                &self.inputs
            } else {
                &[]
            }),
        );
        recent.truncate(self.mix.reach as usize);
        if !recent.is_empty() && (self.chance(65) || !self.body.is_kernel) {
            return self.pick(&recent);
        }
        if self.body.is_kernel
            && self.inputs.len() < MAX_INPUTS
            && (inputs.len() < 2 || self.chance(10))
        {
            return self.input(shape);
        }
        let is_integer = |shape: Shape| matches!(shape.scalar, Scalar::Int(_));
        let fits = |value: &&Value| {
            is_integer(shape) && is_integer(value.shape) && value.shape.lanes == shape.lanes
        };
        match self.body.pool.iter().rfind(fits).copied() {
            _ if !inputs.is_empty() => self.pick(&inputs),
            Some(other) => self.resized(other, shape.scalar),
            None => self.constant(shape),
        }
    }

    pub fn operand_or_constant(&mut self, shape: Shape) -> Value {
        if self.chance(30) {
            self.constant(shape)
        } else {
            self.operand(shape)
        }
    }

    fn parameter(&mut self, ty: Id, arg: Arg) -> Id {
        let parameter = self.ir.value(Op::FunctionParameter, ty, Vec::new());
        self.args.push(arg);
        self.parameters.push(parameter.clone());
        parameter.id()
    }

    pub fn buffer(
        &mut self,
        stem: &str,
        shape: Shape,
        len: Expression,
        contents: Contents,
    ) -> Option<Id> {
        let (ty, index) = (shape.scalar.element()?, self.buffers.len());
        (index < MAX_INPUTS + MAX_OUTPUTS).then_some(())?;
        let (name, len) = (
            format!("{stem}{index}"),
            Spanned {
                value: len,
                span: self.span.clone(),
            },
        );
        self.buffers.push(Buffer {
            name,
            ty,
            len,
            memory: MemoryKind::Device,
            contents,
            expect: None,
            tolerance: None,
        });
        let pointee = self.ir.ty(shape);
        let pointer = self.ir.pointer(StorageClass::CrossWorkgroup, pointee);
        Some(self.parameter(
            pointer,
            Arg::Buffer {
                index,
                offset: Expression::Literal(0),
            },
        ))
    }

    fn input(&mut self, shape: Shape) -> Value {
        let (stored, Some(element)) = (shape.lanes.next_power_of_two(), shape.scalar.element())
        else {
            return self.constant(shape);
        };
        let id = if shape.lanes == 1 && self.chance(self.mix.uniform) {
            let (ty, lanes) = (
                self.ir.ty(shape),
                vec![case::Scalar::Bits(self.bits(shape.scalar))],
            );
            self.parameter(ty, Arg::Numbers { ty: element, lanes })
        } else {
            let values: Vec<_> = (0..self.mix.launch.items() * u64::from(stored))
                .map(|_| self.bits(shape.scalar))
                .collect();
            let contents = Contents::Data(Arc::new(
                element.generate(values.len(), |index| values[index]),
            ));
            let Some(buffer) =
                self.buffer("in", shape, Quantity::ITEMS.times(stored.into()), contents)
            else {
                return self.constant(shape);
            };
            let start = self.code().len();
            let address = self.address(StorageClass::CrossWorkgroup, shape, &[buffer, self.item]);
            let id = self.with_operands(Op::Load, shape, refs([address])).id;
            let code = self.code().split_off(start);
            self.prologue.extend(code);
            id
        };
        self.inputs.push(Value { id, shape });
        Value { id, shape }
    }

    /// Whether a production may add an output.
    pub fn has_room(&self) -> bool {
        let pending = self
            .body
            .pool
            .iter()
            .filter(|value| !self.used.contains(&value.id))
            .count();
        self.buffers.len() + pending + 8 < MAX_OUTPUTS
    }

    pub fn output(&mut self, value: Value) -> Option<()> {
        let len = Quantity::ITEMS.times(value.shape.lanes.next_power_of_two().into());
        let buffer = self.buffer("out", value.shape, len, Contents::Fill(0))?;
        let address = self.address(
            StorageClass::CrossWorkgroup,
            value.shape,
            &[buffer, self.item],
        );
        self.put(statement(Op::Store, refs([address, value.id])));
        Some(())
    }

    /// Ends the scope of the values from this position on, and gives those that nothing has used.
    pub fn close_scope(&mut self, start: usize) -> Vec<Value> {
        let closed = self.body.pool.split_off(start);
        closed
            .into_iter()
            .filter(|value| self.used.insert(value.id))
            .collect()
    }

    pub fn statements(&mut self, count: u32) {
        for _ in 0..count {
            let production = pick(&mut self.random, &self.mix.productions);
            let (blocks, code, pool) = (
                self.body.blocks.len(),
                self.code().len(),
                self.body.pool.len(),
            );
            if !self.has_room() || production(self).is_none() || self.body.blocks.len() != blocks {
                continue;
            }
            let new = &self.body.blocks[blocks - 1].body[code..];
            let is_zero = |id| {
                self.ir
                    .globals
                    .iter()
                    .any(|it| it.id() == id && it.op() == Op::Constant && it.literal_at(0) == 0)
            };
            let names = new
                .iter()
                .filter_map(|instruction| signature::operation(&self.ir, instruction, is_zero));
            if signature::with_idioms(names.collect())
                .into_iter()
                .any(|name| self.mix.banned.contains(&name))
            {
                self.code().truncate(code);
                self.body.pool.truncate(pool);
                let code = self.body.blocks.iter().flat_map(|block| &block.body);
                self.used = code.flat_map(InstructionExt::ids).collect();
            }
        }
    }

    pub fn is_banned(&self, operation: &Operation) -> bool {
        self.mix.banned.contains(operation)
    }

    pub fn function(
        &mut self,
        id: Id,
        result: Id,
        control: FunctionControl,
        parameters: Vec<Instruction>,
        body: Body,
    ) {
        let mut blocks = body.blocks;
        blocks[0].body.splice(0..0, body.variables);
        let head = Instruction::new(
            Op::Function,
            Some(result),
            Some(id),
            vec![control.into(), Operand::IdRef(0)],
        );
        self.ir.functions.push(Function {
            head,
            parameters,
            blocks,
        });
        self.ir.retype(self.ir.functions.len() - 1);
    }

    pub fn finish(mut self, description: String) -> Result<Case, ReadError> {
        let shape = self.integer_shape();
        let last = self.operand(shape);
        self.output(last);
        let inputs = self.inputs.clone();
        self.body.pool.extend(inputs);
        self.close_scope(0)
            .into_iter()
            .for_each(|value| _ = self.output(value));
        self.put(statement(Op::Return, Vec::new()));
        let (mut body, parameters) = (
            mem::replace(&mut self.body, Body::new(0, true)),
            mem::take(&mut self.parameters),
        );
        body.blocks[0]
            .body
            .splice(0..0, mem::take(&mut self.prologue));
        let void = self.ir.declare(Op::TypeVoid, None, Vec::new());
        self.function(self.kernel, void, FunctionControl::NONE, parameters, body);
        self.ir.drop_stale_annotations();
        if let Some(size) = self.mix.sub_group_size.filter(|_| {
            self.ir
                .globals
                .iter()
                .any(|it| it.operands == [Capability::Groups.into()])
        }) {
            self.ir.require(Capability::SubgroupDispatch);
            self.ir.add_global(statement(
                Op::ExecutionMode,
                vec![
                    Operand::IdRef(self.kernel),
                    ExecutionMode::SubgroupSize.into(),
                    size.into(),
                ],
            ));
        }
        self.ir
            .type_capabilities()
            .into_iter()
            .filter(|(_, is_needed)| *is_needed)
            .for_each(|(it, _)| self.ir.require(it));

        let span = &self.span;
        let text = Text::Inline(SourceFile::new("kernel", self.ir.to_assembly()?));
        let code = Code::new(Language::SpirvAssembly, text, "".into());
        let (entry, build_options, spec_constants, recording) = Default::default();
        Ok(Case {
            description: Some(description),
            links: Vec::new(),
            kernel: KernelSpec {
                code: span.of(code),
                entry,
                build_options,
                spec_constants,
                recording,
            },
            args: span.of(self.args.into_iter().map(|arg| span.of(arg)).collect()),
            launch: span.of(self.mix.launch),
            before: Vec::new(),
            buffers: self.buffers,
        })
    }
}
