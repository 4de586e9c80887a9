//! A kernel and its case, edited together so that a parameter comes and goes with its argument and
//! its buffer.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use rspirv::spirv::{BuiltIn, Capability, SourceLanguage, StorageClass};
use zediff_reference::Module;

use crate::case::{self, Arg, Buffer, Case, Contents, Expression, Quantity};
use crate::ir::{Function, Id, Instruction, InstructionExt, Ir, Op, Scalar, Shape, Types, refs};
use crate::signature::Operation;

/// The version of OpenCL C 2.0, as `OpSource` encodes it.
const OPENCL_C_2_0: u32 = 200_000;

/// A case whose kernel can be edited.
#[derive(Clone)]
pub struct Draft {
    pub ir: Ir,
    /// The case. Its own kernel is out of date until [`Self::to_case`] replaces it.
    pub case: Case,
    /// The function that the case launches.
    pub entry: Id,
    /// The function of each earlier launch.
    pub earlier_entries: Vec<Id>,
}

/// The size of a draft. The fields are compared in order.
///
/// A candidate is offered only if it is smaller than the best case, which is why reduction ends.
#[derive(PartialEq, PartialOrd)]
pub struct Size {
    /// The instructions in functions, with labels and ends.
    instructions: usize,
    /// The sum of each instruction's [`complexity`].
    complexity: usize,
    /// The global instructions and the case's buffers.
    declarations: usize,
    /// The number of [`Draft::large_constants`].
    large_constants: usize,
}

impl Draft {
    /// Returns `None` if the module lacks an entry point that the case launches.
    pub fn new(case: &Case, module: &Module) -> Option<Self> {
        let mut ir = Ir::of(module);
        ir.stop_exporting_kernel_bodies();
        let find_entry = |entry: &Option<_>| {
            let name = case.kernel.entry_named(entry.as_ref(), module).ok()?;
            ir.entry_point(name)
        };
        let earlier_entries = case
            .before
            .iter()
            .map(|earlier| find_entry(&earlier.entry))
            .collect::<Option<_>>()?;
        Some(Self {
            entry: find_entry(&case.kernel.entry)?,
            earlier_entries,
            ir,
            case: case.clone(),
        })
    }

    /// Returns `None` if the edits left something that cannot be read as a module.
    pub fn to_case(&self) -> Option<Case> {
        let assembly = self.ir.to_assembly().ok()?;
        Some(self.case.clone().with_assembly(assembly))
    }

    pub fn size(&self) -> Size {
        let types = Types::of(&self.ir);
        let labels_and_ends = self.ir.blocks().count() + self.ir.functions.len();
        let complexities = self
            .ir
            .code()
            .map(|instruction| complexity(&self.ir, instruction, &types));
        Size {
            instructions: self.ir.code().count() + labels_and_ends,
            complexity: complexities.sum(),
            declarations: self.ir.globals.len() + self.case.buffers.len(),
            large_constants: self.large_constants(&types).len(),
        }
    }

    /// Returns the integer constants in the code that a reader would wonder about. Scopes, memory
    /// semantics and the counts of shifts are never this large.
    pub fn large_constants(&self, types: &Types) -> BTreeSet<Id> {
        const LEAST_LARGE: u64 = 1 << 12;

        let is_large = |id: Id| {
            let shape = types.of_value(id).and_then(|ty| types.shape(ty));
            shape.is_some_and(|shape| shape.scalar.is_integer())
                && types.constant(id) >= Some(LEAST_LARGE)
        };
        let has_large_lane = |id: Id| {
            let composite = types
                .definition(id)
                .filter(|it| it.op() == Op::ConstantComposite);
            composite.is_some_and(|composite| composite.ids().any(is_large))
        };
        let operands = self.ir.code().flat_map(Instruction::ids);
        operands
            .filter(|&id| is_large(id) || has_large_lane(id))
            .collect()
    }

    /// Returns the index of the entry point among the module's functions.
    pub fn entry_index(&self) -> usize {
        self.ir.function_index(self.entry).unwrap_or(0)
    }

