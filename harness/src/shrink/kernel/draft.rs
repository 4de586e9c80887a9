//! A kernel and its case, edited together: a parameter comes and goes with its argument and its buffer.

use std::sync::Arc;

use rspirv::spirv::{BuiltIn, Capability, SourceLanguage, StorageClass};
use zediff_reference::Module;

use crate::case::{self, Arg, Buffer, Case, Contents, Expression, Quantity};
use crate::ir::{Function, Id, Instruction, InstructionExt, Ir, Op, Scalar, Shape, Types, refs};
use crate::memory_kind::MemoryKind;
use crate::source::Spanned;

#[derive(Clone)]
pub struct Draft {
    pub ir: Ir,
    pub case: Case,
    /// The id of the entry point's function.
    pub entry: Id,
    /// The same for each earlier launch.
    pub earlier: Vec<Id>,
}

impl Draft {
    pub fn new(case: &Case, module: &Module) -> Option<Self> {
        let ir = Ir::of(module);
        let find = |entry: &Option<_>| {
            ir.entry_point(case.kernel.entry_named(entry.as_ref(), module).ok()?)
        };
        let earlier = case
            .before
            .iter()
            .map(|before| find(&before.entry))
            .collect::<Option<_>>()?;
        Some(Self {
            entry: find(&case.kernel.entry)?,
            earlier,
            ir,
            case: case.clone(),
        })
    }

    /// An edit may leave something that is no module, and that is no candidate.
    pub fn to_case(&self) -> Option<Case> {
        Some(self.case.clone().with_assembly(self.ir.to_assembly().ok()?))
    }

    /// Every kept candidate is lighter, so reduction ends. Instructions count first, then their kinds, then the rest.
    pub fn weight(&self) -> [usize; 3] {
        let types = Types::of(&self.ir);
        let code = || self.ir.functions.iter().flat_map(Function::instructions);
        let heft = |instruction: &Instruction| {
            let lanes = types
                .shape(instruction.ty())
                .map_or(1, |shape| shape.lanes as usize);
            lanes
                * if instruction.op() == Op::FunctionParameter {
                    1
                } else {
                    2 + usize::from(instruction.op() != Op::Load)
                }
        };
        let blocks: usize = self
            .ir
            .functions
            .iter()
            .map(|function| function.blocks.len() + 1)
            .sum();
        [
            code().count() + blocks,
            code().map(heft).sum(),
            self.ir.globals.len() + self.case.buffers.len(),
        ]
    }

    /// Among the functions.
    pub fn entry_index(&self) -> usize {
        self.ir
            .functions
            .iter()
            .position(|function| function.head.id() == self.entry)
            .unwrap_or(0)
    }

    pub fn entry_function(&self) -> &Function {
        &self.ir.functions[self.entry_index()]
    }

    fn add_parameter(&mut self, ty: Id, arg: Arg) -> Id {
        let (parameter, entry) = (
            self.ir.value(Op::FunctionParameter, ty, Vec::new()),
            self.entry_index(),
        );
        let id = parameter.id();
        self.ir.functions[entry].parameters.push(parameter);
        self.ir.retype(entry);
        self.case.args.value.push(Spanned {
            value: arg,
            span: self.case.args.span.clone(),
        });
        id
    }

    /// A parameter that is passed these lanes.
    pub fn add_argument(&mut self, shape: Shape, lanes: &[u64]) -> Option<Id> {
        let arg = Arg::Numbers {
            ty: shape.scalar.element()?,
            lanes: lanes.iter().copied().map(case::Scalar::Bits).collect(),
        };
        let ty = self.ir.ty(shape);
        Some(self.add_parameter(ty, arg))
    }

