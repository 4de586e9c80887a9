//! The launches that a kernel can have, and a work-item's position in one.

use fastrand::Rng;
use rspirv::spirv::{BuiltIn, Op};
use zediff_reference::Launch;

use super::builder::{Builder, Value, pick};

pub const MAX_GROUP_SIZE: u32 = 64;
/// A multiple of every size of sub-group.
const FULL_SUB_GROUPS: u32 = 32;

/// Most of these leave a hardware thread partly filled.
pub const LINEAR_GROUP_SIZES: [u32; 12] = [3, 7, 8, 9, 15, 16, 17, 24, 31, 33, 40, MAX_GROUP_SIZE];
const SQUARE_GROUP_SIZES: [[u32; 3]; 7] = [
    [8, 8, 1],
    [16, 4, 1],
    [4, 4, 1],
    [5, 3, 1],
    [1, 17, 1],
    [2, 32, 1],
    [7, 9, 1],
];
const CUBIC_GROUP_SIZES: [[u32; 3]; 6] = [
    [4, 4, 4],
    [8, 2, 2],
    [3, 3, 3],
    [1, 1, 19],
    [2, 5, 3],
    [16, 1, 2],
];

/// What a kernel assumes of its launch.
#[derive(Clone, Copy, Default)]
pub struct LaunchRules {
    pub dimensions: u32,
    /// The kernel subtracts the global offset from its ids.
    pub allows_offset: bool,
    /// The kernel uses sub-groups. No API says how a device forms those across rows.
    pub uses_sub_groups: bool,
    pub needs_full_sub_groups: bool,
    pub required_group_size: Option<[u32; 3]>,
}

impl LaunchRules {
    pub fn draw(&self, random: &mut Rng) -> Launch {
        let mut launch = Launch::linear(random.u32(1..4), 1);
        launch.dimensions = self.dimensions;
        launch.group_size = self.draw_group_size(random);
        for axis in 1..self.dimensions as usize {
            launch.groups[axis] = random.u32(1..3);
        }
        if self.allows_offset {
            for axis in 0..self.dimensions as usize {
                launch.offset[axis] = pick(random, &[0, 1, 5, 64, 1000, 70_000]);
            }
        }
        launch
    }

    fn draw_group_size(&self, random: &mut Rng) -> [u32; 3] {
        if let Some(size) = self.required_group_size {
            return size;
        }
        if self.needs_full_sub_groups || (self.uses_sub_groups && self.dimensions > 1) {
            let mut size = [FULL_SUB_GROUPS, 1, 1];
            size[random.u32(..self.dimensions) as usize] *= random.u32(1..3);
            return size;
        }
        match self.dimensions {
            1 => [pick(random, &LINEAR_GROUP_SIZES), 1, 1],
            2 => pick(random, &SQUARE_GROUP_SIZES),
            _ => pick(random, &CUBIC_GROUP_SIZES),
        }
    }
}

impl Builder {
    /// Computes the work-item's position in the whole launch, with x counting fastest.
    pub fn compute_global_index(&mut self) -> Value {
        self.linear_index(BuiltIn::GlobalSize, |builder, axis| {
            let id = builder.built_in_along(BuiltIn::GlobalInvocationId, axis);
            if !builder.mix.launch_rules.allows_offset {
                return id;
            }
            let offset = builder.built_in_along(BuiltIn::GlobalOffset, axis);
            builder.binary(Op::ISub, id, offset)
        })
    }

    /// Computes the work-item's position in its group.
    pub fn local_index(&mut self) -> Value {
        if self.mix.launch.dimensions == 1 {
            return self.built_in_x(BuiltIn::LocalInvocationId);
        }
        self.linear_index(BuiltIn::WorkgroupSize, |builder, axis| {
            builder.built_in_along(BuiltIn::LocalInvocationId, axis)
        })
    }

    pub fn items_in_group(&mut self) -> Value {
        let mut items = self.built_in_x(BuiltIn::WorkgroupSize);
        for axis in 1..self.mix.launch.dimensions {
            let side = self.built_in_along(BuiltIn::WorkgroupSize, axis);
            items = self.binary(Op::IMul, items, side);
        }
        items
    }

    fn linear_index(&mut self, size: BuiltIn, id: impl Fn(&mut Self, u32) -> Value) -> Value {
        let last_axis = self.mix.launch.dimensions - 1;
        let mut index = id(self, last_axis);
        for axis in (0..last_axis).rev() {
            let side = self.built_in_along(size, axis);
            let start = self.binary(Op::IMul, index, side);
            let position = id(self, axis);
            index = self.binary(Op::IAdd, start, position);
        }
        index
    }
}