    pub fn entry_function(&self) -> &Function {
        &self.ir.functions[self.entry_index()]
    }

    /// Returns the functions of all the case's launches.
    pub fn launched_functions(&self) -> Vec<Id> {
        let mut functions = vec![self.entry];
        functions.extend(&self.earlier_entries);
        functions
    }

    /// Returns the ids that are operands of an instruction in some block.
    pub fn used_ids(&self) -> HashSet<Id> {
        self.ir
            .blocks()
            .flat_map(|block| &block.body)
            .flat_map(Instruction::ids)
            .collect()
    }

    fn add_parameter(&mut self, ty: Id, arg: Arg) -> Id {
        let parameter = self.ir.new_value(Op::FunctionParameter, ty, Vec::new());
        let id = parameter.expect_id();
        let entry = self.entry_index();
        self.ir.functions[entry].parameters.push(parameter);
        self.ir.update_function_type(entry);

        let arg = self.case.args.span.of(arg);
        self.case.args.value.push(arg);
        id
    }

    /// Adds a parameter whose argument has these lanes.
    pub fn add_argument(&mut self, shape: Shape, lanes: &[u64]) -> Option<Id> {
        let arg = Arg::Numbers {
            ty: shape.scalar.element()?,
            lanes: lanes.iter().copied().map(case::Scalar::Bits).collect(),
        };
        let ty = self.ir.shape_type(shape);
        Some(self.add_parameter(ty, arg))
    }

    /// Adds a buffer whose name starts with `stem`, and returns its parameter.
    ///
    /// The buffer has `slots` slots, one after the other. A slot holds a value for each work-item,
    /// and every value starts as `lanes`.
    pub fn add_buffer(
        &mut self,
        stem: &str,
        shape: Shape,
        slots: usize,
        lanes: &[u64],
    ) -> Option<Id> {
        let ty = shape.scalar.element()?;
        let stored_lanes = shape.stored_lanes() as usize;
        let elements_per_item = slots * stored_lanes;
        let contents = if let &[bits] = lanes {
            Contents::Fill(bits)
        } else {
            let len = self.case.launch.items() as usize * elements_per_item;
            let element = |index: usize| lanes.get(index % stored_lanes).copied().unwrap_or(0);
            Contents::Data(Arc::new(ty.generate(len, element)))
        };

        let len = Quantity::ITEMS.times(elements_per_item as i128);
        let arg = Arg::Buffer {
            index: self.case.buffers.len(),
            offset: Expression::Literal(0),
        };
        let name = self.unused_buffer_name(stem);
        self.case.buffers.push(Buffer::new(name, ty, len, contents));

        let pointer = self.global_pointer_type(shape);
        Some(self.add_parameter(pointer, arg))
    }

    /// Returns the first of `stem`, `stem2`, `stem3` and so on that no buffer has.
    fn unused_buffer_name(&self, stem: &str) -> String {
        let mut name = stem.to_owned();
        let mut number = 1;
        while self.case.buffers.iter().any(|buffer| buffer.name == name) {
            number += 1;
            name = format!("{stem}{number}");
        }
        name
    }

    fn global_pointer_type(&mut self, pointee: Shape) -> Id {
        let pointee = self.ir.shape_type(pointee);
        self.ir.pointer_type(StorageClass::CrossWorkgroup, pointee)
    }

    /// Appends to `code` the computation of the address of a work-item's own value in one slot of a
    /// buffer, and returns that address.
    pub fn work_item_address(
        &mut self,
        code: &mut Vec<Instruction>,
        buffer: Id,
        shape: Shape,
        slot: usize,
    ) -> Id {
        self.ir.require(Capability::Int64);
        // The linear id came with OpenCL C 2.0, and Intel's CPU runtime does not link it into a
        // module that claims an earlier version.
        self.claim_opencl_c_version(OPENCL_C_2_0);

        let size_type = self.ir.shape_type(Scalar::Int(64).with_lanes(1));
        let pointer = self.global_pointer_type(shape);
        let linear_id = self.ir.built_in(BuiltIn::GlobalLinearId, size_type);

        let item = self.append(code, Op::Load, size_type, &[linear_id]);
        let address = self.append(code, Op::InBoundsPtrAccessChain, pointer, &[buffer, item]);
        if slot == 0 {
            return address;
        }
        let slot_start = slot as u64 * self.case.launch.items();
        let offset = self.ir.constant(Scalar::Int(64), &[slot_start]);
        self.append(
            code,
            Op::InBoundsPtrAccessChain,
            pointer,
            &[address, offset],
        )
    }

