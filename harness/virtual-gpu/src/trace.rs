//! Runs a launch one instruction at a time, and records what one work-item's arithmetic reads and
//! writes. That shows where machine code first parts from the code that it was made from.

use std::time::Duration;

use crate::dispatch::{self, Traced};
use crate::executable::Executable;
use crate::extension::Limits;
use crate::memory::{AddressSpace, Block, Mapping};
pub use crate::payload::Argument;
use crate::payload::Launch;
use crate::recording::Recording;

/// One launch, and the work-item to follow in it.
pub struct Request<'a> {
    /// The kernel's name.
    pub entry: &'a str,
    /// The number of work-groups in x, y and z.
    pub groups: [u32; 3],
    /// The number of work-items of a group in x, y and z.
    pub group_size: [u32; 3],
    /// The global offset.
    pub offset: [u32; 3],
    /// The arguments, in the kernel's order.
    pub arguments: Vec<Argument>,
    /// The address and the contents of each buffer.
    pub buffers: Vec<(u64, &'a [u8])>,
    /// The global id of the work-item.
    pub work_item: [u32; 3],
}

/// The arithmetic that one machine instruction did for the work-item.
#[non_exhaustive]
pub struct Step {
    /// The instruction's index in its kernel.
    pub index: usize,
    /// The instruction's text.
    pub text: String,
    /// The bits and the width of each element that it read from a register.
    pub sources: Vec<(u64, u32)>,
    /// The bits and the width of each element that it wrote.
    pub results: Vec<(u64, u32)>,
}

/// Returns `None` if the launch does not run to its end in a few seconds.
pub fn trace(recording: &Recording, request: &Request) -> Option<Vec<Step>> {
    let executable = Executable::load(recording).ok()?;
    let mut kernels = executable.kernels.iter();
    let launch = Launch {
        executable: &executable,
        kernel: kernels.find(|kernel| kernel.info.name == request.entry)?,
        arguments: &request.arguments,
        group_count: request.groups,
        group_size: request.group_size,
        global_offset: request.offset,
    };

    let blocks = request
        .buffers
        .iter()
        .map(|(_, bytes)| Block::holding(bytes));
    let blocks: Vec<Block> = blocks.collect::<Option<_>>()?;
    let mut memory = AddressSpace::default();
    for ((address, _), block) in request.buffers.iter().zip(&blocks) {
        memory.map(Mapping::resident(*address, block));
    }

    let [x, y, z] =
        [0, 1, 2].map(|axis| request.work_item[axis].wrapping_sub(request.offset[axis]));
    let [width, height, depth] = request.group_size;
    let traced = Traced {
        group: [x / width, y / height, z / depth],
        index: x % width + width * (y % height + height * (z % depth)),
        steps: Default::default(),
    };
    let limits = Limits {
        time: Duration::from_secs(5),
        ..Limits::default()
    };
    dispatch::run_traced(&launch, memory, limits, &traced).ok()?;
    traced.steps.into_inner().ok()
}
