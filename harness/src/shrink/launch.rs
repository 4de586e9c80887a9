//! Fewer and smaller work-groups.

use std::sync::Arc;

use zediff_reference::Launch;

use super::search::Search;
use super::trees::Smaller;
use crate::case::{Arg, Case, Contents, Expression, Quantity, Scalar};

/// The sweep takes in launches up to this many work-items, the smallest first, and at most this many of them.
const SWEEP_ITEMS: u64 = 256;
const SWEEP_LAUNCHES: usize = 300;
/// Faults tell the first group from later ones, and rarely the fifth from the fourth.
const SWEEP_GROUPS: u32 = 4;

/// The six numbers of a launch: groups in x, y and z, then the size of a group.
type Shape = [u32; 6];

pub fn shrink(search: &mut Search) {
    shrink_earlier(search);
    let before = shape_of(&search.best().launch);
    search.offer_with(|case| case.launch.value.offset = [0; 3]);
    bring_fault_forward(search);
    for (side, &extent) in before.iter().enumerate() {
        search.descend(Smaller::new(1, extent.into()), |search, extent| {
            let mut shape = shape_of(&search.best().launch);
            shape[side] = extent as u32;
            offer_shape(search, shape)
        });
    }
    // A fault may come and go as the launch grows, and may trade groups for lanes, which bisection cannot see.
    let smaller = small_shapes(before, SWEEP_ITEMS.min(search.best().launch.items() - 1));
    smaller.into_iter().any(|shape| offer_shape(search, shape));
    isolate_culprit(search);
}

/// For a fault in a build, on which the launch has no bearing.
pub fn collapse(search: &mut Search) {
    shrink_earlier(search);
    offer_shape(search, [1; 6]);
}

/// Each earlier launch goes, or has as few groups as will do.
fn shrink_earlier(search: &mut Search) {
    for index in (0..search.best().before.len()).rev() {
        if !search.offer_with(|case| drop(case.before.remove(index))) {
            let groups = search.best().before[index].launch.groups[0];
            search.descend(Smaller::new(1, groups.into()), |search, fewer| {
                search.offer_with(|case| case.before[index].launch.value.groups[0] = fewer as u32)
            });
        }
    }
}

/// Runs the work-item that goes wrong alone, under its own global id and on the buffers as they are.
fn isolate_culprit(search: &mut Search) {
    let launch = *search.best().launch;
    let culprit = search
        .oracle()
        .first_wrong_work_item(search.best(), search.assessment());
    let Some(offset) = culprit.filter(|_| launch.items() > 1) else {
        return;
    };
    let freeze = |expression: &mut Expression| {
        *expression = expression
            .evaluate(&launch)
            .map_or(expression.clone(), Expression::Literal);
    };
    search.offer_with(|case| {
        case.buffers
            .iter_mut()
            .for_each(|buffer| freeze(&mut buffer.len.value));
        for arg in case.leaf_args_mut() {
            match arg {
                Arg::Buffer { offset: length, .. } | Arg::Local { len: length, .. } => {
                    freeze(length)
                }
                Arg::Numbers { lanes, .. } => lanes.iter_mut().for_each(|lane| {
                    if let Scalar::Computed(expression) = lane {
                        freeze(expression);
                    }
                }),
                Arg::Null | Arg::Struct(_) => {}
            }
        }
        case.launch.value = Launch {
            groups: [1; 3],
            group_size: [1; 3],
            offset,
            ..launch
        };
    });
}

fn shape_of(launch: &Launch) -> Shape {
    std::array::from_fn(|side| {
        if side < 3 {
            launch.groups[side]
        } else {
            launch.group_size[side - 3]
        }
    })
}

fn items(shape: &Shape) -> u64 {
    shape.iter().map(|&extent| u64::from(extent)).product()
}

/// The shapes within `bounds` that have at most `most_items` work-items.
fn small_shapes(bounds: Shape, most_items: u64) -> Vec<Shape> {
    let mut shapes = vec![[1; 6]];
    for (side, &bound) in bounds.iter().enumerate() {
        let bound = if side < 3 {
            bound.min(SWEEP_GROUPS)
        } else {
            bound
        };
        let grown = shapes.into_iter().flat_map(|shape: Shape| {
            let along = (1..=bound).map(move |extent| {
                std::array::from_fn(|at| if at == side { extent } else { shape[at] })
            });
            along.take_while(|shape| items(shape) <= most_items)
        });
        shapes = grown.collect();
    }
    shapes.sort_by_key(items);
    shapes.truncate(SWEEP_LAUNCHES);
    shapes
}

