//! Traces images and samplers back to the parameters and constants that they come from.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::ImageOperands;

use super::{Id, Instruction, InstructionExt, Ir, Op, Operand, Scalar, Types};

/// A chain of copies that is longer than this is taken for a cycle.
const MAX_COPIES: usize = 1000;

/// The images, samplers and sampled images of a module, which are its *handles*.
pub struct Handles<'a> {
    types: &'a Types<'a>,
    /// What is stored in each variable that holds a handle, or `None` if that is not always the
    /// same.
    stored: HashMap<Id, Option<Id>>,
}

/// A read or a write of an image.
#[derive(Clone, Copy)]
pub struct ImageUse {
    /// The image, or for a read with a sampler the sampled image.
    pub handle: Id,
    /// The type of a component.
    pub scalar: Scalar,
    /// Whether integers are signed, if the instruction says so.
    pub is_signed: Option<bool>,
}

impl ImageUse {
    pub fn of(instruction: &Instruction, types: &Types) -> Option<Self> {
        let texel = match instruction.op() {
            Op::ImageRead | Op::ImageSampleExplicitLod => types.result_shape(instruction)?,
            Op::ImageWrite => types.operand_shape(instruction, 2)?,
            _ => return None,
        };
        let is_signed = instruction
            .operands
            .iter()
            .find_map(|operand| match operand {
                Operand::ImageOperands(mask) if mask.contains(ImageOperands::SIGN_EXTEND) => {
                    Some(true)
                }
                Operand::ImageOperands(mask) if mask.contains(ImageOperands::ZERO_EXTEND) => {
                    Some(false)
                }
                _ => None,
            });
        Some(Self {
            handle: instruction.id_at(0)?,
            scalar: texel.scalar,
            is_signed,
        })
    }

    /// Lists the ways in which a kernel and its callees read and write images, each with the
    /// position of the kernel's parameter that is the image.
    pub fn by_parameter(ir: &Ir, entry: &str) -> Vec<(usize, Self)> {
        let types = Types::of(ir);
        let handles = Handles::of(ir, &types);
        let mut pending = Vec::new();
        // For each parameter that is an image, the parameters of callers that are passed for it.
        let mut callers = HashMap::<Id, Vec<Id>>::new();
        for instruction in ir.code() {
            if let Some(usage) = Self::of(instruction, &types)
                && let Some((image, _)) = handles.parts(usage.handle)
            {
                pending.push((image, usage));
            }
            if instruction.op() != Op::FunctionCall
                || !instruction.ids().any(|id| handles.is_handle(id))
            {
                continue;
            }
            let Some(callee) = instruction.id_at(0).and_then(|id| ir.function(id)) else {
                continue;
            };
            for (parameter, argument) in callee.parameters.iter().zip(instruction.ids().skip(1)) {
                let image = handles.parts(argument).map(|(image, _)| image);
                callers
                    .entry(parameter.expect_id())
                    .or_default()
                    .extend(image);
            }
        }

        let kernel = ir.entry_point(entry).and_then(|id| ir.function(id));
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        while let Some((image, usage)) = pending.pop() {
            if !seen.insert((image, usage.scalar, usage.is_signed)) {
                continue;
            }
            if let Some(position) = kernel.and_then(|kernel| kernel.parameter_position(image)) {
                found.push((position, usage));
            }
            for &passed in callers.get(&image).into_iter().flatten() {
                pending.push((passed, usage));
            }
        }
        found
    }
}

impl<'a> Handles<'a> {
    pub fn of(ir: &Ir, types: &'a Types<'a>) -> Self {
        let mut handles = Self {
            types,
            stored: HashMap::new(),
        };
        for store in ir.code().filter(|it| it.op() == Op::Store) {
            if let Some((variable, value)) = store.id_at(0).zip(store.id_at(1))
                && handles.is_handle(value)
            {
                let stored = handles.stored.entry(variable).or_insert(Some(value));
                stored.take_if(|other| *other != value);
            }
        }
        handles
    }

    pub fn is_handle_type(&self, ty: Id) -> bool {
        let op = self.types.definition(ty).map(InstructionExt::op);
        matches!(
            op,
            Some(Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage)
        )
    }

    pub fn is_handle(&self, value: Id) -> bool {
        let ty = self.types.of_value(value);
        ty.is_some_and(|ty| self.is_handle_type(ty))
    }

    pub fn points_to_handle(&self, value: Id) -> bool {
        let pointer = self.types.pointer_of(value);
        pointer.is_some_and(|pointer| self.is_handle_type(pointer.pointee))
    }

    /// Follows a handle back through copies and variables, to the instruction that made it.
    pub fn origin(&self, mut handle: Id) -> Option<&'a Instruction> {
        // Each OpImage on the way takes the image out of the next OpSampledImage.
        let mut wants_image = false;
        for _ in 0..MAX_COPIES {
            let definition = self.types.definition(handle)?;
            let source = definition.id_at(0);
            handle = match definition.op() {
                Op::CopyObject => source?,
                Op::Load => (*self.stored.get(&source?)?)?,
                Op::Image => {
                    wants_image = true;
                    source?
                }
                Op::SampledImage if wants_image => {
                    wants_image = false;
                    source?
                }
                _ => return Some(definition).filter(|_| !wants_image),
            };
        }
        None
    }

    /// Returns the image that a handle is or holds, and the sampler that it holds.
    pub fn parts(&self, handle: Id) -> Option<(Id, Option<Id>)> {
        let origin = self.origin(handle)?;
        if origin.op() != Op::SampledImage {
            return Some((origin.id()?, None));
        }
        let image = self.origin(origin.id_at(0)?)?.id()?;
        Some((image, origin.id_at(1)))
    }
}
