//! Shrinking a case's inputs: shorter buffers, and simpler values in them and in the arguments.

use std::collections::HashSet;
use std::sync::Arc;

use super::images;
use super::search::Search;
use super::trees::{NumberTree, RangeTree};
use crate::case::{Arg, Case, Contents, Expression, Scalar};
use crate::element::ElementType;

/// A longer buffer keeps its recipe, which tells a reader more than a list of that many values.
const MAX_LISTED_ELEMENTS: usize = 1024;
/// If more values than this all matter, making each one smaller costs much and clarifies little.
const MAX_SIMPLIFIED_VALUES: usize = 16;

pub fn shrink(search: &mut Search) {
    // Arguments come first, because a length among them keeps its buffer from getting shorter.
    search.start_pass("simplify-arguments");
    let number_count = argument_numbers(&mut search.best().clone()).len();
    for index in 0..number_count {
        simplify_argument(search, index);
    }

    images::shrink(search);

    search.start_pass("remove-pointers");
    for index in 0..search.best().buffers.len() {
        remove_pointers(search, index);
    }

    search.start_pass("shorten-buffers");
    for index in 0..search.best().buffers.len() {
        if !search.best().is_image(index) {
            shorten_buffer(search, index);
        }
    }

    search.start_pass("simplify-buffers");
    for index in 0..search.best().buffers.len() {
        simplify_buffer(search, index);
    }
}

/// A scalar argument, or one lane of a vector argument.
struct ArgumentNumber<'a> {
    ty: ElementType,
    value: &'a mut Scalar,
}

fn argument_numbers(case: &mut Case) -> Vec<ArgumentNumber<'_>> {
    let mut numbers = Vec::new();
    for arg in case.leaf_args_mut() {
        if let Arg::Numbers { ty, lanes } = arg {
            for value in lanes {
                numbers.push(ArgumentNumber { ty: *ty, value });
            }
        }
    }
    numbers
}

/// Simplifies the number at this index among the [`argument_numbers`].
fn simplify_argument(search: &mut Search, index: usize) {
    let best = search.best();
    let mut copy = best.clone();
    let ArgumentNumber { ty, value } = argument_numbers(&mut copy).swap_remove(index);
    let Ok(bits) = value.bits(ty, &best.launch, &best.args.span) else {
        return;
    };
    simplify_value(search, ty, bits, |case, bits| {
        *argument_numbers(case)[index].value = Scalar::Bits(bits);
    });
}

/// Removes as many of a buffer's addresses as the bug allows. Their bytes then have its contents.
fn remove_pointers(search: &mut Search, index: usize) {
    let pointers = search.best().buffers[index].pointers.clone();
    search.descend(RangeTree::new(pointers.len()), |search, range| {
        let removed: HashSet<u64> = pointers[range].iter().map(|pointer| pointer.at).collect();
        search.offer_change(|case| {
            let own = &mut case.buffers[index].pointers;
            own.retain(|pointer| !removed.contains(&pointer.at));
        })
    });
}

fn shorten_buffer(search: &mut Search, index: usize) {
    let Ok(len) = search.best().buffers[index].len(&search.best().launch) else {
        return;
    };
    let len = len as u64;
    search.descend(NumberTree::new(1, len), |search, shorter| {
        shorter < len
            && search.offer_change(|case| {
                case.buffers[index].len.value = Expression::Literal(shorter.into());
            })
    });
}

/// Fills a buffer with one value if it can. Otherwise clears as much of it as it can, and
/// simplifies the values that are left.
fn simplify_buffer(search: &mut Search, index: usize) {
    let buffer = &search.best().buffers[index];
    let ty = buffer.ty;
    let fill = |case: &mut Case, bits| case.buffers[index].contents = Contents::Fill(bits);
    if let Contents::Fill(bits) = buffer.contents {
        simplify_value(search, ty, bits, fill);
        return;
    }

    let Ok(bytes) = buffer.initial_bytes(&search.best().launch) else {
        return;
    };
    let one = if ty.is_float() { ty.round(1.0) } else { 1 };
    for bits in [0, one, ty.get(&bytes, 0)] {
        if search.offer_change(|case| fill(case, bits)) {
            return;
        }
    }

    let len = bytes.len() / ty.size();
    if len > MAX_LISTED_ELEMENTS {
        return;
    }
    let values = (0..len).map(|element| ty.get(&bytes, element)).collect();
    let values = clear_ranges(search, index, values);

    let nonzero: Vec<usize> = (0..len).filter(|&element| values[element] != 0).collect();
    if nonzero.len() > MAX_SIMPLIFIED_VALUES {
        return;
    }
    for element in nonzero {
        simplify_value(search, ty, values[element], |case, bits| {
            if let Contents::Data(data) = &mut case.buffers[index].contents {
                let target = &mut Arc::make_mut(data)[element * ty.size()..][..ty.size()];
                target.copy_from_slice(&bits.to_le_bytes()[..ty.size()]);
            }
        });
    }
}

/// Sets as many of a buffer's `values` to 0 as the bug allows, and returns the result.
fn clear_ranges(search: &mut Search, index: usize, mut values: Vec<u64>) -> Vec<u64> {
    let ty = search.best().buffers[index].ty;
    search.descend(RangeTree::new(values.len()), |search, range| {
        let mut cleared = values.clone();
        cleared[range].fill(0);
        let is_accepted = cleared == values
            || search.offer_change(|case| {
                let bytes = ty.generate(cleared.len(), |element| cleared[element]);
                case.buffers[index].contents = Contents::Data(Arc::new(bytes));
            });
        if is_accepted {
            values = cleared;
        }
        is_accepted
    });
    values
}

/// Brings one value towards zero. `set` puts other bits in the value's place.
fn simplify_value(search: &mut Search, ty: ElementType, bits: u64, set: impl Fn(&mut Case, u64)) {
    let offer = |search: &mut Search, simpler| {
        simpler != bits && search.offer_change(|case| set(case, simpler))
    };

    if ty.is_float() {
        // These go from simple to less simple, so none after the present value is an improvement.
        for simpler in [0.0, 1.0, -1.0, ty.float(bits).trunc()] {
            let simpler = ty.round(simpler);
            if ty.same(simpler, bits) || offer(search, simpler) {
                break;
            }
        }
    } else {
        let value = ty.integer(bits);
        let magnitudes = NumberTree::new(0, value.unsigned_abs() as u64);
        search.descend(magnitudes, |search, magnitude| {
            offer(search, ty.wrap(value.signum() * i128::from(magnitude)))
        });
    }
}