    /// Appends an instruction to `code`, and returns its fresh result.
    pub fn append(&mut self, code: &mut Vec<Instruction>, op: Op, ty: Id, operands: &[Id]) -> Id {
        let instruction = self.ir.new_value(op, ty, refs(operands.iter().copied()));
        let id = instruction.expect_id();
        code.push(instruction);
        id
    }

    /// Raises the version of OpenCL C that the module claims to come from, if it is lower.
    fn claim_opencl_c_version(&mut self, version: u32) {
        for source in self.ir.globals_with_mut(Op::Source) {
            if source.operands[0] == SourceLanguage::OpenCL_C.into() {
                let claimed = source.operands[1].unwrap_literal_bit32();
                source.operands[1] = claimed.max(version).into();
            }
        }
    }

    /// Removes a parameter, and its argument from every call and every launch.
    pub fn remove_parameter(&mut self, id: Id) {
        let mut functions = self.ir.functions.iter().enumerate();
        let Some((index, position)) =
            functions.find_map(|(index, function)| Some((index, function.parameter_position(id)?)))
        else {
            return;
        };
        let callee = self.ir.functions[index].id();
        self.ir.functions[index].parameters.remove(position);
        self.ir.update_function_type(index);

        for instruction in self.ir.code_mut() {
            if instruction.op() == Op::FunctionCall && instruction.id_at(0) == Some(callee) {
                instruction.operands.remove(1 + position);
            }
        }
        if callee == self.entry {
            self.case.args.value.remove(position);
        }
        for (earlier, &entry) in self.case.before.iter_mut().zip(&self.earlier_entries) {
            if entry == callee && position < earlier.args.len() {
                earlier.args.value.remove(position);
            }
        }
    }

    /// Removes the buffers that the kernel cannot reach, and renumbers the others.
    pub fn remove_unused_buffers(&mut self) {
        let mut pending = Vec::new();
        for arg in self.case.leaf_args_mut() {
            if let Some(index) = arg.buffer_mut() {
                pending.push(*index);
            }
        }
        let mut reached = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if reached.insert(index) {
                let pointers = &self.case.buffers[index].pointers;
                pending.extend(pointers.iter().map(|pointer| pointer.buffer));
            }
        }

        let kept = Vec::from_iter(reached);
        let renumber = |index: &mut usize| *index = kept.partition_point(|other| other < index);
        self.case.buffers = kept
            .iter()
            .map(|&index| self.case.buffers[index].clone())
            .collect();
        for arg in self.case.leaf_args_mut() {
            if let Some(index) = arg.buffer_mut() {
                renumber(index);
            }
        }
        for buffer in &mut self.case.buffers {
            for pointer in &mut buffer.pointers {
                renumber(&mut pointer.value.buffer);
            }
        }
    }
}

/// Ranks instructions, so that an edit counts as progress if it narrows a vector, turns a rare
/// operation into a common one, or turns a computed value into a load or a parameter.
fn complexity(ir: &Ir, instruction: &Instruction, types: &Types) -> usize {
    let per_lane = match instruction.op() {
        Op::FunctionParameter => 1,
        Op::Load => 2,
        Op::FAdd => 3,
        _ if Operation::in_module(ir, types, instruction).is_some_and(|it| !it.is_common()) => 4,
        _ => 3,
    };
    let shape = types.result_shape(instruction);
    per_lane * shape.map_or(1, |shape| shape.lanes as usize)
}
