//! Reads hints from a module about what its kernel's signature leaves unsaid.

use std::collections::HashMap;

use rspirv::spirv::{ExecutionMode, StorageClass};

use crate::element::ElementType;
use crate::ir::{ImageUse, InstructionExt, Ir, Op, Scalar, Types};

pub struct Hints {
    /// The type of the elements behind a pointer that does not say what it points to.
    pub default_element: ElementType,
    /// The size of work-group that the kernel suggests, without requiring it.
    pub group_size: Option<u64>,
    /// By the position of each image parameter that is accessed, a type that its channels can have.
    pub channels: HashMap<usize, ElementType>,
}

impl Hints {
    /// `with_signs` is the same code, in a module that says which integers of images are signed.
    pub fn of(ir: &Ir, with_signs: &Ir, entry: &str) -> Self {
        Self {
            default_element: commonest_element(ir).unwrap_or(ElementType::F32),
            group_size: suggested_group_size(ir, entry),
            channels: channel_types(with_signs, entry),
        }
    }
}

/// Finds the type as which the kernel reads or writes each image.
fn channel_types(ir: &Ir, entry: &str) -> HashMap<usize, ElementType> {
    let uses = ImageUse::by_parameter(ir, entry).into_iter();
    uses.map(|(position, usage)| (position, channel_type(usage)))
        .collect()
}

fn channel_type(usage: ImageUse) -> ElementType {
    match (usage.scalar, usage.is_signed) {
        (Scalar::Float(16), _) => ElementType::F16,
        (Scalar::Float(_), _) => ElementType::F32,
        (_, Some(true)) => ElementType::I32,
        (_, Some(false) | None) => ElementType::U32,
    }
}

/// Finds the type that the most instructions move to or from global memory.
fn commonest_element(ir: &Ir) -> Option<ElementType> {
    let types = Types::of(ir);
    let mut counts = HashMap::<_, usize>::new();
    for instruction in ir.instructions() {
        if matches!(instruction.op(), Op::Load | Op::Store)
            && let Some(address) = instruction.id_at(0)
            && let Some(pointer) = types.pointer_of(address)
            && pointer.class == StorageClass::CrossWorkgroup
            && let Some(shape) = types.shape(pointer.pointee)
            && let Some(element) = shape.scalar.element()
        {
            *counts.entry(element.name()).or_default() += 1;
        }
    }
    // The name breaks ties, so that the result is the same on every run.
    let (name, _) = counts
        .into_iter()
        .max_by_key(|&(name, count)| (count, name))?;
    // A kernel's integer types have no sign, so take the signed type of the same width.
    ElementType::from_name(&name.replace('u', "i"))
}

/// Reads the size along x from a hint, or from a maximum, which is how Triton states the size that
/// it launches with.
fn suggested_group_size(ir: &Ir, entry: &str) -> Option<u64> {
    let size_modes = [
        ExecutionMode::MaxWorkgroupSizeINTEL.into(),
        ExecutionMode::LocalSizeHint.into(),
    ];
    let mode = ir.globals.iter().find(|instruction| {
        instruction.op() == Op::ExecutionMode
            && size_modes.contains(&instruction.operands[1])
            && instruction.id_at(0) == ir.entry_point(entry)
    })?;
    Some(mode.literal_at(2))
}
