//! Types, with their layout in memory and the scalars that they are split into.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rspirv::spirv::StorageClass;

use super::{LowerResult, invalid, unsupported};
use crate::float::Format;
use crate::image::ImageType;
use crate::program::Scalar;
use crate::signature::AddressSpace;
use crate::spirv::Id;

/// The specification's limit on the nesting of structs.
const MAX_DEPTH: u32 = 255;
/// The most scalars in one value. Larger aggregates may lie in memory, but not be loaded whole.
const MAX_VALUE_SCALARS: u64 = 1 << 16;
/// What finding the padding beside one scalar counts as, against the limit on a kernel's scalars.
const PADDING_COST_PER_SCALAR: usize = 4;

/// How an image or a sampler is held, in a slot and in memory.
const HANDLE: Scalar = Scalar::Int(64);

/// A shared handle to a type.
pub(super) type Ty = Arc<Type>;

#[derive(Debug)]
pub(crate) struct Type {
    pub(super) id: Id,
    pub(super) kind: Kind,
    /// The size in bytes, padding included.
    pub(super) size: u64,
    pub(super) alignment: u64,
    scalar_count: u64,
    /// How many levels of vectors, arrays and structs the type has.
    depth: u32,
    has_padding: bool,
    /// Why the reference cannot hold a value of this type.
    unsupported: Option<Arc<str>>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Void,
    /// A bool, an integer or a float.
    Scalar(Scalar),
    /// A pointer. The pointee is named by id because types can be recursive.
    Pointer {
        class: StorageClass,
        pointee: Id,
        bits: u32,
    },
    /// An event, which is held as an integer of a pointer's width.
    Event {
        bits: u32,
    },
    Image(ImageType),
    Sampler,
    /// An image and a sampler, which are held in that order.
    SampledImage(ImageType),
    Vector(Ty, u64),
    Array(Ty, u64),
    Struct {
        members: Vec<Member>,
        packing: Packing,
    },
    Function {
        result: Ty,
        parameters: Vec<Ty>,
    },
    /// A type that was rejected, with the feature that the reference lacks.
    Unsupported(Arc<str>),
}

/// How a struct's members are laid out.
#[derive(Clone, Copy, Debug)]
pub(super) enum Packing {
    /// Each member has its type's alignment.
    Aligned,
    /// The struct is decorated with CPacked, so it has no padding between its members.
    Packed,
}

/// A member of a struct, or an element of a vector or an array.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub ty: Ty,
    /// The offset in bytes within the composite.
    pub offset: u64,
    /// The index of the member's first scalar among those of the composite.
    pub first_scalar: u64,
}

/// One scalar of a type that has been flattened.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    /// The offset in bytes within the type.
    pub offset: u64,
    pub scalar: Scalar,
}

/// The type of a scalar or of a vector. A scalar has the length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub scalar: Scalar,
    pub len: usize,
}

impl Shape {
    pub const BOOL: Self = Self::single(Scalar::Bool);
    pub const I32: Self = Self::single(Scalar::Int(32));

    pub const fn single(scalar: Scalar) -> Self {
        Self { scalar, len: 1 }
    }

    /// Returns the shape with the same length and another type of component.
    pub fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    /// Returns the shape with the same type of component and another length.
    pub fn with_len(self, len: usize) -> Self {
        Self { len, ..self }
    }

    /// Returns the width of the components, which must be integers.
    pub fn int_bits(self) -> LowerResult<u32> {
        match self.scalar {
            Scalar::Int(bits) => Ok(bits),
            _ => Err(invalid(format!("it works on integers, not on {self}"))),
        }
    }

    /// Returns the format of the components, which must be floats.
    pub fn float_format(self) -> LowerResult<Format> {
        match self.scalar {
            Scalar::Float(format) => Ok(format),
            _ => Err(invalid(format!("it works on floats, not on {self}"))),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Scalar::Bool => write!(f, "bool")?,
            Scalar::Int(bits) => write!(f, "i{bits}")?,
            Scalar::Float(format) => write!(f, "f{}", format.bits())?,
            Scalar::Pointer(_) => write!(f, "pointer")?,
        }
        if self.len > 1 {
            write!(f, "x{}", self.len)?;
        }
        Ok(())
    }
}

/// Returns the address space of a storage class, or `None` if the reference lacks that class.
pub(super) fn address_space_of(class: StorageClass) -> Option<AddressSpace> {
    Some(match class {
        StorageClass::CrossWorkgroup
        | StorageClass::DeviceOnlyALTERA
        | StorageClass::HostOnlyALTERA => AddressSpace::Global,
        StorageClass::UniformConstant => AddressSpace::Constant,
        StorageClass::Workgroup => AddressSpace::Local,
        StorageClass::Function | StorageClass::Input => AddressSpace::Private,
        StorageClass::Generic => AddressSpace::Generic,
        _ => return None,
    })
}

