//! The capabilities, versions and extensions that an instruction needs.
//!
//! SPIR-V's grammar has most capabilities and extensions. It lacks those that depend on a type or
//! on a literal, and rspirv does not carry its versions, so those are here.

use rspirv::spirv::{
    AccessQualifier, Capability, Decoration, ExecutionMode, ImageOperands, LinkageType, LoopControl,
};

use crate::device::FloatAtomic;
use crate::ir::{Instruction, InstructionExt, Op, Operand, Scalar, Types};

/// A version of SPIR-V, major and minor.
pub type Version = (u8, u8);

/// The capabilities for atomics on floats, each with the extension that brings it.
pub const FLOAT_ATOMICS: [(u32, FloatAtomic, Capability, &str); 6] = {
    use Capability::*;
    use FloatAtomic::*;
    const ADD: &str = "SPV_EXT_shader_atomic_float_add";
    const ADD_16: &str = "SPV_EXT_shader_atomic_float16_add";
    const MIN_MAX: &str = "SPV_EXT_shader_atomic_float_min_max";
    [
        (16, Add, AtomicFloat16AddEXT, ADD_16),
        (32, Add, AtomicFloat32AddEXT, ADD),
        (64, Add, AtomicFloat64AddEXT, ADD),
        (16, MinMax, AtomicFloat16MinMaxEXT, MIN_MAX),
        (32, MinMax, AtomicFloat32MinMaxEXT, MIN_MAX),
        (64, MinMax, AtomicFloat64MinMaxEXT, MIN_MAX),
    ]
};

/// The image operands that say how integers are extended.
pub const IMAGE_SIGNS: ImageOperands = ImageOperands::SIGN_EXTEND.union(ImageOperands::ZERO_EXTEND);

/// One thing that a module must declare.
#[derive(Clone, Debug)]
pub enum Need {
    /// Any one of these capabilities.
    Capability(Vec<Capability>),
    /// At least this version, or else any one of these extensions.
    VersionOrExtension {
        since: Option<Version>,
        extensions: Vec<&'static str>,
    },
}

/// A need, and the operand that has it. With no operand, the instruction as a whole has it.
pub struct Requirement {
    pub need: Need,
    pub operand: Option<usize>,
}

impl Requirement {
    /// Names the feature and its need.
    pub fn describe(&self, instruction: &Instruction) -> String {
        let mut feature = format!("Op{}", instruction.class.opname);
        if let Some(index) = self.operand {
            feature += &format!(" with {}", instruction.operands[index]);
        }

        let mut choices = Vec::new();
        match &self.need {
            Need::Capability(any_of) => {
                choices.extend(any_of.iter().map(|capability| format!("{capability:?}")));
            }
            Need::VersionOrExtension { since, extensions } => {
                choices.extend(since.map(|(major, minor)| format!("SPIR-V {major}.{minor}")));
                choices.extend(extensions.iter().map(ToString::to_string));
            }
        }
        format!("{feature} (which needs {})", choices.join(" or "))
    }
}

pub fn requirements(instruction: &Instruction, types: &Types) -> Vec<Requirement> {
    let class = instruction.class;
    let mut needs = from_grammar(
        class.capabilities.to_vec(),
        instruction_version(instruction, types),
        class.extensions.to_vec(),
    );
    for capability in capabilities_for_types(instruction, types) {
        needs.push(Need::Capability(vec![capability]));
    }

    let mut requirements = Vec::new();
    for need in needs {
        requirements.push(Requirement {
            need,
            operand: None,
        });
    }
    for (index, operand) in instruction.operands.iter().enumerate() {
        for need in needs_of_operand(operand) {
            requirements.push(Requirement {
                need,
                operand: Some(index),
            });
        }
    }
    requirements
}

