//! The shapes of 2-D blocks, and which work-item of a sub-group holds which element.

use std::fmt;

pub(super) const BLOCK_FUNCTION_PREFIX: &str = "intel_sub_group_2d_block_";

/// What is done with a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BlockAction {
    Load,
    /// Loads a block, and packs the elements of consecutive rows into dwords.
    LoadTransformed,
    LoadTransposed,
    Prefetch,
    Store,
}

/// `count` blocks that lie side by side. The sizes are those in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockShape {
    pub action: BlockAction,
    pub element_bytes: u64,
    pub width: u64,
    pub height: u64,
    pub count: u64,
}

impl BlockShape {
    /// Reads a name such as `intel_sub_group_2d_block_read_transform_16b_32r16x2c`.
    pub fn of_function(name: &str) -> Option<Self> {
        let (rest, sizes) = name
            .strip_prefix(BLOCK_FUNCTION_PREFIX)?
            .rsplit_once("b_")?;
        let (verb, bits) = rest.rsplit_once('_')?;
        let (height, sizes) = sizes.split_once('r')?;
        let (width, count) = sizes.strip_suffix('c')?.split_once('x')?;
        Some(Self {
            action: match verb {
                "read" => BlockAction::Load,
                "read_transform" => BlockAction::LoadTransformed,
                "read_transpose" => BlockAction::LoadTransposed,
                "prefetch" => BlockAction::Prefetch,
                "write" => BlockAction::Store,
                _ => return None,
            },
            element_bytes: bits.parse::<u64>().ok()? / 8,
            width: width.parse().ok()?,
            height: height.parse().ok()?,
            count: count.parse().ok()?,
        })
    }

    /// Whether cl_intel_subgroup_2d_block_io lists the shape.
    pub fn is_listed(self) -> bool {
        use BlockAction::*;

        let heights = match (self.action, self.element_bytes, self.width, self.count) {
            (Load | Prefetch, 1, 32, 1 | 2) | (Load | Prefetch, 2, 16, 1 | 2) => 1..=32,
            (Load | Prefetch, 4, 8, 1 | 2) | (Load | Prefetch, 4, 16, 1) => 1..=32,
            (Load | Prefetch, 1, 16, 4) => 8..=32,
            (Prefetch, 1, 16, 1 | 2) | (LoadTransformed, 1, 16, 1 | 2 | 4) => 32..=32,
            (LoadTransformed, 2, 16, 1 | 2) | (LoadTransposed, 4, 8, 1) => 16..=32,
            (Store, 1, 16 | 32, 1) | (Store, 2 | 4, 16, 1) => 1..=8,
            _ => return false,
        };
        self.height.is_power_of_two() && heights.contains(&self.height)
    }

    /// How many rows share one of a work-item's values.
    pub fn packing(self) -> u64 {
        match self.action {
            BlockAction::LoadTransformed => (4 / self.element_bytes).max(1),
            _ => 1,
        }
    }

    /// Deals the block out to a sub-group of this size, which is a power of two.
    pub fn distribution(self, lanes: u64) -> Distribution {
        let (length, lines) = match self.action {
            BlockAction::LoadTransposed => (self.height, self.width),
            _ => (self.width, self.height.div_ceil(self.packing())),
        };
        let line_length = length.next_power_of_two();
        Distribution {
            lines,
            line_length,
            lanes,
            is_interleaved: self.action == BlockAction::LoadTransposed && line_length > lanes,
        }
    }
}

impl fmt::Display for BlockShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            BlockAction::Load => "load",
            BlockAction::LoadTransformed => "transforming load",
            BlockAction::LoadTransposed => "transposing load",
            BlockAction::Prefetch => "prefetch",
            BlockAction::Store => "store",
        };
        let Self {
            element_bytes,
            width,
            height,
            count,
            ..
        } = self;
        write!(
            f,
            "a {action} of {count} 2-D block(s) of {height} by {width} elements of {element_bytes} byte(s)"
        )
    }
}

/// One block as the sub-group sees it, after any transposing or packing: lines of values.
#[derive(Clone, Copy)]
pub(super) struct Distribution {
    pub lines: u64,
    /// The length of a line, padded to a power of two.
    pub line_length: u64,
    lanes: u64,
    /// Whether a lane's values in a line lie a sub-group apart, and not side by side. Intel's
    /// compiler deals a long transposed line out so, and programs rely on that, though
    /// SPV_INTEL_2d_block_io says otherwise.
    pub is_interleaved: bool,
}

impl Distribution {
    pub fn values_per_lane(self) -> u64 {
        (self.lines * self.line_length).div_ceil(self.lanes)
    }

    /// How far apart in a line the first values of neighbouring lanes are.
    pub fn lane_stride(self) -> u64 {
        if self.is_interleaved {
            1
        } else {
            self.values_per_line()
        }
    }

    /// The line of the first lane's value with this index, and its place in that line.
    pub fn place_in_first_lane(self, index: u64) -> (u64, u64) {
        let lines_at_once = (self.lanes / self.line_length).max(1);
        let step = if self.is_interleaved { self.lanes } else { 1 };
        let per_line = self.values_per_line();
        (index / per_line * lines_at_once, index % per_line * step)
    }

    fn values_per_line(self) -> u64 {
        (self.line_length / self.lanes).max(1)
    }
}