/// The properties of a [`Type`] that follow from its kind. Sizes saturate, so that a huge type is
/// rejected where it is used.
struct Layout {
    size: u64,
    alignment: u64,
    scalar_count: u64,
    depth: u32,
    has_padding: bool,
    unsupported: Option<Arc<str>>,
}

impl Layout {
    const EMPTY: Self = Self {
        size: 0,
        alignment: 1,
        scalar_count: 0,
        depth: 0,
        has_padding: false,
        unsupported: None,
    };

    fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Scalar(scalar) => Self::of_scalar(scalar.bytes()),
            Kind::Pointer { bits, .. } | Kind::Event { bits } => Self::of_scalar(bits / 8),
            Kind::Image(_) | Kind::Sampler => Self::of_scalar(HANDLE.bytes()),
            Kind::SampledImage(_) => Self {
                size: 2 * u64::from(HANDLE.bytes()),
                scalar_count: 2,
                ..Self::of_scalar(HANDLE.bytes())
            },
            Kind::Array(element, len) => Self::of_sequence(element, *len, *len),
            Kind::Vector(element, len) => {
                let layout = Self::of_sequence(element, *len, len.next_power_of_two());
                Self {
                    alignment: layout.size.max(1),
                    ..layout
                }
            }
            Kind::Struct { members, packing } => Self::of_struct(members, *packing),
            Kind::Unsupported(feature) => Self {
                unsupported: Some(feature.clone()),
                ..Self::EMPTY
            },
            Kind::Void | Kind::Function { .. } => Self::EMPTY,
        }
    }

    fn of_scalar(bytes: u32) -> Self {
        Self {
            size: bytes.into(),
            alignment: bytes.into(),
            scalar_count: 1,
            ..Self::EMPTY
        }
    }

    /// Lays out `len` elements that take the room of `padded_len`.
    fn of_sequence(element: &Type, len: u64, padded_len: u64) -> Self {
        Self {
            size: element.size.saturating_mul(padded_len),
            alignment: element.alignment,
            scalar_count: element.scalar_count.saturating_mul(len),
            depth: element.depth + 1,
            has_padding: element.has_padding || padded_len != len,
            unsupported: element.unsupported.clone(),
        }
    }

    fn of_struct(members: &[Member], packing: Packing) -> Self {
        let types = || members.iter().map(|member| &member.ty);
        let alignment = match packing {
            Packing::Aligned => types().map(|ty| ty.alignment).max().unwrap_or(1),
            Packing::Packed => 1,
        };
        let end = members
            .last()
            .map_or(0, |last| last.offset.saturating_add(last.ty.size));
        let size = align_up(end, alignment);
        let size_of_members = types().map(|ty| ty.size).fold(0, u64::saturating_add);

        Self {
            size,
            alignment,
            scalar_count: types()
                .map(|ty| ty.scalar_count)
                .fold(0, u64::saturating_add),
            depth: types().map(|ty| ty.depth + 1).max().unwrap_or(0),
            has_padding: types().any(|ty| ty.has_padding) || size_of_members != size,
            unsupported: types().find_map(|ty| ty.unsupported.clone()),
        }
    }
}

fn align_up(offset: u64, alignment: u64) -> u64 {
    offset
        .checked_next_multiple_of(alignment)
        .unwrap_or(u64::MAX)
}

impl Kind {
    /// Makes a struct of `types`, giving each member its offset.
    pub fn new_struct(types: Vec<Ty>, packing: Packing) -> Self {
        let mut members = Vec::with_capacity(types.len());
        let mut end = 0;
        let mut scalar_count = 0;
        for ty in types {
            let offset = match packing {
                Packing::Aligned => align_up(end, ty.alignment),
                Packing::Packed => end,
            };
            let first_scalar = scalar_count;
            end = offset.saturating_add(ty.size);
            scalar_count = ty.scalar_count.saturating_add(first_scalar);
            members.push(Member {
                ty,
                offset,
                first_scalar,
            });
        }
        Self::Struct { members, packing }
    }
}

impl Type {
    pub(super) fn new(id: Id, kind: Kind) -> Ty {
        let layout = Layout::of(&kind);
        if layout.depth > MAX_DEPTH {
            let feature = format!("types nested more than {MAX_DEPTH} deep");
            return Self::new(id, Kind::Unsupported(feature.into()));
        }
        Arc::new(Self {
            id,
            kind,
            size: layout.size,
            alignment: layout.alignment,
            scalar_count: layout.scalar_count,
            depth: layout.depth,
            has_padding: layout.has_padding,
            unsupported: layout.unsupported,
        })
    }

    /// Fails if the reference cannot hold a value of this type.
    pub(super) fn check_supported(&self) -> LowerResult<()> {
        match &self.unsupported {
            Some(feature) => Err(unsupported(feature.to_string())),
            None => Ok(()),
        }
    }