pub fn needs_of_operand(operand: &Operand) -> Vec<Need> {
    // For a capability, the grammar's list is of those that it implies, and not of those it needs.
    let capabilities = match operand {
        Operand::Capability(_) => Vec::new(),
        _ => operand.required_capabilities(),
    };
    let mut needs = from_grammar(
        capabilities,
        operand_version(operand),
        operand.required_extensions(),
    );
    if *operand == Operand::LinkageType(LinkageType::LinkOnceODR) {
        needs.push(Need::VersionOrExtension {
            since: None,
            extensions: operand.required_extensions(),
        });
    }
    needs
}

fn from_grammar(
    capabilities: Vec<Capability>,
    since: Option<Version>,
    mut extensions: Vec<&'static str>,
) -> Vec<Need> {
    let mut needs = Vec::new();
    if !capabilities.is_empty() {
        needs.push(Need::Capability(capabilities));
        // It is the capability's own declaration that needs the extension.
        extensions.clear();
    }
    if since.is_some() || !extensions.is_empty() {
        needs.push(Need::VersionOrExtension { since, extensions });
    }
    needs
}

/// Returns the version that brought an instruction, or this form of it, unless that is 1.0.
fn instruction_version(instruction: &Instruction, types: &Types) -> Option<Version> {
    match instruction.op() {
        Op::SizeOf | Op::ModuleProcessed => Some((1, 1)),
        Op::ExecutionModeId | Op::DecorateId => Some((1, 2)),
        Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => Some((1, 4)),
        Op::DecorateString | Op::MemberDecorateString => Some((1, 4)),
        Op::Select if selects_whole_composite(instruction, types) => Some((1, 4)),
        Op::CopyMemory | Op::CopyMemorySized if memory_masks(instruction).count() > 1 => {
            Some((1, 4))
        }
        Op::GroupNonUniformBroadcast => {
            let id = instruction.id_at(2)?;
            types.constant(id).is_none().then_some((1, 5))
        }
        _ => None,
    }
}

/// Whether a select has one condition for a whole vector, array or struct.
pub fn selects_whole_composite(select: &Instruction, types: &Types) -> bool {
    let condition = types.operand_shape(select, 0);
    let result = select.ty().and_then(|ty| types.definition(ty));
    let is_composite =
        result.is_some_and(|ty| matches!(ty.op(), Op::TypeVector | Op::TypeArray | Op::TypeStruct));
    is_composite && condition.is_some_and(|shape| !shape.is_vector())
}

/// Returns the position of each memory operand's mask.
pub fn memory_masks(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let operands = instruction.operands.iter().enumerate();
    operands
        .filter(|(_, operand)| matches!(operand, Operand::MemoryAccess(_)))
        .map(|(index, _)| index)
}

/// Returns the version that brought an operand, where it matters.
fn operand_version(operand: &Operand) -> Option<Version> {
    use Capability::*;
    match *operand {
        Operand::Capability(capability) => match capability {
            // The grammar also names an extension for this, which adds instructions to it.
            Groups => Some((1, 0)),
            SubgroupDispatch | NamedBarrier | PipeStorage => Some((1, 1)),
            GroupNonUniform
            | GroupNonUniformVote
            | GroupNonUniformArithmetic
            | GroupNonUniformBallot
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleRelative
            | GroupNonUniformClustered
            | GroupNonUniformQuad => Some((1, 3)),
            DotProduct
            | DotProductInputAll
            | DotProductInput4x8Bit
            | DotProductInput4x8BitPacked => Some((1, 6)),
            _ => None,
        },
        Operand::Decoration(Decoration::MaxByteOffset) => Some((1, 1)),
        Operand::Decoration(
            Decoration::NoSignedWrap | Decoration::NoUnsignedWrap | Decoration::UserSemantic,
        ) => Some((1, 4)),
        Operand::ExecutionMode(ExecutionMode::Initializer | ExecutionMode::Finalizer) => {
            Some((1, 1))
        }
        Operand::ImageOperands(mask) if mask.contains(ImageOperands::NONTEMPORAL) => Some((1, 6)),
        Operand::ImageOperands(mask) if mask.intersects(IMAGE_SIGNS) => Some((1, 4)),
        Operand::PackedVectorFormat(_) => Some((1, 6)),
        Operand::LoopControl(mask) => {
            let of_1_0 = LoopControl::UNROLL | LoopControl::DONT_UNROLL;
            let of_1_1 = LoopControl::DEPENDENCY_INFINITE | LoopControl::DEPENDENCY_LENGTH;
            if of_1_0.contains(mask) {
                None
            } else if (of_1_0 | of_1_1).contains(mask) {
                Some((1, 1))
            } else {
                Some((1, 4))
            }
        }
        _ => None,
    }
}

