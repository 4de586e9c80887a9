//! What to do about each kind of undefined behaviour.

use super::halt::{AccessError, PixelError, UndefinedBehaviour};
use crate::program::{Trap, UndefReason};

impl UndefinedBehaviour {
    /// Returns `None` where the advice depends on the details, and so is part of the message.
    pub fn remedy(&self) -> Option<&'static str> {
        Some(match self {
            Self::InvalidAccess(access) => for_access(access.error),
            Self::InvalidPixelAccess(access) => for_pixel(access.error, access.writes),
            Self::InvalidHandle => "use only the kernel's own arguments, and constant samplers",
            Self::Divergence { .. } => {
                "move it out of the branch or the loop, and let no work-item return before it"
            }
            Self::Trap(trap) => for_trap(*trap),
            Self::UndefinedUse(_, origin) | Self::UndefinedOutput { origin, .. } => {
                for_undefined_value(origin.reason)
            }
            Self::Unreachable => {
                "a compiler leaves this where it has found undefined behaviour; look for a missing \
                 `return` or `default`, or a null pointer"
            }
            Self::PrivateAtomic => "use a plain access, or global or local memory",
            Self::PrintfMismatch(_) => "give each conversion one argument of its type",
            Self::FailedAssert(_) => "give inputs that meet the condition",
            Self::DataRace(_)
            | Self::AccessDuringCopy { .. }
            | Self::UnfinishedCopy
            | Self::BrokenRestrict { .. }
            | Self::ConstantMemoryChanges { .. } => return None,
        })
    }
}

fn for_access(error: AccessError) -> &'static str {
    match error {
        AccessError::OutOfBounds => {
            "check the index and the pointer, or give a longer buffer or a smaller launch"
        }
        AccessError::Misaligned(_) => {
            "align the offset, or use `vloadN` and `vstoreN`, which need only a component's alignment"
        }
        AccessError::ReadOnly => "remove the store, or the `const` or `constant` that forbids it",
        AccessError::OutsideLifetime => "declare the variable in a scope that outlasts the pointer",
        AccessError::WrongSpace(_) => {
            "give the pointer the address space of its memory: for a buffer that is `addrspace(1)` \
             in LLVM IR, `global` in OpenCL C, and CrossWorkgroup in SPIR-V"
        }
    }
}

fn for_pixel(error: PixelError, writes: bool) -> &'static str {
    match error {
        PixelError::OutOfRange if writes => {
            "check the coordinates, or give a larger image or a smaller launch"
        }
        PixelError::OutOfRange => "check the coordinates, or read with a sampler that clamps",
        PixelError::NotFinite(_) => "keep the coordinates finite",
        PixelError::WrongType(_) => {
            "use the function that ends in `f` for floats and normalized integers, in `i` for \
             signed and in `ui` for unsigned integers, or change the image's format"
        }
        PixelError::IntegerCoordinates => {
            "give floats as coordinates, or use the nearest filter and unnormalized coordinates"
        }
        PixelError::FilteredIntegers => "use the nearest filter, or a normalized format",
        PixelError::UnnormalizedRepeat => {
            "give the sampler normalized coordinates, or let it clamp"
        }
        PixelError::Unfenced(_) => {
            "put `atomic_work_item_fence` or a barrier with CLK_IMAGE_MEM_FENCE between the two"
        }
    }
}

fn for_trap(trap: Trap) -> &'static str {
    match trap {
        Trap::DivisionByZero | Trap::DivisionOverflow => "test the divisor, or change the inputs",
        Trap::SignedWrap => "compute in an unsigned or a wider type, or change the inputs",
        Trap::UnsignedWrap => "remove the mark, or change the inputs",
        Trap::VectorIndex => "keep the index below the number of components",
        Trap::FalseAssumption => "remove the assumption, or give inputs that meet it",
        Trap::NotUniform => "pass the same value in every work-item, or use a shuffle",
        Trap::NoSuchLane => "keep the id below the size of the group",
        Trap::ClusterSize => "use a smaller power of two, or require a larger sub-group",
        Trap::PartialSubGroup => "make the size of a group a multiple of that of a sub-group",
        Trap::SubGroupSize(_) => "require that size, as `intel_reqd_sub_group_size` does",
        Trap::BlockColumn => "start the block at another column",
        Trap::MemoryWidth | Trap::MemoryHeight | Trap::MemoryPitch => {
            "pad the matrix, or use ordinary loads and stores"
        }
        Trap::ZeroStride => "give a stride of at least 1",
        Trap::ForbiddenWrite | Trap::ForbiddenRead => "remove the mark, or the access",
        Trap::Misaligned(_) => "align the offset of the block",
    }
}

fn for_undefined_value(reason: UndefReason) -> &'static str {
    match reason {
        UndefReason::Undef | UndefReason::NeverWritten => {
            "give the variable a value on every path that leads to its use"
        }
        UndefReason::WideShift | UndefReason::WideBitField => "keep the count below the width",
        UndefReason::OutOfRange => "clamp the float, or use a conversion that ends in `_sat`",
        UndefReason::ZeroRemainder => "test the divisor, or change the inputs",
        UndefReason::NotFinite => {
            "leave out -cl-fast-relaxed-math and -cl-finite-math-only, or change the inputs"
        }
        UndefReason::BadBounds | UndefReason::BadDomain | UndefReason::DotOverflow => {
            "keep the operands within the range for which the function is defined"
        }
        UndefReason::LeftAllocation => "keep the pointer within its buffer, even between accesses",
        UndefReason::Misaligned => "align the argument, or remove the promise",
        UndefReason::FilteredNotFinite => "use the nearest filter, or keep the pixels finite",
        UndefReason::BeyondBlock => "use the value only in the work-items that the block reaches",
        UndefReason::InactiveLane | UndefReason::NoBitSet => {
            "name only work-items that execute the instruction too"
        }
    }
}
