//! A kernel's arguments, as a case gives them.

use zediff_reference::{Launch, Sampler};

use super::{Expression, ImageArg, number};
use crate::diagnostic::Diagnostic;
use crate::element::ElementType;
use crate::source::{Span, Spanned};

/// One argument, or one member of a struct that is passed by value.
#[derive(Clone, Debug, Hash)]
pub enum Arg {
    /// The address of element `offset` of the case's buffer with this index.
    Buffer {
        index: usize,
        offset: Expression,
    },
    /// A null pointer.
    Null,
    /// A scalar, or the lanes of a vector or an array.
    Numbers {
        ty: ElementType,
        lanes: Vec<Scalar>,
    },
    /// Work-group memory for `len` elements.
    Local {
        ty: ElementType,
        len: Expression,
    },
    /// The members of a struct, or the elements of an array.
    Struct(Vec<Spanned<Arg>>),
    /// Numbers and addresses end to end, as the bytes of a value of any type.
    Packed(Vec<Spanned<Arg>>),
    Image(ImageArg),
    Sampler(Sampler),
}

impl Arg {
    /// Makes the address of the first element of the buffer with this index.
    pub fn start_of(index: usize) -> Self {
        Self::Buffer {
            index,
            offset: Expression::Literal(0),
        }
    }

    /// Returns the index of the buffer that this argument itself leads to, for changing it.
    pub fn buffer_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Buffer { index, .. } => Some(index),
            Self::Image(image) => Some(&mut image.buffer),
            Self::Null
            | Self::Numbers { .. }
            | Self::Local { .. }
            | Self::Struct(_)
            | Self::Packed(_)
            | Self::Sampler(_) => None,
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub enum Scalar {
    Bits(u64),
    /// An integer that follows the launch.
    Computed(Expression),
}

impl Scalar {
    /// Returns the value under this launch, as the bits of a `ty`.
    pub fn bits(&self, ty: ElementType, launch: &Launch, span: &Span) -> Result<u64, Diagnostic> {
        match self {
            Self::Bits(bits) => Ok(*bits),
            Self::Computed(expression) => {
                let value = expression
                    .evaluate(launch)
                    .map_err(|error| Diagnostic::at(span, error))?;
                number::integer_bits(ty, value)
                    .map_err(|error| Diagnostic::at(span, format!("with this launch, {error}")))
            }
        }
    }
}

/// Appends every argument that is not a struct, including the members of structs.
pub fn collect_leaves<'a>(args: &'a mut [Spanned<Arg>], leaves: &mut Vec<&'a mut Arg>) {
    for arg in args {
        match &mut arg.value {
            Arg::Struct(members) | Arg::Packed(members) => collect_leaves(members, leaves),
            leaf => leaves.push(leaf),
        }
    }
}
