//! LLVM's types, and their layout in memory for the target `spir64`.

use std::rc::Rc;

use crate::float::Format;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// `void`, and the types that have no value that could be computed with.
    Void,
    Integer(u32),
    Float(Format),
    /// A pointer into the address space with this number.
    Pointer(u32),
    Vector(u64, Rc<Type>),
    Array(u64, Rc<Type>),
    Struct {
        members: Rc<[Type]>,
        is_packed: bool,
    },
}

impl Type {
    /// Returns the type of a vector's elements, or else this type itself.
    pub fn scalar(&self) -> &Self {
        match self {
            Self::Vector(_, element) => element,
            _ => self,
        }
    }

    /// Returns the bits in a scalar or a vector.
    pub fn width(&self) -> u32 {
        match self {
            Self::Integer(width) => *width,
            Self::Float(format) => format.width(),
            Self::Pointer(_) => 64,
            Self::Vector(len, element) => *len as u32 * element.width(),
            _ => 0,
        }
    }

    pub fn format(&self) -> Option<Format> {
        match self.scalar() {
            Self::Float(format) => Some(*format),
            _ => None,
        }
    }

    pub fn address_space(&self) -> Option<u32> {
        match self {
            Self::Pointer(space) => Some(*space),
            _ => None,
        }
    }

    /// Returns the type and the offset of each part of a vector, an array or a struct.
    pub fn parts(&self) -> Option<Vec<(&Self, u64)>> {
        let count = match self {
            Self::Vector(len, _) | Self::Array(len, _) => *len,
            Self::Struct { members, .. } => members.len() as u64,
            _ => return None,
        };
        (0..count).map(|index| self.part(index as i64)).collect()
    }

    /// Returns the type and the offset of one part. An array's index may lie outside it.
    pub fn part(&self, index: i64) -> Option<(&Self, u64)> {
        match self {
            Self::Vector(_, element) | Self::Array(_, element) => {
                Some((element, element.size().wrapping_mul(index as u64)))
            }
            Self::Struct { members, is_packed } => {
                let member = members.get(index as usize)?;
                let start = end_of(&members[..index as usize], *is_packed);
                Some((member, aligned(start, member, *is_packed)))
            }
            _ => None,
        }
    }

    /// Returns the distance between two elements of an array of this type.
    pub fn size(&self) -> u64 {
        let unpadded = match self {
            Self::Array(len, element) => len.saturating_mul(element.size()),
            Self::Struct { members, is_packed } => end_of(members, *is_packed),
            _ => self.stored_size(),
        };
        unpadded.next_multiple_of(self.alignment())
    }

    /// Returns the bytes that a store of a scalar or a vector writes.
    pub fn stored_size(&self) -> u64 {
        self.width().div_ceil(8).into()
    }

    fn alignment(&self) -> u64 {
        match self {
            Self::Array(_, element) => element.alignment(),
            Self::Struct { is_packed, .. } if *is_packed => 1,
            Self::Struct { members, .. } => members.iter().map(Self::alignment).max().unwrap_or(1),
            _ => self.stored_size().next_power_of_two(),
        }
    }
}

fn aligned(offset: u64, member: &Type, is_packed: bool) -> u64 {
    if is_packed {
        offset
    } else {
        offset.next_multiple_of(member.alignment())
    }
}

fn end_of(members: &[Type], is_packed: bool) -> u64 {
    let mut end = 0;
    for member in members {
        end = aligned(end, member, is_packed) + member.size();
    }
    end
}
