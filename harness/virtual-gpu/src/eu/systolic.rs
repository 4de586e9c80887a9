//! The systolic array, which runs `dpas`.
//!
//! The whole thread takes part, whatever its execution mask. Integers wrap. IGC's `DPAS.md` gives
//! the steps in which floats are added, but not how they are rounded, which is
//! [`InferredRule::MatrixRounding`].

use super::float::sum_to_odd;
use super::float_format::{Rounding, bits_of, value_of};
use super::inferred::InferredRule;
use super::registers::Registers;
use crate::isa::{Dpas, Matrix, Precision, Type};

/// The bits of a float that a TF32 keeps.
const TF32_MASK: u32 = !0x1FFF;

/// Returns an inferred rule that the result rests on, if there is one.
pub fn execute(registers: &mut Registers, dpas: &Dpas) -> Option<InferredRule> {
    let mut is_exact = true;
    let results = if dpas.d.precision.is_float() {
        let operands = Operands::read(registers, dpas, float_value);
        operands.each_result(|sum, row, column| {
            let sum = add_floats(sum, row, column, dpas.products_per_step, &mut is_exact);
            let ty = float_type(dpas.d.precision);
            let bits = bits_of(sum, ty, Rounding::NearestEven);
            is_exact &= value_of(bits, ty) == sum;
            bits as u32
        })
    } else {
        let operands = Operands::read(registers, dpas, integer_value);
        operands.each_result(|mut sum, row, column| {
            for (a, b) in row.iter().zip(column) {
                sum = sum.wrapping_add(a.wrapping_mul(*b));
            }
            sum as u32
        })
    };

    let size = dpas.d.precision.bits() / 8;
    let destination = registers.bytes_mut()[dpas.d.start..].chunks_exact_mut(size);
    for (element, bits) in destination.zip(results) {
        element.copy_from_slice(&bits.to_le_bytes()[..size]);
    }
    (!is_exact).then_some(InferredRule::MatrixRounding)
}

/// The values of the three sources.
struct Operands<T> {
    inner_size: usize,
    rows_of_a: Vec<T>,
    columns_of_b: Vec<T>,
    rows_of_c: Vec<T>,
}

impl<T: Copy + Default> Operands<T> {
    fn read(registers: &Registers, dpas: &Dpas, value: fn(u32, Precision) -> T) -> Self {
        let inner_size = dpas.inner_size();
        let element = |matrix: Matrix, index: usize| {
            let bits = matrix.precision.bits();
            let first_bit = index * bits;
            let dword = registers.dword(matrix.start + first_bit / 8);
            let field = (dword >> (first_bit % 8)) & (u32::MAX >> (32 - bits));
            value(field, matrix.precision)
        };

        let per_dword = 32 / dpas.b.precision.bits();
        let mut columns_of_b = Vec::with_capacity(dpas.columns * inner_size);
        for column in 0..dpas.columns {
            for row in 0..inner_size {
                let dword = row / per_dword * dpas.columns + column;
                columns_of_b.push(element(dpas.b, dword * per_dword + row % per_dword));
            }
        }

        let indices_of_a = 0..dpas.rows * inner_size;
        let indices_of_c = 0..dpas.rows * dpas.columns;
        let element_of_c = |index| dpas.c.map_or(T::default(), |c| element(c, index));
        Self {
            inner_size,
            rows_of_a: indices_of_a.map(|index| element(dpas.a, index)).collect(),
            columns_of_b,
            rows_of_c: indices_of_c.map(element_of_c).collect(),
        }
    }

    /// Calls `result` with each element of C, its row of A and its column of B.
    fn each_result(&self, mut result: impl FnMut(T, &[T], &[T]) -> u32) -> Vec<u32> {
        let mut results = Vec::with_capacity(self.rows_of_c.len());
        for row in self.rows_of_a.chunks(self.inner_size) {
            for column in self.columns_of_b.chunks(self.inner_size) {
                results.push(result(self.rows_of_c[results.len()], row, column));
            }
        }
        results
    }
}

/// Adds the products to `sum`, and rounds it to a float after each `step` of them. `is_exact` is
/// cleared if that changes it, or if it is not a normal float.
fn add_floats(mut sum: f64, row: &[f64], column: &[f64], step: usize, is_exact: &mut bool) -> f64 {
    for (row, column) in row.chunks(step).zip(column.chunks(step)) {
        let mut products = -0.0;
        for (a, b) in row.iter().zip(column) {
            products = sum_to_odd(products, a * b);
        }
        let unrounded = sum_to_odd(sum, products);
        let rounded = unrounded as f32;
        sum = rounded.into();
        *is_exact &= sum == unrounded && !rounded.is_subnormal();
    }
    sum
}

fn float_type(precision: Precision) -> Type {
    match precision {
        Precision::F16 => Type::F16,
        Precision::BF16 => Type::BF16,
        _ => Type::F32,
    }
}

fn float_value(bits: u32, precision: Precision) -> f64 {
    let bits = if precision == Precision::TF32 {
        bits & TF32_MASK
    } else {
        bits
    };
    value_of(bits.into(), float_type(precision))
}

fn integer_value(bits: u32, precision: Precision) -> i32 {
    match precision {
        Precision::Signed { bits: width } => (bits << (32 - width)) as i32 >> (32 - width),
        _ => bits as i32,
    }
}
