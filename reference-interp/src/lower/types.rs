//! Types, with their layout in memory and their scalars.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rspirv::spirv::StorageClass;

use super::{Lowered, Stop};
use crate::program::Scalar;
use crate::signature::AddressSpace;
use crate::spirv::Id;

/// The specification's limit on the nesting of structs.
const MAX_DEPTH: u32 = 255;
/// The most scalars in one value. Larger aggregates may lie in memory, but not be loaded whole.
const MAX_SCALARS: u64 = 1 << 16;

pub(super) type Ty = Arc<Type>;

#[derive(Debug)]
pub(crate) struct Type {
    pub(super) id: Id,
    pub(super) kind: Kind,
    pub(super) size: u64,
    pub(super) alignment: u64,
    /// How many scalars it is cut into.
    scalars: u64,
    depth: u32,
    padded: bool,
    /// Why the reference cannot hold a value of it.
    unsupported: Option<Arc<str>>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Void,
    /// A bool, an integer or a float.
    Scalar(Scalar),
    /// The pointee is named by id because types can be recursive.
    Pointer {
        class: StorageClass,
        pointee: Id,
        bits: u32,
    },
    /// Held as an integer of the pointer's width.
    Event(u32),
    Vector(Ty, u64),
    Array(Ty, u64),
    Struct {
        members: Vec<Member>,
        packed: bool,
    },
    Function {
        result: Ty,
        parameters: Vec<Ty>,
    },
    Unsupported(Arc<str>),
}

#[derive(Debug)]
pub(super) struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub first_scalar: u64,
}

/// A scalar or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub scalar: Scalar,
    pub len: usize,
}

impl Shape {
    pub fn one(scalar: Scalar) -> Self {
        Self { scalar, len: 1 }
    }

    pub fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Scalar::Bool => write!(f, "bool"),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Float(format) => write!(f, "f{}", format.bits()),
            Scalar::Pointer(_) => write!(f, "pointer"),
        }?;
        if self.len > 1 {
            write!(f, "x{}", self.len)
        } else {
            Ok(())
        }
    }
}