/// Returns the capabilities that an instruction needs because of its types.
fn capabilities_for_types(instruction: &Instruction, types: &Types) -> Vec<Capability> {
    let mut capabilities = Vec::new();
    capabilities.extend(capability_for_declaration(instruction));
    // Float16Buffer allows a pointer to halves, but no value of that type.
    let result = types.result_shape(instruction);
    if result.is_some_and(|shape| shape.scalar == Scalar::Float(16)) {
        capabilities.push(Capability::Float16);
    }
    if instruction.is_atomic() {
        capabilities.extend(capability_for_atomic(instruction, types));
    }
    match instruction.op() {
        Op::TypeImage
            if instruction
                .operands
                .contains(&AccessQualifier::ReadWrite.into()) =>
        {
            capabilities.push(Capability::ImageReadWrite);
        }
        Op::QuantizeToF16 => capabilities.push(Capability::Shader),
        Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
            capabilities.push(match types.operand_shape(instruction, 0) {
                Some(shape) if !shape.is_vector() => Capability::DotProductInput4x8BitPacked,
                Some(shape) if shape == Scalar::Int(8).with_lanes(4) => {
                    Capability::DotProductInput4x8Bit
                }
                _ => Capability::DotProductInputAll,
            });
        }
        _ => {}
    }
    capabilities
}

fn capability_for_declaration(ty: &Instruction) -> Option<Capability> {
    match (ty.op(), ty.literal_at(0)) {
        (Op::TypeInt, 8) => Some(Capability::Int8),
        (Op::TypeInt, 16) => Some(Capability::Int16),
        (Op::TypeInt, 32) => None,
        (Op::TypeInt, 64) => Some(Capability::Int64),
        (Op::TypeInt, _) => Some(Capability::ArbitraryPrecisionIntegersALTERA),
        (Op::TypeFloat, 64) => Some(Capability::Float64),
        (Op::TypeVector, _) => match ty.literal_at(1) {
            2..=4 => None,
            8 | 16 => Some(Capability::Vector16),
            _ => Some(Capability::VectorAnyINTEL),
        },
        (Op::TypeImage | Op::TypeSampler, _) => Some(Capability::ImageBasic),
        _ => None,
    }
}

/// Returns the kind of operation that an atomic instruction does on a float.
pub fn float_atomic_kind(op: Op) -> FloatAtomic {
    match op {
        Op::AtomicFAddEXT => FloatAtomic::Add,
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => FloatAtomic::MinMax,
        _ => FloatAtomic::LoadStore,
    }
}

fn capability_for_atomic(atomic: &Instruction, types: &Types) -> Option<Capability> {
    let pointee = types.pointer_of(atomic.id_at(0)?)?.pointee;
    match types.shape(pointee)?.scalar {
        Scalar::Int(64) => Some(Capability::Int64Atomics),
        Scalar::Float(bits) => {
            let used = (bits, float_atomic_kind(atomic.op()));
            let (_, _, capability, _) = FLOAT_ATOMICS
                .into_iter()
                .find(|&(width, kind, _, _)| (width, kind) == used)?;
            Some(capability)
        }
        _ => None,
    }
}
