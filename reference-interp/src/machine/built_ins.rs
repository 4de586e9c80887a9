//! The values of the built-in variables.
//!
//! Each is the sum of two parts. The *group part* depends on the work-group alone. The *local part*
//! depends on the position within the group, so it is worked out once for a whole launch.

use super::Machine;
use super::geometry::{Geometry, coordinates};
use crate::program::{BuiltIn, Scope};

impl Machine<'_, '_> {
    /// Sets the built-ins' slots for the current batch.
    #[inline(always)]
    pub(super) fn set_built_ins(&mut self) {
        let geometry = &self.geometry;
        let built_ins = &self.task.program.built_ins;
        for (&(slot, built_in), local_parts) in built_ins.iter().zip(&self.local_parts) {
            let group_part = |group| geometry.group_part(built_in, group);
            let first = group_part(geometry.groups.start);
            let is_uniform = local_parts.is_empty()
                && geometry
                    .groups
                    .clone()
                    .all(|group| group_part(group) == first);
            if is_uniform {
                self.registers.set_uniform(slot, first);
                continue;
            }

            let mut values = self.registers.take_values(slot);
            let values_by_group = values.chunks_mut(geometry.group_size);
            for (values, group) in values_by_group.zip(geometry.groups.clone()) {
                let group_part = group_part(group);
                if local_parts.is_empty() {
                    values.fill(group_part);
                } else {
                    for (value, &local_part) in values.iter_mut().zip(local_parts) {
                        *value = group_part.wrapping_add(local_part);
                    }
                }
            }
            self.registers.put_values(slot, values);
        }
    }
}

impl Geometry {
    fn global_size(&self, axis: usize) -> u64 {
        u64::from(self.launch.groups[axis]) * u64::from(self.launch.group_size[axis])
    }

    /// The linear id of a position in the launch, which does not count the launch's offset.
    fn linear_id(&self, x: u64, y: u64, z: u64) -> u64 {
        (z * self.global_size(1) + y) * self.global_size(0) + x
    }

    #[inline(never)]
    fn group_part(&self, built_in: BuiltIn, group: u64) -> u64 {
        let launch = &self.launch;
        let group_id = |axis: usize| u64::from(coordinates(group, launch.groups)[axis]);
        let origin = |axis: usize| group_id(axis) * u64::from(launch.group_size[axis]);
        match built_in {
            BuiltIn::GlobalId(axis) => launch.offset[axis].wrapping_add(origin(axis)),
            BuiltIn::GroupId(axis) => group_id(axis),
            BuiltIn::GlobalLinearId => self.linear_id(origin(0), origin(1), origin(2)),
            BuiltIn::GlobalSize(axis) => self.global_size(axis),
            BuiltIn::GroupSize(axis) => launch.group_size[axis].into(),
            BuiltIn::Groups(axis) => launch.groups[axis].into(),
            BuiltIn::Offset(axis) => launch.offset[axis],
            BuiltIn::Dimensions => launch.dimensions.into(),
            BuiltIn::SubGroupMaxSize => self.sub_group_size as u64,
            BuiltIn::SubGroups => self.group_size.div_ceil(self.sub_group_size) as u64,
            BuiltIn::LocalId(_)
            | BuiltIn::LocalLinearId
            | BuiltIn::SubGroupSize
            | BuiltIn::SubGroupId
            | BuiltIn::SubGroupLocalId => 0,
        }
    }

    /// The local part for each work-item of a group. The result is empty where all are 0.
    pub(super) fn local_parts(&self, built_in: BuiltIn) -> Vec<u64> {
        let group_size = self.launch.group_size;
        let local_id = |local: usize| coordinates(local as u64, group_size);
        let tabulate = |part: &dyn Fn(usize) -> u64| (0..self.group_size).map(part).collect();
        match built_in {
            BuiltIn::GlobalId(axis) | BuiltIn::LocalId(axis) if group_size[axis] > 1 => {
                tabulate(&|local| local_id(local)[axis].into())
            }
            BuiltIn::GlobalLinearId => tabulate(&|local| {
                let [x, y, z] = local_id(local);
                self.linear_id(x.into(), y.into(), z.into())
            }),
            BuiltIn::LocalLinearId => tabulate(&|local| local as u64),
            BuiltIn::SubGroupSize => {
                tabulate(&|local| self.peers(local, Scope::SubGroup).len() as u64)
            }
            BuiltIn::SubGroupId => tabulate(&|local| (local / self.sub_group_size) as u64),
            BuiltIn::SubGroupLocalId => tabulate(&|local| (local % self.sub_group_size) as u64),
            _ => Vec::new(),
        }
    }
}