    /// Returns how many slots a value of this type takes, unless that is too many.
    pub(super) fn slot_count(&self) -> LowerResult<usize> {
        self.check_supported()?;
        if self.scalar_count > MAX_VALUE_SCALARS {
            return Err(unsupported(format!(
                "a single value of more than {MAX_VALUE_SCALARS} scalars"
            )));
        }
        Ok(self.scalar_count as usize)
    }

    /// Returns the shape of a scalar, a pointer or a vector, and `None` for any other type.
    pub(super) fn as_shape(&self) -> Option<Shape> {
        match &self.kind {
            Kind::Scalar(scalar) => Some(Shape::single(*scalar)),
            Kind::Pointer { bits, .. } => Some(Shape::single(Scalar::Pointer(*bits))),
            Kind::Vector(element, len) => Some(element.as_shape()?.with_len(*len as usize)),
            _ => None,
        }
    }

    /// Returns the shape of a type that must be a scalar, a pointer or a vector.
    pub(super) fn shape(&self) -> LowerResult<Shape> {
        self.check_supported()?;
        self.as_shape()
            .ok_or_else(|| invalid("a scalar or a vector is needed here"))
    }

    /// Returns the storage class of a pointer, and `None` for any other type.
    pub(super) fn storage_class(&self) -> Option<StorageClass> {
        match self.kind {
            Kind::Pointer { class, .. } => Some(class),
            _ => None,
        }
    }

    /// Returns the address space of a type that must be a pointer or a vector of pointers.
    pub(super) fn address_space(&self) -> LowerResult<AddressSpace> {
        self.check_supported()?;
        let class = match &self.kind {
            Kind::Vector(element, _) => element.storage_class(),
            _ => self.storage_class(),
        };
        class
            .and_then(address_space_of)
            .ok_or_else(|| invalid("a pointer is needed here"))
    }

    /// Returns the number of elements or members, or `None` if the type is not a composite.
    pub(super) fn member_count(&self) -> Option<u64> {
        match &self.kind {
            Kind::Vector(_, len) | Kind::Array(_, len) => Some(*len),
            Kind::Struct { members, .. } => Some(members.len() as u64),
            _ => None,
        }
    }

    /// Returns one element or member of a composite.
    pub(super) fn member(&self, index: u64) -> Option<Member> {
        match &self.kind {
            Kind::Vector(element, len) | Kind::Array(element, len) if index < *len => {
                Some(Member {
                    ty: element.clone(),
                    offset: element.size.saturating_mul(index),
                    first_scalar: element.scalar_count.saturating_mul(index),
                })
            }
            Kind::Struct { members, .. } => members.get(usize::try_from(index).ok()?).cloned(),
            _ => None,
        }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = Member> {
        (0..).map_while(|index| self.member(index))
    }

    /// Flattens the type to its scalars. The caller must have checked that it is not huge.
    pub(super) fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(0, &mut leaves);
        leaves
    }

    fn collect_leaves(&self, offset: u64, leaves: &mut Vec<Leaf>) {
        let scalar = match self.kind {
            _ if self.scalar_count == 0 => return,
            Kind::Scalar(scalar) => scalar,
            Kind::Pointer { bits, .. } => Scalar::Pointer(bits),
            Kind::Event { bits } => Scalar::Int(bits),
            Kind::Image(_) | Kind::Sampler => HANDLE,
            Kind::SampledImage(_) => {
                for offset in [offset, offset + u64::from(HANDLE.bytes())] {
                    leaves.push(Leaf {
                        offset,
                        scalar: HANDLE,
                    });
                }
                return;
            }
            _ => {
                for member in self.members() {
                    member.ty.collect_leaves(offset + member.offset, leaves);
                }
                return;
            }
        };
        leaves.push(Leaf { offset, scalar });
    }

    /// Returns the types of the [`leaves`](Self::leaves), which is one for each slot of a value.
    pub(super) fn scalars(&self) -> impl Iterator<Item = Scalar> {
        self.leaves().into_iter().map(|leaf| leaf.scalar)
    }

    /// Returns what a call of [`padding`](Self::padding) counts as, against the limit on a kernel's
    /// scalars.
    pub(super) fn cost_of_padding(&self) -> usize {
        if self.has_padding {
            PADDING_COST_PER_SCALAR * self.scalar_count as usize
        } else {
            0
        }
    }

    /// Returns the bytes that belong to no scalar. The caller must have checked that the type is
    /// not huge.
    pub(super) fn padding(&self) -> Vec<Range<usize>> {
        let mut gaps = Vec::new();
        self.collect_padding(0, &mut gaps);
        gaps
    }

    fn collect_padding(&self, offset: u64, gaps: &mut Vec<Range<usize>>) {
        if !self.has_padding {
            return;
        }
        let mut end = offset;
        for member in self.members() {
            let start = offset + member.offset;
            if end != start {
                gaps.push(end as usize..start as usize);
            }
            member.ty.collect_padding(start, gaps);
            end = start + member.ty.size;
        }
        if end != offset + self.size {
            gaps.push(end as usize..(offset + self.size) as usize);
        }
    }
}
