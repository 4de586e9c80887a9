//! Integer arithmetic. Sources are widened by their own types, and the result is exact until it is
//! stored.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor};

use super::registers::Registers;
use crate::isa::{Alu, IntegerOp, Operation, Source, Type};

/// The values of elements of an integer type.
#[inline]
pub fn widen<const N: usize>(bits: &[u32; N], ty: Type) -> [i64; N] {
    let unused = 32 - ty.bits();
    if ty.is_signed() {
        from_fn(|channel| i64::from((bits[channel] << unused) as i32 >> unused))
    } else {
        from_fn(|channel| i64::from(bits[channel]))
    }
}

/// A short cut for the commonest instructions that are [plain](Alu::is_plain); `None` for the rest.
#[inline(always)]
pub fn plainly<const N: usize>(alu: &Alu, registers: &Registers) -> Option<[u32; N]> {
    #[inline(always)]
    fn extended<const N: usize>(source: &Source, registers: &Registers) -> [u32; N] {
        let (bits, unused) = (registers.read::<N>(source), 32 - source.ty.bits());
        if source.ty.is_signed() && unused > 0 {
            from_fn(|i| ((bits[i] << unused) as i32 >> unused) as u32)
        } else {
            bits
        }
    }
    macro_rules! each {
        ($op:expr) => {{
            let (a, b) = (
                extended::<N>(&alu.sources[0], registers),
                extended::<N>(&alu.sources[1], registers),
            );
            from_fn(|i| $op(a[i], b[i]))
        }};
    }
    Some(match alu.operation {
        Operation::Move => extended(&alu.sources[0], registers),
        Operation::Integer(IntegerOp::Add) => each!(u32::wrapping_add),
        Operation::Integer(IntegerOp::Multiply) => each!(u32::wrapping_mul),
        Operation::Integer(IntegerOp::And) => each!(u32::bitand),
        Operation::Integer(IntegerOp::Or) => each!(u32::bitor),
        Operation::Integer(IntegerOp::Xor) => each!(u32::bitxor),
        Operation::Integer(IntegerOp::ShiftLeft) => each!(u32::wrapping_shl),
        Operation::Integer(IntegerOp::ShiftRight) if alu.sources[0].ty.bytes() == 4 => {
            each!(u32::wrapping_shr)
        }
        _ => return None,
    })
}

