//! Shrinking a case's launches: fewer of them, with fewer and smaller work-groups.

use std::sync::Arc;

use zediff_reference::Launch;

use super::search::Search;
use super::trees::NumberTree;
use crate::case::{Arg, Case, Contents, Expression, Quantity, Scalar};

/// The exhaustive search tries launches of up to this many work-items, the smallest first.
const MAX_SMALL_ITEMS: u64 = 256;
/// The exhaustive search tries at most this many launches.
const MAX_SMALL_LAUNCHES: usize = 300;
/// The exhaustive search tries at most this many groups along an axis. A bug may tell the first
/// group from later ones, but rarely the fifth from the fourth.
const MAX_SMALL_GROUPS: u32 = 4;

const AXES: usize = 3;

/// The six extents of a launch: the number of groups along x, y and z, and then a group's size.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Extents([u32; 2 * AXES]);

impl Extents {
    const ONE_WORK_ITEM: Self = Self([1; 2 * AXES]);

    fn of(launch: &Launch) -> Self {
        let [x, y, z] = launch.groups;
        let [size_x, size_y, size_z] = launch.group_size;
        Self([x, y, z, size_x, size_y, size_z])
    }

    /// Returns a copy in which the extent at this index is another.
    fn with(mut self, index: usize, extent: u32) -> Self {
        self.0[index] = extent;
        self
    }

    fn items(&self) -> u64 {
        self.0.iter().map(|&extent| u64::from(extent)).product()
    }

    fn apply_to(self, launch: &mut Launch) {
        let [x, y, z, group_size @ ..] = self.0;
        launch.groups = [x, y, z];
        launch.group_size = group_size;
    }
}

/// Shrinks the launches of a case that fails at run time.
pub fn shrink(search: &mut Search) {
    shrink_earlier_launches(search);
    let original = Extents::of(&search.best().launch);

    search.start_pass("clear-offset");
    search.offer_change(|case| case.launch.value.offset = [0; AXES]);

    move_wrong_data_to_front(search);
    bisect_extents(search, original);
    try_small_launches(search, original);
    isolate_wrong_work_item(search);
}

/// Shrinks the launches of a case that fails in the build, on which they have no bearing.
pub fn collapse(search: &mut Search) {
    shrink_earlier_launches(search);
    search.start_pass("collapse-launch");
    offer_extents(search, Extents::ONE_WORK_ITEM);
}

/// Removes each earlier launch, or else gives it as few groups as will do.
fn shrink_earlier_launches(search: &mut Search) {
    search.start_pass("shrink-earlier-launches");
    for index in (0..search.best().before.len()).rev() {
        let was_removed = search.offer_change(|case| {
            case.before.remove(index);
        });
        if was_removed {
            continue;
        }
        let groups = search.best().before[index].launch.groups[0];
        search.descend(NumberTree::new(1, groups.into()), |search, fewer| {
            search.offer_change(|case| case.before[index].launch.value.groups[0] = fewer as u32)
        });
    }
}

/// Rotates the buffers so that the data of the first wrong work-item comes first. Otherwise a bug
/// that depends on that data would need every work-item before it.
fn move_wrong_data_to_front(search: &mut Search) {
    search.start_pass("move-wrong-data-to-front");
    let Some(mismatch) = search.assessment().mismatches.first() else {
        return;
    };
    let wrong_buffer = mismatch.buffer;
    let first_wrong = mismatch.indices[0];
    let items = search.best().launch.items() as usize;
    let items_before = first_wrong as usize * items / mismatch.len;

    let mut candidate = search.best().clone();
    for buffer in &mut candidate.buffers {
        if !matches!(buffer.contents, Contents::Fill(_))
            && let Ok(bytes) = buffer.initial_bytes(&search.best().launch)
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
            .any(|mismatch| mismatch.buffer == wrong_buffer && mismatch.indices[0] < first_wrong)
    });
}

/// Makes each extent in turn as small as it can be while the others stay.
fn bisect_extents(search: &mut Search, original: Extents) {
    search.start_pass("bisect-extents");
    for (index, extent) in original.0.into_iter().enumerate() {
        search.descend(NumberTree::new(1, extent.into()), |search, smaller| {
            let extents = Extents::of(&search.best().launch).with(index, smaller as u32);
            offer_extents(search, extents)
        });
    }
}

/// Searches the small launches exhaustively. A bug may come and go as the launch grows, or show
/// with more groups of fewer work-items, and bisection finds neither.
fn try_small_launches(search: &mut Search, original: Extents) {
    search.start_pass("try-small-launches");
    let max_items = MAX_SMALL_ITEMS.min(search.best().launch.items() - 1);
    for extents in small_extents(original, max_items) {
        if offer_extents(search, extents) {
            break;
        }
    }
}

/// Lists the launches within `bounds` that have at most `max_items` work-items, smallest first.
fn small_extents(bounds: Extents, max_items: u64) -> Vec<Extents> {
    let mut found = vec![Extents::ONE_WORK_ITEM];
    for (index, mut bound) in bounds.0.into_iter().enumerate() {
        let counts_groups = index < AXES;
        if counts_groups {
            bound = bound.min(MAX_SMALL_GROUPS);
        }

        let mut grown = Vec::new();
        for extents in found {
            let larger = (1..=bound).map(|extent| extents.with(index, extent));
            grown.extend(larger.take_while(|extents| extents.items() <= max_items));
        }
        found = grown;
    }
    found.sort_by_key(Extents::items);
    found.truncate(MAX_SMALL_LAUNCHES);
    found
}

