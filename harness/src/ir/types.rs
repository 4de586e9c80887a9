//! Looking up the types of a module's values, and declaring new types and constants.

use std::collections::HashMap;

use rspirv::spirv::{Capability, StorageClass};

use super::{Id, Instruction, InstructionExt, Ir, Op, Operand, refs};
use crate::element::ElementType;

/// A scalar type. Integers and floats have a width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
}

/// A scalar or vector type. A scalar has one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub scalar: Scalar,
    pub lanes: u32,
}

/// A pointer type.
#[derive(Clone, Copy, PartialEq)]
pub struct Pointer {
    pub class: StorageClass,
    pub pointee: Id,
}

impl Scalar {
    /// Returns the type under which a case stores this scalar. Integers are taken as unsigned.
    pub fn element(self) -> Option<ElementType> {
        match self {
            Self::Bool => None,
            Self::Int(bits) => ElementType::from_name(&format!("u{bits}")),
            Self::Float(bits) => ElementType::from_name(&format!("f{bits}")),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) | Self::Float(bits) => bits,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub const fn with_lanes(self, lanes: u32) -> Shape {
        Shape {
            scalar: self,
            lanes,
        }
    }
}

impl Shape {
    pub fn is_vector(self) -> bool {
        self.lanes != 1
    }

    /// Returns how many lanes a value takes up in memory, where a vector of three has four.
    pub fn stored_lanes(self) -> u32 {
        self.lanes.next_power_of_two()
    }
}

/// An index of a module's definitions, by id.
pub struct Types<'a>(HashMap<Id, &'a Instruction>);

impl<'a> Types<'a> {
    pub fn of(ir: &'a Ir) -> Self {
        let definitions = ir
            .instructions()
            .filter_map(|instruction| Some((instruction.id()?, instruction)));
        Self(definitions.collect())
    }

    pub fn definition(&self, id: Id) -> Option<&'a Instruction> {
        self.0.get(&id).copied()
    }

    /// Returns the type of a value, or the return type of a function.
    pub fn of_value(&self, value: Id) -> Option<Id> {
        self.definition(value)?.ty()
    }

    /// Describes a type, if it is a scalar or a vector.
    pub fn shape(&self, ty: Id) -> Option<Shape> {
        let ty = self.definition(ty)?;
        let scalar = match ty.op() {
            Op::TypeBool => Scalar::Bool,
            Op::TypeInt => Scalar::Int(ty.literal_at(0) as u32),
            // A second operand chooses an encoding other than IEEE 754's.
            Op::TypeFloat if ty.operands.len() == 1 => Scalar::Float(ty.literal_at(0) as u32),
            Op::TypeVector => {
                let component = self.shape(ty.id_at(0)?)?;
                return Some(component.scalar.with_lanes(ty.literal_at(1) as u32));
            }
            _ => return None,
        };
        Some(scalar.with_lanes(1))
    }

    /// Describes the type of an instruction's result, if it is a scalar or a vector.
    pub fn result_shape(&self, instruction: &Instruction) -> Option<Shape> {
        self.shape(instruction.ty()?)
    }

    /// Describes the type of the operand at this position, if that is a scalar or a vector.
    pub fn operand_shape(&self, instruction: &Instruction, position: usize) -> Option<Shape> {
        self.shape(self.of_value(instruction.id_at(position)?)?)
    }

    /// Describes a type, if it is a pointer.
    pub fn pointer(&self, ty: Id) -> Option<Pointer> {
        let ty = self.definition(ty)?;
        match (ty.op(), &ty.operands[..]) {
            (Op::TypePointer, &[Operand::StorageClass(class), Operand::IdRef(pointee)]) => {
                let pointee = Id::new(pointee);
                Some(Pointer { class, pointee })
            }
            _ => None,
        }
    }

    /// Describes the type of a value, if it is a pointer.
    pub fn pointer_of(&self, value: Id) -> Option<Pointer> {
        self.pointer(self.of_value(value)?)
    }

    /// Returns the bits of a scalar constant.
    pub fn constant(&self, id: Id) -> Option<u64> {
        let constant = self.definition(id)?;
        match constant.op() {
            Op::Constant | Op::SpecConstant => Some(constant.literal_at(0)),
            Op::ConstantNull | Op::ConstantFalse => Some(0),
            Op::ConstantTrue => Some(1),
            _ => None,
        }
    }
}

