//! The ways in which a runtime may have divided a launch into groups.

use zediff_reference::{Launch, Needs};

use crate::case::Recorded;

/// Each size costs a run of the reference.
const MAX_SIZES: usize = 64;

/// Lists the launches that the program may have made. The case's own comes first.
pub fn launches(given: &Launch, recorded: &Recorded, needs: &Needs) -> Vec<Launch> {
    if !recorded.has_open_group_size {
        return vec![*given];
    }
    if let Some(required) = needs.group_size {
        return vec![regrouped(given, required).unwrap_or(*given)];
    }
    let mut launches = vec![*given];
    if !needs.group_shape && !needs.sub_groups && needs.local_bytes == 0 {
        return launches;
    }

    let mut others = Vec::new();
    let largest = Launch::MAX_GROUP_SIZE as u32;
    let sides = |axis: usize, most: u32| {
        let items = u64::from(given.groups[axis]) * u64::from(given.group_size[axis]);
        (1..=most).filter(move |&side| items.is_multiple_of(side.into()))
    };
    for x in sides(0, largest) {
        for y in sides(1, largest / x) {
            for z in sides(2, largest / x / y) {
                others.extend(regrouped(given, [x, y, z]).filter(|other| other != given));
            }
        }
    }
    // Runtimes like groups that are long in x.
    others.reverse();
    others.truncate(MAX_SIZES - 1);
    launches.extend(others);
    launches
}

/// Divides the same work-items into groups of this size, if they fill them.
fn regrouped(launch: &Launch, group_size: [u32; 3]) -> Option<Launch> {
    let mut groups = [0; 3];
    for axis in 0..3 {
        let items = u64::from(launch.groups[axis]) * u64::from(launch.group_size[axis]);
        let side = u64::from(group_size[axis]);
        if items.checked_rem(side)? != 0 {
            return None;
        }
        groups[axis] = u32::try_from(items / side).ok()?;
    }
    Some(Launch {
        groups,
        group_size,
        ..*launch
    })
}
