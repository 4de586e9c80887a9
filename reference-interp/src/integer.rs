//! Integer operations on rows of zero-extended lanes, and helpers for bits and bytes.

/// An integer operation on up to three operands, called `a`, `b` and `c`.
///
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
    /// Converts from the operation's width to this one.
    Truncate(u32),
    SignExtend(u32),
    /// `if a { b } else { c }`.
    Select,
    /// The address `a`, plus `scale` times the signed index `b`, which is `index_bits` wide.
    Offset {
        scale: u64,
        index_bits: u32,
    },
    /// A copy that marks where an address's bits become visible to the kernel.
    ToInteger,
    /// A copy that marks where an integer becomes a pointer.
    ToPointer,
}

/// A mask of the low `bits` bits, from 1 to 64.
pub(crate) fn all_ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Sign-extends the low `bits` bits.
#[inline(always)]
pub(crate) fn signed(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

/// Reads a little-endian scalar of up to 8 bytes.
#[inline(always)]
pub(crate) fn read_le(bytes: &[u8], offset: usize, size: usize) -> u64 {
    let mut word = [0; 8];
    word[..size].copy_from_slice(&bytes[offset..offset + size]);
    u64::from_le_bytes(word)
}

/// Writes a little-endian scalar of up to 8 bytes.
#[inline(always)]
pub(crate) fn write_le(bytes: &mut [u8], offset: usize, size: usize, value: u64) {
    bytes[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
}

/// Applies `f` lane by lane. Operands that `f` ignores cost nothing.
#[inline(always)]
pub(crate) fn map_lanes(out: &mut [u64], [a, b, c]: [&[u64]; 3], f: impl Fn(u64, u64, u64) -> u64) {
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

    /// Evaluates the operation for one lane.
    #[inline(never)]
    pub fn scalar(self, bits: u32, [a, b, c]: [u64; 3]) -> u64 {
        let mut out = [0];
        self.apply(bits, &mut out, [&[a], &[b], &[c]]);
        out[0]
    }

    /// Evaluates the operation for whole rows. Lanes that are not active hold anything, even bits
    /// beyond the width, so nothing here may panic.
    #[inline(always)]
    pub fn apply(self, bits: u32, out: &mut [u64], rows: [&[u64]; 3]) {
        let ones = all_ones(bits);
        let sign = 1 << (bits - 1);
        let extend = |value| signed(value, bits);
        match self {
            Self::Reinterpret | Self::ToInteger | Self::ToPointer => {
                map_lanes(out, rows, |a, _, _| a)
            }
            Self::Add => map_lanes(out, rows, |a, b, _| a.wrapping_add(b) & ones),
            Self::Sub => map_lanes(out, rows, |a, b, _| a.wrapping_sub(b) & ones),
            Self::Mul if bits <= 32 => map_lanes(out, rows, |a, b, _| {
                (u64::from(a as u32) * u64::from(b as u32)) & ones
            }),
            Self::Mul => map_lanes(out, rows, |a, b, _| a.wrapping_mul(b)),
            Self::And => map_lanes(out, rows, |a, b, _| a & b),
            Self::Or => map_lanes(out, rows, |a, b, _| a | b),
            Self::Xor => map_lanes(out, rows, |a, b, _| a ^ b),
            Self::Shl => map_lanes(out, rows, |a, b, _| (a << (b & 63)) & ones),
            Self::Shr => map_lanes(out, rows, |a, b, _| a >> (b & 63)),
            Self::Sar => map_lanes(out, rows, |a, b, _| (extend(a) >> (b & 63)) as u64 & ones),
            Self::Rotate => {
                let wrap = u64::from(bits - 1);
                map_lanes(out, rows, |a, b, _| {
                    let left = a << (b & wrap & 63);
                    let right = a >> (b.wrapping_neg() & wrap & 63);
                    (left | right) & ones
                });
            }
            Self::Eq => map_lanes(out, rows, |a, b, _| u64::from(a == b)),
            Self::Ne => map_lanes(out, rows, |a, b, _| u64::from(a != b)),
            Self::ULt => map_lanes(out, rows, |a, b, _| u64::from(a < b)),
            Self::ULe => map_lanes(out, rows, |a, b, _| u64::from(a <= b)),
            // Flipping the sign bit maps the signed order onto the unsigned one.
            Self::SLt => map_lanes(out, rows, |a, b, _| u64::from((a ^ sign) < (b ^ sign))),
            Self::SLe => map_lanes(out, rows, |a, b, _| u64::from((a ^ sign) <= (b ^ sign))),
            Self::UMin => map_lanes(out, rows, |a, b, _| a.min(b)),
            Self::UMax => map_lanes(out, rows, |a, b, _| a.max(b)),
            Self::SMin => map_lanes(out, rows, |a, b, _| (a ^ sign).min(b ^ sign) ^ sign),
            Self::SMax => map_lanes(out, rows, |a, b, _| (a ^ sign).max(b ^ sign) ^ sign),
            Self::SAddOverflows => map_lanes(out, rows, |a, b, _| {
                u64::from(!(a ^ b) & (a ^ a.wrapping_add(b)) & sign != 0)
            }),
            Self::SSubOverflows => map_lanes(out, rows, |a, b, _| {
                u64::from((a ^ b) & (a ^ a.wrapping_sub(b)) & sign != 0)
            }),
            Self::Truncate(to) => map_lanes(out, rows, |a, _, _| a & all_ones(to)),
            Self::SignExtend(to) => map_lanes(out, rows, |a, _, _| extend(a) as u64 & all_ones(to)),
            Self::Select => map_lanes(out, rows, |a, b, c| if a != 0 { b } else { c }),
            Self::Offset {
                scale,
                index_bits: 64,
            } if scale.is_power_of_two() => {
                map_lanes(out, rows, |a, b, _| {
                    a.wrapping_add(b << scale.trailing_zeros()) & ones
                });
            }
            Self::Offset { scale, index_bits } => {
                map_lanes(out, rows, |a, b, _| {
                    a.wrapping_add((signed(b, index_bits) as u64).wrapping_mul(scale)) & ones
                });
            }
            Self::SMulOverflows if bits <= 32 => map_lanes(out, rows, |a, b, _| {
                let product = i64::from(extend(a) as i32) * i64::from(extend(b) as i32);
                u64::from(extend(product as u64) != product)
            }),
            Self::UDiv | Self::SDiv if are_small(bits, rows) => {
                map_lanes(out, rows, |a, b, _| from_float(small_quotient(a, b)));
            }
            Self::URem | Self::SRem if are_small(bits, rows) => map_lanes(out, rows, |a, b, _| {
                let rest = to_float(a) - small_quotient(a, b) * to_float(b);
                if b == 0 { 0 } else { from_float(rest) }
            }),
            Self::UDiv
            | Self::URem
            | Self::SDiv
            | Self::SRem
            | Self::UMulHigh
            | Self::SMulHigh
            | Self::SMulOverflows
            | Self::UMadSat
            | Self::SMadSat
            | Self::LeadingZeros
            | Self::TrailingZeros
            | Self::CountOnes
            | Self::Reverse => self.apply_unvectorised(bits, out, rows),
        }
    }

    /// The part of [`apply`](Self::apply) that vector instructions do not speed up, and that is
    /// therefore compiled only once.
    #[inline(never)]
    fn apply_unvectorised(self, bits: u32, out: &mut [u64], rows: [&[u64]; 3]) {
        let ones = all_ones(bits);
        let extend = |value| signed(value, bits);
        let wide = |value| i128::from(extend(value));
        let (least, most) = signed_limits(bits);
        match self {
            Self::UDiv => map_lanes(out, rows, |a, b, _| a.checked_div(b).unwrap_or(0)),
            Self::URem => map_lanes(out, rows, |a, b, _| a.checked_rem(b).unwrap_or(0)),
            Self::SDiv => map_lanes(out, rows, |a, b, _| {
                extend(a).checked_div(extend(b)).unwrap_or(0) as u64 & ones
            }),
            Self::SRem => map_lanes(out, rows, |a, b, _| {
                extend(a).checked_rem(extend(b)).unwrap_or(0) as u64 & ones
            }),
            Self::UMulHigh => map_lanes(out, rows, |a, b, _| {
                ((u128::from(a) * u128::from(b)) >> bits) as u64
            }),
            Self::SMulHigh => map_lanes(out, rows, |a, b, _| {
                ((wide(a) * wide(b)) >> bits) as u64 & ones
            }),
            Self::SMulOverflows => map_lanes(out, rows, |a, b, _| {
                u64::from(!(least..=most).contains(&(wide(a) * wide(b))))
            }),
            _ => map_lanes(out, rows, |a, b, c| self.evaluate_rare(bits, a, b, c)),
        }
    }

    /// The operations that are too rare to be worth a loop of their own.
    #[inline(never)]
    fn evaluate_rare(self, bits: u32, a: u64, b: u64, c: u64) -> u64 {
        let ones = all_ones(bits);
        match self {
            Self::UMadSat => {
                (u128::from(a) * u128::from(b) + u128::from(c)).min(ones.into()) as u64
            }
            Self::SMadSat => {
                let wide = |value| i128::from(signed(value, bits));
                let (least, most) = signed_limits(bits);
                (wide(a) * wide(b) + wide(c)).clamp(least, most) as u64 & ones
            }
            Self::LeadingZeros => u64::from((a & ones).leading_zeros() - (64 - bits)),
            Self::TrailingZeros => u64::from(a.trailing_zeros().min(bits)),
            Self::CountOnes => u64::from(a.count_ones()),
            Self::Reverse => a.reverse_bits() >> (64 - bits),
            _ => unreachable!("{self:?} has a loop of its own"),
        }
    }
}

/// An `f64` from this on has the integers below it in its low bits.
const INTEGER_BASE: f64 = (1_u64 << 52) as f64;

/// Whether the first two operands have no sign, and can be divided exactly as floats. Unlike a
/// division of integers, that has vector instructions.
#[inline(always)]
fn are_small(bits: u32, [a, b, _]: [&[u64]; 3]) -> bool {
    let mut any_bits = 0;
    for (a, b) in a.iter().zip(b) {
        any_bits |= a | b;
    }
    any_bits >> (bits - 1).min(52) == 0
}

#[inline(always)]
fn to_float(small: u64) -> f64 {
    f64::from_bits(small | INTEGER_BASE.to_bits()) - INTEGER_BASE
}

#[inline(always)]
fn from_float(small: f64) -> u64 {
    (small + INTEGER_BASE).to_bits() ^ INTEGER_BASE.to_bits()
}

#[inline(always)]
fn small_quotient(a: u64, b: u64) -> f64 {
    let quotient = (to_float(a) / to_float(b)).floor();
    if b == 0 { 0.0 } else { quotient }
}

/// The least and the greatest signed integer of this width.
#[inline(always)]
fn signed_limits(bits: u32) -> (i128, i128) {
    let sign = 1 << (bits - 1);
    (signed(sign, bits).into(), signed(sign - 1, bits).into())
}
