//! The rules of the hardware that no public source states, and that are inferred from the code
//! that IGC generates. A run notes each one that a result rests on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InferredRule {
    /// A negated byte or word is widened first, so that it may lie beyond its type.
    NarrowNegation,
    /// The least dword stays as it is when it is negated, even in an instruction of 64 bits.
    DwordNegation,
    /// The mode that flushes denormal halves holds for conversions too.
    FlushedConversion,
    /// A shift of 64 bits takes six bits of its count even if the destination is narrower.
    ShiftCount,
    /// `sel` prefers a number to a NaN only with `lt` and `ge`.
    SelectWithNaN,
    /// The values inside a macro have more precision than their type, and any exponent.
    MacroPrecision,
    /// `dpas` rounds a sum of floats once in each step, to nearest, and keeps denormals.
    MatrixRounding,
}

impl InferredRule {
    pub const ALL: [Self; 7] = [
        Self::NarrowNegation,
        Self::DwordNegation,
        Self::FlushedConversion,
        Self::ShiftCount,
        Self::SelectWithNaN,
        Self::MacroPrecision,
        Self::MatrixRounding,
    ];

    /// Says what an instruction is taken to do. The instruction is the sentence's subject.
    pub fn predicate(self) -> &'static str {
        match self {
            Self::NarrowNegation => "widens its source before negating it",
            Self::DwordNegation => "negates its 32-bit source before widening it",
            Self::FlushedConversion => "flushes a denormal half as arithmetic would",
            Self::ShiftCount => "takes six bits of its count",
            Self::SelectWithNaN => "compares a NaN as `cmp` would",
            Self::MacroPrecision => {
                "starts a routine whose values have more precision than their type, and any exponent"
            }
            Self::MatrixRounding => {
                "rounds its sum to nearest after each step, and keeps denormals"
            }
        }
    }
}
