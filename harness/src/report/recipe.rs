//! Turns a buffer's `iota` or `random` into a recipe, from which `repro.c` computes the elements.
//! A report then need not hold them.

use minijinja::{Value, context};

use crate::case::{Buffer, Contents, Random};
use crate::element::ElementType;

/// Returns what the template `recipes.c` needs to compute the buffer's elements, if it can. That is
/// the name of one of its `make_*` functions, and the arguments for it.
pub fn for_buffer(buffer: &Buffer) -> Option<Value> {
    let ty = buffer.ty;
    let (form, operands) = match buffer.contents {
        Contents::Iota { start, step } if ty.is_float() => {
            let start = double_literal(f64::from_bits(start))?;
            let step = double_literal(f64::from_bits(step))?;
            ("float_iota", vec![start, step])
        }
        Contents::Iota { start, step } => ("iota", vec![u64_literal(start), u64_literal(step)]),
        Contents::Random(Random { seed, min, max }) if ty.is_float() => {
            let min = double_literal(ty.float(min))?;
            let max = double_literal(ty.float(max))?;
            ("float_random", vec![u64_literal(seed), min, max])
        }
        Contents::Random(Random { seed, min, max }) => {
            let span = ty.wrap(i128::from(max) - i128::from(min));
            let operands = vec![u64_literal(seed), u64_literal(min), u64_literal(span)];
            ("random", operands)
        }
        Contents::Fill(_) | Contents::Data(_) => return None,
    };
    Some(context! { form, operands, fraction_bits => fraction_bits(ty) })
}

fn u64_literal(bits: u64) -> String {
    format!("{bits:#x}ull")
}

/// Returns `None` for an infinity or a NaN, since C has no literal for them.
fn double_literal(value: f64) -> Option<String> {
    if !value.is_finite() {
        return None;
    }
    Some(format!("{value:?}"))
}

/// Returns the width of a float's fraction, or `None` for an integer.
fn fraction_bits(ty: ElementType) -> Option<u32> {
    if !ty.is_float() {
        return None;
    }
    // An infinity has an exponent of all ones, above a fraction of all zeros.
    Some(ty.round(f64::INFINITY).trailing_zeros())
}