/// Runs the first wrong work-item alone, under its own global id and on the buffers as they are.
fn isolate_wrong_work_item(search: &mut Search) {
    search.start_pass("isolate-wrong-work-item");
    let launch = *search.best().launch;
    let wrong_item = search
        .oracle()
        .first_wrong_work_item(search.best(), search.assessment());
    if let Some(offset) = wrong_item
        && launch.items() > 1
    {
        search.offer_change(|case| {
            evaluate_expressions(case, &launch);
            case.launch.value = Launch {
                groups: [1; AXES],
                group_size: [1; AXES],
                offset,
                ..launch
            };
        });
    }
}

/// Replaces the expressions in a case by their values under `launch`, so that they stay as they are
/// when the launch changes.
fn evaluate_expressions(case: &mut Case, launch: &Launch) {
    let evaluate = |expression: &mut Expression| {
        if let Ok(value) = expression.evaluate(launch) {
            *expression = Expression::Literal(value);
        }
    };
    for buffer in &mut case.buffers {
        evaluate(&mut buffer.len.value);
        for pointer in &mut buffer.pointers {
            evaluate(&mut pointer.value.offset);
        }
    }
    for arg in case.leaf_args_mut() {
        match arg {
            Arg::Buffer { offset, .. } => evaluate(offset),
            Arg::Local { len, .. } => evaluate(len),
            Arg::Numbers { lanes, .. } => {
                for lane in lanes {
                    if let Scalar::Computed(expression) = lane {
                        evaluate(expression);
                    }
                }
            }
            Arg::Image(image) => image.size.iter_mut().for_each(evaluate),
            Arg::Null | Arg::Struct(_) | Arg::Packed(_) | Arg::Sampler(_) => {}
        }
    }
}

/// Offers another launch, and returns whether it was accepted.
///
/// Literals that match the present launch first shrink with it. In case they match only by chance,
/// a second candidate leaves them as they are.
fn offer_extents(search: &mut Search, extents: Extents) -> bool {
    if extents == Extents::of(&search.best().launch) {
        return false;
    }
    let is_accepted = search.offer_change(|case| {
        express_literals_by_launch(case);
        extents.apply_to(&mut case.launch.value);
    });
    is_accepted || search.offer_change(|case| extents.apply_to(&mut case.launch.value))
}

/// Rewrites as expressions the lengths and the integer arguments that match the present launch.
fn express_literals_by_launch(case: &mut Case) {
    let launch = *case.launch;

    let mut buffer_lengths = Vec::new();
    for index in 0..case.buffers.len() {
        // The length of an image's buffer follows only the image's size.
        if case.is_image(index) {
            continue;
        }
        let buffer = &mut case.buffers[index];
        if let Ok(len) = buffer.len.evaluate(&launch) {
            buffer_lengths.extend([len, len * buffer.ty.size() as i128]);
        }
        if let Expression::Literal(len) = buffer.len.value
            && let Some(expression) = as_length(len, &launch)
        {
            buffer.len.value = expression;
        }
    }

    // An argument is taken for a length only if it is a buffer's, in elements or in bytes, or if it
    // is a quantity of the launch.
    let is_length =
        |value| buffer_lengths.contains(&value) || as_quantity(value, &launch).is_some();
    for arg in case.leaf_args_mut() {
        match arg {
            Arg::Local { len, .. } => {
                if let Expression::Literal(value) = *len
                    && let Some(expression) = as_quantity(value, &launch)
                {
                    *len = expression;
                }
            }
            Arg::Numbers { ty, lanes } if !ty.is_float() => {
                for lane in lanes {
                    if let Scalar::Bits(bits) = *lane
                        && is_length(ty.integer(bits))
                        && let Some(expression) = as_length(ty.integer(bits), &launch)
                    {
                        *lane = Scalar::Computed(expression);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Expresses a value above 1 as a quantity of the launch, such as its group size, if one equals it.
fn as_quantity(value: i128, launch: &Launch) -> Option<Expression> {
    if value <= 1 {
        return None;
    }
    let quantity = Quantity::all().find(|quantity| quantity.of(launch) == value)?;
    Some(quantity.times(1))
}

/// Expresses a length as a quantity of the launch, or else as a multiple of its work-items.
fn as_length(value: i128, launch: &Launch) -> Option<Expression> {
    if let Some(expression) = as_quantity(value, launch) {
        return Some(expression);
    }
    let items = Quantity::ITEMS.of(launch);
    if items > 1 && value % items == 0 {
        Some(Quantity::ITEMS.times(value / items))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linear(groups: u32, group_size: u32) -> Extents {
        Extents([groups, 1, 1, group_size, 1, 1])
    }

    #[test]
    fn small_launches_go_from_the_smallest_up() {
        let expected = [(1, 1), (1, 2), (2, 1), (1, 3), (1, 4), (2, 2)]
            .map(|(groups, group_size)| linear(groups, group_size));
        assert_eq!(small_extents(linear(2, 9), 4), expected);
        assert!(small_extents(Extents::ONE_WORK_ITEM, 0).is_empty());
    }
}
