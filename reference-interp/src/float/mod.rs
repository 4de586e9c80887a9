//! Floating-point operations: what they give exactly ([`exact`]), and what else a device may give ([`allowance`]).

mod accuracy;
mod allowance;
mod exact;
mod format;
mod interval;
mod maths;
mod ordinary;

pub(crate) use allowance::FloatBounds;
pub(crate) use format::{Format, Rounding};
pub(crate) use interval::Interval;
pub(crate) use maths::Maths;
pub(crate) use ordinary::Ordinary;

/// Operands and result have the operation's format unless a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    /// Fused or not, as the device likes.
    Mad,
    Negate,
    Abs,
    CopySign,
    /// A bool: whether the operands' relation is one of these.
    Compare(Relations),
    /// A bool.
    Is(Class),
    Convert {
        to: Format,
        rounding: Rounding,
    },
    /// Clamps, and gives 0 for NaN.
    ToInt(Integer),
    /// A bool: whether `ToInt` would have to clamp, or meets a NaN.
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
}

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
    /// `half_*` and `fast_*`.
    Reduced,
    Native,
}

/// What one instruction's decorations, and its kernel's execution modes, leave to the compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FloatFlags {
    /// The result of this multiplication may enter an addition unrounded.
    pub fuses: bool,
    pub any_zero: bool,
    pub reciprocal: bool,
    pub algebra: bool,
    /// `vload_half` and `vstore_half`, which no device may flush.
    pub keeps_denormals: bool,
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

    pub fn takes_float(self, position: usize) -> bool {
        match self {
            Self::FromInt(_) => false,
            Self::Maths(function, _) => !function.takes_integer(position),
            _ => true,
        }
    }

    /// `None` for a bool or an integer.
    pub fn result_format(self, format: Format) -> Option<Format> {
        match self {
            Self::Compare(_) | Self::Is(_) | Self::Exceeds(_) | Self::ToInt(_) => None,
            Self::Maths(function, _) if function.gives_integer() => None,
            Self::Convert { to, .. } => Some(to),
            _ => Some(format),
        }
    }
}