/// The capabilities that depend only on a module's types, split by whether it has such types.
#[derive(Default)]
pub struct TypeCapabilities {
    pub needed: Vec<Capability>,
    pub unneeded: Vec<Capability>,
}

impl Ir {
    /// Returns the id of a scalar or vector type, and declares it if it is new.
    pub fn shape_type(&mut self, shape: Shape) -> Id {
        const NO_SIGNEDNESS: Operand = Operand::LiteralBit32(0);
        let scalar = match shape.scalar {
            Scalar::Bool => self.declare(Op::TypeBool, None, Vec::new()),
            Scalar::Int(bits) => self.declare(Op::TypeInt, None, vec![bits.into(), NO_SIGNEDNESS]),
            Scalar::Float(bits) => self.declare(Op::TypeFloat, None, vec![bits.into()]),
        };
        match shape.lanes {
            1 => scalar,
            lanes => self.declare(Op::TypeVector, None, vec![scalar.into(), lanes.into()]),
        }
    }

    /// Returns the id of a pointer type, and declares it if it is new.
    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, None, vec![class.into(), pointee.into()])
    }

    /// Returns the id of the constant with these bits in its lanes, and declares it if it is new.
    pub fn constant(&mut self, scalar: Scalar, lanes: &[u64]) -> Id {
        let ty = self.shape_type(scalar.with_lanes(lanes.len() as u32));
        let (op, operands) = match (scalar, lanes) {
            (Scalar::Bool, [0]) => (Op::ConstantFalse, Vec::new()),
            (Scalar::Bool, [_]) => (Op::ConstantTrue, Vec::new()),
            (_, &[bits]) if scalar.bits() == 64 => (Op::Constant, vec![bits.into()]),
            (_, &[bits]) => {
                let mask = u32::MAX >> (32 - scalar.bits());
                (Op::Constant, vec![(bits as u32 & mask).into()])
            }
            _ => {
                let components = lanes.iter().map(|&bits| self.constant(scalar, &[bits]));
                (Op::ConstantComposite, refs(components))
            }
        };
        self.declare(op, Some(ty), operands)
    }

    pub fn type_capabilities(&self) -> TypeCapabilities {
        let has_scalar = |op, bits| self.globals_with(op).any(|ty| ty.literal_at(0) == bits);
        let has_long_vector = self
            .globals_with(Op::TypeVector)
            .any(|ty| matches!(ty.literal_at(1), 8 | 16));

        let mut capabilities = TypeCapabilities::default();
        for (capability, is_needed) in [
            (Capability::Int8, has_scalar(Op::TypeInt, 8)),
            (Capability::Int16, has_scalar(Op::TypeInt, 16)),
            (Capability::Float16, has_scalar(Op::TypeFloat, 16)),
            (Capability::Float64, has_scalar(Op::TypeFloat, 64)),
            (Capability::Vector16, has_long_vector),
        ] {
            if is_needed {
                capabilities.needed.push(capability);
            } else {
                capabilities.unneeded.push(capability);
            }
        }
        capabilities
    }

    /// Gives the function at this index the type that its result and its parameters now call for.
    pub fn update_function_type(&mut self, index: usize) {
        let function = &self.functions[index];
        let parameter_types = function.parameters.iter().filter_map(Instruction::ty);
        let operands = refs(function.head.ty().into_iter().chain(parameter_types));
        let ty = self.declare(Op::TypeFunction, None, operands);
        self.functions[index].head.operands[1] = ty.into();
    }
}
