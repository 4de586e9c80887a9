//! Maps between lanes, work-item numbers and ids.
//!
//! Work-items are numbered group by group. Both the groups and the work-items within one are in the
//! order in which x varies fastest.

use std::iter;
use std::ops::Range;

use crate::launch::{Launch, WorkItem};
use crate::program::Scope;

#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    pub launch: Launch,
    /// The number of work-items in a group.
    pub group_size: usize,
    pub sub_group_size: usize,
    /// The groups of the current batch.
    pub groups: Range<u64>,
}

/// The position of the element with this number in a box of this size.
pub(super) fn coordinates(number: u64, size: [u32; 3]) -> [u32; 3] {
    let width = u64::from(size[0]);
    let height = u64::from(size[1]);
    let row = number / width;
    [
        (number % width) as u32,
        (row % height) as u32,
        (row / height) as u32,
    ]
}

impl Launch {
    /// The ids of the work-item with this number.
    pub(crate) fn item(&self, number: u64) -> WorkItem {
        let group = coordinates(number / self.items_per_group(), self.groups);
        let local = coordinates(number % self.items_per_group(), self.group_size);
        let global = |axis: usize| {
            let origin = u64::from(group[axis]) * u64::from(self.group_size[axis]);
            self.offset[axis].wrapping_add(origin + u64::from(local[axis]))
        };
        WorkItem {
            global: [global(0), global(1), global(2)],
            group,
            local,
            dimensions: self.dimensions,
        }
    }

    /// The number of the work-item with this global id, if the launch has it.
    pub(crate) fn item_number(&self, global: [u64; 3]) -> Option<u64> {
        let mut group = 0;
        let mut local = 0;
        for axis in (0..3).rev() {
            let group_size = u64::from(self.group_size[axis]);
            let groups = u64::from(self.groups[axis]);
            let position = global[axis].checked_sub(self.offset[axis])?;
            if position / group_size >= groups {
                return None;
            }
            group = group * groups + position / group_size;
            local = local * group_size + position % group_size;
        }
        Some(group * self.items_per_group() + local)
    }
}

impl Geometry {
    /// The number of lanes in the current batch.
    pub fn lane_count(&self) -> usize {
        (self.groups.end - self.groups.start) as usize * self.group_size
    }

    /// The number of the work-item in a lane.
    pub fn item(&self, lane: usize) -> u64 {
        self.groups.start * self.group_size as u64 + lane as u64
    }

    /// The lanes of the group or sub-group that `lane` is in.
    pub fn peers(&self, lane: usize, scope: Scope) -> Range<usize> {
        let local = lane % self.group_size;
        let group = lane - local..lane - local + self.group_size;
        match scope {
            Scope::SubGroup => {
                let start = lane - local % self.sub_group_size;
                start..group.end.min(start + self.sub_group_size)
            }
            _ => group,
        }
    }

    /// The lanes of each group or sub-group that reaches into `span`.
    pub fn partition(
        &self,
        span: Range<usize>,
        scope: Scope,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let geometry = self.clone();
        let first = self.peers(span.start, scope);
        iter::successors(Some(first), move |previous| {
            (previous.end < span.end).then(|| geometry.peers(previous.end, scope))
        })
    }
}
