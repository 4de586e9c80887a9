//! The rules on operands that a capability alone does not settle: types, scopes, memory orders and
//! storage classes.

use rspirv::spirv::{
    AccessQualifier, Capability, Dim, ImageFormat, MemorySemantics, Scope, StorageClass,
};

use super::environment::{Environment, Order, Ordering};
use super::requirements::float_atomic_kind;
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar, Shape, Types};

/// Describes the instruction, if some operand of it is beyond the promise.
pub fn find_unpromised_operand(
    instruction: &Instruction,
    types: &Types,
    environment: &Environment,
) -> Option<String> {
    let rules = Rules {
        instruction,
        types,
        environment,
    };
    let name = instruction.class.opname;
    let checked = match instruction.op() {
        Op::ControlBarrier => rules.barrier(),
        Op::MemoryBarrier => rules.ordering(0, &environment.fences),
        Op::GroupAsyncCopy | Op::GroupWaitEvents => rules.scope(0, &[Scope::Workgroup]),
        Op::GroupAll | Op::GroupAny => rules.scope(0, &environment.group_scopes),
        Op::SubgroupShuffleINTEL
        | Op::SubgroupShuffleDownINTEL
        | Op::SubgroupShuffleUpINTEL
        | Op::SubgroupShuffleXorINTEL => {
            rules.value_type(|shape| environment.intel_shuffles.contains(&shape))
        }
        Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL => rules.block_access(),
        Op::TypeVector if types.shape(instruction.expect_id()).is_none() => {
            Err("of anything but numbers and bools".to_owned())
        }
        Op::TypeImage => rules.image_type(),
        Op::ImageWrite if instruction.operands.len() > 3 && !environment.image_write_operands => {
            Err("with image operands".to_owned())
        }
        _ if instruction.is_atomic() => rules.atomic(),
        _ if name.starts_with("GroupNonUniform") => rules.non_uniform_group(),
        _ if rules.comes_with(Capability::Groups) => rules.group(),
        _ if rules.comes_with(Capability::GroupUniformArithmeticKHR) => rules.uniform_arithmetic(),
        _ => Ok(()),
    };
    checked.err().map(|words| format!("Op{name} {words}"))
}

/// The result of a rule. An error has the words that follow the instruction's name.
type Checked = Result<(), String>;

struct Rules<'a> {
    instruction: &'a Instruction,
    types: &'a Types<'a>,
    environment: &'a Environment,
}

