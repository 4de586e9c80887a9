//! Runs a program's kernel on copies of its memory, so that the kernel can reach nothing else.

use zediff_interposer::protocol::virtual_gpu::{Change, Launch, Launched};
use zediff_interposer::protocol::{Argument, Region};
use zediff_level_zero::Code;

use super::{Gpu, Module};
use crate::executable::{Executable, Parameter};
use crate::extension::{Mishap, Notes};
use crate::memory::{AddressSpace, Block, Mapping, Misses};
use crate::{dispatch, payload};

/// IGC merges loads into blocks that can run past a buffer, and those stay within this distance.
const NEAR_BYTES: u64 = 64 << 10;

/// What came of a launch.
#[non_exhaustive]
pub struct Outcome {
    /// What the program is told.
    pub launched: Launched,
    /// What the emulator saw, and why the launch failed if it did.
    pub notes: Notes,
    /// The addresses that the kernel used far from all its memory.
    pub missed: Vec<u64>,
    /// Whether the kernel used memory that the program has not made resident.
    pub needed_non_resident: bool,
    /// Whether the module's variables had their initial values when the launch began.
    pub had_fresh_variables: bool,
    /// The kernel's name.
    pub kernel: String,
    /// The size of the kernel's sub-groups.
    pub sub_group_size: u32,
}

impl Gpu {
    /// Runs a kernel. Launches of a module that has variables must not overlap in time. Returns
    /// `None` if the module has no such kernel.
    pub fn launch(&self, module: &Module, launch: &Launch) -> Option<Outcome> {
        let executable = &module.executable;
        let kernel = executable.kernels.get(launch.kernel as usize)?;
        let pairs = kernel.parameters.iter().zip(&launch.arguments);
        let arguments: Vec<_> = pairs.map(|(it, given)| fit(*it, given)).collect();
        let ready = payload::Launch {
            executable,
            kernel,
            arguments: &arguments,
            group_count: launch.groups,
            group_size: launch.group_size,
            global_offset: launch.offset,
        };

        // Only a run without the memory that is not resident shows whether the kernel needs it.
        let regions = &launch.regions;
        let mut outcome = self.try_launch(&ready, regions, &launch.non_resident);
        let is_in_region = |&address: &u64| regions.iter().any(|it| is_near(it, address, 0));
        if outcome.missed.iter().any(is_in_region) {
            outcome = self.try_launch(&ready, regions, &[]);
            outcome.needed_non_resident = true;
        }
        outcome.had_fresh_variables = module.sections.iter().all(|it| regions.contains(it));
        let is_far = |&address: &u64| !regions.iter().any(|it| is_near(it, address, NEAR_BYTES));
        outcome.missed.retain(is_far);
        Some(outcome)
    }

    /// `left_out` has the addresses of the regions that the kernel is not to find.
    fn try_launch(
        &self,
        launch: &payload::Launch,
        regions: &[Region],
        left_out: &[u64],
    ) -> Outcome {
        let mut notes = Notes::default();
        let misses = Misses::default();
        let launched = self.run(launch, regions, left_out, &misses, &mut notes);
        let launched = launched.unwrap_or_else(|mishap| Launched {
            status: notes.mishap.insert(mishap).nearest_code().0,
            ..Launched::default()
        });
        let info = &launch.kernel.info;
        Outcome {
            launched,
            notes,
            missed: misses.into_addresses(),
            needed_non_resident: false,
            had_fresh_variables: false,
            kernel: info.name.clone(),
            sub_group_size: info.execution_env.simd_size,
        }
    }

    fn run(
        &self,
        launch: &payload::Launch,
        regions: &[Region],
        left_out: &[u64],
        misses: &Misses,
        notes: &mut Notes,
    ) -> Result<Launched, Mishap> {
        let copies = regions.iter().map(|it| Storage::of(it, launch.executable));
        let copies: Vec<_> = copies.collect::<Result<_, _>>()?;
        let mut memory = AddressSpace::watched_by(misses);
        for (region, copy) in regions.iter().zip(&copies) {
            if let Storage::Allocation(block) = copy
                && !left_out.contains(&region.start)
            {
                memory.map(Mapping::resident(region.start, block));
            }
        }
        let output = dispatch::run(launch, memory, self.limits, self.must_stop, notes)?;

        let mut changes = Vec::new();
        for (region, copy) in regions.iter().zip(copies) {
            changes.push(find_changes(&region.bytes, copy.block()));
        }
        Ok(Launched {
            status: Code::SUCCESS.0,
            printed: output.printed,
            failed_asserts: output.failed_asserts,
            changes,
        })
    }
}

/// Returns the pieces of `after` that differ from `before`. Most launches change little.
fn find_changes(before: &[u8], after: &Block) -> Vec<Change> {
    const PIECE_BYTES: usize = 16 << 10;
    let mut changes = Vec::new();
    let mut bytes = Vec::new();
    for (offset, old) in (0..).step_by(PIECE_BYTES).zip(before.chunks(PIECE_BYTES)) {
        bytes.resize(old.len(), 0);
        after
            .surface()
            .slice(offset, PIECE_BYTES as u64)
            .read(&mut bytes);
        if bytes != old {
            let bytes = std::mem::take(&mut bytes);
            changes.push(Change { offset, bytes });
        }
    }
    changes
}

fn is_near(region: &Region, address: u64, distance: u64) -> bool {
    let end = region.start.saturating_add(region.bytes.len() as u64);
    (region.start.saturating_sub(distance)..end.saturating_add(distance)).contains(&address)
}

/// Where the emulator has the contents of a region.
enum Storage<'a> {
    Allocation(Block),
    /// The region is a data section of the kernel's own module.
    Section(&'a Block),
}

impl<'a> Storage<'a> {
    fn of(region: &Region, executable: &'a Executable) -> Result<Self, Mishap> {
        let mut sections = executable.sections.iter();
        if let Some(section) = sections.find(|it| it.address == region.start) {
            section.block.surface().write(&region.bytes);
            return Ok(Self::Section(&section.block));
        }
        let shortage = || Mishap::Shortage("there is no room for the launch's memory".into());
        let block = Block::holding(&region.bytes).ok_or_else(shortage)?;
        Ok(Self::Allocation(block))
    }

    fn block(&self) -> &Block {
        match self {
            Self::Allocation(block) => block,
            Self::Section(block) => block,
        }
    }
}

/// Makes an argument fit its parameter as Intel's driver does: whatever is missing is zero.
fn fit(parameter: Parameter, given: &Argument) -> payload::Argument {
    let least_size = match (parameter, given) {
        (Parameter::Local, &Argument::Size(size)) => {
            return payload::Argument::Local(size.try_into().unwrap_or(u32::MAX));
        }
        (Parameter::Local, _) => return payload::Argument::Local(0),
        (Parameter::Unused, _) => 0,
        (Parameter::Pointer, _) => size_of::<u64>(),
        (Parameter::Value { min_size, .. }, _) => min_size,
    };
    let mut bytes = match given {
        Argument::Bytes(bytes) => bytes.clone(),
        _ => Vec::new(),
    };
    bytes.resize(bytes.len().max(least_size), 0);
    payload::Argument::Bytes(bytes)
}
