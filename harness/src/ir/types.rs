//! The types of a module's values, and declaring more.

use std::collections::HashMap;

use rspirv::spirv::{Capability, StorageClass};

use super::{Id, Instruction, InstructionExt, Ir, Op, Operand, refs};
use crate::element::ElementType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub scalar: Scalar,
    pub lanes: u32,
}

impl Scalar {
    /// How a case stores it. Integers are taken as unsigned.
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

    pub fn times(self, lanes: u32) -> Shape {
        Shape {
            scalar: self,
            lanes,
        }
    }
}

/// A module's definitions, by id.
pub struct Types<'a>(HashMap<Id, &'a Instruction>);

impl<'a> Types<'a> {
    pub fn of(ir: &'a Ir) -> Self {
        Self(
            ir.instructions()
                .filter_map(|instruction| Some((instruction.result_id?, instruction)))
                .collect(),
        )
    }

    pub fn definition(&self, id: Id) -> Option<&'a Instruction> {
        self.0.get(&id).copied()
    }

    /// The type of a value, or 0.
    pub fn of_value(&self, id: Id) -> Id {
        self.definition(id).map_or(0, InstructionExt::ty)
    }

    pub fn shape(&self, ty: Id) -> Option<Shape> {
        let ty = self.definition(ty)?;
        match ty.op() {
            Op::TypeBool => Some(Scalar::Bool.times(1)),
            Op::TypeInt => Some(Scalar::Int(ty.literal_at(0) as u32).times(1)),
            Op::TypeFloat if ty.operands.len() == 1 => {
                Some(Scalar::Float(ty.literal_at(0) as u32).times(1))
            }
            Op::TypeVector => Some(
                self.shape(ty.id_at(0))?
                    .scalar
                    .times(ty.literal_at(1) as u32),
            ),
            _ => None,
        }
    }

    /// The storage class and the pointee of a pointer type.
    pub fn pointer(&self, ty: Id) -> Option<(StorageClass, Id)> {
        match self
            .definition(ty)
            .filter(|ty| ty.op() == Op::TypePointer)?
            .operands[..]
        {
            [Operand::StorageClass(class), Operand::IdRef(pointee)] => Some((class, pointee)),
            _ => None,
        }
    }

    /// The bits of a scalar constant.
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

impl Ir {
    pub fn ty(&mut self, shape: Shape) -> Id {
        let scalar = match shape.scalar {
            Scalar::Bool => self.declare(Op::TypeBool, None, Vec::new()),
            Scalar::Int(bits) => self.declare(Op::TypeInt, None, vec![bits.into(), 0_u32.into()]),
            Scalar::Float(bits) => self.declare(Op::TypeFloat, None, vec![bits.into()]),
        };
        match shape.lanes {
            1 => scalar,
            lanes => self.declare(
                Op::TypeVector,
                None,
                vec![Operand::IdRef(scalar), lanes.into()],
            ),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(
            Op::TypePointer,
            None,
            vec![class.into(), Operand::IdRef(pointee)],
        )
    }

    /// A scalar, or a vector with these lanes.
    pub fn constant(&mut self, scalar: Scalar, lanes: &[u64]) -> Id {
        let ty = Some(self.ty(scalar.times(lanes.len() as u32)));
        match (scalar, lanes) {
            (Scalar::Bool, [0]) => self.declare(Op::ConstantFalse, ty, Vec::new()),
            (Scalar::Bool, [_]) => self.declare(Op::ConstantTrue, ty, Vec::new()),
            (_, &[bits]) if scalar.bits() == 64 => {
                self.declare(Op::Constant, ty, vec![bits.into()])
            }
            (_, &[bits]) => self.declare(
                Op::Constant,
                ty,
                vec![(bits as u32 & u32::MAX >> (32 - scalar.bits())).into()],
            ),
            _ => {
                let parts = refs(lanes.iter().map(|&bits| self.constant(scalar, &[bits])));
                self.declare(Op::ConstantComposite, ty, parts)
            }
        }
    }

    /// The capabilities that types call for, each with whether this module's do.
    pub fn type_capabilities(&self) -> [(Capability, bool); 5] {
        let has = |op, position, sizes: &[u64]| {
            self.globals
                .iter()
                .any(|ty| ty.op() == op && sizes.contains(&ty.literal_at(position)))
        };
        [
            (Capability::Int8, has(Op::TypeInt, 0, &[8])),
            (Capability::Int16, has(Op::TypeInt, 0, &[16])),
            (Capability::Float16, has(Op::TypeFloat, 0, &[16])),
            (Capability::Float64, has(Op::TypeFloat, 0, &[64])),
            (Capability::Vector16, has(Op::TypeVector, 1, &[8, 16])),
        ]
    }

    /// Gives a function the type that its result and its parameters now call for.
    pub fn retype(&mut self, function: usize) {
        let (head, parameters) = (
            &self.functions[function].head,
            &self.functions[function].parameters,
        );
        let signature = refs([head].into_iter().chain(parameters).map(InstructionExt::ty));
        self.functions[function].head.operands[1] =
            Operand::IdRef(self.declare(Op::TypeFunction, None, signature));
    }
}
