//! A buffer's `iota` or `random` as C, so that a report need not hold the elements.

use minijinja::{Value, context};

use crate::case::{Buffer, Contents, Random};
use crate::element::ElementType;

/// What the template `recipes.c` needs to compute the buffer's elements, if they have a recipe.
pub fn of(buffer: &Buffer) -> Option<Value> {
    let ty = buffer.ty;
    let hex = |bits: u64| format!("{bits:#x}ull");
    let double = |value: f64| value.is_finite().then(|| format!("{value:?}"));
    let (form, operands) = match buffer.contents {
        Contents::Iota { start, step } if ty.is_float() => (
            "float_iota",
            vec![
                double(f64::from_bits(start))?,
                double(f64::from_bits(step))?,
            ],
        ),
        Contents::Iota { start, step } => ("iota", vec![hex(start), hex(step)]),
        Contents::Random(Random { seed, min, max }) if ty.is_float() => (
            "float_random",
            vec![hex(seed), double(ty.float(min))?, double(ty.float(max))?],
        ),
        Contents::Random(Random { seed, min, max }) => {
            let span = ty.wrap(i128::from(max) - i128::from(min));
            ("random", vec![hex(seed), hex(min), hex(span)])
        }
        Contents::Fill(_) | Contents::Data(_) => return None,
    };
    Some(context! { form, operands, fraction_bits => fraction_bits(ty) })
}

fn fraction_bits(ty: ElementType) -> Option<u32> {
    ty.is_float()
        .then(|| ty.round(f64::INFINITY).trailing_zeros())
}
