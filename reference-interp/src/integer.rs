//! Integer operations on rows of zero-extended lanes.

/// Every operation is total: the lowering adds the checks for what SPIR-V leaves undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntOp {
    /// Takes a float's bits as an integer.
    Reinterpret,
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
    Rotate,
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    UMin,
    UMax,
    SMin,
    SMax,
    UMulHigh,
    SMulHigh,
    /// `a * b + c`, clamped.
    UMadSat,
    SMadSat,
    SAddOverflows,
    SSubOverflows,
    SMulOverflows,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    Reverse,
    /// From the operation's width to this one.
    Truncate(u32),
    SignExtend(u32),
    /// `if a { b } else { c }`.
    Select,
    /// An address, plus a signed index of `index_bits` times `scale`.
    Offset {
        scale: u64,
        index_bits: u32,
    },
    /// These two copy, and mark where an address's bits become visible to the kernel and cease to be.
    ToInteger,
    ToPointer,
}

pub(crate) fn all_ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

#[inline(always)]
pub(crate) fn signed(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

/// Applies `f` lane by lane. Operands that `f` ignores cost nothing.
#[inline(always)]
pub(crate) fn map(out: &mut [u64], [a, b, c]: [&[u64]; 3], f: impl Fn(u64, u64, u64) -> u64) {
    let (a, b, c) = (&a[..out.len()], &b[..out.len()], &c[..out.len()]);
    for lane in 0..out.len() {
        out[lane] = f(a[lane], b[lane], c[lane]);
    }
}

impl IntOp {
    pub fn result_bits(self, bits: u32) -> u32 {
        use IntOp::*;
        match self {
            Eq | Ne | ULt | ULe | SLt | SLe | SAddOverflows | SSubOverflows | SMulOverflows => 1,
            Truncate(to) | SignExtend(to) => to,
            _ => bits,
        }
    }

    pub fn scalar(self, bits: u32, [a, b, c]: [u64; 3]) -> u64 {
        let mut out = [0];
        self.apply(bits, &mut out, [&[a], &[b], &[c]]);
        out[0]
    }

    /// Lanes that are not active hold anything, even bits beyond the width, so nothing here may panic.
    #[inline(always)]
    pub fn apply(self, bits: u32, out: &mut [u64], rows: [&[u64]; 3]) {
        let ones = all_ones(bits);
        let sign = 1 << (bits - 1);
        let s = |value| signed(value, bits);
        let wide = |value| i128::from(s(value));
        let (least, most) = (wide(sign), wide(sign - 1));
        match self {
            Self::Reinterpret | Self::ToInteger | Self::ToPointer => map(out, rows, |a, _, _| a),
            Self::Add => map(out, rows, |a, b, _| a.wrapping_add(b) & ones),
            Self::Sub => map(out, rows, |a, b, _| a.wrapping_sub(b) & ones),
            Self::Mul if bits <= 32 => map(out, rows, |a, b, _| {
                (u64::from(a as u32) * u64::from(b as u32)) & ones
            }),
            Self::Mul => map(out, rows, |a, b, _| a.wrapping_mul(b)),
            Self::UDiv => map(out, rows, |a, b, _| a.checked_div(b).unwrap_or(0)),
            Self::URem => map(out, rows, |a, b, _| a.checked_rem(b).unwrap_or(0)),
            Self::SDiv => map(out, rows, |a, b, _| {
                s(a).checked_div(s(b)).unwrap_or(0) as u64 & ones
            }),
            Self::SRem => map(out, rows, |a, b, _| {
                s(a).checked_rem(s(b)).unwrap_or(0) as u64 & ones
            }),
            Self::And => map(out, rows, |a, b, _| a & b),
            Self::Or => map(out, rows, |a, b, _| a | b),
            Self::Xor => map(out, rows, |a, b, _| a ^ b),
            Self::Shl => map(out, rows, |a, b, _| a << (b & 63) & ones),
            Self::Shr => map(out, rows, |a, b, _| a >> (b & 63)),
            Self::Sar => map(out, rows, |a, b, _| (s(a) >> (b & 63)) as u64 & ones),
            Self::Rotate => {
                let wrap = u64::from(bits - 1);
                map(out, rows, |a, b, _| {
                    (a << (b & wrap & 63) | a >> (b.wrapping_neg() & wrap & 63)) & ones
                });
            }
            Self::Eq => map(out, rows, |a, b, _| u64::from(a == b)),
            Self::Ne => map(out, rows, |a, b, _| u64::from(a != b)),
            Self::ULt => map(out, rows, |a, b, _| u64::from(a < b)),
            Self::ULe => map(out, rows, |a, b, _| u64::from(a <= b)),
            Self::SLt => map(out, rows, |a, b, _| u64::from(a ^ sign < b ^ sign)),
            Self::SLe => map(out, rows, |a, b, _| u64::from(a ^ sign <= b ^ sign)),
            Self::UMin => map(out, rows, |a, b, _| a.min(b)),
            Self::UMax => map(out, rows, |a, b, _| a.max(b)),
            Self::SMin => map(out, rows, |a, b, _| (a ^ sign).min(b ^ sign) ^ sign),
            Self::SMax => map(out, rows, |a, b, _| (a ^ sign).max(b ^ sign) ^ sign),
            Self::UMulHigh => map(out, rows, |a, b, _| {
                ((u128::from(a) * u128::from(b)) >> bits) as u64
            }),
            Self::SMulHigh => map(out, rows, |a, b, _| {
                ((wide(a) * wide(b)) >> bits) as u64 & ones
            }),
            Self::UMadSat => {
                map(out, rows, |a, b, c| {
                    (u128::from(a) * u128::from(b) + u128::from(c)).min(ones.into()) as u64
                });
            }
            Self::SMadSat => map(out, rows, |a, b, c| {
                (wide(a) * wide(b) + wide(c)).clamp(least, most) as u64 & ones
            }),
            Self::SAddOverflows => map(out, rows, |a, b, _| {
                u64::from(!(a ^ b) & (a ^ a.wrapping_add(b)) & sign != 0)
            }),
            Self::SSubOverflows => map(out, rows, |a, b, _| {
                u64::from((a ^ b) & (a ^ a.wrapping_sub(b)) & sign != 0)
            }),
            Self::SMulOverflows => map(out, rows, |a, b, _| {
                u64::from(!(least..=most).contains(&(wide(a) * wide(b))))
            }),
            Self::LeadingZeros => map(out, rows, |a, _, _| {
                u64::from((a & ones).leading_zeros() - (64 - bits))
            }),
            Self::TrailingZeros => {
                map(out, rows, |a, _, _| u64::from(a.trailing_zeros().min(bits)))
            }
            Self::CountOnes => map(out, rows, |a, _, _| u64::from(a.count_ones())),
            Self::Reverse => map(out, rows, |a, _, _| a.reverse_bits() >> (64 - bits)),
            Self::Truncate(to) => map(out, rows, |a, _, _| a & all_ones(to)),
            Self::SignExtend(to) => map(out, rows, |a, _, _| s(a) as u64 & all_ones(to)),
            Self::Select => map(out, rows, |a, b, c| if a != 0 { b } else { c }),
            Self::Offset {
                scale,
                index_bits: 64,
            } if scale.is_power_of_two() => {
                map(out, rows, |a, b, _| {
                    a.wrapping_add(b << scale.trailing_zeros()) & ones
                });
            }
            Self::Offset { scale, index_bits } => {
                map(out, rows, |a, b, _| {
                    a.wrapping_add((signed(b, index_bits) as u64).wrapping_mul(scale)) & ones
                });
            }
        }
    }
}