/// First with the literals that seem to follow the launch doing so, and then, in case that was chance, without.
fn offer_shape(search: &mut Search, shape: Shape) -> bool {
    let [x, y, z, group_size @ ..] = shape;
    let reshape = |case: &mut Case| {
        case.launch.value = Launch {
            groups: [x, y, z],
            group_size,
            ..*case.launch
        }
    };
    let with_literals_tied = |case: &mut Case| {
        tie_literals(case);
        reshape(case);
    };
    shape != shape_of(&search.best().launch)
        && (search.offer_with(with_literals_tied) || search.offer_with(reshape))
}

/// Rewrites as expressions the lengths and the integer arguments that match the present launch.
fn tie_literals(case: &mut Case) {
    let launch = *case.launch;
    let items = Quantity::ITEMS.of(&launch);
    let equal =
        |value: i128| Quantity::all().find(|quantity| value > 1 && quantity.of(&launch) == value);
    let tied_length = |value: i128| match equal(value) {
        Some(quantity) => Some(quantity.times(1)),
        None => (items > 1 && value % items == 0).then(|| Quantity::ITEMS.times(value / items)),
    };

    // An argument is taken for a length only if it is a buffer's, in elements or in bytes, or a side of the launch.
    let mut lengths = Vec::new();
    for buffer in &mut case.buffers {
        if let Ok(len) = buffer.len.evaluate(&launch) {
            lengths.extend([len, len * buffer.ty.size() as i128]);
        }
        tie(&mut buffer.len.value, tied_length);
    }
    for arg in case.leaf_args_mut() {
        match arg {
            Arg::Local { len, .. } => {
                tie(len, |value| equal(value).map(|quantity| quantity.times(1)))
            }
            Arg::Numbers { ty, lanes } if !ty.is_float() => {
                for lane in lanes {
                    if let Scalar::Bits(bits) = *lane
                        && let value = ty.integer(bits)
                        && (lengths.contains(&value) || equal(value).is_some())
                        && let Some(expression) = tied_length(value)
                    {
                        *lane = Scalar::Computed(expression);
                    }
                }
            }
            _ => {}
        }
    }
}

fn tie(length: &mut Expression, tied: impl FnOnce(i128) -> Option<Expression>) {
    if let Expression::Literal(value) = *length
        && let Some(expression) = tied(value)
    {
        *length = expression;
    }
}

/// A fault that lies in one work-item's data needs every item before it, unless that data moves to the front.
fn bring_fault_forward(search: &mut Search) {
    let (case, items) = (search.best(), search.best().launch.items() as usize);
    let Some(mismatch) = search.assessment().mismatches.first() else {
        return;
    };
    let (buffer, first_wrong) = (mismatch.buffer, mismatch.indices[0]);
    let items_before = first_wrong as usize * items / mismatch.len;
    let mut candidate = case.clone();
    for buffer in candidate
        .buffers
        .iter_mut()
        .filter(|buffer| !matches!(buffer.contents, Contents::Fill(_)))
    {
        if let Ok(bytes) = buffer.initial_bytes(&case.launch)
            && items_before > 0
            && bytes.len() % (items * buffer.ty.size()) == 0
        {
            let mut bytes = Arc::unwrap_or_clone(bytes);
            let bytes_per_item = bytes.len() / items;
            bytes.rotate_left(items_before * bytes_per_item);
            buffer.contents = Contents::Data(Arc::new(bytes));
        }
    }
    search.offer_if(candidate, |assessment| {
        assessment
            .mismatches
            .iter()
            .any(|mismatch| mismatch.buffer == buffer && mismatch.indices[0] < first_wrong)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sweep_goes_from_the_smallest_launch_up() {
        let shapes: Vec<_> = small_shapes([2, 1, 1, 9, 1, 1], 4)
            .iter()
            .map(|shape| (shape[0], shape[3]))
            .collect();
        assert_eq!(shapes, [(1, 1), (1, 2), (2, 1), (1, 3), (1, 4), (2, 2)]);
        assert_eq!(small_shapes([1; 6], 0), [] as [Shape; 0]);
    }
}