    /// A parameter for a new buffer, in which each work-item has `slots` values that start as `lanes`.
    pub fn add_buffer(
        &mut self,
        stem: &str,
        shape: Shape,
        slots: usize,
        lanes: &[u64],
    ) -> Option<Id> {
        let (ty, stored) = (
            shape.scalar.element()?,
            shape.lanes.next_power_of_two() as usize,
        );
        let mut names = (1..).map(|number| {
            if number == 1 {
                stem.to_owned()
            } else {
                format!("{stem}{number}")
            }
        });
        let name =
            names.find(|name| self.case.buffers.iter().all(|buffer| buffer.name != *name))?;
        let contents = match lanes {
            &[bits] => Contents::Fill(bits),
            _ => {
                let len = self.case.launch.items() as usize * slots * stored;
                Contents::Data(Arc::new(ty.generate(len, |index| {
                    lanes.get(index % stored).copied().unwrap_or(0)
                })))
            }
        };
        let len = Spanned {
            value: Quantity::ITEMS.times((slots * stored) as i128),
            span: self.case.args.span.clone(),
        };
        let arg = Arg::Buffer {
            index: self.case.buffers.len(),
            offset: Expression::Literal(0),
        };
        self.case.buffers.push(Buffer {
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
        Some(self.add_parameter(pointer, arg))
    }

    /// Code that ends in the address of a work-item's own value in one slot of a buffer.
    pub fn own_place(&mut self, buffer: Id, shape: Shape, slot: usize) -> Vec<Instruction> {
        self.ir.require(Capability::Int64);
        // The linear id came with OpenCL C 2.0, and Intel's CPU runtime does not link it into a module that claims less.
        let is_opencl_c = |it: &&mut Instruction| {
            it.op() == Op::Source && it.operands[0] == SourceLanguage::OpenCL_C.into()
        };
        for source in self.ir.globals.iter_mut().filter(is_opencl_c) {
            source.operands[1] = source.operands[1]
                .unwrap_literal_bit32()
                .max(200_000)
                .into();
        }
        let (size, pointee) = (self.ir.ty(Scalar::Int(64).times(1)), self.ir.ty(shape));
        let (pointer, variable) = (
            self.ir.pointer(StorageClass::CrossWorkgroup, pointee),
            self.ir.built_in(BuiltIn::GlobalLinearId, size),
        );
        let item = self.ir.value(Op::Load, size, refs([variable]));
        let own = self.ir.value(
            Op::InBoundsPtrAccessChain,
            pointer,
            refs([buffer, item.id()]),
        );
        let further = (slot > 0).then(|| {
            let skip = self
                .ir
                .constant(Scalar::Int(64), &[slot as u64 * self.case.launch.items()]);
            self.ir
                .value(Op::InBoundsPtrAccessChain, pointer, refs([own.id(), skip]))
        });
        [item, own].into_iter().chain(further).collect()
    }

    /// Also from every call, or from the case.
    pub fn drop_parameter(&mut self, id: Id) {
        let find = |(function, found): (usize, &Function)| {
            Some((
                function,
                found.head.id(),
                found
                    .parameters
                    .iter()
                    .position(|parameter| parameter.id() == id)?,
            ))
        };
        let Some((function, callee, position)) =
            self.ir.functions.iter().enumerate().find_map(find)
        else {
            return;
        };
        self.ir.functions[function].parameters.remove(position);
        self.ir.retype(function);
        let code = self
            .ir
            .functions
            .iter_mut()
            .flat_map(Function::instructions_mut);
        code.filter(|call| call.op() == Op::FunctionCall && call.id_at(0) == callee)
            .for_each(|call| _ = call.operands.remove(1 + position));
        if callee == self.entry {
            self.case.args.value.remove(position);
        }
        let earlier = self
            .case
            .before
            .iter_mut()
            .zip(&self.earlier)
            .filter(|(_, entry)| **entry == callee);
        earlier.for_each(|(before, _)| {
            before.args.value = before
                .args
                .iter()
                .enumerate()
                .filter(|(at, _)| *at != position)
                .map(|(_, arg)| arg.clone())
                .collect()
        });
    }

    pub fn drop_unused_buffers(&mut self) {
        for buffer in (0..self.case.buffers.len()).rev() {
            let indices = self
                .case
                .leaf_args_mut()
                .into_iter()
                .filter_map(|arg| match arg {
                    Arg::Buffer { index, .. } => Some(index),
                    _ => None,
                });
            let indices: Vec<_> = indices.filter(|index| **index >= buffer).collect();
            if indices.iter().all(|index| **index != buffer) {
                indices.into_iter().for_each(|index| *index -= 1);
                self.case.buffers.remove(buffer);
            }
        }
    }
}