pub(super) fn space_of(class: StorageClass) -> Option<AddressSpace> {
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

impl Type {
    pub(super) fn new(id: Id, kind: Kind) -> Ty {
        let bare = Self {
            id,
            kind: Kind::Void,
            size: 0,
            alignment: 1,
            scalars: 0,
            depth: 0,
            padded: false,
            unsupported: None,
        };
        let scalar = |bytes: u32| Self {
            size: bytes.into(),
            alignment: bytes.into(),
            scalars: 1,
            unsupported: None,
            kind: Kind::Void,
            ..bare
        };
        let repeated = |element: &Type, len: u64, room: u64| Self {
            size: element.size.saturating_mul(room),
            alignment: element.alignment,
            scalars: element.scalars.saturating_mul(len),
            depth: element.depth + 1,
            padded: element.padded || room != len,
            unsupported: element.unsupported.clone(),
            kind: Kind::Void,
            id,
        };
        let layout = match &kind {
            Kind::Scalar(inner) => scalar(inner.bytes()),
            Kind::Pointer { bits, .. } | Kind::Event(bits) => scalar(bits / 8),
            Kind::Array(element, len) => repeated(element, *len, *len),
            Kind::Vector(element, len) => {
                let vector = repeated(element, *len, len.next_power_of_two());
                Self {
                    alignment: vector.size.max(1),
                    ..vector
                }
            }
            Kind::Struct { members, packed } => {
                let types = || members.iter().map(|member| &member.ty);
                let alignment = types()
                    .map(|ty| ty.alignment)
                    .max()
                    .filter(|_| !packed)
                    .unwrap_or(1);
                let end = members
                    .last()
                    .map_or(0, |last| last.offset.saturating_add(last.ty.size));
                let size = end.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
                Self {
                    size,
                    alignment,
                    scalars: types().fold(0, |sum, ty| sum.saturating_add(ty.scalars)),
                    depth: types().map(|ty| ty.depth + 1).max().unwrap_or(0),
                    padded: types().any(|ty| ty.padded)
                        || types().fold(0, |sum: u64, ty| sum.saturating_add(ty.size)) != size,
                    unsupported: types().find_map(|ty| ty.unsupported.clone()),
                    ..bare
                }
            }
            Kind::Unsupported(why) => Self {
                unsupported: Some(why.clone()),
                ..bare
            },
            Kind::Void | Kind::Function { .. } => bare,
        };
        if layout.depth > MAX_DEPTH {
            return Self::new(
                id,
                Kind::Unsupported(format!("types nested more than {MAX_DEPTH} deep").into()),
            );
        }
        Arc::new(Self { kind, ..layout })
    }

    pub(super) fn structure(id: Id, types: Vec<Ty>, packed: bool) -> Ty {
        let (mut end, mut scalars) = (0u64, 0u64);
        let place = |ty: Ty| {
            let offset = if packed {
                end
            } else {
                end.checked_next_multiple_of(ty.alignment)
                    .unwrap_or(u64::MAX)
            };
            let first_scalar = scalars;
            (end, scalars) = (
                offset.saturating_add(ty.size),
                scalars.saturating_add(ty.scalars),
            );
            Member {
                ty,
                offset,
                first_scalar,
            }
        };
        Self::new(
            id,
            Kind::Struct {
                members: types.into_iter().map(place).collect(),
                packed,
            },
        )
    }

    pub(super) fn supported(&self) -> Lowered<()> {
        self.unsupported
            .as_ref()
            .map_or(Ok(()), |why| Err(Stop::Unsupported(why.to_string())))
    }

    /// How many slots a value of this type takes.
    pub(super) fn width(&self) -> Lowered<usize> {
        self.supported()?;
        if self.scalars > MAX_SCALARS {
            return Err(Stop::Unsupported(format!(
                "a single value of more than {MAX_SCALARS} scalars"
            )));
        }
        Ok(self.scalars as usize)
    }

    pub(super) fn shape(&self) -> Option<Shape> {
        match &self.kind {
            Kind::Scalar(scalar) => Some(Shape::one(*scalar)),
            Kind::Pointer { bits, .. } => Some(Shape::one(Scalar::Pointer(*bits))),
            Kind::Vector(element, len) => Some(Shape {
                len: *len as usize,
                ..element.shape()?
            }),
            _ => None,
        }
    }

    pub(super) fn class(&self) -> Option<StorageClass> {
        match self.kind {
            Kind::Pointer { class, .. } => Some(class),
            _ => None,
        }
    }

    pub(super) fn part_count(&self) -> Option<u64> {
        match &self.kind {
            Kind::Vector(_, len) | Kind::Array(_, len) => Some(*len),
            Kind::Struct { members, .. } => Some(members.len() as u64),
            _ => None,
        }
    }

    /// One element or member.
    pub(super) fn part(&self, index: u64) -> Option<Member> {
        match &self.kind {
            Kind::Vector(element, len) | Kind::Array(element, len) if index < *len => {
                Some(Member {
                    ty: element.clone(),
                    offset: element.size.saturating_mul(index),
                    first_scalar: element.scalars.saturating_mul(index),
                })
            }
            Kind::Struct { members, .. } => {
                members
                    .get(usize::try_from(index).ok()?)
                    .map(|member| Member {
                        ty: member.ty.clone(),
                        ..*member
                    })
            }
            _ => None,
        }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Member> {
        (0..).map_while(|index| self.part(index))
    }

    /// Each scalar with its offset in bytes. Only for a type whose size has been checked.
    pub(super) fn leaves(&self) -> Vec<(u64, Scalar)> {
        fn collect(ty: &Type, offset: u64, leaves: &mut Vec<(u64, Scalar)>) {
            match ty.kind {
                _ if ty.scalars == 0 => {}
                Kind::Scalar(scalar) => leaves.push((offset, scalar)),
                Kind::Pointer { bits, .. } => leaves.push((offset, Scalar::Pointer(bits))),
                Kind::Event(bits) => leaves.push((offset, Scalar::Int(bits))),
                _ => ty
                    .parts()
                    .for_each(|part| collect(&part.ty, offset + part.offset, leaves)),
            }
        }
        let mut leaves = Vec::new();
        collect(self, 0, &mut leaves);
        leaves
    }

    /// What [`padding`](Self::padding) takes, in the units of a kernel's size.
    pub(super) fn cost_of_padding(&self) -> usize {
        if self.padded {
            4 * self.scalars as usize
        } else {
            0
        }
    }

    /// The bytes that belong to no scalar. Only for a type whose size has been checked.
    pub(super) fn padding(&self) -> Vec<Range<usize>> {
        fn collect(ty: &Type, offset: u64, gaps: &mut Vec<Range<usize>>) {
            if !ty.padded {
                return;
            }
            let mut end = offset;
            for part in ty.parts() {
                gaps.push(end as usize..(offset + part.offset) as usize);
                gaps.pop_if(|gap| gap.start == gap.end);
                collect(&part.ty, offset + part.offset, gaps);
                end = offset + part.offset + part.ty.size;
            }
            gaps.push(end as usize..(offset + ty.size) as usize);
            gaps.pop_if(|gap| gap.start == gap.end);
        }
        let mut gaps = Vec::new();
        collect(self, 0, &mut gaps);
        gaps
    }
}
