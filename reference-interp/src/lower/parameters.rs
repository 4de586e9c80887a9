//! A kernel's parameters: Level Zero's rules for them, their description for the host, and the
//! steps that fetch their arguments.

use rspirv::spirv::{Decoration, FunctionParameterAttribute as Attribute, StorageClass};

use super::operands::Pointer;
use super::promises::is_restrict;
use super::types::{Kind, Ty, Type, address_space_of};
use super::{
    Declarations, Inst, LowerResult, Lowerer, forbidden, forbidden_with_remedy, unsupported,
};
use crate::address_map::AddressMap;
use crate::float::Format;
use crate::program::{ArgumentBlock, PointerAttributes, Scalar, Slot};
use crate::signature::{AddressSpace, Parameter, Type as HostType};
use crate::spirv::Operands;

/// The largest argument, and the largest pointee whose padding is worked out, in bytes.
const MAX_ARGUMENT_BYTES: u64 = 1 << 16;
/// The most types in the description of one parameter.
const MAX_PARTS: u32 = 1 << 14;
/// The description of a pointee may use this fraction of the parts that are left.
const POINTEE_SHARE: u32 = 16;

impl Lowerer<'_> {
    /// Reserves a block of memory for a kernel's argument, and appends to `arguments` the value
    /// that the entry point is to be called with.
    pub(super) fn fetch_argument(
        &mut self,
        inst: &Inst,
        address_map: &mut AddressMap,
        arguments: &mut Vec<Slot>,
    ) -> LowerResult<Parameter> {
        // For a ByVal pointer, the host passes what the pointer points to.
        let by_value_class = match inst.ty.storage_class() {
            Some(class) if inst.decorations.has_attribute(Attribute::ByVal) => Some(class),
            _ => None,
        };
        let ty = match by_value_class {
            Some(_) => self.declarations.pointee(&inst.ty)?,
            None => inst.ty.clone(),
        };
        ty.check_supported()?;
        check_parameter(&ty, by_value_class)?;

        let address = match address_map.reserve(ty.size) {
            Some(address) if ty.size <= MAX_ARGUMENT_BYTES => address,
            _ => {
                return Err(unsupported(format!(
                    "an argument of more than {MAX_ARGUMENT_BYTES} bytes"
                )));
            }
        };
        let description = match ty.kind {
            Kind::Image(image) => HostType::Image(image),
            Kind::Sampler => HostType::Sampler,
            _ => describe_type(self.declarations, &ty, Pointees::Describe)?,
        };

        let block = self.builder.constant(address);
        if by_value_class.is_some() {
            arguments.push(block);
        } else {
            let pointer = Pointer {
                address: block,
                pointee: ty.clone(),
                space: AddressSpace::Generic,
            };
            self.count_scalars(ty.slot_count()?)?;
            arguments.extend(self.load(&pointer, 1));
        }

        let pointee = match self.declarations.pointee(&ty) {
            Ok(pointee) if pointee.size <= MAX_ARGUMENT_BYTES => {
                Some((pointee.size as usize, pointee.padding()))
            }
            _ => None,
        };
        self.builder.program.arguments.push(ArgumentBlock {
            address,
            padding: ty.padding(),
            pointee,
            attributes: pointer_attributes(inst, &ty),
        });

        let name = inst.id.and_then(|id| self.module.index.names.get(&id));
        Ok(Parameter {
            name: name.cloned(),
            ty: description,
        })
    }
}

fn pointer_attributes(parameter: &Inst, ty: &Type) -> PointerAttributes {
    let decorations = parameter.decorations;
    let is_constant = ty.storage_class() == Some(StorageClass::UniformConstant);
    let alignment = decorations
        .get(Decoration::Alignment)
        .and_then(|operands| operands.literal(0));
    PointerAttributes {
        unaliased: is_restrict(parameter) || is_constant,
        unwritten: decorations.has_attribute(Attribute::NoWrite) || is_constant,
        alignment: alignment.unwrap_or(1),
    }
}

