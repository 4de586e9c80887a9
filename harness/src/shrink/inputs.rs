//! Shorter buffers, and simpler values in them and in the arguments.

use std::sync::Arc;

use super::search::Search;
use super::trees::{Smaller, Stretches};
use crate::case::{Arg, Case, Contents, Expression, Scalar};
use crate::element::ElementType;

/// A longer buffer keeps its recipe, which says more to a reader than a list of that many values.
const MAX_LISTED_ELEMENTS: usize = 1024;
/// Where more values than this all matter, making each one smaller costs much and clarifies little.
const MAX_SIMPLIFIED_VALUES: usize = 16;

pub fn shrink(search: &mut Search) {
    // Arguments come first, since a length among them holds its buffer long.
    for lane in 0..lanes(&mut search.best().clone()).len() {
        shrink_argument(search, lane);
    }
    for buffer in 0..search.best().buffers.len() {
        shrink_length(search, buffer);
    }
    for buffer in 0..search.best().buffers.len() {
        shrink_contents(search, buffer);
    }
}

/// Every number among the arguments.
fn lanes(case: &mut Case) -> Vec<(ElementType, &mut Scalar)> {
    let numbers = case
        .leaf_args_mut()
        .into_iter()
        .filter_map(|arg| match arg {
            Arg::Numbers { ty, lanes } => Some(lanes.iter_mut().map(|lane| (*ty, lane))),
            _ => None,
        });
    numbers.flatten().collect()
}

fn shrink_argument(search: &mut Search, lane: usize) {
    let mut case = search.best().clone();
    let (ty, scalar) = lanes(&mut case).swap_remove(lane);
    let Ok(bits) = scalar.bits(ty, &search.best().launch, &search.best().args.span) else {
        return;
    };
    simplify(search, ty, bits, |case, bits| {
        *lanes(case).swap_remove(lane).1 = Scalar::Bits(bits)
    });
}

fn shrink_length(search: &mut Search, buffer: usize) {
    let Ok(len) = search.best().buffers[buffer].len(&search.best().launch) else {
        return;
    };
    search.descend(Smaller::new(1, len as u64), |search, shorter| {
        shorter < len as u64
            && search.offer_with(|case| {
                case.buffers[buffer].len.value = Expression::Literal(shorter.into())
            })
    });
}

fn shrink_contents(search: &mut Search, index: usize) {
    let buffer = &search.best().buffers[index];
    let ty = buffer.ty;
    let set = |case: &mut Case, contents| case.buffers[index].contents = contents;
    if let Contents::Fill(bits) = buffer.contents {
        return simplify(search, ty, bits, |case, bits| {
            set(case, Contents::Fill(bits))
        });
    }

    let Ok(bytes) = buffer.initial_bytes(&search.best().launch) else {
        return;
    };
    let (len, one) = (
        bytes.len() / ty.size(),
        if ty.is_float() { ty.round(1.0) } else { 1 },
    );
    let is_uniform = [0, one, ty.get(&bytes, 0)]
        .into_iter()
        .any(|bits| search.offer_with(|case| set(case, Contents::Fill(bits))));
    if is_uniform || len > MAX_LISTED_ELEMENTS {
        return;
    }

    let listed = |values: &[u64]| Contents::Data(Arc::new(ty.generate(len, |index| values[index])));
    let mut values: Vec<u64> = (0..len).map(|index| ty.get(&bytes, index)).collect();
    search.descend(Stretches::new(len), |search, stretch| {
        let mut cleared = values.clone();
        cleared[stretch].fill(0);
        let is_kept = cleared == values || search.offer_with(|case| set(case, listed(&cleared)));
        if is_kept {
            values = cleared;
        }
        is_kept
    });

    let needed: Vec<usize> = (0..len).filter(|&at| values[at] != 0).collect();
    for &at in needed
        .iter()
        .filter(|_| needed.len() <= MAX_SIMPLIFIED_VALUES)
    {
        simplify(search, ty, values[at], |case, bits| {
            if let Contents::Data(data) = &mut case.buffers[index].contents {
                Arc::make_mut(data)[at * ty.size()..][..ty.size()]
                    .copy_from_slice(&bits.to_le_bytes()[..ty.size()]);
            }
        });
    }
}

/// Brings one value towards zero. `set` puts a value in its place.
fn simplify(search: &mut Search, ty: ElementType, bits: u64, set: impl Fn(&mut Case, u64)) {
    let offer = |search: &mut Search, simpler| {
        simpler != bits && search.offer_with(|case| set(case, simpler))
    };
    if ty.is_float() {
        let value = ty.float(bits);
        let simpler = [0.0, 1.0, -1.0, value.trunc()].map(|value| ty.round(value));
        simpler
            .into_iter()
            .take_while(|&simpler| !ty.same(simpler, bits))
            .any(|simpler| offer(search, simpler));
    } else {
        let value = ty.integer(bits);
        search.descend(
            Smaller::new(0, value.unsigned_abs() as u64),
            |search, magnitude| offer(search, ty.wrap(value.signum() * i128::from(magnitude))),
        );
    }
}
