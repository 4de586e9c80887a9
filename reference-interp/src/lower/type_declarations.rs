//! Reads and validates the instructions that declare types.

use rspirv::spirv::{Capability, Decoration, FPEncoding, Op as Opcode};

use super::images::read_image_type;
use super::types::{Kind, Packing, Ty, address_space_of};
use super::{Declarations, LowerResult, forbidden, invalid, invalid_with_remedy, unsupported};
use crate::float::Format;
use crate::program::Scalar;
use crate::spirv::{Id, IndexedModule, Instruction, Operand, Operands};

impl Declarations {
    pub(super) fn read_type(
        &self,
        module: IndexedModule,
        instruction: &Instruction,
    ) -> LowerResult<Kind> {
        let operands = &instruction.operands;
        Ok(match instruction.class.opcode {
            Opcode::TypeVoid => Kind::Void,
            Opcode::TypeBool => Kind::Scalar(Scalar::Bool),
            Opcode::TypeEvent => Kind::Event {
                bits: self.pointer_bits,
            },
            Opcode::TypeInt => Kind::Scalar(Scalar::Int(read_int_width(module, operands)?)),
            Opcode::TypeFloat => Kind::Scalar(Scalar::Float(read_float_format(operands)?)),
            Opcode::TypeVector => self.read_vector(module, operands)?,
            Opcode::TypeArray => {
                let Some(len @ 1..) = operands.id(1).and_then(|id| self.int_constant(id)) else {
                    return Err(forbidden(
                        "an array's length is an integer constant of at least 1",
                    ));
                };
                Kind::Array(self.sized_type(module, operands.id(0))?, len)
            }
            Opcode::TypeStruct => {
                let is_packed = module.decorations(instruction).has(Decoration::CPacked);
                let packing = if is_packed {
                    Packing::Packed
                } else {
                    Packing::Aligned
                };
                Kind::new_struct(self.sized_types(module, operands)?, packing)
            }
            Opcode::TypeImage => Kind::Image(read_image_type(operands)?),
            Opcode::TypeSampler => Kind::Sampler,
            Opcode::TypeSampledImage => {
                let image = self.ty(module, operands.id(0))?;
                image.check_supported()?;
                let Kind::Image(image) = image.kind else {
                    return Err(invalid("its operand must be the type of an image"));
                };
                Kind::SampledImage(image)
            }
            Opcode::TypePointer => self.read_pointer(module, operands)?,
            Opcode::TypeFunction => Kind::Function {
                result: self.ty(module, operands.id(0))?,
                parameters: self.sized_types(module, &operands[1..])?,
            },
            _ => return Err(unsupported(format!("Op{}", instruction.class.opname))),
        })
    }

    fn read_vector(&self, module: IndexedModule, operands: &[Operand]) -> LowerResult<Kind> {
        let element = self.sized_type(module, operands.id(0))?;
        let is_scalar = element.as_shape().is_some_and(|shape| shape.len == 1);
        if !is_scalar && element.check_supported().is_ok() {
            return Err(forbidden("a vector's elements are scalars"));
        }
        match operands.literal(1).unwrap_or(0) {
            len @ (2 | 3 | 4 | 8 | 16) => Ok(Kind::Vector(element, len)),
            len @ 1.. if module.has_capability(Capability::VectorAnyINTEL) => {
                Ok(Kind::Vector(element, len))
            }
            _ => Err(forbidden("vectors have 2, 3, 4, 8 or 16 elements")),
        }
    }

    fn read_pointer(&self, module: IndexedModule, operands: &[Operand]) -> LowerResult<Kind> {
        let pointee = operands.id(1);
        if let Some(pointee) = pointee
            && !module.opcode_of(pointee).is_some_and(|op| op.is_type())
        {
            let name = module.code.name(pointee);
            return Err(invalid(format!("{name} is not a type")));
        }
        match (operands.first(), pointee) {
            (Some(&Operand::StorageClass(class)), Some(pointee))
                if address_space_of(class).is_some() =>
            {
                Ok(Kind::Pointer {
                    class,
                    pointee,
                    bits: self.pointer_bits,
                })
            }
            _ => Err(unsupported(format!("the storage class {}", operands[0]))),
        }
    }

    /// Returns the type that `id` declares, which must be one that values can have.
    fn sized_type(&self, module: IndexedModule, id: Option<Id>) -> LowerResult<Ty> {
        let ty = self.ty(module, id)?;
        if matches!(ty.kind, Kind::Void | Kind::Function { .. }) {
            return Err(invalid("void and functions cannot be part of another type"));
        }
        Ok(ty)
    }

    fn sized_types(&self, module: IndexedModule, operands: &[Operand]) -> LowerResult<Vec<Ty>> {
        operands
            .iter()
            .map(|operand| self.sized_type(module, operand.id_ref_any()))
            .collect()
    }
}

fn read_int_width(module: IndexedModule, operands: &[Operand]) -> LowerResult<u32> {
    if operands.literal(1) != Some(0) {
        return Err(invalid_with_remedy(
            "a kernel's integer types have signedness 0",
            "write 0: instructions carry the sign",
        ));
    }
    let allows_other_widths = module.has_capability(Capability::ArbitraryPrecisionIntegersALTERA)
        || module.has_capability(Capability::Int4TypeINTEL);
    match operands.literal(0).unwrap_or(0) {
        bits @ (8 | 16 | 32 | 64) => Ok(bits as u32),
        bits if allows_other_widths => Err(unsupported(format!("integers of {bits} bits"))),
        _ => Err(forbidden("integers have 8, 16, 32 or 64 bits")),
    }
}

fn read_float_format(operands: &[Operand]) -> LowerResult<Format> {
    match (operands.literal(0), operands.get(1)) {
        (Some(16), Some(Operand::FPEncoding(FPEncoding::BFloat16KHR))) => Ok(Format::BF16),
        (_, Some(encoding)) => Err(unsupported(format!("floats with the encoding {encoding}"))),
        (Some(16), None) => Ok(Format::F16),
        (Some(32), None) => Ok(Format::F32),
        (Some(64), None) => Ok(Format::F64),
        _ => Err(forbidden("floats have 16, 32 or 64 bits")),
    }
}
