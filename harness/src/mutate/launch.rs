//! Mutations of a case's launch.

use fastrand::Rng;

use super::choose;
use crate::case::Case;

/// Nearly every device takes a work-group of this size.
const MAX_GROUP_SIZE: u32 = 256;

/// Divides the work-items along one axis into groups of another size.
pub fn regroup(case: &mut Case, random: &mut Rng) -> Option<()> {
    let launch = &mut case.launch.value;
    let axis = random.u32(..launch.dimensions) as usize;
    let old_side = launch.group_size[axis];
    let items = launch.groups[axis].checked_mul(old_side)?;
    let other_sides = u32::try_from(launch.items_per_group()).ok()? / old_side;

    let sides = (1..=MAX_GROUP_SIZE / other_sides)
        .filter(|&side| side != old_side && items.is_multiple_of(side));
    let side = choose(random, &Vec::from_iter(sides))?;
    launch.group_size[axis] = side;
    launch.groups[axis] = items / side;
    Some(())
}

/// Leaves out the last groups along one axis.
pub fn drop_groups(case: &mut Case, random: &mut Rng) -> Option<()> {
    let launch = &mut case.launch.value;
    let axes = (0..launch.dimensions as usize).filter(|&axis| launch.groups[axis] > 1);
    let axis = choose(random, &Vec::from_iter(axes))?;
    launch.groups[axis] = random.u32(1..launch.groups[axis].min(8));
    Some(())
}