/// Checks Level Zero's rules for a kernel parameter. If it is passed through a ByVal pointer,
/// `by_value_class` is that pointer's storage class and `ty` is its pointee.
fn check_parameter(ty: &Type, by_value_class: Option<StorageClass>) -> LowerResult<()> {
    if matches!(ty.kind, Kind::Array(..)) {
        return Err(forbidden_with_remedy(
            "Level Zero allows no array as a kernel parameter, and a driver may drop such a kernel \
             without a word",
            "pass a vector, or a buffer, or put the array in a struct and pass that as clang does, \
             by a Function pointer marked ByVal",
        ));
    }

    if let Some(class) = by_value_class
        && class != StorageClass::Function
    {
        return Err(forbidden_with_remedy(
            format!(
                "a parameter that is passed by value comes through a Function pointer, \
                 not a {class:?} one"
            ),
            "change the pointer's storage class, or remove ByVal and pass a buffer",
        ));
    }

    if by_value_class.is_none()
        && let Ok(space @ (AddressSpace::Private | AddressSpace::Generic)) = ty.address_space()
        && matches!(ty.kind, Kind::Pointer { .. })
    {
        return Err(forbidden_with_remedy(
            format!(
                "this parameter points to {space} memory, but a kernel's pointers are global, \
                 constant or local"
            ),
            "give it the global address space: `addrspace(1)` in LLVM IR, `global` in OpenCL C, \
             CrossWorkgroup in SPIR-V",
        ));
    }

    if ty
        .as_shape()
        .is_some_and(|shape| shape.scalar == Scalar::Bool)
    {
        return Err(forbidden_with_remedy(
            "Level Zero allows no bool as a kernel parameter",
            "pass an 8-bit integer, and compare it with 0",
        ));
    }
    Ok(())
}

/// Whether the description of a pointer includes what it points to.
#[derive(Clone, Copy)]
pub(super) enum Pointees {
    Describe,
    Omit,
}

/// Describes a type as the host sees it.
pub(super) fn describe_type(
    declarations: &Declarations,
    ty: &Ty,
    pointees: Pointees,
) -> LowerResult<HostType> {
    let mut parts_left = MAX_PARTS;
    describe(declarations, ty, pointees, &mut parts_left)
}

fn describe(
    declarations: &Declarations,
    ty: &Ty,
    pointees: Pointees,
    parts_left: &mut u32,
) -> LowerResult<HostType> {
    if *parts_left == 0 {
        return Err(unsupported(format!(
            "a parameter of more than {MAX_PARTS} parts"
        )));
    }
    *parts_left -= 1;

    let mut describe_part = |ty| describe(declarations, ty, pointees, parts_left);
    Ok(match &ty.kind {
        Kind::Scalar(Scalar::Bool) => HostType::Bool,
        Kind::Scalar(Scalar::Float(Format::BF16)) => HostType::BFloat,
        Kind::Scalar(Scalar::Float(format)) => HostType::Float {
            bits: format.bits(),
        },
        Kind::Scalar(scalar) => HostType::Int {
            bits: scalar.bits(),
        },
        Kind::Vector(element, len) => HostType::Vector {
            element: Box::new(describe_part(element)?),
            len: *len as u32,
        },
        Kind::Array(element, len) => HostType::Array {
            element: Box::new(describe_part(element)?),
            len: *len,
        },
        Kind::Struct { members, .. } => {
            let mut described = Vec::new();
            for member in members {
                described.push((member.offset, describe_part(&member.ty)?));
            }
            HostType::Struct {
                members: described,
                size: ty.size,
            }
        }
        Kind::Pointer { class, bits, .. } => {
            // Only one level of pointees is described, because types can be recursive.
            let pointee = match (pointees, declarations.pointee(ty)) {
                (Pointees::Describe, Ok(pointee)) => {
                    let mut share = *parts_left / POINTEE_SHARE;
                    describe(declarations, &pointee, Pointees::Omit, &mut share).ok()
                }
                _ => None,
            };
            HostType::Pointer {
                space: address_space_of(*class).unwrap_or(AddressSpace::Generic),
                pointee: pointee.map(Box::new),
                bits: *bits,
            }
        }
        Kind::Unsupported(feature) => return Err(unsupported(feature.to_string())),
        Kind::Image(_) | Kind::Sampler => {
            return Err(unsupported("an image or a sampler inside an argument"));
        }
        Kind::Void | Kind::Function { .. } | Kind::Event { .. } | Kind::SampledImage(_) => {
            return Err(forbidden("a kernel parameter cannot have this type"));
        }
    })
}
