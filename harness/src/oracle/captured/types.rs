//! What the type of a parameter says of the bytes that are passed for it.

use zediff_reference::Type;

use crate::element::ElementType;

pub fn element_type(ty: &Type) -> Option<ElementType> {
    Some(match ty {
        Type::Bool | Type::Int { bits: 8 } => ElementType::U8,
        Type::Int { bits: 16 } => ElementType::I16,
        Type::Int { bits: 32 } => ElementType::I32,
        Type::Int { bits: 64 } => ElementType::I64,
        Type::Float { bits: 16 } => ElementType::F16,
        Type::Float { bits: 32 } => ElementType::F32,
        Type::Float { bits: 64 } => ElementType::F64,
        Type::BFloat => ElementType::BF16,
        _ => return None,
    })
}

/// Returns the type of a scalar, or of the scalars in a vector or an array.
pub fn lane_type(ty: &Type) -> Option<ElementType> {
    match ty {
        Type::Vector { element, .. } | Type::Array { element, len: 1.. } => element_type(element),
        scalar => element_type(scalar),
    }
}

/// Returns the type of all the scalars in a type, if they have only one.
pub fn innermost_type(ty: &Type) -> Option<ElementType> {
    match ty {
        Type::Vector { element, .. } | Type::Array { element, .. } => innermost_type(element),
        Type::Struct { members, .. } => {
            let mut types = members.iter().map(|(_, ty)| innermost_type(ty));
            let first = types.next()??;
            types.all(|ty| ty == Some(first)).then_some(first)
        }
        scalar => element_type(scalar),
    }
}
