//! Which work-item each lane of a batch is. Work-items are numbered group by group, x fastest.

use std::ops::Range;

use crate::launch::{Launch, WorkItem};
use crate::program::{BuiltIn, Scope};

#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    pub launch: Launch,
    pub group_size: usize,
    pub sub_group_size: usize,
    /// The groups of the current batch.
    pub groups: Range<u64>,
}

fn coordinates(number: u64, extent: [u32; 3]) -> [u32; 3] {
    let [x, y] = [extent[0], extent[1]].map(u64::from);
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

impl Launch {
    pub(crate) fn item(&self, number: u64) -> WorkItem {
        let size = self.items_per_group();
        let (group, local) = (
            coordinates(number / size, self.groups),
            coordinates(number % size, self.group_size),
        );
        let global = [0, 1, 2].map(|axis| {
            self.offset[axis].wrapping_add(
                u64::from(group[axis]) * u64::from(self.group_size[axis]) + u64::from(local[axis]),
            )
        });
        WorkItem {
            global,
            group,
            local,
            dimensions: self.dimensions,
        }
    }

    /// The number of the work-item with this global id.
    pub(crate) fn number(&self, global: [u64; 3]) -> Option<u64> {
        let (mut group, mut local) = (0, 0);
        for axis in (0..3).rev() {
            let (size, groups) = (
                u64::from(self.group_size[axis]),
                u64::from(self.groups[axis]),
            );
            let position = global[axis]
                .checked_sub(self.offset[axis])
                .filter(|position| position / size < groups)?;
            (group, local) = (
                group * groups + position / size,
                local * size + position % size,
            );
        }
        Some(group * self.items_per_group() + local)
    }
}

impl Geometry {
    pub fn lanes(&self) -> usize {
        (self.groups.end - self.groups.start) as usize * self.group_size
    }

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
        let (this, end) = (self.clone(), span.end);
        std::iter::successors(Some(self.peers(span.start, scope)), move |last| {
            (last.end < end).then(|| this.peers(last.end, scope))
        })
    }

    /// A built-in is the sum of two parts. This one depends on the group alone.
    pub fn group_part(&self, built_in: BuiltIn, group: u64) -> u64 {
        let Launch {
            groups,
            group_size,
            offset,
            dimensions,
        } = self.launch;
        let extent = |axis: usize| u64::from(groups[axis]) * u64::from(group_size[axis]);
        let first =
            |axis: usize| u64::from(coordinates(group, groups)[axis]) * u64::from(group_size[axis]);
        match built_in {
            BuiltIn::GlobalId(axis) => offset[axis].wrapping_add(first(axis)),
            BuiltIn::GroupId(axis) => coordinates(group, groups)[axis].into(),
            BuiltIn::GlobalLinearId => (first(2) * extent(1) + first(1)) * extent(0) + first(0),
            BuiltIn::GlobalSize(axis) => extent(axis),
            BuiltIn::GroupSize(axis) => group_size[axis].into(),
            BuiltIn::Groups(axis) => groups[axis].into(),
            BuiltIn::Offset(axis) => offset[axis],
            BuiltIn::Dimensions => dimensions.into(),
            BuiltIn::SubGroupMaxSize => self.sub_group_size as u64,
            BuiltIn::SubGroups => self.group_size.div_ceil(self.sub_group_size) as u64,
            BuiltIn::LocalId(_)
            | BuiltIn::LocalLinearId
            | BuiltIn::SubGroupSize
            | BuiltIn::SubGroupId
            | BuiltIn::SubGroupLocalId => 0,
        }
    }

    /// The part of a built-in that depends on the position within the group. Empty where it is 0 throughout.
    pub fn local_parts(&self, built_in: BuiltIn) -> Vec<u64> {
        let Launch {
            groups, group_size, ..
        } = self.launch;
        let extent = |axis: usize| u64::from(groups[axis]) * u64::from(group_size[axis]);
        let ids = |local: usize| coordinates(local as u64, group_size).map(u64::from);
        let each = |part: &dyn Fn(usize) -> u64| (0..self.group_size).map(part).collect();
        match built_in {
            BuiltIn::GlobalId(axis) | BuiltIn::LocalId(axis) if group_size[axis] > 1 => {
                each(&|local| ids(local)[axis])
            }
            BuiltIn::GlobalLinearId => each(&|local| {
                (ids(local)[2] * extent(1) + ids(local)[1]) * extent(0) + ids(local)[0]
            }),
            BuiltIn::LocalLinearId => each(&|local| local as u64),
            BuiltIn::SubGroupSize => each(&|local| self.peers(local, Scope::SubGroup).len() as u64),
            BuiltIn::SubGroupId => each(&|local| (local / self.sub_group_size) as u64),
            BuiltIn::SubGroupLocalId => each(&|local| (local % self.sub_group_size) as u64),
            _ => Vec::new(),
        }
    }
}