/// The operation on each channel. `source` gives a source's values, and `accumulator` those of the
/// implicit operand. For `addc` and `subb`, bit 32 is the carry or the borrow; for `mach`, the
/// result is the whole product.
#[inline]
pub fn apply<const N: usize>(
    op: IntegerOp,
    alu: &Alu,
    mut source: impl FnMut(usize) -> [i64; N],
    accumulator: impl FnOnce() -> [i64; N],
) -> [i64; N] {
    let a = source(0);
    let b = if alu.sources.len() > 1 { source(1) } else { a };
    macro_rules! each {
        (|$x:ident| $result:expr) => {
            each!(|$x, _y| $result)
        };
        (|$x:ident, $y:ident| $result:expr) => {
            from_fn(|i| {
                let ($x, $y) = (a[i], b[i]);
                $result
            })
        };
        ($third:expr, |$x:ident, $y:ident, $z:ident| $result:expr) => {{
            let c = $third;
            from_fn(|i| {
                let ($x, $y, $z) = (a[i], b[i], c[i]);
                $result
            })
        }};
    }
    let dword = |x: i64| i64::from(x as u32);
    let first = alu.sources[0].ty;
    match op {
        IntegerOp::Add => each!(|x, y| x + y),
        IntegerOp::AddWithCarry => each!(|x, y| dword(x) + dword(y)),
        IntegerOp::SubtractWithBorrow => each!(|x, y| dword(x) - dword(y)),
        IntegerOp::Average => each!(|x, y| (x + y + 1) >> 1),
        IntegerOp::Multiply => each!(|x, y| x.wrapping_mul(y)),
        IntegerOp::MultiplyAdd => each!(source(2), |x, y, z| x.wrapping_add(y.wrapping_mul(z))),
        IntegerOp::MultiplyAccumulate => each!(accumulator(), |x, y, sum| sum
            .wrapping_add(x.wrapping_mul(y))),
        // The `mul` before it took the low word of the second source.
        IntegerOp::MultiplyAccumulateHigh => each!(accumulator(), |x, y, sum| sum
            .wrapping_add(x.wrapping_mul(y & !0xFFFF))),
        IntegerOp::DotProductAccumulate => {
            let byte = |x: i64, n: u32, of: usize| match alu.sources[of].ty.is_signed() {
                true => i64::from((x >> (8 * n)) as i8),
                false => i64::from((x >> (8 * n)) as u8),
            };
            each!(source(2), |sum, x, y| (0..4)
                .fold(sum, |sum, n| sum + byte(x, n, 1) * byte(y, n, 2)))
        }
        IntegerOp::SelectNotEqual => a,
        IntegerOp::Quotient => each!(|x, y| x.checked_div(y).unwrap_or(-1)),
        IntegerOp::Remainder => each!(|x, y| x.checked_rem(y).unwrap_or(-1)),
        IntegerOp::Minimum => each!(|x, y| x.min(y)),
        IntegerOp::Maximum => each!(|x, y| x.max(y)),
        IntegerOp::Not => each!(|x| !x),
        IntegerOp::And => each!(|x, y| x & y),
        IntegerOp::Or => each!(|x, y| x | y),
        IntegerOp::Xor => each!(|x, y| x ^ y),
        IntegerOp::ShiftLeft => each!(|x, y| x << (y & 31)),
        IntegerOp::ShiftRight => {
            // The instruction works in its widest source's type, and never in bytes.
            let width = i64::from(first.mask() | alu.sources[1].ty.mask() | 0xFFFF);
            each!(|x, y| (x & width) >> (y & 31))
        }
        IntegerOp::ShiftRightArithmetic => each!(|x, y| x >> (y & 31)),
        IntegerOp::RotateLeft => each!(|x, y| rotate_left(x, y, first)),
        IntegerOp::RotateRight => each!(|x, y| rotate_left(x, -y, first)),
        IntegerOp::LeadingZeros => each!(|x| (x as u32).leading_zeros().into()),
        IntegerOp::FirstBitHigh => {
            each!(|x| position((if x < 0 { !x } else { x } as u32).leading_zeros()))
        }
        IntegerOp::FirstBitLow => each!(|x| position((x as u32).trailing_zeros())),
        IntegerOp::CountBits => each!(|x| (x as u32).count_ones().into()),
        IntegerOp::ReverseBits => each!(|x| (x as u32).reverse_bits().into()),
        IntegerOp::BitFieldExtract => {
            each!(source(2), |width, offset, x| extract_field(
                x,
                offset & 31,
                width & 31,
                alu.destination.ty.is_signed()
            ))
        }
        IntegerOp::BitFieldMask => {
            each!(|width, offset| ((1 << (width & 31)) - 1) << (offset & 31))
        }
        IntegerOp::BitFieldInsert => {
            each!(source(2), |mask, new, old| new
                .unbounded_shl(mask.trailing_zeros())
                & mask
                | old & !mask)
        }
    }
}

/// A count of zeros, or -1 where the dword has nothing else.
fn position(zeros: u32) -> i64 {
    if zeros == u32::BITS { -1 } else { zeros.into() }
}

fn rotate_left(x: i64, count: i64, ty: Type) -> i64 {
    let (width, mask) = (i64::from(ty.bits()), i64::from(ty.mask()));
    let (x, count) = (x & mask, count & (width - 1));
    (x << count | x >> (width - count)) & mask
}

fn extract_field(x: i64, offset: i64, width: i64, signed: bool) -> i64 {
    match (width, signed) {
        (0, _) => 0,
        (_, true) => i64::from(x as i32) >> offset << (64 - width) >> (64 - width),
        (_, false) => i64::from(x as u32) >> offset & ((1 << width) - 1),
    }
}