impl Rules<'_> {
    fn comes_with(&self, capability: Capability) -> bool {
        self.instruction.class.capabilities == [capability]
    }

    fn image_type(&self) -> Checked {
        let image = self.instruction;
        let [depth, multisampled, sampled] = [2, 4, 5].map(|position| image.literal_at(position));
        let has = |operand: Operand| image.operands.contains(&operand);
        let is_written = !has(AccessQualifier::ReadOnly.into());
        let component = image.id_at(0).and_then(|ty| self.types.definition(ty));

        let problem = if multisampled != 0 || sampled != 0 {
            "with Sampled or MS other than 0"
        } else if component.is_none_or(|ty| ty.op() != Op::TypeVoid) {
            "with a sampled type other than void"
        } else if !has(ImageFormat::Unknown.into()) {
            "with a format"
        } else if depth != 0 && !self.environment.depth_images {
            "of depths"
        } else if has(Dim::Dim3D.into()) && is_written && !self.environment.written_3d_images {
            "that has three dimensions and is written"
        } else {
            return Ok(());
        };
        Err(problem.to_owned())
    }

    fn barrier(&self) -> Checked {
        self.scope(0, &self.environment.barrier_scopes)?;
        self.ordering(1, &self.environment.fences)
    }

    fn group(&self) -> Checked {
        self.scope(0, &self.environment.group_scopes)?;
        let is_sub_group = self.scope_at(0) == Some(Scope::Subgroup);
        let is_broadcast = self.instruction.op() == Op::GroupBroadcast;
        let environment = self.environment;
        self.value_type(|shape| {
            if shape.is_vector() {
                return is_sub_group
                    && is_broadcast
                    && environment.vector_broadcasts
                    && shape.scalar != Scalar::Bool;
            }
            is_basic(shape)
                || (is_sub_group && environment.more_sub_group_scalars.contains(&shape.scalar))
        })
    }

    fn uniform_arithmetic(&self) -> Checked {
        self.scope(0, &[Scope::Workgroup])?;
        self.value_type(|shape| is_basic(shape) || shape == Scalar::Bool.with_lanes(1))
    }

    fn non_uniform_group(&self) -> Checked {
        self.scope(0, &[Scope::Subgroup])?;
        let is_number = |shape: Shape| shape.scalar != Scalar::Bool;
        match self.instruction.op() {
            // SPIR-V itself leaves these only one type.
            Op::GroupNonUniformElect
            | Op::GroupNonUniformAll
            | Op::GroupNonUniformAny
            | Op::GroupNonUniformBallot
            | Op::GroupNonUniformInverseBallot
            | Op::GroupNonUniformBallotBitExtract => Ok(()),
            Op::GroupNonUniformLogicalAnd
            | Op::GroupNonUniformLogicalOr
            | Op::GroupNonUniformLogicalXor => self.value_type(|shape| !shape.is_vector()),
            Op::GroupNonUniformBroadcast => self.value_type(is_number),
            _ => self.value_type(|shape| is_number(shape) && !shape.is_vector()),
        }
    }

    fn block_access(&self) -> Checked {
        self.value_type(|shape| self.environment.intel_blocks.contains(&shape))?;
        self.storage_class(0, |class| match class {
            StorageClass::CrossWorkgroup => true,
            StorageClass::Workgroup => self.environment.local_blocks,
            _ => false,
        })
    }

    fn atomic(&self) -> Checked {
        self.ordering(1, &self.environment.atomics)?;
        let pointer = self.instruction.id_at(0);
        let Some(pointer) = pointer.and_then(|id| self.types.pointer_of(id)) else {
            return Ok(());
        };
        let shape = self.types.shape(pointer.pointee);
        let bits = match shape.map(|shape| (shape.scalar, shape.lanes)) {
            Some((Scalar::Int(32 | 64), 1)) => return Ok(()),
            Some((Scalar::Float(bits), 1)) => bits,
            _ => return Err(describe_type(shape)),
        };

        let kind = float_atomic_kind(self.instruction.op());
        let flags = self.environment.float_atomics;
        let is_promised = match pointer.class {
            StorageClass::CrossWorkgroup => flags.has_global(bits, kind),
            StorageClass::Workgroup => flags.has_local(bits, kind),
            StorageClass::Generic => flags.has_global(bits, kind) && flags.has_local(bits, kind),
            _ => false,
        };
        if is_promised {
            return Ok(());
        }
        let ty = describe_type(shape);
        Err(format!("{ty} in {:?} memory", pointer.class))
    }

    /// Checks the memory scope at this position, and the semantics that follow it.
    fn ordering(&self, position: usize, ordering: &Ordering) -> Checked {
        self.scope(position, &ordering.scopes)?;
        for operand in &self.instruction.operands {
            if let Operand::IdMemorySemantics(_) = operand
                && let Some(bits) = Id::in_operand(operand).and_then(|id| self.types.constant(id))
            {
                let order = order_of(MemorySemantics::from_bits_retain(bits as u32));
                if !ordering.orders.contains(&order) {
                    return Err(format!("with the order {order:?}"));
                }
            }
        }
        Ok(())
    }

    fn scope(&self, position: usize, promised: &[Scope]) -> Checked {
        match self.scope_at(position) {
            Some(scope) if !promised.contains(&scope) => Err(format!("with the scope {scope:?}")),
            _ => Ok(()),
        }
    }

    /// Returns `None` for a scope that is not a constant.
    fn scope_at(&self, position: usize) -> Option<Scope> {
        let bits = self.types.constant(self.instruction.id_at(position)?)?;
        Scope::from_u32(bits as u32)
    }

    fn storage_class(
        &self,
        position: usize,
        is_promised: impl Fn(StorageClass) -> bool,
    ) -> Checked {
        let pointer = self.instruction.id_at(position);
        match pointer.and_then(|id| self.types.pointer_of(id)) {
            Some(pointer) if !is_promised(pointer.class) => {
                Err(format!("on {:?} memory", pointer.class))
            }
            _ => Ok(()),
        }
    }

    /// Checks the type of the value that the instruction works on.
    fn value_type(&self, is_promised: impl Fn(Shape) -> bool) -> Checked {
        let shape = match self.instruction.op() {
            Op::SubgroupBlockWriteINTEL | Op::GroupNonUniformAllEqual => {
                self.types.operand_shape(self.instruction, 1)
            }
            _ => self.types.result_shape(self.instruction),
        };
        if shape.is_some_and(is_promised) {
            return Ok(());
        }
        Err(describe_type(shape))
    }
}

/// Whether a type is one that group instructions take without any extension.
fn is_basic(shape: Shape) -> bool {
    !shape.is_vector() && matches!(shape.scalar, Scalar::Int(32 | 64) | Scalar::Float(_))
}

fn order_of(semantics: MemorySemantics) -> Order {
    let acquire_or_release =
        MemorySemantics::ACQUIRE | MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE;
    if semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) {
        Order::SequentiallyConsistent
    } else if semantics.intersects(acquire_or_release) {
        Order::AcquireRelease
    } else {
        Order::Relaxed
    }
}

fn describe_type(shape: Option<Shape>) -> String {
    let Some(shape) = shape else {
        return "of anything but numbers".to_owned();
    };
    let scalar = match shape.scalar {
        Scalar::Bool => "bool".to_owned(),
        Scalar::Int(bits) => format!("i{bits}"),
        Scalar::Float(bits) => format!("f{bits}"),
    };
    match shape.lanes {
        1 => format!("of {scalar}"),
        lanes => format!("of a vector of {lanes} {scalar}"),
    }
}
