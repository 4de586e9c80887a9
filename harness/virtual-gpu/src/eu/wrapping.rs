//! The commonest instructions, which need only the low bits of their results.

use std::ops::{BitAnd, BitOr, Not};

use super::lane::Lane;
use super::registers::Registers;
use crate::isa::{Alu, IntegerOp, Operation, Source};

/// Runs an instruction whose [`Path`](crate::isa::Path) says that lanes of type `L` may wrap.
pub fn execute<L: Lane, const N: usize>(registers: &mut Registers, alu: &Alu, enabled: u32) {
    if let Some(location) = &alu.destination.location {
        let bits = evaluate::<L, N>(registers, alu);
        registers.write(location, alu.destination.ty, enabled, &bits);
    }
}

#[inline(always)]
fn evaluate<L: Lane, const N: usize>(registers: &Registers, alu: &Alu) -> [L; N] {
    let mut a = read_extended::<L, N>(&alu.sources[0], registers);
    let Operation::Integer(op) = alu.operation else {
        return a;
    };
    let b = read_extended::<L, N>(&alu.sources[1], registers);

    macro_rules! each_channel {
        ($op:path) => {
            for i in 0..N {
                a[i] = $op(a[i], b[i]);
            }
        };
    }
    match op {
        IntegerOp::Add => each_channel!(L::add),
        IntegerOp::Multiply => each_channel!(L::multiply),
        IntegerOp::And => each_channel!(L::bitand),
        IntegerOp::Or => each_channel!(L::bitor),
        IntegerOp::Xor => each_channel!(L::bitxor),
        IntegerOp::ShiftLeft => each_channel!(L::shift_left),
        IntegerOp::ShiftRight => each_channel!(L::shift_right),
        IntegerOp::ShiftRightArithmetic => each_channel!(L::shift_right_arithmetic),
        _ => {
            let c = read_extended::<L, N>(&alu.sources[2], registers);
            for i in 0..N {
                a[i] = apply_ternary(op, a[i], b[i], c[i]);
            }
        }
    }
    a
}

#[inline(always)]
fn apply_ternary<L: Lane>(op: IntegerOp, a: L, b: L, c: L) -> L {
    match op {
        IntegerOp::AddThree => a.add(b).add(c),
        IntegerOp::MultiplyAdd => a.add(b.multiply(c)),
        IntegerOp::BooleanFunction(table) => boolean_function(table, a, b, c),
        _ => unreachable!("decoding gives no other operation this path"),
    }
}

/// Reads a source, and extends it to the lane's width as its type says.
#[inline(always)]
fn read_extended<L: Lane, const N: usize>(source: &Source, registers: &Registers) -> [L; N] {
    let mut bits = registers.read::<L, N>(source);
    if source.ty.is_signed() && source.ty.bytes() < L::BYTES {
        for bits in &mut bits {
            *bits = bits.sign_extend(source.ty);
        }
    }
    bits
}

/// Each bit of the result is bit `a + 2 * b + 4 * c` of `table`.
#[inline(always)]
pub fn boolean_function<T>(table: u8, a: T, b: T, c: T) -> T
where
    T: Copy + Default + Not<Output = T> + BitAnd<Output = T> + BitOr<Output = T>,
{
    let zeros = T::default();
    let entry = |index: u8| {
        if (table >> index) & 1 == 1 {
            !zeros
        } else {
            zeros
        }
    };
    let choose = |selector: T, if_clear: T, if_set: T| (!selector & if_clear) | (selector & if_set);
    let by_a = |first| choose(a, entry(first), entry(first + 1));
    let by_b = |first| choose(b, by_a(first), by_a(first + 2));
    choose(c, by_b(0), by_b(4))
}
