//! What a kernel asks of its caller: the types of its parameters, and features of the device.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::image::ImageType;

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// The name, where the module has one.
    pub name: Option<String>,
    /// The type that the host passes. A struct behind a `ByVal` pointer appears as the struct.
    pub ty: Type,
}

/// A type as the host sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// A bool, which takes one byte. Only a specialization constant can have this type.
    Bool,
    /// An integer. Kernels do not record signedness.
    Int {
        /// The width: 8, 16, 32 or 64.
        bits: u32,
    },
    /// An IEEE 754 float.
    Float {
        /// The width: 16, 32 or 64.
        bits: u32,
    },
    /// A bfloat16.
    BFloat,
    /// A vector. One of three elements has the size of four.
    Vector {
        /// The type of each element, which is a scalar.
        element: Box<Type>,
        /// The number of elements.
        len: u32,
    },
    /// An array.
    Array {
        /// The type of each element.
        element: Box<Type>,
        /// The number of elements.
        len: u64,
    },
    /// A struct.
    Struct {
        /// Each member's offset in bytes, and its type.
        members: Vec<(u64, Type)>,
        /// The size in bytes, padding included.
        size: u64,
    },
    /// A pointer.
    Pointer {
        /// The address space that the pointer points into.
        space: AddressSpace,
        /// The type that is pointed to. It is left out for a pointer within a pointee, and for a
        /// type with no size.
        pointee: Option<Box<Type>>,
        /// The width: 32 or 64.
        bits: u32,
    },
    /// An image, which is passed as a handle of eight bytes.
    Image(ImageType),
    /// A sampler, which is passed as a handle of eight bytes.
    Sampler,
}

impl Type {
    /// The size in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::BFloat => 2,
            Self::Image(_) | Self::Sampler => 8,
            Self::Int { bits } | Self::Float { bits } | Self::Pointer { bits, .. } => {
                u64::from(bits / 8)
            }
            Self::Vector { element, len } => element.size() * u64::from(len.next_power_of_two()),
            Self::Array { element, len } => element.size().saturating_mul(*len),
            Self::Struct { size, .. } => *size,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => write!(f, "bool"),
            Self::BFloat => write!(f, "bf16"),
            Self::Image(ty) => write!(f, "{ty}"),
            Self::Sampler => write!(f, "sampler_t"),
            Self::Int { bits } => write!(f, "i{bits}"),
            Self::Float { bits } => write!(f, "f{bits}"),
            Self::Vector { element, len } => write!(f, "{element}x{len}"),
            Self::Array { element, len } => write!(f, "[{element}; {len}]"),
            Self::Struct { members, .. } => {
                let members: Vec<_> = members.iter().map(|(_, ty)| ty.to_string()).collect();
                write!(f, "struct {{ {} }}", members.join(", "))
            }
            Self::Pointer {
                space,
                pointee: Some(pointee),
                ..
            } => write!(f, "{space} pointer to {pointee}"),
            Self::Pointer {
                space,
                pointee: None,
                ..
            } => write!(f, "{space} pointer"),
        }
    }
}

/// A kind of memory, by its name in OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressSpace {
    /// The storage class CrossWorkgroup.
    Global,
    /// The storage class UniformConstant.
    Constant,
    /// The storage class Workgroup.
    Local,
    /// The storage class Function.
    Private,
    /// The storage class Generic, which covers global, local and private memory.
    Generic,
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Local => "local",
            Self::Private => "private",
            Self::Generic => "generic",
        })
    }
}

/// What a kernel needs that not every device has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Needs {
    /// The module's SPIR-V version, major and minor.
    pub spirv_version: (u8, u8),
    /// The module uses 32-bit addresses, which Level Zero does not offer.
    pub physical32: bool,
    /// The kernel does arithmetic on 16-bit floats.
    pub f16: bool,
    /// The module declares 64-bit floats.
    pub f64: bool,
    /// The kernel uses atomics on 64-bit integers.
    pub int64_atomics: bool,
    /// The kernel uses the atomic addition, minimum or maximum of floats.
    pub float_atomics: bool,
    /// The kernel reads the WorkDim built-in.
    pub work_dim: bool,
    /// The kernel calls printf.
    #[serde(default)]
    pub prints: bool,
    /// The kernel's results can depend on the size of a sub-group.
    pub sub_groups: bool,
    /// The one size of work-group that the kernel accepts.
    pub group_size: Option<[u32; 3]>,
    /// The one size of sub-group that the kernel accepts.
    pub sub_group_size: Option<u32>,
    /// The bytes of work-group memory in the kernel's own variables.
    pub local_bytes: u64,
    /// The bytes of private memory in the variables of all the functions that the kernel reaches.
    #[serde(default)]
    pub private_bytes: u64,
    /// The SPIR-V extensions that the module declares.
    pub extensions: Vec<String>,
    /// The functions that the module imports, other than those that stand for built-in variables. A
    /// driver that lacks one cannot link the module.
    pub imports: Vec<String>,
    /// Some loop of the module has several entries, which no device need accept.
    #[serde(default)]
    pub irreducible_flow: bool,
    /// The rules of SPIR-V that the module breaks. Drivers usually tolerate these, but need not.
    #[serde(default)]
    pub tolerance: Vec<String>,
    /// The kernel reaches a variable in global memory, which keeps its value from launch to launch.
    #[serde(default)]
    pub global_variables: bool,
    /// The kernel reads a built-in that depends on how its work-items are divided into groups.
    #[serde(default)]
    pub group_shape: bool,
    /// The kernel multiplies matrices with this many columns, in sub-groups of that size.
    #[serde(default)]
    pub matrix_columns: Option<u32>,
    /// The kernel loads, stores or prefetches 2-D blocks.
    #[serde(default)]
    pub blocks_2d: bool,
    /// The forms of matrix and block instructions in the kernel that no client API lists.
    #[serde(default)]
    pub unlisted_forms: Vec<String>,
    /// The module declares an image or a sampler.
    #[serde(default)]
    pub images: bool,
}
