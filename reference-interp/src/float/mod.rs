//! Floating-point operations: what they give exactly ([`exact`]), and what else a device may give
//! ([`bounds`]). [`rows`] and [`interval_row`] serve the same for many lanes at once.

mod approximations;
mod bounds;
mod double_double;
mod exact;
mod format;
mod interval;
mod interval_row;
mod maths;
mod rows;

pub(crate) use bounds::{AnyOrder, DotProduct, FastPath, FloatBounds};
pub(crate) use format::{Format, Rounding, with_constant_format};
pub(crate) use interval::{Interval, Sum};
pub(crate) use interval_row::{Ends, IntervalLanes, IntervalRow};
pub(crate) use maths::Maths;

/// Operands and result have the operation's format unless a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    /// A multiply-add that the device may fuse or not.
    Mad,
    Negate,
    Abs,
    CopySign,
    /// Gives a bool: whether the operands' relation is one of these.
    Compare(Relations),
    /// Gives a bool: whether the operand is of this class.
    Is(Class),
    Convert {
        to: Format,
        rounding: Rounding,
    },
    /// Converts to an integer. It clamps, and gives 0 for NaN.
    ToInt(Integer),
    /// Gives a bool: whether `ToInt` would have to clamp, or meets a NaN.
    Exceeds(Integer),
    FromInt(Integer),
    Maths(Maths, Precision),
}

/// The integer side of a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Integer {
    pub bits: u32,
    pub signed: bool,
    pub rounding: Rounding,
}

/// A set of the four relations that two floats can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relations {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

impl Relations {
    pub const NONE: Self = Self {
        less: false,
        equal: false,
        greater: false,
        unordered: false,
    };
    pub const LESS: Self = Self {
        less: true,
        ..Self::NONE
    };
    pub const EQUAL: Self = Self {
        equal: true,
        ..Self::NONE
    };
    pub const GREATER: Self = Self {
        greater: true,
        ..Self::NONE
    };

    pub const fn not(self) -> Self {
        Self {
            less: !self.less,
            equal: !self.equal,
            greater: !self.greater,
            unordered: !self.unordered,
        }
    }

    pub const fn or_unordered(self, unordered: bool) -> Self {
        Self { unordered, ..self }
    }

    #[inline(always)]
    fn intersects(self, other: Self) -> bool {
        (self.less & other.less)
            | (self.equal & other.equal)
            | (self.greater & other.greater)
            | (self.unordered & other.unordered)
    }
}

/// What `isnan`, `isinf`, `isfinite`, `isnormal` and `signbit` test for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Nan,
    Infinite,
    Finite,
    Normal,
    Negative,
}

/// Which variant of a built-in function was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Full,
    /// The `half_*` and `fast_*` functions.
    Reduced,
    Native,
}

/// What one instruction's decorations, and its kernel's execution modes, leave to the compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FloatFlags {
    /// The result of this multiplication may enter an addition unrounded.
    pub fuses: bool,
    /// The sign of a zero does not matter.
    pub any_zero: bool,
    /// A division may be a multiplication by the reciprocal.
    pub reciprocal: bool,
    /// Sums and products may be reassociated.
    pub algebra: bool,
    /// Set for `vload_half` and `vstore_half`, whose halves no device may flush.
    pub keeps_half_denormals: bool,
}

impl FloatOp {
    pub fn result_bits(self, format: Format) -> u32 {
        match self {
            Self::Compare(_) | Self::Is(_) | Self::Exceeds(_) => 1,
            Self::Convert { to, .. } => to.bits(),
            Self::ToInt(integer) => integer.bits,
            Self::Maths(function, _) if function.gives_integer() => 32,
            _ => format.bits(),
        }
    }

    /// Whether the operand at `position` is a float.
    pub fn takes_float(self, position: usize) -> bool {
        match self {
            Self::FromInt(_) => false,
            Self::Maths(function, _) => !function.takes_integer(position),
            _ => true,
        }
    }

    /// The format of the result, or `None` for a bool or an integer.
    pub fn result_format(self, format: Format) -> Option<Format> {
        match self {
            Self::Compare(_) | Self::Is(_) | Self::Exceeds(_) | Self::ToInt(_) => None,
            Self::Maths(function, _) if function.gives_integer() => None,
            Self::Convert { to, .. } => Some(to),
            _ => Some(format),
        }
    }
}
